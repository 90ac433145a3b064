//! All that the processes of one run recorded of one watch, with names for its sites.

use super::books::{Account, Books};
use super::calls::Calls;
use crate::binary::{Images, Interest};
use crate::measure::stacks::ProgramTrace;
use crate::measure::syscalls::Logged;
use crate::report::Site;
use crate::runner::Recording;
use crate::sites::{self, MeasuredEntry, Share, SymbolisedTrace};
use crate::suite::{Harness, Suite, generated};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::Path;
use zeroalloc_config::Entry;
use zeroalloc_harness::protocol::Watch;

/// One process of a run.
pub struct Process<'a> {
    /// Of the program that the tool started, of which this may be a child.
    pub harness: &'a Harness,
    pub recording: &'a Recording,
    /// The index of the test, benchmark or program that it belongs to.
    pub case: usize,
}

/// A process that called the function.
pub struct Caller<'a> {
    pub process: &'a Process<'a>,
    pub calls: Calls,
    pub account: Account,
}

pub struct Observed<'a> {
    watch: &'a Watch,
    index: usize,
    pub callers: Vec<Caller<'a>>,
    /// By the path of each executable.
    programs: BTreeMap<&'a str, (Harness, ProgramTrace)>,
}

/// An [`Observed`] whose sites have names, and so are known to count or not.
pub struct Named<'a> {
    pub observed: &'a Observed<'a>,
    traces: BTreeMap<&'a str, SymbolisedTrace<'a>>,
}

impl<'a> Observed<'a> {
    /// `index` is the watch's place in the request.
    pub fn new(
        processes: &'a [Process<'a>],
        index: usize,
        watch: &'a Watch,
        suite: &Suite,
        images: &mut Images,
    ) -> Result<Self> {
        let mut observed = Self { watch, index, callers: Vec::new(), programs: BTreeMap::new() };
        for process @ Process { harness, recording, .. } in processes {
            let calls = Calls::read(recording, index, watch)?;
            if calls.begun == 0 {
                continue;
            }
            let executable = recording.process.executable.as_str();
            let (built, program) = observed.programs.entry(executable).or_insert_with(|| {
                (harness.with_binary_at(suite.as_built(executable.as_ref())), ProgramTrace::default())
            });
            if calls.has_stacks && program.windows.is_none() {
                let image = images.image(&suite.locate(&built.binary.path));
                let windows = |&id: &u64| image.symbols().functions_named(&generated::window(id as usize));
                program.windows = Some(watch.functions.iter().flat_map(windows).collect());
            }
            let account =
                Books { recording, index, watch, calls: &calls, counts: &|_| true }.replay(program, drop)?;
            for (&site, figures) in &account.sites {
                program.trace.sites[site].absorb(figures);
            }
            observed.callers.push(Caller { process, calls, account });
        }
        Ok(observed)
    }

    /// Whether a process made more requests than it was asked to take stacks of.
    pub fn is_sampled(&self) -> bool {
        let Some(sample) = self.watch.sample else { return false };
        self.callers.iter().any(|caller| caller.account.recorded_requests >= sample)
    }

    /// Whether another entry's window may be why the optimiser kept an allocation. It can only be if the code
    /// of some site's stack leads to that window.
    pub fn may_meet_other_window(&self, suite: &Suite, images: &mut Images) -> bool {
        const DEAD_ENDS: [&str; 4] =
            ["core::panicking::", "zeroalloc_harness::", "__rustc::", "alloc::alloc::handle_alloc_error"];
        let interest = |function: &str| match generated::watched_by(function) {
            Some(id) if !self.watch.functions.contains(&id) => Interest::Goal,
            _ if DEAD_ENDS.iter().any(|start| function.starts_with(start)) => Interest::DeadEnd,
            _ => Interest::Followed,
        };
        let mut with_sites =
            self.programs.values().filter(|(_, program)| program.allocating_sites().next().is_some());
        with_sites.any(|(harness, program)| {
            let calls = program.calls_in_executable();
            calls.is_empty() || images.image(&suite.locate(&harness.binary.path)).may_reach(calls, interest)
        })
    }

    /// Each file that has the function: the programs that called it, or the plug-ins that they had loaded.
    /// Only a process that counts system calls tells of those.
    pub fn binaries(&self, suite: &Suite, images: &mut Images) -> Vec<Harness> {
        let mut has_window = |path: &Path| {
            let image = images.image(&suite.locate(path));
            self.watch
                .functions
                .iter()
                .any(|&id| !image.symbols().functions_named(&generated::window(id as usize)).is_empty())
        };
        let mut binaries = BTreeMap::new();
        for Caller { process: Process { recording, .. }, .. } in &self.callers {
            let (program, _) = &self.programs[recording.process.executable.as_str()];
            let mut path = program.binary.path.clone();
            if !has_window(&path) {
                let libraries = recording.syscalls.iter().flat_map(|log| &log.modules);
                let mut libraries = libraries.map(|module| program.launch.folder.join(&module.path));
                path = libraries.find(|library| has_window(library)).unwrap_or(path);
            }
            binaries.entry(path).or_insert_with_key(|path| program.with_binary_at(path.clone()));
        }
        binaries.into_values().collect()
    }

    pub fn measured_calls(&self) -> u64 {
        self.callers.iter().map(|caller| caller.calls.measured()).sum()
    }

    /// Each caller's system calls, unless one has not counted them.
    pub fn syscall_logs(&'a self, suite: &'a Suite, entry: &'a Entry) -> Option<Vec<Logged<'a>>> {
        let (mut logs, mut earlier_calls) = (Vec::new(), 0);
        for Caller { process: Process { recording, .. }, calls, .. } in &self.callers {
            let (harness, _) = &self.programs[recording.process.executable.as_str()];
            let position = move |call| {
                let is_counted = call < calls.begun && !calls.is_left_out(call);
                is_counted.then(|| calls.position(call)).flatten().map(|position| earlier_calls + position)
            };
            logs.push(Logged {
                log: recording.syscalls.as_ref()?,
                measured: MeasuredEntry { suite, entry, harness },
                watch: self.index as u64,
                position: Box::new(position),
            });
            earlier_calls += calls.measured();
        }
        Some(logs)
    }

    pub fn named(&'a self, suite: &'a Suite, entry: &'a Entry, images: &mut Images) -> Named<'a> {
        let mut traces = BTreeMap::new();
        // A binary is parsed only if it has a site.
        for (&executable, (harness, program)) in &self.programs {
            if !program.trace.sites.is_empty() {
                let measured = MeasuredEntry { suite, entry, harness };
                let traced = SymbolisedTrace::new(&program.trace, &program.apis, measured, images);
                traces.insert(executable, traced);
            }
        }
        Named { observed: self, traces }
    }
}

impl<'a> Named<'a> {
    pub fn traces(&self) -> impl Iterator<Item = &SymbolisedTrace<'a>> + Clone {
        self.traces.values()
    }

    /// One list from the same list of each program.
    pub fn sites(&self, list: impl Fn(&SymbolisedTrace<'a>) -> Vec<Site>) -> Vec<Site> {
        sites::merged(self.traces().flat_map(list))
    }

    fn trace_of(&self, caller: &Caller<'_>) -> Option<&SymbolisedTrace<'a>> {
        self.traces.get(caller.process.recording.process.executable.as_str())
    }

    /// Visits each call that the process has a record of, with its number and the shares that count.
    /// Returns the most that one measured call held at once of those.
    pub fn for_each_call(
        &self,
        caller: &Caller<'_>,
        mut visit: impl FnMut(u64, &[Share<'a>]),
    ) -> Result<u64> {
        let Observed { watch, index, programs, .. } = self.observed;
        let recording = caller.process.recording;
        let mut program = programs[recording.process.executable.as_str()].1.outline();
        let counts = |site| self.trace_of(caller).is_none_or(|traced| traced.counts(site));
        let books = Books { recording, index: *index, watch, calls: &caller.calls, counts: &counts };
        let account = books.replay(&mut program, |record| match self.trace_of(caller) {
            Some(traced) => visit(record.call, &traced.counted_shares(&record)),
            None => {
                let shares = record.shares.iter().map(|share| Share { site: None, tally: share.tally });
                visit(record.call, &Vec::from_iter(shares));
            }
        })?;
        Ok(account.trace.peak_live_bytes)
    }

    /// By how much the process's measured calls grew the heap, less what `allow` leaves out.
    pub fn leaked_bytes(&self, caller: &Caller<'_>) -> u64 {
        let Account { trace, sites, .. } = &caller.account;
        self.trace_of(caller).map_or(0, |traced| traced.leaked_bytes_of_part(trace, sites))
    }
}
