//! Follows terms through shared, local and global memory.

use std::sync::PoisonError;

use super::arithmetic::sum_error;
use super::term::{Element, Slots, Term, Tracked, bytes_of};
use crate::RoundingErrors;
use crate::machine::access::words_at;
use crate::machine::interpret::Running;
use crate::machine::memory::Buffer;
use crate::machine::{Grid, atomic};
use crate::observe::Access;
use crate::program::{Action, AtomicOp, Instr};
use crate::rounding_errors::HalfWords;
use crate::types::{Space, Type};

pub(in crate::machine) type MemoryTerms = HalfWords<Option<Term>>;

impl Running<'_, '_> {
    /// Follows terms through an access that is about to happen.
    #[inline(never)]
    pub(in crate::machine) fn follow_access(&mut self, instr: &Instr, access: &Access) {
        let mut buffers = self.grid.terms.lock().unwrap_or_else(PoisonError::into_inner);
        let place = access.place;
        let mut swap_in = |running: &mut Self, terms| match place.space {
            Space::Shared => std::mem::replace(&mut running.block.shared.terms, terms),
            Space::Local => std::mem::replace(&mut running.block.local.terms, terms),
            _ => std::mem::replace(&mut buffers[place.buffer], terms),
        };
        let mut terms = swap_in(self, MemoryTerms::default());
        match access.op.action {
            Action::Load => self.follow_load(instr, access, &terms),
            Action::Store => self.follow_store(instr, access, &mut terms),
            Action::Atomic(operation) => self.follow_atomic(instr, access, operation, &mut terms),
        }
        swap_in(self, terms);
    }

    fn follow_load(&mut self, instr: &Instr, access: &Access, terms: &MemoryTerms) {
        if terms.is_empty() {
            return self.clear_terms(&instr.defs, access.place.mask);
        }
        let bytes = access.op.bytes.min(4);
        for lane in access.lanes() {
            for (word, &def) in instr.defs.iter().enumerate() {
                let slots = read(terms, access.place.offset(lane) + 4 * word, bytes);
                self.set_terms(&[def], lane, slots);
            }
        }
    }

    fn follow_store(&self, instr: &Instr, access: &Access, terms: &mut MemoryTerms) {
        let bytes = access.op.bytes.min(4);
        for lane in access.lanes() {
            for (word, &row) in instr.uses[2..].iter().enumerate() {
                let mut slots = self.tracked(&[row], lane).slots;
                // A bf16 becomes a float by a mere move into the upper half.
                if let (Type::F32, Some(term)) = (access.op.ty, &mut slots[1]) {
                    term.widen_bf16();
                }
                write(terms, access.place.offset(lane) + 4 * word, bytes, slots);
            }
        }
    }

    fn follow_atomic(
        &mut self,
        instr: &Instr,
        access: &Access,
        operation: AtomicOp,
        terms: &mut MemoryTerms,
    ) {
        let (op, place) = (access.op, access.place);
        // What earlier lanes will have left, by offset.
        let mut updates: Vec<(usize, u64)> = Vec::new();
        for lane in access.lanes() {
            let offset = place.offset(lane);
            let words = words_at(self.grid, &self.block.shared, &self.block.local, place);
            let bits = match updates.iter().rfind(|(at, _)| *at == offset) {
                Some(&(_, bits)) => bits,
                None => atomic::read(words, offset, op.bytes),
            };
            let old = Tracked { bits, slots: read(terms, offset, op.bytes) };
            let mut operands = instr.uses[2..].chunks(op.ty.words());
            let [a, b] = [(); 2].map(|()| self.tracked(operands.next().unwrap_or_default(), lane));
            let is_global = place.space == Space::Global;
            let bits = atomic::combine(operation, op.ty, old.bits, [a.bits, b.bits], is_global);
            let same = |x: u64, y: u64| op.ty.extend(x) == op.ty.extend(y);
            let slots = match operation {
                AtomicOp::Add => sum(op.ty, &old, &a, bits),
                AtomicOp::Exchange => a.slots,
                AtomicOp::CompareAndSwap if same(old.bits, a.bits) => b.slots,
                _ if same(bits, old.bits) => old.slots,
                AtomicOp::Min | AtomicOp::Max => a.slots,
                _ => Slots::default(),
            };
            write(terms, offset, op.bytes, slots);
            updates.push((offset, bits));
            self.set_terms(&instr.defs, lane, old.slots);
        }
    }
}

fn sum(ty: Type, a: &Tracked, b: &Tracked, bits: u64) -> Slots {
    let mut result = Tracked { bits, slots: Slots::default() };
    for element in Element::all(ty) {
        let error = sum_error(element.read(a), element.read(b), element.value(bits));
        element.set_error(&mut result, error);
    }
    result.slots
}

fn read(terms: &MemoryTerms, offset: usize, bytes: u32) -> Slots {
    let count = bytes as usize / 2;
    std::array::from_fn(|slot| if slot < count { terms.get(offset + 2 * slot) } else { None })
}

fn write(terms: &mut MemoryTerms, offset: usize, bytes: u32, slots: Slots) {
    if bytes == 1 {
        terms.set(offset, None);
    }
    for (slot, &term) in slots[..bytes as usize / 2].iter().enumerate() {
        terms.set(offset + 2 * slot, term);
    }
}

/// The errors of what the launch has left in the caller's regions.
pub(in crate::machine) fn rounding_errors(grid: &Grid) -> RoundingErrors {
    let terms = std::mem::take(&mut *grid.terms.lock().unwrap_or_else(PoisonError::into_inner));
    let regions = terms.into_iter().zip(&grid.memory.buffers[..grid.memory.region_count]);
    RoundingErrors { regions: regions.map(|(terms, buffer)| errors_in(buffer, terms)).collect() }
}

fn errors_in(buffer: &Buffer, terms: MemoryTerms) -> HalfWords<f64> {
    let mut errors = HalfWords::default();
    for (offset, term) in terms.into_entries() {
        let Some(term) = term else { continue };
        let bytes = bytes_of(term.format);
        // Part of a float may have been stored alone.
        let is_aligned =
            |start: &usize| ((buffer.address & !3) as usize + start).is_multiple_of(bytes);
        let Some(start) = (offset + 2).checked_sub(bytes).filter(is_aligned) else { continue };
        let bits = atomic::read(buffer.words(), start, bytes as u32);
        let error = term.error_of(term.format, bits);
        if let Some(start) = start.checked_sub(buffer.lead as usize).filter(|_| error.is_finite()) {
            errors.set(start, error);
        }
    }
    errors
}
