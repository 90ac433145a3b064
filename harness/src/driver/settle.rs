//! Waits for other threads to finish the work that they were handed.

use crate::recorder::Recorder;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(1);

pub(super) struct Patience {
    /// How long other threads must be idle.
    pub quiet: Duration,
    /// When to stop waiting for threads that spin or keep allocating.
    pub longest: Duration,
}

#[derive(PartialEq)]
enum Others {
    None,
    Blocked,
    /// Running, or in a sleep that will end by itself.
    Active,
}

/// False if other threads were still allocating in the second half of the longest wait.
pub(super) fn wait(recorder: &dyn Recorder, patience: &Patience) -> bool {
    let start = Instant::now();
    let (mut tally, mut last_allocation, mut last_activity) = (recorder.others(), start, start);
    loop {
        let others = other_threads();
        let (latest, now) = (recorder.others(), Instant::now());
        if latest.allocs != tally.allocs {
            last_allocation = now;
        }
        if latest != tally || others == Others::Active {
            last_activity = now;
        }
        tally = latest;
        if others == Others::None || now - last_activity >= patience.quiet {
            return true;
        }
        if now - start >= patience.longest {
            return last_allocation - start < patience.longest / 2;
        }
        std::thread::sleep(POLL);
    }
}

#[cfg(target_os = "linux")]
fn other_threads() -> Others {
    let Ok(tasks) = std::fs::read_dir("/proc/self/task") else { return Others::Blocked };
    // The calling thread is the main one, whose number is the process's.
    let own = std::process::id().to_string();
    let mut found = Others::None;
    for task in tasks.flatten().filter(|task| task.file_name() != *own) {
        let read = |file| std::fs::read(task.path().join(file)).unwrap_or_default();
        let stat = read("stat");
        let state = stat.iter().rposition(|&byte| byte == b')').and_then(|name_end| stat.get(name_end + 2));
        if matches!(state, Some(b'R' | b'D')) || String::from_utf8_lossy(&read("wchan")).contains("nanosleep")
        {
            return Others::Active;
        }
        found = Others::Blocked;
    }
    found
}

/// Without a way to ask, only the tallies tell.
#[cfg(not(target_os = "linux"))]
fn other_threads() -> Others {
    Others::Blocked
}
