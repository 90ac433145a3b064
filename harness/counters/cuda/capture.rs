//! Which streams are being captured. A call on such a stream does nothing but add a node to a graph,
//! and counts when that graph is launched.
//!
//! The driver may not be asked from inside a callback, so this follows the calls that begin, spread
//! and end a capture. In doubt a stream is not captured, and its calls count.

use crate::calls::{with, Parameters};
use crate::lock;
use cudarc::driver::sys::CUstream;
use std::sync::Mutex;

/// The handle of `CU_STREAM_PER_THREAD`.
const PER_THREAD: usize = 2;

static CAPTURES: Mutex<Vec<Capture>> = Mutex::new(Vec::new());

struct Capture {
    /// The stream on which it began, and those that have waited for one of its events.
    streams: Vec<Stream>,
    events: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Handle(usize),
    /// The default stream of the thread with this mark.
    OfThread(usize),
}

/// A driver call that has returned.
pub struct Call<'a> {
    pub function: &'a str,
    pub parameters: &'a Parameters,
    /// Whether the name had the suffix with which the null stream is the thread's own.
    pub is_per_thread: bool,
    pub has_succeeded: bool,
}

impl Call<'_> {
    /// Notes what the call did to the captures, and says whether it was itself captured.
    pub fn follow(&self) -> bool {
        let (of, mut captures) = (self.parameters, lock(&CAPTURES));
        match self.function {
            // An invalidated capture ends with an error.
            "cuStreamEndCapture" | "cuStreamDestroy" | "cuStreamDestroy_v2" => {
                let stream = self.stream(with!(of, cuStreamDestroy_v2_params, |it| it.hStream));
                captures.retain(|capture| !capture.streams.contains(&stream));
            }
            _ if !self.has_succeeded => {}
            "cuStreamBeginCapture" | "cuStreamBeginCapture_v2" | "cuStreamBeginCaptureToGraph" => {
                let stream = self.stream(with!(of, cuStreamBeginCapture_params, |it| it.hStream));
                captures.push(Capture { streams: vec![stream], events: Vec::new() });
            }
            _ if captures.is_empty() => {}
            "cuEventRecord" => {
                let (event, stream) = with!(of, cuEventRecord_params, |it| (it.hEvent, it.hStream));
                record(&mut captures, event as usize, Some(self.stream(stream)));
            }
            "cuEventRecordWithFlags" => {
                let (event, stream, flags) =
                    with!(of, cuEventRecordWithFlags_params, |it| (it.hEvent, it.hStream, it.flags));
                // The only flag makes a node that records, and leaves the event outside the capture.
                record(&mut captures, event as usize, (flags == 0).then(|| self.stream(stream)));
            }
            "cuEventDestroy" | "cuEventDestroy_v2" => {
                record(&mut captures, with!(of, cuEventDestroy_v2_params, |it| it.hEvent as usize), None);
            }
            "cuStreamWaitEvent" => {
                let (stream, event) =
                    with!(of, cuStreamWaitEvent_params, |it| (it.hStream, it.hEvent as usize));
                if let Some(joined) = captures.iter_mut().find(|capture| capture.events.contains(&event)) {
                    joined.streams.push(self.stream(stream));
                }
            }
            _ => {
                let Some(stream) = self.stream_of_work() else { return false };
                return captures.iter().any(|capture| capture.streams.contains(&stream));
            }
        }
        false
    }

    /// The stream of an allocation, free or copy that can be captured.
    fn stream_of_work(&self) -> Option<Stream> {
        macro_rules! stream_in {
            ($kind:ident) => {
                with!(self.parameters, $kind, |it| it.hStream)
            };
        }
        Some(self.stream(match self.function {
            "cuMemAllocAsync" => stream_in!(cuMemAllocAsync_params),
            "cuMemAllocFromPoolAsync" => stream_in!(cuMemAllocFromPoolAsync_params),
            "cuMemFreeAsync" => stream_in!(cuMemFreeAsync_params),
            "cuMemcpyAsync" => stream_in!(cuMemcpyAsync_params),
            "cuMemcpyHtoDAsync_v2" => stream_in!(cuMemcpyHtoDAsync_v2_params),
            "cuMemcpyHtoAAsync_v2" => stream_in!(cuMemcpyHtoAAsync_v2_params),
            "cuMemcpyDtoHAsync_v2" => stream_in!(cuMemcpyDtoHAsync_v2_params),
            "cuMemcpyAtoHAsync_v2" => stream_in!(cuMemcpyAtoHAsync_v2_params),
            "cuMemcpyDtoDAsync_v2" => stream_in!(cuMemcpyDtoDAsync_v2_params),
            "cuMemcpyPeerAsync" => stream_in!(cuMemcpyPeerAsync_params),
            "cuMemcpy2DAsync_v2" => stream_in!(cuMemcpy2DAsync_v2_params),
            "cuMemcpy3DAsync_v2" => stream_in!(cuMemcpy3DAsync_v2_params),
            "cuMemcpy3DPeerAsync" => stream_in!(cuMemcpy3DPeerAsync_params),
            _ => return None,
        }))
    }

    fn stream(&self, handle: CUstream) -> Stream {
        thread_local! {
            static MARK: u8 = const { 0 };
        }
        let handle = handle as usize;
        if handle == PER_THREAD || (handle == 0 && self.is_per_thread) {
            Stream::OfThread(MARK.with(|mark| std::ptr::from_ref(mark) as usize))
        } else {
            Stream::Handle(handle)
        }
    }
}

/// An event belongs to the capture of the stream on which it was last recorded, if there is one.
fn record(captures: &mut [Capture], event: usize, stream: Option<Stream>) {
    for capture in captures {
        capture.events.retain(|&known| known != event);
        if stream.is_some_and(|stream| capture.streams.contains(&stream)) {
            capture.events.push(event);
        }
    }
}

/// Forgets every capture, because a context that is destroyed takes its streams along, and their handles
/// may be given out again.
pub fn forget_all() {
    lock(&CAPTURES).clear();
}
