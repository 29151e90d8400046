//! One case, laid out on the device. Every version uses the same buffers, restored before each launch.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use super::code::{Function, Module};
use super::device::{Allocation, Device, describe};
use super::job::{Job, JobCase, Version};
use crate::compare::Memory;
use crate::plan::{LaunchPlan, POISON};
use crate::{L2, Reason, ReasonKind};

/// On both sides of each buffer. A stray read of it is a NaN, or -1.
const GUARD_BYTES: usize = 4096;
const GUARD_VALUE: u8 = 0xFF;
/// A candidate is endless once it takes this many times as long as the original, plus a few seconds.
const PATIENCE: f64 = 100.0;
/// Left free for a plan's scratch and the kernels' local memory.
const SPARE_BYTES: u64 = 512 << 20;
const GRACE: Duration = Duration::from_secs(3);

pub(super) enum Failure {
    Kernel(Version, Reason),
    Driver(DriverError),
}

impl From<DriverError> for Failure {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}

pub(super) struct Stage<'a> {
    pub(super) device: &'a Device,
    pub(super) case: &'a JobCase,
    job: &'a Job<'a>,
    guarded: Vec<Allocation>,
    /// A copy of each buffer that is written, where the card has room. The rest are restored from the host.
    pristine: Vec<Option<Allocation>>,
    /// The buffers that a timed launch needs restored.
    is_written: Vec<bool>,
    /// For each version, where each buffer is. Only module variables differ.
    addresses: Vec<Vec<u64>>,
    /// For each version: its scratch with guard bands, its kernels, and its plan in the real buffers.
    scratch: Vec<Vec<Allocation>>,
    plans: Vec<(Vec<Function>, LaunchPlan)>,
    /// For the original, and for the others.
    patience: [Duration; 2],
}

impl<'a> Stage<'a> {
    pub(super) fn new(
        device: &'a Device,
        job: &'a Job<'a>,
        case: &'a JobCase,
        modules: &[Module],
    ) -> Result<Self, Failure> {
        let mut stage = Self {
            device,
            case,
            job,
            guarded: Vec::new(),
            pristine: case.buffers.iter().map(|_| None).collect(),
            is_written: case.buffers.iter().map(|buffer| buffer.is_written).collect(),
            addresses: vec![Vec::new(); modules.len()],
            scratch: Vec::new(),
            plans: Vec::new(),
            patience: [Duration::try_from_secs_f64(job.patience_seconds).unwrap_or(GRACE); 2],
        };
        for buffer in &case.buffers {
            let size = job.blobs[buffer.input_blob].len();
            let guarded = device.allocate(size + 2 * GUARD_BYTES)?;
            let inside = guarded.address + GUARD_BYTES as u64;
            for ((addresses, symbol), module) in
                stage.addresses.iter_mut().zip(&buffer.symbols).zip(modules)
            {
                addresses
                    .push(symbol.as_ref().map_or(Ok(inside), |symbol| module.variable(symbol))?);
            }
            stage.guarded.push(guarded);
        }
        for plan in &case.plans {
            let sizes =
                plan.scratch.iter().map(|it| (it.bytes as usize).saturating_add(2 * GUARD_BYTES));
            stage.scratch.push(sizes.map(|size| device.allocate(size)).collect::<Result<_, _>>()?);
        }
        for (version, (plan, module)) in case.plans.iter().zip(modules).enumerate() {
            // The limit belongs to the kernel, which a plan may launch more than once.
            let shared = |symbol: &str| {
                let own = plan.calls().filter(|call| call.symbol == symbol);
                own.map(|call| call.launch.dynamic_shared_bytes).max().unwrap_or(0)
            };
            let functions: Result<_, _> = plan
                .calls()
                .map(|call| module.function(&call.symbol, shared(&call.symbol)))
                .collect();
            stage.plans.push((
                functions.map_err(|error| blame(version, error))?,
                stage.placed(version, plan),
            ));
            stage.restore(version, |at| {
                version == 0 || case.buffers[at].symbols[version].is_some()
            })?;
        }
        stage.reset_guards()?;
        stage.keep_pristine_copies()?;
        Ok(stage)
    }

    /// Call while the buffers hold the inputs.
    fn keep_pristine_copies(&mut self) -> Result<(), DriverError> {
        for at in (0..self.case.buffers.len())
            .filter(|&at| self.is_written[at] && self.case.timing.is_some())
        {
            let bytes = self.input(at).len();
            if self.device.free_bytes()? >= bytes as u64 + SPARE_BYTES {
                let copy = self.device.allocate(bytes)?;
                self.device.copy(copy.address, self.addresses[0][at], bytes)?;
                self.pristine[at] = Some(copy);
            }
        }
        Ok(())
    }

    fn input(&self, buffer: usize) -> &Arc<Vec<u8>> {
        &self.job.blobs[self.case.buffers[buffer].input_blob]
    }

    /// Sets the others' time limit from the original's time.
    pub(super) fn expect(&mut self, original_us: f64) {
        self.patience[1] =
            GRACE + Duration::try_from_secs_f64(PATIENCE * original_us / 1e6).unwrap_or(GRACE);
    }

    pub(super) fn run_reference(&mut self) -> Result<(), Failure> {
        let original_us = self.launch(0, &self.placed(0, &self.case.reference))?;
        self.expect(original_us);
        Ok(())
    }

    pub(super) fn run_candidate(&self) -> Result<(), Failure> {
        self.reset_guards()?;
        self.restore(1, |at| self.is_written[at] || !self.case.is_compared)?;
        self.poison_scratch(1)?;
        self.launch(1, &self.plans[1].1).map(drop)
    }

    /// The microseconds of one version's launches.
    pub(super) fn time(&self, version: Version, l2: L2) -> Result<f64, Failure> {
        self.restore(version, |at| self.is_written[at])?;
        self.poison_scratch(version)?;
        if l2 == L2::Flushed {
            self.device.flush_l2()?;
        }
        self.device.hold()?;
        self.launch(version, &self.plans[version].1)
    }

    fn restore(
        &self,
        version: Version,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<(), DriverError> {
        for (at, &address) in
            self.addresses[version].iter().enumerate().filter(|(at, _)| is_wanted(*at))
        {
            match &self.pristine[at] {
                Some(copy) => self.device.copy(address, copy.address, copy.bytes)?,
                None => self.device.upload(address, &self.relocated(0, self.input(at)))?,
            }
        }
        Ok(())
    }

    fn poison_scratch(&self, version: Version) -> Result<(), DriverError> {
        let scratch = &self.plans[version].1.scratch;
        scratch.iter().try_for_each(|it| self.device.fill(it.address, POISON, it.bytes as usize))
    }

    fn launch(&self, version: Version, plan: &LaunchPlan) -> Result<f64, Failure> {
        let (device, patience) = (self.device, self.patience[version.min(1)]);
        let time = device.time(patience, || {
            // The kernels get scratch with guard bands, but the patch's own allocations are timed.
            let mut allocated = Vec::new();
            for scratch in &plan.scratch {
                allocated.push(device.allocate_in_stream(scratch.bytes as usize)?);
                if scratch.is_zeroed {
                    device.fill(scratch.address, 0, scratch.bytes as usize)?;
                }
            }
            for (call, &function) in plan.calls().zip(&self.plans[version].0) {
                for fill in &call.fills {
                    device.fill(fill.address, fill.value, fill.bytes as usize)?;
                }
                device.launch(function, &call.launch)?;
            }
            allocated.into_iter().try_for_each(|address| device.free_in_stream(address))
        });
        let endless = || {
            let message = format!("still running after {:.0} s", patience.as_secs_f64());
            Failure::Kernel(version, Reason::new(ReasonKind::Timeout, message))
        };
        time.map_err(|error| blame(version, error))?.ok_or_else(endless)
    }

    /// What the reference left, or the emulator's answer if the job has that.
    pub(super) fn expected(&mut self) -> Result<Vec<Arc<Vec<u8>>>, DriverError> {
        let mut expected = Vec::new();
        for (at, buffer) in self.case.buffers.iter().enumerate().filter(|_| self.case.is_compared) {
            let input = &self.job.blobs[buffer.input_blob];
            let bytes = match buffer.expected_blob {
                Some(blob) => Arc::new(self.relocated(0, &self.job.blobs[blob]).into_owned()),
                None => self.device.download_if_unlike(self.addresses[0][at], input)?,
            };
            self.is_written[at] |= !Arc::ptr_eq(&bytes, input);
            expected.push(bytes);
        }
        Ok(expected)
    }

    fn guards(allocation: &Allocation) -> [(u64, &'static str); 2] {
        [
            (allocation.address, "before the start"),
            (allocation.address + (allocation.bytes - GUARD_BYTES) as u64, "past the end"),
        ]
    }

    pub(super) fn reset_guards(&self) -> Result<(), DriverError> {
        self.guarded
            .iter()
            .chain(self.scratch.iter().flatten())
            .flat_map(Self::guards)
            .try_for_each(|(address, _)| self.device.fill(address, GUARD_VALUE, GUARD_BYTES))
    }

    /// Judges what the candidate left.
    pub(super) fn verify(&self, expected: &Memory) -> Result<(), Failure> {
        let names = self.case.buffers.iter().map(|buffer| &buffer.name);
        let names = names.chain(self.case.plans[1].scratch.iter().map(|scratch| &scratch.name));
        for (name, guarded) in names.zip(self.guarded.iter().chain(&self.scratch[1])) {
            for (address, place) in Self::guards(guarded) {
                if self.device.download(address, GUARD_BYTES)? != [GUARD_VALUE; GUARD_BYTES] {
                    let message = format!("a store lands {place} of {name}");
                    return Err(Failure::Kernel(1, Reason::new(ReasonKind::OutOfBounds, message)));
                }
            }
        }
        if !self.case.is_compared {
            return Ok(());
        }
        let found = self.addresses[1].iter().zip(expected);
        let found =
            found.map(|(&address, expected)| self.device.download_if_unlike(address, expected));
        let found = found.collect::<Result<Vec<_>, _>>()?;
        let inputs: Vec<_> = self
            .case
            .buffers
            .iter()
            .map(|buffer| self.job.blobs[buffer.input_blob].clone())
            .collect();
        let mismatch = self.case.yardstick.mismatch([&inputs, expected, &found], false);
        mismatch.map_or(Ok(()), |reason| Err(Failure::Kernel(1, reason)))
    }

    /// `plan` with its pointers moved to the real buffers.
    fn placed(&self, version: Version, plan: &LaunchPlan) -> LaunchPlan {
        let mut plan = plan.clone();
        for call in plan.steps.iter_mut().map(|step| &mut step.call) {
            for arg in &mut call.launch.args {
                *arg = self.relocated(version, arg).into_owned();
            }
            for fill in &mut call.fills {
                fill.address = self.moved(version, fill.address).unwrap_or(0);
            }
        }
        for scratch in &mut plan.scratch {
            scratch.address = self.moved(version, scratch.address).unwrap_or(0);
        }
        plan
    }

    /// `bytes` with every aligned pointer to a recorded buffer moved to the real one.
    fn relocated<'b>(&self, version: Version, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let mut result = Cow::Borrowed(bytes);
        let first = self.case.buffers.iter().map(|buffer| buffer.address).min().unwrap_or(u64::MAX);
        let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).enumerate();
        for (position, word) in words.filter(|&(_, word)| word >= first && word < 1 << 47) {
            if let Some(moved) = self.moved(version, word) {
                result.to_mut()[8 * position..][..8].copy_from_slice(&moved.to_le_bytes());
            }
        }
        result
    }

    fn moved(&self, version: Version, pointer: u64) -> Option<u64> {
        let buffers = self.case.buffers.iter().zip(&self.addresses[version]).enumerate();
        let buffers = buffers
            .map(|(at, (buffer, &real))| (buffer.address, self.input(at).len() as u64, real));
        let scratch = self.case.plans[version]
            .scratch
            .iter()
            .zip(self.scratch.get(version).into_iter().flatten());
        let scratch = scratch
            .map(|(it, guarded)| (it.address, it.bytes, guarded.address + GUARD_BYTES as u64));
        buffers.chain(scratch).find_map(|(address, bytes, real)| {
            pointer
                .checked_sub(address)
                .filter(|&offset| offset <= bytes)
                .map(|offset| real + offset)
        })
    }
}

/// A driver error is a kernel's fault only if it is one that kernels cause.
pub(super) fn blame(version: Version, error: DriverError) -> Failure {
    let kind = match error.0 {
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE => {
            ReasonKind::OutOfBounds
        }
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => ReasonKind::Misaligned,
        CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => ReasonKind::Timeout,
        CUresult::CUDA_ERROR_INVALID_PTX
        | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => ReasonKind::Compile,
        CUresult::CUDA_ERROR_LAUNCH_FAILED
        | CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
        | CUresult::CUDA_ERROR_INVALID_VALUE
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_INVALID_PC
        | CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUresult::CUDA_ERROR_ASSERT => ReasonKind::Launch,
        _ => return Failure::Driver(error),
    };
    Failure::Kernel(version, Reason::new(kind, describe(error)))
}
