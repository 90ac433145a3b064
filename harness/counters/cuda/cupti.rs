//! The subscription to CUPTI's driver callbacks. Runtime API calls arrive there too.

use crate::calls::{self, Parameters};
use crate::gpus::{driver, Gpu};
use crate::journal::Journal;
use crate::RECORDER;
use cudarc::cupti::sys::{CUptiResult, CUpti_ApiCallbackSite, CUpti_CallbackData, CUpti_CallbackDomain};
use libloading::Library;
use std::cell::Cell;
use std::ffi::{c_void, CStr};
use std::ptr::null_mut;
use zeroalloc_harness::protocol::{Failure, Tally};

const DRIVER_DOMAIN: u32 = CUpti_CallbackDomain::CUPTI_CB_DOMAIN_DRIVER_API as u32;

// cudarc finds CUPTI by name alone, and the tool has chosen a file. Statuses are plain numbers,
// because a later library has more of them.
type Callback = extern "C" fn(*mut c_void, u32, u32, *const CUpti_CallbackData);
type Subscribe = unsafe extern "C" fn(*mut *mut c_void, Callback, *mut c_void) -> u32;
type EnableDomain = unsafe extern "C" fn(u32, *mut c_void, u32) -> u32;

thread_local! {
    static IS_OBSERVED: Cell<bool> = const { Cell::new(true) };
}

fn with_observation<R>(is_observed: bool, work: impl FnOnce() -> R) -> R {
    let before = IS_OBSERVED.replace(is_observed);
    let result = work();
    IS_OBSERVED.set(before);
    result
}

/// Keeps the probe's own driver calls out of the figures.
pub fn unobserved<R>(work: impl FnOnce() -> R) -> R {
    with_observation(false, work)
}

pub struct Subscription {
    _library: Library,
}

impl Subscription {
    pub fn new(path: &str) -> Result<Self, Failure> {
        let unusable = |error: libloading::Error| {
            let cause =
                std::error::Error::source(&error).map(|cause| format!(": {cause}")).unwrap_or_default();
            Failure::CuptiBlind(format!("{error}{cause}"))
        };
        let mut subscriber = null_mut();
        // SAFETY: the two functions have had these signatures in every release, and the library stays loaded.
        let (library, status) = unsafe {
            let library = Library::new(path).map_err(unusable)?;
            let subscribe = *library.get::<Subscribe>("cuptiSubscribe").map_err(unusable)?;
            let enable = *library.get::<EnableDomain>("cuptiEnableDomain").map_err(unusable)?;
            match subscribe(&mut subscriber, on_driver_call, null_mut()) {
                0 => (library, enable(1, subscriber, DRIVER_DOMAIN)),
                refused => (library, refused),
            }
        };
        match status {
            0 => Ok(Self { _library: library }),
            _ if status == CUptiResult::CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED as u32 => {
                Err(Failure::CuptiTaken)
            }
            _ => Err(Failure::CuptiBlind(format!("it refused the subscription with status {status}"))),
        }
    }

    /// An old CUPTI subscribes without an error, and then misses stream-ordered allocations.
    pub fn prove(&self, gpu: &Gpu) -> Result<(), Failure> {
        const BYTES: usize = 4352;
        let expect = |kind: &str, exercise: &dyn Fn() -> Result<(), Failure>| {
            let before = RECORDER.caller();
            gpu.with_context(|| with_observation(true, exercise))?;
            match RECORDER.caller() - before {
                Tally { allocs: 1, frees: 1, bytes, .. } if bytes == BYTES as u64 => Ok(()),
                _ => Err(Failure::CuptiBlind(format!("it missed a deliberate {kind} allocation"))),
            }
        };
        expect("plain", &|| {
            let mut block = 0;
            driver!(cuMemAlloc_v2(&mut block, BYTES))?;
            driver!(cuMemFree_v2(block))
        })?;
        if gpu.default_pool().is_none() {
            return Ok(());
        }
        expect("stream-ordered", &|| {
            let mut block = 0;
            driver!(cuMemAllocAsync(&mut block, BYTES, null_mut()))?;
            driver!(cuMemFreeAsync(block, null_mut()))
        })
    }
}

extern "C" fn on_driver_call(_: *mut c_void, domain: u32, _: u32, data: *const CUpti_CallbackData) {
    if domain != DRIVER_DOMAIN || !IS_OBSERVED.get() {
        return;
    }
    // SAFETY: in this domain CUPTI passes this struct, valid during the callback.
    let data = unsafe { &*data };
    if data.callbackSite != CUpti_ApiCallbackSite::CUPTI_API_EXIT {
        return;
    }
    // SAFETY: the name is a C string, and at the exit of a driver function the result is its status.
    let (name, status) = unsafe {
        (
            CStr::from_ptr(data.functionName).to_string_lossy(),
            data.functionReturnValue.cast::<u32>().as_ref().map_or(0, |status| *status),
        )
    };
    let function = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    // SAFETY: CUPTI passes the parameters of the function that it names.
    let parameters = unsafe { Parameters::new(data.functionParams) };
    let read = || Ok(if status == 0 { calls::read(function, &parameters) } else { Vec::new() });
    let actions = crate::guarded(read).unwrap_or_else(|_| vec![calls::Action::UnreadAllocation]);
    unobserved(|| Journal::record(function, status, data.contextUid, actions));
}
