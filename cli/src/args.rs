//! The command line.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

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
    /// Show each kernel's loops, accesses and hints
    Analyze(Analyze),
    /// Run a program on the emulator, and show its faults and memory counters
    Trace(OneFile),
    /// Compare two versions of a file: same results? faster?
    Check(Check),
    /// Draft a spec that launches a kernel whose file has no main
    Init(OneFile),
    /// Serve scripted replies as an OpenAI-compatible endpoint
    MockLlm(MockLlm),
    /// Show the tools and the GPU that were found, and how to get what is missing
    Doctor,
    /// The two halves of scripts/gpu-check
    #[command(hide = true, subcommand)]
    GpuCheck(GpuCheck),
    /// Run one GPU job from standard input
    #[command(hide = true)]
    GpuWorker,
}

#[derive(Args)]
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
    /// The program's command line. Repeat it: the first is timed, and all are checked
    #[arg(long = "run", value_name = "ARGS", allow_hyphen_values = true)]
    pub(crate) runs: Vec<String>,
    /// The GPU to optimize for, by name or as a .toml file [default: the one at hand, or else h100]
    #[arg(long, value_name = "MODEL")]
    pub(crate) gpu: Option<String>,
    /// Where kernels are timed; the emulator gives estimates
    #[arg(long, value_enum, default_value = "auto")]
    pub(crate) backend: Backend,
    /// Millions of warp instructions to emulate for one launch or run [default: 300; for trace, 5000]
    #[arg(long, value_name = "MILLIONS", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) budget: Option<u32>,
    /// How long the program's own host code may run
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) program_seconds: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Backend {
    Auto,
    Gpu,
    Emulator,
}

#[derive(Args)]
pub(crate) struct OneFile {
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) shared: Shared,
}

#[derive(Args)]
pub(crate) struct Optimize {
    pub(crate) file: PathBuf,
    /// The session folder [default: warpsmith-out/KERNEL]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// An OpenAI-compatible endpoint; its key comes from OPENAI_API_KEY
    #[arg(long, value_name = "URL", env = "OPENAI_BASE_URL", hide_env_values = true)]
    pub(crate) endpoint: Option<String>,
    /// The model to ask [default: the endpoint's only one]
    #[arg(long, value_name = "NAME")]
    pub(crate) model: Option<String>,
    /// Use only the model's proposals
    #[arg(long)]
    pub(crate) no_builtin: bool,
    /// How many proposals to judge; tuning variants are not counted
    #[arg(long, value_name = "N", default_value = "12", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) max_candidates: u32,
    /// Stop after this many replies in a row with no gain
    #[arg(long, value_name = "N", default_value = "8", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) patience: u32,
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
}

#[derive(Args)]
pub(crate) struct MockLlm {
    /// A file that holds one reply, or a folder of them, taken in order of name. Repeat it for more
    #[arg(long, value_name = "PATH", required = true)]
    pub(crate) script: Vec<PathBuf>,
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
