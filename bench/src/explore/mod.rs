//! Searches for inputs on which a candidate differs from the original, as a coverage-guided fuzzer
//! does. Both kernels' code chooses the cases. It is seeded, and its budget counts instructions.

mod assumptions;
mod bisection;
mod boundaries;
mod capacities;
mod condition;
mod corners;
mod costly_data;
mod data;
mod draws;
mod early_ends;
mod few_values;
mod grid_steps;
mod joint_sizes;
mod launch_limits;
mod magnitudes;
mod middle_sizes;
mod mutations;
mod near_misses;
mod new_tests;
mod pairs;
mod quotes;
mod ranges;
mod rare_paths;
mod reach;
mod settings;
mod spreads;
mod standing;
mod strides;
mod visit;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use crate::judge::{Judge, Meter, Stop};
use crate::oracle::{Change, Grain, MadeUp, Recipe, Seed};
use crate::plan::LaunchPlan;
use crate::{CandidateBuild, Depth, Oracle};
pub(crate) use assumptions::Exploration;
pub use assumptions::listed;
use boundaries::Boundaries;
use magnitudes::Magnitude;
use reach::Reached;

/// The search's share of `--budget`. Each of its cases runs about five times.
const BUDGET_SHARE: u64 = 10;
const LEAST_BUDGET: u64 = 15_000_000;
/// A quick check fills no larger buffers with fresh values.
const LARGEST_QUICK_BYTES: usize = 16 << 20;
const QUICK_SHARE: u64 = 8;
/// A full check tries these many kinds of values even where each costs more than the budget.
const LEAST_CASES: usize = 8;

/// A case on which the two kernels agreed.
#[derive(Clone)]
struct Visit {
    made: Arc<MadeUp>,
    /// The candidate's.
    coverage: Arc<warpsmith_emulator::Coverage>,
    /// Of both kernels.
    cost: u64,
    /// Whether either kernel took a way that it had not taken before.
    is_new: bool,
}

/// What is kept of every case that the program may well make.
struct Agreed {
    recipe: Recipe,
    cost: u64,
    /// What each of the candidate's steps did.
    steps: Vec<u8>,
    loads: capacities::Loads,
}

/// The search from one recorded launch.
struct Explorer<'a> {
    judge: &'a Judge<'a>,
    candidate: &'a dyn CandidateBuild,
    seed: &'a Seed,
    grains: &'a [Grain],
    found: &'a mut Exploration,
    tried: HashSet<Recipe>,
    depth: Depth,
    budget: u64,
    spent: u64,
    meter: &'a Meter<'a>,
    boundaries: Boundaries,
    /// By made-up cases alone: a way that only the recorded launch took is still to be explored.
    reached: Reached,
    /// What the candidate's `// when:` compares with, if it has one.
    condition: Option<Vec<i64>>,
    /// What the candidate compares with 0.
    zero_tests: Vec<warpsmith_emulator::Source>,
    /// Cheap cases that reached something new.
    corpus: Vec<Visit>,
    /// Sizes that are worth pairing with other settings, beside those of the corpus: each past any block,
    /// and those that open a path but that the program is not known to use.
    notable_sizes: Vec<Visit>,
    /// What the program may well do, and both kernels agreed on.
    agreed: Vec<Agreed>,
    /// Special values and misaligned pointers that both kernels agreed on, though the program may never have them.
    tolerated: Vec<Change>,
    /// The most that each size has been in a case that agreed.
    largest_sizes: Vec<i64>,
    magnitudes: Vec<Magnitude>,
    /// Changes to a buffer that made a case too costly.
    costly_data: Vec<(usize, Change)>,
    /// The case that all others start from.
    base: Option<Visit>,
}

pub(crate) fn search_budget(oracle: &Oracle<'_>, depth: Depth) -> u64 {
    (oracle.original.limit / BUDGET_SHARE).max(LEAST_BUDGET)
        / if depth == Depth::Quick { QUICK_SHARE } else { 1 }
}

/// Whether a launch has no smaller sizes, and the search's budget would hold only a few cases at its own.
pub(crate) fn is_costly(oracle: &Oracle<'_>, seed: &Seed) -> bool {
    seed.instructions > search_budget(oracle, Depth::Full) / LEAST_CASES as u64
        && oracle.base(seed).recipe.is_none()
}

pub(crate) fn explore(
    judge: &Judge<'_>,
    candidate: &dyn CandidateBuild,
    depth: Depth,
    spares_costly_cases: bool,
    meter: &Meter<'_>,
) -> Result<Exploration, Stop> {
    let (oracle, mut found) = (&judge.oracle, Exploration::default());
    let budget = search_budget(oracle, depth);
    for seed in &oracle.seeds {
        let is_unchanged = boundaries::is_unchanged(judge, candidate, seed);
        // An unchanged kernel still needs one whole case.
        if is_unchanged && seed.instructions <= oracle.budget {
            continue;
        }
        found.is_changed |= !is_unchanged;
        let mut explorer = Explorer {
            judge,
            candidate,
            seed,
            grains: &oracle.base(seed).grains,
            found: &mut found,
            tried: HashSet::new(),
            depth,
            budget: budget / (oracle.seeds.len() as u64).min(3),
            spent: 0,
            meter,
            boundaries: Boundaries::default(),
            reached: Reached::default(),
            condition: None,
            zero_tests: Vec::new(),
            corpus: Vec::new(),
            notable_sizes: Vec::new(),
            agreed: Vec::new(),
            tolerated: Vec::new(),
            magnitudes: Vec::new(),
            costly_data: Vec::new(),
            largest_sizes: vec![1; seed.sizes.len()],
            base: None,
        };
        explorer.watch_recorded_launch()?;
        if let Some(base) = explorer.find_base()?.filter(|_| !is_unchanged) {
            if base.made.case.reference.is_whole
                && !(spares_costly_cases && is_costly(oracle, seed))
            {
                explorer.search(&base)?;
            } else if depth == Depth::Full {
                explorer.search_briefly(&base)?;
            }
        }
    }
    found.name_unreached_lines(judge, candidate);
    found.name_new_tests([oracle.original.build, candidate.build()]);
    Ok(found)
}

impl Explorer<'_> {
    /// Each stage may spend the budget up to its percentage.
    fn search(&mut self, base: &Visit) -> Result<(), Stop> {
        self.try_all(base, self.across_the_condition(base), 100)?;
        let choices = self.try_all(base, self.choices(base), 15)?;
        let mixed = self.visit(&self.all_changed(base, &choices), self.allowance(base))?;
        let mixed = mixed.or_else(|| {
            choices.iter().rfind(|it| it.made.recipe == self.all_changed(base, &choices)).cloned()
        });
        let fast_path = self
            .try_all(base, self.shapes(base), 22)?
            .into_iter()
            .filter(|it| self.is_round(it) && it.steps_beyond(base) > 0 && !it.made.is_short)
            .min_by_key(|it| (Reverse(it.steps_beyond(base)), it.cost));
        if let Some(path) = &fast_path {
            self.try_all(path, self.one_off(path), 100)?;
        }
        let sentinels =
            self.vary_data(base, 35)?.into_iter().filter(|it| it.is_new && self.has_sentinel(it));
        let sentinels: Vec<Visit> = sentinels.collect();
        self.grow_each_size(base, 65)?;
        self.try_all(base, self.at_boundaries(base), 75)?;
        self.try_further(base, self.at_grid_steps(base), 8)?;
        self.follow_recorded_sizes(base)?;
        if self.depth == Depth::Full {
            self.find_magnitudes(base)?;
            self.try_further(base, self.transposed_views(base), 5)?;
            self.try_further(
                base,
                [self.only_long_rows(base), self.tiles_of_zeros(base)].concat(),
                15,
            )?;
            self.try_further(base, self.size_ladder(base), 10)?;
        }
        self.try_further(base, [self.limits(base), self.faint_rows(base)].concat(), 10)?;
        let sizes = [self.fixed_sizes(base), self.all_at_their_limits(base)].concat();
        self.try_further(base, sizes, 5)?;
        self.try_further(base, [self.factored(base), self.other_quotients(base)].concat(), 5)?;
        self.try_further(base, self.far_small_sizes(base), 5)?;
        self.try_further(base, self.grown_together(base), 25)?;
        self.try_further(base, self.saturated_sums(base), 10)?;
        let opened: Vec<Visit> = choices.into_iter().filter(|it| it.is_new).collect();
        // A term that a flag skips may come back as 0 times infinity.
        let special = opened.iter().flat_map(|path| self.special_values(path));
        self.try_further(base, special.collect(), 10)?;
        self.follow_paths(
            mixed.into_iter().chain(fast_path).chain(opened).chain(sentinels).collect(),
        )?;
        self.try_further(base, self.spread_values(base), 12)?;
        self.try_near_misses(base, if self.depth == Depth::Full { 60 } else { 15 })?;
        let usual = self.usual_case(base)?;
        self.try_pairs(base, &usual, 40)?;
        self.try_draws(base, &usual, if self.depth == Depth::Full { 45 } else { 10 })?;
        if self.depth == Depth::Full {
            self.try_few_values(&usual, 20)?;
            self.fill_capacities(base, 40)?;
            self.follow_rare_paths(base, 25)?;
        }
        self.name_costly_data();
        self.found.name_fixed_alignments(self.seed);
        self.find_launch_limits()
    }

    /// The program's own size may take a path that the small ones do not, and which forgets to ask about another size.
    fn follow_recorded_sizes(&mut self, base: &Visit) -> Result<(), Stop> {
        for at in self.seed.extents() {
            let recipe = base.with_size(at, self.seed.sizes[at].recorded);
            // No allowance limits a case at the recorded sizes, and those have their own.
            if !self.seed.is_resized(&recipe.sizes) && self.seed.instructions > self.allowance(base)
            {
                continue;
            }
            let visit = self.visit(&recipe, self.allowance(base))?;
            if let Some(path) = visit.filter(|it| it.steps_beyond(base) > 0) {
                let nearby = [
                    self.one_off(&path),
                    self.longest_remainders(&path.made.recipe),
                    self.choices(&path),
                ];
                self.try_further(&path, nearby.concat(), 5)?;
            }
        }
        if 2 * self.seed.instructions < self.allowance(base) {
            let sizes = self.seed.sizes.iter().map(|size| size.recorded).collect();
            let recorded = Recipe { sizes, ..base.made.recipe.clone() };
            self.try_further(base, self.longest_remainders(&recorded), 5)?;
        }
        Ok(())
    }

    /// For a launch that cannot be made small, so that each case costs much.
    fn search_briefly(&mut self, base: &Visit) -> Result<(), Stop> {
        let mut values = self.values(base);
        values.truncate(LEAST_CASES / 2);
        self.try_all(base, [values, self.choices(base)].concat(), 100)?;
        self.find_launch_limits()
    }

    /// A flag, a null pointer, a float argument, round sizes or a sentinel opened each of `paths`, which gets the same again.
    /// They have a share of their own, whatever growth has cost.
    fn follow_paths(&mut self, mut paths: Vec<Visit>) -> Result<(), Stop> {
        if paths.is_empty() {
            return Ok(());
        }
        self.spent = self.spent.min(self.budget / 100 * 40);
        let mut next = 0;
        while let Some(path) = paths.get(next).cloned() {
            self.try_all(&path, self.enlarged(&path), 70)?;
            let choices = self.try_all(&path, self.choices(&path), 70)?;
            paths.extend(choices.into_iter().filter(|it| it.is_new));
            next += 1;
        }
        for (done, path) in paths.iter().enumerate() {
            let used = (100 * self.spent / self.budget).min(95);
            let share = (95 - used).div_ceil((paths.len() - done) as u64);
            self.vary_data(path, used + share.div_ceil(2))?;
            self.try_all(path, self.shapes(path), used + share)?;
        }
        Ok(())
    }

    /// Small sizes if the candidate's launch is known there, and else the recorded ones.
    fn find_base(&mut self) -> Result<Option<Visit>, Stop> {
        let small = self.judge.oracle.base(self.seed).recipe.clone();
        let small = small.map(|it| self.meeting_the_condition(it));
        let is_affordable =
            self.depth == Depth::Full || self.seed.inputs.bytes() <= LARGEST_QUICK_BYTES;
        for recipe in
            small.into_iter().chain(self.seed.ordinary_recipes().filter(|_| is_affordable))
        {
            self.base =
                self.visit(&recipe, self.budget)?.filter(|visit| visit.made.case.has_results());
            if self.base.is_some() {
                if !self.seed.is_resized(&recipe.sizes) && !self.seed.extents().is_empty() {
                    let mut one_less = recipe.with(Change::RecordedGrid);
                    self.seed.extents().into_iter().for_each(|at| one_less.sizes[at] -= 1);
                    self.visit(&one_less, self.judge.oracle.budget)?;
                }
                break;
            }
        }
        Ok(self.base.clone())
    }

    fn vary_data(&mut self, parent: &Visit, percent: u64) -> Result<Vec<Visit>, Stop> {
        let mut recipes =
            [self.values(parent), self.integer_shapes(parent), self.special_values(parent)]
                .concat();
        recipes.splice(
            recipes.len().min(LEAST_CASES)..recipes.len().min(LEAST_CASES),
            self.compared_values(parent),
        );
        let is_base = self.base.as_ref().is_some_and(|base| Arc::ptr_eq(&base.made, &parent.made));
        let mut visits = Vec::new();
        for recipe in
            recipes.iter().take(if is_base && self.depth == Depth::Full { LEAST_CASES } else { 0 })
        {
            visits.extend(self.visit(recipe, self.allowance(parent))?);
        }
        visits.extend(self.try_all(parent, recipes, percent)?);
        Ok(visits)
    }

    fn try_all(
        &mut self,
        parent: &Visit,
        recipes: Vec<Recipe>,
        percent: u64,
    ) -> Result<Vec<Visit>, Stop> {
        let mut visits = Vec::new();
        for recipe in &recipes {
            if self.has_budget(percent) {
                visits.extend(self.visit(recipe, self.allowance(parent))?);
            }
        }
        Ok(visits)
    }

    /// For `percent` of the budget, whatever was spent before.
    fn try_further(
        &mut self,
        parent: &Visit,
        recipes: Vec<Recipe>,
        percent: u64,
    ) -> Result<(), Stop> {
        self.try_all(parent, recipes, self.percent_after(percent)).map(drop)
    }

    /// How much of the budget will be spent once a stage has had `percent` of its own.
    fn percent_after(&self, percent: u64) -> u64 {
        100 * self.spent / self.budget + percent
    }

    fn has_budget(&self, percent: u64) -> bool {
        self.spent < self.budget / 100 * percent
    }

    /// The most that a change to `parent` may cost.
    fn allowance(&self, parent: &Visit) -> u64 {
        (2 * parent.made.cost).max(self.usual_allowance())
    }

    /// The most that a case may cost, whatever it was made from.
    fn usual_allowance(&self) -> u64 {
        self.budget / 40
    }

    /// What the candidate launches for a recipe, with no case made. The original's launch comes first.
    fn launches(&self, recipe: &Recipe) -> Option<(LaunchPlan, LaunchPlan)> {
        boundaries::launches(self.judge, self.candidate, self.seed, recipe)
    }
}
