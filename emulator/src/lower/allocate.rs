//! Gives a function's virtual rows their places in the register file.
//!
//! Values that live within one basic block share rows, which keeps an unrolled kernel's thousands of
//! registers in cache. Registers that may be read before they are written start as poison, so that
//! no block sees what the last one left.

use std::collections::BTreeSet;
use std::ops::Range;

use super::layout::FlowGraph;
use super::preset_number;
use crate::program::{Instr, Op, Row};

/// Renumbers the rows of `code` from `first`, and returns the rows it takes.
pub(super) fn assign_rows(code: &mut Vec<Instr>, first: usize, poison: Row) -> Range<usize> {
    let graph = FlowGraph::of(code);
    let live_in = liveness(code, &graph);
    let crosses_blocks: BTreeSet<u32> = live_in.iter().flatten().copied().collect();
    let undefined: Vec<_> = live_in[0].iter().map(|&row| Row(row)).collect();
    if !undefined.is_empty() {
        code.iter_mut().flat_map(Instr::targets_mut).for_each(|target| *target += 1);
        code.insert(
            0,
            Instr::added(Op::Move, &undefined, &vec![poison; undefined.len()], code[0].location),
        );
    }

    let count = code.iter().flat_map(virtual_rows).map(|row| row.index() + 1).max().unwrap_or(0);
    let mut last_mention = vec![0; count];
    for (index, instr) in code.iter().enumerate() {
        virtual_rows(instr).for_each(|row| last_mention[row.index()] = index);
    }
    let (mut places, mut free, mut end) = (vec![None; count], Vec::new(), first);
    let mut fresh = || {
        end += 1;
        Row(end as u32 - 1)
    };
    crosses_blocks.iter().for_each(|&row| places[row as usize] = Some(fresh()));
    for (index, instr) in code.iter_mut().enumerate() {
        let ending: Vec<_> = virtual_rows(instr)
            .filter(|row| last_mention[row.index()] == index && !crosses_blocks.contains(&row.0))
            .collect();
        let guard = instr.guard.as_mut().map(|guard| &mut guard.row);
        for row in instr.defs.iter_mut().chain(&mut instr.uses).chain(guard) {
            *row = match preset_number(*row) {
                Some(number) => Row(number as u32),
                None => *places[row.index()]
                    .get_or_insert_with(|| free.pop().unwrap_or_else(&mut fresh)),
            };
        }
        free.extend(ending.into_iter().filter_map(|row| places[row.index()].take()));
    }
    first..end
}

fn virtual_rows(instr: &Instr) -> impl Iterator<Item = Row> {
    instr.reads().chain(instr.defs.iter().copied()).filter(|&row| preset_number(row).is_none())
}

/// For each block, the rows whose values on entry may be read.
fn liveness(code: &[Instr], graph: &FlowGraph) -> Vec<BTreeSet<u32>> {
    let count = graph.blocks.len();
    let (mut written, mut predecessors) = (vec![BTreeSet::new(); count], vec![Vec::new(); count]);
    let mut pending = Vec::new();
    for (block, range) in graph.blocks.iter().enumerate() {
        for instr in &code[range.clone()] {
            let exposed = instr
                .reads()
                .filter(|&row| preset_number(row).is_none() && !written[block].contains(&row.0));
            pending.extend(exposed.map(|row| (block, row.0)));
            if instr.guard.is_none() {
                written[block].extend(instr.defs.iter().map(|row| row.0));
            }
        }
        graph.successors[block].iter().for_each(|&next| predecessors[next].push(block));
    }
    let mut live_in = vec![BTreeSet::new(); count];
    while let Some((block, row)) = pending.pop() {
        if live_in[block].insert(row) {
            let earlier =
                predecessors[block].iter().filter(|&&earlier| !written[earlier].contains(&row));
            pending.extend(earlier.map(|&earlier| (earlier, row)));
        }
    }
    live_in
}
