//! Runs a candidate on one case, and compares it with the original.

use warpsmith_emulator::{Coverage, Fault, FaultKind, Options, Schedule};

use crate::case::{Build, stopped};
use crate::oracle::{CHEAP_INSTRUCTIONS, Case, Original, has_race};
use crate::plan::LaunchPlan;
use crate::profile::{block_count, corner_and_spread_blocks, is_thinned};
use crate::{Reason, ReasonKind};

/// A candidate may take this many times the original's instructions before it counts as endless.
pub(crate) const PATIENCE: u64 = 50;

/// What a candidate's run showed, whether or not it agreed.
#[derive(Default)]
pub(crate) struct Emulated {
    pub(crate) difference: Option<Difference>,
    /// Whether it keeps a race of the original's.
    pub(crate) races: bool,
    pub(crate) warp_instructions: u64,
    pub(crate) coverage: Coverage,
    /// The buffers that the original passes between its launches, and the candidate leaves alone.
    pub(crate) dropped: Vec<String>,
}

pub(crate) struct Difference {
    pub(crate) reason: Reason,
    pub(crate) cause: Cause,
    /// Whether one kernel gives NaN or an infinity where the other does not.
    pub(crate) is_not_finite: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Fault,
    /// With the least tolerance that would accept them.
    Results(f64),
    /// Rounding alone changes the original's results as much.
    Rounding,
    OverBudget,
    /// The emulator lacks something, or the original's result is in doubt.
    Unknown,
}

pub(crate) fn emulate(
    original: &Original<'_>,
    build: &Build,
    (case, plan): (&Case, &LaunchPlan),
    is_covered: bool,
) -> Emulated {
    let mut emulated = Emulated::default();
    emulated.difference = run(original, build, (case, plan), is_covered, &mut emulated).err();
    emulated
}

impl From<Reason> for Difference {
    fn from(reason: Reason) -> Self {
        let cause =
            if reason.kind == ReasonKind::Unsupported { Cause::Unknown } else { Cause::Fault };
        Self { reason, cause, is_not_finite: false }
    }
}

fn run(
    original: &Original<'_>,
    build: &Build,
    (case, plan): (&Case, &LaunchPlan),
    is_covered: bool,
    emulated: &mut Emulated,
) -> Result<(), Difference> {
    let (reference, call) = (&case.reference, plan.first());
    let share = reference.warp_instructions / block_count(&call.launch).max(1);
    let sample_size = (CHEAP_INSTRUCTIONS / 4 / share.max(1)).clamp(4, 1024);
    let blocks = (!reference.is_whole).then(|| corner_and_spread_blocks(&call.launch, sample_size));
    let ran =
        blocks.as_ref().map_or(reference.warp_instructions, |blocks| share * blocks.len() as u64);
    let patience = ran.saturating_mul(PATIENCE).saturating_add(5 * CHEAP_INSTRUCTIONS);
    let limit = patience.min(original.limit.saturating_mul(8));
    let kernel = build.kernel(&call.symbol)?;
    let only_first_warp = !reference.is_whole
        && is_thinned(&build.module, kernel, &call.launch, reference.warp_instructions);
    let forward = Options {
        blocks,
        only_first_warp,
        check: true,
        instruction_limit: Some(limit),
        ..Options::default()
    };

    let inputs = case.compared_inputs();
    for schedule in [Schedule::Forward, Schedule::Backward] {
        let options = Options { schedule, ..forward.clone() };
        let mut run = if is_covered && schedule == Schedule::Forward {
            let mut run = build.cover(plan, &inputs, &options)?;
            emulated.coverage = std::mem::take(&mut run.coverage);
            run
        } else {
            build.run(plan, &inputs, &options)?
        };
        emulated.warp_instructions += run.outcome.warp_instructions;
        let is_inherited = |fault: &&Fault| {
            reference
                .faults
                .iter()
                .any(|(known, line)| known.kind == fault.kind && *line == build.line_of(fault))
        };
        // A barrier that some threads miss is the cause of the races around it.
        let new_faults = run.outcome.faults.iter().filter(|fault| !is_inherited(fault));
        let new_fault =
            new_faults.min_by_key(|fault| fault.kind != FaultKind::Barrier).map(Reason::from);
        match new_fault.or_else(|| stopped(&run.outcome)) {
            Some(reason) if reason.kind == ReasonKind::Timeout && limit < patience => {
                let reason = Reason::unsupported(
                    "the candidate takes more than the emulator's budget; `--budget` raises it",
                );
                return Err(Difference { cause: Cause::OverBudget, ..reason.into() });
            }
            Some(reason) => return Err(reason.into()),
            None => {}
        }
        emulated.races |= has_race(&run.outcome.faults);
        if emulated.races && reference.single_block.is_some() {
            let lockstep =
                Options { schedule: Schedule::Lockstep, check: false, ..forward.clone() };
            run = build.run(plan, &inputs, &lockstep)?;
        }
        let has_atomics = run.outcome.regions.iter().any(|region| region.atomic);
        // A sample of blocks leaves only part of a sum that atomics build.
        let is_partial = has_atomics || reference.has_atomics || !call.fills.is_empty();
        // Nor does a later launch find what the blocks outside the sample would have left it.
        let is_single = plan.only_call().is_some() && case.plan.only_call().is_some();
        let is_comparable = reference.is_whole || is_single && !is_partial;
        let dropped = reference.excuse_dropped_stores(&mut run).into_iter();
        emulated.dropped = dropped.map(|at| case.inputs.names[at].clone()).collect();
        if let Some(mismatch) =
            is_comparable.then(|| case.compare(original, &run.outputs)).flatten()
        {
            let cause = match mismatch.reason.kind {
                ReasonKind::Unsupported => Cause::Rounding,
                _ if reference.is_racy() => Cause::Unknown,
                _ => Cause::Results(mismatch.needed_tolerance),
            };
            let reason = excuse_if_racy(case, mismatch.reason);
            return Err(Difference { reason, cause, is_not_finite: mismatch.is_not_finite });
        }
        // With no race and no atomics, the order of threads cannot matter.
        if run.outcome.faults.is_empty() && !has_atomics {
            break;
        }
    }
    Ok(())
}

pub(super) fn excuse_if_racy(case: &Case, reason: Reason) -> Reason {
    let race = case.reference.faults.iter().find(|(fault, _)| fault.kind == FaultKind::Race);
    match race.filter(|_| reason.kind == ReasonKind::Mismatch && case.reference.is_racy()) {
        Some((race, _)) => Reason::unsupported(format!(
            "{}; the original's own result is in doubt, since it has a {}",
            reason.message,
            Reason::from(race)
        )),
        None => reason,
    }
}
