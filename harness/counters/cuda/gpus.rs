//! The probe's own questions to the driver.

use crate::driver::driver;
use cudarc::driver::sys::{CUcontext, CUmemPool_attribute as Attribute, CUmemoryPool};
use std::ptr::{from_mut, null_mut};
use zeroalloc_harness::protocol::{Failure, Growth, Pool};

/// A context, and the number of its GPU.
pub struct Gpu {
    context: CUcontext,
    number: i32,
}

// SAFETY: any thread may make a context current.
unsafe impl Send for Gpu {}
// SAFETY: the same; nothing in it changes.
unsafe impl Sync for Gpu {}

/// The calling thread's context, and each primary context that is active.
pub fn in_use() -> Result<Vec<Gpu>, Failure> {
    driver!(cuInit(0)).map_err(|failure| match failure {
        Failure::Cuda(reason) => Failure::NoDevice(reason),
        other => other,
    })?;
    let (mut gpus, mut context, mut count) = (Vec::new(), null_mut(), 0);
    driver!(cuCtxGetCurrent(&mut context))?;
    if !context.is_null() {
        gpus.extend(current_number().map(|number| Gpu { context, number }));
    }
    driver!(cuDeviceGetCount(&mut count))?;
    for number in 0..count {
        let (mut flags, mut is_active) = (0, 0);
        driver!(cuDevicePrimaryCtxGetState(number, &mut flags, &mut is_active))?;
        if is_active != 0 {
            gpus.extend(Some(Gpu::primary(number)?).filter(|gpu| gpu.context != context));
        }
    }
    Ok(gpus)
}

fn current_number() -> Option<i32> {
    let mut number = 0;
    driver!(cuCtxGetDevice(&mut number)).ok().map(|()| number)
}

impl Gpu {
    /// Never released: the process ends soon after.
    pub fn primary(number: i32) -> Result<Self, Failure> {
        let mut context = null_mut();
        driver!(cuDevicePrimaryCtxRetain(&mut context, number))?;
        Ok(Self { context, number })
    }

    pub fn with_context<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        driver!(cuCtxPushCurrent_v2(self.context))?;
        let result = work();
        driver!(cuCtxPopCurrent_v2(&mut null_mut()))?;
        result
    }

    /// This is also where a kernel's error comes to light.
    pub fn synchronise(&self) -> Result<(), Failure> {
        self.with_context(|| driver!(cuCtxSynchronize()))
    }

    /// A GPU without stream-ordered allocation has none.
    pub fn default_pool(&self) -> Option<CUmemoryPool> {
        let mut pool = null_mut();
        driver!(cuDeviceGetDefaultMemPool(&mut pool, self.number)).ok().map(|()| pool)
    }

    pub fn pool(&self) -> Option<Pool> {
        let pool = self.default_pool()?;
        let read = |attribute| {
            let mut value = 0u64;
            driver!(cuMemPoolGetAttribute(pool, attribute, from_mut(&mut value).cast())).ok().map(|()| value)
        };
        Some(Pool {
            gpu: self.number as u64,
            reserved: read(Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            used: read(Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            high_water: read(Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH)?,
            release_threshold: read(Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)?,
        })
    }

    /// Free memory, and the pool's used bytes and high water, once the GPU is idle.
    fn levels(&self) -> Result<Levels, Failure> {
        self.synchronise()?;
        let (mut free, mut total) = (0, 0);
        self.with_context(|| driver!(cuMemGetInfo_v2(&mut free, &mut total)))?;
        let (used, high_water) = self.pool().map_or((0, 0), |pool| (pool.used, pool.high_water));
        Ok(Levels { free: free as u64, used, high_water })
    }
}

struct Levels {
    free: u64,
    used: u64,
    high_water: u64,
}

/// The GPUs in use when the measured calls began, and their levels then.
pub struct Coarse(Vec<(Gpu, Levels)>);

impl Coarse {
    pub fn start() -> Result<Self, Failure> {
        let mut gpus = in_use()?;
        gpus.sort_by_key(|gpu| gpu.number);
        gpus.dedup_by_key(|gpu| gpu.number);
        let first_levels = |gpu: Gpu| {
            gpu.synchronise()?;
            // The warm-up has raised the mark already.
            if let Some(pool) = gpu.default_pool() {
                let mut zero = 0u64;
                driver!(cuMemPoolSetAttribute(
                    pool,
                    Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH,
                    from_mut(&mut zero).cast()
                ))?;
            }
            let levels = gpu.levels()?;
            Ok((gpu, levels))
        };
        gpus.into_iter().map(first_levels).collect::<Result<_, _>>().map(Self)
    }

    pub fn growth(self) -> Result<Growth, Failure> {
        let mut growth = Growth { lost_free_memory: 0, pool_used: 0, pool_high_water: 0 };
        for (gpu, before) in self.0 {
            let after = gpu.levels()?;
            growth.lost_free_memory += before.free.saturating_sub(after.free);
            growth.pool_used += after.used.saturating_sub(before.used);
            growth.pool_high_water += after.high_water.saturating_sub(before.used.max(before.high_water));
        }
        Ok(growth)
    }
}
