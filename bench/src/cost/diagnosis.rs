//! Decides what limits a launch.

use super::Placement;
use super::bottleneck::Bottleneck;
use super::demand::{Demand, Unit};
use super::schedule::BlockTime;
use crate::profile::Profile;

/// Traffic counts as wasteful from this many times the least that would do.
const WASTE: f64 = 1.5;

pub(super) struct Evidence<'a> {
    pub(super) profile: &'a Profile,
    pub(super) placement: &'a Placement,
    pub(super) sm_count: f64,
    pub(super) demand: Demand,
    pub(super) block: BlockTime,
    /// In cycles.
    pub(super) busy: f64,
    pub(super) launch: f64,
    pub(super) dispatch: f64,
    /// The launch's DRAM traffic over its buffers' distinct bytes.
    pub(super) dram_excess: f64,
}

impl Evidence<'_> {
    pub(super) fn bottleneck(&self) -> Bottleneck {
        let throughput = self.placement.on_busiest_sm * self.demand.cycles();
        if self.busy < self.launch {
            Bottleneck::Launch
        } else if self.dispatch > 0.75 * self.busy && self.dispatch > throughput {
            Bottleneck::SmallBlocks
        } else if throughput < 0.6 * self.busy {
            self.latency()
        } else if self.placement.sms < 0.5 * self.sm_count {
            Bottleneck::IdleSms
        } else {
            self.unit(self.demand.busiest())
        }
    }

    fn latency(&self) -> Bottleneck {
        let BlockTime { chain_cycles, load_cycles, held_back_cycles, .. } = self.block;
        let warps_per_sm = self.profile.busy_blocks * self.placement.warps / self.sm_count;
        if held_back_cycles > 0.5 * chain_cycles {
            Bottleneck::StoreOrder
        } else if warps_per_sm < 8.0 {
            Bottleneck::FewThreads
        } else if load_cycles > 0.4 * chain_cycles {
            Bottleneck::FewLoadsInFlight
        } else {
            Bottleneck::Dependences
        }
    }

    fn unit(&self, unit: Unit) -> Bottleneck {
        let c = &self.profile.counters;
        let exceeds = |actual: u64, ideal: u64| actual as f64 > WASTE * ideal as f64;
        let is_uncoalesced =
            exceeds(c.global_load_sectors + c.global_store_sectors, c.global_sectors_ideal);
        match unit {
            Unit::Issue | Unit::Fp32 if self.demand[Unit::Fp32] > 0.7 * self.demand[unit] => {
                Bottleneck::Fp32
            }
            Unit::Issue | Unit::Fp32 | Unit::Integer => Bottleneck::Issue,
            Unit::Fp64 => Bottleneck::Fp64,
            Unit::Special => Bottleneck::SpecialFunctions,
            Unit::Matrix => Bottleneck::TensorCores,
            Unit::Constant => Bottleneck::ConstantMemory,
            Unit::Shared if exceeds(c.shared_wavefronts, c.shared_wavefronts_ideal) => {
                Bottleneck::BankConflicts
            }
            Unit::Shared => Bottleneck::SharedTraffic,
            Unit::Local => Bottleneck::LocalMemory,
            Unit::Atomics => Bottleneck::Atomics,
            Unit::L1 | Unit::L2Reads | Unit::L2Writes | Unit::Dram if is_uncoalesced => {
                Bottleneck::Uncoalesced
            }
            Unit::L1 => Bottleneck::GlobalRequests,
            Unit::L2Reads => Bottleneck::L2Reads,
            Unit::L2Writes => Bottleneck::L2Writes,
            Unit::Dram if self.dram_excess > WASTE => Bottleneck::DramRereads,
            Unit::Dram => Bottleneck::Dram,
        }
    }
}
