//! A commit's results, stored under everything that decides them. A cache that is damaged or cannot
//! be written only costs a build.

use super::revision::LOCAL_SETTINGS;
use crate::project::{Lockfile, Project};
use crate::report::compare::{Past, PastEntry};
use crate::support::files;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use zeroalloc_config::{Driver, Entry};

/// Variables that only identify a shell, a login or a CI run. With these in the key, it would never repeat.
///
/// The names are whole ones: a program may read any other, however it starts. A test may read these too, as
/// one does that skips itself without a token, so the result of a `run` holds only for the same values.
const SESSION_VARIABLES: &str = "\
    _ OLDPWD PWD SHLVL WINDOWID TERM_SESSION_ID TMUX TMUX_PANE \
    SSH_AGENT_PID SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY \
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID XDG_SESSION_ID \
    ACTIONS_CACHE_URL ACTIONS_ID_TOKEN_REQUEST_TOKEN ACTIONS_ID_TOKEN_REQUEST_URL ACTIONS_ORCHESTRATION_ID \
    ACTIONS_RESULTS_URL ACTIONS_RUNTIME_TOKEN ACTIONS_RUNTIME_URL RUNNER_NAME RUNNER_TRACKING_ID \
    GITHUB_ACTION GITHUB_ENV GITHUB_OUTPUT GITHUB_PATH GITHUB_STATE GITHUB_STEP_SUMMARY GITHUB_TOKEN \
    GITHUB_RUN_ATTEMPT GITHUB_RUN_ID GITHUB_RUN_NUMBER GITHUB_SHA GITHUB_WORKFLOW_SHA";

pub struct Cache {
    folder: PathBuf,
    /// A digest of every input but the commit, and the packages outside it. Without one, nothing is stored.
    key: Option<String>,
    /// A digest of the variables that the key leaves out.
    session: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    past: Past,
    /// The content of each local package outside the repository.
    outside: BTreeMap<PathBuf, String>,
    session: String,
}

impl Cache {
    pub fn new(project: &Project, folder: PathBuf) -> Self {
        Self { folder, key: key(project).ok(), session: session() }
    }

    fn path(&self, commit: &str) -> Option<PathBuf> {
        Some(self.folder.join(format!("{commit}-{}", self.key.as_ref()?)))
    }

    pub fn read(&self, commit: &str) -> Option<Past> {
        let text = std::fs::read_to_string(self.path(commit)?).ok()?;
        let (checksum, json) = text.split_once('\n')?;
        if checksum != files::digest(json) {
            return None;
        }
        let Stored { mut past, outside, session } = serde_json::from_str(json).ok()?;
        if session != self.session {
            past.entries.retain(|_, result| !comes_from_a_run(result));
        }
        outside.iter().all(|(package, content)| content_of(package) == *content).then_some(past)
    }

    pub fn write(&self, commit: &str, past: &Past, entries: &[Entry], outside: BTreeSet<PathBuf>) {
        let lasting: BTreeSet<_> =
            entries.iter().filter(|entry| depends_only_on_the_key(entry)).map(|entry| &entry.name).collect();
        let mut past = past.clone();
        past.entries.retain(|name, result| lasting.contains(name) && is_repeatable(result));
        let outside = outside.into_iter().map(|package| (package.clone(), content_of(&package))).collect();
        if !past.entries.is_empty()
            && let Some(path) = self.path(commit)
            && let Ok(json) = serde_json::to_string(&Stored { past, outside, session: self.session.clone() })
        {
            let _ = files::write(&path, format!("{}\n{json}", files::digest(&json)));
        }
    }
}

/// A digest of everything outside the commit that decides its results.
///
/// It has the whole text of the entries, and so every key of each, inherited or not.
fn key(project: &Project) -> std::io::Result<String> {
    let Project { file, workspace, overrides } = project;
    // Any part of the tool can change a result: the harness, the wrapper, the naming of sites, the verdicts.
    let tool = std::env::current_exe()?;
    let tool = (crate::compile::identity(), tool.metadata()?.len(), files::checksum(&tool)?);
    let variables: BTreeMap<_, _> = std::env::vars_os()
        .filter(|(name, _)| can_matter(&name.to_string_lossy(), file.source.text()))
        .collect();
    let settings =
        workspace.folder.ancestors().flat_map(|folder| LOCAL_SETTINGS.map(|name| folder.join(name)));
    let cargo_home = workspace.config.cargo_home().unwrap_or(Path::new(""));
    let others =
        [cargo_home.join("config.toml"), cargo_home.join("config"), workspace.root().join(Lockfile::NAME)];
    let contents: Vec<_> =
        settings.chain(others).map(|path| std::fs::read(path).ok().map(files::digest)).collect();
    let build = (&overrides.packages, &overrides.features, &overrides.profile, &overrides.target);
    let workspace = (&workspace.rustc_version, &workspace.folder, workspace.flags.locked);
    let inputs = (tool, workspace, &file.path, file.source.text(), build, variables, contents);
    Ok(files::digest(format!("{inputs:?}")))
}

/// A digest of the session's variables.
fn session() -> String {
    let values: Vec<_> = SESSION_VARIABLES.split_whitespace().map(std::env::var_os).collect();
    files::digest(format!("{values:?}"))
}

fn comes_from_a_run(result: &PastEntry) -> bool {
    matches!(result, PastEntry::Measured(entry) if entry.settings.run.is_some())
}

/// Whether a variable belongs in the key. One that identifies a session does if a snippet quotes its name.
fn can_matter(name: &str, entries: &str) -> bool {
    let is_of_session = SESSION_VARIABLES.split_whitespace().any(|known| known == name);
    !is_of_session || entries.contains(&format!("\"{name}\"")) || entries.contains(&format!("\"{name}\\\""))
}

/// Whether a result would be the same another time.
///
/// No failure is known to be. The network or the disk may have failed, and a linker that finds the disk full
/// looks like an entry that does not link, after which the commit's own entry is tried.
fn is_repeatable(result: &PastEntry) -> bool {
    matches!(result, PastEntry::Measured(entry) if !entry.uses_own_entry)
}

/// Whether the key covers all that the entry's figures depend on. It has neither a GPU's driver, nor a file
/// outside the commit that a snippet or an argument of `run` names.
fn depends_only_on_the_key(entry: &Entry) -> bool {
    let may_read_outside = match &entry.driver {
        Ok(Driver::Snippets(code)) => code.snippets().any(|snippet| may_read_a_file(snippet.text())),
        Ok(Driver::Run(run)) => run.arguments.iter().any(|argument| may_lead_outside(argument)),
        Err(_) => return false,
    };
    entry.device.is_none() && !may_read_outside
}

/// Whether an argument, or the value in a `--flag=value`, may be a path that leaves the commit's tree.
fn may_lead_outside(argument: &str) -> bool {
    let leaves = |path: &Path| path.has_root() || path.components().any(|part| part == Component::ParentDir);
    argument.split('=').map(Path::new).any(leaves)
}

/// Whether the code may have `include!` or a `#[path]` attribute. A wrong yes only costs a build.
fn may_read_a_file(code: &str) -> bool {
    let has_path_attribute = code.split_once('#').is_some_and(|(_, rest)| rest.contains("path"));
    has_path_attribute || code.contains("include")
}

/// A digest of a package's files, and of the manifests above it, from which a package can inherit.
fn content_of(package: &Path) -> String {
    let is_source =
        |file: &walkdir::DirEntry| file.file_name() != ".git" && !file.path().join("CACHEDIR.TAG").exists();
    let files = walkdir::WalkDir::new(package)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_source)
        .flatten();
    let manifests = package.ancestors().skip(1).map(|folder| folder.join("Cargo.toml"));
    let paths =
        files.filter(|file| file.file_type().is_file()).map(walkdir::DirEntry::into_path).chain(manifests);
    let contents: Vec<_> = paths.map(|path| (std::fs::read(&path).ok().map(files::digest), path)).collect();
    files::digest(format!("{contents:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{EntryReport, Settings};

    #[test]
    fn only_whole_names_of_session_variables_are_left_out_of_the_key() {
        let readable =
            ["LINES_PER_BATCH", "LINES", "TERMS", "_SIZE", "CI_MODE", "RUNNER_THREADS", "PWD_LENGTH"];
        assert_eq!(readable.map(|name| can_matter(name, "")), [true; 7]);
        assert!(!can_matter("GITHUB_RUN_ID", "") && !can_matter("_", "let _ = 1;"));
        assert!(can_matter("GITHUB_RUN_ID", r#"setup = 'let id = env!("GITHUB_RUN_ID");'"#));
        assert!(can_matter("GITHUB_RUN_ID", r#"setup = "let id = env!(\"GITHUB_RUN_ID\");""#));
    }

    #[test]
    fn an_entry_that_reads_a_file_of_the_working_tree_is_not_stored() {
        let is_stored = |prelude: &str| {
            let text = format!("[[entry]]\nname = 'f'\ncall = 'f()'\nprelude = '{prelude}'");
            let source = zeroalloc_config::Source::from_text("zeroalloc.toml", &text);
            depends_only_on_the_key(&zeroalloc_config::read(&source).ok().unwrap()[0])
        };
        assert!(is_stored("use std::path::Path; #[derive(Clone)] struct Rig;"));
        assert!(!is_stored(r#"include!("rig.rs");"#));
        assert!(!is_stored(r#"#[path = "rig.rs"] mod rig;"#));
        assert!(!is_stored(r#"# [cfg_attr(unix, path = "rig.rs")] mod rig;"#));
    }

    #[test]
    fn only_a_path_that_leaves_the_tree_keeps_a_run_from_being_stored() {
        for argument in ["/data/in.wav", "--input=/data/in.wav", "../in.wav", "--input=a/../../in.wav"] {
            assert!(may_lead_outside(argument), "{argument}");
        }
        for argument in ["--voices", "64", "tests/in.wav", "--range=1..9", "engine::mixes"] {
            assert!(!may_lead_outside(argument), "{argument}");
        }
    }

    #[test]
    fn the_result_of_a_run_holds_only_in_the_session_that_measured_it() {
        let folder = tempfile::tempdir().unwrap();
        let cache = |session: &str| Cache {
            folder: folder.path().to_owned(),
            key: Some("key".to_owned()),
            session: session.to_owned(),
        };
        let text = "[[entry]]\nname = 'called'\ncall = 'f()'\n[[entry]]\nname = 'watched'\nwatch = 'f'";
        let source = zeroalloc_config::Source::from_text("zeroalloc.toml", text);
        let entries = zeroalloc_config::read(&source).ok().unwrap();
        let result = |entry: &Entry| {
            let report = EntryReport { settings: Settings::of(entry), ..EntryReport::default() };
            (entry.name.clone(), PastEntry::Measured(Box::new(report)))
        };
        let results = entries.iter().map(result).collect();
        let past = Past { provenance: Default::default(), entries: results, listed: Vec::new() };
        cache("first").write("commit", &past, &entries, BTreeSet::new());
        let stored = |session| Vec::from_iter(cache(session).read("commit").unwrap().entries.into_keys());
        assert_eq!(stored("first"), ["called", "watched"]);
        assert_eq!(stored("second"), ["called"]);
    }

    #[test]
    fn nothing_that_follows_from_a_failed_build_is_stored() {
        let measured = |uses_own_entry| {
            PastEntry::Measured(Box::new(EntryReport { uses_own_entry, ..Default::default() }))
        };
        assert!(is_repeatable(&measured(false)));
        for result in
            [measured(true), PastEntry::Absent(String::new()), PastEntry::Unavailable(String::new())]
        {
            assert!(!is_repeatable(&result));
        }
    }
}
