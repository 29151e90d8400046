//! What the model says of one launch.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpsmith_emulator::Counters;
use warpsmith_workload::Resources;

use super::bottleneck::Bottleneck;
use super::occupancy::Occupancy;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Estimate {
    pub estimated_us: f64,
    /// What limits the launch, in words.
    pub bottleneck: String,
    /// What would help.
    #[serde(default)]
    pub remedy: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub resources: Resources,
    pub occupancy: Occupancy,
    /// What crosses the memory bus, if L2 starts empty.
    pub dram_bytes: u64,
    /// The least time for its distinct bytes at a copy's bandwidth, or for its arithmetic at the FP32
    /// peak, over the estimate.
    #[serde(default)]
    pub roofline_share: f64,
    /// Scaled up from a sample of the blocks.
    pub counters: Counters,
}

impl Estimate {
    /// `None` for a stored estimate whose bottleneck this version does not know.
    pub fn limited_by(&self) -> Option<Bottleneck> {
        Bottleneck::with_description(&self.bottleneck)
    }
}

/// The few figures that say what to try next.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { estimated_us, bottleneck, remedy, resources, occupancy, counters: c, .. } = self;
        let ratio = |actual: u64, ideal: u64| actual as f64 / ideal.max(1) as f64;
        write!(
            f,
            "A launch takes an estimated {estimated_us:.1} µs, at {:.1}% of its roofline, limited by {bottleneck}. {remedy} ",
            100.0 * self.roofline_share.abs()
        )?;
        write!(
            f,
            "It uses {} registers. An SM has room for {} of its blocks, and the launch has {} in all. ",
            resources.registers,
            occupancy.blocks_per_sm,
            self.grid.map(u64::from).iter().product::<u64>()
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
