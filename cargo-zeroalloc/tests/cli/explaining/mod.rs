//! Sites, causes, pictures, timings and output formats.
