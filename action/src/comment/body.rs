//! The comment's text, behind hidden lines that say whose it is.

use super::Target;
use cargo_zeroalloc::internal::markdown::{self, escape};
use cargo_zeroalloc::internal::{EntryReport, Report};

/// The most bytes of a comment. GitHub takes 65,536 characters.
const MOST_BYTES: usize = 65_000;
/// The most bytes of the file's name, and of the entries' names, in the `bless` command.
const MOST_NAMED_BYTES: usize = 1500;
/// What surrounds the run's id on the second hidden line.
const RUN_OPEN: &str = "<!-- run ";
const RUN_CLOSE: &str = " -->";

/// The comment's first line. No key can end the hidden comment early, or be the start of another's line.
pub fn marker(key: &str) -> String {
    let encoded = serde_urlencoded::to_string([("key", key)]).unwrap_or_default();
    format!("<!-- zeroalloc {} -->", encoded.replace("--", "%2D%2D"))
}

/// The run that wrote a comment.
pub fn run_of(body: &str) -> Option<u64> {
    body.lines().nth(1)?.strip_prefix(RUN_OPEN)?.strip_suffix(RUN_CLOSE)?.parse().ok()
}

/// The whole comment: hidden lines, the report, and how to accept its figures.
pub fn render(report: &Report, file_links: Option<String>, key: &str, target: &Target) -> String {
    let title = if key == "default" { String::new() } else { format!("{}\n\n", escape::code(key)) };
    let top = format!("{}\n{RUN_OPEN}{}{RUN_CLOSE}\n\n{title}", marker(key), target.run);
    let bless = match bless_command(report) {
        Some(command) => {
            let block = escape::block(&command);
            format!("\nTo accept the new figures, run this and commit the result:\n\n{block}\n")
        }
        None => String::new(),
    };
    let options = markdown::Options {
        limit: Some(MOST_BYTES - top.len() - bless.len()),
        file_links,
        ..Default::default()
    };
    top + &markdown::report(report, &options) + &bless
}

/// The command that accepts the broken budgets, if there are any.
///
/// Names come from the pull request, so each is quoted for the shell that it will be pasted into.
fn bless_command(report: &Report) -> Option<String> {
    let can_be_blessed = |entry: &&EntryReport| {
        entry.violations.iter().any(|violation| entry.settings.can_bless(violation.budget))
    };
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

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn bless_is_not_offered_for_a_limit_that_it_leaves_alone() {
        let is_offered = |settings: Value| {
            let violation = json!({ "budget": "allocs", "limit": 0, "measured": 1 });
            let entry =
                json!({ "name": "f", "status": "fail", "violations": [violation], "settings": settings });
            let entries = vec![serde_json::from_value(entry).unwrap()];
            bless_command(&Report { entries, ..Report::default() }).is_some()
        };
        let settings =
            [json!({}), json!({ "realtime": true }), json!({ "formulas": { "allocs": "$n - 1" } })];
        assert_eq!(settings.map(is_offered), [true, false, false]);
    }
}
