//! What the real build keeps stays alive in the harness, and no entry keeps anything alive for another.

use super::{large_helper, verdicts};
use crate::support::{Project, Verdict, manifest};

const SCORE: &str = "#[inline(never)] pub fn score(x: f32) -> f32 { weights(x).iter().sum() }\n";
const STEP: &str = "
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static VERBOSE: AtomicBool = AtomicBool::new(false);
    pub fn step(x: u64) -> u64 {
        if VERBOSE.load(Relaxed) { std::hint::black_box(format!(\"{x}\")); }
        x.wrapping_mul(31)
    }\n";
const START_UP: &str = "
    std::fs::write(\"main-ran\", \"\").unwrap();
    VERBOSE.store(std::env::args().len() > 1, Relaxed);
    std::hint::black_box((weights(std::hint::black_box(1.0)), score(std::hint::black_box(2.0)), step(3)));";

/// An attribute that runs code before the function's own body, as `#[tokio::main]` does.
const RUNTIME_MACRO: &str = r#"
    #[proc_macro_attribute]
    pub fn main(_: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
        assert!(item.to_string().contains("fn main"));
        format!("fn main() {{ std::fs::write(\"main-ran\", \"\").unwrap(); {item} main() }}").parse().unwrap()
    }"#;

#[test]
fn a_binary_keeps_the_callers_and_writers_in_its_main_however_that_is_written() {
    let mains = [
        ("plain", format!("fn main() {{ {START_UP} }}")),
        ("attribute", format!("#[runtime::main]\nfn main() {{ {START_UP} }}")),
        ("imported", format!("mod app {{ use super::*; pub fn main() {{ {START_UP} }} }}\nuse app::main;")),
        (
            "written",
            format!(
                "#[cfg(any())] fn main() {{}}\nmacro_rules! m {{ () => {{ fn main() {{ {START_UP} }} }} }}\nm!();"
            ),
        ),
    ];
    let project = Project::empty();
    project
        .write("Cargo.toml", manifest("sim") + "[dependencies]\nruntime.path = \"runtime\"\n")
        .write("runtime/Cargo.toml", manifest("runtime") + "[lib]\nproc-macro = true\n")
        .write("runtime/src/lib.rs", RUNTIME_MACRO);
    let mut entries = String::new();
    for (bin, main) in &mains {
        project.write(
            &format!("src/bin/{bin}.rs"),
            format!("{}{SCORE}{STEP}{main}", large_helper("weights", 8)),
        );
        for (function, argument) in [("score", "0.5"), ("step", "7")] {
            entries += &format!(
                "[[entry]]\nname = '{bin} {function}'\nbin = '{bin}'\ncall = '{function}'\nargs = [{argument}]\n"
            );
        }
    }
    let report = project.entries(&entries).check(&[]).exits(1);
    for (bin, _) in &mains {
        // `weights` has two callers, so it stays a function, and returns a real `Vec`.
        assert_eq!(report.host(&format!("{bin} score")).allocs.total, 1000, "{bin}");
        assert_eq!(report.host(&format!("{bin} step")).allocs.total, 0, "{bin}");
    }
    assert!(!project.path("main-ran").exists());
    if cfg!(target_arch = "x86_64") {
        let steps = ["plain step", "attribute step", "imported step", "written step"];
        assert_eq!(verdicts(&project, &steps), [Verdict::Reachable; 4]);
    }
}

#[test]
fn an_entry_may_call_main_itself() {
    let project = Project::empty();
    let main = "fn main() -> std::io::Result<()> { std::hint::black_box(vec![1u8; 5]); Ok(()) }";
    project.write("Cargo.toml", manifest("sim")).write("src/main.rs", main);
    let entry =
        "[[entry]]\nname = 'main'\nsetup = 'std::hint::black_box(main as fn() -> _);'\ncall = 'main()'";
    let report = project.entries(entry).check(&[]).exits(1);
    assert_eq!((report.host("main").bytes.total, report.entry("main").warnings.len()), (5000, 0));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn under_fat_lto_a_proof_covers_every_value_that_some_setter_can_give() {
    let library = format!(
        "{STEP}pub fn set_verbose() {{ println!(); VERBOSE.store(true, Relaxed) }}
        fn report(is_on: bool) {{ if is_on {{ std::hint::black_box(vec![1u8; 8]); }} }}
        pub fn logged() {{ report(logger::is_on()) }}
        thread_local! {{ static TRACING: std::cell::Cell<bool> = const {{ std::cell::Cell::new(false) }} }}
        #[inline] pub fn start_tracing() {{ TRACING.set(true) }}
        pub fn traced() {{ report(TRACING.get()) }}
        static NEVER_SET: AtomicBool = AtomicBool::new(false);
        #[inline(never)] pub fn quiet(x: u64) -> u64 {{ if NEVER_SET.load(Relaxed) {{ report(true) }} x }}"
    );
    let logger = "use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
        static ON: AtomicBool = AtomicBool::new(false);
        #[inline] pub fn switch_on() { ON.store(true, Relaxed) }
        #[inline] pub fn is_on() -> bool { ON.load(Relaxed) }";
    let project = Project::library(&library);
    let settings = "[dependencies]\nlogger.path = \"logger\"\n[profile.release]\nlto = \"fat\"\n";
    project
        .write("Cargo.toml", manifest("sim") + settings)
        .write("logger/Cargo.toml", manifest("logger"))
        .write("logger/src/lib.rs", logger)
        .entries(
            "entry = [
                { name = 'step', call = 'sim::step', args = [7] },
                { name = 'inside', module = 'crate', call = 'step', args = [7] },
                { name = 'logged', call = 'sim::logged()' },
                { name = 'traced', call = 'sim::traced()' },
                { name = 'quiet', call = 'sim::quiet', args = [7] },
            ]",
        );
    let found = verdicts(&project, &["step", "inside", "logged", "traced", "quiet"]);
    assert_eq!(found[..4], [Verdict::Reachable; 4]);
    assert_eq!(found[4], Verdict::Proved);
}

#[test]
fn an_entry_that_calls_a_helper_leaves_its_other_caller_alone() {
    let generic = large_helper("generic", 8).replace("fn generic(", "pub fn generic<T>(");
    let total = "pub fn total<T>(x: f32) -> f32 { generic::<T>(x).iter().sum() }";
    let project = Project::library(&format!("{}{SCORE}{generic}{total}", large_helper("weights", 8)));
    project.entries(
        "defaults.budget = 'none'
        entry = [
            { name = 'score', module = 'crate', call = 'score', args = [0.5] },
            { name = 'weights', module = 'crate', call = 'weights', args = [0.5] },
            { name = 'total', call = 'sim::total::<u8>', args = [0.5] },
            { name = 'generic', call = 'sim::generic::<u8>', args = [0.5] },
        ]",
    );
    let report = project.check(&[]).exits(0);
    let totals = ["score", "weights", "total", "generic"].map(|name| report.host(name).allocs.total);
    assert_eq!(totals, [0, 1000, 0, 1000]);
}

#[test]
fn an_entry_that_a_filter_left_unbuilt_is_built_when_it_is_wanted() {
    let project = Project::library("fn work(bytes: usize) -> Vec<u8> { Vec::with_capacity(bytes) }");
    project.entries(
        "[[entry]]\nname = 'w'\nmodule = 'crate'\nmatrix.n = [3, 4]\ncall = 'work($n)'\nbudget = 'none'",
    );
    assert_eq!(project.check(&["n=3"]).exits(0).host("w[n=3]").bytes.max, 3);
    assert_eq!(project.check(&[]).exits(0).host("w[n=4]").bytes.max, 4);
    assert!(!project.run(&["check", "n=3"]).exits(0).stderr.contains("Compiling"));
}

#[test]
fn an_allocator_that_only_forwards_brings_no_allocation_back() {
    let work = "#[inline(never)] pub fn removed(x: u64) -> u64 { vec![x, x + 1, x + 2].iter().sum() }
        pub fn kept(x: u64) -> Box<u64> { Box::new(x) }";
    let declaration = "#[global_allocator] static mut HEAP: std::alloc::System = std::alloc::System;";
    let project = Project::library(&format!("{declaration}{work}"));
    project.write("src/main.rs", "fn main() { sim::removed(1); }").entries(
        "defaults = { budget = 'none', matrix.f = ['removed', 'kept'] }
        entry = [
            { name = 'libc', call = 'sim::$f', args = [5] },
            { name = 'rust', call = 'sim::$f', args = [5], counter = 'rust' },
            { name = 'under libc', bin = 'sim', call = 'sim::$f', args = [5] },
            { name = 'under rust', bin = 'sim', call = 'sim::$f', args = [5], counter = 'rust' },
        ]",
    );
    let report = project.check(&[]).exits(0);
    let totals: Vec<_> = report.entries.iter().map(|entry| entry.host().allocs.total).collect();
    assert_eq!(totals, [0, 1000].repeat(4));
}

#[test]
fn a_mutable_static_that_is_not_sync_can_be_the_allocator() {
    let project = Project::library(
        "use std::alloc::{GlobalAlloc, Layout, System};
        pub struct Counting(std::cell::Cell<usize>);
        unsafe impl GlobalAlloc for Counting {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 { self.0.set(self.0.get() + 1); System.alloc(layout) }
            unsafe fn dealloc(&self, block: *mut u8, layout: Layout) { System.dealloc(block, layout) }
        }
        #[global_allocator] static mut HEAP: Counting = Counting(std::cell::Cell::new(0));
        pub fn work() -> Vec<u8> { Vec::with_capacity(6) }",
    );
    let report = project.entries("[[entry]]\nname = 'work'\ncall = 'sim::work()'").check(&[]).exits(1);
    assert_eq!(report.host("work").bytes.total, 6000);
}
