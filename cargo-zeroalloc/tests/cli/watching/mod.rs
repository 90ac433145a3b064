//! `watch` and `run`: guarding a function while the tests, benchmarks or program of a package run.

mod published;
mod scan;
