//! Measures the figures of a card that no data sheet gives, for a file that `--gpu` reads.

use std::sync::Arc;

use warpsmith_emulator::Launch;
use warpsmith_workload::{Buffer, Compiler};

use super::{Job, Outcome, Worker};
use crate::case::{Build, Call, Inputs};
use crate::{DeviceInfo, Error, GpuModel, L2};

const SOURCE: &str = include_str!("calibration.cu");
/// Any will do, since the worker moves pointers to where the buffer really is.
const ADDRESS: u64 = 1 << 40;
const LINE_BYTES: u64 = 128;
const BYTES_READ_BY_A_BLOCK: u64 = 16 << 10;
const BYTES_COPIED_BY_A_BLOCK: u64 = 4 << 10;
const SPIN_CYCLES: u64 = 200_000;
const CHASED_LINES: u64 = 2048;
const READS_OF_L2: u64 = 64;
/// The copy moves this many times what L2 holds.
const L2_SIZES_COPIED: u64 = 16;

/// Each is the difference between a run and one twice as long, which leaves out the launch.
struct Times {
    launch_us: f64,
    spin_us: f64,
    /// Through L1, L2 and DRAM.
    chase_us: [f64; 3],
    l2_bytes_per_us: f64,
    dram_bytes_per_us: f64,
}

struct Bench<'a> {
    worker: &'a Worker,
    compiler: &'a Compiler,
    build: Build,
}

/// The text of a GPU file for the card, which `model` describes so far.
#[doc(hidden)]
pub fn calibrate(
    (worker, device): &(Worker, DeviceInfo),
    model: &GpuModel,
    compiler: &Compiler,
) -> Result<String, Error> {
    let folder = tempfile::tempdir().map_err(warpsmith_workload::Error::from)?;
    let file = folder.path().join("calibration.cu");
    std::fs::write(&file, SOURCE).map_err(warpsmith_workload::Error::from)?;
    let sources = compiler.load(&file)?;
    let ptx = compiler.ptx(&sources)?;
    let times =
        Bench { worker, compiler, build: Build::new(sources, ptx)? }.run(device.l2_bytes)?;
    if device.is_stand_in {
        return Err(Error::NoGpu(format!(
            "the benchmarks ran, but the times of \"{}\" mean nothing",
            device.name
        )));
    }
    times.applied_to(model).file_for(device)
}

impl Bench<'_> {
    fn run(&self, l2_bytes: u64) -> Result<Times, Error> {
        let alone =
            |symbol, bytes: &[u8], count, l2| self.time(symbol, ([1, 1], 1), (bytes, count), l2);
        let longer = |time: &dyn Fn(u64) -> Result<f64, Error>| Ok::<_, Error>(time(2)? - time(1)?);
        let chase = |symbol, lines, l2| {
            let ring = ring(lines);
            longer(&|times| alone(symbol, &ring, times * CHASED_LINES, l2))
        };
        // A quarter of L2 fits in the half that an SM is near.
        let read_blocks = (l2_bytes / 4 / BYTES_READ_BY_A_BLOCK).max(1);
        let window = vec![0; (read_blocks * BYTES_READ_BY_A_BLOCK) as usize];
        let read = |times| {
            self.time(
                "read_past_l1",
                ([read_blocks, times * READS_OF_L2], 256),
                (&window, 0),
                L2::Warm,
            )
        };
        let copy_blocks = L2_SIZES_COPIED * l2_bytes / 4 / BYTES_COPIED_BY_A_BLOCK;
        let copy = |times: u64| {
            let half = times * copy_blocks * BYTES_COPIED_BY_A_BLOCK;
            self.time(
                "copy",
                ([times * copy_blocks, 1], 256),
                (&vec![0; 2 * half as usize], half / 16),
                L2::Flushed,
            )
        };
        Ok(Times {
            launch_us: alone("idle", &[0], 0, L2::Warm)?,
            spin_us: longer(&|times| alone("spin", &[0], times * SPIN_CYCLES, L2::Warm))?,
            chase_us: [
                chase("chase_in_l1", 32, L2::Warm)?,
                chase("chase_past_l1", CHASED_LINES, L2::Warm)?,
                chase("chase_past_l1", 16 * CHASED_LINES, L2::Flushed)?,
            ],
            l2_bytes_per_us: (READS_OF_L2 * window.len() as u64) as f64 / longer(&read)?,
            dram_bytes_per_us: (2 * copy_blocks * BYTES_COPIED_BY_A_BLOCK) as f64 / longer(&copy)?,
        })
    }

    fn time(
        &self,
        symbol: &str,
        ([x, y], threads): ([u64; 2], u32),
        (bytes, count): (&[u8], u64),
        l2: L2,
    ) -> Result<f64, Error> {
        let args = vec![ADDRESS.to_le_bytes().to_vec(), count.to_le_bytes().to_vec()];
        let launch = Launch {
            grid: [x as u32, y as u32, 1],
            block: [threads, 1, 1],
            dynamic_shared_bytes: 0,
            args,
        };
        let call = Call { symbol: symbol.to_owned(), launch, fills: Vec::new() };
        let buffer = Buffer { address: ADDRESS, bytes: Arc::new(bytes.to_vec()), variable: None };
        let inputs = Inputs { buffers: vec![buffer], names: vec!["data".into()], window: None };
        let mut job = Job::timing(&self.build, &call, &inputs, l2);
        job.add_machine_code(self.compiler);
        match self.worker.run(&job)?.pop() {
            Some(Ok(Outcome::Ranked(times))) if !times.is_empty() => Ok(times[0]),
            Some(Err((_, reason))) => Err(Error::Worker(format!("{symbol}: {reason}"))),
            _ => Err(Error::Worker(format!("it did not time {symbol}"))),
        }
    }
}

/// Lines that each hold the address of another, far enough on to lie in another page of DRAM.
fn ring(lines: u64) -> Vec<u8> {
    let mut bytes = vec![0; (lines * LINE_BYTES) as usize];
    for (line, cell) in (0..lines).zip(bytes.chunks_mut(LINE_BYTES as usize)) {
        // An odd step goes through all of a power of two.
        let next = ADDRESS + (line + 67) % lines * LINE_BYTES;
        cell[..8].copy_from_slice(&next.to_le_bytes());
    }
    bytes
}

impl Times {
    fn applied_to(&self, model: &GpuModel) -> GpuModel {
        let mhz = SPIN_CYCLES as f64 / self.spin_us;
        let [l1, l2, dram] = self.chase_us.map(|us| (us * mhz / CHASED_LINES as f64).round());
        let hundredths = |value: f64| (100.0 * value).round() / 100.0;
        let mut model = model.clone();
        model.clock_mhz = mhz.round() as u32;
        model.launch_us = hundredths(self.launch_us);
        (model.l1_latency_cycles, model.l2_latency_cycles, model.dram_latency_cycles) =
            (l1, l2, dram);
        model.l2_bytes_per_sm_cycle = hundredths(self.l2_bytes_per_us / mhz / f64::from(model.sms));
        model.dram_efficiency =
            hundredths(self.dram_bytes_per_us / 1e3 / f64::from(model.dram_gb_per_s)).min(1.0);
        model
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(chase_us: [f64; 3]) -> Times {
        Times {
            launch_us: 3.004,
            spin_us: 125.0,
            chase_us,
            l2_bytes_per_us: 4.224e6,
            dram_bytes_per_us: 2.8492e6,
        }
    }

    fn device() -> DeviceInfo {
        DeviceInfo {
            name: "NVIDIA \"Q\" 100".into(),
            arch: 90,
            sms: 132,
            l2_bytes: 50 << 20,
            is_stand_in: false,
            peak_mhz: 1980,
            used_bytes: 0,
        }
    }

    #[test]
    fn times_become_a_file_that_describes_the_card() {
        let text = times([38.4, 320.0, 768.0])
            .applied_to(&GpuModel::default())
            .file_for(&device())
            .unwrap();
        let model = GpuModel::parse(&text, "").unwrap();
        assert!(model.matches(&device()));
        assert_eq!((model.clock_mhz, model.launch_us), (1600, 3.0));
        assert_eq!(
            [model.l1_latency_cycles, model.l2_latency_cycles, model.dram_latency_cycles],
            [30.0, 250.0, 600.0]
        );
        assert_eq!((model.l2_bytes_per_sm_cycle, model.dram_efficiency), (20.0, 0.85));
    }

    #[test]
    fn disturbed_times_give_no_file() {
        let error =
            times([38.4, 900.0, 768.0]).applied_to(&GpuModel::default()).file_for(&device());
        assert!(error.unwrap_err().to_string().contains("must rise"));
    }
}
