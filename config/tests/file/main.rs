//! `zeroalloc.toml` through the crate's public interface.

mod editing;
mod errors;
mod limits;
mod matrix;
mod properties;
mod saved_forms;
mod schema;
mod support;
