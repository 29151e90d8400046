//! Joins the loops that each load one array's elements ahead of their use.
//!
//! ```text
//! float xs[ITEMS];                      float xs[ITEMS];
//! for (item …) xs[item] = x[…];         float ys[ITEMS];
//! float ys[ITEMS];                      for (item …) { xs[item] = x[…]; ys[item] = y[…]; }
//! for (item …) ys[item] = y[…];
//! ```

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op, Stmt};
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
