//! Symbolises one address: its functions, their places, and whose code each is.

use super::MeasuredEntry;
use super::blanket;
use super::lost_frames::Losses;
use super::pdb_frames;
use super::sources::Sources;
use crate::binary::{DebugFrame, Image, Images};
use crate::report::{Code, Frame};
use crate::suite::{PackageFolders, generated};
use crate::support::files;
use std::path::Path;
use std::rc::Rc;

/// The function name of code that is written directly in a snippet.
pub const SNIPPET: &str = "<snippet>";
/// The folder that debug information gives for the harness's sources.
const HARNESS_SOURCES: &str = "/zeroalloc";

/// Which part of the measured process a frame belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The user's code, and all that it calls.
    Measured,
    Harness,
    /// The harness's function around the measured call.
    Window,
}

/// A frame, with what is needed to trim and correct its stack.
#[derive(Clone)]
pub struct RawFrame {
    pub frame: Rc<Frame>,
    pub part: Part,
    /// The address in the executable. An inlined frame has none, nor has one in a library.
    pub address: Option<u64>,
    /// Whether the frame's line is only the one that declares its function.
    pub is_at_declaration: bool,
}

impl RawFrame {
    /// A frame of the measured code that has no machine code of its own.
    pub fn synthetic(frame: Frame) -> Self {
        Self { frame: Rc::new(frame), part: Part::Measured, address: None, is_at_declaration: false }
    }
}

/// Names the addresses of one entry's process.
pub struct Symboliser<'a> {
    pub measured: MeasuredEntry<'a>,
    pub executable: Rc<Image>,
    pub sources: Sources<'a>,
    pub losses: Losses,
}

impl<'a> Symboliser<'a> {
    pub fn new(measured: MeasuredEntry<'a>, images: &mut Images) -> Self {
        let executable = images.image(&measured.binary_path());
        Self { measured, executable, sources: Sources::new(measured.suite), losses: Losses::default() }
    }

    /// The frames of an instruction in the executable, innermost first.
    pub fn in_executable(&self, address: u64) -> Vec<RawFrame> {
        let mut frames = self.in_image(&self.executable, address);
        if let Some(physical) = frames.last_mut() {
            physical.address = Some(address);
        }
        frames
    }

    /// The frames of an instruction in any file, innermost first.
    pub fn in_image(&self, image: &Image, address: u64) -> Vec<RawFrame> {
        let frames =
            if image.has_pdb() { pdb_frames::at(address, image, self) } else { image.frames_at(address) };
        frames.into_iter().map(|frame| self.describe(frame, image.path())).collect()
    }

    /// The frame of an address that is in no file.
    pub fn unmapped(&self) -> RawFrame {
        self.describe(DebugFrame::default(), Path::new("unmapped code"))
    }

    /// A frame for the entry's `call`, where the optimiser left it none.
    pub fn snippet_frame(&self) -> RawFrame {
        let offset = self.measured.harness.source.call_span().start;
        RawFrame::synthetic(self.entry_frame(SNIPPET.to_owned(), offset))
    }

    fn describe(&self, debug: DebugFrame, image: &Path) -> RawFrame {
        let DebugFrame { function, file, line, column, is_at_declaration, .. } = debug;
        let image_name = || image.file_name().unwrap_or_default().to_string_lossy();
        let function = function.unwrap_or_else(|| format!("<unnamed, in {}>", image_name()));
        let part = part_of(&function, file.as_deref());
        let function = generated::without_generated_paths(&function);
        let frame = match file {
            Some(file) if generated::entry_of_file(&file).is_some() => {
                let source = &self.measured.harness.source;
                let is_anonymous = function.is_empty() || function.starts_with('{');
                let function = if is_anonymous { SNIPPET.to_owned() } else { function };
                match line.filter(|_| self.executable.has_pdb()) {
                    _ if is_at_declaration => {
                        Frame { column: None, ..self.entry_frame(function, source.call_span().start) }
                    }
                    Some(line) => {
                        Frame { column: None, ..self.entry_frame(function, source.origin_of_line(line)) }
                    }
                    None => self.entry_frame(
                        function,
                        source.origin_of_position(line.unwrap_or(0), column.unwrap_or(0)),
                    ),
                }
            }
            Some(file) => {
                let file = files::normalise(Path::new(&file));
                let code = code_of(&file, &self.measured.suite.packages);
                let column = match (self.measured.watched(), line, column) {
                    (Some(watched), Some(line), Some(column)) => {
                        Some(watched.written_column(&file, line, column))
                    }
                    _ => column,
                };
                let frame = Frame { function, file: Some(self.shown_path(&file, code)), line, column, code };
                let frame = Frame { column: self.sources.column_in_characters(&frame), ..frame };
                // Reading the source costs time, and only these keys make a verdict depend on a name.
                let names_decide = self.measured.entry.leaves_sites_out();
                match names_decide.then(|| blanket::generic_name(&frame, &self.sources)).flatten() {
                    Some(function) => Frame { function, ..frame },
                    None => frame,
                }
            }
            // Some of the standard library's own code comes without debug information.
            None if is_of_std(&function) => Frame { function, code: Code::Std, ..Frame::default() },
            None => Frame { function, ..Frame::default() },
        };
        RawFrame { frame: Rc::new(frame), part, address: None, is_at_declaration }
    }

    /// A frame at a byte offset in the file of entries.
    fn entry_frame(&self, function: String, offset: usize) -> Frame {
        let suite = self.measured.suite;
        let position = suite.file.source.position(offset);
        Frame {
            function,
            file: Some(suite.file_name()),
            line: Some(position.line),
            column: Some(position.column),
            code: Code::Entry,
        }
    }

    pub fn shown_path(&self, file: &Path, code: Code) -> String {
        let (text, root) = (files::with_slashes(file), &self.measured.suite.root);
        if code == Code::Std {
            text[text.find("library/").unwrap_or(0)..].to_owned()
        } else if code == Code::Own || file.starts_with(root) {
            files::relative(file, root)
        } else {
            text
        }
    }
}

pub fn is_harness_source(file: &str) -> bool {
    file.strip_prefix(HARNESS_SOURCES).is_some_and(|rest| rest.starts_with(['/', '\\']))
}

fn is_of_std(function: &str) -> bool {
    // C++ has a `std` too.
    ["alloc::", "core::"].iter().any(|name| function.trim_start_matches('<').starts_with(name))
}

fn part_of(function: &str, file: Option<&str>) -> Part {
    let is_harness = match file {
        Some(file) => is_harness_source(file),
        None => function.contains("zeroalloc_harness::"),
    };
    if generated::is_window(function) {
        Part::Window
    } else if is_harness {
        Part::Harness
    } else {
        Part::Measured
    }
}

/// Whose code a source file holds, by its normalised path.
pub fn code_of(file: &Path, packages: &PackageFolders) -> Code {
    let text = files::with_slashes(file);
    // From Rust 1.100, the crates that the standard library uses have Cargo's trimmed paths, without `src`.
    let is_trimmed = text.starts_with("/cargo/registry/") && !text.starts_with("/cargo/registry/src/");
    let is_dependency_of_std = text.starts_with("/rust/deps/") || is_trimmed;
    if text.starts_with("/rustc/") || text.contains("/lib/rustlib/src/") || is_dependency_of_std {
        Code::Std
    } else if generated::entry_of_file(&text).is_some() {
        Code::Entry
    } else if packages.is_own(file) {
        Code::Own
    } else if text.ends_with(".rs") {
        Code::Dependency
    } else {
        Code::Native
    }
}
