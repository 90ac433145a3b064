//! The shortest call chain to each place where written code leads to a finding.

use super::graph::{Finding, Graph, To};
use crate::report::Code;
use std::collections::{HashSet, VecDeque};

pub struct Chain {
    /// Of the calling instructions, innermost first.
    pub addresses: Vec<u64>,
    pub finding: Finding,
}

/// An edge, by its node and its index there.
type Step = (usize, usize);

/// `code_at` gives whose code each frame of an instruction is.
///
/// Many lines share one `grow_one`, so a chain for each finding would name only the first of them.
/// Instead, each call in the user's code gets a chain to the nearest finding of each kind that it
/// reaches without passing through more of that code. So does each call in a dependency.
pub fn all(graph: &Graph, mut code_at: impl FnMut(u64) -> Vec<Code>) -> Vec<Chain> {
    let codes: Vec<Vec<_>> =
        graph.edges.iter().map(|edges| edges.iter().map(|edge| code_at(edge.address)).collect()).collect();
    let from_root = steps_from_root(graph);
    let mut chains = Vec::new();
    for written in [&[Code::Own, Code::Entry][..], &[Code::Own, Code::Entry, Code::Dependency]] {
        let is_written =
            |(node, index): Step| node == 0 || codes[node][index].iter().any(|code| written.contains(code));
        let steps = graph
            .edges
            .iter()
            .enumerate()
            .flat_map(|(node, edges)| (0..edges.len()).map(move |index| (node, index)));
        for step in steps.filter(|&step| is_written(step)) {
            let above: Vec<_> =
                std::iter::successors(from_root[step.0], |&(node, _)| from_root[node]).collect();
            for (below, finding) in nearest_findings(graph, step, is_written) {
                let addresses =
                    below.iter().rev().chain(&above).map(|&(node, index)| graph.edges[node][index].address);
                chains.push(Chain { addresses: addresses.collect(), finding });
            }
        }
    }
    chains.sort_by_key(|chain| chain.addresses.len());
    chains
}

/// For each node but the root, the last step of a shortest way to it.
fn steps_from_root(graph: &Graph) -> Vec<Option<Step>> {
    let mut steps = vec![None; graph.edges.len()];
    let mut pending = VecDeque::from([0]);
    while let Some(node) = pending.pop_front() {
        for (index, edge) in graph.edges[node].iter().enumerate() {
            if let To::Node(next @ 1..) = edge.to
                && steps[next].is_none()
            {
                steps[next] = Some((node, index));
                pending.push_back(next);
            }
        }
    }
    steps
}

/// Each with the steps to it, from `first` on.
fn nearest_findings(
    graph: &Graph,
    first: Step,
    is_written: impl Fn(Step) -> bool,
) -> Vec<(Vec<Step>, Finding)> {
    let (mut found, mut seen) = (Vec::<(_, Finding)>::new(), HashSet::new());
    let mut pending = VecDeque::from([vec![first]]);
    while let Some(path) = pending.pop_front() {
        let (node, index) = path[path.len() - 1];
        match &graph.edges[node][index].to {
            To::Finding(finding) if found.iter().all(|(_, earlier)| earlier != finding) => {
                found.push((path, finding.clone()))
            }
            &To::Node(next) if seen.insert(next) => {
                let steps =
                    (0..graph.edges[next].len()).map(|index| (next, index)).filter(|&step| !is_written(step));
                pending.extend(steps.map(|step| [&path[..], &[step]].concat()));
            }
            _ => {}
        }
    }
    found
}
