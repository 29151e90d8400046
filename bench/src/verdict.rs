//! What the judge says.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpsmith_emulator::{Fault, FaultKind, Location};

use crate::{Estimate, Speedup};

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
    /// The message for a launch that no candidate can pass.
    #[doc(hidden)]
    pub const TOO_LARGE: &str = "the launch is too large to emulate whole, and sampled blocks show no fault; add a small `--run`, or raise `--budget`";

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
