//! The limits that a candidate brings with it, such as the room in a tile, the probes of a table, or the
//! range of a cheaper formula. Its bugs lie just inside them, so the search climbs towards each, and
//! then moves along it. A pass names those that it could not reach.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use warpsmith_emulator::{Comparison, Coverage, Location, Source};

use super::draws::Dice;
use super::quotes::{code_at, is_originals, quoted};
use super::{Agreed, Explorer, Visit};
use crate::case::Build;
use crate::judge::Stop;
use crate::oracle::{Change, Number, Recipe, Shape};

/// Random sizes meet smaller limits often enough, and larger ones stand for no limit.
const LIMITS: std::ops::Range<f64> = 16.0..(1 << 24) as f64;
/// A loop of fixed length always ends alike, and a count that the input decides does not.
const FEWEST_LOADS: usize = 3;
const CASES_FOR_EACH: usize = 200;
const MOST_CASES: usize = 600;
/// A case is changed if it is the nearest to the limit among so many.
const RIVALS: usize = 24;

/// An integer literal that only the candidate compares with.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Capacity {
    at: Location,
    limit: i64,
}

/// The greatest value that one case held against each capacity.
pub(super) type Loads = BTreeMap<Capacity, i64>;

pub(super) fn loads([original, candidate]: [&Coverage; 2]) -> Loads {
    let known = Vec::from_iter(original.comparisons.iter().filter_map(limit_and_load));
    let mut loads = Loads::new();
    for test in &candidate.comparisons {
        if let Some(((limit, load), at)) = limit_and_load(test).zip(test.location.clone())
            && known.iter().all(|(own, _)| *own != limit)
        {
            let most = loads.entry(Capacity { at, limit }).or_insert(load);
            *most = load.max(*most);
        }
    }
    loads
}

/// A compiler tests a loop's end for equality, and such a counter never passes it.
fn limit_and_load(test: &Comparison) -> Option<(i64, i64)> {
    let side = test.sources.iter().position(|it| *it == Source::Literal)?;
    let [limit, load] = [test.ranges[side][1], test.ranges[1 - side][1]];
    let is_limit = !test.is_float && LIMITS.contains(&limit) && !(test.is_equality && load > limit);
    (is_limit && load > 0.0).then_some((limit as i64, load as i64))
}

/// The loads of all cases.
#[derive(Default)]
pub(super) struct Capacities(BTreeMap<Capacity, BTreeSet<i64>>);

impl Capacities {
    pub(super) fn add(&mut self, loads: Loads) {
        for (capacity, load) in loads {
            self.0.entry(capacity).or_default().insert(load);
        }
    }

    /// Those that the input fills more or less, each with its greatest load.
    fn variable(&self) -> impl Iterator<Item = (&Capacity, i64)> {
        let variable = self.0.iter().filter(|(_, loads)| loads.len() >= FEWEST_LOADS);
        variable.filter_map(|(capacity, loads)| Some((capacity, *loads.last()?)))
    }

    pub(super) fn assumptions(&self, [original, candidate]: [&Build; 2]) -> Vec<String> {
        // A test may come after the step that it guards, or before it.
        let unreached = self.variable().filter(|(it, most)| most + 1 < it.limit);
        let describe = |(Capacity { at, .. }, most): (&Capacity, i64)| {
            let code = Some(code_at(candidate, at)).filter(|it| !is_originals(original, it))?;
            Some(format!(
                "the candidate's limit in {} is never met, or is right: no case got past {most}",
                quoted([code])?
            ))
        };
        unreached.filter_map(describe).collect()
    }
}

impl Explorer<'_> {
    /// Spends up to `percent` of the budget, whatever was spent before.
    pub(super) fn fill_capacities(&mut self, base: &Visit, percent: u64) -> Result<(), Stop> {
        let (end, dice) = (self.percent_after(percent), &mut Dice::seeded(7));
        let all = Vec::from_iter(self.found.capacities.variable().map(|(it, _)| it.clone()));
        for capacity in all.iter().cycle().take(MOST_CASES.min(CASES_FOR_EACH * all.len())) {
            if !self.has_budget(end) {
                break;
            }
            let Some((parent, load)) = self.case_near(capacity, dice) else { continue };
            let recipe = self.towards(base, (parent, load), capacity.limit, dice);
            if self.visit(&recipe, self.allowance(base))?.is_none() {
                self.spent += base.cost / 2;
            }
        }
        Ok(())
    }

    /// One that is cheap and near the limit, with its load. A limit may be one of several conditions
    /// for a path, so the case must also take some way that others do not.
    fn case_near(&self, capacity: &Capacity, dice: &mut Dice) -> Option<(&Agreed, i64)> {
        let loaded = self.agreed.iter().filter_map(|it| Some((it, *it.loads.get(capacity)?)));
        let mut loaded = Vec::from_iter(loaded);
        let [one, other] = [loaded.choose(&mut dice.0)?.0, loaded.choose(&mut dice.0)?.0];
        let ran = |case: &Agreed, step: usize| case.steps.get(step).is_some_and(|it| *it != 0);
        let own_steps = (0..one.steps.len()).filter(|&step| ran(one, step) && !ran(other, step));
        if let Some(step) = own_steps.choose(&mut dice.0) {
            loaded.retain(|(case, _)| ran(case, step));
        }
        // A case that costs four times as much is worth as little as one with half the load.
        let distance = |(case, load): &(&Agreed, i64)| {
            (*load as f64 / capacity.limit as f64).log2().abs() + (case.cost as f64).log2() / 2.0
        };
        loaded.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        loaded.get(dice.up_to(loaded.len().min(RIVALS) as i64) as usize - 1).copied()
    }

    /// Nothing says which size or data makes the load, so one is picked at random, as if the load grew with it.
    fn towards(
        &self,
        base: &Visit,
        (parent, load): (&Agreed, i64),
        limit: i64,
        dice: &mut Dice,
    ) -> Recipe {
        let parent_is_dear = parent.cost > base.cost;
        let parent = &parent.recipe;
        let mut recipe = Recipe { draw: dice.0.random(), ..parent.clone() };
        let sizes = self.growable();
        let storable = |buffer: usize| {
            Some((buffer, self.seed.arrays[buffer].integers.as_ref()?.largest_storable()))
        };
        let buffers = Vec::from_iter(self.stray_buffers(base).into_iter().filter_map(storable));
        let Some(&at) = sizes.choose(&mut dice.0) else { return self.nearby(base, parent, dice) };
        // A size that makes no load only makes the case dear.
        if let Some(&other) = sizes.choose(&mut dice.0).filter(|it| **it != at && parent_is_dear) {
            self.scale(&mut recipe, other, dice.0.random_range(-6.0..-1.0_f64).exp2());
        }
        let recorded = |at: usize| self.seed.sizes[at].recorded;
        let mut factor = limit as f64 / load as f64;
        // What the limit holds may have to wrap around, or to be used again.
        let past_the_limit =
            dice.0.random_range(1.0..3.0) * limit as f64 / recipe.sizes[at].max(1) as f64;
        match dice.0.random_range(0..12) {
            0 => return self.nearby(base, parent, dice),
            1 if let Some(&(buffer, largest)) = buffers.choose(&mut dice.0) => {
                let shape = Shape::UpTo(dice.up_to(2 * limit).min(largest));
                return recipe.with(Change::Integers { buffer, shape });
            }
            2 if let Some(&(buffer, largest)) = buffers.choose(&mut dice.0) => {
                let value = Number::new((limit - dice.up_to(limit / 4)).min(largest) as f64);
                (recipe, factor) = (recipe.with(Change::Plant { buffer, value }), past_the_limit);
            }
            3 => factor = past_the_limit,
            4 => factor *= dice.0.random_range(0.5..1.0),
            // The same load in another shape.
            5..=7 if let Some(&other) = sizes.choose(&mut dice.0).filter(|it| **it != at) => {
                let share = dice.0.random_range(-2.0..1.0_f64).exp2();
                self.scale(&mut recipe, other, share);
                factor /= share;
            }
            _ => {}
        }
        self.scale(&mut recipe, at, factor);
        for other in sizes.into_iter().filter(|&it| it != at && factor > 1.0) {
            match dice.0.random_range(0..4) {
                // One size may bound another.
                0 | 1 if recorded(other) > recorded(at) => self.scale(&mut recipe, other, factor),
                2 => self.scale(&mut recipe, other, 1.0 / factor),
                _ => {}
            }
        }
        recipe
    }

    fn scale(&self, recipe: &mut Recipe, at: usize, factor: f64) {
        let value = (recipe.sizes[at].max(1) as f64 * factor) as i64;
        recipe.sizes[at] = self.grains[at].round_up(value.clamp(1, self.largest_sizes[at]));
    }
}
