//! Exact counts, and the errors that stand in for a false pass.

mod demo;
mod errors;
mod freshness;
mod output;
mod patterns;
mod unchanged_code;
