//! Changes many sizes at once, since a path may need several of them to stand in some relation.

use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use warpsmith_emulator::Source;

use super::{Explorer, Visit};
use crate::oracle::{Recipe, Role};

const RANDOM_CASES: usize = 60;
const LARGEST_FACTORED_CONSTANT: i64 = 100;
/// The product of the sizes that grow together, as powers of two. Each case is larger than the one before.
const JOINT_GROWTH: [f64; 2] = [10.0, 20.0];
/// No powers of two, which the recorded one usually is.
const QUOTIENTS: [i64; 3] = [6, 3, 5];
const LEAST_GROWN: f64 = 4.0;
/// A few such steps leave any block, and still lie within an enlarged extent.
const LONG_STEP: i64 = 601;

impl Explorer<'_> {
    /// Every size at the largest constant that it is compared with, as in `rows <= 256 && cols <= 64`.
    pub(super) fn all_at_their_limits(&self, base: &Visit) -> Vec<Recipe> {
        let lean = self.lean(base);
        let at_limits = |step: i64| {
            let mut recipe = lean.clone();
            for at in self.growable() {
                let size = &self.seed.sizes[at];
                let tests = base.tests().filter(|test| size.is_at(test.operand));
                if let Some(limit) = tests
                    .filter(|test| test.is_literal)
                    .map(|test| test.against as i64)
                    .max()
                    .filter(|&it| (9..1 << 24).contains(&it))
                {
                    recipe.sizes[at] = self.grains[at].round_up(limit + step);
                }
            }
            recipe
        };
        [-1, 0, 1].map(at_limits).into()
    }

    /// Each small size that sizes no buffer: at the ends of a byte, and as a long step through each extent.
    pub(super) fn far_small_sizes(&self, base: &Visit) -> Vec<Recipe> {
        let (enlarged, mut recipes) = (self.enlarged(base), Vec::new());
        let is_free = |&at: &usize| {
            self.seed.sizes[at].role == Role::Small
                && !self.seed.arrays.iter().any(|array| array.has_factor(at))
        };
        for at in self.growable().into_iter().filter(is_free) {
            let with = |from: &Recipe, value: i64| {
                let mut recipe = from.clone();
                recipe.sizes[at] = self.grains[at].round_up(value);
                recipe
            };
            recipes.extend([255, 128].map(|value| with(&base.made.recipe, value)));
            recipes.extend(enlarged.iter().map(|from| with(from, LONG_STEP)));
        }
        recipes
    }

    /// A small size that was a multiple of another, as other multiples of it: heads in groups of 5 or 6.
    pub(super) fn other_quotients(&self, base: &Visit) -> Vec<Recipe> {
        let recorded = |at: usize| self.seed.sizes[at].recorded;
        let mut small = self.growable();
        small.retain(|&at| (2..=LARGEST_FACTORED_CONSTANT).contains(&recorded(at)));
        let mut recipes = Vec::new();
        for &whole in &small {
            let divides = |&&part: &&usize| {
                recorded(part) < recorded(whole) && recorded(whole) % recorded(part) == 0
            };
            for &part in small.iter().filter(divides) {
                recipes.extend(QUOTIENTS.map(|quotient| {
                    let mut recipe = base.with_size(part, recorded(part));
                    recipe.sizes[whole] = quotient * recorded(part);
                    (quotient, recipe)
                }));
            }
        }
        recipes.sort_by_key(|(quotient, _)| QUOTIENTS.iter().position(|it| it == quotient));
        recipes.into_iter().map(|(_, recipe)| recipe).collect()
    }

    /// Two small sizes whose product is a constant that the candidate asks for, as in `kh * kw == 9`.
    pub(super) fn factored(&self, base: &Visit) -> Vec<Recipe> {
        let sizes =
            self.growable().into_iter().filter(|&at| self.seed.sizes[at].role == Role::Small);
        let sizes: Vec<usize> = sizes.collect();
        let tests = base
            .tests()
            .filter(|it| !it.is_originals && it.is_literal && it.operand == Source::Computed);
        let equalities = tests.filter(|it| it.comparison.is_equality && !it.comparison.is_float);
        let products: BTreeSet<i64> = equalities
            .map(|it| it.against as i64)
            .filter(|it| (2..=LARGEST_FACTORED_CONSTANT).contains(it))
            .collect();
        let mut recipes = Vec::new();
        for product in products {
            for factor in (1..=product).filter(|factor| product % factor == 0) {
                for (nth, &first) in sizes.iter().enumerate() {
                    for &second in &sizes[nth + 1..] {
                        let mut recipe = base.with_size(first, factor);
                        recipe.sizes[second] = product / factor;
                        recipes.push(recipe);
                    }
                }
            }
        }
        recipes
    }

    /// Two or three sizes at once, whose product may outgrow an array or a group that each alone fits in.
    pub(super) fn grown_together(&self, base: &Visit) -> Vec<Recipe> {
        let (lean, sizes) = (self.lean(base), self.growable());
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (nth, &first) in sizes.iter().enumerate() {
            groups.extend(sizes[nth + 1..].iter().map(|&second| vec![first, second]));
        }
        let mut random = SmallRng::seed_from_u64(4);
        groups.shuffle(&mut random);
        // An empty group stands for any three.
        if sizes.len() > 2 {
            groups.push(Vec::new());
        }
        let draw = |(nth, group): (usize, &Vec<usize>)| {
            let mut group = group.clone();
            if group.is_empty() {
                group.clone_from(&sizes);
                group.shuffle(&mut random);
                group.truncate(3);
            }
            // A third of the cases is at the largest product, if the budget lasts.
            let progress = (1.5 * nth as f64 / RANDOM_CASES as f64).min(1.0);
            let bits = JOINT_GROWTH[0] + (JOINT_GROWTH[1] - JOINT_GROWTH[0]) * progress.sqrt();
            let weights: Vec<f64> = group.iter().map(|_| random.random_range(0.3..1.0)).collect();
            let spare =
                (bits - LEAST_GROWN * group.len() as f64).max(0.0) / weights.iter().sum::<f64>();
            let mut recipe = lean.clone();
            for (at, weight) in group.into_iter().zip(weights) {
                recipe.sizes[at] =
                    self.grains[at].round_up((LEAST_GROWN + spare * weight).exp2() as i64);
            }
            recipe
        };
        groups.iter().cycle().take(RANDOM_CASES).enumerate().map(draw).collect()
    }
}
