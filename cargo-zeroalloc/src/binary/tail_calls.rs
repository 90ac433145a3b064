//! Finds the frames that tail calls left out of a stack, by reading the machine code.

use super::arch::aarch64;
use super::{Arguments, Block, CallSite, Executable, Target, explore};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

const LONGEST_CHAIN: usize = 4;

/// A jump whose function is missing from a stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TailCall {
    pub address: u64,
    /// False where the function has several jumps that fit, and `address` is only one of them.
    pub is_certain: bool,
}

pub(super) struct TailCallSearch {
    executable: Rc<Executable>,
    read_calls: fn(&Executable, u64) -> Vec<CallSite>,
    /// Each explored function's calls, by its start.
    calls: HashMap<u64, Rc<[CallSite]>>,
}

impl TailCallSearch {
    pub fn new(executable: Rc<Executable>) -> Self {
        let read_calls = |executable: &Executable, function| {
            let blocks = explore(executable, function, &Arguments::default(), &mut |_| true);
            blocks.values().filter_map(Block::call).cloned().collect()
        };
        Self { executable, read_calls, calls: HashMap::new() }
    }

    pub fn for_aarch64(executable: Rc<Executable>) -> Self {
        Self { read_calls: aarch64::calls_in, ..Self::new(executable) }
    }

    /// See [`Image::tail_calls_between`](super::Image::tail_calls_between). Where the jumps could have gone
    /// through different functions, none is named.
    pub fn between(&mut self, return_address: u64, inner: Option<u64>) -> Vec<TailCall> {
        let executable = Rc::clone(&self.executable);
        let function_of = |address: &u64| executable.function_at(*address).map(|extent| extent.start);
        let goal = inner.as_ref().and_then(function_of);
        if inner.is_some() && goal.is_none() {
            return Vec::new();
        }
        let Some(caller) = function_of(&(return_address - 1)) else { return Vec::new() };
        let mut chains = BTreeSet::new();
        for call in self.calls_in(caller).iter().filter(|call| call.return_address == Some(return_address)) {
            chains.extend(self.chains(call.targets(), goal, LONGEST_CHAIN));
        }

        let Some(first) = chains.pop_first() else { return Vec::new() };
        if chains.iter().any(|other| !other.iter().map(function_of).eq(first.iter().map(function_of))) {
            return Vec::new();
        }
        let tail_call = |(index, &address)| TailCall {
            address,
            is_certain: chains.iter().all(|other: &Vec<u64>| other.get(index) == Some(&address)),
        };
        first.iter().enumerate().map(tail_call).collect()
    }

    /// Whether the instruction around this address calls a function that the machine code does not name.
    pub fn is_indirect_call(&mut self, address: u64) -> bool {
        let Some(caller) = self.executable.function_at(address).map(|extent| extent.start) else {
            return false;
        };
        let is_here = |call: &&CallSite| (call.address..call.return_address.unwrap_or(0)).contains(&address);
        self.calls_in(caller).iter().filter(is_here).any(|call| call.targets().is_empty())
    }

    /// Every way from the targets to the goal in at most `room` jumps, each innermost first.
    fn chains(&mut self, targets: &[Target], goal: Option<u64>, room: usize) -> BTreeSet<Vec<u64>> {
        let mut chains = BTreeSet::new();
        for target in targets {
            if target.address() == goal {
                chains.insert(Vec::new());
            } else if let Some(start) = target.address()
                && room > 0
            {
                for jump in self.calls_in(start).iter().filter(|call| call.is_tail_call()) {
                    for mut chain in self.chains(jump.targets(), goal, room - 1) {
                        chain.push(jump.address);
                        chains.insert(chain);
                    }
                }
            }
        }
        chains
    }

    fn calls_in(&mut self, function: u64) -> Rc<[CallSite]> {
        let read = || (self.read_calls)(&self.executable, function).into();
        Rc::clone(self.calls.entry(function).or_insert_with(read))
    }
}
