//! A proof is held against the run, and does not stand where that check cannot be made.

use crate::support::{Project, Report, Status, assert_has};

const LIBRARY: &str = "
static TABLE: std::sync::OnceLock<Vec<u8>> = std::sync::OnceLock::new();

#[inline(never)]
pub fn lazy() -> usize {
    TABLE.get_or_init(|| vec![1; 9]).len()
}
";

/// The second entry's setup fails in every process but the first, so its first call gets no stack.
const ENTRIES: &str = r#"
[defaults]
trust = ["sim::lazy"]

[[entry]]
name = "traced"
call = "sim::lazy()"

[[entry]]
name = "untraced"
setup = 'std::fs::File::create_new("once.lock")?;'
call = "sim::lazy()"
"#;

#[test]
fn an_allocation_in_the_first_call_undoes_a_proof_with_or_without_its_stack() {
    let project = Project::library(LIBRARY);
    let report: Report = project.entries(ENTRIES).run(&["prove", "--format=json"]).exits(2).json();
    let (traced, untraced) = (report.entry("traced"), report.entry("untraced"));
    assert_eq!((traced.status, untraced.status), (Status::Error, Status::Error));
    assert_has(traced.message.as_ref().unwrap(), &["`trust` vouches for a function that allocates"]);
    assert_has(&untraced.notes.join("\n"), &["failed", "File exists"]);
}
