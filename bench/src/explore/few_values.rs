//! Cases in which all buffers hold the same two to four values. Random data almost never has a tie, a sum
//! that cancels or a pattern that overlaps itself, and such data has them everywhere.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::draws::Dice;
use super::near_misses::can_stray;
use super::{Explorer, Visit};
use crate::judge::Stop;
use crate::oracle::{Change, Layout, Number, Recipe};

const MOST_CASES: usize = 300;
const VALUE_COUNTS: [u64; 5] = [2, 2, 2, 3, 4];
/// A size such as a pattern's length stays short enough for matches to occur.
const LONGEST_PATTERN: i64 = 12;
const LEAST_VOLUME: f64 = 4000.0;

impl Explorer<'_> {
    /// Spends up to `percent` of the budget, whatever was spent before.
    pub(super) fn try_few_values(&mut self, usual: &Visit, percent: u64) -> Result<(), Stop> {
        // Arithmetic alone treats such data like any other.
        if !usual.coverage.comparisons.iter().any(|it| it.is_of_data && !it.is_extreme) {
            return Ok(());
        }
        let (end, dice) = (self.percent_after(percent), &mut Dice::seeded(8));
        for _ in 0..MOST_CASES {
            if !self.has_budget(end) {
                break;
            }
            let mut recipe = Recipe { draw: dice.0.random(), ..usual.made.recipe.clone() };
            self.shorten_a_size(&mut recipe, dice);
            recipe.changes.extend(self.few_values(usual, dice));
            recipe.changes.extend(self.arguments_among_the_data(usual, dice));
            if self.visit(&recipe, self.allowance(usual))?.is_none() {
                self.spent += usual.cost / 2;
            }
        }
        Ok(())
    }

    /// Another size takes the room that this leaves, which gives a rare match more places to occur.
    fn shorten_a_size(&self, recipe: &mut Recipe, dice: &mut Dice) {
        let Some(&short) = self.growable().choose(&mut dice.0) else { return };
        let extents = Vec::from_iter(self.seed.extents().into_iter().filter(|&at| at != short));
        let Some(&long) = extents.choose(&mut dice.0) else { return };
        let length = self.grains[short].round_up(dice.0.random_range(2..=LONGEST_PATTERN));
        let volume = self.volume(recipe).max(LEAST_VOLUME);
        recipe.sizes[short] = length.min(self.largest_sizes[short]);
        let longer = (recipe.sizes[long] as f64 * volume / self.volume(recipe)) as i64;
        recipe.sizes[long] = self.grains[long].round_up(longer).min(self.largest_sizes[long]);
    }

    fn few_values(&self, usual: &Visit, dice: &mut Dice) -> Vec<Change> {
        let count = VALUE_COUNTS[dice.0.random_range(0..VALUE_COUNTS.len())];
        let mut changes = Vec::new();
        for (buffer, array) in self.read_arrays(usual) {
            let is_flags = array.integers.as_ref().is_some_and(|it| it.is_flags());
            if !can_stray(array) || is_flags || dice.one_in(5) {
                continue;
            }
            changes.push(Change::Keys { buffer, count });
            if dice.one_in(3) {
                let layout = Layout::Periodic(dice.0.random_range(2..=LONGEST_PATTERN) as usize);
                changes.push(Change::Layout { buffer, layout });
            }
        }
        for [buffer, source] in self.alike_integers(usual) {
            if dice.one_in(3) {
                changes.push(Change::Echo { buffer, source, shift: dice.0.random_range(0..4) });
            }
        }
        changes
    }

    /// Two thresholds meet if the margin between them is 0, and the data then has to lie right on them.
    fn arguments_among_the_data(&self, usual: &Visit, dice: &mut Dice) -> Vec<Change> {
        let recorded = self.seed.float_values(&self.seed.call);
        let (Some(&value), Some(&buffer)) =
            (recorded.choose(&mut dice.0), self.float_inputs(usual).choose(&mut dice.0))
        else {
            return Vec::new();
        };
        let mut changes = vec![Change::RecordedScalars];
        changes
            .extend(dice.one_in(2).then_some(Change::Plant { buffer, value: Number::new(value) }));
        let (scalar, value) = (dice.0.random_range(0..recorded.len()), Number::new(0.0));
        changes.extend(dice.one_in(3).then_some(Change::Float { scalar, value }));
        changes
    }
}
