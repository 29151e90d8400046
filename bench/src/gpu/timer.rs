//! Times two kernels in interleaved pairs until their ratio is known well enough.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::job::Version;
use crate::L2;

const FEWEST_PAIRS: usize = 6;
const ENOUGH_PAIRS: usize = 20;
const MOST_PAIRS: usize = 500;
/// The width of the ratio's interval that is good enough, as a share of the ratio.
const TARGET_WIDTH: f64 = 0.01;
/// Noise and warming up are small beside a launch this long.
const LONG_US: f64 = 50_000.0;
const TIME_LIMIT: Duration = Duration::from_millis(1000);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// Medians.
    pub(crate) original_us: f64,
    pub(crate) candidate_us: f64,
    /// A 95% confidence interval for the median of original over candidate.
    pub(crate) ratio_interval: [f64; 2],
    pub(crate) pairs: usize,
    pub(crate) l2: L2,
    /// Just after the last launch.
    pub(crate) clock_mhz: f64,
}

/// `time` runs one version once, and gives its microseconds. Both have run before.
pub(super) fn measure<E>(
    l2: L2,
    mut time: impl FnMut(Version) -> Result<f64, E>,
) -> Result<Timing, E> {
    let began = Instant::now();
    let mut pairs: Vec<[f64; 2]> = Vec::new();
    loop {
        // Each goes first in turn, so that drifting clocks favour neither.
        pairs.push(if pairs.len().is_multiple_of(2) {
            [time(0)?, time(1)?]
        } else {
            let candidate = time(1)?;
            [time(0)?, candidate]
        });
        let timing = summarize(&pairs, l2);
        if is_enough(&timing, began.elapsed()) {
            return Ok(timing);
        }
    }
}

/// One version's time, well enough to rank it: a median after a warm-up, unless the warm-up shows
/// it to be long and far behind `best_us`.
pub(super) fn glance<E>(best_us: f64, mut time: impl FnMut() -> Result<f64, E>) -> Result<f64, E> {
    let first_us = time()?;
    if first_us > LONG_US || first_us > (2.0 * best_us).max(1000.0) {
        return Ok(first_us);
    }
    let count = if first_us < 100.0 { 15 } else { 5 };
    let mut times = (0..count).map(|_| time()).collect::<Result<Vec<f64>, E>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[count / 2])
}

fn is_enough(timing: &Timing, elapsed: Duration) -> bool {
    let [low, high] = timing.ratio_interval;
    let is_precise = timing.pairs >= ENOUGH_PAIRS && high / low - 1.0 <= TARGET_WIDTH;
    is_precise
        || timing.pairs >= MOST_PAIRS
        || (timing.pairs >= FEWEST_PAIRS && elapsed >= TIME_LIMIT)
}

fn summarize(pairs: &[[f64; 2]], l2: L2) -> Timing {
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
        l2,
        clock_mhz: 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure_with(mut time: impl FnMut(Version, usize) -> f64) -> Timing {
        let mut calls = 0;
        measure::<()>(L2::Flushed, |version| {
            calls += 1;
            Ok(time(version, calls))
        })
        .unwrap()
    }

    #[test]
    fn a_steady_ratio_stops_early_and_ignores_a_spike() {
        let timing = measure_with(|version, call| {
            if call == 3 {
                900.0
            } else if version == 0 {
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
                pairs: ENOUGH_PAIRS,
                l2: L2::Flushed,
                clock_mhz: 0.0
            }
        );
    }

    #[test]
    fn a_glance_skips_the_warm_up_and_spares_a_slow_version() {
        let mut times = [900.0, 210.0, 200.0, 800.0, 190.0, 205.0, 5000.0].into_iter();
        assert_eq!(glance(300.0, || times.next().ok_or(())), Ok(205.0));
        assert_eq!(glance(300.0, || times.next().ok_or(())), Ok(5000.0));
    }

    #[test]
    fn a_drifting_clock_is_no_gain() {
        let [low, high] = measure_with(|_, call| 1000.0 / (call as f64 + 50.0)).ratio_interval;
        assert!(low < 1.0 && 1.0 < high);
    }
}
