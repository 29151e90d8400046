//! The CUDA driver, through cudarc. Kernels come with raw argument bytes, so launches and copies use
//! its thin `result` layer; all work goes to the default stream.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{CudaContext, CudaEvent, DriverError, result};
use warpsmith_emulator::Launch;

use super::code::{Function, Module, Refusal};
use super::job::Card;
use super::{DeviceInfo, NO_DRIVER};

/// The stand-in driver has this in its device's name.
const STAND_IN_MARK: &str = "stand-in";

/// About 100 µs: longer than the host takes to queue a launch between its events.
const HOLD_CYCLES: u64 = 200_000;
/// Long enough for the events' own few microseconds not to count.
const CLOCK_CYCLES: u64 = 1_000_000;
const FLUSH_THREADS: u32 = 256;
const CHUNK_BYTES: usize = 32 << 20;

pub(super) struct Device {
    context: Arc<CudaContext>,
    pub(super) info: DeviceInfo,
    pub(super) card: Card,
    start: CudaEvent,
    stop: CudaEvent,
    /// Of `timing.ptx`, whose kernels follow.
    _module: Module,
    hold: Function,
    read_zeros: Function,
    /// Zeros, twice the size of L2.
    flush: Allocation,
}

/// Device memory, freed when dropped.
pub(super) struct Allocation {
    pub(super) address: u64,
    pub(super) bytes: usize,
}

impl Device {
    pub(super) fn open() -> Result<Self, String> {
        // SAFETY: this only loads the driver library. Without one, any other call would panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(NO_DRIVER.into());
        }
        Self::open_first().map_err(|error| match error.0 {
sys::CUresult::CUDA_ERROR_STUB_LIBRARY => "the libcuda.so that was found is the toolkit's stub, not the driver's; take its `stubs` folder off the library path".into(),
_ => describe(error) })
    }

    fn open_first() -> Result<Self, DriverError> {
        let context = CudaContext::new(0)?;
        let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
        let (free_bytes, total_bytes) = result::mem_get_info()?;
        let info = DeviceInfo {
            is_stand_in: name.contains(STAND_IN_MARK),
            name,
            arch: (10 * major + minor) as u32,
            sms: context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            l2_bytes: context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as u64,
            peak_mhz: context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? as u32 / 1000,
            used_bytes: total_bytes.saturating_sub(free_bytes) as u64,
        };
        // Without flags, cudarc makes events that cannot time.
        let event = || context.new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
        let card = Self::ask_card(&context)?;
        let module =
            Module::of_ptx(include_str!("timing.ptx"), card.driver, None).map_err(|it| it.error)?;
        let flush = Allocation::new(2 * info.l2_bytes as usize)?;
        // SAFETY: no host memory is involved.
        unsafe { result::memset_d8_async(flush.address, 0, flush.bytes, null_mut()) }?;
        Ok(Self {
            start: event()?,
            stop: event()?,
            hold: module.function("hold", 0)?,
            read_zeros: module.function("read_zeros", 0)?,
            _module: module,
            flush,
            info,
            card,
            context,
        })
    }

    fn ask_card(context: &CudaContext) -> Result<Card, DriverError> {
        // An old driver lacks some attributes.
        let number = |attribute| context.attribute(attribute).unwrap_or(0).max(0) as u32;
        let mut driver = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { sys::cuDriverGetVersion(&mut driver) }.result()?;
        let bus_bytes =
            u64::from(number(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8);
        let memory_khz = u64::from(number(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE));
        Ok(Card {
            driver: driver as u32,
            count: result::device::get_count()? as u32,
            uuid: u128::from_be_bytes(context.uuid()?.bytes.map(|byte| byte as u8)).to_string(),
            threads_per_sm: number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
            blocks_per_sm: number(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
            shared_kib_per_sm: number(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            ) >> 10,
            // Data moves on both edges of the clock.
            dram_gb_per_s: (2 * memory_khz * bus_bytes / 1_000_000) as u32,
            fp32_per_fp64: number(
                Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
            ),
        })
    }

    pub(super) fn load(
        &self,
        ptx: &str,
        cubin: Option<&[u8]>,
        most_registers: Option<u32>,
    ) -> Result<Module, Refusal> {
        cubin
            .and_then(Module::of_machine_code)
            .map_or_else(|| Module::of_ptx(ptx, self.card.driver, most_registers), Ok)
    }

    pub(super) fn free_bytes(&self) -> Result<u64, DriverError> {
        Ok(result::mem_get_info()?.0 as u64)
    }

    pub(super) fn allocate(&self, bytes: usize) -> Result<Allocation, DriverError> {
        Allocation::new(bytes)
    }

    pub(super) fn allocate_in_stream(&self, bytes: usize) -> Result<u64, DriverError> {
        // SAFETY: the memory is never reached.
        unsafe { result::malloc_async(null_mut(), bytes.max(1)) }
    }

    pub(super) fn free_in_stream(&self, address: u64) -> Result<(), DriverError> {
        // SAFETY: the address came from `allocate_in_stream`, and is freed once.
        unsafe { result::free_async(address, null_mut()) }
    }

    /// By reading. A memset would leave L2 dirty, and the timed kernel would pay for writing it back.
    pub(super) fn flush_l2(&self) -> Result<(), DriverError> {
        let blocks = self.flush.bytes / (16 * FLUSH_THREADS as usize);
        let launch = Launch {
            grid: [blocks as u32, 1, 1],
            block: [FLUSH_THREADS, 1, 1],
            dynamic_shared_bytes: 0,
            args: vec![self.flush.address.to_le_bytes().to_vec()],
        };
        self.launch(self.read_zeros, &launch)
    }

    /// Keeps the GPU busy while the next launch is queued, so that host time stays out of its timing.
    pub(super) fn hold(&self) -> Result<(), DriverError> {
        self.spin(HOLD_CYCLES)
    }

    /// How fast the SMs run now.
    pub(super) fn clock_mhz(&self) -> Result<f64, DriverError> {
        self.hold()?;
        let time = self.time(Duration::from_secs(10), || self.spin(CLOCK_CYCLES))?;
        Ok(time.map_or(0.0, |us| CLOCK_CYCLES as f64 / us))
    }

    fn spin(&self, cycles: u64) -> Result<(), DriverError> {
        // The stand-in's launches take no host time that its events would see.
        let cycles = if self.info.is_stand_in { 10 } else { cycles };
        let args = vec![cycles.to_le_bytes().to_vec()];
        self.launch(
            self.hold,
            &Launch { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, args },
        )
    }

    // The driver checks device addresses, and a kernel's fault ends only this process's context.

    pub(super) fn upload(&self, address: u64, bytes: &[u8]) -> Result<(), DriverError> {
        // SAFETY: the copy is synchronous, so `bytes` outlives it.
        unsafe { result::memcpy_htod_sync(address, bytes) }
    }

    pub(super) fn download(&self, address: u64, size: usize) -> Result<Vec<u8>, DriverError> {
        let mut bytes = vec![0; size];
        // SAFETY: the copy is synchronous and exactly fills `bytes`.
        unsafe { result::memcpy_dtoh_sync(&mut bytes, address) }?;
        Ok(bytes)
    }

    /// The bytes at `address`, which are `known` itself if they are the same. Most are, and one
    /// small buffer used again is much faster than a fresh large one.
    pub(super) fn download_if_unlike(
        &self,
        address: u64,
        known: &Arc<Vec<u8>>,
    ) -> Result<Arc<Vec<u8>>, DriverError> {
        let mut chunk = vec![0; known.len().min(CHUNK_BYTES)];
        for (part, from) in known.chunks(CHUNK_BYTES).zip((address..).step_by(CHUNK_BYTES)) {
            let found = &mut chunk[..part.len()];
            // SAFETY: the copy is synchronous and exactly fills `found`.
            unsafe { result::memcpy_dtoh_sync(found, from) }?;
            if found != part {
                return self.download(address, known.len()).map(Arc::new);
            }
        }
        Ok(known.clone())
    }

    pub(super) fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), DriverError> {
        // SAFETY: no host memory is involved.
        unsafe { result::memcpy_dtod_async(to, from, bytes, null_mut()) }
    }

    pub(super) fn fill(&self, address: u64, value: u8, bytes: usize) -> Result<(), DriverError> {
        // SAFETY: no host memory is involved.
        unsafe { result::memset_d8_async(address, value, bytes, null_mut()) }
    }

    pub(super) fn launch(&self, function: Function, launch: &Launch) -> Result<(), DriverError> {
        let mut args: Vec<*mut c_void> =
            launch.args.iter().map(|arg| arg.as_ptr().cast_mut().cast()).collect();
        let (grid, block) = (launch.grid.into(), launch.block.into());
        // SAFETY: each argument has its parameter's size, and the driver copies it before returning.
        unsafe {
            result::launch_kernel(
                function.0,
                grid,
                block,
                launch.dynamic_shared_bytes,
                null_mut(),
                &mut args,
            )
        }
    }

    /// The microseconds that the GPU spends on what `enqueue` gives it; `None` past `patience`.
    pub(super) fn time(
        &self,
        patience: Duration,
        enqueue: impl FnOnce() -> Result<(), DriverError>,
    ) -> Result<Option<f64>, DriverError> {
        let stream = self.context.default_stream();
        let began = Instant::now();
        self.start.record(&stream)?;
        enqueue()?;
        self.stop.record(&stream)?;
        while !self.stop.try_is_complete()? {
            if began.elapsed() > patience {
                return Ok(None);
            }
            // A sleep can overrun by a millisecond, which would dwarf a short kernel.
            if began.elapsed() > Duration::from_millis(2) {
                std::thread::sleep(began.elapsed() / 20);
            }
        }
        Ok(Some(f64::from(self.start.elapsed_ms(&self.stop)?) * 1e3))
    }
}

impl Allocation {
    fn new(bytes: usize) -> Result<Self, DriverError> {
        // SAFETY: the memory is only ever reached through driver calls.
        Ok(Self { address: unsafe { result::malloc_sync(bytes.max(1)) }?, bytes })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the address came from `malloc_sync` and is freed once. After a fault this fails,
        // and the process is about to end.
        let _ = unsafe { result::free_sync(self.address) };
    }
}

pub(super) fn describe(error: DriverError) -> String {
    error
        .error_string()
        .map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into_owned())
}
