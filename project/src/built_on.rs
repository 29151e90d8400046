//! The built-in rewrites of a candidate. The candidate is put into the program, which is then read as if
//! the user had written it.

use warpsmith_bench::{Call, CandidateBuild};
use warpsmith_rewrite::{Base, KernelSource, Move, splice};
use warpsmith_workload::Sources;

use crate::candidate::CompiledCandidate;
use crate::original::Original;
use crate::selection::Selection;
use crate::static_facts::{HostCode, Rewrite, typical_record, values_of};
use crate::unit_facts::facts_of_kernel;

impl Original<'_> {
    /// Each is a proposal against the original. There are none for a plan, or for code that clang refuses.
    #[doc(hidden)]
    pub fn rewrites_of(&self, selection: &Selection, code: &str, only: &[Move]) -> Vec<Rewrite> {
        self.try_rewrites_of(selection, code, only).unwrap_or_default()
    }

    fn try_rewrites_of(
        &self,
        selection: &Selection,
        code: &str,
        only: &[Move],
    ) -> Option<Vec<Rewrite>> {
        let Self { context, project, recordings } = *self;
        let (base, source, sources) = (Base::of(code)?, &selection.source, &project.build.sources);
        let compiled =
            CompiledCandidate::compile_for_ranking(*self, selection, &base.unconditional())
                .ok()?
                .ok()?;
        let (recording, record) = typical_record(&selection.symbols[0], recordings)?;
        let plan = compiled.planned(&[Call::from(record)]).ok()?;
        let Call { symbol, launch, .. } = &plan.steps.first()?.call;
        let launch = values_of(recording, record, launch);

        let files = splice(&sources.files, source, &compiled.candidate).ok()?.files;
        let patched = Sources { main: sources.main.clone(), files };
        let compiled_kernel = compiled.build().module.kernel(symbol)?;
        let extracted = facts_of_kernel(context, project, &patched, &source.file, compiled_kernel)?;
        let facts = extracted.facts(symbol, Some(&launch))?;
        let host_code = HostCode {
            files: &patched.files,
            kernel: &KernelSource::find(&patched.files, &source.name, None).ok()?,
            symbol,
            // Nothing is fused with a launch that no run has made.
            recordings: &[],
            takes_plans: project.takes_plans(),
        };
        let found = extracted.rewrites(&facts, &launch, only, Some(host_code)).found;
        let joined = |rewrite: Rewrite| {
            Some(Rewrite { code: base.then(&rewrite.code)?, follow_ups: Vec::new(), ..rewrite })
        };
        Some(found.into_iter().filter_map(joined).collect())
    }
}
