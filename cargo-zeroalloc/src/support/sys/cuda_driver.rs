//! The [CUDA driver](https://docs.nvidia.com/cuda/cuda-driver-api/) and CUPTI, on the systems that have a device probe.

pub use system::{callback_names, file, major_version};

/// Whether the machine has a driver that the probe cannot serve. To skip its entries would hide that.
pub fn is_beyond_probe() -> bool {
    let system = std::env::var_os("SystemRoot").filter(|_| cfg!(windows));
    system.is_some_and(|system| std::path::Path::new(&system).join("System32/nvcuda.dll").exists())
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[expect(unsafe_code, reason = "the driver and CUPTI are C libraries")]
mod system {
    use libloading::Library;
    use nix::libc;
    use std::collections::BTreeSet;
    use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    /// It stays loaded, because it starts threads that must not lose their code.
    fn driver() -> Result<&'static Library, String> {
        // SAFETY: loading the driver runs only its own initialisers.
        let driver = unsafe { Library::new("libcuda.so.1").or_else(|_| Library::new("libcuda.so")) };
        Ok(Box::leak(Box::new(driver.map_err(|_| "no CUDA driver was found (libcuda.so.1)")?)))
    }

    fn incomplete(error: libloading::Error) -> String {
        format!("the CUDA driver is incomplete: {error}")
    }

    /// The major version of a driver that has a GPU, or why there is none.
    pub fn major_version() -> Result<u32, String> {
        const NO_DEVICE: c_int = 100;
        const STUB_LIBRARY: c_int = 34;

        let (driver, mut version, mut count) = (driver()?, 0, 0);
        // SAFETY: these are the functions' signatures.
        let status = unsafe {
            let query = |name: &str| {
                driver.get::<unsafe extern "C" fn(&mut c_int) -> c_int>(name).map_err(incomplete)
            };
            query("cuDriverGetVersion")?(&mut version);
            let init = driver.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit").map_err(incomplete)?;
            match init(0) {
                0 => query("cuDeviceGetCount")?(&mut count),
                failed => failed,
            }
        };
        match (status, count, std::env::var("CUDA_VISIBLE_DEVICES")) {
            (0, 1.., _) => Ok(version as u32 / 1000),
            (0 | NO_DEVICE, _, Ok(visible)) => {
                Err(format!("the CUDA driver sees no GPU, and CUDA_VISIBLE_DEVICES is \"{visible}\""))
            }
            (0 | NO_DEVICE, ..) => Err("the CUDA driver sees no GPU".to_owned()),
            (STUB_LIBRARY, ..) => Err("libcuda is the toolkit's stub, and not a driver".to_owned()),
            _ => Err(format!("the CUDA driver did not start: cuInit returned {status}")),
        }
    }

    /// Where the loader found the driver.
    pub fn file() -> Result<PathBuf, String> {
        // SAFETY: the function's address is only looked up. `Dl_info` is plain pointers, and on success
        // its file name is a C string.
        unsafe {
            let function = *driver()?.get::<*const c_void>("cuInit").map_err(incomplete)?;
            let mut place: libc::Dl_info = std::mem::zeroed();
            match libc::dladdr(function, &mut place) {
                0 => Err("the loader does not know the CUDA driver's file".to_owned()),
                _ => Ok(OsStr::from_bytes(CStr::from_ptr(place.dli_fname).to_bytes()).into()),
            }
        }
    }

    /// The driver functions for which this CUPTI has a callback.
    pub fn callback_names(cupti: &Path) -> Result<BTreeSet<String>, String> {
        type GetCallbackName = unsafe extern "C" fn(c_uint, u32, &mut *const c_char) -> c_int;
        const DRIVER_DOMAIN: c_uint = 1;
        /// Far more than there are, which is about 800.
        const MOST_CALLBACKS: u32 = 10_000;

        // SAFETY: loading CUPTI runs only its own initialisers, and it is never unloaded. This is the
        // function's signature, and on success it points `name` at a static C string.
        unsafe {
            let cupti = Box::leak(Box::new(Library::new(cupti).map_err(|error| error.to_string())?));
            let get =
                cupti.get::<GetCallbackName>("cuptiGetCallbackName").map_err(|error| error.to_string())?;
            let name_of = |id| {
                let mut name = std::ptr::null();
                let is_known = get(DRIVER_DOMAIN, id, &mut name) == 0 && !name.is_null();
                is_known.then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
            };
            Ok((0..MOST_CALLBACKS).filter_map(name_of).collect())
        }
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod system {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    const UNSUPPORTED: &str = "the device probe needs 64-bit Linux";

    pub fn major_version() -> Result<u32, String> {
        Err(UNSUPPORTED.to_owned())
    }

    pub fn file() -> Result<PathBuf, String> {
        Err(UNSUPPORTED.to_owned())
    }

    pub fn callback_names(_: &Path) -> Result<BTreeSet<String>, String> {
        Err(UNSUPPORTED.to_owned())
    }
}
