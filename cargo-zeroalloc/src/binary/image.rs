//! Executables and libraries, each part of which is parsed when it is first needed, and only once.

use super::Executable;
use super::symbols::{SymbolTable, demangle};
use super::tail_calls::{TailCall, TailCallSearch};
use anyhow::{Result, anyhow};
use std::cell::{OnceCell, RefCell};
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
    symbols: OnceCell<SymbolTable>,
    dwarf: OnceCell<Option<addr2line::Loader>>,
    executable: OnceCell<Result<Rc<Executable>>>,
    tail_calls: RefCell<Option<TailCallSearch>>,
}

/// What debug information says of one function at an address, which may be inlined there.
#[derive(Default)]
pub struct DebugFrame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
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

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| SymbolTable::read(&self.path).unwrap_or_default())
    }

    /// The machine code and data, if the file's format and instruction set are understood.
    pub fn executable(&self) -> Result<Rc<Executable>> {
        match self.executable.get_or_init(|| Executable::read(&self.path).map(Rc::new)) {
            Ok(executable) => Ok(Rc::clone(executable)),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    /// The functions at an address, innermost first. There is always a last, which has the machine code.
    ///
    /// The others are DWARF's inlined subroutines (section 3.3.8 of <https://dwarfstd.org/doc/DWARF5.pdf>).
    pub fn frames_at(&self, address: u64) -> Vec<DebugFrame> {
        let mut frames = self.dwarf_frames_at(address);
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
        let lines = self.dwarf().and_then(|dwarf| dwarf.find_location_range(0, u64::MAX).ok());
        let files: BTreeSet<_> =
            lines.into_iter().flatten().filter_map(|(_, _, location)| location.file).collect();
        files.into_iter().map(str::to_owned).collect()
    }

    /// The tail calls between the call that returns to `return_address` and the function that holds
    /// `inner`, innermost first. Without `inner`, that function is in another file.
    pub fn tail_calls_between(&self, return_address: u64, inner: Option<u64>) -> Vec<TailCall> {
        let Ok(executable) = self.executable() else { return Vec::new() };
        let mut search = self.tail_calls.borrow_mut();
        search.get_or_insert_with(|| TailCallSearch::new(executable)).between(return_address, inner)
    }

    /// Whether the instruction around this address is known to call through a pointer.
    pub fn is_indirect_call(&self, address: u64) -> bool {
        let Ok(executable) = self.executable() else { return false };
        let mut search = self.tail_calls.borrow_mut();
        search.get_or_insert_with(|| TailCallSearch::new(executable)).is_indirect_call(address)
    }

    /// The file of a function's nearest earlier line. Code that has no line keeps the file of whatever came
    /// before it, which may be another crate's.
    fn file_before(&self, address: u64, function: &str) -> Option<String> {
        const FARTHEST: u64 = 1024;
        let earlier = (address.saturating_sub(FARTHEST)..address).rev().step_by(4);
        let mut frames = earlier.flat_map(|address| self.dwarf_frames_at(address));
        frames.find(|frame| frame.line.is_some() && frame.function.as_deref() == Some(function))?.file
    }

    fn dwarf(&self) -> Option<&addr2line::Loader> {
        self.dwarf.get_or_init(|| addr2line::Loader::new(&self.path).ok()).as_ref()
    }

    fn dwarf_frames_at(&self, address: u64) -> Vec<DebugFrame> {
        let mut frames = Vec::new();
        let Some(Ok(mut found)) = self.dwarf().map(|dwarf| dwarf.find_frames(address)) else { return frames };
        while let Ok(Some(frame)) = found.next() {
            let symbol = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let location = frame.location.as_ref();
            frames.push(DebugFrame {
                function: symbol.as_deref().map(demangle),
                file: location.and_then(|location| location.file).map(str::to_owned),
                line: location.and_then(|location| location.line).filter(|&line| line > 0),
                column: location.and_then(|location| location.column).filter(|&column| column > 0),
            });
        }
        frames
    }
}
