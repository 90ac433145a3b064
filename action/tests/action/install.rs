//! The script that obtains the binaries, `action.yml`, and the workflow that `init --github` writes.

use crate::server::GitHub;
use crate::support::{Output, Project, assert_has, code_blocks, repository};
use std::collections::BTreeMap;
use std::process::Command;

/// A runner with a stand-in for Cargo, and for what Cargo would build.
struct Runner {
    files: Project,
    github: GitHub,
    system: &'static str,
    /// Its programs' suffix.
    exe: &'static str,
    /// `RUNNER_TEMP`, as the system spells it.
    temp: String,
}

impl Runner {
    fn new(system: &'static str) -> Self {
        let files = Project::empty();
        let (exe, temp) = if system == "Windows" { (".exe", r"D:\a\_temp") } else { ("", "temp") };
        files.write_script(&format!("released/zeroalloc-action{exe}"), "echo released");
        files.write_script(&format!("built/release/zeroalloc-action{exe}"), "echo built");
        files.write_script(&format!("built/release/cargo-zeroalloc{exe}"), "");
        files.write_script("bin/cargo", &format!("echo \"$@\" >> {:?}", files.path("cargo-calls")));
        let temp = files.path(temp).display().to_string();
        Self { files, github: GitHub::start(""), system, exe, temp }
    }

    fn script(&self, step: &str) -> Command {
        let mut script = self.files.program(repository().join("action/install.sh"));
        script.arg(step).env("PATH", self.files.path_with("bin")).env("no_proxy", "127.0.0.1");
        script.env("RUNNER_OS", self.system).env("RUNNER_ARCH", "X64").env("RUNNER_TEMP", &self.temp);
        script.env("RELEASES_OF", "acme/tool").env("GITHUB_SERVER_URL", &self.github.url);
        let paths =
            [("GITHUB_OUTPUT", "output"), ("GITHUB_PATH", "path"), ("ZEROALLOC_BUILD_FOLDER", "built")];
        script.envs(paths.map(|(name, path)| (name, self.files.path(path))));
        script
    }

    /// The outputs of the first step.
    fn locate(&self, identity: &str) -> BTreeMap<String, String> {
        Output::of(self.script("locate").env("BUILD_IDENTITY", identity)).exits(0);
        let outputs = self.files.read("output");
        let pairs = outputs.lines().map(|line| line.split_once('=').unwrap());
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// What a fresh installation says, and then what the installed program does.
    fn obtain(&self) -> String {
        let outputs = self.locate("");
        let _ = std::fs::remove_dir_all(&outputs["folder"]);
        let said = Output::of(&mut self.script("install")).exits(0).stdout;
        assert!(outputs["program"].ends_with(&format!("/zeroalloc-action{}", self.exe)));
        said + &Output::of(&mut self.files.program(&outputs["program"])).stdout
    }

    /// Publishes the release with its checksum, and returns its path on the server.
    fn release(&self) -> String {
        Output::of(self.files.program("tar").args(["-czf", "asset", "-C", "released", "."])).exits(0);
        let checksum =
            Output::of(self.files.program("sh").args(["-c", "sha256sum asset || shasum -a 256 asset"]));
        let (version, name) = (env!("CARGO_PKG_VERSION"), &self.locate("")["name"]);
        let url = format!("/acme/tool/releases/download/v{version}/{name}.tar.gz");
        self.github.state().files.extend([
            (url.clone(), std::fs::read(self.files.path("asset")).unwrap()),
            (format!("{url}.sha256"), checksum.stdout.into()),
        ]);
        url
    }
}

#[test]
fn a_release_is_used_only_with_its_checksum_and_a_build_is_the_fallback() {
    let runner = Runner::new("Linux");
    assert_eq!(runner.obtain(), "built\n");
    assert_has(&runner.files.read("cargo-calls"), &["build --release --locked"]);
    let url = runner.release();
    assert_eq!(runner.obtain(), "released\n");
    runner.github.state().files.get_mut(&url).unwrap().push(0);
    assert_has(&runner.obtain(), &["does not match its checksum", "built"]);
}

#[test]
fn on_windows_the_folder_may_have_backslashes_and_the_programs_end_in_exe() {
    let runner = Runner::new("Windows");
    assert_eq!(runner.obtain(), "built\n");
    runner.release();
    assert_eq!(runner.obtain(), "released\n");
}

#[test]
fn each_build_has_a_cache_key_of_its_own_that_github_accepts() {
    let runner = Runner::new("Linux");
    let key = |identity: &str| runner.locate(identity).remove("build").unwrap();
    let awkward = "a, b\n".repeat(200);
    assert_eq!(key("one"), key("one"));
    assert_ne!(key("one"), key(&awkward));
    assert!(key(&awkward).len() < 200 && !key(&awkward).contains(','));
}

fn action_file() -> String {
    std::fs::read_to_string(repository().join("action/action.yml")).unwrap()
}

#[test]
fn every_nested_action_is_pinned_by_commit() {
    let text = action_file();
    let nested: Vec<_> = text.lines().filter_map(|line| line.split_once("uses: ")).collect();
    assert!(!nested.is_empty());
    for (_, action) in nested {
        let reference = action.split(['@', ' ']).nth(1).unwrap();
        assert!(
            reference.len() == 40 && reference.bytes().all(|digit| digit.is_ascii_hexdigit()),
            "{action}"
        );
    }
}

#[test]
fn every_input_reaches_the_program_under_its_own_name() {
    let text = action_file();
    let inputs = text.lines().skip_while(|line| *line != "inputs:").take_while(|line| *line != "outputs:");
    let names: Vec<_> = inputs.filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':')).collect();
    assert!(names.contains(&"deny-warnings"));
    for name in names.into_iter().filter(|name| !["token", "cache"].contains(name)) {
        let variable = name.to_uppercase().replace('-', "_");
        assert_has(&text, &[&format!("ZEROALLOC_INPUT_{variable}: ${{{{ inputs.{name} }}}}")]);
    }
}

#[test]
fn init_writes_the_manuals_first_workflow() {
    let project = Project::library("");
    project.init_git().run(&["init", "--github"]).exits(0).says(&["zeroalloc.toml", "zeroalloc.yml"]);
    let owner = env!("CARGO_PKG_REPOSITORY").split('/').nth(3).unwrap();
    let in_manual = code_blocks("docs/action.md", "yaml")[0].replace("OWNER", owner);
    assert_eq!(project.read(".github/workflows/zeroalloc.yml"), in_manual);
    project.run(&["init", "--github"]).exits(2).says(&["zeroalloc.yml already exists"]);

    let nested = Project::empty();
    nested
        .init_git()
        .write("a: b/Cargo.toml", crate::support::manifest("sim"))
        .write("a: b/src/lib.rs", "")
        .write("a: b/zeroalloc.toml", "# mine");
    nested.run(&["init", "--github", "--manifest-path=a: b/Cargo.toml"]).exits(0);
    assert_has(
        &nested.read(".github/workflows/zeroalloc.yml"),
        &["        with:\n          working-directory: \"a: b\"\n"],
    );
    assert_eq!(nested.read("a: b/zeroalloc.toml"), "# mine");
}
