//! Sums up a session: each kernel's result, and what the patch as a whole gains and assumes.

use warpsmith_bench::Speedup;
use warpsmith_project::{Original, Skipped};
use warpsmith_session::{Evidence, KernelResult, Outcome, Summary};

use super::kernel_search::Searched;
use super::log::Log;
use super::patch::Patched;
use crate::proposers::Account;
use crate::trial::Trial;

/// All but the patch's place and the evidence.
pub(super) fn summarize(
    original: Original<'_>,
    searched: &[Searched<'_>],
    skipped: &[Skipped],
    patched: Option<&Patched>,
    log: Log<'_>,
    account: &Account,
) -> Summary {
    let Original { context, project, .. } = original;
    let is_single = searched.len() + skipped.len() == 1;
    let (mut kernels, mut times) = (Vec::new(), Vec::new());
    let (mut assumptions, mut coverage, mut declined) = (Vec::new(), Vec::new(), Vec::new());
    let winner_of =
        |position: usize| Some(&searched[position].finalists[patched?.winner(position)?]);
    let fusions: Vec<&Trial> =
        (0..searched.len()).filter_map(winner_of).filter(|it| it.replaced.len() > 1).collect();
    let fusion_of = |name: &String| fusions.iter().find(|it| it.replaced.contains(name));
    for (position, searched) in searched.iter().enumerate() {
        let name = &searched.selection.source.name;
        let named =
            |line: &String| if is_single { line.clone() } else { format!("{name}: {line}") };
        let winner = winner_of(position);
        if let Some(trial @ Trial { compiled: Some(compiled), .. }) = winner {
            let (declared, shared) =
                (&trial.proposal.assumptions, patched.and_then(|it| it.shared(name)));
            let own = compiled.assumptions(project, searched.selection, declared, shared);
            assumptions.extend(own.iter().chain(&trial.assumptions).map(named));
            assumptions.extend(searched.lockstep_assumption.clone());
            coverage.extend(trial.judgement.coverage.iter().map(named));
        }
        declined.extend(searched.declined.iter().map(named));
        let result = kernel_result(searched, winner);
        times.extend(
            result
                .speedup
                .clone()
                .or(searched.baseline.clone().filter(|_| fusion_of(name).is_none())),
        );
        kernels.push(result);
    }
    kernels.extend(skipped.iter().map(skipped_result));
    for kernel in kernels.iter_mut().filter(|kernel| kernel.best.is_none()) {
        if let Some(fusion) = fusion_of(&kernel.name) {
            kernel.outcome = Outcome::Improved;
            kernel.stop_reason = format!("candidate {} replaces it too", fusion.number);
        }
    }

    let mut speedup = None;
    if let Some(patched) = patched {
        assumptions.extend(original.drift(&patched.recordings));
        assumptions.extend(project.launches_before_early_end(original.recordings).map(|count| {
            format!("the program's later launches are like its first {count}: its run ended there")
        }));
        assumptions.extend(project.stated_assumptions().chain(context.rules.assumptions()));
        speedup = total_speedup(&times, &kernels);
        for Trial { replaced, .. } in &fusions {
            coverage.push(format!(
                "the times are over the launches of {} together",
                replaced.join(", ")
            ));
            if let Some(speedup) = &mut speedup {
                let apart = original.launched_outside_chain(replaced).into_iter();
                speedup.warnings.extend(apart.map(|name| {
                    format!("the times leave out the launches of {name} that are not fused")
                }));
            }
        }
    }
    let stop_reason = match &account.failure {
        _ if is_single => kernels[0].stop_reason.clone(),
        Some(failure) => failure.clone(),
        None => "every kernel was tried".to_owned(),
    };
    Summary {
        outcome: if patched.is_some() { Outcome::Improved } else { Outcome::Unchanged },
        kernel: match &fusions[..] {
            [fusion] if is_single => fusion.replaced.join(" + "),
            _ => kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>().join(", "),
        },
        speedup,
        patch: None,
        patch_root: None,
        assumptions,
        coverage,
        best: kernels.iter().find_map(|kernel| kernel.best),
        stop_reason,
        declined,
        session: log.journal.folder,
        candidates: log.attempts,
        kernels,
        spent: account.spent,
        seconds: log.began.elapsed().as_secs_f64(),
        is_key_refused: account.is_key_refused,
        evidence: Evidence::default(),
    }
}

fn kernel_result(searched: &Searched<'_>, winner: Option<&Trial>) -> KernelResult {
    let speedup = winner.and_then(|trial| trial.judgement.speedup.clone());
    KernelResult {
        name: searched.selection.source.name.clone(),
        outcome: if winner.is_some() { Outcome::Improved } else { Outcome::Unchanged },
        original_us: speedup.as_ref().or(searched.baseline.as_ref()).map(|it| it.original_us),
        speedup,
        estimate: searched.selection.estimate.clone(),
        best: winner.map(|trial| trial.number),
        stop_reason: searched.stop.to_string(),
    }
}

fn skipped_result((name, why): &Skipped) -> KernelResult {
    KernelResult {
        name: name.clone(),
        outcome: Outcome::Unchanged,
        original_us: None,
        estimate: None,
        speedup: None,
        best: None,
        stop_reason: why.clone(),
    }
}

fn total_speedup(times: &[Speedup], kernels: &[KernelResult]) -> Option<Speedup> {
    let mut total = Speedup::total(times.iter())?;
    for kernel in kernels
        .iter()
        .filter(|kernel| kernel.original_us.is_none() && kernel.outcome == Outcome::Unchanged)
    {
        let warning = format!("the total leaves out {}, which could not be timed", kernel.name);
        total.warnings.push(warning);
    }
    Some(total)
}
