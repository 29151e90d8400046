//! Gathers what the report shows beside the verdicts.

use std::path::Path;

use warpsmith_bench::Depth;
use warpsmith_error::Error;
use warpsmith_project::{Annotator, Context, Original};
use warpsmith_session::{
    AnnotatedVersion, Change, Evidence, KernelEvidence, Roof, ShownChange, Summary,
};

use super::kernel_search::Searched;
use super::patch::Patched;
use crate::limits::Stop;
use crate::trial::Trial;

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
    let mut evidence = Evidence::from_journal(session)?;
    evidence.roof = Some(Roof {
        gb_per_s: gpu.dram_gb_per_s.into(),
        gflop_per_s: gpu.roofline(f64::MAX).attainable_gflop_per_s,
    });
    evidence.changes = changes.iter().map(shown).collect();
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
    for (position, (searched, result)) in searched.iter().zip(&summary.kernels).enumerate() {
        let symbol = &searched.selection.symbols[0];
        let winner =
            patched.and_then(|it| it.winner(position)).map(|place| &searched.finalists[place]);
        let fused = winner.map(|it| &it.replaced).filter(|it| it.len() > 1);
        // The original has an estimate for each kernel, and none for several together.
        let version = |kernels, estimate: &Option<_>| AnnotatedVersion {
            kernels,
            estimate: estimate.clone().filter(|_| fused.is_none()),
        };
        let originals = match fused {
            Some(names) => before.annotate_named(names),
            None => Vec::from_iter(before.annotate(symbol, None)),
        };
        let mut versions = vec![version(originals, &result.estimate)];
        if let (Some(after), Some(Trial { compiled: Some(compiled), judgement, .. })) =
            (&after, winner)
        {
            let new = if compiled.candidate.plan.is_in_place {
                Vec::from_iter(
                    after.annotate(symbol, patched.and_then(|it| it.shared(&result.name))),
                )
            } else {
                after.annotate_plan(compiled)
            };
            versions.extend(
                Some(version(new, &judgement.estimate)).filter(|it| !it.kernels.is_empty()),
            );
        }
        let checked = searched.finalists.iter().filter(|it| it.checked == Some(Depth::Full));
        kernels.push(KernelEvidence {
            name: result.name.clone(),
            versions,
            timed: project.timed_launches(searched.selection, recordings),
            time_source: searched.baseline.as_ref().map(|it| it.source),
            is_cut_short: matches!(searched.stop, Stop::Endpoint(_) | Stop::Interrupted),
            limits: checked.map(|it| (it.number, it.assumptions.clone())).collect(),
        });
    }
    kernels
}
