//! Finds a block's reductions, however they are written, and writes them anew with shuffles.

mod machine;
mod shuffles;
mod value;

use std::collections::BTreeSet;

pub(crate) use shuffles::{
    combined, folded_into, identity, lower, over_block, over_column, over_lanes, word,
};

use super::spelled_type;
use super::tidy::{localize, remove_dead};
use crate::builtin::Attempt;
use crate::builtin::ir::{
    Body, Builtin, Effects, Expr, Group, Kernel, Kind, NodeId, Op, Reader, Space, Stmt,
};
use crate::builtin::study::{Access, Mode, Source, Study, Variance};

const MAX_REDUCTIONS: usize = 8;

/// Puts one `Reduce` in the place of each tree in shared memory, ladder of shuffles, serial sum by one
/// thread, or call of a helper or of CUB that folds one value of every thread of the `group`. It holds for the recorded
/// block, which becomes fixed.
pub(crate) fn recognize(kernel: &mut Kernel, reader: &Reader<'_>, group: Group) -> Attempt<()> {
    let mut fixed = kernel.clone();
    fixed.fix_block();
    let threads = fixed.fixed_block().map_or(0, |sizes| sizes.iter().product::<i64>());
    require!(threads % 32 == 0 && threads > 0, "a block is not whole warps");
    let mut found = 0;
    while let Some(next) = recognize_one(&fixed, reader, group).filter(|_| found < MAX_REDUCTIONS) {
        (fixed, found) = (next, found + 1);
    }
    require!(found > 0, "no value is folded over a whole block");
    let had_dynamic = has_dynamic_shared(kernel);
    remove_dead(&mut fixed);
    super::memory::keep_own_cells_in_registers(&mut fixed);
    remove_idle_barriers(&mut fixed);
    localize(&mut fixed);
    remove_dead(&mut fixed);
    fixed.drops_dynamic_shared = had_dynamic && !has_dynamic_shared(&fixed);
    *kernel = fixed;
    Ok(())
}

fn has_dynamic_shared(kernel: &Kernel) -> bool {
    let is_hidden =
        |node: &&Expr| matches!(node.op, Op::Call(_, it) if it.contains(Effects::SHARED));
    let nodes = kernel.body.nodes();
    let mut arrays =
        nodes.iter().filter_map(|it| it.as_var()).filter(|it| it.space == Space::Shared);
    arrays.any(|it| it.has_specifier("extern") || it.specifiers.is_empty())
        || nodes.iter().any(is_hidden)
}

fn recognize_one(kernel: &Kernel, reader: &Reader<'_>, group: Group) -> Option<Kernel> {
    let study = Study::of(kernel);
    let variance = Variance::of(&study, &kernel.body, Source::Threads);
    let mut seeds = Vec::new();
    for list in common_lists(&variance, &kernel.body) {
        for (at, stmt) in list.iter().enumerate() {
            seeds.extend(
                inputs(&study, &list[..at], stmt).into_iter().map(|input| (stmt.id, input)),
            );
        }
    }
    seeds
        .into_iter()
        .find_map(|(start, input)| try_from(kernel.clone(), reader, group, start, &input))
}

/// The lists that all threads of a block run together.
pub(super) fn common_lists<'a>(variance: &Variance<'_>, list: &'a [Stmt]) -> Vec<&'a [Stmt]> {
    let reached =
        (0..list.len()).find(|&at| variance.may_part(list[at].alone())).unwrap_or(list.len());
    let inner = list[..reached].iter().filter(|it| variance.is_common(it)).flat_map(Stmt::bodies);
    [vec![&list[..reached]], inner.flat_map(|body| common_lists(variance, body)).collect()].concat()
}

/// The values that `stmt` may be the first to pass between threads.
fn inputs(study: &Study, before: &[Stmt], stmt: &Stmt) -> Vec<Expr> {
    let mut inputs: Vec<&Expr> = Vec::new();
    if let Kind::Barrier = stmt.kind {
        let since = before.iter().rposition(|it| matches!(it.kind, Kind::Barrier)).unwrap_or(0);
        let earlier = study.footprint(&before[since..]);
        inputs.extend(
            earlier.stores().filter(|it| it.root.shared().is_some()).filter_map(|it| it.place),
        );
    } else if let Kind::Eval(expr) = &stmt.kind
        && let (Op::Assign(None), [target, value]) = expr.parts()
        && value.as_var().is_some_and(|it| it.ty == target.ty)
        && study.object(target).iter().any(|root| root.shared().is_some())
    {
        inputs.push(value);
    }
    for node in stmt.alone().nodes() {
        let Op::Call(name, effects) = &node.op else { continue };
        if effects.intersects(Effects::WARP | Effects::BARRIER) {
            let mut numbers = node
                .args
                .iter()
                .skip(name.starts_with("__shfl").into())
                .filter(|it| it.ty.is_number());
            inputs.extend(
                numbers.next().filter(|it| it.as_var().is_some() || stmt.bodies().is_empty()),
            );
        }
    }
    inputs.retain(|it| it.ty.is_number() && it.ty.bytes() >= Some(4));
    inputs.dedup();
    inputs.into_iter().cloned().collect()
}

fn try_from(
    mut kernel: Kernel,
    reader: &Reader<'_>,
    group: Group,
    start: NodeId,
    input: &Expr,
) -> Option<Kernel> {
    let spelled = format!("const {}", spelled_type(&kernel, input));
    let mut stmt = kernel.statement(start).ok()?;
    let mut input = input.clone();
    if input.as_var().is_none() && !matches!(stmt.kind, Kind::Barrier) {
        let term = kernel.local("term", &spelled, &input.ty);
        std::slice::from_mut(&mut stmt)
            .replace(&mut |node| (*node == input).then(|| Expr::from(&term)));
        kernel
            .splice(
                start,
                vec![Stmt::declare(&term, std::mem::replace(&mut input, (&term).into())), stmt],
            )
            .ok()?;
    }
    let study = Study::of(&kernel);
    let bodies = kernel.body.all().into_iter().flat_map(Stmt::bodies);
    let list = [&kernel.body]
        .into_iter()
        .chain(bodies)
        .find(|list| list.iter().any(|it| it.id == start))?;
    let rest = &list[list.iter().position(|it| it.id == start)?..];
    let found = machine::run(&study, reader, (kernel.fixed_block()?, group), rest, &input)?;

    // What the reduction overwrites must not be needed after the list that was followed.
    let count =
        |list: &[Stmt], var| list.nodes().iter().filter(|it| it.as_var() == Some(var)).count();
    if found.overwritten.iter().any(|var| count(&kernel.body, var) != count(list, var)) {
        return None;
    }
    let total = kernel.local(
        ["block_total", "block_extreme"][usize::from(found.is_extreme())],
        &spelled,
        &input.ty,
    );
    let value =
        found.limit.into_iter().fold(input, |value, limit| combined(found.fold, value, limit));
    let mut reduce =
        Some(Stmt::new(Kind::Reduce { total: total.clone(), value, fold: found.fold, group }));
    let mut edited = BTreeSet::new();
    kernel.edit_lists(|list| {
        for stmt in list.iter_mut() {
            let id = stmt.id;
            for (_, read) in found.uses.iter().filter(|(user, _)| *user == id) {
                for expr in stmt.exprs_mut() {
                    expr.replace(&mut |node| (node == read).then(|| Expr::from(&total)));
                    edited.extend(expr.vars().any(|it| *it == total).then_some(id));
                }
            }
            if let (Kind::Declare(var, value), true) =
                (&mut stmt.kind, found.steps.contains(&stmt.id))
            {
                *value = None;
                edited.extend((!var.has_specifier("auto")).then_some(stmt.id));
            }
        }
        if let Some(at) = list.iter().position(|it| it.id == start) {
            list.splice(at..at, reduce.take());
        }
        list.retain(|stmt| {
            let is_step = found.steps.contains(&stmt.id) && stmt.declared().is_none();
            edited.extend(is_step.then_some(stmt.id));
            !is_step
        });
    });
    let is_unused = |id: &NodeId| {
        kernel.body.find(*id).and_then(Stmt::declared).is_some_and(|it| !kernel.body.mentions(it))
    };
    let mut touched = found.steps.iter().chain(found.uses.iter().map(|(id, _)| id));
    touched.all(|id| edited.contains(id) || is_unused(id)).then_some(kernel)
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
