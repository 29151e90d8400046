//! Where a launch's loads find their data, and what crosses the memory bus.

use warpsmith_emulator::Traffic;

use super::Placement;
use crate::profile::Profile;
use crate::{GpuModel, L2};

const LINE_BYTES: f64 = 128.0;
/// L2 is in two halves, and keeps a copy in each of what both read.
const L2_USABLE_SHARE: f64 = 0.9;

/// A warp's neighbouring loads are under way together, so it finds this many lines again however many warps compete.
const LEAST_L1_REACH: f64 = 96.0;
const LEAST_L2_REACH: f64 = 256.0;
/// How much longer DRAM takes where only one sector of each line is wanted.
const SCATTER_PENALTY: f64 = 0.7;
const CONSTANT_CACHE_BYTES: f64 = 2048.0;

pub(super) struct Caches {
    /// Of the accesses to local memory, the shares that miss L1 and L2.
    pub(super) local_miss_shares: [f64; 2],
    pub(super) constant_miss_share: f64,
    /// By region.
    pub(super) regions: Vec<RegionTraffic>,
    /// How many lines a warp may touch between two loads of one, and still find it in L1 or L2.
    l1_reach: f64,
    l2_reach: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RegionTraffic {
    /// Of the sectors that are new to a block, the share that no other block has left in L1.
    pub(super) l1_miss_share: f64,
    /// The chance that data which is new to a warp is on its way from DRAM.
    pub(super) dram_wait_share: f64,
    /// For each sector that is new to a block, and for each that it stores.
    pub(super) dram_bytes_per_load: f64,
    pub(super) dram_bytes_per_store: f64,
    /// For each sector that a warp loads again after L2, or L1, has dropped it. Those that shared it the first time do so again.
    pub(super) dram_bytes_per_reload: f64,
    pub(super) l1_reload_share: f64,
    /// Of the sectors that a block stores, the share that it has stored before.
    pub(super) rewritten_share: f64,
    /// The time of its DRAM traffic, over that of as many bytes in whole lines.
    pub(super) dram_slowness: f64,
    /// By the blocks that run together.
    pub(super) written_sectors: f64,
}

impl Caches {
    pub(super) fn of(gpu: &GpuModel, profile: &Profile, placement: &Placement, l2: L2) -> Self {
        let Profile { read, written, busy_blocks, .. } = profile;
        let blocks = placement.grid_blocks;
        let l2_bytes = L2_USABLE_SHARE * f64::from(gpu.l2_mib) * f64::from(1 << 20);
        let footprint = |blocks: f64| -> f64 {
            read.iter()
                .zip(written)
                .map(|(read, written)| {
                    read.sectors.bytes(blocks).max(written.sectors.bytes(blocks))
                })
                .sum()
        };
        // Blocks that run together share their loads, and so do as many more as L2 has room for.
        let wave = (placement.resident * placement.sms * blocks / busy_blocks).min(blocks);
        let mut sharing = wave;
        while sharing < blocks && footprint(1.25 * sharing) <= l2_bytes {
            sharing = (1.25 * sharing).min(blocks);
        }
        let cold_share = match l2 {
            L2::Flushed | L2::Mixed => 1.0,
            L2::Warm => (footprint(blocks) / l2_bytes - 1.0).clamp(0.0, 1.0),
        };

        let traffic = || profile.work.iter().filter_map(|work| work.traffic.as_deref());
        let sum = |of: &dyn Fn(&Traffic) -> f64| traffic().map(of).sum::<f64>();
        let of_region = |region: usize| {
            let own = |of: &dyn Fn(&Traffic) -> f64| {
                sum(&|traffic| if traffic.region == Some(region) { of(traffic) } else { 0.0 })
            };
            let (read, written) = (&read[region], &written[region]);
            let read_bytes = cold_share * blocks / sharing * read.pairs.bytes(sharing);
            let written_bytes = cold_share * blocks / sharing * written.sectors.bytes(sharing);
            let new_sectors =
                own(&|traffic| if traffic.is_write { 0.0 } else { traffic.new_sectors });
            let stored_sectors =
                own(&|traffic| if traffic.is_write { traffic.sectors } else { 0.0 });
            let lines = own(&|it| if it.is_write { it.new_lines } else { it.block_lines });
            let sectors_per_line = own(&|it| it.new_sectors) / lines.max(1e-9);
            let whole = read.sectors.bytes(blocks);
            let own_in_block =
                (own(&|it| it.block_lines) / own(&|it| it.warp_lines).max(1e-9)).min(1.0);
            let own_in_wave = blocks / wave * read.sectors.bytes(wave)
                / (32.0 * busy_blocks * new_sectors).max(1.0);
            let asked_on_sm = 32.0 * new_sectors * placement.on_busiest_sm;
            RegionTraffic {
                l1_miss_share: if whole <= placement.l1_bytes / 2.0 {
                    (whole / asked_on_sm.max(1.0)).min(1.0)
                } else {
                    1.0
                },
                dram_wait_share: (read_bytes / (blocks / wave * read.pairs.bytes(wave)).max(1.0))
                    .min(1.0),
                dram_bytes_per_load: read_bytes / (busy_blocks * new_sectors).max(1.0),
                dram_bytes_per_store: written_bytes / (busy_blocks * stored_sectors).max(1.0),
                dram_bytes_per_reload: 32.0 * (own_in_block * own_in_wave).min(1.0),
                // Warps drift apart, and L1 forgets sooner than L2.
                l1_reload_share: own_in_block.sqrt(),
                rewritten_share: 1.0
                    - own(&|it| if it.is_write { it.new_sectors } else { 0.0 })
                        / stored_sectors.max(1e-9),
                dram_slowness: 1.0
                    + SCATTER_PENALTY * ((4.0 - sectors_per_line) / 3.0).clamp(0.0, 1.0).powi(2),
                written_sectors: written.sectors.bytes(wave) / 32.0,
            }
        };

        let block_lines = sum(&|traffic| traffic.block_lines).max(1.0);
        let unshared_warps =
            placement.warps * block_lines / sum(&|traffic| traffic.warp_lines).max(1.0);
        let reach = |bytes: f64, blocks: f64| {
            let lines = bytes / LINE_BYTES / blocks;
            if block_lines <= lines { f64::MAX } else { lines / unshared_warps }
        };
        let local_bytes = LINE_BYTES
            * placement.resident
            * sum(&|it| if it.is_local { it.new_lines } else { 0.0 });
        let constant_bytes =
            32.0 * sum(&|it| if it.region.is_none() { it.new_sectors } else { 0.0 });
        let miss_share = |bytes: f64, room: f64| (1.0 - room / bytes.max(1.0)).max(0.0);
        Self {
            local_miss_shares: [
                miss_share(local_bytes, placement.l1_bytes),
                miss_share(local_bytes * placement.sms, l2_bytes),
            ],
            constant_miss_share: miss_share(constant_bytes, CONSTANT_CACHE_BYTES),
            regions: (0..read.len()).map(of_region).collect(),
            l1_reach: reach(placement.l1_bytes, placement.resident).max(LEAST_L1_REACH),
            l2_reach: if footprint(wave) <= l2_bytes {
                f64::MAX
            } else {
                reach(l2_bytes, placement.resident * placement.sms).max(LEAST_L2_REACH)
            },
        }
    }

    /// The sectors that a block's loads fetch from L2.
    pub(super) fn l1_misses(&self, loads: &Traffic) -> f64 {
        let Some(region) = loads.region.map(|at| &self.regions[at]) else { return 0.0 };
        region.l1_miss_share * loads.new_sectors
            + region.l1_reload_share * self.evicted_sectors(loads)[0]
    }

    /// The sectors that a warp loads again after L1 has dropped them, and after L2 has.
    pub(super) fn evicted_sectors(&self, traffic: &Traffic) -> [f64; 2] {
        [self.l1_reach, self.l2_reach].map(|reach| {
            let by_distance = traffic.reloaded_sectors.iter().zip(0..);
            by_distance
                .map(|(sectors, bucket)| {
                    sectors * (f64::from(bucket) + 1.0 - reach.log2()).clamp(0.0, 1.0)
                })
                .sum()
        })
    }
}
