//! Where the work depends on the data, some data is too costly at sizes that ordinary data reaches.
//! The ranges that a pass states do not hold for that data, so it gets a range of its own.

use super::assumptions::grouped;
use super::{Agreed, Explorer};
use crate::oracle::{Change, Recipe};

impl Explorer<'_> {
    /// Notes a recipe that cost more than `most`, if its data alone was the cause.
    pub(super) fn note_costly(&mut self, recipe: &Recipe, most: u64) {
        let [change @ (Change::Integers { buffer, .. } | Change::Beyond { buffer, .. })] =
            recipe.changes[..]
        else {
            return;
        };
        let ordinary = Recipe { changes: Vec::new(), ..recipe.clone() };
        // The lengths of rows are stated among the sizes.
        if !self.seed.arrays[buffer].holds_offsets()
            && self.agreed.iter().any(|it| it.recipe == ordinary && 3 * it.cost <= 2 * most)
        {
            self.costly_data.push((buffer, change));
        }
    }

    /// For each buffer, names the kind of data that made most work for its size.
    pub(super) fn name_costly_data(&mut self) {
        let mut largest_cases = Vec::new();
        for &(buffer, change) in &self.costly_data {
            let with_it = self.agreed.iter().filter(|it| it.recipe.changes == [change]);
            if let Some(Agreed { recipe, cost, .. }) = with_it.max_by_key(|it| it.cost) {
                largest_cases.push((*cost as f64 / self.volume(recipe), buffer, change, recipe));
            }
        }
        largest_cases.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, buffer, change, recipe) in largest_cases {
            let size =
                |at: usize| format!("{} = {}", self.seed.sizes[at].name, grouped(recipe.sizes[at]));
            let text = format!(
                "no thread works longer than with {} and {}: larger cases of that kind cost too much to check",
                Vec::from_iter(self.seed.extents().into_iter().map(size)).join(", "),
                change.label(self.seed),
            );
            self.found.note_costly_data(&self.seed.inputs.names[buffer], text);
        }
    }
}
