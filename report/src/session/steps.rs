//! The chain of right candidates that leads from the original to the winner.

use serde_json::{Value, json};
use warpsmith_bench::{Source, Speedup, Verdict, two_digits};
use warpsmith_session::{Attempt, KernelEvidence, Summary};

use super::source::original_lines;
use crate::diff::hunks;
use crate::listing::numbered;

/// What joins the titles of built-in rewrites that build on each other.
const THEN: &str = ", then ";

/// Each against the one before.
pub(super) fn steps(summary: &Summary, kernel: &KernelEvidence) -> Vec<Value> {
    let mut steps = Vec::new();
    let mut before: Option<&Attempt> = None;
    let mut lines_before = original_lines(kernel);
    let mut estimate_before = kernel.versions.first().and_then(|it| it.estimate.as_ref());
    for candidate in chain(summary, &kernel.name) {
        let lines = numbered(&candidate.code, 1);
        let added = before.and_then(|it| after_title_of(it, candidate)).unwrap_or(&candidate.title);
        steps.push(json!({
            "number": candidate.number,
            "number_before": before.map(|it| it.number),
            "changes": Vec::from_iter(added.split(THEN)),
            "gain": gain(before, candidate),
            "estimate_before": estimate_before,
            "hunks": hunks(&lines_before, &lines),
        }));
        (before, lines_before) = (Some(candidate), lines);
        estimate_before = candidate.judgement.estimate.as_ref();
    }
    steps
}

/// The candidate that this one builds on or mends. A built-in rewrite may name it only in its title.
pub(super) fn parent<'a>(summary: &'a Summary, child: &Attempt) -> Option<&'a Attempt> {
    if let Some(number) = child.lineage.parent {
        return summary.candidate(number);
    }
    let own = summary.candidates.iter().filter(|it| it.kernel == child.kernel);
    own.filter(|it| after_title_of(it, child).is_some()).max_by_key(|it| it.title.len())
}

fn chain<'a>(summary: &'a Summary, kernel: &str) -> Vec<&'a Attempt> {
    let result = summary.kernels.iter().find(|it| it.name == kernel);
    let winner = result.and_then(|it| summary.candidate(it.best?));
    let ancestors = std::iter::successors(winner, |it| parent(summary, it));
    // A damaged summary may name parents in a circle.
    let ancestors = ancestors.take(summary.candidates.len());
    let mut chain: Vec<_> = ancestors.filter(|it| it.judgement.verdict == Verdict::Pass).collect();
    chain.reverse();
    chain
}

fn after_title_of<'a>(parent: &Attempt, child: &'a Attempt) -> Option<&'a str> {
    child.title.strip_prefix(&parent.title)?.strip_prefix(THEN)
}

/// Over the step `before`, with its source. `None` if the two times come from different sources.
fn gain(before: Option<&Attempt>, candidate: &Attempt) -> Option<Value> {
    let own = candidate.judgement.speedup.as_ref()?;
    let earlier = before.and_then(|it| Some((it, it.judgement.speedup.as_ref()?)));
    let gain = match earlier {
        None => own.value,
        Some((_, earlier)) if earlier.source != own.source => return None,
        Some((it, earlier)) if it.fused_kernels() == candidate.fused_kernels() => {
            own.value / earlier.value
        }
        // Speedups over different launches have only their microseconds in common.
        Some((_, Speedup { original_us, candidate_us, .. })) => {
            (own.original_us - (original_us - candidate_us)).max(0.0) / own.candidate_us
        }
    };
    let figure = match own.source {
        Source::Measured => format!("{gain:.2}×"),
        Source::Estimated => format!("about {}×", two_digits(gain)),
    };
    Some(json!({"figure": figure, "source": own.source}))
}
