//! Lists the lanes of real warps to count sectors and bank conflicts, as the hardware would.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::Width;
use crate::memory::Site;
use crate::symbolic::{Cond, Kind, Model, Point, Poly, Variation};

pub(super) const SECTOR_BYTES: i128 = 32;
const BANKS: i128 = 32;
const WARP: i128 = 32;
const ITERATIONS_LISTED: i128 = 8;
/// Stands in for a launch: one warp along x.
const ONE_WARP: [i128; 6] = [WARP, 1, 1, 1, 1, 1];

/// Some of the requests that an access makes.
pub(super) struct Requests {
    /// For each request, each lane's byte address and whether the lane is active.
    listed: Vec<Vec<(i128, bool)>>,
    /// A struct that is less aligned than it is long takes several requests; this is the first's.
    bytes: i128,
    row_length: i128,
}

impl Requests {
    /// `None` if the lanes' distances from each other are unknown.
    pub(super) fn list(model: &Model, site: &Site, offset: &Poly, guard: &Cond) -> Option<Self> {
        let Width { bytes, align } = site.width?;
        let extents = model.extents().unwrap_or(ONE_WARP);
        let across_lanes = lane_variation(extents);
        // A part that is unknown but the same in all lanes moves the whole request, and counts as 0.
        let is_open = |kind: &Kind| matches!(kind, Kind::Argument { .. }) || kind.cause().is_some();
        let (open, known) = offset.partition(|monomial, _| {
            monomial.iter().any(|atom| atom.find(&|kind| is_open(kind).then_some(())).is_some())
        });
        if open.variation().meets(across_lanes) {
            return None;
        }
        let address = known + site.sole_root().map_or(0, |root| model.memory.misalignment(root));
        let mut requests = Self {
            listed: Vec::new(),
            bytes: bytes.min(align).min(16).into(),
            row_length: extents[0],
        };
        for start in starts(model, site, extents, address.variation() | guard.variation()) {
            requests.listed.extend(lanes(start, extents, &address, guard));
        }
        if requests.listed.iter().flatten().all(|lane| !lane.1) {
            requests.listed.truncate(1);
            requests.listed.iter_mut().flatten().for_each(|lane| lane.1 = true);
        }
        requests.listed.retain(|request| request.iter().any(|lane| lane.1));
        (!requests.listed.is_empty()).then_some(requests)
    }

    /// In bytes, if it is the same between all neighbours in a row of the block.
    pub(super) fn lane_stride(&self) -> Option<i128> {
        let row =
            if self.row_length > 1 && self.row_length < WARP { self.row_length } else { WARP };
        let requests = if self.row_length % row == 0 || row % self.row_length == 0 {
            &self.listed[..]
        } else {
            &self.listed[..1]
        };
        let rows = requests.iter().flat_map(|request| request.chunks(row as usize));
        let strides: BTreeSet<_> =
            rows.flat_map(|row| row.windows(2)).map(|pair| pair[1].0 - pair[0].0).collect();
        strides.first().copied().filter(|_| strides.len() == 1)
    }

    /// The most common count, and the fewest sectors that could hold the same bytes.
    pub(super) fn sectors(&self) -> Option<(u32, u32)> {
        let counts: Vec<_> = (self.listed.iter())
            .map(|request| {
                let distinct = self.units(request, self.bytes).len() as u32 * self.bytes as u32;
                (
                    self.units(request, SECTOR_BYTES).len() as u32,
                    distinct.div_ceil(SECTOR_BYTES as u32),
                )
            })
            .collect();
        counts
            .iter()
            .rev()
            .copied()
            .max_by_key(|count| counts.iter().filter(|it| *it == count).count())
    }

    /// Wide accesses go by half or quarter warps. Lanes on one word share it.
    pub(super) fn bank_ways(&self) -> Option<u32> {
        let lanes_at_once = (WARP * 4 / self.bytes.max(4)) as usize;
        let groups = self.listed.iter().flat_map(|request| request.chunks(lanes_at_once));
        let ways = groups.filter_map(|group| {
            let mut words_in_bank = BTreeMap::new();
            for word in self.units(group, 4) {
                *words_in_bank.entry(word.rem_euclid(BANKS)).or_insert(0) += 1;
            }
            words_in_bank.into_values().max()
        });
        ways.max()
    }

    /// The aligned units of `size` bytes that active lanes touch.
    fn units(&self, lanes: &[(i128, bool)], size: i128) -> BTreeSet<i128> {
        let touched = |lane: &(i128, bool)| {
            lane.0.div_euclid(size)..=(lane.0 + self.bytes - 1).div_euclid(size)
        };
        lanes.iter().filter(|lane| lane.1).flat_map(touched).collect()
    }
}

/// The thread axes that differ within a warp.
fn lane_variation([x, y, ..]: [i128; 6]) -> Variation {
    let differs = [x > 1, y > 1 && x % WARP != 0, (x * y) % WARP != 0];
    (0..3).filter(|&axis| differs[axis]).map(Variation::axis).collect()
}

/// The first thread's rank in the block, and the block and iterations, of each request to list.
fn starts(
    model: &Model,
    site: &Site,
    extents: [i128; 6],
    matters: Variation,
) -> Vec<(i128, Point)> {
    let warps = (extents[0] * extents[1] * extents[2] + WARP - 1) / WARP;
    let nest = model.flow.nest(site.block);
    let rounds = if matters.meets(Variation::LOOPS) { ITERATIONS_LISTED } else { 1 };
    let mut starts = Vec::new();
    // The middle of the grid comes first, since it is more typical than the corner.
    for (place, half) in [(1, 1), (1, 0), (0, 0), (0, 1)] {
        for round in 0..rounds {
            let index = std::array::from_fn(|axis| extents[axis] / 2 * place);
            let within =
                |&id: &usize| (id, round % model.loops[id].most_trips.unwrap_or(rounds).max(1));
            let point = Point {
                index: Some(index),
                extents: Some(extents),
                iterations: nest.iter().map(within).collect(),
            };
            let start = (warps / 2 * half * WARP, point);
            if !starts.contains(&start) {
                starts.push(start);
            }
        }
    }
    starts
}

fn lanes(
    (first, mut point): (i128, Point),
    extents: [i128; 6],
    address: &Poly,
    guard: &Cond,
) -> Option<Vec<(i128, bool)>> {
    let [x, y, z, ..] = extents;
    let lane = |rank: i128| {
        point.index.as_mut()?[..3].copy_from_slice(&[rank % x, rank / x % y, rank / (x * y)]);
        let address = point.value(address).filter(|address| address.abs() < 1 << 100)?;
        Some((address, point.holds(guard) != Some(false)))
    };
    (first..(first + WARP).min(x * y * z)).map(lane).collect()
}
