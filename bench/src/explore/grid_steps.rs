//! The sizes at which the candidate's launch changes. Just before it gains a block, its threads have
//! none to spare, and a tail that needs one more is lost.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;

use super::bisection::last_same_below;
use super::{Explorer, Visit};
use crate::case::Build;
use crate::oracle::Recipe;

/// The first steps may be special, such as that from no block to one.
const STEPS: usize = 3;
const LARGEST_SIZE: i64 = 1 << 18;
/// Random sizes meet smaller ones often enough.
const STRIDES: Range<i64> = 5..2048;
const MOST_STRIDES: usize = 4;

impl Explorer<'_> {
    /// For each extent, the last size before each step and the first after it.
    pub(super) fn at_grid_steps(&self, base: &Visit) -> Vec<Recipe> {
        let (lean, mut by_step) = (self.lean(base), Vec::new());
        let odd_literals = self.new_odd_literals();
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
                // A stride through the blocks visits them all unless it divides their number.
                let multiples = odd_literals.iter().filter(|_| step == 0).map(|it| it * last);
                by_step.extend(multiples.map(|size| (STEPS, set(size))));
            }
        }
        by_step.sort_by_key(|(step, _)| *step);
        by_step.into_iter().map(|(_, recipe)| recipe).collect()
    }

    fn new_odd_literals(&self) -> Vec<i64> {
        let known = integers_in(self.judge.oracle.original.build);
        let own = integers_in(self.candidate.build());
        let is_stride = |it: &i64| it % 2 == 1 && STRIDES.contains(it);
        own.difference(&known).copied().filter(is_stride).take(MOST_STRIDES).collect()
    }
}

fn integers_in(build: &Build) -> BTreeSet<i64> {
    let words =
        build.sources.files.values().flat_map(|it| it.split(|c| !c.is_ascii_alphanumeric()));
    let digits = words.filter_map(|word| str::from_utf8(word).ok());
    digits.filter_map(|word| word.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()).collect()
}
