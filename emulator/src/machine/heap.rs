//! Device `malloc` and `free`.

use super::interpret::Running;
use super::{Step, Stop};
use crate::FaultKind;
use crate::lanes::{Mask, join, lanes_of};
use crate::program::{Instr, Op};

impl Running<'_, '_> {
    pub(super) fn use_heap(&mut self, instr: &Instr, lanes: Mask) -> Step {
        let lacks = |what: &str| Stop::Unsupported { what: what.into(), location: instr.location };
        let heap = self.grid.heap().ok_or_else(|| lacks("a heap for device `malloc`"))?;
        for lane in lanes_of(lanes) {
            let rows = &mut self.warp.rows;
            let argument =
                join(rows[instr.uses[0].index()][lane], rows[instr.uses[1].index()][lane]);
            if matches!(instr.op, Op::Allocate) {
                let address = (heap.allocate(argument))
                    .ok_or_else(|| lacks("the reuse of freed addresses by device `malloc`"))?;
                for (def, word) in instr.defs.iter().zip([address as u32, (address >> 32) as u32]) {
                    rows[def.index()][lane] = word;
                }
            } else if argument != 0 && !heap.release(argument) {
                let deed =
                    format!("frees address {argument:#x}, which is not a live result of `malloc`");
                return Err(self.fault(FaultKind::OutOfBounds, instr, lane, &deed));
            }
        }
        Ok(())
    }
}
