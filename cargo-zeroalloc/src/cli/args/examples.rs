//! The examples in each command's `--help`.

/// The words after `cargo zeroalloc COMMAND`, and what they do.
pub type Example = (&'static str, &'static str);

pub fn of(command: &str) -> &'static [Example] {
    match command {
        "check" => &[
            ("", "Measure every entry of zeroalloc.toml"),
            ("--watch Engine::process", "Measure one function under the tests, without a file"),
            ("--base main --deny-increase", "Fail if an entry allocates more than it does on main"),
        ],
        "explain" => &[
            ("mix", "Show where and why the entry `mix` allocates"),
            ("mix --flamegraph mix.svg", "Draw its stacks too"),
        ],
        "bench" => &[("", "Time every entry"), ("mix --time 5", "Time the entry `mix` for five seconds")],
        "scan" => &[
            ("", "See which functions allocate under the tests"),
            ("--run 'bench --bench mix'", "See the same under one benchmark"),
            ("--write", "Guard the functions that never allocated"),
        ],
        "bless" => &[
            ("", "Accept today's figures as the budgets"),
            ("parse --headroom 10", "Give the entry `parse` 10% more than it needs, rounded up"),
        ],
        "report" => &[
            ("part-1.json part-2.json", "Merge the reports of two jobs"),
            ("new.json --baseline old.json --format markdown", "Compare two reports, as a comment would"),
        ],
        "bisect" => &[
            ("", "Find the commit that broke each failing entry"),
            ("mix --good v1.2 --metric bytes", "Find where `mix` began to allocate more bytes"),
        ],
        "prove" => &[
            ("", "Look for allocations on every path of every entry"),
            ("--watch Engine::process", "Do so for one function, without a file"),
        ],
        "archive" => &[
            ("--output entries.tar.gz", "Build the entries for `check --archive entries.tar.gz`"),
            ("--output entries.tar.gz --include samples", "Carry a folder that they read"),
        ],
        "init" => &[("", "Start a file of entries"), ("--github", "Guard pull requests too")],
        "list" => &[("", "Print each entry's name"), ("--format json", "Print their budgets too")],
        "schema" => &[("", "Print the schema, to save where your editor finds it")],
        "completions" => &[("bash", "Print a script for Bash to source")],
        _ => &[],
    }
}

/// The examples of one command as lines of a shell script.
pub fn script(command: &str) -> Vec<String> {
    let lines = |(words, meaning): &Example| {
        [format!("# {meaning}"), format!("cargo zeroalloc {command} {words}").trim_end().to_owned()]
    };
    of(command).iter().flat_map(lines).collect()
}
