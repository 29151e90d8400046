//! Joins each kernel's best candidate into one patch, once the patched program does what was judged.

use std::path::{Path, PathBuf};
use std::time::Instant;

use warpsmith_bench::{Call, Depth, Reason, ReasonKind, Speedup};
use warpsmith_error::Error;
use warpsmith_project::{
    Annotator, Context, Judged, Original, Project, SharedKernel, Skipped, rerun, resolved,
    updated_spec,
};
use warpsmith_rewrite::{splice_beside, unified_diff};
use warpsmith_session::{
    Change, Changes, Event, Evidence, Exchange, KernelEvidence, KernelResult, Outcome, Roof,
    ShownChange, Summary, exchanges,
};
use warpsmith_workload::{Recording, Spec};

use super::session::{Log, Searched};
use super::trial::{Trial, Trials};

/// For each kernel. Each builds and runs the whole program.
const MOST_CONFIRMATIONS: usize = 4;

pub(super) struct Finish<'a> {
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
    project: Project,
    recordings: Vec<Recording>,
    shared: Vec<SharedKernel>,
}

impl Patched {
    fn shared(&self, kernel: &str) -> Option<&SharedKernel> {
        self.shared.iter().find(|shared| shared.old_name == kernel)
    }
}

impl Finish<'_> {
    pub(super) fn finish(mut self, gathers_evidence: bool) -> Result<Summary, Error> {
        let patched = self.choose()?;
        let (changes, root) =
            changes(self.original.project, patched.as_ref().map(|it| &it.project));
        let mut summary = self.summarize(patched.as_ref());
        let (Original { context, project, .. }, journal) = (self.original, &self.log.journal);
        if patched.is_some() {
            let diff = |it: &Change| {
                unified_diff(it.path.strip_prefix(&root).unwrap_or(&it.path), &it.before, &it.after)
            };
            summary.patch =
                Some(journal.write_patch(&Vec::from_iter(changes.iter().flat_map(diff)))?);
            summary.patch_root = (root != resolved(Path::new("."))).then(|| root.clone());
            Changes::write(&journal.folder, &changes, project.digests(context))?;
        }
        journal.write_summary(&summary)?;
        if gathers_evidence {
            summary.evidence = evidence(context, &journal.folder, &changes, &root)?;
            summary.evidence.kernels = self.kernel_evidence(patched.as_ref(), &summary);
        }
        let Summary { outcome, best, speedup, assumptions, stop_reason, .. } = &summary;
        self.log.journal.write(Event::End {
            outcome: *outcome,
            best: *best,
            speedup: speedup.clone(),
            assumptions: assumptions.clone(),
            stop_reason: stop_reason.clone(),
        })?;
        Ok(summary)
    }

    fn kernel_evidence(&self, patched: Option<&Patched>, summary: &Summary) -> Vec<KernelEvidence> {
        let Original { context, project, recordings } = self.original;
        context.progress.stage("writing the report");
        let annotator = |project, recordings| Annotator::new(context, project, recordings);
        let (before, after) = rayon::join(
            || annotator(project, recordings),
            || patched.map(|it| annotator(&it.project, &it.recordings)),
        );
        let of_kernel = |(searched, result): (&Searched<'_>, &KernelResult)| {
            let symbol = &searched.selection.symbols[0];
            let mut versions = vec![before.annotate(symbol, None, result.estimate.clone())?];
            let winner = result.best.map(|number| &summary.candidates[number - 1].judgement);
            let shared = patched.and_then(|it| it.shared(&result.name));
            versions.extend(
                after
                    .as_ref()
                    .zip(winner)
                    .and_then(|(after, it)| after.annotate(symbol, shared, it.estimate.clone())),
            );
            Some(KernelEvidence { name: result.name.clone(), versions })
        };
        self.searched.iter().zip(&summary.kernels).filter_map(of_kernel).collect()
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
        self.log.journal.write(Event::Confirmation { number, failure: failure.cloned() })
    }

    /// The inner error says why `choices` cannot be handed over.
    fn confirm(&self, choices: Vec<Choice>) -> Result<Result<Patched, String>, Error> {
        let Original { project, recordings, .. } = self.original;
        let sources = &project.build.sources;
        let chosen = choices.iter().filter_map(|&(kernel, place)| {
            let Searched { selection, finalists, .. } = &self.searched[kernel];
            let (trial, shared) =
                (&finalists[place].1, SharedKernel::find(sources, &selection.source));
            Some((Judged { selection, proposed: trial.proposed.as_ref()?, shared }, &*trial.code))
        });
        let (judged, codes): (Vec<Judged<'_>>, Vec<&str>) = chosen.unzip();
        let codes = judged.iter().zip(codes).map(|(Judged { selection, shared, .. }, code)| {
            (&selection.source, code, shared.as_ref().map(|shared| &shared.beside))
        });
        let files = match splice_beside(&sources.files, &Vec::from_iter(codes)) {
            Ok(files) => files,
            Err(why) => return Ok(Err(why.0)),
        };
        let spec = project.spec.as_ref().zip(recordings[0].launches.first()).zip(judged.first());
        let spec = spec.map(|((spec, launch), judged)| {
            let text = updated_spec(spec, judged, &Call::from(launch));
            Spec::parse(&spec.path, text.unwrap_or_else(|| spec.text.clone()))
        });
        let patched = rerun(self.original, (&files, spec.transpose()?), &judged)?;
        let shared = judged.into_iter().filter_map(|it| it.shared).collect();
        Ok(patched.map(|(project, recordings)| Patched { choices, project, recordings, shared }))
    }

    fn summarize(&mut self, patched: Option<&Patched>) -> Summary {
        let Original { context, project, .. } = self.original;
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
            if let Some((number, trial @ Trial { proposed: Some(proposed), judgement, .. })) =
                winner
            {
                let declared = &self.log.attempts[number - 1].assumptions;
                let shared = patched.and_then(|it| it.shared(name));
                let mut own = proposed.assumptions(project, searched.selection, declared, shared);
                own.extend(trial.assumptions.iter().cloned());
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
            evidence: Evidence::default(),
        };
        let Some(patched) = patched else { return summary };
        summary.assumptions.extend(self.original.drift(&patched.recordings));
        summary.assumptions.extend(project.stated_assumptions().chain(context.rules.assumptions()));
        (summary.outcome, summary.speedup) = (Outcome::Improved, Speedup::total(times.iter()));
        let untimed = summary.kernels.iter().filter(|kernel| kernel.original_us.is_none());
        if let Some(speedup) = &mut summary.speedup {
            speedup.warnings.extend(untimed.map(|kernel| {
                format!("the total leaves out {}, which could not be timed", kernel.name)
            }));
        }
        summary
    }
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

fn evidence(
    context: &Context<'_>,
    session: &Path,
    changes: &[Change],
    root: &Path,
) -> Result<Evidence, Error> {
    let gpu = &context.target.model;
    let shown = |it: &Change| ShownChange {
        path: it.path.strip_prefix(root).unwrap_or(&it.path).display().to_string(),
        before: String::from_utf8_lossy(&it.before).into_owned(),
        after: String::from_utf8_lossy(&it.after).into_owned(),
    };
    let mut evidence = Evidence::default();
    evidence.roof = Some(Roof {
        gb_per_s: gpu.dram_gb_per_s.into(),
        gflop_per_s: gpu.roofline(f64::MAX).attainable_gflop_per_s,
    });
    evidence.changes = changes.iter().map(shown).collect();
    for (request, (mut prompts, reply)) in exchanges(session)? {
        evidence.exchanges.push(Exchange { request, prompt: prompts.pop(), reply: reply.text });
    }
    Ok(evidence)
}
