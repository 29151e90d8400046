//! The sizes at which the candidate's launch changes. Just before it gains a block, its threads have
//! none to spare, and a tail that needs one more is lost.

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
                let Some(next) = next_change(from, launch) else { break };
                by_step.extend([next - 1, next].map(|size| (step, set(size))));
                from = next;
            }
        }
        by_step.sort_by_key(|(step, _)| *step);
        by_step.into_iter().map(|(_, recipe)| recipe).collect()
    }
}

/// The least size past `from` with another `launch`.
fn next_change<T: PartialEq>(from: i64, launch: impl Fn(i64) -> T) -> Option<i64> {
    let old = launch(from);
    let mut doubling = (0..).map(|power| from + (1 << power)).take_while(|&it| it <= LARGEST_SIZE);
    let (mut same, mut other) = (from, doubling.find(|&size| launch(size) != old)?);
    while other - same > 1 {
        let middle = same.midpoint(other);
        if launch(middle) == old {
            same = middle;
        } else {
            other = middle;
        }
    }
    Some(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_of_a_grid_of_vectors_is_found_exactly() {
        let blocks = |n: i64| (n / 4 + 383) / 384;
        assert_eq!([1, 4].map(|from| next_change(from, blocks)), [Some(4), Some(1540)]);
        assert_eq!(next_change(1, |_| 132), None);
    }
}
