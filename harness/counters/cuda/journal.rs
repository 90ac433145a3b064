//! Hands each driver call's effects to the recorder, and keeps the order of the calls.

use crate::blocks::Blocks;
use crate::calls::Action;
use crate::{driver, lock, RECORDER};
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use zeroalloc_harness::protocol::{
    AnsweredCall, DeviceEvent, DeviceFindings, DriverCall, Effect, FunctionKind, Request, SeenCall,
};
use zeroalloc_harness::recorder::sequences::{Sequence, Sequences};
use zeroalloc_harness::recorder::tracer::Mark;
use zeroalloc_harness::recorder::{watcher, Event, Origin};

/// The answer of a query that is only polling.
const NOT_READY: u32 = 600;

static JOURNAL: Mutex<Option<Journal>> = Mutex::new(None);

pub struct Journal {
    /// Unset where the calls are those of watched functions, which the watcher follows.
    snippet: Option<SnippetCalls>,
    blocks: Blocks,
    /// The driver functions that events refer to by index.
    apis: Vec<String>,
}

/// The calls of a snippet, which one thread makes one after another.
struct SnippetCalls {
    caller: ThreadId,
    warmup: u64,
    all_threads: bool,
    /// The latest measured call. Other threads add to it until the next one opens.
    latest: Option<Call>,
    sequences: Sequences,
}

struct Call {
    number: u64,
    is_open: bool,
    sequence: Sequence,
}

impl SnippetCalls {
    fn mark(&mut self, mark: Mark) {
        match mark {
            Mark::Close => self.latest.iter_mut().for_each(|call| call.is_open = false),
            Mark::Prepare(_) => {}
            Mark::Rest => self.end_call(),
            Mark::Open(call) => {
                self.end_call();
                let open = |index| Call { number: index + 1, is_open: true, sequence: Sequence::default() };
                self.latest = call.checked_sub(self.warmup).map(open);
            }
        }
    }

    fn add(&mut self, seen: SeenCall) {
        let Some(call) = &mut self.latest else { return };
        let counts = if thread::current().id() == self.caller { call.is_open } else { self.all_threads };
        if counts {
            self.sequences.add(&mut call.sequence, seen);
        }
    }

    fn end_call(&mut self) {
        if let Some(Call { number, sequence, .. }) = self.latest.take() {
            self.sequences.end(number, 1, sequence);
        }
    }
}

/// A driver call that has returned, and what it did.
pub struct Returned<'a> {
    pub function: &'a str,
    pub status: u32,
    pub context: usize,
    pub gpu: u64,
    /// It only added nodes to a graph. It is in the sequence that `expect` lists, and in no figure.
    pub is_captured: bool,
    pub actions: Vec<Action>,
}

/// What the recorder is to see, and its block. A free, a copy and a wait have none.
type BlockEvent = (Event, u64);

fn frees(blocks: impl IntoIterator<Item = u64>) -> Vec<BlockEvent> {
    blocks.into_iter().map(|block| (Event::Free { address: block as usize }, 0)).collect()
}

/// The lock must not be held, because the unwinder takes locks of its own.
fn pass_on(events: Option<Vec<BlockEvent>>) {
    for (event, block) in events.into_iter().flatten() {
        RECORDER.observe(event, &mut || block as *mut u8);
    }
}

impl Journal {
    pub fn start(request: &Request, expect: Option<Vec<DriverCall>>) {
        let snippet = request.watching.is_none().then(|| SnippetCalls {
            caller: thread::current().id(),
            warmup: request.warmup,
            all_threads: request.all_threads,
            latest: None,
            sequences: Sequences::new(expect),
        });
        *lock(&JOURNAL) = Some(Self { snippet, blocks: Blocks::default(), apis: Vec::new() });
    }

    pub fn mark(mark: Mark) {
        if let Some(Self { snippet: Some(snippet), .. }) = &mut *lock(&JOURNAL) {
            snippet.mark(mark);
        }
    }

    pub fn finish() -> DeviceFindings {
        let Some(Self { snippet: Some(snippet), apis, .. }) = &mut *lock(&JOURNAL) else {
            return DeviceFindings::default();
        };
        snippet.end_call();
        DeviceFindings { apis: apis.clone(), ..snippet.sequences.findings() }
    }

    pub fn record(call: &Returned<'_>) {
        let events = lock(&JOURNAL).as_mut().map(|journal| {
            let seen = journal.describe(call);
            match &mut journal.snippet {
                Some(snippet) => snippet.add(seen),
                None => watcher::record_driver_call(&seen),
            }
            call.actions.iter().flat_map(|&action| journal.apply(call, action)).collect()
        });
        pass_on(events.filter(|_| !call.is_captured));
    }

    /// Frees what the context owns. No driver call tells of that.
    pub fn destroy_context(context: usize) {
        let events = lock(&JOURNAL).as_mut().map(|journal| frees(journal.blocks.destroy_context(context)));
        pass_on(events);
    }

    /// Brings the blocks up to date with one action of the call.
    fn apply(&mut self, call: &Returned<'_>, action: Action) -> Vec<BlockEvent> {
        let (effect, block, bytes, gpu) = match action {
            Action::Allocate { memory, block, bytes, gpu } => {
                self.blocks.allocate(memory, block, bytes, call.context);
                (Effect::Allocate(memory), block, bytes, gpu.unwrap_or(call.gpu))
            }
            Action::Copy { from, to, bytes } => {
                (Effect::Copy(self.blocks.direction(from, to)), 0, bytes, call.gpu)
            }
            Action::Synchronise => (Effect::Synchronise, 0, 0, call.gpu),
            Action::Free { block } => return frees(self.blocks.release(block).then_some(block)),
            Action::Unmap { address, bytes } => return frees(self.blocks.unmap(address, bytes)),
            Action::Map { address, bytes, block } => {
                self.blocks.map(address, bytes, block);
                return Vec::new();
            }
            Action::Retain { block } => {
                self.blocks.retain(block);
                return Vec::new();
            }
            Action::Reveal { address, bytes } => {
                self.blocks.reveal(address, bytes);
                return Vec::new();
            }
            Action::UnreadAllocation | Action::UnreadCopy => return Vec::new(),
        };
        let (apis, name) = (&mut self.apis, DriverCall::plain_name(call.function));
        let api = apis.iter().position(|known| known == name).unwrap_or_else(|| {
            watcher::name_driver_function(name);
            apis.push(name.to_owned());
            apis.len() - 1
        });
        let origin = Origin::Device(DeviceEvent { effect, gpu, api: api as u64 });
        vec![(Event::Allocate { size: bytes as usize, origin }, block)]
    }

    fn describe(&self, returned: &Returned<'_>) -> SeenCall {
        let &Returned { function, status, ref actions, .. } = returned;
        let error = (status != 0).then(|| driver::error_name(status));
        let (mut bytes, mut allocations, mut unread_allocation, mut unread_copy) = (None, 0, None, None);
        for action in actions {
            let size = match *action {
                Action::Allocate { bytes, .. } | Action::Copy { bytes, .. } => Some(bytes),
                Action::Free { block } if actions.len() == 1 => self.blocks.bytes(block),
                _ => None,
            };
            bytes = size.map(|size| size + bytes.unwrap_or(0)).or(bytes);
            match action {
                Action::Allocate { .. } => allocations += 1,
                Action::UnreadAllocation => unread_allocation = Some(function.to_owned()),
                Action::UnreadCopy => unread_copy = Some(function.to_owned()),
                _ => {}
            }
        }
        let call = DriverCall { name: DriverCall::plain_name(function).to_owned(), bytes };
        SeenCall {
            is_listed: FunctionKind::of(function).is_some() || bytes.is_some(),
            has_failed: error.is_some() && status != NOT_READY,
            answered: AnsweredCall { call, error },
            allocations,
            unread_allocation,
            unread_copy,
        }
    }
}
