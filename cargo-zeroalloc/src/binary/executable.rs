//! An executable as the loader would leave it: what is code, what is constant, and what is imported.

use super::Target;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// The memory of an executable, by the addresses in its file. `format` fills it in.
#[derive(Default)]
pub struct Executable {
    pub(super) segments: Vec<Segment>,
    /// The addresses that nothing can write once the program runs.
    pub(super) constant: Vec<Range<u64>>,
    /// The words that the loader fills in. `None` is one whose value only the loader knows.
    pub(super) relocated: HashMap<u64, Option<Target>>,
    pub(super) imports: Vec<String>,
    /// The extent of each function. Sorted, like the two lists below.
    pub(super) functions: Vec<Range<u64>>,
    /// The unlikely paths that GCC moves out of their functions.
    pub(super) cold_parts: Vec<Range<u64>>,
    pub(super) landing_pads: Vec<LandingPad>,
    /// Whether it is loaded at the addresses that it was linked for, so that a plain number can be one.
    pub(super) has_fixed_addresses: bool,
    /// Whether some relocations are in a packed form, and so are missing from `relocated`.
    pub(super) has_packed_relocations: bool,
    /// The names of the imports that the C library and the unwinder provide.
    pub(super) c_library: HashSet<String>,
    /// `frame_dummy`, from the C compiler's `crtbegin.o`.
    pub(super) start_up_constructor: Option<u64>,
    pub(super) data: DataLayout,
}

/// What sections and symbols say of the data.
#[derive(Default)]
pub(super) struct DataLayout {
    pub sections: Vec<Range<u64>>,
    /// The sections that the program names itself, whose objects form one array.
    pub lists: Vec<Range<u64>>,
    /// The global offset tables.
    pub offset_tables: Vec<Range<u64>>,
    /// The arrays of functions that run before `main`.
    pub constructors: Vec<Range<u64>>,
    /// The first values of the thread-local variables.
    pub thread_local: Range<u64>,
    /// The variables and constants that the source names. Sorted.
    pub statics: Vec<Range<u64>>,
    /// Those of the compiler's own constants that have symbols.
    pub constants: Vec<Range<u64>>,
}

impl DataLayout {
    pub fn is_in_static(&self, address: u64) -> bool {
        containing(&self.statics, address).is_some()
    }
}

pub(super) struct Segment {
    pub addresses: Range<u64>,
    pub bytes: Vec<u8>,
    pub is_code: bool,
}

/// Code that catches a panic which unwinds out of any call in a range.
pub(super) struct LandingPad {
    pub calls: Range<u64>,
    pub address: u64,
}

impl Executable {
    /// The name of the function or variable that [`Target::Import`] stands for.
    pub fn import(&self, index: usize) -> &str {
        &self.imports[index]
    }

    pub fn is_from_c_library(&self, import: usize) -> bool {
        self.c_library.contains(self.import(import))
    }

    /// Whether every pointer in the data has a relocation, and so can be told from a number.
    pub fn lists_its_pointers(&self) -> bool {
        !self.has_fixed_addresses && !self.has_packed_relocations
    }

    /// The functions that run before `main`, if all are known.
    pub fn constructors(&self) -> Option<Vec<Target>> {
        let words = self.data.constructors.iter().flat_map(|array| array.clone().step_by(8));
        words.map(|word| *self.relocated.get(&word)?).collect()
    }

    pub fn is_start_up_code(&self, entry: u64) -> bool {
        self.start_up_constructor == Some(entry)
    }

    /// The data from which each thread's own variables are copied.
    pub fn thread_local_template(&self) -> Range<u64> {
        self.data.thread_local.clone()
    }

    pub(super) fn is_offset_table(&self, address: u64) -> bool {
        self.data.offset_tables.iter().any(|table| table.contains(&address))
    }

    pub(super) fn is_in_one_segment(&self, first: u64, second: u64) -> bool {
        self.segment(first).is_some_and(|segment| segment.addresses.contains(&second))
    }

    /// The bytes from an address to the end of its segment.
    pub(super) fn bytes(&self, address: u64) -> &[u8] {
        let Some(segment) = self.segment(address) else { return &[] };
        let offset = (address - segment.addresses.start) as usize;
        segment.bytes.get(offset..).unwrap_or_default()
    }

    fn segment(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.addresses.contains(&address))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.segment(address).is_some_and(|segment| segment.is_code)
    }

    pub(super) fn is_constant(&self, address: u64) -> bool {
        self.constant.iter().any(|range| range.contains(&address))
    }

    /// A number as a pointer, if it could be one without a relocation.
    pub(super) fn as_address(&self, number: u64) -> Option<Target> {
        let is_address = self.has_fixed_addresses && self.segment(number).is_some();
        is_address.then_some(Target::Address(number))
    }

    /// The word at an address, if it is a pointer that can never change.
    pub fn pointer(&self, address: u64) -> Option<Target> {
        if !self.is_constant(address) {
            return None;
        }
        match self.relocated.get(&address) {
            Some(target) => *target,
            None => self.as_address(u64::from_le_bytes(*self.bytes(address).first_chunk()?)),
        }
    }

    /// Whether the word at an address is constant, and certainly leads to no code.
    pub(super) fn is_plain_data(&self, address: u64) -> bool {
        match self.pointer(address) {
            Some(Target::Address(target)) => !self.is_code(target),
            Some(Target::Import(_)) => false,
            None => self.is_constant(address) && !self.relocated.contains_key(&address),
        }
    }

    /// The extent of the function that holds an address.
    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        containing(&self.functions, address)
    }

    pub(super) fn is_cold_part(&self, address: u64) -> bool {
        containing(&self.cold_parts, address).is_some()
    }

    /// The code that catches a panic in the call at this address.
    pub(super) fn landing_pad_for(&self, call: u64) -> Option<u64> {
        let after = self.landing_pads.partition_point(|pad| pad.calls.start <= call);
        let pad = self.landing_pads[..after].last()?;
        pad.calls.contains(&call).then_some(pad.address)
    }
}

fn containing(sorted: &[Range<u64>], address: u64) -> Option<Range<u64>> {
    let after = sorted.partition_point(|range| range.start <= address);
    sorted[..after].last().filter(|range| range.contains(&address)).cloned()
}
