//! The [CUDA driver](https://docs.nvidia.com/cuda/cuda-driver-api/), on the systems that have a device probe.

/// Whether the machine has a driver that the probe cannot serve. To skip its entries would hide that.
pub fn is_beyond_probe() -> bool {
    let system = std::env::var_os("SystemRoot").filter(|_| cfg!(windows));
    system.is_some_and(|system| std::path::Path::new(&system).join("System32/nvcuda.dll").exists())
}

/// The major version of a driver that has a GPU, or why there is none. It leaves the driver loaded.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[expect(unsafe_code, reason = "the driver is a C library")]
pub fn major_version() -> Result<u32, String> {
    use std::ffi::{c_int, c_uint};
    const NO_DEVICE: c_int = 100;
    const STUB_LIBRARY: c_int = 34;

    let (mut version, mut count) = (0, 0);
    // SAFETY: loading the driver runs only its own initialisers, and these are its functions' signatures.
    let status = unsafe {
        let driver =
            libloading::Library::new("libcuda.so.1").or_else(|_| libloading::Library::new("libcuda.so"));
        let driver = driver.map_err(|_| "no CUDA driver was found (libcuda.so.1)")?;
        let incomplete = |error| format!("the CUDA driver is incomplete: {error}");
        let query =
            |name: &str| driver.get::<unsafe extern "C" fn(&mut c_int) -> c_int>(name).map_err(incomplete);
        query("cuDriverGetVersion")?(&mut version);
        let init = driver.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit").map_err(incomplete)?;
        let status = match init(0) {
            0 => query("cuDeviceGetCount")?(&mut count),
            failed => failed,
        };
        // It has started threads, which must not lose their code.
        std::mem::forget(driver);
        status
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

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub fn major_version() -> Result<u32, String> {
    Err("the device probe needs 64-bit Linux".to_owned())
}
