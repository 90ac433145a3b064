//! Exact counts, and the errors that stand in for a false pass.

mod blind_spots;
mod demo;
mod errors;
mod freshness;
mod leaks;
mod output;
mod patterns;
mod unchanged_code;
mod warmup;
