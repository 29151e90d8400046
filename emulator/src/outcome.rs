//! What the emulator reports of a launch.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::BlockRecord;

#[derive(Debug, Clone)]
pub struct Outcome {
    pub end: End,
    /// At most one for each kind and source line, the same ones on every run.
    pub faults: Vec<Fault>,
    /// Always counted.
    pub warp_instructions: u64,
    pub counters: Counters,
    /// The counters of each source line, in order.
    pub lines: Vec<(Location, Counters)>,
    /// Of the watched blocks, in the order of the grid.
    pub records: Vec<BlockRecord>,
    /// How each region was used, in the caller's order. Always filled in.
    pub regions: Vec<RegionUse>,
    /// What device `printf` wrote.
    pub printed: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    /// Every thread finished. There may still be faults that stop nothing, such as races.
    Completed,
    /// The last of `faults` stopped the launch.
    Faulted,
    /// The launch reached something that the emulator does not implement.
    Unsupported {
        what: String,
        location: Option<Location>,
    },
    OutOfTime,
}

/// A source line. Code inlined from the toolkit's headers counts at the user's line that calls it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub location: Option<Location>,
    /// One sentence that names the thread, the array and the offset, and a race's other line.
    pub message: String,
    pub culprit: Culprit,
}

/// Who commits a fault, and on what. A fault of the whole launch has no thread, and one that concerns
/// no memory has no address.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Culprit {
    pub block: Option<[u32; 3]>,
    pub thread: Option<[u32; 3]>,
    /// The buffer or shared array that holds the address, or else the nearest one.
    pub array: Option<String>,
    /// In bytes from the start of `array`.
    pub offset: Option<i64>,
    /// A shared one is an offset into the block's memory, and a local one into the thread's.
    pub address: Option<i64>,
}

impl Culprit {
    /// This thread, at the memory that `place` names.
    pub(crate) fn at(self, place: Self) -> Self {
        Self { block: self.block, thread: self.thread, ..place }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    OutOfBounds,
    Misaligned,
    Race,
    Barrier,
    Uninitialized,
    Timeout,
    /// An illegal geometry, wrong arguments, `trap` or a failed `assert`.
    Launch,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RegionUse {
    pub loaded: ValueKinds,
    pub stored: ValueKinds,
    /// Atomics also count as loads and stores.
    pub atomic: bool,
}

/// The types that instructions gave to the values of a region.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ValueKinds {
    pub f32: bool,
    pub f64: bool,
    /// Integers and untyped bits, halves included.
    pub bits: bool,
}

impl ValueKinds {
    pub fn any(self) -> bool {
        self.f32 || self.f64 || self.bits
    }
}

/// Totals over the blocks that ran. A request is one instruction of one warp; a sector is an aligned
/// 32 bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub warp_instructions: u64,
    /// Warp instructions without those that ptxas folds away: `mov`, `cvta`, `ld.param`, and shared
    /// loads that merge into a wider one.
    pub issued_instructions: u64,
    pub fp32_instructions: u64,
    pub fp64_instructions: u64,
    /// Division, roots, transcendentals and conversions.
    pub special_instructions: u64,
    /// Over active lanes; a multiply-add is two.
    pub flops: u64,
    pub barriers: u64,
    pub shuffles: u64,
    pub global_load_requests: u64,
    pub global_load_sectors: u64,
    pub global_store_requests: u64,
    pub global_store_sectors: u64,
    /// The fewest sectors that could hold the distinct bytes of each load and store.
    pub global_sectors_ideal: u64,
    /// Distinct 128-byte lines of each load and store: what L1 looks up.
    pub global_lines: u64,
    /// Sectors loaded, each counted once for a block: what reaches L2 if L1 keeps everything.
    pub block_load_sectors: u64,
    /// Round trips to global memory that a warp waits for in turn. The independent loads of a basic
    /// block share one, unless a global store stands between them and they are not `.nc`.
    pub global_load_waits: u64,
    pub global_atomic_requests: u64,
    pub global_atomic_lanes: u64,
    pub local_requests: u64,
    pub shared_requests: u64,
    pub shared_wavefronts: u64,
    pub shared_wavefronts_ideal: u64,
    /// Wavefronts once neighbouring loads from one base merge into 64 or 128 bits, as ptxas does.
    pub shared_wavefronts_merged: u64,
}

impl Counters {
    /// Every counter times `factor`, rounded: a sample of blocks scaled up to its grid.
    pub fn scaled(mut self, factor: f64) -> Self {
        for counter in self.all() {
            *counter = (*counter as f64 * factor).round() as u64;
        }
        self
    }

    fn all(&mut self) -> [&mut u64; size_of::<Self>() / size_of::<u64>()] {
        [
            &mut self.warp_instructions,
            &mut self.issued_instructions,
            &mut self.fp32_instructions,
            &mut self.fp64_instructions,
            &mut self.special_instructions,
            &mut self.flops,
            &mut self.barriers,
            &mut self.shuffles,
            &mut self.global_load_requests,
            &mut self.global_load_sectors,
            &mut self.global_store_requests,
            &mut self.global_store_sectors,
            &mut self.global_sectors_ideal,
            &mut self.global_lines,
            &mut self.block_load_sectors,
            &mut self.global_load_waits,
            &mut self.global_atomic_requests,
            &mut self.global_atomic_lanes,
            &mut self.local_requests,
            &mut self.shared_requests,
            &mut self.shared_wavefronts,
            &mut self.shared_wavefronts_ideal,
            &mut self.shared_wavefronts_merged,
        ]
    }
}

impl AddAssign for Counters {
    fn add_assign(&mut self, mut other: Self) {
        for (total, more) in self.all().into_iter().zip(other.all()) {
            *total = total.saturating_add(*more);
        }
    }
}
