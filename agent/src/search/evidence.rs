//! Gathers what the report shows beside the verdicts.

use std::path::Path;

use warpsmith_error::Error;
use warpsmith_project::{Annotator, Context, Original};
use warpsmith_session::{
    Change, Evidence, Exchange, KernelEvidence, Roof, ShownChange, Summary, exchanges,
};

use super::kernel_search::Searched;
use super::patch::Patched;

/// All but the kernels. Paths are shown from `root`.
pub(super) fn session_evidence(
    context: &Context<'_>,
    session: &Path,
    changes: &[Change],
    root: &Path,
) -> Result<Evidence, Error> {
    let gpu = &context.target.model;
    let shown = |it: &Change| ShownChange {
        path: it.path.strip_prefix(root).unwrap_or(&it.path).display().to_string(),
        before: String::from_utf8_lossy(&it.before).into_owned(),
        after: String::from_utf8_lossy(&it.after).into_owned(),
    };
    let mut evidence = Evidence::default();
    evidence.roof = Some(Roof {
        gb_per_s: gpu.dram_gb_per_s.into(),
        gflop_per_s: gpu.roofline(f64::MAX).attainable_gflop_per_s,
    });
    evidence.changes = changes.iter().map(shown).collect();
    for (request, (mut prompts, reply)) in exchanges(session)? {
        evidence.exchanges.push(Exchange { request, prompt: prompts.pop(), reply: reply.text });
    }
    Ok(evidence)
}

/// Each kernel before and after.
pub(super) fn kernel_evidence(
    Original { context, project, recordings }: Original<'_>,
    searched: &[Searched<'_>],
    patched: Option<&Patched>,
    summary: &Summary,
) -> Vec<KernelEvidence> {
    context.progress.stage("writing the report");
    let (before, after) = rayon::join(
        || Annotator::new(context, project, recordings),
        || patched.map(|it| Annotator::new(context, &it.project, &it.recordings)),
    );
    let mut kernels = Vec::new();
    for (searched, result) in searched.iter().zip(&summary.kernels) {
        let symbol = &searched.selection.symbols[0];
        let Some(original) = before.annotate(symbol, None, result.estimate.clone()) else {
            continue;
        };
        let mut versions = vec![original];
        if let (Some(after), Some(number)) = (&after, result.best) {
            let shared = patched.and_then(|it| it.shared(&result.name));
            let estimate = summary.candidates[number - 1].judgement.estimate.clone();
            versions.extend(after.annotate(symbol, shared, estimate));
        }
        kernels.push(KernelEvidence { name: result.name.clone(), versions });
    }
    kernels
}
