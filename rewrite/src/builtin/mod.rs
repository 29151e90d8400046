//! Source transformations driven by the extractor's facts.

use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::{LaunchValues, Request};

/// The kernel to transform.
pub struct Subject<'a> {
    pub request: &'a Request,
    /// The facts at `launch`.
    pub facts: &'a KernelFacts,
    pub launch: &'a LaunchValues,
}

/// One rewritten kernel.
#[derive(Debug, Clone)]
pub struct Proposal {
    /// What was done, in a few words: "tile the k loop through shared memory".
    pub title: String,
    /// What a model would put in its fenced block: launch comments, constants, helpers, the kernel.
    pub code: String,
    /// What the rewrite takes for granted, in the user's names.
    pub assumptions: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Proposals {
    /// Simplest first. Each is a rewrite of the original and stands alone.
    pub proposals: Vec<Proposal>,
    /// For each transformation that does not apply, one sentence that says why.
    pub declined: Vec<String>,
}

pub fn propose(_subject: &Subject<'_>) -> Proposals {
    unimplemented!()
}
