//! Finds a block's reductions and scans, however they are written, and writes them anew with shuffles.

mod block_scan;
mod followed;
mod machine;
mod shuffles;
mod value;

pub(crate) use block_scan::BlockScan;
pub(crate) use shuffles::{
    combined, folded_into, identity, lower, over_block, over_column, over_lanes, word,
};

use super::tidy::{localize, remove_dead};
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Fold, Group, Kernel, Kind, Op, Reader, Space, Stmt,
};
use crate::builtin::study::{Access, Mode, Study, Variance};
use followed::Followed;
use machine::Wanted;

const MAX_REDUCTIONS: usize = 8;

/// Puts one `Reduce` in the place of each tree in shared memory, ladder of shuffles, serial sum by one
/// thread, or call of a helper or of CUB that folds one value of every thread of the `group`. It holds for the recorded
/// block, which becomes fixed.
pub(crate) fn recognize(kernel: &mut Kernel, reader: &Reader<'_>, group: Group) -> Attempt<()> {
    let mut fixed = in_whole_warps(kernel)?;
    let mut found = 0;
    while let Some(next) = recognize_one(&fixed, reader, group).filter(|_| found < MAX_REDUCTIONS) {
        (fixed, found) = (next, found + 1);
    }
    require!(found > 0, "no value is folded over a whole block");
    *kernel = without_old_steps(kernel, fixed);
    Ok(())
}

fn in_whole_warps(kernel: &Kernel) -> Attempt<Kernel> {
    let mut fixed = kernel.clone();
    fixed.fix_block();
    let threads = fixed.fixed_block().map_or(0, |sizes| sizes.iter().product::<i64>());
    require!(threads % 32 == 0 && threads > 0, "a block is not whole warps");
    Ok(fixed)
}

/// `new` without the shared memory and the barriers that only the replaced code of `old` needed.
fn without_old_steps(old: &Kernel, mut new: Kernel) -> Kernel {
    remove_dead(&mut new);
    remove_idle_updates(&mut new);
    rename_after_totals(&mut new);
    super::memory::keep_own_cells_in_registers(&mut new);
    remove_idle_barriers(&mut new);
    localize(&mut new);
    remove_dead(&mut new);
    new.drops_dynamic_shared |= has_dynamic_shared(old) && !has_dynamic_shared(&new);
    new
}

/// A variable that is set anew after its reduction gets a second name from there on, so that the first
/// only ever holds a thread's own part.
fn rename_after_totals(kernel: &mut Kernel) {
    let (study, old) = (Study::of(kernel), kernel.body.clone());
    for stmt in old.all() {
        let Kind::Reduce { total, value, .. } = &stmt.kind else { continue };
        let (Some(own), Some((before, after))) = (value.as_var(), kernel.around(stmt.id)) else {
            continue;
        };
        let Some(at) = after.iter().position(|it| it.alone().mentions(own)) else { continue };
        let Kind::Eval(assignment) = after[at].kind.clone() else { continue };
        let (Op::Assign(None), [target, next]) = assignment.parts() else { continue };
        let is_addressed =
            old.nodes().iter().any(|it| it.op == Op::AddressOf && it.args[0] == *value);
        let is_own =
            before.iter().any(|it| it.declared() == Some(own)) && !own.has_specifier("auto");
        if target != value
            || next.vars().any(|it| it == own)
            || is_addressed
            || !is_own
            || own.specifiers.is_empty()
        {
            continue;
        }
        let is_copy = next.as_var() == Some(total)
            && !study.footprint(&after[at + 1..]).written.contains(own);
        let (id, mut new) = (after[at].id, total.clone());
        if !is_copy {
            let name = kernel.local_name(&own.name);
            new = own.changed(|it| it.name = name);
        }
        kernel.edit_lists(|list| {
            if let Some(at) = list.iter().position(|it| it.id == id) {
                list[at].kind = Kind::Declare(new.clone(), Some(next.clone()));
                list[at + 1..].substitute(own, &Expr::from(&new));
                list.retain(|it| !is_copy || it.id != id);
            }
        });
    }
}

/// Drops the updates of each variable that only those read, such as the side of a double buffer.
fn remove_idle_updates(kernel: &mut Kernel) {
    let (study, old) = (Study::of(kernel), kernel.body.clone());
    for var in old.all().into_iter().filter_map(Stmt::declared) {
        let is_update = |stmt: &Stmt| {
            let own = study.footprint(stmt.alone());
            matches!(stmt.kind, Kind::Eval(_))
                && own.written.iter().eq([var])
                && own.effects.is_empty()
                && own.accesses.is_empty()
        };
        let reads = |stmt: &&Stmt| stmt.exprs().iter().any(|it| it.vars().any(|own| own == var));
        if var.ty.is_integer() && old.all().into_iter().filter(reads).all(is_update) {
            kernel.edit_lists(|list| list.retain(|stmt| !is_update(stmt)));
        }
    }
    remove_dead(kernel);
}

pub(crate) fn has_dynamic_shared(kernel: &Kernel) -> bool {
    let is_hidden =
        |node: &&Expr| matches!(node.op, Op::Call(_, it) if it.contains(Effects::SHARED));
    let nodes = kernel.body.nodes();
    let mut arrays =
        nodes.iter().filter_map(|it| it.as_var()).filter(|it| it.space == Space::Shared);
    arrays.any(|it| it.has_specifier("extern") || it.specifiers.is_empty())
        || nodes.iter().any(is_hidden)
}

fn recognize_one(kernel: &Kernel, reader: &Reader<'_>, group: Group) -> Option<Kernel> {
    Followed::all(kernel, reader, Wanted::Total(group)).find_map(|mut followed| {
        let total = followed.local(if followed.found.is_extreme() {
            "block_extreme"
        } else {
            "block_total"
        });
        let (fold, input) = (followed.found.fold, followed.input.clone());
        let limits = followed.found.limit.iter().cloned();
        let value = limits.fold(input, |value, limit| combined(fold, value, limit));
        let reduce = Stmt::new(Kind::Reduce { total: total.clone(), value, fold, group });
        followed.replaced_by(vec![reduce], |_| &total)
    })
}

/// The lists that all threads of a block run together.
pub(super) fn common_lists<'a>(variance: &Variance<'_>, list: &'a [Stmt]) -> Vec<&'a [Stmt]> {
    let reached =
        (0..list.len()).find(|&at| variance.may_part(list[at].alone())).unwrap_or(list.len());
    let inner = list[..reached].iter().filter(|it| variance.is_common(it)).flat_map(Stmt::bodies);
    [vec![&list[..reached]], inner.flat_map(|body| common_lists(variance, body)).collect()].concat()
}

/// Drops the barriers that order nothing.
pub(crate) fn remove_idle_barriers(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    let whole = study.footprint(&kernel.body);
    let thread = Expr::builtin(Builtin::ThreadIdx, 0);
    let is_threads_own = |place: &Expr| {
        let index = study.subscripts(place).and_then(|mut it| it.pop()).unwrap_or_default();
        let is_fixed = |atom: &Expr| atom.vars().all(|var| !study.is_changed(var));
        let slope = study.slope(&index, &thread).and_then(|it| it.as_constant());
        study.block()[1..] == [1, 1]
            && slope.is_some_and(|it| it != 0)
            && index.atoms().all(is_fixed)
    };
    let may_pass_data = |store: &Access<'_>| {
        let near: Vec<_> =
            whole.accesses.iter().filter(|it| it.root.may_overlap(&store.root)).collect();
        let is_private = store.place.is_some_and(is_threads_own)
            && near.iter().all(|it| it.place == store.place);
        let is_only_stored = near.len() == 1 && store.mode == Mode::Write;
        !is_private && !is_only_stored && near.iter().any(|it| it.mode != Mode::Atomic)
    };
    let communicates =
        whole.uses_shared() || whole.has(Effects::ORDERED) || whole.stores().any(may_pass_data);
    let is_wait = |stmt: &Stmt| match &stmt.kind {
        Kind::Eval(call) => matches!(&call.op, Op::Call(name, _) if name == "__syncwarp"),
        kind => matches!(kind, Kind::Barrier),
    };
    kernel.edit_lists(|list| {
        list.retain(|stmt| communicates || !is_wait(stmt));
        for stmt in list.iter_mut() {
            let own = study.footprint(stmt.alone());
            let mut inner =
                stmt.bodies().into_iter().flatten().filter(|it| !it.is_inert()).peekable();
            let only_waits =
                inner.peek().is_some() && inner.all(|it| matches!(it.kind, Kind::Barrier));
            if only_waits && own.carried().next().is_none() {
                *stmt = Stmt::new(Kind::Barrier);
            }
        }
        list.dedup_by(|next, last| {
            is_wait(next) && matches!(last.kind, Kind::Barrier | Kind::Reduce { .. })
        });
    });
    remove_dead(kernel);
}

/// ```text
/// sum = y[i];                      sum = 0;
/// for (…) sum += part[k];          for (…) sum += part[k];
///                                  sum += y[i];
/// ```
pub(crate) fn add_first_values_last(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for at in (1..list.len()).rev() {
            let Kind::Declare(sum, Some(first)) = list[at - 1].kind.clone() else { continue };
            let Some(counted) = study.counted(&list[at]) else { continue };
            let inside = study.footprint(&counted.body);
            let is_summed = study.folds(&counted).is_ok_and(|it| it.get(&sum) == Some(&Fold::Sum));
            if is_summed
                && inside.uses_shared()
                && first.op == Op::Index
                && first.ty.kind == sum.ty.kind
                && study.is_invariant(&first, &inside)
            {
                list[at - 1].kind = Kind::Declare(sum.clone(), Some(0.into()));
                list.insert(at + 1, Stmt::eval(Expr::from(&sum).assign(Some("+"), first)));
            }
        }
    });
}
