//! What a thread is sure to do.

use warpsmith_extractor::syntax::{Expression, ExpressionKind as Kind, Statement, StatementKind};

use super::is_loop;

/// Whether every way through `statement` evaluates one of `wanted`. Nothing may jump out of it.
pub(crate) fn always_evaluates(statement: &Statement, wanted: &[&Expression]) -> bool {
    let in_own = statement.own_expressions().into_iter().any(|it| evaluates(it, wanted));
    let mut in_children = statement.children().into_iter().map(|it| always_evaluates(it, wanted));
    match &statement.kind {
        _ if is_loop(statement) => false,
        StatementKind::If { otherwise, .. } => {
            in_own || (otherwise.is_some() && in_children.all(|always| always))
        }
        _ => in_own || in_children.any(|always| always),
    }
}

fn evaluates(node: &Expression, wanted: &[&Expression]) -> bool {
    let inner = |operand| evaluates(operand, wanted);
    wanted.iter().any(|it| std::ptr::eq(*it, node))
        || match node.parts() {
            (Kind::Conditional, [test, a, b]) => inner(test) || (inner(a) && inner(b)),
            (Kind::Binary("&&" | "||"), [first, _]) => inner(first),
            (_, operands) => operands.iter().any(inner),
        }
}
