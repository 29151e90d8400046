//! Chooses the sizes of register tiles, and which other sizes are worth trying.

use super::{MULTIPROCESSORS, Tiler};
use crate::builtin::Attempt;
use crate::builtin::emit::{Phases, SHARED_BYTES, VECTOR_BYTES};

/// Threads along each side of a block.
pub(super) const SIDE: i64 = 16;
/// Outputs of a thread along `x` and `y`, best first.
const COUNTS: [[i64; 2]; 5] = [[8, 8], [4, 8], [4, 4], [4, 2], [2, 2]];
/// Iterations in a tile, best first.
const DEPTHS: [i64; 2] = [16, 8];
/// Two blocks on a multiprocessor leave a thread 128 registers, and addresses need the rest.
const REGISTER_BYTES: i64 = 96 * 4;

/// Outputs of a thread along `x` and `y`, and iterations in a tile.
type Shape = [i64; 3];

pub(super) struct Shapes {
    /// For each part of a [`Shape`], the default and then the others. Every combination works.
    pub choices: [Vec<i64>; 3],
    /// Neighbouring values that a thread reads from a tile at once.
    pub run: i64,
    /// The same for global memory.
    pub width: i64,
}

pub(super) fn choose(tiler: &Tiler<'_>, phases: &Phases<'_>) -> Attempt<Shapes> {
    let fits = |shape: &Shape| fits(tiler, phases, *shape);
    let deepest = |[x, y]: [i64; 2]| DEPTHS.into_iter().map(|depth| [x, y, depth]).find(fits);
    let shapes: Vec<Shape> = COUNTS.into_iter().filter_map(deepest).collect();
    // A few idle multiprocessors cost less than a smaller tile does.
    let fills_gpu =
        |[x, y, _]: &&Shape| tiler.block_count([x * SIDE, y * SIDE]) * 10 >= MULTIPROCESSORS * 9;
    let Some(&default) = shapes.iter().find(fills_gpu).or(shapes.last()) else {
        decline!("the tiles would not fit in registers and shared memory");
    };
    let widest = tiler.tiling.operands.iter().map(|operand| operand.ty.bytes).max().unwrap_or(4);
    let run = (VECTOR_BYTES / widest).clamp(1, 4);
    let fetched = |[x, y, depth]: Shape| x.min(y) * depth / SIDE;
    let width = fetched(default).min(run);

    let mut choices = default.map(|value| vec![value]);
    for (part, allowed) in [(1, 2..=8), (0, 2..=8), (2, DEPTHS[1]..=DEPTHS[0])] {
        for value in [default[part] * 2, default[part] / 2] {
            let mut more = choices.clone();
            more[part].push(value);
            let smallest = more.each_ref().map(|it| it.iter().copied().fold(i64::MAX, i64::min));
            let largest = more.each_ref().map(|it| it.iter().copied().fold(0, i64::max));
            if allowed.contains(&value) && fits(&largest) && fetched(smallest) >= width {
                choices = more;
            }
        }
    }
    Ok(Shapes { choices, run, width })
}

fn fits(tiler: &Tiler<'_>, phases: &Phases<'_>, shape: Shape) -> bool {
    let (operands, [x, y, depth]) = (&tiler.tiling.operands, shape);
    let row = |axis: usize| SIDE * shape[axis] + 4;
    let shared: i64 = operands.iter().map(|it| 2 * depth * row(it.axis) * it.ty.max_bytes).sum();
    let outputs: i64 = phases.registers.iter().map(|it| it.ty.bytes.max(4) * x * y).sum();
    // A thread holds the values in use, and its share of the next tile.
    let held = |axis: usize| shape[axis] + shape[axis] * depth / SIDE;
    let inputs: i64 = operands.iter().map(|it| it.ty.bytes.max(4) * held(it.axis)).sum();
    shared <= SHARED_BYTES && outputs + inputs <= REGISTER_BYTES
}
