//! When one thread may do the work of several neighbours, and move their elements as vectors.

use warpsmith_extractor::syntax::Expression;

use super::streams::{Search, Streams};
use crate::builtin::Attempt;
use crate::builtin::analysis::{Analysis, Frame, Index, Trend, is_loop};

/// With fewer elements, launching is all that the kernel costs.
const MIN_ELEMENTS: i64 = 1 << 14;
/// A row has to fill a sector or two with vectors.
const MIN_VECTORS_IN_ROW: i64 = 4;

pub(super) struct Vectorization<'a> {
    /// The index that runs along memory.
    pub index: Index<'a>,
    pub streams: Streams<'a>,
    /// The guard holds for a whole vector if it does with these mentions of the index at the
    /// vector's first value, and the others at its last.
    pub at_first: Vec<&'a Expression>,
    pub at_last: Vec<&'a Expression>,
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<Vectorization<'a>> {
    let search =
        |index: &Index| Search { analysis, frame, steps: &frame.steps, index: index.variable };
    let accesses: Vec<_> = frame.steps.iter().flat_map(|step| analysis.accesses(step)).collect();
    let Some(index) = frame.streaming_index(analysis) else {
        decline!("no index walks memory element by element");
    };
    let (search, name) = (search(&index), &analysis.kernel[index.variable].name);
    let is_own =
        |place| analysis.depends_on(place, index.variable) || !analysis.is_computable(place, &[]);
    for statement in frame.steps.iter().flat_map(|step| step.statements()).filter(|it| is_loop(it))
    {
        require!(
            analysis.accesses(statement).is_empty(),
            "most of the traffic is in the loop on line {}",
            analysis.line(statement)
        );
    }
    let streams = search.streams()?;
    require!(
        !streams.vectors.is_empty(),
        "no array is accessed by every thread, along {name}, in rows that are aligned in the recorded launch"
    );
    // A scalar access now strides by a vector, which only a gather does not mind.
    let is_gather = |place: &'a Expression| {
        !place.operands.iter().all(|operand| analysis.is_fixed(operand, &[]))
    };
    let strided: Vec<_> =
        streams.scalars.iter().filter(|it| is_own(it.place) && !is_gather(it.place)).collect();
    let is_across = |place| {
        frame.indices.iter().any(|other| {
            other.variable != index.variable && frame.is_contiguous(analysis, place, other.variable)
        })
    };
    if let Some(access) = strided
        .iter()
        .find(|it| it.is_write || is_across(it.place) || strided.len() * 3 > accesses.len())
    {
        decline!(
            "{} would stay a scalar access, and no longer be coalesced",
            analysis.kernel.text(access.place.span)
        );
    }
    require!(
        frame.element_count(analysis) >= MIN_ELEMENTS,
        "the launch is too small to gain from it"
    );
    require!(
        analysis.active_count(&index) >= MIN_VECTORS_IN_ROW * streams.width,
        "{name} takes too few values"
    );
    frame.require_fixed_pointers(analysis, index.variable)?;

    let (mut at_first, mut at_last) = (Vec::new(), Vec::new());
    for &condition in &frame.conditions {
        let mentions = analysis.mentions_of(condition.test, index.variable);
        match (analysis.trend(condition, index.variable), mentions) {
            (Trend::Indifferent, _) => {}
            (Trend::Begins, Some(mentions)) => at_first.extend(mentions),
            (Trend::Ends, Some(mentions)) => at_last.extend(mentions),
            _ => decline!("the guard may leave gaps in the values of {name}"),
        }
    }
    Ok(Vectorization { index, streams, at_first, at_last })
}
