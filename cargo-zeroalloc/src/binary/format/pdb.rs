//! Reads the [PDB file](https://llvm.org/docs/PDB/index.html) that has the names and lines of an executable for
//! MSVC. Its addresses are relative to the executable's base, and it has no columns.

use super::stray_lines::StrayLines;
use crate::binary::symbols::SymbolTable;
use crate::binary::{DebugFrame, msvc_names};
use object::{Object, ReadCache};
use pdb_addr2line::pdb::{FallibleIterator, PDB, SymbolData};
use pdb_addr2line::{Context, ContextPdbData, TypeFormatterFlags};
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

type Lookup<'a> = Context<'a, 'static>;

self_cell::self_cell! {
    struct Streams {
        owner: ContextPdbData<'static, 'static, File>,
        #[not_covariant]
        dependent: Lookup,
    }
}

pub struct Pdb {
    path: PathBuf,
    streams: Streams,
    stray_lines: OnceCell<StrayLines>,
}

impl Pdb {
    /// The file that was linked with this executable, if it is beside it. One from another link would give
    /// wrong lines.
    pub fn beside(executable: &Path) -> Option<Self> {
        let data = ReadCache::new(File::open(executable).ok()?);
        let linked = object::File::parse(&data).ok()?;
        let wanted = linked.pdb_info().ok()??;
        let path = executable.with_file_name(str::from_utf8(wanted.path()).ok()?.rsplit(['/', '\\']).next()?);
        let mut file = open(&path)?;
        if file.pdb_information().ok()?.guid.to_bytes_le() != wanted.guid() {
            return None;
        }
        let flags = TypeFormatterFlags::NO_FUNCTION_RETURN
            | TypeFormatterFlags::NO_MEMBER_FUNCTION_STATIC
            | TypeFormatterFlags::NO_ARGUMENTS;
        let owner = ContextPdbData::try_from_pdb(file).ok()?;
        let streams = Streams::try_new(owner, |data| data.make_context_with_formatter_flags(flags)).ok()?;
        Some(Self { path, streams, stray_lines: OnceCell::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The functions at an address, innermost first.
    pub fn frames_at(&self, address: u64) -> Vec<DebugFrame> {
        let Ok(address) = u32::try_from(address) else { return Vec::new() };
        let read =
            || open(&self.path).and_then(|mut file| StrayLines::read(&mut file).ok()).unwrap_or_default();
        let stray = self.stray_lines.get_or_init(read);
        self.streams.with_dependent(|_, lookup| {
            let Ok(Some(found)) = lookup.find_frames(address) else { return Vec::new() };
            let depths = (0..found.frames.len()).rev().map(|callers| callers.checked_sub(1));
            Vec::from_iter(found.frames.iter().zip(depths).map(|(frame, depth)| DebugFrame {
                function: frame.function.as_deref().map(readable),
                file: frame.file.as_deref().map(with_slashes),
                line: frame.line.filter(|&line| is_in_source(line)),
                column: None,
                has_stray_line: depth.is_some_and(|depth| stray.has(found.start_rva, address, depth)),
                is_at_declaration: false,
            }))
        })
    }

    /// Only a function that another object file can call has its mangled name here.
    pub fn symbols(&self) -> SymbolTable {
        let (mut table, mut public) = (SymbolTable::default(), self.public_names().unwrap_or_default());
        self.streams.with_dependent(|_, lookup| {
            for function in lookup.functions() {
                let Some(end) = function.end_rva else { continue };
                let own = || Vec::from_iter(function.name.as_deref().map(readable));
                for name in public.remove(&function.start_rva).unwrap_or_else(own) {
                    table.add_function(function.start_rva.into()..end.into(), name);
                }
            }
        });
        table.sorted()
    }

    /// Every file that some machine code came from.
    pub fn source_files(&self) -> Option<BTreeSet<String>> {
        let mut file = open(&self.path)?;
        let (strings, information) = (file.string_table().ok()?, file.debug_information().ok()?);
        let mut files = BTreeSet::new();
        for module in information.modules().ok()?.iterator().map_while(Result::ok) {
            let Ok(Some(module)) = file.module_info(&module) else { continue };
            let Ok(lines) = module.line_program() else { continue };
            let sources = lines.files().iterator().map_while(Result::ok);
            let names = sources.filter_map(|source| source.name.to_string_lossy(&strings).ok());
            files.extend(names.map(|name| with_slashes(&name)));
        }
        Some(files)
    }

    /// The linker's names by their addresses. Merged functions share one.
    fn public_names(&self) -> Option<HashMap<u32, Vec<String>>> {
        let mut file = open(&self.path)?;
        let (addresses, symbols) = (file.address_map().ok()?, file.global_symbols().ok()?);
        let (mut names, mut symbols) = (HashMap::<_, Vec<_>>::new(), symbols.iter());
        while let Some(symbol) = symbols.next().ok()? {
            if let Ok(SymbolData::Public(public)) = symbol.parse()
                && let Some(address) = public.offset.to_rva(&addresses)
            {
                names.entry(address.0).or_default().push(public.name.to_string().into_owned());
            }
        }
        Some(names)
    }
}

fn open(path: &Path) -> Option<PDB<'static, File>> {
    PDB::open(File::open(path).ok()?).ok()
}

/// Code without debug information has only its symbol.
fn readable(name: &str) -> String {
    if name.contains("::") { msvc_names::function(name) } else { crate::binary::demangle(name) }
}

/// One path may have both separators, whichever system built it.
fn with_slashes(path: &str) -> String {
    path.replace('\\', "/")
}

/// Two numbers only tell a debugger how to step.
fn is_in_source(line: u32) -> bool {
    ![0, 0xFE_EFEE, 0xF0_0F00].contains(&line)
}
