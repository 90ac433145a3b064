//! One stack of addresses as frames, from the allocating call out to the entry.

use super::hidden;
use super::symbols::{Symbol, Symbols};
use crate::files;
use crate::generate::program;
use crate::report::{Code, Frame, Kind};
use crate::run::Runner;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use zeroalloc_harness::wire::{Module, Origin, TracedSite};

/// Where the harness's sources are said to be.
const HARNESS_SOURCES: &str = "/zeroalloc/";
const RUST_ALLOCATOR: [&str; 7] = [
    "__rust_alloc",
    "__rust_realloc",
    "__rdl_",
    "__rg_",
    "std::sys::alloc::",
    "alloc::alloc::alloc",
    "alloc::alloc::realloc",
];
const SNIPPET: &str = "<snippet>";
const LONGEST_SOURCE_LINE: usize = 400;

pub struct Stack {
    /// Innermost first.
    pub frames: Vec<Rc<Frame>>,
    pub kind: Kind,
    pub caveat: Option<String>,
    /// Frames whose code also belongs to other functions, and so may not be the one that was called.
    pub ambiguous: Vec<usize>,
}

impl Stack {
    pub fn certain_frames(&self) -> impl Iterator<Item = &Frame> {
        self.frames
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.ambiguous.contains(index))
            .map(|(_, frame)| &**frame)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Program,
    Harness,
    Window,
}

#[derive(Clone)]
pub struct Resolved {
    pub frame: Rc<Frame>,
    role: Role,
    /// For the function that has the machine code, its address in the executable.
    pub address: Option<u64>,
}

pub struct Reader<'a> {
    pub runner: &'a Runner<'a>,
    modules: &'a [Module],
    /// The frames for a return address, by the one below it.
    resolved: HashMap<(u64, Option<u64>), Vec<Resolved>>,
    sources: RefCell<HashMap<String, Vec<String>>>,
}

impl<'a> Reader<'a> {
    pub fn new(runner: &'a Runner<'a>, modules: &'a [Module]) -> Self {
        Self { runner, modules, resolved: HashMap::new(), sources: RefCell::default() }
    }

    pub fn read(&mut self, site: &TracedSite, symbols: &mut Symbols) -> Stack {
        // The stack starts in the recorder. In the preloaded library, only its outermost frame says anything.
        let preloaded = site
            .stack
            .first()
            .and_then(|&address| self.module(address))
            .filter(|module| !module.path.is_empty());
        let in_recorder = site
            .stack
            .iter()
            .take_while(|address| {
                preloaded.is_some_and(|module| (module.start..module.end).contains(address))
            })
            .count();
        let mut frames = Vec::new();
        for (index, &address) in site.stack.iter().enumerate().skip(in_recorder.saturating_sub(1)) {
            let inner = index.checked_sub(1).map(|inner| site.stack[inner]);
            if !self.resolved.contains_key(&(address, inner)) {
                let mut resolved =
                    inner.map(|inner| self.tail_callers(address, inner, symbols)).unwrap_or_default();
                resolved.extend(self.resolve(address, index < in_recorder, symbols));
                self.resolved.insert((address, inner), resolved);
            }
            frames.extend_from_slice(&self.resolved[&(address, inner)]);
        }
        let window = frames.iter().position(|resolved| resolved.role == Role::Window);
        frames.truncate(window.unwrap_or(frames.len()));

        let is_allocator =
            |resolved: &Resolved| RUST_ALLOCATOR.iter().any(|name| resolved.frame.function.contains(name));
        let rust_allocator = frames.iter().rposition(is_allocator);
        let through_counter = frames.iter().any(|resolved| {
            resolved.role == Role::Harness && resolved.frame.function.contains("GlobalAlloc")
        });
        frames.drain(
            ..rust_allocator.map_or(0, |index| index + usize::from(frames[index].frame.code != Code::Std)),
        );
        frames.retain(|resolved| resolved.role == Role::Program);

        // Thread start-up, or the standard library's way of calling a closure.
        let outermost =
            frames.iter().rposition(|resolved| !matches!(resolved.frame.code, Code::Std | Code::Native));
        let ends_in_entry = outermost.is_some_and(|index| frames[index].frame.code == Code::Entry);
        if let Some(outermost) = outermost.filter(|_| window.is_none() || ends_in_entry) {
            frames.truncate(outermost + 1);
        }
        if window.is_some() && !ends_in_entry {
            let frame = self.entry_frame(SNIPPET.to_owned(), self.runner.harness.source.call_span().start);
            frames.push(Resolved { frame: Rc::new(frame), role: Role::Program, address: None });
        }
        let kind = match site.origin {
            Origin::Mapping => Kind::Mapping,
            Origin::Heap
                if rust_allocator.is_some() || through_counter || self.runner.harness.preload.is_none() =>
            {
                Kind::Rust
            }
            Origin::Heap => Kind::C,
        };
        let (caveat, ambiguous) =
            hidden::correct(&mut frames, symbols.image(&self.runner.harness.binary.path), self);
        Stack { frames: frames.into_iter().map(|resolved| resolved.frame).collect(), kind, caveat, ambiguous }
    }

    /// The text of a frame's line, or of one so many lines from it.
    pub fn source_line(&self, frame: &Frame, offset: i32) -> Option<String> {
        let line = frame.line?.checked_add_signed(offset)?;
        self.with_source(frame, |lines| lines.get((line as usize).checked_sub(1)?).cloned())?
    }

    /// Whether the file of either frame defines a function with this name.
    pub fn defines(&self, name: &str, frames: [&Frame; 2]) -> bool {
        let heads = [format!("fn {name}("), format!("fn {name}<")];
        let has_head =
            |lines: &[String]| lines.iter().any(|line| heads.iter().any(|head| line.contains(head)));
        frames.iter().any(|frame| self.with_source(frame, has_head) == Some(true))
    }

    fn with_source<R>(&self, frame: &Frame, read: impl Fn(&[String]) -> R) -> Option<R> {
        let file = frame.file.as_ref().filter(|_| frame.code != Code::Std)?;
        let mut sources = self.sources.borrow_mut();
        let lines = sources.entry(file.clone()).or_insert_with(|| {
            let project = self.runner.project;
            let text = match frame.code {
                Code::Entry => project.file.source.text().to_owned(),
                _ => String::from_utf8_lossy(
                    &std::fs::read(project.workspace.root().join(file)).unwrap_or_default(),
                )
                .into_owned(),
            };
            text.trim_start_matches('\u{FEFF}')
                .lines()
                .map(|line| line[..line.floor_char_boundary(LONGEST_SOURCE_LINE)].to_owned())
                .collect()
        });
        Some(read(lines))
    }

    fn module(&self, address: u64) -> Option<&'a Module> {
        self.modules.iter().find(|module| (module.start..module.end).contains(&address))
    }

    /// The frames that ended in a jump, and so are missing between two return addresses.
    fn tail_callers(&self, outer: u64, inner: u64, symbols: &mut Symbols) -> Vec<Resolved> {
        let Some(executable) = self.module(outer).filter(|module| module.path.is_empty()) else {
            return Vec::new();
        };
        let inner = (executable.start..executable.end).contains(&inner).then(|| inner - executable.bias - 1);
        let mut frames = Vec::new();
        for jump in symbols.jumps(&self.runner.harness.binary.path, outer - executable.bias, inner) {
            let mut resolved = self.resolve(jump.address + executable.bias + 1, false, symbols);
            if !jump.is_certain {
                resolved.drain(..resolved.len() - 1);
                resolved[0].frame =
                    Rc::new(Frame { line: None, column: None, ..Frame::clone(&resolved[0].frame) });
            }
            frames.extend(resolved);
        }
        // The standard library's own jumps, such as those to the allocator, tell a reader nothing.
        let says_nothing = |resolved: &Resolved| matches!(resolved.frame.code, Code::Std | Code::Native);
        if frames.iter().all(says_nothing) { Vec::new() } else { frames }
    }

    fn resolve(&self, return_address: u64, in_recorder: bool, symbols: &mut Symbols) -> Vec<Resolved> {
        let harness = self.runner.harness;
        let Some(module) = self.module(return_address) else {
            return vec![self.describe(Symbol::default(), Path::new("unmapped code"))];
        };
        let path = match &harness.preload {
            Some(library) if in_recorder => library.clone(),
            _ if module.path.is_empty() => harness.binary.path.clone(),
            _ => harness.subject.folder().join(&module.path),
        };
        // A return address is already in the instruction after the call, perhaps on another line.
        let address = return_address - module.bias - 1;
        let mut resolved: Vec<_> = symbols
            .image(&path)
            .resolve(address)
            .into_iter()
            .map(|symbol| self.describe(symbol, &path))
            .collect();
        if let Some(physical) = resolved.last_mut().filter(|_| module.path.is_empty()) {
            physical.address = Some(address);
        }
        resolved
    }

    fn describe(&self, symbol: Symbol, image: &Path) -> Resolved {
        let Symbol { function, file, line, column } = symbol;
        let function = function.unwrap_or_else(|| {
            format!("<unnamed, in {}>", image.file_name().unwrap_or_default().to_string_lossy())
        });
        let role = if program::is_window(&function) {
            Role::Window
        } else if file.as_ref().is_some_and(|file| file.starts_with(HARNESS_SOURCES))
            || function.contains("zeroalloc_harness::") && file.is_none()
        {
            Role::Harness
        } else {
            Role::Program
        };
        let function = program::without_generated_paths(&function);
        let frame = match file {
            Some(file) if program::entry_of_file(&file).is_some() => {
                let origin =
                    self.runner.harness.source.origin_of_position(line.unwrap_or(0), column.unwrap_or(0));
                self.entry_frame(
                    if function.is_empty() || function.starts_with('{') {
                        SNIPPET.to_owned()
                    } else {
                        function
                    },
                    origin,
                )
            }
            Some(file) => {
                let (file, code) = self.classify(files::normalise(Path::new(&file)));
                Frame { function, file: Some(file), line, column, code }
            }
            None => Frame { function, ..Frame::default() },
        };
        Resolved { frame: Rc::new(frame), role, address: None }
    }

    fn entry_frame(&self, function: String, origin: usize) -> Frame {
        let project = self.runner.project;
        let position = project.file.source.position(origin);
        let file = files::relative(&project.file.path, project.workspace.root());
        Frame {
            function,
            file: Some(file),
            line: Some(position.line),
            column: Some(position.column),
            code: Code::Entry,
        }
    }

    /// The path to show, and whose code it is.
    fn classify(&self, file: PathBuf) -> (String, Code) {
        let text = file.to_string_lossy();
        let root = self.runner.project.workspace.root();
        let in_std = text.starts_with("/rustc/")
            || text.starts_with("/rust/deps/")
            || text.contains("/lib/rustlib/src/");
        if in_std {
            return (text.find("library/").map_or(&*text, |start| &text[start..]).to_owned(), Code::Std);
        }
        let is_own = self.runner.harness.packages.is_own(&file);
        let code = match (is_own, text.ends_with(".rs")) {
            (true, _) => Code::Own,
            (false, true) => Code::Dependency,
            (false, false) => Code::Native,
        };
        (
            if is_own || file.starts_with(root) { files::relative(&file, root) } else { text.into_owned() },
            code,
        )
    }
}
