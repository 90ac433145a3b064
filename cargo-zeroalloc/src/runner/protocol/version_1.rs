//! Protocol 1, which the binaries in archives of format 1 speak. It is frozen: never edit a layout.
//!
//! It is the current encoding with two differences: numbers and lengths are eight bytes, little-endian,
//! and structs and messages have no frame. So this module translates bytes, guided by layouts that share
//! nothing with the current types. A field that was appended since is left out of a request, and is
//! `None` in an answer.

use Layout::{Enum, Flag, List, Number, Optional, Struct, Text, Unit};
use zeroalloc_harness::protocol::{CallRecord, FrameWriter, Outcome, Request, Wire, take_frame};

/// The shape of a value. The names say which field or variant each part is.
enum Layout {
    /// The value of a variant that has none.
    Unit,
    Flag,
    Number,
    Text,
    List(&'static Layout),
    Optional(&'static Layout),
    Struct(&'static [(&'static str, Layout)]),
    Enum(&'static [(&'static str, Layout)]),
}

const REQUEST: Layout = Struct(&[
    ("stamp", Text),
    ("entry", Number),
    ("warmup", Number),
    ("iterations", Number),
    ("all_threads", Flag),
    ("settle_millis", Number),
    ("libc_only", Flag),
    ("own_allocator", Flag),
    ("own_preload", Optional(&Text)),
    ("tracing", Optional(&Enum(&[("Whole", Unit), ("PerCall", Unit), ("Sample", Number)]))),
    ("timer", Optional(&Struct(&[("batch", Number), ("clock_per_call", Flag)]))),
    ("device", Optional(&DEVICE_REQUEST)),
]);
const DEVICE_REQUEST: Layout = Struct(&[
    ("probing", Enum(&[("Cupti", Text), ("Coarse", Unit), ("Wait", Unit)])),
    ("is_trial", Flag),
    ("expect", Optional(&List(&DRIVER_CALL))),
]);
const DRIVER_CALL: Layout = Struct(&[("name", Text), ("bytes", Optional(&Number))]);

const OUTCOME: Layout = Enum(&[
    ("Measured", MEASUREMENT),
    ("Sampled", TRACE),
    ("Timed", TIMES),
    ("ProbeWorks", Unit),
    ("Failed", FAILURE),
]);
const MEASUREMENT: Layout = Struct(&[
    ("figures", FIGURES),
    ("own_allocator", Flag),
    ("settled", Flag),
    ("trace", Optional(&TRACE)),
    ("device", Optional(&DEVICE_FINDINGS)),
]);
const FIGURES: Layout = Struct(&[
    ("warmup", Number),
    ("iterations", Number),
    ("total", TALLY),
    ("max", TALLY),
    ("first_call", TALLY),
    ("other_thread_allocs", Number),
    ("allocating_calls", Number),
    ("earliest", List(&Number)),
    ("stretches", List(&Number)),
]);
const TALLY: Layout =
    Struct(&[("allocs", Number), ("reallocs", Number), ("bytes", Number), ("frees", Number)]);
const TIMES: Layout = Struct(&[
    ("batches", List(&Struct(&[("calls", Number), ("nanos", Number)]))),
    ("empty_picos", Number),
    ("result_needs_drop", Flag),
]);

const TRACE: Layout = Struct(&[
    ("modules", List(&Struct(&[("path", Text), ("bias", Number), ("start", Number), ("end", Number)]))),
    ("sites", List(&TRACED_SITE)),
    ("released_bytes", Number),
    ("peak_live_bytes", Number),
]);
const TRACED_SITE: Layout = Struct(&[
    ("stack", List(&Number)),
    ("on_caller", Flag),
    ("origin", Enum(&[("Heap", Unit), ("Mapping", Unit), ("Device", DEVICE_EVENT)])),
    ("first_call", TALLY),
    ("measured", TALLY),
    ("smallest", Number),
    ("largest", Number),
    ("temporary", Number),
    ("live_blocks", Number),
    ("live_bytes", Number),
    ("released_bytes", Number),
]);
const CALL_RECORD: Layout =
    Struct(&[("call", Number), ("shares", List(&Struct(&[("site", Optional(&Number)), ("tally", TALLY)])))]);

const DEVICE_EVENT: Layout = Struct(&[
    ("effect", Enum(&[("Allocate", MEMORY), ("Copy", DIRECTION), ("Synchronise", Unit)])),
    ("gpu", Number),
    ("api", Number),
]);
const MEMORY: Layout = Enum(&[
    ("Device", Unit),
    ("StreamOrdered", Unit),
    ("Managed", Unit),
    ("PinnedHost", Unit),
    ("Array", Unit),
    ("Virtual", Unit),
    ("Graph", Unit),
]);
const DIRECTION: Layout =
    Enum(&[("HostToDevice", Unit), ("DeviceToHost", Unit), ("DeviceToDevice", Unit), ("HostToHost", Unit)]);
const DEVICE_FINDINGS: Layout = Struct(&[
    ("apis", List(&Text)),
    ("sample", List(&Struct(&[("call", DRIVER_CALL), ("error", Optional(&Text))]))),
    ("mismatch", Optional(&Struct(&[("calls", Number), ("first", Number), ("made", List(&DRIVER_CALL))]))),
    ("failures", List(&Struct(&[("name", Text), ("error", Text), ("count", Number)]))),
    ("unread_allocations", List(&Text)),
    ("unread_copies", List(&Text)),
    ("pools", List(&POOL)),
    ("growth", Optional(&GROWTH)),
]);
const POOL: Layout = Struct(&[
    ("gpu", Number),
    ("reserved", Number),
    ("used", Number),
    ("high_water", Number),
    ("release_threshold", Number),
]);
const GROWTH: Layout =
    Struct(&[("lost_free_memory", Number), ("pool_used", Number), ("pool_high_water", Number)]);

const FAILURE: Layout = Enum(&[
    ("Panic", Struct(&[("message", Text), ("place", Optional(&PLACE)), ("other_thread", Optional(&Text))])),
    ("Propagated", Struct(&[("value", Text), ("place", PLACE)])),
    ("ErrorResult", Text),
    ("UnpolledFuture", Text),
    ("UndrivenIterator", Text),
    ("VerifyFailed", Unit),
    ("CallSkipped", Unit),
    ("PreloadMissing", Unit),
    ("AllocatorNotWrapped", Unit),
    ("CounterBlind", Struct(&[("through_c", Flag), ("made", TALLY), ("counted", TALLY)])),
    ("NoDevice", Text),
    ("Cuda", Text),
    ("CuptiBlind", Text),
    ("CuptiTaken", Unit),
    ("Harness", Text),
]);
const PLACE: Layout = Struct(&[("file", Text), ("line", Number)]);

/// The request's bytes, or `None` if it holds a variant that protocol 1 does not have.
pub fn write_request(request: &Request) -> Option<Vec<u8>> {
    let (mut current, mut old) = (Vec::new(), Vec::new());
    request.put(&mut current);
    downgrade(&REQUEST, &mut &current[..], &mut old)?;
    Some(old)
}

/// Reads a request as a binary does, for tests to compare with what they wrote.
#[cfg(test)]
pub fn read_request(mut file: &[u8]) -> Option<Request> {
    take(&REQUEST, &mut file)
}

pub fn read_outcome(mut file: &[u8]) -> Option<Outcome> {
    let outcome = take(&OUTCOME, &mut file)?;
    file.is_empty().then_some(outcome)
}

pub fn take_call_record(input: &mut &[u8]) -> Option<CallRecord> {
    take(&CALL_RECORD, input)
}

/// Reads one value of protocol 1 off the front.
fn take<T: Wire>(layout: &Layout, input: &mut &[u8]) -> Option<T> {
    // Room for a usual call record, of which a file can hold millions.
    let mut current = Vec::with_capacity(128);
    upgrade(layout, input, &mut current)?;
    T::take(&mut &current[..])
}

/// Translates one value from protocol 1 to the current encoding.
fn upgrade(layout: &Layout, input: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    match layout {
        Unit => {}
        Flag => drop(copy_flag(input, out)?),
        Number => drop(upgrade_number(input, out)?),
        Text => {
            let length = usize::try_from(upgrade_number(input, out)?).ok()?;
            out.extend_from_slice(input.split_off(..length)?);
        }
        List(item) => {
            for _ in 0..upgrade_number(input, out)? {
                upgrade(item, input, out)?;
            }
        }
        Optional(value) => {
            if copy_flag(input, out)? {
                upgrade(value, input, out)?;
            }
        }
        Struct(fields) => {
            let mut frame = FrameWriter::open(out);
            for (_, field) in *fields {
                upgrade(field, input, out)?;
            }
            frame.keep_written(out);
            frame.close(out);
        }
        Enum(variants) => upgrade(copy_tag(variants, input, out)?, input, out)?,
    }
    Some(())
}

/// Translates one value from the current encoding to protocol 1.
fn downgrade(layout: &Layout, input: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
    match layout {
        Unit => {}
        Flag => drop(copy_flag(input, out)?),
        Number => drop(downgrade_number(input, out)?),
        Text => {
            let length = usize::try_from(downgrade_number(input, out)?).ok()?;
            out.extend_from_slice(input.split_off(..length)?);
        }
        List(item) => {
            for _ in 0..downgrade_number(input, out)? {
                downgrade(item, input, out)?;
            }
        }
        // A frame leaves out the `None`s at its end.
        Optional(_) if input.is_empty() => false.put(out),
        Optional(value) => {
            if copy_flag(input, out)? {
                downgrade(value, input, out)?;
            }
        }
        Struct(fields) => {
            let mut frame = take_frame(input)?;
            for (_, field) in *fields {
                downgrade(field, &mut frame, out)?;
            }
        }
        Enum(variants) => downgrade(copy_tag(variants, input, out)?, input, out)?,
    }
    Some(())
}

fn upgrade_number(input: &mut &[u8], out: &mut Vec<u8>) -> Option<u64> {
    let number = u64::from_le_bytes(input.split_off(..8)?.try_into().ok()?);
    number.put(out);
    Some(number)
}

fn downgrade_number(input: &mut &[u8], out: &mut Vec<u8>) -> Option<u64> {
    let number = u64::take(input)?;
    out.extend(number.to_le_bytes());
    Some(number)
}

fn copy_flag(input: &mut &[u8], out: &mut Vec<u8>) -> Option<bool> {
    let flag = bool::take(input)?;
    flag.put(out);
    Some(flag)
}

/// Copies an enum's tag, and returns the layout of its variant's value.
fn copy_tag<'a>(variants: &'a [(&str, Layout)], input: &mut &[u8], out: &mut Vec<u8>) -> Option<&'a Layout> {
    let tag = u8::take(input)?;
    tag.put(out);
    variants.get(usize::from(tag)).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_field_is_left_out_of_a_request() {
        let layout = List(&Struct(&[("batch", Number), ("limit", Optional(&Number))]));
        // Two structs. The first has an appended `Some(9)`, and the second ends before its `None`.
        let current = [2, 5, 7, 1, 8, 1, 9, 1, 6];
        let mut old = Vec::new();
        downgrade(&layout, &mut &current[..], &mut old).unwrap();
        let number = u64::to_le_bytes;
        assert_eq!(old, [&number(2)[..], &number(7), &[1], &number(8), &number(6), &[0]].concat());
    }

    #[test]
    fn a_later_variant_is_refused_in_both_directions() {
        assert_eq!(downgrade(&DIRECTION, &mut &[3][..], &mut Vec::new()), Some(()));
        assert_eq!(downgrade(&DIRECTION, &mut &[4][..], &mut Vec::new()), None);
        // The current protocol has a failure with the tag 15.
        assert!(Outcome::take(&mut &[4, 15][..]).is_some());
        assert_eq!(read_outcome(&[4, 15]), None);
    }
}
