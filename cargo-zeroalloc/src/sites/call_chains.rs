//! Sites for call chains that were read from the machine code, and not from a run.

use super::MeasuredEntry;
use super::advice;
use super::classify::classify;
use super::frames::{RawFrame, Symboliser};
use super::realtime::{cause_of_syscall, dropped_type, frames_of_lock};
use super::stack::Stack;
use super::written_calls;
use crate::binary::Images;
use crate::report::causes::obstacles;
use crate::report::causes::{Cause, realtime as causes};
use crate::report::proof::WrittenCall;
use crate::report::{Code, Frame, Kind, Site};
use std::collections::HashMap;
use std::rc::Rc;

/// What the innermost instruction of a chain does.
#[derive(Clone, Copy)]
pub enum ChainEnd {
    Allocation,
    Free,
    /// A free, as the reason for a system call that the allocator may make.
    FreeIntoKernel,
    /// With the kernel's name for it, if that is known.
    SystemCall(Option<&'static str>),
    Lock,
    Panic,
    Obstacle(&'static Cause),
}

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

    /// The written calls that an instruction is part of, innermost first. `target` is the function that it calls.
    pub fn calls_at(&mut self, address: u64, target: Option<&str>) -> Vec<WrittenCall> {
        let frames = self.frames.entry(address).or_insert_with(|| self.symboliser.in_executable(address));
        let inner = std::iter::once(target).chain(frames.iter().map(|raw| Some(&*raw.frame.function)));
        let call =
            |(raw, inner): (&RawFrame, _)| written_calls::at(&raw.frame, inner, &self.symboliser.sources);
        frames.iter().zip(inner).filter_map(call).collect()
    }

    /// The call that a site's line makes.
    pub fn call_of(&self, site: &Site) -> Option<WrittenCall> {
        let inner = site.library_call().map(|call| &*call.function);
        written_calls::at(site.stack.get(site.frame)?, inner, &self.symboliser.sources)
    }

    /// The call in a dependency that a site leads to, where the site is the user's call of that dependency.
    pub fn inner_call_of(&self, site: &Site) -> Option<WrittenCall> {
        let index = site.stack[..site.frame].iter().position(|frame| frame.code == Code::Dependency)?;
        let inner = site.stack[..index].last().map(|call| &*call.function);
        written_calls::at(&site.stack[index], inner, &self.symboliser.sources)
    }

    /// The site of a chain of instructions in the executable, innermost first. `foreign` is the C function
    /// that the first of them calls.
    pub fn site(&mut self, calls: &[u64], foreign: Option<&str>, end: ChainEnd) -> Site {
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
        let site = |kind, cause: &Cause| Site { kind, ..stack.to_site(sources) }.with_cause(cause);
        match end {
            ChainEnd::Allocation => site(stack.kind, classify(&stack, sources)),
            ChainEnd::Free => {
                // The standard library keeps some of its own values with the system's allocator.
                let is_std = stack.frames.get(1).is_some_and(|frame| frame.code == Code::Std);
                let is_drop = foreign.is_none_or(|name| name == "free" && is_std);
                let cause = if is_drop { &causes::DROP } else { &causes::C_FREE };
                Site { dropped: dropped_type(&stack), ..site(Kind::Free, cause) }
            }
            ChainEnd::FreeIntoKernel => site(Kind::Syscall, &causes::MEMORY),
            ChainEnd::SystemCall(name) => match cause_of_syscall(name, &stack) {
                cause if cause.id == causes::LOCK.id => self.lock_site(stack),
                cause => Site { syscall: name.map(str::to_owned), ..site(Kind::Syscall, cause) },
            },
            ChainEnd::Lock => self.lock_site(stack),
            ChainEnd::Panic => site(stack.kind, &obstacles::PANIC),
            ChainEnd::Obstacle(cause) => self.obstacle_site(stack).with_cause(cause),
        }
    }

    /// The site of an allocation, with the advice that fits it.
    pub fn advised(&self, site: Site) -> Site {
        advice::advised(site, None, &self.symboliser.sources)
    }

    /// The site is the very call that stops the analysis, even in a dependency. To vouch for one further out
    /// would leave out more.
    fn obstacle_site(&self, mut stack: Stack) -> Site {
        let innermost = stack.frames.iter().position(|frame| !matches!(frame.code, Code::Std | Code::Native));
        let callers = stack.frames.split_off(innermost.map_or(stack.frames.len(), |index| index + 1));
        let mut site = stack.to_site(&self.symboliser.sources);
        site.stack.extend(callers.iter().map(|frame| Frame::clone(frame)));
        site
    }

    /// The site is the code that uses the lock, even where the lock is a dependency's.
    fn lock_site(&self, mut stack: Stack) -> Site {
        let inside = Vec::from_iter(stack.frames.drain(..frames_of_lock(&stack)));
        let mut site = stack.to_site(&self.symboliser.sources);
        site.frame += inside.len();
        site.stack.splice(..0, inside.iter().map(|frame| Frame::clone(frame)));
        Site { kind: Kind::Lock, ..site }.with_cause(&causes::LOCK)
    }
}
