//! A candidate with `// when:` leaves some inputs to the original's kernels. Most cases must meet its
//! condition, and some must lie on each side of it.

use super::{Explorer, Visit};
use crate::oracle::Recipe;

const ROUND_UNITS: [i64; 8] = [1, 2, 4, 8, 16, 32, 128, 1024];

impl Explorer<'_> {
    /// `small`, with each size as near to what it was as the condition allows.
    pub(super) fn meeting_the_condition(&self, small: Recipe) -> Recipe {
        if self.condition.is_none() || self.meets_the_condition(&small) {
            return small;
        }
        let recorded = self.seed.sizes.iter().map(|size| size.recorded).collect();
        let mut starts = vec![Recipe { sizes: recorded, ..small.clone() }];
        starts.extend(self.growable().into_iter().flat_map(|at| self.with_sizes_near(&small, at)));
        let Some(mut recipe) = starts.into_iter().find(|it| self.meets_the_condition(it)) else {
            return small;
        };
        for at in self.growable() {
            let mut wanted = recipe.clone();
            wanted.sizes[at] = small.sizes[at];
            let nearest = self
                .with_sizes_near(&wanted, at)
                .into_iter()
                .filter(|it| it.sizes[at] < recipe.sizes[at]);
            recipe = nearest
                .into_iter()
                .find(|it| self.meets_the_condition(it))
                .unwrap_or(recipe.clone());
        }
        recipe
    }

    /// `recipe` with one size rounded up, if that meets the condition.
    pub(super) fn rounded_for_the_condition(&self, recipe: Recipe, at: usize) -> Recipe {
        if self.condition.is_none() {
            return recipe;
        }
        let mut rounded = self.with_sizes_near(&recipe, at).into_iter();
        let is_near =
            |it: &Recipe| (recipe.sizes[at]..2 * recipe.sizes[at]).contains(&it.sizes[at]);
        rounded.find(|it| is_near(it) && self.meets_the_condition(it)).unwrap_or(recipe.clone())
    }

    /// Each size just below, at and just above each integer of the condition.
    pub(super) fn across_the_condition(&self, base: &Visit) -> Vec<Recipe> {
        let Some(boundaries) = &self.condition else { return Vec::new() };
        let (lean, mut recipes) = (self.lean(base), Vec::new());
        for at in self.growable() {
            let with = |value: i64| {
                let mut recipe = lean.clone();
                recipe.sizes[at] = self.grains[at].round_up(value);
                recipe
            };
            for &boundary in boundaries.iter().filter(|it| (1..1 << 30).contains(*it)) {
                let near = (boundary - 2..=boundary + 2).filter(|&it| it > 0).map(with);
                let near: Vec<Recipe> = near.collect();
                let met = near.iter().filter(|it| self.meets_the_condition(it)).count();
                // Otherwise the condition does not compare this size with it.
                if (1..near.len()).contains(&met) {
                    recipes.extend(near);
                }
            }
        }
        recipes
    }

    /// With one size rounded up to each unit, and at each integer of the condition. The nearest come first.
    fn with_sizes_near(&self, recipe: &Recipe, at: usize) -> Vec<Recipe> {
        let own = recipe.sizes[at].clamp(0, 1 << 40);
        let rounded = ROUND_UNITS.map(|unit| (own + unit - 1) / unit * unit);
        let boundaries = self.condition.iter().flatten().filter(|it| (1..1 << 30).contains(*it));
        let mut values: Vec<i64> =
            boundaries.flat_map(|&it| [it - 1, it, it + 1]).chain(rounded).collect();
        values.sort_unstable_by_key(|&value| (value < own, value.abs_diff(own)));
        let with = |value: i64| {
            let mut recipe = recipe.clone();
            recipe.sizes[at] = self.grains[at].round_up(value.max(1));
            recipe
        };
        values.into_iter().map(with).collect()
    }

    fn meets_the_condition(&self, recipe: &Recipe) -> bool {
        self.launches(recipe).is_some_and(|(_, candidate)| !candidate.is_fallback)
    }
}
