//! The changes that are worth making to a case's buffers, given what both kernels did with them.

use std::collections::BTreeSet;
use std::ops::Range;

use warpsmith_emulator::Source;

use super::mutations::Test;
use super::{Explorer, Visit};
use crate::oracle::{
    Array, Change, FieldShape, Layout, Number, Order, Recipe, Role, Shape, Values,
};

/// A float argument that was recorded in this range may be a decay factor.
pub(super) const DECAY_FACTORS: Range<f64> = 0.5..1.0;
const NEGLIGIBLE: Range<f64> = 1e-11..1e-3;
const SPECIAL_VALUES: [f64; 4] = [f64::NEG_INFINITY, f64::NAN, f64::INFINITY, -0.0];
/// The math library compares with many constants of its own.
const MOST_THRESHOLDS: usize = 10;
const MOST_ROW_LENGTHS: usize = 10;
/// Longer than any block, and than the usual arrays in shared memory.
const LONG_ROW: usize = 12_301;
/// The rows of a block of 128 then hold more than 16 bits count.
const USUAL_LONG_ROW: i64 = 530;
/// A hundred times a usual row, yet too short to hold every index.
const HUB_ROW: usize = 1100;
/// Of indices into their own buffer, as a tree's parents are.
const LONG_CHAIN: usize = 300;
/// A few keys that lie far apart, and more than a hash table's usual probes.
const STRIDED_KEYS: [i64; 2] = [3, 100];
/// So few that the entries of all rows lie close together.
const CLOSE_KEYS: u64 = 8;
/// None, the least, and more than a usual window of a search.
const ECHO_SHIFTS: [usize; 3] = [0, 1, 19];
/// A point at the origin, with one, three or four floats in each buffer, and points that coincide.
const COINCIDENCES: [Layout; 5] =
    [Layout::Hole(1), Layout::Hole(3), Layout::Hole(4), Layout::Runs(2), Layout::Periodic(36)];

impl Explorer<'_> {
    pub(super) fn values(&self, parent: &Visit) -> Vec<Recipe> {
        let is_float = |array: &Array| {
            array.contents.element.is_some_and(|it| it.is_float())
                || array.columns.iter().any(|it| it.element.is_float())
        };
        let has_floats = self.seed.arrays.iter().any(is_float);
        let all = Values::UNUSUAL.into_iter().filter(|_| has_floats);
        all.map(|values| Recipe { values, ..parent.made.recipe.clone() }).collect()
    }

    /// Each buffer of floats in turn.
    pub(super) fn one_buffer_with(&self, parent: &Visit, values: Values) -> Vec<Recipe> {
        let buffers = self.float_inputs(parent).into_iter();
        parent.with(buffers.map(|buffer| Change::Floats { buffer, values }))
    }

    pub(super) fn float_inputs(&self, parent: &Visit) -> Vec<usize> {
        let floats =
            self.read_arrays(parent).filter(|(_, it)| it.contents.plain_floats().is_some());
        floats.map(|(at, _)| at).collect()
    }

    /// Duplicates, runs, empty and long rows, and indices up to each size.
    pub(super) fn integer_shapes(&self, parent: &Visit) -> Vec<Recipe> {
        let (mut changes, mut disordered) = (Vec::new(), Vec::new());
        for (buffer, array) in self.read_arrays(parent) {
            for (column, _) in
                array.columns.iter().enumerate().filter(|(_, it)| !it.element.is_float())
            {
                let shapes = [FieldShape::Lower, FieldShape::Wider, FieldShape::Equal];
                changes.extend(shapes.map(|shape| Change::Field { buffer, column, shape }));
            }
            let has_order = array.keeps_order() || array.sorted_within.is_some();
            changes.extend(has_order.then_some(Change::Unsorted(buffer)));
            if array.sorted_within.is_some() {
                let repeated = parent.made.recipe.with(Change::Repeats(buffer));
                disordered.push(repeated.with(Change::Keys { buffer, count: CLOSE_KEYS }));
                disordered.push(repeated);
            }
            let Some(integers) = &array.integers else { continue };
            let mut shapes = vec![Shape::AllEqual];
            if integers.order == Order::Offsets {
                let lengths = self
                    .boundaries
                    .values()
                    .filter(|&it| it < LONG_ROW as i64)
                    .take(MOST_ROW_LENGTHS);
                shapes.extend([
                    Shape::Few,
                    Shape::NearlyEven,
                    Shape::UpTo(USUAL_LONG_ROW),
                    Shape::Hubs(HUB_ROW),
                ]);
                let limits = computed_limits(parent).take(MOST_ROW_LENGTHS);
                shapes.extend(limits.map(|limit| Shape::Hubs(limit + 1)));
                // The rows of a warp or a block then just fill an array, or just do not.
                let shares = self.boundaries.values().flat_map(|all| {
                    self.boundaries.thread_gaps().map(move |threads| all / threads)
                });
                let shares =
                    BTreeSet::from_iter(shares.filter(|it| (2..USUAL_LONG_ROW).contains(it)));
                shapes.extend(shares.into_iter().rev().take(MOST_ROW_LENGTHS).map(Shape::About));
                shapes.extend(
                    [LONG_ROW, 2, 70]
                        .into_iter()
                        .chain(lengths.map(|it| it as usize + 1))
                        .map(Shape::Runs),
                );
            } else if integers.is_flags() {
                shapes.extend([5, 70, 600].map(Shape::Runs));
                let value = Number::new(integers.largest_storable() as f64);
                changes
                    .extend((!array.contents.is_bool).then_some(Change::Plant { buffer, value }));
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
                    Shape::UpTo(integers.largest_of_half_width()),
                ]);
                if array.reach.is_indexed_by_data && integers.order != Order::Distinct {
                    shapes.extend([LONG_CHAIN, LONG_ROW].map(Shape::Chains));
                }
                let is_number =
                    integers.is_signed() && integers.high > 1 && integers.order == Order::Any;
                shapes.extend(is_number.then_some(Shape::Signs));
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
                for (size, &value) in bounds {
                    let most = value.saturating_sub(i64::from(size.recorded > integers.high));
                    shapes.push(Shape::UpTo(most));
                    let strided = STRIDED_KEYS.into_iter().filter(|keys| 32 * keys < most);
                    shapes.extend(strided.map(|keys| Shape::Strided { keys, most }));
                }
            }
            changes.extend(shapes.into_iter().map(|shape| Change::Integers { buffer, shape }));
            if integers.order != Order::Offsets {
                changes.push(Change::Beyond { buffer, value: Number::new(0.0) });
                // A guard may be compiled to arithmetic, and without one the original faults.
                let minus_one = Change::Plant { buffer, value: Number::new(-1.0) };
                changes.extend((integers.is_signed() && integers.high > 1).then_some(minus_one));
                if array.keeps_order() {
                    let any_order = parent.made.recipe.with(Change::Unsorted(buffer));
                    disordered.extend(
                        [Shape::Few, Shape::Runs(5), Shape::Swapped]
                            .map(|shape| any_order.with(Change::Integers { buffer, shape })),
                    );
                }
            }
        }
        let joint =
            [self.echoes(parent), self.matching_keys(parent), self.extreme_integers(parent)];
        [parent.with(changes), disordered, joint.concat()].concat()
    }

    /// In each buffer of plain numbers, and in all at once, since a product overflows only where two meet.
    fn extreme_integers(&self, parent: &Visit) -> Vec<Recipe> {
        let changes: Vec<Change> = self
            .plain_numbers(parent)
            .map(|(buffer, _)| Change::Integers { buffer, shape: Shape::Extremes })
            .collect();
        let all =
            changes.iter().fold(parent.made.recipe.clone(), |recipe, &change| recipe.with(change));
        [vec![all], parent.with(changes)].concat()
    }

    /// Long runs of the greatest values of each width, first of 8 and 16 bits, whose sums
    /// overflow a narrowed accumulator. The sizes are odd and then round, since packed arithmetic often has a path of its own.
    pub(super) fn saturated_sums(&self, parent: &Visit) -> Vec<Recipe> {
        let mut sized = self.enlarged(parent);
        for long in self.seed.extents() {
            let mut round = parent.made.recipe.clone();
            for at in self.seed.extents() {
                round.sizes[at] = self.grains[at].round_up(if at == long { 2048 } else { 16 });
            }
            sized.push(round);
        }
        let mut recipes = Vec::new();
        for bits in [8, 16, 24].into_iter().chain((9..32).rev()) {
            for (buffer, largest) in self.plain_numbers(parent) {
                let shape = Shape::Near(largest.min((1 << bits) - 1));
                let change = Change::Integers { buffer, shape };
                recipes.extend(sized.iter().map(|it| it.with(change)));
            }
        }
        recipes
    }

    /// The integer buffers that are no flags, offsets or permutations, each with the most that it can hold.
    pub(super) fn plain_numbers<'v>(
        &'v self,
        parent: &'v Visit,
    ) -> impl Iterator<Item = (usize, i64)> {
        self.read_arrays(parent).filter_map(|(buffer, array)| {
            let integers = array.integers.as_ref()?;
            let is_plain = integers.order == Order::Any && integers.high > 1;
            is_plain.then(|| (buffer, integers.largest_storable()))
        })
    }

    /// Each buffer of integers, with the nearest earlier one that it may be a version or a piece of, as with two strings or two frames.
    pub(super) fn alike_integers(&self, parent: &Visit) -> Vec<[usize; 2]> {
        let buffers = Vec::from_iter(self.plain_numbers(parent).map(|(buffer, _)| buffer));
        let length = |at: usize| self.seed.inputs.buffers[at].bytes.len();
        let is_compared = |at: usize| self.seed.arrays[at].is_compared_with_data;
        let is_alike = |a: usize, b: usize| {
            self.seed.arrays[a].unit() == self.seed.arrays[b].unit()
                && (length(a) == length(b) || is_compared(a) || is_compared(b))
        };
        let with_earlier = |(place, &buffer): (usize, &usize)| {
            let &other = buffers[..place].iter().rfind(|&&it| is_alike(it, buffer))?;
            Some(if length(buffer) > length(other) { [other, buffer] } else { [buffer, other] })
        };
        buffers.iter().enumerate().filter_map(with_earlier).collect()
    }

    /// Copies of a buffer, also of one that repeats itself, so that matches overlap; and its complement.
    fn echoes(&self, parent: &Visit) -> Vec<Recipe> {
        let mut recipes = Vec::new();
        for [buffer, source] in self.alike_integers(parent) {
            let copies =
                parent.with(ECHO_SHIFTS.map(|shift| Change::Echo { buffer, source, shift }));
            let repeats =
                [2, 3].map(|it| Change::Layout { buffer: source, layout: Layout::Periodic(it) });
            recipes.extend(repeats.map(|repeat| copies[0].with(repeat)));
            recipes.extend(copies);
            recipes.extend(parent.with([Change::Complement { buffer, source }]));
        }
        recipes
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

    /// Zeros and repeats at the same places in all buffers, also with no epsilon to keep a divisor from 0.
    pub(super) fn coincidences(&self, parent: &Visit) -> Vec<Recipe> {
        if self.float_inputs(parent).is_empty() {
            return Vec::new();
        }
        let alone = parent.with(COINCIDENCES.map(Change::SharedLayout));
        let mut recipes = alone.clone();
        for (scalar, _) in self.free_scalars(parent) {
            let zero = Change::Float { scalar, value: Number::new(0.0) };
            recipes.extend(alone.iter().map(|it| it.with(zero)));
        }
        recipes
    }

    /// Rows of very different sizes, if the candidate takes what is below a threshold for zero.
    pub(super) fn faint_rows(&self, parent: &Visit) -> Vec<Recipe> {
        let is_threshold = |test: Test<'_>| {
            !test.is_originals && test.is_literal && NEGLIGIBLE.contains(&test.against)
        };
        if !parent.tests().any(is_threshold) {
            return Vec::new();
        }
        let mut changes = Vec::new();
        for buffer in self.float_inputs(parent) {
            let sizes = self.growable().into_iter();
            for at in sizes.filter(|&at| self.seed.arrays[buffer].has_factor(at)) {
                let layout = Layout::Faint(parent.made.sizes[at].max(1) as usize);
                changes.push(Change::Layout { buffer, layout });
            }
        }
        parent.with(changes)
    }

    pub(super) fn has_sentinel(&self, visit: &Visit) -> bool {
        matches!(visit.made.recipe.changes.last(), Some(&Change::Plant { buffer, .. }) if self.seed.arrays[buffer].integers.is_some())
    }

    /// The sentinels and thresholds that either kernel compares its data with.
    pub(super) fn compared_values(&self, parent: &Visit) -> Vec<Recipe> {
        let floats = self.float_inputs(parent);
        let (mut changes, mut thresholds) = (Vec::new(), Vec::new());
        let mut integer_limits = Vec::new();
        for Test { operand, against, comparison, is_originals, is_literal } in parent.tests() {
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
                        .filter(|it| it.order != Order::Offsets) =>
                {
                    let steps =
                        if comparison.is_equality { &[0.0][..] } else { &[0.0, -1.0, 1.0, -7.0] };
                    let against = integers.as_stored(against);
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
                Source::Computed
                    if comparison.is_of_data
                        && !comparison.is_float
                        && is_literal
                        && !is_originals
                        && against > 2.0
                        && !integer_limits.contains(&value) =>
                {
                    integer_limits.push(value)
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
        for value in integer_limits.into_iter().take(MOST_THRESHOLDS) {
            let plain = self
                .read_arrays(parent)
                .filter(|(_, it)| it.integers.is_some() && !it.holds_offsets());
            changes.extend(plain.take(3).map(|(buffer, _)| Change::Plant { buffer, value }));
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

    /// At each threshold of the candidate's: one value just beyond it, from which all the others then
    /// fall short; and all values just within it, where their sum may be what the threshold was to rule out.
    pub(super) fn at_own_thresholds(&self, parent: &Visit) -> Vec<Recipe> {
        let tests = parent.tests().filter(|it| it.comparison.is_float && !it.is_originals);
        let is_shared =
            |value: f64| parent.tests().any(|it| it.is_originals && it.against == value);
        let thresholds = tests
            .map(|it| it.against)
            .filter(|&it| (2.0..1e6).contains(&it.abs()) && !is_shared(it));
        let thresholds: Vec<f64> = thresholds.take(MOST_THRESHOLDS).collect();
        let mut changes = Vec::new();
        for buffer in self.float_inputs(parent).into_iter().take(2) {
            for &threshold in &thresholds {
                let mut ends = [0.9 * threshold, threshold];
                ends.sort_by(f64::total_cmp);
                changes.extend([
                    Change::Peak { buffer, value: Number::new(threshold.abs() + 1.5) },
                    Change::Between { buffer, ends: ends.map(|it| Number::rounded(it, 4)) },
                ]);
            }
        }
        parent.with(changes)
    }

    /// One thread of a block gets all the highest values, and small sizes such as a top-k's count are raised.
    pub(super) fn one_threads_values(&self, parent: &Visit) -> Vec<Recipe> {
        let mut raised = parent.made.recipe.clone();
        for at in self.growable().into_iter().filter(|&at| self.seed.sizes[at].role == Role::Small)
        {
            let mut next = raised.clone();
            next.sizes[at] = self.grains[at].round_up(2 * raised.sizes[at] + 1);
            if self.judge.oracle.sound(self.seed, &next).is_some() {
                raised = next;
            }
        }
        let inputs = self.float_inputs(parent);
        let with_gap = |gap: i64| {
            let layout = Layout::HighColumn(gap as usize);
            inputs
                .iter()
                .fold(raised.clone(), |it, &buffer| it.with(Change::Layout { buffer, layout }))
        };
        self.boundaries.thread_gaps().map(with_gap).filter(|_| !inputs.is_empty()).collect()
    }

    /// Factors below 1 come close to it, and no flag ends a sequence, so that what is far back still counts.
    pub(super) fn slow_decay(&self, parent: &Visit) -> Option<Recipe> {
        let recorded = self.seed.float_values(&self.seed.call).into_iter().enumerate();
        let decays: Vec<Change> = recorded
            .filter(|(_, value)| DECAY_FACTORS.contains(value))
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
        let floats = self.float_inputs(parent).into_iter();
        let inputs = floats.flat_map(|buffer| SPECIAL_VALUES.map(|value| (buffer, value)));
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

    /// The buffers that the original touched in `visit`, and does not only write.
    pub(super) fn read_arrays<'v>(
        &'v self,
        visit: &'v Visit,
    ) -> impl Iterator<Item = (usize, &'v Array)> {
        let is_read = |(at, array): &(usize, &Array)| {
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

/// What the candidate holds data against that is no literal, such as a multiple of the block's size.
fn computed_limits(visit: &Visit) -> impl Iterator<Item = usize> {
    let is_limit = |test: &Test<'_>| {
        !test.is_originals
            && test.comparison.is_of_data
            && !test.comparison.is_float
            && test.comparison.sources == [Source::Computed; 2]
    };
    let limits = visit.tests().filter(is_limit).map(|test| test.against as usize);
    BTreeSet::from_iter(limits.filter(|limit| (2..LONG_ROW).contains(limit))).into_iter()
}
