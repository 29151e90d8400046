//! Names what limits a launch, and what would help, in words that a programmer or a model can act on.

use super::Placement;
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

/// A limit and its remedy.
type Words = (&'static str, &'static str);

impl Evidence<'_> {
    pub(super) fn bottleneck(&self) -> Words {
        let throughput = self.placement.on_busiest_sm * self.demand.cycles();
        if self.busy < self.launch {
            (
                "the cost of a launch",
                "No change inside the kernel can gain much; only fewer launches can.",
            )
        } else if self.dispatch > 0.75 * self.busy && self.dispatch > throughput {
            (
                "the number of blocks, each with little work",
                "Launch fewer blocks: make them larger, or give each thread several elements.",
            )
        } else if throughput < 0.6 * self.busy {
            self.latency()
        } else if self.placement.sms < 0.5 * self.sm_count {
            (
                "too few blocks: most SMs are idle",
                "Spread the work over more blocks: use smaller tiles, or give a loop's rounds to other threads.",
            )
        } else {
            self.unit(self.demand.busiest())
        }
    }

    fn latency(&self) -> Words {
        let BlockTime { chain_cycles, load_cycles, held_back_cycles, .. } = self.block;
        let warps_per_sm = self.profile.busy_blocks * self.placement.warps / self.sm_count;
        if held_back_cycles > 0.5 * chain_cycles {
            (
                "memory latency: each load waits behind a store that may overlap it",
                "Keep running values in registers and store them once, or declare the pointers `__restrict__`; and use more threads if there are few.",
            )
        } else if warps_per_sm < 8.0 {
            (
                "latency: too few threads, each with long serial work",
                "Use more threads: put a parallel loop on the grid, or split a reduction over a warp or a block.",
            )
        } else if load_cycles > 0.4 * chain_cycles {
            (
                "memory latency: too few loads in flight",
                "Give each thread several independent or 128-bit loads before their first use, or load the next tile ahead.",
            )
        } else {
            (
                "the latency of dependent instructions and barriers",
                "Give each thread independent work, use fewer barriers, or let more blocks fit on an SM.",
            )
        }
    }

    fn unit(&self, unit: Unit) -> Words {
        let c = &self.profile.counters;
        let exceeds = |actual: u64, ideal: u64| actual as f64 > WASTE * ideal as f64;
        let is_uncoalesced =
            exceeds(c.global_load_sectors + c.global_store_sectors, c.global_sectors_ideal);
        match unit {
            Unit::Issue | Unit::Fp32 if self.demand[Unit::Fp32] > 0.7 * self.demand[unit] => {
                ("FP32 arithmetic", "It is near the GPU's peak; only less arithmetic gains much.")
            }
            Unit::Issue | Unit::Fp32 | Unit::Integer => (
                "instruction issue",
                "Spend fewer instructions on indices, tests and loads: several results for each thread, wider accesses, no division in loops.",
            ),
            Unit::Fp64 => {
                ("FP64 arithmetic", "Look for double constants and functions in float code.")
            }
            Unit::Special => (
                "divisions, transcendental functions and conversions",
                "Compute each of them once, outside loops.",
            ),
            Unit::Matrix => {
                ("the tensor cores", "It is near their peak; only less arithmetic gains much.")
            }
            Unit::Shared if exceeds(c.shared_wavefronts, c.shared_wavefronts_ideal) => (
                "bank conflicts in shared memory",
                "Pad the tile's rows, or let neighbouring lanes reach neighbouring words.",
            ),
            Unit::Shared => (
                "shared memory traffic",
                "Use each loaded value more often: a larger tile of results in each thread's registers, read with 128-bit loads.",
            ),
            Unit::Local => (
                "local memory: spilled registers, or arrays indexed at run time",
                "Keep fewer values live, and unroll the loops that index a thread's arrays.",
            ),
            Unit::Atomics => (
                "atomics on few addresses",
                "Combine values within a warp or block first, and issue one atomic for each.",
            ),
            Unit::L1 | Unit::L2Reads | Unit::L2Writes | Unit::Dram if is_uncoalesced => (
                "uncoalesced global accesses",
                "Let neighbouring lanes reach neighbouring addresses: swap the thread axes, give a row to a warp, or go through a shared tile.",
            ),
            Unit::L1 => (
                "the number of global loads and stores",
                "Reuse loaded values from registers or a shared tile, and use 128-bit accesses.",
            ),
            Unit::L2Reads => {
                ("reads from L2", "Blocks load the same data again: give each a larger tile.")
            }
            Unit::L2Writes => {
                ("writes to L2", "Keep running values in registers, and store each result once.")
            }
            Unit::Dram if self.dram_excess > WASTE => (
                "DRAM bandwidth, spent on reading the same data again",
                "Finish with each piece of data while it is in a cache: larger tiles, or fused passes.",
            ),
            Unit::Dram => {
                ("DRAM bandwidth", "Each byte moves about once, so little is left to gain.")
            }
        }
    }
}
