//! How many blocks an SM holds at once.

use serde::{Deserialize, Serialize};
use warpsmith_workload::Resources;

use crate::GpuModel;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Occupancy {
    pub blocks_per_sm: u32,
    /// Resident warps over the most that an SM holds.
    pub share: f64,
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
