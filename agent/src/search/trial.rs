//! One proposal's way to a verdict: compile, forecast, rank on a GPU, check quickly, and check in full
//! if it leads.

use rayon::prelude::*;
use warpsmith_bench::{
    Contender, Depth, Forecast, Judge, Judgement, Reason, Source, Speedup, Verdict,
};
use warpsmith_error::Error;
use warpsmith_project::{Buildable, CompiledCandidate, Original, OtherBuilds, Selection};

/// A candidate that needs finite data must be this many times as fast as one that does not.
const WORTH_OF_ANY_DATA: f64 = 2.0;

/// What the best candidate so far sets for the others.
#[derive(Clone, Copy)]
pub(super) struct Standard {
    speedup: f64,
    needs_finite_data: bool,
}

pub(super) struct Trials<'a> {
    pub(super) original: Original<'a>,
    pub(super) selection: &'a Selection,
    pub(super) judge: Judge<'a>,
    other_builds: OtherBuilds<'a>,
}

/// A proposal, or the same with other constants. Nothing about it has been checked.
pub(super) struct Variant {
    pub(super) code: String,
    /// The constants that tuning changed.
    pub(super) tuned: Vec<(String, i64)>,
    /// `None` if it did not compile.
    pub(super) proposed: Option<CompiledCandidate>,
    pub(super) forecast: Result<Forecast, Reason>,
}

pub(super) struct Trial {
    pub(super) code: String,
    pub(super) tuned: Vec<(String, i64)>,
    pub(super) proposed: Option<CompiledCandidate>,
    pub(super) judgement: Judgement,
    pub(super) depth: Depth,
    /// The limits of its full check.
    pub(super) assumptions: Vec<String>,
    /// Whether one of them is that some buffer holds no NaN or infinity.
    pub(super) needs_finite_data: bool,
    /// The earlier candidate with the same PTX, whose judgement this has.
    pub(super) same_as: Option<usize>,
}

impl Variant {
    pub(super) fn speedup(&self) -> Option<&Speedup> {
        self.forecast.as_ref().ok()?.speedup.as_ref()
    }

    pub(super) fn score(&self) -> f64 {
        self.speedup().map_or(0.0, |speedup| speedup.value)
    }
}

impl Trial {
    pub(super) fn unchecked(code: String, judgement: Judgement) -> Self {
        Self {
            code,
            tuned: Vec::new(),
            proposed: None,
            judgement,
            depth: Depth::Quick,
            assumptions: Vec::new(),
            needs_finite_data: false,
            same_as: None,
        }
    }

    pub(super) fn speedup(&self) -> f64 {
        self.judgement.speedup.as_ref().map_or(0.0, |speedup| speedup.value)
    }

    pub(super) fn beats(&self, speedup: f64) -> bool {
        self.same_as.is_none()
            && self.judgement.speedup.as_ref().is_some_and(|own| own.beats(speedup))
    }

    /// Whether it is to be preferred to the best so far, or with none to the original.
    pub(super) fn displaces(&self, best: Option<Standard>) -> bool {
        let Some(best) = best else { return self.beats(1.0) };
        self.beats(match (best.needs_finite_data, self.needs_finite_data) {
            (true, false) => (best.speedup / WORTH_OF_ANY_DATA).max(1.0),
            (false, true) => best.speedup * WORTH_OF_ANY_DATA,
            _ => best.speedup,
        })
    }

    pub(super) fn standard(&self) -> Standard {
        Standard { speedup: self.speedup(), needs_finite_data: self.needs_finite_data }
    }

    /// Whether it is as fast as `speedup`, as far as its source can tell.
    pub(super) fn matches(&self, speedup: f64) -> bool {
        self.judgement.speedup.as_ref().is_some_and(|own| {
            own.value * if own.source == Source::Measured { 1.02 } else { 1.05 } >= speedup
        })
    }

    /// The verdict, with the line of code that it is about.
    pub(super) fn feedback(&self) -> Option<String> {
        let reason = self.judgement.reason.as_ref()?;
        let sources = self.proposed.as_ref().map(|proposed| &proposed.build().sources);
        let quoted = || Some((reason.line?, sources?.line(reason.file.as_ref()?, reason.line?)?));
        Some(match quoted() {
            Some((line, text)) => format!("{reason}\nline {line} is: {text}"),
            None => reason.to_string(),
        })
    }
}

impl<'a> Trials<'a> {
    pub(super) fn new(original: Original<'a>, selection: &'a Selection) -> Result<Self, Reason> {
        let context = original.context;
        let oracle = original.oracle(&selection.symbols, false)?;
        let judge = Judge { oracle, compiler: &context.compiler, target: &context.target };
        Ok(Self { original, selection, judge, other_builds: OtherBuilds::new(original) })
    }

    pub(super) fn stage(&self, what: &str) {
        self.original.context.progress.stage(&format!("{}: {what}", self.selection.source.name));
    }

    /// Compiles and estimates each (code, tuned constants), in parallel.
    pub(super) fn forecast(
        &self,
        drafts: Vec<(String, Vec<(String, i64)>)>,
    ) -> Result<Vec<Variant>, Error> {
        let Original { context, project, .. } = self.original;
        let variant = |(code, tuned): (String, _)| {
            Ok(match CompiledCandidate::compile(context, project, self.selection, &code)? {
                Err(reason) => Variant { code, tuned, proposed: None, forecast: Err(reason) },
                Ok(proposed) => {
                    let forecast = self.judge.forecast(&proposed)?;
                    Variant { code, tuned, proposed: Some(proposed), forecast }
                }
            })
        };
        drafts.into_par_iter().map(variant).collect()
    }

    /// Puts a brief measurement in the place of each estimate, if there is a GPU.
    pub(super) fn rank(&self, variants: &mut [Variant]) -> Result<(), Error> {
        let runnable = variants.iter_mut().filter(|variant| variant.forecast.is_ok());
        let (compiled, forecasts): (Vec<&dyn Contender>, Vec<_>) = runnable
            .filter_map(|variant| {
                Some((variant.proposed.as_ref()? as &dyn Contender, &mut variant.forecast))
            })
            .unzip();
        for (forecast, ranked) in forecasts.into_iter().zip(self.judge.rank(&compiled)?) {
            match (ranked, forecast) {
                (Ok(Some(measured)), Ok(forecast)) => forecast.speedup = Some(measured),
                (Err(reason), forecast) => *forecast = Err(reason),
                _ => {}
            }
        }
        Ok(())
    }

    /// The emulator's verdict comes first, since it names a line where a GPU cannot.
    pub(super) fn check_quickly(&self, variant: Variant) -> Result<Trial, Error> {
        let Variant { code, tuned, proposed, forecast } = variant;
        let checked = proposed
            .as_ref()
            .map(|proposed| self.judge.judge(proposed, Depth::Quick))
            .transpose()?;
        let judgement = match (checked, forecast) {
            (Some(failed), _) if failed.verdict != Verdict::Pass => failed,
            (Some(passed), Ok(forecast)) => Judgement { speedup: forecast.speedup, ..passed },
            (_, Err(reason)) => reason.into(),
            (None, Ok(_)) => unreachable!("only a compiled variant has a forecast"),
        };
        Ok(Trial { tuned, proposed, ..Trial::unchecked(code, judgement) })
    }

    /// On a GPU this times it afresh, so that a lucky variant's figure is not the one shown.
    pub(super) fn check_fully(&self, number: usize, trial: &mut Trial) -> Result<(), Error> {
        if let Some(proposed) = trial.proposed.as_ref().filter(|_| trial.depth == Depth::Quick) {
            self.stage(&format!("checking candidate {number} at full size"));
            let (symbols, buildable) = (&self.selection.symbols, Buildable::Proposal(&trial.code));
            let check = self.other_builds.check_fully(&self.judge, symbols, proposed, buildable)?;
            (trial.judgement, trial.assumptions) = (check.judgement, check.assumptions);
            (trial.needs_finite_data, trial.depth) = (check.needs_finite_data, Depth::Full);
        }
        Ok(())
    }
}
