//! What to send to one server. Requests start with only what every server takes, and change as its answers show.

use serde_json::{Map, Value, json};
use warpsmith_prompts::Prompt;

const LIMIT_FIELDS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
const LEAST_RAISED_LIMIT: u64 = 16_384;
/// How OpenAI and gateways say that a model has only the Responses API.
const NO_CHAT_MARKS: [&str; 3] = ["v1/responses", "not a chat model", "unsupported_api_for_model"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) uses_responses: bool,
    refuses_streams: bool,
    /// The output tokens to ask for, once the server's default has cut a reply.
    output_limit: Option<u64>,
    /// The length of that reply.
    cut_at: u64,
    /// OpenAI's reasoning models take only `max_completion_tokens`, and Ollama only `max_tokens`.
    refuses_max_tokens: bool,
}

impl Dialect {
    pub(crate) fn of_path(path: &str) -> Self {
        Self {
            uses_responses: path.trim_end_matches('/').ends_with("/responses"),
            ..Self::default()
        }
    }

    pub(crate) fn route(self) -> &'static str {
        if self.uses_responses { "responses" } else { "chat/completions" }
    }

    /// The user's `fields` have the last word.
    pub(crate) fn body(self, model: &str, prompt: &Prompt, fields: &Map<String, Value>) -> Value {
        let Prompt { system, user } = prompt;
        let mut body = match self.uses_responses {
            true => json!({"model": model, "instructions": system, "input": user, "store": false}),
            false => json!({"model": model, "messages": [
                {"role": "system", "content": system}, {"role": "user", "content": user}]}),
        };
        if !self.refuses_streams && fields.get("stream") != Some(&false.into()) {
            body["stream"] = true.into();
            if !self.uses_responses {
                body["stream_options"] = json!({"include_usage": true});
            }
        }
        if let Some(limit) = self.output_limit {
            let field = if self.uses_responses { 2 } else { usize::from(self.refuses_max_tokens) };
            body[LIMIT_FIELDS[field]] = limit.into();
        }
        for (name, value) in fields {
            body[name] = value.clone();
        }
        body
    }

    /// After a reply that was cut off at `tokens`.
    pub(crate) fn with_room_beyond(self, tokens: u64, fields: &Map<String, Value>) -> Self {
        let is_users = LIMIT_FIELDS.iter().any(|field| fields.contains_key(*field));
        if is_users || tokens <= self.cut_at {
            return self;
        }
        let limit = tokens.saturating_mul(4).max(LEAST_RAISED_LIMIT);
        Self { output_limit: Some(limit), cut_at: tokens, ..self }
    }

    /// Another way to ask, if the server's refusal suggests one. Each leads closer to the end.
    pub(crate) fn after_refusal(self, status: u16, body: &str) -> Option<Self> {
        let body = body.to_lowercase();
        let says = |marks: &[&str]| marks.iter().any(|mark| body.contains(mark));
        match (status, self.output_limit) {
            (400 | 404, _) if !self.uses_responses && says(&NO_CHAT_MARKS) => {
                Some(Self { uses_responses: true, ..self })
            }
            (400 | 422, _)
                if !self.refuses_streams && body.replace("upstream", "").contains("stream") =>
            {
                Some(Self { refuses_streams: true, ..self })
            }
            (400 | 422, Some(_))
                if !self.refuses_max_tokens && says(&["max_completion_tokens"]) =>
            {
                Some(Self { refuses_max_tokens: true, ..self })
            }
            (400 | 422, Some(limit)) => {
                Some(Self { output_limit: Some(limit / 2).filter(|&it| it > self.cut_at), ..self })
            }
            _ => None,
        }
    }
}
