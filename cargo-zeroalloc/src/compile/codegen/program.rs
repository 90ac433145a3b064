//! The code that joins entries into a harness binary.

use super::HARNESS;
use crate::suite::generated::{HOLDER, SUBJECT_CRATE, function};
use std::fmt::Write;
use std::path::Path;

/// The crate of the `rust` counter.
pub const RUST_COUNTER: &str = "zeroalloc_rust_counter";

const IMPORT_HARNESS: &str = "extern crate zeroalloc_harness as __zeroalloc;";
/// The function that a diverted `main` calls first.
const START: &str = "__zeroalloc_start";
/// A constant that exists only if the diverted `main` is compiled, and so the real one can never run.
const DIVERTED: &str = "__ZEROALLOC_DIVERTED";

/// Where a harness binary's counts come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Counting {
    Preloaded,
    StatsAlloc,
    /// Only the program's own allocator, wrapped.
    OwnAllocator,
}

/// Where a generated `main` finds an entry's function.
#[derive(Clone, Copy)]
pub enum EntryPath {
    /// In a module of its own crate.
    Module,
    /// In the crate that [`entry_crate`] is the root of.
    Crate,
    /// Inside the measured crate.
    Holder,
}

/// The root of a harness binary that depends on the measured crate.
pub fn main(stamp: &str, entries: &[usize], path: EntryPath, counting: Counting) -> String {
    let mut text = format!("{IMPORT_HARNESS}\nextern crate {SUBJECT_CRATE};\n");
    let mut table = Vec::new();
    for &number in entries {
        let (declaration, owner) = match path {
            EntryPath::Module => (format!("mod {};", function(number)), function(number)),
            EntryPath::Crate => {
                (format!("extern crate {};", entry_crate_name(number)), entry_crate_name(number))
            }
            EntryPath::Holder => (String::new(), format!("{SUBJECT_CRATE}::{HOLDER}")),
        };
        let _ = writeln!(text, "{declaration}");
        table.push((number, owner));
    }
    text + &format!("fn main() {{\n{}\n}}\n", run_driver(stamp, &table, counting))
}

/// The statement that hands the process to the harness. Each entry has the path that its function is under.
fn run_driver(stamp: &str, entries: &[(usize, String)], counting: Counting) -> String {
    let row = |(number, owner): &(usize, String)| format!("({number}, {owner}::{}),\n", function(*number));
    let table: String = entries.iter().map(row).collect();
    let (import, counter) = match counting {
        Counting::Preloaded => (String::new(), "preloaded()".to_owned()),
        Counting::StatsAlloc => {
            (format!("extern crate {RUST_COUNTER};"), format!("Linked({RUST_COUNTER}::RECORDER)"))
        }
        Counting::OwnAllocator => {
            let recorder = format!("{HARNESS}::recorder::Recording::<{HARNESS}::recorder::Plain>::RECORDER");
            (String::new(), format!("Linked({recorder})"))
        }
    };
    format!(
        "{import} {HARNESS}::driver::main({stamp:?}, {HARNESS}::driver::Counter::{counter}, &[\n{table}])"
    )
}

pub fn entry_crate_name(number: usize) -> String {
    format!("__zeroalloc_crate_{number}")
}

/// The root of a crate that holds one entry.
pub fn entry_crate(number: usize) -> String {
    let name = function(number);
    format!("{IMPORT_HARNESS}\nextern crate {SUBJECT_CRATE};\nmod {name};\npub use {name}::{name};\n")
}

/// A program that compiles only if no crate under it declares a global allocator.
pub fn allocator_probe() -> String {
    format!(
        "extern crate {SUBJECT_CRATE};\n\
         #[global_allocator]\n\
         static PROBE: std::alloc::System = std::alloc::System;\n\
         fn main() {{}}\n"
    )
}

/// A crate with a function that takes the address of each symbol. LTO keeps it because it has a C name,
/// and the linker then drops it, because nothing calls it.
pub fn keep_alive<'a>(symbols: impl Iterator<Item = &'a str>) -> String {
    let (mut declarations, mut addresses) = (String::new(), String::new());
    for (index, symbol) in symbols.enumerate() {
        let _ = writeln!(declarations, "#[link_name = {symbol:?}] static S{index}: u8;");
        let _ = writeln!(addresses, "core::ptr::addr_of!(S{index}),");
    }
    format!(
        "extern \"C\" {{\n{declarations}}}\n\
         #[no_mangle]\n\
         pub unsafe fn __zeroalloc_keep_alive(keep: fn(&[*const u8])) {{\n\
         keep(&[\n{addresses}])\n\
         }}\n"
    )
}

fn holder() -> String {
    format!("{IMPORT_HARNESS} #[doc(hidden)] pub struct {HOLDER};")
}

/// What a crate's root gains when it is compiled as a library with an entry inside.
///
/// A binary's `main` is kept alive. The inner glob import hides the empty `main` wherever there is a
/// real one.
pub fn library_addition(is_binary: bool) -> String {
    if !is_binary {
        return holder();
    }
    format!(
        "{}\nmod __zeroalloc_keep_main {{\n\
         fn main() {{}}\n\
         #[used] static KEEP: fn() = keep;\n\
         fn keep() {{ use crate::*; {HARNESS}::driver::black_box(main as *const ()); }}\n\
         }}",
        holder()
    )
}

/// What a binary's root gains when its `main` is diverted. Only the first call of `main` starts the
/// harness, so an entry may call it too.
pub fn executable_addition(stamp: &str, entries: &[usize], counting: Counting) -> String {
    let table: Vec<_> = entries.iter().map(|&number| (number, format!("crate::{HOLDER}"))).collect();
    format!(
        "{}\n#[inline(never)] fn {START}() {{\n\
         use {HARNESS}::driver::std::sync::atomic::{{AtomicBool, Ordering}};\n\
         static STARTED: AtomicBool = AtomicBool::new({DIVERTED});\n\
         if !{HARNESS}::driver::black_box(&STARTED).swap(true, Ordering::Relaxed) {{ {} }}\n\
         }}",
        holder(),
        run_driver(stamp, &table, counting)
    )
}

/// The source of the crate that takes the place of `test` in a build with `--test`.
pub fn libtest_stand_in() -> String {
    include_str!("libtest.rs.in").replace("{START}", START)
}

/// What a root gains in a build with `--test`: the only test that [`libtest_stand_in`] runs.
pub fn tests_addition(stamp: &str, entries: &[usize], counting: Counting) -> String {
    let table: Vec<_> = entries.iter().map(|&number| (number, format!("crate::{HOLDER}"))).collect();
    let start = run_driver(stamp, &table, counting);
    format!("{}\n#[{HARNESS}::driver::std::prelude::v1::test] fn {START}() {{ {start} }}", holder())
}

/// The items that make [`allocator_probe`] of any crate's root.
pub fn allocator_probe_addition() -> String {
    let system = format!("{HARNESS}::driver::std::alloc::System");
    format!("{IMPORT_HARNESS} const _: () = {{ #[global_allocator] static PROBE: {system} = {system}; }};")
}

/// The statement that diverts a `main`.
pub fn diversion() -> String {
    format!(" crate::{START}();")
}

/// The item that goes beside a diverted `main`, under the same conditions.
pub fn diversion_marker() -> String {
    format!("const {DIVERTED}: bool = false;")
}

/// The text before and after a `main`, which makes it the inner function of a diverted one.
pub fn outer_main() -> (String, String) {
    let opening =
        format!("fn main() -> impl {HARNESS}::driver::std::process::Termination {{{} ", diversion());
    (opening, " main() }".to_owned())
}

/// What a module gains for an entry in it. It is one line, so that later lines keep their numbers.
pub fn module_addition(entry_file: &Path) -> String {
    format!("include!({:?});", entry_file.to_string_lossy())
}
