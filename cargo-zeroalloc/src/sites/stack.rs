//! A call stack as a report shows it, from the allocating call out to the entry.

use super::frames::{Part, RawFrame, Symboliser};
use super::lost_frames;
use super::sources::Sources;
use crate::report::{Code, Frame, Kind, Site};
use std::rc::Rc;
use zeroalloc_harness::protocol::Effect;

/// Parts of the names of the functions by which Rust code enters its global allocator.
const RUST_ALLOCATOR: [&str; 7] = [
    "__rust_alloc",
    "__rust_realloc",
    "__rdl_",
    "__rg_",
    "std::sys::alloc::",
    "alloc::alloc::alloc",
    "alloc::alloc::realloc",
];

#[derive(Default)]
pub struct Stack {
    /// The frames, innermost first.
    pub frames: Vec<Rc<Frame>>,
    pub kind: Kind,
    /// What a device event did.
    pub effect: Option<Effect>,
    /// What a reader should know of the frames that the optimiser removed.
    pub caveat: Option<String>,
    /// The indices of frames whose code also belongs to other functions, which may be the ones that ran.
    ambiguous: Vec<usize>,
}

impl Stack {
    /// Trims and corrects raw frames. The kind is `Rust` if they pass through Rust's allocator, or else `C`.
    pub fn new(mut frames: Vec<RawFrame>, symboliser: &Symboliser<'_>) -> Self {
        let window = frames.iter().position(|raw| raw.part == Part::Window);
        frames.truncate(window.unwrap_or(frames.len()));
        let kind = trim_allocator(&mut frames);
        frames.retain(|raw| raw.part == Part::Measured);

        // Above this there is only thread start-up, or the standard library's way of calling a closure.
        let outermost = frames.iter().rposition(|raw| !matches!(raw.frame.code, Code::Std | Code::Native));
        let ends_in_entry = outermost.is_some_and(|index| frames[index].frame.code == Code::Entry);
        if window.is_some() && !ends_in_entry {
            frames.push(symboliser.snippet_frame());
        } else if let Some(outermost) = outermost {
            frames.truncate(outermost + 1);
        }
        let lost_frames::Doubts { caveat, ambiguous } = lost_frames::correct(&mut frames, symboliser);
        let frames = frames.into_iter().map(|raw| raw.frame).collect();
        Self { frames, kind, effect: None, caveat, ambiguous }
    }

    /// The frames whose names are not in doubt.
    pub fn certain_frames(&self) -> impl Iterator<Item = &Frame> {
        let certain = self.frames.iter().enumerate().filter(|(index, _)| !self.ambiguous.contains(index));
        certain.map(|(_, frame)| &**frame)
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

/// Drops the frames inside Rust's allocator, and says whether the stack passed through it.
fn trim_allocator(frames: &mut Vec<RawFrame>) -> Kind {
    let is_allocator = |raw: &RawFrame| RUST_ALLOCATOR.iter().any(|name| raw.frame.function.contains(name));
    let is_counter = |raw: &RawFrame| raw.part == Part::Harness && raw.frame.function.contains("GlobalAlloc");
    match frames.iter().rposition(is_allocator) {
        Some(outermost) => {
            // The standard library's own way in stays, as the innermost frame.
            let is_kept = frames[outermost].frame.code == Code::Std;
            frames.drain(..if is_kept { outermost } else { outermost + 1 });
            Kind::Rust
        }
        None if frames.iter().any(is_counter) => Kind::Rust,
        None => Kind::C,
    }
}
