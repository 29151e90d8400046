//! Runs few blocks of a launch, and weighs them so that they stand for all.
//!
//! Many blocks get a short trial. Those that end within it are known exactly, and so is the share of
//! those that do not, as in a triangular grid. Only a few of the long ones then run to their end.

use std::cell::Cell;

use warpsmith_emulator::{
    BlockRecord, Counters, FaultKind, Kernel, Launch, Module, Options, Outcome, StepKind,
};

use super::blocks::{block_count, neighbours, spread_blocks};
use crate::Reason;
use crate::case::stopped;

const TRIED_BLOCKS: u64 = 128;
/// If one in this many of them is tried first, and none of those ends, the rest are taken to be long too.
const FIRST_TRIED_ONE_IN: usize = 4;
/// Tried for the share of long blocks alone, where the others end at once.
const COUNTED_BLOCKS: u64 = 2048;
/// From this share of long blocks on, a closer count would change little.
const NEARLY_ALL: f64 = 0.9;
const TRIAL_INSTRUCTIONS: u64 = 16_000;
/// About how many warp instructions a sample of blocks runs.
const SAMPLE_INSTRUCTIONS: u64 = 2_000_000;
/// For an estimate, long blocks that are alike need fewer.
const ALIKE_INSTRUCTIONS: u64 = SAMPLE_INSTRUCTIONS / 4;
/// How many times as many they may run if they are not.
const UNEVEN_FACTOR: u64 = 8;
/// Of a block longer than this, one warp stands for all, if they never meet.
const LONGEST_WHOLE_BLOCK: u64 = 2 * SAMPLE_INSTRUCTIONS;
const FEWEST_BLOCKS: u64 = 4;
const MOST_BLOCKS: u64 = 1024;

pub(super) struct Sample {
    /// Each with the number of blocks that it stands for.
    pub(super) records: Vec<(BlockRecord, f64)>,
    /// Of the whole launch.
    pub(super) counters: Counters,
}

/// What a run of some blocks must start from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Memory {
    AsLeft,
    AsAtLaunch,
}

/// Blocks that ran to their end, with their counters' sum.
#[derive(Default)]
struct Finished {
    records: Vec<BlockRecord>,
    counters: Counters,
}

impl Sample {
    pub(super) fn take(
        launch: &Launch,
        has_lone_warps: bool,
        limit: u64,
        mut run: impl FnMut(&Options, Memory) -> Result<Outcome, Reason>,
    ) -> Result<Self, Reason> {
        let is_thin = Cell::new(false);
        let mut run = |blocks: &[[u32; 3]], limit: u64, memory: Memory| {
            let options = Options {
                only_first_warp: is_thin.get(),
                blocks: Some(blocks.to_vec()),
                watched: blocks.to_vec(),
                count: true,
                instruction_limit: Some(limit),
                ..Options::default()
            };
            run(&options, memory)
        };
        let tried = spread_blocks(launch, TRIED_BLOCKS);
        let (mut short, mut long) = (Finished::default(), Vec::new());
        if tried.is_empty() {
            short.add(run(&[], limit, Memory::AsLeft)?)?;
        }
        let mut order = Vec::from_iter(0..tried.len());
        order.sort_by_key(|at| at % FIRST_TRIED_ONE_IN != 0);
        let enough_long = TRIED_BLOCKS as usize / FIRST_TRIED_ONE_IN;
        for block in order.into_iter().map(|at| tried[at]) {
            let are_all_long = short.records.is_empty() && long.len() >= enough_long;
            let outcome = match are_all_long {
                true => None,
                false => Some(run(&[block], TRIAL_INSTRUCTIONS, Memory::AsLeft)?),
            };
            match outcome.filter(|it| !has_timed_out(it)) {
                Some(outcome) => short.add(outcome)?,
                None => long.push(block),
            }
        }
        long.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
        short.records.sort_by_key(|record| [2, 1, 0].map(|axis| record.index[axis]));
        let mut long_share = long.len() as f64 / tried.len().max(1) as f64;
        let longest_short =
            short.records.iter().map(instructions).max().filter(|_| !long.is_empty());
        // A block must count as long here exactly if it did in its trial.
        let enough = longest_short.map(|it| (2 * it + 1).min(TRIAL_INSTRUCTIONS));
        if let Some(enough) = enough.filter(|_| long_share < NEARLY_ALL) {
            let counted = spread_blocks(
                launch,
                COUNTED_BLOCKS.min(UNEVEN_FACTOR * SAMPLE_INSTRUCTIONS / enough),
            );
            if counted.len() > tried.len() {
                let mut count = 0;
                for (at, &block) in counted.iter().enumerate() {
                    let memory = if at == 0 { Memory::AsAtLaunch } else { Memory::AsLeft };
                    count += usize::from(has_timed_out(&run(&[block], enough, memory)?));
                }
                long_share = (count + long.len()) as f64 / (counted.len() + tried.len()) as f64;
            }
        }
        let blocks = block_count(launch) as f64;
        let weight = blocks * (1.0 - long_share) / short.records.len().max(1) as f64;
        let short_blocks: Vec<_> = short.records.iter().map(|record| record.index).collect();
        // Neighbours show what blocks share.
        let middle = long.get(long.len() / 2).copied().or_else(|| short.busy_block());
        let mut cluster =
            middle.map_or(Vec::new(), |middle| [vec![middle], neighbours(launch, middle)].concat());
        cluster.retain(|block| !short_blocks.contains(block));
        let mut sample = short.weighed(|_| weight);
        if cluster.is_empty() {
            return Ok(sample);
        }

        let mut finished = Finished::default();
        let memory = if long.is_empty() { Memory::AsLeft } else { Memory::AsAtLaunch };
        if has_lone_warps && !long.is_empty() {
            let warps = launch.block.iter().product::<u32>().div_ceil(32);
            is_thin.set(true);
            let trial = run(&cluster[..1], 2 * LONGEST_WHOLE_BLOCK / u64::from(warps), memory)?;
            is_thin.set(has_timed_out(&trial));
        }
        let most = if has_lone_warps && !is_thin.get() {
            LONGEST_WHOLE_BLOCK * cluster.len() as u64
        } else {
            limit
        };
        let mut outcome = run(&cluster, most.min(limit), memory)?;
        if has_lone_warps && !is_thin.get() && has_timed_out(&outcome) {
            is_thin.set(true);
            outcome = run(&cluster, limit, Memory::AsAtLaunch)?;
        }
        finished.add(outcome)?;
        // Blocks far apart may differ where neighbours do not, and then more are chosen.
        let mut chosen = Vec::new();
        for _ in 0..2 {
            chosen = choose(&long, &finished.records, limit);
            let is_new = |block: &[u32; 3]| finished.records.iter().all(|it| it.index != *block);
            let rest: Vec<_> = chosen.iter().copied().filter(is_new).collect();
            for some in rest.chunks(FEWEST_BLOCKS as usize) {
                finished.add(run(some, limit, Memory::AsLeft)?)?;
            }
        }
        let weight = blocks * long_share / chosen.len().max(1) as f64;
        if is_thin.get() {
            finished.widen(launch.block.iter().product::<u32>().div_ceil(32));
        }
        let more = finished.weighed(|block| if chosen.contains(&block) { weight } else { 0.0 });
        sample.records.extend(more.records);
        sample.counters += more.counters;
        Ok(sample)
    }
}

/// The `long` blocks to run, given how those went that have.
fn choose(long: &[[u32; 3]], finished: &[BlockRecord], limit: u64) -> Vec<[u32; 3]> {
    let is_long = |record: &&BlockRecord| long.contains(&record.index);
    let lengths = finished.iter().filter(is_long).map(instructions);
    let (least, most) = (lengths.clone().min().unwrap_or(1), lengths.max().unwrap_or(1).max(1));
    let are_alike = 20 * least >= 19 * most;
    let budget = if are_alike { ALIKE_INSTRUCTIONS } else { SAMPLE_INSTRUCTIONS * UNEVEN_FACTOR };
    let effort = finished.iter().filter(is_long).map(effort).max().unwrap_or(1).max(1);
    let is_very_uneven = 4 * least < 3 * most && most <= 2 * LONGEST_WHOLE_BLOCK;
    let fewest = if is_very_uneven { 9 } else { 3 };
    // An odd count takes in the middle block, which has run.
    let count = ((budget.min(limit) / effort).max(fewest) as usize | 1).min(long.len());
    (0..count).map(|stratum| long[(2 * stratum + 1) * long.len() / (2 * count)]).collect()
}

fn has_timed_out(outcome: &Outcome) -> bool {
    outcome.faults.last().is_some_and(|fault| fault.kind == FaultKind::Timeout)
}

fn instructions(record: &BlockRecord) -> u64 {
    record.executions.iter().sum()
}

/// What it takes to run and count a block. Each line of memory in a request is as much work as two instructions.
fn effort(record: &BlockRecord) -> u64 {
    let lines: f64 = record.traffic.iter().map(|(_, traffic)| traffic.lines).sum();
    instructions(record) + 2 * lines as u64
}

impl Finished {
    fn add(&mut self, outcome: Outcome) -> Result<(), Reason> {
        stopped(&outcome).map_or(Ok(()), Err)?;
        self.counters += outcome.counters;
        self.records.extend(outcome.records);
        Ok(())
    }

    /// Takes each block's other warps to do what its first did.
    fn widen(&mut self, warps: u32) {
        self.counters = self.counters.scaled(warps.into());
        for record in &mut self.records {
            record.executions.iter_mut().for_each(|count| *count *= u64::from(warps));
            for (_, traffic) in &mut record.traffic {
                traffic.absorb(&traffic.clone(), f64::from(warps - 1));
            }
        }
    }

    /// The middle one of those that do most.
    fn busy_block(&self) -> Option<[u32; 3]> {
        let most = self.records.iter().map(instructions).max()?;
        let busy: Vec<_> =
            self.records.iter().filter(|record| 2 * instructions(record) >= most).collect();
        Some(busy[busy.len() / 2].index)
    }

    fn weighed(self, weight: impl Fn([u32; 3]) -> f64) -> Sample {
        let ran: u64 = self.records.iter().map(instructions).sum();
        let weighed = |record: BlockRecord| {
            let weight = weight(record.index);
            (record, weight)
        };
        let records: Vec<_> = self.records.into_iter().map(weighed).collect();
        let whole: f64 =
            records.iter().map(|(record, weight)| weight * instructions(record) as f64).sum();
        Sample { records, counters: self.counters.scaled(whole / ran.max(1) as f64) }
    }
}

/// Whether a block has several warps, which never meet.
pub(super) fn has_lone_warps(module: &Module, kernel: &Kernel, launch: &Launch) -> bool {
    launch.block.iter().map(|&size| u64::from(size)).product::<u64>() > 32
        && kernel.static_shared_bytes == 0
        && launch.dynamic_shared_bytes == 0
        && module.steps(kernel).iter().all(|step| !matches!(step.kind, StepKind::Barrier))
}

/// Whether a sample of a launch that takes `instructions` should run one warp of each block.
pub(crate) fn is_thinned(
    module: &Module,
    kernel: &Kernel,
    launch: &Launch,
    instructions: u64,
) -> bool {
    instructions / block_count(launch).max(1) > LONGEST_WHOLE_BLOCK
        && has_lone_warps(module, kernel, launch)
}

/// How many blocks take about a sample's instructions, in a launch that takes `instructions`.
pub(crate) fn affordable_blocks(launch: &Launch, instructions: u64) -> u64 {
    let total = block_count(launch);
    let affordable = SAMPLE_INSTRUCTIONS / (instructions / total.max(1)).max(1);
    affordable.clamp(FEWEST_BLOCKS, MOST_BLOCKS).min(total)
}
