//! Walks the blocks in order, working out when each runs and what its phis hold.

use super::{Cause, Cond, Kind, Model, Poly, Variation, arithmetic};
use crate::flow::LoopId;
use crate::ir::{BlockId, Exit, ValueId};

const LARGEST_CONDITION: usize = 64;

impl Model<'_> {
    /// Follows one iteration of a loop, whose header's phis are set, or the whole kernel.
    pub(super) fn follow_region(&mut self, region: Option<LoopId>) {
        let blocks = region.map_or(&self.flow.order, |id| &self.flow.loops[id].blocks).clone();
        for (position, block) in blocks.into_iter().enumerate() {
            if position == 0 {
                self.follow_block(block);
            } else if self.flow.innermost(block) == region {
                self.reached[block] = self.arrival(block, region);
                self.merge_phis(block, region);
                self.follow_block(block);
            } else if let Some(inner) = self.flow.loop_headed_by(block)
                && self.flow.loops[inner].nest.iter().nth_back(1).copied() == region
            {
                self.loops[inner].entered = self.arrival(block, region);
                self.follow_loop(inner);
            }
        }
    }

    pub(super) fn phis(&self, block: BlockId) -> Vec<ValueId> {
        self.kernel.blocks[block]
            .values
            .iter()
            .copied()
            .filter(|&id| self.kernel[id].is_phi())
            .collect()
    }

    /// When control goes from one block to the other, within one iteration of `region`.
    pub(super) fn edge(&self, from: BlockId, to: BlockId, region: Option<LoopId>) -> Cond {
        let Some(inner) = self.loop_inside(region, from) else {
            return Cond::all([self.reached[from].clone(), self.branch(from, to)]);
        };
        let only_way_out = self.flow.loops[inner].exits.iter().all(|exit| exit.1 == to);
        let taken = match only_way_out {
            true => Cond::TRUE,
            false => self.unknown(from, to, Cause::LeftBy(inner), self.ending(inner)),
        };
        Cond::all([self.loops[inner].entered.clone(), taken])
    }

    /// What a phi holds when control comes by one of the predecessors that `by` picks.
    pub(super) fn merge(
        &self,
        phi: ValueId,
        region: Option<LoopId>,
        by: impl Fn(BlockId) -> bool,
    ) -> Poly {
        let block = self.kernel[phi].block.unwrap_or_default();
        // The block that the values are seen from: a loop's start is computed outside it.
        let seen_from = region.map_or(0, |id| self.flow.loops[id].header);
        let incoming = self.kernel[phi]
            .incoming()
            .filter(|&(from, _)| self.flow.is_reachable(from) && by(from));
        let mut ways: Vec<(BlockId, Cond, Poly)> = incoming
            .map(|(from, value)| {
                (from, self.edge(from, block, region), self.formula(value, seen_from))
            })
            .collect();
        // Code that never runs keeps all its ways in, so that its formulas stay the source's.
        let never_runs = ways.iter().all(|way| way.1 == Cond::FALSE);
        ways.retain(|way| never_runs || way.1 != Cond::FALSE);
        let depth = self.flow.nest(seen_from).len();
        if self.flow.tangled {
            return self.opaque(phi, Cause::Branch, Variation::everything(depth));
        }
        let Some(last) = ways.last().map(|way| way.2.clone()) else { return 0.into() };
        if ways.iter().all(|way| way.2 == last) {
            return last;
        }
        let variation: Variation =
            ways.iter().map(|way| way.1.variation() | way.2.variation()).collect();
        if never_runs {
            return self.opaque(phi, Cause::Branch, variation);
        }
        let left: Vec<_> = ways.iter().filter_map(|way| self.loop_inside(region, way.0)).collect();
        if let Some(&inner) = left.first() {
            let endings = left.iter().map(|&inner| self.ending(inner)).collect();
            return self.opaque(phi, Cause::LeftBy(inner), variation | endings);
        }
        let in_all = |part: &&Cond| ways.iter().all(|way| way.1.conjuncts().contains(part));
        let shared = Cond::all(ways[0].1.conjuncts().iter().filter(in_all).cloned());
        ways.sort_by_key(|way| std::cmp::Reverse(way.1.conjuncts().len()));
        let mut merged = ways[0].2.clone();
        for (_, cond, value) in &ways[1..] {
            merged = arithmetic::select(cond.beyond(&shared), value.clone(), merged);
            if merged.is_unwieldy() || self.bits(phi).is_none() {
                let cause = merged.find(&Kind::cause).unwrap_or(Cause::Branch);
                return self.opaque(phi, cause, variation);
            }
        }
        merged
    }

    fn follow_block(&mut self, block: BlockId) {
        for &id in self.kernel.blocks[block].values.iter().filter(|&&id| !self.kernel[id].is_phi())
        {
            self.formulas[id.0] = Some(self.compute(id, block));
        }
    }

    fn merge_phis(&mut self, block: BlockId, region: Option<LoopId>) {
        for phi in self.phis(block) {
            self.formulas[phi.0] = Some(self.merge(phi, region, |_| true));
        }
    }

    /// The loop directly inside `region` that holds `block`.
    fn loop_inside(&self, region: Option<LoopId>, block: BlockId) -> Option<LoopId> {
        let depth = region.map_or(0, |id| self.flow.loops[id].nest.len());
        self.flow.nest(block).get(depth).copied()
    }

    fn arrival(&self, block: BlockId, region: Option<LoopId>) -> Cond {
        let above = self.flow.immediate_dominator(block);
        let (above, known) = match self.loop_inside(region, above) {
            Some(inner) => (self.flow.loops[inner].header, self.loops[inner].entered.clone()),
            None => (above, self.reached[above].clone()),
        };
        if self.flow.tangled {
            let anything = Variation::everything(self.flow.nest(above).len());
            return self.unknown(above, block, Cause::Branch, anything);
        }
        if self.flow.always_leads_to(above, block) {
            return known;
        }
        let earlier = |&&from: &&BlockId| self.flow.position(from) < self.flow.position(block);
        let edges = self.flow.predecessors[block].iter().filter(earlier);
        let edges: Vec<Cond> = edges.map(|&from| self.edge(from, block, region)).collect();
        if edges.len() > 1
            && edges.iter().map(|it| it.beyond(&known).polys().len()).sum::<usize>()
                > LARGEST_CONDITION
        {
            let variation = edges.iter().map(Cond::variation).collect();
            return Cond::all([known, self.unknown(above, block, Cause::Complexity, variation)]);
        }
        Cond::any(edges)
    }

    fn branch(&self, from: BlockId, to: BlockId) -> Cond {
        match &self.kernel.blocks[from].exit {
            Exit::Branch { condition, then, otherwise } if then != otherwise => {
                let taken = Cond::non_zero(self.formula(*condition, from));
                if to == *then { taken } else { !taken }
            }
            Exit::Switch { value, cases, .. } if cases.len() > LARGEST_CONDITION => {
                self.unknown(from, to, Cause::Complexity, self.formula(*value, from).variation())
            }
            Exit::Switch { value, cases, default } => {
                let differs =
                    |case: &(i128, _)| Cond::non_zero(self.formula(*value, from) - case.0);
                match to == *default {
                    true => Cond::all(cases.iter().filter(|case| case.1 != to).map(differs)),
                    false => !Cond::all(cases.iter().filter(|case| case.1 == to).map(differs)),
                }
            }
            _ => Cond::TRUE,
        }
    }

    /// A condition that is not followed, and is unrelated to any other edge's.
    fn unknown(&self, from: BlockId, to: BlockId, cause: Cause, variation: Variation) -> Cond {
        let value = ValueId(self.kernel.values.len() + from * self.kernel.blocks.len() + to);
        Cond::non_zero(Kind::Opaque { value, cause, variation, bits: 1 }.into())
    }
}
