//! The direction and size of each kind of copy.

use crate::calls::{with, Action, Parameters};
use crate::gpus::driver;
use cudarc::driver::sys::{CUmemorytype, CUpointer_attribute, CUDA_MEMCPY3D};
use zeroalloc_harness::protocol::Direction::{self, DeviceToDevice, DeviceToHost, HostToDevice, HostToHost};

fn copy(direction: Direction, bytes: usize) -> Action {
    Action::Copy { direction, bytes: bytes as u64 }
}

fn direction(from_host: bool, to_host: bool) -> Direction {
    match (from_host, to_host) {
        (true, true) => HostToHost,
        (true, false) => HostToDevice,
        (false, true) => DeviceToHost,
        (false, false) => DeviceToDevice,
    }
}

/// The driver knows nothing of pageable host memory, and answers with an error.
fn is_host(address: u64) -> bool {
    let mut kind = 0u32;
    let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    driver!(cuPointerGetAttribute(std::ptr::from_mut(&mut kind).cast(), attribute, address)).is_err()
        || kind == CUmemorytype::CU_MEMORYTYPE_HOST as u32
}

fn between(source: u64, destination: u64, bytes: usize) -> Action {
    copy(direction(is_host(source), is_host(destination)), bytes)
}

fn is_host_side(kind: CUmemorytype, unified_address: u64) -> bool {
    kind == CUmemorytype::CU_MEMORYTYPE_HOST
        || kind == CUmemorytype::CU_MEMORYTYPE_UNIFIED && is_host(unified_address)
}

/// The descriptors of two and three dimensions name their fields alike.
macro_rules! shaped {
    ($shape:expr, $depth:expr) => {
        copy(
            direction(
                is_host_side($shape.srcMemoryType, $shape.srcDevice),
                is_host_side($shape.dstMemoryType, $shape.dstDevice),
            ),
            $shape.WidthInBytes * $shape.Height * $depth,
        )
    };
}

pub fn of_box(shape: &CUDA_MEMCPY3D) -> Action {
    shaped!(shape, shape.Depth)
}

/// An asynchronous form has the same parameters, and then a stream.
pub fn read(function: &str, of: &Parameters) -> Vec<Action> {
    vec![match function.replace("Async", "").as_str() {
        "cuMemcpyHtoD_v2" => with!(of, cuMemcpyHtoD_v2_params, |it| copy(HostToDevice, it.ByteCount)),
        "cuMemcpyHtoA_v2" => with!(of, cuMemcpyHtoA_v2_params, |it| copy(HostToDevice, it.ByteCount)),
        "cuMemcpyDtoH_v2" => with!(of, cuMemcpyDtoH_v2_params, |it| copy(DeviceToHost, it.ByteCount)),
        "cuMemcpyAtoH_v2" => with!(of, cuMemcpyAtoH_v2_params, |it| copy(DeviceToHost, it.ByteCount)),
        "cuMemcpyDtoD_v2" => with!(of, cuMemcpyDtoD_v2_params, |it| copy(DeviceToDevice, it.ByteCount)),
        "cuMemcpyDtoA_v2" => with!(of, cuMemcpyDtoA_v2_params, |it| copy(DeviceToDevice, it.ByteCount)),
        "cuMemcpyAtoD_v2" => with!(of, cuMemcpyAtoD_v2_params, |it| copy(DeviceToDevice, it.ByteCount)),
        "cuMemcpyAtoA_v2" => with!(of, cuMemcpyAtoA_v2_params, |it| copy(DeviceToDevice, it.ByteCount)),
        "cuMemcpyPeer" => with!(of, cuMemcpyPeer_params, |it| copy(DeviceToDevice, it.ByteCount)),
        "cuMemcpy" | "cuMemcpyWithAttributes" => {
            with!(of, cuMemcpy_params, |it| between(it.src, it.dst, it.ByteCount))
        }
        "cuMemcpy2D_v2" | "cuMemcpy2DUnaligned_v2" => {
            with!(of, cuMemcpy2D_v2_params, |it| shaped!(&*it.pCopy, 1))
        }
        "cuMemcpy3D_v2" => with!(of, cuMemcpy3D_v2_params, |it| of_box(&*it.pCopy)),
        "cuMemcpy3DPeer" => with!(of, cuMemcpy3DPeer_params, |it| shaped!(&*it.pCopy, (*it.pCopy).Depth)),
        // The earlier form starts with the same four parameters.
        "cuMemcpyBatch" | "cuMemcpyBatch_v2" => {
            return with!(of, cuMemcpyBatchAsync_v2_params, |it| {
                (0..it.count)
                    .map(|index| between(*it.srcs.add(index), *it.dsts.add(index), *it.sizes.add(index)))
                    .collect()
            });
        }
        _ => Action::UnreadCopy,
    }]
}
