//! `check` and `archive`: the commands that build and run the repository's code.

use crate::args::{Check, lines};
use crate::base::Checkout;
use crate::comment::{self, Target};
use crate::context::{Context, redact, variable};
use crate::stamp::{Stamp, Stamped};
use crate::{NOT_MEASURED, runner, tool};
use anyhow::{Context as _, Result, ensure};
use cargo_zeroalloc::internal::{
    Bisection, Change, EntryReport, Outcome, Report, SCHEMA, Verdict, annotations, judge, stored,
};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MOST_BISECTED: usize = 20;
/// The time limit lets a build that has started finish, for this long.
const LAST_BUILD: Duration = Duration::from_secs(60);

pub fn run(args: &Check, context: &Context) -> Result<u8> {
    let checkout = open(args, context)?.filter(|_| args.archive.is_none());
    let base = checkout.as_ref().and_then(base_of);
    let temporary = tempfile::tempdir()?;
    let mut report = measure(args, base.as_deref(), temporary.path())?;
    let pull = context.event.pull_request.as_ref();
    if let (Some(checkout), Some(base), true) = (&checkout, &base, args.bisect) {
        bisect(&mut report, args, checkout, base, temporary.path())?;
    }

    // A pull request's head is there for good, and its test merge commit may not be.
    let sites = report.entries.iter().flat_map(EntryReport::counted_sites);
    let files = Vec::from_iter(BTreeSet::from_iter(sites.filter_map(|site| Some(report.locate(site)?.file))));
    let head = pull.map(|pull| pull.head.sha.clone());
    let lasting = head
        .clone()
        .filter(|head| checkout.as_ref().is_some_and(|checkout| checkout.has_same_files(head, &files)));
    let stamp = Stamp {
        pull_request: pull.map(|pull| pull.number),
        head,
        lines_of: lasting.or(report.provenance.commit.clone()),
    };

    runner::output("report", &save(&report, &stamp, args)?.to_string_lossy())?;
    runner::log(annotations::commands(&report).trim_end());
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

pub fn archive(args: &Check, context: &Context) -> Result<u8> {
    let output = args.archive.as_ref().context("name the file to write with `archive`")?;
    let base = open(args, context)?.as_ref().and_then(base_of);
    let mut words = vec!["archive".to_owned(), format!("--output={output}"), "--rebuild".to_owned()];
    words.extend(base.map(|base| format!("--base={base}")).into_iter().chain(workspace_flags(args)));
    words.extend(
        lines(&args.include).map(|path| format!("--include={path}")).chain(filters(lines(&args.filter))),
    );
    let ran = tool::run(&args.working_directory, &words, None)?;
    ensure!(ran.status == Some(0), "{}", ran.error.trim_start_matches("error: "));
    Ok(0)
}

fn open<'a>(args: &'a Check, context: &'a Context) -> Result<Option<Checkout<'a>>> {
    ensure!(
        !context.is_privileged_over_strangers(),
        "refusing to build or run under `{}`: a fork's code would get this job's secrets and write token\n\
         help: measure under `pull_request`, and comment from a `workflow_run` workflow with `command: comment`",
        context.event_name
    );
    Ok(Checkout::open(context, &args.working_directory))
}

fn base_of(checkout: &Checkout<'_>) -> Option<String> {
    checkout.base().inspect_err(|reason| runner::warning(reason)).ok().flatten()
}

fn workspace_flags(args: &Check) -> Vec<String> {
    let flags = [("config-file", args.config_file.as_ref()), ("target-dir", args.target_dir.as_ref())];
    let given = flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
    given.chain([format!("--device={}", args.device)]).collect()
}

fn filters<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    ["--"].into_iter().chain(names).map(str::to_owned).collect()
}

/// A run that ends without a report gets one that says so, lest an old green comment stay.
fn measure(args: &Check, base: Option<&str>, temporary: &Path) -> Result<Report> {
    let file = temporary.join("report.json");
    let mut words = vec!["check".to_owned(), format!("--report={}", file.display())];
    // A restored cache can be newer than the checkout, and would then pass for fresh.
    words
        .push(args.archive.as_ref().map_or("--rebuild".to_owned(), |archive| format!("--archive={archive}")));
    words.extend(base.map(|base| format!("--base={base}")));
    words.extend(args.partition.as_ref().map(|part| format!("--partition={part}")));
    words.extend(workspace_flags(args).into_iter().chain(filters(lines(&args.filter))));
    let ran = tool::run(&args.working_directory, &words, None)?;

    let text = std::fs::read_to_string(&file).ok().filter(|_| matches!(ran.status, Some(0..=2)));
    let mut report =
        text.and_then(|text| stored::parse(redact(&text).as_bytes()).ok()).unwrap_or_else(|| {
            let said = redact(ran.error.trim_start_matches("error: ").trim());
            let message = Some(if said.is_empty() {
                "cargo-zeroalloc ended without a report; see the log".to_owned()
            } else {
                said
            });
            let name = args
                .archive
                .as_deref()
                .or(args.config_file.as_deref())
                .unwrap_or("zeroalloc.toml")
                .to_owned();
            Report {
                schema: SCHEMA,
                entries: vec![EntryReport { name, message, ..EntryReport::default() }],
                ..Report::default()
            }
        });
    report.demands.no_increase = args.deny_increase;
    judge::enforce(&mut report);
    Ok(report)
}

/// Whatever goes wrong here costs only the name of the commit.
fn bisect(
    report: &mut Report,
    args: &Check,
    checkout: &Checkout<'_>,
    base: &str,
    temporary: &Path,
) -> Result<()> {
    let worse = report.entries.iter().filter(|entry| entry.change == Some(Change::Worse));
    let names: Vec<_> = worse.map(|entry| entry.name.as_str()).take(MOST_BISECTED).collect();
    if names.is_empty() || checkout.connect(base).is_none() {
        return Ok(());
    }
    let (file, seconds) = (temporary.join("bisection.json"), args.bisect_time_limit);
    let mut words = vec![
        "bisect".to_owned(),
        format!("--good={base}"),
        format!("--time-limit={seconds}"),
        format!("--report={}", file.display()),
    ];
    words.extend(workspace_flags(args).into_iter().chain(filters(names)));
    tool::run(&args.working_directory, &words, Some(Duration::from_secs(seconds.into()) + LAST_BUILD))?;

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
                let (count, reason) =
                    (finding.candidates.len(), finding.message.as_deref().unwrap_or_default());
                entry.notes.push(format!("introduced by one of {count} commits: {reason}"));
            }
            _ => entry
                .notes
                .push("bisecting did not find the commit that introduced this; see the log".to_owned()),
        }
    }
    Ok(())
}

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
    let written =
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&path, text));
    written.with_context(|| format!("could not write {}", path.display()))?;
    Ok(path)
}
