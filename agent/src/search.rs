//! The loop: propose, judge, keep the best, and hand over a confirmed patch.

use std::path::{Path, PathBuf};

use warpsmith_bench::{Call, Depth, Judge, Reason, ReasonKind, Verdict};
use warpsmith_prompts::{Change, Rejected, Reply, Request, Version};
use warpsmith_rewrite::{definitions_used_by, replace_unique, unified_diff};
use warpsmith_workload::{Recording, Spec};

use crate::confirm::confirm;
use crate::endpoint::Completion;
use crate::journal::{Attempt, Event, Journal, Outcome, Proposer, Summary};
use crate::spec_edit::updated_spec;
use crate::static_facts::{Rewritten, first_launch};
use crate::trial::{Trial, Trials};
use crate::{Context, Endpoint, Error, Project, brief};

const MAX_DEFINITION_BYTES: usize = 12_000;
/// Each builds and runs the whole program.
const MOST_CONFIRMATIONS: usize = 4;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Proposals judged; tuning variants are not counted.
    pub candidates: usize,
    /// Replies in a row that bring no gain.
    pub patience: usize,
}

pub struct Search<'a> {
    pub context: &'a Context<'a>,
    pub file: &'a Path,
    pub out: Option<&'a Path>,
    pub use_builtin: bool,
    pub endpoint: Option<&'a Endpoint>,
    pub limits: Limits,
}

struct Session<'a> {
    trials: Trials<'a>,
    recordings: &'a [Recording],
    journal: Journal,
    attempts: Vec<Attempt>,
    /// Each was the best in its time: its number, its trial, and its proposer's assumptions.
    leaders: Vec<(usize, Trial, Vec<String>)>,
    /// The other candidates that passed and are faster than the original.
    runners_up: Vec<(usize, Trial, Vec<String>)>,
}

impl Search<'_> {
    pub fn run(&self) -> Result<Summary, Error> {
        let context = self.context;
        let project = Project::open(context, self.file, None)?;
        let recordings = project.record(context)?;
        note_runs(context, &recordings);
        let selection = project.select(context, &recordings)?;
        let (symbol, kernel) = (&selection.symbols[0], &selection.source.name);

        let extracted = project.static_facts(context);
        let launch = first_launch(symbol, &recordings);
        let facts =
            extracted.as_ref().ok().and_then(|extracted| extracted.facts(symbol, launch.as_ref()));
        let (rewrites, declined) = match (&extracted, &facts, launch) {
            (Ok(extracted), Some(facts), Some(launch)) if self.use_builtin => {
                extracted.rewrites(facts, &launch)
            }
            (Err(why), ..) => {
                context.progress.note(&format!(
                    "going on with the emulator's facts alone, and no built-in rewrites: {why}"
                ));
                Default::default()
            }
            _ => Default::default(),
        };

        let oracle = project
            .oracle(context, &recordings, &selection.symbols, false)
            .map_err(Error::Inconclusive)?;
        let judge = Judge { oracle, compiler: &context.compiler, target: &context.target };
        let mut journal = Journal::create(self.out, kernel)?;
        let (version, model) = (env!("CARGO_PKG_VERSION"), self.endpoint.map(Endpoint::model));
        journal.write(&Event::Start {
            version,
            file: &project.build.sources.main,
            kernel,
            gpu: &context.target.model.id,
            runs: &context.runs,
            model,
        })?;
        let trials = Trials { context, project: &project, selection: &selection, judge };
        let mut session = Session {
            trials,
            recordings: &recordings,
            journal,
            attempts: Vec::new(),
            leaders: Vec::new(),
            runners_up: Vec::new(),
        };

        // The boldest rewrite goes first, so that the others seldom need a check at full size.
        let share = if self.endpoint.is_some() {
            self.limits.candidates / 2
        } else {
            self.limits.candidates
        };
        let mut stop_reason = match rewrites.len() {
            0 => "no built-in rewrite applies",
            count if count > share => "the limit on candidates was reached",
            _ => "every built-in rewrite that applies was tried",
        }
        .to_owned();
        for Rewritten { title, code, assumptions } in rewrites.into_iter().rev().take(share) {
            let trial = session.try_code(code)?;
            session.record(Proposer::Builtin, title, trial, assumptions)?;
        }
        if let Some(endpoint) = self.endpoint {
            stop_reason = session.converse(
                endpoint,
                facts.map(|facts| facts.prompt_text()).unwrap_or_default(),
                self.limits,
            )?;
        }
        session.finish(stop_reason, declined)
    }
}

impl Session<'_> {
    fn best_speedup(&self) -> f64 {
        self.leaders.last().map_or(1.0, |(_, trial, _)| trial.speedup())
    }

    fn try_code(&mut self, code: String) -> Result<Trial, Error> {
        self.trials.run(self.attempts.len() + 1, code, self.best_speedup(), &mut self.journal)
    }

    /// Returns whether the trial is the new best.
    fn record(
        &mut self,
        proposer: Proposer,
        title: String,
        trial: Trial,
        assumptions: Vec<String>,
    ) -> Result<bool, Error> {
        let (number, fully_checked) = (self.attempts.len() + 1, trial.depth == Depth::Full);
        let is_best_so_far = fully_checked
            && trial.judgement.verdict == Verdict::Pass
            && trial.beats(self.best_speedup());
        let (tuned, judgement, code) =
            (trial.tuned.clone(), trial.judgement.clone(), trial.code.clone());
        let attempt = Attempt {
            number,
            proposer,
            title,
            tuned,
            fully_checked,
            is_best_so_far,
            judgement,
            code,
        };
        self.journal.write(&Event::Candidate(&attempt))?;
        self.trials.context.progress.attempt(&attempt);
        self.attempts.push(attempt);
        if is_best_so_far {
            self.leaders.push((number, trial, assumptions));
        } else if trial.beats(1.0) {
            self.runners_up.push((number, trial, assumptions));
        }
        Ok(is_best_so_far)
    }

    /// Asks the model until a limit is reached, and returns which.
    fn converse(
        &mut self,
        endpoint: &Endpoint,
        features: String,
        limits: Limits,
    ) -> Result<String, Error> {
        let Trials { context, project, selection, .. } = self.trials;
        let mut request = Request {
            kernel_name: selection.source.name.clone(),
            gpu: format!(
                "NVIDIA {} (sm_{}, {} SMs)",
                context.target.model.id.to_uppercase(),
                context.target.model.arch,
                context.target.model.sms
            ),
            definitions: definitions_used_by(
                &project.build.sources.files,
                &selection.source,
                MAX_DEFINITION_BYTES,
            ),
            original: Version {
                code: selection.source.text.clone(),
                performance: brief::performance(None, selection.estimate.as_ref()),
            },
            first_line: selection.source.first_line,
            launches: brief::launches(selection, self.recordings),
            features,
            ..Request::default()
        };
        let mut without_gain = 0;
        while self.attempts.len() < limits.candidates && without_gain < limits.patience {
            let number = self.attempts.len() + 1;
            request.history = self.attempts.iter().map(history_line).collect();
            request.best =
                self.leaders.last().map(|(_, Trial { code, judgement, .. }, _)| Version {
                    code: code.clone(),
                    performance: brief::performance(
                        judgement.speedup.as_ref(),
                        judgement.estimate.as_ref(),
                    ),
                });
            let prompt = request.render()?;
            self.journal.write(&Event::Prompt { number, prompt: &prompt })?;
            context.progress.stage(&format!("candidate {number}: asking {}", endpoint.model()));
            let completion = match endpoint.complete(&prompt) {
                // Once the model has answered, what was found is worth more than the error.
                Err(error)
                    if self.attempts.iter().any(|attempt| attempt.proposer == Proposer::Model) =>
                {
                    return Ok(error.to_string());
                }
                other => other?,
            };
            self.journal.write(&Event::Reply {
                number,
                text: &completion.text,
                finish_reason: completion.finish_reason.as_deref(),
            })?;

            let (title, trial) = match read_completion(&completion, request.current_code()) {
                Ok((title, code)) => (title, self.try_code(code)?),
                Err(why) => (
                    "unusable reply".to_owned(),
                    Trial::refused(String::new(), Reason::new(ReasonKind::Compile, why)),
                ),
            };
            request.rejected = trial.feedback().map(|verdict| Rejected {
                code: Some(trial.code.clone()).filter(|code| !code.is_empty()),
                verdict,
            });
            without_gain = if self.record(Proposer::Model, title, trial, Vec::new())? {
                0
            } else {
                without_gain + 1
            };
        }
        Ok(if without_gain < limits.patience {
            "the limit on candidates was reached".to_owned()
        } else {
            format!("{without_gain} replies in a row brought no gain")
        })
    }

    /// Hands over the best candidate whose patched program does what was judged.
    fn finish(mut self, stop_reason: String, declined: Vec<String>) -> Result<Summary, Error> {
        let Trials { context, project, selection, .. } = self.trials;
        let mut summary = Summary {
            outcome: Outcome::Unchanged,
            kernel: selection.source.name.clone(),
            speedup: None,
            patch: None,
            patch_root: None,
            assumptions: Vec::new(),
            coverage: Vec::new(),
            best: None,
            stop_reason,
            declined,
            session: self.journal.folder.clone(),
            candidates: self.attempts,
        };
        let best = self.leaders.pop();
        let mut others: Vec<_> = self.leaders.into_iter().chain(self.runners_up).collect();
        others.sort_by(|a, b| b.1.speedup().total_cmp(&a.1.speedup()));
        for (number, mut trial, declared) in best.into_iter().chain(others).take(MOST_CONFIRMATIONS)
        {
            self.trials.check_fully(number, &mut trial)?;
            let attempt = &mut summary.candidates[number - 1];
            (attempt.judgement, attempt.fully_checked) = (trial.judgement.clone(), true);
            let Some(proposed) = trial.proposed.as_ref().filter(|_| trial.beats(1.0)) else {
                continue;
            };
            let spec = project.spec.as_ref().zip(self.recordings[0].launches.first()).map(
                |(spec, original)| {
                    Spec::parse(
                        &spec.path,
                        updated_spec(spec, proposed, &Call::from(original))
                            .unwrap_or_else(|| spec.text.clone()),
                    )
                },
            );
            let spec = spec.transpose()?;
            let failure =
                confirm(context, (project, self.recordings), selection, proposed, spec.clone())?
                    .err();
            self.journal.write(&Event::Confirmation { number, failure: failure.as_deref() })?;
            if let Some(why) = failure {
                context.progress.note(&format!("candidate {number} is dropped: {why}"));
                summary.candidates[number - 1].judgement =
                    Reason::new(ReasonKind::Launch, why).into();
                continue;
            }
            let sources = project
                .build
                .sources
                .files
                .iter()
                .map(|(path, old)| (&**path, &old[..], &proposed.files[path][..]));
            let specs = project
                .spec
                .iter()
                .zip(&spec)
                .map(|(old, new)| (&*old.path, old.text.as_bytes(), new.text.as_bytes()));
            let (patch, root) = patch_of(sources.chain(specs));
            summary.assumptions =
                brief::assumptions(project, selection, self.recordings, proposed, &declared);
            (summary.outcome, summary.best) = (Outcome::Improved, Some(number));
            (summary.patch, summary.patch_root) = (Some(self.journal.write_patch(&patch)?), root);
            (summary.speedup, summary.coverage) =
                (trial.judgement.speedup, trial.judgement.coverage);
            break;
        }
        let Summary { outcome, best, speedup, assumptions, stop_reason, .. } = &summary;
        self.journal.write(&Event::End {
            outcome: *outcome,
            best: *best,
            speedup: speedup.as_ref(),
            assumptions,
            stop_reason,
        })?;
        Ok(summary)
    }
}

fn note_runs(context: &Context<'_>, recordings: &[Recording]) {
    for Recording { launches, skipped, refused, exit, .. } in recordings {
        if *refused > 0 {
            context.progress.note(&format!("CUDA refuses the grid or block of {refused} launches of the original; `warpsmith trace` shows them"));
        }
        if *skipped > 0 {
            context.progress.note(&format!("{skipped} of {} launches were logged but not run, so later buffers count as synthetic", launches.len()));
        } else if let Some(status) = exit.filter(|&status| status != 0) {
            context.progress.note(&format!("the original program exits with status {status}; `warpsmith trace` shows its output"));
        }
    }
}

/// The reply's title and the whole code that it proposes.
fn read_completion(completion: &Completion, current: &str) -> Result<(String, String), String> {
    if completion.finish_reason.as_deref() == Some("length") {
        return Err("the reply was cut off at the length limit; be briefer".to_owned());
    }
    let Reply { summary, change } = Reply::read(&completion.text).map_err(|why| why.to_string())?;
    match change {
        Change::Whole(code) => Ok((summary, code)),
        Change::Edits(edits) => {
            Ok((summary, replace_unique(current, &edits).map_err(|why| why.0)?))
        }
    }
}

fn history_line(attempt: &Attempt) -> String {
    let result = match (&attempt.judgement.speedup, &attempt.judgement.reason) {
        (Some(speedup), _) => speedup.to_string(),
        (_, Some(reason)) => format!("rejected ({})", reason.kind),
        _ => "right".to_owned(),
    };
    format!("{}: {result}", attempt.title.trim_end_matches('.'))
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
