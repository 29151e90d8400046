//! Buffers are cut to what the original touches. If its loops end early on some data, that is less than the
//! program would allocate, and a candidate that reads ahead would seem to overrun them.

use super::Explorer;
use crate::oracle::{Change, MadeUp, Number, Recipe, Values};

/// As a threshold, no data reaches this.
const FAR: f64 = 1e30;

impl Explorer<'_> {
    /// `made`'s recipe with room for all that the original touches at the same sizes and integers, but with
    /// other floats. `None` if it has that room already.
    pub(super) fn with_room_for_other_floats(
        &mut self,
        made: &MadeUp,
        most: u64,
    ) -> Option<Recipe> {
        let (seed, recipe) = (self.seed, &made.recipe);
        let far = (0..seed.floats.len()).flat_map(|scalar| {
            [FAR, -FAR].map(|it| recipe.with(Change::Float { scalar, value: Number::new(it) }))
        });
        let kinds =
            [Values::Signed, Values::Positive, Values::Negative, Values::Rising, Values::Falling];
        let mut plain = recipe.clone();
        plain.changes.retain(|change| match *change {
            Change::Floats { .. } | Change::Between { .. } | Change::SharedLayout(_) => false,
            Change::Beyond { buffer, .. } | Change::Layout { buffer, .. } => {
                seed.arrays[buffer].integers.is_some()
            }
            _ => true,
        });
        let others = far.chain(kinds.map(|values| Recipe { values, ..plain.clone() }));
        let mut ends = vec![0; made.case.inputs.buffers.len()];
        for other in others.filter_map(|it| self.judge.oracle.made(seed, &it, most).ok()) {
            self.spent += other.cost / 2;
            for (buffer, (end, reach)) in ends.iter_mut().zip(&other.coverage.regions).enumerate() {
                if reach.is_indexed_by_data || reach.end == made.coverage.regions[buffer].end {
                    continue;
                }
                // The floats decide where it stops, and none of these may have got it to the end.
                let whole =
                    seed.arrays[buffer].end_of_whole_items(&seed.sizes, &made.sizes, reach.end);
                *end = whole.unwrap_or(reach.end).max(*end);
            }
        }
        let mut longer = recipe.clone();
        for (buffer, end) in ends.into_iter().enumerate() {
            if end > made.case.inputs.buffers[buffer].bytes.len() {
                longer.changes.insert(0, Change::Room { buffer, end });
            }
        }
        (longer != *recipe).then_some(longer)
    }
}
