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
    "counters/cuda/blocks.rs",
    "counters/cuda/calls.rs",
    "counters/cuda/capture.rs",
    "counters/cuda/copies.rs",
    "counters/cuda/cupti.rs",
    "counters/cuda/driver.rs",
    "counters/cuda/gpus.rs",
    "counters/cuda/graphs.rs",
    "counters/cuda/journal.rs",
    "counters/cuda/lib.rs",
    "counters/getrandom.rs",
    "counters/libc/heap.rs",
    "counters/libc/lib.rs",
    "counters/libc/mappings.rs",
    "counters/libc/next.rs",
    "counters/libc/threads.rs",
    "counters/rust.rs",
    "src/driver/counting.rs",
    "src/driver/device.rs",
    "src/driver/exchange.rs",
    "src/driver/executor.rs",
    "src/driver/guards.rs",
    "src/driver/inspect/classify.rs",
    "src/driver/inspect/findings.rs",
    "src/driver/inspect/mod.rs",
    "src/driver/inspect/parts.rs",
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
    "src/protocol/syscalls.rs",
    "src/protocol/trace.rs",
    "src/protocol/undone.rs",
    "src/protocol/watch.rs",
    "src/recorder/ledger/address_map.rs",
    "src/recorder/ledger/block.rs",
    "src/recorder/ledger/call_log.rs",
    "src/recorder/ledger/frees.rs",
    "src/recorder/ledger/holding.rs",
    "src/recorder/ledger/mod.rs",
    "src/recorder/ledger/word_map.rs",
    "src/recorder/mod.rs",
    "src/recorder/seeds.rs",
    "src/recorder/sequences.rs",
    "src/recorder/slots.rs",
    "src/recorder/syscalls/log.rs",
    "src/recorder/syscalls/mod.rs",
    "src/recorder/tracer.rs",
    "src/recorder/watcher/blocks.rs",
    "src/recorder/watcher/calls.rs",
    "src/recorder/watcher/counters.rs",
    "src/recorder/watcher/driver_calls.rs",
    "src/recorder/watcher/journal.rs",
    "src/recorder/watcher/mod.rs",
    "src/recorder/watcher/requests.rs",
    "src/recorder/watcher/shortcuts.rs",
    "src/sys/before_main.rs",
    "src/sys/busy_time.rs",
    "src/sys/c_runtime.rs",
    "src/sys/dispatch/exempt.rs",
    "src/sys/dispatch/log_file.rs",
    "src/sys/dispatch/masks.rs",
    "src/sys/dispatch/mod.rs",
    "src/sys/dispatch/signal_stack.rs",
    "src/sys/linux.rs",
    "src/sys/macos.rs",
    "src/sys/mod.rs",
    "src/sys/portable.rs",
    "src/sys/shared_file.rs",
    "src/sys/unhooked.rs",
    "src/sys/unix.rs",
    "src/sys/unwind/cached.rs",
    "src/sys/unwind/condensed.rs",
    "src/sys/unwind/eh_frame.rs",
    "src/sys/unwind/libgcc.rs",
    "src/sys/unwind/mod.rs",
    "src/sys/unwind/self_check.rs",
    "src/sys/unwind/windows.rs",
    "src/sys/windows/local_key.rs",
    "src/sys/windows/mapping.rs",
    "src/sys/windows/mod.rs",
    "src/sys/windows/modules.rs",
    "src/watch/future.rs",
    "src/watch/mod.rs",
    "src/watch/startup.rs",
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
        on_disk.retain(|path| path != "src/sources.rs" && !path.ends_with("/tests.rs"));
        on_disk.sort();
        assert_eq!(super::FILES.iter().map(|file| file.path).collect::<Vec<_>>(), on_disk);
    }

    /// The files under `folder` that contain `text`.
    fn mentions(folder: &str, text: &str) -> Vec<&'static str> {
        let files: Vec<_> = super::FILES.iter().filter(|file| file.path.starts_with(folder)).collect();
        assert!(!files.is_empty(), "{folder}");
        files.iter().filter(|file| file.text.contains(text)).map(|file| file.path).collect()
    }

    #[test]
    fn only_sys_knows_the_system() {
        for text in ["target_os", "target_arch", "cfg(unix", "cfg(windows", "extern \"C\" {", "std::os::"] {
            let mut files = mentions("src/", text);
            files.retain(|path| !path.starts_with("src/sys/"));
            assert_eq!(files, [""; 0], "{text}");
        }
    }

    #[test]
    fn only_the_driver_knows_the_driver() {
        for folder in ["src/protocol/", "src/recorder/", "src/sys/"] {
            assert_eq!(mentions(folder, "driver::"), [""; 0]);
        }
    }
}
