//! The interpreter's loop.

use multiversion::multiversion;

use super::block::BlockState;
use super::rounding::Disturbance;
use super::warp::{Group, State, Warp};
use super::{Grid, Step, Stop};
use crate::lanes::{Lanes, Mask, WARP_SIZE, first_lane, lanes_of, mask_where};
use crate::observe::Report;
use crate::program::{Algebra, BarrierKind, Instr, Op, Unit};
use crate::{FaultKind, Rounding, Schedule};

/// A warp that has its turn.
pub(super) struct Running<'a, 'g> {
    pub(super) grid: &'g Grid<'g>,
    pub(super) block: &'a mut BlockState<'g>,
    pub(super) warp: &'a mut Warp,
}

/// Where a group goes after an instruction.
enum Flow {
    Next,
    /// All its lanes go to this address.
    Jump(usize),
    /// The instruction has parked or ended its active lanes.
    Taken,
    /// The instruction has parked all its lanes.
    Parked,
}

impl Running<'_, '_> {
    /// Runs until every lane has exited, yielded or reached a barrier, or in lockstep for one turn.
    pub(super) fn run(&mut self) -> Step {
        loop {
            while let Some((group, meets_at)) = self.warp.take_ready() {
                run_group(self, group, meets_at)?;
                if self.grid.options.schedule == Schedule::Lockstep
                    && self.warp.lanes_in(State::Ready) != 0
                {
                    return Ok(());
                }
            }
            if !self.finish_collectives(true)? {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn step(&mut self, instr: &Instr, group: Group, active: Mask) -> Step<Flow> {
        let rows = &mut self.warp.rows;
        match &instr.op {
            Op::Compute(compute, algebra) => {
                let rounding = self.grid.options.rounding;
                if rounding != Rounding::Exact
                    && matches!(algebra, Algebra::Rounded | Algebra::Widening)
                {
                    let run = |rows: &mut [Lanes]| compute(rows, &instr.defs, &instr.uses, active);
                    Disturbance { rounding, pc: group.pc }.around(run, rows, instr, active);
                } else {
                    compute(rows, &instr.defs, &instr.uses, active);
                }
            }
            Op::Move => {
                for (to, from) in instr.defs.iter().zip(&instr.uses) {
                    let value = rows[from.index()];
                    rows[to.index()].assign(&value, active);
                }
            }
            Op::Memory(op) => {
                self.access(group.pc, instr, op, active)?;
                if self.grid.options.schedule == Schedule::Lockstep {
                    self.warp.park(Group { pc: group.pc + 1, ..group });
                    return Ok(Flow::Parked);
                }
            }
            Op::Jump(target) => return self.jump(instr, group, active, *target),
            Op::Exit => {
                self.warp.live &= !active;
                return Ok(Flow::Taken);
            }
            _ => return self.rare_step(instr, group, active),
        }
        Ok(Flow::Next)
    }

    #[inline(never)]
    fn rare_step(&mut self, instr: &Instr, group: Group, active: Mask) -> Step<Flow> {
        let here = Group { mask: active, ..group };
        match &instr.op {
            Op::Collective(collective) if self.try_collective(*collective, here)? => {
                return Ok(Flow::Next);
            }
            Op::Collective(_) => {
                self.warp.park(Group { state: State::AtCollective, ..here });
                self.finish_collectives(false)?;
            }
            Op::Barrier(barrier) if barrier.kind != BarrierKind::Arrive => {
                self.warp.park(Group { state: State::AtBarrier, ..here });
            }
            Op::JumpTable(targets) => self.jump_through_table(instr, here, targets)?,
            &Op::Call { frame_bytes, caller } => self.call(instr, here, frame_bytes, caller)?,
            Op::Return => self.return_from_call(here),
            Op::AssertFailed => return Err(self.assertion_failure(instr, first_lane(active))),
            Op::Trap => {
                return Err(self.fault(
                    FaultKind::Launch,
                    instr,
                    first_lane(active),
                    "executes `trap`",
                ));
            }
            Op::Unsupported(what) => {
                return Err(
                    Stop::Unsupported { what: what.clone(), location: instr.location }.into()
                );
            }
            _ => return self.side_effect(instr, active).map(|()| Flow::Next),
        }
        Ok(Flow::Taken)
    }

    fn side_effect(&mut self, instr: &Instr, active: Mask) -> Step {
        let mut define = |value: u64| {
            for (row, word) in instr.defs.iter().zip([value as u32, (value >> 32) as u32]) {
                self.warp.rows[row.index()].assign(&Lanes::splat(word), active);
            }
        };
        match instr.op {
            Op::ActiveMask => define(active.into()),
            Op::Clock => define(self.block.clock),
            Op::Barrier(_) => self.arrive(instr, active),
            Op::Printf => self.printf(instr, active)?,
            Op::CommitCopies => self.warp.copies.commit(active),
            Op::WaitForCopies(keep) => self.wait_for_copies(keep, active),
            Op::PhasedBarrier(step, space) => self.phased_barrier(instr, (step, space), active)?,
            Op::Texture(op) => self.texture(instr, op, active)?,
            Op::Allocate | Op::Free => self.use_heap(instr, active)?,
            Op::LoadPrefix => self.load_prefix(instr, active)?,
            Op::Matrix(ref op) => self.matrix(instr, op, active)?,
            Op::RequireAligned(bytes) => {
                let is_off = |lane: usize| {
                    instr
                        .uses
                        .iter()
                        .any(|row| !self.warp.rows[row.index()][lane].is_multiple_of(bytes))
                };
                if let Some(lane) = lanes_of(active).find(|&lane| is_off(lane)) {
                    let deed =
                        format!("uses an address or a stride that is no multiple of {bytes} bytes");
                    return Err(self.fault(FaultKind::Misaligned, instr, lane, &deed));
                }
            }
            Op::Fence(scope) => {
                if let Some(scope) = scope {
                    for observer in &mut self.block.observers {
                        observer.fenced(self.warp.number, active, scope);
                    }
                }
                std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            }
            _ => unreachable!("the callers handle every other step"),
        }
        Ok(())
    }

    #[inline(always)]
    fn jump(&mut self, instr: &Instr, group: Group, active: Mask, target: usize) -> Step<Flow> {
        let mut state = State::Ready;
        if target <= group.pc {
            self.account(instr, active)?;
            if self.warp.polling.should_yield() {
                state = State::Yielded;
            }
        }
        if active == group.mask && state == State::Ready {
            return Ok(Flow::Jump(target));
        }
        self.warp.park(Group { pc: target, mask: active, state, ..group });
        Ok(Flow::Taken)
    }

    fn jump_through_table(&mut self, instr: &Instr, mut group: Group, targets: &[usize]) -> Step {
        self.account(instr, group.mask)?;
        let indices = self.warp.rows[instr.uses[0].index()];
        while group.mask != 0 {
            let lane = first_lane(group.mask);
            let Some(&pc) = targets.get(indices[lane] as usize) else {
                return Err(self.fault(
                    FaultKind::OutOfBounds,
                    instr,
                    lane,
                    "indexes past the end of a jump table",
                ));
            };
            let mask = group.mask & mask_where(|other| indices[other] == indices[lane]);
            self.warp.park(Group { pc, mask, ..group });
            group.mask &= !mask;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn account(&mut self, instr: &Instr, lanes: Mask) -> Step {
        self.block.account(
            self.grid,
            self.warp.number * WARP_SIZE + first_lane(lanes),
            instr.location,
        )
    }

    pub(super) fn blame(&self, lane: usize, deed: &str) -> Report {
        self.grid.blame(self.block.ordinal, self.warp.number * WARP_SIZE + lane, deed)
    }

    /// A fault that stops the launch. `deed` says what the lane's thread does.
    #[cold]
    pub(super) fn fault(
        &self,
        kind: FaultKind,
        instr: &Instr,
        lane: usize,
        deed: &str,
    ) -> Box<Stop> {
        Stop::Fault { kind, location: instr.location, report: self.blame(lane, deed) }.into()
    }
}

/// Runs a group until it splits, waits, or catches up with the lanes at `meets_at`.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
fn run_group(running: &mut Running<'_, '_>, mut group: Group, meets_at: usize) -> Step {
    let code = &running.grid.program.code[..];
    let counts = running.grid.options.count;
    let is_precise = running.grid.extras.is_precise;
    let is_followed = is_precise || running.grid.extras.detail.is_some();
    while group.pc < meets_at {
        let instr = &code[group.pc];
        let active = match instr.guard {
            None => group.mask,
            Some(guard) => {
                let truth = running.warp.rows[guard.row.index()].truth();
                let active = group.mask & if guard.negated { !truth } else { truth };
                if guard.decides_barrier {
                    running.warp.note_branch(group, active);
                }
                active
            }
        };
        running.block.clock += u64::from(instr.cost.unit != Unit::Uncounted);
        if counts {
            running.block.findings.executions[group.pc].add(active);
            if let Some(count) = running.warp.executions.get_mut(group.pc) {
                *count += 1;
            }
        }
        if is_followed {
            if is_precise {
                running.follow_errors(instr, active);
            } else {
                running.probe(group.pc, instr, group.mask, active);
            }
        }
        if !running.warp.taints.is_empty() {
            running.propagate(instr, group.mask, active);
        }
        match if active == 0 { Flow::Next } else { running.step(instr, group, active)? } {
            Flow::Next => group.pc += 1,
            Flow::Jump(target) => group.pc = target,
            Flow::Parked => return Ok(()),
            Flow::Taken => {
                group.pc += 1;
                group.mask &= !active;
                break;
            }
        }
    }
    running.warp.park(group);
    Ok(())
}
