//! What a launch does, whatever GPU runs it, from a sample of its blocks.

mod blocks;
mod footprint;
mod pointer_jumping;
mod sampling;

use serde::{Deserialize, Serialize};
use warpsmith_emulator::{
    BlockRecord, Counters, Kernel, Launch, Module, Options, Outcome, Region, Step, Traffic,
};

use warpsmith_workload::LaunchRecord;

use crate::Reason;
use crate::case::{Build, Call, Inputs};
use crate::plan::LaunchPlan;
pub(crate) use blocks::{block_count, corner_and_spread_blocks};
pub(crate) use footprint::Footprint;
use sampling::{Memory, Sample, has_lone_warps};
pub(crate) use sampling::{affordable_blocks, is_thinned};

/// However small the budget for whole launches, a sample of blocks may take this many instructions.
pub(crate) const LEAST_SAMPLE_LIMIT: u64 = 50_000_000;
const MOST_RUN_FOR_THE_NEXT: u64 = 10_000_000;
/// Of a launch that runs whole.
const WATCHED_BLOCKS: u64 = 32;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Profile {
    pub(crate) counters: Counters,
    pub(crate) steps: Vec<Step>,
    /// For each step, what a typical block does there.
    pub(crate) work: Vec<Work>,
    /// How many typical blocks do the launch's work. Blocks that end at once hardly count.
    pub(crate) busy_blocks: f64,
    /// The longest block over a typical one.
    pub(crate) longest_block: f64,
    /// By region.
    pub(crate) read: Vec<Footprint>,
    pub(crate) written: Vec<Footprint>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) executions: f64,
    /// By the warp that has most.
    pub(crate) most_executions: f64,
    pub(crate) traffic: Option<Box<Traffic>>,
}

/// One for each launch. `limit` bounds the warp instructions of each run of a few blocks.
pub(crate) fn profiles(
    build: &Build,
    plan: &LaunchPlan,
    inputs: &Inputs,
    limit: u64,
) -> Result<Vec<Profile>, Reason> {
    let (mut inputs, mut all) = (plan.with_scratch(inputs, false)?, Vec::new());
    for call in plan.calls() {
        let profile = profile(build, call, &inputs, limit)?;
        let is_last = all.len() + 1 == plan.steps.len();
        // After a launch that is too large to run, the next finds the memory as it was.
        if !is_last && profile.counters.warp_instructions <= MOST_RUN_FOR_THE_NEXT {
            let options = Options { instruction_limit: Some(limit), ..Options::default() };
            let outputs = build.run(&call.clone().into(), &inputs, &options)?.outputs;
            inputs.buffers.iter_mut().zip(outputs).for_each(|(buffer, bytes)| buffer.bytes = bytes);
        }
        all.push(profile);
    }
    Ok(all)
}

fn profile(build: &Build, call: &Call, inputs: &Inputs, limit: u64) -> Result<Profile, Reason> {
    let inputs = &in_whole_words(inputs);
    let mut memory = inputs.copy_for(call)?;
    let kernel = build.kernel(&call.symbol)?;
    let has_lone_warps = has_lone_warps(&build.module, kernel, &call.launch);
    let sample = Sample::take(&call.launch, has_lone_warps, limit, |options, state| {
        if state == Memory::AsAtLaunch {
            memory.clear();
            memory = inputs.copy_for(call)?;
        }
        build.run_in(&mut memory, call, inputs, options)
    })?;
    let sizes = inputs.buffers.iter().map(|buffer| buffer.bytes.len()).collect();
    Ok(Profile::of(build.module.steps(kernel), &call.launch, sizes, sample))
}

/// The emulator copies a buffer with a partial word for each run, and a sample takes over a hundred runs.
fn in_whole_words(inputs: &Inputs) -> Inputs {
    let mut padded = inputs.clone();
    for buffer in padded.buffers.iter_mut().filter(|it| it.variable.is_none()) {
        let padding = &[0; 3][..buffer.bytes.len().wrapping_neg() % 4];
        if !padding.is_empty() {
            buffer.bytes = [&buffer.bytes[..], padding].concat().into();
        }
    }
    padded
}

/// For [`Profile::of_whole`].
pub(crate) fn blocks_to_watch(launch: &Launch) -> Vec<[u32; 3]> {
    let mut watched = blocks::spread_blocks(launch, WATCHED_BLOCKS);
    watched.extend(
        watched
            .get(watched.len() / 2)
            .map_or(Vec::new(), |&middle| blocks::neighbours(launch, middle)),
    );
    watched
}

impl Profile {
    /// Samples a launch with no copy of its memory, which is left in no defined state. Some blocks
    /// start twice, so this suits kernels whose addresses do not depend on what they write.
    pub fn in_place(
        module: &Module,
        kernel: &Kernel,
        launch: &Launch,
        memory: &mut [Region<'_>],
        limit: u64,
    ) -> Result<Self, Reason> {
        let run = |options: &Options, _| {
            Ok(warpsmith_emulator::run(module, kernel, launch, memory, options))
        };
        let sample = Sample::take(launch, has_lone_warps(module, kernel, launch), limit, run)?;
        let sizes = memory.iter().map(|region| region.bytes.len()).collect();
        Ok(Self::of(module.steps(kernel), launch, sizes, sample))
    }

    /// Of a recorded launch, over the memory that it found.
    #[doc(hidden)]
    pub fn of_recorded(
        build: &Build,
        record: &LaunchRecord,
        memory: &warpsmith_workload::Sample,
        limit: u64,
    ) -> Result<Self, Reason> {
        let call = Call::from(record);
        profile(build, &call, &Inputs::named(&call, memory, &[]), limit)
    }

    /// From the `outcome` of all blocks, over regions of `sizes` bytes.
    pub(crate) fn of_whole(
        steps: Vec<Step>,
        launch: &Launch,
        sizes: Vec<usize>,
        outcome: &Outcome,
    ) -> Self {
        let weight = block_count(launch) as f64 / outcome.records.len() as f64;
        let records = outcome.records.iter().map(|record| (record.clone(), weight)).collect();
        Self::of(steps, launch, sizes, Sample { records, counters: outcome.counters })
    }

    fn of(steps: Vec<Step>, launch: &Launch, sizes: Vec<usize>, sample: Sample) -> Self {
        let Sample { records, counters } = sample;
        let total = |of: &dyn Fn(&BlockRecord) -> f64| -> f64 {
            records.iter().map(|(record, weight)| weight * of(record)).sum()
        };
        let length = |record: &BlockRecord| record.most_executions.iter().sum::<u64>() as f64;
        // An SM spends its time on blocks in proportion to their length.
        let typical_length = total(&|record| length(record).powi(2)) / total(&length).max(1.0);
        let busy_blocks = (total(&length) / typical_length.max(1.0)).max(1.0);
        let longest = records.iter().map(|(record, _)| length(record)).fold(0.0, f64::max);

        let mut work = vec![Work::default(); steps.len()];
        for (record, weight) in &records {
            let share = weight / busy_blocks;
            for (at, work) in work.iter_mut().enumerate() {
                work.executions += share * record.executions[at] as f64;
                work.most_executions += share * record.most_executions[at] as f64;
            }
            for (at, traffic) in &record.traffic {
                work[*at].traffic.get_or_insert_default().absorb(traffic, share);
            }
        }
        let regions = records.iter().map(|(record, _)| record.read.len()).max().unwrap_or(0);
        let footprints = |sectors: fn(&BlockRecord) -> &[Vec<u32>]| {
            let of_region = |region: usize| {
                let blocks = records
                    .iter()
                    .map(|(record, weight)| (record.index, &sectors(record)[region][..], *weight));
                Footprint::of(&blocks.collect::<Vec<_>>(), launch.grid, sizes.get(region).copied())
            };
            (0..regions).map(of_region).collect()
        };
        let mut profile = Self {
            counters,
            steps,
            work,
            busy_blocks,
            longest_block: (longest / typical_length.max(1.0)).max(1.0),
            read: footprints(|record| &record.read),
            written: footprints(|record| &record.written),
        };
        profile.shorten_pointer_jumping();
        profile
    }
}
