//! What the tool asks of the device probe, and what the probe finds beyond the recorder's trace.

use super::Failure;

wire! {
    pub struct DeviceRequest {
        pub probing: Probing,
        /// Only prove the probe, and run no entry.
        pub is_trial: bool,
        pub expect: Option<Vec<DriverCall>>,
    }

    pub enum Probing {
        /// Driver callbacks, from the CUPTI library at this path.
        Cupti(library: String),
        /// Free memory and pool attributes, before and after the measured calls.
        Coarse,
        /// Nothing but waiting for the device, for the stopwatch.
        Wait,
    }

    pub enum ProbeAnswer {
        Ready,
        Found(findings: DeviceFindings),
        Failed(failure: Failure),
    }

    /// A call of the CUDA driver. The name has no version or stream suffix.
    pub struct DriverCall {
        pub name: String,
        pub bytes: Option<u64>,
    }

    /// What a driver call did. The recorder takes each for an allocation of so many bytes.
    #[derive(Copy, Hash)]
    pub struct DeviceEvent {
        pub effect: Effect,
        pub gpu: u64,
        /// An index into [`DeviceFindings::apis`], or into a journal's driver functions.
        pub api: u64,
    }

    #[derive(Copy, Hash)]
    pub enum Effect {
        Allocate(memory: Memory),
        Copy(direction: Direction),
        Synchronise,
    }

    #[derive(Copy, Hash)]
    pub enum Memory {
        Device,
        StreamOrdered,
        Managed,
        PinnedHost,
        Array,
        Virtual,
        Graph,
    }

    #[derive(Copy, Hash)]
    pub enum Direction {
        HostToDevice,
        DeviceToHost,
        DeviceToDevice,
        HostToHost,
    }

    #[derive(Default)]
    pub struct DeviceFindings {
        pub apis: Vec<String>,
        /// Every driver call of the measured call that allocated most.
        pub sample: Vec<AnsweredCall>,
        pub mismatch: Option<Mismatch>,
        pub failures: Vec<FailedCalls>,
        /// Measured driver calls that may have allocated, or copied, an amount that is not known.
        pub unread_allocations: Vec<String>,
        pub unread_copies: Vec<String>,
        pub pools: Vec<Pool>,
        pub growth: Option<Growth>,
    }

    pub struct AnsweredCall {
        pub call: DriverCall,
        /// The driver's name for the error, if it returned one.
        pub error: Option<String>,
    }

    /// A driver call, with what the probe made of it.
    pub struct SeenCall {
        pub answered: AnsweredCall,
        /// Whether it is of a kind that `expect` lists.
        pub is_listed: bool,
        /// A query that answers "not ready" has an error, and has not failed.
        pub has_failed: bool,
        pub allocations: u64,
        /// The function's whole name, if it may have allocated, or copied, an amount that is not known.
        pub unread_allocation: Option<String>,
        pub unread_copy: Option<String>,
    }

    /// The measured calls whose sequence was not the expected one.
    pub struct Mismatch {
        pub calls: u64,
        /// The earliest, counted from 1, and its sequence.
        pub first: u64,
        pub made: Vec<DriverCall>,
    }

    pub struct FailedCalls {
        pub name: String,
        pub error: String,
        pub count: u64,
    }

    /// The attributes of a GPU's default memory pool.
    pub struct Pool {
        pub gpu: u64,
        pub reserved: u64,
        pub used: u64,
        pub high_water: u64,
        pub release_threshold: u64,
    }

    /// What the coarse probe saw over all measured calls, in bytes.
    pub struct Growth {
        pub lost_free_memory: u64,
        pub pool_used: u64,
        pub pool_high_water: u64,
    }
}

impl DriverCall {
    /// The name that `expect` uses: `cuMemAlloc` for `cuMemAlloc_v2`.
    pub fn plain_name(function: &str) -> &str {
        function.split('_').next().unwrap_or(function)
    }

    /// Whether `made` is this expected call. One without a size stands for any size.
    pub fn is_met_by(&self, made: &Self) -> bool {
        self.name == made.name && (self.bytes.is_none() || self.bytes == made.bytes)
    }
}

/// What a driver function does, as far as its name tells. These are the calls that `expect` lists.
#[derive(Clone, Copy, PartialEq)]
pub enum FunctionKind {
    Allocation,
    Free,
    Copy,
    Synchronisation,
}

impl FunctionKind {
    const ALLOCATIONS: [&'static str; 7] = [
        "cuMemAlloc",
        "cuMemHostAlloc",
        "cuMemHostRegister",
        "cuMemCreate",
        "cuArrayCreate",
        "cuArray3DCreate",
        "cuMipmappedArrayCreate",
    ];
    const FREES: [&'static str; 5] =
        ["cuMemFree", "cuMemHostUnregister", "cuMemRelease", "cuArrayDestroy", "cuMipmappedArrayDestroy"];

    pub fn of(function: &str) -> Option<Self> {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| function.starts_with(start));
        if starts_with_any(&Self::ALLOCATIONS) {
            Some(Self::Allocation)
        } else if starts_with_any(&Self::FREES) {
            Some(Self::Free)
        } else if function.starts_with("cuMemcpy") {
            Some(Self::Copy)
        } else {
            DriverCall::plain_name(function).ends_with("Synchronize").then_some(Self::Synchronisation)
        }
    }
}
