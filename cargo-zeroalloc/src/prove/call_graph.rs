//! The call graph of one entry. Whatever is not understood becomes an obstacle, and is never left out.

use super::PanicPaths;
use super::analysis::{Analysis, ExploredFunction, InlineFrame};
use super::assumptions::{Approach, Assumptions};
use super::formatting::FormattingCalls;
use super::linked_allocators;
use super::summaries::{self, Summary};
use crate::binary::{Argument, Arguments, Block, CallSite, Callee, Executable, Target, Terminator};
use crate::report::causes::{Cause, obstacles};
use std::collections::{BTreeSet, HashMap};

/// The most sets of constant arguments for which one function is read. One more reading serves all others.
const MOST_CONTEXTS: usize = 32;

/// A context-sensitive call graph: a node is a function with the constants that it is called with.
#[derive(Default)]
pub struct CallGraph {
    /// The edges out of each node. The first node is the root.
    pub edges: Vec<Vec<Edge>>,
}

pub struct Edge {
    pub instruction: Instruction,
    pub to: Destination,
}

/// An instruction, as one node runs it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instruction {
    pub node: usize,
    pub address: u64,
}

pub enum Destination {
    Node(usize),
    Finding(Finding),
}

/// Something that stands between an entry and its proof. All but the first two are obstacles.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Finding {
    Allocation { c_function: Option<String> },
    Panic,
    DynamicCall,
    ForeignFunction(String),
    SystemCall,
    CaughtPanic,
    UnreadableCode,
}

impl Finding {
    /// Whether this only stopped the analysis, and may not allocate.
    pub fn is_obstacle(&self) -> bool {
        !matches!(self, Self::Allocation { .. } | Self::Panic)
    }

    /// The C function that is called, if it is one.
    pub fn foreign_function(&self) -> Option<&str> {
        match self {
            Self::Allocation { c_function } => c_function.as_deref(),
            Self::ForeignFunction(name) => Some(name),
            _ => None,
        }
    }

    /// The cause to report. That of an allocation depends on its stack.
    pub fn cause(&self) -> Option<&'static Cause> {
        match self {
            Self::Allocation { .. } => None,
            Self::Panic => Some(&obstacles::PANIC),
            Self::DynamicCall => Some(&obstacles::DYNAMIC_CALL),
            Self::ForeignFunction(_) => Some(&obstacles::FOREIGN_FUNCTION),
            Self::SystemCall => Some(&obstacles::SYSTEM_CALL),
            Self::CaughtPanic => Some(&obstacles::CAUGHT_PANIC),
            Self::UnreadableCode => Some(&obstacles::UNREADABLE_CODE),
        }
    }
}

impl CallGraph {
    pub fn build(
        root: u64,
        analysis: &mut Analysis,
        assumptions: &mut Assumptions<'_>,
        panic_paths: PanicPaths,
    ) -> Self {
        let mut builder = GraphBuilder {
            analysis,
            assumptions,
            panic_paths,
            graph: Self::default(),
            formatting: FormattingCalls::default(),
            nodes: Vec::new(),
            nodes_of_function: HashMap::new(),
        };
        let approach = builder.assumptions.approach_to_window();
        builder.node(Context { entry: root, arguments: Arguments::default(), approach });
        builder.run_to_fixpoint();
        builder.graph
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.edges.iter().flatten().filter_map(|edge| match &edge.to {
            Destination::Finding(finding) => Some(finding),
            Destination::Node(_) => None,
        })
    }
}

/// What tells one node from another.
#[derive(PartialEq)]
struct Context {
    entry: u64,
    arguments: Arguments,
    approach: Approach,
}

struct GraphBuilder<'a, 'entry> {
    analysis: &'a mut Analysis,
    assumptions: &'a mut Assumptions<'entry>,
    panic_paths: PanicPaths,
    graph: CallGraph,
    formatting: FormattingCalls,
    nodes: Vec<Context>,
    nodes_of_function: HashMap<u64, Vec<usize>>,
}

impl GraphBuilder<'_, '_> {
    /// Visits every node. Each may give the calls in `core::fmt` new targets, and so add more nodes.
    fn run_to_fixpoint(&mut self) {
        let mut visited = 0;
        while visited < self.nodes.len() {
            while let Some(&Context { entry, arguments, .. }) = self.nodes.get(visited) {
                if let Some(function) = self.analysis.function(entry, arguments) {
                    self.visit(visited, entry, &function);
                }
                visited += 1;
            }
            for (call, target) in self.formatting.take_new_edges() {
                self.link(call, target, &Arguments::default());
            }
        }
        for call in self.formatting.calls_without_a_writer() {
            self.report(call, Finding::DynamicCall);
        }
    }

    /// The node for a context, which is added if it is new.
    fn node(&mut self, mut context: Context) -> usize {
        let nodes = self.nodes_of_function.entry(context.entry).or_default();
        let find = |wanted: &Context| nodes.iter().copied().find(|&node| self.nodes[node] == *wanted);
        if find(&context).is_none() && nodes.len() >= MOST_CONTEXTS {
            context.arguments = Arguments::default();
        }
        if let Some(node) = find(&context) {
            return node;
        }
        nodes.push(self.nodes.len());
        self.nodes.push(context);
        self.graph.edges.push(Vec::new());
        self.nodes.len() - 1
    }

    /// Adds the edges out of a node.
    fn visit(&mut self, node: usize, entry: u64, function: &ExploredFunction) {
        let (mut worklist, mut seen) = (vec![entry], BTreeSet::new());
        let (mut addresses_taken, mut called) = (Vec::new(), BTreeSet::new());
        while let Some(start) = worklist.pop() {
            let is_left_out = self.panic_paths == PanicPaths::LeftOut && function.panic_only.contains(&start);
            if is_left_out || !seen.insert(start) {
                continue;
            }
            let block = &function.blocks[&start];
            addresses_taken.extend_from_slice(&block.addresses_taken);
            worklist.extend_from_slice(&block.next);
            let Some(call) = block.call() else {
                self.visit_other_terminator(node, block);
                continue;
            };
            let instruction = Instruction { node, address: call.address };
            if self.is_assumed_at(instruction) {
                worklist.extend(call.landing_pad);
                continue;
            }
            self.visit_call(instruction, call);
            called.extend(call.targets());
            // A panic that is caught is not the end, and it allocates.
            if let Some(pad) = call.landing_pad
                && !function.panic_only.contains(&pad)
            {
                self.report(instruction, Finding::CaughtPanic);
                worklist.push(pad);
            }
        }
        self.formatting.add_targets(&addresses_taken, &called, self.analysis);
    }

    fn visit_other_terminator(&mut self, node: usize, block: &Block) {
        let (address, finding) = match block.terminator {
            Terminator::SystemCall { address, number } => match number.and_then(summaries::system_call) {
                Some(Summary::Allocates) => {
                    (address, Finding::Allocation { c_function: Some("mmap".to_owned()) })
                }
                Some(_) => return,
                None => (address, Finding::SystemCall),
            },
            Terminator::Unreadable(address) => (address, Finding::UnreadableCode),
            _ => return,
        };
        let instruction = Instruction { node, address };
        if !self.is_assumed_at(instruction) {
            self.report(instruction, finding);
        }
    }

    fn visit_call(&mut self, instruction: Instruction, call: &CallSite) {
        let frames = self.analysis.frames(call.address);
        // An allocator that is inlined leaves only its frames.
        if let Some(shim) = frames.iter().rev().find_map(|frame| summaries::allocator_shim(&frame.function)) {
            if shim == Summary::Allocates {
                self.report(instruction, Finding::Allocation { c_function: None });
            }
        } else if formats_to_any_writer(&frames) {
            self.report(instruction, Finding::DynamicCall);
        } else if let Callee::OneOf(targets) = &call.callee {
            for &target in targets {
                self.link(instruction, target, &call.arguments);
            }
        } else if let Some(dispatch) = self.formatting.dispatch_for(&frames[0], &call.callee) {
            dispatch.add_call(instruction);
        } else {
            self.report(instruction, Finding::DynamicCall);
        }
    }

    /// Adds the edge for a call of one target.
    fn link(&mut self, call: Instruction, target: Target, arguments: &Arguments) {
        let from = &self.nodes[call.node].approach;
        let Some(approach) = self.assumptions.follow(call.address, target, from, self.analysis) else {
            return;
        };
        let names = self.analysis.names_of(target);
        match (self.analysis.summary(target, arguments), target) {
            (Some(Summary::Panics), _) if self.panic_paths == PanicPaths::Followed => {
                self.report(call, Finding::Panic);
            }
            (Some(Summary::Harmless | Summary::Aborts | Summary::Panics), _) => {}
            (Some(Summary::Allocates), _) => {
                // An allocator that replaces `malloc` has both names, and its own says more.
                let linked = names.iter().find(|name| linked_allocators::allocates(name));
                let plain = names.iter().find(|name| summaries::allocator_shim(name).is_none());
                let c_function = linked.or(plain).cloned();
                self.report(call, Finding::Allocation { c_function });
            }
            (None, Target::Import(_)) => self.report(call, Finding::ForeignFunction(names.concat())),
            (None, Target::Address(entry)) => {
                self.link_function(call, Context { entry, arguments: *arguments, approach }, &names);
            }
        }
    }

    /// Adds the edge to a function whose machine code has to be read.
    fn link_function(&mut self, call: Instruction, mut callee: Context, names: &[String]) {
        if names.iter().any(|name| summaries::starts_formatting(name))
            && !self.analysis.frames(call.address)[0].supplies_a_known_writer()
        {
            return self.report(call, Finding::DynamicCall);
        }
        // Only the arguments that could resolve a call in the callee are worth a node of their own.
        let is_formatting = names.iter().any(|name| name.contains("fmt"));
        callee.arguments = callee.arguments.map(|argument| match argument {
            Argument::Pointer(target) if leads_to_function(&self.analysis.executable, target, 2) => argument,
            Argument::Frame if is_formatting => argument,
            _ => Argument::Unknown,
        });
        let to = Destination::Node(self.node(callee));
        self.graph.edges[call.node].push(Edge { instruction: call, to });
    }

    /// Whether the instruction is inside an inlined function that is allowed or trusted, which is then
    /// listed.
    fn is_assumed_at(&mut self, instruction: Instruction) -> bool {
        let approach = &self.nodes[instruction.node].approach;
        self.assumptions.cuts_inlined(instruction.address, approach, self.analysis)
    }

    fn report(&mut self, instruction: Instruction, finding: Finding) {
        self.graph.edges[instruction.node].push(Edge { instruction, to: Destination::Finding(finding) });
    }
}

/// Whether a pointer is to a function, or to constant data that leads to one in at most `hops` steps.
fn leads_to_function(executable: &Executable, target: Target, hops: u32) -> bool {
    const WORDS_SEARCHED: u64 = 8;
    let Target::Address(address) = target else { return true };
    let mut pointers =
        (0..WORDS_SEARCHED).filter_map(|word| executable.pointer(address.wrapping_add(8 * word)));
    executable.is_code(address)
        || hops > 0 && pointers.any(|inner| leads_to_function(executable, inner, hops - 1))
}

/// Whether `fmt::write` is inlined here into code that is not the standard library's, and may have any
/// writer.
fn formats_to_any_writer(frames: &[InlineFrame]) -> bool {
    let mut with_callers = frames.iter().zip(&frames[1..]);
    with_callers.any(|(frame, caller)| {
        summaries::starts_formatting(&frame.function) && !caller.supplies_a_known_writer()
    })
}
