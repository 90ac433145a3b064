//! The command line that measures one test, benchmark or program of an entry again.

use crate::project;
use crate::report::Settings;
use crate::runner::programs::Case;
use crate::suite::Suite;
use zeroalloc_config::{Entry, FILE_NAME, Run, shell_word};

pub fn command(suite: &Suite, entry: &Entry, run: &Run, case: &Case<'_>, settings: &Settings) -> String {
    let mut words = Vec::from(["cargo", "zeroalloc", "check"].map(str::to_owned));
    if settings.profile != entry.build.profile {
        words.push(format!("--profile={}", settings.profile));
    }
    words.extend(suite.added_features.iter().map(|feature| format!("--features={feature}")));
    let file = &suite.file;
    if file.is_from_command_line() {
        words.extend(inline_entry(entry, run, case, settings));
    } else {
        if file.source.name() != FILE_NAME {
            words.push(format!("--config-file={}", file.source.name()));
        }
        words.extend([format!("--only={}", case.name()), "--exact".to_owned()]);
        words.extend(entry.name.starts_with('-').then(|| "--".to_owned()));
        words.push(entry.name.clone());
    }
    shell_line(&words)
}

/// The flags of an entry that has only this case.
fn inline_entry(entry: &Entry, run: &Run, case: &Case<'_>, settings: &Settings) -> Vec<String> {
    let (build, mut flags) = (&entry.build, Vec::new());
    flags.extend(settings.package.iter().map(|package| format!("--package={package}")));
    flags.extend(project::flags::of_build(build));
    if !matches!(build.profile.as_str(), "release" | "bench") {
        flags.push(format!("--profile={}", build.profile));
    }
    let mut cargo = case.as_run(run);
    cargo.splice(1..1, flags);

    let watch = settings.watch.clone().unwrap_or_default();
    let mut words = vec!["--watch".to_owned(), watch, "--run".to_owned(), shell_line(&cargo)];
    words.extend(entry.realtime.then(|| "--realtime".to_owned()));
    words.extend((entry.warmup > 0).then(|| format!("--warmup={}", entry.warmup)));
    words.extend(entry.call_limit().map(|iterations| format!("--iterations={iterations}")));
    words
}

fn shell_line(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
}
