//! Tokens and money.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use warpsmith_prompts::{Prompt, estimated_tokens};
use warpsmith_session::{Completion, Spending};

/// For a million tokens of prompt, and for a million of reply.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Price(f64, f64);

/// What one reply cost.
pub fn spending(prompt: &Prompt, completion: &Completion, price: Option<Price>) -> Spending {
    let reply_bytes = completion.text.len() + completion.reasoning_bytes;
    let (prompt_tokens, completion_tokens) = match completion.usage {
        Some(counted) => (counted.prompt_tokens, counted.completion_tokens),
        None => (prompt.estimated_tokens(), estimated_tokens(reply_bytes)),
    };
    let priced = |Price(input, output)| {
        (input * prompt_tokens as f64 + output * completion_tokens as f64) / 1e6
    };
    Spending {
        replies: 1,
        prompt_tokens,
        completion_tokens,
        tokens_estimated: completion.usage.is_none(),
        cost: price.map(priced).or(completion.usage.and_then(|counted| counted.cost)),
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
