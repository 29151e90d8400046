//! Takes back an author's choice of how many threads share a row, so that other steps can choose anew.

use super::atomics::picks_first_thread;
use super::axes::{guarded_extent, may_be_zero};
use super::dealt::Dealt;
use super::tidy::{inline_scopes, localize, remove_dead};
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Kernel, Kind, Op, Space, Stmt, UNSIGNED, Var,
};
use crate::builtin::study::{Point, Study};
use crate::program::HostGrids;

const WARP: i64 = 32;

/// Each warp becomes a block.
///
/// ```text
/// row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;     row = blockIdx.x;
/// lane = threadIdx.x % 32;                                lane = threadIdx.x;
/// ```
pub(crate) fn unpack_warps(kernel: &mut Kernel) -> Attempt<()> {
    take_first_storage(kernel);
    let study = Study::of(kernel);
    let (whole, [width, height, depth]) = (study.footprint(&kernel.body), study.block());
    let shares_data =
        whole.accesses.iter().filter_map(|it| it.root.shared()).any(|it| !is_cubs_storage(it));
    let is_alone =
        whole.has(Effects::WARP) && !whole.has(Effects::BARRIER | Effects::SHARED) && !shares_data;
    require!(is_alone, "the warps do not each work on their own");
    require!(width % WARP == 0 && depth == 1, "the block's rows are not whole warps");
    let (threads, warps) = (width * height, width * height / WARP);
    let x = |builtin| Expr::builtin(builtin, 0);
    // These have many spellings, so they are told by their values in the first blocks.
    let always_is = |node: &Expr, expected: &dyn Fn(i64, i64) -> i64| {
        (0..3 * threads).all(|at| {
            let (block, number) = (at / threads, at % threads);
            let thread = [number % width, number / width, 0];
            let point = Point { block: [block, 0, 0], thread, ..Point::default() };
            study.value(node, &point) == Some(expected(block, number))
        })
    };
    let is_replaced = |op: &Op| match op {
        Op::Builtin(Builtin::ThreadIdx | Builtin::BlockDim, 1) => height > 1,
        op => matches!(op, Op::Builtin(_, 0)),
    };
    let meaning = |node: &Expr| {
        let sources = study.sources(node);
        let is_fixed = |it: &&Expr| match &it.op {
            Op::Var(var) => var.space != Space::Parameter && !study.is_changed(var),
            op => is_replaced(op) || !matches!(op, Op::Builtin(..)),
        };
        let reads = |builtin| sources.iter().any(|it| **it == x(builtin));
        match node.op {
            Op::Var(ref var) if var.name == "warpSize" => Some(Expr::int(WARP)),
            Op::Builtin(Builtin::ThreadIdx, 0) if width == WARP => Some(x(Builtin::ThreadIdx)),
            Op::Builtin(Builtin::BlockDim, 0) if width == WARP => Some(Expr::unsigned(WARP)),
            Op::Binary(_) if !sources.iter().all(is_fixed) => None,
            Op::Binary(_) if reads(Builtin::GridDim) => {
                always_is(node, &|_, _| study.grid()[0] * warps).then(|| x(Builtin::GridDim))
            }
            Op::Binary(_) if always_is(node, &|_, thread| thread % WARP) => {
                Some(x(Builtin::ThreadIdx))
            }
            Op::Binary(_) if always_is(node, &|block, thread| block * warps + thread / WARP) => {
                Some(x(Builtin::BlockIdx))
            }
            _ => None,
        }
    };
    let mut blind = kernel.clone();
    blind.body.replace(&mut |node| meaning(node).map(|_| Expr::int(0)));
    remove_dead(&mut blind);
    let is_left = |node: &&Expr| is_replaced(&node.op);
    require!(!blind.body.nodes().iter().any(is_left), "a warp needs its place in the block");

    kernel.fix_block();
    kernel.body.replace(&mut |node| {
        let new = meaning(node)?;
        let keeps_type = new.ty != *UNSIGNED || node.ty.kind == UNSIGNED.kind;
        Some(if keeps_type { new } else { new.cast(&node.ty.name, &node.ty) })
    });
    remove_dead(kernel);
    kernel.grid[0] = kernel.grid[0].clone() * (kernel.threads() / WARP);
    kernel.block = [WARP, 1, 1].map(Expr::int);
    Ok(())
}

fn is_cubs_storage(var: &Var) -> bool {
    var.ty.name.contains("::TempStorage") && var.space == Space::Shared
}

/// A warp that is a block needs no storage of its own among others'.
fn take_first_storage(kernel: &mut Kernel) {
    kernel.body.replace(&mut |node| {
        let (Op::Index, [storage, _]) = node.parts() else { return None };
        is_cubs_storage(storage.as_var()?).then(|| storage.clone().at(0))
    });
}

/// Launches just the blocks that pass the kernel's guard, so that the host need not work from its old grid.
pub(crate) fn fit_grid_to_guard(kernel: &mut Kernel, grids: &HostGrids) {
    let (block, launched) = (Expr::builtin(Builtin::BlockIdx, 0), Study::of(kernel).grid()[0]);
    if let Some((extent, _)) = guarded_extent(kernel, &block, 0, launched, grids)
        && !may_be_zero(&extent)
        && !kernel.reads(Builtin::GridDim, 0)
    {
        kernel.grid[0] = extent;
    }
}

/// One thread does the work of each block.
///
/// ```text
/// for (k = threadIdx.x; k < n; k += blockDim.x) sum += …;     for (k = 0; k < n; k++) sum += …;
/// total = reduce(sum);                                        total = sum;
/// if (threadIdx.x == 0) y[blockIdx.x] = total;                y[blockIdx.x] = total;
/// ```
pub(crate) fn serialize(kernel: &mut Kernel, dealt: &Dealt) -> Attempt<()> {
    let (study, old) = (Study::of(kernel), kernel.clone());
    require!(!study.footprint(&old.body).uses_shared(), "the threads share more than their totals");
    let thread = Expr::builtin(Builtin::ThreadIdx, 0);
    for &id in &dealt.loops {
        let counted = super::jam::items_loop(&study, kernel, id)?;
        let is_threads = |var: &_| study.sources(&Expr::from(var)).contains(&&thread);
        let Some(mut first) = study.resolve(&counted.first, &is_threads) else {
            decline!("the loop on line {} starts at a value that changes", counted.line)
        };
        first.replace(&mut |node| (*study.unwrapped(node) == thread).then(|| 0.into()));
        let mut stmt = kernel.statement(id)?;
        let range = [first.simplified(), counted.bound, 1.into()];
        stmt.kind = Stmt::counted(&counted.counter, range, counted.body).kind;
        kernel.splice(id, vec![stmt])?;
    }
    kernel.edit_lists(|list| {
        list.retain(|stmt| !matches!(stmt.kind, Kind::Barrier));
        for stmt in list {
            match stmt.kind.clone() {
                Kind::Reduce { total, value, .. } => stmt.kind = Kind::Declare(total, Some(value)),
                Kind::If { test, then, .. } if picks_first_thread(&study, &old, &test) => {
                    stmt.kind = Kind::Block(then);
                }
                _ => {}
            }
        }
    });
    inline_scopes(kernel);
    localize(kernel);
    remove_dead(kernel);
    require!(!kernel.body.nodes().contains(&&thread), "a thread needs its place in the block");
    kernel.block = [1, 1, 1].map(Expr::int);
    Ok(())
}
