//! Searches the values of a proposal's `// tune:` lines, by climbing: each round tries what is one
//! change from the best so far, and all of the last round's gains together.

use std::collections::HashSet;

use warpsmith_error::Error;
use warpsmith_rewrite::{Tunable, with_constant};
use warpsmith_session::{Event, Journal};

use super::Limits;
use super::trial::{Trial, Trials, Variant};

/// A variant must gain this much to be preferred to the author's own constants.
const LEAST_GAIN: f64 = 1.01;
/// A variant whose estimate is this far behind a round's best gets no GPU time.
const WORTH_TIMING_SHARE: f64 = 0.4;
/// How many variants may fail their check before the untuned proposal stands.
const MOST_CHECKED: usize = 3;

type Constants = Vec<(String, i64)>;

impl Trials<'_> {
    /// The fastest variant of `first` that passes a quick check, and how many were compiled.
    pub(super) fn tune(
        &self,
        number: usize,
        first: Variant,
        (budget, limits): (usize, &Limits<'_>),
        journal: &Journal,
    ) -> Result<(Trial, usize), Error> {
        let (code, first_score) = (first.code.clone(), first.score());
        let untuned = self.check_quickly(first)?;
        let Some(proposed) =
            untuned.proposed.as_ref().filter(|_| untuned.judgement.reason.is_none())
        else {
            return Ok((untuned, 0));
        };
        let mut climb = Climb::new(code, &proposed.candidate.tunables, first_score);
        let (mut better, mut spent) = (Vec::new(), 0);
        loop {
            let drafts = climb.next_round(budget - spent);
            if drafts.is_empty() || limits.halt().is_some() {
                break;
            }
            spent += drafts.len();
            self.stage(&format!("tuning candidate {number}, with {} variants", drafts.len()));
            let mut variants = self.forecast(drafts)?;
            variants.sort_by(|a, b| b.score().total_cmp(&a.score()));
            let timed = variants
                .partition_point(|each| each.score() >= WORTH_TIMING_SHARE * variants[0].score());
            self.rank(&mut variants[..timed])?;
            for variant in &variants {
                let (speedup, reason) = (variant.speedup(), variant.forecast.as_ref().err());
                journal.write(Event::Variant {
                    number,
                    constants: variant.tuned.clone(),
                    speedup: speedup.cloned(),
                    reason: reason.cloned(),
                })?;
            }
            variants.truncate(timed);
            climb.learn(variants.iter().map(|variant| (&variant.tuned, variant.score())));
            better.extend(
                variants.into_iter().filter(|each| each.score() > LEAST_GAIN * first_score),
            );
        }
        better.sort_by(|a, b| b.score().total_cmp(&a.score()));
        for variant in better.into_iter().take(MOST_CHECKED) {
            let trial = self.check_quickly(variant)?;
            if trial.judgement.reason.is_none() {
                return Ok((trial, spent));
            }
        }
        Ok((untuned, spent))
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
        }
    }

    fn next_round(&mut self, most: usize) -> Vec<(String, Constants)> {
        let neighbours = self.changes.iter().map(|change| changed(&self.best.0, change));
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
        let tunables =
            ["A", "B", "C"].map(|name| Tunable { name: name.into(), values: vec![1, 2, 4, 8] });
        let values = |constants: &Constants| {
            ["A", "B", "C"].map(|name| {
                constants.iter().find(|(own, _)| own == name).map_or(1, |change| change.1)
            })
        };
        let mut climb = Climb::new("int A = 1, B = 1, C = 1;".into(), &tunables, score(1, 1, 1));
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
    fn gains_that_do_not_fit_together_are_climbed_around() {
        let (best, spent) =
            climb(|a, b, c| if a * b > 16 { 0.0 } else { (a * a * b * c) as f64 }, 64);
        assert_eq!(best, [8, 2, 8]);
        assert!(spent < 32);
    }
}
