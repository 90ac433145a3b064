//! Entries that are hard to count.

use super::{assert_no_strays, rounds};
use crate::support::{Project, Spread};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const HARD: &str = r#"
defaults = { prelude = "use sim::*;", budget = "none", iterations = 5, warmup = 2, counter = "COUNTER" }
entry = [
    { name = "256 threads", setup = "let pool = Pool::new(256, take);", call = "pool.round()" },
    { name = "700 threads", setup = "let pool = Pool::new(700, take);", call = "pool.round()" },
    { name = "idle threads", call = "short_lived(120, || {})" },
    { name = "working threads", call = "short_lived(120, take)" },
    { name = "destructors", call = "short_lived(3, in_destructor)" },
    { name = "fork", call = "forking(false)" },
    { name = "fork that returns", call = "forking(true)" },
    { name = "child left running", setup = 'std::process::Command::new("sleep").arg("999").spawn()?;', call = "take()" },
    { name = "deep", call = "descend(50_000)" },
    { name = "bottomless", call = "descend(usize::MAX)" },
    { name = "loud", call = "print_megabyte()", iterations = MEGABYTES },
    { name = "long", setup = "let before = peak_kilobytes();", call = "iteration + 1", iterations = 5_000_000, threads = "caller", verify = "iteration < 5_000_000 || peak_kilobytes() < before + 1000" },
]
"#;

#[test]
fn threads_forks_recursion_and_output_are_counted_exactly() {
    let project = Project::fixture("stress");
    for counter in ["libc", "rust"] {
        project
            .entries(&HARD.replace("COUNTER", counter).replace("MEGABYTES", &rounds(30, 1024).to_string()));
        let report = project.check(&[]).exits(2);
        let each_call = |count| Spread { total: 5 * count, max: count };
        let ones = ["fork", "fork that returns", "child left running", "deep"].map(|name| (name, 1));
        for (name, count) in
            [("256 threads", 256), ("700 threads", 700), ("loud", 0), ("long", 0)].into_iter().chain(ones)
        {
            let host = report.host(name);
            assert_eq!(
                (host.allocs, host.bytes),
                (each_call(count), each_call(777 * count)),
                "{name}, {counter}"
            );
        }
        // Starting a thread allocates too, and its twin shows how much.
        assert_eq!(
            report.host("working threads").allocs.total - report.host("idle threads").allocs.total,
            5 * 120
        );
        let line = project.place_of("src/lib.rs", "// the allocation");
        for (name, count) in
            [("destructors", 3), ("working threads", 120), ("deep", 1), ("fork that returns", 1)]
        {
            let entry = report.entry(name);
            let sites = entry.sites.iter().filter(|site| site.place() == line);
            assert_eq!(
                sites.map(|site| site.allocs).sum::<u64>(),
                5 * count,
                "{name}, {counter}: {:?}",
                entry.notes
            );
        }
        assert!(
            report.host("destructors").allocs.total >= report.host("idle threads").allocs.total / 40 + 15
        );
        report.assert_error("bottomless", &["overflowed its stack"]);
        assert_no_strays(&project);
    }
}

#[test]
fn clean_entries_stay_at_zero_under_load() {
    struct Load<'a>(&'a AtomicBool);
    impl Drop for Load<'_> {
        fn drop(&mut self) {
            self.0.store(false, Relaxed);
        }
    }
    let project = Project::fixture("stress");
    project.entries(
        r#"entry = [
            { name = "sort", setup = "let mut values = vec![0; 500];", each = "values.fill(iteration);", call = "values.sort_unstable()" },
            { name = "reuse", setup = "let mut text = String::new();", each = "text.clear();", call = "text.push_str(\"warm\")" },
            { name = "pool", setup = "let pool = sim::Pool::new(3, || {});", call = "pool.round()", iterations = 20 },
        ]"#,
    );
    let first = project.check(&[]).exits(0);
    let is_loaded = AtomicBool::new(true);
    std::thread::scope(|scope| {
        let _load = Load(&is_loaded);
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while is_loaded.load(Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        for _ in 0..rounds(8, 1000) {
            let again = project.check(&[]).exits(0);
            assert!(first.entries.iter().all(|entry| entry.host() == again.host(&entry.name)), "{again:#?}");
        }
    });
}
