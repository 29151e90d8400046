//! Puts the loops over a window in the form in which the compiler sees which loads neighbouring outputs share.

use super::counters::loops;
use super::jam::KEEP_ROLLED;
use crate::builtin::ir::{BOOL, Body, Effects, Expr, INT, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::{Counted, Study};

/// Of the innermost body, for all of a thread's elements together.
const MOST_COPIES: i64 = 1200;

/// ```text
/// for (j = y - 3; j <= y + 3; j++) …      for (j_offset = -3; j_offset <= 3; j_offset++) { j = y + j_offset; … }
/// ```
///
/// Threads with other `indices` can then go through the loop together.
pub(crate) fn count_from_centres(kernel: &mut Kernel, indices: &[&Var]) {
    for id in loops(kernel) {
        let study = Study::of(kernel);
        let Ok(mut stmt) = kernel.statement(id) else { continue };
        let Some(counted) = study.counted(&stmt) else { continue };
        let Some((centre, [first, end])) = around_centre(&study, &counted, indices) else {
            continue;
        };
        let offset = kernel.local(&format!("{}_offset", counted.counter.name), "int", &INT);
        let own = Stmt::declare(&counted.counter, Expr::from(&centre) + &offset);
        let body = [vec![own], counted.body].concat();
        stmt.kind = Stmt::counted(&offset, [first, end.clone(), counted.step], body).kind;
        if let Kind::For { test, .. } = &mut stmt.kind {
            *test = Some(Expr::new(counted.test.op, vec![(&offset).into(), end], &BOOL));
        }
        let _ = kernel.splice(id, vec![stmt]);
    }
}

/// The thread's own variable that both ends of the loop lie at fixed distances from, and those distances.
fn around_centre(study: &Study, counted: &Counted, indices: &[&Var]) -> Option<(Var, [Expr; 2])> {
    let (Op::Binary("<" | "<="), [_, end]) = counted.test.parts() else { return None };
    let is_threads_own = |expr: &Expr| {
        let mut vars = study.sources(expr).into_iter().filter_map(Expr::as_var);
        vars.any(|it| indices.contains(&it) || study.is_changed(it))
    };
    let centre =
        counted.first.vars().find(|it| is_threads_own(&(*it).into()) && !study.is_changed(it))?;
    let distance = |end: &Expr| {
        let distance = match end.parts() {
            _ if end.as_var() == Some(centre) => Expr::int(0),
            (Op::Binary("+"), [own, by]) if own.as_var() == Some(centre) => by.clone(),
            (Op::Binary("-"), [own, by]) if own.as_var() == Some(centre) => {
                Expr::new(Op::Unary("-"), vec![by.clone()], &by.ty)
            }
            _ => return None,
        };
        (end.ty == *INT && !end.is_sealed() && !is_threads_own(&distance)).then_some(distance)
    };
    let hides_counter =
        counted.body.iter().filter_map(Stmt::declared).any(|it| it.name == counted.counter.name);
    (counted.counter.ty.kind == INT.kind && !hides_counter).then_some(())?;
    Some((centre.clone(), [distance(&counted.first)?, distance(end)?]))
}

/// Unasked, the compiler unrolls only the innermost loop in full.
pub(crate) fn unroll_windows(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    let fixed = Vec::from_iter(kernel.fixed.iter().map(|(parameter, _)| parameter.clone()));
    mark(&study, &fixed, &mut kernel.body);
}

fn mark(study: &Study, fixed: &[Var], list: &mut [Stmt]) {
    for stmt in list.iter_mut().filter(|it| !it.above.iter().any(|line| line == KEEP_ROLLED)) {
        let inside = study.footprint(stmt.alone());
        let is_window = stmt.is_loop()
            && stmt.line > 0
            && stmt.alone().all()[1..].iter().any(|it| it.is_loop())
            && !inside.has(Effects::BARRIER)
            && !inside.accesses.is_empty()
            && copies(study, fixed, stmt.alone()).is_some_and(|it| it <= MOST_COPIES);
        if is_window {
            unroll(stmt);
            stmt.bodies_mut()[0].edit_inner_lists(&mut |list| list.iter_mut().for_each(unroll));
            stmt.bodies_mut()[0].iter_mut().for_each(unroll);
        } else {
            stmt.bodies_mut().into_iter().for_each(|body| mark(study, fixed, body));
        }
    }
}

fn unroll(stmt: &mut Stmt) {
    if stmt.is_loop() && !stmt.above.iter().any(|line| line.contains("unroll")) {
        stmt.above.push("#pragma unroll".to_owned());
    }
}

/// `None` unless constants give every loop's length.
fn copies(study: &Study, fixed: &[Var], list: &[Stmt]) -> Option<i64> {
    list.iter().try_fold(1, |most, stmt| {
        let mut inner = stmt.bodies().into_iter();
        let inner = inner.try_fold(1, |most, body| Some(copies(study, fixed, body)?.max(most)))?;
        if !stmt.is_loop() {
            return Some(inner.max(most));
        }
        let counted = study.counted(stmt)?;
        let ends = [&counted.first, &counted.bound, &counted.step];
        let is_constant =
            ends.into_iter().flat_map(|it| study.sources(it)).all(|it| match it.as_var() {
                Some(var) => {
                    matches!(var.space, Space::Constant | Space::Tunable | Space::Register)
                        || fixed.contains(var)
                }
                None => !matches!(it.op, Op::Builtin(..)),
            });
        let trips = study.trips(&counted, &study.typical()).filter(|_| is_constant)?;
        Some(inner.checked_mul(trips)?.max(most))
    })
}
