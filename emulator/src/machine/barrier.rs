//! Block barriers. A thread that has exited counts as arrived.

use super::block::Block;
use super::interpret::Running;
use super::warp::{Group, State, Warp};
use super::{Step, Stop};
use crate::FaultKind;
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, first_lane, lanes_of};
use crate::program::{BarrierKind, Instr, Op};

pub(super) const BARRIER_COUNT: usize = 16;

/// The barrier's number and thread count, as the first of `lanes` gives them.
fn operands(warp: &Warp, instr: &Instr, lanes: Mask) -> (usize, u32) {
    let operand = |index: usize| warp.rows[instr.uses[index].index()][first_lane(lanes)];
    (operand(0) as usize % BARRIER_COUNT, operand(1))
}

impl Running<'_, '_> {
    pub(super) fn arrive(&mut self, instr: &Instr, lanes: Mask) {
        self.block.arrived[operands(self.warp, instr, lanes).0] |= 1 << self.warp.number;
    }
}

impl Block<'_> {
    /// Releases every barrier that is complete, and says whether there was one.
    pub(super) fn release_barriers(&mut self) -> Step<bool> {
        let code = &self.grid.program.code;
        let (mut live, mut waiting, mut counts) = (0, [0u32; BARRIER_COUNT], [0; BARRIER_COUNT]);
        for warp in self.warps.iter().filter(|warp| warp.live != 0) {
            live |= 1 << warp.number;
            if warp.lanes_in(State::AtBarrier) == warp.live {
                let mut barriers =
                    warp.groups.iter().map(|group| operands(warp, &code[group.pc], group.mask));
                if let Some((id, threads)) =
                    barriers.next().filter(|&first| barriers.all(|other| other == first))
                {
                    waiting[id] |= 1 << warp.number;
                    counts[id] = threads.div_ceil(WARP_SIZE as u32);
                }
            }
        }
        let mut released = false;
        for id in (0..BARRIER_COUNT).filter(|&id| waiting[id] != 0) {
            let arrived = self.state.arrived[id];
            let missing = counts[id].saturating_sub(arrived.count_ones()).max(1);
            let warps = if counts[id] != 0 && waiting[id].count_ones() >= missing {
                lanes_of(waiting[id])
                    .take(missing as usize)
                    .fold(0, |warps, warp| warps | 1 << warp)
            } else if live & !(waiting[id] | arrived) == 0 {
                waiting[id]
            } else {
                continue;
            };
            if counts[id] == 0 {
                self.check_same_instruction(warps)?;
                self.check_nobody_bypassed(warps);
            }
            self.release(warps);
            let met = warps | std::mem::take(&mut self.state.arrived[id]);
            let met = if live & !met == 0 { ALL_LANES } else { met };
            self.state.observers.iter_mut().for_each(|observer| observer.warps_met(met));
            released = true;
        }
        Ok(released)
    }

    /// The groups of the given warps, each with its first thread.
    fn groups_of(&self, warps: Mask) -> impl Iterator<Item = (usize, &Group)> {
        let warps = self.warps.iter().filter(move |warp| warps >> warp.number & 1 != 0);
        warps.flat_map(|warp| {
            warp.groups
                .iter()
                .map(|group| (warp.number * WARP_SIZE + first_lane(group.mask), group))
        })
    }

    fn check_same_instruction(&self, warps: Mask) -> Step {
        let code = &self.grid.program.code;
        let is_aligned =
            |pc: usize| matches!(code[pc].op, Op::Barrier(barrier) if barrier.is_aligned);
        let mut aligned = self.groups_of(warps).filter(|(_, group)| is_aligned(group.pc));
        let Some(first) = aligned.next() else { return Ok(()) };
        match aligned.find(|(_, group)| group.pc != first.1.pc) {
            Some(other) => Err(self.divergence(first, other)),
            None => Ok(()),
        }
    }

    /// Threads that have exited did not hold the barrier up, but they may have run the code beyond it.
    fn check_nobody_bypassed(&mut self, warps: Mask) {
        let (grid, ordinal) = (self.grid, self.state.ordinal);
        let is_gone =
            |warp: &Warp| warp.branches.iter().any(|(_, [a, b])| (a | b) & !warp.live != 0);
        if !self.warps.iter().any(is_gone) {
            return;
        }
        let Some((_, &Group { pc, .. })) = self.groups_of(warps).next() else { return };
        for bypass in grid.program.bypasses.iter().filter(|bypass| bypass.barrier == pc) {
            let mut bypassers = self.warps.iter().filter_map(|warp| {
                let (_, lanes) = warp.branches.iter().find(|(at, _)| *at == bypass.branch)?;
                Some((warp, lanes[usize::from(bypass.is_taken)])).filter(|(_, lanes)| *lanes != 0)
            });
            // If those who wait went that way too, it was in an earlier round of a loop.
            let were_alone = bypassers.clone().all(|(warp, lanes)| lanes & warp.live == 0);
            if let Some((warp, lanes)) = bypassers.next().filter(|_| were_alone) {
                let line = grid.describe_line(grid.program.code[bypass.branch].location);
                let deed = format!(
                    "branches on {line} around the barrier at which other threads wait, and goes on"
                );
                let report =
                    || grid.blame(ordinal, warp.number * WARP_SIZE + first_lane(lanes), &deed);
                let location = grid.program.code[pc].location;
                self.state.findings.faults.report(FaultKind::Barrier, location, ordinal, report);
            }
        }
    }

    fn release(&mut self, warps: Mask) {
        let code = &self.grid.program.code;
        let (mut threads, mut agreeing) = (0, 0);
        for (thread, group) in
            self.groups_of(warps).filter(|(_, group)| !code[group.pc].defs.is_empty())
        {
            let predicate = &self.warps[thread / WARP_SIZE].rows[code[group.pc].uses[2].index()];
            threads += group.mask.count_ones();
            agreeing += (predicate.truth() & group.mask).count_ones();
        }
        for warp in self.warps.iter_mut().filter(|warp| warps >> warp.number & 1 != 0) {
            for group in &warp.groups {
                let instr = &code[group.pc];
                if let (Op::Barrier(barrier), Some(def)) = (&instr.op, instr.defs.first()) {
                    let result = match barrier.kind {
                        BarrierKind::All => u32::from(agreeing == threads),
                        BarrierKind::Any => u32::from(agreeing != 0),
                        _ => agreeing,
                    };
                    warp.rows[def.index()].assign(&Lanes::splat(result), group.mask);
                }
            }
            warp.wake(State::AtBarrier, ALL_LANES, 1);
        }
        let is_settled = |warp: &&mut Warp| warp.live == 0 || warps >> warp.number & 1 != 0;
        self.warps.iter_mut().filter(is_settled).for_each(|warp| warp.branches.clear());
    }

    /// Every live thread waits, and no barrier is complete.
    pub(super) fn deadlock(&self) -> Box<Stop> {
        let mut groups = self.groups_of(ALL_LANES);
        let first = groups.next().expect("a block that has not finished has a group");
        match groups.find(|(_, group)| group.pc != first.1.pc) {
            Some(other) => self.divergence(first, other),
            None => self.barrier_fault(first, "that too few threads reach"),
        }
    }

    fn divergence(&self, first: (usize, &Group), (thread, group): (usize, &Group)) -> Box<Stop> {
        let [x, y, z] = self.grid.thread_index(thread);
        let line = self.grid.describe_line(self.grid.program.code[group.pc].location);
        self.barrier_fault(
            first,
            &format!("while thread ({x}, {y}, {z}) waits at another one, on {line}"),
        )
    }

    fn barrier_fault(&self, (thread, group): (usize, &Group), rest: &str) -> Box<Stop> {
        let report =
            self.grid.blame(self.state.ordinal, thread, &format!("waits at a barrier {rest}"));
        Stop::Fault {
            kind: FaultKind::Barrier,
            location: self.grid.program.code[group.pc].location,
            report,
        }
        .into()
    }
}
