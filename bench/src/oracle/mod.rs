//! The cases that a candidate must pass, each with the original's answer.

mod reference;
mod sizes;
mod values;

use std::collections::BTreeMap;

use warpsmith_workload::{Recording, Sample};

use crate::case::{Build, Call, Inputs, Origin, Sizes};
use crate::profile::LEAST_SAMPLE_LIMIT;
use crate::ranking::weights;
use crate::{Reason, ReasonKind};
pub(crate) use reference::{CHEAP_INSTRUCTIONS, Case};
use reference::{Coverage, Reference};
use sizes::Resize;
use values::{Contents, Floats};

pub struct Oracle<'a> {
    pub(crate) build: &'a Build,
    /// Cheapest first, so that a wrong candidate fails early.
    pub(crate) cases: Vec<Case>,
    /// Every distinct launch of the kernel, with the first place where it occurs.
    pub(crate) launches: Vec<(Origin, Call)>,
    /// How many launches of the first run each timed launch stands for.
    pub(crate) weights: BTreeMap<usize, usize>,
    /// The most warp instructions for a sample of blocks.
    pub(crate) limit: u64,
}

/// Builds the cases of one recorded launch.
struct Builder<'a, 'b> {
    build: &'a Build,
    parameter_names: &'b [String],
    /// The most warp instructions that one launch may take to run whole, and that all still may.
    budget: u64,
    budget_left: u64,
    limit: u64,
    cases: Vec<Case>,
}

impl<'a> Oracle<'a> {
    /// `symbols` are the instantiations of one kernel. `budget` is in warp instructions for one
    /// launch; with a GPU to compare the large ones, the emulator only samples them. `one_less`
    /// adds cases for a candidate whose grid cannot be computed for other sizes.
    pub fn new(
        build: &'a Build,
        recordings: &[Recording],
        (symbols, parameter_names): (&[String], &[String]),
        budget: u64,
        has_gpu: bool,
        one_less: bool,
    ) -> Result<Self, Reason> {
        let whole_budget = if has_gpu { budget.min(CHEAP_INSTRUCTIONS) } else { budget };
        let mut builder = Builder {
            build,
            parameter_names,
            budget: whole_budget,
            budget_left: whole_budget.saturating_mul(4),
            limit: budget.max(LEAST_SAMPLE_LIMIT),
            cases: Vec::new(),
        };
        let is_wanted = |symbol: &str| symbols.iter().any(|wanted| wanted == symbol);
        let mut launches: Vec<(Origin, Call)> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for (run, recording) in recordings.iter().enumerate() {
            let own: Vec<usize> = (0..recording.launches.len())
                .filter(|&at| is_wanted(&recording.launches[at].symbol))
                .collect();
            let origin = |launch| Origin { run, launch, sizes: Sizes::Recorded };
            for &at in &own {
                let record = &recording.launches[at];
                if seen.insert((
                    &record.symbol,
                    record.launch.grid,
                    record.launch.block,
                    &record.launch.args,
                )) {
                    launches.push((origin(at), record.into()));
                }
            }
            for sample in recording
                .samples
                .iter()
                .filter(|sample| is_wanted(&recording.launches[sample.launch].symbol))
            {
                let mut place =
                    if recordings.len() > 1 { format!("run {}, ", run + 1) } else { String::new() };
                if own.len() > 1 {
                    place += &format!(
                        "launch {} of {}, ",
                        own.partition_point(|&at| at <= sample.launch),
                        own.len()
                    );
                }
                let call = Call::from(&recording.launches[sample.launch]);
                builder
                    .add_launch(origin(sample.launch), &place, call, sample, one_less)
                    .map_err(blame_original)?;
            }
        }
        let mut cases = builder.cases;
        cases.sort_by_key(|case| {
            if case.reference.is_whole {
                case.reference.warp_instructions
            } else {
                CHEAP_INSTRUCTIONS
            }
        });
        let weights = recordings.first().map(weights).unwrap_or_default();
        Ok(Self { build, cases, launches, weights, limit: builder.limit })
    }

    /// The faults that the original has itself.
    pub fn original_faults(&self) -> Vec<Reason> {
        let mut faults: Vec<Reason> = self
            .cases
            .iter()
            .flat_map(|case| &case.reference.faults)
            .map(|(fault, _)| fault.into())
            .collect();
        faults.sort_by_key(|fault| (fault.line, fault.kind as u8));
        faults.dedup_by_key(|fault| (fault.line, fault.kind));
        faults
    }
}

impl Case {
    /// Whether a match here shows that results are right, and not only that nothing else changes.
    pub(crate) fn has_results(&self) -> bool {
        self.reference.coverage == Coverage::Results
    }
}

impl Builder<'_, '_> {
    fn add_launch(
        &mut self,
        origin: Origin,
        place: &str,
        call: Call,
        sample: &Sample,
        one_less: bool,
    ) -> Result<(), Reason> {
        let inputs = Inputs::named(&call, sample, self.parameter_names);
        let is_first = self.cases.iter().all(|case| case.call.symbol != call.symbol);
        let reference = self.reference(&call, &inputs)?;
        let (contents, is_cheap) =
            (reference.contents.clone(), reference.warp_instructions <= CHEAP_INSTRUCTIONS);
        let label =
            format!("{place}{} inputs", if sample.synthetic { "synthetic" } else { "recorded" });
        let recorded_faults = reference.faults.len();
        self.cases.push(Case {
            label,
            origin,
            is_recorded: true,
            call: call.clone(),
            inputs: inputs.clone(),
            reference,
        });

        let original = (&call, &inputs);
        for floats in [Floats::Signed, Floats::Positive] {
            let Some(mut case) = self.fresh(origin, original, &contents, floats, recorded_faults)
            else {
                continue;
            };
            case.label = format!("{place}{}", case.label);
            self.cases.push(case);
            if !is_cheap || !is_first {
                break;
            }
        }
        if !is_first {
            return Ok(());
        }
        let kernel = self.build.kernel(&call.symbol)?;
        let shrunken = Resize::shrunken(kernel, &call, &inputs)
            .into_iter()
            .map(|resize| (resize, Sizes::Shrunk));
        let slight = Resize::one_less(kernel, &call, &inputs)
            .filter(|_| one_less)
            .map(|resize| (resize, Sizes::OneLess { is_guarded: false }));
        for (resize, sizes) in shrunken.chain(slight) {
            let case = self.resized(
                Origin { sizes, ..origin },
                &resize,
                original,
                &contents,
                recorded_faults,
            );
            self.cases.extend(case);
        }
        Ok(())
    }

    fn reference(&mut self, call: &Call, inputs: &Inputs) -> Result<Reference, Reason> {
        let budget = self.budget.min(self.budget_left.max(CHEAP_INSTRUCTIONS));
        let reference = Reference::of(self.build, call, inputs, budget, self.limit)?;
        self.budget_left = self
            .budget_left
            .saturating_sub(u64::from(reference.is_whole) * reference.warp_instructions);
        Ok(reference)
    }

    /// A case with new values, if the original has no more than `known_faults` on it and gives numbers.
    fn fresh(
        &mut self,
        origin: Origin,
        original: (&Call, &Inputs),
        contents: &[Contents],
        floats: Floats,
        known_faults: usize,
    ) -> Option<Case> {
        let kernel = self.build.kernel(&original.0.symbol).ok()?;
        let has_integers = contents
            .iter()
            .any(|contents| contents.element.is_some_and(|element| !element.is_float()));
        [true, false].into_iter().skip(usize::from(!has_integers)).find_map(|integers| {
            let (call, inputs) = values::refresh(kernel, original, contents, floats, integers);
            let reference = self
                .reference(&call, &inputs)
                .inspect_err(|why| tracing::debug!(%why, "dropping a case"))
                .ok()?;
            let is_usable = reference.faults.len() <= known_faults
                && reference.coverage != Coverage::MostlyNotFinite;
            let label =
                if floats == Floats::Signed { "fresh values" } else { "fresh positive values" }
                    .to_owned();
            is_usable.then_some(Case { label, origin, is_recorded: false, call, inputs, reference })
        })
    }

    fn resized(
        &mut self,
        origin: Origin,
        resize: &Resize,
        (call, inputs): (&Call, &Inputs),
        contents: &[Contents],
        known_faults: usize,
    ) -> Option<Case> {
        // A block that the grid has to spare must do nothing, or else the sizes do not define the result.
        let (snug, roomy) = (resize.call(call, 1), resize.call(call, 2));
        let mut case = [true, false].into_iter().find_map(|exactly| {
            let inputs = resize.inputs(call, inputs, contents, exactly);
            [Floats::Signed, Floats::Positive].into_iter().find_map(|floats| {
                self.fresh(origin, (&roomy, &inputs), contents, floats, known_faults)
            })
        })?;
        if origin.sizes == Sizes::Shrunk {
            let snug = Call {
                launch: warpsmith_emulator::Launch {
                    grid: snug.launch.grid,
                    ..case.call.launch.clone()
                },
                ..snug
            };
            let options = warpsmith_emulator::Options {
                instruction_limit: Some(self.limit),
                ..Default::default()
            };
            let in_snug_grid = case
                .reference
                .is_whole
                .then(|| self.build.run(&snug, &case.inputs, &options).ok())??;
            if case.reference.mismatch(&case.inputs, &in_snug_grid.outputs, false).is_some() {
                case.origin.sizes = Sizes::ShrunkInSameGrid;
            }
        }
        if let Sizes::OneLess { is_guarded } = &mut case.origin.sizes {
            let mut pairs = case.inputs.buffers.iter().zip(&inputs.buffers);
            *is_guarded = pairs.all(|(new, old)| new.bytes.len() < old.bytes.len());
        }
        case.label = resize.label(self.parameter_names);
        case.has_results().then_some(case)
    }
}

fn blame_original(reason: Reason) -> Reason {
    let message = match reason.kind {
        ReasonKind::Unsupported => reason.message.clone(),
        ReasonKind::Timeout => "a few blocks of the original already take more than the emulator's budget; raise `--budget`, or give a smaller size".to_owned(),
        kind => format!("the original cannot serve as the reference ({kind}): {}", reason.message),
    };
    Reason { kind: ReasonKind::Unsupported, message, ..reason }
}
