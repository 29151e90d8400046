//! Chooses the requests of a launch that stand for all that an access makes.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::warp::{ITERATIONS_LISTED, WARP};
use crate::flow::LoopId;
use crate::symbolic::{Model, Point, Variation};

/// Up to this many requests, all are listed.
const MOST_LISTED_WHOLE: i128 = 64;
/// Up to this many warps, every round has each, so that a partial warp has its exact share.
const MOST_WARPS_IN_ROUND: i128 = 16;
const MOST_REQUESTS: i128 = 256;

/// A box that holds every request: warps, then the three block axes, then the loops' iterations.
pub(super) struct RequestSpace {
    extents: [i128; 6],
    nest: Vec<LoopId>,
    sides: Vec<i128>,
}

/// The first thread's rank in the block, and the block and iterations.
pub(super) type Start = (i128, Point);

impl RequestSpace {
    /// Only what `matters` gets a side longer than 1.
    pub(super) fn new(
        model: &Model,
        nest: &[LoopId],
        extents: [i128; 6],
        matters: Variation,
    ) -> Self {
        let warps = (extents[0] * extents[1] * extents[2] + WARP - 1) / WARP;
        let blocks = (3..6).map(|axis| (Variation::axis(axis), extents[axis]));
        let loops = nest.iter().map(|&id| {
            (model.level(id).variation(), model.loops[id].most_trips.unwrap_or(ITERATIONS_LISTED))
        });
        let side = |(along, length): (Variation, i128)| {
            if matters.meets(along) { length.max(1) } else { 1 }
        };
        let sides = [warps].into_iter().chain(blocks.chain(loops).map(side)).collect();
        Self { extents, nest: nest.to_vec(), sides }
    }

    /// Each round is a fair sample. A small space is one round.
    pub(super) fn rounds(&self) -> impl Iterator<Item = Vec<Start>> {
        let size = |dimensions: usize| {
            self.sides[..dimensions].iter().fold(1, |size, &side| side.saturating_mul(size))
        };
        let (listed, rounds) = if size(self.sides.len()) <= MOST_LISTED_WHOLE {
            (self.sides.len(), 1)
        } else {
            let listed = (0..=4).rfind(|&it| size(it) <= MOST_WARPS_IN_ROUND).unwrap_or(0);
            (listed, MOST_REQUESTS / size(listed))
        };
        let (length, mut rng) = (size(listed), SmallRng::seed_from_u64(0));
        (0..rounds).map(move |_| {
            let start = |mut rest: i128| {
                self.start(|dimension, side| {
                    let at =
                        if dimension < listed { rest % side } else { rng.random_range(0..side) };
                    rest /= side;
                    at
                })
            };
            (0..length).map(start).collect()
        })
    }

    /// Where an access that few threads make is likeliest to run.
    pub(super) fn corners(&self) -> impl Iterator<Item = Start> {
        let long_sides = self.sides.iter().filter(|&&side| side > 1).count();
        (0..1 << long_sides.min(6)).map(|mut bits: i128| {
            self.start(|_, side| {
                let at = bits % 2 * (side - 1);
                bits >>= u32::from(side > 1);
                at
            })
        })
    }

    fn start(&self, mut choose: impl FnMut(usize, i128) -> i128) -> Start {
        let at: Vec<_> =
            self.sides.iter().enumerate().map(|(it, &side)| choose(it, side)).collect();
        let point = Point {
            index: Some([0, 0, 0, at[1], at[2], at[3]]),
            extents: Some(self.extents),
            iterations: self.nest.iter().copied().zip(at[4..].iter().copied()).collect(),
        };
        (at[0] * WARP, point)
    }
}
