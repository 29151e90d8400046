//! How much of one buffer a run of consecutive blocks reaches.

use serde::{Deserialize, Serialize};

const SECTOR_BYTES: f64 = 32.0;

/// A sampled block: its index, its sectors in ascending order, and how many blocks it stands for.
type Sampled<'a> = ([u32; 3], &'a [u32], f64);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Footprint {
    pub(crate) sectors: Growth,
    /// In aligned pairs of sectors, which is how DRAM is read.
    pub(crate) pairs: Growth,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Growth {
    grid: [f64; 3],
    /// The mean over all blocks.
    block_bytes: f64,
    /// Along each axis, the share of a block's bytes that its neighbour does not reach.
    new_share: [f64; 3],
    most_bytes: f64,
}

impl Footprint {
    pub(super) fn of(blocks: &[Sampled<'_>], grid: [u32; 3], buffer_bytes: Option<usize>) -> Self {
        let [sectors, pairs] = [1, 2].map(|size| Growth::of(blocks, grid, buffer_bytes, size));
        Self { sectors, pairs }
    }
}

impl Growth {
    /// Counts in pieces of `size` sectors.
    fn of(blocks: &[Sampled<'_>], grid: [u32; 3], buffer_bytes: Option<usize>, size: u32) -> Self {
        let piece_bytes = f64::from(size) * SECTOR_BYTES;
        let union = |blocks: &[&Sampled<'_>]| {
            let mut pieces: Vec<u32> =
                blocks.iter().flat_map(|block| block.1).map(|sector| sector / size).collect();
            // This sort merges ascending runs.
            pieces.sort();
            pieces.chunk_by(u32::eq).count() as f64 * piece_bytes
        };
        let all: Vec<_> = blocks.iter().filter(|block| !block.1.is_empty()).collect();
        let new_share = |axis: usize| {
            let is_next = |a: &Sampled<'_>, b: &Sampled<'_>| {
                (0..3).all(|other| b.0[other] == a.0[other] + u32::from(other == axis))
            };
            let next = |a| Some([a, *all.iter().find(|b| is_next(a, b))?]);
            let (mut new, mut whole) = (0.0, 0.0);
            for [a, b] in all.iter().copied().filter_map(next).take(8) {
                new += union(&[a, b]) - union(&[a]);
                whole += union(&[b]);
            }
            if whole > 0.0 { new / whole } else { 1.0 }
        };
        let grid = grid.map(f64::from);
        let count: f64 = grid.iter().product();
        let mut growth = Self {
            grid,
            block_bytes: all.iter().map(|block| block.2 * union(&[block])).sum::<f64>()
                / count.max(1.0),
            new_share: std::array::from_fn(new_share),
            most_bytes: buffer_bytes.map_or(f64::MAX, |bytes| (bytes as f64).max(piece_bytes)),
        };
        // Blocks may share with a neighbour and not with all in their row, as when one index of the
        // grid stands for two of a matrix. Distant blocks then reach more than neighbours suggest.
        let seen = union(&all);
        if growth.bytes(count) < 0.7 * seen {
            let is_common = 2.0 * seen <= all.iter().map(|block| union(&[block])).sum();
            if is_common {
                growth.most_bytes = seen;
            }
            growth.new_share = [1.0; 3];
            growth.block_bytes = growth.block_bytes.max(seen / count);
        }
        growth
    }

    /// What this many consecutive blocks reach together.
    pub(crate) fn bytes(&self, blocks: f64) -> f64 {
        let (mut bytes, mut left) = (self.block_bytes, blocks);
        for (extent, new_share) in self.grid.iter().zip(self.new_share) {
            let along = left.min(*extent).max(1.0);
            bytes *= 1.0 + (along - 1.0) * new_share;
            left /= along;
        }
        bytes.min(self.most_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a 16 by 16 grid, where `first_sector` gives the first of each block's four sectors.
    fn growth(first_sector: impl Fn(u32, u32) -> u32) -> Growth {
        let indices = [[8, 8, 0], [9, 8, 0], [8, 9, 0], [2, 3, 0], [13, 14, 0]];
        let sectors = indices.map(|[x, y, _]| [0, 1, 2, 3].map(|at| first_sector(x, y) + at));
        let blocks: Vec<_> = indices
            .iter()
            .zip(&sectors)
            .map(|(&index, own)| (index, &own[..], 256.0 / 5.0))
            .collect();
        Footprint::of(&blocks, [16, 16, 1], Some(1 << 20)).sectors
    }

    #[test]
    fn blocks_that_share_along_an_axis_add_nothing_along_it() {
        let [own, by_row, by_column] =
            [growth(|x, y| 4 * (16 * y + x)), growth(|_, y| 4 * y), growth(|x, _| 4 * x)];
        let blocks_worth =
            |growth: Growth| [16.0, 256.0].map(|blocks| (growth.bytes(blocks) / 128.0).round());
        assert_eq!(blocks_worth(own), [16.0, 256.0]);
        assert_eq!(blocks_worth(by_row), [1.0, 16.0]);
        assert_eq!(blocks_worth(by_column), [16.0, 16.0]);
    }

    #[test]
    fn sharing_among_neighbours_alone_is_not_taken_for_sharing_among_all() {
        assert!(growth(|x, y| 4 * (y / 2 * 8 + x / 2)).bytes(256.0) >= 64.0 * 128.0);
    }
}
