//! Clears an array of sums where it is declared.
//!
//! ```text
//! float sum[ITEMS];                   float sum[ITEMS] = {};
//! for (item …) sum[item] = 0;
//! ```

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::Study;

pub(super) fn declare_with(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for at in (0..list.len()).rev() {
            let Some(counted) = study.counted(&list[at]).filter(|_| list[at].line == 0) else {
                continue;
            };
            let declarations = list[..at].iter().rev().take_while(|it| it.declared().is_some());
            let first = at - declarations.count();
            let mut body = counted.body;
            for declaration in &mut list[first..at] {
                let Kind::Declare(array, value @ None) = &mut declaration.kind else { continue };
                // Nothing before it in the loop may have used the array.
                let Some(own) = body.iter().position(|it| it.alone().mentions(array)) else {
                    continue;
                };
                if clears(&body[own], array, &counted.counter) && array.space == Space::Register {
                    *value = Some(Expr::literal("{}", &array.ty));
                    let comments = body.remove(own).above.into_iter().filter(|it| !it.is_empty());
                    declaration.above.extend(comments);
                }
            }
            *list[at].bodies_mut()[0] = body;
            if list[at].bodies()[0].is_empty() {
                list.remove(at);
            }
        }
    });
}

fn clears(stmt: &Stmt, array: &Var, counter: &Var) -> bool {
    let Kind::Eval(expr) = &stmt.kind else { return false };
    let (Op::Assign(None), [target, value]) = expr.parts() else { return false };
    target.ty.is_number()
        && *target == Expr::from(array).at(counter)
        && value.is_zero()
        && stmt.beside.is_empty()
}
