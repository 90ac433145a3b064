//! The subscription to CUPTI's driver callbacks. Runtime API calls arrive there too.

use crate::calls::{self, Parameters};
use crate::driver::driver;
use crate::gpus::Gpu;
use crate::journal::{Journal, Returned};
use crate::{capture, RECORDER};
use cudarc::cupti::sys::{
    CUptiResult, CUpti_ApiCallbackSite, CUpti_CallbackData, CUpti_CallbackDomain, CUpti_CallbackIdResource,
    CUpti_ResourceData,
};
use cudarc::driver::sys::CUcontext;
use libloading::Library;
use std::cell::Cell;
use std::ffi::{c_void, CStr};
use std::ptr::null_mut;
use std::sync::OnceLock;
use zeroalloc_harness::protocol::{Failure, Tally};

const DRIVER_DOMAIN: u32 = CUpti_CallbackDomain::CUPTI_CB_DOMAIN_DRIVER_API as u32;
const RESOURCE_DOMAIN: u32 = CUpti_CallbackDomain::CUPTI_CB_DOMAIN_RESOURCE as u32;
const CONTEXT_DESTROY_STARTING: u32 =
    CUpti_CallbackIdResource::CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING as u32;

// cudarc finds CUPTI by name alone, and the tool has chosen a file. Statuses are plain numbers,
// because a later library has more of them.
type Callback = extern "C" fn(*mut c_void, u32, u32, *const c_void);
type Subscribe = unsafe extern "C" fn(*mut *mut c_void, Callback, *mut c_void) -> u32;
type EnableDomain = unsafe extern "C" fn(u32, *mut c_void, u32) -> u32;
type GetDeviceId = unsafe extern "C" fn(CUcontext, &mut u32) -> u32;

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

static CUPTI: OnceLock<Cupti> = OnceLock::new();

struct Cupti {
    _library: Library,
    get_device_id: GetDeviceId,
}

pub fn subscribe(path: &str) -> Result<(), Failure> {
    let unusable = |error: libloading::Error| {
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}")).unwrap_or_default();
        Failure::CuptiBlind(format!("{error}{cause}"))
    };
    let succeeded = |status| match status {
        0 => Ok(()),
        _ if status == CUptiResult::CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED as u32 => {
            Err(Failure::CuptiTaken)
        }
        _ => Err(Failure::CuptiBlind(format!("it refused the subscription with status {status}"))),
    };
    let mut subscriber = null_mut();
    // SAFETY: these functions have had these signatures in every release, and the library stays loaded.
    unsafe {
        let library = Library::new(path).map_err(unusable)?;
        let subscribe = *library.get::<Subscribe>("cuptiSubscribe").map_err(unusable)?;
        let enable = *library.get::<EnableDomain>("cuptiEnableDomain").map_err(unusable)?;
        let get_device_id = *library.get::<GetDeviceId>("cuptiGetDeviceId").map_err(unusable)?;
        CUPTI.get_or_init(|| Cupti { _library: library, get_device_id });
        succeeded(subscribe(&mut subscriber, on_callback, null_mut()))?;
        succeeded(enable(1, subscriber, DRIVER_DOMAIN))?;
        succeeded(enable(1, subscriber, RESOURCE_DOMAIN))
    }
}

/// An old CUPTI subscribes without an error, and then misses stream-ordered allocations.
pub fn prove(gpu: &Gpu) -> Result<(), Failure> {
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

extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    if !IS_OBSERVED.get() {
        return;
    }
    if domain == DRIVER_DOMAIN {
        // SAFETY: in this domain CUPTI passes this struct, valid during the callback.
        on_driver_call(unsafe { &*data.cast() });
    } else if domain == RESOURCE_DOMAIN && id == CONTEXT_DESTROY_STARTING {
        // SAFETY: the same.
        let context = unsafe { (*data.cast::<CUpti_ResourceData>()).context };
        capture::forget_all();
        unobserved(|| Journal::destroy_context(context as usize));
    }
}

fn on_driver_call(data: &CUpti_CallbackData) {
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
    let parameters = &unsafe { Parameters::new(data.functionParams) };
    let (is_per_thread, has_succeeded) = (function != name, status == 0);
    let is_captured = capture::Call { function, parameters, is_per_thread, has_succeeded }.follow();
    let read = || Ok(if has_succeeded { calls::read(function, parameters) } else { Vec::new() });
    let actions = crate::guarded(read).unwrap_or_else(|_| vec![calls::Action::UnreadAllocation]);
    unobserved(|| {
        let gpu = if actions.is_empty() { 0 } else { gpu_of(data.context) };
        let context = data.context as usize;
        Journal::record(&Returned { function, status, context, gpu, is_captured, actions });
    });
}

/// CUPTI's own functions may be called inside a callback, unlike the driver's.
fn gpu_of(context: CUcontext) -> u64 {
    let mut number = 0;
    if let Some(cupti) = CUPTI.get() {
        // SAFETY: the context is the callback's. A failure leaves the number as it is.
        unsafe { (cupti.get_device_id)(context, &mut number) };
    }
    number.into()
}
