//! The user's program, built and run: the reference for every candidate.

use std::collections::BTreeSet;
use std::path::Path;

use warpsmith_bench::{Chain, HostReads, Oracle, OracleRequest, Reason, ReasonKind, first_drift};
use warpsmith_error::Error;
use warpsmith_rewrite::{ActiveCode, Refusal, consecutive_launches};
use warpsmith_workload::{KernelName, LaunchRecord, Recording, Sources};

use crate::context::Context;
use crate::host::ProjectHost;
use crate::project::Project;

#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub context: &'a Context<'a>,
    pub project: &'a Project,
    pub recordings: &'a [Recording],
}

impl<'a> Original<'a> {
    /// The cases for `symbols`, which share one definition.
    pub fn oracle(&self, symbols: &[String], has_fixed_grid: bool) -> Result<Oracle<'a>, Reason> {
        let name = KernelName::of(&symbols[0]).plain;
        self.oracle_of(&name, symbols, |request| {
            Oracle::new(
                &self.project.build,
                self.recordings,
                OracleRequest { has_fixed_grid, ..request },
            )
        })
    }

    /// The same cases, with only a sample of blocks run of each costly launch. That is enough to rank
    /// candidates, and to check them quickly.
    #[doc(hidden)]
    pub fn sampling_oracle(&self, symbols: &[String]) -> Result<Oracle<'a>, Reason> {
        self.oracle_of(&KernelName::of(&symbols[0]).plain, symbols, |request| {
            Oracle::sampling(&self.project.build, self.recordings, request)
        })
    }

    /// The cases in which `kernels` are launched one after another. The inner error says why there are none.
    #[doc(hidden)]
    pub fn oracle_of_chain(&self, kernels: &[String]) -> Result<Result<Oracle<'a>, Reason>, Error> {
        let Self { context, project, recordings } = *self;
        let consecutive = match consecutive_launches(&project.build.sources.files, kernels) {
            Ok(consecutive) => consecutive,
            Err(Refusal(why)) => return Ok(Err(Reason::new(ReasonKind::Unsupported, why))),
        };
        let mut chain = Chain::new(kernels.to_vec(), Vec::new());
        let groups: Vec<&[LaunchRecord]> = recordings
            .iter()
            .flat_map(|run| {
                chain.starts(run).into_iter().map(|at| &run.launches[at..][..kernels.len()])
            })
            .collect();
        let name = kernels.join(", ");
        let Some(first) = groups.first() else {
            return Ok(Err(Reason::new(
                ReasonKind::Unsupported,
                format!("no run launches {name} one after another"),
            )));
        };
        chain.parameter_names =
            first.iter().map(|it| project.parameter_names_of(&it.symbol)).collect();
        chain.same_arguments = consecutive.same_arguments;
        for args in &context.runs {
            let mut reads = HostReads::new(context.budget);
            project.run(context, args, &mut reads)?;
            chain.host_reads.push(reads);
        }
        let symbols =
            Vec::from_iter(BTreeSet::from_iter(groups.iter().map(|it| it[0].symbol.to_string())));
        Ok(self.oracle_of(&name, &symbols, |request| {
            Oracle::of_chain(&project.build, recordings, request, &chain)
        }))
    }

    fn oracle_of(
        &self,
        name: &str,
        symbols: &[String],
        make: impl FnOnce(OracleRequest<'_>) -> Result<Oracle<'a>, Reason>,
    ) -> Result<Oracle<'a>, Reason> {
        let Self { context, project, .. } = *self;
        context
            .progress
            .stage(&format!("running the original {name} on recorded and fresh inputs"));
        let mut oracle = make(OracleRequest {
            symbols,
            parameter_names: &project.parameter_names_of(&symbols[0]),
            host: &ProjectHost::of(project),
            rules: &context.rules,
            budget: context.budget,
            has_gpu: context.target.will_run(
                &self.project.build,
                &context.compiler,
                self.recordings,
            ),
            has_fixed_grid: false,
        })?;
        oracle.on_progress(move |done, total| context.progress.advance(done, total));
        for fault in oracle.original_faults() {
            context.progress.note(&format!("the original {name} has a fault of its own: {fault}"));
        }
        Ok(oracle)
    }

    /// The program as the unit that reads `file` sees it.
    #[doc(hidden)]
    pub fn active_code(&self, file: &Path) -> ActiveCode {
        let (context, sources) = (self.context, &self.project.build.sources);
        let main = context.compiler.unit_reading(sources, file);
        ActiveCode::of(&sources.files, |files| {
            context
                .compiler
                .macros(&self.project.compilable(context, &Sources { main, files }))
                .ok()
        })
    }

    /// What to assume if the two programs' memory grows apart, though each launch agrees on the same data.
    pub fn drift(&self, candidates: &[Recording]) -> Option<String> {
        let Self { context, project, recordings: originals } = *self;
        let first = |others: &[Recording]| {
            originals
                .iter()
                .zip(others)
                .find_map(|(ours, theirs)| Some((ours, first_drift(ours, theirs)?)))
        };
        let (recording, (launch, position)) =
            first(candidates).filter(|_| context.rules.names().next().is_none())?;
        // Atomics and clocks make a program differ from itself.
        first(&project.record_until(context, |it| context.wants(it)).ok()?)
            .is_none()
            .then_some(())?;
        let name = project
            .parameter_names_of(&recording.launches[launch - 1].symbol)
            .get(position)?
            .clone();
        Some(format!(
            "the two programs may grow apart: {name} differs by over 1% before launch {launch}, though each launch agrees on the same data, so rounding grows or the host code differs"
        ))
    }
}
