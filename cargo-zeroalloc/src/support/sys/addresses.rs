//! Starts processes without address randomisation, on the one system that lets a parent ask for that.

/// Whether [`with_fixed_addresses`] has any effect. Many containers forbid it.
pub fn can_fix_addresses() -> bool {
    static CAN: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| fix_on_this_thread().is_some());
    *CAN
}

/// Does the work, and has each process that it starts loaded at the same addresses in every run.
pub fn with_fixed_addresses<R>(work: impl FnOnce() -> R) -> R {
    let _fixed = fix_on_this_thread();
    work()
}

/// Gives the thread its earlier personality back when it is dropped.
#[cfg(target_os = "linux")]
struct Fixed(nix::sys::personality::Persona);

#[cfg(target_os = "linux")]
fn fix_on_this_thread() -> Option<Fixed> {
    use nix::sys::personality::{self, Persona};
    personality::set(personality::get().ok()? | Persona::ADDR_NO_RANDOMIZE).ok().map(Fixed)
}

#[cfg(target_os = "linux")]
impl Drop for Fixed {
    fn drop(&mut self) {
        let _ = nix::sys::personality::set(self.0);
    }
}

#[cfg(not(target_os = "linux"))]
fn fix_on_this_thread() -> Option<()> {
    None
}
