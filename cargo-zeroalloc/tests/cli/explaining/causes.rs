//! Each cause has code that shows it, and a twin that follows its remedy and allocates nothing.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use crate::support::{Project, Status, repository};
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// With the names of its modules. The proofs' tests use the same build.
pub static CAUSES: LazyLock<(Project, Vec<String>)> = LazyLock::new(project);

fn project() -> (Project, Vec<String>) {
    let project = Project::fixture("causes").shared();
    let source = project.read("src/lib.rs");
    let modules: Vec<_> = source
        .lines()
        .filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(" {"))
        .map(str::to_owned)
        .collect();
    project.entries(&format!(
        r#"[[entry]]
        name = "case"
        matrix = {{ module = {modules:?}, twin = ["faulty", "fixed"] }}
        setup = "let mut kept = sim::kept();"
        each = "kept.tick = iteration;"
        call = "sim::$module::$twin"
        args = ["&mut kept"]
        returns = "any"
        threads = "caller"
        iterations = 100"#
    ));
    (project, modules)
}

#[test]
fn each_cause_is_named_on_its_line_and_its_remedy_works() {
    let (project, modules) = &*CAUSES;
    let report = project.check(&[]).exits(1);

    let cause_of = |module: &str| module.split("__").next().unwrap().replace('_', "-");
    let mut wrong = Vec::new();
    for module in modules {
        let expected = (cause_of(module), project.place_of("src/lib.rs", &format!("// {module};")));
        let sites = &report.entry(&format!("case[module={module},twin=faulty]")).sites;
        let found: BTreeSet<_> = sites.iter().map(|site| (site.cause.clone(), site.place())).collect();
        if found != BTreeSet::from([expected]) {
            wrong.push(format!("{module}: {found:?}"));
        }
        assert_eq!(
            report.entry(&format!("case[module={module},twin=fixed]")).status,
            Status::Pass,
            "{module}"
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let table = std::fs::read_to_string(repository().join("docs/causes.md")).unwrap();
    let documented = table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    // The causes from `drop` on are not of allocations.
    let on_host: BTreeSet<_> = documented
        .take_while(|&cause| cause != "drop")
        .filter(|cause| !cause.starts_with("device-"))
        .map(str::to_owned)
        .collect();
    let with_advice = ["channel-fill", "shrink", "thread-local"].map(str::to_owned);
    assert_eq!(on_host, modules.iter().map(|module| cause_of(module)).chain(with_advice).collect());
}
