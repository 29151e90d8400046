//! When a loop may move inside the loops that it holds, and when that pays.
//!
//! Two iterations that use one element have to stay in order. They do unless the later one, by the
//! loop that moves, is the earlier one by the others.

use std::collections::BTreeSet;

use warpsmith_extractor::facts::Direction;
use warpsmith_extractor::syntax::{Expression, Statement, StatementKind, VariableId};

use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, Combine, CountedLoop, Polynomial, assignment, declared_by, may_jump_out,
    sequence,
};

/// A shorter loop is unrolled anyway, so its place makes no difference.
const MIN_TRIPS: i64 = 4;
/// A store goes to L2 every time, while most loads along a row stay in L1.
const STORE_WEIGHT: i64 = 4;

pub(super) struct Exchange<'a> {
    /// Outermost first. The first becomes the innermost.
    pub loops: Vec<CountedLoop<'a>>,
    /// The statements between their heads, which move into the innermost body.
    pub between: Vec<&'a Statement>,
    pub assumptions: Vec<String>,
}

pub(super) fn check<'a>(analysis: &Analysis<'a>) -> Attempt<Exchange<'a>> {
    let mut nests: Vec<_> = (analysis.kernel.body.statements().into_iter())
        .filter_map(|statement| nest_at(analysis, statement))
        .collect();
    require!(!nests.is_empty(), "no counted loop holds just another");
    let costs = |nest: &Exchange<'a>| {
        let accesses = analysis.accesses(nest.loops[0].body);
        [nest.loops[0], nest.innermost()].map(|it| cost(analysis, &accesses, it.counter))
    };
    nests.retain(|nest| {
        let [new, old] = costs(nest);
        new * 4 < old * 3 && analysis.trip_count(&nest.loops[0]).is_none_or(|it| it >= MIN_TRIPS)
    });
    nests.sort_by_key(|nest| costs(nest)[0] - costs(nest)[1]);
    let mut refusal = None;
    for mut nest in nests {
        match require_legal(analysis, &mut nest) {
            Ok(()) => return Ok(nest),
            Err(why) => refusal = refusal.or(Some(why)),
        }
    }
    Err(refusal.unwrap_or_else(|| "the innermost loops already walk memory best".to_owned()))
}

impl<'a> Exchange<'a> {
    fn innermost(&self) -> CountedLoop<'a> {
        self.loops[self.loops.len() - 1]
    }
}

/// The loops from `statement` inwards, as long as each only sets variables and then runs the next.
fn nest_at<'a>(analysis: &Analysis<'a>, statement: &'a Statement) -> Option<Exchange<'a>> {
    let loops = vec![analysis.counted_loop(statement)?];
    let mut nest = Exchange { loops, between: Vec::new(), assumptions: Vec::new() };
    let only_sets = |step: &&Statement| {
        matches!(step.kind, StatementKind::Declaration(_)) || assignment(step).is_some()
    };
    while let [before @ .., last] = &sequence(nest.innermost().body)[..]
        && before.iter().all(only_sets)
        && let Some(inner) = analysis.counted_loop(last)
    {
        nest.between.extend(before);
        nest.loops.push(inner);
    }
    (nest.loops.len() > 1).then_some(nest)
}

/// About how much memory an iteration moves, if `counter` is the innermost.
fn cost<'a>(analysis: &Analysis<'a>, accesses: &[Access<'a>], counter: VariableId) -> i64 {
    let each = |access: &Access<'a>| {
        let stride = analysis.location(access.place).and_then(|it| it.stride(counter));
        let across_lanes = analysis.access_facts(access.place).and_then(|it| it.thread_strides[0]);
        let sectors = match (stride, across_lanes) {
            (Some(0), _) => 0,
            (Some(-1 | 1), _) | (_, Some(-1 | 1)) => 1,
            (_, Some(0)) => 2,
            _ => 8,
        };
        sectors * if access.is_write { STORE_WEIGHT } else { 1 }
    };
    accesses.iter().map(each).sum()
}

fn require_legal<'a>(analysis: &Analysis<'a>, nest: &mut Exchange<'a>) -> Attempt<()> {
    let (kernel, whole) = (analysis.kernel, nest.loops[0].statement);
    let (line, innermost) = (analysis.line(whole), nest.innermost());
    analysis.require_no_side_effects(whole)?;
    require!(
        analysis.runs_to_its_end(&innermost) && !may_jump_out(whole),
        "the loops on line {line} have an early exit"
    );
    for counted in &nest.loops {
        let name = &kernel[counted.counter].name;
        require!(analysis.is_only_a_counter(counted.counter), "{name} is used outside its loop");
        require!(
            [counted.lower, counted.limit.bound].iter().all(|it| analysis.is_invariant(it, whole)),
            "the bounds of the {name} loop change within the loop on line {line}"
        );
    }
    // Heads and declarations move between scopes, where a name must keep its meaning.
    let declared: Vec<_> = whole.statements().into_iter().flat_map(declared_by).collect();
    let mut names = BTreeSet::new();
    for id in kernel.variable_ids() {
        if declared.contains(&id) || analysis.is_mentioned_in(id, whole.span) {
            require!(
                names.insert(&kernel[id].name),
                "two variables are called {}",
                kernel[id].name
            );
        }
    }
    for step in &nest.between {
        require!(
            is_repeatable(analysis, nest, step),
            "line {} cannot be repeated in the innermost loop",
            analysis.line(step)
        );
    }
    let mut rounded = require_own_variables(analysis, nest)?;
    rounded |= require_kept_order(analysis, nest)?;
    if rounded {
        nest.assumptions.push(format!(
            "the terms of the {} loop may be added in another order, which changes rounding",
            kernel[innermost.counter].name
        ));
    }
    Ok(())
}

/// Whether a statement between two heads gives the same values if it runs in every iteration.
fn is_repeatable<'a>(analysis: &Analysis<'a>, nest: &Exchange<'a>, step: &'a Statement) -> bool {
    let mut later = nest.loops.iter().map(|it| it.statement);
    let Some(next) = later.find(|it| it.span.start >= step.span.end) else { return false };
    let (set, values) = match assignment(step) {
        Some((id, value)) => (vec![id], vec![value]),
        None => (declared_by(step), step.own_expressions()),
    };
    // A counter's bare declaration would end up below its loop's head.
    set.iter().all(|&id| !analysis.is_written_in(id, next.span))
        && values.iter().all(|value| analysis.is_invariant(value, next))
}

/// No variable but an accumulator may carry a value on. Returns whether one rounds.
fn require_own_variables<'a>(analysis: &Analysis<'a>, nest: &Exchange<'a>) -> Attempt<bool> {
    let (outer, body) = (nest.loops[0], nest.innermost().body);
    let steps = [&nest.between[..], &[body]].concat();
    let mut rounded = false;
    for id in analysis.changed_by(outer.statement) {
        let stays_within =
            analysis.usage(id).mentions.iter().all(|&at| outer.statement.span.contains(at));
        if nest.loops.iter().any(|it| it.counter == id)
            || (!analysis.is_live_into(id, &steps)
                && (stays_within || analysis.is_only_a_counter(id)))
        {
            continue;
        }
        let mut uses = outer.statement.expressions();
        uses.retain(|node| node.as_variable() == Some(id));
        rounded |= rounds(analysis.combine(body, &uses, &analysis.kernel[id].name)?, uses[0]);
    }
    Ok(rounded)
}

/// Returns whether an element that all iterations accumulate into rounds.
fn require_kept_order<'a>(analysis: &Analysis<'a>, nest: &mut Exchange<'a>) -> Attempt<bool> {
    let (whole, body) = (nest.loops[0].statement, nest.innermost().body);
    let (line, accesses) = (analysis.line(whole), analysis.accesses(whole));
    let counters: Vec<_> = nest.loops.iter().map(|it| it.counter).collect();
    let mut rounded = false;
    for store in accesses.iter().filter(|access| access.is_write) {
        let array = analysis.array(store.place)?;
        let name = analysis.array_name(&array);
        let mut uses: Vec<_> = accesses.iter().map(|access| access.place).collect();
        uses.retain(|place| analysis.array(place).is_ok_and(|it| it == array));
        let Some((steps, rest)) = linear(analysis, whole, &counters, store.place) else {
            decline!("the loops on line {line} store to {name} in an order that is not known");
        };
        let keeps_order = |&other: &&'a Expression| {
            let found = linear(analysis, whole, &counters, other).filter(|(own, _)| *own == steps);
            let signs = found.and_then(|(_, own)| directions(&steps, &own.plus(-1, &rest)));
            signs.is_some_and(|signs| !may_reverse(&signs))
        };
        if !uses.iter().all(keeps_order) {
            let is_one_element =
                uses.iter().all(|it| analysis.key(it) == analysis.key(store.place));
            let combine = analysis.combine(body, &uses, &name).ok().filter(|_| is_one_element);
            let Some(combine) = combine else {
                decline!("the loops on line {line} would use an element of {name} out of order");
            };
            rounded |= rounds(combine, store.place);
        } else if steps.iter().filter(|step| !step.is_zero()).count() > 1
            || steps.iter().any(|step| !step.is_zero() && !step.is_never_zero())
        {
            nest.assumptions.push(format!(
                "the rows of {name} do not overlap, and no subscript runs into the next"
            ));
        }
    }
    let Some(recorded) = analysis.recorded_directions(&nest.loops, |it| !it.reduction) else {
        decline!("the dependences of the loops on line {line} are not known");
    };
    require!(
        !recorded.into_iter().any(may_reverse),
        "the loops on line {line} would reverse a dependence"
    );
    Ok(rounded)
}

fn rounds(combine: Combine<'_>, accumulator: &Expression) -> bool {
    combine == Combine::Add && !accumulator.ty.is_integer()
}

/// The step of an address along each counter, and the rest, if none of them changes in `region`.
fn linear<'a>(
    analysis: &Analysis<'a>,
    region: &Statement,
    counters: &[VariableId],
    place: &'a Expression,
) -> Option<(Vec<Polynomial>, Polynomial)> {
    let (mut steps, mut rest) = (Vec::new(), analysis.location(place)?);
    for &counter in counters {
        let step;
        (step, rest) = rest.split(counter)?;
        steps.push(step);
    }
    let is_steady = steps.iter().chain([&rest]).all(|part| analysis.is_steady(part, region));
    is_steady.then_some((steps, rest))
}

/// Along each counter, which way lie two iterations that meet in addresses `gap` apart.
///
/// The steps are taken for an array's dimensions, which they cannot be if two share a term.
fn directions(steps: &[Polynomial], gap: &Polynomial) -> Option<Vec<Direction>> {
    let (mut signs, mut left) = (Vec::new(), gap.clone());
    for (at, step) in steps.iter().enumerate() {
        if step.is_zero() {
            signs.push(Direction::Any);
            continue;
        }
        if steps[..at].iter().any(|other| other.shares_a_term_with(step)) {
            return None;
        }
        let times = left.quotient(step)?;
        left = left.plus(-times, step);
        signs.push(match times {
            0 => Direction::Zero,
            1.. => Direction::Positive,
            _ => Direction::Negative,
        });
    }
    left.is_zero().then_some(signs)
}

/// Whether the first loop can put two iterations in one order, and the others in the opposite.
fn may_reverse(directions: &[Direction]) -> bool {
    let allows = |direction: Direction, sign: i8| match direction {
        Direction::Any => true,
        Direction::Zero => sign == 0,
        Direction::Positive => sign > 0,
        Direction::Negative => sign < 0,
        Direction::NonNegative => sign >= 0,
        Direction::NonPositive => sign <= 0,
    };
    let [first, others @ ..] = directions else { return false };
    [-1, 1].into_iter().any(|sign| {
        let decides =
            |at: usize| allows(others[at], -sign) && others[..at].iter().all(|&it| allows(it, 0));
        allows(*first, sign) && (0..others.len()).any(decides)
    })
}
