//! The counters of a whole launch, from a sample of its blocks.

use warpsmith_emulator::{Counters, Launch, Options, Outcome};

use crate::Reason;
use crate::case::{Build, Call, Inputs, stopped};

/// About how many warp instructions a sample runs.
const SAMPLE_INSTRUCTIONS: u64 = 2_000_000;
/// However small the budget for whole launches, a sample of blocks may take this many instructions.
pub(crate) const LEAST_SAMPLE_LIMIT: u64 = 50_000_000;
const FEWEST_BLOCKS: u64 = 4;
const MOST_BLOCKS: u64 = 1024;

#[derive(Debug, Clone)]
pub(crate) struct Profile {
    pub(crate) counters: Counters,
    /// The size of the buffers that the launch reads, and of those that it writes.
    pub(crate) read_bytes: u64,
    pub(crate) written_bytes: u64,
    /// How many blocks make a sample.
    pub(crate) sample_size: u64,
}

pub(crate) fn block_count(launch: &Launch) -> u64 {
    launch.grid.iter().map(|&size| u64::from(size)).product()
}

/// `limit` bounds the warp instructions of the sample.
pub(crate) fn profile(
    build: &Build,
    call: &Call,
    inputs: &Inputs,
    limit: u64,
) -> Result<Profile, Reason> {
    let run = |count: u64| -> Result<(Outcome, u64), Reason> {
        let blocks = spread_blocks(&call.launch, count);
        let count = blocks.len() as u64;
        let options = Options {
            blocks: Some(blocks),
            count: true,
            instruction_limit: Some(limit),
            ..Options::default()
        };
        let outcome = build.run_in(&mut inputs.copy_for(call)?, call, inputs, &options)?;
        stopped(&outcome).map_or(Ok((outcome, count)), Err)
    };
    let (mut outcome, mut count) = run(FEWEST_BLOCKS)?;
    let affordable =
        (SAMPLE_INSTRUCTIONS * count / outcome.warp_instructions.max(1)).min(MOST_BLOCKS);
    if affordable > 2 * count && count < block_count(&call.launch) {
        (outcome, count) = run(affordable)?;
    }
    let sizes = inputs.buffers.iter().map(|buffer| buffer.bytes.len());
    Ok(Profile::scaled(&outcome, sizes, &call.launch, count))
}

impl Profile {
    /// From the `outcome` of `sample_size` blocks, over regions of `sizes` bytes.
    pub(crate) fn scaled(
        outcome: &Outcome,
        sizes: impl Iterator<Item = usize>,
        launch: &Launch,
        sample_size: u64,
    ) -> Self {
        let counters = outcome.counters.scaled(block_count(launch) as f64 / sample_size as f64);
        let mut profile = Self { counters, read_bytes: 0, written_bytes: 0, sample_size };
        for (region, size) in outcome.regions.iter().zip(sizes) {
            profile.read_bytes += u64::from(region.loaded.any()) * size as u64;
            profile.written_bytes += u64::from(region.stored.any()) * size as u64;
        }
        profile
    }
}

/// About `count` blocks, evenly through the grid; all of them if it has no more.
fn spread_blocks(launch: &Launch, count: u64) -> Vec<[u32; 3]> {
    let total = block_count(launch);
    let count = count.min(total);
    let [width, height, _] = launch.grid.map(u64::from);
    let pick = |stratum: u64| {
        // A fixed offset in each stratum would always pick the same column.
        let offset = (0.5 + stratum as f64 * 0.618_033_988_75).fract();
        let bound =
            |stratum: u64| (u128::from(total) * u128::from(stratum) / u128::from(count)) as u64;
        let index = bound(stratum) + ((bound(stratum + 1) - bound(stratum)) as f64 * offset) as u64;
        [index % width, index / width % height, index / width / height].map(|part| part as u32)
    };
    (0..count).map(pick).collect()
}

/// The corners of the grid, where edges go wrong, and `count` blocks between.
pub(crate) fn corner_and_spread_blocks(launch: &Launch, count: u64) -> Vec<[u32; 3]> {
    let corner = |number: usize| {
        std::array::from_fn(|axis| {
            if number >> axis & 1 == 1 { launch.grid[axis].saturating_sub(1) } else { 0 }
        })
    };
    let mut blocks: Vec<[u32; 3]> =
        (0..8).map(corner).chain(spread_blocks(launch, count)).collect();
    blocks.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
    blocks.dedup();
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(grid: [u32; 3]) -> Launch {
        Launch { grid, block: [32, 1, 1], dynamic_shared_bytes: 0, args: Vec::new() }
    }

    #[test]
    fn a_small_grid_is_taken_whole_and_once() {
        assert_eq!(corner_and_spread_blocks(&launch([3, 2, 2]), 100).len(), 12);
        assert_eq!(
            spread_blocks(&launch([2, 2, 1]), 4),
            [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]
        );
    }

    #[test]
    fn a_sample_sees_both_sides_of_a_triangle() {
        let blocks = spread_blocks(&launch([64, 64, 1]), 64);
        assert!((26..=38).contains(&blocks.iter().filter(|[x, y, _]| x < y).count()));
    }
}
