//! Child processes that never outlive the tool, and never read its standard input.

use super::sys::ProcessGroup;
use anyhow::{Context, Result, bail};
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(20);
/// How long a process has to end by itself, and a pipe to close after it.
const GRACE: Duration = Duration::from_millis(500);
const TAIL_BYTES: usize = 16 << 10;
const LONGEST_LINE: u64 = 16 << 10;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// The error that unwinds the tool after Ctrl-C.
#[derive(Debug)]
pub struct Interrupted;

impl std::fmt::Display for Interrupted {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Notes Ctrl-C, for [`stop_if_interrupted`]. Children have process groups of their own, and do not get it.
pub fn catch_interrupts() -> Result<()> {
    ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed)).context("could not handle Ctrl-C")
}

pub fn stop_if_interrupted() -> Result<()> {
    if INTERRUPTED.load(Relaxed) { Err(Interrupted.into()) } else { Ok(()) }
}

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
}

pub struct Finished {
    pub ending: Ending,
    /// The end of what the process printed.
    pub tail: String,
    /// Whether a process that it started had to be killed.
    pub left_children: bool,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        matches!(self.ending, Ending::Exited(status) if status.success())
    }
}

/// Runs a program whose standard output is data. Each line of its standard error goes to `watch`.
pub fn capture(command: Command, watch: impl Fn(&str) + Send + 'static) -> Result<(Finished, Vec<u8>)> {
    capture_data(command, None, Some(Box::new(watch)))
}

/// Runs a program whose standard output is data, for at most `timeout`.
pub fn capture_within(command: Command, timeout: Duration) -> Result<(Finished, Vec<u8>)> {
    capture_data(command, Some(timeout), None)
}

fn capture_data(
    mut command: Command,
    timeout: Option<Duration>,
    watch: Option<Watcher>,
) -> Result<(Finished, Vec<u8>)> {
    let mut data = tempfile::tempfile().context("could not create a temporary file")?;
    command.stdout(data.try_clone()?);
    let finished = supervise(command, timeout, None, watch)?;
    let mut bytes = Vec::new();
    std::io::Seek::rewind(&mut data)?;
    data.read_to_end(&mut bytes)?;
    Ok((finished, bytes))
}

/// The standard output of a program that must succeed.
pub fn output(command: Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let (finished, bytes) = capture(command, |_| {})?;
    if !finished.succeeded() {
        let said = finished.tail.trim();
        bail!("`{program}` failed:\n{said}");
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs a program that may print anything, for at most `timeout`.
pub fn run(command: Command, timeout: Duration) -> Result<Finished> {
    run_with_children(command, timeout, Duration::ZERO)
}

/// The same, and then gives the processes that it started so much `patience` to end by themselves.
pub fn run_with_children(command: Command, timeout: Duration, patience: Duration) -> Result<Finished> {
    supervise(command, Some(timeout), Some(patience), None)
}

type Watcher = Box<dyn Fn(&str) + Send>;

/// Runs a program to its end, or stops its whole process group on a time-out or an interrupt.
///
/// Only the measured code comes with `patience` for its children. All its output is kept, and they end with it.
fn supervise(
    mut command: Command,
    timeout: Option<Duration>,
    patience: Option<Duration>,
    watch: Option<Watcher>,
) -> Result<Finished> {
    stop_if_interrupted()?;
    let (reader, writer) = std::io::pipe()?;
    if patience.is_some() {
        command.stdout(writer.try_clone()?);
    }
    let (mut child, group) = ProcessGroup::spawn(command.stdin(Stdio::null()).stderr(writer))
        .with_context(|| format!("could not start `{}`", command.get_program().to_string_lossy()))?;
    drop(command);
    let id = child.id();

    let tail = Arc::new(Mutex::new(Vec::new()));
    let (still_reading, reading_ended) = mpsc::channel::<()>();
    std::thread::spawn({
        let tail = Arc::clone(&tail);
        move || {
            keep_tail(reader, &tail, watch);
            drop(still_reading);
        }
    });
    let (report_exit, exit) = mpsc::channel();
    std::thread::spawn(move || report_exit.send(child.wait()));

    let start = Instant::now();
    let ending = loop {
        match exit.recv_timeout(POLL) {
            Ok(status) => break Ending::Exited(status?),
            Err(RecvTimeoutError::Disconnected) => bail!("lost track of process {id}"),
            Err(RecvTimeoutError::Timeout)
                if INTERRUPTED.load(Relaxed) || timeout.is_some_and(|limit| start.elapsed() > limit) =>
            {
                group.ask_to_stop();
                if exit.recv_timeout(GRACE).is_err() {
                    group.kill();
                    let _ = exit.recv();
                }
                break Ending::TimedOut;
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    };
    let (ended, mut left_children) = (Instant::now(), false);
    if let (Some(patience), Ending::Exited(_)) = (patience, &ending) {
        while group.has_members() && ended.elapsed() < patience {
            std::thread::sleep(POLL);
        }
        left_children = group.has_members();
    }
    // A finished build may leave a compiler cache's server running on purpose.
    if patience.is_some() || matches!(ending, Ending::TimedOut) {
        group.kill();
    }
    stop_if_interrupted()?;
    // A grandchild that left the group may hold the pipe open for ever.
    let _ = reading_ended.recv_timeout(GRACE);
    let tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(Finished {
        ending,
        left_children,
        tail: String::from_utf8_lossy(&tail[tail.len().saturating_sub(TAIL_BYTES)..]).into_owned(),
    })
}

/// Takes whatever the pipe holds, without waiting for the end of a line.
fn read_available(pipe: &mut impl BufRead, piece: &mut Vec<u8>) -> std::io::Result<usize> {
    piece.extend_from_slice(pipe.fill_buf()?);
    pipe.consume(piece.len());
    Ok(piece.len())
}

/// Reads a pipe to its end, and keeps only the last of it.
fn keep_tail(pipe: impl Read, tail: &Mutex<Vec<u8>>, watch: Option<Watcher>) {
    let mut pipe = BufReader::with_capacity(64 << 10, pipe);
    let mut piece = Vec::new();
    loop {
        piece.clear();
        let read = match &watch {
            Some(_) => pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut piece),
            None => read_available(&mut pipe, &mut piece),
        };
        if !matches!(read, Ok(1..)) {
            return;
        }
        if let Some(watch) = &watch {
            watch(String::from_utf8_lossy(&piece).trim_end());
        }
        let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend_from_slice(&piece);
        if tail.len() > 2 * TAIL_BYTES {
            let excess = tail.len() - TAIL_BYTES;
            tail.drain(..excess);
        }
    }
}
