//! How much faster a candidate is, where that figure comes from, and how sure it is.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{L2, Source};

/// A gain counts only if the low end of its interval is above this.
const LEAST_SURE_GAIN: f64 = 1.02;
/// The cost model cannot tell two candidates apart that are closer than this.
const LEAST_ESTIMATED_LEAD: f64 = 1.05;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Speedup {
    pub value: f64,
    pub source: Source,
    pub gpu: String,
    /// The card's own name, for a measurement.
    pub device: Option<String>,
    /// For a measurement, a 95% confidence interval. For an estimate, the range that holds nine in ten
    /// measured speedups of its kind; JSON has that apart, as `likely`.
    pub interval: Option<[f64; 2]>,
    /// Summed over the kernel's launches in the first run.
    pub original_us: f64,
    pub candidate_us: f64,
    /// For a measurement.
    pub l2: Option<L2>,
    /// What makes the figure less sure.
    pub warnings: Vec<String>,
}

/// In JSON, only a measurement has an `interval`.
#[derive(Serialize, Deserialize)]
struct Stored {
    value: f64,
    source: Source,
    gpu: String,
    device: Option<String>,
    interval: Option<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    likely: Option<[f64; 2]>,
    original_us: f64,
    candidate_us: f64,
    #[serde(default)]
    l2: Option<L2>,
    #[serde(default)]
    warnings: Vec<String>,
}

impl From<Stored> for Speedup {
    fn from(stored: Stored) -> Self {
        let Stored {
            value,
            source,
            gpu,
            device,
            interval,
            likely,
            original_us,
            candidate_us,
            l2,
            warnings,
        } = stored;
        Self {
            value,
            source,
            gpu,
            device,
            interval: interval.or(likely),
            original_us,
            candidate_us,
            l2,
            warnings,
        }
    }
}

impl From<Speedup> for Stored {
    fn from(speedup: Speedup) -> Self {
        let Speedup {
            value,
            source,
            gpu,
            device,
            interval,
            original_us,
            candidate_us,
            l2,
            warnings,
        } = speedup;
        let (interval, likely) =
            if source == Source::Measured { (interval, None) } else { (None, interval) };
        Self {
            value,
            source,
            gpu,
            device,
            interval,
            likely,
            original_us,
            candidate_us,
            l2,
            warnings,
        }
    }
}

impl Speedup {
    /// The speedup of several kernels' summed time. It is measured only if every part is.
    pub fn total<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        let sum = |time: &dyn Fn(&Self) -> f64| parts.clone().map(time).sum::<f64>();
        let (original_us, candidate_us) =
            (sum(&|part| part.original_us), sum(&|part| part.candidate_us));
        let bound = |end: usize| {
            original_us
                / sum(&|part| {
                    part.original_us / part.interval.map_or(part.value, |interval| interval[end])
                })
        };
        let model =
            parts.clone().find(|part| part.source == Source::Estimated).or(parts.clone().next())?;
        let interval = parts.clone().find_map(|part| part.interval).map(|_| [bound(0), bound(1)]);
        let is_alike = parts.clone().all(|part| part.l2 == model.l2);
        let mut warnings: Vec<String> =
            parts.clone().flat_map(|part| part.warnings.clone()).collect();
        warnings.sort();
        warnings.dedup();
        Some(Self {
            value: original_us / candidate_us,
            interval,
            original_us,
            candidate_us,
            l2: model.l2.map(|l2| if is_alike { l2 } else { L2::Mixed }),
            warnings,
            ..model.clone()
        })
    }

    /// Whether the gain over `other` times the original's speed is more than noise, or than what the cost model can tell apart.
    pub fn beats(&self, other: f64) -> bool {
        match (self.source, self.interval) {
            (Source::Measured, Some([low, _])) => low > LEAST_SURE_GAIN * other,
            _ => self.value > LEAST_ESTIMATED_LEAD * other,
        }
    }

    /// Whether the gain outweighs its error, so that a patch may be offered for it.
    #[doc(hidden)]
    pub fn is_sure(&self) -> bool {
        self.beats(1.0) && self.interval.is_none_or(|[low, _]| low > LEAST_SURE_GAIN)
    }

    /// The least gain that counts, in percent.
    #[doc(hidden)]
    pub fn least_gain_percent(&self) -> f64 {
        let least = match self.source {
            Source::Measured => LEAST_SURE_GAIN,
            Source::Estimated => LEAST_ESTIMATED_LEAD,
        };
        (100.0 * (least - 1.0)).round()
    }

    /// The figure without its source, as in "3.14×" or "about 170× (90 to 250)".
    #[doc(hidden)]
    pub fn figure(&self) -> String {
        let about = format!("about {}×", two_digits(self.value));
        match (self.source, self.interval.map(|ends| ends.map(two_digits))) {
            (Source::Measured, _) => format!("{:.2}×", self.value),
            (Source::Estimated, Some([low, high])) if low != high => {
                format!("{about} ({low} to {high})")
            }
            (Source::Estimated, _) => about,
        }
    }
}

impl fmt::Display for Speedup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source {
            Source::Measured => write!(
                f,
                "{} measured on {}",
                self.figure(),
                self.device.as_ref().unwrap_or(&self.gpu)
            ),
            Source::Estimated => write!(f, "{}, estimated for {}", self.figure(), self.gpu),
        }
    }
}

/// All that an estimate supports.
#[doc(hidden)]
pub fn two_digits(value: f64) -> String {
    let rounded: f64 = format!("{value:.1e}").parse().unwrap_or(value);
    let places = (1.0 - rounded.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{rounded:.places$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn speedup(source: Source, value: f64, interval: [f64; 2]) -> Speedup {
        let l2 = (source == Source::Measured).then_some(L2::Flushed);
        Speedup {
            value,
            source,
            gpu: "h100".into(),
            device: None,
            interval: Some(interval),
            original_us: value,
            candidate_us: 1.0,
            l2,
            warnings: Vec::new(),
        }
    }

    #[test]
    fn an_estimate_has_two_digits_and_its_range() {
        let said = |value, interval| speedup(Source::Estimated, value, interval).to_string();
        assert_eq!(said(175.59, [90.4, 251.0]), "about 180× (90 to 250), estimated for h100");
        assert_eq!(said(1.234, [0.996, 1.5]), "about 1.2× (1.0 to 1.5), estimated for h100");
        assert_eq!(said(1.0, [1.0, 1.0]), "about 1.0×, estimated for h100");
    }

    #[test]
    fn an_estimated_gain_must_outweigh_its_error() {
        assert!(!speedup(Source::Estimated, 1.2, [0.9, 1.6]).is_sure());
        assert!(speedup(Source::Estimated, 5.0, [3.0, 8.0]).is_sure());
    }

    #[test]
    fn json_has_an_interval_only_for_a_measurement() {
        for (source, key, other) in
            [(Source::Estimated, "likely", "interval"), (Source::Measured, "interval", "likely")]
        {
            let own = speedup(source, 2.0, [1.5, 2.5]);
            let json = serde_json::to_value(&own).unwrap();
            assert!(json[key][1] == 2.5 && json[other].is_null(), "{json}");
            assert_eq!(serde_json::from_value::<Speedup>(json).unwrap(), own);
        }
    }

    #[test]
    fn a_total_with_an_estimated_part_is_an_estimate() {
        let parts = [Source::Measured, Source::Estimated].map(|it| speedup(it, 2.0, [1.5, 2.5]));
        let total = Speedup::total(parts.iter()).unwrap();
        assert_eq!((total.source, total.l2), (Source::Estimated, None));
    }
}
