//! The loop for one kernel: a proposer gives candidates, the judge gives verdicts, the beam keeps the
//! fastest, and a limit stops it.

use std::collections::HashMap;

use warpsmith_bench::{Depth, Speedup};
use warpsmith_error::Error;
use warpsmith_project::Selection;
use warpsmith_session::{Author, Trade};

use super::log::Log;
use crate::beam::{Beam, is_hopeful};
use crate::judge::{Judge, LEAST_GAIN};
use crate::limits::{Limits, Stop};
use crate::proposers::{Proposer, SoFar, Tuner, Turn};
use crate::recipes::{Recipes, is_coarsening};
use crate::trial::{NEAR_ROOFLINE, Standard, Trial};

/// Built-in rewrites are many and cheap to rank, so only the fastest few are checked and tuned.
const MOST_REWRITES_CHECKED: usize = 3;
/// Tuning seldom lifts one that starts with less than this share of the best speed, the original's included.
const LEAST_SHARE_TO_TUNE: f64 = 0.7;
const LEAST_SPEEDUP_TO_TUNE: f64 = 0.95;
const LEAST_ROOM_TO_TUNE: f64 = 1.06;
const FAR_FROM_ROOFLINE: f64 = 0.6;
/// A recipe makes a candidate longer, so it must earn more than a tuned constant.
const LEAST_GAIN_OF_A_RECIPE: f64 = 1.1;
/// A rewrite that gains less has left the kernel's bottleneck where it was.
const LEAST_GAIN_THAT_MOVES_A_BOTTLENECK: f64 = 1.3;
/// A larger difference is more likely a mistake than another order of a sum.
const LOOSEST_ROUNDING: f64 = 1e-4;

pub(super) struct KernelSearch<'a, 'l> {
    pub(super) judge: Judge<'a>,
    recipes: Recipes<'a>,
    beam: Beam,
    limits: Limits<'a>,
    log: &'l mut Log<'a>,
    /// How many of the log's attempts are other kernels'.
    earlier: usize,
    /// The first candidate that compiled to each PTX.
    seen: HashMap<u64, usize>,
    /// The titles of the built-in rewrites that no recipe improved. Their follow-ups are spared the same try.
    dead_ends: Vec<String>,
}

/// What the search for one kernel found.
pub(super) struct Searched<'a> {
    pub(super) selection: &'a Selection,
    /// Kept only for a lone kernel, since the cases can be large.
    pub(super) judge: Option<Judge<'a>>,
    /// The candidates that are faster than the original: the best, then the fastest.
    pub(super) finalists: Vec<Trial>,
    /// The original's time, where the total of several kernels needs it.
    pub(super) baseline: Option<Speedup>,
    pub(super) lockstep_assumption: Option<String>,
    pub(super) stop: Stop,
    /// Why built-in rewrites did not apply.
    pub(super) declined: Vec<String>,
}

impl<'a, 'l> KernelSearch<'a, 'l> {
    pub(super) fn new(
        judge: Judge<'a>,
        recipes: Recipes<'a>,
        limits: Limits<'a>,
        log: &'l mut Log<'a>,
    ) -> Self {
        let earlier = log.attempts.len();
        let (seen, dead_ends) = Default::default();
        Self { judge, recipes, beam: Beam::default(), limits, log, earlier, seen, dead_ends }
    }

    /// The beam outlasts a run, so the next proposer builds on this one's results.
    pub(super) fn run(&mut self, proposer: &mut dyn Proposer) -> Result<Stop, Error> {
        loop {
            let proposals = match proposer.propose(&self.so_far())? {
                Turn::Try(proposals) => proposals,
                Turn::Stop(stop) => return Ok(stop),
            };
            let ranked = self.judge.rank(self.log.next_number(), proposals)?;
            let mut trials = self.find_best(ranked)?;

            trials.sort_by_key(|trial| trial.number);
            proposer.learn(&trials);
            for trial in trials {
                self.log.record(&self.judge.selection.source.name, &trial)?;
                self.beam.keep(trial);
            }
            if let Some(stop) = self.limits.halt() {
                return Ok(stop);
            }
        }
    }

    /// Rewrites that rank too low get their turn if one that outranked them fails its full check.
    fn find_best(&mut self, mut waiting: Vec<Trial>) -> Result<Vec<Trial>, Error> {
        let mut judged: Vec<Trial> = Vec::new();
        let mut best = self.beam.standard();
        let mut variants_left = self.limits.variants;
        loop {
            let outranked = self.check_and_tune(&mut waiting, best.as_ref(), &mut variants_left)?;
            let mut trials: Vec<_> =
                waiting.extract_if(.., |it| !outranked.contains(&it.number)).collect();
            self.judge.find_new_best(&mut trials, best.clone())?;
            if let Some(winner) = trials.iter().find(|it| it.is_best_so_far) {
                best = Some(winner.standard());
                judged.iter_mut().for_each(|it| it.is_best_so_far = false);
            }
            let has_lost_a_leader =
                trials.iter().any(|it| it.checked == Some(Depth::Full) && it.is_rejected());
            judged.append(&mut trials);
            if !has_lost_a_leader || self.limits.halt().is_some() {
                waiting.iter_mut().for_each(Trial::pass_over);
                judged.append(&mut waiting);
                self.name_gain_within_tolerance(&judged, best.as_ref());
                return Ok(judged);
            }
        }
    }

    /// A built-in rewrite that only rounds differently is the user's to accept.
    fn name_gain_within_tolerance(&self, trials: &[Trial], best: Option<&Standard>) {
        let forgone =
            trials.iter().filter(|it| it.proposal.author == Author::Builtin).filter_map(|it| {
                let to_beat = LEAST_GAIN_THAT_MOVES_A_BOTTLENECK * it.speedup_to_match(best);
                let tolerance = it.judgement.reason.as_ref()?.suggested_tolerance()?;
                let speedup =
                    it.forgone.as_ref().filter(|it| it.value > to_beat && it.is_sure())?;
                (tolerance <= LOOSEST_ROUNDING).then_some((it.number, speedup, tolerance))
            });
        if let Some((number, speedup, tolerance)) =
            forgone.max_by(|a, b| a.1.value.total_cmp(&b.1.value))
        {
            self.judge.original.context.progress.note(&format!(
                "candidate {number} would reach {speedup}, but its results differ slightly. If that is acceptable, \
                 run again with `--tolerance {tolerance:.0e}` or more"
            ));
        }
    }

    /// `trials` come fastest first, and each that is worth tuning gets half of the variants left. Gives the
    /// numbers of those that rank too low for a check.
    fn check_and_tune(
        &mut self,
        trials: &mut [Trial],
        best: Option<&Standard>,
        variants_left: &mut usize,
    ) -> Result<Vec<usize>, Error> {
        let mut to_beat = best.cloned();
        let mut right_ones = 0;
        let mut outranked = Vec::new();
        let small_one = small_alternative(trials, &self.judge.selection.source.text);
        for trial in trials.iter_mut() {
            if let Some(first) = self.earlier_with_same_ptx(trial) {
                trial.repeat(first, &self.log.attempts[first - 1].judgement);
                continue;
            }
            if trial.is_ranked_rewrite()
                && (right_ones >= MOST_REWRITES_CHECKED || !is_promising(trial, to_beat.as_ref()))
            {
                if Some(trial.number) == small_one {
                    self.judge.check_quickly(trial)?;
                } else {
                    outranked.push(trial.number);
                }
                continue;
            }
            // A rewrite is seldom wrong and often gains nothing, so it is tuned before its check.
            if !trial.is_ranked_rewrite() {
                self.judge.check_quickly(trial)?;
            }
            if is_hopeful(trial, to_beat.as_ref()) && can_gain_by_tuning(trial, to_beat.as_ref()) {
                *variants_left -= self.tune(trial, variants_left.div_ceil(2))?;
            }
            // Of the gains that are too small to offer, only the largest is named.
            let leads = trial.speedup() > LEAST_GAIN * trial.speedup_to_match(to_beat.as_ref());
            if trial.checked.is_none() && trial.promises_a_gain() && (leads || !trial.is_unsure()) {
                self.judge.check_quickly(trial)?;
            }
            right_ones += usize::from(!trial.is_rejected());
            outranked.extend(trial.checked.is_none().then_some(trial.number));
            if trial.speedup() > trial.speedup_to_match(to_beat.as_ref()) {
                to_beat = Some(trial.standard());
            }
        }
        let fruitless = trials.iter().filter(|it| !it.promises_a_gain());
        let mut tried = Vec::from_iter(fruitless.map(|it| it.proposal.title.clone()));
        let checked = trials.iter_mut().filter(|it| it.checked.is_some());
        let fastest = checked.max_by(|a, b| a.saved_us().total_cmp(&b.saved_us()));
        // One that is too unsure to be the best has been built on all the same.
        let leader = self.beam.leaders().first().map(|it| it.standard());
        if let Some(trial) = fastest.filter(|it| is_worth_building_on(it, best.or(leader.as_ref())))
        {
            if trial.speedup() >= LEAST_GAIN_THAT_MOVES_A_BOTTLENECK {
                tried.clear();
            }
            tried.push(trial.proposal.title.clone());
            *variants_left -= self.apply_recipes(trial, &tried, *variants_left)?;
        }
        Ok(outranked)
    }

    /// Variants are ranked but not numbered, and the fastest takes the candidate's place. Gives how
    /// many were compiled.
    fn tune(&self, trial: &mut Trial, budget: usize) -> Result<usize, Error> {
        let mut tuner = Tuner::new(trial, budget);
        let mut variants = Vec::new();
        while let Turn::Try(proposals) = tuner.propose(&self.so_far())? {
            let (promising, rest) = self.judge.rank_variants(trial.number, proposals)?;
            for variant in promising.iter().chain(&rest) {
                self.log.record_variant(variant)?;
            }
            tuner.learn(&promising);
            variants.extend(promising);
        }
        self.judge.adopt(trial, variants)?;
        Ok(tuner.spent())
    }

    /// The built-in rewrites of a right candidate are variants of it too, and the one that takes its place is
    /// tuned in turn. It leaves out the recipes of the original's rewrites with the titles `tried`. Gives how many were compiled.
    fn apply_recipes(
        &mut self,
        trial: &mut Trial,
        tried: &[String],
        budget: usize,
    ) -> Result<usize, Error> {
        let is_dead_end = self.dead_ends.iter().any(|it| trial.proposal.title.starts_with(it));
        if budget == 0
            || is_dead_end
            || !self.recipes.are_tried_unasked
            || self.limits.halt().is_some()
        {
            return Ok(0);
        }
        let (before, mut earlier) = (trial.proposal.clone(), self.recipes.on(None));
        // A second recipe would only multiply the unrolled copies of the body, which are slow to compile.
        if earlier.iter().any(|it| before.title.starts_with(&it.title) && is_coarsening(it)) {
            return Ok(0);
        }
        let mut rewrites = self.recipes.on(Some(&before.code));
        earlier.retain(|it| tried.contains(&it.title));
        rewrites.retain(|it| earlier.iter().all(|known| known.recipe != it.recipe));
        let proposals: Vec<_> = rewrites.iter().take(budget).map(|it| before.then(it)).collect();
        let mut spent = proposals.len();
        let (mut variants, _) = self.judge.rank_variants(trial.number, proposals)?;
        variants.retain(|variant| variant.speedup() > least_gain(trial, variant) * trial.speedup());
        self.judge.adopt(trial, variants)?;
        if trial.proposal.code != before.code {
            spent += self.tune(trial, budget - spent)?;
        } else if before.author == Author::Builtin {
            self.dead_ends.push(before.title);
        }
        Ok(spent)
    }

    /// Only a candidate of an earlier round has a verdict to take over.
    fn earlier_with_same_ptx(&mut self, trial: &Trial) -> Option<usize> {
        let fingerprint = trial.compiled.as_ref()?.fingerprint();
        let first = *self.seen.entry(fingerprint).or_insert(trial.number);
        (first < self.log.next_number()).then_some(first)
    }

    pub(super) fn so_far(&self) -> SoFar<'_> {
        SoFar {
            beam: &self.beam,
            attempts: &self.log.attempts[self.earlier..],
            next_number: self.log.next_number(),
            limits: &self.limits,
            recipes: &self.recipes,
            judge: &self.judge,
        }
    }

    pub(super) fn end(
        self,
        stop: Stop,
        declined: Vec<String>,
        is_one_of_many: bool,
    ) -> Result<Searched<'a>, Error> {
        Ok(Searched {
            selection: self.judge.selection,
            finalists: self.beam.into_finalists(),
            baseline: if is_one_of_many { self.judge.baseline()? } else { None },
            lockstep_assumption: self.judge.lockstep_assumption(),
            judge: (!is_one_of_many).then_some(self.judge),
            stop,
            declined,
        })
    }
}

/// What a recipe on `base` must gain. Two built-in rewrites can multiply each other's copies of the body.
fn least_gain(base: &Trial, variant: &Trial) -> f64 {
    let growth = variant.proposal.code.len() as f64 / base.proposal.code.len() as f64;
    match base.proposal.author {
        Author::Builtin => LEAST_GAIN_OF_A_RECIPE.max(growth.cbrt()),
        Author::Model => LEAST_GAIN_OF_A_RECIPE,
    }
}

/// A built-in rewrite has had the recipes' choice already, so it must lead, and have much left to gain.
fn is_worth_building_on(trial: &Trial, best: Option<&Standard>) -> bool {
    let Some(share) = trial.judgement.estimate.as_ref().map(|it| it.roofline_share) else {
        return false;
    };
    match trial.proposal.author {
        Author::Model => {
            trial.proposal.is_reply && share < NEAR_ROOFLINE && is_hopeful(trial, best)
        }
        Author::Builtin => share < FAR_FROM_ROOFLINE && trial.beats(trial.speedup_to_match(best)),
    }
}

/// The number of the shortest rewrite that gets most of the first one's gain, for users who prefer a small patch.
fn small_alternative(trials: &[Trial], original: &str) -> Option<usize> {
    let first = trials.first()?;
    let fastest = (first.judgement.speedup.as_ref()?, &*first.proposal.code);
    let is_alternative = |Trial { judgement, proposal, .. }: &&Trial| {
        let own = judgement.speedup.as_ref();
        own.is_some_and(|own| Trade::would_offer(original, fastest, (own, &proposal.code)))
    };
    Some(trials.iter().filter(is_alternative).min_by_key(|it| it.size_of_change(original))?.number)
}

/// Whether a built-in rewrite could still turn out the best, by its forecast.
fn is_promising(trial: &Trial, best: Option<&Standard>) -> bool {
    let to_match = trial.speedup_to_match(best);
    match can_gain_by_tuning(trial, best) {
        true => trial.speedup() >= (LEAST_SHARE_TO_TUNE * to_match).max(LEAST_SPEEDUP_TO_TUNE),
        // Of two that are as fast, the shorter is taken.
        false => trial.speedup() > LEAST_GAIN && best.is_none_or(|best| trial.matches(best)),
    }
}

fn can_gain_by_tuning(trial: &Trial, best: Option<&Standard>) -> bool {
    let has_constants = trial.compiled.as_ref().is_some_and(|it| !it.candidate.tunables.is_empty());
    let to_pass = trial.speedup_to_match(best).max(trial.speedup());
    // A model's constants are its own guesses, and their results go into its next prompt.
    has_constants && (!trial.is_ranked_rewrite() || trial.ceiling() > LEAST_ROOM_TO_TUNE * to_pass)
}

impl<'a> Searched<'a> {
    /// The best candidate, once it has passed a full check.
    pub(super) fn best(&self) -> Option<&Trial> {
        self.finalists.first().filter(|it| it.checked == Some(Depth::Full))
    }

    pub(super) fn untried(selection: &'a Selection, stop: Stop, declined: Vec<String>) -> Self {
        Self {
            selection,
            judge: None,
            finalists: Vec::new(),
            baseline: None,
            lockstep_assumption: None,
            stop,
            declined,
        }
    }
}
