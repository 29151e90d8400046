//! Gives a loop with a running sum to a warp, which takes 32 turns at a time.
//!
//! ```text
//! for (k = 0; k < n; k++) {       for (first_k = 0; first_k < n; first_k += 32) {
//!     sum += x[k];                    k = first_k + threadIdx.x;
//!     y[k] = sum;                     running_sum = sum + prefix_sum(k < n ? x[k] : 0);
//! }                                   if (k < n) y[k] = running_sum;
//!                                     sum = __shfl_sync(0xffffffffu, running_sum, 31);
//!                                 }
//! ```

use super::spelled_type;
use crate::builtin::ir::{Body, Builtin, Effects, Expr, INT, Kernel, Kind, Op, Stmt, UNSIGNED};
use crate::builtin::study::{Counted, Study};

/// The turns must be independent as far as memory goes, and `threadIdx.x` must be the lane.
pub(super) fn scanned_by_warp(
    kernel: &mut Kernel,
    study: &Study,
    counted: &Counted,
) -> Option<Kind> {
    let inside = study.footprint(&counted.body);
    let [sum] = Vec::from_iter(inside.carried())[..] else { return None };
    let is_plain = sum.ty.is_number() && sum.ty.bytes() >= Some(4) && !inside.jumps();
    (is_plain && counted.step.op == Op::Int(1)).then_some(())?;
    let at =
        counted.body.iter().position(|it| study.footprint(it.alone()).written.contains(sum))?;
    let (before, [update, after @ ..]) = counted.body.split_at(at) else { return None };
    let Kind::Eval(update) = &update.kind else { return None };
    let term = match update.parts() {
        (Op::Assign(Some("+")), [_, term]) => term,
        (Op::Assign(None), [_, next]) => match next.parts() {
            (Op::Binary("+"), [own, term]) if own.as_var() == Some(sum) => term,
            _ => return None,
        },
        _ => return None,
    };
    // The term is worked out first, so nothing before it may store what it loads.
    let term = study.resolve(term, &|var| inside.declared.contains(var))?;
    let is_free = update.args[0].as_var() == Some(sum)
        && term.ty.kind == sum.ty.kind
        && term.vars().all(|var| var != sum)
        && study.is_repeatable(&term) | study.footprint(before).stores().next().is_none()
        && study.footprint_of(&term).stores().next().is_none()
        && !study.footprint(after).written.contains(sum);
    // Only among integers does a subtraction give back the sum before the term.
    (is_free && (sum.ty.is_integer() || !before.mentions(sum))).then_some(())?;

    let counter = &counted.counter;
    let name = kernel.local_name(&format!("first_{}", counter.name));
    let (first, own) = (counter.changed(|it| it.name = name), counter.changed(|_| {}));
    let spelled = format!("const {}", spelled_type(kernel, &sum.into()));
    let [own_term, running] = ["term".to_owned(), format!("running_{}", sum.name)]
        .map(|wish| kernel.local(&wish, &spelled, &sum.ty));
    let lane = Expr::builtin(Builtin::ThreadIdx, 0);
    let prefix = Expr::call(&helper(kernel), Effects::WARP, vec![(&own_term).into()], &sum.ty);
    let from_last = vec![Expr::literal("0xffffffffu", &UNSIGNED), (&running).into(), 31.into()];
    let from_last = Expr::call("__shfl_sync", Effects::WARP, from_last, &sum.ty);
    let (mut before, mut after) = (before.to_vec(), after.to_vec());
    before.substitute(sum, &Expr::from(&running).binary("-", &own_term));
    after.substitute(sum, &Expr::from(&running));
    let mut body = vec![
        Stmt::declare(&own, Expr::from(&first) + lane.cast("int", &INT)),
        Stmt::declare(&own_term, counted.test.clone().choose(term, 0.into())),
        Stmt::declare(&running, Expr::from(sum).binary("+", prefix)),
        Stmt::when(counted.test.clone(), [before, after].concat()),
        Stmt::eval(Expr::from(sum).assign(None, from_last)),
    ];
    body.substitute(counter, &Expr::from(&own));
    Some(
        Stmt::counted(&first, [counted.first.clone(), counted.bound.clone(), 32.into()], body).kind,
    )
}

fn helper(kernel: &mut Kernel) -> String {
    let [ty, value, offset, below] =
        ["T", "value", "offset", "below"].map(|it| kernel.helper_local(it));
    kernel.helper("warp_prefix_sum", |name| {
        format!(
            "// The sum over the lanes of a warp up to this one, whose number is threadIdx.x.\n\
             template <typename {ty}>\n\
             __device__ __forceinline__ {ty} {name}({ty} {value}) {{\n\
             \x20   for (int {offset} = 1; {offset} < 32; {offset} *= 2) {{\n\
             \x20       const {ty} {below} = __shfl_up_sync(0xffffffffu, {value}, {offset});\n\
             \x20       if (threadIdx.x >= {offset}) {value} += {below};\n\
             \x20   }}\n\
             \x20   return {value};\n\
             }}"
        )
    })
}
