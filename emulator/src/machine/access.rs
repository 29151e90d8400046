//! Loads, stores and atomics.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;

use super::block::Scratch;
use super::bounds::Addresses;
use super::interpret::Running;
use super::rounding::Disturbance;
use super::{Grid, Step, Words, atomic};
use crate::Rounding;
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, first_lane};
use crate::observe::{Access, Pattern, Place};
use crate::program::{Action, AtomicOp, Instr, MemoryOp, Row, Strength};
use crate::types::{Space, Type};

impl Running<'_, '_> {
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        pc: usize,
        instr: &Instr,
        op: &MemoryOp,
        mut lanes: Mask,
    ) -> Step {
        let mut spaces_seen = 0u8;
        let address = self.warp.provenance.get(instr.uses[0].index()).copied();
        while lanes != 0 {
            let regular = if lanes == ALL_LANES { self.resolve_regular(instr, op) } else { None };
            let (place, pattern) = match regular {
                Some(resolved) => resolved,
                None => {
                    let place =
                        self.resolve(instr, op, &self.addresses(&instr.uses, op.offset), lanes)?;
                    let pattern = Pattern::of(&place.addresses, place.mask, op.bytes);
                    (place, pattern)
                }
            };
            lanes &= !place.mask;
            let space_bit = 1 << place.space as u8;
            let mut access = Access {
                pc,
                op,
                warp: self.warp.number,
                pattern,
                place: &place,
                is_new_request: spaces_seen & space_bit == 0,
                is_descending: self.grid.is_backward(),
                changed: [0; 4],
                cost: Default::default(),
            };
            spaces_seen |= space_bit;
            if self.grid.extras.is_precise {
                self.follow_access(instr, &access);
            }
            let block = &mut *self.block;
            if op.action != Action::Load {
                block.observers.iter_mut().for_each(|observer| observer.will_write(&access));
            }
            let words = words_at(self.grid, &block.shared, &block.local, &place);
            let rows = &mut self.warp.rows;
            match op.action {
                Action::Load if op.strength == Strength::Plain => {
                    load(words, &access, rows, &instr.defs)
                }
                Action::Store if op.strength == Strength::Plain => {
                    store(words, &mut access, rows, &instr.uses[2..])
                }
                _ => synchronizing(words, &mut access, rows, instr, self.grid.options.rounding),
            }
            if op.strength != Strength::Plain
                && let Some(value) = instr.defs.first()
            {
                let lane = first_lane(place.mask);
                let read =
                    rows[value.index()][lane].wrapping_mul(0x9e37_79b9) ^ place.addresses[lane];
                self.warp.polling.note(
                    read.wrapping_add((pc as u32).wrapping_mul(0x85eb_ca6b)),
                    place.space == Space::Global,
                );
            }
            for observer in &mut block.observers {
                observer.accessed(&access, &mut block.findings);
            }
            if let Some(address) = address {
                self.probe_access(instr, &access, address);
            }
            if self.grid.options.check {
                self.track_access(instr, &access);
                if op.is_async {
                    self.warp.copies.start(pc, &place);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn addresses(&self, uses: &[Row], offset: i64) -> Addresses {
        let (low, high) = (&self.warp.rows[uses[0].index()], &self.warp.rows[uses[1].index()]);
        let sum = Lanes::from_fn(|lane| low[lane].wrapping_add(offset as u32));
        let carried =
            |lane: usize| u32::from(sum[lane] < low[lane]).wrapping_add((offset >> 32) as u32);
        [sum, Lanes::from_fn(|lane| high[lane].wrapping_add(carried(lane)))]
    }

    /// Reads up to 8 bytes for one lane, with bounds checked and nobody observing.
    pub(super) fn peek(
        &mut self,
        instr: &Instr,
        lane: usize,
        address: u64,
        bytes: u32,
    ) -> Step<u64> {
        let op = MemoryOp::plain(Action::Load, Space::Generic, Type::Unsigned(8 * bytes), bytes, 0);
        let addresses = [Lanes::splat(address as u32), Lanes::splat((address >> 32) as u32)];
        let place = self.resolve(instr, &op, &addresses, 1 << lane)?;
        let words = words_at(self.grid, &self.block.shared, &self.block.local, &place);
        Ok(atomic::read(words, place.offset(lane), bytes))
    }
}

#[inline(always)]
pub(super) fn words_at<'a>(
    grid: &'a Grid,
    shared: &'a Scratch,
    local: &'a Scratch,
    place: &Place,
) -> &'a Words {
    match place.space {
        Space::Shared => &shared.words,
        Space::Local => &local.words,
        _ => grid.memory.buffers[place.buffer].words(),
    }
}

#[inline(always)]
fn load(words: &Words, access: &Access, rows: &mut [Lanes], defs: &[Row]) {
    let (place, bytes) = (access.place, access.op.bytes);
    let first = place.offset(0) / 4;
    for (word, def) in defs.iter().enumerate() {
        if place.mask == ALL_LANES && bytes == 4 && access.pattern == Pattern::Consecutive {
            // Straight into the row: a vector copy of words just stored one by one would stall.
            rows[def.index()]
                .iter_mut()
                .zip(&words[first..][..WARP_SIZE])
                .for_each(|(to, word)| *to = word.load(Relaxed));
            continue;
        }
        let mut values = match access.pattern {
            Pattern::Uniform => Lanes::splat(words[first + word].load(Relaxed)),

            _ => Lanes::from_fn(|lane| words[place.offset(lane) / 4 + word].load(Relaxed)),
        };
        if bytes < 4 {
            values = Lanes::from_fn(|lane| {
                values[lane] >> (place.addresses[lane] % 4 * 8) & ((1 << (8 * bytes)) - 1)
            });
        }
        rows[def.index()].assign(&values, place.mask);
    }
}

#[inline(always)]
fn store(words: &Words, access: &mut Access, rows: &[Lanes], data: &[Row]) {
    let (place, bytes) = (access.place, access.op.bytes);
    for (word, row) in data.iter().enumerate() {
        let values = &rows[row.index()];
        let mut changed = 0;
        let mut write = |lane: usize, index: usize| {
            changed |= Mask::from(words[index].load(Relaxed) != values[lane]) << lane;
            words[index].store(values[lane], Relaxed);
        };
        if bytes < 4 {
            for lane in access.lanes() {
                let value = u64::from(values[lane]) & ((1 << (8 * bytes)) - 1);
                changed |= Mask::from(
                    atomic::update(words, place.offset(lane), bytes, |_| value) != value,
                ) << lane;
            }
        } else if place.mask == ALL_LANES
            && (!access.is_descending || access.pattern == Pattern::Consecutive)
        {
            (0..WARP_SIZE).for_each(|lane| write(lane, place.offset(lane) / 4 + word));
        } else {
            access.lanes().for_each(|lane| write(lane, place.offset(lane) / 4 + word));
        }
        access.changed[word] = changed;
    }
}

/// An access by which threads may talk to each other.
#[inline(never)]
fn synchronizing(
    words: &Words,
    access: &mut Access,
    rows: &mut [Lanes],
    instr: &Instr,
    rounding: Rounding,
) {
    let is_global = access.place.space == Space::Global;
    let _lock = (is_global && access.op.bytes > 4).then(atomic::lock_wide_accesses);
    fence(Release);
    match access.op.action {
        Action::Load => load(words, access, rows, &instr.defs),
        Action::Store => store(words, access, rows, &instr.uses[2..]),
        Action::Atomic(operation) => {
            read_modify_write(words, access, rows, instr, operation, rounding)
        }
    }
    fence(Acquire);
}

fn read_modify_write(
    words: &Words,
    access: &mut Access,
    rows: &mut [Lanes],
    instr: &Instr,
    operation: AtomicOp,
    rounding: Rounding,
) {
    let (op, place) = (access.op, access.place);
    let disturbance = Disturbance {
        rounding: if operation == AtomicOp::Add { rounding } else { Rounding::Exact },
        pc: access.pc,
    };
    for lane in access.lanes() {
        let mut operands = [0; 2];
        for (operand, parts) in operands.iter_mut().zip(instr.uses[2..].chunks(op.ty.words())) {
            *operand = parts
                .iter()
                .rev()
                .fold(0, |value, row| value << 32 | u64::from(rows[row.index()][lane]));
        }
        let change =
            |old| atomic::combine(operation, op.ty, old, operands, place.space == Space::Global);
        let old = atomic::update(words, place.offset(lane), op.bytes, |old| {
            disturbance.apply(change(old), op.ty)
        });
        for (def, word) in instr.defs.iter().zip([old as u32, (old >> 32) as u32]) {
            rows[def.index()][lane] = word;
        }
    }
    access.changed = [place.mask; 4];
}
