//! Chooses the sizes of register tiles, and which other sizes are worth trying.

use super::Tiler;
use crate::builtin::Attempt;
use crate::builtin::emit::{MULTIPROCESSORS, Phases, SHARED_BYTES, VECTOR_BYTES};

/// Threads of a warp along `x` and `y`.
const WARP: [i64; 2] = [8, 4];
/// Iterations that a warp fetches from one row, and that are unrolled together.
pub(super) const SLAB: i64 = 16;

/// Outputs of a block and of a thread, and roughly what an output then costs. Smaller tiles read
/// more for the same arithmetic.
const LADDER: [([i64; 2], [i64; 2], i64); 9] = [
    ([128, 128], [8, 8], 100),
    ([64, 128], [4, 8], 110),
    ([128, 64], [8, 4], 110),
    ([64, 64], [4, 4], 130),
    ([64, 32], [4, 4], 150),
    ([32, 64], [4, 4], 150),
    ([32, 32], [2, 2], 220),
    ([32, 16], [2, 2], 350),
    ([16, 32], [2, 2], 350),
];
const DEPTHS: [i64; 4] = [64, 32, 16, 8];
/// The multiply-adds that a multiprocessor does while it waits for DRAM.
const LATENCY_WORK: i64 = 1 << 17;
/// Blocks that are to share a multiprocessor, and the registers that it has for them.
pub(super) const RESIDENT_BLOCKS: i64 = 2;
const REGISTER_FILE: i64 = 1 << 16;
const MAX_REGISTERS: i64 = 255;
const ADDRESS_REGISTERS: i64 = 32;

/// Outputs of a block along `x` and `y`, those of a thread, and iterations in a tile.
type Shape = [i64; 5];
const DEPTH: usize = 4;

pub(super) struct Shapes {
    /// For each part of a [`Shape`], the default and then the others. Every combination works.
    pub choices: [Vec<i64>; 5],
    /// Whether each tile has two buffers.
    pub is_doubled: bool,
    /// Neighbouring values that a thread reads from a tile at once.
    pub run: i64,
    /// The same for global memory.
    pub width: i64,
}

pub(super) fn choose(tiler: &Tiler<'_>, phases: &Phases<'_>) -> Attempt<Shapes> {
    let trips = tiler.draft.analysis.trip_count(&tiler.tiling.nest.counted).unwrap_or(i64::MAX);
    let fitting = LADDER.into_iter().filter_map(|([x, y], count, cost)| {
        // The busiest multiprocessor sets the time.
        let turns = tiler.block_count([x, y]).saturating_add(MULTIPROCESSORS - 1) / MULTIPROCESSORS;
        let wanted = LATENCY_WORK / (x * y * turns.clamp(1, RESIDENT_BLOCKS));
        let depths = DEPTHS.into_iter().filter(|&depth| depth <= wanted.min(trips / 2).max(SLAB));
        let shape = depths.map(|depth| [x, y, count[0], count[1], depth]).find(|&shape| {
            fetched(shape) >= 1
                && shared_bytes(tiler, shape) <= SHARED_BYTES
                && fits_registers(tiler, phases, shape)
        })?;
        Some((turns.saturating_mul(x * y * cost), shape))
    });
    let Some((_, default)) = fitting.min_by_key(|(cost, _)| *cost) else {
        decline!("the tiles would not fit in registers and shared memory");
    };
    let widest = tiler.tiling.operands.iter().map(|operand| operand.ty.bytes).max().unwrap_or(4);
    let run = (VECTOR_BYTES / widest).clamp(1, 4);
    let width = fetched(default).min(run);
    let is_doubled = 2 * shared_bytes(tiler, default) <= SHARED_BYTES;

    let works = |shape: Shape| {
        let [x, y] = threads(shape);
        x >= WARP[0]
            && y >= WARP[1]
            && x * y <= 512
            && fetched(shape) >= width
            && shared_bytes(tiler, shape) << u8::from(is_doubled) <= SHARED_BYTES
    };
    let mut choices = default.map(|value| vec![value]);
    let changes = [(DEPTH, 8..=64), (3, 2..=16), (2, 2..=8), (1, 16..=128), (0, 16..=128)];
    for (part, allowed) in changes {
        for value in [default[part] * 2, default[part] / 2] {
            let (mut more, mut changed) = (choices.clone(), default);
            more[part].push(value);
            changed[part] = value;
            let depths = &more[DEPTH];
            if allowed.contains(&value)
                && fits_registers(tiler, phases, changed)
                && (depths.iter().all(|&it| it >= SLAB) || depths.iter().all(|&it| it <= SLAB))
                && combinations(&more).into_iter().all(works)
            {
                choices = more;
            }
        }
    }
    Ok(Shapes { choices, is_doubled, run, width })
}

fn combinations(choices: &[Vec<i64>; 5]) -> Vec<Shape> {
    choices.iter().enumerate().fold(vec![Shape::default()], |shapes, (part, values)| {
        let with = |mut shape: Shape, value: i64| {
            shape[part] = value;
            shape
        };
        shapes.iter().flat_map(|&shape| values.iter().map(move |&it| with(shape, it))).collect()
    })
}

fn threads([x, y, across, down, _]: Shape) -> [i64; 2] {
    [x / across, y / down]
}

/// A thread's share of the smaller tile.
fn fetched(shape: Shape) -> i64 {
    let [x, y] = threads(shape);
    shape[0].min(shape[1]) * shape[DEPTH] / (x * y)
}

/// For one buffer of each tile.
fn shared_bytes(tiler: &Tiler<'_>, shape: Shape) -> i64 {
    let operands = tiler.tiling.operands.iter();
    operands.map(|it| shape[DEPTH] * (shape[it.axis] + 4) * it.ty.max_bytes).sum()
}

fn fits_registers(tiler: &Tiler<'_>, phases: &Phases<'_>, shape: Shape) -> bool {
    let threads: i64 = threads(shape).iter().product();
    let words = |bytes: i64| bytes.max(4) / 4;
    let outputs: i64 = phases.registers.iter().map(|it| words(it.ty.bytes)).sum();
    // A thread holds the values in use, and its share of the next tile.
    let held = |axis: usize| shape[2 + axis] + shape[axis] * shape[DEPTH] / threads;
    let inputs: i64 =
        tiler.tiling.operands.iter().map(|it| words(it.ty.bytes) * held(it.axis)).sum();
    let available = (REGISTER_FILE / (RESIDENT_BLOCKS * threads)).min(MAX_REGISTERS);
    outputs * shape[2] * shape[3] + inputs + ADDRESS_REGISTERS <= available
}
