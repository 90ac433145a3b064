//! The bytes that a CUDA array's elements take. The driver pads them by an amount that it does not tell.

use cudarc::driver::sys::{CUarray_format as Format, CUDA_ARRAY3D_DESCRIPTOR, CUDA_ARRAY_DESCRIPTOR};
use std::ptr::addr_of;

/// Layers and cube faces do not shrink from one mipmap level to the next.
const HAS_LAYERS: u32 = 0x01 | 0x04;

/// Packed, planar and compressed formats count as four bytes to a channel, which none exceeds.
fn element_bytes(format: u32, channels: u32) -> usize {
    let is = |formats: &[Format]| formats.iter().any(|&known| known as u32 == format);
    let channel = if is(&[Format::CU_AD_FORMAT_UNSIGNED_INT8, Format::CU_AD_FORMAT_SIGNED_INT8]) {
        1
    } else if is(&[
        Format::CU_AD_FORMAT_UNSIGNED_INT16,
        Format::CU_AD_FORMAT_SIGNED_INT16,
        Format::CU_AD_FORMAT_HALF,
    ]) {
        2
    } else {
        4
    };
    channel * channels as usize
}

/// # Safety
/// The pointer is to a descriptor that the driver accepted.
pub unsafe fn flat_bytes(array: *const CUDA_ARRAY_DESCRIPTOR) -> usize {
    // SAFETY: the format is read as a number, because a later driver has more of them.
    unsafe {
        (*array).Width
            * (*array).Height.max(1)
            * element_bytes(*addr_of!((*array).Format).cast(), (*array).NumChannels)
    }
}

/// # Safety
/// The pointer is to a descriptor that the driver accepted.
pub unsafe fn bytes(array: *const CUDA_ARRAY3D_DESCRIPTOR, levels: u32) -> usize {
    // SAFETY: the format is read as a number, because a later driver has more of them.
    let (width, height, depth, flags, element) = unsafe {
        let element = element_bytes(*addr_of!((*array).Format).cast(), (*array).NumChannels);
        ((*array).Width, (*array).Height, (*array).Depth, (*array).Flags, element)
    };
    let level_bytes = |level: u32| {
        let depth = if flags & HAS_LAYERS == 0 { depth >> level } else { depth };
        (width >> level).max(1) * (height >> level).max(1) * depth.max(1) * element
    };
    (0..levels.clamp(1, usize::BITS)).map(level_bytes).sum()
}
