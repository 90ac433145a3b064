//! Names, causes, patterns and stored reports agree under the legacy and the v0 mangling.

use crate::support::{Output, Project, Report, Status, Verdict, is_emulated};

const LIBRARY: &str = r#"
use std::hint::black_box;

pub struct Grid;
pub struct Pool<T>(pub Vec<T>);
pub trait Log {
    fn write(&self) -> Vec<u64>;
    fn provided(&self) -> Box<u8> { Box::new(1) }
}
impl Grid {
    pub fn generic<T>(value: T) -> Box<T> { Box::new(value) }
    pub fn in_closure() -> Box<u16> { black_box(|| 0)(); black_box(|| Box::new(2))() }
}
impl<T: Clone> Pool<T> {
    pub fn copy(&self) -> Vec<T> { self.0.clone() }
}
impl Log for u8 {
    fn write(&self) -> Vec<u64> { Vec::with_capacity(3) }
}
mod apart {
    impl crate::Grid {
        pub fn elsewhere() -> String { "four".to_owned() }
    }
    impl crate::Log for crate::Grid {
        fn write(&self) -> Vec<u64> { [5, 6][..].to_vec() }
    }
}
pub fn all(pool: &Pool<u32>) {
    black_box((Grid::generic(1u64), Grid::in_closure(), Grid::elsewhere(), pool.copy()));
    black_box((Grid.write(), Grid.provided(), 0u8.write()));
}
"#;

const ENTRIES: &str = r#"
[defaults]
profile = "dev"
setup = "let pool = sim::Pool(vec![1]);"
iterations = 2

[[entry]]
name = "counted"
call = "sim::all(&pool)"
budget = "none"

[[entry]]
name = "allowed"
call = "sim::all(&pool)"
allow = [
    "sim::Grid::generic",
    "sim::Grid::in_closure::{{closure}}",
    "sim::apart::*",
    "sim::Pool<T>::copy",
    "sim::Log::provided",
    "<u8 as sim::Log>::write",
]
"#;

/// Each site's function and cause, in order.
fn sites(report: &Report) -> Vec<(String, &str)> {
    let sites = report.entry("counted").sites.iter();
    let mut sites = Vec::from_iter(sites.map(|site| (site.function.replace("<u32>", "<T>"), &*site.cause)));
    sites.sort();
    sites
}

#[test]
fn v0_symbols_give_the_report_that_the_compilers_default_gives() {
    let project = Project::library(LIBRARY);
    project.entries(ENTRIES);
    let by_default = project.check(&["--report=default.json"]).exits(0);
    let functions = [
        "<u8 as sim::Log>::write",
        "sim::Grid::generic",
        "sim::Grid::in_closure::{{closure}}",
        "sim::Log::provided",
        "sim::Pool<T>::copy",
        "sim::apart::<impl sim::Grid>::elsewhere",
        "sim::apart::<impl sim::Log for sim::Grid>::write",
    ];
    assert_eq!(Vec::from_iter(sites(&by_default).into_iter().map(|(function, _)| function)), functions);

    let mut check = project.command(&["check", "--format=json", "--baseline=default.json"]);
    let v0: Report = Output::of(check.env("RUSTFLAGS", "-Csymbol-mangling-version=v0")).exits(0).json();
    assert_eq!(sites(&v0), sites(&by_default));
    assert_eq!(v0.entry("counted").site_changes.len(), 0);
    assert_eq!(v0.entry("allowed").status, Status::Pass);
}

/// Every allocation is in generic code that is only used with the mock.
const GENERIC: &str = r#"
use std::hint::black_box;

pub mod mock {
    pub struct Mock(pub u8);
}
pub trait Pump { fn pump(&self) -> Vec<u8>; }
impl<T: Send> Pump for T {
    #[inline(never)]
    fn pump(&self) -> Vec<u8> { vec![1; black_box(5)] }
}
#[inline(never)]
pub fn drive<T>(_: T) -> Vec<u16> { vec![2; black_box(5)] }
"#;

#[test]
fn a_pattern_for_a_type_hides_no_generic_code_that_is_used_with_it() {
    let project = Project::library(GENERIC);
    project.entries(
        r#"defaults = { prelude = "use sim::{Pump, mock::Mock};", allow = ["*::mock::*"], iterations = 2 }
        entry = [
            { name = "argument", call = "sim::drive(Mock(1))" },
            { name = "blanket", call = "Mock(1).pump()" },
            { name = "in std", call = "Into::<Box<Mock>>::into(Mock(1))" },
            { name = "by trait", call = "Mock(1).pump()", allow = ["sim::Pump::pump"] },
        ]"#,
    );
    let can_prove = cfg!(all(target_os = "linux", target_arch = "x86_64")) && !is_emulated();
    let mut command = project.command(&[if can_prove { "prove" } else { "check" }, "--format=json"]);
    let report: Report = Output::of(command.env("RUSTFLAGS", "-Csymbol-mangling-version=v0")).exits(1).json();
    for name in ["argument", "blanket", "in std"] {
        let entry = report.entry(name);
        assert_eq!(entry.host().allocs.total, 2, "{name}");
        assert_eq!(entry.verdict, can_prove.then_some(Verdict::Reachable), "{name}");
    }
    assert_eq!(report.entry("by trait").status, Status::Pass);
}
