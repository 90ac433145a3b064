//! Which watched function was seen to run directly inside which. A function is its place in the request.

use std::collections::BTreeSet;

pub struct CallGraph {
    callees: Vec<BTreeSet<usize>>,
}

impl CallGraph {
    pub fn new(functions: usize) -> Self {
        Self { callees: vec![BTreeSet::new(); functions] }
    }

    pub fn add(&mut self, caller: usize, callee: usize) {
        self.callees[caller].insert(callee);
    }

    /// The function, and all that can be reached from it.
    pub fn reach(&self, start: usize) -> Vec<usize> {
        let mut is_reached = vec![false; self.callees.len()];
        is_reached[start] = true;
        let (mut reached, mut next) = (vec![start], 0);
        while let Some(&caller) = reached.get(next) {
            for &callee in &self.callees[caller] {
                if !std::mem::replace(&mut is_reached[callee], true) {
                    reached.push(callee);
                }
            }
            next += 1;
        }
        reached
    }
}
