//! The lines and inlined functions of an executable, wherever its format keeps them.

use super::demangle;
use super::format::declarations::{self, Declaration};
use super::format::{self, Format, Pdb};
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

const STD_MACROS: [&str; 3] =
    ["library/alloc/src/macros.rs", "library/core/src/macros/mod.rs", "library/std/src/macros.rs"];

/// What debug information says of one function at an address, which may be inlined there.
#[derive(Default)]
pub struct DebugFrame {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// It counts bytes, and not characters.
    pub column: Option<u32>,
    /// Whether the line is far from the function's others, so that the name may be another call's.
    pub has_stray_line: bool,
    /// Whether the line is only the one that declares the function.
    pub is_at_declaration: bool,
}

pub enum DebugInfo {
    Dwarf(Box<Dwarf>),
    Pdb(Pdb),
}

pub struct Dwarf {
    loader: addr2line::Loader,
    /// What to add to an address of the executable's to get DWARF's.
    base: u64,
    /// Set if it is not in the executable.
    separate_file: Option<PathBuf>,
    executable: PathBuf,
    declarations: OnceCell<HashMap<String, Declaration>>,
}

impl DebugInfo {
    pub fn of(executable: &Path, format: Format) -> Option<Self> {
        if format == Format::Pe
            && let Some(pdb) = Pdb::beside(executable)
        {
            return Some(Self::Pdb(pdb));
        }
        // Given a Mach-O executable, the loader would prefer the object files, which may have been rebuilt since.
        let separate_file =
            (format == Format::MachO).then(|| format::mach_o::debug_file(executable)).flatten();
        let loader = addr2line::Loader::new(separate_file.as_deref().unwrap_or(executable)).ok()?;
        let base = if format == Format::Pe { loader.relative_address_base() } else { 0 };
        let (executable, declarations) = (executable.to_owned(), OnceCell::new());
        Some(Self::Dwarf(Box::new(Dwarf { loader, base, separate_file, executable, declarations })))
    }

    /// The file that it was read from, unless that is the executable.
    pub fn separate_file(&self) -> Option<&Path> {
        match self {
            Self::Dwarf(dwarf) => dwarf.separate_file.as_deref(),
            Self::Pdb(pdb) => Some(pdb.path()),
        }
    }

    /// The functions at an address, innermost first.
    pub fn frames_at(&self, address: u64) -> Vec<DebugFrame> {
        match self {
            Self::Dwarf(dwarf) => dwarf.frames_at(address),
            Self::Pdb(pdb) => pdb.frames_at(address),
        }
    }

    /// Every file that some machine code came from.
    pub fn source_files(&self) -> BTreeSet<String> {
        match self {
            Self::Dwarf(dwarf) => dwarf.source_files(),
            Self::Pdb(pdb) => pdb.source_files().unwrap_or_default(),
        }
    }
}

impl Dwarf {
    /// All but the last are inlined subroutines (section 3.3.8 of <https://dwarfstd.org/doc/DWARF5.pdf>).
    fn frames_at(&self, address: u64) -> Vec<DebugFrame> {
        let mut frames = Vec::new();
        let Ok(mut found) = self.loader.find_frames(address + self.base) else { return frames };
        while let Ok(Some(frame)) = found.next() {
            let symbol = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let location = frame.location.as_ref();
            frames.push(self.outside_macro(DebugFrame {
                function: symbol.as_deref().map(demangle),
                file: location.and_then(|location| location.file).map(str::to_owned),
                line: location.and_then(|location| location.line).filter(|&line| line > 0),
                column: location.and_then(|location| location.column).filter(|&column| column > 0),
                ..DebugFrame::default()
            }));
        }
        frames
    }

    /// Older compilers give a call that `vec!` writes the macro's own line, and its function would pass for the
    /// standard library's. That function's declaration at least says whose it is.
    fn outside_macro(&self, frame: DebugFrame) -> DebugFrame {
        let (Some(function), Some(file)) = (&frame.function, &frame.file) else { return frame };
        if !STD_MACROS.iter().any(|macros| file.ends_with(macros)) || is_surely_of_std(function) {
            return frame;
        }
        let path = self.separate_file.as_ref().unwrap_or(&self.executable);
        let declarations = self.declarations.get_or_init(|| declarations::read(path).unwrap_or_default());
        let Some(Declaration { file, line }) = declarations.get(function).cloned() else { return frame };
        DebugFrame { file: Some(file), line: Some(line), column: None, is_at_declaration: true, ..frame }
    }

    fn source_files(&self) -> BTreeSet<String> {
        let lines = self.loader.find_location_range(0, u64::MAX).into_iter().flatten();
        let files: BTreeSet<_> = lines.filter_map(|(_, _, location)| location.file).collect();
        files.into_iter().map(str::to_owned).collect()
    }
}

/// Whether the function's path is the standard library's, and so is the trait that it implements, if any.
fn is_surely_of_std(function: &str) -> bool {
    let is_of_std = |path: &str| ["alloc::", "core::", "std::"].iter().any(|root| path.starts_with(root));
    function.trim_start_matches('<').split(" as ").all(is_of_std)
}

#[test]
fn a_users_trait_for_a_type_of_std_is_not_of_std() {
    assert!(is_surely_of_std("<alloc::vec::Vec<T> as core::clone::Clone>::clone"));
    assert!(!is_surely_of_std("<alloc::vec::Vec<u8> as sim::Reset>::reset"));
}
