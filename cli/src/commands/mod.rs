//! One module for each command, and the set-up that they share.

pub(crate) mod analyze;
mod answer;
pub(crate) mod calibrate;
pub(crate) mod cc;
pub(crate) mod check;
pub(crate) mod confirm;
pub(crate) mod doctor;
pub(crate) mod eval;
pub(crate) mod gpu_check;
pub(crate) mod init;
pub(crate) mod manual;
mod markdown;
pub(crate) mod mcp;
pub(crate) mod mock;
pub(crate) mod optimize;
mod pick;
mod report;
pub(crate) mod resume;
pub(crate) mod review;
pub(crate) mod serve;
pub(crate) mod trace;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use warpsmith_bench::{Rules, Speedup, Target, Worker};
use warpsmith_project::{Context, Progress};
use warpsmith_report::describe_times;
pub(crate) use warpsmith_report::quoted;
use warpsmith_workload::{Compiler, Flags, Limits, ProgramOutput, Spec, Toolchain};

use crate::args::{Backend, Comparing, Shared};
use crate::interrupt::interruption;
use crate::terminal::Terminal;

const DEFAULT_BUDGET_MILLIONS: u32 = 300;
const MOST_FILES_LINKED_UNASKED: usize = 32;

/// The flags of `file` are looked up, if it is given.
fn context<'a>(
    shared: &Shared,
    file: Option<&Path>,
    terminal: &'a Terminal,
) -> Result<Context<'a>> {
    let backend = match shared.backend {
        Backend::Auto if !shared.runners.is_empty() => warpsmith_bench::Backend::Gpu,
        Backend::Auto => warpsmith_bench::Backend::Auto,
        Backend::Gpu => warpsmith_bench::Backend::Gpu,
        Backend::Emulator => warpsmith_bench::Backend::Emulator,
    };
    let (target, why_no_card) =
        Target::choose_and_explain(backend, shared.gpu.as_deref(), runners(shared)?)?;
    if let Some(why) = why_no_card {
        terminal.note(&format!("speeds are estimates, since {why}"));
    }
    if let Some((_, device)) = target.gpu.as_ref().filter(|(_, device)| device.is_stand_in) {
        terminal.note(&format!("\"{}\" is no GPU, so speeds are estimates", device.name));
    }
    let split = |line: &String| {
        shlex::split(line).with_context(|| format!("--run {line:?} has an unclosed quote"))
    };
    let runs: Vec<Vec<String>> = shared.runs.iter().map(split).collect::<Result<_>>()?;
    Ok(Context {
        compiler: compiler(shared, file, target.model.arch, terminal)?,
        target,
        runs: if runs.is_empty() { vec![Vec::new()] } else { runs },
        kernel: shared.kernel.clone(),
        budget: u64::from(shared.budget.unwrap_or(DEFAULT_BUDGET_MILLIONS)) * 1_000_000,
        rules: Rules::default(),
        program_time_limit: Duration::from_secs(shared.program_seconds.into()),
        program_output: if terminal.is_verbose {
            ProgramOutput::ToStderr
        } else {
            ProgramOutput::Hidden
        },
        progress: terminal,
    })
}

fn compiler(
    shared: &Shared,
    file: Option<&Path>,
    arch: u32,
    terminal: &Terminal,
) -> Result<Compiler> {
    let limits = Limits {
        source_mib: shared.max_source_mib,
        device_memory_gib: shared.max_memory_gib,
        disk_mib: shared.max_disk_mib,
        compile_seconds: shared.compile_seconds,
    };
    let mut flags = shared.stored_flags.clone().unwrap_or(Flags { limits, ..Flags::default() });
    flags.include_dirs.splice(..0, shared.include_dirs.iter().cloned());
    flags.defines.extend_from_slice(&shared.defines);
    flags.linked.extend_from_slice(&shared.linked);
    flags.working_folder = shared.cwd.clone().or(flags.working_folder);
    let near = || {
        file.and_then(Flags::database_near)
            .filter(|_| shared.nvcc_flags.is_empty() && shared.stored_flags.is_none())
    };
    if let Some((file, database)) = file.zip(shared.compile_commands.clone().or_else(near)) {
        let others = flags.add_from_database(&database, file)?;
        ensure!(
            others.is_some() || shared.compile_commands.is_none(),
            "{} has no command for {}",
            database.display(),
            file.display()
        );
        if let Some(others) = others {
            terminal.note(&format!("taking flags from {}", database.display()));
            if flags.linked.is_empty()
                && !Spec::path_for(file).exists()
                && others.len() <= MOST_FILES_LINKED_UNASKED
            {
                flags.linked = others;
            }
        }
    }
    flags.add_nvcc_flags(&shared.nvcc_flags)?;
    let mut seen = HashSet::from([file.and_then(|file| file.canonicalize().ok())]);
    flags.linked.retain(|it| it.canonicalize().map_or(true, |real| seen.insert(Some(real))));
    Ok(Compiler::new(Toolchain::find()?, arch, flags)?)
}

fn rules(Comparing { tolerance, ignore, unordered, .. }: &Comparing) -> Rules {
    Rules { tolerance: *tolerance, ignored: ignore.clone(), unordered: unordered.clone() }
}

fn worker() -> Result<Worker> {
    Ok(Worker::new(own_binary()?, vec!["gpu-worker".into()]))
}

fn runners(shared: &Shared) -> Result<Worker> {
    if shared.runners.is_empty() {
        return worker();
    }
    let binary = shared.runner_binary.clone().map_or_else(own_binary, Ok)?;
    let command = |runner: &String| {
        let words = shlex::split(runner)
            .with_context(|| format!("--runner {runner:?} has an unclosed quote"))?;
        Ok(words
            .into_iter()
            .map(Into::into)
            .chain([binary.clone().into(), "gpu-worker".into()])
            .collect())
    };
    Ok(Worker::of_commands(shared.runners.iter().map(command).collect::<Result<_>>()?))
}

fn own_binary() -> Result<PathBuf> {
    std::env::current_exe().context("cannot find warpsmith's own binary")
}

/// The speedup, and a line on where it comes from.
fn describe_speedup(speedup: &Speedup) -> String {
    let times = describe_times(speedup);
    let warnings: String =
        speedup.warnings.iter().map(|text| format!("  warning: {text}\n")).collect();
    format!("{speedup}\n  {times}\n{warnings}")
}
