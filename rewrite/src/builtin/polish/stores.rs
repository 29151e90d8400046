//! Drops the assignments that steps have left with no use.

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op, Space, Stmt};
use crate::builtin::primitives::tidy::remove_dead;
use crate::builtin::study::Study;

/// Such as a pointer's last value, which a step works out for the code after its loop.
pub(super) fn drop_unread(kernel: &mut Kernel) {
    let (study, old) = (Study::of(kernel), kernel.body.clone());
    let all = old.all();
    let is_unread = |&at: &usize| {
        let Kind::Eval(expr) = &all[at].kind else { return false };
        let (Op::Assign(_), [target, value]) = expr.parts() else { return false };
        let is_own = |it: &&Expr| {
            it.as_var().is_some_and(|var| var.space == Space::Register && !var.is_reference())
        };
        // A lambda may read it after its own place in the code.
        let is_address = |node: &&Expr| {
            matches!(node.op, Op::AddressOf | Op::Opaque(_)) && node.args.contains(target)
        };
        let reads = |stmt: &&Stmt| stmt.exprs().iter().any(|it| it.nodes().contains(&target));
        all[at].line == 0
            && is_own(&target)
            && study.is_repeatable(value)
            && !all[at + 1..].iter().any(reads)
            && !all.iter().any(|it| it.is_loop() && it.alone().find(all[at].id).is_some())
            && !old.nodes().iter().any(is_address)
            && !all.iter().any(|it| it.is_fixed_text() && it.alone().nodes().contains(&target))
    };
    let unread = Vec::from_iter((0..all.len()).filter(is_unread).map(|at| all[at].id));
    if !unread.is_empty() {
        kernel.edit_lists(|list| list.retain(|it| !unread.contains(&it.id)));
        remove_dead(kernel);
    }
}

/// ```text
/// y[i] = y_value;        y[i] = y_value / n;
/// y[i] /= n;
/// ```
pub(super) fn join_with_update(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for at in (1..list.len()).rev() {
            let [Stmt { kind: Kind::Eval(store), line: 0, .. }, Stmt { kind: Kind::Eval(update), .. }] = &list[at - 1..=at] else {
                continue;
            };
            let ((Op::Assign(None), [place, value]), (Op::Assign(Some(operator)), [same, operand])) =
                (store.parts(), update.parts())
            else {
                continue;
            };
            let is_plain = place == same
                && place.ty.is_number()
                && !place.ty.is_volatile
                && value.as_var().is_some_and(|it| it.ty.kind == place.ty.kind)
                && !update.is_sealed()
                && place.args.iter().chain([operand]).all(|it| it.ty.is_array() || study.is_repeatable(it))
                && place.as_var().is_none();
            if is_plain {
                let result = value.clone().binary(operator, operand.clone());
                list[at].kind = Kind::Eval(place.clone().assign(None, result));
                list.remove(at - 1);
            }
        }
    });
}
