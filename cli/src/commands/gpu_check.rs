//! The hidden commands behind the GPU worker and `scripts/gpu-check`.

use std::io;
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow};
use serde_json::json;
use warpsmith_project::Comparison;

use super::{context, worker};
use crate::Status;
use crate::args::GpuCheck;
use crate::terminal::Terminal;

pub(crate) fn serve() -> Result<Status> {
    warpsmith_bench::serve_jobs(io::stdin().lock(), io::stdout().lock())?;
    Ok(Status::Done)
}

pub(crate) fn run(args: &GpuCheck, terminal: &Terminal) -> Result<Status> {
    match args {
        GpuCheck::Run { jobs } => run_jobs(jobs, terminal),
        GpuCheck::Pack { out, expect, approximate, recorded_only, check } => {
            let expected_failure = serde_json::from_value(json!(expect))
                .context("--expect takes a kind of failure")?;
            let context = context(&check.shared, None, terminal)?;
            let comparison = Comparison::open(&context, &check.original, &check.candidate)?
                .map_err(|reason| anyhow!("{reason}"))?;
            comparison.pack(
                &context,
                &warpsmith_bench::GpuCheck {
                    expected_failure,
                    approximate: *approximate,
                    recorded_only: *recorded_only,
                },
                out,
            )?;
            terminal.answer(&json!({"job": out}), String::new);
            Ok(Status::Done)
        }
    }
}

fn run_jobs(jobs: &[PathBuf], terminal: &Terminal) -> Result<Status> {
    let worker = worker()?;
    let device = worker.device()?;
    let (mut text, mut results, mut failed) = (format!("on {}\n", device.name), Vec::new(), 0);
    for job in jobs {
        let (is_right, what) = warpsmith_bench::GpuCheck::run(job, &worker)
            .unwrap_or_else(|error| (false, error.to_string()));
        let name = job.file_stem().unwrap_or_default().display().to_string();
        text += &format!("{:<6} {name}: {what}\n", if is_right { "ok" } else { "FAILED" });
        results.push(json!({"job": name, "ok": is_right, "result": what}));
        failed += usize::from(!is_right);
    }
    terminal.answer(&json!({"device": device, "jobs": results}), || {
        format!("{text}{} passed, {failed} failed\n", jobs.len() - failed)
    });
    Ok(if failed == 0 { Status::Done } else { Status::Failed })
}
