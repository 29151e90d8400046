//! Cases of a few thousand elements. A kernel's constants often matter only there, where the small cases
//! have no room for them and the large ones are too few.

use std::collections::BTreeSet;

use super::{Explorer, Visit};
use crate::oracle::{Change, Layout, Recipe, Shape};

/// Each size of the ladder exceeds the one before by this part of it.
const LADDER_STEP: i64 = 9;
const LADDER_ENDS: [i64; 2] = [150, 17_000];
const LARGEST_BLOCK: i64 = 1024;
/// Rows up to here all come in the small cases.
const LONGEST_USUAL_ROW: i64 = 500;
const LONGEST_ROW: i64 = 8192;
/// More than a warp, and than a small queue holds.
const ROWS: i64 = 75;
const SHORTEST_HOLE: i64 = 32;
const LONGEST_HOLE: i64 = 1024;

impl Explorer<'_> {
    /// If a larger size has opened a path, the candidate may have one for each class of sizes, and
    /// two classes may share a path that suits only one.
    pub(super) fn size_ladder(&self, base: &Visit) -> Vec<Recipe> {
        let [first, last] = LADDER_ENDS;
        let steps = std::iter::successors(Some(first), |size| Some(size + size / LADDER_STEP));
        let (lean, mut recipes) = (self.lean(base), Vec::new());
        for at in self.seed.extents() {
            let opens_path =
                |it: &Visit| it.made.recipe.sizes[at] > LARGEST_BLOCK && it.steps_beyond(base) > 0;
            if self.corpus.iter().chain(&self.notable_sizes).any(opens_path) {
                let set = self.setter(lean.clone(), at);
                recipes.extend(steps.clone().take_while(|&size| size < last).map(set));
            }
        }
        recipes
    }

    /// Nothing but rows that exceed a constant of the kernels, for a path that expects few such rows.
    pub(super) fn only_long_rows(&self, base: &Visit) -> Vec<Recipe> {
        let few = self.seed.shrunk(&base.made.recipe, &self.seed.extents(), ROWS, self.grains);
        let is_long = |length: &i64| (LONGEST_USUAL_ROW..=LONGEST_ROW).contains(length);
        let mut recipes = Vec::new();
        for (buffer, _) in self.read_arrays(base).filter(|(_, it)| it.holds_offsets()) {
            let shapes = self.boundaries.values().filter(is_long).map(|it| Shape::UpTo(it + 1));
            recipes.extend(shapes.map(|shape| few.with(Change::Integers { buffer, shape })));
        }
        recipes
    }

    /// A whole tile of zeros with data on both sides, if the candidate alone tests data for 0.
    pub(super) fn tiles_of_zeros(&self, base: &Visit) -> Vec<Recipe> {
        let zero_tests = |is_originals: bool| {
            let tests = base.tests().filter(|it| it.is_originals == is_originals);
            tests.filter(|it| it.comparison.is_float && it.against == 0.0).count()
        };
        if zero_tests(false) <= zero_tests(true) {
            return Vec::new();
        }
        let is_tile = |length: &i64| (SHORTEST_HOLE..=LONGEST_HOLE).contains(length);
        let tiles = BTreeSet::from_iter(self.boundaries.values().filter(is_tile));
        let mut recipes = Vec::new();
        for at in self.growable() {
            let set = self.setter(base.made.recipe.clone(), at);
            for buffer in self.float_inputs(base) {
                let with_hole = |&tile: &i64| {
                    let layout = Layout::Hole(tile as usize);
                    set(2 * tile + 9).with(Change::Layout { buffer, layout })
                };
                let is_sized_by_it = self.seed.arrays[buffer].has_factor(at);
                recipes.extend(tiles.iter().filter(|_| is_sized_by_it).map(with_hole));
            }
        }
        recipes
    }
}
