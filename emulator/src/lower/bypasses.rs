//! Finds the branches by which a thread can go around a `__syncthreads` and carry on beyond it.
//!
//! A thread that only returns early counts as arrived, on a GPU too. One that rejoins the code after the
//! barrier makes it divergent, and what happens then is undefined.

use super::layout::FlowGraph;
use crate::program::{Action, Bypass, Instr, Op};
use crate::types::Space;

/// Marks the guards of those branches. `entry` is the address at which `code` will stand.
pub(super) fn mark(code: &mut [Instr], entry: usize) -> Vec<Bypass> {
    let graph = FlowGraph::of(code);
    let is_exit: Vec<_> = (0..graph.blocks.len()).map(|at| only_exits(code, &graph, at)).collect();
    let mut bypasses = Vec::new();
    for (home, range) in graph.blocks.iter().enumerate() {
        let is_aligned = |pc: &usize| matches!(code[*pc].op, Op::Barrier(b) if b.is_aligned);
        let Some(barrier) = range.clone().find(is_aligned) else { continue };
        let (leads_there, follows) = (leading_to(&graph, home), following(&graph, home));
        for (block, successors) in graph.blocks.iter().zip(&graph.successors) {
            let branch = block.end - 1;
            let (Op::Jump(target), &[a, b]) = (&code[branch].op, &successors[..]) else { continue };
            let side = if leads_there[a] { b } else { a };
            if leads_there[a] != leads_there[b] && follows[side] && !is_exit[side] {
                let is_taken = *target == graph.blocks[side].start;
                bypasses.push(Bypass {
                    branch: entry + branch,
                    is_taken,
                    barrier: entry + barrier,
                });
                code[branch].guard.iter_mut().for_each(|guard| guard.decides_barrier = true);
            }
        }
    }
    bypasses
}

/// The blocks that reach `goal` without going round a loop that holds it.
fn leading_to(graph: &FlowGraph, goal: usize) -> Vec<bool> {
    let mut holds_goal = vec![false; graph.blocks.len()];
    graph.successors[goal..].iter().flatten().for_each(|&header| holds_goal[header] = true);
    let mut leads = vec![false; graph.blocks.len()];
    leads[goal] = true;
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for block in (0..goal).rev() {
            let is_a_way = |&next: &usize| leads[next] && (next > block || !holds_goal[next]);
            if !leads[block] && graph.successors[block].iter().any(is_a_way) {
                (leads[block], has_grown) = (true, true);
            }
        }
    }
    leads
}

fn following(graph: &FlowGraph, start: usize) -> Vec<bool> {
    let mut follows = vec![false; graph.blocks.len()];
    let mut pending = graph.successors[start].clone();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut follows[block], true) {
            pending.extend(&graph.successors[block]);
        }
    }
    follows
}

/// Stores do not count, since the compiler merges those before an early return with the last ones.
fn only_exits(code: &[Instr], graph: &FlowGraph, mut block: usize) -> bool {
    let is_trivial = |instr: &Instr| match instr.op {
        Op::Memory(op) => op.action == Action::Store && op.space != Space::Shared,
        Op::Move | Op::Compute(..) | Op::Jump(_) | Op::Exit | Op::Return => true,
        _ => false,
    };
    while code[graph.blocks[block].clone()].iter().all(is_trivial) {
        match graph.successors[block][..] {
            [] => return true,
            [next] if next > block => block = next,
            _ => break,
        }
    }
    false
}
