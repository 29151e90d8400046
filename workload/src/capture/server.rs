//! Answers the stand-in runtime's requests.

use std::io;
use std::os::fd::OwnedFd;

use warpsmith_emulator::{Kernel, Launch, Module};

use super::arena::{self, Arena};
use super::protocol::Request;
use super::sampler::Sampler;
use super::{Device, Executor};
use crate::{Error, Fill, LaunchRecord, Recording, stable_name};

const MAX_LAUNCHES: usize = 1_000_000;
const CUDA_ERROR_INVALID_CONFIGURATION: u64 = 9;

pub(super) struct Server<'a> {
    module: &'a Module,
    device: Device,
    executor: &'a mut dyn Executor,
    arena: Arena,
    sampler: Sampler,
    recording: Recording,
    fills: Vec<Fill>,
}

impl<'a> Server<'a> {
    pub(super) fn new(
        module: &'a Module,
        device: Device,
        executor: &'a mut dyn Executor,
    ) -> io::Result<Self> {
        let (arena, sampler, recording) = (Arena::new()?, Sampler::default(), Recording::default());
        Ok(Self { module, device, executor, arena, sampler, recording, fills: Vec::new() })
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
                words.extend([l2_bytes, arena::MAX_LIVE_BYTES, u64::from(clock_mhz) * 1000]);
                words
            }
            Request::Allocate { bytes } => vec![self.allocate(bytes, None)?],
            Request::Release { address } => vec![self.arena.release(address)?.into()],
            Request::Variable { symbol, bytes } => vec![self.place_variable(&symbol, bytes)?],
            Request::Params { symbol } => {
                self.kernel(&symbol)?.params.iter().map(|p| p.size as u64).collect()
            }
            Request::Launch { symbol, geometry, site, args } => {
                vec![self.launch(self.kernel(&symbol)?, geometry, site, &args)?]
            }
            Request::Fill(fill) => {
                self.fills.push(fill);
                Vec::new()
            }
            Request::Unsupported(what) => return Err(Error::Unsupported(what)),
        })
    }

    pub(super) fn finish(self, exit: Option<i32>) -> Recording {
        Recording { samples: self.sampler.finish(), exit, ..self.recording }
    }

    fn kernel(&self, symbol: &str) -> Result<&'a Kernel, Error> {
        let missing =
            || Error::Run(format!("launches {}, which is not in its PTX", stable_name(symbol)));
        self.module.kernel(symbol).ok_or_else(missing)
    }

    fn allocate(&mut self, bytes: u64, symbol: Option<String>) -> Result<u64, Error> {
        self.arena.allocate(bytes, symbol).ok_or_else(|| {
            let limit = arena::MAX_LIVE_BYTES >> 30;
            Error::Run(format!("needs more than {limit} GiB of device memory; give it a smaller size with `--run` or `-D`"))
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
    fn launch(
        &mut self,
        kernel: &Kernel,
        geometry: [u32; 7],
        site: u64,
        mut bytes: &[u8],
    ) -> Result<u64, Error> {
        if self.recording.launches.len() == MAX_LAUNCHES {
            return Err(Error::Run(format!(
                "launched more than {MAX_LAUNCHES} kernels; give it a smaller size with `--run` or `-D`"
            )));
        }
        let [gx, gy, gz, bx, by, bz, dynamic_shared_bytes] = geometry;
        let args =
            kernel.params.iter().map(|p| bytes.split_off(..p.size).unwrap_or_default().to_vec());
        let launch = Launch {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            dynamic_shared_bytes,
            args: args.collect(),
        };
        let threads = launch.block.iter().map(|&n| u128::from(n)).product::<u128>();
        if launch.grid.contains(&0)
            || !(1..=1024).contains(&threads)
            || gy.max(gz) > 65535
            || bz > 64
        {
            // Nothing runs and nothing is recorded, as on a GPU, but the executor may want to say so.
            self.executor.execute(self.module, kernel, &launch, &mut []);
            self.recording.refused += 1;
            return Ok(CUDA_ERROR_INVALID_CONFIGURATION);
        }
        let fills = std::mem::take(&mut self.fills);
        let record = LaunchRecord { symbol: kernel.symbol.as_str().into(), launch, site, fills };
        let (index, synthetic) = (self.recording.launches.len(), self.recording.skipped > 0);
        if self.executor.needs_samples() {
            self.sampler.observe(&self.arena, (index, &record), &kernel.variables, synthetic);
        }
        if !self.executor.execute(self.module, kernel, &record.launch, &mut self.arena.regions()) {
            self.recording.skipped += 1;
        }
        self.recording.launches.push(record);
        Ok(0)
    }
}
