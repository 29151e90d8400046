//! Recipes that share a thread's long loops among more than a warp: a block along a row, or the threads above
//! each other down a column.

use super::independent::untangled_threads;
use super::teams::{shared_by, with_lanes, with_shareable_loops};
use super::{Context, MULTIPROCESSORS, RESIDENT_THREADS, tiles};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Expr, Kernel};
use crate::builtin::primitives::axes::{Binding, Threads};
use crate::builtin::primitives::columns::share_among_columns;
use crate::builtin::primitives::teams::{Sharers, UNKNOWN_TRIPS, share_loops};
use crate::builtin::study::{Counted, Study};

/// The columns of a block, best first. Fewer than eight floats would waste part of each sector.
const WIDTHS: [i64; 3] = [32, 16, 8];
const TRIPS_FOR_A_BLOCK: i64 = 2048;
const LARGEST_BLOCK: i64 = 1024;

pub(super) fn among_a_block(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    Work::of(untangled_threads(with_shareable_loops(kernel), context)?)?.in_a_block(context)
}

pub(super) fn among_columns(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    Work::of(untangled_threads(with_shareable_loops(kernel), context)?)?.down_columns(context)
}

/// Among the threads that suit the loops best, be they only a warp.
pub(super) fn among_several(threads: &Threads, context: &Context<'_>) -> Attempt<Kernel> {
    let work = Work::of(threads.clone())?;
    work.require_no_better_recipe()?;
    if work.walks.column_axis.is_some() {
        return work.down_columns(context);
    }
    require!(work.has_rows_or_few_threads(), "no loop walks a row of its thread's own");
    work.in_a_block(context).or_else(|_| with_lanes(threads.clone()))
}

/// Threads with loops that can be shared.
struct Work {
    threads: Threads,
    loops: Vec<Counted>,
    /// Of the longest.
    trips: i64,
    walks: Walks,
}

impl Work {
    fn of(threads: Threads) -> Attempt<Self> {
        let (study, typical) = (Study::of(&threads.kernel), threads.typical());
        let loops =
            share_loops(&mut threads.kernel.clone(), (&32.into(), Sharers::Block), &typical)?;
        let trips = loops.iter().map(|it| study.trips(it, &typical).unwrap_or(UNKNOWN_TRIPS)).max();
        Ok(Self {
            walks: Walks::of(&study, &threads, &loops),
            trips: trips.unwrap_or(1),
            threads,
            loops,
        })
    }

    fn require_no_better_recipe(&self) -> Attempt<()> {
        let study = Study::of(&self.threads.kernel);
        let folds =
            self.loops.iter().any(|it| study.footprint(&it.body).carried().next().is_some());
        let all_loops = self.threads.kernel.body.all().into_iter().filter(|it| it.is_loop());
        require!(folds || all_loops.count() > 1, "a lone parallel loop does better on the grid");
        require!(
            !tiles::suits(&self.threads),
            "threads share their operands, so tiles serve better"
        );
        Ok(())
    }

    fn has_rows_or_few_threads(&self) -> bool {
        self.walks.rows > 0 || self.threads.count() <= 2 * RESIDENT_THREADS / 32
    }

    fn in_a_block(self, context: &Context<'_>) -> Attempt<Kernel> {
        let (count, trips) = (self.threads.count(), self.trips);
        let spare_warps = RESIDENT_THREADS / 32 / count;
        let is_long = trips >= TRIPS_FOR_A_BLOCK / if spare_warps >= 4 { 4 } else { 1 };
        require!(is_long || self.threads.axes.is_empty(), "no loop is long enough for a block");
        if spare_warps < 2 || trips < TRIPS_FOR_A_BLOCK {
            self.require_no_better_recipe()?;
            let is_by_rows = self.walks.column_axis.is_none() && self.has_rows_or_few_threads();
            require!(is_by_rows, "no loop walks a row of its thread's own");
        }
        let Self { mut threads, loops, .. } = self;
        let wanted = (RESIDENT_THREADS / count).max((trips / 32).min(256));
        let members = power_of_two(wanted.min(trips / 2)).clamp(128, LARGEST_BLOCK);
        let meaning = "threads per block, which split each long loop";
        let size = threads.kernel.constant(
            "BLOCK_THREADS",
            members,
            &near(members, 64, LARGEST_BLOCK),
            meaning,
        );
        // Only `x` has room for a very long axis.
        threads.axes.sort_by_key(|axis| axis.count < 1 << 15);
        Ok(finished(shared_by(threads, size, None)?, &loops, trips / members, context))
    }

    fn down_columns(self, context: &Context<'_>) -> Attempt<Kernel> {
        let Some(axis) = self.walks.column_axis else { decline!("no loop walks down a column") };
        self.require_no_better_recipe()?;
        let Self { mut threads, loops, trips, .. } = self;
        let count = threads.count();
        require!(
            2 * count <= RESIDENT_THREADS,
            "the threads occupy the GPU, and their loops are coalesced"
        );
        threads.axes.swap(0, axis);
        // A few idle multiprocessors cost less than narrower blocks do.
        let fills_gpu = |width: &i64| count / width * 10 >= MULTIPROCESSORS * 9;
        let columns = WIDTHS.into_iter().find(fills_gpu).unwrap_or(WIDTHS[2]);
        let block = (columns * power_of_two((RESIDENT_THREADS / count).min(trips / 4)))
            .clamp(128, LARGEST_BLOCK);
        let kernel = &mut threads.kernel;
        let width =
            kernel.constant("COLUMNS", columns, &near(columns, WIDTHS[2], 64), "columns per block");
        let height = kernel.derived(
            "SLICES",
            Expr::int(block) / width.clone(),
            block / columns,
            "threads per column",
        );
        let line = share_among_columns(&mut threads, [&width, &height])?[0].line;
        let binding = |axis: usize| Binding {
            axis,
            threads: (axis == 0).then(|| (0, width.clone())),
            items: None,
        };
        let bindings = Vec::from_iter((0..threads.axes.len()).map(binding));
        let (mut kernel, _) = threads.bind(&bindings)?;
        kernel.block[1] = height;
        kernel.record(
            Move::Interchange,
            format!("spread the loop on line {line} over several threads for each column"),
        );
        Ok(finished(kernel, &loops, trips * columns / block, context))
    }
}

/// How the loops' own accesses move through memory.
struct Walks {
    /// How many go along a row that the next lane does not share.
    rows: usize,
    /// The axis along which at least as many lie side by side, while they go down a column.
    column_axis: Option<usize>,
}

impl Walks {
    fn of(study: &Study, threads: &Threads, loops: &[Counted]) -> Self {
        let typical = threads.typical();
        let count = |is_wanted: &dyn Fn(&Counted, &Expr) -> bool| {
            let in_loop = |it: &Counted| {
                let places =
                    study.footprint(&it.body).accesses.into_iter().filter_map(|it| it.place);
                places
                    .filter(|place| study.depends_on(place, &it.counter) && is_wanted(it, place))
                    .count()
            };
            loops.iter().map(in_loop).sum::<usize>()
        };
        let along = |place: &Expr, var| study.is_contiguous(place, &typical, var);
        let rows = threads.axes.first().map_or(0, |lanes| {
            count(&|it, place| {
                let is_own = [place, &it.first].iter().any(|it| study.depends_on(it, &lanes.index));
                is_own
                    && study.is_contiguous(place, &typical, &it.counter)
                    && !along(place, &lanes.index)
            })
        });
        let columns = |&axis: &usize| {
            count(&|it, place| {
                along(place, &threads.axes[axis].index)
                    && !study.is_contiguous(place, &typical, &it.counter)
            })
        };
        let wide = (0..threads.axes.len()).filter(|&axis| threads.axes[axis].count >= WIDTHS[2]);
        Self {
            rows,
            column_axis: wide.max_by_key(columns).filter(|axis| columns(axis) >= rows.max(1)),
        }
    }
}

/// Each thread now takes `trips` turns of the shared `loops`.
fn finished(mut kernel: Kernel, loops: &[Counted], trips: i64, context: &Context<'_>) -> Kernel {
    if Move::Unroll.is_allowed_by(context.only) {
        unroll(&mut kernel, loops, trips);
    }
    context.bound_launch(&mut kernel, None);
    kernel
}

/// Turns that do not fill an unrolled group run one by one, so a group is no longer than a thread's `trips`.
fn unroll(kernel: &mut Kernel, loops: &[Counted], trips: i64) {
    let most = power_of_two(trips).clamp(2, 16);
    let choices = Vec::from_iter([8, 16].into_iter().filter(|&it| it <= most));
    let count = kernel.constant(
        "UNROLL",
        most.min(8),
        &choices,
        "loop iterations whose loads are issued together",
    );
    kernel.edit_lists(|list| {
        for stmt in list {
            let counter = stmt.fixed_parts().first().and_then(|it| it.declared());
            let is_shared = loops.iter().any(|it| Some(&it.counter) == counter);
            if is_shared && !stmt.bodies()[0].all().iter().any(|it| it.is_loop()) {
                stmt.above = stmt.comments();
                stmt.above.push(format!("#pragma unroll {count}"));
            }
        }
    });
}

/// The largest that is at most `value`, and at least one.
fn power_of_two(value: i64) -> i64 {
    1 << value.max(1).ilog2()
}

fn near(value: i64, least: i64, most: i64) -> Vec<i64> {
    [value / 2, value, value * 2].into_iter().filter(|it| (least..=most).contains(it)).collect()
}
