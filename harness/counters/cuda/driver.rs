//! The driver's library, and calls into it.
//!
//! cudarc gives the declarations only. Its loader would take the toolkit's stub, `libcuda.so`, before the driver.

use cudarc::driver::sys::CUresult;
use libloading::Library;
use std::collections::BTreeMap;
use std::ffi::{c_char, CStr};
use std::sync::OnceLock;
use zeroalloc_harness::protocol::Failure;

/// `CUDA_ERROR_UNKNOWN`, the highest status.
const LAST_STATUS: u32 = 999;

static DRIVER: OnceLock<Driver> = OnceLock::new();

struct Driver {
    library: Library,
    /// Asked for beforehand, because they are needed inside callbacks.
    error_names: BTreeMap<u32, String>,
}

/// Loads the driver, and does not start it.
pub fn load() -> Result<(), Failure> {
    type GetErrorName = unsafe extern "C" fn(u32, &mut *const c_char) -> u32;
    // SAFETY: loading the driver runs only its own initialisers.
    let library = unsafe { Library::new("libcuda.so.1").or_else(|_| Library::new("libcuda.so")) };
    let library = library.map_err(|_| Failure::NoDevice("no CUDA driver was found".into()))?;
    let error_name = |status| {
        let mut name = std::ptr::null();
        // SAFETY: this is the function's signature, and on success it points `name` at a static C string.
        unsafe {
            let is_known = library.get::<GetErrorName>("cuGetErrorName").ok()?(status, &mut name) == 0;
            is_known.then(|| (status, CStr::from_ptr(name).to_string_lossy().into_owned()))
        }
    };
    let error_names = (1..=LAST_STATUS).filter_map(error_name).collect();
    DRIVER.get_or_init(|| Driver { library, error_names });
    Ok(())
}

pub fn error_name(status: u32) -> String {
    let name = DRIVER.get().and_then(|driver| driver.error_names.get(&status));
    format!("{} ({status})", name.map_or("an unknown error", String::as_str))
}

/// cudarc's wrapper of a driver function.
pub trait Declaration {
    /// The function itself. Its status is a number, because a later driver has more than cudarc's enum.
    type Exported: Copy;
}

macro_rules! declarations {
    ($(($($parameter:ident),*))*) => {$(
        impl<$($parameter),*> Declaration for unsafe fn($($parameter),*) -> CUresult {
            type Exported = unsafe extern "C" fn($($parameter),*) -> u32;
        }
    )*};
}
declarations!(()(A)(A, B)(A, B, C));

/// # Safety
/// The declaration is that of the function with this name.
pub unsafe fn find<D: Declaration>(name: &str, _: D) -> Result<D::Exported, Failure> {
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    let function = DRIVER.get().and_then(|driver| unsafe { driver.library.get::<D::Exported>(name) }.ok());
    function.map(|function| *function).ok_or_else(|| Failure::Cuda(format!("the driver has no {name}")))
}

pub fn checked(function: &str, status: Result<u32, Failure>) -> Result<(), Failure> {
    match status? {
        0 => Ok(()),
        status => Err(Failure::Cuda(format!("{function} returned {}", error_name(status)))),
    }
}

/// Makes a driver call, and turns its status into a failure that names both.
macro_rules! driver {
    (@type_of $argument:expr) => { _ };
    ($function:ident($($argument:expr),*)) => {{
        let name = stringify!($function);
        let declaration: unsafe fn($(driver!(@type_of $argument)),*) -> _ = cudarc::driver::sys::$function;
        // SAFETY: each use passes handles that the driver gave, and pointers to live values of
        // the types that it declares.
        let status = unsafe { crate::driver::find(name, declaration).map(|function| function($($argument),*)) };
        crate::driver::checked(name, status)
    }};
}
pub(crate) use driver;
