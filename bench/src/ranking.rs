//! How much of a run's kernel time each kernel takes.

use std::collections::BTreeMap;

use warpsmith_workload::{Compiler, KernelName, LaunchRecord, Recording};

use crate::case::{Build, Call, Inputs};
use crate::profile::LEAST_SAMPLE_LIMIT;
use crate::{Error, Estimate, GpuModel, L2};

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
    let weights = weights(recording);
    let mut costs: Vec<KernelCost> = Vec::new();
    for (position, sample) in recording.samples.iter().enumerate() {
        let call = Call::from(&recording.launches[sample.launch]);
        let resources = build.resources(compiler, &call.symbol)?;
        let profiled = build.profile(
            &call,
            &Inputs::named(&call, sample, &[]),
            budget.max(LEAST_SAMPLE_LIMIT),
        );
        let profiled = profiled.inspect_err(|why| {
            tracing::info!("no estimate for {}: {why}", KernelName::of(&call.symbol).plain)
        });
        let is_own = |launch: &&LaunchRecord| *launch.symbol == call.symbol;
        let launches = recording.launches.iter().filter(is_own).count();
        let l2 = L2::of(gpu, launches as f64, &sample.buffers);
        let estimate =
            profiled.ok().map(|profile| Estimate::of(gpu, &call.launch, resources, &profile, l2));
        let time = |estimate: &Option<Estimate>| {
            estimate.as_ref().map_or(0.0, |estimate| estimate.estimated_us)
        };
        let total_us = time(&estimate) * weights.get(&sample.launch).copied().unwrap_or(0) as f64;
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
    Ok(costs)
}

/// For each sampled launch, how many launches of its kernel are nearest to it; those with its own
/// geometry count as nearer than any without.
pub(crate) fn weights(recording: &Recording) -> BTreeMap<usize, usize> {
    let mut weights = BTreeMap::new();
    for (at, record) in recording.launches.iter().enumerate() {
        let sampled = recording.samples.iter().map(|sample| sample.launch);
        let own = sampled.filter(|&sample| recording.launches[sample].symbol == record.symbol);
        let distance = |&sample: &usize| {
            (recording.launches[sample].launch.grid != record.launch.grid, sample.abs_diff(at))
        };
        if let Some(nearest) = own.min_by_key(distance) {
            *weights.entry(nearest).or_default() += 1;
        }
    }
    weights
}
