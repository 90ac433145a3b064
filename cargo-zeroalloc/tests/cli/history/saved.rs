//! Saved reports: partitions that are merged, and baselines.

use super::{boxes, entry};
use crate::support::{Project, Report, Status};

#[test]
fn parts_merge_into_the_whole_and_baselines_compare() {
    let project = Project::library(&["a", "b", "c"].map(|name| boxes(name, "1")).concat());
    project.entries(
        &[entry("a", "budget = \"none\""), entry("b", "profile = \"dev\""), entry("c", "budget = \"none\"")]
            .concat(),
    );
    let part = |part: &str, status| {
        let report =
            project.check(&["--partition", part, "--report", &part.replace('/', "of")]).exits(status);
        report.entries.into_iter().map(|entry| entry.name).collect::<String>()
    };
    assert_eq!([part("1/2", 0), part("2/2", 1)], ["ac", "b"]);
    assert_eq!([part("1/4", 0), part("2/4", 0), part("3/4", 1), part("4/4", 0)], ["a", "c", "b", ""]);
    for bad in ["0/2", "3/2", "2", "1/0"] {
        project.run(&["check", "--partition", bad]).exits(2).says(&["K from 1 to N"]);
    }

    let merge = |files: &[&str], status| project.run(&[&["report"], files].concat()).exits(status);
    let whole: Report = merge(&["4of4", "2of4", "3of4", "1of4", "--format=json", "--report=whole"], 1).json();
    assert_eq!((whole.entries.len(), whole.entry("b").status), (3, Status::Fail));
    merge(&["1of2"], 2).says(&["partition 2/2: this part is missing"]);
    merge(&["1of2", "2of2", "1of2"], 2).says(&["partition 1/2: this part is doubled"]);
    merge(&["1of2", "3of4"], 2).says(&["another number of parts"]);
    merge(&["whole", "whole"], 2).says(&["this entry is doubled"]);
    merge(&["1of2", "--report=half"], 2);
    merge(&["half"], 2).says(&["partition 2/2: this part is missing"]);
    let uneven =
        project.read("2of2").replace("\"dirty\": false", "\"dirty\": true").replace("rustc 1.", "rustc 0.");
    project.write("uneven", uneven);
    merge(&["1of2", "uneven"], 1).says(&["`uneven` (partition 2/2) is dirty", "has the toolchain `rustc 0."]);

    project.write("old", project.read("whole").replace("rustc 1.", "rustc 0."));
    project.write("src/lib.rs", [boxes("a", "2"), boxes("c", "1"), boxes("d", "0")].concat());
    project.entries(&["a", "c", "d"].map(|name| entry(name, "budget = \"none\"")).concat());
    let changes = |report: Report| {
        Vec::from_iter(report.entries.into_iter().map(|entry| entry.name + " " + &entry.change.unwrap()))
    };
    let expected = ["a worse", "c same", "d new", "b removed"];
    assert_eq!(changes(project.check(&["--baseline=old"]).exits(0)), expected);
    project.check(&["--report=new"]).exits(0);
    assert_eq!(changes(merge(&["new", "--baseline=old", "--format=json"], 0).json()), expected);
    merge(&["new", "--baseline=old", "--deny-increase"], 1).says(&["the toolchain was `rustc 0."]);
    merge(&["new", "--baseline=new", "--deny-increase"], 0).says(&["3 same"]);
    // A part says nothing of the entries that it lacks.
    merge(&["new", "--baseline=2of4", "--deny-increase"], 2);
    // Nor does a merge with a gap, which the first release tells only by a row in error.
    project.write("old-half", project.read("half").replace("\"merge_problems\"", "\"unread\""));
    for gapped in ["--baseline=half", "--baseline=old-half"] {
        let compared = merge(&["new", gapped, "--deny-increase", "--format=json"], 2).json();
        assert_eq!(changes(compared), ["a worse", "c same", "d unavailable"]);
    }
    project.run(&["explain", "a", "--report=explained"]).exits(0);
    project.run(&["bless", "a", "--report=blessed"]).exits(0);
    for partial in ["--baseline=explained", "--baseline=blessed"] {
        merge(&["new", partial, "--deny-increase"], 2).says(&["made with a filter or a partition"]);
    }

    project
        .write("warned", project.read("new").replacen("\"warnings\": []", "\"warnings\": [\"a doubt\"]", 1));
    merge(&["warned"], 0).says(&["warning a: a doubt"]);
    merge(&["warned", "--deny-warnings", "--report=denied"], 2).says(&["--deny-warnings allows no warning"]);
    merge(&["denied"], 2);
    project.check(&["--deny-warnings", "--report=strict"]).exits(0);
    assert!(project.read("strict").contains("\"no_warnings\": true"));
}
