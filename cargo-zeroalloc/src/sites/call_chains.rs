//! Sites for call chains that were read from the machine code, and not from a run.

use super::MeasuredEntry;
use super::classify::classify;
use super::frames::{RawFrame, Symboliser};
use super::stack::Stack;
use crate::binary::Images;
use crate::report::{Frame, Kind, Site};
use std::collections::HashMap;
use std::rc::Rc;

/// Makes the sites of one entry's call chains.
pub struct ChainSites<'a> {
    symboliser: Symboliser<'a>,
    /// The frames of each call so far. Chains share most of their calls.
    frames: HashMap<u64, Vec<RawFrame>>,
}

impl<'a> ChainSites<'a> {
    pub fn new(measured: MeasuredEntry<'a>, images: &mut Images) -> Self {
        Self { symboliser: Symboliser::new(measured, images), frames: HashMap::new() }
    }

    /// The site of a chain of instructions in the executable, innermost first. `foreign` is the C function
    /// that the first of them calls.
    pub fn site(&mut self, calls: &[u64], foreign: Option<&str>) -> Site {
        let mut frames = Vec::new();
        for &call in calls {
            let at_call = self.frames.entry(call).or_insert_with(|| self.symboliser.in_executable(call));
            frames.extend_from_slice(at_call);
        }
        let mut stack = Stack::new(frames, &self.symboliser);
        stack.kind = match foreign {
            Some(name) if name.starts_with("mmap") || name == "mremap" => Kind::Mapping,
            Some(_) => Kind::C,
            None => Kind::Rust,
        };
        if let Some(name) = foreign {
            stack.frames.insert(0, Rc::new(Frame { function: name.to_owned(), ..Frame::default() }));
        }
        let sources = &self.symboliser.sources;
        Site { cause: classify(&stack, sources).id.to_owned(), ..stack.to_site(sources) }
    }
}
