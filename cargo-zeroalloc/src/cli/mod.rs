//! The command line: parses it, runs one command, and turns the result into an exit status.

mod archive;
mod args;
mod base;
mod bench;
mod bisect;
mod bless;
mod check;
mod completions;
mod explain;
mod init;
mod inline;
mod list;
mod load;
mod origin;
mod prove;
mod report;
mod scan;

use crate::report::Report;
use crate::report::judge::{self, Verdict};
use crate::support::process::{self, Interrupted};
use crate::support::terminal::{self, BAD, CAUTION, Progress};
use crate::support::text::printable_lines;
use anyhow::Result;
use args::parser::Parsed;
use args::{Command, Zeroalloc};
use std::process::ExitCode;

/// The exit status. Where several apply, the larger wins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success = 0,
    Broken = 1,
    NotMeasured = 2,
    Interrupted = 130,
}

impl Exit {
    fn of(report: &Report) -> Self {
        match judge::verdict(report) {
            Verdict::Holds => Self::Success,
            Verdict::Broken => Self::Broken,
            Verdict::NotMeasured => Self::NotMeasured,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub fn main() -> ExitCode {
    // Cargo passes the subcommand's name first. Someone who starts the binary directly may not.
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_none_or(|first| first != "zeroalloc") {
        words.insert(words.len().min(1), "zeroalloc".into());
    }
    let Parsed { arguments: Zeroalloc { command, shared }, warnings } = args::parser::parse(words);
    shared.colour().write_global();
    for warning in warnings {
        terminal::say(&format!("{CAUTION}warning{CAUTION:#}: {warning}"));
    }
    let progress = Progress::new(shared.verbosity());
    let result = process::catch_interrupts().and_then(|()| dispatch(command, &shared, &progress));
    progress.clear();
    result
        .unwrap_or_else(|error| {
            terminal::say(&format!("{BAD}error{BAD:#}: {}", printable_lines(&format!("{error:#}"))));
            if error.is::<Interrupted>() { Exit::Interrupted } else { Exit::NotMeasured }
        })
        .into()
}

fn dispatch(command: Command, shared: &args::Shared, progress: &Progress) -> Result<Exit> {
    match command {
        Command::Check(args) => check::run(&args, shared, progress),
        Command::Explain(args) => explain::run(&args, shared, progress),
        Command::Bench(args) => bench::run(&args, shared, progress),
        Command::Scan(args) => scan::run(&args, shared, progress),
        Command::Report(args) => report::run(&args, shared),
        Command::Bless(args) => bless::run(&args, shared, progress),
        Command::Bisect(args) => bisect::run(&args, shared, progress),
        Command::Prove(args) => prove::run(&args, shared, progress),
        Command::Archive(args) => archive::run(&args, shared, progress),
        Command::SurveyGpus { cupti } => {
            let answer = crate::runner::cuda::survey::answer(cupti.as_deref())?;
            terminal::print(&format!("\n{answer}\n"))?;
            Ok(Exit::Success)
        }
        Command::Init { github } => init::run(github, shared),
        Command::List(selection) => list::run(&selection, shared),
        Command::Schema => terminal::print(&zeroalloc_config::json_schema()).map(|()| Exit::Success),
        Command::Completions { shell } => completions::run(shell),
    }
}
