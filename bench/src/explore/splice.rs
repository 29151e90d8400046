//! Joins cases that passed one by one, since a fault may need several unusual things at once and show
//! no new coverage on the way.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Explorer, Visit};
use crate::oracle::{Change, Recipe, Shape, Values};

const SPLICED_CASES: usize = 120;
const MOST_CHANGES: usize = 3;

impl Explorer<'_> {
    /// Each has the sizes of one case, the changes of others, and in each buffer the floats of another.
    pub(super) fn spliced(&self, base: &Visit) -> Vec<Recipe> {
        let recipes = || self.agreed.iter().map(|(recipe, _)| recipe);
        let is_cheap = |(_, cost): &&(Recipe, u64)| *cost <= 3 * base.cost;
        let sizes = distinct(self.agreed.iter().filter(is_cheap).map(|(it, _)| &it.sizes));
        let changes = distinct(recipes().flat_map(|it| it.changes.iter().copied()));
        let mut values = distinct(recipes().map(|it| it.values));
        // These come with float arguments of their own, or cancel against any other.
        values.retain(|it| ![Values::Recorded, Values::Offset].contains(it));
        let floats = self.float_inputs(base);

        let mut random = SmallRng::seed_from_u64(3);
        let draw = |_| {
            let mut recipe = base.made.recipe.clone();
            let is_resized = random.random_bool(0.6);
            if let Some(&other) = sizes.choose(&mut random).filter(|_| is_resized) {
                recipe.sizes.clone_from(other);
            }
            recipe.values = values.choose(&mut random).copied().unwrap_or(recipe.values);
            for &buffer in &floats {
                if let Some(&values) = values.choose(&mut random)
                    && floats.len() > 1
                    && random.random_ratio(1, floats.len() as u32)
                {
                    recipe = recipe.with(Change::Floats { buffer, values });
                }
            }
            for _ in 0..random.random_range(0..=MOST_CHANGES) {
                if let Some(&change) = changes.choose(&mut random)
                    && !(is_resized && self.depends_on_sizes(change))
                {
                    recipe = recipe.with(change);
                }
            }
            recipe
        };
        (0..SPLICED_CASES).map(draw).collect()
    }

    /// Whether a change holds indices that were chosen for the sizes of its own case.
    fn depends_on_sizes(&self, change: Change) -> bool {
        match change {
            Change::Integers { shape: Shape::UpTo(_), .. } => true,
            Change::Plant { buffer, value } => {
                self.seed.arrays[buffer].integers.is_some() && value.get().abs() > 1.0
            }
            _ => false,
        }
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    for item in items {
        if !all.contains(&item) {
            all.push(item);
        }
    }
    all
}
