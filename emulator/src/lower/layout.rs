//! Orders basic blocks so that the scheduler's rule, lowest address first, reconverges lanes early:
//! each block after those that lead to it, and each loop whole before what follows it.

use std::ops::Range;

use crate::program::{Instr, Op};

pub(super) struct FlowGraph {
    pub(super) blocks: Vec<Range<usize>>,
    pub(super) successors: Vec<Vec<usize>>,
}

impl FlowGraph {
    /// `code` must end in an unguarded transfer of control.
    pub(super) fn of(code: &[Instr]) -> Self {
        let mut starts = vec![0, code.len()];
        for (index, instr) in code.iter().enumerate().filter(|(_, instr)| instr.ends_block()) {
            starts.extend(instr.targets().iter().copied().chain([index + 1]));
        }
        starts.sort_unstable();
        starts.dedup();
        let blocks: Vec<_> = starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let successors_of = |block: &Range<usize>| {
            let last = &code[block.end - 1];
            let targets =
                last.targets().iter().copied().chain(falls_through(last).then_some(block.end));
            let mut successors: Vec<_> =
                targets.map(|to| starts.partition_point(|&start| start < to)).collect();
            successors.sort_unstable();
            successors.dedup();
            successors
        };
        Self { successors: blocks.iter().map(successors_of).collect(), blocks }
    }

    /// The reachable blocks, as near to their written order as may be.
    fn reverse_postorder(&self) -> Vec<usize> {
        let mut seen = vec![false; self.blocks.len()];
        seen[0] = true;
        let (mut order, mut stack) = (Vec::new(), vec![0]);
        while let Some(&block) = stack.last() {
            match self.successors[block].iter().rfind(|&&next| !seen[next]) {
                Some(&next) => {
                    seen[next] = true;
                    stack.push(next);
                }
                None => order.extend(stack.pop()),
            }
        }
        order.reverse();
        order
    }
}

fn falls_through(instr: &Instr) -> bool {
    !instr.ends_block() || instr.guard.is_some()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Block(usize),
    /// A jump to this loop header, at the loop's end, where all lanes that go round again meet.
    Latch(usize),
}

pub(super) fn order_for_reconvergence(code: Vec<Instr>) -> Vec<Instr> {
    let graph = FlowGraph::of(&code);
    let (pieces, back_edges) = arrange(&graph);
    let mut place_of = [vec![None; graph.blocks.len()], vec![None; graph.blocks.len()]];
    for (place, &piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Block(block) => place_of[0][block] = Some(place),
            Piece::Latch(header) => place_of[1][header] = Some(place),
        }
    }
    let [block_place, latch_place] = place_of;
    let destination = |from: usize, address: usize| {
        let to = graph.blocks.partition_point(|block| block.start < address);
        let latch = latch_place[to].filter(|_| back_edges[to].contains(&from));
        latch.or(block_place[to]).expect("a successor of a reachable block is reachable")
    };

    let locations: Vec<_> = code.iter().map(|instr| instr.location).collect();
    let mut code: Vec<_> = code.into_iter().map(Some).collect();
    let (mut ordered, mut starts) = (Vec::<Instr>::new(), Vec::new());
    for (place, &piece) in pieces.iter().enumerate() {
        starts.push(ordered.len());
        let (next, location) = match piece {
            Piece::Latch(header) => (block_place[header], locations[graph.blocks[header].start]),
            Piece::Block(block) => {
                let range = graph.blocks[block].clone();
                ordered.extend(code[range.clone()].iter_mut().filter_map(Option::take));
                let last = ordered.last_mut().expect("no block is empty");
                last.targets_mut()
                    .iter_mut()
                    .for_each(|target| *target = destination(block, *target));
                (falls_through(last).then(|| destination(block, range.end)), last.location)
            }
        };
        if let Some(next) = next.filter(|&next| next != place + 1) {
            ordered.push(Instr::added(Op::Jump(next), &[], &[], location));
        }
    }
    ordered.iter_mut().flat_map(Instr::targets_mut).for_each(|target| *target = starts[*target]);
    ordered
}

/// The pieces in order, and for each block those that jump back to it.
fn arrange(graph: &FlowGraph) -> (Vec<Piece>, Vec<Vec<usize>>) {
    let count = graph.blocks.len();
    let order = graph.reverse_postorder();
    let (mut rank, mut predecessors) = (vec![0; count], vec![Vec::new(); count]);
    for (position, &block) in order.iter().enumerate() {
        rank[block] = position;
        graph.successors[block].iter().for_each(|&next| predecessors[next].push(block));
    }
    // A block sorts by the ranks of the headers of the loops around it, and then by its own.
    let mut loops = vec![Vec::new(); count];
    let mut back_edges = vec![Vec::new(); count];
    let mut keyed = Vec::new();
    for &header in &order {
        back_edges[header] = predecessors[header]
            .iter()
            .copied()
            .filter(|&from| rank[from] >= rank[header])
            .collect();
        let mut pending = back_edges[header].clone();
        while let Some(block) = pending.pop() {
            if rank[block] > rank[header] && loops[block].last() != Some(&rank[header]) {
                loops[block].push(rank[header]);
                pending.extend(&predecessors[block]);
            }
        }
        let key = [&loops[header][..], &[rank[header]]].concat();
        if !back_edges[header].is_empty() {
            keyed.push(([&key[..], &[usize::MAX]].concat(), Piece::Latch(header)));
        }
        keyed.push((key, Piece::Block(header)));
    }
    keyed.sort_unstable();
    let mut pieces: Vec<_> = keyed.into_iter().map(|(_, piece)| piece).collect();
    // Most loops already end in their only back edge.
    pieces.dedup_by(|piece, before| match (*before, *piece) {
        (Piece::Block(block), Piece::Latch(header)) => {
            back_edges[header] == [block] && graph.successors[block].len() <= 2
        }
        _ => false,
    });
    (pieces, back_edges)
}
