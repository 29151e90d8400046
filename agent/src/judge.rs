//! The steps to a verdict on one kernel's candidates, the cheapest first: compile and forecast, check
//! quickly, and check in full the one that would win.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rayon::prelude::*;
use warpsmith_bench::{
    self as bench, CandidateBuild, Depth, Judgement, Oracle, Reason, Speedup, Verdict,
};
use warpsmith_error::Error;
use warpsmith_project::{CandidateCode, CompiledCandidate, Original, OtherBuilds, Selection};

use crate::trial::{Proposal, Standard, Trial, sort_fastest_first};

/// A variant whose estimate is this far behind a round's best gets no GPU time.
const WORTH_TIMING_SHARE: f64 = 0.4;
/// A variant must gain this much to be preferred to the author's own constants.
pub(crate) const LEAST_GAIN: f64 = 1.01;
/// How many variants may fail their check before the untuned candidate stands.
const MOST_VARIANTS_CHECKED: usize = 3;

type Chains<'a> = HashMap<Vec<String>, Result<Arc<bench::Judge<'a>>, Reason>>;

pub(crate) struct Judge<'a> {
    pub(crate) original: Original<'a>,
    pub(crate) selection: &'a Selection,
    /// With the cases of the kernel's own launches.
    bench: Arc<bench::Judge<'a>>,
    /// With their costly launches run whole, if `bench` only samples those. Most searches end before they need it.
    whole_bench: OnceLock<Result<Arc<bench::Judge<'a>>, Reason>>,
    /// With those of each chain of kernels that a candidate has replaced.
    chains: Mutex<Chains<'a>>,
    other_builds: OtherBuilds<'a>,
    /// By the code that was ranked.
    forecasts: Mutex<HashMap<String, Option<Speedup>>>,
}

/// All that a proposer may ask of the judge.
pub(crate) trait Forecaster {
    /// What each would gain if it is right. `None` for one that does not compile or run.
    fn speedups(&self, proposals: Vec<Proposal>) -> Result<Vec<Option<Speedup>>, Error>;
}

impl Forecaster for Judge<'_> {
    fn speedups(&self, proposals: Vec<Proposal>) -> Result<Vec<Option<Speedup>>, Error> {
        let known = || self.forecasts.lock().unwrap_or_else(PoisonError::into_inner);
        let new = proposals.iter().filter(|it| !known().contains_key(&it.code)).cloned().collect();
        self.rank(0, new)?;
        Ok(proposals.iter().map(|it| known().get(&it.code).cloned().flatten()).collect())
    }
}

impl<'a> Judge<'a> {
    /// Fails if the original is no reference.
    pub(crate) fn new(original: Original<'a>, selection: &'a Selection) -> Result<Self, Reason> {
        Ok(Self::with(original, selection, original.oracle(&selection.symbols, false)?))
    }

    /// The same, but a fault that only a costly launch shows whole is found at the first full check.
    pub(crate) fn lazy(original: Original<'a>, selection: &'a Selection) -> Result<Self, Reason> {
        Ok(Self::with(original, selection, original.sampling_oracle(&selection.symbols)?))
    }

    fn with(original: Original<'a>, selection: &'a Selection, oracle: Oracle<'a>) -> Self {
        Self {
            original,
            selection,
            bench: with_oracle(original, oracle),
            whole_bench: OnceLock::new(),
            chains: Mutex::default(),
            forecasts: Mutex::default(),
            other_builds: OtherBuilds::new(original),
        }
    }

    /// Numbers the proposals from `first`, and gives them back unchecked, the fastest first.
    pub(crate) fn rank(&self, first: usize, proposals: Vec<Proposal>) -> Result<Vec<Trial>, Error> {
        if proposals.iter().any(|proposal| proposal.refusal.is_none()) {
            self.stage("compiling and ranking");
        }
        let mut trials = self.forecast(proposals, |position| first + position)?;
        self.time_briefly(&mut trials)?;
        sort_fastest_first(&mut trials);
        Ok(trials)
    }

    /// The same for variants of the candidate `number`, in two lists: the promising, and the rest.
    pub(crate) fn rank_variants(
        &self,
        number: usize,
        proposals: Vec<Proposal>,
    ) -> Result<(Vec<Trial>, Vec<Trial>), Error> {
        if proposals.is_empty() {
            return Ok(Default::default());
        }
        let noun = if proposals.len() == 1 { "variant" } else { "variants" };
        self.stage(&format!("tuning candidate {number}, with {} {noun}", proposals.len()));
        let mut variants = self.forecast(proposals, |_| number)?;
        sort_fastest_first(&mut variants);
        let least = WORTH_TIMING_SHARE * variants.first().map_or(0.0, Trial::speedup);
        let rest = variants.split_off(variants.partition_point(|it| it.speedup() >= least));
        self.time_briefly(&mut variants)?;
        Ok((variants, rest))
    }

    pub(crate) fn check_quickly(&self, trial: &mut Trial) -> Result<(), Error> {
        if trial.proposal.refusal.is_none() {
            self.stage(&format!("checking candidate {}", trial.number));
        }
        self.run_quick_check(trial)
    }

    /// Puts in the place of `trial` the fastest of its `variants` that gains, and passes a quick check.
    pub(crate) fn adopt(&self, trial: &mut Trial, mut variants: Vec<Trial>) -> Result<(), Error> {
        variants.retain(|it| it.speedup() > LEAST_GAIN * trial.speedup());
        variants.retain(|it| trial.checked.is_some() || it.promises_a_gain());
        sort_fastest_first(&mut variants);
        for mut variant in variants.into_iter().take(MOST_VARIANTS_CHECKED) {
            self.run_quick_check(&mut variant)?;
            if !variant.is_rejected() {
                let replaced = std::mem::replace(trial, variant);
                trial.unvaried = Some(Box::new(replaced));
                break;
            }
        }
        Ok(())
    }

    /// Marks the trial, if any, that passes a full check and is to be preferred to the `best` so far.
    pub(crate) fn find_new_best(
        &self,
        trials: &mut [Trial],
        mut best: Option<Standard>,
    ) -> Result<(), Error> {
        let mut winner = None;
        while let Some(trial) = next_to_check(trials, best.as_ref(), &self.selection.source.text) {
            self.check_fully(trial)?;
            if trial.is_rejected()
                && let Some(unvaried) = trial.unvaried.take()
            {
                *trial = *unvaried;
                if trial.checked.is_none() {
                    self.run_quick_check(trial)?;
                }
            } else if trial.displaces(best.as_ref()) {
                winner = Some(trial.number);
                best = Some(trial.standard());
                if !trial.needs_finite_data {
                    break;
                }
            }
        }
        for trial in trials {
            trial.is_best_so_far = winner == Some(trial.number);
        }
        Ok(())
    }

    /// On a GPU this times it afresh, so that a lucky variant's figure is not the one shown.
    pub(crate) fn check_fully(&self, trial: &mut Trial) -> Result<(), Error> {
        if trial.compiled.take_if(|it| it.is_only_for_ranking()).is_some() {
            match CompiledCandidate::compile(self.original, self.selection, &trial.proposal.code)? {
                Ok(compiled) => trial.compiled = Some(compiled),
                Err(reason) => trial.judgement = reason.into(),
            }
        }
        let bench = match self.whole_bench_of(&trial.replaced)? {
            Ok(bench) => Some(bench),
            Err(reason) => {
                trial.judgement = reason.into();
                None
            }
        };
        if let Some((compiled, bench)) = trial.compiled.as_ref().zip(bench) {
            self.stage(&format!("checking candidate {} at full size", trial.number));
            let symbols = match &trial.replaced[..] {
                [_] => self.selection.symbols.clone(),
                chain => self.original.first_symbols_of_chain(chain),
            };
            let code = CandidateCode::Proposal(&trial.proposal.code);
            let check = self.other_builds.check_fully(&bench, &symbols, compiled, code)?;
            trial.judge(check.judgement);
            trial.assumptions = check.assumptions;
            if trial.replaced.len() > 1 {
                trial.assumptions.extend(
                    bench
                        .oracle
                        .lockstep_assumption()
                        .filter(|own| Some(own) != self.lockstep_assumption().as_ref()),
                );
            }
            trial.needs_finite_data = check.needs_finite_data;
        }
        trial.checked = Some(Depth::Full);
        Ok(())
    }

    /// The original's time, as a speedup of 1.
    pub(crate) fn baseline(&self) -> Result<Option<Speedup>, Error> {
        Ok(self.bench.baseline()?)
    }

    pub(crate) fn lockstep_assumption(&self) -> Option<String> {
        self.bench.oracle.lockstep_assumption()
    }

    /// The cases for a candidate that replaces these kernels. The inner error says why there are none.
    fn bench_of(
        &self,
        replaced: &[String],
    ) -> Result<Result<Arc<bench::Judge<'a>>, Reason>, Error> {
        if replaced.len() < 2 {
            return Ok(Ok(self.bench.clone()));
        }
        if let Some(known) = self.chains().get(replaced) {
            return Ok(known.clone());
        }
        let bench =
            self.original.oracle_of_chain(replaced)?.map(|it| with_oracle(self.original, it));
        self.chains().insert(replaced.to_vec(), bench.clone());
        Ok(bench)
    }

    fn whole_bench_of(
        &self,
        replaced: &[String],
    ) -> Result<Result<Arc<bench::Judge<'a>>, Reason>, Error> {
        if replaced.len() > 1 || !self.bench.oracle.has_put_off_launches() {
            return self.bench_of(replaced);
        }
        let oracle = || self.original.oracle(&self.selection.symbols, false);
        Ok(self.whole_bench.get_or_init(|| Ok(with_oracle(self.original, oracle()?))).clone())
    }

    fn chains(&self) -> MutexGuard<'_, Chains<'a>> {
        self.chains.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `number` gives each position its candidate's number.
    fn forecast(
        &self,
        proposals: Vec<Proposal>,
        number: impl Fn(usize) -> usize + Sync,
    ) -> Result<Vec<Trial>, Error> {
        let (done, steps) = (AtomicU64::new(0), 2 * proposals.len() as u64);
        let advance =
            || self.original.context.progress.advance(done.fetch_add(1, Relaxed) + 1, steps);
        let compile = |Proposal { refusal, is_reply, tuned, code, .. }: &Proposal| {
            let compiled = match refusal {
                Some(reason) => Ok(Err(reason.clone())),
                // A model is to hear of every error at once.
                None if *is_reply && tuned.is_empty() => {
                    CompiledCandidate::compile(self.original, self.selection, code)
                }
                None => CompiledCandidate::compile_for_ranking(self.original, self.selection, code),
            };
            advance();
            compiled
        };
        let compiled = proposals.par_iter().map(compile).collect::<Result<Vec<_>, Error>>()?;
        // One after another, so that each chain's cases are made once.
        let mut benched = Vec::new();
        for compiled in compiled {
            benched.push(match compiled {
                Ok(compiled) => self.bench_of(&compiled.replaced())?.map(|bench| (compiled, bench)),
                Err(reason) => Err(reason),
            });
        }
        let trials = proposals.into_par_iter().zip(benched).enumerate().map(|(position, pair)| {
            Ok(match pair {
                (proposal, Ok((compiled, bench))) => {
                    let forecast = bench.forecast(&compiled)?;
                    advance();
                    Trial::unchecked(number(position), proposal, Some(compiled), forecast)
                }
                (proposal, Err(reason)) => {
                    Trial::unchecked(number(position), proposal, None, Err(reason))
                }
            })
        });
        let trials = trials.collect::<Result<Vec<Trial>, Error>>()?;
        let forecasts =
            trials.iter().map(|it| (it.proposal.code.clone(), it.judgement.speedup.clone()));
        self.forecasts.lock().unwrap_or_else(PoisonError::into_inner).extend(forecasts);
        Ok(trials)
    }

    /// Puts a brief measurement in the place of each estimate, if there is a GPU.
    fn time_briefly(&self, trials: &mut [Trial]) -> Result<(), Error> {
        for replaced in BTreeSet::from_iter(trials.iter().map(|trial| trial.replaced.clone())) {
            let mut runnable: Vec<&dyn CandidateBuild> = Vec::new();
            let mut judgements = Vec::new();
            for trial in trials.iter_mut().filter(|it| it.replaced == replaced && !it.is_rejected())
            {
                if let Some(compiled) = &trial.compiled {
                    runnable.push(compiled);
                    judgements.push((&trial.proposal, &mut trial.judgement));
                }
            }
            let bench = self.bench_of(&replaced)?.map_err(Error::Inconclusive)?;
            for ((proposal, judgement), timed) in judgements.into_iter().zip(bench.rank(&runnable)?)
            {
                match timed {
                    Ok(Some(measured)) => {
                        log_beside_estimate(proposal, judgement, &measured);
                        judgement.speedup = Some(measured);
                    }
                    Ok(None) => {}
                    Err(reason) => *judgement = reason.into(),
                }
            }
        }
        Ok(())
    }

    /// The emulator's verdict comes before a failed forecast, since it names a line where a GPU cannot.
    fn run_quick_check(&self, trial: &mut Trial) -> Result<(), Error> {
        if let Some(compiled) = &trial.compiled {
            let bench = self.bench_of(&trial.replaced)?.map_err(Error::Inconclusive)?;
            let checked = bench.judge(compiled, Depth::Quick)?;
            if checked.verdict != Verdict::Pass {
                trial.judge(checked);
            } else if trial.is_rejected() {
                trial.judge(trial.judgement.clone());
            } else {
                trial.judgement = Judgement { speedup: trial.judgement.speedup.take(), ..checked };
            }
        }
        trial.checked = Some(Depth::Quick);
        Ok(())
    }

    fn stage(&self, what: &str) {
        self.original.context.progress.stage(&format!("{}: {what}", self.selection.source.name));
    }
}

/// For holding the cost model to a card.
fn log_beside_estimate(proposal: &Proposal, forecast: &Judgement, measured: &Speedup) {
    let times = |speedup: &Speedup| [speedup.original_us, speedup.candidate_us];
    tracing::debug!(
        title = proposal.title,
        tuned = ?proposal.tuned,
        estimated_us = ?forecast.speedup.as_ref().map(times),
        likely = ?forecast.speedup.as_ref().and_then(|it| it.interval),
        bottleneck = ?forecast.estimate.as_ref().map(|it| &it.bottleneck),
        measured_us = ?times(measured),
        l2 = ?measured.l2,
    );
}

fn with_oracle<'a>(
    Original { context, .. }: Original<'a>,
    oracle: Oracle<'a>,
) -> Arc<bench::Judge<'a>> {
    Arc::new(bench::Judge { oracle, compiler: &context.compiler, target: &context.target })
}

/// Of the trials that may beat `best` and await a full check, the smallest change that is as fast as any.
fn next_to_check<'t>(
    trials: &'t mut [Trial],
    best: Option<&Standard>,
    original: &str,
) -> Option<&'t mut Trial> {
    let is_open = |trial: &&mut Trial| {
        // A gain that would not be offered is not worth a full check.
        let is_withheld = trial.is_ranked_rewrite() && trial.is_unsure();
        trial.checked == Some(Depth::Quick) && trial.displaces(best) && !is_withheld
    };
    let mut open: Vec<&mut Trial> = trials.iter_mut().filter(is_open).collect();
    let standards = Vec::from_iter(open.iter().map(|it| it.standard()));
    open.retain(|it| !standards.iter().any(|other| it.gains_too_little_by_sizes(other)));
    sort_fastest_first(&mut open);
    let fastest = open.first()?.standard();
    let equals = open.into_iter().filter(|it| it.matches(&fastest));
    equals.min_by_key(|it| (it.size_of_change(original), it.number))
}
