//! A call stack as a report shows it, from the allocating call out to the entry.

use super::frames::{Part, RawFrame, Symboliser};
use super::lost_frames::{self, Ambiguity, LostCallee};
use super::names::Globs;
use super::sources::Sources;
use super::twins::plain_path;
use super::watched;
use crate::report::{Code, Frame, Kind, Site};
use std::rc::Rc;
use zeroalloc_harness::protocol::Effect;

/// Parts of the names of the functions by which Rust code enters its global allocator.
const RUST_ALLOCATOR: [&str; 9] = [
    "__rust_alloc",
    "__rust_dealloc",
    "__rust_realloc",
    "__rdl_",
    "__rg_",
    "std::sys::alloc::",
    "alloc::alloc::alloc",
    "alloc::alloc::dealloc",
    "alloc::alloc::realloc",
];

/// Part of the names of the frames through which a function is called as a closure.
const CALL_SHIM: &str = "core::ops::function::";
/// The start of the frames that every collection allocates through. By their trait they would fit `core::*`.
const GLOBAL_ALLOCATOR: &str = "<alloc::alloc::Global as ";

const LOST_LINE: &str = "this compiler does not record which line uses a macro such as `vec!`, so the start of its \
                         function stands for that; a newer Rust shows the line";

const THROUGH_POINTER: &str = "<a function called through a pointer>";

/// What the patterns of `allow` or `allow-sites` make of a stack.
pub enum Allowance {
    Allowed,
    /// They fit only some of these functions, any of which may be the one that ran.
    InDoubt(Vec<String>),
    Counted,
}

#[derive(Default)]
pub struct Stack {
    /// The frames, innermost first.
    pub frames: Vec<Rc<Frame>>,
    pub kind: Kind,
    /// What a device event did.
    pub effect: Option<Effect>,
    /// What a reader should know of the frames that the optimiser removed.
    pub caveat: Option<String>,
    /// The frames whose code also belongs to other functions, which may be the ones that ran.
    ambiguities: Vec<Ambiguity>,
    lost_callees: Vec<LostCallee>,
}

impl Stack {
    /// Trims and corrects raw frames. The kind is `Rust` if they pass through Rust's allocator, or else `C`.
    pub fn new(mut frames: Vec<RawFrame>, symboliser: &Symboliser<'_>) -> Self {
        let watched = symboliser.measured.watched();
        let has_window = match watched {
            Some(watched) => watched::trim(&mut frames, watched),
            None => {
                frames.iter().position(|raw| raw.part == Part::Window).map(|at| frames.truncate(at)).is_some()
            }
        };
        let kind = trim_allocator(&mut frames);
        frames.retain(|raw| raw.part == Part::Measured);

        // Above this there is only thread start-up, or the standard library's way of calling a closure.
        let outermost = frames.iter().rposition(|raw| !matches!(raw.frame.code, Code::Std | Code::Native));
        let ends_in_entry = outermost.is_some_and(|index| frames[index].frame.code == Code::Entry);
        if has_window && !ends_in_entry {
            // These are how the harness calls the function, and no part of the user's call.
            while frames
                .last()
                .is_some_and(|raw| raw.frame.code == Code::Std && raw.frame.function.contains(CALL_SHIM))
            {
                frames.pop();
            }
            if watched.is_none() {
                frames.push(symboliser.snippet_frame());
            }
        } else if let Some(outermost) = outermost {
            frames.truncate(outermost + 1);
        }
        let lost_frames::Doubts { caveat, ambiguities, lost_callees } =
            lost_frames::correct(&mut frames, symboliser);
        let caveat =
            caveat.or_else(|| frames.iter().any(|raw| raw.is_at_declaration).then(|| LOST_LINE.to_owned()));
        let addresses = Vec::from_iter(frames.iter().map(|raw| raw.address));
        let frames = frames.into_iter().map(|raw| raw.frame).collect();
        let mut stack = Self { frames, kind, effect: None, caveat, ambiguities, lost_callees };
        stack.doubt_call_through_pointer(&addresses, symboliser);
        stack
    }

    /// A site that calls through a pointer may not be the site: its callee can end in a jump to the library.
    fn doubt_call_through_pointer(&mut self, addresses: &[Option<u64>], symboliser: &Symboliser<'_>) {
        let site = self.site_frame();
        let Some(&address) = addresses.iter().skip(site).flatten().next() else { return };
        if self.frames[site].code == Code::Native || !symboliser.executable.is_indirect_call(address) {
            return;
        }
        self.lost_callees.push(LostCallee { caller: site, function: THROUGH_POINTER.to_owned() });
        if addresses[..site].iter().all(Option::is_none) {
            self.caveat.get_or_insert_with(|| {
                "this line calls through a pointer, and that function may have ended in a tail call, which leaves \
                 no frame; the `dev` profile shows it"
                    .to_owned()
            });
        }
    }

    /// Whether the function that the site called may be missing.
    pub fn calls_through_pointer(&self) -> bool {
        self.lost_callees.iter().any(|lost| lost.function == THROUGH_POINTER)
    }

    /// A stack is allowed if a pattern fits one of its frames, whichever of the merged functions ran.
    pub fn allowance(&self, allow: &Globs) -> Allowance {
        let fits = |index: &usize| {
            let function = &self.frames[*index].function;
            !function.starts_with(GLOBAL_ALLOCATOR) && allow.matches_function(function)
        };
        let is_certain = |index: &usize| self.ambiguities.iter().all(|doubt| !doubt.frames.contains(index));
        if (0..self.frames.len()).rev().filter(is_certain).any(|index| fits(&index)) {
            return Allowance::Allowed;
        }
        let mut allowance = Allowance::Counted;
        for Ambiguity { frames, twins } in &self.ambiguities {
            let mut fitting = twins.iter().filter(|twin| allow.matches_function(twin)).count();
            fitting += usize::from(frames.iter().any(fits));
            if fitting == twins.len() + 1 {
                return Allowance::Allowed;
            } else if fitting > 0 {
                let own = frames.last().map(|&index| self.frames[index].function.clone());
                allowance = Allowance::InDoubt(own.into_iter().chain(twins.iter().cloned()).collect());
            }
        }
        allowance
    }

    /// A stack is allowed by its site if a pattern fits every function that may be the site. Its callers, and
    /// the library functions that it calls, say nothing.
    pub fn site_allowance(&self, allow_sites: &Globs) -> Allowance {
        let index = self.site_frame();
        let Some(site) = self.frames.get(index) else { return Allowance::Counted };
        let fits = |function: &&String| allow_sites.matches_function(function);
        let mut candidates = vec![&site.function];
        for Ambiguity { frames, twins } in &self.ambiguities {
            if frames.contains(&index) {
                candidates.extend(twins);
            } else if fits(&&site.function) && frames.iter().all(|&frame| frame < index) {
                // A library function below the site may stand for one of the site's own crate.
                let crate_of = |function: &str| plain_path(function).into_iter().next();
                candidates.extend(twins.iter().filter(|twin| crate_of(twin) == crate_of(&site.function)));
            }
        }
        if fits(&&site.function) {
            let below_site = self.lost_callees.iter().filter(|lost| lost.caller == index);
            candidates.extend(below_site.map(|lost| &lost.function));
        }
        match candidates.iter().copied().filter(fits).count() {
            0 => Allowance::Counted,
            fitting if fitting == candidates.len() => Allowance::Allowed,
            _ => Allowance::InDoubt(candidates.into_iter().cloned().collect()),
        }
    }

    /// The index of the site's frame: the deepest in the user's own code. Without one, it is the deepest in a
    /// crate that a snippet called, or the snippet.
    pub fn site_frame(&self) -> usize {
        let deepest = |wanted: [Code; 2]| self.frames.iter().position(|frame| wanted.contains(&frame.code));
        if let Some(index) = deepest([Code::Own, Code::Entry])
            && self.frames[index].code == Code::Own
        {
            return index;
        }
        let caller_of_allocator = usize::from(self.frames.len() > 1);
        deepest([Code::Dependency, Code::Entry]).unwrap_or(caller_of_allocator)
    }

    /// The stack's site, without a cause or figures.
    pub fn to_site(&self, sources: &Sources<'_>) -> Site {
        let index = self.site_frame();
        let unknown = Frame { function: "<unknown>".to_owned(), ..Frame::default() };
        let frame = self.frames.get(index).map_or(&unknown, |frame| frame);
        let lines =
            |offsets: [i32; 2]| offsets.into_iter().filter_map(|by| sources.line(frame, by)).collect();
        Site {
            file: frame.file.clone(),
            line: frame.line,
            column: frame.column,
            function: frame.function.clone(),
            stack: self.frames.iter().map(|frame| Frame::clone(frame)).collect(),
            frame: index,
            source: sources.line(frame, 0),
            lines_before: lines([-2, -1]),
            lines_after: lines([1, 2]),
            kind: self.kind,
            caveat: self.caveat.clone(),
            ..Site::default()
        }
    }
}

pub fn is_rusts_allocator(raw: &RawFrame) -> bool {
    RUST_ALLOCATOR.iter().any(|name| raw.frame.function.contains(name))
}

/// Drops the frames inside Rust's allocator, and says whether the stack passed through it.
fn trim_allocator(frames: &mut Vec<RawFrame>) -> Kind {
    let is_counter = |raw: &RawFrame| raw.part == Part::Harness && raw.frame.function.contains("GlobalAlloc");
    let is_std = |raw: &RawFrame| raw.frame.code == Code::Std;
    match frames.iter().rposition(is_rusts_allocator) {
        Some(outermost) => {
            // The standard library's own way in stays, as the innermost frame.
            let is_kept = frames[outermost].frame.code == Code::Std;
            frames.drain(..if is_kept { outermost } else { outermost + 1 });
            Kind::Rust
        }
        // Without inlining, the way from the standard library to `malloc` is all jumps, and leaves no frame.
        None if frames.iter().any(is_counter) || frames.get(1).is_some_and(is_std) => Kind::Rust,
        None => Kind::C,
    }
}
