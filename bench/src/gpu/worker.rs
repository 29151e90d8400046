//! The GPU worker: runs both kernels on each case, compares every buffer, and times them.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::mem::ManuallyDrop;
use std::time::Duration;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use super::device::{Allocation, Device, Function, Module, describe};
use super::job::{Answer, Job, JobCase, Side};
use super::timer::{self, Timing};
use crate::case::Call;
use crate::compare::Comparison;
use crate::{Reason, ReasonKind};

/// On both sides of each buffer. A stray read of it is a NaN, or -1.
const GUARD_BYTES: usize = 4096;
const GUARD_VALUE: u8 = 0xFF;
/// A candidate is endless once it takes this many times as long as the original, plus a few seconds.
const PATIENCE: f64 = 100.0;
const GRACE: Duration = Duration::from_secs(3);

enum Failure {
    Kernel(Side, Reason),
    Driver(DriverError),
}

impl From<DriverError> for Failure {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}

/// Reads one job and writes one line of JSON. The caller should then end the process at once, since
/// an endless kernel may still be running.
pub fn serve_job(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let answer = match Device::open().map(ManuallyDrop::new) {
        Err(why) => Answer::NoGpu(why),
        Ok(device) => match Job::read(&mut input) {
            Err(error) => Answer::Failed(format!("cannot read the job: {error}")),
            Ok(job) => answer(&device, &job),
        },
    };
    writeln!(output, "\n{}", serde_json::to_string(&answer)?)?;
    output.flush()
}

fn answer(device: &Device, job: &Job<'_>) -> Answer {
    let mut cases = Vec::new();
    match run_cases(device, job, &mut |timing| cases.push(Ok(timing))) {
        Ok(()) => {}
        Err(Failure::Kernel(side, reason)) => cases.push(Err((side, reason))),
        Err(Failure::Driver(error)) => return Answer::Failed(describe(error)),
    }
    Answer::Done { device: device.info.clone(), cases }
}

fn run_cases(
    device: &Device,
    job: &Job<'_>,
    passed: &mut dyn FnMut(Option<Timing>),
) -> Result<(), Failure> {
    if job.cases.is_empty() {
        return Ok(());
    }
    let _turn = wait_for_turn();
    let load =
        |side: Side| device.load(&job.ptx[side as usize]).map_err(|error| blame(side, error));
    let modules = [load(Side::Original)?, load(Side::Candidate)?];
    // Freeing memory waits for the GPU, which after a failure may never finish.
    let flush = ManuallyDrop::new(device.allocate(2 * device.info.l2_bytes as usize)?);
    for case in &job.cases {
        let mut stage = ManuallyDrop::new(Stage::new(device, job, case, &modules)?);
        passed(stage.check_and_time(&flush)?);
        drop(ManuallyDrop::into_inner(stage));
    }
    Ok(())
}

/// Keeps two workers on one machine from disturbing each other's timings. Where the lock cannot be
/// had, as in a read-only temporary folder, the work goes on without it.
fn wait_for_turn() -> io::Result<File> {
    let path = std::env::temp_dir().join("warpsmith-gpu.lock");
    let file = File::create_new(&path).or_else(|_| File::open(&path))?;
    file.lock().map(|()| file)
}

/// One case, laid out on the device. Both kernels use the same buffers, restored before each launch.
struct Stage<'a> {
    device: &'a Device,
    job: &'a Job<'a>,
    case: &'a JobCase,
    guarded: Vec<Allocation>,
    pristine: Vec<Allocation>,
    /// For each side, where each buffer is. Only module variables differ.
    addresses: [Vec<u64>; 2],
    calls: Vec<(Function, Call)>,
    patience: [Duration; 2],
}

impl<'a> Stage<'a> {
    fn new(
        device: &'a Device,
        job: &'a Job<'a>,
        case: &'a JobCase,
        modules: &[Module; 2],
    ) -> Result<Self, Failure> {
        let patience = [Duration::try_from_secs_f64(job.patience_seconds).unwrap_or(GRACE); 2];
        let (guarded, pristine, addresses, calls) = Default::default();
        let mut stage = Self { device, job, case, guarded, pristine, addresses, calls, patience };
        for buffer in &case.buffers {
            let size = job.blobs[buffer.input_blob].len();
            let guarded = device.allocate(size + 2 * GUARD_BYTES)?;
            device.fill(guarded.address, GUARD_VALUE, guarded.bytes)?;
            for ((addresses, symbol), module) in
                stage.addresses.iter_mut().zip(&buffer.symbols).zip(modules)
            {
                addresses.push(
                    symbol.as_ref().map_or(Ok(guarded.address + GUARD_BYTES as u64), |symbol| {
                        module.variable(symbol)
                    })?,
                );
            }
            stage.guarded.push(guarded);
            stage.pristine.push(device.allocate(size)?);
        }
        for (buffer, pristine) in case.buffers.iter().zip(&stage.pristine) {
            device.upload(
                pristine.address,
                &stage.relocated(Side::Original, &job.blobs[buffer.input_blob]),
            )?;
        }
        for side in [Side::Original, Side::Candidate] {
            let mut call = case.calls[side as usize].clone();
            call.launch.args = call
                .launch
                .args
                .iter()
                .map(|arg| stage.relocated(side, arg).into_owned())
                .collect();
            call.fills
                .iter_mut()
                .for_each(|fill| fill.address = stage.moved(side, fill.address).unwrap_or(0));
            let function =
                modules[side as usize].function(&call.symbol, call.launch.dynamic_shared_bytes);
            stage.calls.push((function.map_err(|error| blame(side, error))?, call));
        }
        Ok(stage)
    }

    fn check_and_time(&mut self, flush: &Allocation) -> Result<Option<Timing>, Failure> {
        let original_us = self.run(Side::Original, None)?;
        self.patience[1] = GRACE + Duration::from_secs_f64(PATIENCE * original_us / 1e6);
        let expected = self.expected()?;
        self.reset_guards()?;
        self.run(Side::Candidate, None)?;
        self.verify(&expected)?;
        if !self.case.is_timed {
            return Ok(None);
        }
        let timing = timer::measure(|side| self.run(side, Some(flush)))?;
        // A kernel that is right only the first time, or only now and then, shows here.
        self.reset_guards()?;
        self.run(Side::Candidate, None)?;
        self.verify(&expected)?;
        Ok(Some(timing))
    }

    fn run(&self, side: Side, flush: Option<&Allocation>) -> Result<f64, Failure> {
        for (&address, pristine) in self.addresses[side as usize].iter().zip(&self.pristine) {
            self.device.copy(address, pristine.address, pristine.bytes)?;
        }
        // The flush also keeps the GPU busy while the launch is queued, so host time stays out.
        if let Some(flush) = flush {
            self.device.fill(flush.address, 0, flush.bytes)?;
        }
        let (function, call) = &self.calls[side as usize];
        let patience = self.patience[side as usize];
        let time = self.device.time(patience, || {
            call.fills.iter().try_for_each(|fill| {
                self.device.fill(fill.address, fill.value, fill.bytes as usize)
            })?;
            self.device.launch(*function, &call.launch)
        });
        let endless = || {
            Reason::new(
                ReasonKind::Timeout,
                format!("still running after {:.0} s", patience.as_secs_f64()),
            )
        };
        time.map_err(|error| blame(side, error))?.ok_or_else(|| Failure::Kernel(side, endless()))
    }

    fn expected(&self) -> Result<Vec<Cow<'a, [u8]>>, DriverError> {
        let buffers = self.case.buffers.iter().zip(&self.addresses[0]).zip(&self.pristine);
        buffers
            .map(|((buffer, &address), pristine)| match buffer.expected_blob {
                Some(blob) => Ok(self.relocated(Side::Original, &self.job.blobs[blob])),
                None => self.device.download(address, pristine.bytes).map(Cow::Owned),
            })
            .collect()
    }

    fn guards(allocation: &Allocation) -> [(u64, &'static str); 2] {
        [
            (allocation.address, "before the start"),
            (allocation.address + (allocation.bytes - GUARD_BYTES) as u64, "past the end"),
        ]
    }

    fn reset_guards(&self) -> Result<(), DriverError> {
        self.guarded
            .iter()
            .flat_map(Self::guards)
            .try_for_each(|(address, _)| self.device.fill(address, GUARD_VALUE, GUARD_BYTES))
    }

    fn verify(&self, expected: &[Cow<'_, [u8]>]) -> Result<(), Failure> {
        for (at, buffer) in self.case.buffers.iter().enumerate() {
            let name = &buffer.name;
            for (address, place) in Self::guards(&self.guarded[at]) {
                if self
                    .device
                    .download(address, GUARD_BYTES)?
                    .iter()
                    .any(|&byte| byte != GUARD_VALUE)
                {
                    return Err(Failure::Kernel(
                        Side::Candidate,
                        Reason::new(
                            ReasonKind::OutOfBounds,
                            format!("a store lands {place} of {name}"),
                        ),
                    ));
                }
            }
            let found = self.device.download(self.addresses[1][at], self.pristine[at].bytes)?;
            let (input, tolerance) = (&self.job.blobs[buffer.input_blob], &buffer.tolerance);
            let comparison = Comparison {
                name,
                tolerance,
                input,
                expected: &expected[at],
                found: &found,
                only_where_both_wrote: false,
            };
            if let Some(reason) = comparison.mismatch() {
                return Err(Failure::Kernel(Side::Candidate, reason));
            }
        }
        Ok(())
    }

    /// `bytes` with every aligned pointer to a recorded buffer moved to the real one.
    fn relocated<'b>(&self, side: Side, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let mut result = Cow::Borrowed(bytes);
        let first = self.case.buffers.iter().map(|buffer| buffer.address).min().unwrap_or(u64::MAX);
        let words = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).enumerate();
        for (position, word) in words.filter(|&(_, word)| word >= first && word < 1 << 47) {
            if let Some(moved) = self.moved(side, word) {
                result.to_mut()[8 * position..][..8].copy_from_slice(&moved.to_le_bytes());
            }
        }
        result
    }

    fn moved(&self, side: Side, pointer: u64) -> Option<u64> {
        let mut buffers =
            self.case.buffers.iter().zip(&self.pristine).zip(&self.addresses[side as usize]);
        buffers.find_map(|((buffer, pristine), real)| {
            pointer
                .checked_sub(buffer.address)
                .filter(|&offset| offset <= pristine.bytes as u64)
                .map(|offset| real + offset)
        })
    }
}

/// A driver error is a kernel's fault only if it is one that kernels cause.
fn blame(side: Side, error: DriverError) -> Failure {
    let kind = match error.0 {
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE => {
            ReasonKind::OutOfBounds
        }
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS => ReasonKind::Misaligned,
        CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => ReasonKind::Timeout,
        CUresult::CUDA_ERROR_INVALID_PTX => ReasonKind::Compile,
        CUresult::CUDA_ERROR_LAUNCH_FAILED
        | CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
        | CUresult::CUDA_ERROR_INVALID_VALUE
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUresult::CUDA_ERROR_ASSERT => ReasonKind::Launch,
        _ => return Failure::Driver(error),
    };
    Failure::Kernel(side, Reason::new(kind, describe(error)))
}
