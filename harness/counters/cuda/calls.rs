//! What a successful driver call did to memory.

use crate::copies::{self, End};
use crate::{arrays, graphs};
use std::ffi::c_void;
use zeroalloc_harness::protocol::{FunctionKind, Memory};

/// Handles are no addresses, and must not be taken for equal ones.
const ARRAY_HANDLE: u64 = 1 << 63;
const VIRTUAL_HANDLE: u64 = 1 << 62;
const REGISTERED: u64 = 1 << 61;

#[derive(Clone, Copy)]
pub enum Action {
    /// `gpu` is set where it need not be the current context's.
    Allocate {
        memory: Memory,
        block: u64,
        bytes: u64,
        gpu: Option<u64>,
    },
    Free {
        block: u64,
    },
    /// Physical memory lives until its handle is released and its last mapping is gone.
    Map {
        address: u64,
        bytes: u64,
        block: u64,
    },
    Unmap {
        address: u64,
        bytes: u64,
    },
    Retain {
        block: u64,
    },
    /// Device memory that no call allocated, such as a module's global.
    Reveal {
        address: u64,
        bytes: u64,
    },
    Copy {
        from: End,
        to: End,
        bytes: u64,
    },
    Synchronise,
    UnreadAllocation,
    UnreadCopy,
}

/// The parameters of one driver function, which has returned success.
pub struct Parameters(*const c_void);

impl Parameters {
    /// # Safety
    /// The pointer is to CUPTI's parameter struct for the function whose name will go with it.
    pub unsafe fn new(parameters: *const c_void) -> Self {
        Self(parameters)
    }

    pub fn as_ptr<T>(&self) -> *const T {
        self.0.cast()
    }
}

/// Evaluates an expression with `$fields` bound to a function's parameter struct.
macro_rules! with {
    ($parameters:expr, $kind:ident, |$fields:ident| $value:expr) => {{
        let fields = $parameters.as_ptr::<cudarc::cupti::sys::$kind>();
        // SAFETY: the function's name chose this struct. The call succeeded, so the pointers in it
        // are valid and filled.
        unsafe {
            let $fields = &*fields;
            $value
        }
    }};
}
pub(crate) use with;

/// What a call of `function`, named without its stream suffix, did. One that may allocate or copy
/// and is not known here is never taken for harmless.
pub fn read(function: &str, parameters: &Parameters) -> Vec<Action> {
    let known = [allocation, release, revelation].iter().find_map(|read| read(function, parameters));
    match (known, FunctionKind::of(function)) {
        (Some(Action::Free { block: 0 }), _) => Vec::new(),
        (Some(action), _) => vec![action],
        (None, Some(FunctionKind::Copy)) => copies::read(function, parameters),
        (None, Some(FunctionKind::Synchronisation)) => vec![Action::Synchronise],
        (None, Some(FunctionKind::Allocation)) => vec![Action::UnreadAllocation],
        (None, _) if function.starts_with("cuGraph") => graphs::read(function, parameters),
        (None, _) => Vec::new(),
    }
}

fn revelation(function: &str, of: &Parameters) -> Option<Action> {
    // The three start with the same two parameters, either of which may be null.
    let reveals = ["cuModuleGetGlobal_v2", "cuLibraryGetGlobal", "cuGraphicsResourceGetMappedPointer_v2"];
    if !reveals.contains(&function) {
        return None;
    }
    with!(of, cuModuleGetGlobal_v2_params, |it| {
        let bytes = it.bytes.as_ref().map_or(1, |&bytes| bytes as u64);
        it.dptr.as_ref().map(|&address| Action::Reveal { address, bytes })
    })
}

fn allocation(function: &str, of: &Parameters) -> Option<Action> {
    use Memory::{Array, Device, Managed, PinnedHost, StreamOrdered, Virtual};
    let mut gpu = None;
    let (memory, block, bytes) = match function {
        "cuMemAlloc_v2" => with!(of, cuMemAlloc_v2_params, |it| (Device, *it.dptr, it.bytesize)),
        "cuMemAllocPitch_v2" => {
            with!(of, cuMemAllocPitch_v2_params, |it| (Device, *it.dptr, *it.pPitch * it.Height))
        }
        "cuMemAllocAsync" => with!(of, cuMemAllocAsync_params, |it| (StreamOrdered, *it.dptr, it.bytesize)),
        "cuMemAllocFromPoolAsync" => {
            with!(of, cuMemAllocFromPoolAsync_params, |it| (StreamOrdered, *it.dptr, it.bytesize))
        }
        "cuMemAllocManaged" => with!(of, cuMemAllocManaged_params, |it| (Managed, *it.dptr, it.bytesize)),
        "cuMemAllocHost_v2" => {
            with!(of, cuMemAllocHost_v2_params, |it| (PinnedHost, *it.pp as u64, it.bytesize))
        }
        "cuMemHostAlloc" => with!(of, cuMemHostAlloc_params, |it| (PinnedHost, *it.pp as u64, it.bytesize)),
        "cuMemHostRegister" | "cuMemHostRegister_v2" => {
            with!(of, cuMemHostRegister_v2_params, |it| (PinnedHost, REGISTERED | it.p as u64, it.bytesize))
        }
        "cuMemCreate" => with!(of, cuMemCreate_params, |it| {
            gpu = gpu_of(std::ptr::addr_of!((*it.prop).location));
            (Virtual, VIRTUAL_HANDLE | *it.handle, it.size)
        }),
        "cuArrayCreate_v2" => with!(of, cuArrayCreate_v2_params, |it| (
            Array,
            ARRAY_HANDLE | *it.pHandle as u64,
            arrays::flat_bytes(it.pAllocateArray)
        )),
        "cuArray3DCreate_v2" => with!(of, cuArray3DCreate_v2_params, |it| (
            Array,
            ARRAY_HANDLE | *it.pHandle as u64,
            arrays::bytes(it.pAllocateArray, 1)
        )),
        "cuMipmappedArrayCreate" => with!(of, cuMipmappedArrayCreate_params, |it| {
            (
                Array,
                ARRAY_HANDLE | *it.pHandle as u64,
                arrays::bytes(it.pMipmappedArrayDesc, it.numMipmapLevels),
            )
        }),
        _ => return None,
    };
    Some(Action::Allocate { memory, block, bytes: bytes as u64, gpu })
}

/// # Safety
/// The pointer is to a location that the driver accepted.
unsafe fn gpu_of<Location>(location: *const Location) -> Option<u64> {
    const ON_DEVICE: u32 = cudarc::driver::sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32;
    // SAFETY: a location is two 32-bit numbers: a type, of which a later driver has more, and an id.
    let [kind, id] = unsafe { *location.cast::<[u32; 2]>() };
    (kind == ON_DEVICE).then_some(id.into())
}

fn release(function: &str, of: &Parameters) -> Option<Action> {
    let free = |block| Action::Free { block };
    Some(match function {
        "cuMemFree_v2" => with!(of, cuMemFree_v2_params, |it| free(it.dptr)),
        "cuMemFreeAsync" => with!(of, cuMemFreeAsync_params, |it| free(it.dptr)),
        "cuMemFreeHost" => with!(of, cuMemFreeHost_params, |it| free(it.p as u64)),
        "cuMemHostUnregister" => with!(of, cuMemHostUnregister_params, |it| free(REGISTERED | it.p as u64)),
        "cuArrayDestroy" => with!(of, cuArrayDestroy_params, |it| free(ARRAY_HANDLE | it.hArray as u64)),
        "cuMipmappedArrayDestroy" => {
            with!(of, cuMipmappedArrayDestroy_params, |it| free(ARRAY_HANDLE | it.hMipmappedArray as u64))
        }
        "cuMemRelease" => with!(of, cuMemRelease_params, |it| free(VIRTUAL_HANDLE | it.handle)),
        "cuMemMap" => with!(of, cuMemMap_params, |it| Action::Map {
            address: it.ptr,
            bytes: it.size as u64,
            block: VIRTUAL_HANDLE | it.handle
        }),
        "cuMemUnmap" => {
            with!(of, cuMemUnmap_params, |it| Action::Unmap { address: it.ptr, bytes: it.size as u64 })
        }
        "cuMemRetainAllocationHandle" => {
            with!(of, cuMemRetainAllocationHandle_params, |it| Action::Retain {
                block: VIRTUAL_HANDLE | *it.handle
            })
        }
        _ => return None,
    })
}
