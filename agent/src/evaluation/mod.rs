//! Runs the search over a suite of kernels in several ways, at equal budget, to learn what helps.

mod run;
mod statistics;
mod suite;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serde::Serialize;
use warpsmith_bench::Verdict;
use warpsmith_endpoint::{CHANGED_PROMPT, Endpoint};
use warpsmith_error::{EndpointError, Error};
use warpsmith_project::Context;
use warpsmith_session::Summary;

use crate::limits::Limits;
use crate::proposers::{Asking, Briefing};
use crate::search::{Extras, Search, Seeds};
pub use run::{Arm, Run};
pub use statistics::ArmResult;
pub use suite::suite_files;

pub struct Evaluation<'a> {
    /// One for each search that may run at once.
    pub contexts: &'a [Context<'a>],
    pub files: &'a [PathBuf],
    pub arms: &'a [Arm],
    pub repeats: usize,
    pub endpoint: Option<&'a Endpoint>,
    pub asking: &'a Asking,
    /// For each search.
    pub limits: Limits<'a>,
    pub out: &'a Path,
    /// Hears of each search as it ends.
    pub ended: &'a (dyn Fn(&Run) + Sync),
}

#[derive(Debug, Clone, Serialize)]
pub struct Evaluated {
    pub arms: Vec<ArmResult>,
    pub runs: Vec<Run>,
}

impl Evaluation<'_> {
    /// After Ctrl-C, the result has the rounds of arms that were finished.
    pub fn run(&self) -> Result<Evaluated, Error> {
        let next = AtomicUsize::new(0);
        let work = |context| {
            let mut runs = Vec::new();
            while let round = next.fetch_add(1, Relaxed)
                && round < self.files.len() * self.repeats
            {
                let (file, repeat) = (round % self.files.len(), round / self.files.len() + 1);
                match self.arms.iter().map(|&arm| self.search(context, arm, file, repeat)).collect()
                {
                    Err(Error::Interrupted) => break,
                    round => runs.extend::<Vec<Run>>(round?),
                }
            }
            Ok(runs)
        };
        let parts: Result<Vec<Vec<Run>>, Error> = std::thread::scope(|scope| {
            let threads: Vec<_> =
                self.contexts.iter().map(|context| scope.spawn(move || work(context))).collect();
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let mut runs = parts?.concat();
        if runs.is_empty() {
            return Err(Error::Interrupted);
        }
        runs.sort_by_key(|run| (run.file.clone(), run.repeat));
        Ok(Evaluated {
            arms: self.arms.iter().map(|&arm| ArmResult::of(arm, &runs)).collect(),
            runs,
        })
    }

    fn search(
        &self,
        context: &Context<'_>,
        arm: Arm,
        position: usize,
        repeat: usize,
    ) -> Result<Run, Error> {
        let (file, began) = (&self.files[position], Instant::now());
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let session = self.out.join(arm.name()).join(format!("{}-{stem}-{repeat}", position + 1));
        let briefing = arm.briefing();
        let search = Search {
            context,
            file,
            out: Some(&session),
            seeds: if briefing.is_some() { Seeds::Nothing } else { Seeds::Builtin },
            endpoint: briefing.and(self.endpoint),
            asking: &Asking {
                briefing: briefing.unwrap_or(Briefing::Nothing),
                ..self.asking.clone()
            },
            limits: Limits { began, ..self.limits },
            only: &[],
            all_kernels: false,
            options: None,
            is_resumed: false,
            gathers_evidence: false,
        };
        let summary =
            match search.run_with(&Extras { withholds_recipes: true, ..Extras::default() }) {
                _ if self.limits.is_interrupted.load(Relaxed) => return Err(Error::Interrupted),
                overflow @ Err(Error::Endpoint(EndpointError::Overflow(_))) => overflow,
                Err(error) if error.to_string().contains(CHANGED_PROMPT) => Err(error),
                // These would spoil every later search too.
                Err(error @ (Error::Endpoint(_) | Error::Write { .. })) => {
                    return Err(error);
                }
                other => other,
            };
        let (found, error) = (summary.as_ref().ok(), summary.as_ref().err());
        let (candidates, speedup) =
            found.map_or((&[][..], None), |it| (&it.candidates[..], it.speedup.as_ref()));
        let cut_short = found.map(|it| &it.stop_reason).filter(|why| why.contains(CHANGED_PROMPT));
        let run = Run {
            arm,
            file: file.clone(),
            repeat,
            session,
            error: error.map(Error::to_string).or(cut_short.cloned()),
            candidates: candidates.len(),
            right_candidates: candidates
                .iter()
                .filter(|it| it.judgement.verdict == Verdict::Pass)
                .count(),
            speedup: speedup.map_or(1.0, |speedup| speedup.value),
            source: speedup.map(|speedup| speedup.source),
            curve: (1..=self.limits.candidates)
                .map(|count| found.map_or(1.0, |it| best_of_first(it, count)))
                .collect(),
            spent: found.map(|it| it.spent).unwrap_or_default(),
            seconds: began.elapsed().as_secs_f64(),
        };
        (self.ended)(&run);
        Ok(run)
    }
}

/// Never above the speedup of the patch, since the others were checked only in brief.
fn best_of_first(summary: &Summary, count: usize) -> f64 {
    let speedups =
        summary.candidates.iter().take(count).filter_map(|it| it.judgement.speedup.as_ref());
    let best = speedups.map(|speedup| speedup.value).fold(1.0, f64::max);
    best.min(summary.speedup.as_ref().map_or(1.0, |speedup| speedup.value))
}
