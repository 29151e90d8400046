//! Runs a plan's launches on the emulator, one after another on one copy of the memory.

use std::sync::Arc;

use warpsmith_emulator::{
    Coverage, Detail, End, Environment, Options, Outcome, RegionUse, RoundingErrors, Source,
    WrittenWords,
};
use warpsmith_workload::Buffer;

use super::{LaunchPlan, PlannedLaunch};
use crate::case::{Build, Inputs};
use crate::profile::corner_and_spread_blocks;
use crate::{Reason, ReasonKind};

/// As a float it is 3.4e38, which no sum or maximum hides.
pub(crate) const POISON: u8 = 0x7f;
/// A plan may have this much scratch beyond four times its buffers.
const SPARE_SCRATCH_BYTES: u64 = 256 << 20;

/// All of it is about the case's buffers; scratch is left out.
pub(crate) struct Run {
    pub(crate) outcome: Outcome,
    /// Empty unless it was asked for.
    pub(crate) coverage: Coverage,
    /// A buffer that did not change shares its input's bytes.
    pub(crate) outputs: Vec<Arc<Vec<u8>>>,
    /// For each buffer, whether the last launch to touch it only read what an earlier one wrote.
    pub(crate) intermediates: Vec<bool>,
    /// If they were asked for: for each buffer, those of the last launch that wrote it.
    pub(crate) rounding_errors: Vec<Arc<RoundingErrors>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extra {
    None,
    Coverage,
    RoundingErrors,
}

impl Build {
    /// If `options` name some blocks of the first launch, each later one runs as many of its own.
    pub(crate) fn run(
        &self,
        plan: &LaunchPlan,
        inputs: &Inputs,
        options: &Options,
    ) -> Result<Run, Reason> {
        self.run_steps(plan, inputs, options, Extra::None)
    }

    /// The same, with the run's coverage.
    pub(crate) fn cover(
        &self,
        plan: &LaunchPlan,
        inputs: &Inputs,
        options: &Options,
    ) -> Result<Run, Reason> {
        self.run_steps(plan, inputs, options, Extra::Coverage)
    }

    pub(crate) fn run_precisely(
        &self,
        plan: &LaunchPlan,
        inputs: &Inputs,
        options: &Options,
    ) -> Result<Run, Reason> {
        self.run_steps(plan, inputs, options, Extra::RoundingErrors)
    }

    fn run_steps(
        &self,
        plan: &LaunchPlan,
        inputs: &Inputs,
        options: &Options,
        extra: Extra,
    ) -> Result<Run, Reason> {
        // A sample of blocks leaves gaps in the scratch, which are nobody's fault.
        let is_whole = options.blocks.is_none();
        let all = plan.with_scratch(inputs, is_whole)?;
        let environment = plan.unwritten_scratch().filter(|_| is_whole && options.check);
        let (mut memory, count) = (all.copy()?, inputs.buffers.len());
        let mut whole: Option<Run> = None;
        for (number, step) in plan.steps.iter().enumerate() {
            let (kernel, launch) = (self.kernel(&step.call.symbol)?, &step.call.launch);
            let spent = whole.as_ref().map_or(0, |run| run.outcome.warp_instructions);
            let mut options = Options { environment: environment.clone(), ..options.clone() };
            options.instruction_limit =
                options.instruction_limit.map(|it| it.saturating_sub(spent));
            if let Some(blocks) = options.blocks.as_mut().filter(|_| number > 0) {
                *blocks = corner_and_spread_blocks(launch, blocks.len() as u64);
                options.only_first_warp = false;
            }
            all.apply_fills(&mut memory, &step.call.fills, environment.as_deref())?;
            let (module, regions) = (&self.module, &mut self.regions(&mut memory, &all));
            let (mut coverage, mut errors) = (Coverage::default(), RoundingErrors::default());
            let mut outcome;
            match extra {
                Extra::None => {
                    outcome = warpsmith_emulator::run(module, kernel, launch, regions, &options)
                }
                Extra::Coverage => {
                    (outcome, coverage) = warpsmith_emulator::cover(
                        module,
                        kernel,
                        launch,
                        regions,
                        &options,
                        Detail::Values,
                    );
                    self.restate(&mut coverage, step, count);
                }
                Extra::RoundingErrors => {
                    (outcome, errors) = warpsmith_emulator::run_precisely(
                        module, kernel, launch, regions, &options,
                    );
                }
            }
            outcome.regions.truncate(count);
            let has_stopped = outcome.end != End::Completed;
            let rounding_errors = std::iter::repeat_n(Arc::new(errors), count).collect();
            let run = Run {
                outcome,
                coverage,
                outputs: Vec::new(),
                intermediates: vec![false; count],
                rounding_errors,
            };
            match &mut whole {
                None => whole = Some(run),
                Some(earlier) => earlier.append(run),
            }
            if has_stopped {
                break;
            }
        }
        let run = whole.ok_or_else(|| Reason::new(ReasonKind::Launch, "nothing is launched"))?;
        Ok(Run { outputs: inputs.outputs(memory), ..run })
    }

    /// Puts one launch's coverage in the terms of the case, which has `buffers` buffers.
    fn restate(&self, coverage: &mut Coverage, step: &PlannedLaunch, buffers: usize) {
        let first = self.first_step_of(&step.call.symbol, coverage.steps.len());
        coverage.steps.splice(..0, vec![0; first]);
        coverage.regions.truncate(buffers);
        let restated = |source: Source| match source {
            Source::Parameter { position, offset, bytes } => {
                let position = step.repeats.get(position).copied().flatten();
                position.map_or(Source::Computed, |position| Source::Parameter {
                    position,
                    offset,
                    bytes,
                })
            }
            Source::Memory { region, .. } if region >= buffers => Source::Computed,
            other => other,
        };
        for comparison in &mut coverage.comparisons {
            comparison.step += first;
            comparison.sources = comparison.sources.map(restated);
        }
        coverage.scalars.iter_mut().for_each(|scalar| scalar.source = restated(scalar.source));
        coverage.scalars.retain(|scalar| scalar.source != Source::Computed);
    }
}

impl LaunchPlan {
    /// `inputs`, and after them the scratch.
    pub(crate) fn with_scratch(
        &self,
        inputs: &Inputs,
        is_poisoned: bool,
    ) -> Result<Inputs, Reason> {
        let wanted = self.scratch.iter().fold(0_u64, |sum, it| sum.saturating_add(it.bytes));
        let most = 4 * inputs.bytes() as u64 + SPARE_SCRATCH_BYTES;
        if wanted > most {
            let message = format!(
                "the scratch takes {wanted} bytes, and the limit for these buffers is {most}"
            );
            return Err(Reason::new(ReasonKind::Launch, message));
        }
        let mut all = Inputs { window: None, ..inputs.clone() };
        for scratch in &self.scratch {
            let value = if is_poisoned && !scratch.is_zeroed { POISON } else { 0 };
            let bytes = Arc::new(vec![value; scratch.bytes as usize]);
            all.buffers.push(Buffer { address: scratch.address, bytes, variable: None });
            all.names.push(scratch.name.clone());
        }
        Ok(all)
    }

    fn unwritten_scratch(&self) -> Option<Arc<Environment>> {
        let mut environment = Environment::default();
        for scratch in self.scratch.iter().filter(|it| !it.is_zeroed) {
            let words = WrittenWords::none_of(scratch.bytes as usize);
            environment.partly_written.insert(scratch.address, Arc::new(words));
        }
        (!environment.partly_written.is_empty()).then(|| Arc::new(environment))
    }
}

impl Run {
    fn append(&mut self, later: Self) {
        let outcome = &mut self.outcome;
        outcome.end = later.outcome.end;
        outcome.faults.extend(later.outcome.faults);
        outcome.warp_instructions += later.outcome.warp_instructions;
        outcome.counters += later.outcome.counters;
        for (at, (known, used)) in outcome.regions.iter_mut().zip(later.outcome.regions).enumerate()
        {
            if used.stored.any() {
                self.intermediates[at] = false;
                self.rounding_errors[at] = later.rounding_errors[at].clone();
            } else if used.loaded.any() {
                self.intermediates[at] = known.stored.any();
            }
            add_use(known, used);
        }
        add_coverage(&mut self.coverage, later.coverage);
    }
}

fn add_use(known: &mut RegionUse, used: RegionUse) {
    for (known, kinds) in [(&mut known.loaded, used.loaded), (&mut known.stored, used.stored)] {
        known.f32 |= kinds.f32;
        known.f64 |= kinds.f64;
        known.bits |= kinds.bits;
    }
    known.atomic |= used.atomic;
}

fn add_coverage(known: &mut Coverage, later: Coverage) {
    known.steps.resize(known.steps.len().max(later.steps.len()), 0);
    known.steps.iter_mut().zip(later.steps).for_each(|(known, ways)| *known |= ways);
    known.comparisons.extend(later.comparisons);
    for scalar in later.scalars {
        let Some(same) = known.scalars.iter_mut().find(|it| it.source == scalar.source) else {
            known.scalars.push(scalar);
            continue;
        };
        same.is_computed_with |= scalar.is_computed_with;
        same.is_more_than_added |= scalar.is_more_than_added;
        same.tested_bits |= scalar.tested_bits;
    }
    for (known, reach) in known.regions.iter_mut().zip(later.regions) {
        known.end = known.end.max(reach.end);
        known.widest_access_bytes = known.widest_access_bytes.max(reach.widest_access_bytes);
        known.is_indexed_by_data |= reach.is_indexed_by_data;
        known.largest_narrow_index = known.largest_narrow_index.max(reach.largest_narrow_index);
    }
}
