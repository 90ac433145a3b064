//! Executables and libraries, each part of which is parsed when it is first needed, and only once.

use super::Executable;
use super::debug_info::{DebugFrame, DebugInfo};
use super::format::Format;
use super::symbols::SymbolTable;
use super::tail_calls::{TailCall, TailCallSearch};
use anyhow::{Result, anyhow};
use object::Architecture;
use std::cell::{OnceCell, RefCell, RefMut};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The files that have been asked for, which all entries share.
#[derive(Default)]
pub struct Images(HashMap<PathBuf, Rc<Image>>);

/// An executable or shared library. One that cannot be read has no names, which is all that its frames lack.
#[derive(Default)]
pub struct Image {
    path: PathBuf,
    format: OnceCell<Format>,
    symbols: OnceCell<SymbolTable>,
    debug_info: OnceCell<Option<DebugInfo>>,
    executable: OnceCell<Result<Rc<Executable>>>,
    tail_calls: OnceCell<Option<RefCell<TailCallSearch>>>,
}

impl Images {
    pub fn image(&mut self, path: &Path) -> Rc<Image> {
        let unread = || Rc::new(Image { path: path.to_owned(), ..Image::default() });
        Rc::clone(self.0.entry(path.to_owned()).or_insert_with(unread))
    }
}

impl Image {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn format(&self) -> Format {
        *self.format.get_or_init(|| Format::of(&self.path))
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            match (self.format() == Format::Pe).then(|| self.debug_info()).flatten() {
                Some(DebugInfo::Pdb(pdb)) => pdb.symbols(),
                _ => SymbolTable::read(&self.path).unwrap_or_default(),
            }
        })
    }

    /// The machine code and data, if the file's format and instruction set are understood.
    pub fn executable(&self) -> Result<Rc<Executable>> {
        match self.executable.get_or_init(|| Executable::read(&self.path).map(Rc::new)) {
            Ok(executable) => Ok(Rc::clone(executable)),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    /// The functions at an address, innermost first. There is always a last, which has the machine code.
    pub fn frames_at(&self, address: u64) -> Vec<DebugFrame> {
        let mut frames = self.debug_frames_at(address);
        for frame in frames.iter_mut().filter(|frame| frame.line.is_none() && frame.file.is_some()) {
            let own_file = frame.function.as_deref().and_then(|function| self.file_before(address, function));
            frame.file = own_file.or(frame.file.take());
        }
        let mut outermost = frames.pop().unwrap_or_default();
        if outermost.function.is_none() {
            outermost.function = self.symbols().names_at(address).into_iter().min_by_key(String::len);
        }
        frames.push(outermost);
        frames
    }

    /// Every file that some machine code came from.
    pub fn source_files(&self) -> BTreeSet<String> {
        self.debug_info().map(DebugInfo::source_files).unwrap_or_default()
    }

    /// The file that has its debug information, unless it has that itself.
    pub fn debug_file(&self) -> Option<&Path> {
        self.debug_info()?.separate_file()
    }

    /// Whether its frames come from a PDB file, and so have no columns, and only numbers for `impl` blocks.
    pub fn has_pdb(&self) -> bool {
        self.format() == Format::Pe && matches!(self.debug_info(), Some(DebugInfo::Pdb(_)))
    }

    /// Whether its machine code can be searched for tail calls.
    pub fn shows_tail_calls(&self) -> bool {
        self.tail_calls().is_some()
    }

    /// The tail calls between the call that returns to `return_address` and the function that holds
    /// `inner`, innermost first. Without `inner`, that function is in another file.
    pub fn tail_calls_between(&self, return_address: u64, inner: Option<u64>) -> Vec<TailCall> {
        self.tail_calls().map(|mut search| search.between(return_address, inner)).unwrap_or_default()
    }

    /// Whether the instruction around this address is known to call through a pointer.
    pub fn is_indirect_call(&self, address: u64) -> bool {
        self.tail_calls().is_some_and(|mut search| search.is_indirect_call(address))
    }

    /// The file of a function's nearest earlier line. Code that has no line keeps the file of whatever came
    /// before it, which may be another crate's.
    fn file_before(&self, address: u64, function: &str) -> Option<String> {
        const FARTHEST: u64 = 1024;
        let earlier = (address.saturating_sub(FARTHEST)..address).rev().step_by(4);
        let mut frames = earlier.flat_map(|address| self.debug_frames_at(address));
        frames.find(|frame| frame.line.is_some() && frame.function.as_deref() == Some(function))?.file
    }

    fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info.get_or_init(|| DebugInfo::of(&self.path, self.format())).as_ref()
    }

    fn debug_frames_at(&self, address: u64) -> Vec<DebugFrame> {
        self.debug_info().map(|info| info.frames_at(address)).unwrap_or_default()
    }

    fn tail_calls(&self) -> Option<RefMut<'_, TailCallSearch>> {
        let code = |processor| Executable::read_code(&self.path, processor, self.symbols()).map(Rc::new);
        let new_search = || match self.format() {
            Format::Pe => code(Architecture::X86_64).map(TailCallSearch::new),
            Format::Elf => match self.executable() {
                Ok(executable) => Some(TailCallSearch::new(executable)),
                Err(_) => code(Architecture::Aarch64).map(TailCallSearch::for_aarch64),
            },
            Format::MachO | Format::Other => None,
        };
        let search = self.tail_calls.get_or_init(|| new_search().map(RefCell::new));
        search.as_ref().map(RefCell::borrow_mut)
    }
}
