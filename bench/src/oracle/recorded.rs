//! The cases of each sampled launch: the launch itself, and the same with fresh values.

use std::sync::Arc;

use warpsmith_emulator::{Counters, FaultKind};
use warpsmith_workload::{LaunchRecord, Sample};

use super::reference::{CHEAP_INSTRUCTIONS, Case, Extent, Reference, Results};
use super::{Original, Seed};
use crate::case::{Call, Inputs, Origin};
use crate::oracle::host::Variation;
use crate::{Host, Reason};

/// Past this much made-up data, a kernel gets no more large cases than its first.
const MOST_FRESH_BYTES: usize = 1 << 30;
const LARGE_CASE_BYTES: usize = 16 << 20;
/// For each instantiation. They come from different places in the program, or different runs.
const MOST_SEEDS: usize = 3;
/// A launch this small is judged before any that is made up.
pub(crate) const TINY_INSTRUCTIONS: u64 = CHEAP_INSTRUCTIONS / 10;

pub(super) struct Recorder<'a> {
    original: &'a Original<'a>,
    host: &'a dyn Host,
    /// The most warp instructions that one launch may take to run whole, and that all still may.
    budget: u64,
    budget_left: u64,
    cases: Vec<Case>,
    /// Each with its site, and whether it gave results.
    seeds: Vec<(Arc<Seed>, u64, bool)>,
    deferred: Vec<FreshCase>,
}

/// A recorded launch with fresh values, before it is made.
pub(super) struct FreshCase {
    seed: Arc<Seed>,
    /// The start of its label.
    place: String,
    budget: u64,
}

impl FreshCase {
    pub(super) fn make(&self, original: &Original<'_>) -> Option<Case> {
        let mut recipes = self.seed.ordinary_recipes();
        let made = recipes.find_map(|it| self.seed.make(original, &it, self.budget).ok())?;
        Some(Case { label: format!("{}{}", self.place, made.case.label), ..made.case })
    }
}

impl<'a> Recorder<'a> {
    pub(super) fn new(original: &'a Original<'a>, host: &'a dyn Host, budget: u64) -> Self {
        Self {
            original,
            host,
            budget,
            budget_left: budget.saturating_mul(4),
            cases: Vec::new(),
            seeds: Vec::new(),
            deferred: Vec::new(),
        }
    }

    pub(super) fn add(
        &mut self,
        origin: Origin,
        place: &str,
        record: &LaunchRecord,
        sample: &Sample,
    ) -> Result<(), Reason> {
        let (original, call) = (self.original, Call::from(record));
        let inputs = Inputs::named(&call, sample, &original.parameter_names);
        let is_first = self.cases.iter().all(|case| case.call.symbol != call.symbol);
        let plan = original.recorded_plan(origin, &call)?;
        let mut counters = Counters::default();
        for profile in &*original.build.profile(&plan, &inputs, original.limit)? {
            counters += profile.counters;
        }
        // Of costly launches in one grid, fresh values go to the first, and only new arguments run whole.
        let is_costly =
            counters.warp_instructions > CHEAP_INSTRUCTIONS || inputs.bytes() >= LARGE_CASE_BYTES;
        let alike = self.cases.iter().filter(|case| {
            let (own, other) = (&call.launch, &case.call.launch);
            is_costly
                && (case.has_results()
                    || self.deferred.iter().any(|it| it.seed.origin == case.origin))
                && (&case.call.symbol, own.grid, own.block)
                    == (&call.symbol, other.grid, other.block)
        });
        let is_another = alike.clone().next().is_some();
        let is_repeat =
            alike.clone().any(|case| scalars(&case.call, &case.inputs) == scalars(&call, &inputs));
        let extent = Extent {
            expected_instructions: counters.warp_instructions,
            budget: if is_repeat {
                self.budget.min(CHEAP_INSTRUCTIONS)
            } else {
                self.whole_budget(&counters)
            },
            limit: original.limit.saturating_mul(4),
            counters,
        };
        let case = Case {
            label: format!(
                "{place}{} inputs",
                if sample.synthetic { "synthetic" } else { "recorded" }
            ),
            origin,
            variation: Variation::default(),
            is_recorded: true,
            is_synthetic: sample.synthetic,
            reference: Reference::of(original, (&call, &plan), &inputs, extent)?,
            call,
            plan,
            inputs,
        };
        if is_repeat && self.seeds.iter().any(|(_, site, _)| *site == record.stable_site()) {
            self.push(case);
            return Ok(());
        }
        let (seed, mut has_results) =
            (Arc::new(Seed::of(original, self.host, &case, counters)?), case.has_results());
        self.push(case);
        if is_first || !is_another && self.has_room(&seed.inputs) {
            let budget = self.whole_budget(&counters);
            let fresh = FreshCase { seed: seed.clone(), place: place.to_owned(), budget };
            // Only a full check needs a costly one, and most searches never get that far.
            if is_costly {
                let is_whole = counters.warp_instructions <= budget;
                self.budget_left = self
                    .budget_left
                    .saturating_sub(u64::from(is_whole) * counters.warp_instructions);
                self.deferred.push(fresh);
                has_results = true;
            } else if let Some(case) = fresh.make(original) {
                has_results |= case.has_results();
                self.push(case);
            }
        }
        self.offer(seed, record.stable_site(), has_results);
        Ok(())
    }

    fn offer(&mut self, seed: Arc<Seed>, site: u64, has_results: bool) {
        let own = || {
            self.seeds
                .iter()
                .enumerate()
                .filter(|(_, (known, ..))| known.call.symbol == seed.call.symbol)
        };
        let sizes = |seed: &Seed| Vec::from_iter(seed.sizes.iter().map(|size| size.recorded));
        let nulls =
            |seed: &Seed| Vec::from_iter(seed.pointers.iter().map(|it| (it.buffer, it.is_null)));
        let alike = own().find(|(_, (known, known_site, _))| {
            (*known_site == site || sizes(known) == sizes(&seed))
                && nulls(known).len() == nulls(&seed).len()
        });
        match alike {
            Some((at, (.., false))) if has_results => self.seeds[at] = (seed, site, true),
            None if own().count() < MOST_SEEDS => self.seeds.push((seed, site, has_results)),
            _ => {}
        }
    }

    /// Fails if unwritten memory spoils every result, so that no search for other inputs could help.
    pub(super) fn require_defined_results(&self) -> Result<(), Reason> {
        let is_spoiled = |case: &Case| case.reference.results == Results::MostlyNotFinite;
        let mut faults = self.cases.iter().flat_map(|case| &case.reference.faults);
        match faults.find(|(fault, _)| fault.kind == FaultKind::Uninitialized) {
            Some((fault, _))
                if self.cases.iter().all(is_spoiled)
                    && self.deferred.iter().all(|it| it.make(self.original).is_none()) =>
            {
                Err(fault.into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish(mut self) -> (Vec<Case>, Vec<FreshCase>, Vec<Arc<Seed>>) {
        self.cases.sort_by_key(|case| match &case.reference {
            reference if case.is_recorded && reference.warp_instructions <= TINY_INSTRUCTIONS => 0,
            reference if reference.is_whole => reference.warp_instructions,
            _ => CHEAP_INSTRUCTIONS,
        });
        (self.cases, self.deferred, self.seeds.into_iter().map(|(seed, ..)| seed).collect())
    }

    /// For a launch with these counters. Each lane of an atomic takes as long as a warp instruction.
    fn whole_budget(&self, counters: &Counters) -> u64 {
        let slowness = 1 + counters.global_atomic_lanes / counters.warp_instructions.max(1);
        (self.budget.min(self.budget_left) / slowness).max(CHEAP_INSTRUCTIONS.min(self.budget))
    }

    fn has_room(&self, inputs: &Inputs) -> bool {
        let made = self.cases.iter().filter(|it| !it.is_recorded).map(|it| it.inputs.bytes());
        let fresh = made.chain(self.deferred.iter().map(|it| it.seed.inputs.bytes()));
        inputs.bytes() < LARGE_CASE_BYTES
            || inputs.bytes() + fresh.sum::<usize>() <= MOST_FRESH_BYTES
    }

    fn push(&mut self, case: Case) {
        let ran = u64::from(case.reference.is_whole) * case.reference.warp_instructions;
        self.budget_left = self.budget_left.saturating_sub(ran);
        self.cases.push(case);
    }
}

/// The arguments of `call`, with `None` for each pointer to a buffer.
fn scalars<'c>(call: &'c Call, inputs: &Inputs) -> Vec<Option<&'c Vec<u8>>> {
    call.launch.args.iter().map(|arg| (!inputs.is_pointer(arg)).then_some(arg)).collect()
}
