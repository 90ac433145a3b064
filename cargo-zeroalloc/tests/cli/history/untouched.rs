//! The user's repository is only read, whatever shape and state it is in.

use super::bisect::bisect;
use super::{boxes, entry};
use crate::support::{Project, manifest, wait_until};

#[test]
fn a_dirty_linked_worktree_with_a_submodule_stays_as_it_was() {
    let library = Project::named("library");
    library.init_git().write("Cargo.toml", manifest("inner")).write("src/lib.rs", boxes("step", "0"));
    let clean = library.commit("clean");
    let allocating = library.write("src/lib.rs", boxes("step", "1")).commit("allocating");

    // The workspace is below the root. Its build needs a symbolic link, a run bit, and git's own answer.
    let main = Project::empty();
    main.init_git().git(&["submodule", "--quiet", "add", library.root().to_str().unwrap(), "vendored/inner"]);
    main.write(
        "rust/Cargo.toml",
        manifest("sim") + "[dependencies]\ninner = { path = \"../vendored/inner\" }\n",
    );
    main.write("shared.rs", "pub use inner::step;")
        .write("rust/src/.keep", "")
        .write("rust/zeroalloc.toml", entry("step", ""));
    std::os::unix::fs::symlink("../../shared.rs", main.path("rust/src/lib.rs")).unwrap();
    let (hold, held) = (main.path("../tmp/hold"), main.path("../tmp/held"));
    main.write_script(
        "rust/generate",
        &format!("git describe --tags || exit 1\nwhile [ -e {hold:?} ]; do touch {held:?}; sleep 0.05; done"),
    );
    main.write(
        "rust/build.rs",
        "fn main() { assert!(std::process::Command::new(\"./generate\").status().unwrap().success()); }",
    );
    let pin = |commit: &str| {
        main.git(&["-C", "vendored/inner", "checkout", "--quiet", commit]);
        main.commit("pin")
    };
    let good = pin(&clean);
    main.git(&["tag", "v1"]);
    let culprit = [pin(&clean), pin(&allocating), pin(&allocating)][1].clone();

    let linked = main.beside("linked");
    main.git(&["worktree", "add", "--quiet", "--detach", linked.root().to_str().unwrap()]);
    linked.git(&["submodule", "--quiet", "update", "--init"]);
    linked.write("shared.rs", "stashed").git(&["stash", "--quiet"]);
    linked.git(&["bisect", "start", "--no-checkout", "HEAD~2", &good]);
    linked.write("staged", "").git(&["add", "staged"]);
    linked.write("shared.rs", "this does not compile").write("untracked", "");
    for hook in ["post-checkout", "post-index-change", "reference-transaction"] {
        main.write_script(&format!(".git/hooks/{hook}"), &format!("touch {:?}", main.path("hook-ran")));
    }
    let before = main.snapshot();

    let args = ["--config-file=rust/zeroalloc.toml", "--good=v1"];
    main.write("../tmp/hold", "");
    let mut killed = linked
        .command(&[&["bisect", "-q"], &args[..]].concat())
        .env("TMPDIR", main.path("../tmp"))
        .spawn()
        .unwrap();
    wait_until("a build is under way", || held.exists());
    killed.kill().unwrap();
    killed.wait().unwrap();
    std::fs::remove_file(hold).unwrap();
    assert!(main.snapshot() == before);

    assert_eq!(bisect(&linked, &args, 0).first_bad, Some(culprit));
    assert!(main.snapshot() == before);
    let left = std::fs::read_dir(main.path("../tmp")).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(left.filter(|name| name.to_string_lossy().starts_with("zeroalloc-tree")).count(), 0);
}
