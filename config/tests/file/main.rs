//! `zeroalloc.toml` through the crate's public interface.

mod editing;
mod errors;
mod extends;
mod formulas;
mod limits;
mod matrix;
mod properties;
mod realtime;
mod run;
mod saved_forms;
mod schema;
mod support;
mod targets;
