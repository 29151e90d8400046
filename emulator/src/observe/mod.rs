//! What watches a block run: one interface, and one observer a file.

mod banks;
mod clock;
mod conflicts;
mod counters;
mod findings;
mod handoffs;
mod ordering;
mod page_cells;
mod race_report;
mod races;
mod record;
mod repeats;
mod request_cost;
mod shadow;
mod trace;
mod usage;

pub(crate) use findings::{Findings, Report};
pub(crate) use shadow::GlobalShadow;
pub(crate) use trace::{Listen, Listener};

use crate::Culprit;
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, first_lane};
use crate::machine::Grid;
use crate::program::{MemoryOp, MemoryScope, SharedArray};
use crate::types::Space;

/// Each resident block has its own observers. They see one block after another, and change nothing.
pub(crate) trait Observer: Send {
    fn block_started(&mut self, _ordinal: u64) {}

    /// Called before a store or an atomic.
    fn will_write(&mut self, _access: &Access) {}

    /// Called after the access, which was within bounds.
    fn accessed(&mut self, access: &Access, findings: &mut Findings);

    /// The store of a `cp.async`, already seen when it started, has been waited for.
    fn copy_completed(&mut self, _access: &Access, _findings: &mut Findings) {}

    /// These lanes waited for each other. [`ALL_LANES`] stands for all that have not exited. Only
    /// `__syncwarp` orders their accesses; a shuffle or a vote does not.
    fn lanes_met(&mut self, _warp: usize, _lanes: Mask, _orders_memory: bool) {}

    /// These warps, one bit each, met at a barrier. [`ALL_LANES`] stands for the whole block.
    fn warps_met(&mut self, _warps: Mask) {}

    fn fenced(&mut self, _warp: usize, _lanes: Mask, _scope: MemoryScope) {}

    /// The warp arrives at an `mbarrier`, which keeps `clock` for those who wait there.
    fn released(&mut self, _warp: usize, _clock: &mut Lanes) {}

    fn acquired(&mut self, _warp: usize, _clock: &Lanes) {}

    /// These lanes entered a function by the call at `pc`.
    fn called(&mut self, _warp: usize, _lanes: Mask, _pc: usize) {}

    fn returned(&mut self, _warp: usize, _lanes: Mask) {}

    /// Called for a watched block, with each warp's executions of each instruction.
    fn block_finished(&mut self, _executions: &[&[u64]], _findings: &mut Findings) {}

    /// Called once, after the last block.
    fn finish(&self, _findings: &mut Findings) {}
}

pub(crate) fn observers<'g>(grid: &'g Grid<'g>) -> Vec<Box<dyn Observer + 'g>> {
    let mut observers: Vec<Box<dyn Observer>> = vec![Box::new(usage::Usage)];
    if grid.options.count {
        observers.push(Box::new(counters::Counting::new(grid)));
    }
    if !grid.options.watched.is_empty() {
        observers.push(Box::new(record::Recorder::new(grid)));
    }
    if let Some(shadow) = &grid.shadow {
        observers.push(Box::new(races::Races::new(grid, shadow)));
    }
    if let Some(listener) = grid.extras.listener {
        observers.push(Box::new(trace::Tracer::new(grid, listener)));
    }
    observers
}

/// The lanes of a request that reach one buffer, or shared memory, or local memory.
#[derive(Clone)]
pub(crate) struct Place {
    /// Never generic.
    pub(crate) space: Space,
    pub(crate) mask: Mask,
    /// Offsets into the block's shared or local memory, or else the low words of the addresses. Lanes
    /// outside the mask repeat the first lane in it.
    pub(crate) addresses: Lanes,
    pub(crate) buffer: usize,
    /// Added to an address, with wrapping, this gives an offset into the buffer's words.
    pub(crate) origin: usize,
}

pub(crate) struct Access<'a> {
    pub(crate) pc: usize,
    pub(crate) op: &'a MemoryOp,
    pub(crate) warp: usize,
    pub(crate) place: &'a Place,
    pub(crate) pattern: Pattern,
    /// False if other lanes of the instruction have reached another buffer in this space.
    pub(crate) is_new_request: bool,
    pub(crate) is_descending: bool,
    /// For each word written, the lanes that changed it.
    pub(crate) changed: [Mask; 4],
    pub(crate) cost: request_cost::RequestCost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pattern {
    Uniform,
    /// All 32 lanes, each right after the one before.
    Consecutive,
    Scattered,
}

impl Place {
    #[inline(always)]
    pub(crate) fn offset(&self, lane: usize) -> usize {
        self.origin.wrapping_add(self.addresses[lane] as usize)
    }
}

impl Pattern {
    #[inline(always)]
    pub(crate) fn of(addresses: &Lanes, mask: Mask, bytes: u32) -> Self {
        if addresses.has_stride(0) {
            Self::Uniform
        } else if mask == ALL_LANES
            && addresses.has_stride(bytes)
            && addresses[0] < addresses[WARP_SIZE - 1]
        {
            Self::Consecutive
        } else {
            Self::Scattered
        }
    }
}

impl Access<'_> {
    /// The lanes in the order in which they take effect.
    #[inline(always)]
    pub(crate) fn lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let (mut rest, is_descending) = (self.place.mask, self.is_descending);
        std::iter::from_fn(move || {
            let lane = if is_descending {
                rest.checked_ilog2()? as usize
            } else {
                (rest != 0).then(|| first_lane(rest))?
            };
            rest &= !(1 << lane);
            Some(lane % WARP_SIZE)
        })
    }
}

fn shared_array_at<'g>(grid: &'g Grid, offset: usize) -> Option<&'g SharedArray> {
    let arrays = grid.program.shared.arrays.iter().filter(|array| array.offset as usize <= offset);
    arrays.max_by_key(|array| array.offset)
}

/// As in "byte 8 of shared `tile`".
pub(crate) fn describe_shared_byte(grid: &Grid, address: usize) -> (String, Culprit) {
    let mut place = Culprit { address: Some(address as i64), ..Culprit::default() };
    let Some(array) = shared_array_at(grid, address) else {
        return (format!("byte {address} of shared memory"), place);
    };
    let offset = *place.offset.insert(address as i64 - i64::from(array.offset));
    let name = place.array.insert(shared_array_name(&array.symbol));
    (format!("byte {offset} of shared `{name}`"), place)
}

/// What the source calls the shared array with this symbol.
pub fn shared_array_name(symbol: &str) -> String {
    // A plain `s` would read as the type `short`.
    let mangled =
        cpp_demangle::Symbol::new(symbol.as_bytes()).ok().filter(|_| symbol.starts_with("_Z"));
    let demangled = mangled.and_then(|symbol| symbol.demangle().ok());
    let name = demangled.as_deref().unwrap_or(symbol);
    name.rsplit("::").next().unwrap_or(name).to_owned()
}
