//! Charges each request of the allocator to the calls that are open. One outside them all takes no stack.

use super::{open_calls, Block, Call, Watch, Watcher};
use crate::protocol::{Acquired, Charge, Count, Origin, Record, Released, Tally};
use crate::recorder::{Busy, Event, Thread};
use crate::sys::{self, unwind};
use std::sync::atomic::Ordering::Relaxed;

/// The calls for which a request goes in the journal.
type Charges<'a> = Vec<(&'a Watch, Charge)>;

/// A request for memory that the allocator has answered.
struct Answered {
    size: u64,
    origin: Origin,
    /// The address that a resize was given.
    old_address: Option<usize>,
    /// 0 if the request failed. It counts all the same.
    address: usize,
}

impl Watcher {
    /// Runs before the allocator serves an event, and returns the block that it frees or resizes.
    /// That must leave the books now, while no other thread can be given its address.
    pub(in crate::recorder) fn before(&self, thread: &Thread, event: Event) -> Option<Block> {
        match event {
            Event::Resize { address, .. } | Event::Free { address } if self.has_blocks.load(Relaxed) => {
                self.with_blocks(thread, |blocks| Ok(blocks.take(address)))?
            }
            _ => None,
        }
    }

    /// Runs after the allocator has served an event with the block at `address`.
    pub(in crate::recorder) fn after(
        &self,
        thread: &Thread,
        event: Event,
        old: Option<Block>,
        address: usize,
    ) {
        let is_in_no_call = thread.innermost.get().is_null() && self.of_all_threads.is_empty();
        if is_in_no_call && old.is_none() && self.later_watches() == 0 && !self.follows_births() {
            return;
        }
        thread.while_busy(Busy::Recording, || {
            let (size, origin, old_address) = match event {
                Event::Allocate { size, origin } => (size as u64, origin, None),
                Event::Resize { address, size, origin } => (size as u64, origin, Some(address)),
                Event::Free { .. } => return self.freed(thread, old),
            };
            self.allocated(thread, &Answered { size, origin, old_address, address }, old);
        });
    }

    fn follows_births(&self) -> bool {
        self.asked.follows_births == Some(true)
    }

    /// The watches to which a block that is allocated now is part of the set-up.
    fn later_watches(&self) -> u64 {
        if self.asked.follows_setup {
            self.unmeasured.load(Relaxed)
        } else {
            0
        }
    }

    /// Adds the tally to each open call that is past its sample, and returns the others.
    fn charge(&self, thread: &Thread, tally: Tally) -> Charges<'_> {
        let mut charges = Charges::new();
        let is_forked = self.is_forked.load(Relaxed);
        for call in open_calls(thread) {
            let Some(watch) = call.watch.get() else { continue };
            let room = if tally.allocs > 0 { &watch.room_for_allocs } else { &watch.room_for_frees };
            if !is_forked && room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok() {
                call.is_in_journal.set(true);
                charges.push((watch, Charge { call: call.number.get(), on_caller: true }));
            } else {
                call.untraced.set(Some(call.untraced.get().unwrap_or_default() + tally));
                if watch.keeps_pending(call.number.get()) {
                    watch.row.add_pending(tally);
                }
            }
        }
        for (watch, charge) in self.calls_on_other_threads(thread) {
            if !is_forked {
                charges.push((watch, charge));
            } else if watch.keeps_pending(charge.call) {
                watch.row.add_pending(tally);
            }
        }
        charges
    }

    /// Every call that the thread's work counts for just now, with the index of its watch.
    pub(in crate::recorder) fn charges<'a>(
        &'a self,
        thread: &'a Thread,
    ) -> impl Iterator<Item = (usize, Charge)> + 'a {
        let charge =
            |call: &Call| Some((call.watch.get()?, Charge { call: call.number.get(), on_caller: true }));
        let own = open_calls(thread).filter_map(charge);
        own.chain(self.calls_on_other_threads(thread)).map(|(watch, charge)| (watch.index, charge))
    }

    /// The calls of other threads for which this thread's requests count. A worker's count until the next call.
    pub(super) fn calls_on_other_threads<'a: 'b, 'b>(
        &'a self,
        thread: &'b Thread,
    ) -> impl Iterator<Item = (&'a Watch, Charge)> + 'b {
        let is_ignored = self.is_libtest && thread.is_caller.get();
        let indices = if is_ignored { &[][..] } else { &self.of_all_threads };
        // Under libtest, the first thread after the main one runs the test.
        if self.is_libtest && !indices.is_empty() && !self.has_test_thread.swap(true, Relaxed) {
            thread.is_driver.set(true);
        }
        let is_worker = !thread.is_caller.get() && !thread.is_driver.get();
        let counts = move |watch: &&Watch| match watch.open_calls.load(Relaxed) {
            0 => is_worker && watch.row.get(Count::Begun) > 0,
            _ => !open_calls(thread).any(|call| call.is_of(watch)),
        };
        let watches = indices.iter().map(|&index| &self.watches[index]).filter(counts);
        watches.map(|watch| (watch, Charge { call: latest_call(watch), on_caller: false }))
    }

    fn freed(&self, thread: &Thread, old: Option<Block>) {
        let charges = self.charge(thread, Tally { frees: 1, ..Tally::default() });
        let owners = old.map_or(0, |block| block.owners);
        if charges.is_empty() && owners == 0 {
            return;
        }
        let wants_stack = charges.iter().any(|(watch, _)| {
            let is_witness = || {
                watch.room_for_witnesses.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1)).is_ok()
            };
            watch.asked.follows_frees == Some(true) || owners & watch.bit() != 0 && is_witness()
        });
        let stack = if wants_stack { self.stack(thread) } else { None };
        self.with_blocks(thread, |blocks| {
            for watch in self.watches.iter().take_while(|watch| watch.bit() != 0) {
                let charge = charges.iter().find(|(charged, _)| charged.index == watch.index);
                if charge.is_some() || owners & watch.bit() != 0 {
                    blocks.journal.append(&Record::Released(Released {
                        watch: watch.index as u64,
                        former: Block::to(old, watch.bit()),
                        begun: watch.row.get(Count::Begun),
                        charge: charge.map(|(_, charge)| *charge),
                        stack,
                        birth: old.and_then(|block| block.birth),
                    }))?;
                }
            }
            Ok(())
        });
    }

    fn allocated(&self, thread: &Thread, answered: &Answered, old: Option<Block>) {
        let Answered { size, origin, old_address, address } = *answered;
        let reallocs = old_address.is_some().into();
        let charges = self.charge(thread, Tally { allocs: 1, reallocs, bytes: size, frees: 0 });
        let later_watches = self.later_watches();
        let wants_stack = !charges.is_empty() || self.follows_births();
        if !wants_stack && old.is_none() && later_watches == 0 {
            return;
        }
        let stack = if wants_stack { self.stack(thread) } else { None };
        self.with_blocks(thread, |blocks| {
            let mut block = match old {
                Some(block) => block,
                None => Block { number: blocks.next_number(), size, owners: 0, later_watches, birth: None },
            };
            block.birth = stack.filter(|_| self.follows_births());
            for (&(watch, charge), stack) in charges.iter().zip(stack.into_iter().cycle()) {
                block.owners |= watch.bit();
                blocks.journal.append(&Record::Acquired(Acquired {
                    watch: watch.index as u64,
                    charge,
                    stack,
                    origin,
                    size,
                    block: (address != 0).then_some(block.number),
                    resized: old_address.map(|_| Block::to(old, watch.bit())),
                }))?;
            }
            // Growth between measured calls is no part of the set-up.
            if later_watches != 0 {
                block.size = size;
            }
            if address != 0 {
                blocks.keep(address, block);
            } else if let (Some(old_address), Some(unchanged)) = (old_address, old) {
                blocks.keep(old_address, unchanged);
            }
            Ok(())
        });
    }

    /// The number of the thread's current stack. The unwinder and the list of modules take the dynamic
    /// loader's lock, and so are used outside the watcher's.
    fn stack(&self, thread: &Thread) -> Option<u64> {
        let mut frames = unwind::Frames::new();
        if self.asked.needs_every_frame {
            frames.lift_limit();
        }
        unwind::capture(&mut frames);
        if let Some(number) = self.with_blocks(thread, |blocks| Ok(blocks.find_stack(frames.as_slice())))? {
            return Some(number);
        }
        let modules = sys::loaded_modules();
        self.with_blocks(thread, |blocks| blocks.add_stack(frames.as_slice(), modules))
    }
}

/// The number of the latest call that counts.
fn latest_call(watch: &Watch) -> u64 {
    let limit =
        watch.asked.iterations.map(|iterations| watch.row.get(Count::Warmup).saturating_add(iterations));
    watch.row.get(Count::Begun).min(limit.unwrap_or(u64::MAX)).saturating_sub(1)
}
