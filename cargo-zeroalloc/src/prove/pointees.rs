//! The functions to which a pointer can lead while an entry runs.
//!
//! This is rapid type analysis on
//! machine code. A pointer to a function exists only if some code that runs takes its address, or uses data
//! that holds it. So the search starts from the entry's whole function, `setup` included, and takes every
//! function that it finds to be called. It goes by addresses, which the merging of equal code cannot mislead.

use super::analysis::{Analysis, ExploredFunction};
use super::confinement::{self, Confinement};
use super::{signatures, summaries};
use crate::binary::{Arguments, Block, Objects, Origin, Reference, Referent, Target, Terminator};
use crate::report::Code;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

/// A function whose address is somewhere in the running program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pointee {
    pub function: Target,
    pub place: Place,
    pub confinement: Option<Confinement>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// At this offset in a vtable, and nowhere else.
    Slot(u64),
    /// In a plain pointer, which can be copied anywhere.
    Anywhere,
}

/// Why a pointer could lead to code that the search did not find.
pub enum Gap {
    UnlistedPointers,
    /// This function of another library can run.
    Import(String),
    /// This function can run, and not all of it was read.
    Unreadable(String),
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "its targets cannot be listed, because ")?;
        match self {
            Self::UnlistedPointers => {
                write!(out, "this binary's relocations do not show all of its pointers")
            }
            Self::Import(name) => {
                write!(out, "the entry can call `{name}`, and so get code from outside the binary")
            }
            Self::Unreadable(name) => {
                write!(out, "the entry can run `{name}`, which could not be read in full")
            }
        }
    }
}

/// The pointees of the entry whose function is at `root`.
pub fn find(root: u64, analysis: &mut Analysis) -> Result<BTreeSet<Pointee>, Gap> {
    let executable = Rc::clone(&analysis.executable);
    if !executable.lists_its_pointers() {
        return Err(Gap::UnlistedPointers);
    }
    let mut search = Search {
        objects: analysis.objects(),
        analysis,
        pointees: BTreeSet::new(),
        worklist: vec![Referent::Function(Target::Address(root))],
        seen: HashSet::new(),
        extents_read: HashSet::new(),
        functions: BTreeMap::new(),
        reads_panic_paths: false,
    };
    let constructors = executable.constructors().ok_or(Gap::UnlistedPointers)?;
    // That of the C start-up code, which the compiler adds to every program, makes no pointer.
    let is_the_programs =
        |function: &Target| function.address().is_none_or(|entry| !executable.is_start_up_code(entry));
    search.worklist.extend(constructors.into_iter().filter(is_the_programs).map(Referent::Function));
    search.read_data(executable.thread_local_template())?;
    search.run()?;
    if search.reads_panic_paths {
        for (entry, function) in std::mem::take(&mut search.functions) {
            search.read_blocks(entry, &function)?;
        }
        search.run()?;
    }
    Ok(search.pointees)
}

struct Search<'a> {
    analysis: &'a mut Analysis,
    objects: Rc<Objects>,
    pointees: BTreeSet<Pointee>,
    /// The functions that can run, and the data that can be read.
    worklist: Vec<Referent>,
    seen: HashSet<Referent>,
    extents_read: HashSet<Range<u64>>,
    functions: BTreeMap<u64, Rc<ExploredFunction>>,
    /// Whether what is stored on the way to a panic can be used: after it is caught, or by another thread.
    reads_panic_paths: bool,
}

impl Search<'_> {
    fn run(&mut self) -> Result<(), Gap> {
        while let Some(referent) = self.worklist.pop() {
            if !self.seen.insert(referent) {
                continue;
            }
            match referent {
                Referent::Function(Target::Address(entry)) => self.read_function(entry)?,
                Referent::Function(Target::Import(index)) => self.require_plain_import(index, false)?,
                Referent::Data(address) if self.read_vtable(address, None) => {}
                Referent::Data(address) => {
                    self.read_static_before(address)?;
                    self.worklist
                        .extend(self.objects.behind_offsets(address).into_iter().map(Referent::Data));
                    self.read_data(self.objects.extent_around(address))?;
                }
                Referent::Contents(address) => self.read_data(self.objects.extent_around(address))?,
            }
        }
        Ok(())
    }

    fn read_function(&mut self, entry: u64) -> Result<(), Gap> {
        let frames = self.analysis.frames(entry);
        let is_known = self.analysis.summary(Target::Address(entry), &Arguments::default()).is_some();
        if is_known && frames.last().is_some_and(|frame| summaries::takes_payload(&frame.paths)) {
            return self.read_payload_vtables(entry);
        }
        if is_known || frames.last().is_some_and(|frame| summaries::only_drives_the_entry(&frame.paths)) {
            return Ok(());
        }
        let function =
            self.analysis.function(entry, Arguments::default()).ok_or_else(|| self.unreadable(entry))?;
        self.functions.insert(entry, Rc::clone(&function));
        self.read_blocks(entry, &function)
    }

    /// Link-time optimisation can move the vtable of a panic's payload into the function that throws it.
    fn read_payload_vtables(&mut self, entry: u64) -> Result<(), Gap> {
        let function =
            self.analysis.function(entry, Arguments::default()).ok_or_else(|| self.unreadable(entry))?;
        for reference in self.analysis.references(entry, &function).values().flatten() {
            if let Referent::Data(address) = reference.to {
                self.read_vtable(address, Some(reference.from));
            }
        }
        for &target in function.blocks.values().filter_map(Block::call).flat_map(|call| call.targets()) {
            if summaries::takes_payload(&self.analysis.names_of(target)) {
                self.worklist.push(Referent::Function(target));
            }
        }
        Ok(())
    }

    fn read_blocks(&mut self, entry: u64, function: &ExploredFunction) -> Result<(), Gap> {
        let references = self.analysis.references(entry, function);
        for (start, block) in &function.blocks {
            if function.panic_only.contains(start) && !self.reads_panic_paths {
                continue;
            }
            for &reference in &references[start] {
                self.add_reference(reference)?;
            }
            let call = match &block.terminator {
                Terminator::Call(call) => call,
                Terminator::Unreadable(address) => return Err(self.unreadable(*address)),
                _ => continue,
            };
            if call.targets().is_empty() && call.origin == Origin::Irregular {
                return Err(self.unreadable(call.address));
            }
            if call.landing_pad.is_some_and(|pad| function.catches_at(pad)) {
                self.reads_panic_paths = true;
            }
            for &target in call.targets() {
                self.reads_panic_paths |=
                    self.analysis.names_of(target).iter().any(|name| name == "pthread_create");
                match target {
                    Target::Address(_) => self.worklist.push(Referent::Function(target)),
                    Target::Import(index) => {
                        let is_std = self.analysis.frames(call.address)[0].code == Code::Std;
                        self.require_plain_import(index, is_std)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn unreadable(&mut self, address: u64) -> Gap {
        let frames = self.analysis.frames(address);
        Gap::Unreadable(frames.last().map(|frame| frame.function.clone()).unwrap_or_default())
    }

    fn add_reference(&mut self, Reference { from, to }: Reference) -> Result<(), Gap> {
        if let Some(imports) = self.imports_behind(to)
            && confinement::is_std_platform_code(&self.analysis.frames(from))
        {
            let (place, confinement) = (Place::Anywhere, Some(Confinement::Std));
            self.pointees.extend(imports.into_iter().map(|function| Pointee {
                function,
                place,
                confinement,
            }));
            return Ok(());
        }
        match to {
            Referent::Function(function) => self.add_pointer(function, Some(from))?,
            Referent::Data(address) if self.read_vtable(address, Some(from)) => {}
            _ => self.worklist.push(to),
        }
        Ok(())
    }

    /// The imports that a reference leads to, if it leads to nothing else. A weak one is kept in a constant.
    fn imports_behind(&self, referent: Referent) -> Option<Vec<Target>> {
        let as_import = |target: Option<Target>| target.filter(|target| target.address().is_none());
        let imports: Vec<_> = match referent {
            Referent::Function(function) => vec![as_import(Some(function))?],
            Referent::Data(address) | Referent::Contents(address) => {
                let pointers = self.objects.pointers_in(self.objects.extent_around(address));
                pointers.map(|(_, target)| as_import(target)).collect::<Option<_>>()?
            }
        };
        (!imports.is_empty()).then_some(imports)
    }

    /// Any other library may hand out pointers to its own code. So may the C library, where it is asked for
    /// one or to make memory executable. The standard library keeps what it gets in that way to itself.
    fn require_plain_import(&self, index: usize, is_called_by_std: bool) -> Result<(), Gap> {
        let executable = &self.analysis.executable;
        let name = executable.import(index);
        // The standard library may itself be a shared one. The C functions that it may lack have no version.
        let is_rusts = name.starts_with("_R") || name.starts_with("_ZN");
        let is_in_c_library = executable.is_from_c_library(index) || summaries::c_function(name).is_some();
        let is_plain = is_called_by_std && !is_rusts || is_in_c_library && !summaries::yields_code(name);
        if is_plain { Ok(()) } else { Err(Gap::Import(name.to_owned())) }
    }

    /// Adds the methods of a vtable and of its siblings, if one starts at this address. `taken_at` is the
    /// instruction that refers to it.
    fn read_vtable(&mut self, start: u64, taken_at: Option<u64>) -> bool {
        let Some(slots) = self.objects.vtable(start) else { return false };
        let of_vtable = taken_at.and_then(|address| confinement::of_vtable(start, address, self.analysis));
        let mut unconfined = Vec::new();
        for (offset, function) in slots {
            match function {
                Target::Address(supertrait) if !self.analysis.executable.is_code(supertrait) => {
                    self.worklist.push(Referent::Data(supertrait));
                }
                _ => {
                    let confinement =
                        of_vtable.or_else(|| confinement::of_function(function, taken_at, self.analysis));
                    self.pointees.insert(Pointee { function, place: Place::Slot(offset), confinement });
                    unconfined.extend(confinement.is_none().then_some(function));
                    self.worklist.push(Referent::Function(function));
                }
            }
        }
        for function in signatures::plain_pointers(unconfined, self.analysis) {
            self.pointees.insert(Pointee { function, place: Place::Anywhere, confinement: None });
        }
        self.worklist.extend(self.analysis.siblings().of(start).map(Referent::Data));
        true
    }

    /// An address may be that of a static's end, as an iterator's last pointer is.
    fn read_static_before(&mut self, address: u64) -> Result<(), Gap> {
        self.objects.static_before(address).map_or(Ok(()), |extent| self.read_data(extent))
    }

    fn read_data(&mut self, extent: Range<u64>) -> Result<(), Gap> {
        if !self.extents_read.insert(extent.clone()) {
            return Ok(());
        }
        let objects = Rc::clone(&self.objects);
        for (word, target) in objects.pointers_in(extent) {
            match target.ok_or(Gap::UnlistedPointers)? {
                Target::Address(data) if !self.analysis.executable.is_code(data) => {
                    self.worklist.push(Referent::Data(data));
                }
                function => {
                    self.add_pointer(function, None)?;
                    // This may be a vtable that was not recognised.
                    if objects.may_be_destructor(word) {
                        self.pointees.insert(Pointee { function, place: Place::Slot(0), confinement: None });
                    }
                }
            }
        }
        Ok(())
    }

    fn add_pointer(&mut self, function: Target, taken_at: Option<u64>) -> Result<(), Gap> {
        // The address of a label, as in C's computed `goto`.
        if let Target::Address(address) = function
            && self.analysis.executable.function_at(address).is_some_and(|extent| extent.start != address)
        {
            return Err(self.unreadable(address));
        }
        let confinement = confinement::of_function(function, taken_at, self.analysis);
        self.pointees.insert(Pointee { function, place: Place::Anywhere, confinement });
        self.worklist.push(Referent::Function(function));
        Ok(())
    }
}
