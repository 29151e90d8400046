//! How much of a run's kernel time each kernel takes.

use std::collections::BTreeMap;

use warpsmith_workload::{Compiler, LaunchRecord, Recording};

use crate::case::{Build, Call, Inputs};
use crate::profile::{LEAST_SAMPLE_LIMIT, block_count};
use crate::{Error, Estimate, GpuModel, L2, Reason, ReasonKind};

/// A launch whose blocks take more warp instructions than this stands for all in its grid.
const LONGEST_BLOCK: u64 = 4_000_000;

#[derive(Debug, Clone)]
pub struct KernelCost {
    pub symbol: String,
    /// Estimated, over all of its launches.
    pub total_us: f64,
    /// Of its costliest launch; `None` if the emulator cannot run it.
    pub estimate: Option<Estimate>,
    /// That launch's position in the recording's samples.
    pub sample: usize,
}

/// Each launched kernel, the costliest first.
pub fn kernel_costs(
    build: &Build,
    compiler: &Compiler,
    recording: &Recording,
    gpu: &GpuModel,
    budget: u64,
) -> Result<Vec<KernelCost>, Error> {
    Ok(explained_kernel_costs(build, compiler, recording, gpu, budget)?.0)
}

/// The same, with why the emulator cannot run each kernel that it cannot, by symbol.
#[doc(hidden)]
pub fn explained_kernel_costs(
    build: &Build,
    compiler: &Compiler,
    recording: &Recording,
    gpu: &GpuModel,
    budget: u64,
) -> Result<(Vec<KernelCost>, BTreeMap<String, Reason>), Error> {
    let (mut failures, mut costly) = (BTreeMap::new(), BTreeMap::new());
    let weights = weights(recording);
    let mut costs: Vec<KernelCost> = Vec::new();
    let timed =
        recording.samples.iter().enumerate().filter(|(_, it)| weights.contains_key(&it.launch));
    for (position, sample) in timed {
        let call = Call::from(&recording.launches[sample.launch]);
        let resources = build.resources(compiler, &call.symbol)?;
        let inputs = Inputs::named(&call, sample, &[]);
        let shape = (call.symbol.clone(), call.launch.grid, call.launch.block);
        let profiled = costly.get(&shape).cloned().unwrap_or_else(|| {
            build.profile(&call.clone().into(), &inputs, budget.max(LEAST_SAMPLE_LIMIT))
        });
        let is_costly = match &profiled {
            Ok(all) => {
                all[0].counters.warp_instructions / block_count(&call.launch).max(1) > LONGEST_BLOCK
            }
            Err(why) => why.kind == ReasonKind::Timeout,
        };
        if is_costly {
            costly.insert(shape, profiled.clone());
        }
        if let Err(why) = &profiled {
            failures.entry(call.symbol.clone()).or_insert_with(|| why.clone());
        }
        let is_own = |launch: &&LaunchRecord| *launch.symbol == call.symbol;
        let launches = recording.launches.iter().filter(is_own).count();
        let l2 = L2::of(gpu, launches as f64, &sample.buffers);
        let estimate = profiled
            .ok()
            .map(|profiles| Estimate::of(gpu, &call.launch, resources, &profiles[0], l2));
        let time = |estimate: &Option<Estimate>| {
            estimate.as_ref().map_or(0.0, |estimate| estimate.estimated_us)
        };
        let total_us = time(&estimate) * weights[&sample.launch] as f64;
        match costs.iter_mut().find(|cost| cost.symbol == call.symbol) {
            Some(cost) => {
                cost.total_us += total_us;
                if time(&estimate) > time(&cost.estimate) {
                    (cost.estimate, cost.sample) = (estimate, position);
                }
            }
            None => {
                costs.push(KernelCost { symbol: call.symbol, total_us, estimate, sample: position })
            }
        }
    }
    costs.sort_by(|a, b| b.total_us.total_cmp(&a.total_us));
    Ok((costs, failures))
}

/// The sampled launches that are timed: of each kernel's from one place with one block, the first, the
/// last, and the one nearest the middle.
fn timed_launches(recording: &Recording) -> Vec<usize> {
    let mut series: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for sample in &recording.samples {
        let record = &recording.launches[sample.launch];
        series
            .entry((&record.symbol, record.site, record.launch.block))
            .or_default()
            .push(sample.launch);
    }
    let ends_and_middle = |launches: &Vec<usize>| {
        let (first, last) = (launches[0], launches[launches.len() - 1]);
        let inner = launches.iter().copied().filter(|&at| at != first && at != last);
        [Some(first), inner.min_by_key(|at| at.abs_diff(first.midpoint(last))), Some(last)]
    };
    let mut timed: Vec<usize> = series.values().flat_map(ends_and_middle).flatten().collect();
    timed.sort_unstable();
    timed
}

/// For each timed launch, how many launches of its kernel are nearest to it; those with its own
/// geometry count as nearer than any without.
pub(crate) fn weights(recording: &Recording) -> BTreeMap<usize, usize> {
    let (timed, mut weights) = (timed_launches(recording), BTreeMap::new());
    for (at, record) in recording.launches.iter().enumerate() {
        let own = timed
            .iter()
            .copied()
            .filter(|&sample| recording.launches[sample].symbol == record.symbol);
        let distance = |&sample: &usize| {
            (recording.launches[sample].launch.grid != record.launch.grid, sample.abs_diff(at))
        };
        if let Some(nearest) = own.min_by_key(distance) {
            *weights.entry(nearest).or_default() += 1;
        }
    }
    weights
}
