//! Reports of `watch` entries, worked out from what each call of each test allocates.

use crate::report::{Code, EntryReport, Frame, Host, Settings, Site, TestRun, judge};
use zeroalloc_config::{Budget, Counter, Threads, shell_word};

/// A test's name, and the allocations of each of its calls.
pub type Calls<'a> = (&'a str, &'a [u64]);

/// An entry that watches `Engine::step` under these tests. Each allocation has 8 bytes, and is soon freed.
pub fn watched(budget: Budget, tests: &[Calls<'_>]) -> EntryReport {
    let settings = Settings {
        file: "zeroalloc.toml".to_owned(),
        line: 2,
        package: Some("sim".to_owned()),
        profile: "release".to_owned(),
        watch: Some("Engine::step".to_owned()),
        functions: vec!["sim::Engine::step".to_owned()],
        run: Some("test".to_owned()),
        threads: Threads::Caller,
        budget,
        ..Settings::default()
    };
    let host = host(tests);
    let mut entry = EntryReport {
        name: "step".to_owned(),
        calls: Some(tests.iter().map(|(_, calls)| calls.len() as u64).sum()),
        tests: tests.iter().map(test_run).collect(),
        counters: vec![Counter::Libc],
        sites: if host.allocs.total > 0 { vec![site(host.allocs.total)] } else { Vec::new() },
        host: Some(host),
        settings,
        ..EntryReport::default()
    };
    judge::judge(&mut entry, true);
    entry
}

fn test_run(&(name, calls): &Calls<'_>) -> TestRun {
    let run = format!("test --lib -- --exact {}", shell_word(name));
    TestRun {
        frees: 0,
        syscalls: None,
        name: name.to_owned(),
        calls: calls.len() as u64,
        allocs: calls.iter().sum(),
        max_allocs: calls.iter().copied().max().unwrap_or(0),
        target: "--lib".to_owned(),
        command: format!("cargo zeroalloc check --watch Engine::step --run {}", shell_word(&run)),
    }
}

fn host(tests: &[Calls<'_>]) -> Host {
    let first_call_allocs = tests.iter().filter_map(|(_, calls)| calls.first().copied()).max().unwrap_or(0);
    let mut host = Host {
        first_call_allocs,
        first_call_bytes: 8 * first_call_allocs,
        leaked_bytes: Some(0),
        ..Host::default()
    };
    let calls: Vec<_> = tests.iter().flat_map(|(_, calls)| calls.iter().copied()).collect();
    for (number, &allocs) in (1..).zip(&calls) {
        host.allocs.add_call(allocs);
        host.frees.add_call(allocs);
        host.bytes.add_call(8 * allocs);
        if allocs > 0 {
            host.allocating_calls += 1;
            host.earliest_allocating_calls.push(number);
        }
    }
    if host.allocs.total > 0 {
        host.allocs_over_calls = calls;
    }
    host
}

fn site(allocs: u64) -> Site {
    let (function, file, line) = ("sim::Engine::step".to_owned(), Some("src/lib.rs".to_owned()), Some(12));
    let library_call =
        Frame { function: "alloc::boxed::Box<T>::new".to_owned(), code: Code::Std, ..Frame::default() };
    let own = Frame { function: function.clone(), file: file.clone(), line, column: None, code: Code::Own };
    Site {
        file,
        line,
        function,
        allocs,
        bytes: 8 * allocs,
        cause: "box-new".to_owned(),
        stack: vec![library_call, own],
        frame: 1,
        smallest: 8,
        largest: 8,
        temporary: allocs,
        live_allocs: Some(0),
        ..Site::default()
    }
}
