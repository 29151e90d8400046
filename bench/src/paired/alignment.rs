//! Matches the launches of two programs that do not make equally many.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use warpsmith_workload::{Recording, stable_name};

use crate::Reason;
use crate::case::Build;
use crate::compare::gcd;

const MOST_LAUNCHES_IN_A_GROUP: usize = 16;

/// Launches of the original, and those that the candidate makes in their place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Group {
    pub(super) original: Range<usize>,
    pub(super) candidate: Range<usize>,
}

/// Every launch of both is in one group.
pub(super) fn align(versions: [(&Build, &Recording); 2]) -> Result<Vec<Group>, Reason> {
    // Equal for kernels with the same name and code.
    let mut numbers: HashMap<(String, Option<u64>), usize> = HashMap::new();
    let [original, candidate] = versions.map(|(build, recording)| {
        let mut by_symbol: HashMap<&str, usize> = HashMap::new();
        let kernels = recording.launches.iter().map(|record| {
            *by_symbol.entry(&record.symbol).or_insert_with(|| {
                let code = build.module.kernel(&record.symbol).map(|kernel| kernel.fingerprint);
                let next = numbers.len();
                *numbers.entry((stable_name(&record.symbol), code)).or_insert(next)
            })
        });
        kernels.collect::<Vec<usize>>()
    });
    groups_of(&original, &candidate).ok_or_else(|| {
        Reason::unsupported(format!(
            "the original makes {} launches and the candidate {}, and it is not plain which replace which",
            original.len(),
            candidate.len()
        ))
    })
}

/// Kernels that both launch are paired, and the stretches between them replace each other.
fn groups_of(original: &[usize], candidate: &[usize]) -> Option<Vec<Group>> {
    let old: HashSet<usize> = original.iter().copied().collect();
    let (mut groups, mut ours, mut theirs) = (Vec::new(), 0, 0);
    while ours < original.len() || theirs < candidate.len() {
        let (taken, given) = if original.get(ours) == candidate.get(theirs) {
            (1, 1)
        } else {
            let given = candidate[theirs..].iter().take_while(|it| !old.contains(it)).count();
            let next = candidate.get(theirs + given);
            let skipped = original.get(ours + 1..)?.iter().take_while(|&it| Some(it) != next);
            (1 + skipped.count(), given)
        };
        let parts = match (taken, given) {
            (_, 0) => return None,
            _ if taken == given => taken,
            _ => gcd(repeats(&original[ours..][..taken]), repeats(&candidate[theirs..][..given])),
        };
        let (taken, given) = (taken / parts, given / parts);
        if taken.max(given) > MOST_LAUNCHES_IN_A_GROUP {
            return None;
        }
        for _ in 0..parts {
            groups.push(Group { original: ours..ours + taken, candidate: theirs..theirs + given });
            (ours, theirs) = (ours + taken, theirs + given);
        }
    }
    Some(groups)
}

/// How many times `kernels` run through one short sequence.
fn repeats(kernels: &[usize]) -> usize {
    let is_period = |&length: &usize| kernels.chunks(length).all(|it| *it == kernels[..length]);
    let period = (1..=kernels.len().min(MOST_LAUNCHES_IN_A_GROUP)).find(is_period);
    period.map_or(1, |length| kernels.len() / length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sizes(original: &[usize], candidate: &[usize]) -> Option<Vec<(usize, usize)>> {
        let groups = groups_of(original, candidate)?;
        Some(groups.iter().map(|it| (it.original.len(), it.candidate.len())).collect())
    }

    #[test]
    fn each_step_of_a_loop_is_a_group() {
        let fused = sizes(&[0, 1, 2, 3, 1, 2, 3, 4], &[0, 5, 5, 4]);
        assert_eq!(fused.unwrap(), [(1, 1), (3, 1), (3, 1), (1, 1)]);
        assert_eq!(sizes(&[0, 0], &[1, 2, 1, 2]).unwrap(), [(1, 2), (1, 2)]);
    }

    #[test]
    fn a_launch_that_is_only_dropped_or_added_has_no_group() {
        assert_eq!(sizes(&[0, 1], &[0]), None);
        assert_eq!(sizes(&[0], &[0, 1]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn groups_hold_every_launch_once_and_in_order(
            original in prop::collection::vec(0usize..3, 0..12),
            candidate in prop::collection::vec(1usize..6, 0..12),
        ) {
            if let Some(groups) = groups_of(&original, &candidate) {
                prop_assert!(groups.iter().flat_map(|it| it.original.clone()).eq(0..original.len()));
                prop_assert!(groups.iter().flat_map(|it| it.candidate.clone()).eq(0..candidate.len()));
                prop_assert!(groups.iter().all(|it| !it.original.is_empty() && !it.candidate.is_empty()));
            }
        }
    }
}
