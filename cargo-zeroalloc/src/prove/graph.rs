//! The calls that one entry can make. Whatever is not understood becomes an obstacle, and is never left out.

use super::formatting::Formatting;
use super::known::{self, Role};
use super::program::{Frame, Function, Program};
use crate::binary::{Argument, Arguments, Call, Callee, End, Target};
use crate::sites::Globs;
use std::collections::{BTreeSet, HashMap};

/// A function that is called with more different constants than this is read once for all further ones.
const MOST_CONTEXTS: usize = 32;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Finding {
    /// With the name of the C function, if it is one.
    Allocation(Option<String>),
    Panic,
    Obstacle(Obstacle),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Obstacle {
    DynamicCall,
    ForeignFunction { name: String },
    SystemCall,
    CaughtPanic,
    UnreadableCode,
}

pub enum To {
    Node(usize),
    Finding(Finding),
}

pub struct Edge {
    /// Of the instruction.
    pub address: u64,
    pub to: To,
}

/// A node is a function with the constants that it is called with. The first is the root.
#[derive(Default)]
pub struct Graph {
    pub edges: Vec<Vec<Edge>>,
    /// What `allow` and `trust` cut off: the key, and the function that it matched.
    pub assumptions: BTreeSet<(&'static str, String)>,
}

pub struct Rules<'a> {
    pub allow: Globs<'a>,
    pub trust: Globs<'a>,
    pub includes_panics: bool,
}

pub struct Walk<'a> {
    pub program: &'a mut Program,
    pub graph: Graph,
    pub formatting: Formatting,
    rules: &'a Rules<'a>,
    nodes: Vec<(u64, Arguments)>,
    numbers: HashMap<u64, Vec<usize>>,
}

impl<'a> Walk<'a> {
    pub fn from(root: u64, program: &'a mut Program, rules: &'a Rules<'a>) -> Graph {
        let mut walk = Self {
            program,
            graph: Graph::default(),
            formatting: Formatting::default(),
            rules,
            nodes: Vec::new(),
            numbers: HashMap::new(),
        };
        walk.node(root, Arguments::default());
        let mut visited = 0;
        while visited < walk.nodes.len() || walk.link_formatting() {
            if let Some(&(entry, arguments)) = walk.nodes.get(visited) {
                if let Some(function) = walk.program.function(entry, arguments) {
                    walk.visit(visited, entry, &function);
                }
                visited += 1;
            }
        }
        walk.refuse_unlinked_formatting();
        walk.graph
    }

    fn node(&mut self, entry: u64, mut arguments: Arguments) -> usize {
        let numbers = self.numbers.entry(entry).or_default();
        let find = |wanted: Arguments| numbers.iter().copied().find(|&number| self.nodes[number].1 == wanted);
        if find(arguments).is_none() && numbers.len() >= MOST_CONTEXTS {
            arguments = Arguments::default();
        }
        find(arguments).unwrap_or_else(|| {
            numbers.push(self.nodes.len());
            self.nodes.push((entry, arguments));
            self.graph.edges.push(Vec::new());
            self.nodes.len() - 1
        })
    }

    fn visit(&mut self, node: usize, entry: u64, function: &Function) {
        let includes_panics = self.rules.includes_panics;
        let is_live = |block: &u64| includes_panics || !function.doomed.contains(block);
        let (mut pending, mut seen, mut taken) = (vec![entry], BTreeSet::from([entry]), Vec::new());
        let mut called = BTreeSet::new();
        while let Some(start) = pending.pop().filter(is_live) {
            let block = &function.body[&start];
            let mut catch = None;
            match &block.end {
                End::Call(call) if !self.is_assumed_at(call.address) => {
                    self.call(node, call);
                    // A panic that is caught is not the end, and it allocates.
                    catch = call.catch.filter(|pad| !function.doomed.contains(pad));
                    if catch.is_some() {
                        self.find(node, call.address, Finding::Obstacle(Obstacle::CaughtPanic));
                    }
                    if let Callee::OneOf(targets) = &call.callee {
                        called.extend(targets.iter().copied());
                    }
                }
                End::Call(call) => catch = call.catch,
                &End::SystemCall { address, number } if !self.is_assumed_at(address) => {
                    match number.and_then(known::system_call) {
                        Some(Role::Allocates) => {
                            self.find(node, address, Finding::Allocation(Some("mmap".to_owned())))
                        }
                        Some(_) => {}
                        None => self.find(node, address, Finding::Obstacle(Obstacle::SystemCall)),
                    }
                }
                &End::Unreadable(address) if !self.is_assumed_at(address) => {
                    self.find(node, address, Finding::Obstacle(Obstacle::UnreadableCode))
                }
                _ => {}
            }
            taken.extend_from_slice(&block.taken);
            pending.extend(
                block.next.iter().copied().chain(catch).filter(|next| is_live(next) && seen.insert(*next)),
            );
        }
        self.note_taken(&taken, &called);
    }

    fn call(&mut self, node: usize, call: &Call) {
        let frames = self.program.frames(call.address);
        // An allocator that is inlined leaves only its frames.
        match frames.iter().rev().find_map(|frame| known::allocator_shim(&frame.function)) {
            Some(Role::Allocates) => return self.find(node, call.address, Finding::Allocation(None)),
            Some(_) => return,
            None => {}
        }
        match &call.callee {
            _ if Self::is_formatting_for_a_stranger(&frames) => {
                self.find(node, call.address, Finding::Obstacle(Obstacle::DynamicCall))
            }
            Callee::OneOf(targets) => {
                targets.iter().for_each(|&target| self.link(node, call.address, target, &call.arguments))
            }
            callee if self.defer_to_formatting(node, call.address, callee, &frames) => {}
            _ => self.find(node, call.address, Finding::Obstacle(Obstacle::DynamicCall)),
        }
    }

    pub(super) fn link(&mut self, node: usize, address: u64, target: Target, arguments: &Arguments) {
        let names = match target {
            Target::Address(entry) => self.program.image.names_at(entry),
            Target::Import(index) => vec![crate::sites::demangle(self.program.binary.import(index).into())],
        };
        // Functions with the same machine code are one, and any of them may be the one that was called.
        if !names.is_empty() && names.iter().all(|name| self.assumption(name).is_some()) {
            return self
                .graph
                .assumptions
                .extend(names.iter().filter_map(|name| self.assumption(name)).collect::<Vec<_>>());
        }
        match (self.program.role(target, arguments), target) {
            (Some(Role::Harmless | Role::Aborts), _) => {}
            (Some(Role::Panics), _) if self.rules.includes_panics => self.find(node, address, Finding::Panic),
            (Some(Role::Panics), _) => {}
            (Some(Role::Allocates), _) => {
                let in_c = names.into_iter().find(|name| known::allocator_shim(name).is_none());
                self.find(node, address, Finding::Allocation(in_c));
            }
            (None, Target::Import(_)) => self.find(
                node,
                address,
                Finding::Obstacle(Obstacle::ForeignFunction { name: names.concat() }),
            ),
            (None, Target::Address(_))
                if names.iter().any(|name| known::starts_formatting(name))
                    && !self.program.frames(address)[0].supplies_a_known_writer() =>
            {
                self.find(node, address, Finding::Obstacle(Obstacle::DynamicCall));
            }
            (None, Target::Address(entry)) => {
                let keeps_frames = names.iter().any(|name| name.contains("fmt"));
                let arguments = arguments.map(|argument| {
                    if self.is_telling(argument, keeps_frames) { argument } else { Argument::Unknown }
                });
                let to = To::Node(self.node(entry, arguments));
                self.graph.edges[node].push(Edge { address, to });
            }
        }
    }

    /// Whether reading the callee with this argument could settle a call in it: it is a function, or leads to one soon.
    fn is_telling(&self, argument: Argument, keeps_frames: bool) -> bool {
        const WORDS: u64 = 8;
        let binary = &self.program.binary;
        let is_function = |target: &Target| {
            if let Target::Address(address) = *target { binary.is_code(address) } else { true }
        };
        let within = |target: Target| {
            (0..WORDS).filter_map(move |word| {
                if let Target::Address(data) = target { binary.pointer(data + 8 * word) } else { None }
            })
        };
        match argument {
            Argument::Pointer(target) => {
                is_function(&target)
                    || within(target)
                        .any(|inner| is_function(&inner) || within(inner).any(|inner| is_function(&inner)))
            }
            Argument::Frame => keeps_frames,
            _ => false,
        }
    }

    /// Whether `fmt::write` is inlined here into code that is not the standard library's, and may have any writer.
    fn is_formatting_for_a_stranger(frames: &[Frame]) -> bool {
        frames
            .windows(2)
            .any(|pair| known::starts_formatting(&pair[0].function) && !pair[1].supplies_a_known_writer())
    }

    fn assumption(&self, function: &str) -> Option<(&'static str, String)> {
        let function = crate::suite::generated::without_generated_paths(function);
        let key = [("allow", &self.rules.allow), ("trust", &self.rules.trust)]
            .into_iter()
            .find(|(_, globs)| globs.matching(&function).is_some());
        key.map(|(key, _)| (key, function))
    }

    /// Whether the instruction is inside a function that was inlined here, and that is allowed or trusted.
    fn is_assumed_at(&mut self, address: u64) -> bool {
        let frames = self.program.frames(address);
        let assumption =
            frames[..frames.len() - 1].iter().rev().find_map(|frame| self.assumption(&frame.function));
        assumption.map(|assumption| self.graph.assumptions.insert(assumption)).is_some()
    }

    pub(super) fn find(&mut self, node: usize, address: u64, finding: Finding) {
        self.graph.edges[node].push(Edge { address, to: To::Finding(finding) });
    }
}
