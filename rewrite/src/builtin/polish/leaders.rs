//! Takes the first thread's work out of the loop over each thread's elements.
//!
//! ```text
//! for (item …) {                                  if (threadIdx.x == 0) …
//!     thread = threadIdx.x + item * THREADS;
//!     if (thread == 0) …
//! }
//! ```

use crate::builtin::ir::{Body, Builtin, Expr, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::study::Study;

pub(super) fn unloop(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for stmt in list.iter_mut().filter(|it| it.line == 0) {
            if let Some(alone) = first_turn_alone(&study, stmt) {
                *stmt = alone;
            }
        }
    });
}

fn first_turn_alone(study: &Study, stmt: &Stmt) -> Option<Stmt> {
    let counted =
        study.counted(stmt).filter(|it| it.first.is_zero() && it.step.op == Op::Int(1))?;
    let (last, declarations) = counted.body.split_last()?;
    let Kind::If { test, otherwise, .. } = &last.kind else { return None };
    let (Op::Binary("=="), [thread, zero]) = test.parts() else { return None };
    let names: Vec<&Var> = declarations.iter().map(Stmt::declared).collect::<Option<_>>()?;

    let (position, own) = (study.polynomial(thread), Expr::builtin(Builtin::ThreadIdx, 0));
    let counter = Expr::from(&counted.counter);
    let slopes = [study.slope(&position, &own)?, study.slope(&position, &counter)?];
    let terms = [own, counter].map(|it| study.polynomial(&it));
    let is_their_sum = position == slopes[0].times(&terms[0]).plus(&slopes[1].times(&terms[1]), 1);
    let is_positive = |slope| study.sum_value(slope, &Default::default()) > Some(0);
    let is_first_turn = is_their_sum && slopes.iter().all(is_positive) && zero.is_zero();
    let runs = study.recorded(&counted.bound) > Some(0);
    (is_first_turn && runs && otherwise.is_empty() && !study.footprint(last.alone()).jumps())
        .then_some(())?;

    let mut alone = vec![last.clone()];
    for var in names.iter().rev() {
        let value = study.resolve(&(*var).into(), &|it| names.contains(&it))?;
        alone.substitute(var, &value.with(&counted.counter, &0.into()).simplified());
    }
    alone.substitute(&counted.counter, &0.into());
    let mut alone = alone.pop()?;
    if let Kind::If { test, .. } = &mut alone.kind {
        *test = Expr::builtin(Builtin::ThreadIdx, 0).binary("==", 0);
    }
    Some(alone)
}
