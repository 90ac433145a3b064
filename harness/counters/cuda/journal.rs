//! Hands each driver call's effects to the recorder, and keeps the order of the calls.

use crate::calls::{self, Action};
use crate::{gpus, lock, RECORDER};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use zeroalloc_harness::protocol::{
    AnsweredCall, DeviceEvent, DeviceFindings, DriverCall, Effect, Request, SeenCall,
};
use zeroalloc_harness::recorder::sequences::{Sequence, Sequences};
use zeroalloc_harness::recorder::tracer::Mark;
use zeroalloc_harness::recorder::{watcher, Event, Origin};

/// The answer of a query that is only polling.
const NOT_READY: u32 = 600;

static JOURNAL: Mutex<Option<Journal>> = Mutex::new(None);

pub struct Journal {
    /// Unset where the calls are those of watched functions, which the watcher follows.
    snippet: Option<SnippetCalls>,
    blocks: Blocks,
    gpus_of_contexts: BTreeMap<u32, u64>,
    /// The driver functions that events refer to by index.
    apis: Vec<String>,
}

/// The calls of a snippet, which one thread makes one after another.
struct SnippetCalls {
    caller: ThreadId,
    warmup: u64,
    all_threads: bool,
    /// The latest measured call. Other threads add to it until the next one opens.
    latest: Option<Call>,
    sequences: Sequences,
}

struct Call {
    number: u64,
    is_open: bool,
    sequence: Sequence,
}

impl SnippetCalls {
    fn mark(&mut self, mark: Mark) {
        match mark {
            Mark::Close => self.latest.iter_mut().for_each(|call| call.is_open = false),
            Mark::Prepare(_) => {}
            Mark::Rest => self.end_call(),
            Mark::Open(call) => {
                self.end_call();
                let open = |index| Call { number: index + 1, is_open: true, sequence: Sequence::default() };
                self.latest = call.checked_sub(self.warmup).map(open);
            }
        }
    }

    fn add(&mut self, seen: SeenCall) {
        let Some(call) = &mut self.latest else { return };
        let counts = if thread::current().id() == self.caller { call.is_open } else { self.all_threads };
        if counts {
            self.sequences.add(&mut call.sequence, seen);
        }
    }

    fn end_call(&mut self) {
        if let Some(Call { number, sequence, .. }) = self.latest.take() {
            self.sequences.end(number, 1, sequence);
        }
    }
}

/// Live blocks, with their sizes and how many handles and mappings keep each alive.
#[derive(Default)]
struct Blocks {
    live: BTreeMap<u64, (u64, u32)>,
    mapped: BTreeMap<u64, u64>,
}

impl Blocks {
    fn retain(&mut self, block: u64) {
        self.live.entry(block).and_modify(|(_, holders)| *holders += 1);
    }

    /// The event, if nothing holds the block any more.
    fn release(&mut self, block: u64) -> Option<Event> {
        match self.live.get_mut(&block) {
            Some((_, holders @ 2..)) => {
                *holders -= 1;
                None
            }
            _ => {
                self.live.remove(&block);
                Some(Event::Free { address: block as usize })
            }
        }
    }

    fn unmap(&mut self, address: u64, bytes: u64) -> Vec<Event> {
        let mappings: Vec<_> = self.mapped.range(address..address + bytes).map(|(&start, _)| start).collect();
        let blocks: Vec<_> = mappings.iter().filter_map(|start| self.mapped.remove(start)).collect();
        blocks.into_iter().filter_map(|block| self.release(block)).collect()
    }
}

impl Journal {
    pub fn start(request: &Request, expect: Option<Vec<DriverCall>>) {
        let snippet = request.watching.is_none().then(|| SnippetCalls {
            caller: thread::current().id(),
            warmup: request.warmup,
            all_threads: request.all_threads,
            latest: None,
            sequences: Sequences::new(expect),
        });
        *lock(&JOURNAL) = Some(Self {
            snippet,
            blocks: Blocks::default(),
            gpus_of_contexts: BTreeMap::new(),
            apis: Vec::new(),
        });
    }

    pub fn mark(mark: Mark) {
        if let Some(Self { snippet: Some(snippet), .. }) = &mut *lock(&JOURNAL) {
            snippet.mark(mark);
        }
    }

    pub fn finish() -> DeviceFindings {
        let Some(Self { snippet: Some(snippet), apis, .. }) = &mut *lock(&JOURNAL) else {
            return DeviceFindings::default();
        };
        snippet.end_call();
        DeviceFindings { apis: apis.clone(), ..snippet.sequences.findings() }
    }

    /// Records one driver call. Neither the driver nor the unwinder is called under the lock,
    /// because both take locks of their own.
    pub fn record(function: &str, status: u32, context: u32, actions: Vec<Action>) {
        let error = (status != 0).then(|| gpus::error_name(status));
        let gpu = if actions.is_empty() { 0 } else { Self::gpu_of(context) };
        let events = lock(&JOURNAL).as_mut().map(|journal| {
            let seen = journal.describe(function, error, status == NOT_READY, &actions);
            match &mut journal.snippet {
                Some(snippet) => snippet.add(seen),
                None => watcher::record_driver_call(&seen),
            }
            actions.iter().flat_map(|&action| journal.events(function, action, gpu)).collect::<Vec<_>>()
        });
        for (event, block) in events.into_iter().flatten() {
            RECORDER.observe(event, &mut || block as *mut u8);
        }
    }

    fn gpu_of(context: u32) -> u64 {
        let known =
            lock(&JOURNAL).as_ref().and_then(|journal| journal.gpus_of_contexts.get(&context).copied());
        known.unwrap_or_else(|| {
            let gpu = gpus::current_number().unwrap_or(0) as u64;
            lock(&JOURNAL).as_mut().map(|journal| journal.gpus_of_contexts.insert(context, gpu));
            gpu
        })
    }

    /// What the recorder is to see, each with its block. A copy or a wait has none.
    fn events(&mut self, function: &str, action: Action, context_gpu: u64) -> Vec<(Event, u64)> {
        let (effect, block, bytes, gpu) = match action {
            Action::Allocate { memory, block, bytes, gpu } => {
                self.blocks.live.insert(block, (bytes, 1));
                (Effect::Allocate(memory), block, bytes, gpu.unwrap_or(context_gpu))
            }
            Action::Copy { direction, bytes } => (Effect::Copy(direction), 0, bytes, context_gpu),
            Action::Synchronise => (Effect::Synchronise, 0, 0, context_gpu),
            Action::Free { block } => {
                return self.blocks.release(block).map(|event| (event, 0)).into_iter().collect()
            }
            Action::Unmap { address, bytes } => {
                return self.blocks.unmap(address, bytes).into_iter().map(|event| (event, 0)).collect()
            }
            Action::Map { address, block } => {
                self.blocks.mapped.insert(address, block);
                self.blocks.retain(block);
                return Vec::new();
            }
            Action::Retain { block } => {
                self.blocks.retain(block);
                return Vec::new();
            }
            Action::UnreadAllocation | Action::UnreadCopy => return Vec::new(),
        };
        let (apis, name) = (&mut self.apis, calls::plain_name(function));
        let api = apis.iter().position(|known| known == name).unwrap_or_else(|| {
            watcher::name_driver_function(name);
            apis.push(name.to_owned());
            apis.len() - 1
        });
        let origin = Origin::Device(DeviceEvent { effect, gpu, api: api as u64 });
        vec![(Event::Allocate { size: bytes as usize, origin }, block)]
    }

    fn describe(
        &self,
        function: &str,
        error: Option<String>,
        is_polling: bool,
        actions: &[Action],
    ) -> SeenCall {
        let (mut bytes, mut allocations, mut unread_allocation, mut unread_copy) = (None, 0, None, None);
        for action in actions {
            let size = match *action {
                Action::Allocate { bytes, .. } | Action::Copy { bytes, .. } => Some(bytes),
                Action::Free { block } if actions.len() == 1 => {
                    self.blocks.live.get(&block).map(|&(bytes, _)| bytes)
                }
                _ => None,
            };
            bytes = size.map(|size| size + bytes.unwrap_or(0)).or(bytes);
            match action {
                Action::Allocate { .. } => allocations += 1,
                Action::UnreadAllocation => unread_allocation = Some(function.to_owned()),
                Action::UnreadCopy => unread_copy = Some(function.to_owned()),
                _ => {}
            }
        }
        let call = DriverCall { name: calls::plain_name(function).to_owned(), bytes };
        SeenCall {
            is_listed: calls::is_listed(function) || bytes.is_some(),
            has_failed: error.is_some() && !is_polling,
            answered: AnsweredCall { call, error },
            allocations,
            unread_allocation,
            unread_copy,
        }
    }
}
