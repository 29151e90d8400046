//! Finds races in shared and global memory.

use super::conflicts::{
    BLOCK, BYTES, Cell, Conflict, IS_SILENT, IS_STRONG, Judge, Record, SITE, THREAD, TIME,
};
use super::ordering::Ordering;
use super::repeats::Repeats;
use super::shadow::{GlobalShadow, PAGE_WORDS};
use super::{Access, Findings, Observer, Pattern, Report, describe_shared_byte};
use crate::lanes::{Lanes, Mask, WARP_SIZE};
use crate::machine::Grid;
use crate::program::{Action, Op, Strength};
use crate::types::Space;
use crate::{Culprit, FaultKind};

pub(super) struct Races<'g> {
    grid: &'g Grid<'g>,
    shadow: &'g GlobalShadow<'g>,
    /// Whether the block has made a volatile or atomic read of global memory.
    has_polled: bool,
    ordinal: u64,
    ordering: Ordering,
    repeats: Repeats,
    /// Empty until the block touches shared memory.
    shared: Vec<Cell>,
    /// The logarithm of the bytes in a shared cell: of the kernel's narrowest access, or a word.
    shared_shift: u32,
    /// With fences, volatile shared memory is a flag between warps. Without, it is old warp-synchronous code.
    has_fences: bool,
}

impl<'g> Races<'g> {
    pub(super) fn new(grid: &'g Grid<'g>, shadow: &'g GlobalShadow<'g>) -> Self {
        let code = &grid.program.code;
        let sizes = code.iter().filter_map(|instr| match instr.op {
            Op::Memory(op) if matches!(op.space, Space::Shared | Space::Generic) => Some(op.bytes),
            _ => None,
        });
        Self {
            grid,
            shadow,
            has_polled: false,
            ordinal: 0,
            ordering: Ordering::new(grid.warps_per_block()),
            repeats: Repeats::new(grid.program.site_count),
            shared: Vec::new(),
            shared_shift: sizes.fold(4, u32::min).ilog2(),
            has_fences: code.iter().any(|instr| matches!(instr.op, Op::Fence(_))),
        }
    }

    /// What the records of an access's lanes have in common.
    fn record(&mut self, access: &Access) -> Record {
        let is_strong = match access.op.strength {
            Strength::Plain => false,
            Strength::Volatile => self.has_fences || access.place.space == Space::Global,
            Strength::Atomic => true,
        };
        Record::default()
            .with(IS_STRONG, is_strong.into())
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
        let judge = Judge { ordering: &self.ordering, is_handed_over: |_| false };
        if access.op.action == Action::Load && access.pattern == Pattern::Consecutive {
            let cells = &self.shared[access.place.offset(0) >> shift..]
                [..(WARP_SIZE * access.op.bytes as usize) >> shift];
            if cells.iter().fold(true, |all, &cell| all & judge.adds_nothing(cell, common)) {
                return;
            }
        }
        let found = visit(access, common, shift, |offset, current| {
            let cell = &mut self.shared[offset >> shift];
            if access.op.action == Action::Load {
                judge.read(cell, current)
            } else {
                judge.write(cell, current)
            }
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
        // Which flag a block has read is not followed: any fence that a poll comes after will do.
        let is_handed_over = |earlier: Record| {
            let Some(fenced) = shadow.last_fence(earlier.get(BLOCK)).filter(|_| self.has_polled)
            else {
                return false;
            };
            earlier.is_spread() || earlier.get(IS_STRONG) != 0 || earlier.get(TIME) < fenced
        };
        let judge = Judge { ordering: &self.ordering, is_handed_over };
        let bytes = BYTES.max() >> 4u32.saturating_sub(access.op.bytes);
        let mut held = None;
        let found = visit(access, common, 2, |offset, current| {
            let page = offset / 4 / PAGE_WORDS;
            // One lock at a time, or two workers could deadlock.
            held.take_if(|(held, _)| *held != page);
            let (_, cells) = held.get_or_insert_with(|| (page, shadow.cells(buffer, page)));
            let (cell, current) =
                (&mut cells[offset / 4 % PAGE_WORDS], current.with(BYTES, bytes << (offset % 4)));
            let conflict = if access.op.action == Action::Load {
                judge.read(cell, current)
            } else {
                judge.write(cell, current)
            };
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
        findings.faults.report(
            FaultKind::Race,
            self.grid.program.code[access.pc].location,
            self.ordinal,
            || {
                let Conflict { earlier, was_write } = race.conflict;
                let (byte, place) = place();
                let verb = if access.op.action == Action::Load { "reads" } else { "writes" };
                let is_far = earlier.is_from_other_block(race.current);
                let [x, y, z] = self.grid.thread_index(earlier.get(THREAD) as usize);
                let other = match is_far {
                    true => "another block".to_owned(),
                    false if earlier.is_spread() => "another thread".to_owned(),
                    false => format!("thread ({x}, {y}, {z})"),
                };
                let deed = if was_write { "writes" } else { "reads" };
                let line = self
                    .grid
                    .describe_line(Some(earlier.get(SITE)).filter(|&site| site != SITE.max()));
                let gap =
                    if is_far { "and nothing orders the two" } else { "with no barrier between" };
                let deed = format!("{verb} {byte}, which {other} {deed} on {line}, {gap}");
                let Report { message, culprit } =
                    self.grid.blame(self.ordinal, race.current.get(THREAD) as usize, &deed);
                Report { message, culprit: culprit.at(place) }
            },
        );
    }
}

struct Race {
    offset: usize,
    current: Record,
    conflict: Conflict,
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
        self.shared.clear();
        self.repeats.forget();
    }

    fn will_write(&self, access: &Access) {
        if access.place.space == Space::Global && !self.repeats.is_rewrite(access) {
            let step = if access.pattern == Pattern::Scattered { 1 } else { WARP_SIZE - 1 };
            for lane in (0..WARP_SIZE).step_by(step) {
                self.shadow
                    .preserve(access.place.buffer, access.place.offset(lane) / 4 / PAGE_WORDS);
            }
        }
    }

    fn accessed(&mut self, access: &Access, findings: &mut Findings) {
        if access.op.strength != Strength::Plain
            && !self.grid.program.code[access.pc].defs.is_empty()
        {
            self.ordering.poll(access.warp);
            self.has_polled |= access.place.space == Space::Global;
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

    fn lanes_met(&mut self, warp: usize, lanes: Mask) {
        self.ordering.lanes_met(warp, lanes);
    }

    fn warps_met(&mut self, warps: Mask) {
        self.ordering.warps_met(warps);
    }

    fn released(&mut self, warp: usize, clock: &mut Lanes) {
        self.ordering.release(warp, clock);
    }

    fn acquired(&mut self, warp: usize, clock: &Lanes) {
        self.ordering.acquire(warp, clock);
    }

    fn fenced(&mut self, warp: usize, is_device_wide: bool) {
        let time = self.ordering.fence(warp);
        if is_device_wide {
            self.shadow.note_fence(self.ordinal as u32 & BLOCK.max(), time);
        }
    }
}
