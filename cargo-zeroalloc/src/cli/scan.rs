//! `scan`: shows which of a package's functions allocate, and pins the outermost ones that do not.

use super::args::{Scan, Shared};
use super::{Exit, check};
use crate::measure::scan::{self, Pinned};
use crate::project::{Draft, ScanFlags};
use crate::render::{self, Format};
use crate::report::scan::{Finding, ScanReport};
use crate::support::terminal::{self, CAUTION, GOOD, Progress};
use crate::support::text::printable;
use anyhow::{Result, bail, ensure};
use zeroalloc_config::Run;

pub fn run(args: &Scan, shared: &Shared, progress: &Progress) -> Result<Exit> {
    ensure!(
        matches!(shared.format, Format::Human | Format::Json),
        "`scan` gives no verdicts to render: its formats are `human` and `json`"
    );
    ensure!(args.timeout.is_none_or(|timeout| !timeout.is_zero()), "`--timeout` must be above 0 seconds");
    let draft = Draft::open(&ScanFlags {
        config_file: shared.config_file.as_deref(),
        cargo: shared.cargo_flags(),
        overrides: shared.overrides(),
        run: args.run.as_deref(),
        timeout: args.timeout,
    })?;
    let found = scan::scan(&draft, &args.filters, args.timeout, progress)?;
    // An entry would be an error under a test that fails.
    let writes = args.write && found.report.failures.is_empty();
    let mut pinned = writes.then(|| scan::pin(&draft, &found, shared.options(), progress));
    progress.clear();

    let mut report = found.report;
    if let Some(Ok(pinned)) = &mut pinned {
        report.written = std::mem::take(&mut pinned.written);
    }
    terminal::print(&match shared.format {
        Format::Json => render::json(&report)?,
        _ => render::scan::human(&report, draft.as_flags().as_deref(), shared.detail()),
    })?;
    check::save(&report, shared)?;

    if !report.failures.is_empty() {
        let run = ready_for_skips(args.run.as_ref().unwrap_or(&report.run), draft.stand_in().run());
        terminal::say(render::scan::failures(&report, &run, shared.detail()).trim_end());
        if args.write {
            bail!("nothing was written, because an entry is an error while a {} fails", report.noun);
        }
        return Ok(Exit::NotMeasured);
    }
    match pinned {
        Some(pinned) => tell_of_entries(&report, &pinned?, &draft),
        None if shared.quiet || shared.format == Format::Json => {}
        None if report.with_finding(Finding::Clean).is_empty() => {}
        None => terminal::say("help: add `--write` to keep the outermost clean functions that way"),
    }
    Ok(Exit::Success)
}

/// The command as the user wrote it, which keeps its build flags, up to where `--skip` can follow.
fn ready_for_skips(written: &str, run: Option<&Run>) -> String {
    let mut words = written.trim().to_owned();
    if !written.split_whitespace().any(|word| word == "--") {
        words += " --";
    }
    // Without this, `--skip` takes longer names too. It would change what the user's own filters choose.
    if run.is_some_and(|run| run.filters.is_empty() && run.arguments.is_empty()) {
        words += " --exact";
    }
    words
}

fn tell_of_entries(report: &ScanReport, pinned: &Pinned, draft: &Draft) {
    for refusal in &pinned.refused {
        terminal::say(&format!("{CAUTION}warning{CAUTION:#}: {}", printable(refusal)));
    }
    let file = printable(draft.name());
    let entries = match report.written.len() {
        0 => {
            return terminal::say(&format!(
                "Added no entry to {file}: no clean function is left that does real work and has no warning"
            ));
        }
        1 => "1 entry".to_owned(),
        count => format!("{count} entries"),
    };
    terminal::say(&format!(
        "\n{}{GOOD}Added{GOOD:#} {entries} to {file}; keep those that are hot paths, and run \
         `cargo zeroalloc check`",
        render::scan::written(report)
    ));
    if pinned.has_more {
        terminal::say("help: more functions qualify; run this again for the next ones, or pass a filter");
    }
}
