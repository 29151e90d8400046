//! The result that `apply` would write: the search's own, or the one that the user picked.

use std::path::{Path, PathBuf};

use warpsmith_error::Error;

use crate::attempt::Attempt;
use crate::changes::{choice, picked_session};
use crate::evidence::{Evidence, Pick};
use crate::files::PATCH;
use crate::summary::Summary;

pub struct Chosen {
    /// The chosen patch's result, among all the search's candidates.
    pub summary: Summary,
    /// The search's own.
    pub searched: Summary,
    /// Where the chosen patch lies.
    pub folder: PathBuf,
}

impl Chosen {
    pub fn read(session: &Path) -> Result<Self, Error> {
        let searched = with_evidence(session)?;
        let Some(number) = choice(session)? else {
            return Ok(Self { summary: searched.clone(), searched, folder: session.to_owned() });
        };
        let folder = picked_session(session, number);
        let summary = in_place_of(&searched, with_evidence(&folder)?, number);
        Ok(Self { summary, searched, folder })
    }

    /// With paths that hold here, where the session is at `session`, and not where it ran.
    pub fn seen_from(&self, session: &Path) -> Summary {
        let patch = self.summary.patch.as_ref().map(|_| self.folder.join(PATCH));
        Summary { session: session.to_owned(), patch, ..self.summary.clone() }
    }
}

fn with_evidence(folder: &Path) -> Result<Summary, Error> {
    let summary = Summary::read(folder)?;
    Ok(Summary { evidence: Evidence::read(folder), ..summary })
}

/// A pick is judged as a session of its own, which numbers its candidates anew and knows nothing of
/// the search. This gives it the search's numbers and history.
fn in_place_of(searched: &Summary, mut picked: Summary, number: usize) -> Summary {
    let mut candidates = searched.candidates.clone();
    let winners = searched.winners();
    for kernel in &mut picked.kernels {
        let again = picked.candidates.iter().find(|it| Some(it.number) == kernel.best);
        let is_same = |it: &&mut Attempt| {
            again.is_some_and(|again| again.kernel == it.kernel && again.code == it.code)
        };
        // A model may give the same code twice.
        let rank = |it: &&mut Attempt| (it.number != number, !winners.contains(&it.number));
        let first = candidates.iter_mut().filter(is_same).min_by_key(rank);
        kernel.best = first.as_ref().map(|it| it.number);
        if let (Some(first), Some(again)) = (first, again) {
            first.judgement = again.judgement.clone();
            first.fully_checked = again.fully_checked;
        }
        if let Some(before) = searched.kernels.iter().find(|it| it.name == kernel.name) {
            kernel.stop_reason.clone_from(&before.stop_reason);
        }
    }
    let mut evidence = picked.evidence;
    for kernel in &mut evidence.kernels {
        let before = searched.evidence.of_kernel(&kernel.name);
        kernel.limits = before.map(|it| it.limits.clone()).unwrap_or_default();
        kernel.is_cut_short = before.is_some_and(|it| it.is_cut_short);
    }
    evidence.exchanges.clone_from(&searched.evidence.exchanges);
    evidence.request.clone_from(&searched.evidence.request);
    evidence.pick = Some(Pick { winners });
    Summary {
        best: Some(number),
        stop_reason: searched.stop_reason.clone(),
        declined: searched.declined.clone(),
        spent: searched.spent,
        seconds: searched.seconds,
        candidates,
        evidence,
        ..picked
    }
}
