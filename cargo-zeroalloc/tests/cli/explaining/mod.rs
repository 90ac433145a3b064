//! Sites, causes, pictures, timings and output formats.

mod advice;
mod allowing;
mod bench;
pub mod causes;
mod formats;
mod mangling;
pub mod sites;
mod worked_example;
