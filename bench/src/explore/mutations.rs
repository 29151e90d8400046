//! The changes that are worth making to a case, given what both kernels did in it.

use warpsmith_emulator::{Comparison, Source};

use super::{Explorer, Visit};
use crate::oracle::{Change, FieldShape, Number, Order, Recipe, Role, Shape, Values};

const BLOCK_SIZES: [i64; 6] = [32, 64, 128, 256, 512, 1024];
const SPECIAL_VALUES: [f64; 4] = [f64::NEG_INFINITY, f64::NAN, f64::INFINITY, -0.0];
/// The math library compares with many constants of its own.
const MOST_THRESHOLDS: usize = 10;
const MOST_ROW_LENGTHS: usize = 10;
/// Longer than any block, and than the usual arrays in shared memory.
const LONG_ROW: usize = 12_301;

/// One operand of a comparison whose other operand never changed.
pub(super) struct Test<'a> {
    pub(super) operand: Source,
    pub(super) against: f64,
    pub(super) is_literal: bool,
    comparison: &'a Comparison,
    is_originals: bool,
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
            .zip(&other.coverage.steps)
            .filter(|(own, other)| **own != 0 && **other == 0)
            .count()
    }

    pub(super) fn with_size(&self, at: usize, value: i64) -> Recipe {
        let mut recipe = self.made.recipe.clone();
        recipe.sizes[at] = value;
        recipe
    }

    fn with(&self, changes: impl IntoIterator<Item = Change>) -> Vec<Recipe> {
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
                            .flat_map(|value| [value - 1, value + 1])
                            .filter(|&value| value >= 0)
                            .collect::<Vec<_>>(),
                    );
                    // One value for the `else`.
                    let unnamed = (0..).find(|value| !values.contains(value));
                    values.extend(unnamed.filter(|_| values.contains(&size.recorded)));
                    values.extend([size.recorded]);
                    values
                }
                Role::Small => [1, 2, 3, own - 1, own + 1, own + 2, 0]
                    .into_iter()
                    .chain(compared.filter(|it| it.abs() < 64))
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

    pub(super) fn is_round(&self, visit: &Visit) -> bool {
        self.seed.extents().into_iter().all(|at| visit.made.recipe.sizes[at] % 4 == 0)
    }

    pub(super) fn values(&self, parent: &Visit) -> Vec<Recipe> {
        let is_float = |array: &crate::oracle::Array| {
            array.contents.element.is_some_and(|it| it.is_float())
                || array.columns.iter().any(|it| it.element.is_float())
        };
        let has_floats = self.seed.arrays.iter().any(is_float);
        let all = Values::UNUSUAL.into_iter().filter(|_| has_floats);
        all.map(|values| Recipe { values, ..parent.made.recipe.clone() }).collect()
    }

    /// Duplicates, runs, empty and long rows, and indices up to each size.
    pub(super) fn integer_shapes(&self, parent: &Visit) -> Vec<Recipe> {
        let (mut changes, mut unsorted) = (Vec::new(), Vec::new());
        for (buffer, array) in self.read_arrays(parent) {
            for (column, _) in
                array.columns.iter().enumerate().filter(|(_, it)| !it.element.is_float())
            {
                let shapes = [FieldShape::Lower, FieldShape::Wider, FieldShape::Equal];
                changes.extend(shapes.map(|shape| Change::Field { buffer, column, shape }));
            }
            changes.extend(array.keeps_order().then_some(Change::Unsorted(buffer)));
            let Some(integers) = &array.integers else { continue };
            let mut shapes = vec![Shape::AllEqual];
            if integers.order == Order::Offsets {
                let lengths = self
                    .boundaries
                    .values()
                    .filter(|&it| it < LONG_ROW as i64)
                    .take(MOST_ROW_LENGTHS);
                shapes.push(Shape::Few);
                shapes.extend(
                    [LONG_ROW, 2, 70]
                        .into_iter()
                        .chain(lengths.map(|it| it as usize + 1))
                        .map(Shape::Runs),
                );
            } else if integers.is_flags() {
                shapes.extend([5, 70, 600].map(Shape::Runs));
            } else {
                shapes.extend([
                    Shape::Random,
                    Shape::Runs(5),
                    Shape::Runs(70),
                    Shape::Few,
                    Shape::Alternating,
                    Shape::Swapped,
                    Shape::AnyValue,
                    Shape::UpTo(4 * integers.high.max(0) + 3),
                ]);
                let bounds = self.seed.sizes.iter().zip(&parent.made.sizes);
                let bounds = bounds.filter(|(size, _)| {
                    matches!(size.role, Role::Extent | Role::Small)
                        && size.recorded >= integers.high.max(2)
                });
                // An index may count from the end.
                let wrapped = bounds
                    .clone()
                    .map(|(_, &value)| Change::Plant { buffer, value: Number::new(-value as f64) });
                changes.extend(wrapped.filter(|_| integers.is_signed() && integers.high > 1));
                shapes.extend(bounds.map(|(size, &value)| {
                    Shape::UpTo(value - i64::from(size.recorded > integers.high))
                }));
            }
            changes.extend(shapes.into_iter().map(|shape| Change::Integers { buffer, shape }));
            if integers.order != Order::Offsets {
                changes.push(Change::Beyond { buffer, value: Number::new(0.0) });
                // A guard may be compiled to arithmetic, and without one the original faults.
                let minus_one = Change::Plant { buffer, value: Number::new(-1.0) };
                changes.extend((integers.is_signed() && integers.high > 1).then_some(minus_one));
                if array.keeps_order() {
                    let any_order = parent.made.recipe.with(Change::Unsorted(buffer));
                    unsorted.extend(
                        [Shape::Few, Shape::Runs(5), Shape::Swapped]
                            .map(|shape| any_order.with(Change::Integers { buffer, shape })),
                    );
                }
            }
        }
        [parent.with(changes), unsorted, self.matching_keys(parent)].concat()
    }

    /// Keys from two buffers are equal only if they are drawn from the same few.
    fn matching_keys(&self, parent: &Visit) -> Vec<Recipe> {
        let equalities =
            parent.made.coverage.comparisons.iter().filter(|it| it.is_equality && !it.is_float);
        let pairs = equalities.filter_map(|it| match it.sources {
            [
                Source::Memory { region: a, offset: None },
                Source::Memory { region: b, offset: None },
            ] => Some([a, b]),
            _ => None,
        });
        let buffers: Vec<usize> = pairs
            .flatten()
            .filter(|&at| self.seed.arrays[at].contents.element.is_some_and(|it| !it.is_float()))
            .collect();
        let with_keys = |count| {
            buffers.iter().fold(parent.made.recipe.clone(), |recipe, &buffer| {
                recipe.with(Change::Keys { buffer, count })
            })
        };
        [8, 200].map(with_keys).into()
    }

    pub(super) fn has_sentinel(&self, visit: &Visit) -> bool {
        matches!(visit.made.recipe.changes.last(), Some(&Change::Plant { buffer, .. }) if self.seed.arrays[buffer].integers.is_some())
    }

    /// The sentinels and thresholds that either kernel compares its data with.
    pub(super) fn compared_values(&self, parent: &Visit) -> Vec<Recipe> {
        let floats: Vec<usize> = self
            .read_arrays(parent)
            .filter(|(_, it)| it.contents.plain_floats().is_some())
            .map(|(at, _)| at)
            .collect();
        let (mut changes, mut thresholds) = (Vec::new(), Vec::new());
        for Test { operand, against, comparison, is_originals, .. } in parent.tests() {
            let value = Number::new(against + 0.0);
            match operand {
                Source::Memory { region: buffer, .. } if floats.contains(&buffer) => {
                    changes.extend([
                        Change::Plant { buffer, value },
                        Change::Beyond { buffer, value },
                    ]);
                }
                Source::Memory { region: buffer, .. }
                    if let Some(integers) = self.seed.arrays[buffer]
                        .integers
                        .as_ref()
                        .filter(|it| it.order == Order::Any || it.order == Order::Distinct) =>
                {
                    let steps =
                        if comparison.is_equality { &[0.0][..] } else { &[0.0, -1.0, 1.0, -7.0] };
                    // Only what the original guards against may be a sentinel.
                    let values = steps
                        .iter()
                        .map(|step| against + step)
                        .filter(|&it| is_originals || it >= integers.low.min(0) as f64);
                    changes.extend(
                        values.map(|value| Change::Plant { buffer, value: Number::new(value) }),
                    );
                }
                Source::Computed
                    if comparison.is_float && against != 0.0 && !thresholds.contains(&value) =>
                {
                    thresholds.push(value)
                }
                _ => {}
            }
        }
        // What is staged or scaled first is no longer known to come from a buffer.
        for value in thresholds.into_iter().take(MOST_THRESHOLDS) {
            changes.extend(floats.iter().take(2).flat_map(|&buffer| {
                [Change::Plant { buffer, value }, Change::Beyond { buffer, value }]
            }));
        }
        changes.extend(
            floats.iter().map(|&buffer| Change::Beyond { buffer, value: Number::new(0.0) }),
        );
        let zeros = |recipe: Recipe, &buffer: &usize| {
            recipe.with(Change::Beyond { buffer, value: Number::new(0.0) })
        };
        let all_but = |kept: &usize| {
            floats.iter().filter(|&it| it != kept).fold(parent.made.recipe.clone(), zeros)
        };
        [parent.with(changes), floats.iter().map(all_but).collect()].concat()
    }

    /// Factors below 1 come close to it, and no flag ends a sequence, so that what is far back still counts.
    pub(super) fn slow_decay(&self, parent: &Visit) -> Option<Recipe> {
        let recorded = self.seed.float_values(&self.seed.call).into_iter().enumerate();
        let decays: Vec<Change> = recorded
            .filter(|(_, value)| (0.5..1.0).contains(value))
            .map(|(scalar, _)| Change::Float { scalar, value: Number::new(0.999) })
            .collect();
        let flags = self
            .read_arrays(parent)
            .filter(|(_, it)| it.integers.as_ref().is_some_and(|it| it.low >= 0 && it.high <= 1));
        let cleared = flags.map(|(buffer, _)| Change::Beyond { buffer, value: Number::new(0.0) });
        (!decays.is_empty()).then(|| {
            decays
                .into_iter()
                .chain(cleared)
                .fold(parent.made.recipe.clone(), |recipe, change| recipe.with(change))
        })
    }

    pub(super) fn special_values(&self, parent: &Visit) -> Vec<Recipe> {
        let floats =
            self.read_arrays(parent).filter(|(_, array)| array.contents.plain_floats().is_some());
        let inputs = floats.flat_map(|(buffer, _)| SPECIAL_VALUES.map(|value| (buffer, value)));
        // What the original never reads may hold anything.
        let is_output = |&at: &usize| {
            self.seed.arrays[at].contents.plain_floats().is_some()
                && !parent.made.case.reference.reads[at]
                && parent.made.coverage.regions[at].end > 0
        };
        let outputs =
            (0..self.seed.arrays.len()).filter(is_output).map(|buffer| (buffer, f64::NAN));
        parent.with(
            outputs
                .chain(inputs)
                .map(|(buffer, value)| Change::Plant { buffer, value: Number::new(value) }),
        )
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
        recipes.extend(
            changes
                .into_iter()
                .filter(|it| matches!(it, Change::Misalign(_)))
                .map(|change| round.with(change)),
        );
        if !self.values(base).is_empty() {
            recipes
                .extend(Values::RARE.map(|values| Recipe { values, ..base.made.recipe.clone() }));
            let tied = Recipe { values: Values::Tied, ..base.made.recipe.clone() };
            recipes.extend(
                (0..self.seed.floats.len())
                    .map(|scalar| tied.with(Change::Float { scalar, value: Number::new(0.0) })),
            );
        }
        for (at, size) in self
            .seed
            .sizes
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_binding && it.role != Role::Follows)
        {
            let values = match size.role {
                Role::BlockSize => vec![size.recorded / 2, size.recorded * 2],
                _ => vec![size.recorded / 2, size.recorded - 1, 2 * size.recorded + 1],
            };
            let values = values
                .into_iter()
                .filter(|&value| value >= if size.role == Role::BlockSize { 32 } else { 1 });
            recipes.extend(values.map(|value| base.with_size(at, value)));
        }
        recipes
    }

    /// The buffers that the original touched in `visit`, and does not only write.
    fn read_arrays<'v>(
        &'v self,
        visit: &'v Visit,
    ) -> impl Iterator<Item = (usize, &'v crate::oracle::Array)> {
        let is_read = |(at, array): &(usize, &crate::oracle::Array)| {
            let is_touched =
                visit.made.coverage.regions.get(*at).is_some_and(|reach| reach.end > 0);
            is_touched
                && !array.is_fixed_table
                && !array.is_counter()
                && (!array.contents.is_only_written() || visit.made.case.reference.reads[*at])
        };
        self.seed.arrays.iter().enumerate().filter(is_read)
    }
}
