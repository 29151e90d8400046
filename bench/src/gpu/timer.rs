//! Times two kernels in interleaved pairs until their ratio is known well enough.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Side;

const FEWEST_PAIRS: usize = 6;
const ENOUGH_PAIRS: usize = 20;
const MOST_PAIRS: usize = 500;
/// The width of the ratio's interval that is good enough, as a share of the ratio.
const TARGET_WIDTH: f64 = 0.01;
const TIME_LIMIT: Duration = Duration::from_millis(1000);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// Medians.
    pub(crate) original_us: f64,
    pub(crate) candidate_us: f64,
    /// A 95% confidence interval for the median of original over candidate.
    pub(crate) ratio_interval: [f64; 2],
    pub(crate) pairs: usize,
}

/// `time` runs one side once, from restored inputs and a flushed L2, and gives its microseconds.
pub(super) fn measure<E>(mut time: impl FnMut(Side) -> Result<f64, E>) -> Result<Timing, E> {
    let began = Instant::now();
    let mut pairs: Vec<[f64; 2]> = Vec::new();
    loop {
        // Each goes first in turn, so that drifting clocks favour neither.
        pairs.push(if pairs.len().is_multiple_of(2) {
            [time(Side::Original)?, time(Side::Candidate)?]
        } else {
            let candidate = time(Side::Candidate)?;
            [time(Side::Original)?, candidate]
        });
        let timing = summarize(&pairs);
        if is_enough(&timing, began.elapsed()) {
            return Ok(timing);
        }
    }
}

fn is_enough(timing: &Timing, elapsed: Duration) -> bool {
    let [low, high] = timing.ratio_interval;
    let is_precise = timing.pairs >= ENOUGH_PAIRS && high / low - 1.0 <= TARGET_WIDTH;
    is_precise
        || timing.pairs >= MOST_PAIRS
        || (timing.pairs >= FEWEST_PAIRS && elapsed >= TIME_LIMIT)
}

fn summarize(pairs: &[[f64; 2]]) -> Timing {
    let sorted = |value: fn(&[f64; 2]) -> f64| {
        let mut values: Vec<f64> = pairs.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let (count, ratios) = (pairs.len(), sorted(|pair| pair[0] / pair[1]));
    // The ranks that hold the median with 95% confidence, whatever the distribution.
    let rank = ((count as f64 - 1.96 * (count as f64).sqrt()) / 2.0 - 0.5).max(0.0) as usize;
    Timing {
        original_us: sorted(|pair| pair[0])[count / 2],
        candidate_us: sorted(|pair| pair[1])[count / 2],
        ratio_interval: [ratios[rank], ratios[count - 1 - rank]],
        pairs: count,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure_with(mut time: impl FnMut(Side, usize) -> f64) -> Timing {
        let mut calls = 0;
        measure::<()>(|side| {
            calls += 1;
            Ok(time(side, calls))
        })
        .unwrap()
    }

    #[test]
    fn a_steady_ratio_stops_early_and_ignores_a_spike() {
        let timing = measure_with(|side, call| {
            if call == 3 {
                900.0
            } else if side == Side::Original {
                30.0
            } else {
                10.0
            }
        });
        assert_eq!(
            timing,
            Timing {
                original_us: 30.0,
                candidate_us: 10.0,
                ratio_interval: [3.0, 3.0],
                pairs: ENOUGH_PAIRS
            }
        );
    }

    #[test]
    fn a_drifting_clock_is_no_gain() {
        let [low, high] = measure_with(|_, call| 1000.0 / (call as f64 + 50.0)).ratio_interval;
        assert!(low < 1.0 && 1.0 < high);
    }
}
