//! The kernel as it would read with the loop's counter as one more index.
//!
//! Only the tree changes, so the new kernel's text still comes from the author's.

use warpsmith_extractor::LaunchValues;
use warpsmith_extractor::syntax::{
    Builtin, Expression, ExpressionKind as Kind, ForLoop, Kernel, Statement, StatementKind,
};

use super::legality::ParallelLoop;
use crate::builtin::analysis::{Analysis, Limit, is_zero};

pub(super) fn with_counter_as_index<'a>(
    analysis: &Analysis<'a>,
    plan: &ParallelLoop<'a>,
) -> (Kernel, LaunchValues) {
    let (mut kernel, mut launch) = (analysis.kernel.clone(), analysis.launch.clone());
    launch.grid[plan.axis] = plan.count;
    rewrite(&mut kernel.body, plan);
    (kernel, launch)
}

fn rewrite(statement: &mut Statement, plan: &ParallelLoop<'_>) {
    let is_loop = statement.span == plan.counted.statement.span;
    match &mut statement.kind {
        StatementKind::For(parts) if is_loop => {
            if let Some(steps) = as_guarded_steps(parts, plan) {
                statement.kind = StatementKind::Block(steps);
            }
        }
        StatementKind::Block(steps) => {
            steps.retain(|step| plan.dropped.iter().all(|it| it.span != step.span));
            steps.iter_mut().for_each(|step| rewrite(step, plan));
        }
        StatementKind::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).for_each(|branch| rewrite(branch, plan));
        }
        _ => {}
    }
}

/// `counter = blockIdx.y; if (counter < limit && counter >= start) body`
fn as_guarded_steps(parts: &ForLoop, plan: &ParallelLoop<'_>) -> Option<Vec<Statement>> {
    let (counted, test) = (&plan.counted, parts.condition.as_ref()?);
    let counter = test.operands.iter().find(|it| it.as_variable() == Some(counted.counter))?;
    let node = |kind, operands| Expression {
        kind,
        operands,
        parenthesized: None,
        is_exact: false,
        ..test.clone()
    };
    let compare = |operator, with: &Expression| {
        node(Kind::Binary(operator), vec![counter.clone(), with.clone()])
    };
    let below =
        |limit: Limit<'_>| compare(if limit.is_inclusive { "<=" } else { "<" }, limit.bound);
    let tests = (plan.widest.into_iter().chain([counted.limit]).map(below))
        .chain((!is_zero(counted.lower)).then(|| compare(">=", counted.lower)));
    let condition = tests.reduce(|left, right| node(Kind::Binary("&&"), vec![left, right]))?;

    let mut start = Statement { is_exact: true, ..parts.start.clone()? };
    let value = match &mut start.kind {
        StatementKind::Declaration(declared) => declared.first_mut()?.1.as_mut()?,
        StatementKind::Expression(assignment) => assignment.operands.last_mut()?,
        _ => return None,
    };
    let position = node(Kind::Builtin(Builtin::BlockIdx, plan.axis), Vec::new());
    *value = Expression { ty: counter.ty.clone(), span: value.span, ..position };

    let mut then = Box::new(parts.body.clone());
    end_thread_at_continue(&mut then);
    let kind = StatementKind::If { condition, then, otherwise: None };
    Some(vec![start, Statement { kind, span: counted.statement.span, is_exact: true }])
}

fn end_thread_at_continue(statement: &mut Statement) {
    match &mut statement.kind {
        StatementKind::Continue => statement.kind = StatementKind::Return,
        StatementKind::Block(steps) => steps.iter_mut().for_each(end_thread_at_continue),
        StatementKind::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).for_each(|branch| end_thread_at_continue(branch));
        }
        _ => {}
    }
}
