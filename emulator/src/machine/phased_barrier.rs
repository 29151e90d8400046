//! `mbarrier`: a barrier in shared memory at which threads arrive and wait in separate steps. Its state
//! is opaque, so it is kept beside the memory.

use std::ops::Range;

use super::Step;
use super::interpret::Running;
use crate::FaultKind;
use crate::lanes::{Lanes, Mask, lanes_of};
use crate::program::{Action, Instr, MemoryOp, PhaseStep};
use crate::types::{Space, Type};

#[derive(Default)]
pub(super) struct PhasedBarrier {
    expected: u32,
    pending: u32,
    phase: u32,
    /// What the arrivals of this phase hand over, and what those of completed phases do.
    arriving: PhaseWrites,
    completed: PhaseWrites,
}

#[derive(Default)]
struct PhaseWrites {
    /// For each warp, the time up to which its accesses are ordered.
    clock: Lanes,
    /// Words of shared memory that a `cp.async` has filled.
    copied: Vec<Range<usize>>,
}

impl PhasedBarrier {
    fn arrive(&mut self, count: u32) {
        self.pending -= count;
        if self.pending == 0 {
            (self.pending, self.phase) = (self.expected, self.phase.wrapping_add(1));
            self.completed.clock = self.arriving.clock;
            self.completed.copied.append(&mut self.arriving.copied);
        }
    }
}

impl Running<'_, '_> {
    pub(super) fn phased_barrier(
        &mut self,
        instr: &Instr,
        (step, space): (PhaseStep, Space),
        lanes: Mask,
    ) -> Step {
        let op = MemoryOp::plain(Action::Store, space, Type::U64, 8, 0);
        let addresses = [0, 1].map(|word| self.warp.rows[instr.uses[word].index()]);
        let place = self.resolve(instr, &op, &addresses, lanes)?;
        let mut has_to_wait = false;
        for lane in lanes_of(lanes) {
            let is_shared = place.space == Space::Shared && place.mask >> lane & 1 != 0;
            let key = is_shared.then(|| place.offset(lane));
            let result = key.ok_or("uses an `mbarrier` outside shared memory");
            let result = (result.and_then(|key| self.phase_step(instr, step, key, lane)))
                .map_err(|deed| self.fault(FaultKind::Barrier, instr, lane, deed))?;
            has_to_wait |= step == PhaseStep::Test && result == 0;
            for (def, word) in instr.defs.iter().zip([result, 0]) {
                self.warp.rows[def.index()][lane] = word;
            }
        }
        if has_to_wait {
            self.warp.polling.note(place.addresses[0], false);
        }
        Ok(())
    }

    /// Gives the phase arrived at, or the result of a test; or else what the thread does wrong.
    fn phase_step(
        &mut self,
        instr: &Instr,
        step: PhaseStep,
        key: usize,
        lane: usize,
    ) -> Result<u32, &'static str> {
        let operand = self.warp.rows[instr.uses[2].index()][lane];
        if step == PhaseStep::Init {
            let barrier =
                PhasedBarrier { expected: operand, pending: operand, ..Default::default() };
            self.block.phased_barriers.insert(key, barrier);
            return Ok(0);
        }
        let copied = match step {
            PhaseStep::ArriveAfterCopies => self.finish_copies(None, 1 << lane),
            _ => Vec::new(),
        };
        let (block, warp) = (&mut *self.block, self.warp.number);
        let barrier = block
            .phased_barriers
            .get_mut(&key)
            .ok_or("uses an `mbarrier` that is not initialized")?;
        let phase = barrier.phase;
        match step {
            PhaseStep::Test if (phase ^ operand) & 1 == 0 => return Ok(0),
            PhaseStep::Test => {
                let PhaseWrites { clock, copied } = &mut barrier.completed;
                block.observers.iter_mut().for_each(|observer| observer.acquired(warp, clock));
                copied.drain(..).for_each(|words| block.shared.taints[words].fill(0));
                return Ok(1);
            }
            PhaseStep::Invalidate => drop(block.phased_barriers.remove(&key)),
            _ if operand > barrier.pending => {
                return Err("arrives at an `mbarrier` more often than it expects");
            }
            _ => {
                let PhaseWrites { clock, copied: all } = &mut barrier.arriving;
                block.observers.iter_mut().for_each(|observer| observer.released(warp, clock));
                all.extend(copied);
                if step == PhaseStep::ArriveAndDrop {
                    barrier.expected = barrier.expected.saturating_sub(operand);
                }
                barrier.arrive(operand);
            }
        }
        Ok(phase)
    }
}
