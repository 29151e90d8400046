//! `report.html`

mod candidates;
mod source;
mod steps;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Error, context};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use warpsmith_session::{KernelEvidence, ShownChange, Summary};

use crate::answer::{Answer, describe_times, launch_comments, quoted};
use crate::diff::hunks;
use crate::figures::roofline_picture;
use crate::listing::numbered;
use crate::templates::environment;

const SCRIPT: &str =
    concat!(include_str!("../../assets/compare.js"), include_str!("../../assets/page.js"));

pub fn render_session(summary: &Summary) -> Result<String, Error> {
    let evidence = &summary.evidence;
    let shown = evidence.kernels.iter().enumerate().filter(|(_, it)| !it.originals().is_empty());
    let kernels: Vec<Value> = shown.map(|(at, it)| kernel(summary, at, it)).collect();
    let assumptions = summary.assumptions.iter().map(|it| source::link_assumption(evidence, it));
    let candidates = summary.candidates.iter().map(|it| candidates::candidate(summary, it));
    let safe = |text: String| minijinja::Value::from_safe_string(text);
    environment()?.get_template("report.html")?.render(context! {
        session => Serde(json!(summary)),
        folder => quoted(&summary.session),
        answer => Serde(Answer::of(summary)),
        times => summary.speedup.as_ref().map(describe_times),
        assumptions => Serde(Vec::from_iter(assumptions)),
        changes => Serde(Vec::from_iter(evidence.changes.iter().map(change))),
        launches => Serde(launches(summary)),
        kernels => Serde(&kernels),
        candidates => Serde(Vec::from_iter(candidates)),
        plot => candidates::progress_plot(summary)?.map(safe),
        script => safe(SCRIPT.to_owned()),
        script_hash => BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
    })
}

fn change(change: &ShownChange) -> Value {
    let [before, after] = [&change.before, &change.after].map(|text| numbered(text, 1));
    json!({"path": change.path, "hunks": hunks(&before, &after)})
}

/// How each winner that is a plan of launches declares them.
fn launches(summary: &Summary) -> Vec<Value> {
    let mut plans = Vec::new();
    for winner in summary.winners().into_iter().filter_map(|number| summary.candidate(number)) {
        let (mut comments, mut replaced) = (launch_comments(winner), winner.fused_kernels());
        comments.retain(|(key, _)| key != "replaces");
        if replaced.is_empty() {
            replaced.push(winner.kernel.clone());
        }
        if comments.iter().any(|(key, _)| key == "launch") {
            plans.push(json!({"replaced": replaced, "comments": comments}));
        }
    }
    plans
}

/// What the template shows of the kernel at this `position` in the evidence.
fn kernel(summary: &Summary, position: usize, kernel: &KernelEvidence) -> Value {
    let estimates: Option<Vec<_>> = kernel.versions.iter().map(|it| it.estimate.as_ref()).collect();
    let roofline = summary.evidence.roof.zip(estimates.as_ref());
    json!({
        "name": kernel.name,
        "original": source::original_lines(kernel),
        "versions": source::versions(position, kernel),
        "roofline": roofline.and_then(|(roof, estimates)| roofline_picture(roof, estimates)),
        "estimates": estimates,
        "has_several_launches": kernel.versions.iter().any(|it| it.kernels.len() > 1),
        "steps": steps::steps(summary, kernel),
    })
}
