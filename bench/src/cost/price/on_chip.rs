//! The price of accesses to shared and constant memory.

use warpsmith_emulator::{Step, Traffic};

use super::{INTEGER_LATENCY, Price, Pricer, SCHEDULERS, SHARED_LATENCY, WAVEFRONT_LATENCY};
use crate::cost::demand::{Demand, Unit};

/// A float atomic in shared memory is a loop around a compare-and-swap, in which one lane wins each round.
const SWAP_ROUND_LATENCY: f64 = 70.0;
const SWAP_ROUND_INSTRUCTIONS: f64 = 6.0;
const SWAP_ROUND_PASSES: f64 = 4.0;
const CONSTANT_CYCLES_PER_ADDRESS: f64 = 1.0;
const CONSTANT_CYCLES_PER_MISS: f64 = 20.0;
const CONSTANT_MISS_LATENCY: f64 = 100.0;

impl Pricer<'_> {
    pub(super) fn shared(&self, traffic: &Traffic, passes: f64) -> Price {
        let latency = SHARED_LATENCY + WAVEFRONT_LATENCY * passes / traffic.requests;
        Price { demand: Demand::on(Unit::Shared, passes), latency, ..Price::default() }
    }

    pub(super) fn shared_swap_loop(&self, step: &Step, traffic: &Traffic, passes: f64) -> Price {
        // Where all of a warp's lanes meet, so do the block's other warps.
        let is_one_address =
            traffic.collisions >= traffic.lanes && traffic.lanes > traffic.requests;
        let rivals = if is_one_address { self.placement.warps.min(traffic.requests) } else { 1.0 };
        let rounds = traffic.collisions * (1.0 + rivals) / 2.0;
        let adder = if step.uses.len() > 3 { Unit::Fp64 } else { Unit::Fp32 };
        let mut demand = Demand::on(Unit::Shared, SWAP_ROUND_PASSES * rounds.max(passes));
        demand += self
            .pipe(adder, rounds)
            .and(Unit::Issue, SWAP_ROUND_INSTRUCTIONS * rounds / SCHEDULERS);
        let wait = SWAP_ROUND_LATENCY * rivals * traffic.collisions / traffic.requests;
        Price { demand, latency: wait, blocking_cycles: wait, ..Price::default() }
    }

    /// A read at one address becomes an operand of the instruction that uses it.
    pub(super) fn constant(&self, traffic: &Traffic) -> Price {
        let (repeats, miss_share) =
            (traffic.wavefronts - traffic.requests, self.caches.constant_miss_share);
        // Each warp misses on its own, once for a pair of sectors.
        let misses = miss_share
            * (traffic.new_sectors / 2.0 * self.placement.warps).min(traffic.requests)
            + miss_share * (traffic.sectors - traffic.requests);
        let cycles = CONSTANT_CYCLES_PER_ADDRESS * repeats + CONSTANT_CYCLES_PER_MISS * misses;
        let wait =
            (CONSTANT_MISS_LATENCY * misses.min(traffic.requests) + cycles) / traffic.requests;
        Price {
            demand: Demand::on(Unit::Constant, cycles)
                .and(Unit::Issue, traffic.requests / SCHEDULERS),
            issue_cycles: 1.0,
            latency: INTEGER_LATENCY + wait,
            ..Price::default()
        }
    }
}
