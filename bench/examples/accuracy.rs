//! Holds the cost model to measured times:
//!
//!     cargo run --release --example accuracy -- PROGRAM.cu TIMES.tsv [GPU]
//!
//! The program uses `benchmarks/micro/harness.cuh`. Each line of the times is a case's name and its
//! microseconds with L2 flushed, in the program's order; `-` stands for a time that is not known.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use warpsmith_bench::{Estimate, GpuModel, L2, Profile, Reason};
use warpsmith_emulator::{Environment, Kernel, Launch, Module, Region};
use warpsmith_workload::{Capture, Compiler, Executor, Flags, ProgramOutput, Toolchain};

const INSTRUCTION_LIMIT: u64 = 300_000_000;
/// Two times this close are a tie, and have no order.
const TIE: f64 = 1.02;

#[derive(Default)]
struct Profiler(Vec<Result<Profile, Reason>>);

impl Executor for Profiler {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        _: &Arc<Environment>,
    ) -> bool {
        self.0.push(Profile::in_place(module, kernel, launch, memory, INSTRUCTION_LIMIT));
        true
    }

    fn is_tracing(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
struct Times {
    measured: f64,
    estimated: f64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = env::args().skip(1).collect();
    let (file, times, gpu) = match &args[..] {
        [file, times] => (file, times, GpuModel::default()),
        [file, times, gpu] => (file, times, GpuModel::named(gpu)?),
        _ => return Err("usage: accuracy PROGRAM.cu TIMES.tsv [GPU]".into()),
    };
    let compiler = Compiler::new(Toolchain::find()?, gpu.arch, Flags::default())?;
    let program = compiler.program(&compiler.load(Path::new(file))?)?;
    let capture = Capture {
        args: &["--list".into(), String::new()],
        device: gpu.device(),
        output: ProgramOutput::Hidden,
        time_limit: Duration::from_secs(60),
    };
    let mut profiler = Profiler::default();
    let recording = capture.run(&program, &Module::parse(&program.ptx)?, &mut profiler)?;
    let text = fs::read_to_string(times)?;
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    if lines.len() != recording.launches.len() {
        return Err(
            format!("{} times for {} launches", lines.len(), recording.launches.len()).into()
        );
    }

    println!("{:<36} {:>12} {:>12}  bottleneck", "case", "measured µs", "estimated µs");
    let mut all = Vec::new();
    for ((line, record), profile) in lines.iter().zip(&recording.launches).zip(profiler.0) {
        let mut words = line.split_whitespace();
        let (Some(name), Some(time)) = (words.next(), words.next().filter(|&time| time != "-"))
        else {
            continue;
        };
        let profile = profile.map_err(|why| format!("{name}: {why}"))?;
        let resources = compiler.resources(&program.ptx, &record.symbol)?;
        let estimate = Estimate::of(&gpu, &record.launch, resources, &profile, L2::Flushed);
        let (measured, estimated) = (time.parse()?, estimate.estimated_us);
        println!("{name:<36} {measured:>12.1} {estimated:>12.1}  {}", estimate.bottleneck);
        all.push(Times { measured, estimated });
    }
    summarize(&all);
    Ok(())
}

fn summarize(all: &[Times]) {
    let mut errors: Vec<f64> =
        all.iter().map(|times| 100.0 * (times.estimated / times.measured - 1.0).abs()).collect();
    errors.sort_by(f64::total_cmp);
    let Some(worst) = errors.last() else { return };
    let median = (errors[errors.len() / 2] + errors[(errors.len() - 1) / 2]) / 2.0;
    println!("{} cases: median error {median:.0}%, worst {worst:.0}%", all.len());

    let pairs = || all.iter().flat_map(|slow| all.iter().map(move |fast| (slow, fast)));
    let ordered = || pairs().filter(|(slow, fast)| slow.measured > TIE * fast.measured);
    let right = ordered().filter(|(slow, fast)| slow.estimated > fast.estimated).count();
    println!("{right} of {} pairs in order", ordered().count());
    let ties =
        pairs().filter(|(a, b)| a.measured.max(b.measured) <= TIE * a.measured.min(b.measured));
    let gain = ties.map(|(a, b)| a.estimated / b.estimated).fold(1.0, f64::max);
    println!("the largest gain estimated between cases that tie: {:.1}%", 100.0 * (gain - 1.0));
}
