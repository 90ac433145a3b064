//! Divides an executable's data into vtables and other objects, and reads the pointers in each.
//!
//! Most constants have no symbol. Where the end of one is not certain, it is joined to its neighbours, so
//! that it may have pointers too many and never too few.

use super::symbols::SymbolTable;
use super::{Executable, Target, arch};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

const WORD: u64 = 8;
/// The offset of the first method in a vtable, after the destructor, the size and the alignment.
pub const FIRST_METHOD: u64 = 3 * WORD;
/// The size of a `core::panic::Location`.
const LOCATION_BYTES: u64 = 3 * WORD;

pub struct Objects {
    executable: Rc<Executable>,
    /// The words that the loader fills in. `None` is one whose value only the loader knows.
    pointers: BTreeMap<u64, Option<Target>>,
    /// The addresses that no object reaches across.
    boundaries: BTreeSet<u64>,
    /// The end of each vtable, by its start.
    vtables: BTreeMap<u64, u64>,
}

impl Objects {
    pub fn new(executable: Rc<Executable>, symbols: &SymbolTable) -> Self {
        let pointers = BTreeMap::from_iter(executable.relocated.iter().map(|(&word, &to)| (word, to)));
        let data = &executable.data;
        let extents = data.sections.iter().chain(&data.statics).chain(&data.constants);
        let mut boundaries = BTreeSet::from_iter(extents.flat_map(|extent| [extent.start, extent.end]));
        let in_data = pointers.values().filter_map(|target| target.and_then(Target::address));
        let mut starts = BTreeSet::from_iter(arch::addresses_in_code(&executable).chain(in_data));
        starts.extend(&boundaries);

        let (mut vtables, mut locations) = (BTreeMap::new(), Vec::new());
        for (&start, &end) in starts.iter().zip(starts.iter().skip(1)) {
            if !executable.is_constant(start) || executable.is_code(start) || data.is_in_static(start) {
                continue;
            }
            if is_vtable(start..end, &executable, symbols) {
                vtables.insert(start, end);
            } else if is_location(start..end, &executable) {
                locations.extend([start, end]);
            }
        }
        boundaries.extend(vtables.keys().chain(&locations));
        // Code may refer to one slot of a vtable, which then seems to end there.
        let vtable_starts = BTreeSet::from_iter(vtables.keys().copied());
        let is_slot = |word: &u64| match executable.pointer(*word) {
            Some(Target::Address(target)) => executable.is_code(target) || vtable_starts.contains(&target),
            _ => number(*word, &executable) == Some(0),
        };
        for end in vtables.values_mut() {
            let following =
                (*end..).step_by(8).take_while(|word| !boundaries.contains(word)).take_while(is_slot);
            match following.filter(|&word| executable.pointer(word).is_some()).last() {
                Some(last) => *end = last + WORD,
                None => _ = boundaries.insert(*end),
            }
        }
        Self { executable, pointers, boundaries, vtables }
    }

    pub fn vtables(&self) -> impl Iterator<Item = u64> {
        self.vtables.keys().copied()
    }

    /// The pointers in the vtable that starts at an address, by their offsets.
    pub fn vtable(&self, start: u64) -> Option<Vec<(u64, Target)>> {
        let words = self.pointers.range(start..*self.vtables.get(&start)?);
        Some(words.filter_map(|(word, target)| Some((word - start, (*target)?))).collect())
    }

    /// An extent that holds all of the object around an address.
    pub fn extent_around(&self, address: u64) -> Range<u64> {
        // Code walks such a section from end to end, as with linkme's slices.
        let mut lists = self.executable.data.lists.iter();
        if let Some(list) = lists.find(|list| (list.start..=list.end).contains(&address)) {
            return list.clone();
        }
        let start = self.boundaries.range(..=address).next_back().copied().unwrap_or(0);
        start..self.boundaries.range(address.saturating_add(1)..).next().copied().unwrap_or(u64::MAX)
    }

    /// The extent of the static that holds the byte before an address.
    pub fn static_before(&self, address: u64) -> Option<Range<u64>> {
        let last_byte = address.checked_sub(1)?;
        self.executable.data.is_in_static(last_byte).then(|| self.extent_around(last_byte))
    }

    /// The pointers in an extent, by the addresses of their words.
    pub fn pointers_in(&self, extent: Range<u64>) -> impl Iterator<Item = (u64, Option<Target>)> {
        self.pointers.range(extent).map(|(&word, &target)| (word, target))
    }

    /// Whether a word is followed by a size and an alignment, as a vtable's destructor is.
    pub fn may_be_destructor(&self, word: u64) -> bool {
        has_layout(word, &self.executable)
    }

    /// The constants that a table leads to, if it holds their 32-bit offsets from its own start. LLVM makes
    /// one of a `match` that chooses among constants.
    pub fn behind_offsets(&self, table: u64) -> Vec<u64> {
        let executable = &self.executable;
        if !executable.is_constant(table) || !table.is_multiple_of(4) {
            return Vec::new();
        }
        let offsets = executable.bytes(table).as_chunks::<4>().0.iter().map(|it| i32::from_le_bytes(*it));
        let targets = offsets.map(|offset| table.wrapping_add_signed(offset.into()));
        let is_data = |&target: &u64| executable.is_constant(target) && !executable.is_code(target);
        // A constant that holds pointers is in another segment than the table, which holds none.
        let is_elsewhere = |&target: &u64| !executable.is_in_one_segment(table, target);
        let extent = self.extent_around(table);
        let targets = targets.take(((extent.end - table) / 4) as usize).take_while(is_data);
        targets.filter(is_elsewhere).collect()
    }
}

/// The word at an address, if it is a plain number.
fn number(address: u64, executable: &Executable) -> Option<u64> {
    let bytes = executable.bytes(address).first_chunk()?;
    (!executable.relocated.contains_key(&address)).then(|| u64::from_le_bytes(*bytes))
}

fn has_layout(start: u64, executable: &Executable) -> bool {
    let layout = number(start + WORD, executable).zip(number(start + 2 * WORD, executable));
    layout.is_some_and(|(size, alignment)| alignment.is_power_of_two() && size.is_multiple_of(alignment))
}

/// Whether an extent has the layout of a vtable, and a function that only rustc would put there.
fn is_vtable(extent: Range<u64>, executable: &Executable, symbols: &SymbolTable) -> bool {
    if extent.end - extent.start < FIRST_METHOD || !has_layout(extent.start, executable) {
        return false;
    }
    let mut functions = Vec::new();
    for word in [extent.start].into_iter().chain((extent.start + FIRST_METHOD..extent.end).step_by(8)) {
        match executable.pointer(word) {
            Some(Target::Address(function)) if executable.is_code(function) => functions.push(function),
            // The vtable of a supertrait, for upcasting.
            Some(Target::Address(other)) if word != extent.start && has_layout(other, executable) => {}
            None if number(word, executable) == Some(0) => {}
            _ => return false,
        }
    }
    const SIGNS: [&str; 5] = ["core::ptr::drop_in_place", " as ", " for ", "vtable", "{closure"];
    let mut names = functions.into_iter().flat_map(|function| symbols.names_at(function));
    names.any(|name| SIGNS.iter().any(|sign| name.contains(sign)))
}

/// Whether an extent is the file, line and column of a panic.
fn is_location(extent: Range<u64>, executable: &Executable) -> bool {
    let file = || {
        let bytes = executable.bytes(executable.pointer(extent.start)?.address()?);
        number(extent.start + 2 * WORD, executable)?;
        bytes.get(..usize::try_from(number(extent.start + WORD, executable)?).ok()?)
    };
    extent.end - extent.start == LOCATION_BYTES && file().is_some_and(|file| file.ends_with(b".rs"))
}
