//! The sizes at which a kernel may change its ways: what it compares with, its arrays, its block and
//! its grid. Each size is tried just below, at and just above them, and grown past them all.

use std::collections::BTreeSet;

use warpsmith_emulator::{Coverage, Source};

use super::{Explorer, Visit};
use crate::CandidateBuild;
use crate::Depth;
use crate::case::{Build, Call};
use crate::judge::{Judge, Stop};
use crate::oracle::{Change, Grain, Recipe, Role, Seed, Shape, Values};
use crate::plan::LaunchPlan;

/// Past the 1,024 threads of a block, and the fixed arrays that go with them.
const PAST_ANY_BLOCK: i64 = 2085;
/// Past the usual block of 256.
const PAST_A_USUAL_BLOCK: i64 = 301;
/// Past what 16 bits count.
const LEAST_GROWN_SIZE: i64 = 70_001;
const LARGEST_BOUNDARY: f64 = 16_777_216.0;
/// Launches are worked out, though never run, up to this size.
pub(super) const LARGEST_SIZE: i64 = 1 << 30;
/// Larger integers are seeds, masks and identities.
const LARGEST_COUNT: u64 = 1 << 40;
const GROWTH: i64 = 6;
/// Past what 16 bits count in each of a few blocks.
const FARTHEST_GROWN_SIZE: i64 = 2_100_001;
const MOST_BISECTIONS: usize = 6;
/// Beyond a boundary this large, the other sizes are made tiny.
const LARGEST_CHEAP_BOUNDARY: i64 = 64;

#[derive(Default)]
pub(super) struct Boundaries {
    values: BTreeSet<i64>,
    block_widths: BTreeSet<i64>,
}

impl Boundaries {
    pub(super) fn learn(&mut self, coverage: &Coverage) {
        for comparison in coverage.comparisons.iter().filter(|it| !it.is_float) {
            for (source, [least, most]) in comparison.sources.iter().zip(comparison.ranges) {
                if *source == Source::Literal
                    && least == most
                    && (3.0..LARGEST_BOUNDARY).contains(&least)
                {
                    // nvcc turns `i < 8` into `i > 7` as it likes.
                    let is_one_less = (least as u64 + 1).is_multiple_of(4);
                    self.values.insert(least as i64 + i64::from(is_one_less));
                }
            }
        }
    }

    pub(super) fn learn_shapes(&mut self, build: &Build, plan: &LaunchPlan) {
        plan.calls().for_each(|call| self.learn_shape(build, call));
    }

    fn learn_shape(&mut self, build: &Build, call: &Call) {
        let arrays = build
            .kernel(&call.symbol)
            .map(|kernel| build.module.array_bytes(kernel))
            .unwrap_or_default();
        let block = call.launch.block;
        self.block_widths.insert(block[0].into());
        let sizes = arrays
            .into_iter()
            .map(|bytes| bytes / 4)
            .chain(block)
            .chain([32, block.iter().product()]);
        self.values.extend(sizes.map(i64::from).filter(|&size| size > 2));
    }

    /// How far apart one thread's elements may lie: a block's width, or a warp's.
    pub(super) fn thread_gaps(&self) -> impl Iterator<Item = i64> {
        self.block_widths.iter().copied().filter(|&width| width > 1 && width != 32).chain([32])
    }

    /// Ascending.
    pub(super) fn values(&self) -> impl Iterator<Item = i64> {
        self.values.iter().copied()
    }
}

/// The original's launch for a recipe and the candidate's, with no case made.
pub(super) fn launches(
    judge: &Judge<'_>,
    candidate: &dyn CandidateBuild,
    seed: &Seed,
    recipe: &Recipe,
) -> Option<(LaunchPlan, LaunchPlan)> {
    let sized = seed.sized_calls(recipe).into_iter().next().filter(|it| seed.admits(&it.sizes))?;
    let original = judge.oracle.original.plan(sized.origin, &sized.call)?;
    let candidate = original.replaced_by(candidate, sized.origin, &sized.variation).ok()??;
    Some((original, candidate))
}

/// Whether the candidate is the original's code, and is launched alike at any size.
pub(super) fn is_unchanged(judge: &Judge<'_>, candidate: &dyn CandidateBuild, seed: &Seed) -> bool {
    let describe = |build: &Build, plan: &LaunchPlan| {
        let describe = |call: &Call| {
            let fingerprint = build.kernel(&call.symbol).ok().map(|kernel| kernel.fingerprint);
            (call.launch.clone(), call.fills.clone(), fingerprint)
        };
        (Vec::from_iter(plan.calls().map(describe)), plan.is_fallback)
    };
    let is_same = |(original, planned): (LaunchPlan, LaunchPlan)| {
        describe(judge.oracle.original.build, &original) == describe(candidate.build(), &planned)
    };
    let recorded = seed.recorded(Values::Signed, false);
    let resized = (0..seed.sizes.len()).flat_map(|at| {
        [1, 37, PAST_ANY_BLOCK, LARGEST_SIZE / 4].map(|value| {
            let mut recipe = recorded.clone();
            recipe.sizes[at] = value;
            recipe
        })
    });
    launches(judge, candidate, seed, &recorded).is_some_and(is_same)
        && resized.filter_map(|it| launches(judge, candidate, seed, &it)).all(is_same)
}

impl<'a> Explorer<'a> {
    /// The sizes that count something.
    pub(super) fn growable(&self) -> Vec<usize> {
        let is_growable = |&at: &usize| {
            self.seed.sizes[at].is_binding
                && self.seed.sizes[at].recorded.unsigned_abs() < LARGEST_COUNT
                && matches!(self.seed.sizes[at].role, Role::Extent | Role::Small)
        };
        (0..self.seed.sizes.len()).filter(is_growable).collect()
    }

    /// `parent` with its extents as small as the original can work with.
    pub(super) fn lean(&self, parent: &Visit) -> Recipe {
        let lean = [5, 19].map(|cap| {
            self.seed.shrunk(&parent.made.recipe, &self.seed.extents(), cap, self.grains)
        });
        lean.into_iter()
            .map(|it| self.meeting_the_condition(it))
            .find(|it| self.judge.oracle.sound(self.seed, it).is_some())
            .unwrap_or(parent.made.recipe.clone())
    }

    /// Sets a size in the first way that the original can work with, at a moderate value.
    pub(super) fn setter(&self, from: Recipe, at: usize) -> impl Fn(i64) -> Recipe + use<'a> {
        let (seed, grains) = (self.seed, self.grains);
        let probe = if self.seed.sizes[at].role == Role::Small { 19 } else { 77 };
        let way = ways_to_set((seed, grains), &from, at, probe)
            .iter()
            .position(|it| self.judge.oracle.sound(self.seed, it).is_some());
        move |value| ways_to_set((seed, grains), &from, at, value)[way.unwrap_or(0)].clone()
    }

    pub(super) fn at_boundaries(&self, parent: &Visit) -> Vec<Recipe> {
        let (lean, mut by_boundary) = (self.lean(parent), Vec::new());
        for at in self.growable() {
            let (near, far) =
                (self.setter(parent.made.recipe.clone(), at), self.setter(lean.clone(), at));
            let largest =
                if self.seed.sizes[at].role == Role::Small { PAST_ANY_BLOCK / 2 } else { i64::MAX };
            for boundary in self.boundaries.values().filter(|&it| it < largest) {
                let set: &dyn Fn(i64) -> Recipe =
                    if boundary <= LARGEST_CHEAP_BOUNDARY { &near } else { &far };
                by_boundary.extend(
                    [(0, boundary + 1), (1, boundary), (2, boundary - 1)]
                        .map(|(turn, value)| ((turn / 2, boundary), set(value))),
                );
            }
        }
        by_boundary.sort_by_key(|(order, _)| *order);
        by_boundary.into_iter().map(|(_, recipe)| recipe).collect()
    }

    /// Each size in turn past a block's threads.
    pub(super) fn enlarged(&self, parent: &Visit) -> Vec<Recipe> {
        let lean = self.lean(parent);
        self.seed
            .extents()
            .into_iter()
            .map(|at| self.setter(lean.clone(), at)(PAST_ANY_BLOCK))
            .collect()
    }

    pub(super) fn grow_each_size(&mut self, base: &Visit, percent: u64) -> Result<(), Stop> {
        let (lean, mut sizes) = (self.lean(base), self.growable());
        // What the small ones leave goes to the extents.
        sizes.sort_by_key(|&at| self.seed.sizes[at].role == Role::Extent);
        for (done, &at) in sizes.iter().enumerate() {
            let share =
                (self.budget / 100 * percent).saturating_sub(self.spent).max(self.budget / 10)
                    / (sizes.len() - done) as u64;
            let from =
                if self.seed.sizes[at].role == Role::Small { &base.made.recipe } else { &lean };
            self.grow(from, at, share)?;
        }
        Ok(())
    }

    /// The values to grow a size through, ascending, and the one past where a grid stops growing.
    fn growth_steps(&self, at: usize, set: &dyn Fn(i64) -> Recipe) -> (Vec<i64>, Option<i64>) {
        let size = &self.seed.sizes[at];
        let past = |value: i64| 2 * value + 37;
        let first = if size.role == Role::Small {
            2 * size.recorded.max(0) + 13
        } else {
            PAST_A_USUAL_BLOCK
        };
        let saturation = self.saturation(set).filter(|_| size.role == Role::Extent);
        // Only a count can outgrow its counter.
        let counts = self.seed.counters.global_atomic_requests > 0 && size.role == Role::Extent;
        let least = if counts { FARTHEST_GROWN_SIZE } else { LEAST_GROWN_SIZE };
        let goal = past(self.boundaries.values().last().unwrap_or(0).max(size.recorded)).max(least);
        let next = |&value: &i64| {
            Some(if value < PAST_A_USUAL_BLOCK {
                PAST_A_USUAL_BLOCK
            } else {
                (value * GROWTH + 1).max(PAST_ANY_BLOCK)
            })
        };
        let mut steps: Vec<i64> =
            std::iter::successors(Some(first), next).take_while(|&it| it < goal).collect();
        steps.extend(
            saturation.into_iter().chain([past(size.recorded), goal]).filter(|&it| it > first),
        );
        steps.sort_unstable();
        (steps, saturation)
    }

    fn grow(&mut self, from: &Recipe, at: usize, share: u64) -> Result<(), Stop> {
        let set = self.setter(from.clone(), at);
        let (steps, saturation) = self.growth_steps(at, &set);
        let usual = share.max(self.usual_allowance());
        let (mut last, mut refused): (Option<(i64, Visit)>, _) = (None, None);
        for value in steps {
            // A grid that stops growing leaves the rest to a loop, which is worth more than the usual share.
            let most = if Some(value) == saturation { self.budget } else { usual };
            let expected = last
                .as_ref()
                .map_or(0.0, |(size, visit)| visit.cost as f64 * value as f64 / *size as f64);
            if expected > most as f64 {
                continue;
            }
            match self.visit(&self.rounded_for_the_condition(set(value), at), most)? {
                Some(visit) => {
                    if (PAST_ANY_BLOCK..2 * PAST_ANY_BLOCK).contains(&value) {
                        self.vary_long_data(&visit, share / 2)?;
                        self.notable_sizes.push(visit.clone());
                    }
                    if self.depth == Depth::Full {
                        self.try_corners(at, last.as_ref().map(|(_, it)| it), &visit)?;
                    }
                    if Some(value) == saturation && self.depth == Depth::Full {
                        // What one turn of the loop leaves behind may matter only if the next has far other values.
                        let far_apart =
                            self.values(&visit).into_iter().find(|it| it.values == Values::Large);
                        if let Some(recipe) = far_apart {
                            self.visit(&recipe, most / 4)?;
                        }
                    }
                    (last, refused) = (Some((value, visit)), None);
                }
                None if refused.is_some() => break,
                None => refused = Some(value),
            }
        }
        if let Some((_, largest)) = last.as_ref().filter(|(value, _)| *value >= LEAST_GROWN_SIZE) {
            let recipes = self.integer_shapes(largest).into_iter();
            let may_overflow = |it: &Recipe| {
                matches!(
                    it.changes.last(),
                    Some(Change::Integers {
                        shape: Shape::AllEqual | Shape::AnyValue | Shape::Strided { .. },
                        ..
                    })
                )
            };
            let (strided, others): (Vec<Recipe>, Vec<Recipe>) =
                recipes.filter(may_overflow).partition(|it| {
                    matches!(
                        it.changes.last(),
                        Some(Change::Integers { shape: Shape::Strided { .. }, .. })
                    )
                });
            others
                .into_iter()
                .take(3)
                .chain(strided.into_iter().take(2))
                .chain(self.long_runs(largest).into_iter().take(2))
                .chain(self.at_own_thresholds(largest).into_iter().take(4))
                .chain(self.uniform_data(largest).into_iter().take(1))
                .try_for_each(|recipe| self.visit(&recipe, 2 * largest.made.cost).map(drop))?;
        }
        // The original has a limit of its own, and the candidate's may be lower.
        let (Some(mut refused), mut accepted) =
            (refused, last.map_or(from.sizes[at], |(value, _)| value))
        else {
            return Ok(());
        };
        for _ in 0..MOST_BISECTIONS {
            let value = accepted.midpoint(refused);
            if value <= accepted
                || self.judge.oracle.made(self.seed, &set(value), usual / 4).is_err()
            {
                refused = value;
            } else {
                accepted = value;
            }
        }
        self.visit(&set(accepted), usual).map(drop)
    }

    /// Long rows hide a partial maximum, and a tie or a run that falls across warps.
    fn vary_long_data(&mut self, parent: &Visit, share: u64) -> Result<(), Stop> {
        let values = self
            .values(parent)
            .into_iter()
            .filter(|it| [Values::Tied, Values::Spiked].contains(&it.values));
        let recipes: Vec<Recipe> = values
            .chain(self.at_own_thresholds(parent))
            .chain(self.slow_decay(parent))
            .chain(self.one_buffer_with(parent, Values::NearOne))
            .chain(self.integer_shapes(parent))
            .take((share / parent.cost) as usize)
            .collect();
        recipes.iter().try_for_each(|recipe| self.visit(recipe, 2 * parent.made.cost).map(drop))?;
        let recipes = self.one_threads_values(parent);
        recipes.iter().try_for_each(|recipe| self.visit(recipe, self.budget / 20).map(drop))
    }

    /// A size well past where either kernel's grid stops growing with it, if one does.
    fn saturation(&self, set: &dyn Fn(i64) -> Recipe) -> Option<i64> {
        let sizes = std::iter::successors(Some(64), |size| Some(2 * size))
            .take_while(|&size| size <= LARGEST_SIZE);
        let launches: Vec<(i64, [LaunchPlan; 2])> =
            sizes.filter_map(|size| Some((size, self.launches(&set(size))?.into()))).collect();
        let (_, largest) = launches.last()?;
        let stop = |version: usize| {
            let launch = &largest[version].first().launch;
            let first = launches
                .iter()
                .position(|(_, plans)| plans[version].first().launch.grid == launch.grid)?;
            let threads: i64 = launch
                .grid
                .iter()
                .chain(&launch.block)
                .fold(1, |all, &size| all.saturating_mul(size.into()));
            // A grid that never grew may still give each thread several elements.
            (first + 1 < launches.len()).then(|| {
                if first == 0 {
                    threads.saturating_mul(4).min(LARGEST_SIZE)
                } else {
                    launches[first].0
                }
            })
        };
        [0, 1].into_iter().filter_map(stop).max().map(|size| size + size / 16 + 37)
    }
}

/// The ways to give one size a value: alone, with those that were equal to it, and with those
/// that were larger too, since one may bound another.
fn ways_to_set(
    (seed, grains): (&Seed, &[Grain]),
    from: &Recipe,
    at: usize,
    value: i64,
) -> [Recipe; 3] {
    let (sizes, extents) = (&seed.sizes, seed.extents());
    let is_along: [&dyn Fn(usize) -> bool; 3] =
        [&|_| false, &|other| sizes[other].recorded == sizes[at].recorded, &|other| {
            sizes[other].recorded >= sizes[at].recorded
        }];
    is_along.map(|is_along| {
        let mut recipe = from.clone();
        recipe.sizes[at] = grains[at].round_up(value);
        for &other in extents.iter().filter(|&&other| other != at && is_along(other)) {
            let margin = if sizes[other].recorded > sizes[at].recorded { value / 8 + 2 } else { 0 };
            recipe.sizes[other] =
                grains[other].round_up(recipe.sizes[at] + margin).max(from.sizes[other]);
        }
        recipe
    })
}
