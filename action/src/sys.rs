//! What the Action does differently on each operating system.

use std::process::Child;

/// Keeps other processes of the same user from reading this one's memory and environment.
///
/// The measured code runs as that user, and could otherwise read the token. Only Linux has a switch for it:
/// see `PR_SET_DUMPABLE` in <https://man7.org/linux/man-pages/man2/prctl.2.html>.
pub fn hide_own_memory() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_dumpable(false);
}

/// Asks a child to end. The tool then ends its own children.
#[cfg(unix)]
pub fn terminate(child: &mut Child) {
    use nix::sys::signal::{Signal, kill};
    let _ = kill(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGTERM);
}

/// Ends a child at once, since there is no signal to ask it with.
#[cfg(not(unix))]
pub fn terminate(child: &mut Child) {
    let _ = child.kill();
}
