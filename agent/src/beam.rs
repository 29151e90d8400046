//! The right candidates for one kernel that are faster than the original.

use crate::trial::{Standard, Trial, sort_fastest_first};

/// A candidate this far behind the best is not worth tuning, nor building on.
const HOPELESS_SHARE: f64 = 0.5;
const WIDTH: usize = 3;

#[derive(Default)]
pub(crate) struct Beam {
    best: Option<Trial>,
    /// The fastest first.
    runners_up: Vec<Trial>,
}

impl Beam {
    /// Drops it unless it is right and faster than the original.
    pub(crate) fn keep(&mut self, trial: Trial) {
        if trial.is_best_so_far {
            self.runners_up.extend(self.best.replace(trial));
        } else if trial.beats(1.0) {
            self.runners_up.push(trial);
        }
        sort_fastest_first(&mut self.runners_up);
    }

    /// The few that are worth building on, the best first.
    pub(crate) fn leaders(&self) -> Vec<&Trial> {
        let best = self.standard();
        let all = self.best.iter().chain(&self.runners_up);
        all.filter(|trial| is_hopeful(trial, best.as_ref())).take(WIDTH).collect()
    }

    pub(crate) fn standard(&self) -> Option<Standard> {
        self.best.as_ref().map(Trial::standard)
    }

    /// The best, then the fastest.
    pub(crate) fn into_finalists(self) -> Vec<Trial> {
        self.best.into_iter().chain(self.runners_up).collect()
    }
}

pub(crate) fn is_hopeful(trial: &Trial, best: Option<&Standard>) -> bool {
    trial.speedup() >= HOPELESS_SHARE * trial.speedup_to_match(best)
}
