//! Joins each kernel's best candidate into one patch, once the patched program does what was judged.

use std::path::{Path, PathBuf};
use std::time::Instant;

use warpsmith_bench::{Call, Depth, Reason, ReasonKind, Speedup};
use warpsmith_rewrite::{Files, splice_together, unified_diff};
use warpsmith_workload::Spec;

use super::Original;
use super::rerun::rerun;
use super::session::{Log, Searched};
use super::trial::{Trial, Trials};
use crate::contender::Proposed;
use crate::journal::{Event, KernelResult, Outcome, Summary};
use crate::selection::Skipped;
use crate::spec_edit::updated_spec;
use crate::{Error, Selection, brief};

/// For each kernel. Each builds and runs the whole program.
const MOST_CONFIRMATIONS: usize = 4;

pub(super) struct Handover<'a> {
    pub(super) original: Original<'a>,
    pub(super) log: Log,
    pub(super) searched: Vec<Searched<'a>>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) began: Instant,
}

/// A position in `searched`, and one in its finalists.
type Choice = (usize, usize);

struct Patched {
    choices: Vec<Choice>,
    files: Files,
    spec: Option<Spec>,
}

impl Handover<'_> {
    pub(super) fn finish(mut self) -> Result<Summary, Error> {
        let patched = self.choose()?;
        let summary = self.summarize(patched)?;
        let Summary { outcome, best, speedup, assumptions, stop_reason, .. } = &summary;
        self.log.journal.write(&Event::End {
            outcome: *outcome,
            best: *best,
            speedup: speedup.as_ref(),
            assumptions,
            stop_reason,
        })?;
        Ok(summary)
    }

    /// All the best at once if that works, and otherwise one kernel after another.
    fn choose(&mut self) -> Result<Option<Patched>, Error> {
        let is_checked = |(_, trial): &(usize, Trial)| trial.depth == Depth::Full;
        let has_best =
            |&kernel: &usize| self.searched[kernel].finalists.first().is_some_and(is_checked);
        let best: Vec<Choice> =
            (0..self.searched.len()).filter(has_best).map(|kernel| (kernel, 0)).collect();
        if best.len() > 1
            && let Ok(patched) = self.confirm(best)?
        {
            for &choice in &patched.choices {
                self.note(choice, None)?;
            }
            return Ok(Some(patched));
        }
        let mut accepted: Option<Patched> = None;
        for kernel in 0..self.searched.len() {
            for place in 0..self.searched[kernel].finalists.len().min(MOST_CONFIRMATIONS) {
                if !self.passes_in_full((kernel, place))? {
                    continue;
                }
                let earlier = accepted.iter().flat_map(|patched| patched.choices.iter().copied());
                let confirmed = self.confirm(earlier.chain([(kernel, place)]).collect())?;
                self.note((kernel, place), confirmed.as_ref().err())?;
                if let Ok(patched) = confirmed {
                    accepted = Some(patched);
                    break;
                }
            }
            self.searched[kernel].trials = None;
        }
        Ok(accepted)
    }

    fn passes_in_full(&mut self, (kernel, place): Choice) -> Result<bool, Error> {
        let Searched { selection, trials, finalists, .. } = &mut self.searched[kernel];
        let (number, trial) = &mut finalists[place];
        if trial.depth == Depth::Quick {
            let trials = match trials {
                Some(trials) => trials,
                None => trials
                    .insert(Trials::new(self.original, selection).map_err(Error::Inconclusive)?),
            };
            trials.check_fully(*number, trial)?;
            let attempt = &mut self.log.attempts[*number - 1];
            (attempt.judgement, attempt.fully_checked) = (trial.judgement.clone(), true);
        }
        Ok(trial.beats(1.0))
    }

    fn note(&mut self, (kernel, place): Choice, failure: Option<&String>) -> Result<(), Error> {
        let number = self.searched[kernel].finalists[place].0;
        if let Some(why) = failure {
            self.original.context.progress.note(&format!("candidate {number} is dropped: {why}"));
            self.log.attempts[number - 1].judgement = Reason::new(ReasonKind::Launch, why).into();
        }
        self.log
            .journal
            .write(&Event::Confirmation { number, failure: failure.map(String::as_str) })
    }

    /// The inner error says why `choices` cannot be handed over.
    fn confirm(&self, choices: Vec<Choice>) -> Result<Result<Patched, String>, Error> {
        let Original { project, recordings, .. } = self.original;
        let chosen = choices.iter().filter_map(|&(kernel, place)| {
            let Searched { selection, finalists, .. } = &self.searched[kernel];
            let trial = &finalists[place].1;
            Some(((*selection, trial.proposed.as_ref()?), (&selection.source, &*trial.code)))
        });
        let (judged, codes): (Vec<(&Selection, &Proposed)>, Vec<_>) = chosen.unzip();
        let files = match splice_together(&project.build.sources.files, codes) {
            Ok(files) => files,
            Err(why) => return Ok(Err(why.0)),
        };
        let spec = project.spec.as_ref().zip(recordings[0].launches.first()).zip(judged.first());
        let spec = spec.map(|((spec, launch), (_, proposed))| {
            let text = updated_spec(spec, proposed, &Call::from(launch));
            Spec::parse(&spec.path, text.unwrap_or_else(|| spec.text.clone()))
        });
        let spec = spec.transpose()?;
        Ok(rerun(self.original, (&files, spec.clone()), &judged)?.map(|()| Patched {
            choices,
            files,
            spec,
        }))
    }

    fn summarize(&mut self, patched: Option<Patched>) -> Result<Summary, Error> {
        let Original { context, project, recordings } = self.original;
        let is_single = self.searched.len() + self.skipped.len() == 1;
        let (mut kernels, mut times) = (Vec::new(), Vec::new());
        let (mut assumptions, mut coverage, mut declined) = (Vec::new(), Vec::new(), Vec::new());
        for (kernel, searched) in self.searched.iter().enumerate() {
            let name = &searched.selection.source.name;
            let named =
                |line: &String| if is_single { line.clone() } else { format!("{name}: {line}") };
            let choice = patched
                .iter()
                .flat_map(|patched| &patched.choices)
                .find(|choice| choice.0 == kernel);
            let winner = choice.map(|&(_, place)| &searched.finalists[place]);
            if let Some((number, Trial { proposed: Some(proposed), judgement, .. })) = winner {
                let declared = &self.log.attempts[number - 1].assumptions;
                let own =
                    brief::assumptions(project, searched.selection, recordings, proposed, declared);
                assumptions
                    .extend(own.iter().map(named).chain(searched.lockstep_assumption.clone()));
                coverage.extend(judgement.coverage.iter().map(named));
            }
            let speedup = winner.and_then(|(_, trial)| trial.judgement.speedup.clone());
            times.extend(speedup.clone().or(searched.baseline.clone()));
            declined.extend(searched.declined.iter().map(named));
            kernels.push(KernelResult {
                name: name.clone(),
                outcome: if winner.is_some() { Outcome::Improved } else { Outcome::Unchanged },
                original_us: speedup
                    .as_ref()
                    .or(searched.baseline.as_ref())
                    .map(|time| time.original_us),
                speedup,
                estimate: searched.selection.estimate.clone(),
                best: winner.map(|(number, _)| *number),
                stop_reason: searched.stop_reason.clone(),
            });
        }
        kernels.extend(self.skipped.iter().map(|(name, why)| KernelResult {
            name: name.clone(),
            outcome: Outcome::Unchanged,
            original_us: None,
            estimate: None,
            speedup: None,
            best: None,
            stop_reason: why.clone(),
        }));

        let mut summary = Summary {
            outcome: Outcome::Unchanged,
            kernel: kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>().join(", "),
            speedup: None,
            patch: None,
            patch_root: None,
            assumptions,
            coverage,
            best: kernels.iter().find_map(|kernel| kernel.best),
            stop_reason: if is_single {
                kernels[0].stop_reason.clone()
            } else {
                self.log
                    .endpoint_failure
                    .clone()
                    .unwrap_or_else(|| "every kernel was tried".to_owned())
            },
            declined,
            session: self.log.journal.folder.clone(),
            candidates: std::mem::take(&mut self.log.attempts),
            kernels,
            spent: self.log.spent,
            seconds: self.began.elapsed().as_secs_f64(),
            is_key_refused: self.log.is_key_refused,
        };
        let Some(Patched { files, spec, .. }) = patched else { return Ok(summary) };
        let sources = project
            .build
            .sources
            .files
            .iter()
            .map(|(path, old)| (&**path, &old[..], &files[path][..]));
        let specs = project
            .spec
            .iter()
            .zip(&spec)
            .map(|(old, new)| (&*old.path, old.text.as_bytes(), new.text.as_bytes()));
        let (patch, root) = patch_of(sources.chain(specs));
        (summary.patch, summary.patch_root) = (Some(self.log.journal.write_patch(&patch)?), root);
        summary.assumptions.extend(context.rules.assumptions());
        (summary.outcome, summary.speedup) = (Outcome::Improved, Speedup::total(times.iter()));
        let untimed = summary.kernels.iter().filter(|kernel| kernel.original_us.is_none());
        if let Some(speedup) = &mut summary.speedup {
            speedup.warnings.extend(untimed.map(|kernel| {
                format!("the total leaves out {}, which could not be timed", kernel.name)
            }));
        }
        Ok(summary)
    }
}

/// The patch for (path, old, new) triples, and the folder that it applies from if that is not the
/// current one: neither `git apply` nor `patch` goes up through `..`, or through a link.
fn patch_of<'a>(
    files: impl Iterator<Item = (&'a Path, &'a [u8], &'a [u8])>,
) -> (Vec<u8>, Option<PathBuf>) {
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let changed: Vec<_> = files
        .filter(|(_, old, new)| old != new)
        .map(|(path, old, new)| (resolved(path), old, new))
        .collect();
    let current = resolved(Path::new("."));
    let holds_all = |folder: &&Path| changed.iter().all(|(path, ..)| path.starts_with(folder));
    let nearest =
        || changed.first().and_then(|(path, ..)| path.ancestors().skip(1).find(holds_all));
    let root = Some(&*current).filter(holds_all).or_else(nearest).unwrap_or(&current);
    let diff = |(path, old, new): &(PathBuf, &[u8], &[u8])| {
        unified_diff(path.strip_prefix(root).unwrap_or(path), old, new)
    };
    (changed.iter().flat_map(diff).collect(), (root != current).then(|| root.to_owned()))
}
