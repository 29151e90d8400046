//! Which sampled launches a candidate has passed, and where.

use warpsmith_workload::KernelName;

use super::Judge;
use super::described::describe_cases;
use super::emulate::{Cause, Difference, emulate};
use crate::Reason;
use crate::case::Build;
use crate::explore::Exploration;
use crate::oracle::Case;
use crate::plan::LaunchPlan;

#[derive(Default)]
pub(super) struct Tally<'a> {
    whole: Vec<&'a Case>,
    sampled: Vec<&'a Case>,
    pub(super) on_gpu: Vec<&'a Case>,
    /// Whether the candidate keeps a race of the original's.
    pub(super) races: bool,
    /// The buffers that the candidate no longer writes.
    pub(super) dropped: Vec<String>,
    /// Whether a whole case gave results that did not come from the original's kernels.
    pub(super) has_own_results: bool,
    /// Why the verdict is inconclusive, unless a later case shows the candidate to be wrong.
    pub(super) doubt: Option<Reason>,
    /// A made-up case on which results that hang on rounding differ.
    pub(super) decided_by_rounding: Option<&'a str>,
}

impl<'a> Tally<'a> {
    pub(super) fn run(
        &mut self,
        judge: &Judge<'_>,
        build: &Build,
        case: &'a Case,
        plan: &LaunchPlan,
    ) -> Result<(), Reason> {
        let emulated = emulate(&judge.oracle.original, build, (case, plan), false);
        self.races |= emulated.races;
        self.dropped.extend(emulated.dropped);
        let is_compared =
            emulated.difference.is_none() && case.reference.is_whole && case.has_results();
        self.has_own_results |= is_compared && !plan.is_fallback;
        match emulated.difference {
            None if case.reference.is_whole => self.whole.push(case),
            None => self.sampled.push(case),
            Some(Difference { cause: Cause::Fault | Cause::Results(_), reason, .. }) => {
                return Err(reason.in_case(&case.label));
            }
            Some(Difference { cause: Cause::Rounding, .. }) if !case.is_recorded => {
                self.decided_by_rounding = Some(&case.label);
            }
            Some(Difference { reason, .. }) => {
                self.doubt.get_or_insert(reason.in_case(&case.label));
            }
        }
        Ok(())
    }

    /// Whether a whole launch of this instantiation produced numbers.
    pub(super) fn has_results(&self, symbol: &str, explored: &Exploration) -> bool {
        let mut compared = self.whole.iter().chain(&self.on_gpu);
        explored.has_results(symbol)
            || compared.any(|case| case.call.symbol == symbol && case.has_results())
    }

    /// A pass needs that for each instantiation. `Some` if one was only too large for it.
    pub(super) fn require_results(
        &self,
        pairs: &[(&Case, LaunchPlan)],
        explored: &Exploration,
    ) -> Result<Option<Reason>, Reason> {
        match pairs
            .iter()
            .map(|(case, _)| case)
            .find(|case| !self.has_results(&case.call.symbol, explored))
        {
            None if !pairs.is_empty() => Ok(None),
            None => Err(Reason::unsupported("no launch of the kernel could be compared")),
            Some(case) if self.sampled.is_empty() => Err(Reason::unsupported(format!(
                "{} changes no buffer, or gives mostly NaN, so there is nothing to compare",
                KernelName::of(&case.call.symbol).plain
            ))),
            Some(_) => Ok(Some(Reason::unsupported(Reason::TOO_LARGE))),
        }
    }

    pub(super) fn describe(&self, explored: &Exploration, device: &str) -> Vec<String> {
        let mut all = self.whole.iter().chain(&self.sampled).chain(&self.on_gpu);
        let has_several_runs = all.any(|case| case.origin.run > 0);
        let line = |what: &str, cases: &[&Case], searched: usize| {
            let cases = describe_cases(cases, searched, has_several_runs)?;
            Some(format!("{what}: {cases}"))
        };
        let whole = "every buffer, bounds, races and barriers, on the emulator";
        let on_gpu = format!("every buffer and its guard bands, on {device}");
        let mut lines = Vec::from_iter(line(whole, &self.whole, explored.varied_cases()));
        lines.extend(explored.describe());
        lines.extend(line("only a sample of blocks, on the emulator", &self.sampled, 0));
        lines.extend(line(&on_gpu, &self.on_gpu, 0));
        lines
    }
}
