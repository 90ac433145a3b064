//! The direction and size of each kind of copy.

use crate::calls::{with, Action, Parameters};
use cudarc::driver::sys::{CUmemorytype, CUDA_MEMCPY3D};

/// One end of a copy.
#[derive(Clone, Copy)]
pub enum End {
    Host,
    Device,
    /// A unified address, which may be on either.
    At(u64),
}

type Ends = (End, End);

const TO_DEVICE: Ends = (End::Host, End::Device);
const TO_HOST: Ends = (End::Device, End::Host);
const ON_DEVICE: Ends = (End::Device, End::Device);

fn copy((from, to): Ends, bytes: usize) -> Action {
    Action::Copy { from, to, bytes: bytes as u64 }
}

fn between(source: u64, destination: u64, bytes: usize) -> Action {
    copy((End::At(source), End::At(destination)), bytes)
}

fn end(kind: CUmemorytype, unified_address: u64) -> End {
    match kind {
        CUmemorytype::CU_MEMORYTYPE_HOST => End::Host,
        CUmemorytype::CU_MEMORYTYPE_UNIFIED => End::At(unified_address),
        _ => End::Device,
    }
}

/// The descriptors of two and three dimensions name their fields alike.
macro_rules! shaped {
    ($shape:expr, $depth:expr) => {
        copy(
            (end($shape.srcMemoryType, $shape.srcDevice), end($shape.dstMemoryType, $shape.dstDevice)),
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
        "cuMemcpyHtoD_v2" => with!(of, cuMemcpyHtoD_v2_params, |it| copy(TO_DEVICE, it.ByteCount)),
        "cuMemcpyHtoA_v2" => with!(of, cuMemcpyHtoA_v2_params, |it| copy(TO_DEVICE, it.ByteCount)),
        "cuMemcpyDtoH_v2" => with!(of, cuMemcpyDtoH_v2_params, |it| copy(TO_HOST, it.ByteCount)),
        "cuMemcpyAtoH_v2" => with!(of, cuMemcpyAtoH_v2_params, |it| copy(TO_HOST, it.ByteCount)),
        "cuMemcpyDtoD_v2" => with!(of, cuMemcpyDtoD_v2_params, |it| copy(ON_DEVICE, it.ByteCount)),
        "cuMemcpyDtoA_v2" => with!(of, cuMemcpyDtoA_v2_params, |it| copy(ON_DEVICE, it.ByteCount)),
        "cuMemcpyAtoD_v2" => with!(of, cuMemcpyAtoD_v2_params, |it| copy(ON_DEVICE, it.ByteCount)),
        "cuMemcpyAtoA_v2" => with!(of, cuMemcpyAtoA_v2_params, |it| copy(ON_DEVICE, it.ByteCount)),
        "cuMemcpyPeer" => with!(of, cuMemcpyPeer_params, |it| copy(ON_DEVICE, it.ByteCount)),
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
