//! Launches that were sampled once, and can then be priced for any card.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpsmith_bench::{Estimate, GpuModel, L2, Profile};
use warpsmith_emulator::Launch;
use warpsmith_workload::{Compiler, Flags, Resources, Toolchain};

use crate::Result;

/// One PTX serves all the cards, and ptxas gives each its own registers.
pub(crate) const PTX_ARCH: u32 = 80;
const CARD_ARCHS: [u32; 3] = [80, 86, 90];
pub(crate) const INSTRUCTION_LIMIT: u64 = 300_000_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Profiled {
    pub(crate) name: String,
    pub(crate) launch: Launch,
    /// By architecture.
    resources: BTreeMap<u32, Resources>,
    profile: Profile,
}

/// One launch on one card.
pub(crate) struct Compared {
    pub(crate) card: &'static str,
    pub(crate) program: String,
    pub(crate) name: String,
    /// Equal for versions of one kernel.
    pub(crate) family: String,
    pub(crate) measured_us: f64,
    pub(crate) estimate: Estimate,
    pub(crate) l1_hit_share: f64,
}

impl Profiled {
    pub(crate) fn new(
        name: &str,
        launch: Launch,
        profile: Profile,
        (ptx, symbol): (&str, &str),
        flags: &Flags,
    ) -> Result<Self> {
        let mut resources = BTreeMap::new();
        for arch in CARD_ARCHS {
            let compiler = Compiler::new(Toolchain::find()?, arch, flags.clone())?;
            resources.insert(arch, compiler.resources(ptx, symbol)?);
        }
        Ok(Self { name: name.to_owned(), launch, resources, profile })
    }

    pub(crate) fn l1_hit_share(&self, gpu: &GpuModel) -> f64 {
        self.profile.l1_hit_share(gpu, &self.launch, self.resources[&gpu.arch])
    }

    pub(crate) fn estimate(&self, gpu: &GpuModel) -> Estimate {
        Estimate::of(gpu, &self.launch, self.resources[&gpu.arch], &self.profile, L2::Flushed)
    }
}

fn path(data: &Path, program: &str) -> PathBuf {
    data.join("profiles").join(format!("{program}.json"))
}

pub(crate) fn save(data: &Path, program: &str, launches: &[Profiled]) -> Result<()> {
    fs::create_dir_all(data.join("profiles"))?;
    Ok(fs::write(path(data, program), serde_json::to_vec(launches)?)?)
}

/// Empty for a program that could not be run.
pub(crate) fn load(data: &Path, program: &str) -> Result<Vec<Profiled>> {
    let Ok(bytes) = fs::read(path(data, program)) else { return Ok(Vec::new()) };
    Ok(serde_json::from_slice(&bytes)?)
}
