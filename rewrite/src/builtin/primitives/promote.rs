//! Keeps an element in a register while a loop updates it.
//!
//! ```text
//! for (k = 0; k < n; k++) c[i] += x;      if (0 < n) {
//!                                             float sum = c[i];
//!                                             for (k = 0; k < n; k++) sum += x;
//!                                             c[i] = sum;
//!                                         }
//! ```

use super::spelled_type;
use super::stage::{always_evaluated, holds};
use crate::builtin::ir::{BOOL, Body, Effects, Expr, Kernel, Kind, NodeId, Op, Stmt};
use crate::builtin::study::Polynomial;
use crate::builtin::study::{Access, Mode, Study};

const MAX_ELEMENTS: usize = 12;

/// Gives the arrays whose elements it did so for.
pub(crate) fn promote(kernel: &mut Kernel) -> Vec<String> {
    let mut arrays = Vec::new();
    let mut guarded = Vec::new();
    for _ in 0..MAX_ELEMENTS {
        let (study, old) = (Study::of(kernel), kernel.clone());
        let mut loops = old.body.all().into_iter().filter(|it| it.is_loop());
        let Some((array, next)) = loops.find_map(|stmt| in_loop(&old, &study, stmt, &mut guarded))
        else {
            break;
        };
        *kernel = next;
        kernel.assumptions.extend(study.no_overlap().filter(|it| !old.assumptions.contains(it)));
        if !arrays.contains(&array) {
            arrays.push(array);
        }
    }
    arrays
}

/// `guarded` are the loops that are known to run at least once.
fn in_loop(
    kernel: &Kernel,
    study: &Study,
    stmt: &Stmt,
    guarded: &mut Vec<NodeId>,
) -> Option<(String, Kernel)> {
    let inside = study.footprint(stmt.alone());
    if inside.has(Effects::BARRIER | Effects::WARP | Effects::ORDERED) || inside.returns {
        return None;
    }
    inside.stores().find_map(|store| {
        let place = store.place.filter(|it| it.ty.bytes().is_some() && !it.ty.is_volatile)?;
        let outer = study.resolve(place, &|var| inside.declared.contains(var))?;
        let is_own =
            |it: &Access<'_>| it.place == Some(place) && !it.is_sealed && it.mode != Mode::Atomic;
        let mut near = inside.accesses.iter().filter(|it| it.root.may_overlap(&store.root));
        let is_addressed = |node: &&Expr| node.op == Op::AddressOf && node.args[0] == *place;
        let is_legal = study.has_fixed_address(&outer, &inside)
            && near.all(|it| {
                is_own(it) || it.place.is_some_and(|other| are_apart(study, place, other))
            })
            && !stmt.alone().nodes().iter().any(is_addressed);
        let mut next = kernel.clone();
        is_legal.then(|| {
            rewrite(&mut next, study, stmt, [place, &outer], store.root.name(), guarded)
        })??;
        Some((store.root.name().to_owned(), next))
    })
}

/// Other fields of one type, or elements a fixed distance apart.
fn are_apart(study: &Study, place: &Expr, other: &Expr) -> bool {
    if let ((Op::Member(own), [whole]), (Op::Member(field), [holder])) =
        (place.parts(), other.parts())
    {
        return whole == holder && own != field && !whole.ty.name.starts_with("union");
    }
    let Some((own, others)) = study.subscripts(place).zip(study.subscripts(other)) else {
        return false;
    };
    let differs =
        |(a, b): (_, &_)| Polynomial::plus(a, b, -1).as_constant().is_some_and(|it| it != 0);
    place.ty == other.ty && own.len() == others.len() && own.into_iter().zip(&others).any(differs)
}

fn rewrite(
    kernel: &mut Kernel,
    study: &Study,
    stmt: &Stmt,
    [place, outer]: [&Expr; 2],
    array: &str,
    guarded: &mut Vec<NodeId>,
) -> Option<()> {
    let spelled = spelled_type(kernel, outer);
    let held = kernel.local(&format!("{array}_value"), &spelled, &place.ty);
    let write_back = Stmt::eval(outer.clone().assign(None, (&held).into()));
    let mut new = stmt.clone();
    let counted = study.counted(stmt).filter(|it| is_always_stored(study, &it.body, place));
    let code = if let Some((store, since)) = store_before(kernel, study, stmt.id, outer) {
        std::slice::from_mut(&mut new)
            .replace(&mut |node| (node == place).then(|| Expr::from(&held)));
        match first_value(study, &store, &since, outer) {
            Some(value) => {
                let mut declaration = store.clone();
                declaration.kind = Kind::Declare(held, Some(value));
                kernel.splice(store.id, vec![declaration]).ok()?;
                vec![new, write_back]
            }
            None => vec![Stmt::declare(&held, outer.clone()), new, write_back],
        }
    } else if let Some(counted) = counted {
        std::slice::from_mut(&mut new)
            .replace(&mut |node| (node == place).then(|| Expr::from(&held)));
        let code = vec![Stmt::declare(&held, outer.clone()), new, write_back];
        let runs = counted.test.with(&counted.counter, &counted.first);
        let is_sure = guarded.contains(&stmt.id)
            || runs.vars().next().is_none()
                && study.recorded(&runs) == Some(1)
                && !runs.nodes().iter().any(|it| matches!(it.op, Op::Builtin(..)));
        study.is_repeatable(&counted.first).then_some(())?;
        guarded.push(stmt.id);
        if is_sure { code } else { vec![Stmt::when(runs, code)] }
    } else {
        // The element may not exist unless the loop gets to it.
        let is_held = kernel.local(&format!("holds_{array}"), "bool", &BOOL);
        let flag = |value: &str| Expr::literal(value, &BOOL);
        let fetch = || {
            let load = Stmt::when(
                Expr::from(&is_held).negated(),
                vec![Stmt::eval(Expr::from(&held).assign(None, outer.clone()))],
            );
            [load, Stmt::eval(Expr::from(&is_held).assign(None, flag("true")))]
        };
        let mut is_safe = !stmt.exprs().iter().any(|it| it.nodes().contains(&place));
        std::slice::from_mut(&mut new).edit_inner_lists(&mut |list| {
            let touches = |it: &Stmt| {
                it.exprs().iter().any(|expr| expr.nodes().contains(&place))
                    || it.fixed_parts().nodes().contains(&place)
            };
            let Some(first) = list.iter().position(touches) else { return };
            is_safe &= is_always_stored(study, &list[first..], place);
            list[first..].replace(&mut |node| (node == place).then(|| Expr::from(&held)));
            list.splice(first..first, fetch());
        });
        is_safe.then_some(())?;
        vec![
            Stmt::declare(&held, Expr::literal("{}", &place.ty)),
            Stmt::declare(&is_held, flag("false")),
            new,
            Stmt::when((&is_held).into(), vec![write_back]),
        ]
    };
    kernel.splice(stmt.id, code).ok()
}

/// The statement by which the thread has just set `place`, as in `sum[i] = 0;`, and those after it. The
/// thread may then store there again, whatever the loop does.
fn store_before(
    kernel: &Kernel,
    study: &Study,
    id: NodeId,
    place: &Expr,
) -> Option<(Stmt, Vec<Stmt>)> {
    let (before, _) = kernel.around(id)?;
    let sets = |stmt: &Stmt| matches!(&stmt.kind, Kind::Eval(it) if matches!(it.op, Op::Assign(_)) && holds(place, &it.args[0]));
    let at = before.iter().rposition(sets)?;
    let since = study.footprint(&before[at..]);
    let is_own = !since.has(Effects::BARRIER | Effects::WARP | Effects::ORDERED)
        && study.has_fixed_address(place, &since);
    is_own.then(|| (before[at].clone(), before[at + 1..].to_vec()))
}

/// What `store` puts in `place`, if that can go straight into the register: nothing `since` could see it.
fn first_value(study: &Study, store: &Stmt, since: &[Stmt], place: &Expr) -> Option<Expr> {
    let Kind::Eval(assignment) = &store.kind else { return None };
    let (roots, between) = (study.object(place), study.footprint(since));
    let is_seen =
        between.accesses.iter().any(|it| roots.iter().any(|own| own.may_overlap(&it.root)));
    let is_plain = assignment.args[0] == *place && place.ty.is_number() && !assignment.is_sealed();
    let value = match assignment.op {
        Op::Assign(Some(operator)) => place.clone().binary(operator, assignment.args[1].clone()),
        _ => assignment.args[1].clone(),
    };
    (is_plain && !is_seen && !between.jumps()).then_some(value)
}

fn is_always_stored(study: &Study, list: &[Stmt], place: &Expr) -> bool {
    let reached = list.iter().take_while(|it| !study.footprint(it.alone()).jumps());
    let mut evaluated = Vec::new();
    for stmt in reached {
        if let Kind::Eval(expr) = &stmt.kind {
            always_evaluated(expr, &mut evaluated);
        }
    }
    evaluated
        .iter()
        .any(|it| matches!(it.op, Op::Assign(_) | Op::Increment { .. }) && it.args[0] == *place)
}
