//! Reads the bodies that OpenAI-compatible servers send.

use serde_json::Value;

const MAX_ERROR_CHARS: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Completion {
    pub(crate) text: String,
    pub(crate) finish_reason: Option<String>,
}

pub(super) fn completion(body: &Value) -> Option<Completion> {
    let choice = body.get("choices")?.get(0)?;
    let text = match &choice.get("message")?["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        // Null when all of the reply went to reasoning.
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    Some(Completion { text, finish_reason: choice["finish_reason"].as_str().map(str::to_owned) })
}

/// The server's own words for what went wrong, or the start of its body.
pub(super) fn error_message(body: &str) -> String {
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
    use super::*;
    use serde_json::json;

    #[test]
    fn content_may_be_text_parts_or_null() {
        let text = |content: Value| {
            completion(&json!({"choices": [{"message": {"content": content}}]})).unwrap().text
        };
        assert_eq!(
            [text(json!("a")), text(json!([{"text": "a"}, {"text": "b"}])), text(Value::Null)],
            ["a", "ab", ""]
        );
        assert_eq!(completion(&json!({"choices": []})), None);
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
}
