//! Drops the conversions that steps have added, where C++ makes them anyway.
//!
//! ```text
//! blockIdx.x * (unsigned)WIDTH + (size_t)0        blockIdx.x * WIDTH
//! ```

use warpsmith_extractor::syntax::TypeKind;

use crate::builtin::ir::{Body, Expr, Kernel, Op};

pub(super) fn drop_implied(kernel: &mut Kernel) {
    kernel.body.replace(&mut |node| Some(without_implied(node)).filter(|new| new != node));
}

fn without_implied(node: &Expr) -> Expr {
    let mut new = node.clone();
    if node.is_sealed() || matches!(node.op, Op::Opaque(_)) {
        return new;
    }
    new.args = node.args.iter().map(without_implied).collect();
    if let Op::Binary(operator @ ("+" | "-" | "*" | "/" | "%" | "<" | "<=")) = node.op {
        for (own, other) in [(1, 0), (0, 1)] {
            if is_implied(&new.args[own], &new.args[other]) {
                new.args[own] = new.args[own].args[0].clone();
            }
        }
        if operator == "+" && new.args[1].op == Op::Int(0) && new != *node {
            return new.simplified();
        }
    }
    new
}

/// Whether `cast` is new, and only gives a narrower integer the type of `other`.
fn is_implied(cast: &Expr, other: &Expr) -> bool {
    let (Op::Cast(_), [inner]) = cast.parts() else { return false };
    // A comparison of an `int` with an unsigned value gets a warning, unless it is a constant.
    let is_harmless = matches!(inner.ty.kind, TypeKind::Integer { is_signed: false, .. })
        || inner.nodes().iter().all(|it| matches!(it.op, Op::Int(_) | Op::Binary(_)));
    cast.is_generated()
        && is_harmless
        && matches!(cast.ty.kind, TypeKind::Integer { is_signed: false, bytes: 4.. })
        && inner.ty.is_integer()
        && inner.ty.bytes() <= cast.ty.bytes()
        && other.ty.kind == cast.ty.kind
}
