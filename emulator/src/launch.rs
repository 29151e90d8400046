//! What a caller hands to the emulator.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::Environment;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The little-endian bytes of each kernel parameter.
    pub args: Vec<Vec<u8>>,
}

/// One allocation of device memory. Regions do not overlap and lie below 2^47.
#[derive(Debug)]
pub struct Region<'a> {
    /// The address at which device code sees `bytes`.
    pub address: u64,
    pub bytes: &'a mut [u8],
    /// What fault messages call it.
    pub name: String,
    /// The module variable that lives here. A variable with no region gets private storage, filled
    /// from its initializer, for the length of one launch.
    pub symbol: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Run only these blocks, by index in the grid.
    pub blocks: Option<Vec<[u32; 3]>>,
    /// Of each block, run only the first warp. It suits kernels whose warps never meet.
    pub only_first_warp: bool,
    /// Look for races and uninitialized reads. Bounds, alignment and barriers are always checked.
    pub check: bool,
    /// Fill in [`Outcome::counters`](crate::Outcome) and `lines`.
    pub count: bool,
    /// With `count`: those of these blocks that finish get a place in [`Outcome::records`](crate::Outcome).
    pub watched: Vec<[u32; 3]>,
    pub schedule: Schedule,
    /// With `check`: a launch that races is undone and run again in lockstep, so that its result is the
    /// one that a GPU usually gives. The races reported are those of the first run.
    pub replays_races: bool,
    pub rounding: Rounding,
    pub environment: Option<Arc<Environment>>,
    /// Past this many warp instructions the launch ends with a `Timeout` fault.
    pub instruction_limit: Option<u64>,
    /// At this time the launch ends as `OutOfTime`, which blames nobody.
    pub deadline: Option<Instant>,
}

/// The order in which warps run. A kernel with a defined result gives it under each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Schedule {
    /// Blocks ascend, and each warp in turn runs to its next barrier.
    #[default]
    Forward,
    /// Blocks and warps descend, and the highest lane loses a same-address store.
    Backward,
    /// Blocks ascend, and the warps of a block take turns at every memory access. Threads that only
    /// duplicate each other's work then give the result of one.
    Lockstep,
}

/// Disturbed rounding shows how much of a result is rounding error.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    Exact,
    /// Each finite, non-zero result of float arithmetic moves one ulp up or down, pseudo-randomly.
    Jittered,
    /// Each finite, non-zero result of float arithmetic moves one ulp away from zero.
    Inflated,
}
