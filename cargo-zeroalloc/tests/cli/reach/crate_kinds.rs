//! Editions, crate types, `no_std` and build scripts.

use super::{WORK, WORK_INSIDE, assert_each_call, places, reserving};
use crate::support::{Project, manifest};

#[test]
fn every_edition_and_crate_type_is_measured_from_outside_and_inside() {
    let no_std = "#![no_std]\nextern crate alloc;\nuse alloc::vec::Vec;\n";
    let members = [
        ("2015", "lib", "fn async(dyn: u8) -> u8 { dyn }\n"),
        ("2018", "staticlib", no_std),
        ("2021", "cdylib", "#[no_mangle]\npub extern \"C\" fn exported() {}\n"),
        ("2024", "dylib", "#![forbid(unsafe_code)]\n#![deny(warnings)]\n"),
    ];
    let project = Project::empty();
    let mut entries = "[defaults]\nbudget = \"none\"\n".to_owned();
    for (edition, kind, head) in members {
        let settings = format!("[lib]\ncrate-type = [\"{kind}\"]\n");
        project
            .write(
                &format!("crates/{kind}/Cargo.toml"),
                manifest(&format!("a-{kind}")).replace("2021", edition) + &settings,
            )
            .write(&format!("crates/{kind}/src/lib.rs"), format!("{head}{}", reserving(edition)));
        entries += &format!(
            r#"
            [[entry]]
            name = "outside {edition}"
            package = "a-{kind}"
            call = "a_{kind}::work()"
            [[entry]]
            name = "inside {edition}"
            package = "a-{kind}"
            module = "crate"
            setup = "let size: usize = \"{edition}\".parse()?;"
            call = "work"
            args = []
            verify = "result.capacity() == size"
            "#
        );
    }
    project
        .write("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"2\"\n")
        .entries(&entries);
    let report = project.check(&[]).exits(0);
    for (edition, ..) in members {
        for placement in ["outside", "inside"] {
            assert_each_call(&report, &format!("{placement} {edition}"), 1, edition.parse().unwrap());
        }
    }
}

#[test]
fn a_panic_handler_is_an_error_with_a_remedy() {
    let handler = "#![no_std]\npub fn work() {}\n#[panic_handler]\nfn halt(_: &core::panic::PanicInfo) -> ! { loop {} }";
    let project = Project::library(handler);
    project.entries(&format!("{WORK}{WORK_INSIDE}"));
    let report = project.check(&[]).exits(2);
    for name in ["work", "inside"] {
        report.assert_error(name, &["`#[panic_handler]` behind a feature"]);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_build_script_may_generate_code_link_c_and_run_cargo() {
    let script = r#"
        use std::process::Command;
        fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            let run = |command: &mut Command| assert!(command.status().unwrap().success());
            std::fs::write(format!("{out}/size.rs"), "const SIZE: usize = 30;").unwrap();
            run(Command::new("cc").args(["-c", "-fPIC", "fixed.c", "-o", &format!("{out}/fixed.o")]));
            run(Command::new("ar").current_dir(&out).args(["rcs", "libfixed.a", "fixed.o"]));
            run(Command::new("cc").args(["-shared", "-fPIC", "shared.c", "-o", &format!("{out}/libshared.so")]));
            run(Command::new(std::env::var("CARGO").unwrap())
                .args(["build", "--release", "--manifest-path=guest/Cargo.toml", "--target-dir", &out]));
            println!("cargo:rustc-link-search=native={out}");
            println!("cargo:rustc-link-lib=static=fixed\ncargo:rustc-link-lib=dylib=shared");
            println!("cargo:rustc-cfg=scripted\ncargo:rustc-env=WORD=four");
        }
    "#;
    let library = r#"
        include!(concat!(env!("OUT_DIR"), "/size.rs"));
        extern "C" { fn fixed(); fn shared(); }
        #[cfg(scripted)]
        pub fn work() -> Vec<u8> {
            unsafe { (fixed(), shared()) };
            Vec::with_capacity(SIZE + env!("WORD").len())
        }
    "#;
    let c = |name, bytes| {
        format!(
            "#include <stdlib.h>\nvoid {name}(void) {{ void *volatile block = malloc({bytes}); free(block); }}"
        )
    };
    let project = Project::library(library);
    project
        .write("build.rs", script)
        .write("fixed.c", c("fixed", 200))
        .write("shared.c", c("shared", 1000))
        .write("guest/Cargo.toml", manifest("guest") + "[lib]\ncrate-type = [\"cdylib\"]\n[workspace]\n")
        .write(
            "guest/src/lib.rs",
            "#[global_allocator]\nstatic HEAP: std::alloc::System = std::alloc::System;",
        )
        .entries(&format!("{WORK}{WORK_INSIDE}"));
    let report = project.check(&[]).exits(0);
    for name in ["work", "inside"] {
        assert_each_call(&report, name, 3, 1234);
        assert!(places(&report, name).contains(&project.place_of("src/lib.rs", "with_capacity")));
    }
}
