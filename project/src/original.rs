//! The user's program, built and run: the reference for every candidate.

use warpsmith_bench::{Oracle, Reason, Scope, first_drift};
use warpsmith_workload::{KernelName, Recording};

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
        let Self { context, project, recordings } = *self;
        let name = KernelName::of(&symbols[0]).plain;
        context
            .progress
            .stage(&format!("running the original {name} on recorded and fresh inputs"));
        let names = project.parameter_names_of(&symbols[0]);
        let scope = Scope {
            symbols,
            parameter_names: &names,
            host: &ProjectHost::of(project),
            rules: &context.rules,
            budget: context.budget,
            has_gpu: context.target.gpu.is_some(),
            has_fixed_grid,
        };
        let oracle = Oracle::new(&project.build, recordings, scope)?;
        for fault in oracle.original_faults() {
            context.progress.note(&format!("the original {name} has a fault of its own: {fault}"));
        }
        Ok(oracle)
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
        first(&project.record(context).ok()?).is_none().then_some(())?;
        let name = project
            .parameter_names_of(&recording.launches[launch - 1].symbol)
            .get(position)?
            .clone();
        Some(format!(
            "the two programs may grow apart: {name} differs by over 1% before launch {launch}, though each launch agrees on the same data, so rounding grows or the host code differs"
        ))
    }
}
