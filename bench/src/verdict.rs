//! What the judge says.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpsmith_emulator::{Fault, FaultKind, Location};

use crate::Estimate;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    /// Only a candidate that passes has one.
    pub speedup: Option<Speedup>,
    /// What was compared, and where.
    pub coverage: Vec<String>,
    /// The cost model's view of the candidate's costliest launch, also when the speedup is measured.
    pub estimate: Option<Estimate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub kind: ReasonKind,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    Mismatch,
    OutOfBounds,
    Misaligned,
    Race,
    Barrier,
    Uninitialized,
    Timeout,
    Compile,
    Launch,
    /// Nothing is known either way.
    Unsupported,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Speedup {
    pub value: f64,
    pub source: Source,
    pub gpu: String,
    /// The card's own name, for a measurement.
    pub device: Option<String>,
    /// A 95% confidence interval, for a measurement.
    pub interval: Option<[f64; 2]>,
    /// Summed over the kernel's launches in the first run.
    pub original_us: f64,
    pub candidate_us: f64,
    /// For a measurement.
    #[serde(default)]
    pub l2: Option<L2>,
    /// What makes the figure less sure.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// The cache's state at the start of each timed launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum L2 {
    Flushed,
    /// As in a loop of launches whose data stays in it.
    Warm,
    /// Flushed for some launches, and warm for others.
    Mixed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Measured,
    Estimated,
}

impl From<Reason> for Judgement {
    fn from(reason: Reason) -> Self {
        let verdict = if reason.kind == ReasonKind::Unsupported {
            Verdict::Inconclusive
        } else {
            Verdict::Fail
        };
        Self { verdict, reason: Some(reason), speedup: None, coverage: Vec::new(), estimate: None }
    }
}

impl Reason {
    pub fn new(kind: ReasonKind, message: impl Into<String>) -> Self {
        Self { kind, file: None, line: None, message: message.into() }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ReasonKind::Unsupported, message)
    }

    pub(crate) fn at(self, location: Option<&Location>) -> Self {
        Self { file: location.map(|l| l.file.clone()), line: location.map(|l| l.line), ..self }
    }

    pub(crate) fn in_case(self, label: &str) -> Self {
        Self { message: format!("{} ({label})", self.message.trim_end_matches('.')), ..self }
    }
}

impl From<&Fault> for Reason {
    fn from(fault: &Fault) -> Self {
        let kind = match fault.kind {
            FaultKind::OutOfBounds => ReasonKind::OutOfBounds,
            FaultKind::Misaligned => ReasonKind::Misaligned,
            FaultKind::Race => ReasonKind::Race,
            FaultKind::Barrier => ReasonKind::Barrier,
            FaultKind::Uninitialized => ReasonKind::Uninitialized,
            FaultKind::Timeout => ReasonKind::Timeout,
            FaultKind::Launch => ReasonKind::Launch,
        };
        Self::new(kind, &fault.message).at(fault.location.as_ref())
    }
}

impl fmt::Display for ReasonKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{} at line {line}: {}", self.kind, self.message),
            None => write!(f, "{}: {}", self.kind, self.message),
        }
    }
}

impl Speedup {
    /// The speedup of several kernels' summed time. All come from one target, so from one source.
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
        let first = parts.clone().next()?;
        let interval = parts.clone().find_map(|part| part.interval).map(|_| [bound(0), bound(1)]);
        let l2 =
            if parts.clone().all(|part| part.l2 == first.l2) { first.l2 } else { Some(L2::Mixed) };
        let mut warnings: Vec<String> =
            parts.clone().flat_map(|part| part.warnings.clone()).collect();
        warnings.sort();
        warnings.dedup();
        Some(Self {
            value: original_us / candidate_us,
            interval,
            original_us,
            candidate_us,
            l2,
            warnings,
            ..first.clone()
        })
    }

    /// Whether the gain over `other` times the original's speed is more than noise, or than the cost
    /// model can tell apart.
    pub fn beats(&self, other: f64) -> bool {
        match self.interval {
            Some([low, _]) => low > 1.02 * other,
            None => self.value > 1.05 * other,
        }
    }
}

impl fmt::Display for Speedup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source {
            Source::Measured => write!(
                f,
                "{:.2}× measured on {}",
                self.value,
                self.device.as_ref().unwrap_or(&self.gpu)
            ),
            Source::Estimated => write!(f, "{:.2}× estimated for {}", self.value, self.gpu),
        }
    }
}
