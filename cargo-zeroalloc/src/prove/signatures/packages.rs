//! Searches the text of whole packages, which is much quicker than to read their tokens.

use super::methods::UNNAMED;
use crate::support::tokens::is_in_name;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// The Rust files of one package.
pub struct PackageText {
    files: Vec<(PathBuf, String)>,
    /// The last two segments of each path that is not called. The first is empty after `<T as Trait>`.
    uncalled_paths: HashSet<(String, String)>,
    pub tracks_callers: bool,
}

impl PackageText {
    pub fn read(package: &Path) -> Self {
        let is_source = |entry: &DirEntry| !entry.path().join("CACHEDIR.TAG").exists();
        let files = WalkDir::new(package).follow_links(true).into_iter().filter_entry(is_source).flatten();
        let rust = files.map(DirEntry::into_path).filter(|file| file.extension() == Some("rs".as_ref()));
        Self::new(rust.filter_map(|file| Some((file.clone(), std::fs::read_to_string(file).ok()?))).collect())
    }

    fn new(files: Vec<(PathBuf, String)>) -> Self {
        let lines = files.iter().flat_map(|(_, text)| text.lines());
        let code = lines.filter(|line| !line.trim_start().starts_with("//"));
        let tracks_callers = files.iter().any(|(_, text)| text.contains("track_caller"));
        Self { uncalled_paths: code.flat_map(uncalled_paths).collect(), tracks_callers, files }
    }

    pub fn files_that_may_define<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Path> {
        let fits =
            move |text: &str| if name == UNNAMED { text.contains("fn $") } else { may_define(text, name) };
        self.files.iter().filter(move |(_, text)| fits(text)).map(|(file, _)| file.as_path())
    }

    /// Whether the name stands by itself anywhere, as it does where it is handed to a macro.
    pub fn may_pass_to_macro(&self, name: &str) -> bool {
        let stands_alone = |text: &str, at: usize| {
            let (before, after) = (text[..at].trim_end(), &text[at + name.len()..]);
            !before.ends_with('.')
                && !before.ends_with("fn")
                && !text[..at].ends_with(is_in_name)
                && !after.starts_with(is_in_name)
        };
        self.files.iter().any(|(_, text)| text.match_indices(name).any(|(at, _)| stands_alone(text, at)))
    }

    /// Whether the package may take the address of a method, as `Gain::run` and `T::run` do where nothing
    /// calls them. `function` is the method's whole name, which has its type and its trait.
    pub fn may_take_address(&self, method: &str, function: &str) -> bool {
        let may_own = |owner: &str| owner == "Self" || owner.len() <= 2 || function.contains(owner);
        self.uncalled_paths.iter().any(|(owner, name)| name == method && may_own(owner))
    }
}

fn uncalled_paths(line: &str) -> impl Iterator<Item = (String, String)> {
    line.match_indices("::").filter_map(|(at, separator)| {
        let (before, after) = (&line[..at], &line[at + separator.len()..]);
        let owner = &before[before.trim_end_matches(is_in_name).len()..];
        let (name, rest) = after.split_at(after.len() - after.trim_start_matches(is_in_name).len());
        let is_method = name.starts_with(char::is_lowercase) && !owner.starts_with(char::is_lowercase);
        (is_method && !rest.starts_with('(')).then(|| (owner.to_owned(), name.to_owned()))
    })
}

/// Whether the name is anywhere that could follow `fn`: after it, after a comment, or at the start of a line.
fn may_define(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(start, _)| {
        let before = text[..start].trim_end_matches(|letter: char| letter.is_whitespace() && letter != '\n');
        ["fn", "r#", "*/", "\n"].iter().any(|end| before.ends_with(end))
    })
}

#[test]
fn only_a_file_that_cannot_define_a_method_is_left_unread() {
    for text in ["fn run(&self)", "fn r#run(&self)", "fn /* it */ run(&self)", "fn // it\r\n\trun(&self)"] {
        assert!(may_define(text, "run"), "{text}");
    }
    assert!(!may_define("fn go() { it.run(); Job::run(it) } // run it", "run"));
}

#[test]
fn a_method_has_its_address_taken_only_where_a_path_to_it_is_not_called() {
    for (text, is_taken) in [
        ("Table { run: Gain::run }", true),
        ("[T::run, quiet]", true),
        ("<P as Effect>::run as fn(&P)", true),
        ("Gain::run(&gain); gain.run; Delay::run; jobs::run", false),
        ("/// See [`Gain::run`].", false),
    ] {
        let package = PackageText::new(vec![(PathBuf::new(), text.to_owned())]);
        assert_eq!(package.may_take_address("run", "<m::Gain as m::Effect>::run"), is_taken, "{text}");
    }
}
