//! Runs the original on one case: what it gives, whether that is defined, and how exactly.

use std::sync::Arc;

use warpsmith_emulator::{Fault, FaultKind, Options, Rounding, Schedule};
use warpsmith_workload::Element;

use super::values::Contents;
use crate::case::{Build, Call, Inputs, Origin, Run, stopped};
use crate::compare::Comparison;
use crate::profile::{Profile, block_count, corner_and_spread_blocks, profile};
use crate::tolerance::{Evidence, Tolerance};
use crate::{Reason, ReasonKind};

/// A launch below this many warp instructions takes a moment.
pub(crate) const CHEAP_INSTRUCTIONS: u64 = 10_000_000;

pub(crate) struct Case {
    pub(crate) label: String,
    pub(crate) origin: Origin,
    /// Whether the values are the program's own.
    pub(crate) is_recorded: bool,
    pub(crate) call: Call,
    pub(crate) inputs: Inputs,
    pub(crate) reference: Reference,
}

pub(crate) struct Reference {
    /// Of the whole launch.
    pub(crate) warp_instructions: u64,
    /// Whether every block ran. If not, `outputs` hold only what a sample of blocks wrote.
    pub(crate) is_whole: bool,
    pub(crate) outputs: Vec<Arc<Vec<u8>>>,
    pub(crate) tolerances: Vec<Tolerance>,
    /// The original's own races and uninitialized reads, each with the text of its line.
    pub(crate) faults: Vec<(Fault, Option<String>)>,
    pub(crate) has_atomics: bool,
    pub(crate) profile: Profile,
    pub(super) contents: Vec<Contents>,
    pub(super) coverage: Coverage,
}

/// What a match with the outputs would show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Coverage {
    Results,
    NothingChanged,
    SomeNotFinite,
    MostlyNotFinite,
}

impl Reference {
    /// `budget` is the most warp instructions to run whole; `limit` is the most for a sample.
    pub(super) fn of(
        build: &Build,
        call: &Call,
        inputs: &Inputs,
        (budget, limit): (u64, u64),
    ) -> Result<Self, Reason> {
        let profile = profile(build, call, inputs, limit)?;
        let expected_instructions = profile.counters.warp_instructions;
        let is_whole =
            expected_instructions <= budget || profile.sample_size == block_count(&call.launch);
        let sample = Some(corner_and_spread_blocks(&call.launch, profile.sample_size));
        let blocks = if is_whole { None } else { sample.clone() };
        let base = Options {
            blocks,
            instruction_limit: Some(limit.saturating_mul(4)),
            ..Options::default()
        };
        let run = |options: &Options| {
            let run = build.run(call, inputs, options)?;
            stopped(&run.outcome).map_or(Ok(run), Err)
        };

        let exact = run(&Options { check: true, ..base.clone() })?;
        let contents =
            Contents::of_buffers(call, inputs, &exact.outcome.regions, profile.counters.flops > 0);
        let has_atomics = exact.outcome.regions.iter().any(|region| region.atomic);
        let exactly = |contents: &Contents| {
            Tolerance::exact(contents.element.unwrap_or(Element::U32)).mixed(contents.is_mixed)
        };
        let mut tolerances: Vec<Tolerance> = contents.iter().map(exactly).collect();
        if profile.counters.flops + profile.counters.special_instructions > 0 || has_atomics {
            // Blocks are alike, so a sample shows the noise, unless atomics sum it over all of them.
            let needs_sample =
                is_whole && !has_atomics && expected_instructions > CHEAP_INSTRUCTIONS;
            let options = Options {
                blocks: if needs_sample { sample } else { base.blocks.clone() },
                ..base.clone()
            };
            let sampled = needs_sample.then(|| run(&options)).transpose()?;
            let [jittered, inflated] = [Rounding::Jittered, Rounding::Inflated]
                .map(|rounding| run(&Options { rounding, ..options.clone() }).ok());
            let undisturbed = sampled.as_ref().unwrap_or(&exact);
            for (at, tolerance) in tolerances
                .iter_mut()
                .enumerate()
                .filter(|(at, _)| exact.outcome.regions[*at].stored.any())
            {
                let [jittered, inflated] = [&jittered, &inflated]
                    .map(|run| &run.as_ref().unwrap_or(undisturbed).outputs[at]);
                let evidence = Evidence {
                    input: &inputs.buffers[at].bytes,
                    exact: &undisturbed.outputs[at],
                    jittered,
                    inflated,
                };
                *tolerance =
                    Tolerance::derive(tolerance.element, &evidence).mixed(contents[at].is_mixed);
            }
        }

        let with_line = |fault: &Fault| (fault.clone(), build.line_of(fault));
        let reference = Self {
            warp_instructions: if is_whole {
                exact.outcome.warp_instructions
            } else {
                expected_instructions
            },
            is_whole,
            coverage: coverage(inputs, &exact, &tolerances),
            faults: exact.outcome.faults.iter().map(with_line).collect(),
            outputs: exact.outputs,
            tolerances,
            has_atomics,
            contents,
            profile,
        };
        if has_atomics || reference.is_racy() {
            let backward = run(&Options { schedule: Schedule::Backward, ..base })?;
            if let Some(difference) = reference.mismatch(inputs, &backward.outputs, false) {
                let race = reference.faults.iter().find(|(fault, _)| fault.kind == FaultKind::Race);
                let message = format!(
                    "its result depends on the order of its threads: run backwards, {}",
                    difference.message
                );
                return Err(Reason::new(ReasonKind::Race, message)
                    .at(race.and_then(|(fault, _)| fault.location.as_ref())));
            }
        }
        Ok(reference)
    }

    pub(crate) fn is_racy(&self) -> bool {
        self.faults.iter().any(|(fault, _)| fault.kind == FaultKind::Race)
    }

    /// The first buffer of `found` that differs from the original's.
    pub(crate) fn mismatch(
        &self,
        inputs: &Inputs,
        found: &[Arc<Vec<u8>>],
        only_where_both_wrote: bool,
    ) -> Option<Reason> {
        let differing = (0..found.len()).filter(|&at| !Arc::ptr_eq(&found[at], &self.outputs[at]));
        let mismatches = differing.filter_map(|at| {
            let (name, input) = (&inputs.names[at], &inputs.buffers[at].bytes);
            Comparison {
                name,
                tolerance: &self.tolerances[at],
                input,
                expected: &self.outputs[at],
                found: &found[at],
                only_where_both_wrote,
            }
            .mismatch()
        });
        mismatches.min_by_key(|reason| reason.kind == ReasonKind::Unsupported)
    }
}

fn coverage(inputs: &Inputs, run: &Run, tolerances: &[Tolerance]) -> Coverage {
    let (mut changed, mut finite) = (0_u64, 0_u64);
    for ((before, after), tolerance) in inputs.buffers.iter().zip(&run.outputs).zip(tolerances) {
        if !Arc::ptr_eq(&before.bytes, after) {
            let size = tolerance.element.bytes();
            for (_, new) in
                before.bytes.chunks(size).zip(after.chunks(size)).filter(|(old, new)| old != new)
            {
                changed += 1;
                finite += u64::from(tolerance.is_mixed || tolerance.element.read(new).is_finite());
            }
        }
    }
    match changed {
        0 => Coverage::NothingChanged,
        _ if 2 * finite < changed => Coverage::MostlyNotFinite,
        _ if finite < changed => Coverage::SomeNotFinite,
        _ => Coverage::Results,
    }
}
