//! One proposal's way to a verdict: compile, check quickly, tune, and check in full if it leads.

use rayon::prelude::*;
use warpsmith_bench::{Contender, Depth, Judge, Judgement, Reason, Verdict};
use warpsmith_rewrite::with_constant;

use crate::contender::Proposed;
use crate::journal::{Event, Journal};
use crate::{Context, Error, Project, Selection};

const MOST_VARIANTS: usize = 16;
/// A proposal this far behind the best is not worth tuning.
const HOPELESS_SHARE: f64 = 0.5;

pub(crate) struct Trials<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) project: &'a Project,
    pub(crate) selection: &'a Selection,
    pub(crate) judge: Judge<'a>,
}

pub(crate) struct Trial {
    pub(crate) code: String,
    /// `None` if it did not compile.
    pub(crate) proposed: Option<Proposed>,
    pub(crate) judgement: Judgement,
    pub(crate) depth: Depth,
    /// The constants that tuning changed.
    pub(crate) tuned: Vec<(String, i64)>,
}

impl Trial {
    pub(crate) fn refused(code: String, reason: Reason) -> Self {
        Self {
            code,
            proposed: None,
            judgement: reason.into(),
            depth: Depth::Quick,
            tuned: Vec::new(),
        }
    }

    pub(crate) fn speedup(&self) -> f64 {
        self.judgement.speedup.as_ref().map_or(0.0, |speedup| speedup.value)
    }

    pub(crate) fn beats(&self, speedup: f64) -> bool {
        self.judgement.speedup.as_ref().is_some_and(|own| own.beats(speedup))
    }

    /// The verdict, with the line of code that it is about.
    pub(crate) fn feedback(&self) -> Option<String> {
        let reason = self.judgement.reason.as_ref()?;
        let sources = self.proposed.as_ref().map(|proposed| &proposed.build().sources);
        Some(
            match (|| Some((reason.line?, sources?.line(reason.file.as_ref()?, reason.line?)?)))() {
                Some((line, text)) => format!("{reason}\nline {line} is: {text}"),
                None => reason.to_string(),
            },
        )
    }
}

impl Trials<'_> {
    /// `best` is the speedup to beat.
    pub(crate) fn run(
        &self,
        number: usize,
        code: String,
        best: f64,
        journal: &mut Journal,
    ) -> Result<Trial, Error> {
        self.context.progress.stage(&format!("candidate {number}: compiling and checking"));
        let compiled = self.compile(&code)?;
        let mut trial = self.judge_quickly(code, compiled)?;
        if trial.judgement.verdict == Verdict::Pass && trial.speedup() >= HOPELESS_SHARE * best {
            trial = self.tune(number, trial, journal)?;
        }
        if trial.beats(best) {
            self.check_fully(number, &mut trial)?;
        }
        Ok(trial)
    }

    /// On a GPU this times it afresh, so that a lucky variant's figure is not the one shown.
    pub(crate) fn check_fully(&self, number: usize, trial: &mut Trial) -> Result<(), Error> {
        if let Some(proposed) = trial.proposed.as_ref().filter(|_| trial.depth == Depth::Quick) {
            self.context.progress.stage(&format!("candidate {number}: checking at full size"));
            (trial.judgement, trial.depth) =
                (self.judge.judge(proposed, Depth::Full)?, Depth::Full);
        }
        Ok(())
    }

    fn compile(&self, code: &str) -> Result<Result<Proposed, Reason>, Error> {
        Proposed::compile(self.context, self.project, self.selection, code)
    }

    fn judge_quickly(
        &self,
        code: String,
        compiled: Result<Proposed, Reason>,
    ) -> Result<Trial, Error> {
        Ok(match compiled {
            Err(reason) => Trial::refused(code, reason),
            Ok(proposed) => {
                let judgement = self.judge.judge(&proposed, Depth::Quick)?;
                Trial {
                    code,
                    proposed: Some(proposed),
                    judgement,
                    depth: Depth::Quick,
                    tuned: Vec::new(),
                }
            }
        })
    }

    /// Tries each constant's values in turn, keeping the best before it moves to the next.
    fn tune(&self, number: usize, mut best: Trial, journal: &mut Journal) -> Result<Trial, Error> {
        let tunables = best
            .proposed
            .as_ref()
            .map(|proposed| proposed.candidate.tunables.clone())
            .unwrap_or_default();
        let mut variants_left = MOST_VARIANTS;
        for tunable in tunables {
            self.context.progress.stage(&format!("candidate {number}: tuning {}", tunable.name));
            let variant =
                |&value: &i64| Some((value, with_constant(&best.code, &tunable.name, value)?));
            let variants: Vec<(i64, String)> =
                tunable.values.iter().filter_map(variant).take(variants_left).collect();
            variants_left -= variants.len();
            let compiled: Vec<_> =
                variants.par_iter().map(|(_, code)| self.compile(code)).collect();
            let earlier = best.tuned.clone();
            for ((value, code), compiled) in variants.into_iter().zip(compiled) {
                let mut trial = self.judge_quickly(code, compiled?)?;
                trial.tuned =
                    earlier.iter().cloned().chain([(tunable.name.clone(), value)]).collect();
                journal.write(&Event::Variant {
                    number,
                    constants: &trial.tuned,
                    judgement: &trial.judgement,
                })?;
                if trial.speedup() > 1.01 * best.speedup() {
                    best = trial;
                }
            }
        }
        Ok(best)
    }
}
