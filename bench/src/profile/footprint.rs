//! How much of one buffer a run of consecutive blocks reaches.

const SECTOR_BYTES: f64 = 32.0;

/// A sampled block: its index, its sectors in ascending order, and how many blocks it stands for.
type Sampled<'a> = ([u32; 3], &'a [u32], f64);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Footprint {
    pub(crate) sectors: Growth,
    /// In aligned pairs of sectors, which is how DRAM is read.
    pub(crate) pairs: Growth,
    /// The mean length of the unbroken runs that blocks which start together reach.
    pub(crate) run_bytes: f64,
}

#[derive(Debug, Clone, Copy)]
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
        let runs = |blocks: &[&Sampled<'_>]| {
            let pairs = pieces(blocks, 2);
            (
                pairs.len() as f64 * 2.0 * SECTOR_BYTES,
                pairs.chunk_by(|a, b| a + 1 == *b).count() as f64,
            )
        };
        let busy: Vec<_> = blocks.iter().filter(|block| !block.1.is_empty()).collect();
        let (bytes, count) =
            busy.iter().map(|block| runs(&[block])).fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        let axis = grid.iter().position(|&extent| extent > 1).unwrap_or(0);
        let joined = adjacent(&busy, axis).next().map_or(1.0, |[a, b]| {
            let ([a, b], both) = ([a, b].map(|block| runs(&[block])), runs(&[a, b]));
            let goes_on = both.0 > 1.25 * a.0 && both.1 < 0.75 * (a.1 + b.1);
            if goes_on { f64::from(grid[axis]) } else { 1.0 }
        });
        Self { sectors, pairs, run_bytes: joined * bytes / f64::max(count, 1.0) }
    }
}

/// The distinct pieces of `size` sectors that `blocks` reach, ascending.
fn pieces(blocks: &[&Sampled<'_>], size: u32) -> Vec<u32> {
    let mut pieces: Vec<u32> =
        blocks.iter().flat_map(|block| block.1).map(|sector| sector / size).collect();
    // This sort merges ascending runs.
    pieces.sort();
    pieces.dedup();
    pieces
}

/// The pairs of `blocks` that are neighbours along `axis`.
fn adjacent<'a, 'b>(
    blocks: &[&'a Sampled<'b>],
    axis: usize,
) -> impl Iterator<Item = [&'a Sampled<'b>; 2]> {
    blocks.iter().filter_map(move |&a| {
        let mut index = a.0;
        index[axis] += 1;
        Some([a, *blocks.iter().find(|b| b.0 == index)?])
    })
}

impl Growth {
    /// Counts in pieces of `size` sectors.
    fn of(blocks: &[Sampled<'_>], grid: [u32; 3], buffer_bytes: Option<usize>, size: u32) -> Self {
        let piece_bytes = f64::from(size) * SECTOR_BYTES;
        let union = |blocks: &[&Sampled<'_>]| pieces(blocks, size).len() as f64 * piece_bytes;
        let all: Vec<_> = blocks.iter().filter(|block| !block.1.is_empty()).collect();
        let new_share = |axis: usize| {
            let (mut new, mut whole) = (0.0, 0.0);
            for [a, b] in adjacent(&all, axis).take(8) {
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
