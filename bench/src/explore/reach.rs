//! Which steps of both kernels have run, over many cases.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_emulator::{Coverage, Location, Statement};

use crate::case::Build;

/// For the original and the candidate, what each step has done.
#[derive(Default)]
pub(super) struct Reached(pub(super) [Vec<u8>; 2]);

impl Reached {
    /// Says whether either kernel took a new way.
    pub(super) fn add(&mut self, coverages: [&Coverage; 2]) -> bool {
        let mut is_new = false;
        for (reached, coverage) in self.0.iter_mut().zip(coverages) {
            reached.resize(reached.len().max(coverage.steps.len()), 0);
            for (known, seen) in reached.iter_mut().zip(&coverage.steps) {
                is_new |= seen & !*known & !Coverage::NOT_FINITE != 0;
                *known |= seen;
            }
        }
        is_new
    }
}

/// The lines with a statement of which no step ran, in any of the kernels.
pub(super) fn unreached_lines<'a>(
    build: &Build,
    kernels: impl Iterator<Item = (&'a String, &'a Vec<u8>)>,
) -> BTreeSet<Location> {
    let mut has_run: BTreeMap<Statement, bool> = BTreeMap::new();
    for (symbol, reached) in kernels {
        let statements =
            build.kernel(symbol).map(|kernel| build.module.statements(kernel)).unwrap_or_default();
        let first = build.first_step_of(symbol, statements.len());
        for (statement, step) in statements
            .into_iter()
            .zip(reached.iter().skip(first))
            .filter_map(|(it, step)| Some((it?, step)))
        {
            *has_run.entry(statement).or_default() |= *step != 0;
        }
    }
    // An unrolled loop's head has parts that only the compiler's spare copies use.
    let is_code = |at: &Location| {
        build.sources.line(&at.file, at.line).is_some_and(|line| {
            !(line.trim_start().starts_with("for") && line.ends_with(['{', ')']))
        })
    };
    let lines = has_run
        .into_iter()
        .filter(|(_, has_run)| !has_run)
        .map(|(statement, _)| statement.location);
    lines.filter(is_code).collect()
}
