//! When a team of threads may share the work of one.
//!
//! Each long loop must do nothing but fold terms into accumulators, and store elements that are an
//! iteration's own. The other steps run in every thread of the team, or in the first if they store.
//! A barrier goes wherever one thread could otherwise use memory that another changes.

use warpsmith_extractor::syntax::{Expression, Statement, StatementKind, VariableId};

use super::folds::{self, Fold, Held, Home};
use crate::builtin::Attempt;
use crate::builtin::analysis::{
    Access, Analysis, Array, CountedLoop, Frame, Polynomial, Reordered, declared_by, is_loop,
};

/// With fewer iterations, most of a team would idle.
pub(super) const MIN_TRIPS: i64 = 16;
/// Taken for a loop whose length depends on the thread or on data.
const UNKNOWN_TRIPS: i64 = 256;

pub(super) struct Plan<'a> {
    pub held: Vec<Held<'a>>,
    /// One for each of the frame's steps.
    pub stages: Vec<Stage<'a>>,
    pub assumptions: Vec<String>,
}

pub(super) enum Stage<'a> {
    Everyone,
    First,
    Split(Split<'a>),
}

/// A loop whose iterations the team deals out. Every thread runs what its step has around it.
pub(super) struct Split<'a> {
    pub counted: CountedLoop<'a>,
    pub trips: i64,
    pub is_length_guessed: bool,
    pub folds: Vec<Fold<'a>>,
    /// The accesses within the loop, but for those to accumulators and held elements.
    pub accesses: Vec<Access<'a>>,
}

impl<'a> Plan<'a> {
    pub(super) fn splits(&self) -> impl Iterator<Item = &Split<'a>> {
        self.stages.iter().filter_map(|stage| match stage {
            Stage::Split(split) => Some(split),
            _ => None,
        })
    }
}

pub(super) fn check<'a>(analysis: &Analysis<'a>, frame: &Frame<'a>) -> Attempt<Plan<'a>> {
    let steps = &frame.steps;
    let lengths: Vec<_> = steps.iter().map(|step| length(analysis, step)).collect();
    let long: Vec<_> = (0..steps.len()).filter(|&at| lengths[at] >= MIN_TRIPS).collect();
    let Some(&last) = long.last() else { decline!("no loop is long enough to share") };
    let mut plan = Plan {
        held: folds::held_elements(analysis, frame, &long),
        stages: Vec::new(),
        assumptions: Vec::new(),
    };
    let longest = lengths.iter().copied().max().unwrap_or_default();
    for (position, length) in lengths.iter().enumerate() {
        let stage =
            match long.contains(&position).then(|| split(analysis, frame, &mut plan, position)) {
                Some(Ok(split)) => Stage::Split(split),
                Some(Err(why)) if length.saturating_mul(MIN_TRIPS) > longest => {
                    return Err(why);
                }
                _ if position > last => Stage::First,
                _ => unsplit(analysis, frame, &plan, position)?,
            };
        plan.stages.push(stage);
    }
    require!(plan.splits().next().is_some(), "no loop is long enough to share");
    Ok(plan)
}

/// About how many iterations the innermost loops of `statement` take in all.
fn length<'a>(analysis: &Analysis<'a>, statement: &'a Statement) -> i64 {
    let within = statement.children().into_iter().map(|it| length(analysis, it)).max();
    if !is_loop(statement) {
        return within.unwrap_or(0);
    }
    let own = analysis.counted_loop(statement).map_or(UNKNOWN_TRIPS, |it| trips(analysis, &it));
    own.saturating_mul(within.unwrap_or(0).max(1))
}

fn trips<'a>(analysis: &Analysis<'a>, counted: &CountedLoop<'a>) -> i64 {
    known_trips(analysis, counted).unwrap_or(UNKNOWN_TRIPS)
}

fn known_trips<'a>(analysis: &Analysis<'a>, counted: &CountedLoop<'a>) -> Option<i64> {
    let most = || i64::try_from(analysis.loop_facts(counted)?.trip_count_max?).ok();
    // A bound that is loaded from memory has no maximum but that of its type.
    let plausible = || most().filter(|&most| most < i64::from(i32::MAX) / 2);
    analysis.trip_count(counted).or_else(plausible)
}

fn unsplit<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    plan: &Plan<'a>,
    position: usize,
) -> Attempt<Stage<'a>> {
    let step = frame.steps[position];
    let (held, stored): (Vec<_>, Vec<_>) = (analysis.accesses(step).into_iter())
        .filter(|access| access.is_write)
        .partition(|access| is_held(&plan.held, access.place));
    if stored.is_empty() {
        return Ok(Stage::Everyone);
    }
    let mut changed = analysis.changed_by(step).into_iter().chain(declared_by(step));
    require!(
        held.is_empty()
            && !changed.any(|id| analysis.is_live_into(id, &frame.steps[position + 1..])),
        "line {} both stores and sets a value that the loop needs",
        analysis.line(step)
    );
    Ok(Stage::First)
}

/// Of the loops that are nested in the step, takes the innermost long one that walks memory in
/// order, or else the longest.
fn split<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    plan: &mut Plan<'a>,
    position: usize,
) -> Attempt<Split<'a>> {
    let step = frame.steps[position];
    let mut loops = Vec::new();
    for statement in only_path(step).into_iter().filter(|it| is_loop(it)) {
        let Some(counted) = analysis.counted_loop(statement) else { break };
        loops.push(counted);
    }
    let rank = |counted: &CountedLoop<'a>| {
        let accesses = analysis.accesses(counted.body);
        let walks =
            accesses.iter().any(|it| frame.is_contiguous(analysis, it.place, counted.counter));
        let trips = trips(analysis, counted);
        std::cmp::Reverse((walks && trips >= MIN_TRIPS, trips))
    };
    loops.sort_by_key(rank);
    let mut refusal = None;
    for counted in loops {
        match split_at(analysis, frame, plan, position, counted) {
            Ok(split) => return Ok(split),
            Err(why) => refusal = refusal.or(Some(why)),
        }
    }
    Err(refusal.unwrap_or_else(|| {
        format!(
            "the loop on line {} does not count up by one to a fixed limit",
            analysis.line(step)
        )
    }))
}

/// `statement`, and those within it, as long as each holds all the loops of the one before.
fn only_path(statement: &Statement) -> Vec<&Statement> {
    let mut holders = statement.children();
    holders.retain(|child| child.statements().into_iter().any(is_loop));
    let has_two_ways = matches!(statement.kind, StatementKind::If { otherwise: Some(_), .. });
    match holders[..] {
        [only] if !has_two_ways => [vec![statement], only_path(only)].concat(),
        _ => vec![statement],
    }
}

fn split_at<'a>(
    analysis: &Analysis<'a>,
    frame: &Frame<'a>,
    plan: &mut Plan<'a>,
    position: usize,
    counted: CountedLoop<'a>,
) -> Attempt<Split<'a>> {
    let (step, line) = (frame.steps[position], analysis.line(counted.statement));
    let (trips, counter) = (trips(analysis, &counted), counted.counter);
    require!(trips >= MIN_TRIPS, "the loop on line {line} is too short to share");
    require!(
        analysis.is_only_a_counter(counter),
        "{} is used outside its loop",
        analysis.kernel[counter].name
    );
    require!(analysis.runs_to_its_end(&counted), "the loop on line {line} has an early exit");
    let folds = folds::folds(analysis, frame, &plan.held, position, counted.body)?;
    let mut accesses = analysis.accesses(step);
    accesses
        .retain(|access| !is_held(&plan.held, access.place) && !is_folded(&folds, access.place));
    for fold in &folds {
        if let Home::Memory(place) = fold.home {
            let array = analysis.array(place)?;
            require!(
                accesses.iter().all(|it| analysis.array(it.place).is_ok_and(|it| it != array)),
                "the loop on line {line} also uses other elements of {}, which it writes",
                analysis.array_name(&array)
            );
        }
    }
    if !std::ptr::eq(step, counted.statement) {
        require_same_surroundings(analysis, step, &counted, &folds, &accesses)?;
    }
    let reordered =
        Reordered { counted: &counted, region: step, accesses: &accesses, mirror: None };
    plan.assumptions.extend(analysis.require_own_elements(&reordered)?);
    let is_length_guessed = known_trips(analysis, &counted).is_none();
    Ok(Split { counted, trips, is_length_guessed, folds, accesses })
}

/// What `step` has around the loop must go the same way in every thread, and store nothing.
fn require_same_surroundings<'a>(
    analysis: &Analysis<'a>,
    step: &'a Statement,
    counted: &CountedLoop<'a>,
    folds: &[Fold<'a>],
    accesses: &[Access<'a>],
) -> Attempt<()> {
    let inside = counted.statement.span;
    let is_local = |&id: &VariableId| {
        let mentions = &analysis.usage(id).mentions;
        folds.iter().any(|fold| matches!(fold.home, Home::Variable(own) if own == id))
            || (mentions.iter().all(|&at| inside.contains(at) || !step.span.contains(at))
                && !analysis.is_live_into(id, &[counted.body]))
            || id == counted.counter
    };
    let mut outside = accesses.iter().filter(|it| !counted.body.span.contains(it.place.span));
    let keeps_owners = accesses.iter().all(|access| !access.is_write)
        || analysis.is_steady(&analysis.terms(counted.lower), step);
    require!(
        analysis.changed_by(counted.statement).iter().all(is_local)
            && outside.all(|access| analysis.is_input(access.place))
            && keeps_owners,
        "the code around the loop on line {} uses its results",
        analysis.line(counted.statement)
    );
    Ok(())
}

fn is_held(held: &[Held<'_>], place: &Expression) -> bool {
    held.iter().flat_map(|it| &it.occurrences).any(|it| std::ptr::eq(*it, place))
}

fn is_folded(folds: &[Fold<'_>], place: &Expression) -> bool {
    folds.iter().flat_map(|it| &it.uses).any(|it| std::ptr::eq(*it, place))
}

/// The memory that the team has used since its last barrier.
#[derive(Default)]
pub(super) struct Unordered(Vec<PendingAccess>);

struct PendingAccess {
    array: Array,
    is_write: bool,
    by: Threads,
}

#[derive(PartialEq)]
enum Threads {
    Anyone,
    First,
    /// Iteration `n` of a split loop uses `start + n * step`, so loops that agree in both give each
    /// element to the same thread.
    Owner {
        start: Polynomial,
        step: Polynomial,
    },
}

impl Unordered {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Notes the accesses of a stage, and returns whether a barrier has to come before them.
    pub(super) fn add<'a>(
        &mut self,
        analysis: &Analysis<'a>,
        plan: &Plan<'a>,
        stage: &Stage<'a>,
        accesses: &[Access<'a>],
    ) -> Attempt<bool> {
        let mut touches = Vec::new();
        for access in accesses.iter().filter(|it| !is_held(&plan.held, it.place)) {
            let by = match stage {
                Stage::Everyone => Threads::Anyone,
                Stage::First => Threads::First,
                Stage::Split(split) => {
                    owner(analysis, &split.counted, access).unwrap_or(Threads::Anyone)
                }
            };
            touches.push(PendingAccess {
                array: analysis.array(access.place)?,
                is_write: access.is_write,
                by,
            });
        }
        let conflicts = |new: &PendingAccess| {
            let mut shared = self.0.iter().filter(|old| old.array == new.array);
            shared.any(|old| {
                (old.is_write || new.is_write) && (old.by != new.by || new.by == Threads::Anyone)
            })
        };
        let needs_barrier = touches.iter().any(conflicts);
        if needs_barrier {
            self.clear();
        }
        self.0.extend(touches);
        Ok(needs_barrier)
    }
}

fn owner<'a>(
    analysis: &Analysis<'a>,
    counted: &CountedLoop<'a>,
    access: &Access<'a>,
) -> Option<Threads> {
    let address = analysis.location(access.place)?;
    let (step, _) = address.split(counted.counter)?;
    let start = address.with(counted.counter, &analysis.terms(counted.lower))?;
    let is_fixed = analysis.is_computable(access.place, &[counted.counter])
        && analysis.is_computable(counted.lower, &[])
        && !start.reads_output();
    (is_fixed && !step.is_zero()).then_some(Threads::Owner { start, step })
}
