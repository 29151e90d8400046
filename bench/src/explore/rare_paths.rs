//! Gives more cases to the ways through the candidate that few have taken. That a shortcut was right
//! once says little, so each case that took one is changed a little, again and again.

use rand::RngExt;
use rand::seq::IndexedRandom;
use warpsmith_emulator::Coverage;

use super::draws::Dice;
use super::{Agreed, Explorer, Visit};
use crate::judge::Stop;
use crate::oracle::{Recipe, Role, Values};

const WAYS: [u8; 3] = [Coverage::RAN, Coverage::HELD, Coverage::FAILED];
/// A way is rare until so many cases have taken it, or were aimed at it.
const ENOUGH_CASES: usize = 200;
const MOST_CASES: usize = 600;

impl Explorer<'_> {
    /// Spends up to `percent` of the budget, whatever was spent before.
    pub(super) fn follow_rare_paths(&mut self, base: &Visit, percent: u64) -> Result<(), Stop> {
        let (end, dice) = (self.percent_after(percent), &mut Dice::seeded(6));
        let mut counts = vec![[0; WAYS.len()]; base.coverage.steps.len()];
        let enough = ENOUGH_CASES.min(self.agreed.len() / 4);
        let mut counted = 0;
        for _ in 0..MOST_CASES {
            self.agreed[counted..].iter().for_each(|it| count_ways(&mut counts, it));
            counted = self.agreed.len();
            let rarest = rarest_way(&counts).filter(|&(step, way)| counts[step][way] < enough);
            let Some((step, way)) = rarest.filter(|_| self.has_budget(end)) else { break };
            let took_it = |it: &&Agreed| it.steps.get(step).is_some_and(|it| it & WAYS[way] != 0);
            let witnesses: Vec<&Agreed> = self.agreed.iter().filter(took_it).collect();
            let drawn = [0; 3].map(|_| witnesses.choose(&mut dice.0));
            let Some(&parent) = drawn.into_iter().flatten().min_by_key(|it| it.cost) else { break };
            // All that the parent alone reaches has had its turn, even if this case misses it.
            count_ways(&mut counts, parent);
            let most = (3 * parent.cost).max(self.allowance(base));
            let recipe = self.nearby(base, &parent.recipe, dice);
            if self.visit(&recipe, most)?.is_none() {
                self.spent += base.cost / 2;
            }
        }
        Ok(())
    }

    /// `parent` with other random data, and one more difference.
    pub(super) fn nearby(&self, base: &Visit, parent: &Recipe, dice: &mut Dice) -> Recipe {
        let mut recipe = Recipe { draw: dice.0.random(), ..parent.clone() };
        let buffer = self.stray_buffers(base).choose(&mut dice.0).copied();
        match dice.0.random_range(0..5) {
            0 | 1 if let Some(buffer) = buffer => recipe = self.with_strays(&recipe, buffer, dice),
            3 if dice.one_in(2) => {
                recipe.values = *Values::UNUSUAL.choose(&mut dice.0).unwrap_or(&parent.values)
            }
            2 => recipe.changes.extend(self.drawn_data(base, parent, dice).choose(&mut dice.0)),
            _ => self.nudge_sizes(&mut recipe, dice),
        }
        recipe
    }

    /// Their grains are those of the base case, and may not hold on this path.
    fn nudge_sizes(&self, recipe: &mut Recipe, dice: &mut Dice) {
        let keeps_grains = dice.one_in(2);
        for at in self.growable() {
            let step = match self.seed.sizes[at].role {
                Role::Extent => dice.0.random_range(-3..=3),
                _ if dice.one_in(6) => dice.0.random_range(-1..=1),
                _ => 0,
            };
            let value = recipe.sizes[at] + step;
            if (1..=self.largest_sizes[at]).contains(&value) {
                recipe.sizes[at] =
                    if keeps_grains { self.grains[at].round_up(value) } else { value };
            }
        }
    }
}

fn count_ways(counts: &mut Vec<[usize; WAYS.len()]>, case: &Agreed) {
    counts.resize(counts.len().max(case.steps.len()), [0; WAYS.len()]);
    for (counts, seen) in counts.iter_mut().zip(&case.steps) {
        for (count, way) in counts.iter_mut().zip(WAYS) {
            *count += usize::from(seen & way != 0);
        }
    }
}

/// Its step, and its place in [`WAYS`].
fn rarest_way(counts: &[[usize; WAYS.len()]]) -> Option<(usize, usize)> {
    let all = (0..counts.len()).flat_map(|step| (0..WAYS.len()).map(move |way| (step, way)));
    all.filter(|&(step, way)| counts[step][way] > 0).min_by_key(|&(step, way)| counts[step][way])
}
