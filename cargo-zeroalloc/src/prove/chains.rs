//! The shortest call chain to each place where written code leads to a finding.

use super::analysis::Analysis;
use super::call_graph::{CallGraph, Destination, Edge};
use super::finding::Finding;
use crate::report::Code;
use std::collections::{HashMap, HashSet, VecDeque};

const ROOT: usize = 0;

#[derive(PartialEq, Eq, Hash)]
pub struct Chain {
    /// The addresses of the calling instructions, innermost first.
    pub addresses: Vec<u64>,
    pub finding: Finding,
}

/// The chains to list, shortest first.
///
/// Many lines share one `grow_one`, so a chain for each finding would name only the first of them.
/// Instead, each call in the user's code gets a chain to the nearest finding of each kind that it
/// reaches without passing through more of that code. So does each call in a dependency.
pub fn all(graph: &CallGraph, analysis: &mut Analysis) -> Vec<Chain> {
    let edges = || graph.edges.iter().flatten();
    let addresses = edges().map(|edge| edge.instruction.address);
    let frames: HashMap<_, _> = addresses.map(|address| (address, analysis.frames(address))).collect();
    let parents = shortest_path_tree(graph);
    let mut chains = Vec::new();
    for written in [&[Code::Own, Code::Entry][..], &[Code::Own, Code::Entry, Code::Dependency]] {
        let is_written = |Edge { instruction, .. }: &Edge| {
            instruction.node == ROOT
                || frames[&instruction.address].iter().any(|frame| written.contains(&frame.code))
        };
        for edge in edges().filter(|edge| is_written(edge)) {
            let parent = |edge: &&Edge| parents[edge.instruction.node];
            let above: Vec<_> = std::iter::successors(parent(&edge), parent).collect();
            for mut chain in nearest_findings(graph, edge, is_written) {
                chain.addresses.extend(above.iter().map(|edge| edge.instruction.address));
                chains.push(chain);
            }
        }
    }
    chains.sort_by_key(|chain| chain.addresses.len());
    chains
}

/// For each node but the root, the last edge of a shortest path to it.
fn shortest_path_tree(graph: &CallGraph) -> Vec<Option<&Edge>> {
    let mut parents = vec![None; graph.edges.len()];
    let mut queue = VecDeque::from([ROOT]);
    while let Some(node) = queue.pop_front() {
        for edge in &graph.edges[node] {
            if let Destination::Node(next) = edge.to
                && next != ROOT
                && parents[next].is_none()
            {
                parents[next] = Some(edge);
                queue.push_back(next);
            }
        }
    }
    parents
}

/// A breadth-first search from one edge, for a chain to each different finding. It stops at written code.
fn nearest_findings(graph: &CallGraph, first: &Edge, is_written: impl Fn(&Edge) -> bool) -> Vec<Chain> {
    let (mut chains, mut seen) = (Vec::<Chain>::new(), HashSet::new());
    let mut queue = VecDeque::from([(first, Vec::new())]);
    while let Some((edge, mut addresses)) = queue.pop_front() {
        addresses.insert(0, edge.instruction.address);
        match &edge.to {
            Destination::Finding(finding) if chains.iter().all(|chain| chain.finding != *finding) => {
                chains.push(Chain { addresses, finding: finding.clone() });
            }
            &Destination::Node(node) if seen.insert(node) => {
                let onward = graph.edges[node].iter().filter(|edge| !is_written(edge));
                queue.extend(onward.map(|edge| (edge, addresses.clone())));
            }
            _ => {}
        }
    }
    chains
}
