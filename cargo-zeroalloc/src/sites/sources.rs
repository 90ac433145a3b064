//! The text of the source files that frames point into.

use super::arguments::Arguments;
use super::impls::{CrateFiles, Implementations, Method};
use super::outline::Outline;
use super::twins::modules_of_file;
use crate::report::{Code, Frame};
use crate::suite::Suite;
use crate::support::files;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// The most bytes of a line that are kept.
const LONGEST_LINE: usize = 400;

/// Source files by their lines, each read once. The standard library's are never read.
pub struct Sources<'a> {
    suite: &'a Suite,
    files: RefCell<HashMap<String, Rc<[String]>>>,
    outlines: RefCell<HashMap<String, Rc<Outline>>>,
    arguments: RefCell<HashMap<String, Arguments>>,
    implementations: RefCell<HashMap<String, Rc<Implementations>>>,
    /// The name and text of every Rust file, for each `src` folder.
    crates: RefCell<HashMap<String, Vec<(String, String)>>>,
}

impl<'a> Sources<'a> {
    pub fn new(suite: &'a Suite) -> Self {
        Self {
            suite,
            files: RefCell::default(),
            outlines: RefCell::default(),
            arguments: RefCell::default(),
            implementations: RefCell::default(),
            crates: RefCell::default(),
        }
    }

    /// The text of a frame's line, or of one so many lines from it.
    pub fn line(&self, frame: &Frame, offset: i32) -> Option<String> {
        let number = frame.line?.checked_add_signed(offset)?;
        self.lines(frame)?.get((number as usize).checked_sub(1)?).cloned()
    }

    /// The column of a frame from debug information, which counts bytes, as editors and reports count it.
    pub fn column_in_characters(&self, frame: &Frame) -> Option<u32> {
        let (column, line) = (frame.column?, self.line(frame, 0).unwrap_or_default());
        let before = &line[..line.floor_char_boundary(column as usize - 1)];
        Some(column - (before.len() - before.chars().count()) as u32)
    }

    /// Whether the frame's file defines a function with this name.
    pub fn defines(&self, frame: &Frame, name: &str) -> bool {
        let Some(lines) = self.lines(frame) else { return false };
        let (plain, generic) = (format!("fn {name}("), format!("fn {name}<"));
        lines.iter().any(|line| line.contains(&plain) || line.contains(&generic))
    }

    /// Whether the frame's file hands this name to a macro, which may then define a function of it.
    pub fn passes_to_macro(&self, frame: &Frame, name: &str) -> bool {
        let Some(lines) = self.lines(frame) else { return false };
        let mut inputs = lines.iter().filter_map(|line| line.split_once('!')?.1.trim_start().get(1..));
        inputs.any(|input| input.split([',', ' ', ')', '}', ']', ';']).any(|word| word == name))
    }

    /// The outline of the frame's file, which is empty unless that is a crate's Rust source.
    pub fn outline(&self, frame: &Frame) -> Rc<Outline> {
        let (Some(file), Code::Own | Code::Dependency) = (&frame.file, frame.code) else {
            return Rc::default();
        };
        let parse = || Rc::new(Outline::of(&self.read(file, frame.code)));
        Rc::clone(self.outlines.borrow_mut().entry(file.clone()).or_insert_with(parse))
    }

    /// The functions and methods whose first argument holds the frame's place, innermost first.
    pub fn callees_around(&self, frame: &Frame) -> Vec<String> {
        let (Some(file), Some(line), column) = (&frame.file, frame.line, frame.column) else {
            return Vec::new();
        };
        match frame.code {
            // A snippet is a string of the file that it is in.
            Code::Entry => {
                let text = self.line(frame, 0).unwrap_or_default().replacen(['"', '\''], " ", 1);
                Arguments::of(text.trim_end().trim_end_matches(['"', '\''])).callees_around(1, column)
            }
            Code::Own | Code::Dependency => {
                let mut files = self.arguments.borrow_mut();
                let read = || Arguments::of(&self.read(file, frame.code));
                files.entry(file.clone()).or_insert_with(read).callees_around(line, column)
            }
            Code::Std | Code::Native => Vec::new(),
        }
    }

    /// The numbers of the lines in the frame's file whose code fits, with the nearest to its own first.
    pub fn lines_that(&self, frame: &Frame, fits: impl Fn(&str) -> bool) -> Vec<u32> {
        let (Some(lines), Some(own)) = (self.lines(frame), frame.line) else { return Vec::new() };
        let fitting =
            (1..).zip(lines.iter()).filter(|(_, line)| fits(line.split("//").next().unwrap_or_default()));
        let mut numbers = Vec::from_iter(fitting.map(|(number, _)| number));
        numbers.sort_by_key(|number: &u32| number.abs_diff(own));
        numbers
    }

    /// What the function around the frame's line returns when it succeeds, as that is written.
    /// A closure's is not known.
    pub fn return_type(&self, frame: &Frame) -> Option<String> {
        let outline = self.outline(frame);
        let function = outline.function_at(frame.line?).filter(|_| !frame.function.ends_with('}'))?;
        Some(function.output.clone())
    }

    /// The files that hold `text`, in the `src` folder that `file` is in.
    pub fn files_of_crate_with(&self, file: &str, text: &str) -> BTreeSet<String> {
        let Some((package, _)) = file.rsplit_once("src/") else { return BTreeSet::new() };
        let mut crates = self.crates.borrow_mut();
        let files = crates.entry(format!("{package}src")).or_insert_with_key(|folder| {
            let located = self.suite.locate(&self.suite.root.join(folder));
            let mut files = Vec::new();
            for found in walkdir::WalkDir::new(&located).into_iter().flatten() {
                let name = format!("{folder}/{}", files::relative(found.path(), &located));
                if found.path().extension() == Some("rs".as_ref()) {
                    files.push((name.clone(), self.read(&name, Code::Own)));
                }
            }
            files
        });
        files.iter().filter(|(_, whole)| whole.contains(text)).map(|(name, _)| name.clone()).collect()
    }

    /// The part of a symbol that stands for the `impl` block of a function with this line.
    pub fn owner_of(&self, function: &Method<'_>, file: &str, line: u32) -> Option<String> {
        self.implementations(file).owner(function, line, &CrateOf { sources: self, file })
    }

    /// The name of the crate in the `src` folder that `file` is in, by its manifest.
    pub fn crate_name(&self, file: &str) -> Option<String> {
        let (package, _) = file.rsplit_once("src/")?;
        let manifest: toml::Table = self.read(&format!("{package}Cargo.toml"), Code::Own).parse().ok()?;
        let name = ["lib", "package"].iter().find_map(|table| manifest.get(*table)?.get("name")?.as_str())?;
        Some(name.replace('-', "_"))
    }

    fn implementations(&self, file: &str) -> Rc<Implementations> {
        let read = || Rc::new(Implementations::of(&self.read(file, Code::Own)));
        Rc::clone(self.implementations.borrow_mut().entry(file.to_owned()).or_insert_with(read))
    }

    fn lines(&self, frame: &Frame) -> Option<Rc<[String]>> {
        if frame.code == Code::Std {
            return None;
        }
        let file = frame.file.as_ref()?;
        let mut files = self.files.borrow_mut();
        let lines = files.entry(file.clone()).or_insert_with(|| {
            let text = self.read(file, frame.code);
            let shortened = |line: &str| line[..line.floor_char_boundary(LONGEST_LINE)].to_owned();
            text.trim_start_matches('\u{FEFF}').lines().map(shortened).collect()
        });
        Some(Rc::clone(lines))
    }

    fn read(&self, file: &str, code: Code) -> String {
        if code == Code::Entry {
            return self.suite.file.source.shown().to_owned();
        }
        let bytes = std::fs::read(self.suite.locate(&self.suite.root.join(file))).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// The crate that a file is in, by the usual layout of files.
struct CrateOf<'a> {
    sources: &'a Sources<'a>,
    file: &'a str,
}

impl CrateFiles for CrateOf<'_> {
    fn own_modules(&self) -> Vec<String> {
        modules_of_file(self.file)
    }

    fn modules_of(&self, name: &str) -> Option<Vec<String>> {
        let declaring = |keyword| self.sources.files_of_crate_with(self.file, &format!("{keyword} {name}"));
        let files: BTreeSet<_> =
            ["struct", "enum", "union", "trait"].into_iter().flat_map(declaring).collect();
        let mut found = Vec::new();
        for file in files {
            let in_file = self.sources.implementations(&file);
            found.extend(
                in_file.declarations(name).map(|inline| [&modules_of_file(&file), &inline[..]].concat()),
            );
        }
        found.pop().filter(|_| found.is_empty())
    }
}
