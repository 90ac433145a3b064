//! One stack of addresses as frames, from the allocating call out to the entry.

use super::hidden;
use super::symbols::{Symbol, Symbols};
use crate::report::{Code, Frame, Kind};
use crate::runner::Runner;
use crate::suite::PackageFolders;
use crate::suite::generated;
use crate::support::files;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use zeroalloc_harness::protocol::{Effect, Module, Origin, TracedSite};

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
pub const SNIPPET: &str = "<snippet>";
const LONGEST_SOURCE_LINE: usize = 400;

#[derive(Default)]
pub struct Stack {
    /// Innermost first.
    pub frames: Vec<Rc<Frame>>,
    pub kind: Kind,
    /// What a device event did.
    pub effect: Option<Effect>,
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
    /// The driver functions that device events name.
    apis: &'a [String],
    /// The frames for a return address, by the one below it.
    resolved: HashMap<(u64, Option<u64>), Vec<Resolved>>,
    sources: RefCell<HashMap<String, Vec<String>>>,
}

impl<'a> Reader<'a> {
    pub fn new(runner: &'a Runner<'a>, modules: &'a [Module], apis: &'a [String]) -> Self {
        Self { runner, modules, apis, resolved: HashMap::new(), sources: RefCell::default() }
    }

    pub fn read(&mut self, site: &TracedSite, symbols: &mut Symbols) -> Stack {
        let mut frames = match site.origin {
            Origin::Device(event) => self.frames_below_driver(&site.stack, event.api as usize, symbols),
            _ => self.frames_below_counter(&site.stack, symbols),
        };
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
            Origin::Device(event) => match event.effect {
                Effect::Allocate(_) => Kind::Device,
                Effect::Copy(_) => Kind::Copy,
                Effect::Synchronise => Kind::Sync,
            },
            Origin::Mapping => Kind::Mapping,
            Origin::Heap
                if rust_allocator.is_some() || through_counter || self.runner.harness.preload.is_none() =>
            {
                Kind::Rust
            }
            Origin::Heap => Kind::C,
        };
        let (caveat, ambiguous) = hidden::correct(&mut frames, &symbols.image(&self.runner.binary()), self);
        let effect = if let Origin::Device(event) = site.origin { Some(event.effect) } else { None };
        Stack {
            frames: frames.into_iter().map(|resolved| resolved.frame).collect(),
            kind,
            effect,
            caveat,
            ambiguous,
        }
    }

    /// The stack starts in the recorder. In the preloaded library, only its outermost frame says anything.
    fn frames_below_counter(&mut self, stack: &[u64], symbols: &mut Symbols) -> Vec<Resolved> {
        let preloaded =
            stack.first().and_then(|&address| self.module(address)).filter(|module| !module.path.is_empty());
        let is_in_recorder =
            |address: &&u64| preloaded.is_some_and(|module| (module.start..module.end).contains(address));
        let in_recorder = stack.iter().take_while(is_in_recorder).count();
        let hook = stack[..in_recorder].last().copied();
        let hook_frames = hook.map(|hook| self.resolve(hook, true, symbols)).unwrap_or_default();
        [hook_frames, self.frames_above(hook, &stack[in_recorder..], symbols)].concat()
    }

    /// The probe, CUPTI and the driver have no names to show, so the driver function stands for them all.
    fn frames_below_driver(&mut self, stack: &[u64], api: usize, symbols: &mut Symbols) -> Vec<Resolved> {
        let probe = stack.first().and_then(|&address| self.module(address));
        let is_inside = |&address: &u64| {
            self.module(address).is_some_and(|module| {
                Some(module) == probe || library_is(module, &["libcupti", "libcuda.so"])
            })
        };
        let inside = stack.iter().take_while(|address| is_inside(address)).count();
        let function = self.apis.get(api).cloned().unwrap_or_default();
        let driver = Resolved {
            frame: Rc::new(Frame { function, ..Frame::default() }),
            role: Role::Program,
            address: None,
        };
        [vec![driver], self.frames_above(stack[..inside].last().copied(), &stack[inside..], symbols)].concat()
    }

    /// `inner` is the return address below the first of these.
    fn frames_above(
        &mut self,
        mut inner: Option<u64>,
        stack: &[u64],
        symbols: &mut Symbols,
    ) -> Vec<Resolved> {
        let mut frames = Vec::new();
        for &address in stack {
            if !self.resolved.contains_key(&(address, inner)) {
                let mut resolved =
                    inner.map(|inner| self.tail_callers(address, inner, symbols)).unwrap_or_default();
                resolved.extend(self.resolve(address, false, symbols));
                self.resolved.insert((address, inner), resolved);
            }
            frames.extend_from_slice(&self.resolved[&(address, inner)]);
            inner = Some(address);
        }
        frames
    }

    /// Whether the CUDA driver asked for this host memory, by itself or through the C and C++ libraries.
    pub fn is_the_drivers(&self, site: &TracedSite) -> bool {
        let mut modules = site.stack.iter().map(|&address| self.module(address));
        let Some(Some(counter)) = modules.next() else { return false };
        let only_passes_on = |module: &Module| {
            module == counter
                || library_is(module, &["libc.so", "libstdc++", "libpthread", "libdl", "ld-linux"])
        };
        let asker = modules.find(|module| !module.is_some_and(only_passes_on)).flatten();
        !counter.path.is_empty()
            && asker.is_some_and(|module| library_is(module, &["libcuda.so", "libnvidia-"]))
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
            let suite = self.runner.suite;
            let text = match frame.code {
                Code::Entry => suite.file.source.text().to_owned(),
                _ => String::from_utf8_lossy(
                    &std::fs::read(suite.locate(&suite.root.join(file))).unwrap_or_default(),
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
        for jump in symbols.jumps(&self.runner.binary(), outer - executable.bias, inner) {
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
        let Runner { suite, harness, .. } = self.runner;
        let Some(module) = self.module(return_address) else {
            return vec![self.describe(Symbol::default(), Path::new("unmapped code"))];
        };
        let path = match &harness.preload {
            Some(library) if in_recorder => suite.locate(library),
            _ if module.path.is_empty() => self.runner.binary(),
            _ => suite.locate(&harness.launch.folder).join(&module.path),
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
        let role = if generated::is_window(&function) {
            Role::Window
        } else if file.as_ref().is_some_and(|file| file.starts_with(HARNESS_SOURCES))
            || function.contains("zeroalloc_harness::") && file.is_none()
        {
            Role::Harness
        } else {
            Role::Program
        };
        let function = generated::without_generated_paths(&function);
        let frame = match file {
            Some(file) if generated::entry_of_file(&file).is_some() => {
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
        let position = self.runner.suite.file.source.position(origin);
        let file = self.runner.suite.file_name();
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
        let (text, suite) = (file.to_string_lossy(), self.runner.suite);
        let code = code_of(&file, &suite.packages);
        let shown = match code {
            Code::Std => text.find("library/").map_or(&*text, |start| &text[start..]).to_owned(),
            _ if code == Code::Own || file.starts_with(&suite.root) => files::relative(&file, &suite.root),
            _ => text.into_owned(),
        };
        (shown, code)
    }
}

/// Whose a source file is, by its normalised path.
pub fn code_of(file: &Path, packages: &PackageFolders) -> Code {
    let text = file.to_string_lossy();
    if text.starts_with("/rustc/") || text.starts_with("/rust/deps/") || text.contains("/lib/rustlib/src/") {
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

fn library_is(module: &Module, starts: &[&str]) -> bool {
    let name = module.path.rsplit('/').next().unwrap_or_default();
    starts.iter().any(|start| name.starts_with(start))
}
