//! Runs a program only until its kernels have shown what they do.

use std::collections::BTreeMap;

use warpsmith_bench::BudgetedExecutor;
use warpsmith_error::Error;
use warpsmith_workload::{Awaited, KernelName, Recording};

use crate::context::Context;
use crate::host::ProjectHost;
use crate::project::Project;

impl Project {
    /// Like [`record`](Self::record), but it runs few repeats, and may end the program early.
    #[doc(hidden)]
    pub fn record_briefly(&self, context: &Context<'_>) -> Result<Vec<Recording>, Error> {
        self.check_kernel_name(context)?;
        let recordings = self.record_until(context, |symbol| context.wants(symbol))?;
        self.note_early_end(context, &recordings);
        Ok(recordings)
    }

    pub(crate) fn record_until(
        &self,
        context: &Context<'_>,
        is_awaited: impl Fn(&str) -> bool,
    ) -> Result<Vec<Recording>, Error> {
        if self.spec.is_some() {
            return self.record_any_kernel(context);
        }
        let run = |args: &Vec<String>| self.run_briefly(context, args, context.budget, &is_awaited);
        context.runs.iter().map(run).collect()
    }

    pub(crate) fn run_briefly(
        &self,
        context: &Context<'_>,
        args: &[String],
        budget: u64,
        is_awaited: impl Fn(&str) -> bool,
    ) -> Result<Recording, Error> {
        let (host, mut sites) = (ProjectHost::of(self), BTreeMap::new());
        for kernel in self.build.module.kernels().iter().filter(|it| is_awaited(&it.symbol)) {
            // A library's kernels are launched from its own headers.
            if self.source_of(&kernel.symbol).is_ok() {
                let name = KernelName::of(&kernel.symbol).plain;
                sites.entry(name).or_insert_with(|| host.site_count(&kernel.symbol).max(1));
            }
        }
        let mut executor =
            BudgetedExecutor::new(budget).sparing_repeats().awaiting(sites.keys().cloned());
        self.run_until(context, args, &mut executor, Some(Awaited::new(sites)))
    }

    pub(crate) fn note_early_end(&self, context: &Context<'_>, recordings: &[Recording]) {
        if let Some(count) = self.launches_before_early_end(recordings) {
            context.progress.note(&format!(
                "the program's run ended early, after {count} launches; a larger `--program-seconds` waits longer for more"
            ));
        }
    }

    /// How many launches a run made that did not come to its own end.
    #[doc(hidden)]
    pub fn launches_before_early_end(&self, recordings: &[Recording]) -> Option<usize> {
        let ended = recordings.iter().find(|it| it.exit.is_none() && self.spec.is_none());
        ended.map(|it| it.launches.len())
    }
}
