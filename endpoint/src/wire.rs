//! Reads the chat completions and the errors that OpenAI-compatible servers send, whole or streamed.

use std::convert::Infallible;

use futures_util::{TryStreamExt, future, stream};
use serde_json::Value;
use sse_stream::SseByteStream;
use warpsmith_session::{Completion, Counted};

const MAX_ERROR_CHARS: usize = 400;
/// OpenAI's code, llama.cpp's type, and the words of vLLM, OpenRouter and Anthropic.
const OVERFLOW_MARKS: [&str; 6] = [
    "max_tokens must be at least 1",
    "context_length_exceeded",
    "exceed_context_size",
    "context length",
    "context window",
    "prompt is too long",
];

/// What to do about a request that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Remedy {
    TryAgain,
    Shorten,
    MendKey,
    GiveUp,
}

/// A body that is no completion: the status that it names, if any, and its text.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Broken {
    pub(crate) status: Option<u16>,
    pub(crate) body: String,
}

impl Broken {
    pub(crate) fn of(body: &str) -> Self {
        Self { status: None, body: body.to_owned() }
    }
}

pub(crate) fn whole(body: &str) -> Result<Completion, Broken> {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let mut completion = Completion::default();
    absorb(&mut completion, &json, "message")?;
    let has_message = json["choices"][0]["message"].is_object();
    has_message.then_some(completion).ok_or_else(|| Broken::of(body))
}

pub(crate) async fn streamed(body: &str) -> Result<Completion, Broken> {
    // Older llama.cpp sends an error as a field of its own, which the standard would ignore.
    if let Some(error) = body.lines().find_map(|line| line.strip_prefix("error:")) {
        return Err(Broken::of(error.trim()));
    }
    let events = event_data(body).await?;
    // Some servers leave no blank line between chunks, and none breaks a chunk into lines.
    let chunks = events.iter().flat_map(|data| data.lines()).map(str::trim);
    let mut completion = Completion::default();
    for data in chunks.filter(|data| !data.is_empty()).take_while(|&data| data != "[DONE]") {
        let chunk = serde_json::from_str(data).map_err(|_| Broken::of(data))?;
        absorb(&mut completion, &chunk, "delta")?;
    }
    let has_ended = completion.finish_reason.is_some();
    has_ended
        .then_some(completion)
        .ok_or_else(|| Broken::of("the stream ended before the reply did"))
}

/// The data of each server-sent event. The last need not end in a blank line.
pub(crate) async fn event_data(body: &str) -> Result<Vec<String>, Broken> {
    let parts = [body.as_bytes(), b"\n\n"].map(Ok::<_, Infallible>);
    let events = SseByteStream::new(stream::iter(parts));
    let data = events.try_filter_map(|event| future::ok(event.data)).try_collect().await;
    data.map_err(|error| Broken::of(&error.to_string()))
}

/// Some services leave reasoning out of the reply's count, though it is paid for. The total has it.
pub(crate) fn counted(usage: &Value, [prompt, reply]: [&str; 2]) -> Option<Counted> {
    let prompt_tokens = usage[prompt].as_u64()?;
    let beyond_prompt =
        usage["total_tokens"].as_u64().map(|total| total.saturating_sub(prompt_tokens));
    let completion_tokens = usage[reply].as_u64().max(beyond_prompt)?;
    Some(Counted { prompt_tokens, completion_tokens, cost: usage["cost"].as_f64() })
}

/// `part` is the choice's field that holds text.
fn absorb(completion: &mut Completion, json: &Value, part: &str) -> Result<(), Broken> {
    let choice = &json["choices"][0];
    let error = [&json["error"], &choice["error"]].into_iter().find(|error| !error.is_null());
    if error.is_some() || choice["finish_reason"] == "error" {
        let code = error.and_then(|error| error["code"].as_u64());
        let body = serde_json::json!({"error": error}).to_string();
        return Err(Broken { status: code.and_then(|code| code.try_into().ok()), body });
    }
    let message = &choice[part];
    match &message["content"] {
        Value::Array(parts) => {
            completion.text.extend(parts.iter().filter_map(|it| it["text"].as_str()))
        }
        content => completion.text += content.as_str().unwrap_or_default(),
    }
    let reasoning = ["reasoning", "reasoning_content"].map(|name| message[name].as_str());
    completion.reasoning_bytes += reasoning.into_iter().flatten().next().map_or(0, str::len);
    if let Some(reason) = choice["finish_reason"].as_str().filter(|it| !it.is_empty()) {
        completion.finish_reason = Some(reason.to_owned());
    }
    completion.usage =
        counted(&json["usage"], ["prompt_tokens", "completion_tokens"]).or(completion.usage);
    Ok(())
}

pub(crate) fn remedy(status: Option<u16>, body: &str) -> Remedy {
    let body = body.to_lowercase();
    match status {
        Some(401 | 403) => Remedy::MendKey,
        _ if body.contains("insufficient_quota") => Remedy::GiveUp,
        _ if OVERFLOW_MARKS.iter().any(|mark| body.contains(mark)) => Remedy::Shorten,
        Some(413) => Remedy::Shorten,
        None | Some(408 | 409 | 429 | 500..) => Remedy::TryAgain,
        _ => Remedy::GiveUp,
    }
}

/// The server's own words for what went wrong, or the start of its body.
pub(crate) fn error_message(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    // Gemini wraps its error in an array, and Ollama gives a bare string.
    let json = json.get(0).unwrap_or(&json);
    let message = [&json["error"]["message"], &json["error"], &json["message"]]
        .into_iter()
        .find_map(Value::as_str);
    message
        .unwrap_or(body)
        .trim()
        .chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .take(MAX_ERROR_CHARS)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn streamed(body: &str) -> Result<Completion, Broken> {
        futures_util::FutureExt::now_or_never(super::streamed(body)).unwrap()
    }

    #[test]
    fn content_may_be_text_parts_or_null() {
        let text = |content: Value| {
            whole(&json!({"choices": [{"message": {"content": content}}]}).to_string())
                .unwrap()
                .text
        };
        assert_eq!(
            [text(json!("a")), text(json!([{"text": "a"}, {"text": "b"}])), text(Value::Null)],
            ["a", "ab", ""]
        );
        assert!(whole(r#"{"choices": []}"#).is_err());
    }

    #[test]
    fn reasoning_that_only_the_total_has_is_counted() {
        let body = json!({"choices": [{"message": {}}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 915}});
        assert_eq!(whole(&body.to_string()).unwrap().usage.unwrap().completion_tokens, 905);
    }

    #[test]
    fn errors_come_in_several_shapes() {
        for body in [
            r#"{"error": {"message": "no", "code": 4}}"#,
            r#"[{"error": {"message": "no"}}]"#,
            r#"{"error": "no"}"#,
            "no\n",
        ] {
            assert_eq!(error_message(body), "no");
        }
    }

    #[test]
    fn an_error_inside_a_stream_keeps_its_status() {
        let broken =
            streamed("data: {\"error\": {\"code\": 402, \"message\": \"pay\"}}\n\n").unwrap_err();
        assert_eq!(remedy(broken.status, &broken.body), Remedy::GiveUp);
    }

    #[test]
    fn streams_that_bend_the_standard_are_read() {
        let chunk = r#"data: {"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}"#;
        assert_eq!(streamed(&format!("{chunk}\n{chunk}\ndata: [DONE]")).unwrap().text, "aa");
        let broken = streamed("error: {\"message\": \"context window\"}\n\n").unwrap_err();
        assert_eq!(remedy(broken.status, &broken.body), Remedy::Shorten);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_stream_gives_its_text_only_if_it_ends(parts in prop::collection::vec("[a-z:é\n ]{0,9}", 0..9), cut in 0.0..1.0) {
            let chunk = |text: &String| {
                let delta = json!({"choices": [{"delta": {"content": text}}]});
                format!(": waiting\r\n\r\ndata: {{\"choices\": []}}\n\ndata:{delta}\r\n\r\n")
            };
            let body = parts.iter().map(chunk).collect::<String>() + r#"data: {"choices": [{"finish_reason": "stop"}]}"#;
            prop_assert_eq!(streamed(&body).unwrap().text, parts.concat());
            let end = body.floor_char_boundary((cut * body.len() as f64) as usize);
            prop_assert!(streamed(&body[..end]).is_err());
        }
    }
}
