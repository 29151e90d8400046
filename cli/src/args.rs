//! The command line.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{ArgAction, Args, FromArgMatches, Parser, Subcommand, ValueEnum};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};
use warpsmith_agent::Arm;
use warpsmith_bench::Unordered;
use warpsmith_endpoint::Fault;
use warpsmith_rewrite::Move;
use warpsmith_workload::{Flags, Limits};

use crate::settings::Settings;

/// Optimizes handwritten CUDA kernels, and hands back a checked patch.
#[derive(Parser)]
#[command(
    name = "warpsmith",
    version,
    after_help = "Exit status: 0 done, 1 a check failed or a fault was found, 2 bad usage, input or set-up, 3 inconclusive."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print one JSON document; all else goes to standard error
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Show logs and the program's own output; twice for more. RUST_LOG overrides it
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub(crate) verbose: u8,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Search for a faster kernel, and write it as a patch
    Optimize(Optimize),
    /// Show a session's result and diff, list its candidates, or pick another
    Review(Review),
    /// Write a session's patch into your files, or take it back
    Apply(Apply),
    /// Show each kernel's loops, accesses and hints
    Analyze(Analyze),
    /// Run a program on the emulator, and show its faults and memory counters
    Trace(Trace),
    /// Compare two versions of a file: same results? faster?
    Check(Check),
    /// Time an earlier session's leading candidates on a GPU
    Confirm(Confirm),
    /// Time microbenchmarks on a GPU, and write a file that describes it for --gpu
    Calibrate(Calibrate),
    /// Go on with a session that was interrupted, without asking again for its replies
    Resume(Resume),
    /// Compare ways of searching over a suite of kernels
    Eval(Eval),
    /// Offer these commands to a coding agent, and let it propose kernels, over standard input and output
    Mcp,
    /// Run a compiler, and keep its optimization remarks
    Cc(Cc),
    /// Add LIBOMPTARGET_INFO logs or Nsight Compute exports to the remarks
    Import(Import),
    /// Browse a project's remarks and sessions
    Serve(Serve),
    /// Draft a spec that launches a kernel whose file has no main
    Init(Init),
    /// Serve an OpenAI-compatible endpoint with no model behind it
    MockLlm(MockLlm),
    /// Show the tools and the GPU that were found, and how to get what is missing
    Doctor {
        /// Install NVIDIA's compiler for this user, if it is missing. It needs no root
        #[arg(long)]
        fix: bool,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, or write one for each command into a folder
    Manual { dir: Option<PathBuf> },
    /// The two halves of scripts/gpu-check
    #[command(hide = true, subcommand)]
    GpuCheck(GpuCheck),
    /// Run GPU jobs from standard input
    #[command(hide = true)]
    GpuWorker,
}

#[derive(Args)]
pub(crate) struct Calibrate {
    /// Where to write the description
    #[arg(long, value_name = "FILE", default_value = "my-card.toml")]
    pub(crate) out: PathBuf,
    /// Use another machine's GPU through this command, as in 'ssh host'
    #[arg(long = "runner", value_name = "COMMAND")]
    pub(crate) runners: Vec<String>,
    /// Where warpsmith is on that machine [default: the same path as here]
    #[arg(long, value_name = "PATH")]
    pub(crate) runner_binary: Option<PathBuf>,
}

#[derive(Args, Clone, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Program and target")]
pub(crate) struct Shared {
    /// Work on this kernel only
    #[arg(long, value_name = "NAME")]
    pub(crate) kernel: Option<String>,
    /// Add a folder to the include path
    #[arg(short = 'I', value_name = "DIR")]
    pub(crate) include_dirs: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub(crate) defines: Vec<String>,
    /// Another file of the program: CUDA, C, C++, an object or an archive
    #[arg(long = "link", value_name = "FILE")]
    pub(crate) linked: Vec<PathBuf>,
    /// Take flags and sources from this Makefile or compile_commands.json [default: the nearest compile_commands.json, unless flags follow --]
    #[arg(short = 'p', long, value_name = "PATH")]
    pub(crate) compile_commands: Option<PathBuf>,
    /// The folder that the program runs in [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub(crate) cwd: Option<PathBuf>,
    /// The program's command line. Repeat it: the first is timed, and all are checked
    #[arg(long = "run", value_name = "ARGS", allow_hyphen_values = true)]
    pub(crate) runs: Vec<String>,
    /// The GPU to optimize for, by name or as a .toml file [default: the one at hand, or else h100]
    #[arg(long, value_name = "MODEL")]
    pub(crate) gpu: Option<String>,
    /// Where kernels are timed; the emulator gives estimates
    #[arg(long, value_enum, default_value = "auto")]
    pub(crate) backend: Backend,
    /// Run the GPU worker through this command, such as 'ssh host' or 'srun --gpus=1'. Repeat it for more
    #[arg(long = "runner", value_name = "COMMAND")]
    pub(crate) runners: Vec<String>,
    /// Where a runner finds warpsmith [default: where it is here]
    #[arg(long, value_name = "PATH", requires = "runners")]
    pub(crate) runner_binary: Option<PathBuf>,
    /// Millions of warp instructions to emulate for one launch or run [default: 300; for trace, 5000]
    #[arg(long, value_name = "MILLIONS", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) budget: Option<u32>,
    /// How long the program's own host code may run
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) program_seconds: u32,
    /// How long one run of the compiler may take
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::DEFAULT.compile_seconds)]
    pub(crate) compile_seconds: u32,
    /// The largest source file
    #[arg(long, value_name = "MIB", default_value_t = Limits::DEFAULT.source_mib)]
    pub(crate) max_source_mib: u32,
    /// The most device memory that a program or a spec may take
    #[arg(long, value_name = "GIB", default_value_t = Limits::DEFAULT.device_memory_gib, value_parser = clap::value_parser!(u32).range(1..=96))]
    pub(crate) max_memory_gib: u32,
    /// The largest file that the program, or `trace --out`, may write
    #[arg(long, value_name = "MIB", default_value_t = Limits::DEFAULT.disk_mib)]
    pub(crate) max_disk_mib: u32,
    /// Flags for nvcc, and more files of the program
    #[arg(last = true, value_name = "NVCC FLAGS")]
    pub(crate) nvcc_flags: Vec<String>,
    /// An earlier session's.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) stored_flags: Option<Flags>,
}

impl Default for Shared {
    /// As with no option given.
    fn default() -> Self {
        let matches = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        Self::from_arg_matches(&matches).expect("every option has a default")
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Backend {
    #[default]
    Auto,
    Gpu,
    Emulator,
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Comparison")]
pub(crate) struct Comparing {
    /// Let floats differ by this share of their size or of a typical result's, and allow fast
    /// intrinsics [default: the original's own rounding error]
    #[arg(long, value_name = "ERROR", value_parser = tolerance)]
    pub(crate) tolerance: Option<f64>,
    /// Do not compare this scratch buffer: a kernel's parameter, or a device variable
    #[arg(long, value_name = "BUFFER", value_delimiter = ',')]
    pub(crate) ignore: Vec<String>,
    /// Compare without order. Buffers named together move together; BYTES is the size of an entry
    #[arg(long, value_name = "BUFFER[,BUFFER][:BYTES]")]
    pub(crate) unordered: Vec<Unordered>,
    /// Check only inputs that meet this, as in 'm <= n' or 'finite(x)'; it is listed with the result
    #[arg(long, value_name = "CONDITION")]
    pub(crate) assume: Vec<String>,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|error| (0.0..1.0).contains(error))
        .ok_or("it must be a number from 0 to below 1, such as 1e-4")
}

#[derive(Args)]
pub(crate) struct Init {
    pub(crate) file: PathBuf,
    /// Draft a launch for every kernel of the file
    #[arg(long, conflicts_with = "kernel")]
    pub(crate) all: bool,
    #[command(flatten)]
    pub(crate) shared: Shared,
}

#[derive(Args)]
pub(crate) struct Trace {
    pub(crate) file: PathBuf,
    /// Write every memory access to this file, as CSV
    #[arg(long, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Write only this block's accesses. Repeat it for more
    #[arg(long = "block", value_name = "X[,Y[,Z]]", value_parser = index, requires = "out")]
    pub(crate) blocks: Vec<[u32; 3]>,
    /// Write only the accesses of these source lines. Repeat it for more
    #[arg(long = "line", value_name = "FIRST[-LAST]", value_parser = line_range, requires = "out")]
    pub(crate) lines: Vec<RangeInclusive<u32>>,
    #[command(flatten)]
    pub(crate) shared: Shared,
}

fn line_range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match [first, last].map(|number| number.trim().parse()) {
        [Ok(first), Ok(last)] if 0 < first && first <= last => Ok(first..=last),
        _ => Err("give a line, as in 12, or a range, as in 12-20".to_owned()),
    }
}

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Optimize {
    pub(crate) file: PathBuf,
    /// The session folder [default: warpsmith-out/KERNEL]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Use only the model's proposals
    #[arg(long)]
    pub(crate) no_builtin: bool,
    /// Make only these moves: tile, interchange, vectorize, coarsen, unroll, fuse, scalar, block, restrict
    #[arg(long, value_name = "MOVES", value_delimiter = ',')]
    pub(crate) only: Vec<Move>,
    /// Optimize every kernel, the costliest first, into one patch
    #[arg(long, conflicts_with = "kernel")]
    pub(crate) all: bool,
    /// Print the first prompt, and send nothing
    #[arg(long, conflicts_with = "all")]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) settings: Settings,
    #[command(flatten)]
    pub(crate) shared: Shared,
    #[command(flatten)]
    pub(crate) comparing: Comparing,
}

#[derive(Args)]
pub(crate) struct Resume {
    /// The session folder. Its settings hold, unless others are given
    pub(crate) dir: PathBuf,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Args)]
pub(crate) struct Review {
    /// The session folder
    pub(crate) dir: PathBuf,
    /// List only the candidates
    #[arg(long, group = "view")]
    pub(crate) list: bool,
    /// Print this candidate's code
    #[arg(long, value_name = "N", group = "view")]
    pub(crate) show: Option<usize>,
    /// Print a description for a pull request
    #[arg(long, group = "view")]
    pub(crate) markdown: bool,
    /// Check this candidate in full, and make it the one that `apply` writes: its number,
    /// `smallest` for the smallest patch with most of the gain, or `fastest` for the search's own
    #[arg(long, value_name = "N|smallest|fastest", value_parser = pick)]
    pub(crate) pick: Option<Pick>,
}

#[derive(Clone, Copy)]
pub(crate) enum Pick {
    Number(usize),
    Smallest,
    Fastest,
}

fn pick(text: &str) -> Result<Pick, &'static str> {
    match text {
        "smallest" => Ok(Pick::Smallest),
        "fastest" => Ok(Pick::Fastest),
        _ => text.parse().map(Pick::Number).or(Err("give a number, `smallest` or `fastest`")),
    }
}

#[derive(Args)]
pub(crate) struct Apply {
    /// The session folder
    pub(crate) dir: PathBuf,
    /// Put back what the files held
    #[arg(long)]
    pub(crate) undo: bool,
}

#[derive(Args)]
pub(crate) struct StorePlace {
    /// Where remarks are kept [default: WARPSMITH_STORE, or .warpsmith/remarks in the project]
    #[arg(long, value_name = "DIR")]
    pub(crate) store: Option<PathBuf>,
    /// The project's folder [default: WARPSMITH_ROOT, or the nearest with .git]
    #[arg(long, value_name = "DIR")]
    pub(crate) root: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Cc {
    #[command(flatten)]
    pub(crate) place: StorePlace,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    pub(crate) command: Vec<OsString>,
}

#[derive(Args)]
pub(crate) struct Import {
    /// Logs, or exports named .csv
    #[arg(required = true)]
    pub(crate) files: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) place: StorePlace,
}

#[derive(Args)]
pub(crate) struct Serve {
    /// A project, a store or a session
    #[arg(default_value = ".")]
    pub(crate) dir: PathBuf,
    /// The store, if it is not the project's own
    #[arg(long, value_name = "DIR")]
    pub(crate) store: Option<PathBuf>,
    /// Another build's store, such as a copy of .warpsmith, to compare with
    #[arg(long, value_name = "DIR")]
    pub(crate) baseline: Option<PathBuf>,
    /// Write static pages into this folder, and serve nothing
    #[arg(long, value_name = "DIR")]
    pub(crate) export: Option<PathBuf>,
    /// The loopback port; 0 takes any free one
    #[arg(long, default_value = "0")]
    pub(crate) port: u16,
    /// An OpenAI-compatible endpoint, for the Explain button
    #[arg(long, value_name = "URL", env = "OPENAI_BASE_URL", hide_env_values = true)]
    pub(crate) endpoint: Option<String>,
    /// The model to ask [default: the endpoint's only one]
    #[arg(long, value_name = "NAME", env = "WARPSMITH_MODEL")]
    pub(crate) model: Option<String>,
}

#[derive(Args)]
pub(crate) struct Eval {
    /// .cu files, or folders of them [default: warpsmith's own 40 kernels]
    pub(crate) paths: Vec<PathBuf>,
    /// Where the sessions, the results and the plot go
    #[arg(long, value_name = "DIR", default_value = "warpsmith-out/eval")]
    pub(crate) out: PathBuf,
    /// Run only these: features, no-features, resampling, builtin
    #[arg(long, value_name = "ARMS", value_delimiter = ',', value_parser = by_name::<Arm>)]
    pub(crate) arms: Vec<Arm>,
    /// How often to search each kernel in each arm
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) repeats: u16,
    /// How many kernels to search at a time, which hides a slow model's waits [default: one for each runner]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    pub(crate) jobs: Option<u8>,
    #[command(flatten)]
    pub(crate) settings: Settings,
    #[command(flatten)]
    pub(crate) shared: Shared,
}

fn by_name<T: DeserializeOwned>(name: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(name.trim().into_deserializer())
}

#[derive(Args)]
pub(crate) struct Confirm {
    /// The session folder. The result takes its place, and what it held moves to DIR/previous
    pub(crate) dir: PathBuf,
    /// How many tuning variants to time for a kernel
    #[arg(long, value_name = "N", default_value = "64")]
    pub(crate) max_variants: usize,
    #[command(flatten)]
    pub(crate) shared: Shared,
}

#[derive(Args)]
pub(crate) struct Analyze {
    /// A .cu file, or LLVM or NVVM IR as .ll or .bc; several with --csv
    #[arg(required = true, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// Print the kernels in another form
    #[arg(long, value_enum, value_name = "FORM", conflicts_with_all = ["csv", "profile", "thread", "block"])]
    pub(crate) emit: Option<Emit>,
    /// Print one row of numeric features for each kernel
    #[arg(long, conflicts_with_all = ["profile", "thread", "block"])]
    pub(crate) csv: bool,
    /// Use the extractor alone: no nvcc, no ptxas, no run of the program
    #[arg(long, conflicts_with_all = ["thread", "block"])]
    pub(crate) r#static: bool,
    /// Nsight Compute's CSV export, to show measured counters beside predicted ones
    #[arg(long, value_name = "FILE")]
    pub(crate) profile: Option<PathBuf>,
    /// List the addresses of this thread of --block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = index)]
    pub(crate) thread: Option<[u32; 3]>,
    /// The block of --thread; either is 0 if left out
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = index)]
    pub(crate) block: Option<[u32; 3]>,
    /// How many of a thread's addresses to list
    #[arg(long, value_name = "N", default_value = "1000")]
    pub(crate) max_addresses: usize,
    #[command(flatten)]
    pub(crate) shared: Shared,
}

fn index(text: &str) -> Result<[u32; 3], String> {
    let mut parts = text
        .split(',')
        .map(|part| part.trim().parse())
        .collect::<Result<Vec<u32>, _>>()
        .map_err(|error| error.to_string())?;
    parts.resize(parts.len().max(3), 0);
    parts.try_into().map_err(|_| "an index has at most three parts".to_owned())
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Emit {
    Llvm,
    Ptx,
    Sass,
    Mlir,
    /// The text that goes into prompts
    Prompt,
}

#[derive(Args)]
pub(crate) struct Check {
    pub(crate) original: PathBuf,
    pub(crate) candidate: PathBuf,
    #[command(flatten)]
    pub(crate) shared: Shared,
    #[command(flatten)]
    pub(crate) comparing: Comparing,
}

#[derive(Args)]
pub(crate) struct MockLlm {
    /// A file that holds one reply, or a folder of them, taken in order of name. Repeat it for more
    #[arg(long, value_name = "PATH", group = "answers")]
    pub(crate) script: Vec<PathBuf>,
    /// Write each prompt to a file in this folder, and wait for its reply in another
    #[arg(long, value_name = "DIR", group = "answers")]
    pub(crate) inbox: Option<PathBuf>,
    /// Answer each prompt as it was answered in this session or inbox. Repeat it for more
    #[arg(long, value_name = "DIR", group = "answers")]
    pub(crate) replay: Vec<PathBuf>,
    /// Answer with the built-in rewrites of the prompt's kernel. This is the default
    #[arg(long, group = "answers")]
    pub(crate) builtin: bool,
    /// What goes wrong with the first requests, one each: none, rate-limit, server-error, gateway, not-json,
    /// disconnect, cut-stream, stream-error, stall, no-streams, overflow, redirect, quota, bad-key,
    /// only-reasoning, truncated, inline-reasoning
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = by_name::<Fault>)]
    pub(crate) faults: Vec<Fault>,
    /// The loopback port; 0 takes any free one
    #[arg(long, default_value = "0")]
    pub(crate) port: u16,
}

#[derive(Subcommand)]
pub(crate) enum GpuCheck {
    /// Write a comparison, with the emulator's answers, as one job file
    Pack {
        #[arg(long)]
        out: PathBuf,
        /// The kind of failure that the GPU should find
        #[arg(long, value_name = "KIND")]
        expect: Option<String>,
        /// Compare as floats with this error
        #[arg(long, value_name = "ERROR")]
        approximate: Option<f64>,
        /// Leave out fresh values and other sizes
        #[arg(long)]
        recorded_only: bool,
        #[command(flatten)]
        check: Box<Check>,
    },
    /// Run job files on this machine's GPU
    Run { jobs: Vec<PathBuf> },
}
