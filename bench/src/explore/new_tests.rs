//! The tests of loaded data that only the candidate makes. A shortcut behind one can be wrong on data so
//! rare that no search finds it, so a pass points the reader at them.

use std::collections::BTreeSet;

use warpsmith_emulator::{Comparison, Coverage, Location, Source};

use super::quotes::{code_at, is_originals, quoted};
use crate::case::Build;

/// A line with none of these only calls a function that compares, as `expf` does.
const SIGNS: [&str; 9] = ["if (", "if(", "?", "==", "!=", " < ", " > ", "<=", ">="];

/// What stays the same when a test moves, or its variables get other names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    is_float: bool,
    is_equality: bool,
    literal_bits: Option<u64>,
}

#[derive(Default)]
pub(super) struct DataTests {
    original: BTreeSet<Kind>,
    candidate: BTreeSet<(Location, Kind)>,
}

impl DataTests {
    pub(super) fn add(&mut self, [original, candidate]: [&Coverage; 2]) {
        let is_of_data = |test: &&Comparison| test.is_of_data && !test.is_extreme;
        self.original.extend(original.comparisons.iter().filter(is_of_data).map(kind_of));
        for test in candidate.comparisons.iter().filter(is_of_data) {
            self.candidate.extend(test.location.clone().map(|at| (at, kind_of(test))));
        }
    }

    pub(super) fn assumption(&self, [original, candidate]: [&Build; 2]) -> Option<String> {
        let is_new_test = |code: &String| {
            SIGNS.iter().any(|sign| code.contains(sign))
                && !code.starts_with("for")
                && !is_originals(original, code)
        };
        let tests = self.candidate.iter().filter(|(_, kind)| !self.original.contains(kind));
        let quotes = quoted(tests.map(|(at, _)| code_at(candidate, at)).filter(is_new_test))?;
        Some(format!("the candidate's new tests of the data are right for rare data too: {quotes}"))
    }
}

fn kind_of(test: &Comparison) -> Kind {
    let literal = (0..2).find(|&at| test.sources[at] == Source::Literal);
    Kind {
        is_float: test.is_float,
        is_equality: test.is_equality,
        literal_bits: literal.map(|at| test.ranges[at][0].to_bits()),
    }
}
