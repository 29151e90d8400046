//! Carries beside each float its distance from what a much higher precision would have given. The values
//! themselves, and so the control flow, are those of an ordinary run.

mod arithmetic;
mod memory;
mod packing;
mod term;

pub(super) use memory::{MemoryTerms, rounding_errors};

use super::interpret::Running;
use super::warp::Group;
use crate::alu::Compute;
use crate::lanes::{Lanes, Mask, WARP_SIZE, join, lanes_of};
use crate::operation::{Operation, Verb};
use crate::program::{Instr, Op, Row};
use term::{Slots, Term, Tracked};

/// The terms of one row of a warp's registers.
#[derive(Clone, Copy, Default)]
pub(super) struct RowTerms {
    /// The lanes whose entry counts. Most rows hold integers, and have none.
    inexact: Mask,
    lanes: [[Option<Term>; 2]; WARP_SIZE],
}

impl RowTerms {
    fn get(&self, lane: usize) -> [Option<Term>; 2] {
        if self.inexact >> lane & 1 != 0 { self.lanes[lane] } else { [None; 2] }
    }

    fn set(&mut self, lane: usize, terms: [Option<Term>; 2]) {
        let is_inexact = terms.iter().any(Option::is_some);
        self.inexact = self.inexact & !(1 << lane) | Mask::from(is_inexact) << lane;
        self.lanes[lane] = terms;
    }
}

impl Running<'_, '_> {
    /// Follows terms through an instruction that is about to run.
    #[inline(never)]
    pub(super) fn follow_errors(&mut self, instr: &Instr, active: Mask) {
        let terms = &mut self.warp.terms;
        let is_exact = instr.uses.iter().all(|row| terms[row.index()].inexact & active == 0);
        match (&instr.op, instr.operation) {
            // These are followed once their addresses, or their other lanes, are known.
            (Op::Memory(_) | Op::Collective(_), _) => {}
            (Op::Compute(compute, _), Some(operation))
                if operation.result.is_float() || !is_exact =>
            {
                self.follow_computation(instr, compute, operation, active)
            }
            (Op::Move, _) if !is_exact => {
                for (to, from) in instr.defs.iter().zip(&instr.uses) {
                    for lane in lanes_of(active) {
                        let moved = terms[from.index()].get(lane);
                        terms[to.index()].set(lane, moved);
                    }
                }
            }
            _ => self.clear_terms(&instr.defs, active),
        }
    }

    fn follow_computation(
        &mut self,
        instr: &Instr,
        compute: &Compute,
        operation: Operation,
        active: Mask,
    ) {
        let [low, high] = self.rehearse(instr, compute, active);
        let mut operand_rows = [&[][..]; 4];
        let mut rest = &instr.uses[..];
        for (number, rows) in operand_rows.iter_mut().enumerate() {
            // Bit counts and predicates take one row, whatever the type.
            let is_count = match operation.verb {
                Verb::ExtractBits => number > 0,
                Verb::InsertBits => number > 1,
                _ => false,
            };
            let words = if is_count { 1 } else { operation.source.words() };
            (*rows, rest) = rest.split_at(words.min(rest.len()));
        }
        for lane in lanes_of(active) {
            let operands = operand_rows.map(|rows| self.tracked(rows, lane));
            let bits = join(low[lane], high[lane]);
            let mut result = Tracked { bits, slots: Slots::default() };
            if operation.verb == Verb::Select {
                result.slots = operands[if operands[2].bits & 1 != 0 { 0 } else { 1 }].slots;
            } else if operation.result.is_float() {
                arithmetic::follow(operation, &operands, &mut result);
            } else if !operation.source.is_float() {
                result.slots = packing::follow(operation, &operands, bits);
            }
            self.set_terms(&instr.defs, lane, result.slots);
        }
    }

    /// The low and high word of the result. It is computed aside, since it may replace an operand.
    fn rehearse(&self, instr: &Instr, compute: &Compute, active: Mask) -> [Lanes; 2] {
        const ROWS: [Row; 10] =
            [Row(0), Row(1), Row(2), Row(3), Row(4), Row(5), Row(6), Row(7), Row(8), Row(9)];
        let mut rows = [Lanes::default(); ROWS.len()];
        for (copy, row) in rows[2..].iter_mut().zip(&instr.uses) {
            *copy = self.warp.rows[row.index()];
        }
        compute(&mut rows, &ROWS[..instr.defs.len()], &ROWS[2..][..instr.uses.len()], active);
        [rows[0], rows[1]]
    }

    /// Gives each lane's result the terms of the lane in `sources`, or none.
    pub(super) fn exchange_terms(&mut self, groups: &[Group], sources: Option<Lanes>, lanes: Mask) {
        let code = &self.grid.program.code;
        let mut given = [Slots::default(); WARP_SIZE];
        for group in groups.iter().filter(|_| sources.is_some()) {
            for lane in lanes_of(group.mask & lanes) {
                given[lane] = self.tracked(&code[group.pc].uses[1..2], lane).slots;
            }
        }
        let sources = sources.unwrap_or_default();
        for group in groups {
            for lane in lanes_of(group.mask & lanes) {
                let received = given[sources[lane] as usize % WARP_SIZE];
                self.set_terms(&code[group.pc].defs, lane, received);
            }
        }
    }

    /// One lane's value in up to two rows.
    fn tracked(&self, rows: &[Row], lane: usize) -> Tracked {
        let mut value = Tracked::default();
        for (word, row) in rows.iter().enumerate() {
            value.bits |= u64::from(self.warp.rows[row.index()][lane]) << (32 * word);
            value.slots.as_chunks_mut().0[word] = self.warp.terms[row.index()].get(lane);
        }
        value
    }

    fn clear_terms(&mut self, rows: &[Row], lanes: Mask) {
        rows.iter().for_each(|row| self.warp.terms[row.index()].inexact &= !lanes);
    }

    fn set_terms(&mut self, rows: &[Row], lane: usize, slots: Slots) {
        for (row, &terms) in rows.iter().zip(slots.as_chunks().0) {
            self.warp.terms[row.index()].set(lane, terms);
        }
    }
}
