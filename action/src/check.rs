//! `check` and `archive`: the commands that build and run the repository's code.

use crate::args::{Check, lines};
use crate::base::Checkout;
use crate::comment::{self, Target};
use crate::context::{Context, PullRequest, redact, variable};
use crate::stamp::{Stamp, Stamped};
use crate::tool::{self, Tool};
use crate::{NOT_MEASURED, runner};
use anyhow::{Context as _, Result, ensure};
use cargo_zeroalloc::internal::{
    Bisection, Change, EntryReport, Outcome, Report, SCHEMA, Verdict, annotations, judge, stored,
};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The most entries that one job bisects.
const MOST_BISECTED: usize = 20;
/// How long past the time limit of a bisection a build that has started may go on.
const LAST_BUILD: Duration = Duration::from_secs(60);

/// `check`: measures against the event's base, publishes the report, and returns the job's exit status.
pub fn run(args: &Check, context: &Context) -> Result<u8> {
    refuse_strangers_code(context)?;
    // An archive carries its own base, and needs no checkout.
    let Sides { checkout, base, why_no_base } =
        if args.archive.is_none() { Sides::find(args, context) } else { Sides::default() };
    let tool = tool_for(args, checkout.as_ref());
    let temporary = tempfile::tempdir()?;
    let mut report = measure(args, &tool, base.as_deref(), temporary.path())?;
    warn_of_unmeasured_base(&report);
    if args.bisect
        && let (Some(checkout), Some(base)) = (&checkout, &base)
    {
        bisect(&mut report, args, checkout, base, temporary.path())?;
    }

    runner::log(annotations::commands(&report).trim_end());
    // The log has had this as a warning. The comment, which may be another job's, needs it too.
    report.notes.extend(why_no_base);

    let pull = context.event.pull_request.as_ref();
    let stamp = stamp(&report, pull, checkout.as_ref());
    runner::output("report", &save(&report, &stamp, args)?.to_string_lossy())?;
    runner::publish(&report, stamp.file_links(context))?;
    match pull {
        Some(_) if args.partition.is_some() => {
            runner::log("This is one part, so the job that merges the parts comments.")
        }
        Some(pull) => {
            let target = Target { number: pull.number, head: pull.head.sha.clone(), run: context.run_id };
            // The job's result follows the measurement alone.
            if let Err(error) = comment::keep_current(&report, &stamp, &target, &args.commenting, context) {
                runner::warning(&format!("{error:#}"));
            }
        }
        None => {}
    }
    Ok(match judge::verdict(&report) {
        Verdict::Holds => 0,
        Verdict::Broken => args.fail_on_violation.into(),
        Verdict::NotMeasured => NOT_MEASURED,
    })
}

/// The stamp of this job's report.
///
/// Its links lead to the pull request's head if the files with sites are the same there. That commit lasts,
/// and the test merge commit may not.
fn stamp(report: &Report, pull: Option<&PullRequest>, checkout: Option<&Checkout<'_>>) -> Stamp {
    let sites = report.entries.iter().flat_map(EntryReport::counted_sites);
    let files: BTreeSet<_> = sites.filter_map(|site| Some(report.locate(site)?.file)).collect();
    let files = Vec::from_iter(files);
    let head = pull.map(|pull| pull.head.sha.clone());
    let lines_of = match (&head, checkout) {
        (Some(head), Some(checkout)) if checkout.has_same_files(head, &files) => Some(head.clone()),
        _ => report.provenance.commit.clone(),
    };
    Stamp { pull_request: pull.map(|pull| pull.number), head, lines_of }
}

/// `archive`: builds the entries and the event's base into one file.
pub fn archive(args: &Check, context: &Context) -> Result<u8> {
    let output = args.archive.as_ref().context("name the file to write with `archive`")?;
    refuse_strangers_code(context)?;
    let Sides { checkout, base, .. } = Sides::find(args, context);
    let mut words = vec!["archive".to_owned(), format!("--output={output}"), "--rebuild".to_owned()];
    words.extend(base.map(|base| format!("--base={base}")));
    words.extend(workspace_flags(args));
    words.extend(lines(&args.include).map(|path| format!("--include={path}")));
    words.extend(filters(lines(&args.filter)));
    let exit = tool_for(args, checkout.as_ref()).run(&words, None)?;
    ensure!(exit.status == Some(0), "{}", exit.error.trim_start_matches("error: "));
    Ok(0)
}

/// Fails where building the checkout could hand this job's secrets to a fork.
fn refuse_strangers_code(context: &Context) -> Result<()> {
    ensure!(
        !context.is_privileged_over_strangers(),
        "refusing to build or run under `{}`: a fork's code would get this job's secrets and write token\n\
         help: measure under `pull_request`, and comment from a `workflow_run` workflow \
         with `command: comment`",
        context.event_name
    );
    Ok(())
}

/// The job's checkout and the event's base, as far as they can be had.
#[derive(Default)]
struct Sides<'a> {
    checkout: Option<Checkout<'a>>,
    base: Option<String>,
    why_no_base: Option<String>,
}

impl<'a> Sides<'a> {
    /// Fetches the base and its files. Whatever fails costs only a warning.
    fn find(args: &Check, context: &'a Context) -> Self {
        let (base, checkout) = match Checkout::open(context, &args.working_directory) {
            Ok(checkout) => (checkout.base(), Some(checkout)),
            Err(cause) if context.event.has_base() => (Err(cause), None),
            Err(_) => (Ok(None), None),
        };
        let why_no_base = base.as_ref().err().map(|cause| redact(&format!("nothing is compared: {cause:#}")));
        why_no_base.iter().for_each(|why| runner::warning(why));
        let base = base.unwrap_or_default();
        // The tool may not need what is missing, and says so if it does.
        if let (Some(checkout), Some(base)) = (&checkout, &base)
            && let Err(cause) = checkout.fetch_files_of(base)
        {
            runner::warning(&format!("the base may lack files: {cause:#}"));
        }
        Self { checkout, base, why_no_base }
    }
}

fn tool_for<'a>(args: &'a Check, checkout: Option<&'a Checkout<'_>>) -> Tool<'a> {
    let git_config = checkout.and_then(|checkout| checkout.git.global_config.as_deref());
    Tool { folder: &args.working_directory, git_config }
}

/// Warns of the first entry that was measured here and could not be on the base.
fn warn_of_unmeasured_base(report: &Report) {
    let uncompared: Vec<_> = report
        .entries
        .iter()
        .filter(|entry| entry.is_judged() && entry.change == Some(Change::Unavailable))
        .filter_map(|entry| Some((&entry.name, entry.base.as_ref()?.message.as_ref()?)))
        .collect();
    if let [(name, cause), others @ ..] = &uncompared[..] {
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        runner::warning(&format!("the base could not be measured for `{name}`{more}: {cause}"));
    }
}

/// The flags that every command of the tool is given.
fn workspace_flags(args: &Check) -> Vec<String> {
    let flags = [("config-file", args.config_file.as_ref()), ("target-dir", args.target_dir.as_ref())];
    flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))).collect()
}

/// The flags of the commands that run entries.
fn measuring_flags(args: &Check) -> Vec<String> {
    [workspace_flags(args), vec![format!("--device={}", args.device)]].concat()
}

/// Names as the last arguments of a command, where none can be taken for a flag.
fn filters<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    ["--"].into_iter().chain(names).map(str::to_owned).collect()
}

/// Runs the tool's `check`, and returns its report with the Action's demands applied.
fn measure(args: &Check, tool: &Tool<'_>, base: Option<&str>, temporary: &Path) -> Result<Report> {
    let file = temporary.join("report.json");
    let mut words = vec!["check".to_owned(), format!("--report={}", file.display())];
    match &args.archive {
        Some(archive) => words.push(format!("--archive={archive}")),
        // A restored cache can be newer than the checkout, and would then pass for fresh.
        None => words.push("--rebuild".to_owned()),
    }
    words.extend(base.map(|base| format!("--base={base}")));
    words.extend(args.partition.as_ref().map(|part| format!("--partition={part}")));
    words.extend(measuring_flags(args));
    words.extend(filters(lines(&args.filter)));
    let exit = tool.run(&words, None)?;

    let mut report = written_report(&file, &exit).unwrap_or_else(|| failure_report(args, &exit));
    report.demands.no_increase = args.deny_increase;
    report.demands.no_warnings = args.deny_warnings;
    judge::enforce(&mut report);
    Ok(report)
}

/// The report that the tool wrote, with the token masked. A tool that crashed is not believed.
fn written_report(file: &Path, exit: &tool::Exit) -> Option<Report> {
    if !matches!(exit.status, Some(0..=2)) {
        return None;
    }
    let text = std::fs::read_to_string(file).ok()?;
    stored::parse(redact(&text).as_bytes()).ok()
}

/// A report that says why the tool wrote none. Without it, an old green comment would stay.
fn failure_report(args: &Check, exit: &tool::Exit) -> Report {
    let mut message = redact(exit.error.trim_start_matches("error: ").trim());
    if message.is_empty() {
        message = "cargo-zeroalloc ended without a report; see the log".to_owned();
    }
    let name = args.archive.as_deref().or(args.config_file.as_deref()).unwrap_or("zeroalloc.toml");
    let entry = EntryReport { name: name.to_owned(), message: Some(message), ..EntryReport::default() };
    Report { schema: SCHEMA, entries: vec![entry], ..Report::default() }
}

/// Notes on each worse entry the commit that made it so. A failed search costs only that commit's name.
fn bisect(
    report: &mut Report,
    args: &Check,
    checkout: &Checkout<'_>,
    base: &str,
    temporary: &Path,
) -> Result<()> {
    let worse = report.entries.iter().filter(|entry| entry.change == Some(Change::Worse));
    let names: Vec<_> = worse.map(|entry| entry.name.as_str()).take(MOST_BISECTED).collect();
    if names.is_empty() {
        return Ok(());
    }
    if let Err(cause) = checkout.merge_base(base) {
        runner::warning(&format!("nothing is bisected: {cause:#}"));
        return Ok(());
    }
    if let Err(cause) = checkout.fetch_files_since(base) {
        runner::warning(&format!("bisecting may have to skip commits: {cause:#}"));
    }
    let (file, seconds) = (temporary.join("bisection.json"), args.bisect_time_limit);
    let mut words = vec![
        "bisect".to_owned(),
        format!("--good={base}"),
        format!("--time-limit={seconds}"),
        format!("--report={}", file.display()),
    ];
    words.extend(measuring_flags(args));
    words.extend(filters(names));
    tool_for(args, Some(checkout)).run(&words, Some(Duration::from_secs(seconds.into()) + LAST_BUILD))?;

    let bisection = std::fs::read_to_string(file)
        .ok()
        .and_then(|text| serde_json::from_str::<Bisection>(&redact(&text)).ok());
    let findings = bisection.map(|bisection| bisection.entries).unwrap_or_default();
    for entry in report.entries.iter_mut().filter(|entry| entry.change == Some(Change::Worse)) {
        match findings.iter().find(|finding| finding.name == entry.name) {
            Some(finding) if finding.outcome == Outcome::Found => {
                entry.introduced_by = finding.commits.first().cloned()
            }
            Some(finding) if finding.outcome == Outcome::Candidates => {
                let count = finding.candidates.len();
                let reason = finding.message.as_deref().unwrap_or_default();
                entry.notes.push(format!("introduced by one of {count} commits: {reason}"));
            }
            _ => {
                let note = "bisecting did not find the commit that introduced this; see the log";
                entry.notes.push(note.to_owned());
            }
        }
    }
    Ok(())
}

/// Writes the report with its stamp, and returns the file's path.
fn save(report: &Report, stamp: &Stamp, args: &Check) -> Result<PathBuf> {
    let path = match &args.report {
        Some(path) => std::path::absolute(path)?,
        None => {
            let folder = variable("RUNNER_TEMP").map_or_else(std::env::temp_dir, PathBuf::from);
            std::fs::create_dir_all(&folder)?;
            tempfile::Builder::new().prefix("zeroalloc-").tempdir_in(folder)?.keep().join("zeroalloc.json")
        }
    };
    let text = serde_json::to_string_pretty(&Stamped { report, action: stamp.clone() })? + "\n";
    let failure = || format!("could not write {}", path.display());
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).with_context(failure)?;
    }
    std::fs::write(&path, text).with_context(failure)?;
    Ok(path)
}
