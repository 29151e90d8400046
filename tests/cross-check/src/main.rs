//! Holds the extractor's facts about a file's kernels to what the emulator sees them do.
//!
//! The method is in `docs/maintainers/cross-check.md`.

mod compare;
mod dependences;
mod evolution;
mod launches;
mod observation;
mod statements;
mod synthetic;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Parser;
use warpsmith_bench::GpuModel;
use warpsmith_extractor::{Program, Request};
use warpsmith_workload::{Compiler, Flags, Toolchain, stable_name};

use compare::Report;
use launches::Traces;

/// Compares static facts with traces. Exits with 1 if a dependence is missing from the analysis.
#[derive(Parser)]
struct Args {
    file: PathBuf,
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// The program's command line.
    #[arg(long, value_name = "ARGS", default_value = "", allow_hyphen_values = true)]
    run: String,
    /// Keep the traces in this file, or take them from it if it exists.
    #[arg(long, value_name = "FILE")]
    traces: Option<PathBuf>,
}

fn main() -> ExitCode {
    // Unoptimized device code has an instruction for each access in the source, and none is moved.
    // SAFETY: no other thread exists yet.
    unsafe { env::set_var("NVCC_APPEND_FLAGS", "-Xcicc -O0") };
    match cross_check(Args::parse()) {
        Ok(report) => {
            println!("{}", serde_json::to_string_pretty(&report).expect("a report is plain data"));
            ExitCode::from(u8::from(report.counts.dependences_missing > 0))
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn cross_check(args: Args) -> Result<Report> {
    let device = GpuModel::named("h100")?.device();
    let flags =
        Flags { include_dirs: args.include_dirs, defines: args.defines, ..Flags::default() };
    let compiler = Compiler::new(Toolchain::find()?, device.arch, flags)?;
    let program = Program::compile(&request(&compiler, &args.file)?).context("clang")?;
    let traces: Traces = match &args.traces {
        Some(kept) if kept.exists() => serde_json::from_slice(&fs::read(kept)?)?,
        _ => {
            let run = shlex::split(&args.run).context("`--run` has an unclosed quote")?;
            let traces = launches::trace_all(&compiler, &args.file, &run, device, &program)?;
            if let Some(kept) = &args.traces {
                fs::write(kept, serde_json::to_vec(&traces)?)?;
            }
            traces
        }
    };
    let mut report = Report::new(traces.program_failure, traces.dropped);
    for observation in &traces.observations {
        let launch = observation.launch_values();
        let facts = clang_symbol(&program, &observation.symbol)
            .and_then(|symbol| program.analyze(&symbol, Some(&launch)));
        let Some(facts) = facts else {
            report.drop_kernel(&observation.symbol, "clang has no such kernel");
            continue;
        };
        report.add(observation, &facts)?;
        if !facts.loops.is_empty() {
            let ir = program.llvm_text(&facts.symbol).context("the kernel has no IR")?;
            report.add_trips(&facts, &evolution::trip_counts(&ir, &launch)?);
        }
    }
    Ok(report)
}

fn request(compiler: &Compiler, file: &std::path::Path) -> Result<Request> {
    Ok(Request {
        file: file.canonicalize().with_context(|| format!("reading {}", file.display()))?,
        standard: 17,
        cuda_root: compiler.toolchain.header_root(),
        arch: compiler.arch,
        include_dirs: compiler.flags.include_dirs.clone(),
        defines: compiler.flags.defines.clone(),
        forced_includes: vec![compiler.compat_header()],
        edited: Default::default(),
        cache_dir: dirs::cache_dir().unwrap_or_else(env::temp_dir).join("warpsmith"),
    })
}

/// clang and nvcc mangle static and anonymous kernels differently.
fn clang_symbol(program: &Program, symbol: &str) -> Option<String> {
    let (symbols, name) = (program.kernel_symbols(), stable_name(symbol));
    let exact = symbols.iter().find(|own| *own == symbol);
    exact.or_else(|| symbols.iter().find(|own| stable_name(own) == name)).cloned()
}
