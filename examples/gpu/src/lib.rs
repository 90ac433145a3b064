//! A small GPU solver, with three ways to take a step.

mod view;

pub use view::{Space, View};

use cudarc::driver::result::{self, DriverError, stream::StreamKind};
use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUstream};

const CELLS: u32 = 1024;
const GRID_BYTES: usize = CELLS as usize * size_of::<f32>();

/// Its context, stream and grid last as long as the process.
pub struct Solver {
    stream: CUstream,
    add_one: CUfunction,
    grid: CUdeviceptr,
}

impl Solver {
    pub fn new() -> Result<Self, DriverError> {
        let kernel = concat!(include_str!("add_one.ptx"), "\0");
        result::init()?;
        // SAFETY: the context is current before anything needs it, and the kernel's text ends in a NUL.
        unsafe {
            result::ctx::set_current(result::primary_ctx::retain(result::device::get(0)?)?)?;
            let module = result::module::load_data(kernel.as_ptr().cast())?;
            let add_one = result::module::get_function(module, c"add_one".to_owned())?;
            let stream = result::stream::create(StreamKind::NonBlocking)?;
            let grid = result::malloc_sync(GRID_BYTES)?;
            result::memset_d8_async(grid, 0, GRID_BYTES, stream)?;
            Ok(Self { stream, add_one, grid })
        }
    }

    /// Allocates nothing, on the host or the device.
    pub fn step(&mut self) -> Result<(), DriverError> {
        self.launch(self.grid)
    }

    /// Works on a temporary copy, which it takes from the pool each time.
    pub fn step_on_a_copy(&mut self) -> Result<(), DriverError> {
        // SAFETY: both buffers are a grid long, and the stream keeps every use before the free.
        unsafe {
            let copy = result::malloc_async(self.stream, GRID_BYTES)?;
            result::memcpy_dtod_async(copy, self.grid, GRID_BYTES, self.stream)?;
            self.launch(copy)?;
            result::memcpy_dtod_async(self.grid, copy, GRID_BYTES, self.stream)?;
            result::free_async(copy, self.stream)
        }
    }

    /// Forgets its residual: too little for free memory to show.
    pub fn step_with_residual(&mut self) -> Result<(), DriverError> {
        // SAFETY: the context is current.
        let _residual = unsafe { result::malloc_sync(256)? };
        self.step()
    }

    pub fn view(&self, space: Space, bytes: usize) -> Result<View, DriverError> {
        View::new(space, bytes, self.stream)
    }

    /// What a view's cost is compared with.
    pub fn allocate_and_free(&self, bytes: usize) -> Result<(), DriverError> {
        // SAFETY: the block is freed once, and never used.
        unsafe { result::free_sync(result::malloc_sync(bytes)?) }
    }

    fn launch(&self, mut cells: CUdeviceptr) -> Result<(), DriverError> {
        let arguments = &mut [std::ptr::from_mut(&mut cells).cast()];
        // SAFETY: the kernel takes one pointer, and each thread touches one cell of a grid.
        unsafe { result::launch_kernel(self.add_one, (1, 1, 1), (CELLS, 1, 1), 0, self.stream, arguments) }
    }
}
