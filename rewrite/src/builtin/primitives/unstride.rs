//! Gives each turn of a grid-stride loop a thread of its own, so that the steps for such threads apply.
//!
//! ```text
//! for (i = blockIdx.x * blockDim.x + threadIdx.x;     i = blockIdx.x * blockDim.x + threadIdx.x;
//!      i < n; i += gridDim.x * blockDim.x) …          if (i < n) …
//! ```

use super::dealt::require_free_turns;
use super::tidy::remove_dead;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, Kernel, Op, Space, Stmt};
use crate::builtin::study::Study;

/// For each axis whose loop went, where it ended. The grid is left for the caller to replace.
pub(super) fn unstride(kernel: &mut Kernel) -> [Option<Expr>; 3] {
    let mut ends = [None, None, None];
    while let Some((axis, (next, end))) =
        (0..3).find_map(|axis| Some((axis, without_loop(kernel, axis)?)))
    {
        (*kernel, ends[axis]) = (next, Some(end));
    }
    ends
}

fn without_loop(kernel: &Kernel, axis: usize) -> Option<(Kernel, Expr)> {
    let study = Study::of(kernel);
    let [thread, block, width, blocks] =
        [Builtin::ThreadIdx, Builtin::BlockIdx, Builtin::BlockDim, Builtin::GridDim]
            .map(|it| Expr::builtin(it, axis));
    let stmt = only_work(&study, &kernel.body)?;
    let counted = study.counted(stmt)?;
    let is_strided = study.polynomial(&counted.first)
        == study.polynomial(&(block * width.clone() + thread))
        && study.polynomial(&counted.step) == study.polynomial(&(blocks * width));
    let end = study.resolve(&counted.bound, &|var| var.space == Space::Register)?;
    let inside = study.footprint(&counted.body);
    let is_of_axis = |node: &&Expr| matches!(node.op, Op::Builtin(_, own) if own == axis);
    let knows_thread = |node: &&Expr| study.sources(node).iter().any(is_of_axis);
    // Atomics gain from a thread's many turns, since those can be folded first.
    let is_plain = !inside.jumps()
        && !inside.has(Effects::ATOMIC)
        && inside.carried().next().is_none()
        && !counted.body.nodes().iter().any(knows_thread);
    (is_strided && is_plain && study.is_known_to_host(&end) && study.recorded(&end) > Some(0))
        .then_some(())?;

    let mut next = kernel.clone();
    require_free_turns(&mut next, &study, &counted).ok()?;
    kernel.has_unique_name(&counted.counter).then_some(())?;
    let mut index = Stmt::declare(&counted.counter, counted.first);
    index.above = stmt.above.iter().filter(|it| !it.contains("#pragma")).cloned().collect();
    let guard = Expr::from(&counted.counter).binary("<", counted.bound);
    next.splice(stmt.id, vec![index, Stmt::when(guard, counted.body)]).ok()?;
    remove_dead(&mut next);
    Some((next, end))
}

/// The loop that holds all that the kernel does, perhaps under guards.
fn only_work<'a>(study: &Study, list: &'a [Stmt]) -> Option<&'a Stmt> {
    let (last, before) = list[..=list.iter().rposition(|it| !it.is_inert())?].split_last()?;
    let done = study.footprint(before);
    (done.stores().next().is_none() && !done.has(Effects::OUTPUT) && !done.jumps()).then_some(())?;
    match &last.bodies()[..] {
        _ if last.is_loop() => Some(last),
        [then, otherwise] if otherwise.is_empty() => only_work(study, then),
        _ => None,
    }
}
