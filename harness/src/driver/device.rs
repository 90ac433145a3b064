//! The driver's view of the device probe, a library that is preloaded for entries that ask for it.

use super::{exchange, fail};
use crate::protocol::{DeviceFindings, Failure, Outcome, ProbeAnswer, Request, Wire};
use crate::recorder::tracer::Mark;
use crate::recorder::Recorder;

/// The interface to the device probe. Requests and answers cross it as bytes, because the two sides
/// may have different allocators.
pub trait Probe: Sync {
    /// Receives device events in place of host ones.
    fn recorder(&self) -> &'static dyn Recorder;
    /// Takes a [`Request`]. Like `finish`, it returns a [`ProbeAnswer`].
    fn start(&self, request: &[u8]) -> &'static [u8];
    fn mark(&self, mark: Mark);
    /// Returns once every GPU in use is idle.
    fn wait(&self);
    /// Proves the probe with deliberate allocations.
    fn finish(&self) -> &'static [u8];
}

/// The probe, if the process has it.
pub(crate) fn preloaded() -> Option<&'static dyn Probe> {
    // SAFETY: only the probe exports this name, as a static of this type.
    unsafe { crate::sys::preloaded::<dyn Probe>(c"ZEROALLOC_PROBE") }
}

/// Starts the probe, if the request asks for one. A trial ends the process here.
pub(crate) fn start(request: &Request) -> Option<&'static dyn Probe> {
    let is_trial = request.device.as_ref()?.is_trial;
    let probe = preloaded().unwrap_or_else(|| {
        fail(Failure::Harness(
            "the device probe needs a dynamically linked binary, and a runner that keeps LD_PRELOAD".into(),
        ))
    });
    findings(probe.start(&request.encode()));
    if is_trial {
        finish(probe);
        exchange::conclude(&Outcome::ProbeWorks);
    }
    Some(probe)
}

pub(super) fn finish(probe: &dyn Probe) -> Option<DeviceFindings> {
    findings(probe.finish())
}

fn findings(answer: &[u8]) -> Option<DeviceFindings> {
    match ProbeAnswer::decode(answer) {
        Some(ProbeAnswer::Ready) => None,
        Some(ProbeAnswer::Found(findings)) => Some(findings),
        Some(ProbeAnswer::Failed(failure)) => fail(failure),
        None => fail(Failure::Harness("the device probe is from another build".into())),
    }
}
