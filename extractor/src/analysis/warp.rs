//! Lists the lanes of real warps to count sectors and bank conflicts, as the hardware would.

use std::collections::{BTreeMap, BTreeSet};

use super::sample::{RequestSpace, Start};
use crate::ir::Width;
use crate::memory::Site;
use crate::symbolic::{Cond, Kind, Model, Point, Poly, Variation};

pub(super) const SECTOR_BYTES: i128 = 32;
const BANKS: i128 = 32;
pub(super) const WARP: i128 = 32;
pub(super) const ITERATIONS_LISTED: i128 = 8;
/// Sampling stops once the most common count of sectors is this many requests ahead.
const DECISIVE_LEAD: usize = 12;
/// Stands in for a launch: one warp along x.
const ONE_WARP: [i128; 6] = [WARP, 1, 1, 1, 1, 1];

/// Some of the requests that an access makes.
pub(super) struct Requests {
    /// For each request, each lane's byte address and whether the lane is active.
    listed: Vec<Vec<(i128, bool)>>,
    /// A struct that is less aligned than it is long takes several requests; this is the first's.
    bytes: i128,
    row_length: i128,
    address: Poly,
}

/// The sectors of each sampled request, and their ideal.
#[derive(Default)]
struct Tally(Vec<(u32, u32)>);

impl Tally {
    fn lead(&self) -> usize {
        let ranked = ranked(self.0.iter().map(|it| it.0));
        let votes = |place: usize| ranked.get(place).map_or(0, |it| it.0);
        votes(0) - votes(1)
    }

    fn winner(&self) -> Option<(u32, u32)> {
        let sectors = ranked(self.0.iter().map(|it| it.0)).first()?.1;
        let ideals = self.0.iter().filter(|it| it.0 == sectors).map(|it| it.1);
        Some((sectors, ranked(ideals).first()?.1))
    }
}

/// Each value after how often it occurs, the most common first.
fn ranked(values: impl Iterator<Item = u32>) -> Vec<(usize, u32)> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    let mut ranked: Vec<_> = values.chunk_by(u32::eq).map(|run| (run.len(), run[0])).collect();
    ranked.sort_unstable_by(|a, b| b.cmp(a));
    ranked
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
            address: address.clone(),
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

    /// The most common count, or the larger of two that tie, and the fewest sectors that could hold
    /// the same bytes.
    pub(super) fn sectors(&self, model: &Model, site: &Site, guard: &Cond) -> Option<(u32, u32)> {
        let mut tally = Tally::default();
        if let Some(extents) = model.extents() {
            let nest = model.flow.nest(site.block);
            let tests = nest.iter().map(|&id| model.loops[id].continues.variation());
            let matters = self.address.variation() | guard.variation() | tests.collect();
            let space = RequestSpace::new(model, nest, extents, matters);
            let count = |start| self.sectors_of(&self.active_lanes(model, start, guard)?);
            for round in space.rounds() {
                tally.0.extend(round.into_iter().filter_map(count));
                if tally.lead() >= DECISIVE_LEAD {
                    break;
                }
            }
            if tally.0.is_empty() {
                tally.0.extend(space.corners().filter_map(count));
            }
        }
        if tally.0.is_empty() {
            tally.0.extend(self.listed.iter().filter_map(|request| self.sectors_of(request)));
        }
        tally.winner()
    }

    fn sectors_of(&self, request: &[(i128, bool)]) -> Option<(u32, u32)> {
        let distinct = self.units(request, self.bytes).len() as u32 * self.bytes as u32;
        let sectors = self.units(request, SECTOR_BYTES).len() as u32;
        (sectors > 0).then_some((sectors, distinct.div_ceil(SECTOR_BYTES as u32)))
    }

    /// Leaves out the lanes that fail the guard, or have left a loop before this iteration.
    fn active_lanes(&self, model: &Model, start: Start, guard: &Cond) -> Option<Vec<(i128, bool)>> {
        let (first, mut point) = start;
        let extents @ [x, y, z, ..] = point.extents?;
        let (per_lane, per_warp): (Vec<_>, Vec<_>) =
            guard.conjuncts().iter().partition(|it| it.variation().meets(lane_variation(extents)));
        let mut lanes = Vec::new();
        for rank in first..(first + WARP).min(x * y * z) {
            point.index.as_mut()?[..3].copy_from_slice(&[rank % x, rank / x % y, rank / (x * y)]);
            let fails = |tests: &[&Cond]| tests.iter().any(|it| point.holds(it) == Some(false));
            if rank == first && fails(&per_warp) {
                return None;
            }
            if !fails(&per_lane) && !has_left_a_loop(model, &mut point) {
                lanes.push((point.value(&self.address).filter(|it| it.abs() < 1 << 100)?, true));
            }
        }
        Some(lanes)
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

/// Whether, in some loop, the iteration before the point's was the thread's last.
fn has_left_a_loop(model: &Model, point: &mut Point) -> bool {
    (0..point.iterations.len()).any(|level| {
        let (id, iteration) = point.iterations[level];
        point.iterations[level].1 -= 1;
        let has_left = iteration > 0 && point.holds(&model.loops[id].continues) == Some(false);
        point.iterations[level].1 = iteration;
        has_left
    })
}

/// The thread axes that differ within a warp.
fn lane_variation([x, y, ..]: [i128; 6]) -> Variation {
    let differs = [x > 1, y > 1 && x % WARP != 0, (x * y) % WARP != 0];
    (0..3).filter(|&axis| differs[axis]).map(Variation::axis).collect()
}

/// A few requests from the start and the middle of the launch.
fn starts(model: &Model, site: &Site, extents: [i128; 6], matters: Variation) -> Vec<Start> {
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
    (first, mut point): Start,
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
