//! The shape of a kernel's control flow: block order, dominators and natural loops.

use std::collections::HashSet;

use crate::ir::{BlockId, Kernel, Place, ValueId};

pub(crate) type LoopId = usize;

/// Deeper nests than this are not followed.
pub(crate) const DEEPEST_NEST: usize = 48;

pub(crate) struct Flow {
    /// The reachable blocks. Each comes after its predecessors, back edges aside, and each loop's
    /// blocks stand together.
    pub order: Vec<BlockId>,
    pub predecessors: Vec<Vec<BlockId>>,
    pub successors: Vec<Vec<BlockId>>,
    /// Outer loops come before inner ones.
    pub loops: Vec<NaturalLoop>,
    /// Whether some cycle is not among `loops`, as after a `goto` into a loop's body.
    pub tangled: bool,
    /// For each value, the instructions that read it.
    pub users: Vec<Vec<ValueId>>,
    position: Vec<usize>,
    dominator: Vec<BlockId>,
    innermost: Vec<Option<LoopId>>,
}

pub(crate) struct NaturalLoop {
    pub header: BlockId,
    pub latches: Vec<BlockId>,
    /// The loops around it, outermost first, and then itself.
    pub nest: Vec<LoopId>,
    /// In the order of [`Flow::order`], those of inner loops included.
    pub blocks: Vec<BlockId>,
    /// The edges that leave it.
    pub exits: Vec<(BlockId, BlockId)>,
    pub place: Place,
}

impl Flow {
    pub(crate) fn new(kernel: &Kernel) -> Self {
        let count = kernel.blocks.len();
        let successors: Vec<_> = kernel.blocks.iter().map(|block| block.exit.targets()).collect();
        let mut flow = Flow {
            order: Vec::new(),
            predecessors: vec![Vec::new(); count],
            loops: Vec::new(),
            tangled: false,
            users: vec![Vec::new(); kernel.values.len()],
            position: vec![usize::MAX; count],
            dominator: vec![usize::MAX; count],
            innermost: vec![None; count],
            successors,
        };
        flow.set_order(reverse_postorder(&flow.successors));
        for &block in &flow.order {
            flow.successors[block].iter().for_each(|&next| flow.predecessors[next].push(block));
            for &id in &kernel.blocks[block].values {
                kernel[id].operands.iter().for_each(|operand| flow.users[operand.0].push(id));
            }
        }
        flow.find_dominators();
        flow.find_loops(kernel);
        flow
    }

    pub(crate) fn position(&self, block: BlockId) -> usize {
        self.position[block]
    }

    pub(crate) fn is_reachable(&self, block: BlockId) -> bool {
        self.position[block] != usize::MAX
    }

    pub(crate) fn immediate_dominator(&self, block: BlockId) -> BlockId {
        self.dominator[block]
    }

    pub(crate) fn dominates(&self, above: BlockId, mut block: BlockId) -> bool {
        while self.position[block] > self.position[above] {
            block = self.dominator[block];
        }
        block == above
    }

    pub(crate) fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The loops around a block, outermost first.
    pub(crate) fn nest(&self, block: BlockId) -> &[LoopId] {
        self.innermost[block].map_or(&[], |id| &self.loops[id].nest)
    }

    pub(crate) fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.nest(block).get(self.loops[id].level()) == Some(&id)
    }

    pub(crate) fn loop_headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.loops[id].header == block)
    }

    /// The loops around both blocks, outermost first.
    pub(crate) fn common_nest(&self, a: BlockId, b: BlockId) -> &[LoopId] {
        let shared = self.nest(a).iter().zip(self.nest(b)).take_while(|(a, b)| a == b).count();
        &self.nest(a)[..shared]
    }

    /// Whether every path from `start` meets `goal` before it returns or ends the iteration.
    pub(crate) fn always_leads_to(&self, start: BlockId, goal: BlockId) -> bool {
        let between = self.position(start)..self.position(goal);
        let own_header = self.loop_headed_by(start).filter(|&id| self.contains(id, goal));
        let (mut seen, mut pending) = (HashSet::from([start, goal]), vec![start]);
        while let Some(block) = pending.pop() {
            let successors = &self.successors[block];
            let repeats = own_header.is_some() && successors.contains(&start);
            if successors.is_empty() || repeats || !between.contains(&self.position(block)) {
                return false;
            }
            pending.extend(successors.iter().filter(|&&next| seen.insert(next)));
        }
        true
    }

    /// The instructions of some blocks, in order.
    pub(crate) fn values_in<'k>(
        kernel: &'k Kernel,
        blocks: &'k [BlockId],
    ) -> impl Iterator<Item = ValueId> {
        blocks.iter().flat_map(|&block| kernel.blocks[block].values.iter().copied())
    }

    fn set_order(&mut self, order: Vec<BlockId>) {
        order.iter().enumerate().for_each(|(position, &block)| self.position[block] = position);
        self.order = order;
    }

    /// Cooper, Harvey and Kennedy's iteration.
    fn find_dominators(&mut self) {
        self.dominator[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let seen =
                    self.predecessors[block].iter().filter(|&&it| self.dominator[it] != usize::MAX);
                let common = seen.copied().reduce(|mut a, mut b| {
                    while a != b {
                        let later =
                            if self.position[a] > self.position[b] { &mut a } else { &mut b };
                        *later = self.dominator[*later];
                    }
                    a
                });
                if let Some(common) = common {
                    changed |= std::mem::replace(&mut self.dominator[block], common) != common;
                }
            }
        }
    }

    fn find_loops(&mut self, kernel: &Kernel) {
        for header in self.order.clone() {
            let retreating = self.predecessors[header].iter().copied();
            let (latches, others): (Vec<_>, Vec<_>) = retreating
                .filter(|&from| self.position[from] >= self.position[header])
                .partition(|&from| self.dominates(header, from));
            let too_deep = self.nest(header).len() >= DEEPEST_NEST;
            self.tangled |= !others.is_empty() || too_deep && !latches.is_empty();
            if !latches.is_empty() && !too_deep {
                self.add_loop(kernel, header, latches);
            }
        }
        let mut order = self.order.clone();
        order.sort_by_cached_key(|&block| {
            let headers = self.nest(block).iter().map(|&id| self.loops[id].header);
            headers.chain([block]).map(|block| self.position[block]).collect::<Vec<_>>()
        });
        self.set_order(order);
        for &block in &self.order {
            for id in self.nest(block).to_vec() {
                let leaving = self.successors[block].iter().filter(|&&to| !self.contains(id, to));
                let exits: Vec<_> = leaving.map(|&to| (block, to)).collect();
                self.loops[id].exits.extend(exits);
                self.loops[id].blocks.push(block);
            }
        }
    }

    fn add_loop(&mut self, kernel: &Kernel, header: BlockId, latches: Vec<BlockId>) {
        let id = self.loops.len();
        let nest = [self.nest(header), &[id]].concat();
        self.innermost[header] = Some(id);
        let mut pending = latches.clone();
        while let Some(block) = pending.pop() {
            if self.innermost[block].replace(id) != Some(id) {
                pending.extend(&self.predecessors[block]);
            }
        }
        let keyword = latches.iter().find_map(|&latch| kernel.blocks[latch].loop_place);
        let place = keyword.unwrap_or(kernel.blocks[header].exit_place);
        self.loops.push(NaturalLoop {
            header,
            latches,
            nest,
            blocks: vec![],
            exits: vec![],
            place,
        });
    }
}

impl NaturalLoop {
    /// 0 for an outermost loop.
    pub(crate) fn level(&self) -> usize {
        self.nest.len() - 1
    }
}

/// Visits later blocks first, so that the result follows the source where it can.
fn reverse_postorder(successors: &[Vec<BlockId>]) -> Vec<BlockId> {
    let mut seen = vec![false; successors.len()];
    let (mut order, mut path) = (Vec::new(), vec![(0, successors[0].iter().rev())]);
    seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                path.push((next, successors[next].iter().rev()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
