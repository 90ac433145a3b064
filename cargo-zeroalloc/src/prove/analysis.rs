//! What is known of a harness binary's functions, whichever entry calls them: their paths, and how those end.

use super::linked_allocators;
use super::summaries::{self, Summary};
use crate::binary::{
    self, Argument, Arguments, Block, CallSite, ControlFlowGraph, DebugFrame, Executable, Image, Target,
    Terminator,
};
use crate::report::Code;
use crate::sites;
use crate::suite::PackageFolders;
use crate::support::files;
use anyhow::Result;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

/// One level of an instruction's inlining.
pub struct InlineFrame {
    pub function: String,
    /// The spellings of the function.
    pub paths: Vec<String>,
    pub code: Code,
}

impl InlineFrame {
    fn new(debug: DebugFrame, packages: &PackageFolders) -> Self {
        let function = debug.function.unwrap_or_default();
        let code = match debug.file {
            Some(file) => sites::code_of(&files::normalise(Path::new(&file)), packages),
            None => Code::Native,
        };
        Self { paths: sites::spellings(&function), function, code }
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
}

/// A function, as read for one set of arguments.
pub struct ExploredFunction {
    pub blocks: ControlFlowGraph,
    /// The blocks from which every path ends in a panic or an abort.
    pub panic_only: BTreeSet<u64>,
    pub termination: Termination,
}

/// A binary, with every answer that has been worked out for it.
pub struct Analysis {
    pub executable: Rc<Executable>,
    pub image: Rc<Image>,
    packages: PackageFolders,
    frames: HashMap<u64, Rc<[InlineFrame]>>,
    summaries: HashMap<u64, Option<Summary>>,
    /// The functions by entry and arguments. One that is being explored is `None`.
    functions: HashMap<(u64, Arguments), Option<Rc<ExploredFunction>>>,
}

impl Analysis {
    pub fn new(image: Rc<Image>, packages: PackageFolders) -> Result<Self> {
        Ok(Self {
            executable: image.executable()?,
            image,
            packages,
            frames: HashMap::new(),
            summaries: HashMap::new(),
            functions: HashMap::new(),
        })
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
        let InlineFrame { function, paths, code } = frames.last()?;
        if let Some(summary) = summaries::allocator_shim(function) {
            Some(summary)
        } else if summaries::is_harness_exit(paths) {
            Some(Summary::Aborts)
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
        let executable = Rc::clone(&self.executable);
        let blocks = binary::explore(&executable, entry, &arguments, &mut |call| self.may_return(call));
        let panic_only = self.panic_only_blocks(&blocks);
        let termination = if blocks.values().any(|block| self.may_leave_by(block)) {
            Termination::MayReturn
        } else if panic_only.contains(&entry) {
            Termination::AlwaysPanics
        } else {
            Termination::Diverges
        };
        let function = Rc::new(ExploredFunction { blocks, panic_only, termination });
        self.functions.insert((entry, arguments), Some(Rc::clone(&function)));
        Some(function)
    }

    fn may_return(&mut self, call: &CallSite) -> bool {
        self.terminations(call).is_none_or(|ends| ends.contains(&Termination::MayReturn))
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
            Some(Summary::Allocates | Summary::Harmless) => Some(Termination::MayReturn),
            None => Some(self.function(target.address()?, Arguments::default())?.termination),
        };
        call.targets().iter().map(termination).collect()
    }

    /// The blocks from which every path ends in a panic or an abort.
    ///
    /// This is the least fixpoint, so that no loop is in it: `loop { v.push(1) }` can leave only by a panic too.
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
                    Termination::Diverges => false,
                })
            }
        }
    }
}
