//! Sites, causes, pictures, timings and output formats.

mod bench;
mod causes;
mod formats;
mod sites;
mod worked_example;
