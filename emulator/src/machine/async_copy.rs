//! `cp.async`. The data moves at once, but counts as undefined, and as still being written, until the
//! thread waits for it. So a missing wait or barrier is a fault under `check`.

use std::ops::Range;

use super::Step;
use super::interpret::Running;
use crate::lanes::{Lanes, Mask, join, lanes_of, mask_where};
use crate::observe::{Access, Pattern, Place};
use crate::program::{Instr, Op};

#[derive(Default)]
pub(super) struct AsyncCopies {
    /// How many groups each lane has committed.
    commits: Lanes,
    pending: Vec<Pending>,
}

struct Pending {
    pc: usize,
    place: Place,
    /// The commits when the copy started.
    commits: Lanes,
}

impl AsyncCopies {
    pub(super) fn clear(&mut self) {
        self.pending.clear();
    }

    pub(super) fn start(&mut self, pc: usize, place: &Place) {
        // A kernel that never waits would otherwise grow the list without bound.
        self.pending.retain(|earlier| {
            (earlier.place.mask, &earlier.place.addresses) != (place.mask, &place.addresses)
        });
        self.pending.push(Pending { pc, place: place.clone(), commits: self.commits });
    }

    pub(super) fn commit(&mut self, lanes: Mask) {
        self.commits = Lanes::from_fn(|lane| self.commits[lane].wrapping_add(lanes >> lane & 1));
    }
}

impl Running<'_, '_> {
    /// Completes all of the lanes' committed groups but the last `keep`.
    pub(super) fn wait_for_copies(&mut self, keep: u32, lanes: Mask) {
        for words in self.finish_copies(Some(keep), lanes) {
            self.block.shared.taints[words].fill(0);
        }
    }

    /// Ends those copies, or with no `keep` even the uncommitted ones, and gives the words that they fill.
    pub(super) fn finish_copies(&mut self, keep: Option<u32>, lanes: Mask) -> Vec<Range<usize>> {
        let mut filled = Vec::new();
        let AsyncCopies { commits, pending } = &mut self.warp.copies;
        for copy in pending.iter_mut() {
            let mask = lanes
                & copy.place.mask
                & mask_where(|lane| Some(commits[lane].wrapping_sub(copy.commits[lane])) > keep);
            let (Op::Memory(op), true) = (&self.grid.program.code[copy.pc].op, mask != 0) else {
                continue;
            };
            copy.place.mask &= !mask;
            let place = &Place { mask, ..copy.place };
            let starts = lanes_of(mask).map(|lane| place.offset(lane) / 4);
            filled.extend(starts.map(|start| start..start + op.bytes as usize / 4));
            let access = Access {
                pc: copy.pc,
                op,
                warp: self.warp.number,
                place,
                pattern: Pattern::Scattered,
                is_new_request: false,
                is_descending: false,
                changed: [0; 4],
                cost: Default::default(),
            };
            for observer in &mut self.block.observers {
                observer.copy_completed(&access, &mut self.block.findings);
            }
        }
        pending.retain(|copy| copy.place.mask != 0);
        filled
    }

    /// Loads as many bytes as each lane asks for, and zeros for the rest.
    pub(super) fn load_prefix(&mut self, instr: &Instr, lanes: Mask) -> Step {
        for lane in lanes_of(lanes) {
            let [low, high, size] =
                [0, 1, 2].map(|index| self.warp.rows[instr.uses[index].index()][lane]);
            instr.defs.iter().for_each(|def| self.warp.rows[def.index()][lane] = 0);
            for byte in 0..(size as usize).min(4 * instr.defs.len()) {
                let value =
                    self.peek(instr, lane, join(low, high).wrapping_add(byte as u64), 1)? as u32;
                self.warp.rows[instr.defs[byte / 4].index()][lane] |= value << (byte % 4 * 8);
            }
        }
        Ok(())
    }
}
