//! Sites, causes, pictures, timings and output formats.

mod bench;
pub mod causes;
mod formats;
pub mod sites;
mod worked_example;
