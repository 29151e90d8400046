//! One module for each command, and the set-up that they share.

pub(crate) mod analyze;
pub(crate) mod check;
pub(crate) mod doctor;
pub(crate) mod gpu_check;
pub(crate) mod init;
pub(crate) mod mock;
pub(crate) mod optimize;
pub(crate) mod trace;

use std::time::Duration;

use anyhow::{Context as _, Result};
use warpsmith_agent::{Context, Progress};
use warpsmith_bench::{Source, Speedup, Target, Worker};
use warpsmith_workload::{Compiler, Flags, ProgramOutput, Toolchain};

use crate::args::{Backend, Shared};
use crate::terminal::Terminal;

const DEFAULT_BUDGET_MILLIONS: u32 = 300;

fn context<'a>(shared: &Shared, terminal: &'a Terminal) -> Result<Context<'a>> {
    let backend = match shared.backend {
        Backend::Auto => warpsmith_bench::Backend::Auto,
        Backend::Gpu => warpsmith_bench::Backend::Gpu,
        Backend::Emulator => warpsmith_bench::Backend::Emulator,
    };
    let target = Target::choose(backend, shared.gpu.as_deref(), worker()?)?;
    if let Some((_, device)) = target.gpu.as_ref().filter(|(_, device)| device.is_stand_in) {
        terminal.note(&format!("\"{}\" is no GPU, so speeds are estimates", device.name));
    }
    let split = |line: &String| {
        shlex::split(line).with_context(|| format!("--run {line:?} has an unclosed quote"))
    };
    let runs: Vec<Vec<String>> = shared.runs.iter().map(split).collect::<Result<_>>()?;
    let flags =
        Flags { include_dirs: shared.include_dirs.clone(), defines: shared.defines.clone() };
    Ok(Context {
        compiler: Compiler::new(Toolchain::find()?, target.model.arch, flags)?
            .linking(&shared.linked)?,
        target,
        runs: if runs.is_empty() { vec![Vec::new()] } else { runs },
        kernel: shared.kernel.clone(),
        budget: u64::from(shared.budget.unwrap_or(DEFAULT_BUDGET_MILLIONS)) * 1_000_000,
        program_time_limit: Duration::from_secs(shared.program_seconds.into()),
        program_output: if terminal.is_verbose {
            ProgramOutput::ToStderr
        } else {
            ProgramOutput::Hidden
        },
        progress: terminal,
    })
}

fn worker() -> Result<Worker> {
    let program = std::env::current_exe().context("cannot find warpsmith's own binary")?;
    Ok(Worker { program, args: vec!["gpu-worker".into()] })
}

/// The speedup, and a line on where it comes from.
fn describe_speedup(speedup: &Speedup) -> String {
    let times = format!("{:.1} µs to {:.1} µs", speedup.original_us, speedup.candidate_us);
    match (speedup.source, speedup.interval) {
        (Source::Measured, Some([low, high])) => {
            format!("{speedup}\n  {times}, with L2 flushed; 95% interval {low:.2}× to {high:.2}×\n")
        }
        _ => format!("{speedup}\n  {times} by the cost model; nothing was timed on a GPU\n"),
    }
}

/// `path` as a shell would need it.
fn quoted(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).map_or_else(|_| text.to_string(), String::from)
}
