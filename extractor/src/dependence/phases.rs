//! Barriers cut a block's run into phases. Two threads can race only within one phase.

use std::collections::{BTreeSet, HashSet};

use crate::flow::{Flow, LoopId};
use crate::ir::{BlockId, Op, ValueId};
use crate::symbolic::{Model, Variation};

/// The barrier that opened a phase (`None` for the kernel's start), and the loop that has begun a
/// new iteration since, among those with a barrier in every iteration.
type Opening = (Option<ValueId>, Option<LoopId>);

pub(super) struct Phases<'a> {
    model: &'a Model<'a>,
    /// For each site, the phases that it may run in.
    openings: Vec<BTreeSet<Opening>>,
    /// For each loop, whether every iteration passes a barrier.
    in_step: Vec<bool>,
    barriers: Vec<ValueId>,
}

impl<'a> Phases<'a> {
    pub(super) fn new(model: &'a Model<'a>) -> Self {
        let (kernel, flow) = (model.kernel, &model.flow);
        let values = Flow::values_in(kernel, &flow.order);
        let barriers: Vec<_> =
            values.filter(|&id| kernel[id].op == Op::Barrier && !flow.tangled).collect();
        let openings = vec![BTreeSet::new(); model.memory.sites.len()];
        let mut phases =
            Phases { model, openings, in_step: vec![false; flow.loops.len()], barriers };
        for id in (0..flow.loops.len()).rev() {
            phases.in_step[id] = phases.every_iteration_waits(id);
        }
        for opener in phases.barriers.clone().into_iter().map(Some).chain([None]) {
            phases.spread(opener);
        }
        phases
    }

    /// The ways in which two sites can share a phase: for each, the distances from the first to the
    /// second in their outermost loops. Inner loops are free.
    pub(super) fn together(&self, a: usize, b: usize) -> BTreeSet<Vec<i64>> {
        let sites = &self.model.memory.sites;
        let common = self.model.flow.common_nest(sites[a].block, sites[b].block);
        let mut ways = BTreeSet::new();
        for &(opener, turned_a) in &self.openings[a] {
            for &(_, turned_b) in self.openings[b].iter().filter(|opening| opening.0 == opener) {
                if self.loop_keeps_apart(a, b, opener, [turned_a, turned_b]) {
                    continue;
                }
                let mut distances = Vec::new();
                for &id in common.iter().take_while(|&&id| self.in_step[id]) {
                    distances
                        .push(i64::from(turned_b == Some(id)) - i64::from(turned_a == Some(id)));
                    if distances.last() != Some(&0) {
                        break;
                    }
                }
                ways.insert(distances);
            }
        }
        ways
    }

    /// Whether a barrier that only some paths pass may yet separate two sites, `a` the earlier.
    pub(super) fn may_be_separated(&self, a: usize, b: usize) -> bool {
        let (kernel, flow, sites) = (self.model.kernel, &self.model.flow, &self.model.memory.sites);
        let rank = |id: ValueId| (flow.position(kernel[id].block.unwrap_or(0)), id);
        let between = rank(sites[a].instruction)..rank(sites[b].instruction);
        let common = flow.common_nest(sites[a].block, sites[b].block);
        let loose = common.iter().find(|&&id| !self.in_step[id]);
        let no_wrap_around = common.is_empty() || loose.is_some();
        // Only a loop's first or last iteration shares a phase with what is outside it.
        let own_loops = [a, b].map(|site| flow.nest(sites[site].block).get(common.len()));
        let loops: Vec<_> = own_loops.into_iter().chain([loose]).flatten().collect();
        flow.tangled
            || self.barriers.iter().any(|&barrier| {
                no_wrap_around && between.contains(&rank(barrier))
                    || loops
                        .iter()
                        .any(|&&id| flow.contains(id, kernel[barrier].block.unwrap_or(0)))
            })
    }

    /// Whether, to share this phase, one thread would have to pass a loop's test and reach `a` while
    /// another fails it and goes on to `b`, though the test is the same for the whole block.
    fn loop_keeps_apart(
        &self,
        a: usize,
        b: usize,
        opener: Option<ValueId>,
        turned: [Option<LoopId>; 2],
    ) -> bool {
        let (model, flow) = (self.model, &self.model.flow);
        let [inside, after] = [a, b].map(|site| model.memory.sites[site].block);
        let outer = flow.common_nest(inside, after);
        let Some(&id) = flow.nest(inside).get(outer.len()) else { return false };
        let shape = &flow.loops[id];
        let opened_inside =
            opener.and_then(|it| model.kernel[it].block).is_some_and(|it| flow.contains(id, it));
        let outer_turns = turned.map(|turned| turned.filter(|it| outer.contains(it)));
        let decided_by =
            model.loops[id].continues.variation() | model.guard(shape.header).variation();
        shape.nest.iter().all(|&it| self.in_step[it])
            && shape.exits.iter().all(|exit| exit.0 == shape.header)
            && inside != shape.header
            && !decided_by.meets(Variation::THREADS)
            && outer_turns[0] == outer_turns[1]
            && (!opened_inside || turned[0] == Some(id))
    }

    fn has_barrier(&self, block: BlockId) -> bool {
        self.barriers.iter().any(|&barrier| self.model.kernel[barrier].block == Some(block))
    }

    /// Where control can go next. A loop that is known to run is not skipped.
    fn next(&self, block: BlockId, just_entered: bool) -> impl Iterator<Item = (BlockId, bool)> {
        let flow = &self.model.flow;
        let must_run = flow.loop_headed_by(block).filter(|&id| {
            let form = &self.model.loops[id];
            just_entered && form.tests_first && form.fewest_trips > Some(0)
        });
        let successors = flow.successors[block].iter().copied();
        let open = successors.filter(move |&to| must_run.is_none_or(|id| flow.contains(id, to)));
        open.map(move |to| {
            (to, flow.loop_headed_by(to).is_some_and(|id| !flow.contains(id, block)))
        })
    }

    fn every_iteration_waits(&self, id: LoopId) -> bool {
        let (flow, header) = (&self.model.flow, self.model.flow.loops[id].header);
        let (mut seen, mut pending) = (HashSet::new(), vec![(header, false)]);
        while let Some((block, just_entered)) = pending.pop() {
            if self.has_barrier(block) {
                continue;
            }
            for next in self.next(block, just_entered).filter(|next| flow.contains(id, next.0)) {
                if next.0 == header {
                    return false;
                }
                pending.extend(seen.insert(next).then_some(next));
            }
        }
        true
    }

    /// Marks the sites that control reaches from `opener` without passing another barrier.
    fn spread(&mut self, opener: Option<ValueId>) {
        let (kernel, flow, sites) = (self.model.kernel, &self.model.flow, &self.model.memory.sites);
        let start = opener.and_then(|barrier| kernel[barrier].block).unwrap_or(0);
        let (mut seen, mut pending) = (HashSet::new(), vec![(start, opener, false, None)]);
        while let Some((block, after, just_entered, turned)) = pending.pop() {
            // Within a block, ids follow program order.
            let ahead = |id: &ValueId| Some(*id) > after;
            let end = self
                .barriers
                .iter()
                .copied()
                .filter(ahead)
                .find(|&it| kernel[it].block == Some(block));
            let first =
                sites.partition_point(|site| flow.position(site.block) < flow.position(block));
            for (position, site) in
                sites.iter().enumerate().skip(first).take_while(|it| it.1.block == block)
            {
                if ahead(&site.instruction) && end.is_none_or(|end| site.instruction < end) {
                    self.openings[position].insert((opener, turned));
                }
            }
            for (to, entering) in self.next(block, just_entered).filter(|_| end.is_none()) {
                let repeated = flow.loop_headed_by(to).filter(|&id| !entering && self.in_step[id]);
                let state = (to, None, entering, repeated.or(turned));
                pending.extend(seen.insert(state).then_some(state));
            }
        }
    }
}
