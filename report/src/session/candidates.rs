//! Every candidate with its verdict, and the search's progress over them.

use minijinja::Error;
use serde_json::{Value, json};
use warpsmith_bench::{Reason, Source};
use warpsmith_session::{Attempt, Summary};

use super::steps::parent;
use crate::listing::{Span, Target, numbered, unlinked};
use crate::plot::speedup_plot;

pub(super) fn candidate(summary: &Summary, candidate: &Attempt) -> Value {
    let target = Target::new(format!("code-{}", candidate.number), &candidate.code, 1);
    let reason = candidate.judgement.reason.as_ref();
    let mut exchanges = summary.evidence.exchanges.iter();
    json!({
        "attempt": candidate,
        "is_chosen": summary.winners().contains(&candidate.number),
        "is_passed_over": candidate.is_passed_over(),
        "fused": candidate.fused_kernels(),
        "parent": parent(summary, candidate).map(|it| it.number),
        "reason": reason.map(|it| describe_reason(it, &target)),
        "faulty_line": reason.filter(|it| it.file.is_none()).and_then(|it| it.line),
        "assumptions": assumptions(summary, candidate),
        "lines": numbered(&candidate.code, 1),
        "exchange": exchanges.find(|it| Some(it.request) == candidate.lineage.request),
    })
}

/// A reason that names no file counts its lines in the candidate's own code.
fn describe_reason(reason: &Reason, code: &Target) -> Vec<Span> {
    let message = &reason.message;
    match (&reason.file, reason.line) {
        (None, Some(line)) => code.link(&format!("line {line}: {message}")),
        (Some(file), Some(line)) => {
            let name = file.rsplit('/').next().unwrap_or(file);
            unlinked(&format!(
                "line {line} of {name} with this patch, not of the code below: {message}"
            ))
        }
        (None, None) => code.link(message),
        (Some(_), None) => unlinked(message),
    }
}

/// Its proposer's, and those that a full check found.
fn assumptions<'a>(summary: &'a Summary, candidate: &'a Attempt) -> Vec<&'a String> {
    let kernel = summary.evidence.of_kernel(&candidate.kernel);
    let found = kernel.and_then(|it| it.limits.get(&candidate.number)).into_iter().flatten();
    let mut all = Vec::from_iter(&candidate.assumptions);
    all.extend(found.filter(|it| !candidate.assumptions.contains(it)));
    all
}

/// The best speedup among the fully checked candidates so far, for each kernel that gained more than
/// once. One step, or none, needs no picture.
pub(super) fn progress_plot(summary: &Summary) -> Result<Option<String>, Error> {
    let mut speedups = summary.candidates.iter().filter_map(|it| it.judgement.speedup.as_ref());
    let is_measured = speedups.all(|it| it.source == Source::Measured);
    let mut curves = Vec::new();
    for kernel in &summary.kernels {
        let (mut curve, mut best, mut gains) = (Vec::new(), 1.0, 0);
        for attempt in summary.candidates.iter().filter(|it| it.kernel == kernel.name) {
            let speedup = attempt.judgement.speedup.as_ref();
            if let Some(speedup) = speedup.filter(|it| attempt.fully_checked && it.beats(best)) {
                (best, gains) = (speedup.value, gains + 1);
            }
            curve.push(best);
        }
        if gains > 1 {
            curves.push((&*kernel.name, curve));
        }
    }
    if curves.is_empty() {
        return Ok(None);
    }
    let curves: Vec<_> = curves.iter().map(|(name, values)| (*name, &values[..])).collect();
    let source = if is_measured { "measured" } else { "estimated" };
    speedup_plot(&format!("Best checked speedup so far, {source}"), &curves).map(Some)
}
