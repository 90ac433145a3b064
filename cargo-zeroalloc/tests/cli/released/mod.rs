//! Today's tool against a released one: what that stored still opens, and what it accepted is still accepted.
//!
//! `tests/released` builds each release and runs these tests, which are ignored otherwise.
#![cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]

mod archives;
mod interface;
mod reports;
mod sample;

use crate::support::{Output, Project, TOOL};
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Copy)]
enum Tool {
    Released,
    Today,
}

impl Tool {
    fn path(self) -> PathBuf {
        match self {
            Self::Released => from_script("ZEROALLOC_RELEASED_TOOL").into(),
            Self::Today => TOOL.into(),
        }
    }

    fn command(self, project: &Project, args: &[&str]) -> Command {
        let mut command = project.program(self.path());
        command.arg("zeroalloc").args(args);
        command
    }

    fn run(self, project: &Project, args: &[&str]) -> Output {
        Output::of(&mut self.command(project, args))
    }
}

fn from_script(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run `tests/released`"))
}
