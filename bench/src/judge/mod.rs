//! Puts a candidate through the oracle's cases, on the emulator and on the GPU if there is one.

mod described;
mod emulate;
mod every_launch;
pub(crate) mod kept_state;
mod launches;
mod meter;
mod tally;

use std::collections::BTreeSet;

use warpsmith_workload::Compiler;

use crate::case::{Build, Call, Origin};
use crate::explore::{explore, is_costly, search_budget};
use crate::gpu::{Job, Outcome};
use crate::oracle::host::Variation;
use crate::oracle::{CHEAP_INSTRUCTIONS, Case, TINY_INSTRUCTIONS};
use crate::plan::LaunchPlan;
use crate::speed::Timed;
use crate::{Error, Judgement, Oracle, Reason, Target, Verdict, speed};
use emulate::excuse_if_racy;
pub(crate) use emulate::{Cause, Difference, Emulated, PATIENCE, emulate};
pub use every_launch::EveryLaunch;
pub(crate) use launches::is_accepted;
pub(crate) use meter::Meter;
use tally::Tally;

/// Where no smaller case gives results and no GPU runs the launch, it is worth this many budgets.
const LAST_RESORT_BUDGETS: u64 = 4;

/// Another version of the original's file.
pub trait CandidateBuild: Sync {
    fn build(&self) -> &Build;

    /// What this version launches where the original launches `original`; `None` if that is unknown
    /// at these sizes.
    fn call(&self, origin: Origin, original: &Call) -> Result<Option<Call>, Reason>;

    /// The same, for a launch whose other sizes and buffers differ from the recorded ones too.
    #[doc(hidden)]
    fn call_varied(
        &self,
        origin: Origin,
        original: &Call,
        _variation: &Variation,
    ) -> Result<Option<Call>, Reason> {
        self.call(origin, original)
    }

    /// What it launches in place of `replaced`, which follow each other. The judge asks only this.
    #[doc(hidden)]
    fn plan(
        &self,
        origin: Origin,
        replaced: &[Call],
        variation: &Variation,
    ) -> Result<Option<LaunchPlan>, Reason> {
        let [only] = replaced else {
            return Err(Reason::unsupported("the candidate replaces only one launch"));
        };
        Ok(self.call_varied(origin, only, variation)?.map(LaunchPlan::from))
    }

    /// False if its own host code may raise the limit on a block's shared memory.
    fn must_fit_default_shared(&self) -> bool {
        true
    }

    /// Whether the user gets its code with other line numbers than the build's.
    #[doc(hidden)]
    fn is_tidied_later(&self) -> bool {
        false
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The cheap cases, on the emulator. It is not enough to accept a candidate.
    Quick,
    Full,
}

pub struct Judge<'a> {
    pub oracle: Oracle<'a>,
    pub compiler: &'a Compiler,
    pub target: &'a Target,
}

/// A judgement, and how far a pass goes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Examination {
    pub judgement: Judgement,
    /// What must hold for the candidate to be right, since nothing else was checked, or it differs there.
    pub assumptions: Vec<String>,
    /// Those of them that say where the two kernels were seen to differ.
    pub differences: Vec<String>,
    /// For each size, its name and the range in which the two agreed.
    pub size_ranges: Vec<(String, String)>,
    /// Whether one of them is that some buffer holds no NaN or infinity.
    pub needs_finite_data: bool,
    /// False if the candidate is the original's code, launched alike.
    pub is_changed: bool,
    /// A pass stands only if a build with other size constants passes too, if no launch was small
    /// enough to run whole, or if no size could be varied though the work of a thread or a block changes.
    pub lack_of_whole_launch: Option<Reason>,
    pub lack_of_sizes: Option<Reason>,
    /// The symbols of which no launch ran whole.
    too_large: BTreeSet<String>,
}

impl From<Reason> for Examination {
    fn from(reason: Reason) -> Self {
        Self {
            judgement: reason.into(),
            assumptions: Vec::new(),
            differences: Vec::new(),
            size_ranges: Vec::new(),
            lack_of_whole_launch: None,
            needs_finite_data: false,
            is_changed: true,
            lack_of_sizes: None,
            too_large: BTreeSet::new(),
        }
    }
}

/// A verdict other than a pass, or a tool's failure.
pub(crate) enum Stop {
    Verdict(Reason),
    Tool(Error),
}

impl Stop {
    /// The inner error is the candidate's fault.
    pub(crate) fn sort<T>(result: Result<T, Self>) -> Result<Result<T, Reason>, Error> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Verdict(reason)) => Ok(Err(reason)),
            Err(Self::Tool(error)) => Err(error),
        }
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::Verdict(reason)
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Tool(error.into())
    }
}

impl Case {
    /// What `candidate` launches here; `None` if that is unknown.
    pub(crate) fn plan_of(
        &self,
        candidate: &dyn CandidateBuild,
    ) -> Result<Option<LaunchPlan>, Reason> {
        self.plan
            .replaced_by(candidate, self.origin, &self.variation)
            .map_err(|reason| reason.in_case(&self.label))
    }
}

impl Judge<'_> {
    pub fn judge(&self, candidate: &dyn CandidateBuild, depth: Depth) -> Result<Judgement, Error> {
        let mut examined = self.examine(candidate, depth)?;
        self.try_last_resort(candidate, &mut examined)?;
        Ok(examined
            .lack_of_whole_launch
            .or(examined.lack_of_sizes)
            .map_or(examined.judgement, Judgement::from))
    }

    #[doc(hidden)]
    pub fn examine(
        &self,
        candidate: &dyn CandidateBuild,
        depth: Depth,
    ) -> Result<Examination, Error> {
        let examined = self.put_through_cases(candidate, depth, false);
        Ok(Stop::sort(examined)?.unwrap_or_else(Examination::from))
    }

    /// Whether some launch cannot be made small, so that a search on it would be slow and shallow.
    #[doc(hidden)]
    pub fn has_a_costly_launch(&self) -> bool {
        self.oracle.seeds.iter().any(|seed| is_costly(&self.oracle, seed))
    }

    /// A full check, for a candidate that has passed one in a build with smaller sizes. Costly launches get only a brief search.
    #[doc(hidden)]
    pub fn examine_after_smaller_build(
        &self,
        candidate: &dyn CandidateBuild,
    ) -> Result<Examination, Error> {
        let examined = self.put_through_cases(candidate, Depth::Full, true);
        Ok(Stop::sort(examined)?.unwrap_or_else(Examination::from))
    }

    fn put_through_cases(
        &self,
        candidate: &dyn CandidateBuild,
        depth: Depth,
        spares_costly_cases: bool,
    ) -> Result<Examination, Stop> {
        let build = candidate.build();
        self.validate_launches(candidate)?;
        let mut pairs = self.pair(candidate, depth)?;
        let mut tally = Tally::default();
        // A wrong candidate fails early, and on the user's own data if that is small.
        let is_tiny =
            |(case, _): &&(&Case, _)| case.reference.warp_instructions <= TINY_INSTRUCTIONS;
        let tiny = pairs.iter().take_while(is_tiny).count();
        pairs[..tiny].iter().try_for_each(|(case, plan)| tally.run(self, build, case, plan))?;
        let is_wanted = |(case, _): &&(&Case, LaunchPlan)| {
            depth == Depth::Full || case.reference.warp_instructions <= CHEAP_INSTRUCTIONS
        };
        let cost = |case: &Case| match case.reference.is_whole {
            true => case.reference.warp_instructions,
            false => CHEAP_INSTRUCTIONS / 4,
        };
        let larger = || pairs[tiny..].iter().filter(is_wanted);
        // A case of the search runs about four times, and its stages go a little over the budget.
        let searched = 5 * search_budget(&self.oracle, depth);
        let expected = larger().map(|(case, _)| cost(case)).fold(searched, u64::saturating_add);
        let meter = Meter::new(&self.oracle.progress, expected);
        let mut explored = explore(self, candidate, depth, spares_costly_cases, &meter)?;
        for (case, plan) in larger() {
            tally.run(self, build, case, plan)?;
            meter.add(cost(case));
        }
        if let Some(reason) = explored.doubt.take().or(tally.doubt.take()) {
            return Err(reason.into());
        }

        explored.dropped.extend(tally.dropped.iter().cloned());
        let mut timed = speed::estimate_pairs(self, build, &pairs, depth)?;
        let sampled_launches = pairs.len();
        let kept = std::mem::take(&mut explored.kept);
        pairs.extend(kept.iter().map(|(made, plan)| (&made.case, plan.clone())));
        kept_state::check(&self.oracle.original, build, &pairs)?;
        let (mut lack_of_whole_launch, mut lack_of_sizes) = (None, None);
        if depth == Depth::Full {
            tally.on_gpu = self.run_on_gpu(
                build,
                &pairs,
                (tally.races || explored.races, &explored.dropped),
                &mut timed,
            )?;
            explored.require_own_launches(tally.has_own_results)?;
            lack_of_whole_launch = tally.require_results(&pairs[..sampled_launches], &explored)?;
            lack_of_sizes = explored.lack_of_sizes();
        }
        let device = self.target.gpu.as_ref().map_or("", |(_, device)| &device.name);
        if let Some(label) = tally.decided_by_rounding {
            explored.assume_no_ties(label);
        }
        let symbols = self.oracle.cases.iter().map(|case| &case.call.symbol);
        Ok(Examination {
            judgement: Judgement {
                verdict: Verdict::Pass,
                reason: None,
                speedup: speed::speedup(self.target, &timed),
                coverage: tally.describe(&explored, device),
                estimate: speed::costliest(timed),
            },
            assumptions: [
                explored.assumptions(),
                self.oracle.original.chain.iter().flat_map(|it| it.assumptions.clone()).collect(),
            ]
            .concat(),
            differences: explored.differences(),
            size_ranges: explored.size_ranges(),
            needs_finite_data: explored.needs_finite_data(),
            is_changed: explored.is_changed,
            lack_of_whole_launch,
            lack_of_sizes,
            too_large: symbols.filter(|it| !tally.has_results(it, &explored)).cloned().collect(),
        })
    }

    /// The sampled launches, each with the candidate's own.
    pub(crate) fn pair(
        &self,
        candidate: &dyn CandidateBuild,
        depth: Depth,
    ) -> Result<Vec<(&Case, LaunchPlan)>, Reason> {
        let mut pairs = Vec::new();
        for case in self.oracle.cases_at(depth) {
            pairs.extend(case.plan_of(candidate)?.map(|plan| (case, plan)));
        }
        Ok(pairs)
    }

    /// Runs one whole launch, over the budget, of each instantiation that `examined` found too large.
    /// It is for when nothing cheaper has shown results.
    #[doc(hidden)]
    pub fn try_last_resort(
        &self,
        candidate: &dyn CandidateBuild,
        examined: &mut Examination,
    ) -> Result<(), Error> {
        let budget = self.oracle.budget.saturating_mul(LAST_RESORT_BUDGETS);
        if examined.lack_of_whole_launch.is_none() || self.target.card().is_some() {
            return Ok(());
        }
        for symbol in &examined.too_large {
            let mut seeds = self.oracle.seeds.iter().filter(|seed| seed.call.symbol == *symbol);
            let made = seeds.find(|seed| seed.instructions <= budget).and_then(|seed| {
                seed.ordinary_recipes()
                    .find_map(|recipe| self.oracle.made(seed, &recipe, budget).ok())
            });
            let (Some(made), mut tally) = (made, Tally::default()) else { return Ok(()) };
            let ran = made.case.plan_of(candidate).and_then(|plan| {
                plan.map_or(Ok(()), |plan| tally.run(self, candidate.build(), &made.case, &plan))
            });
            if let Some(reason) = ran.err().or(tally.doubt) {
                *examined = reason.into();
                return Ok(());
            }
            if !tally.has_own_results {
                return Ok(());
            }
        }
        examined.lack_of_whole_launch = None;
        examined
            .judgement
            .coverage
            .push("one whole launch with fresh values, on the emulator".to_owned());
        Ok(())
    }

    /// Gives the cases that were compared. `races` if the candidate keeps a race of the original's,
    /// and it never writes the `dropped` buffers.
    fn run_on_gpu<'c>(
        &self,
        build: &Build,
        pairs: &[(&'c Case, LaunchPlan)],
        (races, dropped): (bool, &BTreeSet<String>),
        timed: &mut [Timed],
    ) -> Result<Vec<&'c Case>, Stop> {
        let Some((worker, _)) = self.target.card() else { return Ok(Vec::new()) };
        // A GPU does not run threads that duplicate each other in lockstep.
        let is_duplicated = |case: &Case| races && case.reference.single_block.is_some();
        // Nor is it known how far off the original's long sums are where the emulator could not follow.
        let has_imprecise_sums =
            pairs.iter().any(|(case, _)| case.reference.has_atomics && case.has_needed_precision());
        let is_compared =
            |case: &Case| !is_duplicated(case) && (case.reference.is_whole || !has_imprecise_sums);
        let mut job = Job::new([self.oracle.original.build, build]);
        for (position, (case, plan)) in pairs.iter().enumerate() {
            // A racy original gives another answer on each run of a GPU.
            let added = job.add(
                (&self.oracle.original, case),
                [plan],
                case.reference.is_racy() && case.reference.is_whole,
            );
            added.is_compared = is_compared(case);
            added.ignore(dropped);
            added.timing = timed
                .iter()
                .any(|timed| timed.pair == position)
                .then(|| self.oracle.l2(case, &self.target.model));
        }
        job.add_machine_code(self.compiler);
        let Some(answer) = worker.run_if_able(&job)? else { return Ok(Vec::new()) };
        for (position, result) in answer.into_iter().enumerate() {
            let case = pairs[position].0;
            let label = format!("{}, on the GPU", case.label);
            match result {
                Err((0, reason)) => {
                    let reason = Reason::unsupported(format!("the original fails: {reason}"));
                    return Err(reason.in_case(&label).into());
                }
                Err((_, reason)) => {
                    return Err(excuse_if_racy(case, reason).in_case(&label).into());
                }
                Ok(Outcome::Timed(timing)) => timed
                    .iter_mut()
                    .filter(|timed| timed.pair == position)
                    .for_each(|timed| timed.measured = Some(timing)),
                Ok(_) => {}
            }
        }
        Ok(pairs.iter().map(|(case, _)| *case).filter(|case| is_compared(case)).collect())
    }
}
