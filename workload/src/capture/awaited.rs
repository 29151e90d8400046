//! Decides when a run has shown enough, so that nobody sits through its CPU reference.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use crate::{KernelName, Recording};

/// Shares of the program's time limit, with the least for each.
const SHORT_PATIENCE: (u32, Duration) = (300, Duration::from_secs(1));
const LONG_PATIENCE: (u32, Duration) = (20, Duration::from_secs(15));

/// The launches for which a program is run.
#[doc(hidden)]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Awaited {
    /// By plain name, how many of a kernel's launch sites have not run yet.
    sites_left: BTreeMap<String, usize>,
    sites_run: HashSet<u64>,
    launches_read: usize,
    /// The program's CPU time when the latest awaited site first ran.
    latest_news: Option<Duration>,
}

impl Awaited {
    /// `sites` has each kernel's plain name, and the number of places that launch it.
    pub fn new(sites: BTreeMap<String, usize>) -> Self {
        Self { sites_left: sites, sites_run: HashSet::new(), launches_read: 0, latest_news: None }
    }

    /// Whether to end a program that has made `recording` in `cpu_time` of its own.
    pub(super) fn is_over(
        &mut self,
        recording: &Recording,
        cpu_time: Duration,
        time_limit: Duration,
    ) -> bool {
        for record in &recording.launches[self.launches_read..] {
            if self.sites_run.insert(record.site)
                && let Some(left @ 1..) =
                    self.sites_left.get_mut(&KernelName::of(&record.symbol).plain)
            {
                *left -= 1;
                self.latest_news = Some(cpu_time);
            }
        }
        self.launches_read = recording.launches.len();
        // After a skipped launch, the program's own check of its results means nothing.
        let is_spent = recording.skipped > 0 && self.sites_left.values().all(|&left| left == 0);
        let (share, least) = if is_spent { SHORT_PATIENCE } else { LONG_PATIENCE };
        self.latest_news
            .is_some_and(|then| cpu_time.saturating_sub(then) > (time_limit / share).max(least))
    }
}

#[cfg(test)]
mod tests {
    use warpsmith_emulator::Launch;

    use super::*;
    use crate::LaunchRecord;

    #[test]
    fn a_run_ends_soon_only_once_every_site_has_run_and_results_are_void() {
        let launch = Launch { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, args: vec![] };
        let from =
            |site| LaunchRecord { symbol: "k".into(), launch: launch.clone(), site, fills: vec![] };
        let (mut awaited, mut run) = (Awaited::new([("k".into(), 2)].into()), Recording::default());
        let mut is_over = |run: &Recording, seconds| {
            awaited.is_over(run, Duration::from_secs(seconds), Duration::from_secs(300))
        };
        assert!(!is_over(&run, 100));
        (run.launches, run.skipped) = (vec![from(1), from(1)], 1);
        assert_eq!([100, 110, 116].map(|at| is_over(&run, at)), [false, false, true]);
        run.launches.push(from(2));
        assert_eq!([116, 118].map(|at| is_over(&run, at)), [false, true]);
        run.skipped = 0;
        assert_eq!([118, 132].map(|at| is_over(&run, at)), [false, true]);
    }
}
