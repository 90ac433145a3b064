//! Decides which calls an entry's `allow` and `trust` cut out of its proof.
//!
//! A pattern covers only the functions that it names. So it cuts off folded code only if it covers every
//! twin that the call may stand for, and it never matches the frames by which the harness makes the call.

use super::analysis::{Analysis, InlineFrame};
use super::summaries;
use super::twins::{ParsedCrates, Twins};
use super::vouching::Vouching;
use crate::binary::{Arguments, Block, Images, Target};
use crate::report::{Code, Frame};
use crate::sites::{self, ChainSites, Globs, MeasuredEntry, Sources};
use crate::suite::generated;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

/// An entry's patterns, and what they have cut off so far.
pub struct Assumptions<'a> {
    allow: Globs,
    trust: Globs,
    is_empty: bool,
    /// The way to the user's source. Without it, only the twins that have symbols are known.
    twins: Option<Twins<'a>>,
    sources: Option<Sources<'a>>,
    /// Whether the patterns could cut anything out of each function, by its address.
    is_at_stake: HashMap<u64, bool>,
    pub made: BTreeSet<Assumption>,
    pub vouching: Option<Vouching<'a>>,
    /// The functions that `trust` cut off where no written code had been read on the way to them.
    pub trusted_at_top: BTreeSet<String>,
    /// Why a matching pattern did not cut off an instruction, by its address.
    pub refused: BTreeMap<u64, String>,
}

/// A function that is taken to do nothing that the entry bans, and the key that says so.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assumption {
    key: AssumingKey,
    function: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum AssumingKey {
    Allow,
    Trust,
}

/// What the way to a function says about the frames in it.
#[derive(Clone, Default, PartialEq)]
pub struct Approach {
    /// Whether only the harness and its shims are above it, so that the snippet has not started yet.
    is_before_snippet: bool,
    /// Whether no function of a crate is above it, but for the standard library's.
    is_at_top: bool,
    /// The functions that may have been called, unless that is just the one which debug information
    /// describes.
    twins: Vec<String>,
}

impl<'a> Assumptions<'a> {
    pub fn new(allow: &[String], trust: &[String], twins: Option<Twins<'a>>) -> Self {
        Self {
            allow: Globs::new(allow),
            trust: Globs::new(trust),
            is_empty: allow.is_empty() && trust.is_empty(),
            sources: twins.as_ref().map(|twins| Sources::new(twins.measured.suite)),
            twins,
            is_at_stake: HashMap::new(),
            made: BTreeSet::new(),
            vouching: None,
            trusted_at_top: BTreeSet::new(),
            refused: BTreeMap::new(),
        }
    }

    /// All of an entry's own patterns.
    pub fn of(measured: MeasuredEntry<'a>, crates: ParsedCrates, images: &mut Images) -> Self {
        let (allow, trust) = (&measured.entry.allow, &measured.entry.trust);
        let (allow, with_bodies) =
            (with_watched_bodies(allow, measured), with_watched_bodies(trust, measured));
        let vouching = Some(Vouching::new(trust, ChainSites::new(measured, images)));
        Self { vouching, ..Self::new(&allow, &with_bodies, Some(Twins::new(measured, crates))) }
    }

    /// Whether this pattern of the entry's `trust` has cut anything off.
    pub fn has_used(&self, pattern: &str, measured: MeasuredEntry<'_>) -> bool {
        let globs = Globs::new(&with_watched_bodies(&[pattern.to_owned()], measured));
        self.made.iter().any(|assumption| globs.matches_function(&assumption.function))
            || self.vouching.as_ref().is_some_and(|vouching| vouching.has_used(pattern))
    }

    pub fn approach_to_window(&self) -> Approach {
        Approach { is_before_snippet: !self.is_empty, is_at_top: !self.is_empty, twins: Vec::new() }
    }

    /// Whether an instruction is cut off, as part of an inlined function that is covered or of a vouched call.
    /// `target` is the function that it calls directly.
    pub fn cuts_inlined(
        &mut self,
        address: u64,
        target: Option<Target>,
        approach: &Approach,
        analysis: &mut Analysis,
    ) -> bool {
        if self.is_empty {
            return false;
        }
        let frames = analysis.frames(address);
        let outermost_first: Vec<_> = frames.iter().rev().collect();
        let is_harness = |frame: &&&InlineFrame| approach.is_before_snippet && is_on_the_way_in(&frame.paths);
        let first = outermost_first.iter().take_while(is_harness).count().max(1);
        for (depth, frame) in outermost_first.iter().enumerate().skip(first) {
            // The inside of the allocator matches nothing, just as where it is not inlined.
            if summaries::allocator_shim(&outermost_first[depth - 1].function).is_some() {
                return false;
            }
            let Some(assumption) = self.covering_in(Some(frame), &frame.function) else { continue };
            if !self.holds_for_twins(approach, &outermost_first[..=depth]) {
                self.refuse(address, &assumption, &approach.twins);
                return false;
            }
            self.assume(
                assumption,
                approach.is_at_top && !outermost_first[..depth].iter().any(|it| is_written(it)),
            );
            return true;
        }
        let name = target.and_then(|target| analysis.names_of(target).into_iter().next());
        self.cuts_vouched_call(address, name.as_deref(), approach)
    }

    fn cuts_vouched_call(&mut self, address: u64, target: Option<&str>, approach: &Approach) -> bool {
        let Some(vouching) = &mut self.vouching else { return false };
        let Some(call) = vouching.call_at(address, target) else { return false };
        // A twin has a call of its own here, for which nobody has vouched.
        let is_same_function = |twin: &String| sites::plain_spellings(twin).contains(&call.function);
        if approach.twins.iter().all(is_same_function) {
            vouching.vouched.insert(call);
            return true;
        }
        self.refuse(
            address,
            &Assumption { key: AssumingKey::Trust, function: call.pattern() },
            &approach.twins,
        );
        false
    }

    fn assume(&mut self, assumption: Assumption, is_at_top: bool) {
        if is_at_top && assumption.key == AssumingKey::Trust {
            self.trusted_at_top.insert(assumption.function.clone());
        }
        self.made.insert(assumption);
    }

    /// The approach to the callee of the call at `address`, or nothing if that call is cut off.
    pub fn follow(
        &mut self,
        address: u64,
        target: Target,
        approach: &Approach,
        analysis: &mut Analysis,
    ) -> Option<Approach> {
        if self.is_empty {
            return Some(Approach::default());
        }
        let frames = analysis.frames(address);
        let mut names = analysis.names_of(target);
        // Merged drop glue has a name for each of its types, and is the same code for all.
        if names.iter().any(|name| self.cuts_vouched_call(address, Some(name), approach)) {
            return None;
        }
        let is_before_snippet =
            approach.is_before_snippet && frames.iter().all(|frame| is_on_the_way_in(&frame.paths));
        if is_before_snippet && names.iter().any(|name| is_on_the_way_in(&sites::spellings(name))) {
            return Some(Approach { is_before_snippet, is_at_top: true, twins: Vec::new() });
        }
        let callee = target.address().map(|entry| analysis.frames(entry));
        let callee = callee.as_ref().and_then(|frames| frames.last());

        let is_at_top = approach.is_at_top && !frames.iter().any(is_written);
        let mut inner = Approach { is_at_top, ..Approach::default() };
        let symbols_assumption = names.iter().find_map(|name| self.covering_in(callee, name));
        if let (Some(entry), Some(callee)) = (target.address(), callee)
            && (symbols_assumption.is_some() || callee.code == Code::Own || self.is_at_stake(entry, analysis))
        {
            names = self.candidates(entry, &frames, approach, is_before_snippet, analysis);
            if names.len() > 1 || names.first().is_some_and(|name| !callee.is_named(name)) {
                inner.twins.clone_from(&names);
            }
        }
        let covering: Vec<_> = names.iter().filter_map(|name| self.covering_in(callee, name)).collect();
        let Some(assumption) = covering.first().or(symbols_assumption.as_ref()) else { return Some(inner) };
        if covering.len() < names.len() {
            self.refuse(address, assumption, &names);
            return Some(inner);
        }
        // A twin of the caller may call a twin of the user's function, which has left no symbol.
        if let Some(callee) = callee.filter(|callee| callee.code == Code::Own) {
            let outermost_first: Vec<_> = frames.iter().rev().chain([callee]).collect();
            if !self.holds_for_twins(approach, &outermost_first) {
                self.refuse(address, assumption, &approach.twins);
                return Some(inner);
            }
        }
        covering.into_iter().for_each(|assumption| self.assume(assumption, is_at_top));
        None
    }

    /// The assumption that covers a function, by its demangled name.
    fn covering(&self, function: &str) -> Option<Assumption> {
        let paths = sites::spellings(function);
        if summaries::is_harness(&paths) || summaries::is_global_allocator_handle(&paths) {
            return None;
        }
        let function = generated::without_generated_paths(function);
        let key = if self.allow.matches_function(&function) {
            AssumingKey::Allow
        } else if self.trust.matches_function(&function) {
            AssumingKey::Trust
        } else {
            return None;
        };
        Some(Assumption { key, function })
    }

    /// The same for one of the names of a frame's code, which may be that of a blanket `impl`.
    fn covering_in(&self, frame: Option<&InlineFrame>, function: &str) -> Option<Assumption> {
        let generic = frame.zip(self.sources.as_ref()).and_then(|(frame, sources)| {
            let file = frame.file.as_ref().map(|file| file.to_string_lossy().into_owned());
            let place = Frame {
                function: function.to_owned(),
                file,
                line: frame.line,
                column: None,
                code: frame.code,
            };
            sites::generic_name(&place, sources)
        });
        self.covering(generic.as_deref().unwrap_or(function))
    }

    /// The functions that a call of `entry`, from an instruction with these frames, may be a call of.
    fn candidates(
        &self,
        entry: u64,
        frames: &[InlineFrame],
        approach: &Approach,
        is_before_snippet: bool,
        analysis: &mut Analysis,
    ) -> Vec<String> {
        let Some(twins) = &self.twins else { return analysis.image.symbols().each_name_at(entry) };
        let called = if is_before_snippet {
            twins.named_by_entry()
        } else if approach.twins.is_empty() {
            frames.first().and_then(|caller| twins.named_by(caller))
        } else {
            // The caller's line may be that of its twin.
            None
        };
        twins.candidates(entry, called, analysis)
    }

    /// Whether these frames, the physical one first, are those of every twin that may have been called.
    fn holds_for_twins(&self, approach: &Approach, frames: &[&InlineFrame]) -> bool {
        match (&self.twins, frames) {
            _ if approach.twins.is_empty() => true,
            (Some(twins), [physical, callees @ ..]) => twins.all_call(&approach.twins, physical, callees),
            _ => false,
        }
    }

    /// Whether a pattern matches anything that the function at `entry` inlines or calls.
    fn is_at_stake(&mut self, entry: u64, analysis: &mut Analysis) -> bool {
        if let Some(&answer) = self.is_at_stake.get(&entry) {
            return answer;
        }
        let mut functions = Vec::new();
        if analysis.summary(Target::Address(entry), &Arguments::default()).is_none()
            && let Some(function) = analysis.function(entry, Arguments::default())
        {
            for address in function.blocks.values().filter_map(Block::terminator_address) {
                functions.extend(analysis.frames(address).iter().map(|frame| frame.function.clone()));
            }
            for call in function.blocks.values().filter_map(Block::call) {
                functions.extend(call.targets().iter().flat_map(|&target| analysis.names_of(target)));
            }
        }
        let answer = functions.iter().any(|function| self.covering(function).is_some());
        self.is_at_stake.insert(entry, answer);
        answer
    }

    fn refuse(&mut self, address: u64, assumption: &Assumption, twins: &[String]) {
        let mut twins: Vec<_> = twins.iter().map(|twin| generated::without_generated_paths(twin)).collect();
        twins.dedup();
        let twins = twins.join("` or `");
        let caveat = format!("{assumption}, but this is merged code, and may be that of `{twins}`");
        self.refused.insert(address, caveat);
    }
}

/// The patterns as the machine code needs them. There, the body of a watched function is a closure.
fn with_watched_bodies(written: &[String], measured: MeasuredEntry<'_>) -> Vec<String> {
    let mut patterns = written.to_vec();
    if measured.watched().is_some() {
        for pattern in written {
            for body in sites::WATCHED_BODY {
                // That of an `async fn` is a block within the closure.
                patterns.extend([format!("{pattern}{body}"), format!("{pattern}{body}{body}")]);
            }
        }
    }
    patterns
}

fn is_written(frame: &InlineFrame) -> bool {
    matches!(frame.code, Code::Own | Code::Dependency) && !is_on_the_way_in(&frame.paths)
}

/// Whether a function, by its spellings, is one through which the harness reaches the snippet.
fn is_on_the_way_in(paths: &[String]) -> bool {
    summaries::is_harness(paths) || summaries::is_call_shim(paths)
}

impl fmt::Display for Assumption {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = match self.key {
            AssumingKey::Allow => "allow",
            AssumingKey::Trust => "trust",
        };
        write!(out, "`{key}` covers `{}`", self.function)
    }
}
