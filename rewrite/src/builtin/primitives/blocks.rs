//! Changes how blocks and their threads divide the work, in kernels that may have barriers.

use super::jam::Turns;
use crate::builtin::Attempt;
use crate::builtin::ir::{
    BOOL, Body, Builtin, Effects, Expr, Group, INT, Kernel, Kind, NodeId, Op, Space, Stmt, UNSIGNED,
};
use crate::builtin::study::{Polynomial, Source, Study, Variance};

pub(super) fn replace_builtin(
    kernel: &mut Kernel,
    (builtin, axis): (Builtin, usize),
    value: &Expr,
) {
    kernel.body.replace(&mut |node| (node.op == Op::Builtin(builtin, axis)).then(|| value.clone()));
}

/// Makes `blockDim` or `gridDim` keep the value `size` that it has now, whatever the launch becomes.
pub(super) fn replace_size(
    kernel: &mut Kernel,
    builtin: (Builtin, usize),
    wish: &str,
    size: &Expr,
    recorded: i64,
) {
    if kernel.body.nodes().iter().any(|node| node.op == Op::Builtin(builtin.0, builtin.1)) {
        let mut value = kernel.passed(wish, size, Some(recorded));
        if value.ty != *UNSIGNED {
            value = value.cast("unsigned", &UNSIGNED);
        }
        replace_builtin(kernel, builtin, &value);
    }
}

/// Each block takes `count` neighbours along `axis`, in a loop around its body.
///
/// ```text
/// … blockIdx.x …          for (item = 0; item < count; item++) { … blockIdx.x * count + item … }
/// ```
pub(crate) fn split_blocks(
    kernel: &mut Kernel,
    axis: usize,
    count: &Expr,
) -> Attempt<(NodeId, Turns)> {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    require!(
        !whole.has(Effects::BLOCK_IDX | Effects::GRID_DIM),
        "a function that the kernel calls reads blockIdx"
    );
    require!(!whole.returns, "a thread can return from within a loop or a nested branch");
    let is_into_shared = |node: &&Expr| {
        node.ty.name.contains('*')
            && matches!(node.op, Op::Call(_, it) if it.contains(Effects::SHARED))
    };
    require!(
        !kernel.body.nodes().iter().any(is_into_shared),
        "a function hands out a pointer to shared memory"
    );
    let has_barrier = whole.has(Effects::BARRIER);
    require!(all_reach_barriers(&study, &kernel.body), "not every thread reaches each barrier");
    let (letter, old) = (["x", "y", "z"][axis], kernel.grid[axis].clone());
    let blocks = kernel.passed(&format!("blocks_{letter}"), &old, Some(study.grid()[axis]));
    replace_builtin(kernel, (Builtin::GridDim, axis), &blocks);
    let item = kernel.local(&format!("item_{letter}"), "int", &INT);
    let block = kernel.local(&format!("block_{letter}"), "const unsigned", &UNSIGNED);
    let position = Expr::builtin(Builtin::BlockIdx, axis) * count.clone() + &item;
    replace_builtin(kernel, (Builtin::BlockIdx, axis), &Expr::from(&block));

    let body = std::mem::take(&mut kernel.body);
    let exists = position.clone().binary("<", blocks.clone());
    let body = match with_guarded_stores(&study, &body, &exists).filter(|_| has_barrier) {
        Some(guarded) => {
            let last = Expr::call("min", Effects::empty(), vec![position, blocks - 1], &UNSIGNED);
            let note =
                "// Past the end of the grid, the last block's work is repeated but not stored.";
            [vec![Stmt::declare(&block, last).under(note)], guarded].concat()
        }
        None => vec![
            Stmt::declare(&block, position),
            Stmt::when(Expr::from(&block).binary("<", blocks), body),
        ],
    };
    kernel.body = vec![Stmt::unrolled(&item, count, body)];
    kernel.grid[axis] = old.divide_up(count.clone());
    Ok((kernel.body[0].id, Turns::Blocks))
}

fn all_reach_barriers(study: &Study, body: &[Stmt]) -> bool {
    let variance = Variance::of(study, body, Source::Threads);
    let mut together = super::reduction::common_lists(&variance, body).into_iter().flatten();
    together.all(|it| {
        it.bodies().is_empty()
            || variance.is_common(it)
            || !study.footprint(it.alone()).has(Effects::BARRIER)
    })
}

/// `None` if a statement both stores to global memory and does something that later code needs.
fn with_guarded_stores(study: &Study, body: &[Stmt], test: &Expr) -> Option<Vec<Stmt>> {
    let mut guarded = Vec::new();
    for stmt in body {
        let mut head = stmt.clone();
        head.bodies_mut().into_iter().for_each(Vec::clear);
        let own = study.footprint(head.alone());
        let mut stmt = stmt.clone();
        if own.stores().any(|it| it.root.shared().is_none()) || own.has(Effects::OUTPUT) {
            let is_only_a_store = matches!(stmt.kind, Kind::Eval(_))
                && own.written.is_empty()
                && !own.has(Effects::BARRIER)
                && own.stores().all(|it| it.root.shared().is_none());
            guarded.push(is_only_a_store.then(|| Stmt::when(test.clone(), vec![stmt]))?);
            continue;
        }
        for inner in stmt.bodies_mut() {
            *inner = with_guarded_stores(study, inner, test)?;
        }
        guarded.push(stmt);
    }
    Some(guarded)
}

/// The block shrinks to `threads` along `axis`, and each does the work of several in a loop. The block
/// must be fixed, and a multiple of `threads`.
pub(crate) fn split_threads(
    kernel: &mut Kernel,
    axis: usize,
    threads: &Expr,
    are_neighbours: bool,
) -> Attempt<(NodeId, Turns)> {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    let reads_position = whole.has(Effects::THREAD_IDX | Effects::BLOCK_DIM);
    require!(!reads_position, "a function that the kernel calls reads threadIdx");
    require!(!whole.returns, "a thread can return from within a loop or a nested branch");
    let keeps_warps = !are_neighbours && (axis == 0 || study.block()[0] % 32 == 0);
    require!(
        keeps_warps || !whole.has(Effects::WARP | Effects::ORDERED),
        "the lanes of a warp work together"
    );
    let old = kernel.block[axis].clone();
    replace_size(kernel, (Builtin::BlockDim, axis), "block_size", &old, study.block()[axis]);
    let mut count = old / threads.clone();
    if let Some(items) = study.recorded(&count).filter(|_| !matches!(count.op, Op::Int(_))) {
        count = kernel.derived("ITEMS", count, items, "elements per thread");
    }
    let (item, thread) =
        (kernel.local("item", "int", &INT), kernel.local("thread", "const unsigned", &UNSIGNED));
    replace_builtin(kernel, (Builtin::ThreadIdx, axis), &Expr::from(&thread));
    let own = Expr::builtin(Builtin::ThreadIdx, axis);
    let position = match are_neighbours {
        true => own * count.clone() + &item,
        false => own + Expr::from(&item) * threads.clone(),
    };
    let body = [vec![Stmt::declare(&thread, position)], std::mem::take(&mut kernel.body)].concat();
    kernel.body = vec![Stmt::unrolled(&item, &count, body)];
    kernel.block[axis] = threads.clone();
    Ok((kernel.body[0].id, Turns::Threads))
}

/// Makes one line of a block whose rows the kernel only joins again, as in `threadIdx.y * blockDim.x + threadIdx.x`.
pub(super) fn line_up_threads(kernel: &mut Kernel) -> Attempt<()> {
    let [_, height, depth] = Study::of(kernel).block();
    if depth == 1 && join_rows(kernel, [Builtin::ThreadIdx, Builtin::BlockDim]) {
        kernel.block = [kernel.block[0].clone() * kernel.block[1].clone(), 1.into(), 1.into()];
    } else {
        require!(height * depth == 1, "the block is not a line of threads");
    }
    Ok(())
}

/// The same for a grid, which old cards needed for more than 65,535 blocks.
pub(super) fn line_up_blocks(kernel: &mut Kernel) {
    let reads_rows_of_threads = |it: &&Expr| it.op == Op::Builtin(Builtin::ThreadIdx, 1);
    if Study::of(kernel).grid()[2] == 1
        && !kernel.body.nodes().iter().any(reads_rows_of_threads)
        && join_rows(kernel, [Builtin::BlockIdx, Builtin::GridDim])
    {
        kernel.grid = [kernel.grid[0].clone() * kernel.grid[1].clone(), 1.into(), 1.into()];
    }
}

/// Lets `x` stand for both axes, if the kernel reads `y` and never tells the two apart.
fn join_rows(kernel: &mut Kernel, [index, size]: [Builtin; 2]) -> bool {
    let study = Study::of(kernel);
    let [x, y] = [0, 1].map(|axis| Expr::builtin(index, axis));
    let [width, height] = [0, 1].map(|axis| Expr::builtin(size, axis));
    if !kernel.body.nodes().iter().any(|node| [&y, &height].contains(node)) {
        return false;
    }
    let joined = [(y * width.clone() + x.clone(), &x), (width.clone() * height, &width)];
    let joined = joined.map(|(whole, name)| (study.polynomial(&whole), name));
    let name_of = |node: &Expr| {
        let is_whole = |whole: &Polynomial| {
            node.as_var().is_none() && !node.is_sealed() && study.polynomial(node) == *whole
        };
        joined.iter().find(|(whole, _)| is_whole(whole)).map(|(_, name)| (*name).clone())
    };
    let mut blind = kernel.clone();
    blind.body.replace(&mut |node| name_of(node).map(|_| Expr::int(0)));
    super::tidy::remove_dead(&mut blind);
    let tells_rows_apart =
        |node: &&Expr| matches!(node.op, Op::Builtin(own, _) if own == index || own == size);
    let is_joined = !blind.body.nodes().iter().any(tells_rows_apart);
    if is_joined {
        kernel.body.replace(&mut |node| name_of(node));
    }
    is_joined
}

/// What was `threadIdx.y` is now `threadIdx.x`, and so runs along the lanes of a warp.
pub(crate) fn exchange_thread_axes(kernel: &mut Kernel) -> Attempt<()> {
    let whole = Study::of(kernel).footprint(&kernel.body).effects;
    require!(
        !whole.intersects(Effects::THREAD_IDX | Effects::BLOCK_DIM),
        "a function that the kernel calls reads threadIdx"
    );
    require!(
        !whole.intersects(Effects::WARP | Effects::ORDERED),
        "the lanes of a warp work together"
    );
    kernel.body.replace(&mut |node| match node.op {
        Op::Builtin(own @ (Builtin::ThreadIdx | Builtin::BlockDim), axis @ 0..2) => {
            Some(Expr::builtin(own, 1 - axis))
        }
        _ => None,
    });
    kernel.block.swap(0, 1);
    Ok(())
}

/// Blocks of one warp become the warps of a larger block, `count` to each.
pub(crate) fn pack_warps(kernel: &mut Kernel, count: &Expr) -> Attempt<()> {
    require!(kernel.fixed_block() == Some([32, 1, 1]), "a block is not one warp");
    let study = Study::of(kernel);
    let needs_block = Effects::POSITION | Effects::BARRIER | Effects::SHARED;
    let is_hidden = |node: &&Expr| matches!(node.op, Op::Call(_, it) | Op::Opaque(it) if it.intersects(needs_block));
    require!(
        !kernel.body.nodes().iter().any(is_hidden),
        "a function that the kernel calls needs the whole block"
    );
    let reads_y =
        |node: &&Expr| matches!(node.op, Op::Builtin(Builtin::ThreadIdx | Builtin::BlockDim, 1));
    require!(!kernel.body.nodes().iter().any(reads_y), "the kernel reads threadIdx.y");
    let warp = Expr::builtin(Builtin::ThreadIdx, 1);
    let mut arrays = Vec::new();
    kernel.edit_lists(|list| {
        for stmt in list {
            match &mut stmt.kind {
                Kind::Barrier => {
                    stmt.kind =
                        Kind::Eval(Expr::call("__syncwarp", Effects::WARP, Vec::new(), &BOOL))
                }
                Kind::Reduce { group, .. } => *group = Group::Warp,
                Kind::Declare(var, _)
                    if var.space == Space::Shared && !var.has_specifier("extern") =>
                {
                    let array = var.array_of(count);
                    arrays.push((std::mem::replace(var, array.clone()), array));
                }
                _ => {}
            }
        }
    });
    for (old, array) in &arrays {
        kernel.body.substitute(old, &Expr::from(array).at(warp.clone()));
    }
    let is_left = |var: &&Expr| {
        var.as_var()
            .is_some_and(|it| it.space == Space::Shared && arrays.iter().all(|own| own.1 != *it))
    };
    require!(
        !kernel.body.nodes().iter().any(is_left),
        "its shared memory is dynamic, or declared elsewhere"
    );
    require!(
        !kernel.body.all().iter().any(|it| matches!(it.kind, Kind::Barrier)),
        "a macro holds a barrier"
    );

    let old = kernel.grid[0].clone();
    let blocks = kernel.passed("segment_count", &old, Some(study.grid()[0]));
    replace_builtin(kernel, (Builtin::GridDim, 0), &blocks);
    let block = kernel.local("segment", "const unsigned", &UNSIGNED);
    replace_builtin(kernel, (Builtin::BlockIdx, 0), &Expr::from(&block));
    let position = Expr::builtin(Builtin::BlockIdx, 0) * count.clone() + warp;
    let past_end =
        Stmt::when(Expr::from(&block).binary(">=", blocks), vec![Stmt::new(Kind::Return(None))]);
    let note = "// Each warp handles one segment of the data, with no help from the others.";
    kernel.body.splice(..0, [Stmt::declare(&block, position).under(note), past_end]);
    (kernel.grid[0], kernel.block[1]) = (old.divide_up(count.clone()), count.clone());
    kernel.renew_launch_bounds();
    Ok(())
}
