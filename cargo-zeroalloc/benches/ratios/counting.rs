//! What the harness adds to the code that it measures.

use crate::support::{Output, Project, Report};
use crate::{Goal, best, milliseconds, row};
use std::process::Command;

const ENTRIES: &str = r#"
[defaults]
budget = "none"
[[entry]]
name = "churn"
setup = '''
    let work: Vec<u64> = std::env::var("WORK")?.split(" ").map(|word| word.parse().unwrap()).collect();
    let [count, threads, depth] = work[..] else { panic!() };
'''
call = "sim::churn(count, threads, depth as u32)"
warmup = 0
iterations = 1
[[entry]]
name = "hoard"
call = "sim::hoard()"
warmup = 0
iterations = 1
budget = { allocs = 20_000_000, peak-bytes = "1 GiB" }
[[entry]]
name = "empty"
call = "()"
iterations = 100000
[[entry]]
name = "generic"
setup = "let mut values = vec![1.0f32; 4096];"
call = "sim::apply"
args = ["&mut values", "|value| value * 0.5 + 1.0"]
"#;

/// The fixture that allocates and frees in a loop, and writes down how long that took.
struct Churn(Project);

impl Churn {
    /// The fixture as a program of its own. `work` is the blocks, the threads and the depth.
    fn bare(&self, program: &str, work: &str) -> Command {
        let mut command = self.0.program(self.0.path(program));
        command.args(work.split_whitespace());
        command
    }

    /// The tool, on the same work.
    fn tool(&self, args: &[&str], work: &str) -> Command {
        let mut command = self.0.command(args);
        command.arg("--locked").env("WORK", work);
        command
    }

    /// The figure that the work reported of itself, in the command's `process`th process.
    fn reported(&self, command: &mut Command, process: usize) -> f64 {
        self.0.write("figures", "");
        Output::of(command).exits(0);
        self.0.read("figures").lines().nth(process).unwrap().parse().unwrap()
    }

    /// The median nanoseconds of an entry, by `bench`.
    fn benched(&self, name: &str) -> f64 {
        let bench = self.0.run(&["bench", name, "--locked", "--time=0.04", "--format=json"]);
        let report: Report = bench.exits(0).json();
        report.entries[0].timing.as_ref().unwrap().median_ns
    }
}

pub fn run() {
    let churn = Churn(Project::fixture("churn"));
    let project = &churn.0;
    for (program, features) in [("bare", ""), ("with-dhat", "dhat")] {
        let build = ["build", "--locked", "--release", "--features", features];
        Output::of(project.program(env!("CARGO")).args(build)).exits(0);
        std::fs::copy(project.path("target/release/sim"), project.path(program)).unwrap();
    }
    project
        .entries(ENTRIES)
        .write("rust.toml", ENTRIES.replace("[defaults]", "[defaults]\ncounter = \"rust\""));
    let bare = |work| churn.reported(&mut churn.bare("bare", work), 0);

    for (threads, work) in [("1 thread", "10000000 1 1"), ("2 threads", "10000000 2 1")] {
        let counted =
            |file| churn.reported(&mut churn.tool(&["check", "churn", "--config-file", file], work), 0);
        let [libc, rust, bare] =
            best(11, [&|| counted("zeroalloc.toml"), &|| counted("rust.toml"), &|| bare(work)]);
        row(
            &format!("an allocation and its free on {threads}, `libc` against no counter"),
            [libc, bare],
            "ns",
            Goal::None,
        );
        row("the same, `rust`", [rust, bare], "ns", Goal::None);
    }

    let work = "80000000 1 1";
    let whole = || milliseconds(&mut churn.tool(&["check", "churn"], work));
    let times = best(5, [&whole, &|| milliseconds(&mut churn.bare("bare", work))]);
    row("80 million allocations, whole `check` against the bare program", times, "ms", Goal::Times(1.3));

    let followed = churn.reported(&mut churn.tool(&["check", "hoard"], ""), 0);
    let peaks = [followed, churn.reported(&mut churn.bare("bare", "0 0"), 0)];
    row(
        "peak memory with 10 million live blocks, each followed, against the bare program",
        peaks,
        "MB",
        Goal::Times(2.0),
    );

    let work = "1000000 1 10";
    let traced = || churn.reported(&mut churn.tool(&["explain", "churn"], work), 1);
    let heaptrack = || {
        churn.reported(project.program("heaptrack").args(["-o", "trace", "./bare"]).args(work.split(' ')), 0)
    };
    let dhat = || churn.reported(&mut churn.bare("with-dhat", "100000 1 10"), 0);
    let [traced, heaptrack, dhat] = best(7, [&traced, &heaptrack, &dhat]);
    row("tracing one allocation at depth 10, against heaptrack", [traced, heaptrack], "ns", Goal::Times(0.5));
    row("the same, against the dhat crate", [traced, dhat], "ns", Goal::None);

    let times = best(21, [&|| churn.benched("empty"), &|| bare("0")]);
    row("`bench` of an empty call, against a plain loop of them", times, "ns", Goal::More(2.0));
    let times = best(21, [&|| churn.benched("generic"), &|| bare("")]);
    row("`bench` of a generic with a closure, against a plain loop", times, "ns", Goal::Times(1.1));
}
