//! Lists that ascend within each row, as a graph's neighbours do. A kernel that compares their entries
//! may count on that, as a merge does, so made-up rows ascend too.

use std::sync::Arc;

use super::Seed;
use super::recipe::{Change, Recipe};
use crate::case::Inputs;

/// With fewer neighbouring entries than this, rows may ascend by chance.
const LEAST_EVIDENCE: usize = 16;

impl Seed {
    pub(super) fn find_sorted_rows(&mut self) {
        let arrays = 0..self.arrays.len();
        for at in arrays.clone() {
            let array = &self.arrays[at];
            if array.is_compared_with_data && !array.holds_offsets() && !array.keeps_order() {
                let mut offsets = arrays.clone().filter(|&it| self.arrays[it].holds_offsets());
                self.arrays[at].sorted_within = offsets.find(|&it| self.has_sorted_rows(at, it));
            }
        }
    }

    fn has_sorted_rows(&self, buffer: usize, offsets: usize) -> bool {
        let [values, starts] = [buffer, offsets].map(|at| {
            let mut recorded =
                self.integers_in(&self.inputs, at, self.arrays[at].lead.unwrap_or(0));
            recorded.truncate(self.arrays[at].length / self.arrays[at].unit());
            recorded
        });
        let rows = starts.windows(2).filter_map(|it| values.get(it[0] as usize..it[1] as usize));
        let mut neighbours = rows.flat_map(|row| row.windows(2));
        starts.last() == Some(&(values.len() as i64))
            && neighbours.clone().count() >= LEAST_EVIDENCE
            && neighbours.all(|pair| pair[0] < pair[1])
    }

    pub(super) fn sort_rows(&self, recipe: &Recipe, inputs: &mut Inputs) {
        for (at, array) in self.arrays.iter().enumerate() {
            if let (Some(offsets), Some(element), Some(integers)) =
                (array.sorted_within, array.contents.element, &array.integers)
                && !recipe.changes.contains(&Change::Unsorted(at))
            {
                let [mut values, starts] =
                    [at, offsets].map(|it| self.integers_in(inputs, it, self.lead(it, recipe)));
                for ends in starts.windows(2) {
                    let row = values.get_mut(ends[0] as usize..ends[1] as usize);
                    let row = row.unwrap_or_default();
                    make_ascend(row, integers.largest_storable());
                    if recipe.changes.contains(&Change::Repeats(at)) {
                        row.chunks_exact_mut(3).for_each(|entries| entries[1] = entries[0]);
                    }
                }
                let bytes =
                    &mut Arc::make_mut(&mut inputs.buffers[at].bytes)[self.lead(at, recipe)..];
                for (bytes, value) in bytes.chunks_exact_mut(element.bytes()).zip(values) {
                    bytes.copy_from_slice(&value.to_le_bytes()[..element.bytes()]);
                }
            }
        }
    }

    /// Empty if the buffer holds no integers.
    fn integers_in(&self, inputs: &Inputs, buffer: usize, lead: usize) -> Vec<i64> {
        let array = &self.arrays[buffer];
        let Some(element) = array.contents.element.filter(|_| array.integers.is_some()) else {
            return Vec::new();
        };
        let values = inputs.buffers[buffer].bytes[lead..].chunks_exact(element.bytes());
        values.map(|it| element.read(it) as i64).collect()
    }
}

/// Sorts a row and moves equal values apart, within the row's own range if that has room.
fn make_ascend(row: &mut [i64], largest_storable: i64) {
    row.sort_unstable();
    let (Some(&least), Some(&greatest)) = (row.first(), row.last()) else { return };
    for at in 1..row.len() {
        row[at] = row[at].max(row[at - 1].saturating_add(1));
    }
    let top = greatest.max(least.saturating_add(row.len() as i64 - 1)).min(largest_storable);
    for (from_end, value) in row.iter_mut().rev().enumerate() {
        *value = (*value).min(top - from_end as i64);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_row_ascends_strictly_and_fits_its_type(mut row in prop::collection::vec(0i64..256, 0..256)) {
            make_ascend(&mut row, 255);
            prop_assert!(row.windows(2).all(|pair| pair[0] < pair[1]));
            prop_assert!(row.iter().all(|value| (0..256).contains(value)));
        }
    }
}
