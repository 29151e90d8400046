//! What a model answered, and what that cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub text: String,
    pub finish_reason: Option<String>,
    /// What the server counted, if it said.
    #[serde(default)]
    pub usage: Option<Counted>,
    /// Reasoning is paid for, but not kept.
    #[serde(default)]
    pub reasoning_bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Counted {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// OpenRouter gives the price of each request.
    #[serde(default)]
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub replies: u64,
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// Whether any were guessed from the text's length, since the server gave no count.
    pub tokens_estimated: bool,
    /// By the user's price, or else as the server reports it.
    pub cost: Option<f64>,
}

impl Spending {
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, more: Self) {
        self.replies += more.replies;
        self.prompt_tokens = self.prompt_tokens.saturating_add(more.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(more.completion_tokens);
        self.tokens_estimated |= more.tokens_estimated;
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|a, b| a + b);
    }
}
