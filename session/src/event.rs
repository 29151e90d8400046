//! The lines of `journal.jsonl`. Every writer and reader goes through these types.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use warpsmith_bench::{Reason, Rules, Speedup};
use warpsmith_prompts::Prompt;

use crate::attempt::Attempt;
use crate::replies::Completion;
use crate::summary::Outcome;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Start(Box<Start>),
    Prompt {
        number: usize,
        prompt: Prompt,
    },
    Reply {
        number: usize,
        #[serde(flatten)]
        completion: Completion,
    },
    /// Compiled, and estimated or timed, but not checked.
    Variant {
        number: usize,
        constants: Vec<(String, i64)>,
        speedup: Option<Speedup>,
        reason: Option<Reason>,
    },
    Candidate(Box<Attempt>),
    Confirmation {
        number: usize,
        failure: Option<String>,
    },
    End {
        outcome: Outcome,
        best: Option<usize>,
        speedup: Option<Speedup>,
        assumptions: Vec<String>,
        stop_reason: String,
    },
    /// In the place of `End`: an error ended the session.
    Failed {
        error: String,
    },
    /// Of a later version.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    pub version: String,
    pub file: PathBuf,
    pub kernel: String,
    pub gpu: String,
    pub runs: Vec<Vec<String>>,
    /// What `--assume` gave.
    #[serde(default)]
    pub assume: Vec<String>,
    pub model: Option<String>,
    #[serde(default)]
    pub settings: Settings,
}

/// What else it takes to judge a session's candidates again.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Where the command ran.
    pub folder: PathBuf,
    #[serde(flatten)]
    pub flags: warpsmith_workload::Flags,
    pub budget: Option<u64>,
    pub rules: Rules,
    pub all_kernels: bool,
    /// The SHA-256 of each file that the program is made of.
    pub digests: BTreeMap<PathBuf, String>,
}
