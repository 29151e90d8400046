//! Which threads share one's work, how they are launched, and how they combine their results.

use std::cell::RefCell;

use warpsmith_extractor::syntax::{Expression, VariableId};

use super::legality::{Plan, Split};
use crate::builtin::Attempt;
use crate::builtin::analysis::{Access, Analysis, Combine, Frame, Index};
use crate::builtin::emit::{
    Code, Domain, Draft, MAX_BLOCK_THREADS, MULTIPROCESSORS, RESIDENT_THREADS, WARP_LANES,
};

/// A row this long keeps a block's loads in flight, and may stay in L1 for a second pass.
const LONG_ROW: i64 = 2048;
/// The columns of a block, best first. Fewer than eight floats would waste part of each sector.
const WIDTHS: [i64; 3] = [32, 16, 8];

#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    /// A warp for each value of the index.
    Warp(Index<'a>),
    Block,
    /// Lanes keep neighbouring values of the index, and the threads along `y` form the team.
    Column(Index<'a>),
}

/// Chooses by the way that the loops walk memory, and by how many threads the kernel has now.
pub(super) fn shape<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    plan: &Plan<'a>,
) -> Attempt<Shape<'a>> {
    let (threads, trips) = (frame.thread_count(analysis), longest(plan));
    let Some(&lead) = frame.indices.iter().rev().min_by_key(|index| index.axis) else {
        return Ok(Shape::Block);
    };
    let is_own = |value: &'a Expression| {
        !frame.indices_in(analysis, value).is_empty()
            || !analysis.is_computable(value, &counters(analysis))
    };
    let count = |wanted: &dyn Fn(&Split<'a>, &Access<'a>) -> bool| {
        let each = plan.splits().flat_map(|split| split.accesses.iter().map(move |it| (split, it)));
        each.filter(|(split, it)| analysis.depends_on(it.place, split.counted.counter))
            .filter(|(split, it)| is_own(it.place) || is_own(split.counted.lower))
            .filter(|(split, it)| wanted(split, it))
            .count()
    };
    let along =
        |access: &Access<'a>, variable| frame.is_contiguous(analysis, access.place, variable);
    let rows = count(&|split, it| {
        let differs = |value| {
            frame.indices_in(analysis, value).contains(&lead.variable)
                || !analysis.is_computable(value, &counters(analysis))
        };
        along(it, split.counted.counter)
            && !along(it, lead.variable)
            && (differs(it.place) || differs(split.counted.lower))
    });
    let columns = |index: &Index<'a>| {
        count(&|split, it| along(it, index.variable) && !along(it, split.counted.counter))
    };
    let is_wide = |index: &&Index<'a>| analysis.active_count(index) >= WIDTHS[2];
    let across = frame.indices.iter().filter(is_wide).max_by_key(|index| columns(index));
    if let Some(&index) = across.filter(|index| columns(index) >= rows.max(1)) {
        require!(
            threads * 2 <= RESIDENT_THREADS,
            "the threads already fill the GPU, and read neighbouring elements"
        );
        return Ok(Shape::Column(index));
    }
    require!(
        rows > 0 || threads * WARP_LANES <= 2 * RESIDENT_THREADS,
        "the threads are many, and no loop walks a row of its thread's own"
    );
    let is_scarce = threads * WARP_LANES * 4 < RESIDENT_THREADS && trips >= LONG_ROW / 4;
    Ok(if trips >= LONG_ROW || is_scarce { Shape::Block } else { Shape::Warp(lead) })
}

fn counters(analysis: &Analysis<'_>) -> Vec<VariableId> {
    let loops = analysis.kernel.body.statements().into_iter();
    loops.filter_map(|it| Some(analysis.counted_loop(it)?.counter)).collect()
}

fn longest(plan: &Plan<'_>) -> i64 {
    plan.splits().map(|split| split.trips).max().unwrap_or(1)
}

pub(super) struct Team<'a> {
    draft: &'a Draft<'a>,
    pub shape: Shape<'a>,
    pub domain: Domain<'a>,
    /// A thread's position in its team, and the constant that counts them.
    pub rank: &'static str,
    pub size: String,
    pub unroll: String,
    pub launch_bounds: String,
    /// The values of the indices.
    pub indices: Vec<(VariableId, String)>,
    /// The constant for a warp's lanes, or for a block's columns.
    width: String,
    helpers: RefCell<Vec<(Combine<'a>, String)>>,
}

impl<'a> Team<'a> {
    /// Declares the constants and the launch.
    pub(super) fn new(
        draft: &'a Draft<'a>,
        frame: &'a Frame<'a>,
        plan: &Plan<'a>,
        shape: Shape<'a>,
    ) -> Attempt<Self> {
        let analysis = draft.analysis;
        let (threads, trips) = (frame.thread_count(analysis).max(1), longest(plan));
        let name = |index: Index<'_>| &analysis.kernel[index.variable].name;
        let lanes = || draft.constant(&["LANES", "WARP_LANES"], WARP_LANES, "threads in a warp");
        let spread = match shape {
            Shape::Warp(index) | Shape::Column(index) => vec![index],
            Shape::Block => Vec::new(),
        };
        let domain = Domain::new(draft, frame, &spread)?;
        let mut indices = domain.block_indices();
        let (rank, size, members, width, launch_bounds);
        match shape {
            Shape::Warp(index) => {
                (rank, members, width) = ("threadIdx.x", WARP_LANES, lanes());
                let meaning = format!("warps in a block, each with its own {}", name(index));
                let warps = draft.constant(&["WARPS", "BLOCK_WARPS"], 4, &meaning);
                draft.tune(&warps, [2, 4, 8]);
                domain.launch(&[(&warps, 4)], &[&width, &warps])?;
                let start = domain.block_start(0, &warps);
                indices.insert(0, (index.variable, format!("{start} + threadIdx.y")));
                (size, launch_bounds) = (width.clone(), format!("{width} * {warps}"));
            }
            Shape::Block => {
                let wanted = (RESIDENT_THREADS / threads).max((trips / 32).min(256));
                members = power_of_two(wanted.min(trips / 2)).clamp(128, MAX_BLOCK_THREADS);
                (rank, width) = ("threadIdx.x", lanes());
                size = draft.constant(
                    &["THREADS", "BLOCK_THREADS"],
                    members,
                    "threads in a block, which share each long loop",
                );
                draft.tune(&size, near(members, 64, MAX_BLOCK_THREADS));
                domain.launch(&[], &[&size])?;
                launch_bounds = size.clone();
            }
            Shape::Column(index) => {
                // A few idle multiprocessors cost less than narrower blocks do.
                let fills_gpu = |width: &i64| threads / width * 10 >= MULTIPROCESSORS * 9;
                let columns = WIDTHS.into_iter().find(fills_gpu).unwrap_or(WIDTHS[2]);
                let wanted = power_of_two((RESIDENT_THREADS / threads).min(trips / 4));
                let block = (columns * wanted).clamp(128, MAX_BLOCK_THREADS);
                (rank, members) = ("threadIdx.y", block / columns);
                let meaning = format!("neighbouring values of {} in a block", name(index));
                width = draft.constant(&["COLUMNS", "BLOCK_COLUMNS"], columns, &meaning);
                let meaning = format!("threads that share the work for one {}", name(index));
                size = draft.constant(
                    &["SLICES", "COLUMN_SLICES"],
                    format!("{block} / {width}"),
                    &meaning,
                );
                draft.tune(&width, near(columns, WIDTHS[2], 64));
                domain.launch(&[(&width, columns)], &[&width, &size])?;
                let start = domain.block_start(0, &width);
                indices.insert(0, (index.variable, format!("{start} + threadIdx.x")));
                launch_bounds = format!("{width} * {size}");
            }
        }
        // Iterations that do not fill an unrolled group run one by one.
        let most = power_of_two(trips / members).clamp(2, 16);
        let meaning = "iterations whose loads are in flight together";
        let unroll = draft.constant(&["UNROLL", "LOADS_AHEAD"], most.min(8), meaning);
        draft.tune(&unroll, [8, 16].into_iter().filter(|&choice| choice <= most));
        Ok(Self {
            draft,
            shape,
            domain,
            rank,
            size,
            unroll,
            launch_bounds,
            indices,
            width,
            helpers: RefCell::default(),
        })
    }

    pub(super) fn barrier(&self) -> &'static str {
        if self.combines_at_barrier() { "__syncthreads();" } else { "__syncwarp();" }
    }

    pub(super) fn combines_at_barrier(&self) -> bool {
        !matches!(self.shape, Shape::Warp(_))
    }

    /// The call that gives every thread the team's result, from each one's `value`.
    pub(super) fn combined(&self, combine: Combine<'a>, value: &str) -> String {
        let mut helpers = self.helpers.borrow_mut();
        let at = helpers.iter().position(|(known, _)| *known == combine).unwrap_or_else(|| {
            helpers.push((combine, self.define_helper(combine)));
            helpers.len() - 1
        });
        format!("{}({value})", helpers[at].1)
    }

    fn define_helper(&self, combine: Combine<'a>) -> String {
        let (draft, size, width) = (self.draft, &self.size, &self.width);
        let team = match self.shape {
            Shape::Warp(_) => "warp",
            Shape::Block => "block",
            Shape::Column(_) => "column",
        };
        let (result, meaning) = match combine {
            Combine::Add => ("sum", "sum"),
            Combine::Select(">") => ("max", "largest"),
            Combine::Extreme(function) if function.contains("max") => ("max", "largest"),
            _ => ("min", "smallest"),
        };
        let name =
            draft.names.global(&[&format!("{team}_{result}"), &format!("{result}_over_{team}")]);
        let [ty, value, other, parts, offset, warp] = [
            ["T", "Value"],
            ["value", "own"],
            ["other", "rival"],
            ["parts", "shares"],
            ["offset", "distance"],
            ["warp", "part"],
        ]
        .map(|wishes| draft.names.in_helper(&wishes));
        let fold = |term: &str| {
            Code::from_iter(match combine {
                Combine::Add => vec![format!("{value} += {term};")],
                Combine::Extreme(function) => {
                    vec![format!("{value} = {function}({value}, {term});")]
                }
                Combine::Select(operator) => vec![
                    format!("const {ty} {other} = {term};"),
                    format!("if ({other} {operator} {value}) {value} = {other};"),
                ],
            })
        };
        let halving =
            |count| format!("for (int {offset} = {count} / 2; {offset} > 0; {offset} /= 2)");
        let mut body = Code::default();
        if let Shape::Column(_) = self.shape {
            let own = format!("{parts}[threadIdx.y][threadIdx.x] = {value};");
            let mut upper = fold(&format!("{parts}[threadIdx.y + {offset}][threadIdx.x]"));
            upper.line(&own);
            let mut round = Code::default();
            round.block(format!("if (threadIdx.y < {offset})"), upper).line("__syncthreads();");
            body.line(format!("__shared__ {ty} {parts}[{size}][{width}];"));
            body.line(own).line("__syncthreads();").block(halving(size), round);
            body.line(format!("{value} = {parts}[0][threadIdx.x];"));
        } else {
            body.block(
                halving(width),
                fold(&format!("__shfl_xor_sync(0xffffffff, {value}, {offset})")),
            );
        }
        if let Shape::Block = self.shape {
            body.line(format!("__shared__ {ty} {parts}[{size} / {width}];"));
            let share = Code::from_iter([format!("{parts}[threadIdx.x / {width}] = {value};")]);
            body.block(format!("if (threadIdx.x % {width} == 0)"), share).line("__syncthreads();");
            body.line(format!("{value} = {parts}[0];"));
            let others = format!("for (int {warp} = 1; {warp} < {size} / {width}; {warp}++)");
            body.block(others, fold(&format!("{parts}[{warp}]")));
        }
        if self.combines_at_barrier() {
            body.line(format!("__syncthreads();  // before another call reuses {parts}"));
        }
        body.line(format!("return {value};"));
        let mut helper = Code::default();
        helper
            .gap()
            .line(format!("// Gives every thread of a {team} the {meaning} of their values."));
        helper.line(format!("template <typename {ty}>"));
        helper.block(format!("static __device__ __forceinline__ {ty} {name}({ty} {value})"), body);
        draft.helper(helper);
        name
    }
}

/// The largest that is at most `value`, and at least one.
fn power_of_two(value: i64) -> i64 {
    1 << value.max(1).ilog2()
}

fn near(value: i64, least: i64, most: i64) -> impl Iterator<Item = i64> {
    [value / 2, value, value * 2].into_iter().filter(move |it| (least..=most).contains(it))
}
