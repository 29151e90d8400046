//! Draws whole cases at random. The stages before try the edges of the ranges that a pass states, and this
//! one their inside: a fault may need a divisor of 41, or some pattern of data together with a flag.

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::near_misses::can_stray;
use super::settings::Setting;
use super::{Explorer, Visit};
use crate::judge::Stop;
use crate::oracle::{Change, Layout, Number, Order, Recipe, Role, Shape};

const MOST_CASES: usize = 800;
/// Every value up to here is about as likely as another.
pub(super) const LARGEST_DENSE_SIZE: i64 = 130;
/// Sizes are drawn again if they would cost too much, this many times.
const MOST_REDRAWS: usize = 20;
const MOST_SETTINGS: usize = 3;
const LONGEST_PATTERN: i64 = 2048;

pub(super) struct Dice(pub(super) SmallRng);

impl Dice {
    pub(super) fn seeded(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.0.random_ratio(1, count)
    }

    /// From 1 to `most`, with as many draws in each octave.
    pub(super) fn up_to(&mut self, most: i64) -> i64 {
        (most.max(1) as f64 + 1.0).powf(self.0.random()) as i64
    }

    fn power_of_two(&mut self, least: f64, most: f64) -> f64 {
        self.0.random_range(least..most).exp2()
    }
}

impl Explorer<'_> {
    /// Spends up to `percent` of the budget, whatever was spent before.
    pub(super) fn try_draws(
        &mut self,
        base: &Visit,
        usual: &Visit,
        percent: u64,
    ) -> Result<(), Stop> {
        let end = self.percent_after(percent);
        let mut settings = self.settings(base, usual);
        settings.retain(|(it, cost)| !matches!(it, Setting::Extents(_)) && *cost <= 4 * usual.cost);
        let dice = &mut Dice::seeded(5);
        for _ in 0..MOST_CASES {
            if !self.has_budget(end) {
                break;
            }
            // A case that costs ten times as much is drawn a tenth as often.
            let dearness = 1.0 / dice.0.random_range(0.01..1.0);
            let opened = self.corpus.choose(&mut dice.0).filter(|_| dice.one_in(3));
            let mut recipe = opened.unwrap_or(base).made.recipe.clone();
            for _ in 0..dice.0.random_range(0..=MOST_SETTINGS) {
                if let Some((setting, _)) = settings.choose(&mut dice.0) {
                    recipe = self.applied(recipe, setting);
                }
            }
            recipe.changes.extend(self.tolerated.choose(&mut dice.0).filter(|_| dice.one_in(8)));
            let most_volume = dearness * self.volume(&base.made.recipe);
            let mut resized = (0..MOST_REDRAWS).map(|_| self.with_drawn_sizes(&recipe, dice));
            let sizes = resized.find(|it| self.volume(it) <= most_volume).map(|it| it.sizes);
            recipe.sizes = sizes.unwrap_or_else(|| usual.made.recipe.sizes.clone());
            recipe.changes.extend(self.drawn_scalars(usual, dice));
            recipe.changes.extend(self.drawn_data(usual, &recipe, dice));
            recipe.draw = dice.0.random();
            let most = (4.0 * dearness * base.cost as f64) as u64;
            if self.visit(&recipe, most.min(self.allowance(base)))?.is_none() {
                // The original may have run several times before it was found to refuse the case.
                self.spent += base.cost / 2;
            }
        }
        Ok(())
    }

    pub(super) fn volume(&self, recipe: &Recipe) -> f64 {
        self.seed.extents().into_iter().map(|at| recipe.sizes[at].max(1) as f64).product()
    }

    /// Each size stays, or takes any value that was reached, or follows from a constant or another size.
    fn with_drawn_sizes(&self, recipe: &Recipe, dice: &mut Dice) -> Recipe {
        let (mut recipe, mut sizes) = (recipe.clone(), self.growable());
        let mut units: Vec<i64> = self.boundaries.values().collect();
        let mut drawn: Vec<i64> = Vec::new();
        sizes.shuffle(&mut dice.0);
        // With another stride or window, the original may take sizes that it did not in the base case.
        let keeps_grains = !dice.one_in(6);
        for at in sizes {
            let nudge = [0, 0, 1, -1].choose(&mut dice.0).copied().unwrap_or(0);
            let value = match (self.seed.sizes[at].role, dice.0.random_range(0..12)) {
                (_, 0..=2) => continue,
                (Role::Small, 3..=5) | (_, 3) => dice.up_to(9),
                (Role::Small, 6..=7) => dice.up_to(LARGEST_DENSE_SIZE / 3),
                (Role::Extent, 4) if let Some(other) = drawn.choose(&mut dice.0) => {
                    other * dice.up_to(4) + nudge
                }
                (Role::Extent, 5..=7) if let Some(unit) = units.choose(&mut dice.0) => {
                    unit * dice.up_to(12) + nudge
                }
                (_, 11) => dice.up_to(self.largest_sizes[at]),
                _ => dice.0.random_range(1..=LARGEST_DENSE_SIZE),
            };
            let value = value.clamp(1, self.largest_sizes[at]);
            recipe.sizes[at] = if keeps_grains { self.grains[at].round_up(value) } else { value };
            drawn.push(recipe.sizes[at]);
            units.extend((self.seed.sizes[at].role == Role::Small).then_some(value));
        }
        recipe
    }

    /// Values between those that each float argument has had alone.
    fn drawn_scalars(&self, usual: &Visit, dice: &mut Dice) -> Vec<Change> {
        let mut changes = Vec::new();
        for (scalar, recorded) in self.free_scalars(usual) {
            if dice.one_in(4) {
                let value = Number::rounded(recorded * dice.power_of_two(-3.0, 3.0), 3);
                changes.push(Change::Float { scalar, value });
            }
        }
        changes
    }

    pub(super) fn drawn_data(
        &self,
        usual: &Visit,
        recipe: &Recipe,
        dice: &mut Dice,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        let common_ends = dice.one_in(8).then(|| drawn_ends(dice));
        for (buffer, array) in self.read_arrays(usual) {
            let mut layouts = [&Layout::PERMUTING[..], &Layout::REPEATING].concat();
            match &array.integers {
                None if array.contents.plain_floats().is_some() => {
                    let ends = common_ends.or_else(|| dice.one_in(5).then(|| drawn_ends(dice)));
                    changes.extend(ends.map(|ends| Change::Between { buffer, ends }));
                }
                None => continue,
                Some(integers) if integers.order == Order::Offsets => {
                    let length = self.drawn_length(recipe, dice);
                    let shape = match dice.0.random_range(0..4) {
                        0 => Shape::UpTo(dice.up_to(70)),
                        1 => Shape::About(dice.up_to(70)),
                        _ => Shape::Runs(length),
                    };
                    changes.extend(dice.one_in(2).then_some(Change::Integers { buffer, shape }));
                    continue;
                }
                Some(integers) if integers.order == Order::Distinct => {
                    layouts = Layout::PERMUTING.into();
                }
                Some(integers) => {
                    layouts.push(Layout::Counting);
                    if !integers.is_flags() && dice.one_in(5) {
                        let shape = Shape::UpTo(dice.up_to(integers.largest_storable()));
                        changes.push(Change::Integers { buffer, shape });
                    }
                }
            }
            if let Some(layout) = layouts.choose(&mut dice.0).filter(|_| dice.one_in(2)) {
                changes.push(Change::Layout {
                    buffer,
                    layout: layout(self.drawn_length(recipe, dice)),
                });
            }
            if can_stray(array) && dice.one_in(5) {
                let layout = Layout::Strays(1 + dice.up_to(LARGEST_DENSE_SIZE) as usize);
                changes.push(Change::Layout { buffer, layout });
            }
        }
        for [buffer, source] in self.alike_integers(usual) {
            if dice.one_in(6) {
                let shift = self.drawn_length(recipe, dice) + dice.0.random_range(0..3);
                changes.push(Change::Echo { buffer, source, shift });
            }
        }
        if let Some(layout) = Layout::REPEATING.choose(&mut dice.0).filter(|_| dice.one_in(6)) {
            changes.push(Change::SharedLayout(layout(self.drawn_length(recipe, dice))));
        }
        changes
    }

    /// A few elements, or a size of the case, one of the kernels' constants, or the width of a block.
    fn drawn_length(&self, recipe: &Recipe, dice: &mut Dice) -> usize {
        let known: Vec<i64> = match dice.0.random_range(0..4) {
            0 => self.growable().into_iter().map(|at| recipe.sizes[at]).collect(),
            1 => self.boundaries.values().collect(),
            2 => self.boundaries.thread_gaps().collect(),
            _ => Vec::new(),
        };
        let length =
            known.choose(&mut dice.0).copied().filter(|it| (2..=LONGEST_PATTERN).contains(it));
        length.unwrap_or_else(|| 1 + dice.up_to(LARGEST_DENSE_SIZE)) as usize
    }
}

/// A range around zero, or on one side of it and then maybe narrow. Most are of a moderate size.
fn drawn_ends(dice: &mut Dice) -> [Number; 2] {
    let reach = if dice.one_in(3) { 30.0 } else { 8.0 };
    let far = dice.power_of_two(-reach, reach);
    let near = match dice.0.random_range(0..4) {
        0 => -far,
        1 => 0.0,
        2 => far * dice.power_of_two(-5.0, -0.3),
        _ => far * (1.0 - dice.power_of_two(-12.0, -1.0)),
    };
    let ends = if dice.one_in(3) { [-far, 0.0 - near] } else { [near, far] };
    let digits = 2 + (far / (far - near)).log10().max(0.0) as usize;
    ends.map(|end| Number::rounded(end, digits))
}
