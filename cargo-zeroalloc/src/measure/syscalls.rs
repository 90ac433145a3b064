//! An entry's system calls, from the logs of its processes: their figures and their sites.

use super::stacks::{ProcessStacks, ProgramTrace};
use crate::binary::Images;
use crate::report::{EntryReport, SomeCalls, Spread};
use crate::runner::SyscallLog;
use crate::sites::{self, MeasuredEntry, SymbolisedTrace};
use crate::suite::Harness;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use zeroalloc_harness::protocol::{Figures, Origin};

/// One process's log, with what is needed to read it.
pub(super) struct Logged<'a> {
    pub log: &'a SyscallLog,
    pub measured: MeasuredEntry<'a>,
    /// The entry's place in the request.
    pub watch: u64,
    /// How many of the entry's measured calls came before the one with this number, if it is measured.
    pub position: Box<dyn Fn(u64) -> Option<u64> + 'a>,
}

/// What one measured call did at one site of its program.
struct Share {
    position: u64,
    site: usize,
    count: u64,
}

/// Fills in the report, which has its host figures, and returns each process's total.
pub(super) fn read(processes: &[Logged<'_>], images: &mut Images, report: &mut EntryReport) -> Vec<u64> {
    let mut programs = BTreeMap::new();
    let mut shares = Vec::new();
    for process in processes {
        let executable = executable(process.measured.harness);
        let (_, program) = programs.entry(executable).or_insert((process.measured, ProgramTrace::default()));
        shares.push(shares_of(process, program));
    }
    // A binary is parsed only if it has a site.
    programs.retain(|_, (_, program)| !program.trace.sites.is_empty());
    let mut traces = BTreeMap::new();
    for (&executable, (measured, program)) in &programs {
        traces.insert(executable, SymbolisedTrace::new(&program.trace, &[], *measured, images));
    }

    let (mut by_call, mut totals) = (BTreeMap::<u64, u64>::new(), Vec::new());
    for (process, mut shares) in processes.iter().zip(shares) {
        shares.retain(|share| traces[executable(process.measured.harness)].counts(share.site));
        shares.iter().for_each(|share| *by_call.entry(share.position).or_default() += share.count);
        totals.push(shares.iter().map(|share| share.count).sum());
    }
    if let Some(host) = &mut report.host {
        let mut spread = Spread::default();
        by_call.values().for_each(|&count| spread.add_call(count));
        let earliest = by_call.keys().take(Figures::EARLIEST_KEPT).map(|position| position + 1).collect();
        host.syscalls = Some(spread);
        host.syscall_calls = Some(SomeCalls { count: by_call.len() as u64, earliest });
    }
    report.syscall_sites = sites::merged(traces.values().flat_map(SymbolisedTrace::event_sites));
    super::host::add_allowed_sites(traces.values(), report);
    totals
}

fn executable(harness: &Harness) -> &Path {
    &harness.binary.path
}

/// `program` gains the process's sites and their counts.
fn shares_of(process: &Logged<'_>, program: &mut ProgramTrace) -> Vec<Share> {
    let SyscallLog { modules, stacks: addresses, made } = process.log;
    let (mut stacks, mut numbers) = (ProcessStacks::default(), HashMap::new());
    stacks.load(modules.clone());
    let mut made = Vec::from_iter(made.iter().filter(|(syscall, _)| syscall.watch == process.watch));
    made.sort_by_key(|(syscall, _)| (syscall.call, syscall.number, syscall.stack));

    let mut shares = Vec::new();
    for (syscall, &count) in made {
        let Some(position) = (process.position)(syscall.call) else { continue };
        let add_stack = || stacks.add(addresses.get(&syscall.stack).cloned().unwrap_or_default());
        let stack = *numbers.entry(syscall.stack).or_insert_with(add_stack);
        let site = stacks.site(stack, syscall.on_caller, Origin::Syscall(syscall.number), program);
        program.trace.sites[site].add_events(count);
        shares.push(Share { position, site, count });
    }
    shares
}
