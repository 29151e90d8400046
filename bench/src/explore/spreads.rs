//! A special value or a threshold is first planted here and there. It also comes alone, since its
//! like may hide it, and in runs, since a thread or a warp may need to meet nothing else.

use std::collections::BTreeSet;

use warpsmith_emulator::Source;

use super::{Explorer, Visit};
use crate::oracle::{Change, Layout, Number, Recipe};

/// A thread's vector, and more than a warp's elements.
const RUN_LENGTHS: [usize; 2] = [8, 70];
const LONGEST_RUN: usize = 4200;
const MOST_INTEGER_THRESHOLDS: usize = 6;

impl Explorer<'_> {
    pub(super) fn spread_values(&self, base: &Visit) -> Vec<Recipe> {
        let planted =
            [self.special_values(base), self.integer_thresholds(base), self.compared_values(base)];
        let mut recipes = Vec::new();
        for scattered in planted.concat() {
            let Some(&Change::Plant { buffer, value }) = scattered.changes.last() else { continue };
            if base.made.case.reference.reads[buffer] {
                recipes.push(base.made.recipe.with(Change::Peak { buffer, value }));
                let runs =
                    RUN_LENGTHS.map(|it| Change::Layout { buffer, layout: Layout::Runs(it) });
                recipes.extend(runs.map(|runs| scattered.with(runs)));
            }
        }
        recipes
    }

    /// For a large case: what the original tests its data for, in runs that cover any whole tile.
    pub(super) fn long_runs(&self, large: &Visit) -> Vec<Recipe> {
        let tests_for_nan = large.made.coverage.comparisons.iter().any(|it| it.tests_for_nan);
        let is_nan = |it: &Recipe| it.special_value().is_some_and(|(_, value)| value.is_nan());
        let nans = self.special_values(large).into_iter().filter(|it| tests_for_nan && is_nan(it));
        let in_runs = |scattered: Recipe| match *scattered.changes.last()? {
            Change::Plant { buffer, .. } if large.made.case.reference.reads[buffer] => {
                Some(scattered.with(Change::Layout { buffer, layout: Layout::Runs(LONGEST_RUN) }))
            }
            _ => None,
        };
        nans.chain(self.compared_values(large)).filter_map(in_runs).collect()
    }

    /// The constants that only the candidate compares computed integers with. Any of those may come from data.
    fn integer_thresholds(&self, base: &Visit) -> Vec<Recipe> {
        let constants = |is_originals: bool| -> BTreeSet<i64> {
            let tests = base.tests().filter(|it| it.is_originals == is_originals && it.is_literal);
            let tests =
                tests.filter(|it| it.operand == Source::Computed && !it.comparison.is_float);
            tests.map(|it| it.against as i64).filter(|&it| it > 2).collect()
        };
        let (own, known) = (constants(false), constants(true));
        let mut changes = Vec::new();
        // The small ones mostly count lanes and turns.
        for &constant in
            own.iter().rev().filter(|it| !known.contains(it)).take(MOST_INTEGER_THRESHOLDS)
        {
            for (buffer, largest) in self.plain_numbers(base) {
                // nvcc turns `x <= 8` into `x < 9` as it likes.
                let values = [constant - 1, constant].into_iter().filter(|&it| it <= largest);
                changes.extend(
                    values.map(|it| Change::Plant { buffer, value: Number::new(it as f64) }),
                );
            }
        }
        base.with(changes)
    }
}
