//! When a block may fetch a loop's operands for all its threads.
//!
//! Each output still sees the same values in the same order. What has to be shown is that every
//! element fetched is one that the original reads, that nothing writes it, and that all threads of
//! a block reach the barriers together.

use warpsmith_extractor::syntax::{Expression, ExpressionKind as Kind, Span};

use super::operands::{Operand, Search};
use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, Combine, Frame, Index, Nest, Triangle, is_loop, sequence,
};

/// A shorter loop does not pay for the barriers.
const MIN_TRIPS: i64 = 4;

pub(super) struct Tiling<'a> {
    pub nest: Nest<'a>,
    /// For `x` and `y`.
    pub indices: [Index<'a>; 2],
    /// The part of the guard that compares the two.
    pub triangle: Option<Triangle<'a>>,
    pub operands: Vec<Operand<'a>>,
    /// Iterations in which every operand is zero change nothing, so the last tile can be padded.
    pub ignores_zeros: bool,
    /// A thread beyond the guard can run the loop body without touching memory that it should not.
    pub is_harmless: bool,
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<Tiling<'a>> {
    Nest::find(analysis, frame, |nest| {
        let counted = nest.counted;
        let line = analysis.line(counted.statement);
        require!(
            frame.indices.len() >= 2,
            "the threads have one index, so they form no rows and columns"
        );
        require!(
            !counted.body.statements().into_iter().any(is_loop),
            "the loop on line {line} holds another loop"
        );
        require!(
            analysis.trip_count(&counted).is_none_or(|trips| trips >= MIN_TRIPS),
            "the loop on line {line} is too short"
        );
        let Some((indices, operands)) = choose_indices(analysis, frame, &nest) else {
            decline!(
                "the loop on line {line} does not read one unchanging array by row \
                 and another by column"
            );
        };
        let is_block_wide = |value| {
            let used = frame.indices_in(analysis, value);
            analysis.is_fixed(value, &[])
                && indices.iter().all(|index| !used.contains(&index.variable))
        };
        require!(
            is_block_wide(counted.lower) && is_block_wide(counted.limit.bound),
            "the bounds of the loop on line {line} differ between threads"
        );
        let triangle = Triangle::find(analysis, &frame.conditions, indices.map(|it| it.variable));
        let mut conditions =
            frame.conditions.iter().filter(|it| !triangle.is_some_and(|own| own.is(it)));
        require!(
            conditions.all(|condition| is_block_wide(condition.test)),
            "the guard is more than an upper limit on each index"
        );
        let offsets = analysis.kernel.variable_ids().filter_map(|id| analysis.usage(id).adjustment);
        require!(
            offsets.into_iter().all(|it| is_block_wide(it.value)),
            "each thread moves a pointer parameter"
        );
        require_idle_without_trips(analysis, frame, &nest)?;

        let is_staged = |access: &Access| {
            let staged = operands.iter().flat_map(|operand| &operand.occurrences);
            let held = nest.cells.iter().flat_map(|cell| &cell.occurrences);
            staged
                .chain(held)
                .flat_map(|it| it.nodes())
                .any(|node| std::ptr::eq(node, access.place))
        };
        let is_harmless =
            analysis.accesses(counted.body).iter().filter(|it| !is_staged(it)).all(|access| {
                let used = frame.indices_in(analysis, access.place);
                !access.is_conditional
                    && analysis.is_computable(access.place, &[counted.counter])
                    && indices.iter().all(|index| !used.contains(&index.variable))
            });
        let ignores_zeros = ignores_zeros(analysis, &nest, &operands);
        Ok(Tiling { nest, indices, triangle, operands, ignores_zeros, is_harmless })
    })
}

/// The two indices with operands of their own, the one that walks the output first.
fn choose_indices<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    nest: &Nest<'a>,
) -> Option<([Index<'a>; 2], Vec<Operand<'a>>)> {
    let mut stores = analysis.accesses(&analysis.kernel.body);
    stores.retain(|access| access.is_write);
    let pairs = frame.indices.iter().flat_map(|&x| frame.indices.iter().map(move |&y| [x, y]));
    let choices = pairs.filter(|[x, y]| x.variable != y.variable).filter_map(|pair| {
        let indices = pair.map(|index| index.variable);
        let operands = Search { analysis, frame, counted: nest.counted, indices }.operands();
        (0..2).all(|axis| operands.iter().any(|it| it.axis == axis)).then_some((pair, operands))
    });
    choices.min_by_key(|([x, _], _)| {
        let scattered =
            stores.iter().filter(|it| !frame.is_contiguous(analysis, it.place, x.variable));
        (scattered.count(), x.axis)
    })
}

/// A cell that only the loop touches must stay untouched if the loop does not run. The block then
/// returns at once, so there must be nothing else to do.
fn require_idle_without_trips<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    nest: &Nest<'a>,
) -> Attempt<()> {
    let inside: Span = nest.counted.statement.span;
    let mut outside = frame
        .steps
        .iter()
        .filter(|step| step.span != inside)
        .flat_map(|step| analysis.accesses(step));
    require!(
        nest.cells.iter().all(|cell| cell.needs_trips.is_empty())
            || !outside.any(|access| access.is_write),
        "some of the kernel's stores depend on whether the loop runs, and some do not"
    );
    Ok(())
}

fn ignores_zeros<'a>(analysis: &Analysis<'a>, nest: &Nest<'a>, operands: &[Operand<'a>]) -> bool {
    let body = nest.counted.body;
    let vanishes = |value| vanishes(analysis, body.span, operands, value);
    sequence(body).into_iter().all(|step| match analysis.update(step) {
        Some(update) => {
            update.combine == Combine::Add
                && !update.terms.is_empty()
                && update.terms.into_iter().all(vanishes)
        }
        None => {
            let defined = analysis.kernel.variable_ids().filter_map(|id| {
                Some((
                    id,
                    analysis.usage(id).definition.filter(|it| std::ptr::eq(it.statement, step))?,
                ))
            });
            let count = step.own_expressions().len();
            step.children().is_empty()
                && defined
                    .filter(|(id, it)| nest.loop_definitions.contains(id) || vanishes(it.value))
                    .count()
                    == count
        }
    })
}

/// Whether `value` is exactly zero when all operands are. A factor that is not might be infinite.
fn vanishes<'a>(
    analysis: &Analysis<'a>,
    body: Span,
    operands: &[Operand<'a>],
    value: &'a Expression,
) -> bool {
    let inner = |part| vanishes(analysis, body, operands, part);
    if operands.iter().flat_map(|operand| &operand.occurrences).any(|&it| std::ptr::eq(it, value)) {
        return true;
    }
    match value.parts() {
        (Kind::Binary("+" | "-" | "*") | Kind::Unary("-") | Kind::Cast, parts) => {
            parts.iter().all(inner)
        }
        (Kind::Call { name, .. }, [argument]) => {
            ["abs", "fabs", "fabsf", "__half2float", "__bfloat162float"].contains(&&**name)
                && inner(argument)
        }
        (Kind::Variable(id), _) => analysis.usage(*id).definition.is_some_and(|it| {
            body.contains(it.statement.span)
                && it.value.span.end <= value.span.start
                && inner(it.value)
        }),
        _ => false,
    }
}
