//! Cases in which a size and the data are both at an extreme. Each alone leaves room that the other uses
//! up: a packed sum overflows only in the longest window that its guard admits, and only if all of it is full.

use warpsmith_emulator::{Comparison, Coverage, Source};

use super::bisection::last_same;
use super::{Explorer, Visit};
use crate::judge::Stop;
use crate::oracle::{Change, Recipe, Shape, Values};

const ORDER: u8 = Coverage::LESS | Coverage::EQUAL | Coverage::GREATER;
const MOST_GUARDS: usize = 2;
const MOST_COUNTS: usize = 4;

impl Explorer<'_> {
    /// After the size `at` has grown from the case `before` to the case `grown`.
    pub(super) fn try_corners(
        &mut self,
        at: usize,
        before: Option<&Visit>,
        grown: &Visit,
    ) -> Result<(), Stop> {
        if let Some(before) = before {
            for step in turning_guards(before, grown).into_iter().take(MOST_GUARDS) {
                self.try_last_guarded_sizes((at, before.made.recipe.sizes[at]), grown, step)?;
            }
        }
        let most = self.usual_allowance();
        let mut recipes = self.at_compared_counts(grown, at);
        recipes.retain(|_| grown.made.cost <= most);
        recipes.iter().try_for_each(|recipe| self.visit(recipe, most).map(drop))
    }

    /// Data whose terms all pull one way: floats near 0 or all alike, and the greatest integers.
    pub(super) fn uniform_data(&self, parent: &Visit) -> Vec<Recipe> {
        let mut recipes = self.values(parent);
        recipes.retain(|it| [Values::Small, Values::Level].contains(&it.values));
        let greatest = self
            .plain_numbers(parent)
            .map(|(buffer, _)| Change::Integers { buffer, shape: Shape::Greatest });
        let all_greatest = greatest.fold(parent.made.recipe.clone(), |all, it| all.with(it));
        recipes.extend((all_greatest != parent.made.recipe).then_some(all_greatest));
        for (buffer, _) in self.plain_numbers(parent) {
            let shapes = [Shape::Greatest, Shape::AllEqual];
            recipes.extend(parent.with(shapes.map(|shape| Change::Integers { buffer, shape })));
        }
        recipes
    }

    /// Finds the last value of the size `at`, past `from`, before the guard at `step` turns as it
    /// has in `grown`, and tries uniform data there.
    fn try_last_guarded_sizes(
        &mut self,
        (at, from): (usize, i64),
        grown: &Visit,
        step: usize,
    ) -> Result<(), Stop> {
        let Some(base) = self.base.clone() else { return Ok(()) };
        let (set, most) = (self.setter(self.lean(&base), at), self.usual_allowance());
        let far_side = order(&grown.coverage, step);
        let within = last_same((from, grown.made.recipe.sizes[at]), |_, size| {
            let run = self.run(&set(size), most)?;
            Ok::<_, Stop>(run.is_some_and(|(.., run)| order(&run.coverage, step) != far_side))
        })?;
        // Where the operands are equal, the guard may already have turned.
        for size in [within, within - 1] {
            for recipe in self.uniform_data(grown) {
                self.visit(&Recipe { sizes: set(size).sizes, ..recipe }, most)?;
            }
        }
        Ok(())
    }

    /// Each size but `grown` at a value that the candidate compared it with and never found equal,
    /// as a list's capacity at the number of hits in the first tile.
    fn at_compared_counts(&self, parent: &Visit, grown: usize) -> Vec<Recipe> {
        let was_never_equal = |it: &&Comparison| {
            !it.is_float && parent.coverage.steps[it.step] & Coverage::EQUAL == 0
        };
        let mut recipes = Vec::new();
        for comparison in parent.coverage.comparisons.iter().filter(was_never_equal) {
            for side in (0..2).filter(|&side| comparison.sources[1 - side] == Source::Computed) {
                let is_compared = |&at: &usize| {
                    at != grown && self.seed.sizes[at].is_at(comparison.sources[side])
                };
                let Some(at) = self.growable().into_iter().find(is_compared) else { continue };
                let counts = comparison.ranges[1 - side].map(|it| it as i64);
                let fits = |count: &i64| (1..=parent.made.recipe.sizes[grown]).contains(count);
                let counts = counts.into_iter().filter(fits);
                recipes.extend(counts.map(|count| parent.with_size(at, count)));
            }
        }
        recipes.dedup();
        recipes.truncate(MOST_COUNTS);
        recipes
    }
}

/// How the operands at a comparison's `step` stood.
fn order(coverage: &Coverage, step: usize) -> u8 {
    coverage.steps.get(step).map_or(0, |seen| seen & ORDER)
}

/// The steps at which the candidate alone holds a value of the whole launch against a constant, and
/// finds it on one side in `smaller` and on the other in `larger`.
fn turning_guards(smaller: &Visit, larger: &Visit) -> Vec<usize> {
    let is_originals = |value: f64| larger.tests().any(|it| it.is_originals && it.against == value);
    let guards = larger.tests().filter(|test| {
        let Comparison { step, ranges, is_float, is_equality, is_of_data, is_extreme, .. } =
            *test.comparison;
        test.is_literal
            && !(test.is_originals || is_float || is_equality || is_of_data || is_extreme)
            && ranges.iter().all(|[least, most]| least == most)
            && ![0, order(&larger.coverage, step)].contains(&order(&smaller.coverage, step))
            && !is_originals(test.against)
    });
    guards.map(|test| test.comparison.step).collect()
}
