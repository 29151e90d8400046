//! Tries every two settings together, since a fault may need both and show no new coverage on the way:
//! a negative scale and widely spread values, or a sentinel in one buffer and a negative in another.

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::settings::Setting;
use super::{Explorer, Visit};
use crate::judge::Stop;
use crate::oracle::{Change, Recipe, Values};

/// With more, one setting too often hides what another would show.
const MOST_SETTINGS: usize = 6;
const MOST_CASES: usize = 400;
/// The extents of most cases here, at which the data still has room for its pattern.
const USUAL_EXTENT: i64 = 45;
/// Each pair is tried in this many cases, since the other settings may spoil one.
const TRIES: u8 = 2;

/// Each table has an entry for every two settings.
struct Pairs {
    may_meet: Vec<Vec<bool>>,
    tries_left: Vec<Vec<u8>>,
}

impl Explorer<'_> {
    /// Spends up to `percent` of the budget, whatever was spent before.
    pub(super) fn try_pairs(
        &mut self,
        base: &Visit,
        usual: &Visit,
        percent: u64,
    ) -> Result<(), Stop> {
        let end = self.percent_after(percent);
        self.try_further(usual, self.single_settings(usual), percent / 3)?;

        let settings = self.settings(base, usual);
        let row = |(a, _): &(Setting, u64)| {
            Vec::from_iter(settings.iter().map(|(b, _)| !self.clash(a, b)))
        };
        let mut pairs = Pairs::new(settings.iter().map(row).collect());
        let mut random = SmallRng::seed_from_u64(3);
        for _ in 0..MOST_CASES {
            // A costly setting joins a case less often, so that it takes no more of the budget than another.
            let mut offered: Vec<usize> = (0..settings.len())
                .filter(|&at| random.random_range(0..settings[at].1.max(1)) < usual.cost)
                .collect();
            offered.shuffle(&mut random);
            let chosen = pairs.choose(&offered);
            if !self.has_budget(end) || pairs.is_done() {
                break;
            }
            let start = usual.made.recipe.clone();
            let recipe = chosen.iter().fold(start, |it, &at| self.applied(it, &settings[at].0));
            let most = chosen.iter().map(|&at| 2 * settings[at].1).fold(0, u64::max);
            self.visit(&recipe, most.max(self.allowance(base)))?;
            let hiding = chosen.iter().find(|&&at| self.hides_the_rest(&settings[at].0));
            pairs.note(&chosen, hiding.copied());
        }
        Ok(())
    }

    /// A case with results that costs little.
    pub(super) fn usual_case(&mut self, base: &Visit) -> Result<Visit, Stop> {
        let extents = self.seed.extents();
        if extents.len() < 2 {
            return Ok(base.clone());
        }
        let recipe = self.seed.shrunk(&base.made.recipe, &extents, USUAL_EXTENT, self.grains);
        let visit = self.visit(&self.meeting_the_condition(recipe), self.allowance(base))?;
        let is_usable = |it: &Visit| it.made.case.has_results() && !it.made.is_short;
        Ok(visit.filter(is_usable).unwrap_or_else(|| base.clone()))
    }

    /// Those that the search has not needed so far. The ones that the original takes can then be paired.
    fn single_settings(&self, usual: &Visit) -> Vec<Recipe> {
        let mut recipes = self.each_scalar(usual);
        recipes.extend(self.coincidences(usual));
        if self.float_inputs(usual).len() > 1 {
            // Values near 100 cancel against any other kind.
            let kinds = Values::UNUSUAL.into_iter().filter(|&it| it != Values::Offset);
            recipes.extend(kinds.flat_map(|values| self.one_buffer_with(usual, values)));
        }
        recipes
    }

    /// A buffer of zeros may make all results zero, and a single element has no pattern.
    fn hides_the_rest(&self, setting: &Setting) -> bool {
        match setting {
            Setting::Change(Change::Beyond { value, .. }) => value.get() == 0.0,
            Setting::Extents(sizes) => self.seed.extents().into_iter().any(|at| sizes[at] < 3),
            _ => false,
        }
    }
}

impl Pairs {
    fn new(may_meet: Vec<Vec<bool>>) -> Self {
        let tries = |row: &Vec<bool>| row.iter().map(|&it| TRIES * u8::from(it)).collect();
        Self { tries_left: may_meet.iter().map(tries).collect(), may_meet }
    }

    /// Settings from `offered` for one case: one of a pair that was tried least, and then each that adds most.
    fn choose(&self, offered: &[usize]) -> Vec<usize> {
        let most_left = |&a: &usize| offered.iter().map(|&b| self.tries_left[a][b]).max();
        let mut chosen = Vec::from_iter(offered.iter().copied().max_by_key(most_left));
        while chosen.len() < MOST_SETTINGS {
            let gain = |&at: &usize| -> u8 {
                chosen.iter().map(|&other| self.tries_left[at][other].pow(2)).sum()
            };
            let fits = |&at: &usize| chosen.iter().all(|&other| self.may_meet[at][other]);
            match offered.iter().copied().filter(fits).max_by_key(gain) {
                Some(best) if gain(&best) > 0 => chosen.push(best),
                _ => break,
            }
        }
        chosen
    }

    /// With a setting that is `hiding` the rest, only its own pairs were tried.
    fn note(&mut self, chosen: &[usize], hiding: Option<usize>) {
        for &a in chosen {
            for &b in chosen.iter().filter(|&&b| hiding.is_none_or(|it| it == a || it == b)) {
                self.tries_left[a][b] = self.tries_left[a][b].saturating_sub(1);
            }
        }
    }

    fn is_done(&self) -> bool {
        self.tries_left.iter().flatten().all(|&tries| tries == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_six_subjects_with_ten_settings_meets_twice_in_the_cases_allowed() {
        let may_meet = |a: usize, b: usize| a / 10 != b / 10;
        let row = |a| (0..60).map(|b| may_meet(a, b)).collect();
        let mut pairs = Pairs::new((0..60).map(row).collect());
        let (mut offered, mut random) = (Vec::from_iter(0..60), SmallRng::seed_from_u64(1));
        for _ in 0..MOST_CASES {
            offered.shuffle(&mut random);
            let chosen = pairs.choose(&offered);
            assert!(chosen.iter().all(|&a| chosen.iter().all(|&b| a == b || may_meet(a, b))));
            pairs.note(&chosen, None);
        }
        assert!(pairs.is_done());
    }
}
