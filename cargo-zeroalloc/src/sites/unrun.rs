//! Sites for call chains that were read from the machine code, and not from a run.

use super::stack::Reader;
use super::{Symbols, classify, site_at, site_frame};
use crate::report::{Frame, Kind, Site};
use crate::runner::Runner;
use std::rc::Rc;
use zeroalloc_harness::protocol::{Module, TracedSite};

/// The addresses are the executable's own.
static EXECUTABLE: [Module; 1] = [Module { path: String::new(), bias: 0, start: 0, end: u64::MAX }];

pub struct Unrun<'a>(Reader<'a>);

impl<'a> Unrun<'a> {
    pub fn new(runner: &'a Runner<'a>) -> Self {
        Self(Reader::new(runner, &EXECUTABLE, &[]))
    }

    /// `calls` are instructions, innermost first. `foreign` is the C function that the first of them calls.
    pub fn site(&mut self, calls: &[u64], foreign: Option<&str>, symbols: &mut Symbols) -> Site {
        // A reader takes return addresses, and looks one byte before each.
        let traced =
            TracedSite { stack: calls.iter().map(|call| call + 1).collect(), ..TracedSite::default() };
        let mut stack = self.0.read(&traced, symbols);
        stack.kind = match foreign {
            Some(name) if name.starts_with("mmap") || name == "mremap" => Kind::Mapping,
            Some(_) => Kind::C,
            None => Kind::Rust,
        };
        stack.frames.splice(
            ..0,
            foreign.map(|name| Rc::new(Frame { function: name.to_owned(), ..Frame::default() })),
        );
        let frame = site_frame(&stack.frames);
        Site {
            cause: classify::classify(&stack, frame, &self.0).id.to_owned(),
            kind: stack.kind,
            ..site_at(&stack, frame, &self.0)
        }
    }
}
