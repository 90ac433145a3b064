//! Exact counts, and the errors that stand in for a false pass.

mod demo;
