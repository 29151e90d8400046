//! Tries one recipe on both kernels, and notes what it showed.

use std::sync::Arc;

use super::assumptions::{Limit, listed};
use super::capacities::loads;
use super::data::DECAY_FACTORS;
use super::draws::LARGEST_DENSE_SIZE;
use super::standing::{LARGEST_ORDINARY_VALUE, NEAR_MISS, Standing, tested_for_zero};
use super::{Agreed, Explorer, Visit};
use crate::case::Geometry;
use crate::judge::{Cause, Difference, Emulated, Stop, emulate, is_accepted};
use crate::oracle::{Case, Change, MadeUp, Number, Recipe, SizedCall, Unfit, watch};
use crate::plan::LaunchPlan;
use crate::{Reason, ReasonKind};

/// A case joins the corpus only up to this share of the budget.
const CORPUS_SHARE: u64 = 60;

impl Explorer<'_> {
    /// Notes what both kernels reach and compare at the recorded sizes.
    pub(super) fn watch_recorded_launch(&mut self) -> Result<(), Stop> {
        let (seed, oracle) = (self.seed, &self.judge.oracle);
        let is_own = |case: &&Case| case.is_recorded && case.origin == seed.origin;
        let Some(case) = oracle.cases.iter().find(is_own) else { return Ok(()) };
        let Some(plan) = case.plan_of(self.candidate)? else { return Ok(()) };
        let run = watch(
            self.candidate.build(),
            (&plan, &case.inputs),
            seed.instructions,
            oracle.original.limit,
        );
        // Its faults are for the recorded case to report.
        let coverage = run.map(|run| run.coverage).unwrap_or_default();
        self.boundaries.learn(&seed.coverage);
        self.boundaries.learn(&coverage);
        self.boundaries.learn_shapes(oracle.original.build, &case.plan);
        self.boundaries.learn_shapes(self.candidate.build(), &plan);
        self.found.begin(seed, [&case.plan, &plan], &coverage);
        let is_sibling = |case: &&Case| case.is_recorded && case.call.symbol == seed.call.symbol;
        for sibling in oracle.cases.iter().filter(is_sibling) {
            if sibling.plan_of(self.candidate)?.is_some_and(|plan| !plan.is_fallback) {
                self.found.note_recorded(seed, &sibling.call);
            }
        }
        self.condition =
            (plan.is_fallback || !plan.boundaries.is_empty()).then(|| plan.boundaries.clone());
        Ok(())
    }

    /// `None` unless the original runs on the case within `most` instructions, and the candidate agrees.
    pub(super) fn visit(&mut self, recipe: &Recipe, most: u64) -> Result<Option<Visit>, Stop> {
        if !self.tried.insert(recipe.clone()) {
            return Ok(None);
        }
        let Some((mut made, mut plan, mut emulated)) = self.run(recipe, most)? else {
            return Ok(None);
        };
        if emulated.difference.as_ref().is_some_and(|it| it.reason.kind == ReasonKind::OutOfBounds)
            && let Some(longer) = self.with_room_for_other_floats(&made, most)
            && let Some(rerun) = self.run(&longer, most)?
        {
            (made, plan, emulated) = rerun;
            let text = "the buffers are long enough for the original's loops to run to their ends: the candidate reads ahead";
            self.found.assume_once("reads ahead", text.to_owned());
        }
        let Some(difference) = emulated.difference.take() else {
            return Ok(Some(self.note_agreement(made, plan, emulated)));
        };
        if let Cause::Results(needed) = difference.cause
            && needed < NEAR_MISS
            && !self.differs_again(recipe, most)?
        {
            return Ok(None);
        }
        let mut standing = self.standing(&made, &plan, &difference, &emulated.coverage);
        if matches!(standing, Standing::Wrong(_))
            && difference.is_not_finite
            && let Some(limit) = self.blame_decay_factors(&made, most)?
        {
            standing = Standing::Assumed(limit);
        }
        let is_news = match &standing {
            Standing::Wrong(_) => true,
            Standing::Assumed(limit) => !self.found.has_assumed(limit),
            Standing::Unknown | Standing::Void => false,
        };
        // The case that is reported has only the changes that it needs.
        for simpler in self.simpler_recipes(recipe).iter().filter(|_| is_news) {
            self.visit(simpler, most)?;
        }
        if is_news && matches!(standing, Standing::Assumed(_)) {
            self.visit_least_difference(&made, most)?;
            if let Some(nearer) = with_range_nearer_zero(recipe) {
                self.visit(&nearer, most)?;
            }
        }
        match standing {
            Standing::Wrong(hint) => {
                let reason = difference.reason.in_case(&made.full_label(self.seed));
                let reason = Reason { message: reason.message + &hint, ..reason };
                // An empty grid at a tiny size says less than a wrong result at another.
                if reason.kind != ReasonKind::Launch {
                    return Err(reason.into());
                }
                if self.found.doubt.as_ref().is_none_or(|known| known.kind != ReasonKind::Launch) {
                    self.found.doubt = Some(reason);
                }
            }
            Standing::Unknown => {
                self.found.doubt.get_or_insert(difference.reason.in_case(&made.case.label));
            }
            Standing::Assumed(limit) => self.found.assume(limit),
            Standing::Void => {}
        }
        Ok(None)
    }

    pub(super) fn run(
        &mut self,
        recipe: &Recipe,
        most: u64,
    ) -> Result<Option<(Arc<MadeUp>, LaunchPlan, Emulated)>, Stop> {
        let oracle = &self.judge.oracle;
        // Most that cannot be launched need not be made.
        let is_known = |sized: &SizedCall| {
            oracle.original.plan(sized.origin, &sized.call).is_some_and(|original| {
                !matches!(
                    original.replaced_by(self.candidate, sized.origin, &sized.variation),
                    Ok(None)
                )
            })
        };
        if !self.seed.sized_calls(recipe).iter().any(is_known) {
            return Ok(None);
        }
        let made = match oracle.made(self.seed, recipe, most) {
            Ok(made) if is_accepted(&made.case.call, &self.seed.call) => made,
            unfit => {
                self.spent += if let Err(Unfit::Costly(_)) = unfit {
                    self.note_costly(recipe, most);
                    most / 4
                } else {
                    self.base.as_ref().map_or(0, |base| base.made.cost / 4)
                };
                return Ok(None);
            }
        };
        let case = &made.case;
        let plan = match case.plan.replaced_by(self.candidate, case.origin, &case.variation) {
            Ok(Some(plan)) => plan,
            Ok(None) => return Ok(None),
            Err(reason) if reason.kind == ReasonKind::Unsupported => {
                self.found.assume_once(
                    "path",
                    format!("the program never has {}: there {}", case.label, reason.message),
                );
                return Ok(None);
            }
            Err(reason) => return Ok(Some((made.clone(), case.plan.clone(), refused(reason)))),
        };
        let emulated = match self.judge.refusal(self.candidate, &plan, &case.plan)? {
            // How far the sizes can go is worked out apart.
            Some(refusal) if refusal.outgrown.is_some() => return Ok(None),
            Some(refusal) => refused(Reason::new(ReasonKind::Launch, refusal.message)),
            None => emulate(&oracle.original, self.candidate.build(), (case, &plan), true),
        };
        self.spent += made.cost + emulated.warp_instructions / 2;
        self.meter.add(3 * made.cost + emulated.warp_instructions);
        let launches = plan.geometries();
        let difference = emulated.difference.as_ref().map(|it| &it.reason.message);
        tracing::debug!(case.label, ?launches, difference, self.spent, "tried a case");
        Ok(Some((made, plan, emulated)))
    }

    /// A factor such as 0.999 has a meaning only between 0 and 1, and a right formula may give NaN outside.
    fn blame_decay_factors(&mut self, made: &MadeUp, most: u64) -> Result<Option<Limit>, Stop> {
        let [recorded, now] =
            [&self.seed.call, &made.case.call].map(|it| self.seed.float_values(it));
        let has_left =
            |&at: &usize| DECAY_FACTORS.contains(&recorded[at]) && !(0.0..=1.0).contains(&now[at]);
        let factors: Vec<usize> = (0..now.len()).filter(has_left).collect();
        if factors.is_empty() {
            return Ok(None);
        }
        let mut recipe = made.recipe.clone();
        let restored =
            |&scalar: &usize| Change::Float { scalar, value: Number::new(recorded[scalar]) };
        recipe.changes.extend(factors.iter().map(restored));
        let agrees = self.run(&recipe, most)?.is_some_and(|(.., run)| run.difference.is_none());
        let names =
            listed(&Vec::from_iter(factors.iter().map(|&at| self.seed.floats[at].name.clone())));
        let text = format!("{names} must lie between 0 and 1: outside, the two kernels differ");
        Ok(agrees.then(|| Limit::other(&names, text)))
    }

    /// Finds the true bound of a size that is assumed to stay small. Values are first tried one by one,
    /// since a fault may show at only a few of them.
    fn visit_least_difference(&mut self, made: &MadeUp, most: u64) -> Result<(), Stop> {
        let Some(at) = (0..self.seed.sizes.len()).find(|&at| self.may_mean_nothing(made, at))
        else {
            return Ok(());
        };
        let with = |value: i64| {
            let mut recipe = made.recipe.clone();
            recipe.sizes[at] = value;
            recipe
        };
        let (mut agrees, mut differs) = (self.seed.sizes[at].recorded, made.recipe.sizes[at]);
        while differs - agrees > 1 {
            let middle = if agrees < LARGEST_DENSE_SIZE {
                agrees.max(-1) + 1
            } else {
                agrees.midpoint(differs)
            };
            let run = self.run(&with(middle), most)?;
            if run.is_some_and(|(.., emulated)| emulated.difference.is_some()) {
                differs = middle;
            } else {
                agrees = middle;
            }
        }
        self.visit(&with(differs), most).map(drop)
    }

    /// `recipe` with each of its changes undone, and with the base's values.
    fn simpler_recipes(&self, recipe: &Recipe) -> Vec<Recipe> {
        let without = |at: usize| {
            let mut simpler = recipe.clone();
            simpler.changes.remove(at);
            simpler
        };
        let usual = self
            .base
            .iter()
            .map(|base| Recipe { values: base.made.recipe.values, ..recipe.clone() });
        (0..recipe.changes.len()).map(without).chain(usual).collect()
    }

    fn differs_again(&mut self, recipe: &Recipe, most: u64) -> Result<bool, Stop> {
        for draw in 1..=2 {
            let again = self.run(&Recipe { draw, ..recipe.clone() }, most)?;
            if again.is_some_and(|(.., emulated)| emulated.difference.is_none()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note_agreement(&mut self, made: Arc<MadeUp>, plan: LaunchPlan, emulated: Emulated) -> Visit {
        self.found.note_agreement(self.seed, &made, &plan, &emulated);
        let is_new = self.reached.add([&made.coverage, &emulated.coverage]);
        for (largest, &size) in self.largest_sizes.iter_mut().zip(&made.recipe.sizes) {
            *largest = size.max(*largest);
        }
        self.boundaries.learn(&made.coverage);
        self.boundaries.learn(&emulated.coverage);
        if is_new {
            self.zero_tests.extend(tested_for_zero(&emulated.coverage));
        }
        let cost = made.cost + emulated.warp_instructions / 2;
        let is_binding = self.condition(&made).is_none() && made.recipe.special_value().is_none();
        if let Some(&change @ (Change::Misalign(_) | Change::Plant { .. })) =
            made.recipe.changes.last()
            && !is_binding
            && !self.tolerated.contains(&change)
        {
            self.tolerated.push(change);
        }
        let opens_path = is_new && !is_binding && made.recipe.changes.is_empty();
        let visit = Visit {
            made,
            coverage: Arc::new(emulated.coverage),
            cost,
            is_new: is_new && is_binding,
        };
        let keeps_grid = |it: &Visit| it.made.case.origin.geometry == Geometry::OneLess;
        let is_plain = is_binding
            && !visit.made.is_short
            && self.base.as_ref().is_none_or(|base| keeps_grid(base) == keeps_grid(&visit));
        if opens_path {
            self.notable_sizes.push(visit.clone());
        }
        if is_plain {
            let (recipe, steps) = (visit.made.recipe.clone(), visit.coverage.steps.clone());
            let loads = loads([&visit.made.coverage, &visit.coverage]);
            self.agreed.push(Agreed { recipe, cost, steps, loads });
        }
        if is_plain && (self.corpus.is_empty() || is_new && cost <= self.budget / CORPUS_SHARE) {
            self.corpus.push(visit.clone());
        }
        if is_plain && !plan.is_fallback && (is_new || self.found.kept.len() < 4) {
            self.found.keep(visit.made.clone(), plan);
        }
        visit
    }
}

/// With a range of large floats halved, so that a pass names the least range that shows a difference.
fn with_range_nearer_zero(recipe: &Recipe) -> Option<Recipe> {
    let mut nearer = recipe.clone();
    for change in &mut nearer.changes {
        if let Change::Between { ends, .. } = change
            && ends.iter().any(|end| end.get().abs() > 2.0 * LARGEST_ORDINARY_VALUE)
        {
            *ends = ends.map(|end| Number::rounded(end.get() / 2.0, 6));
        }
    }
    (nearer != *recipe).then_some(nearer)
}

fn refused(reason: Reason) -> Emulated {
    Emulated { difference: Some(Difference::from(reason)), ..Emulated::default() }
}
