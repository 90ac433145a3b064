//! Children share the console, and so get its Ctrl-C themselves.

use std::process::Command;

pub fn lead(_: &mut Command) {}

pub fn ask_to_stop(leader: u32) {
    let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output();
}

pub fn kill(_: u32) {}

pub struct Watched;

impl Watched {
    pub fn new(_: u32) -> Self {
        Self
    }
}
