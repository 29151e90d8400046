//! Recipes: short sequences of primitives, each with a test of whether it promises anything in the
//! recorded launch.
//!
//! All start from the kernel as [`prepare`] leaves it, and end with [`finish`], so an accumulator in
//! memory or a contended atomic is mended in whatever else is done.

mod block_shapes;
mod chains;
mod cooperative;
mod flat;
mod independent;
mod launches;
mod loops;
mod nests;
mod openings;
mod own_bins;
mod parallel_loops;
mod rows;
mod scans;
mod serial;
mod spread;
mod teams;
mod tile_shapes;
mod tiles;

pub(super) use chains::propose_all;
pub(super) use launches::{elementwise, fuse_launches};

use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::syntax::TypeKind;

use super::ir::{Body, Effects, Expr, Group, Kernel, Op, Reader, Stmt};
use super::polish::polished;
use super::primitives::{
    atomic_runs, atomics, counters, dissolve, groups, memory, powers, promote, reciprocals,
    reduction, specialize, tidy, windows,
};
use super::study::{Study, listed};
use super::{Attempt, Found, Named};
use crate::Move;
use crate::program::HostGrids;

/// Of an H100, with the threads that it holds at once. Defaults are chosen to occupy such a GPU.
const MULTIPROCESSORS: i64 = 132;
const RESIDENT_THREADS: i64 = MULTIPROCESSORS * 2048;
const SECTOR_ELEMENTS: i64 = 8;

pub(super) struct Context<'a> {
    pub facts: &'a KernelFacts,
    pub grids: &'a HostGrids,
    pub only: &'a [Move],
}

impl Context<'_> {
    /// Declares the new block's size if that is allowed, or if the old one's is declared.
    fn bound_launch(&self, kernel: &mut Kernel, resident_blocks: Option<i64>) {
        if Move::Block.is_allowed_by(self.only) || kernel.setting.has_launch_bounds() {
            let blocks = resident_blocks.map(|it| format!(", {it}")).unwrap_or_default();
            kernel.launch_bounds = Some(format!("{}{blocks}", kernel.threads()));
        }
    }
}

type Recipe = fn(Kernel, &Context<'_>) -> Attempt<Kernel>;
type ReadingRecipe = fn(Kernel, &Reader<'_>, &Context<'_>) -> Attempt<Kernel>;

/// These change a few words, and so start from the author's text if [`prepare`] finds nothing to mend.
const TOUCH_UPS: &[(&str, &str, Move, Recipe)] = &[
    ("restrict", "mark pointers __restrict__", Move::Restrict, restrict),
    ("specialize", "specialize", Move::Unroll, specialize),
    ("reciprocals", "multiply by reciprocals", Move::Scalar, multiply_by_reciprocals),
    ("powers", "multiply out powers", Move::Scalar, multiply_out_powers),
    ("pad", "pad shared arrays", Move::Tile, cooperative::pad),
    (
        "share-local-arrays",
        "move local arrays to shared memory",
        Move::Tile,
        cooperative::share_local_arrays,
    ),
    ("share-tables", "copy tables to shared memory", Move::Tile, cooperative::share_tables),
];

/// Simplest first, each with its name, what it would do, and the move that it cannot do without.
const RECIPES: &[(&str, &str, Move, Recipe)] = &[
    ("swap-axes", "swap thread axes", Move::Interchange, independent::swap_axes),
    ("reshape-blocks", "reshape the blocks", Move::Block, independent::reshape_blocks),
    ("unflatten", "split a flat index", Move::Block, flat::unflatten),
    ("unroll", "unroll a loop", Move::Unroll, loops::unroll),
    ("load-ahead", "load ahead in a loop", Move::Unroll, loops::load_ahead),
    ("more-blocks", "launch more blocks", Move::Block, loops::more_blocks),
    ("second-pass", "reduce in two passes", Move::Block, loops::second_pass),
    ("resize-block", "choose the threads for a row", Move::Block, loops::resize_block),
    ("vectorize-loop", "vectorize a strided loop", Move::Vectorize, loops::vectorize),
    ("warp-per-row", "give each row a warp", Move::Block, loops::warp_for_each_row),
    ("repeat", "repeat the body for several elements", Move::Coarsen, independent::repeat),
    ("coarsen", "coarsen the threads", Move::Coarsen, independent::coarsen),
    ("coarsen-rows", "coarsen down the columns", Move::Coarsen, independent::coarsen_columns),
    (
        "unflatten+coarsen-rows",
        "coarsen down a flat index's columns",
        Move::Coarsen,
        flat::coarsen_rows,
    ),
    ("coarsen-planes", "coarsen across the planes", Move::Coarsen, independent::coarsen_planes),
    (
        "unflatten+coarsen-planes",
        "coarsen across a flat index's planes",
        Move::Coarsen,
        flat::coarsen_planes,
    ),
    ("vectorize", "vectorize", Move::Vectorize, independent::vectorize),
    ("share-loop", "share a thread's loop among lanes", Move::Interchange, teams::among_lanes),
    (
        "share-loop-in-block",
        "share a thread's loop among a block",
        Move::Interchange,
        spread::among_a_block,
    ),
    (
        "share-first-thread",
        "share the first thread's loop",
        Move::Interchange,
        teams::of_first_thread,
    ),
    ("atomic-runs", "combine the atomics of neighbouring lanes", Move::Interchange, combine_runs),
    ("private-bins", "keep private bins", Move::Tile, independent::private_bins),
    (
        "fewer-blocks",
        "fill each block's bins with more elements",
        Move::Block,
        own_bins::fewer_blocks,
    ),
    (
        "fewer-blocks+vectorize",
        "fill each block's bins from vectors",
        Move::Vectorize,
        own_bins::with_vectors,
    ),
    (
        "swap-block-axes",
        "swap the axes of a block",
        Move::Interchange,
        cooperative::swap_block_axes,
    ),
    (
        "longer-sums",
        "add up several elements in each thread first",
        Move::Coarsen,
        cooperative::longer_sums,
    ),
    (
        "fewer-threads",
        "give each thread of a block several elements",
        Move::Coarsen,
        cooperative::fewer_threads,
    ),
    (
        "warp-per-block",
        "give each block's work to a warp",
        Move::Coarsen,
        cooperative::warp_for_each_block,
    ),
    ("join-blocks", "join neighbouring blocks", Move::Coarsen, cooperative::join_blocks),
    ("read-ahead", "read ahead of a serial loop", Move::Scalar, serial::read_ahead),
    ("stage-rows", "stage the rows of a serial loop", Move::Tile, serial::staged_rows),
    ("transpose", "transpose through shared memory", Move::Tile, tiles::transpose),
    (
        "spread-reduction",
        "spread a loop down a column over several threads",
        Move::Interchange,
        spread::among_columns,
    ),
    ("loop-to-grid", "move a loop onto the grid", Move::Interchange, parallel_loops::onto_grid),
    (
        "loop-to-tiles",
        "move a loop onto the grid and tile",
        Move::Interchange,
        parallel_loops::onto_tiles,
    ),
    ("shared-tiles", "tile through shared memory", Move::Tile, tiles::shared_tiles),
    ("register-tiles", "tile in registers", Move::Tile, tiles::register_tiles),
];

/// These follow the kernel into its helpers.
const SCANS: &[(&str, &str, Move, ReadingRecipe)] = &[
    ("scan", "scan with shuffles", Move::Interchange, scans::with_shuffles),
    ("scan+vectorize", "scan several neighbours as a vector", Move::Vectorize, scans::with_vectors),
];

/// The kernels that the wanted recipes make, and why each of the others does not apply.
fn apply_all(
    kernel: Kernel,
    prepared: Kernel,
    reader: &Reader<'_>,
    context: &Context<'_>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Found {
    let mended = finish(prepared.clone(), context);
    let mut outcomes = Vec::new();
    if is_wanted("mend") {
        outcomes.push((&"mend", &"keep values in registers, or combine atomics", mended.clone()));
    }
    let is_allowed = |(name, _, main, _): &&(&str, &str, Move, Recipe)| {
        main.is_allowed_by(context.only) && is_wanted(name)
    };
    // In the author's own block, ours would be no better than the author's shuffles or library.
    let has_good_reduction =
        prepared.moves.contains(&Move::Interchange) && reduces_within_warps(&kernel);
    let with_own_reduction =
        has_good_reduction.then(|| prepare_with(kernel.clone(), None, context));
    let in_same_block = with_own_reduction.as_ref().unwrap_or(&prepared);
    let touched_up = match &with_own_reduction {
        Some(own) => finish(own.clone(), context),
        None => mended.clone(),
    };
    let touched_up = touched_up.unwrap_or_else(|_| kernel.clone());
    for (name, action, _, recipe) in TOUCH_UPS.iter().filter(is_allowed) {
        outcomes.push((name, action, recipe(touched_up.clone(), context)));
    }
    // One that changes only the launch, or pragmas, leaves the kernel as its author wrote it.
    let completed = |result: Kernel| match with_new_pragmas(&kernel, &prepared, &result)
        .filter(|_| mended.is_err())
    {
        Some(body) => Ok(result.with_body(body)),
        None => finish(result, context),
    };
    for (name, action, main, recipe) in RECIPES.iter().filter(is_allowed) {
        let start = if *main == Move::Unroll { in_same_block } else { &prepared };
        outcomes.push((name, action, recipe(start.clone(), context).and_then(completed)));
    }
    if Move::Block.is_allowed_by(context.only) && is_wanted("reshape-warps") {
        let outcome =
            rows::rechoose(kernel.clone(), reader, context).and_then(|it| finish(it, context));
        outcomes.push((&"reshape-warps", &"reshape a warp's loops", outcome));
    }
    for (name, action, main, recipe) in SCANS {
        if main.is_allowed_by(context.only) && is_wanted(name) {
            let outcome = recipe(prepared.clone(), reader, context);
            outcomes.push((name, action, outcome.and_then(|it| finish(it, context))));
        }
    }
    let mut found = Found::default();
    for (name, action, outcome) in outcomes {
        match outcome {
            Ok(kernel) => {
                let proposal = polished(&kernel).proposal();
                let next = specialize(kernel, context)
                    .ok()
                    .filter(|_| Move::Unroll.is_allowed_by(context.only));
                let follow_ups = next.iter().map(|it| polished(it).proposal()).collect();
                found.proposals.push(Named { follow_ups, ..Named::new(name, proposal) });
            }
            Err(why) => found.declined.push(format!("Cannot {action}: {why}.")),
        }
    }
    found.declined.extend(double_literals(&kernel));
    found
}

/// The body of `original` with the pragmas that `result` has added to `prepared`, if it differs in nothing else.
fn with_new_pragmas(original: &Kernel, prepared: &Kernel, result: &Kernel) -> Option<Vec<Stmt>> {
    let (mut bare, mut marked) = (result.clone(), original.clone());
    for stmt in result.body.all().into_iter().filter(|it| it.is_loop()) {
        let old = &prepared.body.find(stmt.id)?.above;
        let added = stmt.above.strip_prefix(&old[..]).filter(|it| !it.is_empty());
        let Some(added) = added else { continue };
        let (mut without, mut with) =
            (bare.statement(stmt.id).ok()?, marked.statement(stmt.id).ok()?);
        without.above.clone_from(old);
        with.above.extend_from_slice(added);
        bare.splice(stmt.id, vec![without]).and(marked.splice(stmt.id, vec![with])).ok()?;
    }
    (bare.printed(&bare.body) == prepared.printed(&prepared.body)).then_some(marked.body)
}

fn reduces_within_warps(kernel: &Kernel) -> bool {
    let whole = Study::of(kernel).footprint(&kernel.body);
    let is_cubs = |node: &&Expr| node.ty.name.starts_with("cub::");
    whole.has(Effects::WARP) && !whole.has(Effects::ATOMIC)
        || kernel.body.nodes().iter().any(is_cubs)
}

/// A gain that would change the results, and so is only pointed out.
fn double_literals(kernel: &Kernel) -> Option<String> {
    let is_of = |node: &Expr, bytes| node.ty.kind == TypeKind::Float { bytes };
    let widens = |node: &&Expr| {
        matches!(node.op, Op::Binary("+" | "-" | "*" | "/") | Op::Assign(Some(_)))
            && node.args.iter().any(|it| is_of(it, 8) && matches!(it.op, Op::Literal { .. }))
            && node.args.iter().any(|it| is_of(it, 4))
    };
    let mut statements = kernel.body.all().into_iter().filter(|it| it.line > 0);
    let first = statements
        .find(|it| it.exprs().into_iter().flat_map(Expr::nodes).any(|node| widens(&node)))?;
    Some(format!(
        "Cannot keep float arithmetic in float: a literal such as `0.5` makes line {} use doubles, and `0.5f` \
         would round differently. If that is acceptable, edit it and run `check` with `--tolerance 1e-5`.",
        first.line
    ))
}

fn restrict(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let marked = memory::restrict(&mut kernel)?;
    require!(
        stores_in_loop(&kernel) || context.only.contains(&Move::Restrict),
        "no loop both loads and stores"
    );
    kernel.record(Move::Restrict, format!("mark {} __restrict__", listed(&marked)));
    Ok(kernel)
}

fn combine_runs(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    // What the whole block or one thread's loop has in common needs no test.
    atomics::combine(&mut kernel);
    atomic_runs::combine_in_loops(&mut kernel);
    let arrays = atomic_runs::combine_in_warps(&mut kernel)?;
    let step = format!("combine neighbouring lanes' atomics on {}", listed(&arrays));
    kernel.record(Move::Interchange, step);
    Ok(kernel)
}

fn specialize(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let fixed = specialize::specialize(&mut kernel)?;
    if kernel.moves.contains(&Move::Coarsen) {
        windows::unroll_windows(&mut kernel);
    }
    kernel.record(Move::Unroll, format!("specialize for {}", listed(&fixed)));
    Ok(kernel)
}

fn multiply_by_reciprocals(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    let divisors = reciprocals::multiply_by_reciprocals(&mut kernel)?;
    kernel.record(Move::Scalar, format!("multiply by the reciprocal of {}", listed(&divisors)));
    Ok(kernel)
}

fn multiply_out_powers(mut kernel: Kernel, _: &Context<'_>) -> Attempt<Kernel> {
    powers::multiply_out(&mut kernel)?;
    kernel.record(Move::Scalar, "multiply out the small powers");
    Ok(kernel)
}

fn tidied(mut kernel: Kernel) -> Kernel {
    groups::spell_out(&mut kernel);
    tidy::copy_changed_parameters(&mut kernel);
    tidy::localize(&mut kernel);
    tidy::count_while_loops(&mut kernel);
    tidy::nest_jumps(&mut kernel);
    kernel
}

fn prepare(kernel: Kernel, reader: &Reader<'_>, context: &Context<'_>) -> Kernel {
    prepare_with(kernel, Some(reader), context)
}

/// With no `reader`, reductions stay as they are.
fn prepare_with(kernel: Kernel, reader: Option<&Reader<'_>>, context: &Context<'_>) -> Kernel {
    let mut kernel = tidied(kernel);
    let works_together =
        Study::of(&kernel).footprint(&kernel.body).has(Effects::BARRIER | Effects::WARP);
    let reader = reader.filter(|_| works_together && Move::Interchange.is_allowed_by(context.only));
    let is_reduced = reader.is_some_and(|it| reduce_with_shuffles(&mut kernel, it));
    if works_together {
        reduction::remove_idle_barriers(&mut kernel);
    }
    if Move::Scalar.is_allowed_by(context.only) {
        let arrays = promote::promote(&mut kernel);
        if !arrays.is_empty() {
            kernel.record(
                Move::Scalar,
                format!("keep the elements of {} in registers", listed(&arrays)),
            );
            // A total that was built in global memory can be followed now.
            if let Some(reader) = reader.filter(|_| !is_reduced) {
                let mut reduced = kernel.clone();
                reduction::add_first_values_last(&mut reduced);
                if reduce_with_shuffles(&mut reduced, reader) {
                    kernel = reduced;
                }
            }
        }
    }
    kernel
}

/// False if the block folds nothing.
fn reduce_with_shuffles(kernel: &mut Kernel, reader: &Reader<'_>) -> bool {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    let has_lone_warps =
        whole.has(Effects::ATOMIC) && !whole.has(Effects::BARRIER) && !whole.uses_shared();
    let mut reduced = kernel.clone();
    if reduction::recognize(&mut reduced, reader, Group::Block).is_ok() {
        reduced.record(Move::Interchange, "reduce with shuffles");
        *kernel = dissolved(reduced.clone()).unwrap_or(reduced);
        return true;
    }
    if has_lone_warps && reduction::recognize(&mut reduced, reader, Group::Warp).is_ok() {
        // The author's own shuffles stay, unless they only feed an atomic.
        reduced.record(Move::Interchange, "make one atomic for each block");
        if let Ok(dissolved) = dissolved(reduced) {
            *kernel = dissolved;
        }
    }
    false
}

fn dissolved(mut kernel: Kernel) -> Attempt<Kernel> {
    dissolve::dissolve_reductions(&mut kernel).map(|()| kernel)
}

/// For the recipes that take the turns of a loop apart.
fn plain_loops(mut kernel: Kernel) -> Kernel {
    counters::index_by_counters(&mut kernel);
    counters::count_upwards(&mut kernel);
    kernel
}

fn finish(mut kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let was_reduced = kernel.moves.contains(&Move::Interchange);
    if Move::Interchange.is_allowed_by(context.only)
        && atomics::combine(&mut kernel) + atomic_runs::combine_in_loops(&mut kernel) > 0
        && !was_reduced
    {
        kernel.record(Move::Interchange, "combine the atomics on one address");
    }
    let keeps_signature = kernel.first_pass.is_none();
    if keeps_signature
        && Move::Restrict.is_allowed_by(context.only)
        && memory::holds_back_loads(&kernel)
        && memory::restrict(&mut kernel).is_ok()
    {
        kernel.makes(Move::Restrict);
    }
    require!(
        !kernel.steps.is_empty(),
        "no loop updates one element, and no atomics share an address"
    );
    tidy::remove_dead(&mut kernel);
    require!(
        !(kernel.has_appended_parameters() && kernel.setting.has_default_arguments()),
        "it would need a new parameter, which cannot follow one with a default"
    );
    reduction::lower(&mut kernel);
    Ok(kernel)
}

/// Later turns' loads then wait for those stores, unless the pointers are marked.
fn stores_in_loop(kernel: &Kernel) -> bool {
    let study = Study::of(kernel);
    let stores =
        |stmt: &Stmt| study.footprint(stmt.alone()).stores().any(|it| it.root.shared().is_none());
    kernel.body.all().into_iter().any(|it| it.is_loop() && stores(it))
}
