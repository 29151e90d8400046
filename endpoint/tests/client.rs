//! The client against a server that gives canned answers.

use std::time::Duration;

use serde_json::{Map, Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use warpsmith_endpoint::{Connection, Endpoint};
use warpsmith_error::EndpointError;
use warpsmith_prompts::Prompt;
use warpsmith_session::Completion;

const KEY: &str = "sk-0123456789abcdef";
const REPLY: &str = r#"{"choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}]}"#;

const CUT: &str = r#"{"choices": [{"message": {"content": "h"}, "finish_reason": "length"}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 2048}}"#;

/// Answers the listing and then each (status, body) in turn. Gives the result and the last request. After a
/// reply that is cut, it asks once more.
fn exchange(answers: &[(u16, &str)]) -> (Result<Completion, EndpointError>, String) {
    exchange_at("v1/", answers)
}

fn exchange_at(path: &str, answers: &[(u16, &str)]) -> (Result<Completion, EndpointError>, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/{path}", listener.local_addr().unwrap());
    std::thread::scope(|scope| {
        let server = scope.spawn(|| {
            let mut request = String::new();
            for (status, body) in [(200, r#"{"data": [{"id": "only"}]}"#)].iter().chain(answers) {
                let mut stream = BufReader::new(listener.accept().unwrap().0);
                request.clear();
                while stream.read_line(&mut request).unwrap() > 2 {}
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")).map_or(0, |n| n.parse().unwrap());
                stream.by_ref().take(length).read_to_string(&mut request).unwrap();
                write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nretry-after-ms: 1\r\ncontent-type: {}\r\ncontent-length: {}\r\n\r\n{body}", if body.starts_with("data:") { "text/event-stream" } else { "application/json" }, body.len()).unwrap();
            }
            request
        });
        let (key, reply_limit) = (Some(KEY.into()), Duration::from_secs(60));
        let endpoint = Endpoint::connect(Connection {
            url,
            model: None,
            key,
            fields: Map::new(),
            reply_limit,
        })
        .unwrap();
        let ask = || endpoint.complete(&Prompt { system: "s".into(), user: "u".into() });
        if answers[0].1 == CUT {
            ask().unwrap();
        }
        (ask(), server.join().unwrap())
    })
}

#[test]
fn retries_a_busy_server_and_sends_only_portable_fields() {
    let (result, request) = exchange(&[(429, ""), (503, ""), (200, REPLY)]);
    assert_eq!(result.unwrap().text, "hi");
    assert!(
        request.starts_with("POST /v1/chat/completions ")
            && request.contains(&format!("Bearer {KEY}"))
    );
    let body: Value = serde_json::from_str(request.split("\r\n\r\n").nth(1).unwrap()).unwrap();
    assert_eq!(
        body,
        json!({"model": "only", "stream": true, "stream_options": {"include_usage": true}, "messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}]})
    );
}

#[test]
fn gives_up_on_a_server_that_stays_busy() {
    let (result, _) = exchange(&[(503, "1"), (503, "2"), (503, "3"), (503, "4")]);
    assert!(result.unwrap_err().to_string().ends_with("Unavailable: 4"));
}

#[test]
fn azure_gets_its_own_header_and_keeps_its_version() {
    let (_, request) = exchange_at("openai/deployments/d?api-version=1", &[(200, REPLY)]);
    assert!(request.starts_with("POST /openai/deployments/d/chat/completions?api-version=1 "));
    assert!(request.contains(&format!("api-key: {KEY}")) && !request.contains("Bearer"));
}

#[test]
fn a_spent_quota_is_final() {
    let (result, _) =
        exchange(&[(429, r#"{"error": {"message": "pay", "code": "insufficient_quota"}}"#)]);
    assert_eq!(result.unwrap_err().to_string(), "the endpoint answered 429 Too Many Requests: pay");
}

#[test]
fn a_refused_key_is_not_repeated() {
    let (result, _) =
        exchange(&[(401, &format!(r#"{{"error": {{"message": "bad key {KEY}"}}}}"#))]);
    assert_eq!(
        result.unwrap_err().to_string(),
        "the endpoint refused the key (bad key [key]); set OPENAI_API_KEY"
    );
}

fn body_of(request: &str) -> Value {
    serde_json::from_str(request.split("\r\n\r\n").nth(1).unwrap()).unwrap()
}

#[test]
fn after_a_cut_reply_the_limit_is_raised_as_far_as_the_server_allows() {
    let renamed = (400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.");
    let (result, request) = exchange(&[(200, CUT), renamed, (400, "at most 8192"), (200, REPLY)]);
    assert_eq!(result.unwrap().text, "hi");
    let body = body_of(&request);
    assert!(body["max_completion_tokens"] == 8192 && body["max_tokens"].is_null(), "{body}");
}

#[test]
fn a_model_with_only_the_responses_api_is_asked_there() {
    let response = json!({"status": "completed", "error": null, "usage": {"input_tokens": 3, "output_tokens": 70},
        "output": [{"type": "reasoning", "content": [{"text": "hm"}]},
            {"type": "message", "content": [{"type": "output_text", "text": "hi"}]}]});
    let stream =
        format!("data: {}\n\n", json!({"type": "response.completed", "response": response}));
    let refusal =
        (404, "This model is only supported in v1/responses and not in v1/chat/completions.");
    for (result, request) in [
        exchange(&[refusal, (200, &stream)]),
        exchange_at("v1/responses", &[(200, &response.to_string())]),
    ] {
        let completion = result.unwrap();
        assert_eq!((&*completion.text, completion.usage.unwrap().completion_tokens), ("hi", 70));
        assert!(request.starts_with("POST /v1/responses "), "{request}");
        assert_eq!(
            body_of(&request),
            json!({"model": "only", "instructions": "s", "input": "u", "store": false, "stream": true})
        );
    }
}

#[test]
fn a_rate_limit_gets_more_tries_than_a_fault() {
    let (result, _) = exchange(&[[(429, ""); 6].as_slice(), &[(200, REPLY)]].concat());
    assert_eq!(result.unwrap().text, "hi");
}
