//! What each step costs: the wait for its result, and its demand on each unit. Rates follow the CUDA
//! programming guide and published microbenchmarks, or are fitted as `docs/maintainers/cost-model.md` describes.

mod arithmetic;
mod global;
mod on_chip;

use warpsmith_emulator::{Step, StepKind, Traffic};

use super::Placement;
use super::caches::Caches;
use super::demand::{Demand, Unit};
use crate::GpuModel;
use crate::profile::Work;

const SCHEDULERS: f64 = 4.0;
const INTEGER_LATENCY: f64 = 5.0;
const SHARED_LATENCY: f64 = 24.0;
const WAVEFRONT_LATENCY: f64 = 3.0;
/// Between two memory instructions of one warp.
const MEMORY_ISSUE_CYCLES: f64 = 6.0;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Price {
    /// Over all its executions in a block.
    pub(super) demand: Demand,
    pub(super) dram_bytes: f64,
    /// For how long one execution keeps its warp from issuing another.
    pub(super) issue_cycles: f64,
    /// For how long it then keeps the warp from all else.
    pub(super) blocking_cycles: f64,
    /// With no miss.
    pub(super) latency: f64,
    /// In L1, and in L2: the chance of a miss, and what it adds.
    misses: [(f64, f64); 2],
    pub(super) is_global: bool,
}

impl Price {
    /// The mean wait for the slowest of this many successive executions, all under way together.
    pub(super) fn miss_cycles(&self, together: f64) -> f64 {
        self.misses.iter().map(|(chance, cycles)| (together * chance).min(1.0) * cycles).sum()
    }
}

pub(super) struct Pricer<'a> {
    pub(super) gpu: &'a GpuModel,
    pub(super) placement: &'a Placement,
    pub(super) caches: &'a Caches,
}

impl Pricer<'_> {
    pub(super) fn price(&self, step: &Step, work: &Work) -> Price {
        let mut price = match (&work.traffic, step.kind) {
            (
                Some(traffic),
                StepKind::Load { .. } | StepKind::Store { .. } | StepKind::Atomic { .. },
            ) => self.access(step, traffic),
            (Some(traffic), _) => return self.constant(traffic),
            _ if step.is_issued => self.arithmetic(step, work.executions),
            _ => Price::default(),
        };
        if step.is_issued && work.traffic.is_some() {
            price.demand[Unit::Issue] += work.executions / SCHEDULERS;
            price.issue_cycles = MEMORY_ISSUE_CYCLES;
        }
        price
    }

    fn access(&self, step: &Step, traffic: &Traffic) -> Price {
        let issued = if step.is_issued { traffic.requests } else { 0.0 };
        let passes = traffic.wavefronts.max(issued * 32.0 / f64::from(self.gpu.load_store_lanes));
        match (traffic.region, step.kind) {
            (Some(region), kind) => {
                self.global(kind, traffic, &self.caches.regions[region], passes)
            }
            _ if traffic.is_local => self.local(traffic, passes),
            (_, StepKind::Atomic { is_float: true }) => {
                self.shared_swap_loop(step, traffic, passes)
            }
            _ => self.shared(traffic, passes.max(traffic.collisions)),
        }
    }
}
