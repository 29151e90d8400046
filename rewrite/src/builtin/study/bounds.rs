//! How large an integer can be, by its type and by the masks and shifts that made it.

use warpsmith_extractor::syntax::TypeKind;

use super::Study;
use crate::builtin::ir::{Expr, Op};

/// Larger bounds could wrap around in an `int`.
const LARGEST_COMPUTED: i64 = 1 << 31;

/// `expr` lies from 0 to below this, whatever the data.
pub(crate) fn index_bound(study: &Study, expr: &Expr) -> Option<i64> {
    let TypeKind::Integer { bytes, is_signed } = expr.ty.kind else { return None };
    let values = 1_i64 << (8 * bytes - u32::from(is_signed)).min(62);
    let bound = |operand: &Expr| index_bound(study, operand);
    let of_parts = || match expr.parts() {
        (Op::Int(value @ 0..), _) => value.checked_add(1),
        (Op::Var(var), _) if study.is_changed(var) => None,
        (Op::Var(var), _) => bound(study.initial(var)?),
        (Op::Cast(_), [inner]) => bound(inner),
        (Op::Binary("&"), [a, b]) => bound(a).into_iter().chain(bound(b)).min(),
        (Op::Binary("|" | "^"), [a, b]) => {
            Some((bound(a)?.max(bound(b)?) as u64).next_power_of_two() as i64)
        }
        (Op::Binary("+"), [a, b]) => bound(a)?.checked_add(bound(b)? - 1),
        (Op::Binary("*"), [a, b]) => (bound(a)? - 1).checked_mul(bound(b)? - 1)?.checked_add(1),
        (Op::Binary("%"), [a, b]) => bound(a).and(bound(b)).map(|most| (most - 1).max(1)),
        (Op::Binary(">>"), [a, Expr { op: Op::Int(shift @ 0..32), .. }]) => {
            Some(((bound(a)? - 1) >> shift) + 1)
        }
        (Op::Conditional, [_, yes, no]) => Some(bound(yes)?.max(bound(no)?)),
        _ => None,
    };
    let by_type = (!is_signed && bytes <= 4).then_some(values);
    of_parts().filter(|&it| it <= values.min(LARGEST_COMPUTED)).or(by_type)
}
