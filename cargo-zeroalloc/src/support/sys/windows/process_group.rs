//! Each child gets a [job object](https://learn.microsoft.com/windows/win32/procthread/job-objects), so that
//! whatever it starts can be stopped with it.
#![expect(unsafe_code, reason = "the standard library has no job objects")]

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::ptr;
use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::CREATE_SUSPENDED;

/// A crash opens no dialogue, and a program may still ask for a child outside the job.
const LASTING_LIMITS: JOB_OBJECT_LIMIT =
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION | JOB_OBJECT_LIMIT_BREAKAWAY_OK;

#[link(name = "ntdll")]
unsafe extern "system" {
    /// `ResumeThread` would need the main thread's handle, which stable Rust does not give.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// While this lives, the group ends if the tool is killed outright.
pub struct ProcessGroup(OwnedHandle);

impl ProcessGroup {
    /// The child is suspended until it is in the job, so that none of its own children can escape.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        // SAFETY: both arguments are optional, and the result is a new handle or null.
        let job = unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let group = Self(job.try_into().map_err(|_| io::Error::last_os_error())?);
        group.set_limits(LASTING_LIMITS | JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        let mut child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
        if let Err(error) = group.adopt(&child) {
            let _ = child.kill();
            return Err(error);
        }
        Ok((child, group))
    }

    /// Windows has no request to stop that every program hears.
    pub fn ask_to_stop(&self) {
        self.kill();
    }

    pub fn kill(&self) {
        // SAFETY: the job is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    pub fn has_members(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        // SAFETY: the job is open, and the structure is that class's. It stays zero if the call fails.
        unsafe {
            QueryInformationJobObject(
                self.0.as_raw_handle(),
                class,
                (&raw mut counts).cast(),
                size,
                ptr::null_mut(),
            )
        };
        counts.ActiveProcesses > 0
    }

    fn adopt(&self, suspended: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        succeeded(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), suspended.as_raw_handle()) })?;
        // SAFETY: the handle is open.
        match unsafe { NtResumeProcess(suspended.as_raw_handle()) } {
            0.. => Ok(()),
            status => Err(io::Error::other(format!("it could not be resumed (status {status:#010X})"))),
        }
    }

    fn set_limits(&self, flags: JOB_OBJECT_LIMIT) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the job is open, and the structure is that class's.
        succeeded(unsafe {
            SetInformationJobObject(self.0.as_raw_handle(), class, (&raw const limits).cast(), size)
        })
    }
}

/// What was not killed lives on, as a compiler cache's server must.
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = self.set_limits(LASTING_LIMITS);
    }
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
