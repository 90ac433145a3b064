//! Real repositories, made without the machine's own git configuration.

use super::{Output, Project};

impl Project {
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.program("git");
        git.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "protocol.file.allow=always",
        ]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        Output::of(git.args(args)).exits(0).stdout.trim().to_owned()
    }

    pub fn init_git(&self) -> &Self {
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        self.write(".gitignore", "target\n")
    }

    /// Commits every file, and returns the id.
    #[track_caller]
    pub fn commit(&self, subject: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", subject]);
        self.git(&["rev-parse", "HEAD"])
    }
}
