//! Which blocks of a grid stand for the rest.

use warpsmith_emulator::Launch;

pub(crate) fn block_count(launch: &Launch) -> u64 {
    launch.grid.iter().map(|&size| u64::from(size)).product()
}

/// The blocks next to `block`, one along each axis that has any.
pub(super) fn neighbours(launch: &Launch, block: [u32; 3]) -> Vec<[u32; 3]> {
    let along = |axis: usize| {
        let mut next = block;
        next[axis] =
            if block[axis] + 1 < launch.grid[axis] { block[axis] + 1 } else { block[axis] - 1 };
        next
    };
    (0..3).filter(|&axis| launch.grid[axis] > 1).map(along).collect()
}

/// About `count` blocks, evenly through the grid; all of them if it has no more.
pub(super) fn spread_blocks(launch: &Launch, count: u64) -> Vec<[u32; 3]> {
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
