//! What is known of a harness binary's functions, whichever entry calls them: their paths, and how those end.

use super::linked_allocators;
use super::siblings::Siblings;
use super::signatures::Signatures;
use super::summaries::{self, Summary};
use crate::binary::{
    self, Argument, Arguments, Block, CallSite, ControlFlowGraph, DebugFrame, EscapeReach, Executable, Image,
    Objects, Reference, RegisterSet, Target, Terminator,
};
use crate::report::Code;
use crate::sites;
use crate::suite::{PackageFolders, generated};
use crate::support::files;
use anyhow::Result;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// One level of an instruction's inlining.
pub struct InlineFrame {
    pub function: String,
    /// The spellings of the function.
    pub paths: Vec<String>,
    pub code: Code,
    pub file: Option<PathBuf>,
    pub line: Option<u32>,
    /// It counts bytes.
    pub column: Option<u32>,
}

impl InlineFrame {
    fn new(debug: DebugFrame, packages: &PackageFolders) -> Self {
        let function = debug.function.unwrap_or_default();
        let file = debug.file.map(|file| files::normalise(Path::new(&file)));
        let code = file.as_ref().map_or(Code::Native, |file| sites::code_of(file, packages));
        Self {
            paths: sites::spellings(&function),
            function,
            code,
            file,
            line: debug.line,
            column: debug.column,
        }
    }

    pub fn is_named(&self, function: &str) -> bool {
        generated::without_generated_paths(function) == generated::without_generated_paths(&self.function)
    }

    /// The crate that the function's path, or else that of its type, starts with.
    pub fn crate_name(&self) -> String {
        let plain = self.paths.iter().find(|path| !path.starts_with('<')).unwrap_or(&self.function);
        plain.split("::").next().unwrap_or_default().to_owned()
    }

    /// Whether a generic caller could reach another function here for other types.
    pub fn may_depend_on_types(&self) -> bool {
        let is_trait_method = self.function.contains(" as ") || self.function.contains(" for ");
        is_trait_method || self.function.contains("{closure") || summaries::is_call_shim(&self.paths)
    }

    /// Whether its call of `fmt::write` passes a writer of a type that it knows, or that of its `Formatter`.
    pub fn supplies_a_known_writer(&self) -> bool {
        self.code == Code::Std && summaries::wraps_formatting(&self.paths)
    }
}

/// How a call of a function can end.
#[derive(Clone, Copy, PartialEq)]
pub enum Termination {
    MayReturn,
    /// Every path ends in a panic or an abort.
    AlwaysPanics,
    /// No path returns, and some go on for ever or end in a way that is not known.
    Diverges,
    /// Some path, here or in a callee, transfers control in a way that is not understood. It may come back
    /// to any caller, or do any amount of work and never come back.
    Unreadable,
}

impl Termination {
    pub fn may_return(self) -> bool {
        matches!(self, Self::MayReturn | Self::Unreadable)
    }
}

/// A function, as read for one set of arguments.
pub struct ExploredFunction {
    pub blocks: ControlFlowGraph,
    /// The blocks from which every path ends in a panic or an abort.
    pub panic_only: BTreeSet<u64>,
    pub termination: Termination,
    /// The registers that it may change. Assembly can have a convention of its own.
    clobbered: RegisterSet,
}

impl ExploredFunction {
    /// Whether the program can go on after a panic that reaches this landing pad.
    pub fn catches_at(&self, pad: u64) -> bool {
        !self.panic_only.contains(&pad)
    }
}

/// A binary, with every answer that has been worked out for it.
pub struct Analysis {
    pub executable: Rc<Executable>,
    pub image: Rc<Image>,
    pub signatures: Signatures,
    pub packages: PackageFolders,
    frames: FxHashMap<u64, Rc<[InlineFrame]>>,
    summaries: FxHashMap<u64, Option<Summary>>,
    /// The functions by entry and arguments. One that is being explored is `None`.
    functions: FxHashMap<(u64, Arguments), Option<Rc<ExploredFunction>>>,
    references: FxHashMap<u64, Rc<References>>,
    objects: OnceCell<Rc<Objects>>,
    siblings: OnceCell<Siblings>,
}

/// What each block of a function refers to, by the block's start.
type References = FxHashMap<u64, Vec<Reference>>;

impl Analysis {
    pub fn new(image: Rc<Image>, packages: PackageFolders) -> Result<Self> {
        Ok(Self {
            executable: image.executable()?,
            image,
            signatures: Signatures::default(),
            packages,
            frames: FxHashMap::default(),
            summaries: FxHashMap::default(),
            functions: FxHashMap::default(),
            references: FxHashMap::default(),
            objects: OnceCell::new(),
            siblings: OnceCell::new(),
        })
    }

    /// The function that runs all of an entry's snippets.
    pub fn entry_function(&self, number: usize) -> Option<u64> {
        let [function] = &self.image.symbols().functions_named(&generated::function(number))[..] else {
            return None;
        };
        Some(function.start)
    }

    pub fn objects(&self) -> Rc<Objects> {
        let read = || Rc::new(Objects::new(Rc::clone(&self.executable), self.image.symbols()));
        Rc::clone(self.objects.get_or_init(read))
    }

    pub fn siblings(&self) -> &Siblings {
        self.siblings.get_or_init(|| Siblings::new(&self.objects(), self))
    }

    /// `function` is the one at `entry`, as read for unknown arguments.
    pub fn references(&mut self, entry: u64, function: &ExploredFunction) -> Rc<References> {
        let of_block = |&start| (start, binary::references(&self.executable, &function.blocks, start));
        let read = || Rc::new(function.blocks.keys().map(of_block).collect());
        Rc::clone(self.references.entry(entry).or_insert_with(read))
    }

    /// The frames of an instruction, innermost first. There is always one.
    pub fn frames(&mut self, address: u64) -> Rc<[InlineFrame]> {
        let read = || {
            let frames = self.image.frames_at(address).into_iter();
            frames.map(|frame| InlineFrame::new(frame, &self.packages)).collect()
        };
        Rc::clone(self.frames.entry(address).or_insert_with(read))
    }

    /// The names in a target's symbols. It has several after identical code folding.
    pub fn names_of(&self, target: Target) -> Vec<String> {
        match target {
            Target::Address(address) => self.image.symbols().names_at(address),
            Target::Import(index) => vec![binary::demangle(self.executable.import(index))],
        }
    }

    /// What a call does, if that is known without reading the callee.
    pub fn summary(&mut self, target: Target, arguments: &Arguments) -> Option<Summary> {
        let address = match target {
            Target::Address(address) => address,
            Target::Import(index) => {
                return match (self.executable.import(index), arguments[0]) {
                    ("syscall", Argument::Number(number)) => summaries::system_call(number),
                    (name, _) => summaries::c_function(name),
                };
            }
        };
        if let Some(&summary) = self.summaries.get(&address) {
            return summary;
        }
        let summary = self.summarise(address);
        self.summaries.insert(address, summary);
        summary
    }

    /// The summary of a function in the binary. A name alone makes nothing harmless and nothing a panic,
    /// since a user's function can have any name.
    fn summarise(&mut self, address: u64) -> Option<Summary> {
        if self.executable.function_at(address)?.start != address {
            return None;
        }
        let allocates = |name: &String| {
            [summaries::allocator_shim(name), summaries::c_function(name)].contains(&Some(Summary::Allocates))
        };
        let names = self.names_of(Target::Address(address));
        if names.iter().any(allocates) {
            return Some(Summary::Allocates);
        }
        let frames = self.frames(address);
        let InlineFrame { function, paths, code, .. } = frames.last()?;
        if let Some(summary) = summaries::allocator_shim(function) {
            Some(summary)
        } else if summaries::is_harness_exit(paths) {
            Some(Summary::Aborts)
        } else if summaries::opens_or_closes_window(paths) {
            Some(Summary::Harmless)
        } else if *code == Code::Std && summaries::starts_panic(paths) {
            Some(Summary::Panics)
        } else if *code == Code::Native {
            names.iter().find_map(|name| linked_allocators::summary(name))
        } else {
            None
        }
    }

    /// The function at `entry`, or nothing while it is still being explored, as in recursion.
    pub fn function(&mut self, entry: u64, arguments: Arguments) -> Option<Rc<ExploredFunction>> {
        if let Some(function) = self.functions.get(&(entry, arguments)) {
            return function.clone();
        }
        self.functions.insert((entry, arguments), None);
        let blocks = self.explore(entry, &arguments);
        let panic_only = self.panic_only_blocks(&blocks);
        let termination = if blocks.values().any(|block| self.leads_to_unreadable_code(block)) {
            Termination::Unreadable
        } else if blocks.values().any(|block| self.may_leave_by(block)) {
            Termination::MayReturn
        } else if panic_only.contains(&entry) {
            Termination::AlwaysPanics
        } else {
            Termination::Diverges
        };
        let mut clobbered = RegisterSet::default();
        for block in blocks.values() {
            clobbered = clobbered.union(block.clobbered);
            match &block.terminator {
                Terminator::Call(call) if call.is_tail_call() => {
                    clobbered = clobbered.union(self.clobbered_by(call))
                }
                Terminator::Unreadable(_) => clobbered = clobbered.union(binary::conventional_clobbers()),
                _ => {}
            }
        }
        let function = Rc::new(ExploredFunction { blocks, panic_only, termination, clobbered });
        self.functions.insert((entry, arguments), Some(Rc::clone(&function)));
        Some(function)
    }

    /// Reads a function's blocks. The standard library never steps back from a field of a local variable to
    /// its neighbours, so a function keeps its spills across calls if only that library's code calls in it.
    fn explore(&mut self, entry: u64, arguments: &Arguments) -> ControlFlowGraph {
        if self.is_std_at(entry) {
            let blocks = self.explore_with(entry, arguments, EscapeReach::Upwards);
            if blocks.values().filter_map(Block::call).all(|call| self.is_std_at(call.address)) {
                return blocks;
            }
        }
        self.explore_with(entry, arguments, EscapeReach::WholeFrame)
    }

    fn explore_with(&mut self, entry: u64, arguments: &Arguments, reach: EscapeReach) -> ControlFlowGraph {
        let executable = Rc::clone(&self.executable);
        let mut after_call = |call: &CallSite| self.may_return(call).then(|| self.clobbered_by(call));
        binary::explore_in_context(&executable, entry, arguments, reach, &mut after_call)
    }

    fn is_std_at(&mut self, address: u64) -> bool {
        self.frames(address).iter().all(|frame| frame.code == Code::Std)
    }

    fn may_return(&mut self, call: &CallSite) -> bool {
        self.terminations(call).is_none_or(|ends| ends.into_iter().any(Termination::may_return))
    }

    /// The registers that a call may change. A callee that is not read keeps to the convention.
    fn clobbered_by(&mut self, call: &CallSite) -> RegisterSet {
        let callees = self.explored_callees(call);
        let are_all_read = !callees.is_empty() && callees.len() == call.targets().len();
        let of_unread = if are_all_read { RegisterSet::default() } else { binary::conventional_clobbers() };
        callees.iter().fold(of_unread, |all, callee| all.union(callee.clobbered))
    }

    fn leads_to_unreadable_code(&mut self, block: &Block) -> bool {
        match &block.terminator {
            Terminator::Call(call) => {
                self.explored_callees(call).iter().any(|callee| callee.termination == Termination::Unreadable)
            }
            terminator => matches!(terminator, Terminator::Unreadable(_)),
        }
    }

    /// The targets of a call whose machine code has to be read.
    fn explored_callees(&mut self, call: &CallSite) -> Vec<Rc<ExploredFunction>> {
        let explored = |&target: &Target| match self.summary(target, &call.arguments) {
            Some(_) => None,
            None => self.function(target.address()?, Arguments::default()),
        };
        call.targets().iter().filter_map(explored).collect()
    }

    /// Whether control may go from this block back to its function's caller.
    fn may_leave_by(&mut self, block: &Block) -> bool {
        match &block.terminator {
            Terminator::Call(call) => call.is_tail_call() && self.may_return(call),
            Terminator::Return | Terminator::Unreadable(_) => true,
            Terminator::Branch | Terminator::Trap | Terminator::SystemCall { .. } => false,
        }
    }

    /// How each function that the call can reach ends, if all are known.
    fn terminations(&mut self, call: &CallSite) -> Option<Vec<Termination>> {
        if call.targets().is_empty() {
            return None;
        }
        let termination = |&target: &Target| match self.summary(target, &call.arguments) {
            Some(Summary::Panics | Summary::Aborts) => Some(Termination::AlwaysPanics),
            Some(Summary::Allocates | Summary::Frees | Summary::Harmless) => Some(Termination::MayReturn),
            None => Some(self.function(target.address()?, Arguments::default())?.termination),
        };
        call.targets().iter().map(termination).collect()
    }

    /// The blocks from which every path ends in a panic or an abort.
    ///
    /// This is the least fixpoint, so that no loop is in it: `loop { v.push(1) }` can leave only by a
    /// panic too.
    fn panic_only_blocks(&mut self, blocks: &ControlFlowGraph) -> BTreeSet<u64> {
        // Successors mostly come later, so going backwards takes few rounds.
        let mut candidates: Vec<_> = blocks.iter().rev().collect();
        candidates.retain(|(_, block)| self.goes_only_to_successors(block));
        let mut panic_only = BTreeSet::new();
        loop {
            let before = panic_only.len();
            for &(&start, block) in &candidates {
                let landing_pad = block.call().and_then(|call| call.landing_pad);
                if block.next.iter().chain(&landing_pad).all(|next| panic_only.contains(next)) {
                    panic_only.insert(start);
                }
            }
            if panic_only.len() == before {
                return panic_only;
            }
            candidates.retain(|(start, _)| !panic_only.contains(start));
        }
    }

    /// Whether a block either panics or goes on to one of its successors.
    fn goes_only_to_successors(&mut self, block: &Block) -> bool {
        match &block.terminator {
            Terminator::Trap => true,
            Terminator::Branch | Terminator::SystemCall { .. } => !block.next.is_empty(),
            Terminator::Return | Terminator::Unreadable(_) => false,
            Terminator::Call(call) => {
                // What follows a call that is not known may be only the next thing in the file.
                let Some(ends) = self.terminations(call) else { return false };
                ends.iter().all(|end| match end {
                    Termination::AlwaysPanics => true,
                    Termination::MayReturn => !block.next.is_empty(),
                    Termination::Diverges | Termination::Unreadable => false,
                })
            }
        }
    }
}
