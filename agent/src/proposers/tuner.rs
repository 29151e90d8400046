//! Searches the values of a proposal's `// tune:` lines, by climbing: each round tries what is one
//! change from the best so far, and all of the last round's gains together.

use std::collections::HashSet;

use warpsmith_error::Error;
use warpsmith_rewrite::{Tunable, with_constant};
use warpsmith_session::Author;

use super::proposer::{Proposer, SoFar, Turn};
use crate::judge::LEAST_GAIN;
use crate::limits::Stop;
use crate::trial::{Constants, Proposal, Trial};

pub(crate) struct Tuner {
    untuned: Proposal,
    climb: Climb,
    budget: usize,
    spent: usize,
}

impl Tuner {
    /// It proposes at most `budget` variants of `trial`.
    pub(crate) fn new(trial: &Trial, budget: usize) -> Self {
        let tunables = trial.compiled.as_ref().map_or(&[][..], |it| &it.candidate.tunables);
        let mut climb = Climb::new(trial.proposal.code.clone(), tunables, trial.speedup());
        // A rewrite's constants are all sizes, and a model's may choose among methods.
        climb.takes_small_steps = trial.proposal.author == Author::Builtin;
        Self { untuned: trial.proposal.clone(), climb, budget, spent: 0 }
    }

    pub(crate) fn spent(&self) -> usize {
        self.spent
    }
}

impl Proposer for Tuner {
    fn propose(&mut self, so_far: &SoFar<'_>) -> Result<Turn, Error> {
        if let Some(stop) = so_far.limits.halt() {
            return Ok(Turn::Stop(stop));
        }
        let round = self.climb.next_round(self.budget - self.spent);
        if round.is_empty() {
            return Ok(Turn::Stop(Stop::Exhausted("no variant is left to try")));
        }
        self.spent += round.len();
        let proposal = |(code, tuned)| Proposal { code, tuned, ..self.untuned.clone() };
        Ok(Turn::Try(round.into_iter().map(proposal).collect()))
    }

    fn learn(&mut self, variants: &[Trial]) {
        self.climb.learn(variants.iter().map(|it| (&it.proposal.tuned, it.speedup())));
    }
}

struct Climb {
    code: String,
    /// Every single change, the first values of all constants before their second.
    changes: Constants,
    best: (Constants, f64),
    /// The best's constants with the last round's other gains.
    combined: Constants,
    seen: HashSet<String>,
    /// Whether a constant moves only to the next value up or down.
    takes_small_steps: bool,
}

impl Climb {
    fn new(code: String, tunables: &[Tunable], score: f64) -> Self {
        let mut changes: Vec<_> = tunables
            .iter()
            .flat_map(|tunable| {
                tunable
                    .values
                    .iter()
                    .enumerate()
                    .map(|(place, &value)| (place, (tunable.name.clone(), value)))
            })
            .collect();
        changes.sort_by_key(|(place, _)| *place);
        Self {
            changes: changes.into_iter().map(|(_, change)| change).collect(),
            best: (Vec::new(), score),
            combined: Vec::new(),
            seen: HashSet::from([code.clone()]),
            code,
            takes_small_steps: false,
        }
    }

    /// Whether no other value of the constant lies between this one and the best's.
    fn is_small_step(&self, (name, value): &(String, i64)) -> bool {
        let values = || self.changes.iter().filter(|(own, _)| own == name).map(|(_, it)| *it);
        let tuned = self.best.0.iter().find(|(own, _)| own == name).map(|(_, it)| *it);
        let written = || values().find(|&it| with_constant(&self.code, name, it).is_none());
        tuned.or_else(written).is_none_or(|now| {
            values().all(|other| other <= now.min(*value) || other >= now.max(*value))
        })
    }

    fn next_round(&mut self, most: usize) -> Vec<(String, Constants)> {
        let steps =
            self.changes.iter().filter(|it| !self.takes_small_steps || self.is_small_step(it));
        let neighbours = Vec::from_iter(steps.map(|change| changed(&self.best.0, change)));
        let draft = |mut constants: Constants| {
            let mut code = self.code.clone();
            constants.retain(|(name, value)| {
                with_constant(&code, name, *value).map(|new| code = new).is_some()
            });
            self.seen.insert(code.clone()).then_some((code, constants))
        };
        std::iter::once(self.combined.clone())
            .chain(neighbours)
            .filter_map(draft)
            .take(most)
            .collect()
    }

    fn learn<'a>(&mut self, scored: impl Iterator<Item = (&'a Constants, f64)>) {
        let mut gains: Vec<_> =
            scored.filter(|(_, score)| *score > LEAST_GAIN * self.best.1).collect();
        gains.sort_by(|a, b| a.1.total_cmp(&b.1));
        let changes = gains
            .iter()
            .flat_map(|(constants, _)| *constants)
            .filter(|change| !self.best.0.contains(change));
        self.combined =
            changes.fold(self.best.0.clone(), |constants, change| changed(&constants, change));
        if let Some((constants, score)) = gains.pop() {
            self.best = (constants.clone(), score);
        }
    }
}

fn changed(constants: &Constants, change: &(String, i64)) -> Constants {
    constants.iter().filter(|(name, _)| *name != change.0).chain([change]).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The best constants that a climb finds, and how many variants it tries.
    fn climb(score: fn(i64, i64, i64) -> f64, budget: usize) -> (Vec<i64>, usize) {
        climb_in_steps(score, budget, false)
    }

    fn climb_in_steps(
        score: fn(i64, i64, i64) -> f64,
        budget: usize,
        are_small: bool,
    ) -> (Vec<i64>, usize) {
        let tunables =
            ["A", "B", "C"].map(|name| Tunable { name: name.into(), values: vec![1, 2, 4, 8] });
        let values = |constants: &Constants| {
            ["A", "B", "C"].map(|name| {
                constants.iter().find(|(own, _)| own == name).map_or(1, |change| change.1)
            })
        };
        let mut climb = Climb::new("int A = 1, B = 1, C = 1;".into(), &tunables, score(1, 1, 1));
        climb.takes_small_steps = are_small;
        let mut spent = 0;
        while let drafts @ [_, ..] = &climb.next_round(budget - spent)[..] {
            spent += drafts.len();
            climb.learn(drafts.iter().map(|(_, constants)| {
                let [a, b, c] = values(constants);
                (constants, score(a, b, c))
            }));
        }
        (values(&climb.best.0).to_vec(), spent)
    }

    #[test]
    fn separate_gains_are_joined_at_once() {
        assert_eq!(climb(|a, b, c| (a + b + c % 8) as f64, 10), (vec![8, 8, 4], 10));
    }

    #[test]
    fn small_steps_stop_at_a_loss_and_follow_a_gain() {
        assert_eq!(
            climb_in_steps(|a, b, c| 1.0 / (a * b * c) as f64, 64, true),
            (vec![1, 1, 1], 3)
        );
        assert_eq!(climb_in_steps(|a, b, c| a as f64 / (b * c) as f64, 64, true).0, [8, 1, 1]);
    }

    #[test]
    fn gains_that_do_not_fit_together_are_climbed_around() {
        let (best, spent) =
            climb(|a, b, c| if a * b > 16 { 0.0 } else { (a * a * b * c) as f64 }, 64);
        assert_eq!(best, [8, 2, 8]);
        assert!(spent < 32);
    }
}
