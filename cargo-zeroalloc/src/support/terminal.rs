//! Progress and messages on standard error, and results on standard output.

use crate::support::text::printable;
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{IsTerminal, Write};
use std::time::Duration;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// The display of progress: a line that rewrites itself on a terminal, and elsewhere a log of the steps.
#[derive(Clone)]
pub struct Progress {
    verbosity: Verbosity,
    spinner: Option<ProgressBar>,
}

impl Progress {
    pub fn new(verbosity: Verbosity) -> Self {
        let interactive =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let spinner = (interactive && verbosity == Verbosity::Normal).then(spinner);
        Self { verbosity, spinner }
    }

    pub fn is_verbose(&self) -> bool {
        self.verbosity == Verbosity::Verbose
    }

    /// A step that a log should show.
    pub fn step(&self, verb: &str, what: &str) {
        self.show(Verbosity::Normal, verb, what);
    }

    /// A line that stays, on a terminal too.
    pub fn log(&self, verb: &str, what: &str) {
        let plain = Self { spinner: None, ..*self };
        match &self.spinner {
            Some(spinner) => spinner.suspend(|| plain.step(verb, what)),
            None => plain.step(verb, what),
        }
    }

    /// A step that is too small for an ordinary log.
    pub fn detail(&self, verb: &str, what: &str) {
        self.show(Verbosity::Verbose, verb, what);
    }

    fn show(&self, needs: Verbosity, verb: &str, what: &str) {
        let (verb, what) = (printable(verb), printable(what));
        if let Some(spinner) = &self.spinner {
            spinner.set_prefix(verb);
            spinner.set_message(what);
            spinner.enable_steady_tick(Duration::from_millis(100));
        } else if self.verbosity >= needs {
            say(&format!("{GOOD}{verb:>12}{GOOD:#} {what}"));
        }
    }

    pub fn clear(&self) {
        if let Some(spinner) = &self.spinner {
            spinner.finish_and_clear();
        }
    }
}

fn spinner() -> ProgressBar {
    let template = match anstream::stderr().current_choice() {
        anstream::ColorChoice::Never => "{prefix:>12} {spinner} {wide_msg}",
        _ => "{prefix:>12.green.bold} {spinner} {wide_msg}",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::new_spinner().with_style(style)
}

/// Writes a line to standard error, if anyone is still listening there.
pub fn say(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Writes to standard output. A reader that has seen enough does not change the exit status.
pub fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("could not write to standard output"),
    }
}
