//! Chooses the sizes of register tiles, and which other sizes are worth trying.

use super::MULTIPROCESSORS;
use super::tiles::RESIDENT_BLOCKS;
use crate::builtin::Attempt;
use crate::builtin::primitives::SHARED_BYTES;
use crate::builtin::primitives::tiles::{Sizes, Tiling};

/// Threads of a warp along the columns and the rows.
const WARP: [i64; 2] = [8, 4];
/// Turns that a warp fetches from one row, and that are unrolled together.
const SLAB: i64 = 16;
/// Outputs of a block and of a thread, and roughly what an output then costs. Smaller tiles read more for the
/// same arithmetic.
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
const REGISTER_FILE: i64 = 1 << 16;
const MAX_REGISTERS: i64 = 255;
const ADDRESS_REGISTERS: i64 = 32;

/// A block's columns and rows, a thread's columns and rows, and the turns in a tile.
type Shape = [i64; 5];
const DEPTH: usize = 4;

/// Declares the constants.
pub(super) fn sizes(tiling: &mut Tiling, uses_vectors: bool) -> Attempt<Sizes> {
    let needs = Needs::of(tiling);
    let Some(shape) = best_shape(tiling, &needs) else {
        decline!("the tiles would not fit in registers and shared memory")
    };
    let widest = tiling.operands.iter().map(|it| it.element.bytes).max().unwrap_or(4);
    let run = (16 / widest).clamp(1, 4);
    let width = if uses_vectors { fetched(shape).min(run) } else { 1 };
    let is_doubled = 2 * needs.shared_bytes(shape) <= SHARED_BYTES;
    let choices = choices(&needs, shape, width, is_doubled);

    let [column, row, counter] =
        [tiling.index_name(0), tiling.index_name(1), tiling.counted.counter.name.clone()];
    let kernel = &mut tiling.threads.kernel;
    let parts = [
        (1, "BM", &row, "block"),
        (0, "BN", &column, "block"),
        (DEPTH, "BK", &counter, "tile"),
        (3, "TM", &row, "thread"),
        (2, "TN", &column, "thread"),
    ];
    let [high, wide, depth, down, across] = parts.map(|(part, wish, index, holder)| {
        kernel.constant(
            wish,
            shape[part],
            &choices[part],
            &format!("values of {index} in a {holder}"),
        )
    });
    let [x, y] = threads(shape);
    let sides = [
        ("THREADS_N", wide.clone() / across.clone(), x, &column),
        ("THREADS_M", high.clone() / down.clone(), y, &row),
    ]
    .map(|(wish, formula, value, index)| {
        kernel.derived(wish, formula, value, &format!("threads per block along {index}"))
    });
    let slab = match choices[DEPTH].iter().any(|&it| it > SLAB) {
        true => kernel.constant(
            "SLAB",
            SLAB,
            &[],
            "loop iterations that are fetched and unrolled together",
        ),
        false => depth.clone(),
    };
    Ok(Sizes {
        threads: kernel.derived(
            "THREADS",
            sides[0].clone() * sides[1].clone(),
            x * y,
            "threads per block",
        ),
        run: kernel.constant(
            "RUN",
            run,
            &[],
            "neighbouring values that a thread reads from a tile at once",
        ),
        span: [wide, high],
        count: [across, down],
        sides,
        depth,
        slab,
        width,
        is_doubled,
    })
}

fn best_shape(tiling: &Tiling, needs: &Needs) -> Option<Shape> {
    let trips = tiling.trips().unwrap_or(i64::MAX);
    let fitting = LADDER.into_iter().filter_map(|([x, y], count, cost)| {
        // The busiest multiprocessor sets the time.
        let turns =
            tiling.block_count([x, y]).saturating_add(MULTIPROCESSORS - 1) / MULTIPROCESSORS;
        let wanted = LATENCY_WORK / (x * y * turns.clamp(1, RESIDENT_BLOCKS));
        let depths = DEPTHS.into_iter().filter(|&depth| depth <= wanted.min(trips / 2).max(SLAB));
        let shape = depths.map(|depth| [x, y, count[0], count[1], depth]).find(|&shape| {
            fetched(shape) >= 1
                && needs.shared_bytes(shape) <= SHARED_BYTES
                && needs.fit_registers(shape)
        })?;
        Some((turns.saturating_mul(x * y * cost), shape))
    });
    fitting.min_by_key(|(cost, _)| *cost).map(|(_, shape)| shape)
}

/// For each part of `shape`, the values to try. Every combination works.
fn choices(needs: &Needs, shape: Shape, width: i64, is_doubled: bool) -> [Vec<i64>; 5] {
    let works = |shape: Shape| {
        let [x, y] = threads(shape);
        x >= WARP[0]
            && y >= WARP[1]
            && x * y <= 512
            && fetched(shape) >= width
            && needs.shared_bytes(shape) << u8::from(is_doubled) <= SHARED_BYTES
    };
    let mut choices = shape.map(|value| vec![value]);
    for (part, allowed) in [(DEPTH, 8..=64), (3, 2..=16), (2, 2..=8), (1, 16..=128), (0, 16..=128)]
    {
        for value in [shape[part] * 2, shape[part] / 2] {
            let (mut more, mut changed) = (choices.clone(), shape);
            more[part].push(value);
            more[part].sort_unstable();
            changed[part] = value;
            let depths = &more[DEPTH];
            if allowed.contains(&value)
                && needs.fit_registers(changed)
                && (depths.iter().all(|&it| it >= SLAB) || depths.iter().all(|&it| it <= SLAB))
                && combinations(&more).into_iter().all(works)
            {
                choices = more;
            }
        }
    }
    choices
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

/// What one output and its operands take. Pairs are for the columns and the rows.
struct Needs {
    output_words: i64,
    operand_words: [i64; 2],
    operand_bytes: [i64; 2],
}

impl Needs {
    fn of(tiling: &Tiling) -> Self {
        let words = |bytes: i64| bytes.max(4) / 4;
        let along = |axis: usize| tiling.operands.iter().filter(move |it| it.axis == axis);
        let kept = tiling.kept_variables().into_iter();
        Self {
            output_words: kept.map(|it| words(it.ty.bytes().map_or(16, i64::from))).sum(),
            operand_words: [0, 1].map(|axis| along(axis).map(|it| words(it.element.bytes)).sum()),
            operand_bytes: [0, 1].map(|axis| along(axis).map(|it| it.element.most_bytes).sum()),
        }
    }

    /// For one buffer of each tile.
    fn shared_bytes(&self, shape: Shape) -> i64 {
        (0..2).map(|axis| shape[DEPTH] * (shape[axis] + 4) * self.operand_bytes[axis]).sum()
    }

    fn fit_registers(&self, shape: Shape) -> bool {
        let threads: i64 = threads(shape).iter().product();
        // A thread holds the values in use, and its share of the next tile.
        let held = |axis: usize| shape[2 + axis] + shape[axis] * shape[DEPTH] / threads;
        let inputs: i64 = (0..2).map(|axis| self.operand_words[axis] * held(axis)).sum();
        let available = (REGISTER_FILE / (RESIDENT_BLOCKS * threads)).min(MAX_REGISTERS);
        self.output_words * shape[2] * shape[3] + inputs + ADDRESS_REGISTERS <= available
    }
}
