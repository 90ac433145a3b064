//! The shortest call chain to each place where written code leads to a finding.

use super::analysis::Analysis;
use super::call_graph::{self, CallGraph, Destination, Edge};
use super::finding::{Finding, Obstacle};
use crate::report::Code;
use crate::suite::generated;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

const ROOT: usize = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Chain {
    /// The addresses of the calling instructions, innermost first.
    pub addresses: Vec<u64>,
    pub finding: Finding,
    /// What the calls through pointers have to do with it.
    pub note: Option<String>,
}

/// The chains to list, shortest first.
///
/// Many lines share one `grow_one`, so a chain for each finding would name only the first of them.
/// Instead, each call in the user's code gets a chain to the nearest finding of each kind that it
/// reaches without passing through more of that code. So does each call in a dependency.
pub fn all(graph: &CallGraph, analysis: &mut Analysis) -> Vec<Chain> {
    let edges = || graph.edges.iter().flatten();
    let addresses = BTreeSet::from_iter(edges().map(|edge| edge.instruction.address));
    let frames: BTreeMap<_, _> =
        addresses.into_iter().map(|address| (address, analysis.frames(address))).collect();
    let parents = shortest_path_tree(graph);
    let mut chains = Vec::new();
    for written in [&[Code::Own, Code::Entry][..], &[Code::Own, Code::Entry, Code::Dependency]] {
        let is_written = |Edge { instruction, .. }: &Edge| {
            instruction.node == ROOT
                || frames[&instruction.address].iter().any(|frame| written.contains(&frame.code))
        };
        let onward = unwritten_edges(graph, is_written);
        let mut from_node = HashMap::new();
        for edge in edges().filter(|edge| is_written(edge)) {
            let nearest = match &edge.to {
                &Destination::Node(node) => {
                    from_node.entry(node).or_insert_with(|| nearest_findings(node, &onward)).clone()
                }
                Destination::Finding(finding) => {
                    vec![Chain { addresses: Vec::new(), finding: finding.clone(), note: None }]
                }
            };
            let parent = |edge: &&Edge| parents[edge.instruction.node];
            for mut chain in nearest {
                chain
                    .addresses
                    .extend(std::iter::successors(Some(edge), parent).map(|edge| edge.instruction.address));
                chain.note = pointer_note(&chain, graph, analysis);
                chains.push(chain);
            }
        }
    }
    chains.sort_by_key(|chain| chain.addresses.len());
    chains
}

/// Names the implementation through which a chain leads, or says why a call's were not followed.
fn pointer_note(chain: &Chain, graph: &CallGraph, analysis: &mut Analysis) -> Option<String> {
    if chain.finding == Obstacle::DynamicCall.into() {
        return graph.gap.as_ref().map(ToString::to_string);
    }
    let mut callees_and_calls = chain.addresses.iter().zip(&chain.addresses[1..]);
    let (&inside, _) = callees_and_calls.rfind(|(_, call)| graph.dispatched.contains_key(call))?;
    let implementation = generated::without_generated_paths(&analysis.frames(inside).last()?.function);
    Some(format!(
        "this is reached through `{implementation}`, which a call through a trait object or function pointer \
         may lead to"
    ))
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

/// A breadth-first search from one node, for a chain to each different finding. `onward` has the edges out
/// of each node that it may follow.
fn nearest_findings(first: usize, onward: &[Vec<&Edge>]) -> Vec<Chain> {
    let mut chains = Vec::<Chain>::new();
    let mut arrivals = HashMap::<usize, Option<&Edge>>::from([(first, None)]);
    let mut queue = VecDeque::from([first]);
    while let Some(node) = queue.pop_front() {
        for &edge in &onward[node] {
            match &edge.to {
                Destination::Finding(finding) if chains.iter().all(|chain| chain.finding != *finding) => {
                    let edges = std::iter::successors(Some(edge), |edge| arrivals[&edge.instruction.node]);
                    let addresses = edges.map(|edge| edge.instruction.address).collect();
                    chains.push(Chain { addresses, finding: finding.clone(), note: None });
                }
                &Destination::Node(next) if !arrivals.contains_key(&next) => {
                    arrivals.insert(next, Some(edge));
                    queue.push_back(next);
                }
                _ => {}
            }
        }
    }
    chains
}

/// The edges out of each node that are not in written code, and lead to a finding through no edge that is.
fn unwritten_edges(graph: &CallGraph, is_written: impl Fn(&Edge) -> bool) -> Vec<Vec<&Edge>> {
    let unwritten =
        graph.edges.iter().map(|edges| Vec::from_iter(edges.iter().filter(|edge| !is_written(edge))));
    let mut unwritten = Vec::from_iter(unwritten);
    let leading = call_graph::nodes_leading_to(unwritten.iter().flatten().copied(), |_| true);
    for edges in &mut unwritten {
        edges.retain(|edge| !matches!(edge.to, Destination::Node(next) if !leading.contains(&next)));
    }
    unwritten
}
