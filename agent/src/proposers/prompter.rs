//! Chooses what to ask a model next, and writes the prompt.

use std::collections::{HashMap, VecDeque};

use warpsmith_bench::{Estimate, ReasonKind};
use warpsmith_endpoint::Price;
use warpsmith_error::Error;
use warpsmith_project::{Original, Selection};
use warpsmith_prompts::{
    Background, Lesson, Prompt, Recipe, Rejected, Request, Templates, Version,
};
use warpsmith_rewrite::{ActiveCode, Move, reusable_helpers};
use warpsmith_session::{Attempt, Author, Lineage};

use super::aims::aim;
use super::neighbours::neighbours;
use super::proposer::SoFar;
use super::{brief, setting};
use crate::judge::Judge;
use crate::trial::{Proposal, Trial};

const HISTORY_LINES: usize = 12;
const MOST_RECIPES: usize = 8;
/// The rest of the window is for the reply.
const PROMPT_SHARE: f64 = 0.6;

/// How to talk to a model.
#[derive(Clone)]
pub struct Asking {
    pub templates: Templates,
    pub note: Option<String>,
    pub briefing: Briefing,
    /// The most requests under way at once.
    pub parallel: usize,
    pub context_tokens: Option<u64>,
    pub price: Option<Price>,
}

/// What prompts hold beside the kernel and its launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Briefing {
    Everything,
    /// Verdicts and speedups, but no facts, counters or aims.
    NoFeatures,
    /// Nothing, so every prompt is the first.
    Nothing,
}

/// What one request is about.
pub(super) struct Question {
    pub(super) lineage: Lineage,
    /// What a diff in the reply is against.
    pub(super) base: String,
    /// What a recipe in the reply is applied to. The original has no code.
    pub(super) version: Proposal,
    /// How many requests in a row, with this one, ask to mend a reply.
    pub(super) repairs: usize,
}

/// A rejected reply that waits to be mended.
pub(super) struct Repair {
    pub(super) of: usize,
    pub(super) rejected: Rejected,
    pub(super) repairs: usize,
}

pub(crate) struct Prompter<'a> {
    pub(super) original: Original<'a>,
    pub(super) selection: &'a Selection,
    pub(super) asking: &'a Asking,
    pub(super) only: &'a [Move],
    pub(super) repairs: VecDeque<Repair>,
    /// What all requests share.
    opening: Request,
    background: Background,
    pub(super) active: ActiveCode,
    /// How often each version was built on; `None` is the original.
    asked: HashMap<Option<usize>, usize>,
}

impl<'a> Prompter<'a> {
    /// `features` are the extractor's facts, in words.
    pub(crate) fn new(
        judge: &Judge<'a>,
        asking: &'a Asking,
        only: &'a [Move],
        features: String,
        lessons: Vec<Lesson>,
    ) -> Self {
        let (original, selection) = (judge.original, judge.selection);
        let active = original.active_code(&selection.source.file);
        let mut opening = brief::opening(original, selection, &active, only);
        opening.note.clone_from(&asking.note);
        if asking.briefing == Briefing::Everything {
            opening.features = features;
            opening.remarks = brief::remarks(original, selection);
        } else {
            opening.original.performance.clear();
        }
        let (known, mut background) = (&opening.definitions, Background::default());
        let shown = format!("{known}\n{}", selection.source.text);
        background.plans = (original.project.takes_plans())
            .then(|| neighbours(original, selection, &active, only, known));
        background.setting = setting::card_and_build(original, selection, &active, &shown);
        background.helpers = reusable_helpers(&active.files, &selection.source, known);
        background.checks = setting::checks(judge);
        background.lessons = lessons;
        Self {
            original,
            selection,
            asking,
            only,
            repairs: VecDeque::new(),
            background,
            active,
            opening,
            asked: HashMap::new(),
        }
    }

    /// `None` if even the shortest is too long.
    pub(crate) fn first_prompt(mut self, so_far: &SoFar<'_>) -> Result<Option<Prompt>, Error> {
        let (_, prompts) = self.next(so_far.next_number, so_far)?;
        Ok(prompts.into_iter().next())
    }

    /// A repair if one waits, and else a new aim for a version in the beam. The prompts are the same
    /// request, ever shorter.
    pub(super) fn next(
        &mut self,
        number: usize,
        so_far: &SoFar<'_>,
    ) -> Result<(Question, Vec<Prompt>), Error> {
        let mut request = self.opening.clone();
        let mut lineage = Lineage { request: Some(number), ..Lineage::default() };
        let mut repairs = 0;
        let mut version = Proposal::new(Author::Model, String::new(), String::new());
        if self.asking.briefing != Briefing::Nothing {
            let recent = &so_far.attempts[so_far.attempts.len().saturating_sub(HISTORY_LINES)..];
            request.history =
                recent.iter().map(|it| history_line(it, self.has_features())).collect();

            let leaders = so_far.beam.leaders();
            let place = self.place_to_build_on(leaders.len());
            let parent = leaders.get(place).copied();
            request.is_runner_up = place > 0;
            request.best = parent.map(|trial| self.version(trial));
            if let Some(Trial { number, proposal, .. }) = parent {
                version.title = format!("candidate {number}");
                (version.code, version.assumptions) =
                    (proposal.code.clone(), proposal.assumptions.clone());
            }
            self.background.recipes = listed_recipes(&version, so_far)?;
            if let Some(repair) = self.repairs.pop_front() {
                lineage.parent = Some(repair.of);
                request.rejected = Some(repair.rejected);
                repairs = repair.repairs;
            } else {
                lineage.parent = parent.map(|trial| trial.number);
                request.aim = self.next_aim(parent);
                lineage.aim.clone_from(&request.aim);
            }
        }
        let mut prompts = request.prompts_with(&self.asking.templates, &self.background)?;
        if let Some(window) = self.asking.context_tokens {
            prompts.retain(|it| it.estimated_tokens() as f64 <= PROMPT_SHARE * window as f64);
        }
        Ok((
            Question { lineage, base: request.current_code().to_owned(), version, repairs },
            prompts,
        ))
    }

    /// Of the costliest launch of `trial`, or with none of the original.
    pub(super) fn estimate<'t>(&'t self, trial: Option<&'t Trial>) -> Option<&'t Estimate> {
        trial.map_or(&self.selection.estimate, |it| &it.judgement.estimate).as_ref()
    }

    /// Every third fresh request goes to a runner-up, in turn.
    fn place_to_build_on(&self, leaders: usize) -> usize {
        let fresh: usize = self.asked.values().sum();
        let is_runners_turn = self.repairs.is_empty() && leaders > 1 && fresh % 3 == 2;
        if is_runners_turn { 1 + fresh / 3 % (leaders - 1) } else { 0 }
    }

    fn next_aim(&mut self, parent: Option<&Trial>) -> Option<String> {
        let bottleneck = self.estimate(parent).and_then(Estimate::limited_by);
        let asked = self.asked.entry(parent.map(|trial| trial.number)).or_default();
        let aim = aim(bottleneck, self.only, *asked);
        *asked += 1;
        aim.filter(|_| self.has_features()).map(str::to_owned)
    }

    fn version(&self, Trial { proposal, judgement, .. }: &Trial) -> Version {
        let estimate = judgement.estimate.as_ref().filter(|_| self.has_features());
        let performance = brief::performance(judgement.speedup.as_ref(), estimate);
        Version { code: proposal.code.clone(), performance }
    }

    fn has_features(&self) -> bool {
        self.asking.briefing == Briefing::Everything
    }
}

/// The fastest first.
fn listed_recipes(version: &Proposal, so_far: &SoFar<'_>) -> Result<Vec<Recipe>, Error> {
    let rewrites = so_far.recipes.on(Some(&*version.code).filter(|code| !code.is_empty()));
    let speedups = so_far.judge.speedups(rewrites.iter().map(|it| version.then(it)).collect())?;
    let mut ranked: Vec<_> = rewrites
        .into_iter()
        .zip(speedups)
        .filter_map(|(it, speedup)| Some((it, speedup?)))
        .collect();
    ranked.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
    let listed = ranked.into_iter().take(MOST_RECIPES).map(|(rewrite, speedup)| {
        let mut recipe = Recipe::default();
        (recipe.name, recipe.title, recipe.speedup) =
            (rewrite.recipe, rewrite.title, speedup.to_string());
        recipe
    });
    Ok(listed.collect())
}

fn history_line(attempt: &Attempt, has_features: bool) -> String {
    let judgement = &attempt.judgement;
    let result = match (
        &judgement.speedup,
        &judgement.reason,
        judgement.estimate.as_ref().filter(|_| has_features),
    ) {
        _ if attempt.same_as.is_some() => "the same code as an earlier attempt".to_owned(),
        (Some(speedup), _, Some(estimate)) => {
            format!("{speedup}, limited by {}", estimate.bottleneck)
        }
        (Some(speedup), ..) => speedup.to_string(),
        (_, Some(reason), _) if reason.kind == ReasonKind::Unsupported => {
            reason.message.lines().next().unwrap_or_default().to_owned()
        }
        (_, Some(reason), _) => format!("rejected ({})", reason.kind),
        _ => "right".to_owned(),
    };
    format!("{}: {result}", attempt.title.trim_end_matches('.'))
}
