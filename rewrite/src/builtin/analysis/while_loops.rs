//! Reads `int k = 0; while (k < n) { ...; k++; }` as the `for` loop that it is.

use std::mem;

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, ForLoop, Statement, StatementKind, VariableId,
};

use super::{assignment, may_jump_out};

/// Changes the tree within `statement`. The start of such a loop then lies outside the loop's span.
pub(crate) fn read_while_as_for(statement: &mut Statement) {
    match &mut statement.kind {
        StatementKind::Block(steps) => {
            while let Some((start, position)) =
                (0..steps.len()).find_map(|at| Some((start_of(steps, at)?, at)))
            {
                let start = steps.remove(start);
                convert(&mut steps[position - 1], start);
            }
            steps.iter_mut().for_each(read_while_as_for);
        }
        StatementKind::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).for_each(|branch| read_while_as_for(branch));
        }
        StatementKind::For(parts) => read_while_as_for(&mut parts.body),
        StatementKind::While { body, .. } => read_while_as_for(body),
        _ => {}
    }
}

/// The step that declares a counter with a literal, if only the loop at `position` uses that
/// counter.
fn start_of(steps: &[Statement], position: usize) -> Option<usize> {
    let StatementKind::While { condition, body } = &steps[position].kind else { return None };
    let StatementKind::Block(inside) = &body.kind else { return None };
    let [_, .., Statement { kind: StatementKind::Expression(step), .. }] = &inside[..] else {
        return None;
    };
    let counter = stepped_variable(step)?;
    let is_counter = |node: &&Expression| node.as_variable() == Some(counter);
    let mut others = steps.iter().enumerate().filter(|(at, _)| *at != position);
    let is_do_while = condition.span.start > body.span.start;
    if is_do_while
        || may_jump_out(body)
        || others.any(|(_, other)| other.expressions().iter().any(is_counter))
    {
        return None;
    }
    steps[..position].iter().position(|step| {
        assignment(step)
            .is_some_and(|(id, value)| id == counter && matches!(value.kind, Kind::Integer { .. }))
    })
}

fn stepped_variable(step: &Expression) -> Option<VariableId> {
    match step.parts() {
        (Kind::Increment(_) | Kind::Assign(_), [target, rest @ ..]) => {
            let counter = target.as_variable()?;
            // A `for` loop's step cannot see what the body declares.
            let mut named =
                rest.iter().flat_map(Expression::nodes).filter_map(Expression::as_variable);
            named.all(|id| id == counter).then_some(counter)
        }
        _ => None,
    }
}

fn convert(statement: &mut Statement, start: Statement) {
    if let StatementKind::While { condition, mut body } =
        mem::replace(&mut statement.kind, StatementKind::Break)
        && let StatementKind::Block(inside) = &mut body.kind
        && let Some(Statement { kind: StatementKind::Expression(step), span, .. }) = inside.pop()
    {
        body.span.end = span.start;
        let parts = ForLoop {
            start: Some(start),
            condition: Some(condition),
            step: Some(step),
            body: *body,
        };
        statement.kind = StatementKind::For(Box::new(parts));
    }
}
