//! Answers the stand-in runtime's requests.

use std::collections::HashSet;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use warpsmith_emulator::{Environment, Heap, Kernel, Launch, Module, Texture, WrittenWords};

use super::arena::{self, Arena};
use super::libraries::{LibraryCall, LibraryCalls, Outcome};
use super::protocol::{LaunchRequest, Request};
use super::sampler::Sampler;
use super::{Device, Executor};
use crate::{Error, Fill, LaunchRecord, Recording, stable_name};

const MAX_LAUNCHES: usize = 1_000_000;
const CUDA_ERROR_INVALID_VALUE: u64 = 1;
const CUDA_ERROR_INVALID_CONFIGURATION: u64 = 9;
const CUDA_ERROR_ASSERT: u64 = 710;
const CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE: u64 = 720;
/// Device `malloc` seldom reuses addresses, so it gets more of them than it may have in use.
const HEAP_SLACK_BYTES: u64 = 64 << 20;

pub(super) struct Server<'a> {
    module: &'a Module,
    device: Device,
    executor: &'a mut dyn Executor,
    arena: Arena,
    sampler: Sampler,
    pub(super) recording: Recording,
    fills: Vec<Fill>,
    environment: Arc<Environment>,
    textures_made: u64,
    /// The symbols of the kernels whose buffers are not kept.
    pub(super) unsampled: HashSet<&'a str>,
    pub(super) library_calls: LibraryCalls,
}

impl<'a> Server<'a> {
    pub(super) fn new(
        module: &'a Module,
        most_bytes: u64,
        device: Device,
        executor: &'a mut dyn Executor,
    ) -> io::Result<Self> {
        let (arena, sampler, recording) =
            (Arena::new(most_bytes)?, Sampler::default(), Recording::default());
        Ok(Self {
            module,
            device,
            executor,
            arena,
            sampler,
            recording,
            fills: Vec::new(),
            environment: Arc::default(),
            textures_made: 0,
            unsampled: HashSet::new(),
            library_calls: LibraryCalls::default(),
        })
    }

    pub(super) fn arena_descriptor(&self) -> io::Result<OwnedFd> {
        self.arena.descriptor()
    }

    pub(super) fn answer(&mut self, request: Request) -> Result<Vec<u64>, Error> {
        Ok(match request {
            Request::Hello => {
                let Device { arch, sms, threads_per_sm, shared_bytes_per_sm, l2_bytes, clock_mhz } =
                    self.device;
                let mut words = vec![arena::BASE, arena::BYTES];
                words.extend(
                    [arch / 10, arch % 10, sms, threads_per_sm, shared_bytes_per_sm].map(u64::from),
                );
                words.extend([l2_bytes, self.arena.most_bytes, u64::from(clock_mhz) * 1000]);
                words
            }
            Request::Allocate { bytes, is_device_only } => {
                let address = self.allocate(bytes, None)?;
                if is_device_only && self.executor.is_tracing() {
                    let written = Arc::new(WrittenWords::none_of(bytes as usize));
                    self.environment().partly_written.insert(address, written);
                }
                if !is_device_only {
                    self.note_host_read(address);
                }
                vec![address]
            }
            Request::Release { address } => {
                self.environment().partly_written.remove(&address);
                let was_texture = self.environment().textures.remove(&address).is_some();
                vec![(was_texture || self.arena.release(address)?).into()]
            }
            Request::Variable { symbol, bytes } => vec![self.place_variable(&symbol, bytes)?],
            Request::Describe { symbol } => {
                let kernel = self.kernel(&symbol)?;
                let limits = [
                    kernel.static_shared_bytes,
                    kernel.max_threads_per_block.unwrap_or(1024).min(1024),
                ];
                limits
                    .map(u64::from)
                    .into_iter()
                    .chain(kernel.params.iter().map(|p| p.size as u64))
                    .collect()
            }
            Request::Launch(request) => vec![self.launch(&request)?],
            Request::Written { address, bytes, rows, pitch } => {
                (0..rows).for_each(|row| {
                    self.note_written(address.wrapping_add(row.wrapping_mul(pitch)), bytes)
                });
                Vec::new()
            }
            Request::Texture(texture) => {
                vec![texture.map_or(0, |texture| self.add_texture(texture))]
            }
            Request::Fill(fill) => {
                self.note_written(fill.address, fill.bytes);
                self.fills.push(fill);
                Vec::new()
            }
            Request::Read { address } => {
                self.note_host_read(address);
                Vec::new()
            }
            Request::LibraryCall(call) => {
                self.note_library_call(call);
                Vec::new()
            }
            Request::Unsupported(what) => return Err(Error::Unsupported(what)),
        })
    }

    pub(super) fn is_done(&self) -> bool {
        self.executor.is_done()
    }

    /// Whether the log is full after skipped launches, as when a loop waits for results that never come.
    pub(super) fn is_full(&self) -> bool {
        self.recording.skipped > 0 && self.recording.launches.len() == MAX_LAUNCHES
    }

    pub(super) fn finish(self, exit: Option<i32>) -> Recording {
        Recording { samples: self.sampler.finish(&self.recording.launches), exit, ..self.recording }
    }

    fn environment(&mut self) -> &mut Environment {
        Arc::make_mut(&mut self.environment)
    }

    fn note_written(&self, address: u64, bytes: u64) {
        let Some(start) = self.arena.owner(address) else { return };
        if let Some(written) = self.environment.partly_written.get(&start) {
            let end = (address - start).saturating_add(bytes).min(self.arena.get(start).0.bytes);
            written.mark((address - start) as usize..end as usize);
        }
    }

    fn note_host_read(&mut self, address: u64) {
        if let Some(allocation) = self.arena.owner(address) {
            self.executor.note_host_read(allocation);
        }
    }

    fn note_library_call(&mut self, call: LibraryCall) {
        for allocation in call.reads(&self.arena) {
            self.executor.note_host_read(allocation);
        }
        for allocation in call.writes(&self.arena) {
            self.environment().partly_written.remove(&allocation);
        }
        self.recording.skipped += usize::from(call.outcome == Outcome::Logged);
        self.library_calls.count(call);
    }

    fn add_texture(&mut self, texture: Texture) -> u64 {
        self.note_host_read(texture.address);
        self.textures_made += 1;
        let handle = self.textures_made;
        self.environment().textures.insert(handle, texture);
        handle
    }

    fn kernel(&self, symbol: &str) -> Result<&'a Kernel, Error> {
        let missing =
            || Error::Run(format!("launches {}, which is not in its PTX", stable_name(symbol)));
        self.module.kernel(symbol).ok_or_else(missing)
    }

    fn allocate(&mut self, bytes: u64, symbol: Option<String>) -> Result<u64, Error> {
        let limit = self.arena.most_bytes >> 30;
        self.arena.allocate(bytes, symbol).ok_or_else(|| {
            Error::Run(format!("needs more than {limit} GiB of device memory; give it a smaller size with `--run` or `-D`, or raise `--max-memory-gib`"))
        })
    }

    fn place_variable(&mut self, symbol: &str, bytes: u64) -> Result<u64, Error> {
        let name = stable_name(symbol);
        let variable = self.module.variables().iter().find(|v| stable_name(&v.symbol) == name);
        let Some(variable) = variable else { return self.allocate(bytes, Some(symbol.to_owned())) };
        let address =
            self.allocate(bytes.max(variable.size as u64), Some(variable.symbol.clone()))?;
        self.arena.write(address, &variable.initializer);
        Ok(address)
    }

    /// Returns the CUDA status.
    fn launch(&mut self, request: &LaunchRequest) -> Result<u64, Error> {
        let (kernel, site, mut bytes) =
            (self.kernel(&request.symbol)?, request.site, &request.args[..]);
        if self.recording.launches.len() == MAX_LAUNCHES {
            return Err(Error::Run(format!(
                "launched more than {MAX_LAUNCHES} kernels; give it a smaller size with `--run` or `-D`"
            )));
        }
        let [gx, gy, gz, bx, by, bz, dynamic_shared_bytes] = request.geometry;
        let args =
            kernel.params.iter().map(|p| bytes.split_off(..p.size).unwrap_or_default().to_vec());
        let launch = Launch {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            dynamic_shared_bytes,
            args: args.collect(),
        };
        self.prepare_environment(kernel, request)?;
        if let Some(status) = refusal(&launch, request) {
            // Nothing runs and nothing is recorded, as on a GPU, but the executor may want to say so.
            self.executor.execute(self.module, kernel, &launch, &mut [], &self.environment);
            self.recording.refused += 1;
            return Ok(status);
        }
        let fills = std::mem::take(&mut self.fills);
        let record = LaunchRecord { symbol: kernel.symbol.as_str().into(), launch, site, fills };
        let (index, synthetic) = (self.recording.launches.len(), self.recording.skipped > 0);
        let is_wanted = !self.unsampled.contains(&*kernel.symbol);
        if is_wanted && !self.executor.is_tracing() && !self.executor.only_listens() {
            self.sampler.observe(&self.arena, (index, &record), &kernel.variables, synthetic)?;
        }
        let mut memory = self.arena.regions();
        if !self.executor.execute(
            self.module,
            kernel,
            &record.launch,
            &mut memory,
            &self.environment,
        ) {
            self.recording.skipped += 1;
            // What it would have written is unknown.
            self.environment().partly_written.clear();
        }
        self.sampler.note_ways(&record.symbol, index, self.executor.ways_taken());
        self.recording.launches.push(record);
        let has_failed = self.environment.has_failed_assertion.swap(false, Relaxed);
        Ok(if has_failed { CUDA_ERROR_ASSERT } else { 0 })
    }

    fn prepare_environment(
        &mut self,
        kernel: &Kernel,
        request: &LaunchRequest,
    ) -> Result<(), Error> {
        if self.environment.heap.is_none() && self.module.calls_malloc(kernel) {
            let bytes = request.heap_bytes.saturating_add(HEAP_SLACK_BYTES) / 16 * 16;
            let start = self.allocate(bytes, Some("the device's heap".to_owned()))?;
            self.environment().heap =
                Some(Arc::new(Heap::new(start..start + bytes, request.heap_bytes)));
        }
        let environment = self.environment();
        environment.partly_written.retain(|_, written| !written.is_complete());
        environment.max_dynamic_shared_bytes = Some(request.max_dynamic_shared_bytes);
        environment.max_cooperative_blocks = request.max_cooperative_blocks;
        Ok(())
    }
}

/// The status with which CUDA would refuse a launch.
fn refusal(launch: &Launch, request: &LaunchRequest) -> Option<u64> {
    let Launch { grid, block, dynamic_shared_bytes, .. } = *launch;
    let [blocks, threads] = [grid, block].map(|size| size.map(u128::from).iter().product::<u128>());
    if blocks == 0
        || !(1..=1024).contains(&threads)
        || grid[1].max(grid[2]) > 65535
        || block[2] > 64
    {
        Some(CUDA_ERROR_INVALID_CONFIGURATION)
    } else if dynamic_shared_bytes > request.max_dynamic_shared_bytes {
        Some(CUDA_ERROR_INVALID_VALUE)
    } else {
        let limit = request.max_cooperative_blocks?;
        (blocks > limit.into()).then_some(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
    }
}
