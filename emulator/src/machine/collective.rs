//! Shuffles, votes and `__syncwarp`: instructions that wait for the lanes of their member mask, which
//! may come to them by different branches.

use multiversion::multiversion;

use super::definedness::{Source, taint};
use super::interpret::Running;
use super::warp::{Group, State};
use super::{Step, atomic};
use crate::FaultKind;
use crate::lanes::{ALL_LANES, Lanes, Mask, WARP_SIZE, first_lane, lanes_of, mask_where};
use crate::program::{Collective, Op, Shuffle};

/// The member mask and up to three sources.
type Inputs = [Lanes; 4];

impl Running<'_, '_> {
    /// Executes the instruction at which `group` stands if it needs no other lane.
    pub(super) fn try_collective(&mut self, collective: Collective, group: Group) -> Step<bool> {
        let inputs = self.gather(&[group]);
        let absent = self.warp.live & !group.mask;
        let is_complete =
            absent == 0 || mask_where(|lane| inputs[0][lane] & absent != 0) & group.mask == 0;
        if is_complete {
            self.execute(collective, &[group], &inputs, group.mask);
        }
        Ok(is_complete)
    }

    /// Lets waiting lanes go on if their members are all there, and says whether any did. If
    /// `is_stuck`, no lane is ready, so that members who are elsewhere will never come.
    pub(super) fn finish_collectives(&mut self, is_stuck: bool) -> Step<bool> {
        let code = &self.grid.program.code;
        let kind = |group: &Group| match code[group.pc].op {
            Op::Collective(collective) if group.state == State::AtCollective => Some(collective),
            _ => None,
        };
        let kinds: Vec<_> = self.warp.groups.iter().filter_map(kind).collect();
        let must_force = is_stuck && self.warp.lanes_in(State::Yielded) == 0;
        let attempts = kinds.iter().map(|&kind| (kind, false));
        for (collective, is_forced) in
            attempts.chain(kinds.first().filter(|_| must_force).map(|&kind| (kind, true)))
        {
            let groups: Vec<_> =
                self.warp.groups.iter().copied().filter(|g| kind(g) == Some(collective)).collect();
            let inputs = self.gather(&groups);
            let present = groups.iter().fold(0, |lanes, group| lanes | group.mask);
            let missing = |lane: usize| {
                let agreeing = present & mask_where(|other| inputs[0][other] == inputs[0][lane]);
                inputs[0][lane] & self.warp.live & !agreeing
            };
            let lanes = if is_forced {
                groups[0].mask
            } else {
                present & mask_where(|lane| missing(lane) == 0)
            };
            if is_forced {
                let lane = first_lane(lanes);
                let deed = format!(
                    "waits for the lanes {:#010x}, but lane {} does not execute the instruction with that mask",
                    inputs[0][lane],
                    first_lane(missing(lane)),
                );
                let report = self.blame(lane, &deed);
                let faults = &mut self.block.findings.faults;
                faults.report(
                    FaultKind::Barrier,
                    code[groups[0].pc].location,
                    self.block.ordinal,
                    || report,
                );
            }
            if lanes != 0 {
                self.execute(collective, &groups, &inputs, lanes);
                self.warp.wake(State::AtCollective, lanes, 1);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn gather(&self, groups: &[Group]) -> Inputs {
        let mut inputs = Inputs::default();
        for group in groups {
            for (input, row) in inputs.iter_mut().zip(&self.grid.program.code[group.pc].uses) {
                input.assign(&self.warp.rows[row.index()], group.mask);
            }
        }
        inputs
    }

    fn exchange_taints(
        &mut self,
        collective: Collective,
        groups: &[Group],
        inputs: &Inputs,
        lanes: Mask,
    ) {
        if collective == Collective::Sync || self.warp.taints.is_empty() && lanes == ALL_LANES {
            return;
        }
        let code = &self.grid.program.code;
        let mut given = Lanes::splat(taint(Source::AbsentLane, code[groups[0].pc].location, 0));
        for group in groups {
            given.assign(&self.taint_of(code[group.pc].uses[1]), group.mask & lanes);
        }
        let received = if let Collective::Shuffle(shuffle) = collective {
            let [sources, _] = shuffle_sources(shuffle, inputs);
            Lanes::from_fn(|lane| given[sources[lane] as usize % given.len()])
        } else {
            Lanes::from_fn(|lane| {
                lanes_of(inputs[0][lane] & lanes).map(|member| given[member]).max().unwrap_or(0)
            })
        };
        for group in groups {
            for (&def, taints) in code[group.pc].defs.iter().zip([received, Lanes::default()]) {
                self.set_taint(def, &taints, group.mask & lanes);
            }
        }
    }

    fn execute(&mut self, collective: Collective, groups: &[Group], inputs: &Inputs, lanes: Mask) {
        let outsiders = lanes & mask_where(|lane| inputs[0][lane] >> lane & 1 == 0);
        if outsiders != 0 {
            self.report_outsiders(groups, inputs, outsiders);
        }
        if self.grid.extras.is_precise {
            let sources = match collective {
                Collective::Shuffle(shuffle) => Some(shuffle_sources(shuffle, inputs)[0]),
                _ => None,
            };
            self.exchange_terms(groups, sources, lanes);
        }
        let outputs = evaluate(collective, inputs, lanes);
        for group in groups {
            for (output, row) in outputs.iter().zip(&self.grid.program.code[group.pc].defs) {
                self.warp.rows[row.index()].assign(output, group.mask & lanes);
            }
        }
        if !self.grid.options.check {
            return;
        }
        self.exchange_taints(collective, groups, inputs, lanes);
        let mut rest = lanes;
        while rest != 0 {
            let met = rest & inputs[0][first_lane(rest)] | 1 << first_lane(rest);
            rest &= !met;
            let met = if met == self.warp.live { ALL_LANES } else { met };
            self.block.observers.iter_mut().for_each(|observer| {
                observer.lanes_met(self.warp.number, met, collective == Collective::Sync)
            });
        }
    }

    #[cold]
    fn report_outsiders(&mut self, groups: &[Group], [masks, ..]: &Inputs, outsiders: Mask) {
        let (grid, ordinal) = (self.grid, self.block.ordinal);
        for group in groups.iter().filter(|group| group.mask & outsiders != 0) {
            let lane = first_lane(group.mask & outsiders);
            let report = || {
                let deed = format!(
                    "is lane {lane}, but executes a warp instruction whose mask {:#010x} leaves that lane out",
                    masks[lane],
                );
                grid.blame(ordinal, self.warp.number * WARP_SIZE + lane, &deed)
            };
            let location = grid.program.code[group.pc].location;
            self.block.findings.faults.report(FaultKind::Barrier, location, ordinal, report);
        }
    }
}

/// The result and the predicate of each lane.
#[multiversion(targets("x86_64+avx2"))]
fn evaluate(collective: Collective, inputs: &Inputs, lanes: Mask) -> [Lanes; 2] {
    let [members, a, b, _] = inputs;
    let members = |lane: usize| members[lane] & lanes;
    let votes = a.truth();
    let matching = |lane: usize| {
        members(lane) & mask_where(|other| (a[other], b[other]) == (a[lane], b[lane]))
    };
    let result = match collective {
        Collective::Sync => Lanes::default(),
        Collective::Shuffle(shuffle) => {
            let [sources, in_range] = shuffle_sources(shuffle, inputs);
            // Reading a lane that does not take part is undefined.
            let read = |source: u32| {
                if lanes >> (source % 32) & 1 != 0 { a[source as usize % 32] } else { 0 }
            };
            return [Lanes::from_fn(|lane| read(sources[lane])), in_range];
        }
        Collective::All => Lanes::from_fn(|lane| (members(lane) & !votes == 0).into()),
        Collective::Any => Lanes::from_fn(|lane| (members(lane) & votes != 0).into()),
        Collective::Uniform => {
            Lanes::from_fn(|lane| [0, members(lane)].contains(&(members(lane) & votes)).into())
        }
        Collective::Ballot => Lanes::from_fn(|lane| members(lane) & votes),
        Collective::MatchAny => Lanes::from_fn(matching),
        Collective::MatchAll => {
            let agree = Lanes::from_fn(|lane| (matching(lane) == members(lane)).into());
            return [Lanes::from_fn(|lane| members(lane) * agree[lane]), agree];
        }
        Collective::Reduce(operation, ty) => Lanes::from_fn(|lane| {
            let values = lanes_of(members(lane)).map(|other| u64::from(a[other]));
            values
                .reduce(|total, value| atomic::combine(operation, ty, total, [value, 0], false))
                .unwrap_or(0) as u32
        }),
    };
    [result, Lanes::default()]
}

/// The lane that each lane reads, and whether the one it asked for was in its segment.
#[inline(always)]
fn shuffle_sources(shuffle: Shuffle, [_, _, operand, control]: &Inputs) -> [Lanes; 2] {
    let (mut sources, mut in_range) = (Lanes::default(), Lanes::default());
    for index in 0..sources.len() {
        let (lane, operand, control) =
            (index as i32, operand[index] as i32 & 31, control[index] as i32);
        let segment = control >> 8 & 31;
        let limit = lane & segment | control & 31 & !segment;
        let source = match shuffle {
            Shuffle::Up => lane - operand,
            Shuffle::Down => lane + operand,
            Shuffle::Butterfly => lane ^ operand,
            Shuffle::Index => lane & segment | operand & !segment,
        };
        let is_valid = if shuffle == Shuffle::Up { source >= limit } else { source <= limit };
        (sources[index], in_range[index]) =
            (if is_valid { source } else { lane } as u32, is_valid.into());
    }
    [sources, in_range]
}
