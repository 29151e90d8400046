//! Calls and returns. Each function has rows of its own, which only recursion needs to save.

use super::interpret::Running;
use super::warp::Group;
use super::{Step, Stop};
use crate::FaultKind;
use crate::address::STACK_BASE;
use crate::lanes::{WARP_SIZE, join, lanes_of};
use crate::program::{Instr, Op, Preset};

const MAX_DEPTH: u32 = 1024;

impl Running<'_, '_> {
    pub(super) fn call(
        &mut self,
        instr: &Instr,
        group: Group,
        frame_bytes: u32,
        caller: usize,
    ) -> Step {
        self.account(instr, group.mask)?;
        let program = self.grid.program;
        let stack_pointer = self.stack_pointer();
        self.warp.stacks.resize(WARP_SIZE, Vec::new());
        for lane in lanes_of(group.mask) {
            let rows = &mut self.warp.rows;
            let target = join(rows[instr.uses[0].index()][lane], rows[instr.uses[1].index()][lane]);
            let is_live = self.grid.options.environment.is_some();
            let Some(callee) = (program.functions[1..].iter())
                .find(|function| function.address == target && (is_live || !function.is_foreign))
            else {
                // The pointer may be good, and come from memory that another kernel wrote.
                let what = "a call to a function that the kernel does not name".to_owned();
                return Err(match target {
                    0 => self.fault(FaultKind::OutOfBounds, instr, lane, "calls a null pointer"),
                    _ => Stop::Unsupported { what, location: instr.location }.into(),
                });
            };
            let mut stack_end = 0;
            if let Some(row) = stack_pointer {
                rows[row][lane] += frame_bytes;
                stack_end = rows[row][lane] - STACK_BASE + callee.frame_bytes;
            }
            if group.depth >= MAX_DEPTH || stack_end > program.stack_bytes {
                return Err(self.fault(FaultKind::OutOfBounds, instr, lane, "overflows its stack"));
            }
            let stack = &mut self.warp.stacks[lane];
            if program.is_recursive {
                stack.extend(
                    rows[program.functions[caller].rows.clone()].iter().map(|row| row[lane]),
                );
            }
            stack.push(group.pc as u32);
            self.warp.park(Group {
                pc: callee.entry,
                mask: 1 << lane,
                depth: group.depth + 1,
                ..group
            });
        }
        for observer in &mut self.block.observers {
            observer.called(self.warp.number, group.mask, group.pc);
        }
        Ok(())
    }

    pub(super) fn return_from_call(&mut self, group: Group) {
        for observer in &mut self.block.observers {
            observer.returned(self.warp.number, group.mask);
        }
        let program = self.grid.program;
        let stack_pointer = self.stack_pointer();
        for lane in lanes_of(group.mask) {
            let (rows, stack) = (&mut self.warp.rows, &mut self.warp.stacks[lane]);
            let pc = stack.pop().expect("only a call enters a function") as usize;
            if let Op::Call { frame_bytes, caller } = program.code[pc].op {
                if let Some(row) = stack_pointer {
                    rows[row][lane] -= frame_bytes;
                }
                if program.is_recursive {
                    let rows = &mut rows[program.functions[caller].rows.clone()];
                    let saved = stack.drain(stack.len() - rows.len()..);
                    rows.iter_mut().zip(saved).for_each(|(row, value)| row[lane] = value);
                }
            }
            self.warp.park(Group { pc: pc + 1, mask: 1 << lane, depth: group.depth - 1, ..group });
        }
    }

    /// The row of the stack pointer, if any function has a frame.
    fn stack_pointer(&self) -> Option<usize> {
        self.grid.program.presets.iter().position(|&preset| preset == Preset::StackPointer)
    }
}
