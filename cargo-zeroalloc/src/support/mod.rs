//! Chores that know nothing of allocations: files, processes, git, the system, the terminal, text and tokens.

pub mod files;
pub mod git;
pub mod lfs;
pub mod parallel;
pub mod process;
pub mod sys;
pub mod terminal;
pub mod text;
pub mod tokens;
