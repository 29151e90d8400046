//! Takes apart a reduction whose total only goes into an atomic.

use super::atomics::{Atomic, is_only_folded, picks_first_thread};
use super::reduction::common_lists;
use super::tidy::{localize, remove_dead};
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, Fold, Group, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::{Point, Source, Study, Variance};

/// Lets every thread add its own value, where a block's or a warp's total only goes into an atomic. The kernel may then
/// be left with no barrier, and [`combine`](super::atomics::combine) restores the reduction after other steps.
pub(crate) fn dissolve_reductions(kernel: &mut Kernel) -> Attempt<()> {
    let (study, old) = (Study::of(kernel), kernel.clone());
    let variance = Variance::of(&study, &old.body, Source::Threads);
    let mut count = 0;
    for list in common_lists(&variance, &old.body) {
        for reduce in list {
            let Kind::Reduce { total, value, fold, group } = &reduce.kind else { continue };
            let picks_leaders = |test: &Expr| match group {
                Group::Block => picks_first_thread(&study, &old, test),
                Group::Warp => picks_first_lanes(&study, test),
            };
            let uses = old.body.nodes().iter().filter(|it| it.as_var() == Some(total)).count();
            let leaders = list.iter().filter_map(|stmt| match &stmt.kind {
                Kind::If { test, then, .. } if picks_leaders(test) => Some(then),
                _ => None,
            });
            let mut atomics =
                leaders.flatten().filter_map(|stmt| Some((stmt.id, Atomic::of(stmt)?)));
            let is_sink = |it: &Atomic<'_>| {
                let is_whole = it.value.as_var() == Some(total);
                it.fold == *fold
                    && it.call.ty == total.ty
                    && (is_whole || *fold == Fold::Sum && is_scaled(&variance, it.value, total))
            };
            let Some((id, atomic)) = atomics.find(|(_, it)| is_sink(it) && uses == 1) else {
                continue;
            };
            let address = study.resolve(atomic.address, &|var| var.space == Space::Register);
            let Some(address) =
                address.filter(|it| !variance.varies(it) && is_only_folded(&study, &old.body, it))
            else {
                continue;
            };
            let is_outer = |var: &Var| var.space == Space::Register && var != total;
            let Some(term) = study.resolve(atomic.value, &is_outer) else { continue };
            let own = atomic.with(address, term.with(total, value));
            kernel.splice(reduce.id, vec![own.clone()])?;
            kernel.splice(id, Vec::new())?;
            remove_dead(kernel);
            if let (Some(term), Fold::Sum) = (value.as_var(), fold) {
                skip_zero_terms(kernel, &own, term);
            }
            count += 1;
        }
    }
    require!(count > 0, "no block's total goes only into an atomic");
    let communicates = Study::of(kernel).footprint(&kernel.body).uses_shared();
    require!(!communicates, "the threads share more than their totals");
    remove_dead(kernel);
    Ok(())
}

/// Whether `value` is a float `total` times, or over, what all threads agree on. Each term can be scaled instead.
fn is_scaled(variance: &Variance<'_>, value: &Expr, total: &Var) -> bool {
    let is_total = |it: &Expr| it.as_var() == Some(total);
    let scale = match value.parts() {
        (Op::Binary("*" | "/"), [own, scale]) if is_total(own) => scale,
        (Op::Binary("*"), [scale, own]) if is_total(own) => scale,
        _ => return false,
    };
    !total.ty.is_integer() && !variance.varies(scale)
}

/// Makes a guard of the test by which threads past the end add nothing.
///
/// ```text
/// v = i < n ? x[i] : 0;               if (i < n) {
/// atomicAdd(sum, v);                      v = x[i];
///                                         atomicAdd(sum, v);
/// ```
fn skip_zero_terms(kernel: &mut Kernel, stmt: &Stmt, term: &Var) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        let Some(at) = list.iter().position(|it| it.id == stmt.id) else { return };
        let Some(declared) = list.iter().position(|it| it.declared() == Some(term)) else { return };
        let Kind::Declare(_, Some(value)) = list[declared].kind.clone() else { return };
        if list[at + 1..].mentions(term) {
            return;
        }
        match (value.parts(), &mut list[declared + 1..at]) {
            ((Op::Conditional, [test, yes, no]), [])
                if no.is_zero()
                    && !value.is_sealed()
                    && (yes.ty == value.ty || yes.ty.kind == term.ty.kind) =>
            {
                list[declared].kind = Kind::Declare(term.clone(), Some(yes.clone()));
                let guarded = list.drain(declared..=at).collect();
                list.insert(declared, Stmt::when(test.clone(), guarded));
            }
            (_, [before @ .., Stmt { kind: Kind::If { then, otherwise, .. }, .. }])
                if value.is_zero()
                    && otherwise.is_empty()
                    && !before.mentions(term)
                    && !study.footprint(then).jumps() =>
            {
                then.push(stmt.clone());
                list.remove(at);
            }
            _ => {}
        }
    });
    localize(kernel);
}

/// Whether `test` holds in the first lane of each warp, and in no other.
fn picks_first_lanes(study: &Study, test: &Expr) -> bool {
    let is_of_thread = |node: &&Expr| match &node.op {
        Op::Var(var) => var.space != Space::Parameter,
        op => !matches!(op, Op::Builtin(Builtin::BlockIdx | Builtin::GridDim, _)),
    };
    let is_right = |thread: i64| {
        let point = Point { thread: [thread, 0, 0], ..Point::default() };
        study.value(test, &point).is_some_and(|holds| (holds != 0) == (thread % 32 == 0))
    };
    let [width, height, depth] = study.block();
    height * depth == 1 && study.sources(test).iter().all(is_of_thread) && (0..width).all(is_right)
}
