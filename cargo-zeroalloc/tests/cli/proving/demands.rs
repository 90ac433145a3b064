//! `prove = true`, `allow` and `trust`, and proofs in each format.

use super::{analysis, prove};
use crate::support::{Project, Status, Verdict, assert_has};

const ENTRIES: &str = r#"
defaults = { prelude = "use sim::*;", prove = true, iterations = 10 }
entry = [
    { name = "clean", call = "quiet(iteration)" },
    { name = "unrun", call = "long_messages", args = ["b\"short\""] },
    { name = "run", call = "boxing(iteration)", budget = "none" },
    { name = "import", call = "foreign()" },
    { name = "trusted import", call = "foreign()", trust = ["getpp*"] },
    { name = "allowed", call = "boxing(iteration)", allow = ["sim::boxing"] },
    { name = "allowed when inlined", call = "long_messages", args = ["b\"short\""], allow = ["sim::long_messages"] },
    { name = "allowed in part", call = "(boxing(1), named_like_a_panic(iteration))", allow = ["sim::boxing"] },
    { name = "wrongly trusted", call = "boxing(iteration)", trust = ["sim::boxing"], budget = "none" },
]
"#;

#[test]
fn check_can_demand_a_proof_and_every_assumption_is_listed() {
    let project = Project::fixture("proofs");
    project.entries(ENTRIES);
    let report = project.check(&["--report=saved.json"]).exits(2);
    let statuses: Vec<_> = report.entries.iter().map(|entry| entry.status).collect();
    use Status::{Error, Fail, Pass};
    assert_eq!(statuses, [Pass, Fail, Fail, Fail, Pass, Pass, Pass, Fail, Error]);
    assert_eq!(report.entry("unrun").violations[0].budget, "prove");
    assert_eq!(analysis(report.entry("run")).sites[0].seen, Some(true));
    assert_eq!(analysis(report.entry("trusted import")).assumptions, ["`trust` covers `getppid`"]);
    assert_eq!(analysis(report.entry("allowed")).assumptions, ["`allow` covers `sim::boxing`"]);
    let message = report.entry("wrongly trusted").message.as_deref().unwrap();
    assert_has(message, &["`trust` vouches for a function that allocates"]);
    assert_eq!(prove(&project, &["wrongly"]).exits(2).entries[0].verdict, Some(Verdict::Unknown));

    for format in ["human", "markdown", "html", "junit", "sarif", "github"] {
        let output = project.run(&["report", "saved.json", "--format", format]).exits(2);
        assert_has(&output.stdout, &["never run", "src/lib.rs", "in another library", "getppid"]);
    }
    project.run(&["prove", "trusted import"]).exits(0).says(&[
        "1 proved",
        "assumes that `trust` covers `getppid`",
        "the calling thread in this build and profile",
        "can only end in a panic or abort are left out",
    ]);
    // A proof is no figure to accept.
    project.run(&["bless", "unrun"]).says(&["`unrun` still fails"]);
    project.check(&["unrun"]).exits(1);
}

#[test]
fn bisect_finds_the_commit_that_broke_a_proof() {
    let project = Project::library("pub fn step(n: usize) -> usize { n }\n");
    project.entries("[[entry]]\nname = \"step\"\ncall = \"sim::step(iteration)\"\nprove = true\n").init_git();
    let good = project.commit("proved");
    let rare = "pub fn step(n: usize) -> usize { if n > 1 << 40 { std::hint::black_box(n.to_string()).len() } else { n } }\n";
    let culprit = project.write("src/lib.rs", rare).commit("reachable");
    project.commit("later");
    assert_eq!(project.check(&["--base", &good]).exits(1).entries[0].change.as_deref(), Some("worse"));
    project
        .run(&["bisect", "step", "--good", &good])
        .exits(0)
        .says(&[&format!("{culprit} is the first commit that loses the proof"), "+pub fn step"]);
}
