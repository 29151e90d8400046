//! `warpsmith review --pick`

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use warpsmith_bench::{GpuModel, Source, Speedup, Verdict};
use warpsmith_session::{
    Attempt, Changes, Chosen, StoredSession, Summary, Trade, choice, picked_session,
};

use super::confirm::judge_again;
use super::quoted;
use super::report::choose_and_write;
use crate::args::{Backend, Pick, Shared};
use crate::terminal::Terminal;

/// Only the winners were checked in full and rebuilt, so another goes through the same first.
/// Gives why it cannot be picked.
pub(super) fn pick(session: &Path, pick: Pick, terminal: &Terminal) -> Result<Option<String>> {
    let chosen = Chosen::read(session)?;
    let (searched, winners) = (&chosen.searched, chosen.searched.winners());
    let mut wanted: Vec<&Attempt> = match pick {
        Pick::Number(number) => vec![numbered(searched, number)?],
        Pick::Smallest => {
            Trade::all(&chosen.summary).iter().map(|it| it.smallest.candidate).collect()
        }
        Pick::Fastest => Vec::new(),
    };
    if matches!(pick, Pick::Smallest) && wanted.is_empty() {
        return Ok(Some("no clearly smaller patch gets most of the fastest one's gain".to_owned()));
    }
    wanted.retain(|it| !winners.contains(&it.number));

    let all = with_other_winners(searched, &wanted);
    let current = choice(session)?;
    if all == BTreeSet::from_iter(chosen.summary.winners()) {
        return choose_and_write(session, current).map(|()| None);
    }
    ensure!(
        !Changes::read(&chosen.folder).is_ok_and(|changes| changes.is_applied()),
        "another candidate is applied; run `warpsmith apply --undo {}` first",
        quoted(session)
    );
    // Should this pick fail, the current one's folder must still be whole.
    let Some(named) = wanted.iter().min_by_key(|it| Some(it.number) == current) else {
        return choose_and_write(session, None).map(|()| None);
    };
    let (Verdict::Pass, Some(speedup)) = (named.judgement.verdict, &named.judgement.speedup) else {
        return Ok(Some(format!("candidate {} did not pass", named.number)));
    };
    let stored = StoredSession::read(session)?.keeping(&Vec::from_iter(all));
    let folder = picked_session(session, named.number);
    let again = judge_again(&stored, &same_source(speedup), (&folder, 0), terminal)?;
    match wanted.iter().find_map(|it| why_dropped(it, &again)) {
        None => choose_and_write(session, Some(named.number)).map(|()| None),
        why => Ok(why),
    }
}

pub(super) fn numbered(summary: &Summary, number: usize) -> Result<&Attempt> {
    summary.candidate(number).with_context(|| {
        format!("there is no candidate {number}; the session has {}", summary.candidates.len())
    })
}

/// The other kernels' winners stay, unless they replace a launch that a `wanted` one does.
fn with_other_winners(searched: &Summary, wanted: &[&Attempt]) -> BTreeSet<usize> {
    let replaced = |it: &Attempt| [vec![it.kernel.clone()], it.fused_kernels()].concat();
    let taken: Vec<String> = wanted.iter().flat_map(|it| replaced(it)).collect();
    let winners = searched.winners().into_iter().filter_map(|number| searched.candidate(number));
    let staying = winners.filter(|it| !replaced(it).iter().any(|name| taken.contains(name)));
    staying.chain(wanted.iter().copied()).map(|it| it.number).collect()
}

/// Options under which a new speedup compares with this one.
fn same_source(speedup: &Speedup) -> Shared {
    let is_measured = speedup.source == Source::Measured;
    Shared {
        backend: if is_measured { Backend::Auto } else { Backend::Emulator },
        gpu: Some(speedup.gpu.clone()).filter(|gpu| !is_measured && GpuModel::named(gpu).is_ok()),
        ..Shared::default()
    }
}

fn why_dropped(wanted: &Attempt, again: &Summary) -> Option<String> {
    if again.kernels.iter().any(|it| it.name == wanted.kernel && it.best.is_some()) {
        return None;
    }
    let judged = again.candidates.iter().find(|it| it.kernel == wanted.kernel);
    Some(match judged.and_then(|it| it.judgement.reason.as_ref()) {
        Some(reason) => format!("candidate {} fails: {reason}", wanted.number),
        None => format!("candidate {} is no faster than the original", wanted.number),
    })
}
