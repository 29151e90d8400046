//! Which of a project's kernels to work on.

use std::collections::HashSet;

use warpsmith_bench::{Estimate, KernelCost, kernel_costs};
use warpsmith_error::Error;
use warpsmith_rewrite::KernelSource;
use warpsmith_workload::{LaunchRecord, Recording};

use crate::context::{Context, plain_names};
use crate::project::Project;

/// A kernel that cannot be worked on, and why.
pub type Skipped = (String, String);

/// One kernel to work on.
pub struct Selection {
    pub source: KernelSource,
    /// Its instantiations that are launched, the costliest first.
    pub symbols: Vec<String>,
    /// Of its costliest launch.
    pub estimate: Option<Estimate>,
    /// How many places in the program launched it.
    pub sites_run: usize,
}

impl Project {
    /// Whether its own host code runs, so that a candidate may be a whole plan of launches.
    #[doc(hidden)]
    pub fn takes_plans(&self) -> bool {
        self.spec.is_none() && self.device_only.is_none()
    }

    /// The kernel that `--kernel` names, or else the costliest of the first run.
    pub fn select(
        &self,
        context: &Context<'_>,
        recordings: &[Recording],
    ) -> Result<Selection, Error> {
        let costs = self.costs(context, recordings)?;
        let Some(cost) = costs.iter().find(|cost| context.wants(&cost.symbol)) else {
            return Err(Error::Usage(format!(
                "{} is never launched; the kernels that are: {}",
                context.kernel.as_deref().unwrap_or_default(),
                plain_names(costs.iter().map(|cost| &*cost.symbol))
            )));
        };
        let selection = self.selection(recordings, cost)?;
        let unknown = plain_names(
            costs
                .iter()
                .filter(|it| it.estimate.is_none() && it.symbol != cost.symbol)
                .map(|it| &*it.symbol),
        );
        if context.kernel.is_none() && !unknown.is_empty() {
            context.progress.note(&format!(
                "these kernels could not be estimated, and may cost more: {unknown}"
            ));
        }
        let others = costs.iter().filter(|cost| !selection.symbols.contains(&cost.symbol));
        let others = plain_names(others.map(|cost| &*cost.symbol));
        if context.kernel.is_none() && !others.is_empty() {
            let total_us: f64 = costs.iter().map(|cost| cost.total_us).sum();
            context.progress.note(&format!(
                "taking {}, the costliest kernel ({:.0}% of estimated kernel time); `--all` takes every one, and `--kernel` another: {others}",
                selection.source.name,
                100.0 * cost.total_us / total_us.max(f64::MIN_POSITIVE)
            ));
        }
        Ok(selection)
    }

    /// Every kernel of the first run, the costliest first, and why any cannot be edited.
    #[doc(hidden)]
    pub fn select_all(
        &self,
        context: &Context<'_>,
        recordings: &[Recording],
    ) -> Result<(Vec<Selection>, Vec<Skipped>), Error> {
        let (mut selections, mut refused) = (Vec::<Selection>::new(), Vec::new());
        for cost in self.costs(context, recordings)? {
            if selections.iter().all(|selection| !selection.symbols.contains(&cost.symbol)) {
                match self.selection(recordings, &cost) {
                    Ok(selection) => selections.push(selection),
                    Err(why) => {
                        refused.push((plain_names([&*cost.symbol].into_iter()), why.to_string()))
                    }
                }
            }
        }
        Ok((selections, refused))
    }

    fn costs(
        &self,
        context: &Context<'_>,
        recordings: &[Recording],
    ) -> Result<Vec<KernelCost>, Error> {
        context.progress.stage("estimating each kernel's time");
        let (compiler, gpu, mut costs) = (&context.compiler, &context.target.model, Vec::new());
        for recording in recordings {
            costs.extend(kernel_costs(&self.build, compiler, recording, gpu, context.budget)?);
            if costs.iter().any(|cost| context.wants(&cost.symbol)) {
                break;
            }
        }
        if costs.is_empty() {
            return Err(Error::Usage(
                "the program launches only kernels of CUB or Thrust, and none of its own".into(),
            ));
        }
        Ok(costs)
    }

    fn selection(&self, recordings: &[Recording], cost: &KernelCost) -> Result<Selection, Error> {
        let source = self.source_of(&cost.symbol).map_err(|refusal| Error::Usage(refusal.0))?;
        let mut symbols = vec![cost.symbol.clone()];
        for sample in recordings
            .iter()
            .flat_map(|recording| recording.samples.iter().map(|s| &recording.launches[s.launch]))
        {
            let is_same_source = || {
                self.source_of(&sample.symbol).is_ok_and(|other| {
                    (&other.file, other.first_line) == (&source.file, source.first_line)
                })
            };
            if !symbols.iter().any(|known| **known == *sample.symbol) && is_same_source() {
                symbols.push(sample.symbol.to_string());
            }
        }
        let sites_run = sites_run(recordings, &symbols);
        Ok(Selection { source, symbols, estimate: cost.estimate.clone(), sites_run })
    }
}

/// How many places in the program launched one of `symbols`.
pub(crate) fn sites_run(recordings: &[Recording], symbols: &[String]) -> usize {
    let launches = recordings.iter().flat_map(|recording| &recording.launches);
    distinct_sites(launches.filter(|record| symbols.iter().any(|own| **own == *record.symbol)))
}

pub(crate) fn distinct_sites<'a>(launches: impl Iterator<Item = &'a LaunchRecord>) -> usize {
    launches.map(LaunchRecord::stable_site).collect::<HashSet<_>>().len()
}
