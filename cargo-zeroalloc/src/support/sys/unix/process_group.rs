//! Each child leads a process group, so that whatever it starts can be stopped with it.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

/// While this lives, the group ends if the tool is killed outright.
pub struct ProcessGroup {
    leader: u32,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let leader = child.id();
        Watchdog::tell(|leaders| leaders.insert(leader));
        Ok((child, Self { leader }))
    }

    pub fn ask_to_stop(&self) {
        let _ = self.signal(Some(Signal::SIGTERM));
    }

    pub fn kill(&self) {
        let _ = self.signal(Some(Signal::SIGKILL));
    }

    pub fn has_members(&self) -> bool {
        self.signal(None).is_ok() && !self.has_only_zombies()
    }

    /// An orphan stays in its group until `init` reaps it, which a container's does late or never. Only Linux
    /// shows that, in the fields of `stat` that proc(5) lists.
    fn has_only_zombies(&self) -> bool {
        let is_zombie = |process: std::fs::DirEntry| {
            let stat = std::fs::read(process.path().join("stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
            let (state, group, threads) = (*fields.first()?, fields.get(2)?, *fields.get(17)?);
            // A main thread that has ended is a zombie too, while the others run.
            (group.parse() == Ok(self.leader)).then_some(state == "Z" && threads == "1")
        };
        let members =
            Vec::from_iter(std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(is_zombie));
        !members.is_empty() && !members.contains(&false)
    }

    fn signal(&self, signal: Option<Signal>) -> nix::Result<()> {
        killpg(Pid::from_raw(self.leader as i32), signal)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        Watchdog::tell(|leaders| leaders.remove(&self.leader));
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

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_has_ended_is_no_member_before_it_is_reaped() {
    let (mut child, group) = ProcessGroup::spawn(Command::new("cat").stdin(Stdio::piped())).unwrap();
    assert!(group.has_members());
    drop(child.stdin.take());
    let has_ended = (0..1000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        !group.has_members()
    });
    assert!(has_ended && group.signal(None).is_ok());
    child.wait().unwrap();
}
