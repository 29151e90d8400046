//! The original's answers: on the launches that were recorded, and on any that a recipe makes of them.

mod arrays;
mod base;
mod columns;
mod contents;
mod fill;
mod formulas;
mod grid_guess;
pub(crate) mod host;
mod integers;
mod layout;
mod make;
mod promises;
mod recipe;
mod recorded;
mod reference;
mod seed;
mod sized;
mod sizes;
mod sorted_rows;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use warpsmith_emulator::Param;
use warpsmith_workload::{KernelName, Recording};

use crate::case::{Build, Call, Geometry, Origin};
use crate::plan::{Chain, ChainHost, Chained, LaunchPlan};
use crate::profile::LEAST_SAMPLE_LIMIT;
use crate::speed::kernel_costs::weights;
use crate::{Depth, GpuModel, Host, L2, Reason, ReasonKind, Rules};
pub(crate) use arrays::Array;
pub(crate) use base::Grain;
pub(crate) use integers::Order;
pub(crate) use layout::Layout;
pub(crate) use make::{MadeUp, Unfit};
pub(crate) use recipe::{Change, FieldShape, Number, Recipe, Shape};
pub(crate) use recorded::TINY_INSTRUCTIONS;
use recorded::{FreshCase, Recorder};
pub(crate) use reference::{CHEAP_INSTRUCTIONS, Case, Extent, Reference, Results, has_race};
pub(crate) use seed::{FloatScalar, Seed, watch};
pub(crate) use sized::SizedCall;
pub(crate) use sizes::{Place, Role, Size};
pub(crate) use values::Values;

/// Made-up cases are kept for the next candidate, within this much memory.
const MOST_KEPT_BYTES: usize = 256 << 20;
/// Fewer may be powers of two by chance.
const FEWEST_VALUES_OF_A_RULE: usize = 4;

pub struct Oracle<'a> {
    pub(crate) original: Original<'a>,
    /// The sampled launches, with their own values and with fresh ones. The cheapest come first.
    pub(crate) cases: Vec<Case>,
    /// The costly ones with fresh values, and those cases once a full check has made them.
    deferred: (Vec<FreshCase>, OnceLock<Vec<Case>>),
    /// The launches from which other cases are made.
    pub(crate) seeds: Vec<Arc<Seed>>,
    kept: Mutex<Kept>,
    /// Every distinct launch of the kernel, with the first place where it occurs.
    pub(crate) launches: Vec<(Origin, Call)>,
    /// How many launches of the first run each timed launch stands for.
    weights: BTreeMap<usize, usize>,
    /// The most warp instructions for one launch to run whole.
    pub(crate) budget: u64,
    has_put_off_launches: bool,
    /// The infinities and NaNs that the host code can store, though no recorded buffer holds them.
    pub(crate) unseen_special_values: Vec<f64>,
    /// By launch: how long the original takes on the GPU, once a ranking has timed it.
    pub(crate) timed_us: Mutex<BTreeMap<usize, f64>>,
    pub(crate) progress: Box<dyn Fn(u64, u64) + Send + Sync + 'a>,
}

/// What it takes to run the original and to read its results.
pub(crate) struct Original<'a> {
    pub(crate) build: &'a Build,
    pub(crate) rules: Rules,
    pub(crate) parameter_names: Vec<String>,
    /// The most warp instructions for a sample of blocks.
    pub(crate) limit: u64,
    /// Set if each case is several launches.
    pub(crate) chain: Option<Chained>,
}

impl Original<'_> {
    /// The launches that `call` stands for. `None` if they are unknown at its sizes.
    pub(crate) fn plan(&self, origin: Origin, call: &Call) -> Option<LaunchPlan> {
        match &self.chain {
            None => Some(call.clone().into()),
            Some(chain) => chain.plan(origin, call),
        }
    }

    pub(crate) fn recorded_plan(&self, origin: Origin, call: &Call) -> Result<LaunchPlan, Reason> {
        self.plan(origin, call)
            .ok_or_else(|| Reason::unsupported("the launches do not follow each other here"))
    }

    /// For each argument of `call`: its parameter, and its type unless the kernel is `extern "C"`.
    pub(crate) fn signature(&self, call: &Call) -> Result<Vec<(Param, Option<String>)>, Reason> {
        let places = match &self.chain {
            None => (0..call.launch.args.len()).map(|at| (call.symbol.as_str(), at)).collect(),
            Some(chain) => chain.parameters(&call.symbol),
        };
        let mut signature = Vec::new();
        for places in places.chunk_by(|a, b| a.0 == b.0) {
            let symbol = places[0].0;
            let (params, types) =
                (&self.build.kernel(symbol)?.params, KernelName::of(symbol).parameter_types);
            signature.extend(
                places
                    .iter()
                    .filter_map(|&(_, at)| Some((*params.get(at)?, types.get(at).cloned()))),
            );
        }
        Ok(signature)
    }

    /// Empty for a parameter whose type is unknown.
    pub(crate) fn parameter_types(&self, call: &Call) -> Result<Vec<String>, Reason> {
        Ok(self.signature(call)?.into_iter().map(|(_, text)| text.unwrap_or_default()).collect())
    }
}

#[derive(Default)]
struct Kept {
    /// By run, launch and recipe.
    cases: HashMap<(usize, usize, Recipe), Result<Arc<MadeUp>, Unfit>>,
    bytes: usize,
}

/// What an oracle is to cover.
#[derive(Clone, Copy)]
pub struct OracleRequest<'a> {
    /// The instantiations of one kernel.
    pub symbols: &'a [String],
    pub parameter_names: &'a [String],
    pub host: &'a dyn Host,
    pub rules: &'a Rules,
    /// In warp instructions for one launch.
    pub budget: u64,
    /// With a GPU to compare the large launches, the emulator only samples them.
    pub has_gpu: bool,
    /// Not needed: a candidate says itself where its grid is unknown.
    pub has_fixed_grid: bool,
}

impl<'a> Oracle<'a> {
    pub fn new(
        build: &'a Build,
        recordings: &[Recording],
        request: OracleRequest<'_>,
    ) -> Result<Self, Reason> {
        Self::with_chain(build, recordings, request, None)
    }

    /// Runs no costly launch whole, and so serves only for forecasts and quick checks if it [left one out](Self::has_put_off_launches).
    #[doc(hidden)]
    pub fn sampling(
        build: &'a Build,
        recordings: &[Recording],
        request: OracleRequest<'_>,
    ) -> Result<Self, Reason> {
        let oracle = Self::new(build, recordings, OracleRequest { has_gpu: true, ..request })?;
        let is_put_off = |Case { reference, inputs, .. }: &Case| {
            !reference.is_whole
                && reference::fits_whole(reference.warp_instructions, inputs, request.budget)
        };
        let has_put_off_launches = !request.has_gpu && oracle.cases.iter().any(is_put_off);
        let budget = if request.has_gpu { oracle.budget } else { request.budget };
        Ok(Self { has_put_off_launches, budget, ..oracle })
    }

    /// Whether a full check needs the cases of [`new`](Self::new) instead.
    #[doc(hidden)]
    pub fn has_put_off_launches(&self) -> bool {
        self.has_put_off_launches
    }

    /// Each case is one run of `chain`, whose first kernel has the symbols of `request`.
    #[doc(hidden)]
    pub fn of_chain(
        build: &'a Build,
        recordings: &[Recording],
        request: OracleRequest<'_>,
        chain: &Chain,
    ) -> Result<Self, Reason> {
        let (chained, joined) = Chained::of(chain, recordings, request.host)?;
        let (host, names) =
            (ChainHost::new(request.host, &chained), chained.parameter_names.clone());
        Self::with_chain(
            build,
            &joined,
            OracleRequest { host: &host, parameter_names: &names, ..request },
            Some(chained),
        )
    }

    fn with_chain(
        build: &'a Build,
        recordings: &[Recording],
        request: OracleRequest<'_>,
        chain: Option<Chained>,
    ) -> Result<Self, Reason> {
        let OracleRequest { symbols, budget, .. } = request;
        let original = Original {
            chain,
            build,
            rules: request.rules.clone(),
            parameter_names: request.parameter_names.to_vec(),
            limit: budget.max(LEAST_SAMPLE_LIMIT),
        };
        let budget = if request.has_gpu { budget.min(CHEAP_INSTRUCTIONS) } else { budget };
        let mut recorder = Recorder::new(&original, request.host, budget);
        let is_wanted = |symbol: &str| symbols.iter().any(|wanted| wanted == symbol);
        let mut launches: Vec<(Origin, Call)> = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for (run, recording) in recordings.iter().enumerate() {
            let own: Vec<usize> = (0..recording.launches.len())
                .filter(|&at| is_wanted(&recording.launches[at].symbol))
                .collect();
            let origin = |launch| Origin { run, launch, geometry: Geometry::Recorded };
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
                let record = &recording.launches[sample.launch];
                recorder
                    .add(origin(sample.launch), &place, record, sample)
                    .map_err(blame_original)?;
            }
        }
        recorder.require_defined_results().map_err(blame_original)?;
        let (cases, deferred, seeds) = recorder.finish();
        let mut unseen_special_values = request.host.stored_special_values();
        unseen_special_values.retain(|&value| {
            !seeds.iter().any(|seed| (0..seed.arrays.len()).any(|at| seed.buffer_holds(at, value)))
        });
        Ok(Self {
            original,
            cases,
            deferred: (deferred, OnceLock::new()),
            seeds,
            kept: Mutex::default(),
            launches,
            weights: recordings.first().map(weights).unwrap_or_default(),
            budget,
            has_put_off_launches: false,
            unseen_special_values,
            timed_us: Mutex::default(),
            progress: Box::new(|_, _| {}),
        })
    }

    /// `hear` is told how much of a check is done, and of about how much.
    #[doc(hidden)]
    pub fn on_progress(&mut self, hear: impl Fn(u64, u64) + Send + Sync + 'a) {
        self.progress = Box::new(hear);
    }

    /// `cases`, and for a full check those that are costly to make.
    pub(crate) fn cases_at(&self, depth: Depth) -> impl Iterator<Item = &Case> {
        let (deferred, made) = &self.deferred;
        let make = || deferred.iter().filter_map(|it| it.make(&self.original)).collect();
        self.cases
            .iter()
            .chain((depth == Depth::Full).then(|| made.get_or_init(make)).into_iter().flatten())
    }

    /// The case that `recipe` gives, if it costs at most `most` warp instructions.
    pub(crate) fn made(
        &self,
        seed: &Seed,
        recipe: &Recipe,
        most: u64,
    ) -> Result<Arc<MadeUp>, Unfit> {
        let key = (seed.origin.run, seed.origin.launch, recipe.clone());
        let kept = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let is_resized = seed.is_resized(&recipe.sizes);
        match kept().cases.get(&key) {
            Some(Err(Unfit::Costly(tried))) if *tried < most => {}
            // A verdict must not depend on which candidates came before.
            Some(Ok(made)) if is_resized && made.cost > most => return Err(Unfit::Costly(most)),
            Some(Ok(made)) if !made.case.reference.is_whole && seed.instructions <= most => {}
            Some(known) => return known.clone(),
            None => {}
        }
        let made = seed.make(&self.original, recipe, most).map(Arc::new);
        if let Err(why) = made {
            tracing::trace!(case = recipe.label(seed), ?why, "no case");
        }
        let bytes = made.as_ref().map_or(0, |made| 2 * made.case.inputs.bytes());
        let mut kept = kept();
        if kept.bytes + bytes <= MOST_KEPT_BYTES {
            kept.bytes += bytes;
            kept.cases.insert(key, made.clone());
        }
        made.and_then(|made| {
            if is_resized && made.cost > most { Err(Unfit::Costly(most)) } else { Ok(made) }
        })
    }

    /// Whether the run gives this size of `seed` several values, and all of them are powers of two.
    pub(crate) fn is_always_power_of_two(&self, seed: &Seed, size: &Size) -> bool {
        let own = self.launches.iter().filter(|(_, call)| call.symbol == seed.call.symbol);
        let values: BTreeSet<i64> = own.filter_map(|(_, call)| size.argument_in(call)).collect();
        values.len() >= FEWEST_VALUES_OF_A_RULE
            && values.iter().all(|value| value.count_ones() == 1)
    }

    /// How many launches a timed case stands for. A later run is timed only if the first never
    /// launches the kernel.
    pub(crate) fn weight(&self, case: &Case) -> Option<f64> {
        let first_run = self.cases.iter().map(|case| case.origin.run).min()?;
        let count = if first_run == 0 { *self.weights.get(&case.origin.launch)? } else { 1 };
        (case.is_recorded && case.origin.run == first_run).then_some(count as f64)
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

    /// The kernels that each case launches one after another; empty if each is one launch.
    #[doc(hidden)]
    pub fn chained_kernels(&self) -> &[String] {
        self.original.chain.as_ref().map_or(&[], |chain| &chain.kernels)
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
        matches!(self.reference.results, Results::Finite | Results::SomeNotFinite)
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
