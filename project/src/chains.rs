//! Where the recorded runs launch several kernels one after another.

use std::collections::BTreeSet;

use warpsmith_bench::Chain;
use warpsmith_workload::{KernelName, LaunchRecord, Recording};

use crate::original::Original;

#[doc(hidden)]
impl Original<'_> {
    /// The instantiations of the first of `kernels` that the others follow.
    pub fn first_symbols_of_chain(&self, kernels: &[String]) -> Vec<String> {
        let firsts = self
            .recordings
            .iter()
            .flat_map(|run| groups(run, kernels))
            .map(|it| it[0].symbol.to_string());
        Vec::from_iter(BTreeSet::from_iter(firsts))
    }

    /// Those of `kernels` that the timed run also launches without the others.
    pub fn launched_outside_chain<'k>(&self, kernels: &'k [String]) -> Vec<&'k String> {
        let Some(run) = self.recordings.first() else { return Vec::new() };
        let symbols = BTreeSet::from_iter(run.launches.iter().map(|it| &*it.symbol));
        let count = |name: &String| {
            let own = Vec::from_iter(symbols.iter().filter(|it| KernelName::of(it).plain == *name));
            run.launches.iter().filter(|it| own.contains(&&&*it.symbol)).count()
        };
        let fused = groups(run, kernels).len();
        kernels.iter().filter(|name| count(name) > fused).collect()
    }
}

/// Each time that `run` launches `kernels` in order.
pub(crate) fn groups<'r>(run: &'r Recording, kernels: &[String]) -> Vec<&'r [LaunchRecord]> {
    let starts = Chain::new(kernels.to_vec(), Vec::new()).starts(run);
    starts.into_iter().map(|at| &run.launches[at..][..kernels.len()]).collect()
}
