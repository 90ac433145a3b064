//! A place that allocates, and the stack that leads to it.

use super::causes::Cause;
use super::function_name;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// Relative to the workspace root for the user's own code.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub function: String,
    pub allocs: u64,
    pub bytes: u64,
    pub cause: String,
    /// Why it allocates, where the evidence says more than the cause does.
    pub reason: Option<String>,
    /// The remedy. An earlier release's report has none, and its cause's stands for it.
    pub help: String,
    /// Innermost first.
    pub stack: Vec<Frame>,
    /// Which frame of the stack the site is.
    pub frame: usize,
    /// The text of the line.
    pub source: Option<String>,
    /// The few lines around it.
    pub lines_before: Vec<String>,
    pub lines_after: Vec<String>,
    pub thread: Thread,
    pub kind: Kind,
    pub smallest: u64,
    pub largest: u64,
    /// Allocations that were freed before their call returned. One that was resized goes with its buffer.
    pub temporary: u64,
    /// Allocations that outlived the last call, and by how much they grew the heap. Unknown in a sample.
    pub live_allocs: Option<u64>,
    pub leaked_bytes: Option<u64>,
    /// Whether what it holds was still rising when the calls ended.
    pub keeps_growing: Option<bool>,
    /// The last measured call that allocated here, counted from 1.
    pub last_call: Option<u64>,
    /// Where some of its blocks were freed.
    pub freed_at: Option<Frame>,
    /// Whether they outlive the site's function.
    pub escapes: Option<bool>,
    /// What the optimiser hid of the way here.
    pub caveat: Option<String>,
    /// For a site of a proof, whether the run allocated on its line.
    pub seen: Option<bool>,
    /// For a site or obstacle of a proof, the pattern with which `trust` vouches for its call alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust: Option<String>,
    /// How many frees or system calls a site of those kinds made. Its `allocs` is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The system call's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub syscall: Option<String>,
    /// The type whose drop frees, where the stack names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<String>,
    /// The sites that had allocated the freed blocks, with the one of most blocks first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allocated_at: Vec<Frame>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub code: Code,
}

/// Whose code a frame is.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Code {
    /// A snippet.
    Entry,
    /// A workspace member or path dependency.
    Own,
    Dependency,
    Std,
    /// C, C++, or anything else without Rust's debug information.
    #[default]
    Native,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thread {
    #[default]
    Caller,
    Other,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Rust,
    C,
    Mapping,
    /// An allocation through the CUDA driver.
    Device,
    /// Not allocations: such a site counts copies, or synchronisations.
    Copy,
    Sync,
    /// Nor are these: such a site frees, enters the kernel, or in a proof can wait for a lock.
    Free,
    Syscall,
    Lock,
}

impl Kind {
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Rust | Self::C | Self::Mapping)
    }

    pub fn is_allocation(self) -> bool {
        self.is_on_host() || self == Self::Device
    }
}

/// `src/lib.rs:12`, or as much of it as is known.
fn place(file: Option<&String>, line: Option<u32>) -> Option<String> {
    // The lines of a command are only the tool's way to show its flags.
    let line = line.filter(|_| file.is_some_and(|file| !file.ends_with(super::COMMAND_LINE)));
    file.map(|file| line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
}

impl Site {
    /// The site with this cause, and its remedy for help.
    pub fn with_cause(self, cause: &Cause) -> Self {
        Self { cause: cause.id.to_owned(), help: cause.remedy.to_owned(), ..self }
    }

    pub fn place(&self) -> Option<String> {
        place(self.file.as_ref(), self.line)
    }

    /// How often the site did what its kind says.
    pub fn events(&self) -> u64 {
        self.count.unwrap_or(self.allocs)
    }

    /// Gives its Rust functions the spelling that a report has.
    pub(super) fn spell_functions(&mut self) {
        let frames = self.stack.iter_mut().chain(&mut self.freed_at).chain(&mut self.allocated_at);
        for frame in frames.filter(|frame| frame.code != Code::Native) {
            frame.function = function_name::spelled(&frame.function);
        }
        if self.stack.get(self.frame).is_some_and(|frame| frame.code != Code::Native) {
            self.function = function_name::spelled(&self.function);
        }
    }

    /// The function that the site's line called.
    pub fn library_call(&self) -> Option<&Frame> {
        self.stack.get(self.frame.checked_sub(1)?)
    }
}

impl Frame {
    pub fn place(&self) -> Option<String> {
        place(self.file.as_ref(), self.line)
    }
}
