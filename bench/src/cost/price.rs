//! What each step costs: the wait for its result, and its demand on each unit. Rates follow the
//! CUDA programming guide, and latencies published microbenchmarks. `benchmarks/micro` can test them.

use warpsmith_emulator::{Step, StepKind, Traffic};

use super::Placement;
use super::caches::Caches;
use super::demand::{Demand, Unit};
use crate::GpuModel;
use crate::profile::Work;

const SCHEDULERS: f64 = 4.0;
const INTEGER_LANES: f64 = 64.0;
const SPECIAL_LANES: f64 = 16.0;

const ARITHMETIC_LATENCY: f64 = 4.0;
const INTEGER_LATENCY: f64 = 5.0;
const FP64_LATENCY: f64 = 8.0;
const SPECIAL_LATENCY: f64 = 18.0;
const SHARED_LATENCY: f64 = 24.0;
const BARRIER_LATENCY: f64 = 20.0;
const BARRIER_CYCLES_PER_WARP: f64 = 1.0;
/// Between two memory instructions of one warp.
const MEMORY_ISSUE_CYCLES: f64 = 4.0;

const L1_CYCLES_PER_LINE: f64 = 1.0;
const L1_CYCLES_PER_FILLED_SECTOR: f64 = 0.25;
const WAVEFRONT_LATENCY: f64 = 2.0;
/// An SM's link to L2.
const LINK_CYCLES_PER_READ_SECTOR: f64 = 0.5;
const LINK_CYCLES_PER_WRITTEN_SECTOR: f64 = 1.0;
const LINK_CYCLES_PER_WRITTEN_LINE: f64 = 1.0;
/// What a request costs L2 beside its data, in sectors.
const L2_READ_REQUEST_SECTORS: f64 = 0.5;
const L2_WRITE_SECTORS: f64 = 1.5;
const L2_PARTIAL_WRITE_SECTORS: f64 = 3.0;
const ATOMIC_CYCLES: f64 = 2.0;
const SHARED_FLOAT_ATOMIC_CYCLES: f64 = 10.0;
const STORE_TO_LOAD_CYCLES: f64 = 10.0;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Price {
    /// Over all its executions in a block.
    pub(super) demand: Demand,
    pub(super) dram_bytes: f64,
    /// For how long one execution keeps its warp from issuing another.
    pub(super) issue_cycles: f64,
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
            _ if step.is_issued => self.arithmetic(step.kind, work.executions),
            _ => Price::default(),
        };
        if step.is_issued && work.traffic.is_some() {
            price.demand[Unit::Issue] += work.executions / SCHEDULERS;
            price.issue_cycles = MEMORY_ISSUE_CYCLES;
        }
        price
    }

    fn arithmetic(&self, kind: StepKind, executions: f64) -> Price {
        let gpu = self.gpu;
        let pipe = |unit: Unit, instructions: f64| {
            let lanes = match unit {
                Unit::Fp32 => f64::from(gpu.fp32_lanes),
                Unit::Fp64 => f64::from(gpu.fp64_lanes),
                Unit::Special => SPECIAL_LANES,
                Unit::Shared => f64::from(gpu.load_store_lanes),
                // Multiplications go to another pipe, and so does much that looks like addition.
                _ => 1.5 * INTEGER_LANES,
            };
            Demand::on(unit, instructions * 32.0 / lanes)
                .and(Unit::Issue, instructions / SCHEDULERS)
        };
        let sequence = |unit: Unit, instructions: f64, special: f64| {
            let mut demand = pipe(unit, instructions);
            demand += pipe(Unit::Special, special);
            demand
        };
        let issue = Demand::on(Unit::Issue, SCHEDULERS.recip());
        let (demand, latency) = match kind {
            StepKind::Integer => (pipe(Unit::Integer, 1.0), INTEGER_LATENCY),
            StepKind::Fp32 => (pipe(Unit::Fp32, 1.0), ARITHMETIC_LATENCY),
            StepKind::Fp64 => (pipe(Unit::Fp64, 1.0), FP64_LATENCY),
            StepKind::Special => (pipe(Unit::Special, 1.0), SPECIAL_LATENCY),
            StepKind::IntegerDivision => (sequence(Unit::Integer, 17.0, 2.0), 100.0),
            StepKind::Fp32Division => (sequence(Unit::Fp32, 10.0, 1.0), 50.0),
            StepKind::Fp64Division => (sequence(Unit::Fp64, 10.0, 1.0), 120.0),
            StepKind::Shuffle => (pipe(Unit::Shared, 1.0), SHARED_LATENCY),
            StepKind::Matrix { flops_per_lane } => (
                issue.and(
                    Unit::Matrix,
                    32.0 * f64::from(flops_per_lane) / f64::from(gpu.matrix_flops),
                ),
                32.0,
            ),
            StepKind::Barrier => {
                (Demand::on(Unit::Issue, BARRIER_CYCLES_PER_WARP), BARRIER_LATENCY)
            }
            _ => (issue, 0.0),
        };
        // A warp has one scheduler's share of each pipe.
        let busiest = Unit::ALL.iter().map(|&unit| demand[unit]).fold(0.0, f64::max);
        Price {
            demand: demand * executions,
            issue_cycles: SCHEDULERS * busiest,
            latency,
            ..Price::default()
        }
    }

    fn access(&self, step: &Step, traffic: &Traffic) -> Price {
        let issued = if step.is_issued { traffic.requests } else { 0.0 };
        let passes = traffic.wavefronts.max(issued * 32.0 / f64::from(self.gpu.load_store_lanes));
        let Some(region) = traffic.region else {
            let passes = match step.kind {
                StepKind::Atomic { is_float: true } => {
                    SHARED_FLOAT_ATOMIC_CYCLES * passes.max(traffic.collisions)
                }
                StepKind::Atomic { .. } => passes.max(traffic.collisions),
                _ => passes,
            };
            let latency = SHARED_LATENCY + WAVEFRONT_LATENCY * passes / traffic.requests;
            let unit = if traffic.is_local { Unit::Local } else { Unit::Shared };
            return Price { demand: Demand::on(unit, passes), latency, ..Price::default() };
        };
        let passes = passes.max(L1_CYCLES_PER_LINE * traffic.lines);
        let mut price = Price {
            demand: Demand::on(Unit::L1, passes),
            latency: self.gpu.l1_latency_cycles + WAVEFRONT_LATENCY * passes / traffic.requests,
            is_global: true,
            ..Price::default()
        };
        match step.kind {
            StepKind::Load { .. } => self.load(&mut price, traffic, region),
            _ => self.write(&mut price, traffic, region),
        }
        price.demand[Unit::Dram] =
            self.placement.sms * price.dram_bytes / self.gpu.dram_bytes_per_cycle();
        price
    }

    /// The cycles that an SM needs for this many sectors of L2, which all SMs share.
    fn l2_cycles(&self, sectors: f64) -> f64 {
        self.placement.sms * 32.0 * sectors / self.gpu.l2_bytes_per_cycle()
    }

    fn load(&self, price: &mut Price, traffic: &Traffic, region: usize) {
        let (gpu, region) = (self.gpu, self.caches.regions[region]);
        let [left_l1, left_l2] = self.caches.evicted_sectors(traffic);
        let sectors = region.l1_miss_share * traffic.new_sectors + left_l1;
        let lines =
            region.l1_miss_share * traffic.new_lines + left_l1 * traffic.lines / traffic.sectors;
        price.demand[Unit::L1] += L1_CYCLES_PER_FILLED_SECTOR * sectors;
        price.demand[Unit::L2Reads] = (LINK_CYCLES_PER_READ_SECTOR * sectors)
            .max(self.l2_cycles(sectors + L2_READ_REQUEST_SECTORS * lines));
        price.dram_bytes = region.dram_bytes_per_load * traffic.new_sectors + 32.0 * left_l2;
        price.latency += STORE_TO_LOAD_CYCLES * traffic.loads_after_store / traffic.requests;
        price.misses = [
            (
                region.l1_miss_share * traffic.first_loads / traffic.requests
                    + left_l1 / traffic.sectors,
                gpu.l2_latency_cycles - gpu.l1_latency_cycles,
            ),
            (
                traffic.first_pair_loads / traffic.requests + left_l2 / traffic.sectors,
                region.dram_wait_share * (gpu.dram_latency_cycles - gpu.l2_latency_cycles),
            ),
        ];
    }

    /// A store or an atomic, both of which go through to L2.
    fn write(&self, price: &mut Price, traffic: &Traffic, region: usize) {
        let region = self.caches.regions[region];
        let link = (LINK_CYCLES_PER_WRITTEN_SECTOR * traffic.sectors)
            .max(LINK_CYCLES_PER_WRITTEN_LINE * traffic.lines);
        let sectors =
            L2_WRITE_SECTORS * traffic.sectors + L2_PARTIAL_WRITE_SECTORS * traffic.partial_sectors;
        price.demand[Unit::L2Writes] = link.max(self.l2_cycles(sectors));
        price.dram_bytes = region.dram_bytes_per_store * traffic.sectors;
        if traffic.lanes > 0.0 {
            // L2 takes the atomics on one sector in turn.
            let turns = traffic.sectors * traffic.collisions / traffic.requests;
            price.demand[Unit::Atomics] = ATOMIC_CYCLES * turns * self.placement.sms
                / region.written_sectors.clamp(1.0, 64.0);
            price.misses[0] = (1.0, self.gpu.l2_latency_cycles);
        }
    }
}
