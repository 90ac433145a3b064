//! Sums the recordings of all processes, one at a time.

use super::call_graph::CallGraph;
use crate::compile::functions::Function;
use crate::report::scan::CallFigures;
use crate::runner::Recording;
use anyhow::{Result, ensure};
use std::collections::HashMap;
use zeroalloc_harness::protocol::{Ending, Nested, Record};

pub struct Tallies {
    /// In the order of the request.
    pub figures: Vec<CallFigures>,
    pub graph: CallGraph,
    index_of_id: HashMap<u64, usize>,
}

impl Tallies {
    pub fn new(functions: &[&Function]) -> Self {
        Self {
            figures: vec![CallFigures::default(); functions.len()],
            graph: CallGraph::new(functions.len()),
            index_of_id: functions.iter().enumerate().map(|(index, function)| (function.id, index)).collect(),
        }
    }

    pub fn add(&mut self, recording: &Recording) -> Result<()> {
        ensure!(
            recording.counts.len() >= self.figures.len(),
            "a process watched other functions than it was asked"
        );
        let mut panics = HashMap::<usize, u64>::new();
        recording.replay(|record| match record {
            Record::Ended(ended) if ended.ending == Ending::Panicked => {
                *panics.entry(ended.watch as usize).or_default() += 1;
            }
            Record::Nested(Nested { inner, outer: Some(outer) }) => {
                if let (Some(&caller), Some(&callee)) =
                    (self.index_of_id.get(&outer), self.index_of_id.get(&inner))
                {
                    self.graph.add(caller, callee);
                }
            }
            _ => {}
        })?;
        for (index, (figures, counts)) in self.figures.iter_mut().zip(&recording.counts).enumerate() {
            if counts.begun == 0 {
                continue;
            }
            let panicked = panics.get(&index).copied().unwrap_or(0);
            figures.calls += counts.ended.saturating_sub(panicked);
            figures.panicked_calls += panicked;
            figures.unfinished_calls += counts.begun.saturating_sub(counts.ended);
            figures.allocating_calls += counts.allocating_calls;
            figures.allocs += counts.total.allocs;
            figures.max_allocs = figures.max_allocs.max(counts.max.allocs);
            // A request that fails counts too, and may be for nearly all the address space.
            figures.bytes = figures.bytes.saturating_add(counts.total.bytes);
        }
        Ok(())
    }
}
