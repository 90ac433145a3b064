//! Finds the frames that tail calls left out of a stack, by reading the machine code.

use crate::binary::{self, Binary, Callee, Target};
use std::collections::{BTreeSet, HashMap};

const LONGEST_CHAIN: usize = 4;

/// A call or jump, and where it is known to lead.
struct Transfer {
    address: u64,
    return_address: Option<u64>,
    targets: Vec<Target>,
}

/// A frame that is missing. If its function has several jumps that fit, `address` is only one of them.
#[derive(Clone, Copy)]
pub struct Jump {
    pub address: u64,
    pub is_certain: bool,
}

pub struct TailCalls {
    binary: Binary,
    /// By the start of their function.
    transfers: HashMap<u64, Vec<Transfer>>,
}

impl TailCalls {
    pub fn new(binary: Binary) -> Self {
        Self { binary, transfers: HashMap::new() }
    }

    /// The jumps between the call that returns to `return_address` and the function that holds
    /// `inner`, innermost first. Without `inner`, that function is in another file.
    pub fn between(&mut self, return_address: u64, inner: Option<u64>) -> Vec<Jump> {
        let inner = match inner.map(|address| self.binary.function_at(address)) {
            Some(None) => return Vec::new(),
            function => function.flatten().map(|function| function.start),
        };
        let Some(caller) = self.binary.function_at(return_address - 1) else { return Vec::new() };
        let calls =
            self.transfers_of(caller.start).iter().filter(|call| call.return_address == Some(return_address));
        let targets: BTreeSet<_> = calls.flat_map(|call| call.targets.clone()).collect();
        let mut chains = self.chains(&Vec::from_iter(targets), inner, LONGEST_CHAIN).into_iter();
        let first = chains.next().unwrap_or_default();
        let mut jumps: Vec<_> = first.iter().map(|&address| Jump { address, is_certain: true }).collect();
        let function = |address: &u64| self.binary.function_at(*address);
        for other in chains {
            if !other.iter().map(function).eq(first.iter().map(function)) {
                return Vec::new();
            }
            jumps
                .iter_mut()
                .zip(other)
                .for_each(|(jump, address)| jump.is_certain &= jump.address == address);
        }
        jumps
    }

    fn chains(&mut self, targets: &[Target], inner: Option<u64>, room: usize) -> BTreeSet<Vec<u64>> {
        let mut chains = BTreeSet::new();
        for &target in targets {
            match target {
                Target::Import(_) if inner.is_none() => drop(chains.insert(Vec::new())),
                Target::Address(start) if Some(start) == inner => drop(chains.insert(Vec::new())),
                Target::Address(start) if room > 0 => {
                    let jumps = self.transfers_of(start).iter().filter(|jump| jump.return_address.is_none());
                    for (address, targets) in
                        jumps.map(|jump| (jump.address, jump.targets.clone())).collect::<Vec<_>>()
                    {
                        chains.extend(
                            self.chains(&targets, inner, room - 1)
                                .into_iter()
                                .map(|chain| [chain, vec![address]].concat()),
                        );
                    }
                }
                _ => {}
            }
        }
        chains
    }

    fn transfers_of(&mut self, function: u64) -> &[Transfer] {
        self.transfers.entry(function).or_insert_with(|| {
            let body = binary::explore(&self.binary, function, &Default::default(), &mut |_| true);
            let known = |call: &binary::Call| match &call.callee {
                Callee::OneOf(targets) => Some(Transfer {
                    address: call.address,
                    return_address: call.return_address,
                    targets: targets.clone(),
                }),
                _ => None,
            };
            binary::calls(&body).filter_map(known).collect()
        })
    }
}
