//! The files that a traced process had loaded, through which its return addresses become stacks.

use super::frames::{RawFrame, Symboliser, is_harness_source};
use super::stack::{Stack, is_rusts_allocator};
use crate::binary::{DebugFrame, Format, Image, Images};
use crate::report::{Code, Frame, Kind};
use crate::support::sys;
use std::collections::HashMap;
use std::rc::Rc;
use zeroalloc_harness::protocol::{Effect, Module, Origin, TracedSite};

/// The starts of the names of libraries that allocate only for their callers.
const SYSTEM_LIBRARIES: [&str; 5] = ["libc.so", "libstdc++", "libpthread", "libdl", "ld-linux"];
const CUDA_DRIVER: [&str; 2] = ["libcuda.so", "libnvidia-"];
/// The libraries between a call of the driver and the probe that sees it.
const BELOW_PROBE: [&str; 2] = ["libcupti", "libcuda.so"];

pub struct AddressSpace<'a> {
    symboliser: &'a Symboliser<'a>,
    modules: &'a [Module],
    /// The file of each module that is a library, by the path that the process knew.
    libraries: HashMap<&'a str, Rc<Image>>,
    /// The preloaded counter, which the process knew by a path that is gone.
    preloaded: Option<Rc<Image>>,
    /// The driver functions that device events name.
    apis: &'a [String],
    /// The frames for a return address, by it and the one below it.
    resolved: HashMap<(u64, Option<u64>), Vec<RawFrame>>,
}

impl<'a> AddressSpace<'a> {
    pub fn new(
        symboliser: &'a Symboliser<'a>,
        modules: &'a [Module],
        apis: &'a [String],
        images: &mut Images,
    ) -> Self {
        let (suite, harness) = (symboliser.measured.suite, symboliser.measured.harness);
        let folder = suite.locate(&harness.launch.folder);
        let mut libraries = HashMap::new();
        for module in modules.iter().filter(|module| !is_executable(module)) {
            libraries.insert(&*module.path, images.image(&folder.join(sys::path_from_process(&module.path))));
        }
        let preloaded = harness.preload.as_ref().map(|library| images.image(&suite.locate(library)));
        Self { symboliser, modules, libraries, preloaded, apis, resolved: HashMap::new() }
    }

    /// Whether a stack's first address has the name that it must have, which is the unwinder's. That proves the
    /// module's place, and that its debug information is there and fits. An ELF file carries its own.
    pub fn can_name(&self, stack: &[u64]) -> bool {
        let Some((first, module)) = stack.first().and_then(|&first| Some((first, self.module(first)?)))
        else {
            return false;
        };
        let image = self.libraries.get(&*module.path).unwrap_or(&self.symboliser.executable);
        let is_in_unwinder = |DebugFrame { function, file, line, .. }: &DebugFrame| {
            function.as_ref().is_some_and(|function| function.contains("::unwind::"))
                && file.as_deref().is_some_and(is_harness_source)
                && line.is_some()
        };
        self.preloaded.is_some()
            || self.symboliser.executable.format() == Format::Elf
            || image.frames_at(call_before(first, module)).iter().any(is_in_unwinder)
    }

    pub fn stack_of(&mut self, site: &TracedSite) -> Stack {
        let frames = match site.origin {
            Origin::Device(event) => self.frames_from_driver(&site.stack, event.api as usize),
            Origin::Heap | Origin::Mapping | Origin::Free(_) => self.frames_from_counter(&site.stack),
            Origin::Syscall(_) => self.frames_above(None, &site.stack),
        };
        let mut stack = Stack::new(frames, self.symboliser);
        match site.origin {
            Origin::Device(event) => {
                stack.effect = Some(event.effect);
                stack.kind = match event.effect {
                    Effect::Allocate(_) => Kind::Device,
                    Effect::Copy(_) => Kind::Copy,
                    Effect::Synchronise => Kind::Sync,
                };
            }
            Origin::Mapping => stack.kind = Kind::Mapping,
            // Only the preloaded counter sees allocations in C.
            Origin::Heap | Origin::Free(_) if self.preloaded.is_none() => stack.kind = Kind::Rust,
            Origin::Heap | Origin::Free(_) | Origin::Syscall(_) => {}
        }
        stack
    }

    /// Whether the CUDA driver asked for this host memory, by itself or through the C and C++ libraries.
    pub fn is_the_drivers(&self, site: &TracedSite) -> bool {
        let Some(counter) = self.counter_library(&site.stack) else { return false };
        let only_passes_on = |module: &Module| module == counter || is_one_of(module, &SYSTEM_LIBRARIES);
        let mut modules = site.stack.iter().map(|&address| self.module(address));
        let asker = modules.find(|module| !module.is_some_and(only_passes_on)).flatten();
        asker.is_some_and(|module| is_one_of(module, &CUDA_DRIVER))
    }

    /// The frames of a host event. Of those in the preloaded counter, only the outermost says anything.
    fn frames_from_counter(&mut self, stack: &[u64]) -> Vec<RawFrame> {
        let Some(counter) = self.counter_library(stack) else { return self.frames_above(None, stack) };
        let inside = stack.iter().take_while(|&&address| holds(counter, address)).count();
        let hook = stack[inside - 1];
        let mut frames = match &self.preloaded {
            Some(image) => self.symboliser.in_image(image, call_before(hook, counter)),
            None => self.frames_at(hook),
        };
        frames.extend(self.frames_above(Some(hook), &stack[inside..]));
        frames
    }

    /// The frames of a device event. The probe, CUPTI and the driver have no names to show, so the
    /// driver function stands for them all.
    fn frames_from_driver(&mut self, stack: &[u64], api: usize) -> Vec<RawFrame> {
        let probe = stack.first().and_then(|&address| self.module(address));
        let is_unnamed = |module: &Module| Some(module) == probe || is_one_of(module, &BELOW_PROBE);
        let inside =
            stack.iter().take_while(|&&address| self.module(address).is_some_and(is_unnamed)).count();
        let function = self.apis.get(api).cloned().unwrap_or_default();
        let mut frames = vec![RawFrame::synthetic(Frame { function, ..Frame::default() })];
        frames.extend(self.frames_above(stack[..inside].last().copied(), &stack[inside..]));
        frames
    }

    /// The frames of these return addresses. `inner` is the one below the first of them.
    fn frames_above(&mut self, mut inner: Option<u64>, stack: &[u64]) -> Vec<RawFrame> {
        let mut frames = Vec::new();
        for &address in stack {
            if !self.resolved.contains_key(&(address, inner)) {
                let mut resolved = inner.map(|inner| self.tail_callers(address, inner)).unwrap_or_default();
                resolved.extend(self.frames_at(address));
                self.resolved.insert((address, inner), resolved);
            }
            frames.extend_from_slice(&self.resolved[&(address, inner)]);
            inner = Some(address);
        }
        frames
    }

    /// The frames that ended in a tail call, and so are missing between two return addresses.
    fn tail_callers(&self, outer: u64, inner: u64) -> Vec<RawFrame> {
        let Some(executable) = self.module(outer).filter(|module| is_executable(module)) else {
            return Vec::new();
        };
        let inner = holds(executable, inner).then(|| call_before(inner, executable));
        let mut frames = Vec::new();
        for tail_call in self.symboliser.executable.tail_calls_between(outer - executable.bias, inner) {
            let mut at_jump = self.symboliser.in_executable(tail_call.address);
            if tail_call.is_certain {
                frames.extend(at_jump);
            } else if let Some(mut physical) = at_jump.pop() {
                physical.frame = Rc::new(Frame { line: None, column: None, ..Frame::clone(&physical.frame) });
                frames.push(physical);
            }
        }
        // The standard library's own jumps tell a reader nothing. Those to its allocator tell Rust from C.
        let says_nothing = |raw: &RawFrame| matches!(raw.frame.code, Code::Std | Code::Native);
        if frames.iter().all(says_nothing) {
            frames.retain(is_rusts_allocator);
        }
        frames
    }

    fn frames_at(&self, return_address: u64) -> Vec<RawFrame> {
        let Some(module) = self.module(return_address) else { return vec![self.symboliser.unmapped()] };
        let address = call_before(return_address, module);
        match self.libraries.get(&*module.path) {
            Some(library) => self.symboliser.in_image(library, address),
            None => self.symboliser.in_executable(address),
        }
    }

    /// The library in which a stack starts, unless the counter is in the executable.
    fn counter_library(&self, stack: &[u64]) -> Option<&'a Module> {
        self.module(*stack.first()?).filter(|module| !is_executable(module))
    }

    fn module(&self, address: u64) -> Option<&'a Module> {
        self.modules.iter().find(|module| holds(module, address))
    }
}

/// An address in the module's file that is inside the call which returns to `return_address`. That address
/// itself is already in the next instruction, perhaps on another line.
fn call_before(return_address: u64, module: &Module) -> u64 {
    return_address - module.bias - 1
}

fn holds(module: &Module, address: u64) -> bool {
    (module.start..module.end).contains(&address)
}

fn is_executable(module: &Module) -> bool {
    module.path.is_empty()
}

fn is_one_of(module: &Module, name_starts: &[&str]) -> bool {
    let name = module.path.rsplit('/').next().unwrap_or_default();
    name_starts.iter().any(|start| name.starts_with(start))
}
