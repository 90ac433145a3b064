//! Runs the user's own tests, benchmarks or program, each case in a process of its own.

mod cases;
mod failures;

pub use cases::{Case, Pace};

use super::failure::last_output;
use super::protocol::Protocol;
use super::{Calls, Recording, Runner, launch, padding, syscall_log};
use crate::suite::{Framework, Program, Suite};
use crate::support::parallel::in_parallel;
use crate::support::process::{self, Finished};
use crate::support::terminal::Progress;
use crate::support::{files, sys};
use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use zeroalloc_config::{Entry, Run};
use zeroalloc_harness::protocol::{
    DeviceRequest, MISSED_SUFFIX, OUTCOME_FILE, Outcome, Probing, REQUEST_FILE, Request, WATCH_VARIABLE,
    Watching,
};

/// How much of a crashed trial's output is shown.
const TRIAL_LINES: usize = 10;

/// The folder of each process that read a request, with its outcome if it left one.
type Outcomes = Vec<(PathBuf, Option<Outcome>)>;

/// Runs the programs of one `run`. Its errors are worded for the rows of the entries that share it.
pub struct ProgramRunner<'a> {
    pub suite: &'a Suite,
    /// Gives the environment and the time limit.
    pub entry: &'a Entry,
    pub run: &'a Run,
    pub programs: &'a [Program],
    /// Where the files that are shared with the processes go.
    pub folder: &'a Path,
    pub progress: &'a Progress,
    /// Which of the entry's seeds the hashers get, counted from 0.
    pub seed: u64,
}

/// A case that has run.
pub struct Ran<'a> {
    pub case: Case<'a>,
    pub finished: Finished,
    /// One for its process, and one for each child that has a watched function in it.
    pub recordings: Vec<Recording>,
}

impl<'a> ProgramRunner<'a> {
    /// Every case that `run` selects, in a stable order.
    pub fn cases(&self) -> Result<Vec<Case<'a>>> {
        let list =
            |&program: &&'a Program| cases::list(&self.runner(program, self.folder), program, self.run);
        let listed = in_parallel(self.threads(), &Vec::from_iter(self.programs), list);
        let mut cases = listed.into_iter().collect::<Result<Vec<_>>>()?.concat();
        cases.retain(|case| self.run.only.as_ref().is_none_or(|only| only == case.name()));
        Ok(cases)
    }

    /// Runs each case. The recordings last until the next run.
    pub fn run(
        &self,
        cases: &[Case<'a>],
        pace: Pace,
        watching: &Watching,
        device: Option<&DeviceRequest>,
    ) -> Result<Vec<Ran<'a>>> {
        files::remove_folder(self.folder)?;
        let begun = AtomicUsize::new(0);
        let run_one = |case: &Case<'a>| {
            let number = begun.fetch_add(1, Relaxed);
            self.progress.detail("Running", &format!("{} ({} of {})", case.name(), number + 1, cases.len()));
            let folder = self.folder.join(number.to_string());
            let runner = Runner { seed: self.seed_of(case), ..self.runner(case.program, &folder) };
            let libtest_executable = match case.program.framework {
                Framework::Libtest => Some(files::real_path(runner.binary())?.to_string_lossy().into_owned()),
                _ => None,
            };
            let request = Request {
                watching: Some(Watching { libtest_executable, ..watching.clone() }),
                ..runner.counting_request(device.cloned())
            };
            let (finished, recordings) = runner.run_program(&case.arguments(self.run, pace), &request)?;
            Ok(Ran { case: case.clone(), finished, recordings })
        };
        in_parallel(self.threads(), cases, run_one).into_iter().collect()
    }

    /// Lets a probe prove itself in a case that calls a watched function. The process that has the function
    /// ends before its `main`, so no test runs, unless that process is a test's child.
    pub fn try_probe(&self, case: &Case<'a>, probing: Probing) -> Result<()> {
        files::remove_folder(self.folder)?;
        let runner = self.runner(case.program, self.folder);
        let device = Some(DeviceRequest { probing, is_trial: true, expect: None });
        let request = Request { device, ..runner.request(Calls::All) };
        let timeout = self.entry.timeout.max(super::TRIAL_TIMEOUT);
        let (finished, outcomes) =
            runner.start_program(&case.arguments(self.run, Pace::Once), &request, timeout)?;
        if outcomes.iter().any(|(_, outcome)| matches!(outcome, Some(Outcome::ProbeWorks))) {
            return Ok(());
        }
        bail!(
            "the probe did not finish its trial in `{}`{}",
            case.name(),
            last_output(&finished, TRIAL_LINES)
        )
    }

    /// Does the work, and names the binaries that meanwhile called a watched function in a process which had
    /// lost the tool's variables.
    pub fn noting_missed_calls<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Vec<String>)> {
        let own = self.programs.iter().map(|program| &program.harness.binary.path);
        let binaries = own.chain(self.programs.iter().flat_map(|program| &program.children));
        let marker = |binary: &PathBuf| self.suite.locate(binary).into_os_string();
        let mut markers = Vec::from_iter(binaries.map(marker));
        markers.sort();
        markers.dedup();
        for marker in &mut markers {
            marker.push(MISSED_SUFFIX);
            files::write(Path::new(marker), "")?;
        }
        let result = work();
        let mut missed = Vec::new();
        for marker in markers.iter().map(Path::new) {
            if marker.metadata().is_ok_and(|about| about.len() > 0) {
                missed.push(marker.file_stem().unwrap_or_default().to_string_lossy().into_owned());
            }
            files::remove_file(marker)?;
        }
        Ok((result, missed))
    }

    fn runner<'b>(&'b self, program: &'b Program, folder: &'b Path) -> Runner<'b> {
        Runner { suite: self.suite, entry: self.entry, harness: &program.harness, folder, seed: self.seed }
    }

    /// Tests that run at once may make unique names with a hasher, so no two get the same keys.
    fn seed_of(&self, case: &Case<'_>) -> u64 {
        let digest = Sha256::digest(format!("{}\n{}\n{}", self.seed, case.program.flag, case.name()));
        u64::from_le_bytes(digest.as_chunks().0[0])
    }

    fn threads(&self) -> usize {
        const VARIABLE: &str = "RUST_TEST_THREADS";
        let configured = self.programs.iter().flat_map(|program| &program.harness.launch.variables);
        let mut configured = configured.filter(|variable| variable.name == VARIABLE);
        let variable = self.entry.env.get(VARIABLE).cloned().or_else(|| std::env::var(VARIABLE).ok());
        let variable = variable.or_else(|| configured.next().map(|variable| variable.value.clone()));
        let processors = || std::thread::available_parallelism().map_or(1, usize::from);
        cases::test_threads(self.run, variable).unwrap_or_else(processors)
    }
}

impl Runner<'_> {
    fn run_program(&self, arguments: &[String], request: &Request) -> Result<(Finished, Vec<Recording>)> {
        let (finished, outcomes) = self.start_program(arguments, request, self.entry.timeout)?;
        let mut recordings = Vec::new();
        for (folder, outcome) in outcomes {
            let outcome = if let Some(Outcome::Watched(outcome)) = outcome { Some(outcome) } else { None };
            recordings.extend(Recording::read(&folder, outcome)?);
        }
        Ok((finished, recordings))
    }

    /// Runs a program to its end, whatever its exit status. A failure of the harness in it is an error.
    fn start_program(
        &self,
        arguments: &[String],
        request: &Request,
        timeout: Duration,
    ) -> Result<(Finished, Outcomes)> {
        let protocol = Protocol::of_version(self.harness.protocol)?;
        files::write(&self.folder.join(REQUEST_FILE), protocol.write_request(request)?)?;
        let (mut command, _open_files) = launch::command(self, self.preload_for(request))?;
        command.args(arguments).env(WATCH_VARIABLE, self.folder);
        // Its saved baselines are the user's, and times that are taken here would spoil them.
        command.env("CRITERION_HOME", self.folder.join("criterion"));
        // A test of libtest's has a thread of its own, whose stack the environment does not move.
        if request.watching.as_ref().is_some_and(|watching| watching.libtest_executable.is_none()) {
            padding::add(&mut command, self.seed);
        }
        let run = || process::run_with_children(command, timeout, super::SETTLE);
        let finished = sys::with_fixed_addresses(run).context(super::CANNOT_RUN)?;

        let mut folders = Vec::from_iter(std::fs::read_dir(self.folder)?.flatten().map(|file| file.path()));
        folders.retain(|path| path.is_dir());
        folders.sort();
        let mut outcomes = Outcomes::new();
        for folder in folders {
            syscall_log::saw_everything(&folder)?;
            let file = std::fs::read(folder.join(OUTCOME_FILE)).unwrap_or_default();
            match protocol.read_outcome(&file)? {
                Some(Outcome::Failed(failure)) => return Err(self.failed(failure, request, None).into()),
                outcome => outcomes.push((folder, outcome)),
            }
        }
        Ok((finished, outcomes))
    }
}
