//! The comment's text, behind hidden lines that say whose it is.

use super::Target;
use cargo_zeroalloc::internal::markdown::{self, escape};
use cargo_zeroalloc::internal::{EntryReport, Report};

/// GitHub takes 65,536 characters, and these are bytes.
const MOST_BYTES: usize = 65_000;
const MOST_NAMED_BYTES: usize = 1500;
const RUN_LINE: (&str, &str) = ("<!-- run ", " -->");

/// The first line. No key can end the hidden comment early, or be the start of another's line.
pub fn marker(key: &str) -> String {
    format!(
        "<!-- zeroalloc {} -->",
        serde_urlencoded::to_string([("key", key)]).unwrap_or_default().replace("--", "%2D%2D")
    )
}

/// The run that wrote a comment.
pub fn run_of(body: &str) -> Option<u64> {
    body.lines().nth(1)?.strip_prefix(RUN_LINE.0)?.strip_suffix(RUN_LINE.1)?.parse().ok()
}

pub fn render(report: &Report, file_links: Option<String>, key: &str, target: &Target) -> String {
    let title = if key == "default" { String::new() } else { format!("{}\n\n", escape::code(key)) };
    let top = format!("{}\n{}{}{}\n\n{title}", marker(key), RUN_LINE.0, target.run, RUN_LINE.1);
    let bless = bless_command(report).map(|command| {
        format!(
            "\nTo accept the new figures, run this and commit the result:\n\n{}\n",
            escape::block(&command)
        )
    });
    let bless = bless.unwrap_or_default();
    let options = markdown::Options {
        limit: Some(MOST_BYTES - top.len() - bless.len()),
        file_links,
        ..Default::default()
    };
    top + &markdown::report(report, &options) + &bless
}

/// Names come from the pull request, so each is quoted for the shell that it will be pasted into.
fn bless_command(report: &Report) -> Option<String> {
    let can_be_blessed =
        |entry: &&EntryReport| entry.violations.iter().any(|violation| violation.budget.is_in_a_budget());
    let broken: Vec<_> = report.entries.iter().filter(can_be_blessed).collect();
    let file = report.place(&broken.first()?.settings.file, 1, None).map(|place| place.file);
    let file = file
        .filter(|file| file != "zeroalloc.toml" && file.len() < MOST_NAMED_BYTES)
        .map(|file| format!("--config-file={file}"));
    let names: Vec<_> = broken.iter().map(|entry| entry.name.as_str()).collect();
    let are_quotable = names.concat().len() + 3 * names.len() < MOST_NAMED_BYTES
        && !names.concat().contains(char::is_control);

    let mut words = vec!["cargo", "zeroalloc", "bless"];
    words.extend(file.as_deref());
    if are_quotable {
        words.extend(["--exact", "--"].into_iter().chain(names));
    }
    shlex::try_join(words).ok()
}
