//! Joins the loops that each load one array's elements ahead of their use, and drops those that gain nothing.
//!
//! ```text
//! float xs[ITEMS];                      float xs[ITEMS];
//! for (item …) xs[item] = x[…];         float ys[ITEMS];
//! float ys[ITEMS];                      for (item …) { xs[item] = x[…]; ys[item] = y[…]; }
//! for (item …) ys[item] = y[…];
//! ```

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::primitives::stage::loads_early_unaided;
use crate::builtin::study::{Counted, Study};

pub(super) fn join(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        let mut at = 0;
        while let Some([first, declaration, second]) = list.get(at..at + 3) {
            at += 1;
            let (Some(own), Some(next)) = (loads(&study, first), loads(&study, second)) else {
                continue;
            };
            let is_new =
                declaration.line == 0 && matches!(declaration.kind, Kind::Declare(_, None));
            let is_independent = [(&own, &next), (&next, &own)].iter().all(|(one, other)| {
                !study.footprint(&one.body).written.iter().any(|array| other.body.mentions(array))
            });
            if is_new && is_independent && own.bound == next.bound {
                let mut body = next.body;
                body.substitute(&next.counter, &Expr::from(&own.counter));
                list[at - 1].bodies_mut()[0].extend(body);
                list.remove(at + 1);
                list.swap(at - 1, at);
            }
        }
    });
}

pub(super) fn leave_to_compiler(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for at in (1..list.len()).rev() {
            let is_bare = |it: &&Stmt| matches!(it.kind, Kind::Declare(_, None));
            let user = at + 1 + list.iter().skip(at + 1).take_while(is_bare).count();
            let Some((arrays, body)) =
                list.get(user..).and_then(|it| with_own_loads(&study, &list[at], it))
            else {
                continue;
            };
            let is_gone = |it: &Stmt| it.declared().is_some_and(|var| arrays.contains(var));
            if list[..at].iter().filter(|it| is_gone(it)).count() == arrays.len() {
                *list[user].bodies_mut()[0] = body;
                list.remove(at);
                list.retain(|it| !is_gone(it));
            }
        }
    });
}

/// The arrays that the loop `first` loads, and the body of the loop that starts `later` without them.
fn with_own_loads(study: &Study, first: &Stmt, later: &[Stmt]) -> Option<(Vec<Var>, Vec<Stmt>)> {
    let (second, rest) = later.split_first()?;
    let (ahead, user) = (loads(study, first)?, study.counted(second)?);
    let inside = study.footprint(&user.body);
    let is_alike = second.line == 0 && user.bound == ahead.bound && user.first.is_zero();
    (loads_early_unaided(study, &user.body) && is_alike).then_some(())?;

    let (mut arrays, mut body) = (Vec::new(), user.body.clone());
    for load in &ahead.body {
        let (Op::Assign(None), [element, place]) = load.exprs()[0].parts() else { return None };
        let array = element.args.first()?.as_var()?;
        let [element, place] =
            [element, place].map(|it| it.clone().with(&ahead.counter, &(&user.counter).into()));
        let uses = body.nodes().into_iter().filter(|it| **it == element).count();
        let is_hidden = |var: &Var| {
            inside.written.contains(var) || inside.declared.iter().any(|it| it.name == var.name)
        };
        body.replace(&mut |node| (*node == element).then(|| place.clone()));
        let is_done = uses == 1 && !body.mentions(array) && !rest.mentions(array);
        (is_done && !inside.written.contains(array) && !place.vars().any(is_hidden))
            .then_some(())?;
        arrays.push(array.clone());
    }
    (!arrays.iter().any(|it| body.mentions(it))).then_some((arrays, body))
}

/// The loop, if it is new and only copies from memory into the thread's own arrays.
fn loads(study: &Study, stmt: &Stmt) -> Option<Counted> {
    let counted =
        study.counted(stmt).filter(|it| it.first.is_zero() && it.step.op == Op::Int(1))?;
    let inside = study.footprint(&counted.body);
    let only_loads = inside.stores().next().is_none()
        && inside.effects.is_empty()
        && inside.written.iter().all(|var| var.ty.is_array())
        && counted.body.iter().all(|it| it.line == 0 && matches!(it.kind, Kind::Eval(_)));
    (stmt.line == 0 && only_loads).then_some(counted)
}
