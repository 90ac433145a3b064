//! The GitHub Action: measures a pull request against its base, and keeps one comment on it current.
#![forbid(unsafe_code)]

mod args;
mod base;
mod check;
mod comment;
mod contents;
mod context;
mod git;
mod github;
mod ownership;
mod relay;
mod runner;
mod stamp;
mod sys;
mod tool;

use args::Command;
use context::Context;
use std::process::ExitCode;

/// The exit status of a job that could not measure, as the tool has it.
const NOT_MEASURED: u8 = 2;

fn main() -> ExitCode {
    // This binary is also the tool, so that the two can never differ in version.
    if cargo_zeroalloc::internal::is_requested() {
        return cargo_zeroalloc::main();
    }
    sys::hide_own_memory();

    let command = args::parse();
    let result = Context::from_environment().and_then(|context| match &command {
        Command::Check(args) => check::run(args, &context),
        Command::Archive(args) => check::archive(args, &context),
        Command::Comment(args) => relay::run(args, &context),
    });
    ExitCode::from(result.unwrap_or_else(|error| {
        runner::error(&format!("{error:#}"));
        NOT_MEASURED
    }))
}
