//! `module`: private items, wherever their module's source is.

use super::{assert_each_call, places, reserving};
use crate::support::Project;

fn entry(module: &str) -> String {
    format!("[[entry]]\nname = \"{module}\"\nmodule = \"{module}\"\ncall = \"work()\"\nbudget = \"none\"\n")
}

#[test]
fn private_functions_are_measured_in_every_kind_of_module_with_their_lines() {
    let modules = [
        ("crate", 1, "src/lib.rs", "capacity(1)"),
        ("crate::inline", 2, "src/lib.rs", "capacity(2)"),
        ("crate::inline::filed", 3, "src/inline/filed.rs", "capacity"),
        ("nested", 4, "src/nested.rs", "capacity"),
        ("sim::nested::deep", 5, "src/nested/deep.rs", "capacity(5)"),
        ("crate::folder", 6, "src/folder/mod.rs", "capacity"),
        ("crate::renamed", 7, "elsewhere/moved.rs", "capacity"),
        ("crate::platform", 8, "src/live.rs", "capacity"),
        ("crate::extra", 9, "src/lib.rs", "capacity(9)"),
        ("crate::in_macro", 10, "src/in_macro.rs", "capacity"),
        ("crate::r#type", 11, "src/type.rs", "capacity"),
        ("crate::bare", 12, "src/lib.rs", "capacity(12)"),
        ("crate::windows", 13, "src/windows.rs", "capacity"),
    ];
    let project = Project::fixture("modules");
    project.write("src/lib.rs", project.read("src/lib.rs") + "mod windows;\n").write(
        "src/windows.rs",
        "\u{FEFF}// Größe\r\nfn work() -> Vec<u8> {\r\n    Vec::with_capacity(13)\r\n}\r\n",
    );
    let method = r#"
        [[entry]]
        name = "method"
        module = "crate::nested::deep"
        setup = "let solver = Solver { size: 40 };"
        call = "Solver::scratch"
        args = ["&solver"]
        budget = "none"
    "#;
    let entries: String = modules.iter().map(|(module, ..)| entry(module)).collect();
    project.entries(&(entries + method));

    let report = project.check(&["--features=extra"]).exits(0);
    for (module, bytes, file, line) in modules {
        assert_each_call(&report, module, 1, bytes);
        assert_eq!(places(&report, module), [project.place_of(file, line)]);
    }
    assert_each_call(&report, "method", 1, 40);
    assert_eq!(report.entry("method").sites[0].function, "sim::nested::deep::Solver::scratch");
}

#[test]
fn a_module_that_is_missing_or_switched_off_is_an_error_of_its_entry_alone() {
    let project = Project::fixture("modules");
    let outside = "[[entry]]\nname = \"outside\"\ncall = \"sim::nested::work()\"\n";
    let own_name = entry("crate").replace("work()", "sim::work()");
    project.entries(
        &(["crate::nestd", "crate::extra", "crate::nested"].map(entry).concat() + outside + &own_name),
    );

    let report = project.check(&[]).exits(2);
    report.assert_error("crate::nestd", &["no module `crate::nestd`", "crate::nested", "crate::folder"]);
    report.assert_error("crate::extra", &["not part of this build", "features"]);
    report.assert_error("outside", &["private", "set `module`"]);
    report.assert_error("crate", &["start the path with `crate::`"]);
    assert_each_call(&report, "crate::nested", 1, 4);
}

#[test]
fn a_module_named_like_its_crate_is_not_taken_for_the_root() {
    let project = Project::library(&format!("{} mod sim {{ {} }}", reserving(1), reserving(2)));
    project.entries(&entry("sim"));
    assert_each_call(&project.check(&[]).exits(0), "sim", 1, 2);
}

#[test]
fn a_file_that_is_two_modules_is_never_measured_as_the_wrong_one() {
    let project = Project::library(
        r#"
        #[cfg(debug_assertions)]
        #[path = "."] mod narrow { type Real = f32; #[path = "solver.rs"] mod solver; }
        #[path = "."] mod wide { type Real = f64; #[path = "solver.rs"] mod solver; }
        "#,
    );
    project.write("src/solver.rs", "fn work() -> Vec<super::Real> {\n    Vec::with_capacity(1)\n}\n");
    project.entries(&(entry("narrow::solver") + &entry("wide::solver")));

    let report = project.check(&[]).exits(2);
    report.assert_error("narrow::solver", &["not part of this build"]);
    assert_each_call(&report, "wide::solver", 1, 8);

    let report = project.check(&["--profile=dev"]).exits(2);
    report.assert_error("wide::solver", &["compiled as several modules", "parent"]);
}
