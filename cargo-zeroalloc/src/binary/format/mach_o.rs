//! Reads the symbols of a macOS executable, and finds its debug information.

use super::{Data, add_symbols_without_sizes};
use crate::binary::symbols::SymbolTable;
use object::{Object, ReadCache};
use std::fs::File;
use std::path::{Path, PathBuf};

/// Each name that a compiler wrote gains an underscore. The others are the assembler's labels.
pub fn add_symbols<'a>(file: &object::File<'a, &'a Data>, table: &mut SymbolTable) {
    add_symbols_without_sizes(file, 0, table, |name| name.strip_prefix('_'));
}

/// The file with the executable's DWARF, in a `.dSYM` bundle beside it. Cargo may have renamed the bundle, so
/// it is known by its UUID.
pub fn debug_file(executable: &Path) -> Option<PathBuf> {
    let wanted = uuid(executable)?;
    let children =
        |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let bundles = children(executable.parent()?).filter(|path| path.extension() == Some("dSYM".as_ref()));
    let mut files = bundles.flat_map(|bundle| children(&bundle.join("Contents/Resources/DWARF")));
    files.find(|file| uuid(file) == Some(wanted))
}

fn uuid(path: &Path) -> Option<[u8; 16]> {
    object::File::parse(&ReadCache::new(File::open(path).ok()?)).ok()?.mach_uuid().ok()?
}
