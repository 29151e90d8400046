//! Loops whose turns are dealt out to the threads of a block or of the grid, as in
//! `for (i = threadIdx.x; i < n; i += blockDim.x)`, and the splitting of loops into groups of turns.

use std::collections::BTreeMap;

use warpsmith_extractor::syntax::TypeKind;

use super::atomics::{Atomic, picks_first_thread};
use super::blocks::line_up_threads;
use super::restride::count_own_elements;
use super::tidy::{remove_dead, split_reused_variables};
use crate::builtin::Attempt;
use crate::builtin::ir::{
    BOOL, Body, Builtin, Effects, Expr, Fold, INT, Kernel, Kind, NodeId, Op, Stmt, Var,
};
use crate::builtin::study::{Access, Counted, Mode, Source, Study, Variance};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Among {
    Block,
    Grid,
}

/// A kernel in which it does not matter which thread takes which turn, nor how many threads there are.
pub(crate) struct Dealt {
    pub among: Among,
    pub loops: Vec<NodeId>,
    /// For each thread, in the longest loop.
    pub trips: Option<i64>,
    /// What each thread builds in them.
    pub folds: BTreeMap<Var, Fold>,
}

fn x(builtin: Builtin) -> Expr {
    Expr::builtin(builtin, 0)
}

impl Among {
    /// The thread's position among those, and their number.
    fn position_and_count(self, width: Expr) -> (Expr, Expr) {
        match self {
            Self::Block => (x(Builtin::ThreadIdx), width),
            Self::Grid => (
                x(Builtin::BlockIdx) * width.clone() + x(Builtin::ThreadIdx),
                x(Builtin::GridDim) * width,
            ),
        }
    }

    fn builtins(self) -> [Builtin; 2] {
        match self {
            Self::Block => [Builtin::ThreadIdx, Builtin::BlockDim],
            Self::Grid => [Builtin::BlockIdx, Builtin::GridDim],
        }
    }
}

impl Dealt {
    /// Also rewrites each loop's step in terms of `blockDim.x`, so that the launch can change.
    pub(crate) fn of(kernel: &mut Kernel, among: Among) -> Attempt<Self> {
        line_up_threads(kernel)?;
        split_reused_variables(kernel);
        if among == Among::Block {
            count_own_elements(kernel);
        }
        let study = Study::of(kernel);
        let mut loops: Vec<(NodeId, Counted)> = Vec::new();
        let mut has_constant_step = false;
        for stmt in kernel.body.all() {
            let Some(counted) = study.counted(stmt) else { continue };
            let deals = |width: &Expr| {
                let (position, count) = among.position_and_count(width.clone());
                let base = study.polynomial(&counted.first).plus(&study.polynomial(&position), -1);
                let is_position = |it: &&Expr| matches!(it.op, Op::Builtin(own, 0) if own == Builtin::ThreadIdx || among.builtins().contains(&own));
                study.polynomial(&counted.step) == study.polynomial(&count)
                    && !base.atoms().any(|atom| study.sources(atom).iter().any(is_position))
            };
            let is_by_constant = among == Among::Block && deals(&Expr::int(study.block()[0]));
            if (deals(&x(Builtin::BlockDim)) || is_by_constant)
                && !loops.iter().any(|it| it.1.body.find(stmt.id).is_some())
            {
                has_constant_step |= is_by_constant;
                loops.push((stmt.id, counted));
            }
        }
        require!(!loops.is_empty(), "no loop deals its turns out to the threads");
        let mut folds = BTreeMap::new();
        for (_, counted) in &loops {
            require_free_turns(kernel, &study, counted)?;
            folds.extend(study.folds(counted)?);
        }
        require_indifference(kernel, &study, among, &loops, &folds)?;
        if has_constant_step {
            kernel.fix_block();
            for (id, counted) in &loops {
                let range = [counted.first.clone(), counted.bound.clone(), x(Builtin::BlockDim)];
                let mut stmt = kernel.statement(*id)?;
                stmt.kind = Stmt::counted(&counted.counter, range, counted.body.clone()).kind;
                kernel.splice(*id, vec![stmt])?;
            }
        }
        let trips = loops.iter().map(|it| study.trips(&it.1, &Default::default())).max().flatten();
        Ok(Self { among, loops: loops.into_iter().map(|it| it.0).collect(), trips, folds })
    }

    /// Each thread takes `count` neighbouring turns at a time. Gives the loops over those.
    pub(crate) fn deal_in_runs(&self, kernel: &mut Kernel, count: &Expr) -> Attempt<Vec<NodeId>> {
        let (position, _) = self.among.position_and_count(x(Builtin::BlockDim));
        let split = |&id: &NodeId| {
            let study = Study::of(kernel);
            let counted = super::jam::items_loop(&study, kernel, id)?;
            let first = match study.polynomial(&counted.first) == study.polynomial(&position) {
                true => counted.first.clone() * count.clone(),
                false => counted.first.clone() + position.clone() * (count.clone() - 1),
            };
            split(kernel, id, &counted, first, Expr::int(1), count)
        };
        self.loops.iter().map(split).collect()
    }

    /// The blocks along a new axis share the loop. What they fold must go into atomics.
    pub(crate) fn deal_over_more_blocks(&self, kernel: &mut Kernel, count: &Expr) -> Attempt<()> {
        let study = Study::of(kernel);
        let whole = study.footprint(&kernel.body);
        require!(
            !whole.has(Effects::BARRIER) && !whole.uses_shared(),
            "the threads of a block work together"
        );
        let mut outside = kernel.clone();
        self.loops.iter().try_for_each(|&id| outside.splice(id, Vec::new()))?;
        let passes_on_a_fold = |stmt: &Stmt| {
            Atomic::of(stmt)
                .is_some_and(|it| it.value.vars().any(|var| self.folds.contains_key(var)))
        };
        outside.edit_lists(|list| list.retain(|stmt| !passes_on_a_fold(stmt)));
        require!(
            study.footprint(&outside.body).stores().next().is_none(),
            "the kernel also stores outside its loop"
        );
        self.share_among_blocks(kernel, count).map(drop)
    }

    /// Gives the grid's new axis, whose `count` blocks take turns in the loop.
    pub(super) fn share_among_blocks(&self, kernel: &mut Kernel, count: &Expr) -> Attempt<usize> {
        let study = Study::of(kernel);
        let is_free = |&axis: &usize| {
            let reads = |node: &&Expr| matches!(node.op, Op::Builtin(Builtin::BlockIdx | Builtin::GridDim, own) if own == axis);
            study.grid()[axis] == 1 && !kernel.body.nodes().iter().any(reads)
        };
        let Some(axis) = (1..3).find(is_free) else {
            decline!("the grid's axes y and z are in use")
        };
        let [id] = self.loops[..] else { decline!("several loops follow each other") };
        let counted = super::jam::items_loop(&study, kernel, id)?;
        let first = counted.first + Expr::builtin(Builtin::BlockIdx, axis) * x(Builtin::BlockDim);
        let range = [first, counted.bound, counted.step * Expr::builtin(Builtin::GridDim, axis)];
        kernel.grid[axis] = count.clone();
        let mut stmt = kernel.statement(id)?;
        stmt.kind = Stmt::counted(&counted.counter, range, counted.body).kind;
        kernel.splice(id, vec![stmt]).map(|()| axis)
    }
}

/// Turns that go to different threads run at once as it is, in a block of any size. So where isl cannot
/// follow an index, it is enough that each store's place comes from the counter. The check finds a race.
pub(super) fn require_free_turns(
    kernel: &mut Kernel,
    study: &Study,
    counted: &Counted,
) -> Attempt<()> {
    let Err(obstacle) = study.require_independent_turns(counted) else { return Ok(()) };
    let inside = study.footprint(&counted.body);
    let binding = Effects::BARRIER | Effects::WARP | Effects::ORDERED;
    let follows_counter =
        |place: &Expr| study.sources(place).iter().any(|it| it.as_var() == Some(&counted.counter));
    // One turn may load what another of the same thread has stored.
    let is_only_stored = |store: &Access<'_>| {
        let mut near = inside.accesses.iter().filter(|it| it.root.may_overlap(&store.root));
        near.all(|it| it.mode == Mode::Write && it.place.is_some_and(follows_counter))
    };
    let mut stores = inside.stores().filter(|it| it.mode != Mode::Atomic).peekable();
    let is_free = !inside.has(binding)
        && !inside.returns
        && !inside.breaks
        && stores.peek().is_some()
        && stores.all(is_only_stored);
    require!(is_free, "{obstacle}");
    kernel
        .assume(format!("no two turns of the loop on line {} store to one element", counted.line));
    Ok(())
}

/// Declines if anything but the loops' heads and a test for the first thread can tell the threads apart.
fn require_indifference(
    kernel: &Kernel,
    study: &Study,
    among: Among,
    loops: &[(NodeId, Counted)],
    folds: &BTreeMap<Var, Fold>,
) -> Attempt<()> {
    let (mut blind, mut outside) = (kernel.clone(), kernel.clone());
    let variance = Variance::of(study, &kernel.body, Source::Threads);
    let in_common: Vec<&Stmt> =
        super::reduction::common_lists(&variance, &kernel.body).into_iter().flatten().collect();
    for (id, counted) in loops {
        let line = counted.line;
        require!(
            in_common.iter().any(|it| it.id == *id),
            "not every thread runs the loop on line {line}"
        );
        require!(
            !variance.varies(&counted.bound),
            "the end of the loop on line {line} differs between threads"
        );
        let is_thread = |node: &&Expr| matches!(node.op, Op::Builtin(Builtin::ThreadIdx, 0));
        let knows_thread =
            counted.body.nodes().into_iter().any(|node| study.sources(node).iter().any(is_thread));
        require!(!knows_thread, "the loop on line {line} uses threadIdx.x");
        let range = [0.into(), counted.bound.clone(), 1.into()];
        blind.splice(*id, vec![Stmt::counted(&counted.counter, range, counted.body.clone())])?;
        outside.splice(*id, Vec::new())?;
    }
    if among == Among::Block {
        blind.body.replace(&mut |node| {
            picks_first_thread(study, kernel, node).then(|| Expr::literal("true", &BOOL))
        });
        outside
            .edit_lists(|list| list.retain(|it| !is_first_threads_own(study, kernel, it, folds)));
    }
    remove_dead(&mut blind);
    let whole = study.footprint(&blind.body);
    require!(
        !whole.has(Effects::POSITION | Effects::ORDERED),
        "a function that the kernel calls reads the thread's position"
    );
    require!(!whole.has(Effects::WARP), "the lanes of a warp work together");
    for builtin in among.builtins() {
        let is_read = blind.body.nodes().iter().any(|node| node.op == Op::Builtin(builtin, 0));
        require!(!is_read, "the kernel uses {}.x outside the heads of its loops", builtin.name());
    }

    // What a thread has folded may only be folded further, also under another name.
    let mut copies = BTreeMap::new();
    outside.body.retain(|stmt| {
        let Kind::Declare(copy, Some(value)) = &stmt.kind else { return true };
        let source = unrounded(value).as_var().filter(|_| value.ty.kind == copy.ty.kind);
        let fold = source.and_then(|it| folds.get(it)).filter(|_| !study.is_changed(copy));
        copies.extend(fold.map(|&fold| (copy.clone(), fold)));
        fold.is_none()
    });
    let is_passed_on = |stmt: &Stmt| {
        let reduced = match &stmt.kind {
            Kind::Reduce { value, fold, .. } if among == Among::Block => Some((value, *fold)),
            _ => Atomic::of(stmt)
                .filter(|it| !variance.varies(it.address))
                .map(|it| (it.value, it.fold)),
        };
        reduced.is_some_and(|(value, fold)| {
            let own = if matches!(fold, Fold::Max | Fold::Min) {
                value.vars().next()
            } else {
                unrounded(value).as_var()
            };
            own.and_then(|var| folds.get(var).or(copies.get(var))) == Some(&fold)
                && value.vars().count() == 1
        })
    };
    outside.edit_lists(|list| list.retain(|stmt| !is_passed_on(stmt)));
    for copy in copies.keys() {
        let uses = kernel.body.nodes().iter().filter(|it| it.as_var() == Some(copy)).count();
        let passings =
            kernel.body.iter().filter(|it| is_passed_on(it) && it.alone().mentions(copy));
        require!(uses == passings.count(), "each thread's own {} matters", copy.name);
    }
    for (var, fold) in folds {
        let first = study.initial(var).filter(|it| !variance.varies(it));
        let starts_empty =
            first.is_some_and(|it| it.is_zero() || !matches!(fold, Fold::Sum | Fold::Xor));
        require!(
            starts_empty && !outside.body.mentions(var),
            "each thread's own {} matters",
            var.name
        );
    }
    let rest = study.footprint(&outside.body);
    require!(
        rest.stores().all(|it| it.mode == Mode::Write),
        "every thread changes memory outside the loops"
    );
    let firsts: Vec<_> = loops.iter().map(|it| study.polynomial(&it.1.first)).collect();
    require!(
        firsts.windows(2).all(|pair| pair[0] == pair[1]),
        "the loops start at different places"
    );
    Ok(())
}

/// `value` without a cast between floats, which only rounds a thread's sum.
fn unrounded(value: &Expr) -> &Expr {
    let is_float = |it: &Expr| matches!(it.ty.kind, TypeKind::Float { bytes: 4 | 8 });
    match value.parts() {
        (Op::Cast(_), [inner]) if is_float(value) && is_float(inner) => inner,
        _ => value,
    }
}

fn is_first_threads_own(
    study: &Study,
    kernel: &Kernel,
    stmt: &Stmt,
    folds: &BTreeMap<Var, Fold>,
) -> bool {
    let Kind::If { test, otherwise, .. } = &stmt.kind else { return false };
    picks_first_thread(study, kernel, test)
        && otherwise.is_empty()
        && !folds.keys().any(|it| stmt.alone().mentions(it))
}

/// Takes `count` turns at a time, in their order. Gives the loop over those.
pub(crate) fn group_turns(kernel: &mut Kernel, id: NodeId, count: &Expr) -> Attempt<NodeId> {
    let study = Study::of(kernel);
    let counted = super::jam::items_loop(&study, kernel, id)?;
    let inside = study.footprint(&counted.body);
    require!(!inside.jumps(), "the loop on line {} has jumps in it", counted.line);
    require!(
        !inside.has(Effects::BARRIER | Effects::WARP),
        "threads wait for each other in the loop on line {}",
        counted.line
    );
    split(kernel, id, &counted, counted.first.clone(), counted.step.clone(), count)
}

/// ```text
/// for (i = a; i < n; i += s) …      for (i0 = first; i0 < n; i0 += s * count)
///                                       for (turn = 0; turn < count; turn++) { i = i0 + turn * apart; if (i < n) … }
/// ```
fn split(
    kernel: &mut Kernel,
    id: NodeId,
    counted: &Counted,
    first: Expr,
    apart: Expr,
    count: &Expr,
) -> Attempt<NodeId> {
    let name = kernel.local_name(&format!("first_{}", counted.counter.name));
    let (outer, own) =
        (counted.counter.changed(|it| it.name = name), counted.counter.changed(|_| {}));
    let turn = kernel.local("item", "int", &INT);
    let mut body = vec![Stmt::when(counted.test.clone(), counted.body.clone())];
    body.substitute(&counted.counter, &Expr::from(&own));
    body.insert(0, Stmt::declare(&own, Expr::from(&outer) + Expr::from(&turn) * apart));
    let inner = Stmt::unrolled(&turn, count, body);
    let inner_id = inner.id;
    let mut stmt = Stmt::counted(
        &outer,
        [first, counted.bound.clone(), counted.step.clone() * count.clone()],
        vec![inner],
    );
    stmt.above = kernel.statement(id)?.comments();
    kernel.splice(id, vec![stmt])?;
    Ok(inner_id)
}
