//! Joins each kernel's best candidate into one patched program, which must do what was judged.

use warpsmith_bench::{Depth, Reason, ReasonKind, Speedup};
use warpsmith_error::Error;
use warpsmith_project::{
    CompiledCandidate, Judged, Original, Project, SharedKernel, format_changed_lines, rerun,
    updated_spec,
};
use warpsmith_rewrite::{
    Files, Refusal, Twins, keep_trailing_spaces, splice_beside, with_scoped_names,
    without_dead_code,
};
use warpsmith_session::Event;
use warpsmith_workload::{Recording, Spec};

use super::kernel_search::Searched;
use super::log::Log;
use crate::judge::Judge;
use crate::trial::Trial;

/// For each kernel. Each builds and runs the whole program.
const MOST_CONFIRMATIONS: usize = 4;
/// Each takes a compile.
const MOST_TWINS: usize = 4;

/// A position among the kernels, and one among that kernel's finalists.
type Choice = (usize, usize);

/// The program with its winners, built and run.
pub(super) struct Patched {
    pub(super) project: Project,
    pub(super) recordings: Vec<Recording>,
    choices: Vec<Choice>,
    shared: Vec<SharedKernel>,
}

pub(super) struct Patcher<'a, 'p> {
    pub(super) original: Original<'a>,
    pub(super) searched: &'p mut [Searched<'a>],
    pub(super) log: &'p mut Log<'a>,
    /// Whether the user chose the candidates, and so takes a gain that is within the model's error.
    pub(super) is_picked: bool,
}

impl Patched {
    /// The place among its finalists of the candidate that the kernel at this position got.
    pub(super) fn winner(&self, kernel: usize) -> Option<usize> {
        self.choices.iter().find(|choice| choice.0 == kernel).map(|choice| choice.1)
    }

    pub(super) fn shared(&self, kernel: &str) -> Option<&SharedKernel> {
        self.shared.iter().find(|shared| shared.old_name == kernel)
    }
}

impl Patcher<'_, '_> {
    /// All the best at once if that works, and otherwise one kernel after another.
    pub(super) fn choose(&mut self) -> Result<Option<Patched>, Error> {
        self.name_unsure_gains();
        let mut kernels: Vec<usize> = (0..self.searched.len()).collect();
        let is_sure =
            |kernel: usize| self.searched[kernel].best().is_some_and(|it| !self.withholds(it));
        let with_best = kernels.iter().filter(|&&kernel| is_sure(kernel));
        let best: Vec<Choice> = with_best.map(|&kernel| (kernel, 0)).collect();
        if (0..best.len()).any(|at| self.conflicts(best[at], &best[..at])) {
            // Of two that want the same launch, the one that saves more goes first.
            let saved_us =
                |&kernel: &usize| self.searched[kernel].best().map_or(0.0, Trial::saved_us);
            kernels.sort_by(|a, b| saved_us(b).total_cmp(&saved_us(a)));
        } else if best.len() > 1
            && let Ok(patched) = self.confirm(best)?
        {
            for &choice in &patched.choices {
                self.note(choice, None)?;
            }
            return Ok(Some(patched));
        }
        let mut accepted: Option<Patched> = None;
        for kernel in kernels {
            for place in 0..self.searched[kernel].finalists.len().min(MOST_CONFIRMATIONS) {
                let earlier = accepted.as_ref().map_or(&[][..], |patched| &patched.choices);
                if self.conflicts((kernel, place), earlier)
                    || self.withholds(&self.searched[kernel].finalists[place])
                    || !self.passes_in_full((kernel, place))?
                {
                    continue;
                }
                // The cases can be large, and so can the patched program's memory.
                self.searched[kernel].judge = None;
                let confirmed = self.confirm([earlier, &[(kernel, place)]].concat())?;
                self.note((kernel, place), confirmed.as_ref().err())?;
                if let Ok(patched) = confirmed {
                    accepted = Some(patched);
                    break;
                }
            }
            self.searched[kernel].judge = None;
        }
        Ok(accepted)
    }

    fn withholds(&self, trial: &Trial) -> bool {
        trial.is_unsure() && !self.is_picked
    }

    fn name_unsure_gains(&self) {
        let fastest = self.searched.iter().filter_map(|it| it.finalists.first());
        for trial in fastest.filter(|it| self.withholds(it)) {
            let (number, speedup) = (trial.number, trial.judgement.speedup.as_ref());
            self.original.context.progress.note(&format!("candidate {number} is not offered: {} may be no gain. `review --pick {number}` takes it anyway, and `confirm` then times it on a GPU", speedup.map(Speedup::figure).unwrap_or_default()));
        }
    }

    fn conflicts(&self, choice: Choice, others: &[Choice]) -> bool {
        let compiled =
            |(kernel, place): Choice| self.searched[kernel].finalists[place].compiled.as_ref();
        let mut others = others.iter().filter_map(|&other| compiled(other));
        compiled(choice).is_some_and(|own| others.any(|other| own.conflicts_with(other)))
    }

    fn passes_in_full(&mut self, (kernel, place): Choice) -> Result<bool, Error> {
        let Searched { selection, judge, finalists, .. } = &mut self.searched[kernel];
        let trial = &mut finalists[place];
        if trial.checked != Some(Depth::Full) {
            let judge = match judge {
                Some(judge) => judge,
                None => {
                    judge.insert(Judge::new(self.original, selection).map_err(Error::Inconclusive)?)
                }
            };
            judge.check_fully(trial)?;
            let attempt = &mut self.log.attempts[trial.number - 1];
            attempt.judgement = trial.judgement.clone();
            attempt.fully_checked = true;
        }
        let trial = &self.searched[kernel].finalists[place];
        Ok(trial.beats(1.0) && !self.withholds(trial))
    }

    fn note(&mut self, (kernel, place): Choice, failure: Option<&String>) -> Result<(), Error> {
        let number = self.searched[kernel].finalists[place].number;
        if let Some(why) = failure {
            self.original.context.progress.note(&format!("candidate {number} is dropped: {why}"));
            self.log.attempts[number - 1].judgement = Reason::new(ReasonKind::Launch, why).into();
        }
        self.log.journal.write(Event::Confirmation { number, failure: failure.cloned() })
    }

    /// The inner error says why `choices` cannot be the patch.
    fn confirm(&self, choices: Vec<Choice>) -> Result<Result<Patched, String>, Error> {
        let project = self.original.project;
        let sources = &project.build.sources;
        let chosen = choices.iter().filter_map(|&(kernel, place)| {
            let Searched { selection, finalists, .. } = &self.searched[kernel];
            let trial = &finalists[place];
            let compiled = trial.compiled.as_ref()?;
            let is_in_place = compiled.candidate.plan.is_in_place;
            let shared =
                is_in_place.then(|| SharedKernel::find(sources, &selection.source)).flatten();
            Some((Judged { selection, compiled, shared }, &*trial.proposal.code))
        });
        let (judged, codes): (Vec<Judged<'_>>, Vec<&str>) = chosen.unzip();
        let spec = project.spec.as_ref().map(|spec| {
            let text = updated_spec(self.original, &judged);
            Spec::parse(&spec.path, text.unwrap_or_else(|| spec.text.clone()))
        });
        let spec = spec.transpose()?;
        let plain = match self.spliced(&judged, &codes) {
            Ok(files) => files,
            Err(why) => return Ok(Err(why.0)),
        };
        let polished = self.polished(&judged, &codes, spec.as_ref()).filter(|it| *it != plain);
        let confirmed = polished.map(|files| rerun(self.original, (&files, spec.clone()), &judged));
        // Polishing must never lose a patch.
        let patched = match confirmed {
            Some(Ok(Ok(patched))) => Ok(patched),
            failed => {
                if let Some(Ok(Err(why))) = failed {
                    tracing::info!(why, "the patch is left untidied");
                }
                rerun(self.original, (&plain, spec), &judged)?
            }
        };
        let shared = judged.into_iter().filter_map(|it| it.shared).collect();
        Ok(patched.map(|(project, recordings)| Patched { choices, project, recordings, shared }))
    }

    fn spliced(&self, judged: &[Judged<'_>], codes: &[impl AsRef<str>]) -> Result<Files, Refusal> {
        let sources = &self.original.project.build.sources;
        let codes = judged.iter().zip(codes).map(|(Judged { selection, shared, .. }, code)| {
            (&selection.source, code.as_ref(), shared.as_ref().map(|shared| &shared.beside))
        });
        // A plan has kernels of its own, so one that other programs use can simply stay.
        let plans =
            judged.iter().map(|it| &it.compiled.candidate.plan).filter(|it| !it.is_in_place);
        let used = plans
            .flat_map(|it| &it.replaced)
            .filter(|it| SharedKernel::find(sources, it).is_some());
        let kept: Vec<String> = used.map(|kernel| kernel.name.clone()).collect();
        splice_beside(&sources.files, &Vec::from_iter(codes), &kept)
    }

    /// `code` with each helper left out that the author has too.
    fn with_authors_helpers(&self, judged: &Judged<'_>, code: &str) -> String {
        let (files, mut code) = (&self.original.project.build.sources.files, code.to_owned());
        let is_same = |merged: &String| {
            let compiled = CompiledCandidate::compile(self.original, judged.selection, merged);
            matches!(compiled, Ok(Ok(it)) if it.has_same_instructions(judged.compiled))
        };
        for twins in Twins::find(&code, files, &judged.selection.source).iter().take(MOST_TWINS) {
            code = twins.merged(&code).filter(is_same).unwrap_or(code);
        }
        code
    }

    /// The patched files as a maintainer wants them: no generic names, no dead code, and the project's layout.
    fn polished(
        &self,
        judged: &[Judged<'_>],
        codes: &[&str],
        spec: Option<&Spec>,
    ) -> Option<Files> {
        let before = &self.original.project.build.sources.files;
        let scoped = |(judged, code): (&Judged<'_>, &&str)| {
            with_scoped_names(
                &self.with_authors_helpers(judged, code),
                before,
                &judged.selection.source,
            )
        };
        let codes: Vec<String> = judged.iter().zip(codes).map(scoped).collect();
        let spliced = self.spliced(judged, &codes).ok()?;
        let mut files = without_dead_code(before, &spliced, spec.map_or("", |it| &it.text));
        keep_trailing_spaces(before, &mut files);
        if let Err(why) = format_changed_lines(before, &mut files) {
            self.original.context.progress.note(&why);
        }
        Some(files)
    }
}
