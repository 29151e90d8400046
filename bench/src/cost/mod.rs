//! Estimates a launch's time from its profile. The method is in `docs/maintainers/cost-model.md`.

mod bottleneck;
mod caches;
mod demand;
mod diagnosis;
mod estimate;
mod gpu_model;
mod occupancy;
mod outline;
mod price;
mod schedule;
mod uncertainty;

use warpsmith_emulator::Launch;
use warpsmith_workload::{Buffer, Resources};

use crate::L2;
use crate::profile::{Profile, block_count};
pub use bottleneck::Bottleneck;
use caches::Caches;
use demand::{Demand, Unit, overlapped};
use diagnosis::Evidence;
pub use estimate::Estimate;
pub use gpu_model::{GpuModel, Roofline};
pub use occupancy::Occupancy;
use outline::Outline;
use price::{Price, Pricer};

/// How well the blocks of one SM hide each other's waits.
const BLOCK_OVERLAP: f64 = 2.5;
/// From the end of a block to the first instruction of the one that takes its place.
const BLOCK_TURNOVER_CYCLES: f64 = 200.0;
const WARP_TURNOVER_CYCLES: f64 = 5.0;
/// For each instruction that an SM runs for the first time, and finds in no cache.
const FETCH_CYCLES: f64 = 6.5;
/// What a thread needs for addresses and counters, and so cannot load into.
const RESERVED_REGISTERS: u32 = 14;
const HOT_SPILL_SHARE: f64 = 0.3;
const LEAST_WINDOW: u32 = 16;
const SHORTEST_LOOP: f64 = 4.0;
/// On an H200, 0.8 µs, or 1.7 µs after a synchronization.
const SCRATCH_LAUNCHES: f64 = 0.5;

impl L2 {
    /// A loop of launches finds its data in L2, if that fits in the half that one SM is near.
    pub(crate) fn of(gpu: &GpuModel, launches: f64, buffers: &[Buffer]) -> Self {
        let bytes: usize = buffers.iter().map(|buffer| buffer.bytes.len()).sum();
        let fits = 2 * bytes as u64 <= u64::from(gpu.l2_mib) << 20;
        if launches >= SHORTEST_LOOP && fits { Self::Warm } else { Self::Flushed }
    }
}

/// How a launch's blocks lie on the GPU.
struct Placement {
    grid_blocks: f64,
    /// In a block.
    warps: f64,
    /// The busiest SM sets the time.
    on_busiest_sm: f64,
    /// How many SMs that busy would do the launch's work.
    sms: f64,
    /// Blocks on an SM at once.
    resident: f64,
    /// What shared memory leaves of an SM's cache.
    l1_bytes: f64,
}

impl Placement {
    fn of(
        gpu: &GpuModel,
        launch: &Launch,
        resources: Resources,
        occupancy: Occupancy,
        busy_blocks: f64,
    ) -> Self {
        // A sample cannot tell a hair more than a whole number from it.
        let on_busiest_sm = (busy_blocks / f64::from(gpu.sms) - 1e-3).ceil().max(1.0);
        let shared_bytes =
            f64::from(resources.shared_bytes) + f64::from(launch.dynamic_shared_bytes);
        let cache_bytes = f64::from(gpu.l1_kib_per_sm) * 1024.0;
        Self {
            grid_blocks: (block_count(launch) as f64).max(1.0),
            warps: f64::from(launch.block.iter().product::<u32>().div_ceil(32)),
            on_busiest_sm,
            sms: busy_blocks / on_busiest_sm,
            resident: on_busiest_sm.min(occupancy.blocks_per_sm.max(1).into()),
            l1_bytes: (cache_bytes - f64::from(occupancy.blocks_per_sm) * (shared_bytes + 1024.0))
                .max(cache_bytes / 8.0),
        }
    }
}

/// The time of a `cudaMemsetAsync`.
pub(crate) fn fill_us(gpu: &GpuModel, bytes: u64) -> f64 {
    gpu.launch_us + bytes as f64 / gpu.dram_bytes_per_cycle() / f64::from(gpu.clock_mhz)
}

/// The time of a `cudaMallocAsync` and its `cudaFreeAsync` on the GPU.
pub(crate) fn scratch_us(gpu: &GpuModel, bytes: u64, is_zeroed: bool) -> f64 {
    SCRATCH_LAUNCHES * gpu.launch_us + if is_zeroed { fill_us(gpu, bytes) } else { 0.0 }
}

impl Profile {
    /// Of the sectors that global loads ask for, the share that the model finds in L1.
    #[doc(hidden)]
    pub fn l1_hit_share(&self, gpu: &GpuModel, launch: &Launch, resources: Resources) -> f64 {
        let occupancy = Occupancy::of(gpu, launch.block, launch.dynamic_shared_bytes, resources);
        let placement = Placement::of(gpu, launch, resources, occupancy, self.busy_blocks);
        let caches = Caches::of(gpu, self, &placement, L2::Flushed);
        let traffic = self.work.iter().filter_map(|work| work.traffic.as_deref());
        let loads = traffic.filter(|it| it.region.is_some() && !it.is_write);
        1.0 - loads.clone().map(|it| caches.l1_misses(it)).sum::<f64>()
            / loads.map(|it| it.sectors).sum::<f64>()
    }
}

impl Estimate {
    /// `profile` is that of `launch`.
    pub fn of(
        gpu: &GpuModel,
        launch: &Launch,
        resources: Resources,
        profile: &Profile,
        l2: L2,
    ) -> Self {
        let occupancy = Occupancy::of(gpu, launch.block, launch.dynamic_shared_bytes, resources);
        let placement = &Placement::of(gpu, launch, resources, occupancy, profile.busy_blocks);
        let outline = Outline::of(profile);
        let pricer = Pricer { gpu, placement, caches: &Caches::of(gpu, profile, placement, l2) };
        let steps = profile.steps.iter().zip(&profile.work).zip(&outline.is_predicated);
        let mut prices: Vec<Price> = steps
            .map(
                |((step, work), &is_gone)| {
                    if is_gone { Price::default() } else { pricer.price(step, work) }
                },
            )
            .collect();
        add_spills(&mut prices, profile, resources);
        let mut demand = Demand::default();
        prices.iter().for_each(|price| demand += price.demand);

        let window = resources.registers.saturating_sub(RESERVED_REGISTERS).max(LEAST_WINDOW);
        let block = schedule::block_time(profile, &outline, &prices, window as usize);
        let alone = block.cycles + BLOCK_TURNOVER_CYCLES + WARP_TURNOVER_CYCLES * placement.warps;
        let together = |blocks: f64| {
            let others = (blocks.powf(BLOCK_OVERLAP) - 1.0).powf(BLOCK_OVERLAP.recip());
            overlapped([alone, others * demand.cycles()], BLOCK_OVERLAP)
        };
        let Placement { on_busiest_sm, resident, .. } = *placement;
        let last_wave = on_busiest_sm % resident;
        let waves = (on_busiest_sm / resident).floor() * together(resident)
            + if last_wave > 0.0 { together(last_wave) } else { 0.0 };
        let dispatch = placement.grid_blocks / f64::from(gpu.sms) * gpu.dispatch_cycles;
        let fetched = profile
            .steps
            .iter()
            .zip(&profile.work)
            .filter(|(step, work)| step.is_issued && work.executions > 0.0);
        let first_fetch = FETCH_CYCLES * fetched.count() as f64;
        let busy =
            first_fetch + overlapped([waves.max(profile.longest_block * alone), dispatch], 8.0);

        let dram_bytes =
            profile.busy_blocks * prices.iter().map(|price| price.dram_bytes).sum::<f64>();
        let distinct_bytes = profile
            .read
            .iter()
            .chain(&profile.written)
            .map(|footprint| footprint.sectors.bytes(placement.grid_blocks))
            .sum::<f64>();
        let least_cycles = f64::max(
            distinct_bytes.min(dram_bytes).min(32.0 * profile.counters.global_sectors_ideal as f64)
                / gpu.dram_bytes_per_cycle(),
            profile.counters.fp32_instructions as f64 * 32.0 / f64::from(gpu.sms * gpu.fp32_lanes),
        );
        let evidence = Evidence {
            profile,
            placement,
            sm_count: gpu.sms.into(),
            demand,
            block,
            busy,
            launch: gpu.launch_us * f64::from(gpu.clock_mhz),
            dispatch,
            dram_excess: dram_bytes / distinct_bytes.max(1.0),
        };
        let bottleneck = evidence.bottleneck();
        Self {
            estimated_us: gpu.launch_us + busy / f64::from(gpu.clock_mhz),
            bottleneck: bottleneck.description().to_owned(),
            remedy: bottleneck.remedy().to_owned(),
            grid: launch.grid,
            block: launch.block,
            resources,
            occupancy,
            dram_bytes: dram_bytes as u64,
            roofline_share: least_cycles / (busy + gpu.launch_us * f64::from(gpu.clock_mhz)),
            counters: profile.counters,
        }
    }
}

/// Spills are not in the PTX. A share of the spilled words is taken to go out and back in the hottest loop.
fn add_spills(prices: &mut [Price], profile: &Profile, resources: Resources) {
    let steps = prices.iter_mut().zip(&profile.work);
    if let Some((price, work)) = steps.max_by(|a, b| a.1.executions.total_cmp(&b.1.executions)) {
        let accesses =
            2.0 * HOT_SPILL_SHARE * f64::from(resources.spill_bytes / 4) * work.executions;
        price.demand += Demand::on(Unit::Local, accesses).and(Unit::Issue, accesses / 4.0);
    }
}
