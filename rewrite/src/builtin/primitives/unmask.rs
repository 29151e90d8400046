//! Lets the threads on the masked side of a diagonal run the loop too, so that a tile's threads all do.
//!
//! ```text
//! if (col > row) out[i] = -INFINITY;          for (…) sum += q[row …] * k[col …];
//! else {                                      if (col > row) out[i] = -INFINITY;
//!     for (…) sum += q[row …] * k[col …];     else out[i] = sum;
//!     out[i] = sum;
//! }
//! ```
//!
//! Each load depends on one of the two indices at most, so a thread on the diagonal makes it anyway.

use super::axes::guards;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::study::Study;

pub(crate) fn unmask(kernel: &mut Kernel) -> Attempt<()> {
    let study = Study::of(kernel);
    let found = last_statement(&kernel.body)
        .and_then(|stmt| Some((stmt.id, unmasked(kernel, &study, stmt)?)));
    let Some((id, statements)) = found else { decline!("no mask over a diagonal holds a loop") };
    kernel.splice(id, statements)
}

/// The statement that ends the kernel, under its guards.
fn last_statement(list: &[Stmt]) -> Option<&Stmt> {
    match list.iter().rfind(|it| !it.is_inert()) {
        Some(Stmt { kind: Kind::If { then, otherwise, .. }, .. }) if otherwise.is_empty() => {
            last_statement(then)
        }
        last => last,
    }
}

fn unmasked(kernel: &Kernel, study: &Study, stmt: &Stmt) -> Option<Vec<Stmt>> {
    let Kind::If { test, .. } = &stmt.kind else { return None };
    let (Op::Binary(operator @ ("<" | "<=" | ">" | ">=")), [a, b]) = test.parts() else {
        return None;
    };
    let indices = [a.as_var()?, b.as_var()?];
    let [extent, other] = indices.map(|it| extent_of(kernel, study, it));
    (extent? == other?).then_some(())?;

    let mut mask = stmt.clone();
    let with_diagonal = mask.bodies_mut().swap_remove(usize::from(!operator.ends_with('=')));
    let end = with_diagonal.iter().rposition(Stmt::is_loop)?;
    let work = Vec::from_iter(with_diagonal.drain(..=end));
    let own = study.footprint(&work);
    let counters = Vec::from_iter(work.all().into_iter().filter_map(|it| study.counted(it)));
    let indices_in = |expr: &Expr| {
        let vars = Vec::from_iter(study.sources(expr).into_iter().filter_map(Expr::as_var));
        let is_plain =
            |var: &&Var| !study.is_changed(var) || counters.iter().any(|it| it.counter == **var);
        vars.iter().all(is_plain).then(|| indices.iter().filter(|it| vars.contains(it)).count())
    };
    let decides = |node: &&Expr| matches!(node.op, Op::Conditional | Op::Binary("&&" | "||"));
    let is_straight = work.all().iter().all(|it| match study.counted(it) {
        Some(it) => [it.first, it.bound, it.step].iter().all(|it| indices_in(it) == Some(0)),
        None => it.bodies().is_empty() && !matches!(it.kind, Kind::Sealed { .. }),
    });
    let is_harmless = is_straight
        && !work.nodes().iter().any(decides)
        && own.effects.is_empty()
        && !own.jumps()
        && own.stores().next().is_none()
        && own.carried().next().is_none()
        && own.accesses.iter().all(|it| it.place.and_then(indices_in).is_some_and(|it| it < 2))
        && work.iter().filter_map(Stmt::declared).all(|it| kernel.has_unique_name(it));
    is_harmless.then(|| [work, vec![mask]].concat())
}

/// The bound on an index that alone stands for an axis of the launch, if nothing else decides who takes part.
fn extent_of(kernel: &Kernel, study: &Study, index: &Var) -> Option<Expr> {
    let axis = (0..3).find(|&axis| {
        let [block, width, thread] = [Builtin::BlockIdx, Builtin::BlockDim, Builtin::ThreadIdx]
            .map(|it| Expr::builtin(it, axis));
        study.polynomial(&index.into()) == study.polynomial(&(block * width + thread))
    })?;
    let mut others = kernel.clone();
    others.body.retain(|it| it.declared() != Some(index));
    let is_of_axis = |node: &&Expr| matches!(node.op, Op::Builtin(_, own) if own == axis);
    (!others.body.nodes().iter().any(is_of_axis)).then_some(())?;

    let names_it = |test: &&Expr| study.sources(test).iter().any(|it| it.as_var() == Some(index));
    let tests = Vec::from_iter(guards(study, &kernel.body).into_iter().filter(names_it));
    let [test] = &tests[..] else { return None };
    let (Op::Binary("<"), [own, extent]) = test.parts() else { return None };
    let is_covered = study.recorded(extent)? <= study.grid()[axis] * study.block()[axis];
    (own.as_var() == Some(index) && study.is_known_to_host(extent) && is_covered)
        .then(|| extent.clone())
}
