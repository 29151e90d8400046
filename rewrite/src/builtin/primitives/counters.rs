//! Rewrites loops so that each turn follows from the counter alone, and any thread can take it.

use warpsmith_extractor::syntax::Type;

use super::stage::always_evaluated;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, NodeId, Op, Space, Stmt, Var};
use crate::builtin::study::{Counted, Study};

/// Every loop of the kernel, the inner ones first.
pub(super) fn loops(kernel: &Kernel) -> Vec<NodeId> {
    kernel.body.all().into_iter().rev().filter(|it| it.is_loop()).map(|it| it.id).collect()
}

/// ```text
/// for (i = n - 1; i >= 0; i--) …        for (i = 0; i < n; i++) …
/// ```
///
/// Only where the order of the turns does not matter.
pub(crate) fn count_upwards(kernel: &mut Kernel) {
    for id in loops(kernel) {
        if let Some(next) = reversed(kernel, id) {
            *kernel = next;
        }
    }
}

/// ```text
/// for (i = last; i >= 0; i -= s) …        for (back = 0; back <= last; back += s) { i = last - back; … }
/// ```
///
/// The turns keep their order.
pub(crate) fn count_turns_taken(kernel: &mut Kernel) {
    for id in loops(kernel) {
        if let Some(next) = counting_turns(kernel, id) {
            *kernel = next;
        }
    }
}

fn counting_turns(kernel: &Kernel, id: NodeId) -> Option<Kernel> {
    let (study, mut stmt) = (Study::of(kernel), kernel.statement(id).ok()?);
    let Descent { counter, last, least, step } = Descent::of(&stmt)?;
    let (whole, inside) = (study.footprint(stmt.alone()), study.footprint(stmt.bodies()[0]));
    let is_plain = [&last, &least, &step].iter().all(|it| study.is_invariant(it, &whole));
    (is_plain && !inside.written.contains(&counter)).then_some(())?;
    let mut next = kernel.clone();
    let name = next.local_name("back");
    let back = counter.changed(|it| it.name = name);
    let body = [&[Stmt::declare(&counter, last.clone() - &back)], &stmt.bodies()[0][..]].concat();
    stmt.kind = Stmt::counted(&back, [0.into(), (last - least) + 1, step], body).kind;
    next.splice(id, vec![stmt]).ok().map(|()| next)
}

/// `for (counter = last; counter >= least; counter -= step)`
struct Descent {
    counter: Var,
    last: Expr,
    least: Expr,
    step: Expr,
}

impl Descent {
    fn of(stmt: &Stmt) -> Option<Self> {
        let Kind::For { start, test: Some(test), step: Some(step), .. } = &stmt.kind else {
            return None;
        };
        let [Stmt { kind: Kind::Declare(counter, Some(last)), .. }] = &start[..] else {
            return None;
        };
        let is_counter = |it: &Expr| it.as_var() == Some(counter);
        let step = match step.parts() {
            (Op::Increment { by: -1, .. }, [own]) if is_counter(own) => Expr::int(1),
            (Op::Assign(Some("-")), [own, by]) if is_counter(own) => by.clone(),
            _ => return None,
        };
        let least = match test.parts() {
            (Op::Binary(">="), [own, least]) if is_counter(own) => least.clone(),
            (Op::Binary(">"), [own, below]) if is_counter(own) => below.clone() + 1,
            _ => return None,
        };
        // With an unsigned end, an empty range would turn into a very long one, or the other way round.
        let is_signed = |it: &Expr| it.ty.is_integer() && !it.ty.name.contains("unsigned");
        let is_plain = [last, &least, &step, &counter.into()].into_iter().all(is_signed);
        is_plain.then(|| Self { counter: counter.clone(), last: last.clone(), least, step })
    }
}

fn reversed(kernel: &Kernel, id: NodeId) -> Option<Kernel> {
    let mut stmt = kernel.statement(id).ok()?;
    let Descent { counter, last, least, .. } =
        Descent::of(&stmt).filter(|it| it.step.op == Op::Int(1))?;
    let bound = match last.parts() {
        (Op::Binary("-"), [length, one]) if one.op == Op::Int(1) => length.clone(),
        _ => last.clone() + 1,
    };
    stmt.kind = Stmt::counted(&counter, [least, bound, 1.into()], stmt.bodies()[0].clone()).kind;
    let mut next = kernel.clone();
    next.splice(id, vec![stmt.clone()]).ok()?;
    let study = Study::of(&next);
    let counted = study.counted(&stmt)?;
    let inside = study.footprint(&counted.body);
    (study.is_invariant(&counted.first, &inside) && !inside.has(Effects::OUTPUT)).then_some(())?;
    study.require_independent_turns(&counted).and_then(|()| study.folds(&counted)).ok()?;
    if let Some(assumption) = study.no_overlap() {
        next.assume(assumption);
    }
    Some(next)
}

/// ```text
/// for (i = 0; i < n; i++) {             for (i = 0; i < n; i++) {
///     *out++ = in[at];                      out[i] = in[at + i * pitch];
///     at += pitch;                      }
/// }
/// ```
pub(crate) fn index_by_counters(kernel: &mut Kernel) {
    for id in loops(kernel) {
        let mut next = kernel.clone();
        move_further_steps_into_body(&mut next, id);
        while let Some(closed) = close_one(&next, id) {
            (*kernel, next) = (closed.clone(), closed);
        }
    }
}

/// For a head such as `for (i = 0; i < n; i++, p += pitch)`.
fn move_further_steps_into_body(kernel: &mut Kernel, id: NodeId) -> Option<()> {
    let mut stmt = kernel.statement(id).ok()?;
    let Kind::For { step: Some(step), body, .. } = &mut stmt.kind else { return None };
    let mut steps: Vec<Expr> = step.chain(",").into_iter().cloned().collect();
    let first = steps.remove(0);
    let moved = first.args.first()?.as_var()?;
    let inside = Study::of(kernel).footprint(body);
    let is_bound_to_head =
        |var: &Var| var == moved || inside.declared.iter().any(|inner| inner.name == var.name);
    (!inside.continues && !steps.iter().any(|it| it.vars().any(is_bound_to_head))).then_some(())?;
    *step = first;
    body.extend(steps.into_iter().map(Stmt::eval));
    kernel.splice(id, vec![stmt]).ok()
}

/// The one place at which each turn moves a variable on.
struct Advance {
    var: Var,
    by: Expr,
    /// The position in the loop's body.
    at: usize,
    /// If it is the `p++` within a larger expression.
    within: Option<Expr>,
}

fn advance_of(study: &Study, counted: &Counted, var: &Var) -> Option<Advance> {
    let writes = |stmt: &&Stmt| study.footprint(stmt.alone()).written.contains(var);
    let [stmt] = Vec::from_iter(counted.body.iter().filter(writes))[..] else { return None };
    let at = counted.body.iter().position(|it| it.id == stmt.id)?;
    let (Kind::Eval(whole) | Kind::Declare(_, Some(whole))) = &stmt.kind else { return None };
    let is_var = |it: &Expr| it.as_var() == Some(var);
    let mentions = whole.vars().filter(|it| *it == var).count();
    let advance = |by: Expr, within| Some(Advance { var: var.clone(), by, at, within });
    match (whole.parts(), stmt.declared()) {
        _ if whole.nodes().iter().any(|it| it.is_sealed() && it.vars().any(|own| own == var)) => {
            None
        }
        ((Op::Increment { by, .. }, [own]), None) if is_var(own) => advance((*by).into(), None),
        ((Op::Assign(Some("+")), [own, by]), None) if is_var(own) => advance(by.clone(), None),
        ((Op::Assign(None), [own, sum]), None) if is_var(own) => match sum.parts() {
            (Op::Binary("+"), [again, by]) if is_var(again) => advance(by.clone(), None),
            _ => None,
        },
        _ if mentions == 1 => {
            let mut evaluated = Vec::new();
            always_evaluated(whole, &mut evaluated);
            evaluated.into_iter().find_map(|node| match node.parts() {
                (Op::Increment { by, is_postfix: true }, [own]) if is_var(own) => {
                    advance((*by).into(), Some(node.clone()))
                }
                _ => None,
            })
        }
        _ => None,
    }
}

fn close_one(kernel: &Kernel, id: NodeId) -> Option<Kernel> {
    let (study, mut stmt) = (Study::of(kernel), kernel.statement(id).ok()?);
    let counted = study.counted(&stmt).filter(|it| it.step.op == Op::Int(1))?;
    let (inside, whole) = (study.footprint(&counted.body), study.footprint(stmt.alone()));
    (!inside.jumps() && study.is_invariant(&counted.first, &whole)).then_some(())?;
    let is_even = |it: &Advance| {
        it.by.ty.is_integer()
            && study.is_invariant(&it.by, &whole)
            && !it.by.vars().any(|var| whole.declared.contains(var))
    };
    let Advance { var, by, at, within } = inside
        .carried()
        .filter(|var| var.space == Space::Register && (var.is_pointer() || var.ty.is_index()))
        .filter(|var| !super::tidy::is_addressed(&kernel.body, var))
        .find_map(|var| advance_of(&study, &counted, var).filter(is_even))?;

    let after = |turns: Expr| {
        // A pointer can move further than an `int` counts.
        let is_long = var.is_pointer() && !matches!(by.op, Op::Int(-1 | 1));
        let wide = Type::from_name("long long");
        let moved = if is_long { turns.cast("long long", &wide) } else { turns } * by.clone();
        let sum = Expr::from(&var) + moved;
        let keeps_type = var.is_pointer() || sum.ty.kind == var.ty.kind;
        if keeps_type { sum } else { sum.cast(&var.base_type(), &var.ty) }
    };
    let turn = Expr::from(&counted.counter) - counted.first.clone();
    let mut body = counted.body.clone();
    body[..at].substitute(&var, &after(turn.clone()));
    body[at + 1..].substitute(&var, &after(turn.clone() + 1));
    match within {
        Some(step) => body[at..=at].replace(&mut |it| (*it == step).then(|| after(turn.clone()))),
        None => drop(body.remove(at)),
    }
    body.replace(&mut |node| as_subscript(node, &var));
    *stmt.bodies_mut()[0] = body;

    let mut code = vec![stmt];
    if is_needed_afterwards(kernel, id, &var) {
        let last =
            Expr::from(&var).assign(None, after(counted.bound.clone() - counted.first.clone()));
        let runs = counted.test.with(&counted.counter, &counted.first);
        code.push(Stmt::when(runs, vec![Stmt::eval(last)]));
    }
    let mut next = kernel.clone();
    next.splice(id, code).ok().map(|()| next)
}

/// `p[i + j]` for `(p + i)[j]`, and `p[i]` for `*(p + i)`.
fn as_subscript(node: &Expr, pointer: &Var) -> Option<Expr> {
    let (Op::Index | Op::Deref, [moved, rest @ ..]) = node.parts() else { return None };
    let (Op::Binary("+"), [base, offset]) = moved.parts() else { return None };
    let index = rest.iter().fold(offset.clone(), |sum, it| sum + it.clone());
    (base.as_var() == Some(pointer) && !node.is_sealed()).then(|| base.clone().at(index))
}

fn is_needed_afterwards(kernel: &Kernel, id: NodeId, var: &Var) -> bool {
    kernel.around(id).is_none_or(|(before, after)| {
        after.mentions(var) || before.iter().all(|it| it.declared() != Some(var))
    })
}
