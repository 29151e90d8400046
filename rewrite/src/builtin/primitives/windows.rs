//! Unrolls a window's loops in full, so that the compiler sees which loads neighbouring outputs share.
//! Unasked, it unrolls only the innermost.

use super::jam::KEEP_ROLLED;
use crate::builtin::ir::{Body, Effects, Kernel, Op, Space, Stmt, Var};
use crate::builtin::study::Study;

/// Of the innermost body, for all of a thread's elements together.
const MOST_COPIES: i64 = 1200;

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
