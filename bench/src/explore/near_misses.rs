//! Changes a few values of data that has a pattern. A candidate that looks at some elements, and takes
//! the rest to follow, is right on regular data and on random data, and wrong just beside the regular.

use super::{Explorer, Visit};
use crate::judge::Stop;
use crate::oracle::{Array, Change, Layout, Order, Recipe, Values};

/// A shortcut that looks at many elements is taken only if the strays are rare.
const STRAY_GAPS: [usize; 3] = [24, 6, 150];

impl Explorer<'_> {
    /// Starts from the program's own data, and from each case whose data led either kernel a new way.
    pub(super) fn try_near_misses(&mut self, base: &Visit, percent: u64) -> Result<(), Stop> {
        let own =
            Recipe { values: Values::Recorded, keeps_integers: true, ..base.made.recipe.clone() };
        let has_pattern = |it: &&Recipe| !it.changes.is_empty() || it.values != Values::Signed;
        let opened = self.corpus.iter().map(|it| &it.made.recipe).filter(has_pattern);
        let parents: Vec<&Recipe> = std::iter::once(&own).chain(opened).collect();
        let mut recipes = Vec::new();
        for layout in STRAY_GAPS.map(Layout::Strays) {
            for parent in &parents {
                let buffers = self.read_arrays(base).filter(|(_, array)| can_stray(array));
                recipes.extend(
                    buffers.map(|(buffer, _)| parent.with(Change::Layout { buffer, layout })),
                );
            }
        }
        self.try_further(base, recipes, percent)
    }
}

/// Row offsets and permutations would stop being such.
pub(super) fn can_stray(array: &Array) -> bool {
    match &array.integers {
        Some(integers) => matches!(integers.order, Order::Any | Order::Sorted),
        None => array.contents.plain_floats().is_some(),
    }
}
