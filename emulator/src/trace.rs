//! What a traced launch hands to its caller.

use crate::Location;
use crate::lanes::{WARP_SIZE, lanes_of};

/// What one instruction of one warp does to one array.
#[derive(Debug, Clone, Copy)]
pub struct TracedAccess<'a> {
    pub block: [u32; 3],
    pub warp: u32,
    /// How many barriers the whole block has passed.
    pub phase: u32,
    /// Numbers for the calls that lead to the instruction, and for itself; the same in every launch.
    pub site: &'a [u32],
    /// The instruction's place, then each call that leads there, inlined or not. Empty if the PTX has
    /// no line information.
    pub positions: &'a [Position<'a>],
    /// The line that faults and counters give it.
    pub location: Option<&'a Location>,
    pub space: TracedSpace,
    /// A region's name, or the symbol of a shared array or of a variable that has no region. Empty for
    /// local memory.
    pub array: &'a str,
    /// The address of `array`.
    pub start: u64,
    pub kind: TracedKind,
    /// For each lane.
    pub bytes: u32,
    /// The aligned 32 bytes that the lanes touch, as [`Counters`](crate::Counters) counts them.
    pub sectors: u32,
    /// The wavefronts that a shared access takes, and would take with no bank conflict.
    #[doc(hidden)]
    pub wavefronts: [u32; 2],
    pub(crate) mask: u32,
    pub(crate) addresses: &'a [u64; WARP_SIZE],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position<'a> {
    pub file: &'a str,
    pub line: u32,
    /// 0 if unknown.
    pub column: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TracedSpace {
    Global,
    Shared,
    Local,
    Constant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TracedKind {
    Load,
    Store,
    Atomic,
}

impl TracedAccess<'_> {
    /// Each active lane with its address. A shared one is an offset into the block's memory, and a
    /// local one into the thread's.
    pub fn lanes(&self) -> impl Iterator<Item = (u32, u64)> {
        lanes_of(self.mask).map(|lane| (lane as u32, self.addresses[lane]))
    }
}
