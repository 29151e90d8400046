//! The changes that are worth making to a case's arguments, given what both kernels did in it.

use warpsmith_emulator::{Comparison, Coverage, Source};

use super::data::DECAY_FACTORS;
use super::{Explorer, Visit};
use crate::oracle::{Change, Grain, Number, Recipe, Role, Values};

const BLOCK_SIZES: [i64; 6] = [32, 64, 128, 256, 512, 1024];

/// One operand of a comparison whose other operand never changed.
pub(super) struct Test<'a> {
    pub(super) operand: Source,
    pub(super) against: f64,
    pub(super) is_literal: bool,
    pub(super) comparison: &'a Comparison,
    pub(super) is_originals: bool,
}

impl Visit {
    pub(super) fn tests(&self) -> impl Iterator<Item = Test<'_>> {
        let both = [(&self.made.coverage, true), (&*self.coverage, false)];
        let comparisons = both.into_iter().flat_map(|(coverage, is_originals)| {
            coverage.comparisons.iter().map(move |it| (it, is_originals))
        });
        comparisons.flat_map(|(comparison, is_originals)| {
            (0..2).filter_map(move |side| {
                let [least, most] = comparison.ranges[1 - side];
                // A running maximum starts from a literal.
                let start = if least.abs() > most.abs() { least } else { most };
                let is_fixed = least == most || comparison.sources[1 - side] == Source::Literal;
                (is_fixed && start.is_finite()).then_some(Test {
                    operand: comparison.sources[side],
                    against: start,
                    is_literal: comparison.sources[1 - side] == Source::Literal,
                    comparison,
                    is_originals,
                })
            })
        })
    }

    /// How many of the candidate's steps ran here, and not in `other`.
    pub(super) fn steps_beyond(&self, other: &Self) -> usize {
        self.coverage
            .steps
            .iter()
            .zip(other.coverage.steps.iter().chain(std::iter::repeat(&0)))
            .filter(|(own, other)| **own != 0 && **other == 0)
            .count()
    }

    /// Whether a branch or a select of the candidate's went a way here that it did not in `other`.
    pub(super) fn has_ways_beyond(&self, other: &Self) -> bool {
        let ways = Coverage::RAN | Coverage::HELD | Coverage::FAILED;
        let others = other.coverage.steps.iter().chain(std::iter::repeat(&0));
        self.coverage.steps.iter().zip(others).any(|(own, other)| own & !other & ways != 0)
    }

    pub(super) fn with_size(&self, at: usize, value: i64) -> Recipe {
        let mut recipe = self.made.recipe.clone();
        recipe.sizes[at] = value;
        recipe
    }

    pub(super) fn with(&self, changes: impl IntoIterator<Item = Change>) -> Vec<Recipe> {
        changes.into_iter().map(|change| self.made.recipe.with(change)).collect()
    }
}

impl Explorer<'_> {
    /// Other flags, small integers, block sizes, null pointers and float arguments.
    pub(super) fn choices(&self, parent: &Visit) -> Vec<Recipe> {
        let (seed, mut recipes) = (self.seed, Vec::new());
        for (at, size) in seed.sizes.iter().enumerate().filter(|(_, size)| size.is_binding) {
            let (own, tests) = (parent.made.recipe.sizes[at], || {
                parent.tests().filter(|test| size.is_at(test.operand))
            });
            let compared = tests().map(|test| test.against as i64);
            let values: Vec<i64> = match size.role {
                Role::Bool => vec![1 - own],
                Role::Choice { .. } if self.tested_bits(parent, at) != 0 => (0..31)
                    .map(|bit| 1 << bit)
                    .filter(|bit| i64::from(self.tested_bits(parent, at)) & bit != 0)
                    .map(|bit| own ^ bit)
                    .collect(),
                Role::Choice { .. } => {
                    let mut values: Vec<i64> = compared.collect();
                    let beyond = tests()
                        .filter(|test| !test.comparison.is_equality)
                        .map(|test| test.against as i64);
                    values.extend(
                        beyond
                            .flat_map(|value| [value.saturating_sub(1), value.saturating_add(1)])
                            .filter(|&value| value >= 0)
                            .collect::<Vec<_>>(),
                    );
                    // One value for the `else`.
                    let unnamed = (0..).find(|value| !values.contains(value));
                    values.extend(unnamed.filter(|_| values.contains(&size.recorded)));
                    values.extend([size.recorded]);
                    values
                }
                Role::Small => [
                    1,
                    2,
                    3,
                    own.saturating_sub(1),
                    own.saturating_add(1),
                    own.saturating_add(2),
                    0,
                ]
                .into_iter()
                .chain(compared.filter(|it| it.unsigned_abs() < 64))
                .filter(|&it| it >= size.recorded.min(0))
                .collect(),
                Role::BlockSize => BLOCK_SIZES.to_vec(),
                Role::Extent | Role::Follows => Vec::new(),
            };
            recipes.extend(values.iter().map(|&value| parent.with_size(at, value)));
            // The host may have chosen the block to hold a row.
            for &threads in values.iter().filter(|_| size.role == Role::BlockSize) {
                let mut recipe = parent.with_size(at, threads);
                for row in seed.extents().into_iter().filter(|&it| {
                    (size.recorded / 2 + 1..=size.recorded).contains(&seed.sizes[it].recorded)
                }) {
                    recipe.sizes[row] = self.grains[row].round_up(threads - 3);
                }
                recipes.push(recipe);
            }
        }
        let mut changes =
            Vec::from_iter((!seed.floats.is_empty()).then_some(Change::RecordedScalars));
        let identities = seed.floats.iter().enumerate().filter(|(_, it)| it.may_be_identity);
        changes.extend(
            identities.map(|(scalar, _)| Change::Float { scalar, value: Number::new(0.37) }),
        );
        for test in parent.tests() {
            let Source::Parameter { position, offset, .. } = test.operand else { continue };
            let pointer =
                seed.pointers.iter().position(|it| (it.position, it.offset) == (position, offset));
            changes.extend(
                pointer.filter(|_| test.is_originals && test.against == 0.0).map(Change::Pointer),
            );
            let scalar =
                seed.floats.iter().position(|it| (it.position, it.offset) == (position, offset));
            if let Some(scalar) = scalar.filter(|_| test.against.abs() < 1e6) {
                let steps =
                    if test.comparison.is_equality { &[0.0][..] } else { &[0.0, 0.5, -0.5] };
                changes.extend(
                    steps.iter().map(|step| Change::Float {
                        scalar,
                        value: Number::new(test.against + step),
                    }),
                );
            }
        }
        [parent.with(changes), recipes].concat()
    }

    /// The float arguments that may change alone, each with its recorded value.
    pub(super) fn free_scalars(&self, parent: &Visit) -> Vec<(usize, f64)> {
        let is_free = |&(scalar, recorded): &(usize, f64)| {
            let float = &self.seed.floats[scalar];
            // The ends of a range must keep their order.
            let is_bound = parent.made.coverage.comparisons.iter().any(|it| {
                let is_ordering =
                    !(it.is_equality || it.tests_for_nan || it.sources.contains(&Source::Literal));
                is_ordering && it.sources.iter().any(|&source| float.is_at(source))
            });
            !float.may_be_identity && !is_bound && recorded != 0.0
        };
        self.seed.float_values(&self.seed.call).into_iter().enumerate().filter(is_free).collect()
    }

    /// Each float argument in turn: as recorded, with the other sign, and close to 1 if it may be a decay.
    pub(super) fn each_scalar(&self, parent: &Visit) -> Vec<Recipe> {
        let mut changes = Vec::new();
        for (scalar, recorded) in self.free_scalars(parent) {
            let is_epsilon = (0.0..1e-3).contains(&recorded);
            let values = [
                Some(recorded),
                (!is_epsilon).then_some(-recorded),
                DECAY_FACTORS.contains(&recorded).then_some(0.9999),
                Some(8.0 * recorded),
                Some(recorded / 8.0),
            ];
            changes.extend(
                values
                    .into_iter()
                    .flatten()
                    .map(|value| Change::Float { scalar, value: Number::new(value) }),
            );
        }
        parent.with(changes)
    }

    /// `base` with as many of its flags and small integers changed at once as the original can take.
    pub(super) fn all_changed(&self, base: &Visit, choices: &[Visit]) -> Recipe {
        let mut recipe = base.made.recipe.clone();
        for choice in choices
            .iter()
            .filter(|it| self.condition(&it.made).is_none() && !it.made.is_short)
            .map(|it| &it.made.recipe)
        {
            let mut next = recipe.clone();
            for (at, size) in self
                .seed
                .sizes
                .iter()
                .enumerate()
                .filter(|(_, it)| it.role != Role::BlockSize && it.role != Role::Extent)
            {
                // An odd value above 1 says most.
                let is_dull = next.sizes[at] == size.recorded
                    || size.role == Role::Small && choice.sizes[at] == 3;
                if choice.sizes[at] != size.recorded && is_dull {
                    next.sizes[at] = choice.sizes[at];
                }
            }
            let pointers = choice
                .changes
                .iter()
                .filter(|it| matches!(it, Change::Pointer(at) if self.seed.pointers[*at].is_null));
            next = pointers.fold(next, |next, &change| next.with(change));
            if next != recipe && self.judge.oracle.sound(self.seed, &next).is_some() {
                recipe = next;
            }
        }
        recipe
    }

    fn tested_bits(&self, parent: &Visit, size: usize) -> u32 {
        let scalars = parent.made.coverage.scalars.iter().chain(&self.seed.coverage.scalars);
        scalars
            .filter(|it| self.seed.sizes[size].is_at(it.source))
            .fold(0, |bits, it| bits | it.tested_bits)
    }

    /// Other small extents: unequal, tiny, and round enough for a fast path.
    pub(super) fn shapes(&self, parent: &Visit) -> Vec<Recipe> {
        let (extents, own) = (self.seed.extents(), &parent.made.recipe);
        let all = |rule: &dyn Fn(i64, usize) -> i64| {
            let mut recipe = own.clone();
            extents.iter().zip(0..).for_each(|(&at, place)| recipe.sizes[at] = rule(place, at));
            recipe
        };
        let (last, largest) = (
            extents.len() as i64 - 1,
            extents.iter().map(|&at| own.sizes[at].min(149)).max().unwrap_or(0),
        );
        let stepped = |place: i64| largest - (largest * place / 7).min(largest - 1);
        let round = |unit: i64, factors: [i64; 2]| {
            all(&|place, at| self.grains[at].round_up(unit * factors[place as usize % 2]))
        };
        let mut recipes = vec![
            all(&|place, at| self.grains[at].odd_near(stepped(place))),
            all(&|place, at| self.grains[at].round_up(stepped(last - place) / 8 * 8 + 4)),
            all(&|place, at| self.grains[at].odd_near(stepped(last - place))),
            all(&|_, at| self.grains[at].round_up(3)),
            all(&|_, at| self.grains[at].round_up(1)),
        ];
        for &at in &extents {
            let sizes = [1, 2, own.sizes[at] + 1, own.sizes[at] + 2, own.sizes[at] + 3];
            let rounded = [1, own.sizes[at] + 1].map(|size| self.grains[at].round_up(size));
            recipes.extend(sizes.into_iter().chain(rounded).map(|size| parent.with_size(at, size)));
        }
        recipes.extend([
            round(8, [3, 5]),
            round(32, [3, 1]),
            round(32, [1, 3]),
            round(64, [1, 3]),
            round(128, [1, 2]),
            round(128, [3, 1]),
        ]);
        recipes.push(self.seed.shrunk(own, &extents, 301, self.grains));
        recipes
    }

    /// A path for round sizes may forget to ask about one of them.
    pub(super) fn one_off(&self, parent: &Visit) -> Vec<Recipe> {
        let own = &parent.made.recipe.sizes;
        self.growable().into_iter().map(|at| parent.with_size(at, own[at] + 1)).collect()
    }

    /// Each extent one below a power of two, where every tile or step leaves its longest remainder.
    pub(super) fn longest_remainders(&self, from: &Recipe) -> Vec<Recipe> {
        let with_all_ones = |at: usize| {
            let mut recipe = from.clone();
            recipe.sizes[at] = Grain::PowerOfTwo.round_up(from.sizes[at] + 1) - 1;
            recipe
        };
        self.seed.extents().into_iter().map(with_all_ones).collect()
    }

    pub(super) fn is_round(&self, visit: &Visit) -> bool {
        self.seed.extents().into_iter().all(|at| visit.made.recipe.sizes[at] % 4 == 0)
    }

    /// What the program as it stands never does. A difference here becomes an assumption.
    pub(super) fn limits(&self, base: &Visit) -> Vec<Recipe> {
        let mut changes = Vec::new();
        for (buffer, array) in self.seed.arrays.iter().enumerate() {
            changes.extend(array.is_fixed_table.then_some(Change::Table(buffer)));
            changes.extend(
                self.found
                    .has_wider_accesses(self.seed, buffer)
                    .then_some(Change::Misalign(buffer)),
            );
        }
        let mut recipes = base.with(changes.iter().copied());
        // A vector path may be taken only at round sizes.
        let mut round = base.made.recipe.clone();
        self.seed.extents().into_iter().for_each(|at| {
            round.sizes[at] = self.grains[at].round_up((round.sizes[at] + 15) / 16 * 16)
        });
        // The elements before the first whole vector may be more than there are.
        let tiny = self.seed.shrunk(&base.made.recipe, &self.seed.extents(), 1, self.grains);
        for change in changes.into_iter().filter(|it| matches!(it, Change::Misalign(_))) {
            recipes.extend([round.with(change), tiny.with(change)]);
        }
        if !self.values(base).is_empty() {
            recipes
                .extend(Values::RARE.map(|values| Recipe { values, ..base.made.recipe.clone() }));
            let tied = Recipe { values: Values::Tied, ..base.made.recipe.clone() };
            for scalar in 0..self.seed.floats.len() {
                let zero = Change::Float { scalar, value: Number::new(0.0) };
                recipes.extend([base.made.recipe.with(zero), tied.with(zero)]);
            }
        }
        recipes
    }

    /// Other values for the sizes that the program as it stands never changes.
    pub(super) fn fixed_sizes(&self, base: &Visit) -> Vec<Recipe> {
        let mut recipes = Vec::new();
        for (at, size) in self
            .seed
            .sizes
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_binding && it.role != Role::Follows)
        {
            let values = match size.role {
                Role::BlockSize => vec![size.recorded / 2, size.recorded * 2],
                _ => vec![
                    size.recorded / 2,
                    size.recorded.saturating_sub(1),
                    size.recorded.saturating_mul(2) | 1,
                ],
            };
            let values = values
                .into_iter()
                .filter(|&value| value >= if size.role == Role::BlockSize { 32 } else { 1 });
            recipes.extend(values.map(|value| base.with_size(at, value)));
        }
        recipes
    }
}
