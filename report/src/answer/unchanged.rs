//! Why a kernel is unchanged, and how near its limit it is.

use serde::Serialize;
use warpsmith_bench::{Estimate, Speedup, Verdict};
use warpsmith_session::{Attempt, KernelResult, Summary};

/// The cost model's view of the original's costliest launch.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Limit {
    pub nearness: Option<String>,
    pub cause: String,
    pub remedy: String,
}

impl Limit {
    pub(super) fn of(summary: &Summary, kernel: &KernelResult) -> Option<Self> {
        let estimate = kernel.estimate.as_ref()?;
        let gpu = &summary.evidence.request.gpu;
        let gpu = if gpu.is_empty() { "the GPU" } else { gpu };
        let nearness = roofline_percent(estimate).map(|share| {
            format!("at {share} of its roofline, the best that its bytes and arithmetic allow, estimated for {gpu}")
        });
        Some(Self { nearness, cause: estimate.bottleneck.clone(), remedy: estimate.remedy.clone() })
    }
}

/// `None` for a stored estimate that lacks it.
pub(super) fn roofline_percent(estimate: &Estimate) -> Option<String> {
    (estimate.roofline_share > 0.0).then(|| percent(estimate.roofline_share))
}

pub(super) fn percent(share: f64) -> String {
    if share < 0.01 { "under 1%".to_owned() } else { format!("{:.0}%", 100.0 * share.min(1.0)) }
}

pub(super) fn why(summary: &Summary) -> String {
    let Some((best, speedup)) = fastest_right(summary) else {
        return why_none_passed(&summary.candidates);
    };
    let why = if !speedup.beats(1.0) {
        format!("a patch must gain over {}%", speedup.least_gain_percent())
    } else if !speedup.is_sure() {
        "that may be no gain at all".to_owned()
    } else {
        "it was not confirmed in the whole program".to_owned()
    };
    format!("the fastest right candidate, {}, reaches {speedup}, and {why}", best.number)
}

pub(super) fn fastest_right(summary: &Summary) -> Option<(&Attempt, &Speedup)> {
    let right = summary.candidates.iter().filter(|it| it.judgement.verdict == Verdict::Pass);
    let timed = right.filter_map(|it| Some((it, it.judgement.speedup.as_ref()?)));
    timed.max_by(|(_, a), (_, b)| a.value.total_cmp(&b.value))
}

fn why_none_passed(candidates: &[Attempt]) -> String {
    let fate = |it: &Attempt| match it.judgement.verdict {
        _ if it.is_passed_over() => "promised too little to be checked",
        Verdict::Fail => "failed",
        Verdict::Inconclusive => "could not be judged",
        Verdict::Pass => "could not be timed",
    };
    let mut fates: Vec<&str> = candidates.iter().map(fate).collect();
    fates.sort_unstable();
    let counted = fates.chunk_by(|a, b| a == b).map(|same| format!("{} {}", same.len(), same[0]));
    match &fates[..] {
        [] => "there was no candidate to try".to_owned(),
        [only] => format!("the only candidate {only}"),
        all => format!("of {} candidates, {}", all.len(), Vec::from_iter(counted).join(", and ")),
    }
}
