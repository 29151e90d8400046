//! Tokens and money.

use std::ops::AddAssign;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use warpsmith_prompts::{Prompt, estimated_tokens};

use super::wire::Completion;

/// For a million tokens of prompt, and for a million of reply.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Price(f64, f64);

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
    pub(crate) fn of(prompt: &Prompt, completion: &Completion, price: Option<Price>) -> Self {
        let reply_bytes = completion.text.len() + completion.reasoning_bytes;
        let (prompt_tokens, completion_tokens) = match completion.usage {
            Some(counted) => (counted.prompt_tokens, counted.completion_tokens),
            None => (prompt.estimated_tokens(), estimated_tokens(reply_bytes)),
        };
        let priced = |Price(input, output)| {
            (input * prompt_tokens as f64 + output * completion_tokens as f64) / 1e6
        };
        Self {
            replies: 1,
            prompt_tokens,
            completion_tokens,
            tokens_estimated: completion.usage.is_none(),
            cost: price.map(priced).or(completion.usage.and_then(|counted| counted.cost)),
        }
    }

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

impl FromStr for Price {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |part: &str| part.trim().parse().ok().filter(|it| (0.0..1e9).contains(it));
        let price = text.split_once(',').and_then(|(a, b)| Some(Self(number(a)?, number(b)?)));
        price.ok_or("give the prices of a million prompt tokens and of a million reply tokens, as in 1.25,10")
    }
}
