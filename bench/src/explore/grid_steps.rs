//! The sizes at which the candidate's launch changes. Just before it gains a block, its threads have
//! none to spare, and a tail that needs one more is lost.

use std::convert::Infallible;

use super::bisection::last_same_below;
use super::{Explorer, Visit};
use crate::oracle::Recipe;

/// The first steps may be special, such as that from no block to one.
const STEPS: usize = 3;
const LARGEST_SIZE: i64 = 1 << 18;

impl Explorer<'_> {
    /// For each extent, the last size before each step and the first after it.
    pub(super) fn at_grid_steps(&self, base: &Visit) -> Vec<Recipe> {
        let (lean, mut by_step) = (self.lean(base), Vec::new());
        for at in self.seed.extents() {
            let set = self.setter(lean.clone(), at);
            let launch = |size| self.launches(&set(size)).map(|(_, own)| own.geometries());
            let mut from = 1;
            for step in 0..STEPS {
                let old = launch(from);
                let is_same = |_, size| Ok::<_, Infallible>(launch(size) == old);
                let Ok(Some(last)) = last_same_below((from, LARGEST_SIZE), is_same) else { break };
                from = last + 1;
                by_step.extend([last, from].map(|size| (step, set(size))));
            }
        }
        by_step.sort_by_key(|(step, _)| *step);
        by_step.into_iter().map(|(_, recipe)| recipe).collect()
    }
}
