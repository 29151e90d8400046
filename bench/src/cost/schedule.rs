//! How long a block takes with an SM to itself: its slowest warp's chain of waits, phase by phase
//! between barriers, beside what all its warps demand of each unit in that phase.

use std::collections::VecDeque;

use warpsmith_emulator::StepKind;

use super::demand::{Demand, overlapped};
use super::outline::{Loop, Outline, Part};
use super::price::Price;
use crate::profile::Profile;

/// How well one block's warps hide each other's waits.
const WARP_OVERLAP: f64 = 2.5;
const BRANCH_CYCLES: f64 = 13.0;
/// How many rounds of a plain loop ptxas puts in one.
const UNROLLED_ROUNDS: f64 = 4.0;
/// Loops within this many others are taken as they first run, since each level doubles the work.
const DEEPEST_REHEARSED: usize = 4;

/// Over all of a block's life.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct BlockTime {
    pub(super) cycles: f64,
    /// The part of the chain that is spent in stretches which wait for global loads, and the part of
    /// that in which a store holds such a load back.
    pub(super) load_cycles: f64,
    pub(super) held_back_cycles: f64,
    pub(super) chain_cycles: f64,
    /// Of the phase that is still open.
    phase_cycles: f64,
    phase_demand: Demand,
}

/// Goes through each stretch once, in its steady state, and counts its time as often as it ran.
struct Walk<'a> {
    profile: &'a Profile,
    prices: &'a [Price],
    /// How many registers can wait for global loads at once.
    window: usize,
    clock: f64,
    /// By register: when its value is there, and whether a global load delays it.
    ready: Vec<(f64, bool)>,
    /// When each group of `cp.async`s has arrived. The last one is still open.
    copies: VecDeque<f64>,
    time: BlockTime,
    depth: usize,
}

pub(super) fn block_time(
    profile: &Profile,
    outline: &Outline,
    prices: &[Price],
    window: usize,
) -> BlockTime {
    let registers = profile.steps.iter().flat_map(|step| step.defs.iter().chain(&step.uses)).max();
    let mut walk = Walk {
        profile,
        prices,
        window,
        clock: 0.0,
        ready: vec![(0.0, false); registers.map_or(0, |&last| last as usize + 1)],
        copies: VecDeque::from([0.0]),
        time: BlockTime::default(),
        depth: 0,
    };
    walk.parts(&outline.parts, 1);
    walk.end_phase(1.0);
    walk.time
}

impl Walk<'_> {
    fn parts(&mut self, parts: &[Part], rounds: usize) {
        for part in parts {
            match part {
                Part::Stretch(steps) => self.stretch(steps, rounds),
                Part::Barrier(at) => {
                    let count = self.profile.work[*at].most_executions;
                    self.time.phase_demand += self.prices[*at].demand;
                    self.end_phase(count);
                    self.advance(self.prices[*at].latency, count);
                    self.end_phase(count);
                }
                Part::Loop(looped) => self.looped(looped),
            }
        }
    }

    fn advance(&mut self, cycles: f64, count: f64) {
        self.clock += cycles;
        self.time.phase_cycles += cycles * count;
        self.time.chain_cycles += cycles * count;
    }

    /// Loads that are under way gain the time that the phase's demand adds to its chain.
    fn end_phase(&mut self, count: f64) {
        let chain = std::mem::take(&mut self.time.phase_cycles);
        let demand = std::mem::take(&mut self.time.phase_demand).cycles();
        let cycles = overlapped([chain, demand], WARP_OVERLAP);
        self.time.cycles += cycles;
        self.clock += (cycles - chain) / count.max(1.0);
    }

    fn looped(&mut self, looped: &Loop) {
        let steps = &self.profile.steps[looped.steps.clone()];
        let count = self.profile.work[looped.steps.start].most_executions;
        // Only the first round waits for what came before.
        let inputs =
            steps.iter().flat_map(|step| &step.uses).map(|&row| self.ready[row as usize].0);
        self.advance(inputs.fold(self.clock, f64::max) - self.clock, count / looped.trips);
        if looped.has_barrier {
            self.end_phase(count / looped.trips);
        }
        let rounds = if looped.is_unrollable {
            (looped.trips / 2.0).clamp(1.0, UNROLLED_ROUNDS)
        } else {
            1.0
        } as usize;
        let go_round = |walk: &mut Self| {
            walk.depth += 1;
            walk.parts(&looped.body, rounds);
            walk.depth -= 1;
            if looped.has_barrier {
                walk.end_phase(count);
            }
        };
        if self.depth < DEEPEST_REHEARSED {
            let before = self.time;
            go_round(self);
            self.time = before;
        }
        let start = self.clock;
        go_round(self);
        let other_rounds = (looped.trips / rounds as f64 - 2.0).max(0.0);
        self.clock += other_rounds * (self.clock - start);
    }

    /// Each instruction starts as soon as its operands and the order of memory accesses allow.
    fn stretch(&mut self, positions: &[usize], rounds: usize) {
        let Profile { steps, work, .. } = self.profile;
        let mut starts = Vec::with_capacity(rounds * positions.len());
        let mut in_flight = VecDeque::new();
        // By space: shared, then global.
        let mut last_store = [self.clock; 2];
        let (mut waits_for_load, mut is_held_back) = (false, false);
        let stores_between = positions.iter().any(|&at| {
            self.prices[at].is_global && matches!(steps[at].kind, StepKind::Store { .. })
        });
        for &at in positions.iter().cycle().take(rounds * positions.len()) {
            let (step, price) = (&steps[at], &self.prices[at]);
            let operands = step.uses.iter().map(|&row| self.ready[row as usize]);
            let (mut start, mut is_delayed) =
                operands.fold((self.clock, false), |a, b| if b.0 > a.0 { b } else { a });
            let space = usize::from(price.is_global);
            let mut latency = price.latency + price.miss_cycles(1.0);
            match step.kind {
                StepKind::Load { is_read_only } => {
                    if !is_read_only && last_store[space] > start {
                        start = last_store[space];
                        is_held_back |= price.is_global;
                    }
                    if price.is_global {
                        if is_read_only || !stores_between {
                            latency = price.latency + price.miss_cycles(rounds as f64);
                        }
                        let words = step.defs.len();
                        let freed = (in_flight.len() + words)
                            .saturating_sub(self.window)
                            .min(in_flight.len());
                        start = in_flight.drain(..freed).fold(start, f64::max);
                        in_flight.extend(std::iter::repeat_n(start + latency, words));
                        is_delayed = true;
                    }
                }
                StepKind::Store { is_async: true } => {
                    self.copies.back_mut().into_iter().for_each(|group| *group = group.max(start));
                    continue;
                }
                StepKind::Store { .. } | StepKind::Atomic { .. } => {
                    last_store[space] = last_store[space].max(start + price.issue_cycles)
                }
                StepKind::WaitForCopies(kept) => {
                    let due = self.copies.len().saturating_sub(kept as usize);
                    start = self.copies.drain(..due).fold(start, f64::max);
                    self.copies.push_back(0.0);
                    is_delayed = start > self.clock;
                }
                _ => {}
            }
            step.defs
                .iter()
                .for_each(|&row| self.ready[row as usize] = (start + latency, is_delayed));
            if price.issue_cycles > 0.0 {
                waits_for_load |=
                    is_delayed && start > self.clock && !matches!(step.kind, StepKind::Load { .. });
                starts.push((start, price.issue_cycles + price.blocking_cycles));
            }
        }
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let end = starts.iter().fold(self.clock, |end, (start, cycles)| end.max(*start) + cycles);
        let branches = positions
            .last()
            .is_some_and(|&at| matches!(steps[at].kind, StepKind::Jump(_)) && steps[at].is_issued);
        let cycles = end - self.clock + if branches { BRANCH_CYCLES } else { 0.0 };
        let count = positions.iter().map(|&at| work[at].most_executions).fold(0.0, f64::max)
            / rounds as f64;
        self.advance(cycles, count);
        if waits_for_load {
            self.time.load_cycles += cycles * count;
            self.time.held_back_cycles += if is_held_back { cycles * count } else { 0.0 };
        }
        positions.iter().for_each(|&at| self.time.phase_demand += self.prices[at].demand);
    }
}
