//! Finds races in shared and global memory.

use super::conflicts::{
    BLOCK, BYTES, Cell, Conflict, HAS_BLOCK_SCOPE, IS_SILENT, IS_STRONG, Judge, Record, SITE,
    THREAD, TIME,
};
use super::handoffs::{Flag, Handoffs};
use super::ordering::Ordering;
use super::page_cells::PAGE_WORDS;
use super::race_report::{Circumstances, Race};
use super::repeats::Repeats;
use super::shadow::GlobalShadow;
use super::{Access, Findings, Observer, Pattern, describe_shared_byte};
use crate::lanes::{Lanes, Mask, WARP_SIZE};
use crate::machine::Grid;
use crate::program::{Action, MemoryScope, Op, Strength};
use crate::types::Space;
use crate::{Culprit, FaultKind};

pub(super) struct Races<'g> {
    grid: &'g Grid<'g>,
    shadow: &'g GlobalShadow<'g>,
    /// Whether the block has read a flag or taken a ticket in global memory.
    has_polled: bool,
    ordinal: u64,
    ordering: Ordering,
    repeats: Repeats,
    /// Empty until the block touches shared memory.
    shared: Vec<Cell>,
    /// The logarithm of the bytes in a shared cell: of the kernel's narrowest access, or a word.
    shared_shift: u32,
    /// If the kernel has fences.
    handoffs: Option<Handoffs>,
}

impl<'g> Races<'g> {
    pub(super) fn new(grid: &'g Grid<'g>, shadow: &'g GlobalShadow<'g>) -> Self {
        let code = &grid.program.code;
        let sizes = code.iter().filter_map(|instr| match instr.op {
            Op::Memory(op) if matches!(op.space, Space::Shared | Space::Generic) => Some(op.bytes),
            _ => None,
        });
        let has_fences = code.iter().any(|instr| matches!(instr.op, Op::Fence(_)));
        Self {
            grid,
            shadow,
            has_polled: false,
            ordinal: 0,
            ordering: Ordering::new(grid.warps_per_block()),
            repeats: Repeats::new(grid.program.site_count),
            shared: Vec::new(),
            shared_shift: sizes.fold(4, u32::min).ilog2(),
            handoffs: has_fences.then(|| Handoffs::new(grid.warps_per_block())),
        }
    }

    /// What the records of an access's lanes have in common.
    fn record(&mut self, access: &Access) -> Record {
        let is_strong = match access.op.strength {
            Strength::Plain => false,
            // With fences, volatile shared memory is a flag. Without, it is old warp-synchronous code.
            Strength::Volatile => self.handoffs.is_some() || access.place.space == Space::Global,
            Strength::Atomic => true,
        };
        Record::default()
            .with(IS_STRONG, is_strong.into())
            .with(HAS_BLOCK_SCOPE, (access.op.scope == MemoryScope::Block).into())
            .with(SITE, self.grid.program.code[access.pc].location.unwrap_or(u32::MAX))
            .with(TIME, self.ordering.stamp())
            .with(BLOCK, self.ordinal as u32 & BLOCK.max())
    }

    fn check_shared(&mut self, access: &Access, findings: &mut Findings) {
        let (common, shift) = (self.record(access).with(BYTES, 1), self.shared_shift);
        if self.shared.is_empty() {
            self.shared
                .resize(self.grid.shared_bytes().next_multiple_of(4) >> shift, Cell::default());
        }
        let judge =
            Judge { ordering: &self.ordering, handoffs: self.handoffs.as_ref(), flag: None };
        if access.op.action == Action::Load && access.pattern == Pattern::Consecutive {
            let cells = &self.shared[access.place.offset(0) >> shift..]
                [..(WARP_SIZE * access.op.bytes as usize) >> shift];
            if cells.iter().fold(true, |all, &cell| all & judge.adds_nothing(cell, common)) {
                return;
            }
        }
        let found = visit(access, common, shift, |offset, current| {
            let cell = &mut self.shared[offset >> shift];
            let conflict = if access.op.action == Action::Load {
                judge.read(cell, current)
            } else {
                judge.write(cell, current)
            };
            // In the memory that is reserved for them, cooperative groups do rely on shuffles for order.
            conflict.filter(|conflict| {
                let is_reserved = self.grid.program.shared.zeroed.contains(&(offset / 4));
                !(is_reserved && conflict.earlier.is_from_same_warp(current))
            })
        });
        if let Some(race) = found {
            self.report(access, &race, findings, || describe_shared_byte(self.grid, race.offset));
        }
    }

    fn check_global(&mut self, access: &Access, findings: &mut Findings) {
        if self.repeats.is_redundant(access, self.ordering.stamp()) {
            return;
        }
        let (common, shadow, buffer) = (self.record(access), self.shadow, access.place.buffer);
        let reads_handed_data = access.op.reads_data && self.has_polled;
        let bytes = BYTES.max() >> 4u32.saturating_sub(access.op.bytes);
        let mut held = None;
        let found = visit(access, common, 2, |offset, current| {
            let page = offset / 4 / PAGE_WORDS;
            // One lock at a time, or two workers could deadlock.
            held.take_if(|(held, _)| *held != page);
            let (_, cells) = held.get_or_insert_with(|| (page, shadow.cells(buffer, page)));
            if access.op.action != Action::Load {
                cells.fit(access.op.bytes);
            }
            let current = current.with(BYTES, bytes << (offset % 4));
            let flag = Some(Flag::Global { buffer, offset });
            let judge = Judge { ordering: &self.ordering, handoffs: self.handoffs.as_ref(), flag };
            let judged = |cell: &mut Cell, current| match access.op.action {
                Action::Load if reads_handed_data => judge.read_handed_data(cell, current),
                Action::Load => judge.read(cell, current),
                _ => judge.write(cell, current),
            };
            let conflict = cells.visit(offset / 4 % PAGE_WORDS, current, judged);
            conflict.inspect(|conflict| {
                if conflict.earlier.is_from_other_block(current) {
                    shadow.note_race_between_blocks()
                }
            })
        });
        drop(held);
        if let Some(race) = found {
            let buffer = &self.grid.memory.buffers[buffer];
            self.report(access, &race, findings, || buffer.describe_byte(race.offset));
        }
    }

    fn report(
        &self,
        access: &Access,
        race: &Race,
        findings: &mut Findings,
        place: impl FnOnce() -> (String, Culprit),
    ) {
        let (ordinal, location) = (self.ordinal, self.grid.program.code[access.pc].location);
        findings.faults.report(FaultKind::Race, location, ordinal, || {
            let is_write = access.op.action != Action::Load;
            let now = Circumstances { ordinal, location, is_write, follows_poll: self.has_polled };
            race.report(self.grid, &now, place())
        });
    }
}

fn may_signal(access: &Access) -> bool {
    access.op.strength != Strength::Plain
        && matches!(access.place.space, Space::Shared | Space::Global)
}

/// Calls `check` with the offset and record of each lane's access to each cell of `1 << shift` bytes,
/// and returns the first race.
#[inline(always)]
fn visit(
    access: &Access,
    common: Record,
    shift: u32,
    mut check: impl FnMut(usize, Record) -> Option<Conflict>,
) -> Option<Race> {
    // Two lanes of a broadcast tell as much as all of them.
    let is_broadcast = access.pattern == Pattern::Uniform && access.op.action == Action::Load;
    let mut found = None;
    for lane in access.lanes().take(if is_broadcast { 2 } else { WARP_SIZE }) {
        let record = common.with(THREAD, (access.warp * WARP_SIZE + lane) as u32);
        let mut byte = 0;
        while byte < access.op.bytes as usize {
            let current = record.with(IS_SILENT, !access.changed[byte / 4 % 4] >> lane & 1);
            let offset = access.place.offset(lane) + byte;
            if let Some(conflict) = check(offset, current) {
                found.get_or_insert(Race { offset, current, conflict });
            }
            byte += 1 << shift;
        }
    }
    found
}

impl Observer for Races<'_> {
    fn block_started(&mut self, ordinal: u64) {
        self.ordinal = ordinal;
        self.has_polled = false;
        self.ordering.restart();
        if let Some(handoffs) = &mut self.handoffs {
            handoffs.restart(ordinal as u32 & BLOCK.max());
        }
        self.shared.clear();
        self.repeats.forget();
    }

    fn will_write(&mut self, access: &Access) {
        if let Some(handoffs) = self.handoffs.as_mut().filter(|_| may_signal(access)) {
            handoffs.release(access, self.shadow);
        }
        if access.place.space == Space::Global && !self.repeats.is_rewrite(access) {
            let step = if access.pattern == Pattern::Scattered { 1 } else { WARP_SIZE - 1 };
            for lane in (0..WARP_SIZE).step_by(step) {
                self.shadow
                    .preserve(access.place.buffer, access.place.offset(lane) / 4 / PAGE_WORDS);
            }
        }
    }

    fn accessed(&mut self, access: &Access, findings: &mut Findings) {
        if may_signal(access) && !self.grid.program.code[access.pc].defs.is_empty() {
            self.has_polled |= access.place.space == Space::Global && !access.op.reads_data;
            if let Some(handoffs) = &mut self.handoffs {
                handoffs.acquire(access, self.shadow);
            }
        }
        match access.place.space {
            Space::Shared => self.check_shared(access, findings),
            Space::Global
                if access.op.action != Action::Load || self.shadow.tracks(access.place.buffer) =>
            {
                self.check_global(access, findings)
            }
            _ => {}
        }
    }

    fn copy_completed(&mut self, access: &Access, findings: &mut Findings) {
        self.check_shared(access, findings);
    }

    fn lanes_met(&mut self, warp: usize, lanes: Mask, orders_memory: bool) {
        if orders_memory {
            self.ordering.lanes_met(warp, lanes);
        }
        // What is already visible needs no ordering. Cooperative groups pass on a ticket by a shuffle.
        self.handoffs.iter_mut().for_each(|handoffs| handoffs.lanes_met(warp, lanes));
    }

    fn warps_met(&mut self, warps: Mask) {
        self.ordering.warps_met(warps);
        self.handoffs.iter_mut().for_each(|handoffs| handoffs.warps_met(warps));
    }

    fn released(&mut self, warp: usize, clock: &mut Lanes) {
        self.ordering.release(warp, clock);
        self.handoffs.iter_mut().for_each(|handoffs| handoffs.arrive(warp));
    }

    fn acquired(&mut self, warp: usize, clock: &Lanes) {
        self.ordering.acquire(warp, clock);
        self.handoffs.iter_mut().for_each(|handoffs| handoffs.await_arrivals(warp));
    }

    fn fenced(&mut self, warp: usize, lanes: Mask, scope: MemoryScope) {
        if let Some(handoffs) = &mut self.handoffs {
            handoffs.fence(warp, lanes, scope, &mut self.ordering);
        }
    }
}
