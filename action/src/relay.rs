//! `comment`: posts reports that another job made. That job may have run a stranger's code, so a
//! report is only ever data, and is rendered anew.

use crate::args::{Relay, When, lines};
use crate::comment::{self, Target};
use crate::context::{Context, WorkflowRun};
use crate::github::{Fault, GitHub};
use crate::stamp::{Stamp, Stamped};
use crate::{NOT_MEASURED, runner};
use anyhow::{Context as _, Result, bail, ensure};
use cargo_zeroalloc::internal::{Report, merge, stored};
use std::path::PathBuf;

pub fn run(args: &Relay, context: &Context) -> Result<u8> {
    let (parts, stamps): (Vec<_>, Vec<_>) =
        files(&args.report)?.iter().map(read).collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let report = merge::merge(parts);
    let is_incomplete = !report.merge_problems.is_empty();

    // Parts link to the head only if each part's files allow it.
    let agreed = stamps[0]
        .lines_of
        .clone()
        .filter(|first| stamps.iter().all(|stamp| stamp.lines_of.as_ref() == Some(first)));
    let stamp = Stamp { lines_of: agreed.or(report.provenance.commit.clone()), ..stamps[0].clone() };
    runner::publish(&report, stamp.file_links(context))?;
    if args.commenting.comment != When::Never {
        let target = match (&context.event.workflow_run, &context.event.pull_request) {
            (Some(run), _) => pull_request_of(run, stamp.pull_request, args, context)?,
            (None, Some(pull)) => {
                Some(Target { number: pull.number, head: pull.head.sha.clone(), run: context.run_id })
            }
            (None, None) => None,
        };
        let is_its_own = |target: &Target| {
            let fits = |stamp: &Stamp| {
                stamp.head.as_ref().is_none_or(|head| *head == target.head)
                    && stamp.pull_request.is_none_or(|number| number == target.number)
            };
            stamps.iter().all(fits)
        };
        match target {
            Some(target) if is_its_own(&target) => {
                comment::keep_current(&report, &stamp, &target, &args.commenting, context)?
            }
            Some(_) => runner::warning(
                "no comment: the report claims another pull request or commit than this run's",
            ),
            None => runner::notice("no comment: no open pull request has this run's commit as its head"),
        }
    }
    if is_incomplete {
        runner::error(
            "the reports do not make one whole: a part is missing or doubled, \
             or they are of different commits",
        );
    }
    Ok(if is_incomplete { NOT_MEASURED } else { 0 })
}

/// The files that the paths and globs name. There is at least one.
fn files(patterns: &[String]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for pattern in lines(patterns) {
        let matched: Vec<_> = match PathBuf::from(pattern) {
            path if path.exists() => vec![path],
            _ => glob::glob(pattern)
                .with_context(|| format!("`{pattern}` is neither a file nor a glob"))?
                .flatten()
                .collect(),
        };
        ensure!(!matched.is_empty(), "no report matches `{pattern}`; download the artifact first");
        files.extend(matched);
    }
    ensure!(!files.is_empty(), "name a report with `report`");
    Ok(files)
}

/// A report and its stamp. A link is refused, because one in an artifact could lead to this job's own files.
fn read(file: &PathBuf) -> Result<(Report, Stamp)> {
    #[derive(serde::Deserialize)]
    struct Rest {}
    if !file.symlink_metadata().is_ok_and(|about| about.is_file()) {
        bail!("{} is not a plain file", file.display());
    }
    let report = stored::read(file)?;
    let stamped = serde_json::from_slice::<Stamped<Rest>>(&std::fs::read(file)?);
    Ok((report, stamped.map(|stamped| stamped.action).unwrap_or_default()))
}

/// The pull request that a run measured. The payload lists none for a fork, so GitHub is asked. The report's
/// claim only chooses among the answers.
fn pull_request_of(
    run: &WorkflowRun,
    claimed: Option<u64>,
    args: &Relay,
    context: &Context,
) -> Result<Option<Target>> {
    let (Some(repository), Some(branch)) = (&run.head_repository, &run.head_branch) else { return Ok(None) };
    let owner = repository.full_name.split('/').next().unwrap_or_default();
    let github = GitHub::new(context, args.commenting.http_timeout)?;
    let pulls = match github.with_retries(|| github.open_pull_requests(owner, branch)) {
        Err(Fault::Refused(reason)) => {
            bail!("could not list pull requests: {reason}\nhelp: grant `pull-requests: write`")
        }
        other => other?,
    };
    let is_of_run = |pull: &&crate::context::PullRequest| {
        pull.head.sha == run.head_sha
            && pull
                .head
                .repo
                .as_ref()
                .is_some_and(|head| head.full_name.eq_ignore_ascii_case(&repository.full_name))
    };
    let chosen = pulls.iter().filter(is_of_run).min_by_key(|pull| Some(pull.number) != claimed);
    Ok(chosen.map(|pull| Target { number: pull.number, head: run.head_sha.clone(), run: run.id }))
}
