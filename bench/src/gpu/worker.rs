//! The GPU worker: runs a job's kernels on each case, compares every buffer, and times them.

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::mem::ManuallyDrop;

use super::code::{Module, Refusal};
use super::device::{Device, describe};
use super::job::{Answer, CaseResult, Job, Outcome, Purpose, Reply};
use super::stage::{Failure, Stage, blame};
use super::timer::{self, Timing};
use crate::{L2, Reason, ReasonKind};

/// Answers each job with one line of JSON, until the input ends or a case fails. The caller should
/// then end the process at once, since an endless kernel may still be running.
pub fn serve_jobs(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut reply = |ticket, answer| {
        writeln!(output, "\n{}", serde_json::to_string(&Reply { ticket, answer })?)?;
        output.flush()
    };
    let device = match Device::open() {
        Ok(device) => ManuallyDrop::new(device),
        Err(why) => return reply(None, Answer::NoGpu(why)),
    };
    let mut kept = Vec::new();
    while !input.fill_buf()?.is_empty() {
        let job = match Job::read(&mut input, &kept) {
            Ok(job) => job,
            Err(error) => {
                return reply(None, Answer::Failed(format!("cannot read the job: {error}")));
            }
        };
        kept.clone_from(&job.blobs);
        if let Some(free) = device.free_bytes().ok().filter(|&free| free < job.needed_bytes) {
            let [needed, free] = [job.needed_bytes, free].map(|bytes| bytes.div_ceil(1 << 20));
            return reply(
                Some(job.ticket),
                Answer::Failed(format!(
                    "a launch needs {needed} MiB, and the card has {free} MiB free"
                )),
            );
        }
        let mut cases = Vec::new();
        match run_cases(&device, &job, &mut cases) {
            Ok(()) => {}
            Err(Failure::Kernel(version, reason)) => cases.push(Err((version, reason))),
            Err(Failure::Driver(error)) => {
                return reply(Some(job.ticket), Answer::Failed(describe(error)));
            }
        }
        let has_failed = cases.iter().any(Result::is_err);
        reply(
            Some(job.ticket),
            Answer::Done { device: device.info.clone(), card: device.card.clone(), cases },
        )?;
        if has_failed {
            break;
        }
    }
    Ok(())
}

/// Freeing memory or code waits for the GPU, which after a failure may never finish.
fn run_cases(device: &Device, job: &Job<'_>, results: &mut Vec<CaseResult>) -> Result<(), Failure> {
    let mut modules = ManuallyDrop::new(Vec::<Module>::new());
    for (version, (ptx, cubin)) in job.ptx.iter().zip(&job.cubins).enumerate() {
        let cubin = cubin.map(|blob| job.blobs[blob].as_slice());
        let loaded = device.load(ptx, cubin, job.most_registers);
        modules.push(loaded.map_err(|Refusal { error, log }| match blame(version, error) {
            Failure::Kernel(_, reason) => {
                let message = format!(
                    "the driver, of CUDA {}, refuses the code: {}\n{log}",
                    device.card.cuda_version(),
                    reason.message
                );
                Failure::Kernel(version, Reason::new(ReasonKind::Compile, message.trim_end()))
            }
            other => other,
        })?);
    }
    for case in &job.cases {
        let mut stage = ManuallyDrop::new(Stage::new(device, job, case, &modules)?);
        let outcome = match case.timing.filter(|_| job.purpose == Purpose::Rank) {
            Some(l2) => in_turn(device, || rank(&mut stage, l2)),
            None => check(&mut stage),
        };
        results.push(match outcome {
            Err(Failure::Kernel(version, reason))
                if job.purpose == Purpose::Survey && reason.kind == ReasonKind::Mismatch =>
            {
                Err((version, reason))
            }
            other => Ok(other?),
        });
        drop(ManuallyDrop::into_inner(stage));
    }
    drop(ManuallyDrop::into_inner(modules));
    Ok(())
}

fn check(stage: &mut Stage<'_>) -> Result<Outcome, Failure> {
    let device = stage.device;
    in_turn(device, || stage.run_reference())?;
    let expected = stage.expected()?;
    in_turn(device, || stage.run_candidate())?;
    stage.verify(&expected)?;
    let Some(l2) = stage.case.timing else { return Ok(Outcome::Passed) };
    let timing = in_turn(device, || {
        let timing = timer::measure(l2, |version| stage.time(version, l2))?;
        // A kernel that is right only the first time, or only now and then, shows after this.
        stage.reset_guards()?;
        stage.time(1, l2)?;
        Ok(Timing { clock_mhz: stage.device.clock_mhz()?, ..timing })
    })?;
    stage.verify(&expected)?;
    Ok(Outcome::Timed(timing))
}

fn rank(stage: &mut Stage<'_>, l2: L2) -> Result<Outcome, Failure> {
    let original_us = match stage.case.original_us {
        Some(known) => known,
        None => timer::glance(f64::INFINITY, || stage.time(0, l2))?,
    };
    stage.expect(original_us);
    let mut times = vec![original_us];
    for version in 1..stage.case.plans.len() {
        let best_us = times.iter().copied().fold(f64::INFINITY, f64::min);
        times.push(timer::glance(best_us, || stage.time(version, l2))?);
    }
    Ok(Outcome::Ranked(times))
}

/// Keeps two workers on one card from disturbing each other's timings. Where the lock cannot be
/// had, as in a read-only temporary folder, the work goes on without it.
fn in_turn<T>(device: &Device, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let path = std::env::temp_dir().join(format!("warpsmith-gpu-{}.lock", device.card.uuid));
    let file = File::create_new(&path).or_else(|_| File::open(&path));
    let _turn = file.and_then(|file| file.lock().map(|()| file));
    work()
}
