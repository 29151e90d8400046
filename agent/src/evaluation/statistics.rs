//! One arm's figures over a suite.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use warpsmith_session::Spending;

use super::run::{Arm, Run};

const RESAMPLES: usize = 2000;

#[derive(Debug, Clone, Serialize)]
pub struct ArmResult {
    pub arm: Arm,
    pub runs: usize,
    /// The share of runs with a right candidate.
    pub right: f64,
    /// The shares of runs that are faster than 1×, 2× and 5×.
    pub faster: [f64; 3],
    pub geometric_mean: f64,
    /// 95%, from resampling kernels; `None` for a single one.
    pub interval: Option<[f64; 2]>,
    /// The geometric mean after each candidate of the budget.
    pub curve: Vec<f64>,
    pub spent: Spending,
    pub seconds: f64,
}

impl ArmResult {
    /// `all` are sorted by file, and some are of this arm.
    pub(super) fn of(arm: Arm, all: &[Run]) -> Self {
        let runs: Vec<&Run> = all.iter().filter(|run| run.arm == arm).collect();
        let mean = |runs: &[&Run], of: &dyn Fn(&Run) -> f64| {
            runs.iter().map(|run| of(run)).sum::<f64>() / runs.len() as f64
        };
        // Repeats of one kernel are not independent, so the interval is over kernels.
        let kernels = runs.chunk_by(|a, b| a.file == b.file);
        let logs: Vec<f64> = kernels.map(|own| mean(own, &|run| run.speedup.ln())).collect();
        let mut spent = Spending::default();
        runs.iter().for_each(|run| spent += run.spent);
        Self {
            arm,
            runs: runs.len(),
            right: mean(&runs, &|run| (run.right_candidates > 0).into()),
            faster: [1.0, 2.0, 5.0].map(|least| mean(&runs, &|run| (run.speedup > least).into())),
            geometric_mean: mean(&runs, &|run| run.speedup.ln()).exp(),
            interval: (logs.len() > 1).then(|| interval_of_mean(&logs).map(f64::exp)),
            curve: (0..runs[0].curve.len())
                .map(|at| mean(&runs, &|run| run.curve[at].ln()).exp())
                .collect(),
            spent,
            seconds: runs.iter().map(|run| run.seconds).sum(),
        }
    }
}

/// A seeded percentile bootstrap.
fn interval_of_mean(values: &[f64]) -> [f64; 2] {
    let mut random = SmallRng::seed_from_u64(1);
    let mut mean = || {
        values.iter().map(|_| values[random.random_range(0..values.len())]).sum::<f64>()
            / values.len() as f64
    };
    let mut means: Vec<f64> = (0..RESAMPLES).map(|_| mean()).collect();
    means.sort_by(f64::total_cmp);
    [means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_is_about_two_standard_errors_each_way() {
        let [low, high] = super::interval_of_mean(&[-1.0, 1.0].repeat(50));
        assert!((low + 0.196).abs() < 0.03 && (high - 0.196).abs() < 0.03, "{low} {high}");
    }
}
