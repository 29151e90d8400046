//! Sums up the cases that a candidate passed, by kind.

use std::collections::BTreeSet;

use crate::explore::listed;
use crate::oracle::Case;

const MOST_RUNS_NAMED: usize = 3;

/// As in "3 of the program's launches, and 87 generated cases". `searched` more were generated.
pub(super) fn describe_cases(cases: &[&Case], searched: usize, names_runs: bool) -> Option<String> {
    let (recorded, generated): (Vec<&Case>, Vec<&Case>) =
        cases.iter().partition(|case| case.is_recorded);
    let mut parts = Vec::new();
    if !recorded.is_empty() {
        let runs = if names_runs { format!(" in {}", runs(&recorded)) } else { String::new() };
        parts.push(format!(
            "{} of the program's launches{runs}, with {} inputs",
            recorded.len(),
            inputs(&recorded)
        ));
    }
    match generated.len() + searched {
        0 => {}
        1 => parts.push("1 generated case".to_owned()),
        count => parts.push(format!("{count} generated cases")),
    }
    (!parts.is_empty()).then(|| parts.join(", and "))
}

fn runs(cases: &[&Case]) -> String {
    let runs: BTreeSet<usize> = cases.iter().map(|case| case.origin.run + 1).collect();
    if runs.len() > MOST_RUNS_NAMED {
        return format!("{} runs", runs.len());
    }
    listed(&Vec::from_iter(runs.iter().map(|run| format!("run {run}"))))
}

fn inputs(cases: &[&Case]) -> &'static str {
    match cases.iter().filter(|case| case.is_synthetic).count() {
        0 => "recorded",
        synthetic if synthetic == cases.len() => "synthetic",
        _ => "recorded or synthetic",
    }
}
