//! Chores that know nothing of allocations: files, processes, git, the system, the terminal and text.

pub mod files;
pub mod git;
pub mod lfs;
pub mod parallel;
pub mod process;
pub mod sys;
pub mod terminal;
pub mod text;
