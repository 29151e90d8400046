//! `report.html`

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Error, context};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use warpsmith_bench::{Source, Verdict};
use warpsmith_session::{
    AnnotatedKernel, AnnotatedVersion, Attempt, KernelEvidence, ShownChange, Summary,
};

use crate::diff::side_by_side;
use crate::figures::{access_picture, roofline_picture};
use crate::plot::speedup_plot;
use crate::templates::environment;

const SCRIPT: &str = include_str!("../assets/compare.js");

pub fn render_session(summary: &Summary) -> Result<String, Error> {
    let evidence = &summary.evidence;
    let kernels: Vec<Value> = evidence.kernels.iter().map(|it| kernel(summary, it)).collect();
    let change =
        |it: &ShownChange| json!({"path": it.path, "hunks": side_by_side(&it.before, &it.after)});
    let changes: Vec<Value> = evidence.changes.iter().map(change).collect();
    let safe = |text: String| minijinja::Value::from_safe_string(text);
    environment()?.get_template("report.html")?.render(context! {
        plot => progress_plot(summary)?.map(safe),
        session => Serde(json!(summary)),
        fused => Serde(Vec::from_iter(summary.candidates.iter().map(Attempt::fused_kernels))),
        kernels => Serde(&kernels),
        exchanges => Serde(&evidence.exchanges),
        changes => Serde(&changes),
        script => safe(SCRIPT.to_owned()),
        script_hash => BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
    })
}

/// What the template shows of one kernel.
fn kernel(summary: &Summary, kernel: &KernelEvidence) -> Value {
    let pictures = |version: &AnnotatedVersion| {
        let own = |kernel: &AnnotatedKernel| Vec::from_iter(kernel.warp.iter().map(access_picture));
        Vec::from_iter(version.kernels.iter().map(own))
    };
    let estimates: Option<Vec<_>> = kernel.versions.iter().map(|it| it.estimate.as_ref()).collect();
    let roofline = summary.evidence.roof.zip(estimates);
    json!({
        "name": kernel.name,
        "original": original_code(kernel),
        "versions": kernel.versions,
        "pictures": Vec::from_iter(kernel.versions.iter().map(pictures)),
        "roofline": roofline.and_then(|(roof, estimates)| roofline_picture(roof, &estimates)),
        "steps": steps(summary, kernel),
    })
}

/// Of all the kernels that the winner replaces.
fn original_code(kernel: &KernelEvidence) -> String {
    let kernels = kernel.versions.iter().take(1).flat_map(|version| &version.kernels);
    kernels.map(|it| &*it.code).collect::<Vec<_>>().join("\n\n")
}

/// The right candidates that lead from the original to the winner, each against the one before.
fn steps(summary: &Summary, kernel: &KernelEvidence) -> Vec<Value> {
    let numbered =
        |number: Option<usize>| summary.candidates.iter().find(|it| Some(it.number) == number);
    let best = summary.kernels.iter().find(|it| it.name == kernel.name).and_then(|it| it.best);
    let ancestors = std::iter::successors(numbered(best), |it| numbered(it.lineage.parent));
    let path: Vec<&Attempt> =
        ancestors.filter(|it| it.judgement.verdict == Verdict::Pass).collect();
    let original = original_code(kernel);
    let mut code_before = &*original;
    let (mut speedup_before, mut saved_before_us) = (1.0, 0.0);
    let mut fused_before = Vec::new();
    let mut steps = Vec::new();
    for candidate in path.into_iter().rev() {
        let speedup = candidate.judgement.speedup.as_ref().map_or(1.0, |it| it.value);
        let fused = candidate.fused_kernels();
        let [original_us, candidate_us] = candidate
            .judgement
            .speedup
            .as_ref()
            .map_or([1.0; 2], |it| [it.original_us, it.candidate_us]);
        // Speedups over different launches have only their microseconds in common.
        let gain = if fused == fused_before {
            speedup / speedup_before
        } else {
            (original_us - saved_before_us).max(0.0) / candidate_us
        };
        (fused_before, saved_before_us) = (fused, original_us - candidate_us);
        steps.push(json!({
            "candidate": candidate,
            "gain": gain,
            "hunks": side_by_side(code_before, &candidate.code),
        }));
        (code_before, speedup_before) = (&candidate.code, speedup);
    }
    steps
}

/// The best speedup among the fully checked candidates so far, for each kernel.
fn progress_plot(summary: &Summary) -> Result<Option<String>, Error> {
    let source = match summary.candidates.iter().find_map(|it| it.judgement.speedup.as_ref()) {
        None => return Ok(None),
        Some(speedup) if speedup.source == Source::Measured => "measured",
        Some(_) => "estimated",
    };
    let curve = |kernel: &str| {
        let (mut curve, mut best) = (Vec::new(), 1.0_f64);
        for attempt in summary.candidates.iter().filter(|it| it.kernel == kernel) {
            if let Some(speedup) =
                attempt.judgement.speedup.as_ref().filter(|_| attempt.fully_checked)
            {
                best = best.max(speedup.value);
            }
            curve.push(best);
        }
        curve
    };
    let curves: Vec<_> = summary.kernels.iter().map(|it| (&*it.name, curve(&it.name))).collect();
    let curves: Vec<_> = curves.iter().map(|(name, values)| (*name, &values[..])).collect();
    speedup_plot(&format!("Best checked speedup so far, {source}"), &curves).map(Some)
}
