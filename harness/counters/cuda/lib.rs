//! The device probe: a library that is preloaded, and hands CUDA driver calls to the recorder.
//!
//! It is built outside the user's dependency graph, so their CUDA bindings can be any, and it loads
//! the driver and CUPTI only when it runs.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]
#![allow(clippy::incompatible_msrv)] // cudarc asks for a later Rust than the rest of the harness.

mod arrays;
mod blocks;
mod calls;
mod capture;
mod copies;
mod cupti;
mod driver;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[path = "../getrandom.rs"]
mod getrandom;
mod gpus;
mod graphs;
mod journal;

use gpus::{Coarse, Gpu};
use journal::Journal;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use zeroalloc_harness::driver::Probe;
use zeroalloc_harness::protocol::{DeviceFindings, Failure, ProbeAnswer, Probing, Request, Wire};
use zeroalloc_harness::recorder::tracer::Mark;
use zeroalloc_harness::recorder::{Counter, Recorder, Recording};

/// The driver looks this name up.
#[no_mangle]
pub static ZEROALLOC_PROBE: &dyn Probe = &Cuda;

const RECORDER: &dyn Recorder = Recording::<Probed>::RECORDER;

enum Probed {}

impl Counter for Probed {
    const FIXES_SEEDS: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
}

enum Method {
    Cupti,
    /// Reads its first figures when the call with this number opens.
    Coarse {
        warmup: u64,
        before: Mutex<Option<Result<Coarse, Failure>>>,
    },
    Wait(OnceLock<Vec<Gpu>>),
}

static METHOD: OnceLock<Method> = OnceLock::new();

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the probe's own driver calls unobserved, and turns a panic, which must not reach the driver, into a failure.
fn guarded<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(|| cupti::unobserved(work))).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map_or("the probe panicked", String::as_str);
        Err(Failure::Cuda(message.to_owned()))
    })
}

fn answer(work: impl FnOnce() -> Result<ProbeAnswer, Failure>) -> &'static [u8] {
    guarded(work).unwrap_or_else(ProbeAnswer::Failed).encode().leak()
}

struct Cuda;

impl Probe for Cuda {
    fn recorder(&self) -> &'static dyn Recorder {
        RECORDER
    }

    fn start(&self, request: &[u8]) -> &'static [u8] {
        answer(|| {
            let foreign = || Failure::Harness("the device probe is from another build".into());
            let request = &Request::decode(request).ok_or_else(foreign)?;
            let device = request.device.as_ref().ok_or_else(foreign)?;
            // A plug-in with a watched function has a copy of the harness, which asks again.
            if METHOD.get().is_some() {
                return Ok(ProbeAnswer::Ready);
            }
            driver::load()?;
            let method = match &device.probing {
                Probing::Cupti(library) => {
                    Journal::start(request, device.expect.clone());
                    cupti::subscribe(library)?;
                    Method::Cupti
                }
                Probing::Coarse => Method::Coarse { warmup: request.warmup, before: Mutex::new(None) },
                Probing::Wait => Method::Wait(OnceLock::new()),
            };
            METHOD.get_or_init(|| method);
            Ok(ProbeAnswer::Ready)
        })
    }

    fn mark(&self, mark: Mark) {
        match (METHOD.get(), mark) {
            (Some(Method::Cupti), _) => Journal::mark(mark),
            (Some(Method::Coarse { warmup, before }), Mark::Open(call)) if call == *warmup => {
                *lock(before) = Some(guarded(Coarse::start));
            }
            _ => {}
        }
    }

    /// Waits for every GPU in use. It ignores a device's error, which is still there when `finish` asks.
    fn wait(&self) {
        let Some(Method::Wait(known)) = METHOD.get() else { return };
        let _ = guarded(|| match known.get() {
            Some(gpus) => gpus.iter().try_for_each(Gpu::synchronise),
            None => {
                let gpus = gpus::in_use()?;
                gpus.iter().try_for_each(Gpu::synchronise)?;
                // Until the entry has made a context, there is nothing to remember.
                if !gpus.is_empty() {
                    known.get_or_init(|| gpus);
                }
                Ok(())
            }
        });
    }

    fn finish(&self) -> &'static [u8] {
        answer(|| {
            let gpus = gpus::in_use()?;
            gpus.iter().try_for_each(Gpu::synchronise)?;
            let pools = gpus.iter().filter_map(Gpu::pool).collect();
            let findings = match METHOD.get() {
                Some(Method::Cupti) => {
                    let findings = Journal::finish();
                    let gpu = match gpus.into_iter().next() {
                        Some(gpu) => gpu,
                        None => Gpu::primary(0)?,
                    };
                    cupti::prove(&gpu)?;
                    findings
                }
                Some(Method::Coarse { before, .. }) => {
                    let growth = lock(before).take().map(|before| before?.growth()).transpose()?;
                    DeviceFindings { growth, ..DeviceFindings::default() }
                }
                _ => DeviceFindings::default(),
            };
            Ok(ProbeAnswer::Found(DeviceFindings { pools, ..findings }))
        })
    }
}
