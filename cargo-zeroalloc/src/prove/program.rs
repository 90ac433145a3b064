//! A harness binary as the analysis sees it: for each function, its paths, and how they can end.

use super::known::{self, Role};
use crate::binary::{self, Argument, Arguments, Binary, Body, Call, Callee, End, Target};
use crate::report::Code;
use crate::sites::{self, Image};
use crate::suite::PackageFolders;
use crate::support::files;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

/// One level of a call's inlining.
pub struct Frame {
    pub function: String,
    pub paths: Vec<String>,
    pub code: Code,
}

impl Frame {
    /// Whether its call of `fmt::write` passes a writer of a type that it knows, or that of its `Formatter`.
    pub fn supplies_a_known_writer(&self) -> bool {
        self.code == Code::Std && known::wraps_formatting(&self.paths)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    MayReturn,
    /// Every path ends in a panic or an abort.
    Doomed,
    /// No path returns, and some go on for ever or end in a way that is not known.
    Diverges,
}

pub struct Function {
    pub body: Body,
    /// The blocks from which every path ends in a panic or an abort.
    pub doomed: BTreeSet<u64>,
    pub fate: Fate,
}

pub struct Program {
    pub binary: Rc<Binary>,
    pub image: Rc<Image>,
    frames: HashMap<u64, Rc<[Frame]>>,
    roles: HashMap<u64, Option<Role>>,
    /// `None` while it is being explored.
    functions: HashMap<(u64, Arguments), Option<Rc<Function>>>,
    packages: PackageFolders,
}

impl Program {
    pub fn new(binary: Binary, image: Rc<Image>, packages: PackageFolders) -> Self {
        Self {
            binary: Rc::new(binary),
            image,
            frames: HashMap::new(),
            roles: HashMap::new(),
            functions: HashMap::new(),
            packages,
        }
    }

    /// Innermost first, and never empty.
    pub fn frames(&mut self, address: u64) -> Rc<[Frame]> {
        let Self { frames, image, packages, .. } = self;
        let describe = |symbol: sites::Symbol| {
            let function = symbol.function.unwrap_or_default();
            let code = symbol
                .file
                .map_or(Code::Native, |file| sites::code_of(&files::normalise(Path::new(&file)), packages));
            Frame { paths: sites::spellings(&function), function, code }
        };
        Rc::clone(
            frames
                .entry(address)
                .or_insert_with(|| image.resolve(address).into_iter().map(describe).collect()),
        )
    }

    /// What a call does without a look inside, if that is known.
    pub fn role(&mut self, target: Target, arguments: &Arguments) -> Option<Role> {
        let address = match (target, arguments[0]) {
            (Target::Import(index), Argument::Number(number)) if self.binary.import(index) == "syscall" => {
                return known::system_call(number);
            }
            (Target::Import(index), _) => return known::c_function(self.binary.import(index)),
            (Target::Address(address), _) => address,
        };
        if !self.roles.contains_key(&address) {
            let role = self.role_of_function(address);
            self.roles.insert(address, role);
        }
        self.roles[&address]
    }

    /// A name alone makes nothing harmless and nothing a panic: a user's function can have any name.
    fn role_of_function(&mut self, address: u64) -> Option<Role> {
        self.binary.function_at(address).filter(|function| function.start == address)?;
        let names = self.image.names_at(address);
        let allocates = |name: &String| {
            [known::allocator_shim(name), known::c_function(name)].contains(&Some(Role::Allocates))
        };
        if names.iter().any(allocates) {
            return Some(Role::Allocates);
        }
        let frames = self.frames(address);
        let Frame { function, paths, code } = frames.last()?;
        match code {
            _ if known::allocator_shim(function).is_some() => known::allocator_shim(function),
            _ if known::is_harness_exit(paths) => Some(Role::Aborts),
            Code::Std => known::std_function(paths),
            _ => None,
        }
    }

    /// Nothing while the function is being explored, as in recursion.
    pub fn function(&mut self, entry: u64, arguments: Arguments) -> Option<Rc<Function>> {
        if let Some(known) = self.functions.get(&(entry, arguments)) {
            return known.clone();
        }
        self.functions.insert((entry, arguments), None);
        let binary = Rc::clone(&self.binary);
        let body = binary::explore(&binary, entry, &arguments, &mut |call| {
            self.fates(call).is_none_or(|fates| fates.contains(&Fate::MayReturn))
        });
        let doomed = self.doomed_blocks(&body);
        let mut returns = |end: &End| match end {
            End::Call(call) if call.return_address.is_none() => {
                self.fates(call).is_none_or(|fates| fates.contains(&Fate::MayReturn))
            }
            end => matches!(end, End::Return | End::Unreadable(_)),
        };
        let fate = match body.values().any(|block| returns(&block.end)) {
            true => Fate::MayReturn,
            false if doomed.contains(&entry) => Fate::Doomed,
            false => Fate::Diverges,
        };
        let function = Rc::new(Function { body, doomed, fate });
        self.functions.insert((entry, arguments), Some(Rc::clone(&function)));
        Some(function)
    }

    /// One for each function that the call can reach, if all are known.
    fn fates(&mut self, call: &Call) -> Option<Vec<Fate>> {
        let Callee::OneOf(targets) = &call.callee else { return None };
        let fate = |&target: &Target| match (self.role(target, &call.arguments), target) {
            (Some(Role::Panics | Role::Aborts), _) => Some(Fate::Doomed),
            (Some(Role::Allocates | Role::Harmless), _) => Some(Fate::MayReturn),
            (None, Target::Address(address)) => Some(self.function(address, Arguments::default())?.fate),
            (None, Target::Import(_)) => None,
        };
        targets.iter().map(fate).collect()
    }

    /// The least such set, so that no loop is in it: `loop { v.push(1) }` can leave only by a panic too.
    fn doomed_blocks(&mut self, body: &Body) -> BTreeSet<u64> {
        // For each block that can be doomed, the blocks that must be doomed first.
        let mut conditions = Vec::new();
        for (&start, block) in body.iter().rev() {
            let (is_eligible, catch) = match &block.end {
                End::Trap => (true, None),
                End::Branch | End::SystemCall { .. } => (!block.next.is_empty(), None),
                End::Return | End::Unreadable(_) => (false, None),
                // What follows a call that is not known may be only the next thing in the file.
                End::Call(call) => {
                    let ends_there = |fate: &Fate| {
                        *fate == Fate::Doomed || *fate == Fate::MayReturn && !block.next.is_empty()
                    };
                    (self.fates(call).is_some_and(|fates| fates.iter().all(ends_there)), call.catch)
                }
            };
            conditions.extend(
                is_eligible.then(|| (start, Vec::from_iter(block.next.iter().copied().chain(catch)))),
            );
        }
        let mut doomed = BTreeSet::new();
        loop {
            let before = doomed.len();
            conditions.retain(|(start, needs)| {
                !(needs.iter().all(|need| doomed.contains(need)) && doomed.insert(*start))
            });
            if doomed.len() == before {
                return doomed;
            }
        }
    }
}
