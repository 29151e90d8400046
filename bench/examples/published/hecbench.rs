//! The first launch of each kernel of HeCBench's programs, as FLOPBench timed it under Nsight Compute.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use warpsmith_bench::{BudgetedExecutor, Build, GpuModel, Profile};
use warpsmith_emulator::{Environment, Kernel, Launch, Module, Region};
use warpsmith_workload::{
    Capture, Compiler, Executor, Flags, KernelName, ProgramOutput, Toolchain, is_from_a_library,
    stable_name,
};

use crate::Result;
use crate::profiled::{self, Compared, INSTRUCTION_LIMIT, PTX_ARCH, Profiled};
use crate::score::quantiles;

const PROGRAMS: &str = include_str!("../../../benchmarks/cost-model/programs.txt");
/// FLOPBench's name, ours, and the base clock to which Nsight Compute holds the card.
const CARDS: [(&str, &str, u32); 3] =
    [("H100", "h100", 1590), ("A100", "a100-40gb", 1095), ("3080", "rtx3080", 1440)];
/// For the launches that make a later kernel's data.
const BUDGET: u64 = 100_000_000;
const HOST_TIME_LIMIT: Duration = Duration::from_secs(40);

#[derive(Deserialize)]
struct Timing {
    source: String,
    device: String,
    kernel_symbol: String,
    block_size: String,
    grid_size: String,
    exe_args: String,
    bytes_total: Option<f64>,
    xtime_ns: f64,
}

#[derive(Deserialize)]
struct NsightCounters {
    source: String,
    device: String,
    #[serde(rename = "Kernel Name")]
    symbol: String,
    thread_inst_per_thread: Option<f64>,
    gld_bytes_per_sector: Option<f64>,
    regs_per_thread: Option<f64>,
    l1_global_ld_hit_pct: Option<f64>,
}

/// Runs a program until each wanted kernel has been launched.
struct UntilLaunched {
    wanted: BTreeSet<String>,
    executor: BudgetedExecutor,
}

impl Executor for UntilLaunched {
    fn execute(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        environment: &Arc<Environment>,
    ) -> bool {
        self.wanted.remove(&stable_name(&kernel.symbol));
        !self.is_done() && self.executor.execute(module, kernel, launch, memory, environment)
    }

    fn is_done(&self) -> bool {
        self.wanted.is_empty()
    }
}

fn rows<T: for<'a> Deserialize<'a>>(file: &Path) -> Result<Vec<T>> {
    Ok(csv::Reader::from_path(file)?.deserialize().collect::<csv::Result<_>>()?)
}

fn timings(data: &Path) -> Result<Vec<Timing>> {
    let mut all: Vec<Timing> = rows(&data.join("kernel-performance.csv"))?;
    all.retain(|it| {
        CARDS.iter().any(|card| card.0 == it.device) && !is_from_a_library(&it.kernel_symbol)
    });
    Ok(all)
}

/// A `.cu` file of the program in `folder`, with what its Makefile says.
fn main_file(folder: &Path) -> Result<(std::path::PathBuf, Flags)> {
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().map(|it| it.path()).collect();
    files.retain(|it| it.extension().is_some_and(|extension| extension == "cu"));
    files.sort_by_key(|it| (!it.ends_with("main.cu"), it.clone()));
    for file in files {
        let mut flags = Flags { working_folder: Some(folder.to_owned()), ..Flags::default() };
        if let Some(others) = flags.add_from_database(&folder.join("Makefile"), &file)? {
            flags.linked.extend(others);
            // The programs that were timed are CMake's release builds.
            flags.defines.push("NDEBUG".into());
            if !fs::read_to_string(folder.join("CMakeLists.txt"))
                .is_ok_and(|it| it.contains("fast_math"))
            {
                flags.nvcc_flags.retain(|flag| !flag.contains("fast_math"));
            }
            return Ok((file, flags));
        }
    }
    Err("its Makefile compiles no .cu file beside it".into())
}

pub(crate) fn profile(data: &Path, program: &str) -> Result<()> {
    let mut timings = timings(data)?;
    timings.retain(|it| it.source == program);
    let args = &timings.first().ok_or("no kernel of its own was timed")?.exe_args;
    // The table has NaN for no arguments.
    let args: Vec<String> =
        args.split_whitespace().filter(|&it| it != "NaN").map(str::to_owned).collect();
    let (file, flags) = main_file(&data.join("HeCBench/src").join(program))?;
    let compiler = Compiler::new(Toolchain::find()?, PTX_ARCH, flags.clone())?;
    let sources = compiler.load(&file)?;
    let executable = compiler.program(&sources)?;
    let build = Build::new(sources, executable.ptx.clone())?;

    let timed: BTreeSet<String> = timings.iter().map(|it| stable_name(&it.kernel_symbol)).collect();
    let compiled = build.module.kernels().iter().map(|kernel| stable_name(&kernel.symbol));
    let mut wanted: BTreeSet<String> = compiled.filter(|it| timed.contains(it)).collect();
    let capture = Capture {
        args: &args,
        device: GpuModel::default().device(),
        output: ProgramOutput::Hidden,
        time_limit: HOST_TIME_LIMIT,
    };
    let executor = BudgetedExecutor::new(BUDGET).sparing_repeats();
    let mut executor = UntilLaunched { wanted: wanted.clone(), executor };
    let recording = capture.run(&executable, &build.module, &mut executor)?;

    let mut launches = Vec::new();
    for sample in &recording.samples {
        let record = &recording.launches[sample.launch];
        if !wanted.remove(&stable_name(&record.symbol)) {
            continue;
        }
        match Profile::of_recorded(&build, record, sample, INSTRUCTION_LIMIT) {
            Ok(profile) => launches.push(Profiled::new(
                &record.symbol,
                record.launch.clone(),
                profile,
                (&build.ptx, &record.symbol),
                &flags,
            )?),
            Err(why) => eprintln!("{program}: {}: {why}", KernelName::of(&record.symbol).plain),
        }
        profiled::save(data, program, &launches)?;
    }
    Ok(())
}

pub(crate) fn compared(data: &Path, is_aside: bool) -> Result<Vec<Compared>> {
    let (timings, mut all) = (timings(data)?, Vec::new());
    let programs = PROGRAMS
        .lines()
        .filter_map(|line| line.strip_suffix(if is_aside { " aside" } else { " fitted" }));
    for program in programs {
        for launch in profiled::load(data, program)? {
            let spelled = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
            // A program that asks its card for a grid has another launch on each.
            let is_same = |it: &&Timing| {
                it.source == program
                    && stable_name(&it.kernel_symbol) == stable_name(&launch.name)
                    && it.grid_size == spelled(launch.launch.grid)
                    && it.block_size == spelled(launch.launch.block)
            };
            for (published, card, clock_mhz) in CARDS {
                let Some(timing) = timings.iter().filter(is_same).find(|it| it.device == published)
                else {
                    continue;
                };
                let gpu = GpuModel::named(card)?.at_clock(clock_mhz);
                all.push(Compared {
                    card,
                    program: program.to_owned(),
                    name: stable_name(&launch.name),
                    family: KernelName::of(&launch.name).parameter_types.join(", "),
                    measured_us: timing.xtime_ns / 1e3,
                    estimate: launch.estimate(&gpu),
                    l1_hit_share: launch.l1_hit_share(&gpu),
                });
            }
        }
    }
    Ok(all)
}

/// Compares the emulator's counts with Nsight Compute's, on the A100, whose PTX was run.
pub(crate) fn print_counters(data: &Path, kernels: &[Compared]) -> Result<()> {
    let (timings, counters) = (timings(data)?, rows::<NsightCounters>(&data.join("counters.csv"))?);
    let mut ratios: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for kernel in kernels.iter().filter(|it| it.card == CARDS[1].1) {
        let is_own = |source: &str, device: &str, symbol: &str| {
            source == kernel.program && device == CARDS[1].0 && stable_name(symbol) == kernel.name
        };
        let (ours, mut note) = (&kernel.estimate, |name, ours: f64, theirs: Option<f64>| {
            ratios
                .entry(name)
                .or_default()
                .extend(theirs.filter(|&it| it > 0.0 && ours > 0.0).map(|it| ours / it));
        });
        let timing = timings.iter().find(|it| is_own(&it.source, &it.device, &it.kernel_symbol));
        let large_traffic = timing.and_then(|it| it.bytes_total).filter(|&bytes| bytes > 1e8);
        note("DRAM bytes, where over 100 MB", ours.dram_bytes as f64, large_traffic);
        let Some(theirs) = counters.iter().find(|it| is_own(&it.source, &it.device, &it.symbol))
        else {
            continue;
        };
        let threads: f64 = ours.grid.iter().chain(&ours.block).map(|&it| f64::from(it)).product();
        let counted = &ours.counters;
        note(
            "instructions a thread",
            32.0 * counted.issued_instructions as f64 / threads,
            theirs.thread_inst_per_thread,
        );
        note(
            "share of loaded sectors that miss L1",
            1.0 - kernel.l1_hit_share,
            theirs.l1_global_ld_hit_pct.map(|it| 1.0 - it / 100.0),
        );
        note("registers", ours.resources.registers.into(), theirs.regs_per_thread);
        if counted.global_store_sectors * 4 <= counted.global_load_sectors {
            let sectors = counted.global_load_sectors + counted.global_store_sectors;
            note(
                "bytes a loaded sector",
                32.0 * counted.global_sectors_ideal as f64 / sectors.max(1) as f64,
                theirs.gld_bytes_per_sector,
            );
        }
    }
    println!(
        "\n| counter, ours over Nsight's | kernels | 10% | median | 90% |\n|---|--:|--:|--:|--:|"
    );
    for (name, ratios) in ratios {
        let (count, [low, median, high]) = (ratios.len(), quantiles(ratios, [0.1, 0.5, 0.9]));
        println!("| {name} | {count} | {low:.2} | {median:.2} | {high:.2} |");
    }
    Ok(())
}
