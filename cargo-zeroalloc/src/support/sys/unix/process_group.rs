//! Each child leads a process group, so that whatever it starts can be stopped with it.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

pub fn lead(command: &mut Command) {
    command.process_group(0);
}

pub fn ask_to_stop(leader: u32) {
    let _ = killpg(Pid::from_raw(leader as i32), Signal::SIGTERM);
}

pub fn kill(leader: u32) {
    let _ = killpg(Pid::from_raw(leader as i32), Signal::SIGKILL);
}

pub fn has_members(leader: u32) -> bool {
    killpg(Pid::from_raw(leader as i32), None).is_ok()
}

/// While this lives, the group ends if the tool is killed outright.
pub struct Watched(u32);

impl Watched {
    pub fn new(leader: u32) -> Self {
        Watchdog::tell(|leaders| leaders.insert(leader));
        Self(leader)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        Watchdog::tell(|leaders| leaders.remove(&self.0));
    }
}

/// A shell that outlives the tool: when its input closes, it kills the groups on the last line.
struct Watchdog {
    shell: Option<Child>,
    leaders: BTreeSet<u32>,
}

impl Watchdog {
    const SCRIPT: &str =
        r#"while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups"#;

    fn start() -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", Self::SCRIPT]).env_clear().current_dir("/").process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { shell: shell.spawn().ok(), leaders: BTreeSet::new() }
    }

    fn tell(change: impl FnOnce(&mut BTreeSet<u32>) -> bool) {
        static WATCHDOG: LazyLock<Mutex<Watchdog>> = LazyLock::new(|| Mutex::new(Watchdog::start()));
        let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut watchdog.leaders);
        let line = watchdog.leaders.iter().map(|leader| format!("-{leader} ")).collect::<String>() + "\n";
        if let Some(input) = watchdog.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
            let _ = input.write_all(line.as_bytes());
        }
    }
}
