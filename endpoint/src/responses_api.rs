//! Reads the bodies of the Responses API, which some models have in place of chat completions.

use serde_json::Value;
use warpsmith_session::Completion;

use crate::wire::{Broken, counted, event_data};

pub(crate) fn whole(body: &str) -> Result<Completion, Broken> {
    completion(&serde_json::from_str(body).unwrap_or_default(), body)
}

/// The last event repeats the whole response.
pub(crate) async fn streamed(body: &str) -> Result<Completion, Broken> {
    for data in event_data(body).await?.iter().rev() {
        let event: Value = serde_json::from_str(data).unwrap_or_default();
        match event["type"].as_str() {
            Some("response.completed" | "response.incomplete" | "response.failed") => {
                return completion(&event["response"], &event["response"].to_string());
            }
            Some("error") => return Err(Broken::of(data)),
            _ => {}
        }
    }
    Err(Broken::of("the stream ended before the reply did"))
}

fn completion(response: &Value, body: &str) -> Result<Completion, Broken> {
    let output = response["output"].as_array().filter(|_| response["error"].is_null());
    let messages =
        output.ok_or_else(|| Broken::of(body))?.iter().filter(|it| it["type"] == "message");
    let parts = messages.filter_map(|message| message["content"].as_array()).flatten();
    let is_cut = response["status"] == "incomplete";
    Ok(Completion {
        text: parts.filter_map(|part| part["text"].as_str()).collect(),
        finish_reason: Some(if is_cut { "length" } else { "stop" }.to_owned()),
        usage: counted(&response["usage"], ["input_tokens", "output_tokens"]),
        reasoning_bytes: 0,
    })
}
