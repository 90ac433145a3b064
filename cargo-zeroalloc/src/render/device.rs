//! What is said about an entry's device figures, beyond the table.

use crate::report::device::{Amount, Device, Direction, Memory};
use crate::support::text::{counted, size};

/// The longest listing of driver calls that is shown. A mismatch can be thousands of lines long.
const MOST_LINES: usize = 60;

pub fn facts(device: &Device, explain: bool) -> Vec<String> {
    let mut facts = Vec::new();
    if let Some(difference) = &device.difference {
        facts.push(listing(&format!("call {} (- expected, + made):", difference.call), &difference.lines));
    }
    let amount = |Amount { allocs, bytes }: &Amount| {
        format!("{}, {}", counted(allocs.total, "allocation"), size(bytes.total))
    };
    let by_kind =
        device.by_kind.iter().map(|(kind, taken)| format!("{}: {}", memory_name(*kind), amount(taken)));
    facts.extend(by_kind);
    if explain || device.by_gpu.len() > 1 {
        facts.extend(device.by_gpu.iter().map(|(gpu, taken)| format!("GPU {gpu}: {}", amount(taken))));
    }
    if !explain {
        return facts;
    }
    for (direction, bytes) in &device.copied_by_direction {
        facts.push(format!("copied {}: {}", direction_name(*direction), size(bytes.total)));
    }
    facts.extend(device.frees.map(|frees| format!("device frees: {}", frees.total)));
    if let (Some(mallocs @ 1..), Some(bytes)) = (device.driver_mallocs, device.driver_malloc_bytes) {
        facts.push(format!(
            "the driver's own, left out of the host figures: {}, {}",
            counted(mallocs, "malloc"),
            size(bytes)
        ));
    }
    for pool in &device.pools {
        let [reserved, used, high_water] = [pool.reserved, pool.used, pool.high_water].map(size);
        let threshold =
            if pool.release_threshold == u64::MAX { "none".to_owned() } else { size(pool.release_threshold) };
        facts.push(format!(
            "pool of GPU {}: reserved {reserved}, used {used}, high water {high_water}, \
             release threshold {threshold}",
            pool.gpu
        ));
    }
    if !device.trace.is_empty() {
        facts.push(listing("driver calls of one call:", &device.trace));
    }
    facts
}

fn listing(heading: &str, lines: &[String]) -> String {
    let mut text = heading.to_owned();
    text.extend(lines.iter().take(MOST_LINES).map(|line| format!("\n  {line}")));
    if lines.len() > MOST_LINES {
        text += &format!("\n  ... and {} more, in the JSON report", lines.len() - MOST_LINES);
    }
    text
}

fn memory_name(memory: Memory) -> &'static str {
    match memory {
        Memory::Device => "device memory",
        Memory::StreamOrdered => "stream-ordered memory",
        Memory::Managed => "managed memory",
        Memory::PinnedHost => "pinned host memory",
        Memory::Array => "arrays",
        Memory::Virtual => "virtual memory",
        Memory::Graph => "graph nodes",
    }
}

fn direction_name(direction: Direction) -> &'static str {
    match direction {
        Direction::HostToDevice => "host to device",
        Direction::DeviceToHost => "device to host",
        Direction::DeviceToDevice => "device to device",
        Direction::HostToHost => "host to host",
    }
}
