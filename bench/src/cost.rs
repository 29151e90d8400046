//! Estimates a launch's time from its counters: each unit of the GPU gives a bound, and the largest
//! bounds dominate.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpsmith_emulator::{Counters, Launch};
use warpsmith_workload::Resources;

use crate::GpuModel;
use crate::profile::{Profile, block_count};

const LAUNCH_US: f64 = 2.5;
const L1_LATENCY_CYCLES: f64 = 32.0;
const L2_LATENCY_CYCLES: f64 = 280.0;
const DRAM_LATENCY_CYCLES: f64 = 689.0;
/// Between two instructions of one warp, which often depend on each other.
const WARP_ISSUE_CYCLES: f64 = 2.0;
const BARRIER_CYCLES: f64 = 30.0;
const BLOCK_START_CYCLES: f64 = 150.0;
const L2_BYTES_PER_SM_CYCLE: f64 = 24.0;
/// What a device-to-device copy reaches of the data sheet's bandwidth.
const DRAM_EFFICIENCY: f64 = 0.9;
/// Units overlap imperfectly: two equal bounds cost 2^(1/this) of one.
const OVERLAP_EXPONENT: f64 = 3.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Estimate {
    pub estimated_us: f64,
    /// What limits the launch, in words.
    pub bottleneck: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub resources: Resources,
    pub occupancy: Occupancy,
    /// The least that must cross the memory bus.
    pub dram_bytes: u64,
    /// Scaled up from a sample of the blocks.
    pub counters: Counters,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Occupancy {
    pub blocks_per_sm: u32,
    /// Resident warps over the most that an SM holds.
    pub share: f64,
}

/// The few figures that say what to try next.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { estimated_us, bottleneck, resources, occupancy, counters: c, .. } = self;
        let ratio = |actual: u64, ideal: u64| actual as f64 / ideal.max(1) as f64;
        write!(f, "A launch takes an estimated {estimated_us:.1} µs, limited by {bottleneck}. ")?;
        write!(
            f,
            "It uses {} registers and reaches {:.0}% occupancy. ",
            resources.registers,
            100.0 * occupancy.share
        )?;
        write!(
            f,
            "It runs {} warp instructions and {} global loads, ",
            c.warp_instructions, c.global_load_requests
        )?;
        let waste = ratio(c.global_load_sectors + c.global_store_sectors, c.global_sectors_ideal);
        write!(f, "and moves {waste:.1}× the sectors that it needs.")?;
        if c.shared_requests > 0 {
            let conflicts = ratio(c.shared_wavefronts, c.shared_wavefronts_ideal);
            write!(
                f,
                " Its {} shared accesses take {conflicts:.1}× the ideal wavefronts.",
                c.shared_requests
            )?;
        }
        if resources.spill_bytes > 0 {
            write!(f, " It spills {} bytes.", resources.spill_bytes)?;
        }
        Ok(())
    }
}

impl Occupancy {
    /// By the rules of the toolkit's `cuda_occupancy.h`.
    pub fn of(
        gpu: &GpuModel,
        block: [u32; 3],
        dynamic_shared_bytes: u32,
        resources: Resources,
    ) -> Self {
        let warps = block.iter().product::<u32>().div_ceil(32).max(1);
        let registers_per_warp = (resources.registers.max(1) * 32).next_multiple_of(256);
        let by_registers = 16384 / registers_per_warp * 4 / warps;
        let reserved = if gpu.arch >= 80 { 1024 } else { 0 };
        let shared =
            resources.shared_bytes.saturating_add(dynamic_shared_bytes).min(1 << 30) + reserved;
        let by_shared = (gpu.shared_kib_per_sm << 10) / shared.next_multiple_of(128).max(1);
        let blocks_per_sm =
            by_registers.min(by_shared).min(gpu.threads_per_sm / 32 / warps).min(gpu.blocks_per_sm);
        Self {
            blocks_per_sm,
            share: f64::from(blocks_per_sm * warps * 32) / f64::from(gpu.threads_per_sm),
        }
    }
}

/// The time of a `cudaMemsetAsync`.
pub(crate) fn fill_us(gpu: &GpuModel, bytes: u64) -> f64 {
    LAUNCH_US + bytes as f64 / (DRAM_EFFICIENCY * f64::from(gpu.dram_gb_per_s) * 1e3)
}

pub(crate) fn estimate(
    gpu: &GpuModel,
    launch: &Launch,
    resources: Resources,
    profile: &Profile,
) -> Estimate {
    let occupancy = Occupancy::of(gpu, launch.block, launch.dynamic_shared_bytes, resources);
    let c = &profile.counters;
    let n = |count: u64| count as f64;
    let blocks = n(block_count(launch)).max(1.0);
    let warps = blocks * f64::from(launch.block.iter().product::<u32>().div_ceil(32));
    let sms = f64::from(gpu.sms);
    // The busiest SM sets the time.
    let blocks_on_sm = (blocks / sms).ceil();
    let sm_share = blocks_on_sm / blocks;

    let l2_read_bytes = 32.0 * n(c.block_load_sectors);
    let l2_write_bytes = 32.0 * n(c.global_store_sectors + c.global_atomic_requests);
    let dram_read_bytes = n(profile.read_bytes).min(l2_read_bytes);
    let dram_bytes = dram_read_bytes + n(profile.written_bytes).min(l2_write_bytes);
    let dram_bytes_per_cycle =
        DRAM_EFFICIENCY * f64::from(gpu.dram_gb_per_s) * 1e3 / f64::from(gpu.clock_mhz);

    let missing_l1 = (n(c.block_load_sectors) / n(c.global_load_waits).max(1.0)).min(1.0);
    let missing_l2 = (dram_read_bytes / 32.0 / n(c.global_load_waits).max(1.0)).min(1.0);
    let load_latency = L1_LATENCY_CYCLES
        + missing_l1 * (L2_LATENCY_CYCLES - L1_LATENCY_CYCLES)
        + missing_l2 * (DRAM_LATENCY_CYCLES - L2_LATENCY_CYCLES);
    let warp_cycles = (n(c.issued_instructions) * WARP_ISSUE_CYCLES
        + n(c.global_load_waits) * load_latency
        + n(c.barriers) * BARRIER_CYCLES)
        / warps;
    let waves = (blocks_on_sm / f64::from(occupancy.blocks_per_sm.max(1))).max(1.0);

    let arithmetic = (n(c.fp32_instructions) * 32.0 / f64::from(gpu.fp32_lanes))
        .max(n(c.fp64_instructions) * 32.0 / f64::from(gpu.fp64_lanes))
        .max(n(c.special_instructions) * 2.0);
    let (global, shared) =
        (n(c.global_lines + c.local_requests), n(c.shared_wavefronts_merged + c.shuffles));
    let bounds = [
        (arithmetic.max(n(c.issued_instructions) / 4.0) * sm_share, "instruction issue"),
        (
            (global + shared) * sm_share,
            if global > shared { "global memory requests in L1" } else { "shared memory traffic" },
        ),
        ((l2_read_bytes + l2_write_bytes) * sm_share / L2_BYTES_PER_SM_CYCLE, "L2 traffic"),
        (n(c.global_atomic_lanes), "global atomics"),
        (dram_bytes / dram_bytes_per_cycle, "DRAM bandwidth"),
        (waves * warp_cycles, "latency: too few warps, or too few loads in flight"),
        (blocks_on_sm * BLOCK_START_CYCLES, "the number of blocks, each with little work"),
    ];
    let cycles = bounds
        .iter()
        .map(|(cycles, _)| cycles.powf(OVERLAP_EXPONENT))
        .sum::<f64>()
        .powf(OVERLAP_EXPONENT.recip());
    let busy_us = cycles / f64::from(gpu.clock_mhz);
    let largest = bounds.iter().max_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| busy_us > LAUNCH_US);
    Estimate {
        estimated_us: LAUNCH_US + busy_us,
        bottleneck: largest.map_or("the cost of a launch", |bound| bound.1).to_owned(),
        grid: launch.grid,
        block: launch.block,
        resources,
        occupancy,
        dram_bytes: dram_bytes as u64,
        counters: *c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_resource_limits_occupancy() {
        let blocks = |threads, registers, shared_bytes| {
            Occupancy::of(
                &GpuModel::default(),
                [threads, 1, 1],
                0,
                Resources { registers, shared_bytes, spill_bytes: 0 },
            )
            .blocks_per_sm
        };
        assert_eq!(blocks(256, 32, 0), 8);
        assert_eq!(blocks(32, 32, 0), 32);
        assert_eq!(blocks(256, 96, 0), 2);
        assert_eq!(blocks(128, 32, 48 << 10), 4);
        assert_eq!(blocks(1024, 72, 0), 0);
    }
}
