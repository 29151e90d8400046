//! The cases that a candidate must pass, each with the original's answer.

mod builder;
mod reference;
mod sizes;
mod values;

use std::collections::BTreeMap;

use warpsmith_workload::Recording;

use crate::case::{Build, Call, Origin, Sizes};
use crate::profile::LEAST_SAMPLE_LIMIT;
use crate::ranking::weights;
use crate::{Reason, ReasonKind};
use builder::Builder;
use reference::Coverage;
pub(crate) use reference::{CHEAP_INSTRUCTIONS, Case};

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

impl<'a> Oracle<'a> {
    /// `symbols` are the instantiations of one kernel. `budget` is in warp instructions for one
    /// launch; with a GPU to compare the large ones, the emulator only samples them. `has_fixed_grid`
    /// adds cases for a candidate whose grid cannot be computed for other sizes.
    pub fn new(
        build: &'a Build,
        recordings: &[Recording],
        (symbols, parameter_names): (&[String], &[String]),
        budget: u64,
        has_gpu: bool,
        has_fixed_grid: bool,
    ) -> Result<Self, Reason> {
        let whole_budget = if has_gpu { budget.min(CHEAP_INSTRUCTIONS) } else { budget };
        let mut builder = Builder {
            build,
            parameter_names,
            budget: whole_budget,
            budget_left: whole_budget.saturating_mul(4),
            limit: budget.max(LEAST_SAMPLE_LIMIT),
            has_fixed_grid,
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
                    .add_launch(origin(sample.launch), &place, call, sample)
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
        matches!(self.reference.coverage, Coverage::Results | Coverage::SomeNotFinite)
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
