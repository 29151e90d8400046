//! Ends a session: chooses the patch, and writes it and the summary.

use std::path::{Path, PathBuf};

use warpsmith_error::Error;
use warpsmith_project::{Original, Project, Skipped, resolved};
use warpsmith_rewrite::{left_behind, unified_diff};
use warpsmith_session::{Change, Changes, Event, Summary};

use super::evidence::{kernel_evidence, session_evidence};
use super::kernel_search::Searched;
use super::log::Log;
use super::patch::Patcher;
use super::summary::summarize;
use crate::proposers::Account;

pub(super) fn finish<'a>(
    original: Original<'a>,
    mut searched: Vec<Searched<'a>>,
    skipped: &[Skipped],
    mut log: Log<'a>,
    account: &Account,
    gathers_evidence: bool,
    is_picked: bool,
) -> Result<Summary, Error> {
    let Original { context, project, .. } = original;
    let patched =
        Patcher { original, searched: &mut searched, log: &mut log, is_picked }.choose()?;
    let patched = patched.as_ref();
    let (changes, root) = changes(project, patched.map(|it| &it.project));
    let journal = log.journal.clone();
    let mut summary = summarize(original, &searched, skipped, patched, log, account);
    if patched.is_some() {
        let diff = |it: &Change| {
            unified_diff(it.path.strip_prefix(&root).unwrap_or(&it.path), &it.before, &it.after)
        };
        summary.patch = Some(journal.write_patch(&Vec::from_iter(changes.iter().flat_map(diff)))?);
        summary.patch_root = (root != resolved(Path::new("."))).then(|| root.clone());
        Changes::write(&journal.folder, &changes, project.digests(context))?;
    }
    journal.write_summary(&summary)?;
    if gathers_evidence {
        summary.evidence = session_evidence(context, &journal.folder, &changes, &root)?;
        summary.evidence.kernels = kernel_evidence(original, &searched, patched, &summary);
        if let Some(patched) = patched {
            let [before, after] = [project, &patched.project].map(|it| &it.build.sources.files);
            summary.evidence.left_behind = left_behind(before, after);
        }
    }
    journal.write(Event::End {
        outcome: summary.outcome,
        best: summary.best,
        speedup: summary.speedup.clone(),
        assumptions: summary.assumptions.clone(),
        stop_reason: summary.stop_reason.clone(),
    })?;
    Ok(summary)
}

/// The files that differ, and the folder that their patch applies from: the current one if it
/// holds them all, since neither `git apply` nor `patch` goes up through `..`, or through a link.
fn changes(old: &Project, new: Option<&Project>) -> (Vec<Change>, PathBuf) {
    let files = |project: &Project| {
        let spec =
            project.spec.iter().map(|spec| (spec.path.clone(), spec.text.clone().into_bytes()));
        Vec::from_iter(project.build.sources.files.clone().into_iter().chain(spec))
    };
    let pairs = files(old)
        .into_iter()
        .zip(new.map(files).unwrap_or_default())
        .filter(|(old, new)| old != new);
    let changes: Vec<Change> = pairs
        .map(|((path, before), (_, after))| Change { path: resolved(&path), before, after })
        .collect();
    let current = resolved(Path::new("."));
    let holds_all = |folder: &&Path| changes.iter().all(|it| it.path.starts_with(folder));
    let nearest = || changes.first()?.path.ancestors().skip(1).find(holds_all);
    let root = Some(&*current).filter(holds_all).or_else(nearest).unwrap_or(&current).to_owned();
    (changes, root)
}
