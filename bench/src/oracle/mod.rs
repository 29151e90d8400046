//! The cases that a candidate must pass, each with the original's answer.

mod builder;
mod reference;
mod sizes;
mod values;

use std::collections::BTreeMap;
use std::sync::Mutex;

use warpsmith_workload::{KernelName, Recording};

use crate::case::{Build, Call, Origin, Sizes};
use crate::profile::LEAST_SAMPLE_LIMIT;
use crate::ranking::weights;
use crate::{GpuModel, Host, L2, Reason, ReasonKind, Rules};
use builder::{Builder, TINY_INSTRUCTIONS};
use reference::Coverage;
pub(crate) use reference::{CHEAP_INSTRUCTIONS, Case, has_race};

pub struct Oracle<'a> {
    pub(crate) build: &'a Build,
    /// Cheapest first, so that a wrong candidate fails early, and on the user's own data if that is small.
    pub(crate) cases: Vec<Case>,
    /// Every distinct launch of the kernel, with the first place where it occurs.
    pub(crate) launches: Vec<(Origin, Call)>,
    /// How many launches of the first run each timed launch stands for.
    weights: BTreeMap<usize, usize>,
    /// The most warp instructions for a sample of blocks.
    pub(crate) limit: u64,
    /// By launch: how long the original takes on the GPU, once a ranking has timed it.
    pub(crate) timed_us: Mutex<BTreeMap<usize, f64>>,
}

/// What an oracle is to cover.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The instantiations of one kernel.
    pub symbols: &'a [String],
    pub parameter_names: &'a [String],
    pub host: &'a dyn Host,
    pub rules: &'a Rules,
    /// In warp instructions for one launch.
    pub budget: u64,
    /// With a GPU to compare the large launches, the emulator only samples them.
    pub has_gpu: bool,
    /// Adds cases for a candidate whose grid may not be known at other sizes.
    pub has_fixed_grid: bool,
}

impl<'a> Oracle<'a> {
    pub fn new(
        build: &'a Build,
        recordings: &[Recording],
        scope: Scope<'_>,
    ) -> Result<Self, Reason> {
        let Scope { symbols, budget, .. } = scope;
        let whole_budget = if scope.has_gpu { budget.min(CHEAP_INSTRUCTIONS) } else { budget };
        let mut builder = Builder {
            build,
            scope,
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
                    .add_launch(origin(sample.launch), &place, call, sample)
                    .map_err(blame_original)?;
            }
        }
        let mut cases = builder.cases;
        cases.sort_by_key(|case| {
            if case.is_recorded && case.reference.warp_instructions <= TINY_INSTRUCTIONS {
                0
            } else if case.reference.is_whole {
                case.reference.warp_instructions
            } else {
                CHEAP_INSTRUCTIONS
            }
        });
        let weights = recordings.first().map(weights).unwrap_or_default();
        Ok(Self {
            build,
            cases,
            launches,
            weights,
            limit: builder.limit,
            timed_us: Mutex::default(),
        })
    }

    /// How many launches a timed case stands for. A later run is timed only if the first never
    /// launches the kernel.
    pub(crate) fn weight(&self, case: &Case) -> Option<f64> {
        let first_run = self.cases.iter().map(|case| case.origin.run).min()?;
        let count = self.weights.get(&case.origin.launch).filter(|_| first_run == 0);
        (case.is_recorded && case.origin.run == first_run)
            .then(|| count.map_or(1.0, |&count| count as f64))
    }

    pub(crate) fn l2(&self, case: &Case, gpu: &GpuModel) -> L2 {
        let launches = self.cases.iter().filter_map(|other| self.weight(other)).sum();
        L2::of(gpu, launches, &case.inputs.buffers)
    }

    /// What the reference takes the original to mean, if its threads duplicate each other's work.
    pub fn lockstep_assumption(&self) -> Option<String> {
        let (case, single) =
            self.cases.iter().find_map(|case| Some((case, case.reference.single_block?)))?;
        let axes = (0..3).filter(|&axis| single[axis] != case.call.launch.block[axis]);
        let axes: Vec<&str> =
            axes.map(|axis| ["threadIdx.x", "threadIdx.y", "threadIdx.z"][axis]).collect();
        Some(format!(
            "{} is meant to do its work once: its threads that differ only in {} race to repeat it, so their result in lockstep is the reference",
            KernelName::of(&case.call.symbol).plain,
            axes.join(" and ")
        ))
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
