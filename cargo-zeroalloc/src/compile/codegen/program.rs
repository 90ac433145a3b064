//! The code that joins entries into a harness binary, and the names that generated code uses.

use super::HARNESS;
use crate::suite::generated::{HOLDER, SUBJECT_CRATE, function};
use std::fmt::Write;
use std::path::Path;

/// Where a harness binary's counts come from.
#[derive(Clone, Copy)]
pub enum Counting {
    Preloaded,
    StatsAlloc,
    /// Only the program's own allocator, wrapped.
    OwnAllocator,
}

/// The harness binary's root. `inside` says whether the entries live in the measured crate.
pub fn main(stamp: &str, entries: &[usize], inside: bool, counting: Counting) -> String {
    let mut text = format!("extern crate zeroalloc_harness as __zeroalloc;\nextern crate {SUBJECT_CRATE};\n");
    let mut table = String::new();
    for &number in entries {
        let function = function(number);
        let owner = if inside { format!("{SUBJECT_CRATE}::{HOLDER}") } else { function.clone() };
        if !inside {
            let _ = writeln!(text, "mod {function};");
        }
        let _ = writeln!(table, "({number}, {owner}::{function}),");
    }
    let counter = match counting {
        Counting::Preloaded => "preloaded()".to_owned(),
        Counting::StatsAlloc => "Linked(zeroalloc_rust_counter::RECORDER)".to_owned(),
        Counting::OwnAllocator => {
            format!("Linked({HARNESS}::recorder::Recording::<{HARNESS}::recorder::Plain>::RECORDER)")
        }
    };
    text + &format!(
        "fn main() {{\n{HARNESS}::driver::main({stamp:?}, {HARNESS}::driver::Counter::{counter}, &[\n{table}])\n}}\n"
    )
}

/// A program that compiles only if no crate under the measured one declares a global allocator.
pub fn allocator_probe() -> String {
    format!(
        "extern crate {SUBJECT_CRATE};\n#[global_allocator]\nstatic PROBE: std::alloc::System = std::alloc::System;\nfn main() {{}}\n"
    )
}

/// What the measured crate's root gains when entries live inside it.
pub fn root_addition() -> String {
    format!("extern crate zeroalloc_harness as __zeroalloc; #[doc(hidden)] pub struct {HOLDER};")
}

/// What a module gains for each entry in it. It is one line, so that later lines keep their numbers.
pub fn module_addition(entry_file: &Path) -> String {
    format!("include!({:?});", entry_file.to_string_lossy())
}
