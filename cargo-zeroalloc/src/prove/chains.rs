//! The shortest call chain to each place where written code leads to a finding.

use super::analysis::Analysis;
use super::call_graph::{CallGraph, Destination, Edge};
use super::finding::{Finding, Obstacle};
use crate::report::Code;
use crate::sites;
use crate::suite::generated;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

const ROOT: usize = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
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
    let addresses = FxHashSet::<_>::from_iter(edges().map(|edge| edge.instruction.address));
    let frames: FxHashMap<_, _> =
        addresses.into_iter().map(|address| (address, analysis.frames(address))).collect();
    let parents = shortest_path_tree(graph);
    let mut chains = Vec::new();
    for written in [&[Code::Own, Code::Entry][..], &[Code::Own, Code::Entry, Code::Dependency]] {
        let is_written = |Edge { instruction, .. }: &Edge| {
            instruction.node == ROOT
                || frames[&instruction.address].iter().any(|frame| written.contains(&frame.code))
        };
        let (written, unwritten): (Vec<_>, Vec<_>) = edges().partition(|edge| is_written(edge));
        let ways = Ways::to_each_finding(&unwritten, graph.edges.len());
        for edge in written {
            let nearest = match &edge.to {
                &Destination::Node(node) => ways.iter().filter_map(|ways| ways.chain_from(node)).collect(),
                Destination::Finding(finding) => {
                    vec![Chain { addresses: Vec::new(), finding: finding.clone() }]
                }
            };
            let parent = |edge: &&Edge| parents[edge.instruction.node];
            for mut chain in nearest {
                chain
                    .addresses
                    .extend(std::iter::successors(Some(edge), parent).map(|edge| edge.instruction.address));
                chains.push(chain);
            }
        }
    }
    chains.sort_by_key(|chain| chain.addresses.len());
    chains
}

/// Names the implementation through which a chain leads, or says why a call's were not followed.
pub fn pointer_note(chain: &Chain, graph: &CallGraph, analysis: &mut Analysis) -> Option<String> {
    if chain.finding == Obstacle::DynamicCall.into() {
        return graph.gap.as_ref().map(ToString::to_string);
    }
    let mut callees_and_calls = chain.addresses.iter().zip(&chain.addresses[1..]);
    let (&inside, _) = callees_and_calls.rfind(|(_, call)| graph.dispatched.contains_key(call))?;
    let implementation = generated::without_generated_paths(&analysis.frames(inside).last()?.function);
    let pattern = sites::plain_spellings(&implementation).swap_remove(0);
    Some(format!(
        "this is reached through `{implementation}`, which a call through a trait object or function pointer \
         may lead to; if that call cannot, add `\"{pattern}\"` to `trust`"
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

/// The shortest way from each node to one finding.
struct Ways<'a> {
    finding: &'a Finding,
    /// The first edge of each node's way, if it has one.
    first_edges: Vec<Option<&'a Edge>>,
}

impl<'a> Ways<'a> {
    /// Searches back along these edges, once from each different finding.
    fn to_each_finding(edges: &[&'a Edge], nodes: usize) -> Vec<Self> {
        let mut edges_into = vec![Vec::new(); nodes];
        let mut last_edges = Vec::<(&Finding, VecDeque<&Edge>)>::new();
        for &edge in edges {
            match &edge.to {
                Destination::Node(node) => edges_into[*node].push(edge),
                Destination::Finding(finding) => {
                    match last_edges.iter_mut().find(|(known, _)| *known == finding) {
                        Some((_, others)) => others.push_back(edge),
                        None => last_edges.push((finding, VecDeque::from([edge]))),
                    }
                }
            }
        }
        let search = |(finding, mut queue): (_, VecDeque<&'a Edge>)| {
            let mut first_edges = vec![None; nodes];
            while let Some(edge) = queue.pop_front() {
                let node = edge.instruction.node;
                if first_edges[node].is_none() {
                    first_edges[node] = Some(edge);
                    queue.extend(&edges_into[node]);
                }
            }
            Self { finding, first_edges }
        };
        last_edges.into_iter().map(search).collect()
    }

    fn chain_from(&self, node: usize) -> Option<Chain> {
        let next = |edge: &&Edge| match edge.to {
            Destination::Node(callee) => self.first_edges[callee],
            Destination::Finding(_) => None,
        };
        let edges = std::iter::successors(Some(self.first_edges[node]?), next);
        let mut addresses = Vec::from_iter(edges.map(|edge| edge.instruction.address));
        addresses.reverse();
        Some(Chain { addresses, finding: self.finding.clone() })
    }
}
