//! Work that never ran is an error or a warning, and ordinary code beside it stays clean.

mod prelude;
mod work;
