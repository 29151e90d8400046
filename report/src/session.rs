//! `report.html`

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Error, context};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::diff::side_by_side;
use crate::figures::{Roof, WarpAccess};
use crate::speedup_plot;
use crate::templates::environment;

const SCRIPT: &str = include_str!("../assets/compare.js");

/// `summary` has the fields of `optimize --json`, and `evidence` those of the agent's `Evidence`.
pub fn render(summary: &impl Serialize, evidence: &impl Serialize) -> Result<String, Error> {
    let (summary, mut evidence) = (json!(summary), json!(evidence));
    let roof = Roof::deserialize(&evidence["roof"]).ok();
    for kernel in evidence["kernels"].as_array_mut().into_iter().flatten() {
        for version in kernel["versions"].as_array_mut().into_iter().flatten() {
            for access in version["warp"].as_array_mut().into_iter().flatten() {
                access["picture"] =
                    json!(WarpAccess::deserialize(&*access).ok().map(|it| it.picture()));
            }
        }
        let estimates: Vec<&Value> = items(&kernel["versions"]).map(|it| &it["estimate"]).collect();
        kernel["roofline"] = json!(roof.as_ref().and_then(|roof| roof.picture(&estimates)));
        kernel["steps"] = steps(&summary, kernel).into();
    }
    let changes = items(&evidence["changes"]).map(|it| {
        json!({"path": it["path"], "hunks": side_by_side(text(&it["before"]), text(&it["after"]))})
    });
    let changes: Vec<Value> = changes.collect();
    let safe = |text: String| minijinja::Value::from_safe_string(text);
    environment()?.get_template("report.html")?.render(context! {
        plot => progress_plot(&summary)?.map(safe),
        session => Serde(&summary),
        evidence => Serde(&evidence),
        changes => Serde(&changes),
        script => safe(SCRIPT.to_owned()),
        script_hash => BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
    })
}

/// The right candidates that lead from the original to the winner, each against the one before.
fn steps(summary: &Value, kernel: &Value) -> Vec<Value> {
    let numbered =
        |number: &Value| items(&summary["candidates"]).find(|it| it["number"] == *number);
    let best = items(&summary["kernels"])
        .find(|it| it["name"] == kernel["name"])
        .and_then(|it| numbered(&it["best"]));
    let ancestors = std::iter::successors(best, |it| numbered(&it["parent"]));
    let mut path: Vec<&Value> = ancestors.filter(|it| it["verdict"] == "pass").collect();
    path.reverse();
    let mut before = (text(&kernel["versions"][0]["code"]), 1.0);
    let mut steps = Vec::new();
    for candidate in path {
        let (speedup, code) =
            (candidate["speedup"]["value"].as_f64().unwrap_or(1.0), text(&candidate["code"]));
        steps.push(json!({"candidate": candidate, "gain": speedup / before.1, "hunks": side_by_side(before.0, code)}));
        before = (code, speedup);
    }
    steps
}

/// The best speedup among the right candidates so far, for each kernel.
fn progress_plot(summary: &Value) -> Result<Option<String>, Error> {
    let Some(speedup) =
        items(&summary["candidates"]).map(|it| &it["speedup"]).find(|it| !it.is_null())
    else {
        return Ok(None);
    };
    let curve = |kernel: &Value| {
        let own = items(&summary["candidates"]).filter(|it| it["kernel"] == kernel["name"]);
        let best_so_far = |best: &mut f64, it: &Value| {
            *best = it["speedup"]["value"]
                .as_f64()
                .filter(|_| it["fully_checked"] == true)
                .map_or(*best, |own| own.max(*best));
            Some(*best)
        };
        Vec::from_iter(own.scan(1.0, best_so_far))
    };
    let curves: Vec<_> =
        items(&summary["kernels"]).map(|it| (text(&it["name"]), curve(it))).collect();
    let curves: Vec<_> = curves.iter().map(|(name, values)| (*name, &values[..])).collect();
    speedup_plot(&format!("Best checked speedup so far, {}", text(&speedup["source"])), &curves)
        .map(Some)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
