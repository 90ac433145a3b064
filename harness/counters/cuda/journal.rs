//! Hands each driver call's effects to the recorder, and keeps the order of the calls.

use crate::calls::{self, Action};
use crate::{gpus, lock, RECORDER};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use zeroalloc_harness::protocol::{
    AnsweredCall, DeviceEvent, DeviceFindings, DriverCall, Effect, FailedCalls, Mismatch, Request,
};
use zeroalloc_harness::recorder::tracer::Mark;
use zeroalloc_harness::recorder::{Event, Origin};

/// One call's trace and sequence are cut after this many driver calls, or one more than are expected.
const MOST_KEPT: usize = 2000;
/// The answer of a query that is only polling.
const NOT_READY: u32 = 600;

static JOURNAL: Mutex<Option<Journal>> = Mutex::new(None);

pub struct Journal {
    caller: ThreadId,
    warmup: u64,
    all_threads: bool,
    expect: Option<Vec<DriverCall>>,
    /// The latest measured call. Other threads add to it until the next one opens.
    latest: Option<Call>,
    most_allocations: Option<u64>,
    blocks: Blocks,
    gpus_of_contexts: BTreeMap<u32, u64>,
    failures: BTreeMap<(String, String), u64>,
    unread_allocations: BTreeSet<String>,
    unread_copies: BTreeSet<String>,
    findings: DeviceFindings,
}

#[derive(Default)]
struct Call {
    number: u64,
    is_open: bool,
    allocations: u64,
    trace: Vec<AnsweredCall>,
    sequence: Vec<DriverCall>,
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
        *lock(&JOURNAL) = Some(Self {
            caller: thread::current().id(),
            warmup: request.warmup,
            all_threads: request.all_threads,
            expect,
            latest: None,
            most_allocations: None,
            blocks: Blocks::default(),
            gpus_of_contexts: BTreeMap::new(),
            failures: BTreeMap::new(),
            unread_allocations: BTreeSet::new(),
            unread_copies: BTreeSet::new(),
            findings: DeviceFindings::default(),
        });
    }

    pub fn mark(mark: Mark) {
        let mut journal = lock(&JOURNAL);
        let Some(journal) = journal.as_mut() else { return };
        match mark {
            Mark::Close => journal.latest.iter_mut().for_each(|call| call.is_open = false),
            Mark::Prepare(_) => {}
            Mark::Rest => journal.end_call(),
            Mark::Open(call) => {
                journal.end_call();
                let measured = call.checked_sub(journal.warmup);
                journal.latest =
                    measured.map(|index| Call { number: index + 1, is_open: true, ..Call::default() });
            }
        }
    }

    pub fn finish() -> DeviceFindings {
        let mut journal = lock(&JOURNAL);
        let Some(journal) = journal.as_mut() else { return DeviceFindings::default() };
        journal.end_call();
        let failed = |((name, error), count): (&(String, String), &u64)| FailedCalls {
            name: name.clone(),
            error: error.clone(),
            count: *count,
        };
        DeviceFindings {
            failures: journal.failures.iter().map(failed).collect(),
            unread_allocations: journal.unread_allocations.iter().cloned().collect(),
            unread_copies: journal.unread_copies.iter().cloned().collect(),
            ..journal.findings.clone()
        }
    }

    /// Records one driver call. Neither the driver nor the unwinder is called under the lock,
    /// because both take locks of their own.
    pub fn record(function: &str, status: u32, context: u32, actions: Vec<Action>) {
        let error = (status != 0).then(|| gpus::error_name(status));
        let gpu = if actions.is_empty() { 0 } else { Self::gpu_of(context) };
        let events = lock(&JOURNAL).as_mut().map(|journal| {
            journal.list(function, error, status == NOT_READY, &actions);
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
        let (apis, name) = (&mut self.findings.apis, calls::plain_name(function));
        let api = apis.iter().position(|known| known == name).unwrap_or_else(|| {
            apis.push(name.to_owned());
            apis.len() - 1
        });
        let origin = Origin::Device(DeviceEvent { effect, gpu, api: api as u64 });
        vec![(Event::Allocate { size: bytes as usize, origin }, block)]
    }

    fn list(&mut self, function: &str, error: Option<String>, is_polling: bool, actions: &[Action]) {
        let on_caller = thread::current().id() == self.caller;
        let Some(call) =
            self.latest.as_mut().filter(|call| if on_caller { call.is_open } else { self.all_threads })
        else {
            return;
        };
        let name = calls::plain_name(function).to_owned();
        let mut bytes = None;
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
                Action::Allocate { .. } => call.allocations += 1,
                Action::UnreadAllocation => drop(self.unread_allocations.insert(function.to_owned())),
                Action::UnreadCopy => drop(self.unread_copies.insert(function.to_owned())),
                _ => {}
            }
        }
        if let (Some(error), false) = (&error, is_polling) {
            *self.failures.entry((name.clone(), error.clone())).or_default() += 1;
        }
        let made = DriverCall { name, bytes };
        let room = self.expect.as_ref().map_or(0, |expect| MOST_KEPT.max(expect.len() + 1));
        if (calls::is_listed(function) || bytes.is_some()) && call.sequence.len() < room {
            call.sequence.push(made.clone());
        }
        if call.trace.len() < MOST_KEPT {
            call.trace.push(AnsweredCall { call: made, error });
        }
    }

    fn end_call(&mut self) {
        let Some(Call { number, allocations, trace, sequence, .. }) = self.latest.take() else { return };
        if self.most_allocations < Some(allocations) {
            (self.most_allocations, self.findings.sample) = (Some(allocations), trace);
        }
        let is_met = |expect: &Vec<DriverCall>| {
            expect.len() == sequence.len()
                && expect.iter().zip(&sequence).all(|(expected, made)| expected.is_met_by(made))
        };
        if !self.expect.as_ref().map_or(true, is_met) {
            self.findings
                .mismatch
                .get_or_insert(Mismatch { calls: 0, first: number, made: sequence })
                .calls += 1;
        }
    }
}
