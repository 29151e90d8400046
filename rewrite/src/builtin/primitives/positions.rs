//! Respells a thread's position so that each index of the work has an axis of the launch to itself. The
//! result is meant for [`Threads`](super::axes::Threads), and need not be a launch that CUDA accepts.

use super::axes::{global_index_in, guards};
use super::blocks::{replace_builtin, replace_size};
use super::tidy::{drop_tests, remove_dead};
use crate::builtin::ir::{Body, Builtin, Expr, Kernel, Op, UNSIGNED};
use crate::builtin::study::Study;

pub(crate) fn untangle(kernel: &mut Kernel) {
    drop_idle_threads(kernel);
    if let Some(unfolded) = with_rows_of_threads(kernel) {
        *kernel = unfolded;
    }
    (0..3).for_each(|axis| separate_blocks_from_threads(kernel, axis));
}

/// Where the guard picks the first thread or block, as `if (tid == 0)` does, the others go.
pub(crate) fn drop_idle_threads(kernel: &mut Kernel) {
    let (study, old) = (Study::of(kernel), kernel.clone());
    for test in guards(&study, &old.body) {
        let Some(positions) = held_at_zero(&study, test) else { continue };
        drop_tests(kernel, &|it| it == test);
        remove_dead(kernel);
        for (position, axis) in positions {
            replace_builtin(kernel, (position, axis), &Expr::int(0).cast("unsigned", &UNSIGNED));
            if position == Builtin::ThreadIdx {
                let size = std::mem::replace(&mut kernel.block[axis], 1.into());
                replace_size(
                    kernel,
                    (Builtin::BlockDim, axis),
                    "block_size",
                    &size,
                    study.block()[axis],
                );
            } else {
                let size = std::mem::replace(&mut kernel.grid[axis], 1.into());
                replace_size(kernel, (Builtin::GridDim, axis), "blocks", &size, study.grid()[axis]);
            }
        }
    }
}

/// The positions in `sum == 0`, if each term is one position times sizes of the launch.
fn held_at_zero(study: &Study, test: &Expr) -> Option<Vec<(Builtin, usize)>> {
    let (Op::Binary("=="), [sum, zero]) = test.parts() else { return None };
    let mut positions = Vec::new();
    for (product, factor) in &study.polynomial(sum).0 {
        let mut own = Vec::new();
        for atom in product {
            match atom.expr.op {
                Op::Builtin(it @ (Builtin::ThreadIdx | Builtin::BlockIdx), axis) => {
                    own.push((it, axis))
                }
                Op::Builtin(..) => {}
                _ => return None,
            }
        }
        (own.len() == 1 && *factor > 0).then_some(())?;
        positions.extend(own);
    }
    zero.is_zero().then_some(positions)
}

/// ```text
/// row = blockIdx.x * 16 + threadIdx.x / 16;       row = blockIdx.x * 16 + threadIdx.x;
/// col = blockIdx.y * 16 + threadIdx.x % 16;       col = blockIdx.y * 16 + threadIdx.y;
/// ```
fn with_rows_of_threads(kernel: &Kernel) -> Option<Kernel> {
    let (study, nodes) = (Study::of(kernel), kernel.body.nodes());
    let [threads, 1, 1] = study.block() else { return None };
    let thread = Expr::builtin(Builtin::ThreadIdx, 0);
    let divisor = |node: &Expr, operator| match node.parts() {
        (Op::Binary(own), [whole, by]) if *own == operator && *study.unwrapped(whole) == thread => {
            study.polynomial(by).as_constant()
        }
        _ => None,
    };
    let width =
        nodes.iter().find_map(|it| divisor(it, "%")).filter(|&it| it > 1 && threads % it == 0)?;
    let axis_of = |operator, size: i64| {
        (0..3).find(|&axis| {
            let start = study.polynomial(&(Expr::builtin(Builtin::BlockIdx, axis) * size));
            nodes.iter().map(|it| it.chain("+")).any(|terms| {
                terms.iter().any(|it| divisor(study.unwrapped(it), operator) == Some(width))
                    && terms.iter().any(|it| study.polynomial(it) == start)
            })
        })
    };
    let (rows, columns) = (axis_of("/", threads / width)?, axis_of("%", width)?);
    let axis_of_part = |node: &Expr| {
        let mut parts = [("/", rows), ("%", columns)].into_iter();
        parts.find(|(operator, _)| divisor(node, operator) == Some(width)).map(|(_, axis)| axis)
    };

    let mut blind = kernel.clone();
    blind.body.replace(&mut |node| axis_of_part(node).map(|_| Expr::int(0)));
    remove_dead(&mut blind);
    let reads_more =
        |axis| blind.reads(Builtin::ThreadIdx, axis) || blind.reads(Builtin::BlockDim, axis);
    (rows != columns && !(0..3).any(reads_more)).then_some(())?;

    let mut next = kernel.clone();
    next.fix_block();
    next.body.replace(&mut |node| {
        let part = Expr::builtin(Builtin::ThreadIdx, axis_of_part(node)?);
        Some(if node.ty == part.ty { part } else { part.cast(&node.ty.name, &node.ty) })
    });
    remove_dead(&mut next);
    next.block = [1, 1, 1].map(Expr::int);
    (next.block[rows], next.block[columns]) = ((threads / width).into(), width.into());
    Some(next)
}

/// ```text
/// row = blockIdx.x;       row = blockIdx.y;
/// col = threadIdx.x;      col = threadIdx.x;
/// ```
fn separate_blocks_from_threads(kernel: &mut Kernel, axis: usize) {
    let study = Study::of(kernel);
    let are_apart = kernel.reads(Builtin::ThreadIdx, axis)
        && kernel.reads(Builtin::BlockIdx, axis)
        && !kernel.reads(Builtin::GridDim, axis)
        && !kernel.body.nodes().iter().any(|it| global_index_in(&study, axis, it).is_some());
    let is_free = |&other: &usize| {
        study.grid()[other] * study.block()[other] == 1
            && !Builtin::ALL.iter().any(|&it| kernel.reads(it, other))
    };
    if let Some(free) = (0..3).find(is_free).filter(|_| are_apart) {
        replace_builtin(kernel, (Builtin::BlockIdx, axis), &Expr::builtin(Builtin::BlockIdx, free));
        kernel.grid[free] = std::mem::replace(&mut kernel.grid[axis], 1.into());
    }
}
