//! Turns branches into nested regions, along the dominator tree.
//!
//! A block with one way in stands inside the branch that leads to it. Any other stands after its
//! dominator, under a flag that the edges to it set, unless it is sure to run.

use super::Printer;
use crate::flow::LoopId;
use crate::ir::{BlockId, Exit, Type};

impl Printer<'_> {
    /// Prints a block and all that it dominates, at the level of its own loop.
    pub(super) fn scope(&mut self, first: BlockId) {
        self.sequence(vec![(first, true)]);
    }

    /// Prints from the end of `pending`. Each block comes with whether it is known to run here.
    fn sequence(&mut self, mut pending: Vec<(BlockId, bool)>) {
        while let Some((block, runs)) = pending.pop() {
            if !runs {
                let flag = self.read_cell(&format!("%reach.{block}"), Type::Int(1));
                self.lines.push(format!("scf.if {flag} {{"));
                self.scope(block);
                self.lines.push("}".to_owned());
            } else if let Some(id) = self.model.flow.loop_headed_by(block) {
                self.queue_followers(block, self.model.flow.loops[id].level(), &mut pending);
                self.print_loop(id);
            } else {
                self.print_block(block, &mut pending);
            }
        }
    }

    fn print_loop(&mut self, id: LoopId) {
        let (header, again) = (self.model.flow.loops[id].header, format!("%again.{id}"));
        let bound = self.upper_bounds.get(&id).cloned();
        match &bound {
            Some(bound) => self
                .lines
                .push(format!("affine.for {} = 0 to {bound} {{", self.operands.loops[&id])),
            None => {
                self.lines.push("scf.while : () -> () {".to_owned());
                self.set_flag(&again, false);
            }
        }
        let mut pending = Vec::new();
        self.print_block(header, &mut pending);
        self.sequence(pending);
        if bound.is_none() {
            let flag = self.read_cell(&again, Type::Int(1));
            self.lines.extend([
                format!("scf.condition({flag})"),
                "} do {".to_owned(),
                "scf.yield".to_owned(),
            ]);
        }
        self.lines.push("}".to_owned());
        if bound.is_some() {
            let (from, to) = self.model.flow.loops[id].exits[0];
            self.take_edge(from, to, to);
        }
    }

    fn print_block(&mut self, block: BlockId, pending: &mut Vec<(BlockId, bool)>) {
        let (kernel, flow) = (self.model.kernel, &self.model.flow);
        kernel.blocks[block].values.iter().for_each(|&id| self.instruction(id, block));
        self.queue_followers(block, flow.nest(block).len(), pending);
        let counted = flow.loop_headed_by(block).filter(|id| self.upper_bounds.contains_key(id));
        let targets = flow.successors[block].iter().copied();
        let targets: Vec<_> =
            targets.filter(|&to| counted.is_none_or(|id| flow.contains(id, to))).collect();
        match (&kernel.blocks[block].exit, &targets[..]) {
            (_, &[to]) => pending.extend(self.take_edge(block, to, block).then_some((to, true))),
            (&Exit::Branch { condition, then, otherwise }, _) => {
                let condition = self.operand(condition, block);
                self.choose(block, &[(condition, then)], otherwise);
            }
            (Exit::Switch { value, cases, default }, _) => {
                let (chosen, ty) =
                    (self.operand(*value, block), super::type_name(kernel[*value].ty));
                let mut tests: Vec<(String, BlockId)> = Vec::new();
                for &(case, to) in cases.iter().filter(|case| case.1 != *default) {
                    let case = self.emit(format!("arith.constant {case} : {ty}"));
                    let equal = self.emit(format!("arith.cmpi eq, {chosen}, {case} : {ty}"));
                    match tests.iter().position(|test| test.1 == to) {
                        Some(at) => {
                            tests[at].0 =
                                self.emit(format!("arith.ori {}, {equal} : i1", tests[at].0))
                        }
                        None => tests.push((equal, to)),
                    }
                }
                self.choose(block, &tests, *default);
            }
            (Exit::Return | Exit::Jump(_), _) => {}
        }
    }

    fn choose(&mut self, from: BlockId, tests: &[(String, BlockId)], otherwise: BlockId) {
        let follow = |printer: &mut Self, to| {
            if printer.take_edge(from, to, from) {
                printer.scope(to);
            }
        };
        for (condition, to) in tests {
            self.lines.push(format!("scf.if {condition} {{"));
            follow(self, *to);
            self.lines.push("} else {".to_owned());
        }
        follow(self, otherwise);
        self.lines.pop_if(|line| line == "} else {");
        self.lines.extend(tests.iter().map(|_| "}".to_owned()));
    }

    /// Sets the target's phis and flag, from the point of view of block `at`. Returns whether the
    /// target is to be printed right here.
    fn take_edge(&mut self, from: BlockId, to: BlockId, at: BlockId) -> bool {
        let (kernel, flow) = (self.model.kernel, &self.model.flow);
        let phis = kernel.blocks[to].values.iter().copied().filter(|id| self.live.contains(id));
        let moves: Vec<_> = phis
            .filter_map(|phi| Some((phi, kernel[phi].incoming().find(|way| way.0 == from)?.1)))
            .collect();
        for (phi, value) in moves {
            let (value, cell) = (self.operand(value, at), self.cell_of(phi));
            self.write_cell(&cell, kernel[phi].ty, &value);
        }
        match flow.loop_headed_by(to).filter(|&id| flow.contains(id, from)) {
            Some(id) if self.upper_bounds.contains_key(&id) => {}
            Some(id) => self.set_flag(&format!("%again.{id}"), true),
            None if self.stands_in_branch(to) => return true,
            None if self.is_sure(to) => {}
            None => self.set_flag(&format!("%reach.{to}"), true),
        }
        false
    }

    /// Queues the blocks inside `depth` loops that stand after `block`, and clears their flags.
    fn queue_followers(
        &mut self,
        block: BlockId,
        depth: usize,
        pending: &mut Vec<(BlockId, bool)>,
    ) {
        let flow = &self.model.flow;
        for &later in flow.order[flow.position(block) + 1..].iter().rev() {
            if self.depth(later) == depth
                && self.anchor(later) == block
                && !self.stands_in_branch(later)
            {
                let sure = self.is_sure(later);
                if !sure {
                    self.set_flag(&format!("%reach.{later}"), false);
                }
                pending.push((later, sure));
            }
        }
    }

    /// The loops around a block, not counting one that it heads.
    fn depth(&self, block: BlockId) -> usize {
        self.model.flow.nest(block).len()
            - usize::from(self.model.flow.loop_headed_by(block).is_some())
    }

    /// The block's dominator, or the header of the loop beside the block that holds it.
    fn anchor(&self, block: BlockId) -> BlockId {
        let flow = &self.model.flow;
        let above = flow.immediate_dominator(block);
        flow.nest(above).get(self.depth(block)).map_or(above, |&id| flow.loops[id].header)
    }

    fn stands_in_branch(&self, block: BlockId) -> bool {
        let flow = &self.model.flow;
        let mut ways_in = flow.predecessors[block]
            .iter()
            .filter(|&&from| flow.position(from) < flow.position(block));
        ways_in.next().is_some_and(|&from| flow.nest(from).len() == self.depth(block))
            && ways_in.next().is_none()
    }

    fn is_sure(&self, block: BlockId) -> bool {
        self.model.flow.always_leads_to(self.anchor(block), block)
    }

    fn set_flag(&mut self, cell: &str, value: bool) {
        let value = self.emit(format!("arith.constant {value}"));
        self.write_cell(cell, Type::Int(1), &value);
    }
}
