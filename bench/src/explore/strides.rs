//! Views whose axes are exchanged. They have no gaps either, so a test for dense data may let them through.

use super::{Explorer, Visit};
use crate::oracle::Recipe;

impl Explorer<'_> {
    /// A size that was the product of two others may be the stride of an outer axis, and one of
    /// those the stride of the inner axis. The outer one then takes that stride, and the inner axis steps over it.
    pub(super) fn transposed_views(&self, base: &Visit) -> Vec<Recipe> {
        let (sizes, usual) = (self.growable(), &base.made.recipe);
        let recorded = |at: usize| self.seed.sizes[at].recorded;
        let mut recipes = Vec::new();
        for (outer, inner) in sizes.iter().flat_map(|&a| sizes.iter().map(move |&b| (a, b))) {
            let others = || sizes.iter().copied().filter(|&at| at != outer && at != inner);
            let spans = |extent: usize| {
                recorded(extent) > 1
                    && recorded(inner).checked_mul(recorded(extent)) == Some(recorded(outer))
            };
            if outer == inner || !others().any(spans) {
                continue;
            }
            let stride = if recorded(inner) == 1 { 1 } else { usual.sizes[inner] };
            for extent in others() {
                let mut recipe = usual.clone();
                recipe.sizes[outer] = stride;
                recipe.sizes[inner] = stride.saturating_mul(usual.sizes[extent]);
                recipes.push(recipe);
            }
        }
        recipes
    }
}
