//! Multiplies by a reciprocal where one divisor serves many divisions. The compiler then divides once.
//!
//! ```text
//! for (k …) y[k] = x[k] / sum;        for (k …) y[k] = x[k] * (1.0f / sum);
//! ```

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::{Type, TypeKind};

use super::spelled_type;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::study::{Study, listed};

/// These have no jump, and no edge to their domain, for an argument's last bit to cross.
const SMOOTH: [&str; 13] = [
    "exp",
    "exp2",
    "tanh",
    "erf",
    "sin",
    "cos",
    "fabs",
    "fma",
    "fmin",
    "fmax",
    "min",
    "max",
    "atomicAdd",
];

/// Gives the divisors.
pub(crate) fn multiply_by_reciprocals(kernel: &mut Kernel) -> Attempt<Vec<String>> {
    let (study, old) = (Study::of(kernel), kernel.clone());
    let mut divisions: Vec<&Expr> = old.body.nodes();
    divisions.retain(|node| is_float_division(&old, node));
    let is_reused = |division: &&Expr| {
        let divisor = &division.args[1];
        let is_fixed_in = |stmt: &Stmt| {
            stmt.is_loop()
                && stmt.alone().nodes().contains(division)
                && study.is_invariant(divisor, &study.footprint(stmt.alone()))
        };
        let is_fixed =
            study.is_repeatable(divisor) && !divisor.vars().any(|it| study.is_changed(it));
        is_fixed && divisions.iter().filter(|it| it.args[1] == *divisor).count() > 2
            || old.body.all().into_iter().any(is_fixed_in)
    };
    let mut chosen: Vec<&Expr> = divisions.iter().copied().filter(is_reused).collect();
    require!(!chosen.is_empty(), "no float divisor is used again and again");
    chosen.retain(|division| !may_decide_something(&old.body, division));
    require!(!chosen.is_empty(), "a quotient's last bit may decide a test, an integer or a root");

    let mut divisors: Vec<String> = Vec::new();
    // An outer division holds an inner one, so it goes first.
    for division in chosen {
        kernel.body.replace(&mut |node| {
            (node == division && !node.is_sealed()).then(|| {
                divisors.push(division.args[1].to_string());
                as_product(node)
            })
        });
    }
    require!(!divisors.is_empty(), "a macro holds the divisions");
    let divisors = Vec::from_iter(BTreeSet::from_iter(divisors));
    kernel.assume(format!(
        "the reciprocal of {} neither overflows nor underflows",
        listed(&divisors)
    ));
    Ok(divisors)
}

fn is_float_division(kernel: &Kernel, node: &Expr) -> bool {
    let (Op::Binary("/") | Op::Assign(Some("/")), [dividend, divisor]) = node.parts() else {
        return false;
    };
    let is_wider = is_float(&divisor.ty) && divisor.ty.bytes() > node.ty.bytes();
    // Another instantiation may divide integers, or doubles.
    let has_one_type = !kernel.setting.has_type_parameters()
        || [dividend, divisor].iter().all(|it| spelled_type(kernel, it) == node.ty.name);
    let number = |it: &Expr| it.to_string().trim_end_matches(['f', 'F']).parse::<f64>().ok();
    let is_power_of_two = number(divisor).is_some_and(|it| it.log2().fract() == 0.0);
    is_float(&node.ty)
        && divisor.ty.is_number()
        && has_one_type
        && !is_wider
        && !is_power_of_two
        && number(dividend) != Some(1.0)
}

fn is_float(ty: &Type) -> bool {
    matches!(ty.kind, TypeKind::Float { bytes: 4 | 8 })
}

fn as_product(division: &Expr) -> Expr {
    let (ty, [dividend, divisor]) = (&division.ty, [0, 1].map(|at| division.args[at].clone()));
    let one = Expr::literal(if ty.bytes() == Some(4) { "1.0f" } else { "1.0" }, ty);
    let reciprocal = Expr::new(Op::Binary("/"), vec![one, divisor], ty);
    let op = if division.op == Op::Binary("/") { Op::Binary("*") } else { Op::Assign(Some("*")) };
    Expr::new(op, vec![dividend, reciprocal], ty)
}

/// Whether the quotient reaches anything but float arithmetic. `49 * (1.0 / 49)` is less than 1, which
/// matters to a comparison, a conversion or `acos`.
fn may_decide_something(body: &[Stmt], division: &Expr) -> bool {
    let mut holders: BTreeSet<&Var> = BTreeSet::new();
    let carries = |holders: &BTreeSet<&Var>, expr: &Expr| {
        expr.nodes()
            .into_iter()
            .any(|it| it == division || it.as_var().is_some_and(|var| holders.contains(var)))
    };
    let mut known = usize::MAX;
    while std::mem::replace(&mut known, holders.len()) != holders.len() {
        for stmt in body.all() {
            let is_carried = stmt.exprs().into_iter().any(|it| carries(&holders, it));
            holders.extend(stmt.declared().filter(|_| is_carried));
        }
        for node in body.nodes().into_iter().filter(|it| matches!(it.op, Op::Assign(_))) {
            holders.extend(variable_of(&node.args[0]).filter(|_| carries(&holders, node)));
        }
    }
    let is_sharp_statement = |stmt: &Stmt| {
        let is_smooth = match &stmt.kind {
            Kind::Declare(var, _) | Kind::Reduce { total: var, .. } => is_float(&var.ty),
            kind => matches!(kind, Kind::Eval(_)),
        };
        !is_smooth && stmt.exprs().into_iter().any(|it| carries(&holders, it))
    };
    let is_sharp = |node: &Expr| {
        let deciding = match node.parts() {
            (Op::Index, [_, index]) => std::slice::from_ref(index),
            (Op::Conditional, [test, ..]) => std::slice::from_ref(test),
            (Op::Member(_) | Op::Deref | Op::AddressOf, _) => &[],
            (
                Op::Binary("+" | "-" | "*" | "/") | Op::Unary("-") | Op::Cast(_) | Op::Assign(_),
                _,
            ) if is_float(&node.ty) => &[],
            (Op::Call(name, _), _) if is_smooth_function(name) => &[],
            (_, operands) => operands,
        };
        deciding.iter().any(|it| carries(&holders, it))
    };
    body.all().into_iter().any(is_sharp_statement) || body.nodes().into_iter().any(is_sharp)
}

/// The variable or array of which `place` is a part.
fn variable_of(place: &Expr) -> Option<&Var> {
    place.as_var().or_else(|| variable_of(place.args.first()?))
}

fn is_smooth_function(name: &str) -> bool {
    let name = name.trim_start_matches("__");
    SMOOTH.iter().any(|known| name == *known || name.strip_suffix('f') == Some(known))
}
