//! A seeded draw from the tuning runs of benchmark_hub's dedispersion kernel.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use serde::Deserialize;
use warpsmith_bench::{GpuModel, Profile};
use warpsmith_emulator::{Launch, Module, Region};
use warpsmith_workload::{Compiler, Flags, Toolchain};

use crate::Result;
use crate::profiled::{self, Compared, INSTRUCTION_LIMIT, PTX_ARCH, Profiled};

const NAME: &str = "dedispersion";
const SYMBOL: &str = "dedispersion_kernel";
const CARDS: [(&str, &str); 3] = [("A100", "a100-40gb"), ("A4000", "a4000"), ("A6000", "a6000")];
/// Every other one is set aside.
const DRAWN: usize = 64;
const SAMPLES: u32 = 25_000;
const MEASURES: u32 = 2048;
const CHANNELS: usize = 1536;
const LARGEST_SHIFT: usize = 650;

#[derive(Deserialize)]
struct Tuning {
    tune_params_keys: Vec<String>,
    /// By the values of those keys, joined with commas.
    cache: BTreeMap<String, Run>,
}

#[derive(Deserialize)]
struct Run {
    /// In milliseconds.
    time: f64,
}

fn tuning(data: &Path, card: &str) -> Result<Tuning> {
    Ok(serde_json::from_slice(&fs::read(data.join(NAME).join(format!("{card}.json")))?)?)
}

/// The delay of each channel, in samples for each unit of dispersion, at the tuning run's frequencies.
fn shifts() -> Vec<u8> {
    let mhz = |channel: usize| 1425.0 + 0.195_312_5 * channel as f64;
    let shift =
        |channel| 4148.808 * (mhz(channel).powi(-2) - mhz(CHANNELS - 1).powi(-2)) / 40.96e-6;
    (0..CHANNELS).flat_map(|channel| (shift(channel) as f32).to_le_bytes()).collect()
}

pub(crate) fn profile(data: &Path) -> Result<()> {
    let tuning = tuning(data, CARDS[0].0)?;
    let mut configurations: Vec<&String> = tuning.cache.keys().collect();
    configurations.shuffle(&mut SmallRng::seed_from_u64(14));
    let mut buffers = [
        vec![1; CHANNELS * (SAMPLES as usize + LARGEST_SHIFT)],
        vec![0; 4 * (SAMPLES * MEASURES) as usize],
        shifts(),
    ];
    let address = |position: usize| (position as u64 + 1) << 32;
    let mut launches = Vec::new();
    for configuration in &configurations[..DRAWN] {
        let values: Vec<u32> =
            configuration.split(',').map(str::parse).collect::<std::result::Result<_, _>>()?;
        // The tuner makes the unrolling factor a constant, and drops the pragma where it is 0.
        let source = fs::read_to_string(data.join(NAME).join("dedispersion.cu"))?;
        let file = data.join(NAME).join("tuned.cu");
        fs::write(&file, source.replace("#pragma unroll loop_unroll_factor_channel", ""))?;
        let defines = tuning
            .tune_params_keys
            .iter()
            .zip(&values)
            .map(|(key, value)| format!("{key}={value}"));
        let flags = Flags { defines: defines.collect(), ..Flags::default() };
        let compiler = Compiler::new(Toolchain::find()?, PTX_ARCH, flags.clone())?;
        let ptx = compiler.ptx(&compiler.load(&file)?)?;
        let module = Module::parse(&ptx)?;

        // The runs took the grid from the block alone, so with larger tiles most blocks end at once.
        let launch = Launch {
            grid: [SAMPLES.div_ceil(values[0]), MEASURES.div_ceil(values[1]), 1],
            block: [values[0], values[1], 1],
            dynamic_shared_bytes: 0,
            args: (0..buffers.len()).map(|at| address(at).to_le_bytes().to_vec()).collect(),
        };
        let region =
            |(at, bytes)| Region { address: address(at), bytes, name: String::new(), symbol: None };
        let mut memory: Vec<Region<'_>> =
            buffers.iter_mut().map(Vec::as_mut_slice).enumerate().map(region).collect();
        let kernel = module.kernel(SYMBOL).ok_or("the kernel is missing")?;
        let profile = Profile::in_place(&module, kernel, &launch, &mut memory, INSTRUCTION_LIMIT)
            .map_err(|why| why.to_string())?;
        launches.push(Profiled::new(configuration, launch, profile, (&ptx, SYMBOL), &flags)?);
    }
    profiled::save(data, NAME, &launches)
}

pub(crate) fn compared(data: &Path, is_aside: bool) -> Result<Vec<Compared>> {
    let (launches, mut all) = (profiled::load(data, NAME)?, Vec::new());
    for (published, card) in CARDS {
        let (tuning, gpu) = (tuning(data, published)?, GpuModel::named(card)?);
        for launch in launches.iter().skip(usize::from(is_aside)).step_by(2) {
            all.push(Compared {
                card,
                program: NAME.to_owned(),
                name: launch.name.clone(),
                family: NAME.to_owned(),
                measured_us: 1e3 * tuning.cache[&launch.name].time,
                estimate: launch.estimate(&gpu),
                l1_hit_share: launch.l1_hit_share(&gpu),
            });
        }
    }
    Ok(all)
}
