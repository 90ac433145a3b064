//! The call graph of one entry. Whatever is not understood becomes an obstacle, and is never left out.

use super::analysis::{Analysis, ExploredFunction, InlineFrame};
use super::assumptions::{Approach, Assumptions};
use super::finding::{Finding, Obstacle};
use super::formatting::FormattingCalls;
use super::kernel::{self, KernelEntry};
use super::linked_allocators;
use super::locks::{self, LockUse};
use super::pointees::Gap;
use super::pointer_calls::PointerCalls;
use super::scope::{PanicPaths, Scope};
use super::summaries::{self, Summary};
use crate::binary::{self, Argument, Arguments, Block, CallSite, Callee, Executable, Target, Terminator};
use crate::report::Code;
use crate::suite::generated;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// The most sets of constant arguments for which one function is read. One more reading serves all others.
const MOST_CONTEXTS: usize = 32;

/// A context-sensitive call graph: a node is a function with the constants that it is called with.
#[derive(Default)]
pub struct CallGraph {
    /// The edges out of each node. The first node is the root.
    pub edges: Vec<Vec<Edge>>,
    /// The functions that each call through a vtable or another pointer was followed to, by its address.
    pub dispatched: BTreeMap<u64, BTreeSet<Target>>,
    /// Why no such call was followed.
    pub gap: Option<Gap>,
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

impl CallGraph {
    /// A graph in which each call through a pointer that is not constant is an obstacle.
    pub fn build(
        root: u64,
        analysis: &mut Analysis,
        assumptions: &mut Assumptions<'_>,
        scope: Scope,
    ) -> Self {
        Self::build_within(None, root, analysis, assumptions, scope)
    }

    /// A graph that follows such calls too. `program` is the function that runs all the code from which
    /// `root` can get a pointer.
    pub fn build_within(
        program: Option<u64>,
        root: u64,
        analysis: &mut Analysis,
        assumptions: &mut Assumptions<'_>,
        scope: Scope,
    ) -> Self {
        let mut builder = GraphBuilder {
            analysis,
            assumptions,
            scope,
            graph: Self::default(),
            formatting: FormattingCalls::default(),
            pointer_calls: PointerCalls::new(program),
            awaiting_formatter: Vec::new(),
            nodes: Vec::new(),
            nodes_of_function: FxHashMap::default(),
        };
        let approach = builder.assumptions.approach_to_window();
        builder.node(Context { entry: root, arguments: Arguments::default(), approach });
        builder.run_to_fixpoint();
        Self { gap: builder.pointer_calls.into_gap(), ..builder.graph }
    }

    /// Leaves only the findings that are wanted, and the calls that lead to one.
    pub fn retain_findings(&mut self, is_wanted: impl Fn(&Finding) -> bool) {
        let leading = nodes_leading_to(self.edges.iter().flatten(), &is_wanted);
        for edges in &mut self.edges {
            edges.retain(|edge| match &edge.to {
                Destination::Node(callee) => leading.contains(callee),
                Destination::Finding(finding) => is_wanted(finding),
            });
        }
    }

    /// The names of the functions that calls through pointers were followed to.
    pub fn implementations(&self, analysis: &Analysis) -> Vec<String> {
        let targets = BTreeSet::from_iter(self.dispatched.values().flatten());
        let names = targets.into_iter().flat_map(|&target| analysis.names_of(target));
        Vec::from_iter(BTreeSet::from_iter(names.map(|name| generated::without_generated_paths(&name))))
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.edges.iter().flatten().filter_map(|edge| match &edge.to {
            Destination::Finding(finding) => Some(finding),
            Destination::Node(_) => None,
        })
    }
}

/// The nodes from which these edges lead to a finding that is wanted.
fn nodes_leading_to<'a>(
    edges: impl Iterator<Item = &'a Edge>,
    is_wanted: impl Fn(&Finding) -> bool,
) -> BTreeSet<usize> {
    let mut callers = FxHashMap::<usize, Vec<usize>>::default();
    let mut worklist = Vec::new();
    for Edge { instruction, to } in edges {
        match to {
            Destination::Node(callee) => callers.entry(*callee).or_default().push(instruction.node),
            Destination::Finding(finding) if is_wanted(finding) => worklist.push(instruction.node),
            Destination::Finding(_) => {}
        }
    }
    let mut leading = BTreeSet::new();
    while let Some(node) = worklist.pop() {
        if leading.insert(node) {
            worklist.extend(callers.remove(&node).unwrap_or_default());
        }
    }
    leading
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
    scope: Scope,
    graph: CallGraph,
    formatting: FormattingCalls,
    pointer_calls: PointerCalls,
    /// The calls that have more targets once the entry is found to format something.
    awaiting_formatter: Vec<(Instruction, Arguments, BTreeSet<Target>)>,
    nodes: Vec<Context>,
    nodes_of_function: FxHashMap<u64, Vec<usize>>,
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
            if self.formatting.has_writer() {
                for (call, arguments, targets) in std::mem::take(&mut self.awaiting_formatter) {
                    self.dispatch(call, &arguments, targets);
                }
            }
        }
        for call in self.formatting.calls_without_a_writer() {
            self.report(call, Obstacle::DynamicCall);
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
            let is_left_out =
                self.scope.panic_paths == PanicPaths::LeftOut && function.panic_only.contains(&start);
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
            if self.is_assumed_at(instruction, call.targets().first().copied()) {
                worklist.extend(call.landing_pad);
                continue;
            }
            self.visit_call(instruction, call);
            called.extend(call.targets());
            // A panic that is caught is not the end, and it allocates.
            if let Some(pad) = call.landing_pad
                && function.catches_at(pad)
            {
                self.report(instruction, Obstacle::CaughtPanic);
                worklist.push(pad);
            }
        }
        self.formatting.add_targets(&addresses_taken, &called, self.analysis);
    }

    fn visit_other_terminator(&mut self, node: usize, block: &Block) {
        let Some(address) = block.terminator_address() else { return };
        let instruction = Instruction { node, address };
        let findings = match block.terminator {
            Terminator::SystemCall { number, .. } => self.raw_system_call(number),
            _ if self.scope.syscalls && binary::is_legacy_system_call(&self.analysis.executable, address) => {
                // Its numbers are those of another table, and the code after it is not read.
                vec![Finding::SystemCall { name: None, c_function: None }, Obstacle::UnreadableCode.into()]
            }
            _ => vec![Obstacle::UnreadableCode.into()],
        };
        if !findings.is_empty() && !self.is_assumed_at(instruction, None) {
            findings.into_iter().for_each(|finding| self.report(instruction, finding));
        }
    }

    /// The findings of a `syscall` instruction.
    fn raw_system_call(&self, number: Option<u64>) -> Vec<Finding> {
        let summary = number.and_then(summaries::system_call);
        if summary == Some(Summary::Allocates) {
            return vec![Finding::Allocation { c_function: Some("mmap".to_owned()) }];
        }
        let mut findings = self.kernel_entry(KernelEntry::numbered(number), None);
        if findings.is_empty() && summary.is_none() {
            findings.push(Obstacle::SystemCall.into());
        }
        findings
    }

    /// What the scope bans of a system call.
    fn kernel_entry(&self, entry: KernelEntry, c_function: Option<&str>) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.scope.frees && entry.unmaps() {
            findings.push(Finding::Free { c_function: Some("munmap".to_owned()) });
        }
        if self.scope.syscalls {
            findings
                .push(Finding::SystemCall { name: entry.name, c_function: c_function.map(str::to_owned) });
        }
        findings
    }

    fn visit_call(&mut self, instruction: Instruction, call: &CallSite) {
        let frames = self.analysis.frames(call.address);
        // An allocator that is inlined leaves only its frames.
        if let Some(shim) = frames.iter().rev().find_map(|frame| summaries::allocator_shim(&frame.function)) {
            match shim {
                Summary::Allocates => self.report(instruction, Finding::Allocation { c_function: None }),
                _ => self.report_free(instruction, None),
            }
        } else if formats_to_any_writer(&frames) {
            self.report(instruction, Obstacle::DynamicCall);
        } else if let Callee::OneOf(targets) = &call.callee {
            for &target in targets {
                self.link(instruction, target, &call.arguments);
            }
        } else if let Some(dispatch) = self.formatting.dispatch_for(&frames[0], &call.callee) {
            dispatch.add_call(instruction);
        } else {
            self.visit_pointer_call(instruction, call);
        }
    }

    fn visit_pointer_call(&mut self, instruction: Instruction, call: &CallSite) {
        let Some(targets) = self.pointer_calls.targets(call, self.analysis) else {
            return self.report(instruction, Obstacle::DynamicCall);
        };
        // A proof that covers no implementation would say nothing about the call.
        let may_format = !targets.while_formatting.is_empty() && self.formatting.has_writer();
        if targets.always.is_empty() && !targets.is_drop && !may_format {
            return self.report(instruction, Obstacle::DynamicCall);
        }
        self.dispatch(instruction, &call.arguments, targets.always);
        self.awaiting_formatter.push((instruction, call.arguments, targets.while_formatting));
    }

    fn dispatch(&mut self, call: Instruction, arguments: &Arguments, targets: BTreeSet<Target>) {
        for &target in &targets {
            self.link(call, target, arguments);
        }
        self.graph.dispatched.entry(call.address).or_default().extend(targets);
    }

    /// Adds the edge for a call of one target.
    fn link(&mut self, call: Instruction, target: Target, arguments: &Arguments) {
        let from = &self.nodes[call.node].approach;
        let Some(approach) = self.assumptions.follow(call.address, target, from, self.analysis) else {
            return;
        };
        let names = self.analysis.names_of(target);
        if self.scope.syscalls && self.ends_in_lock(call, &names) {
            return;
        }
        let summary = match self.analysis.summary(target, arguments) {
            // A C library that is linked statically has its `free` in the binary.
            None if self.scope.frees && names.iter().any(|name| name == "free") => Some(Summary::Frees),
            summary => summary,
        };
        match (summary, target) {
            (Some(Summary::Panics), _) if self.scope.panic_paths == PanicPaths::Followed => {
                self.report(call, Finding::Panic);
            }
            (Some(Summary::Allocates), _) => {
                // An allocator that replaces `malloc` has both names, and its own says more.
                let linked = names.iter().find(|name| linked_allocators::allocates(name));
                let plain = names.iter().find(|name| summaries::allocator_shim(name).is_none());
                let c_function = linked.or(plain).cloned();
                self.report(call, Finding::Allocation { c_function });
            }
            (Some(Summary::Frees), _) => {
                let is_rusts = names.iter().any(|name| summaries::allocator_shim(name).is_some());
                self.report_free(call, names.into_iter().next().filter(|_| !is_rusts));
            }
            (Some(Summary::Harmless) | None, Target::Import(_)) => {
                self.link_import(call, names.concat(), arguments, summary);
            }
            (Some(Summary::Harmless | Summary::Aborts | Summary::Panics), _) => {}
            (None, Target::Address(entry)) => {
                self.link_function(call, Context { entry, arguments: *arguments, approach }, &names);
            }
        }
    }

    /// Reports the lock that a call uses, if any, and says whether the callee is only that lock's inside.
    /// A `Once` has more: it runs its caller's code.
    fn ends_in_lock(&mut self, call: Instruction, names: &[String]) -> bool {
        let by_name = |name: &String| {
            Some((locks::rust_function(name).or_else(|| locks::c_function(name))?, Some(name.clone())))
        };
        let inlined = locks::inlined(&self.analysis.frames(call.address)).map(|usage| (usage, None));
        let Some((usage, callee)) = inlined.or_else(|| names.iter().find_map(by_name)) else { return false };
        let Context { entry, arguments, .. } = self.nodes[call.node];
        let caller = self.analysis.function(entry, arguments);
        let merged = caller.map(|caller| locks::merged_uses(call.address, &caller.blocks, self.analysis));
        let mut uses =
            Vec::from_iter(merged.into_iter().flatten().map(|address| Instruction { address, ..call }));
        uses.retain(|&instruction| !self.is_assumed_at(instruction, None));
        // Those only give better lines. The call is a finding whatever becomes of them.
        if uses.is_empty() {
            uses.push(call);
        }
        for instruction in uses {
            self.report(instruction, Finding::Lock { usage, callee: callee.clone() });
        }
        usage != LockUse::Initialise
    }

    /// Adds the findings of an import that is not known to allocate, free or abort.
    fn link_import(
        &mut self,
        call: Instruction,
        name: String,
        arguments: &Arguments,
        summary: Option<Summary>,
    ) {
        let is_std_clock =
            |frame: &InlineFrame| frame.code == Code::Std && kernel::reads_std_clock(&frame.paths);
        let is_vdso = name == "clock_gettime" && self.analysis.frames(call.address).iter().any(is_std_clock);
        let entry = KernelEntry::of_import(&name, arguments).filter(|_| !is_vdso);
        let mut findings = entry.map(|entry| self.kernel_entry(entry, Some(&name))).unwrap_or_default();
        if findings.is_empty() && summary.is_none() {
            findings.push(Obstacle::ForeignFunction(name).into());
        }
        findings.into_iter().for_each(|finding| self.report(call, finding));
    }

    fn report_free(&mut self, call: Instruction, c_function: Option<String>) {
        if self.scope.frees {
            self.report(call, Finding::Free { c_function });
        } else if self.scope.syscalls {
            self.report(call, Finding::FreeIntoKernel { c_function });
        }
    }

    /// Adds the edge to a function whose machine code has to be read.
    fn link_function(&mut self, call: Instruction, mut callee: Context, names: &[String]) {
        if names.iter().any(|name| summaries::starts_formatting(name))
            && !self.analysis.frames(call.address)[0].supplies_a_known_writer()
        {
            return self.report(call, Obstacle::DynamicCall);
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
    fn is_assumed_at(&mut self, instruction: Instruction, target: Option<Target>) -> bool {
        let approach = &self.nodes[instruction.node].approach;
        self.assumptions.cuts_inlined(instruction.address, target, approach, self.analysis)
    }

    fn report(&mut self, instruction: Instruction, finding: impl Into<Finding>) {
        self.graph.edges[instruction.node]
            .push(Edge { instruction, to: Destination::Finding(finding.into()) });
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
