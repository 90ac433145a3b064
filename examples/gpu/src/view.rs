//! A buffer with a header in front, as array libraries make them.

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{CUdeviceptr, CUmemAttach_flags, CUstream};

const HEADER: [u8; 128] = [0; 128];
/// From this size on, the pool is cheaper than asking the driver.
const POOLED_FROM: usize = 40_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Device,
    /// Never pooled: there is no stream-ordered form of it.
    Managed,
}

pub struct View {
    block: CUdeviceptr,
    stream: CUstream,
    is_pooled: bool,
}

impl View {
    pub(crate) fn new(space: Space, bytes: usize, stream: CUstream) -> Result<Self, DriverError> {
        let size = HEADER.len() + bytes;
        let is_pooled = space == Space::Device && size >= POOLED_FROM;
        // SAFETY: the stream is the solver's, and the block has room for the header.
        unsafe {
            let block = match space {
                Space::Managed => result::malloc_managed(size, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL)?,
                Space::Device if is_pooled => result::malloc_async(stream, size)?,
                Space::Device => result::malloc_sync(size)?,
            };
            let view = Self { block, stream, is_pooled };
            if is_pooled {
                // Other streams may use the view as soon as it exists.
                result::stream::synchronize(stream)?;
            }
            result::memcpy_htod_async(block, &HEADER, stream)?;
            Ok(view)
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the block goes back the way that it came, once.
        let _ = unsafe {
            if self.is_pooled {
                result::free_async(self.block, self.stream).and_then(|()| result::ctx::synchronize())
            } else {
                result::free_sync(self.block)
            }
        };
    }
}
