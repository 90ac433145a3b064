//! This package's source text. The tool compiles it with each measured project's own toolchain.

pub struct SourceFile {
    /// Relative to the package's root.
    pub path: &'static str,
    pub text: &'static str,
}

macro_rules! embed {
    ($($path:literal,)*) => {
        &[$(SourceFile { path: $path, text: include_str!(concat!("../", $path)) },)*]
    };
}

pub const FILES: &[SourceFile] = embed![
    "counters/cuda/arrays.rs",
    "counters/cuda/calls.rs",
    "counters/cuda/copies.rs",
    "counters/cuda/cupti.rs",
    "counters/cuda/gpus.rs",
    "counters/cuda/graphs.rs",
    "counters/cuda/journal.rs",
    "counters/cuda/lib.rs",
    "counters/libc/heap.rs",
    "counters/libc/lib.rs",
    "counters/libc/mappings.rs",
    "counters/libc/next.rs",
    "counters/rust.rs",
    "src/driver/counting.rs",
    "src/driver/device.rs",
    "src/driver/exchange.rs",
    "src/driver/executor.rs",
    "src/driver/inspect.rs",
    "src/driver/mod.rs",
    "src/driver/panics.rs",
    "src/driver/propagate.rs",
    "src/driver/self_check.rs",
    "src/driver/session.rs",
    "src/driver/settle.rs",
    "src/driver/stopwatch.rs",
    "src/driver/window.rs",
    "src/lib.rs",
    "src/own_allocator.rs",
    "src/protocol/codec.rs",
    "src/protocol/device.rs",
    "src/protocol/figures.rs",
    "src/protocol/mod.rs",
    "src/protocol/progress.rs",
    "src/protocol/trace.rs",
    "src/recorder/ledger.rs",
    "src/recorder/mod.rs",
    "src/recorder/modules.rs",
    "src/recorder/slots.rs",
    "src/recorder/stack/cached.rs",
    "src/recorder/stack/frame_rule.rs",
    "src/recorder/stack/mod.rs",
    "src/recorder/tracer.rs",
];

#[cfg(test)]
mod tests {
    use std::path::Path;

    fn rust_files(folder: &Path, found: &mut Vec<String>) {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                rust_files(&path, found);
            } else {
                found.push(path.to_string_lossy().replace('\\', "/"));
            }
        }
    }

    #[test]
    fn every_source_file_is_embedded() {
        let mut on_disk = Vec::new();
        ["counters", "src"].iter().for_each(|folder| rust_files(Path::new(folder), &mut on_disk));
        on_disk.retain(|path| path != "src/sources.rs");
        on_disk.sort();
        assert_eq!(super::FILES.iter().map(|file| file.path).collect::<Vec<_>>(), on_disk);
    }
}
