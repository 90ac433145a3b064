//! Device figures, from a process of their own: CUPTI allocates on the host.

use super::entry::{Measuring, OtherThreads};
use super::host::add_allowed_sites;
use crate::report::device::{Amount, Device, Difference, Direction, Memory, Pool, Probe};
use crate::report::{EntryReport, Kind, Site, Spread};
use crate::runner::cuda::Choice;
use crate::sites::{Coverage, Period, Share, SymbolisedTrace};
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use zeroalloc_config::{DriverCall, Entry, Limit};
use zeroalloc_harness::protocol::{
    self, DeviceFindings, Effect, FunctionKind, Growth, Mismatch, Origin, Probing, Tally,
};

const LOWER_BOUNDS: &str = "the figures are lower bounds from free memory, which other processes also move, \
                            and from the memory pool";

impl Measuring<'_> {
    /// Runs the entry under the probe, and fills in the report's device figures.
    pub(super) fn count_on_device(&mut self) -> Result<OtherThreads> {
        let runner = &self.runner;
        let choice = self.gpus.choice(runner.entry, |probing| runner.try_probe(probing))?;
        let measurement = runner.probe(choice.probing.clone())?;
        let (Some(trace), Some(findings)) = (&measurement.trace, &measurement.device) else {
            bail!("the probe returned nothing");
        };
        let entry = runner.entry;
        if let Some(growth) = &findings.growth {
            let at_least = lower_bounds(growth, entry.iterations);
            self.report.device = Some(Device { at_least, pools: pools(findings), ..Device::default() });
            admit_shortcomings(choice, &mut self.report);
            self.note(LOWER_BOUNDS);
            return Ok(OtherThreads::after(&measurement));
        }

        let traced = SymbolisedTrace::new(trace, &findings.apis, self.measured, self.images);
        let mut totals = Totals::default();
        for record in runner.calls()? {
            let record = record?;
            if record.call >= entry.warmup {
                totals.add_call(&traced.counted_shares(&record));
            }
        }
        let sites = traced.sites(Period::Measured, Coverage::Whole);
        self.report.device = Some(totals.into_device(entry, findings, traced.leaked_bytes(), sites));
        add_allowed_sites([&traced].into_iter(), &mut self.report);
        self.explain_inputs(&traced, Limit::DeviceLeakedBytes);
        self.report.notes.extend(notes(findings));
        admit_shortcomings(choice, &mut self.report);
        Ok(OtherThreads::after(&measurement))
    }
}

/// Says what was wrong with the machine's CUPTI libraries, and takes out each figure that a call unseen
/// by the chosen one could have changed.
pub(super) fn admit_shortcomings(choice: Choice, report: &mut EntryReport) {
    let device = report.device.get_or_insert_default();
    device.cuda_version = Some(choice.driver_major);
    report.notes.extend(choice.refusals);
    let (Probing::Cupti(library), false) = (choice.probing, choice.unseen.is_empty()) else { return };

    // A function of no kind has to do with a graph, which may do anything.
    let misses = |kind| choice.unseen.iter().any(|name| FunctionKind::of(name).is_none_or(|own| own == kind));
    if misses(FunctionKind::Allocation) {
        (device.allocs, device.bytes, device.leaked_bytes) = (None, None, None);
    }
    if misses(FunctionKind::Free) {
        (device.frees, device.leaked_bytes) = (None, None);
    }
    if misses(FunctionKind::Copy) {
        device.copied_bytes = None;
    }
    if misses(FunctionKind::Synchronisation) {
        device.syncs = None;
    }
    (device.unexpected_calls, device.difference) = (None, None);
    report.notes.push(format!(
        "{library} is older than the driver and cannot see calls of `{}`, so the figures that those could \
         change are left out\n{}",
        choice.unseen.join("`, `"),
        device.cupti_help()
    ));
}

/// The figures over the measured calls, which the report has only if the probe could read every call.
#[derive(Default)]
pub(super) struct Totals {
    allocated: Amount,
    frees: Spread,
    syncs: Spread,
    copied: Spread,
    by_kind: BTreeMap<Memory, Amount>,
    by_gpu: BTreeMap<String, Amount>,
    copied_by_direction: BTreeMap<Direction, Spread>,
}

impl Totals {
    pub fn add_call(&mut self, shares: &[Share<'_>]) {
        let (mut kinds, mut gpus, mut directions) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let (mut allocated, mut syncs) = (Tally::default(), 0);
        for &Share { site, tally } in shares.iter().filter(|share| share.tally.allocs > 0) {
            let Some(Origin::Device(event)) = site.map(|site| site.origin) else { continue };
            let add = |sum: &mut Tally| *sum = *sum + tally;
            match event.effect {
                Effect::Allocate(memory) => {
                    add(&mut allocated);
                    add(kinds.entry(kind(memory)).or_default());
                    add(gpus.entry(event.gpu).or_default());
                }
                Effect::Copy(way) => add(directions.entry(direction(way)).or_default()),
                Effect::Synchronise => syncs += tally.allocs,
            }
        }
        add_to(&mut self.allocated, allocated);
        self.frees.add_call(shares.iter().map(|share| share.tally.frees).sum());
        self.syncs.add_call(syncs);
        self.copied.add_call(directions.values().map(|tally| tally.bytes).sum());
        for (kind, tally) in kinds {
            add_to(self.by_kind.entry(kind).or_default(), tally);
        }
        for (gpu, tally) in gpus {
            add_to(self.by_gpu.entry(gpu.to_string()).or_default(), tally);
        }
        for (direction, tally) in directions {
            self.copied_by_direction.entry(direction).or_default().add_call(tally.bytes);
        }
    }

    /// Each limit on a single call, with the worst call's figure.
    pub fn worst_call(&self) -> [(Limit, u64); 4] {
        [
            (Limit::DeviceAllocs, self.allocated.allocs.max),
            (Limit::DeviceBytes, self.allocated.bytes.max),
            (Limit::DeviceSyncs, self.syncs.max),
            (Limit::DeviceCopiedBytes, self.copied.max),
        ]
    }

    /// All that the exact probe reports, but for the driver's use of the host.
    pub fn into_device(
        self,
        entry: &Entry,
        findings: &DeviceFindings,
        leaked_bytes: u64,
        mut sites: Vec<Site>,
    ) -> Device {
        let knows_allocations = findings.unread_allocations.is_empty();
        let expect = entry.device.as_ref().and_then(|device| device.expect.as_ref());
        let mismatch = findings.mismatch.as_ref();
        sites.sort_by_key(|site| site.kind != Kind::Device);
        Device {
            probe: Probe::Cupti,
            allocs: knows_allocations.then_some(self.allocated.allocs),
            bytes: knows_allocations.then_some(self.allocated.bytes),
            frees: Some(self.frees),
            syncs: Some(self.syncs),
            copied_bytes: findings.unread_copies.is_empty().then_some(self.copied),
            leaked_bytes: knows_allocations.then_some(leaked_bytes),
            by_kind: self.by_kind,
            by_gpu: self.by_gpu,
            copied_by_direction: self.copied_by_direction,
            unexpected_calls: expect.is_some().then(|| mismatch.map_or(0, |mismatch| mismatch.calls)),
            difference: expect.zip(mismatch).map(|(expect, mismatch)| difference(expect, mismatch)),
            sites,
            trace: findings.sample.iter().map(trace_line).collect(),
            pools: pools(findings),
            ..Device::default()
        }
    }
}

fn pools(findings: &DeviceFindings) -> Vec<Pool> {
    let pool = |pool: &protocol::Pool| {
        let protocol::Pool { gpu, reserved, used, high_water, release_threshold } = *pool;
        Pool { gpu, reserved, used, high_water, release_threshold }
    };
    findings.pools.iter().map(pool).collect()
}

fn add_to(amount: &mut Amount, call: Tally) {
    amount.allocs.add_call(call.allocs);
    amount.bytes.add_call(call.bytes);
}

fn kind(memory: protocol::Memory) -> Memory {
    match memory {
        protocol::Memory::Device => Memory::Device,
        protocol::Memory::StreamOrdered => Memory::StreamOrdered,
        protocol::Memory::Managed => Memory::Managed,
        protocol::Memory::PinnedHost => Memory::PinnedHost,
        protocol::Memory::Array => Memory::Array,
        protocol::Memory::Virtual => Memory::Virtual,
        protocol::Memory::Graph => Memory::Graph,
    }
}

fn direction(direction: protocol::Direction) -> Direction {
    match direction {
        protocol::Direction::HostToDevice => Direction::HostToDevice,
        protocol::Direction::DeviceToHost => Direction::DeviceToHost,
        protocol::Direction::DeviceToDevice => Direction::DeviceToDevice,
        protocol::Direction::HostToHost => Direction::HostToHost,
    }
}

/// The least that each figure can be, where only the growth of used memory is known. Memory that is gone
/// was allocated by some call, and the worst call took at least its share.
fn lower_bounds(growth: &Growth, iterations: u64) -> BTreeMap<Limit, u64> {
    let leaked = growth.lost_free_memory.max(growth.pool_used);
    let taken = leaked.max(growth.pool_high_water);
    BTreeMap::from([
        (Limit::DeviceAllocs, taken.min(1)),
        (Limit::DeviceBytes, taken.div_ceil(iterations)),
        (Limit::DeviceLeakedBytes, leaked),
    ])
}

fn written(call: &protocol::DriverCall) -> String {
    DriverCall { name: call.name.clone(), bytes: call.bytes }.to_string()
}

fn trace_line(answered: &protocol::AnsweredCall) -> String {
    let error = answered.error.as_ref().map(|error| format!(" returned {error}")).unwrap_or_default();
    written(&answered.call) + &error
}

/// The diff of the expected and the actual driver calls.
///
/// Calls are aligned by name, so that a wrong size shows as one line replaced.
fn difference(expect: &[DriverCall], mismatch: &Mismatch) -> Difference {
    let expected_names: Vec<_> = expect.iter().map(|call| &call.name).collect();
    let made_names: Vec<_> = mismatch.made.iter().map(|call| &call.name).collect();
    let mut lines = Vec::new();
    for step in similar::capture_diff_slices(similar::Algorithm::Myers, &expected_names, &made_names) {
        let (expected, made) = (&expect[step.old_range()], &mismatch.made[step.new_range()]);
        if step.tag() != similar::DiffTag::Equal {
            lines.extend(expected.iter().map(|call| format!("- {call}")));
            lines.extend(made.iter().map(|call| format!("+ {}", written(call))));
            continue;
        }
        for (expected, made) in expected.iter().zip(made) {
            if expected.bytes.is_none() || expected.bytes == made.bytes {
                lines.push(format!("  {}", written(made)));
            } else {
                lines.extend([format!("- {expected}"), format!("+ {}", written(made))]);
            }
        }
    }
    Difference { call: mismatch.first, lines }
}

pub(super) fn notes(findings: &DeviceFindings) -> Vec<String> {
    let mut notes = Vec::new();
    for failed in &findings.failures {
        notes.push(format!(
            "`{}` returned {} in the measured calls, {} times; a failed call counts for nothing",
            failed.name, failed.error, failed.count
        ));
    }
    for function in &findings.unread_allocations {
        notes.push(format!("the probe cannot tell how much `{function}` allocates"));
    }
    for function in &findings.unread_copies {
        notes.push(format!("the probe cannot tell how much `{function}` copies"));
    }
    notes
}
