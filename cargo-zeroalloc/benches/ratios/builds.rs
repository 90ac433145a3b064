//! Whole commands, against what a user would run without the tool.

use crate::support::Project;
use crate::{Goal, best, milliseconds, row};
use std::cell::Cell;
use std::process::{Command, Stdio};

/// The start of the allocation tests that a user would write without the tool.
const HAND_WRITTEN: &str = "use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use std::hint::black_box;
#[global_allocator]
static GLOBAL: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;
fn assert_clean(kernel: impl Fn(&mut [f32]) -> f32) {
    let mut values = vec![1.0; 64];
    (0..16).for_each(|_| { black_box(kernel(black_box(&mut values))); });
    let region = Region::new(GLOBAL);
    (0..1000).for_each(|_| { black_box(kernel(black_box(&mut values))); });
    assert_eq!(region.change().allocations, 0);
}
";

/// A library of small kernels, with an entry and a hand-written test for each.
struct Kernels {
    project: Project,
    count: usize,
    edits: Cell<usize>,
}

impl Kernels {
    fn new(count: usize) -> Self {
        let kernels = Self { project: Project::fixture("kernels"), count, edits: Cell::new(0) };
        let entry = |n| {
            format!(
                "[[entry]]\nname = \"k{n}\"\nsetup = \"let mut values = vec![1.0; 64];\"\n\
                 call = \"sim::k{n}\"\nargs = [\"&mut values\"]\n"
            )
        };
        let test = |n| format!("#[test]\nfn k{n}() {{ assert_clean(sim::k{n}) }}\n");
        let project = &kernels.project;
        let tests: String = (0..count).map(test).collect();
        project.write("tests/by_hand.rs", format!("{HAND_WRITTEN}{tests}"));
        project.entries(&(0..count).map(entry).collect::<String>()).init_git();
        milliseconds(&mut kernels.edit().check(&[]));
        kernels
    }

    /// Writes the library, with a constant in its first kernel that it has not had before.
    fn edit(&self) -> &Self {
        let edits = self.edits.replace(self.edits.get() + 1);
        let kernel = |n| {
            let term = if n == 0 { 1000 + edits } else { n };
            format!(
                "pub fn k{n}(values: &mut [f32]) -> f32 {{
                    values.iter_mut().for_each(|value| *value = *value * 0.5 + {term}.0);
                    values.iter().sum()
                }}\n"
            )
        };
        self.project.write("src/lib.rs", (0..self.count).map(kernel).collect::<String>());
        self
    }

    fn check(&self, args: &[&str]) -> Command {
        let mut check = self.project.command(&[&["check", "--locked"], args].concat());
        check.env_remove("ZEROALLOC_CACHE_DIR");
        check
    }

    fn cargo(&self, args: &[&str]) -> Command {
        let mut cargo = self.project.program(env!("CARGO"));
        cargo.arg("--locked").args(args);
        cargo
    }

    /// The peak memory of the tool's own process in a `check`, as last seen before it ended.
    fn peak_megabytes(&self) -> f64 {
        let mut tool = self.edit().check(&[]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut peak = 0.0;
        while tool.try_wait().unwrap().is_none() {
            peak = high_water_megabytes(tool.id()).unwrap_or(peak);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        peak
    }
}

/// The most memory that a running process has had resident: `VmHWM` in proc(5).
fn high_water_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kilobytes: f64 = field.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024.0)
}

pub fn run() {
    let fifty = Kernels::new(50);
    let edited = |args| milliseconds(&mut fifty.edit().check(args));
    // stats_alloc counts the whole process, so its tests must take turns.
    let by_hand =
        || milliseconds(&mut fifty.cargo(&["test", "--release", "--test=by_hand", "--", "--test-threads=1"]));
    by_hand();
    let times = best(7, [&|| edited(&[]), &by_hand]);
    row("`check`, 50 entries, after an edit, against hand-written tests", times, "ms", Goal::None);
    let times = best(31, [&|| milliseconds(&mut fifty.check(&[])), &by_hand]);
    row("the same, nothing changed", times, "ms", Goal::Times(3.0));

    first_checks();

    fifty.project.commit("base");
    edited(&["--base=HEAD"]);
    let [alone, measured, cached] =
        best(7, [&|| edited(&[]), &|| edited(&["--base=HEAD", "--no-cache"]), &|| edited(&["--base=HEAD"])]);
    row("`check --base`, against `check`, after an edit", [measured, alone], "ms", Goal::Times(2.2));
    row("the same, with the base's results stored", [cached, alone], "ms", Goal::Times(1.1));

    let many = Kernels::new(500);
    let times = best(3, [&|| milliseconds(&mut many.edit().check(&[])), &|| edited(&[])]);
    row("500 entries against 50, after an edit", times, "ms", Goal::Times(10.0));
    let peaks = [many.peak_megabytes(), fifty.peak_megabytes()];
    row(
        "the same, the tool's peak memory",
        peaks,
        "MB",
        Goal::Times(10.0f64.min((100.0 / peaks[1]).floor())),
    );

    bisection();
    listing();
}

/// With one entry and an empty target folder: for a new user, and for one who has used the tool elsewhere.
fn first_checks() {
    let one = Kernels::new(1);
    let fresh = |command: &mut Command| {
        let folder = tempfile::tempdir().unwrap();
        milliseconds(command.env("CARGO_TARGET_DIR", folder.path()))
    };
    let ever = || fresh(one.check(&[]).env("ZEROALLOC_CACHE_DIR", tempfile::tempdir().unwrap().path()));
    let build = || fresh(&mut one.cargo(&["build", "--release", "--config=profile.release.debug=1"]));
    let [ever, second, build] = best(3, [&ever, &|| fresh(&mut one.check(&[])), &build]);
    row(
        "the first `check` ever, of one entry, against `cargo build --release`",
        [ever, build],
        "ms",
        Goal::None,
    );
    row("the first in a second workspace", [second, build], "ms", Goal::More(1000.0));
}

/// The same search for one entry's regression, among eight commits.
fn bisection() {
    let history = |entries: usize| {
        let kernels = Kernels::new(10);
        let project = &kernels.project;
        let file = project.read("zeroalloc.toml");
        project.entries(&file.split("[[entry]]").take(entries + 1).collect::<Vec<_>>().join("[[entry]]"));
        for commit in 0..8 {
            let library = kernels.edit().project.read("src/lib.rs");
            if commit >= 3 {
                let copy = "std::hint::black_box(values.to_vec()).iter().sum()";
                project.write("src/lib.rs", library.replacen("values.iter().sum()", copy, 1));
            }
            project.commit("edit");
        }
        kernels
    };
    let search = |kernels: &Kernels| {
        milliseconds(&mut kernels.project.command(&[
            "bisect",
            "k0",
            "--good=HEAD~7",
            "--no-cache",
            "--locked",
        ]))
    };
    let (ten, one) = (history(10), history(1));
    let times = best(3, [&|| search(&ten), &|| search(&one)]);
    row("`bisect` of one entry, from a file of 10 against a file of 1", times, "ms", Goal::Times(1.1));
}

fn listing() {
    let matrix = |size: usize| {
        let values = Vec::from_iter(0..size);
        let budgets = String::from_iter(values.iter().map(|n| format!("budgets.'n={n}'.allocs = {n}\n")));
        let project = Project::library("");
        project.entries(&format!("[[entry]]\nname = 'f'\ncall = 'f($n)'\nmatrix.n = {values:?}\n{budgets}"));
        project
    };
    let list = |project: &Project| milliseconds(&mut project.command(&["list"]));
    let (large, small) = (matrix(10_000), matrix(1000));
    let times = best(5, [&|| list(&large), &|| list(&small)]);
    row("`list` with 10,000 `budgets` keys, against 1,000", times, "ms", Goal::Times(12.0));
}
