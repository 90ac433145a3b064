//! What the watcher keeps under its lock: the live blocks that matter to some watch, and what the journal
//! already has.

use super::journal::Journal;
use crate::protocol::{Former, Module, Nested, Record};
use crate::recorder::ledger::{WordMap, CUT_STACK_FRAMES, MOST_WHOLE_STACKS};
use std::io;
use std::path::Path;

/// A live block. Its sets have one bit for each watch.
#[derive(Clone, Copy)]
pub(in crate::recorder) struct Block {
    pub(super) number: u64,
    pub(super) size: u64,
    /// The watches whose calls allocated or resized it.
    pub(super) owners: u64,
    /// The watches that had begun no measured call when it was allocated.
    pub(super) later_watches: u64,
    /// The stack that allocated it, where births are followed.
    pub(super) birth: Option<u64>,
}

impl Block {
    /// What the block is to the watch with this bit.
    pub(super) fn to(block: Option<Self>, watch: u64) -> Former {
        match block {
            Some(block) if block.owners & watch != 0 => Former::Owned(block.number),
            Some(block) if block.later_watches & watch != 0 => Former::Setup(block.size),
            _ => Former::Unknown,
        }
    }
}

pub(super) struct Blocks {
    pub journal: Journal,
    /// By address.
    live: WordMap<usize, Block>,
    numbered: u64,
    needs_every_frame: bool,
    stacks: WordMap<Vec<u64>, u64>,
    modules: Vec<Module>,
    nestings: WordMap<Nested, ()>,
}

impl Blocks {
    pub(super) fn new(folder: &Path, needs_every_frame: bool) -> Self {
        Self {
            journal: Journal::new(folder),
            live: WordMap::default(),
            numbered: 0,
            needs_every_frame,
            stacks: WordMap::default(),
            modules: Vec::new(),
            nestings: WordMap::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub(super) fn take(&mut self, address: usize) -> Option<Block> {
        self.live.remove(&address)
    }

    pub(super) fn keep(&mut self, address: usize, block: Block) {
        if block.owners | block.later_watches != 0 || block.birth.is_some() {
            self.live.insert(address, block);
        }
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.numbered += 1;
        self.numbered
    }

    pub(super) fn nested(&mut self, nested: Nested) -> io::Result<()> {
        match self.nestings.insert(nested, ()) {
            Some(()) => Ok(()),
            None => self.journal.append(&Record::Nested(nested)),
        }
    }

    /// The stack's number in the journal, if it is there.
    pub(super) fn find_stack(&self, stack: &[u64]) -> Option<u64> {
        self.stacks.get(stack).or_else(|| self.stacks.get(self.kept_part(stack))).copied()
    }

    /// Adds a stack, unless another thread just has. `modules` are those that are loaded now.
    pub(super) fn add_stack(&mut self, stack: &[u64], modules: Vec<Module>) -> io::Result<u64> {
        if let Some(number) = self.find_stack(stack) {
            return Ok(number);
        }
        if modules != self.modules {
            self.journal.append(&Record::Modules(modules.clone()))?;
            self.modules = modules;
        }
        let (kept, number) = (self.kept_part(stack).to_vec(), self.stacks.len() as u64);
        self.journal.append(&Record::Stack(kept.clone()))?;
        self.stacks.insert(kept, number);
        Ok(number)
    }

    fn kept_part<'a>(&self, stack: &'a [u64]) -> &'a [u64] {
        if self.needs_every_frame || self.stacks.len() < MOST_WHOLE_STACKS {
            return stack;
        }
        &stack[..stack.len().min(CUT_STACK_FRAMES)]
    }
}
