//! The price of accesses that go through L1: to global and local memory.

use warpsmith_emulator::{StepKind, Traffic};

use super::{Price, Pricer, WAVEFRONT_LATENCY};
use crate::cost::caches::RegionTraffic;
use crate::cost::demand::{Demand, Unit};

/// L1 looks up at best four lines a cycle, and fewer where they miss.
const L1_CYCLES_PER_LINE: f64 = 0.5;
const L1_CYCLES_PER_WRITTEN_LINE: f64 = 1.8;
const L1_CYCLES_PER_FILLED_SECTOR: f64 = 0.25;
const STORE_TO_LOAD_CYCLES: f64 = 10.0;
/// An SM's link to L2.
const LINK_CYCLES_PER_READ_SECTOR: f64 = 0.7;
const LINK_CYCLES_PER_WRITTEN_SECTOR: f64 = 1.9;
const LINK_CYCLES_PER_WRITTEN_LINE: f64 = 1.0;
/// What a request costs L2 beside its data, in sectors.
const L2_READ_REQUEST_SECTORS: f64 = 0.3;
const L2_WRITE_REQUEST_SECTORS: f64 = 3.6;
/// What a stored sector costs it, and how much more if it is filled only in part.
const L2_WRITE_SECTORS: f64 = 0.5;
const L2_PARTIAL_WRITE_SECTORS: f64 = 2.4;
const L2_ATOMIC_SECTORS: f64 = 1.25;
/// The share of a store's cost for a sector that its block has written before, as when a struct is copied field by field.
const REWRITE_SHARE: f64 = 0.2;
/// L2 takes the atomics on one line in turn: each sector of a request, and each further lane on one address.
const ATOMIC_SECTOR_CYCLES: f64 = 1.5;
const INTEGER_ATOMIC_LANE_CYCLES: f64 = 1.5;
const FLOAT_ATOMIC_LANE_CYCLES: f64 = 3.5;
/// About a line's sectors wait for one unit, and so many units work at once.
const SECTORS_SERVED_TOGETHER: f64 = 3.0;
const ATOMIC_UNITS: f64 = 20.0;
/// How much longer DRAM takes to answer a busy kernel than one chain of loads, and how much longer
/// again each time that the lines of a request double, since it waits for the slowest.
const DRAM_QUEUEING: f64 = 1.3;
const DRAM_WAIT_PER_DOUBLING: f64 = 0.05;

impl Pricer<'_> {
    pub(super) fn global(
        &self,
        kind: StepKind,
        traffic: &Traffic,
        region: &RegionTraffic,
        passes: f64,
    ) -> Price {
        let per_line =
            if traffic.is_write { L1_CYCLES_PER_WRITTEN_LINE } else { L1_CYCLES_PER_LINE };
        let passes = passes.max(per_line * traffic.lines);
        let mut price = Price {
            demand: Demand::on(Unit::L1, passes),
            latency: self.gpu.l1_latency_cycles + WAVEFRONT_LATENCY * passes / traffic.requests,
            is_global: true,
            ..Price::default()
        };
        match kind {
            StepKind::Load { .. } => self.load(&mut price, traffic, region),
            StepKind::Atomic { is_float } => {
                self.write(&mut price, traffic, region);
                self.contend(&mut price, traffic, region, is_float);
            }
            _ => self.write(&mut price, traffic, region),
        }
        price.demand[Unit::Dram] = self.dram_cycles(region.dram_slowness * price.dram_bytes);
        price
    }

    pub(super) fn local(&self, traffic: &Traffic, passes: f64) -> Price {
        let (gpu, [past_l1, past_l2]) = (self.gpu, self.caches.local_miss_shares);
        let mut price = Price {
            demand: Demand::on(Unit::Local, passes),
            latency: gpu.l1_latency_cycles + WAVEFRONT_LATENCY * passes / traffic.requests,
            dram_bytes: 32.0 * past_l2 * traffic.sectors,
            ..Price::default()
        };
        price.demand[Unit::Dram] = self.dram_cycles(price.dram_bytes);
        if traffic.is_write {
            let sectors = traffic.sectors;
            price.demand[Unit::L2Writes] = (LINK_CYCLES_PER_WRITTEN_SECTOR * sectors)
                .max(self.l2_cycles(L2_WRITE_SECTORS * sectors));
        } else {
            price.demand[Unit::L2Reads] = self.l2_cycles(past_l1 * traffic.sectors);
            price.misses = [
                (past_l1, gpu.l2_latency_cycles - gpu.l1_latency_cycles),
                (past_l2, self.dram_wait(traffic)),
            ];
        }
        price
    }

    fn load(&self, price: &mut Price, traffic: &Traffic, region: &RegionTraffic) {
        let gpu = self.gpu;
        let [left_l1, left_l2] = self.caches.evicted_sectors(traffic);
        let sectors = self.caches.l1_misses(traffic);
        let lines = region.l1_miss_share * traffic.new_lines
            + region.l1_reload_share * left_l1 * traffic.lines / traffic.sectors;
        price.demand[Unit::L1] += L1_CYCLES_PER_FILLED_SECTOR * sectors;
        price.demand[Unit::L2Reads] = (LINK_CYCLES_PER_READ_SECTOR * sectors)
            .max(self.l2_cycles(sectors + L2_READ_REQUEST_SECTORS * lines));
        price.dram_bytes = region.dram_bytes_per_load * traffic.new_sectors
            + region.dram_bytes_per_reload * left_l2;
        price.latency += STORE_TO_LOAD_CYCLES * traffic.loads_after_store / traffic.requests;
        price.misses = [
            (
                region.l1_miss_share * traffic.first_loads / traffic.requests
                    + left_l1 / traffic.sectors,
                gpu.l2_latency_cycles - gpu.l1_latency_cycles,
            ),
            (
                traffic.first_pair_loads / traffic.requests + left_l2 / traffic.sectors,
                region.dram_wait_share * self.dram_wait(traffic),
            ),
        ];
    }

    /// A store or an atomic, both of which go through to L2.
    fn write(&self, price: &mut Price, traffic: &Traffic, region: &RegionTraffic) {
        let link = (LINK_CYCLES_PER_WRITTEN_SECTOR * traffic.sectors)
            .max(LINK_CYCLES_PER_WRITTEN_LINE * traffic.lines);
        let requests = L2_WRITE_REQUEST_SECTORS * traffic.lines;
        let whole = L2_WRITE_SECTORS * traffic.sectors;
        let partial = L2_PARTIAL_WRITE_SECTORS * traffic.partial_sectors;
        let rewritten = if traffic.lanes > 0.0 { 0.0 } else { region.rewritten_share };
        let merged = 1.0 - (1.0 - REWRITE_SHARE) * rewritten;
        price.demand[Unit::L2Writes] = link
            .max(self.l2_cycles(requests + merged * whole + (1.0 - rewritten).powi(2) * partial));
        price.dram_bytes = region.dram_bytes_per_store * traffic.sectors;
    }

    fn contend(
        &self,
        price: &mut Price,
        traffic: &Traffic,
        region: &RegionTraffic,
        is_float: bool,
    ) {
        // ptxas sums a warp's integers first if they all go to one address.
        let is_summed = !is_float && traffic.collisions >= traffic.lanes;
        let further_lanes =
            if is_summed { 0.0 } else { traffic.collisions / traffic.requests - 1.0 };
        let lane_cycles =
            if is_float { FLOAT_ATOMIC_LANE_CYCLES } else { INTEGER_ATOMIC_LANE_CYCLES };
        let cycles = traffic.sectors * (ATOMIC_SECTOR_CYCLES + lane_cycles * further_lanes);
        let lines = (region.written_sectors / SECTORS_SERVED_TOGETHER).clamp(1.0, ATOMIC_UNITS);
        price.demand[Unit::Atomics] = cycles * self.placement.sms / lines;
        price.demand[Unit::L2Writes] += self.l2_cycles(L2_ATOMIC_SECTORS * traffic.sectors);
        price.misses[0] = (1.0, self.gpu.l2_latency_cycles);
        price.misses[1] =
            ((price.dram_bytes / 32.0 / traffic.requests).min(1.0), self.dram_wait(traffic));
        // An atomic reads what it changes.
        price.dram_bytes *= 2.0;
    }

    /// What a miss in L2 adds to the latency of one of these requests.
    fn dram_wait(&self, traffic: &Traffic) -> f64 {
        let doublings = (traffic.lines / traffic.requests).max(1.0).log2();
        (self.gpu.dram_latency_cycles - self.gpu.l2_latency_cycles)
            * (DRAM_QUEUEING + DRAM_WAIT_PER_DOUBLING * doublings)
    }

    fn dram_cycles(&self, bytes: f64) -> f64 {
        self.placement.sms * bytes / self.gpu.dram_bytes_per_cycle()
    }

    /// The cycles that an SM needs for this many sectors of L2, which all SMs share.
    fn l2_cycles(&self, sectors: f64) -> f64 {
        self.placement.sms * 32.0 * sectors / self.gpu.l2_bytes_per_cycle()
    }
}
