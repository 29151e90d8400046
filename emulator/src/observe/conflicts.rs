//! Decides whether two accesses race.
//!
//! A cell remembers only the last write and the last read. Each notes how far the unordered accesses
//! that it replaced were spread, which is enough to find nearly all races and invent none.

use super::handoffs::{Flag, Handoffs};
use super::ordering::Ordering;
use crate::lanes::WARP_SIZE;

/// One access, packed. All zeros is no access.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Record(u64);

/// The first bit and the width of a field of a [`Record`].
#[derive(Clone, Copy)]
pub(super) struct Field(u32, u32);

/// Which bytes of the cell.
pub(super) const BYTES: Field = Field(0, 4);
const SPREAD: Field = Field(4, 2);
/// Atomic, or as good as: two such accesses do not race.
pub(super) const IS_STRONG: Field = Field(6, 1);
/// A write that left the value as it was. On a cell's read, it marks a write that an atomic displaced.
pub(super) const IS_SILENT: Field = Field(7, 1);
pub(super) const THREAD: Field = Field(8, 10);
/// An index of location. It saturates, and then the line is unknown.
pub(super) const SITE: Field = Field(18, 10);
/// It saturates, and then the access counts as ordered within its block.
pub(super) const TIME: Field = Field(28, 17);
/// Strong only towards the threads of its own block.
pub(super) const HAS_BLOCK_SCOPE: Field = Field(45, 1);
/// The low bits of the block's ordinal.
pub(super) const BLOCK: Field = Field(46, 18);

// The values of `SPREAD`.
const ONE_THREAD: u32 = 0;
const LANES: u32 = 1;
const WARPS: u32 = 2;
const BLOCKS: u32 = 3;

impl Field {
    pub(super) const fn max(self) -> u32 {
        (1 << self.1) - 1
    }
}

impl Record {
    #[inline(always)]
    pub(super) fn get(self, field: Field) -> u32 {
        (self.0 >> field.0) as u32 & field.max()
    }

    #[inline(always)]
    pub(super) fn with(self, field: Field, value: u32) -> Self {
        Self(
            self.0 & !(u64::from(field.max()) << field.0)
                | u64::from(value.min(field.max())) << field.0,
        )
    }

    /// Whether it stands for the accesses of several threads.
    pub(super) fn is_spread(self) -> bool {
        self.get(SPREAD) != ONE_THREAD
    }

    pub(super) fn is_from_other_block(self, current: Self) -> bool {
        self.distance(current) == BLOCKS
    }

    pub(super) fn is_from_same_warp(self, current: Self) -> bool {
        self.distance(current) <= LANES
    }

    /// Whether the scope of either leaves the other out.
    #[inline(always)]
    pub(super) fn has_narrow_scope_with(self, current: Self) -> bool {
        self.get(HAS_BLOCK_SCOPE) | current.get(HAS_BLOCK_SCOPE) != 0
            && self.is_from_other_block(current)
    }

    /// How far apart the current access and the farthest that this record stands for are.
    #[inline(always)]
    fn distance(self, current: Self) -> u32 {
        let threads = self.get(THREAD) ^ current.get(THREAD);
        let own = match threads {
            _ if self.get(BLOCK) != current.get(BLOCK) => BLOCKS,
            32.. => WARPS,
            1.. => LANES,
            0 => ONE_THREAD,
        };
        own.max(self.get(SPREAD))
    }

    #[inline(always)]
    fn can_conflict(self, current: Self) -> bool {
        self.get(BYTES) & current.get(BYTES) != 0
            && (self.get(IS_STRONG) & current.get(IS_STRONG) == 0
                || self.has_narrow_scope_with(current))
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cell {
    pub(super) write: Record,
    pub(super) read: Record,
}

/// The earlier access of a race.
#[derive(Clone, Copy)]
pub(super) struct Conflict {
    pub(super) earlier: Record,
    pub(super) was_write: bool,
}

pub(super) struct Judge<'a> {
    pub(super) ordering: &'a Ordering,
    /// If the kernel has fences.
    pub(super) handoffs: Option<&'a Handoffs>,
    /// The accessed place, if in global memory.
    pub(super) flag: Option<Flag>,
}

impl Judge<'_> {
    #[inline(always)]
    pub(super) fn read(&self, cell: &mut Cell, current: Record) -> Option<Conflict> {
        let write = cell.write;

        // Where threads have all stored one value, the reader may be one of them. If it is not, the
        // schedule in which it reads first shows the race.
        let may_be_own = write.is_spread() && write.get(IS_STRONG) == 0;
        let is_visible = write.get(IS_SILENT) == 0 && !may_be_own;
        let races = write.can_conflict(current) && is_visible && !self.precedes(write, current);
        cell.read = self.succeed(cell.read, current.with(IS_SILENT, 0));
        races.then_some(Conflict { earlier: write, was_write: true })
    }

    /// A strong read of data that a flag was meant to hand over. It would be atomic, but may be stale.
    pub(super) fn read_handed_data(&self, cell: &mut Cell, current: Record) -> Option<Conflict> {
        let is_far = cell.write.is_from_other_block(current);
        let as_plain = self.read(&mut cell.clone(), current.with(IS_STRONG, 0)).filter(|_| is_far);
        self.read(cell, current).or(as_plain)
    }

    #[inline(always)]
    pub(super) fn write(&self, cell: &mut Cell, current: Record) -> Option<Conflict> {
        let Cell { write, read } = *cell;
        let overlaps = write.get(BYTES) & current.get(BYTES) != 0;
        if current.get(IS_SILENT) != 0 {
            // Nobody can tell when this one happened, but they could the write that it repeats.
            cell.write = self
                .succeed(write, current)
                .with(IS_SILENT, if overlaps { write.get(IS_SILENT) } else { 1 });
            return None;
        }
        let races =
            |earlier: Record| earlier.can_conflict(current) && !self.precedes(earlier, current);
        cell.write = self.succeed(write, current);
        // Atomics of other threads must still find the plain write that this one follows.
        if current.get(IS_STRONG) != 0 && write.can_conflict(current) && !races(read) {
            cell.read = write.with(IS_SILENT, 1);
        }
        if races(write) {
            Some(Conflict { earlier: write, was_write: true })
        } else {
            races(read).then_some(Conflict { earlier: read, was_write: read.get(IS_SILENT) != 0 })
        }
    }

    /// Whether a read of shared memory is one more of many since the last barrier, with no write since then.
    #[inline(always)]
    pub(super) fn adds_nothing(&self, Cell { write, read }: Cell, current: Record) -> bool {
        let same = Record(0).with(BYTES, u32::MAX).with(IS_STRONG, 1).with(BLOCK, u32::MAX).0;
        let is_old = |record: Record| self.ordering.precedes_barrier(record.get(TIME));
        ((read.0 ^ current.0) & same == 0)
            & (read.get(SPREAD) == WARPS)
            & !is_old(read)
            & is_old(write)
    }

    /// The record that stands for `current` and for `earlier`, unless that is ordered before it.
    #[inline(always)]
    fn succeed(&self, earlier: Record, current: Record) -> Record {
        let is_alike =
            (earlier.0 ^ current.0) & Record(0).with(BYTES, 15).with(IS_STRONG, 1).0 == 0;
        if !is_alike || self.precedes(earlier, current) {
            return current;
        }
        match earlier.distance(current) {
            // The last block to come is the one to which all hand over, so the first one tests that better.
            BLOCKS => earlier.with(SPREAD, BLOCKS).with(IS_SILENT, current.get(IS_SILENT)),
            // Whoever comes next is most often the current thread, so the other's line says more.
            spread => Record(current.0 | earlier.0 & Record(0).with(HAS_BLOCK_SCOPE, 1).0)
                .with(SPREAD, spread)
                .with(SITE, earlier.get(SITE)),
        }
    }

    #[inline(always)]
    fn precedes(&self, earlier: Record, current: Record) -> bool {
        let (time, ordering) = (earlier.get(TIME), self.ordering);
        let split = |record: Record| {
            (record.get(THREAD) as usize / WARP_SIZE, record.get(THREAD) as usize % WARP_SIZE)
        };
        let ((warp, lane), (other_warp, other_lane)) = (split(current), split(earlier));
        let follows_barrier = match earlier.distance(current) {
            BLOCKS => false,
            ONE_THREAD => true,
            _ if ordering.precedes_barrier(time) || time == TIME.max() => true,
            WARPS => ordering.warp_knows(warp, other_warp, time),
            _ => {
                ordering.lane_knows(warp, lane, other_lane, time)
                    || ordering.warp_knows(warp, warp, time)
            }
        };
        follows_barrier
            || self.handoffs.is_some_and(|handoffs| self.is_handed_over(handoffs, earlier, current))
    }

    #[inline(never)]
    fn is_handed_over(&self, handoffs: &Handoffs, earlier: Record, current: Record) -> bool {
        let thread = current.get(THREAD) as usize;
        if earlier.is_from_other_block(current) {
            // A block that has read a flag has seen the writes of the flag itself, and may reset it.
            let is_signal = earlier.get(IS_STRONG) != 0 && !earlier.has_narrow_scope_with(current);
            if is_signal
                && current.get(IS_STRONG) == 0
                && self.flag.is_some_and(|flag| handoffs.has_polled(flag))
            {
                return true;
            }
            // The record does not say which the other blocks are.
            if earlier.get(BLOCK) == current.get(BLOCK) {
                return handoffs.has_heard_from_other_blocks(thread);
            }
        }
        handoffs.covers(thread, earlier.get(BLOCK), earlier.get(THREAD) as usize, earlier.get(TIME))
    }
}
