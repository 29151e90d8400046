//! A chat endpoint with no model behind it, for trying and evaluating warpsmith offline.

mod answers;
mod builtin;
mod faults;
mod inbox;
mod responses;

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use warpsmith_prompts::{Prompt, estimated_tokens};
use warpsmith_session::{Completion, Counted};

use answers::Answer;
pub use answers::{Answers, CHANGED_PROMPT};
pub use faults::Fault;
pub use inbox::Inbox;
use responses::{error, events};

const MODEL: &str = "mock";
const CHUNK_CHARS: usize = 64;

pub struct MockServer {
    listener: TcpListener,
    state: Arc<Mock>,
}

struct Mock {
    answers: Mutex<Answers>,
    faults: Mutex<VecDeque<Fault>>,
}

impl MockServer {
    pub const MODEL: &str = MODEL;

    /// Listens on loopback only. Port 0 takes any free one. Each request gets the next of `faults`.
    pub fn bind(port: u16, answers: Answers, faults: Vec<Fault>) -> io::Result<Self> {
        let state = Arc::new(Mock { answers: answers.into(), faults: Mutex::new(faults.into()) });
        Ok(Self { listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, state })
    }

    /// What to give `--endpoint`.
    pub fn url(&self) -> io::Result<String> {
        Ok(format!("http://{}/v1", self.listener.local_addr()?))
    }

    /// Serves until the process ends.
    pub fn serve(self) -> io::Result<()> {
        let answers = self.state.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let listing = json!({"object": "list", "data": [{"id": answers.author().unwrap_or(MODEL), "object": "model"}]});
        drop(answers);
        let models = || async { Json(listing) };
        let routes = Router::new()
            .route("/v1/models", get(models))
            .route("/v1/chat/completions", post(complete))
            .with_state(self.state);
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
        })
    }
}

async fn complete(State(mock): State<Arc<Mock>>, Json(request): Json<Value>) -> Response {
    let Some(messages) = request["messages"].as_array() else {
        return error(StatusCode::BAD_REQUEST, "invalid_request", "send `messages`");
    };
    let text_of = |role: &str| {
        let own = messages.iter().filter(|message| message["role"] == role);
        own.filter_map(|message| message["content"].as_str()).collect()
    };
    let prompt = Prompt { system: text_of("system"), user: text_of("user") };
    let fault = mock.faults.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
    if let Some(response) = fault.and_then(Fault::response) {
        return response;
    }
    let prompt_tokens = prompt.estimated_tokens();
    let asked = prompt.clone();
    let answer = move || mock.answers.lock().unwrap_or_else(PoisonError::into_inner).next(&asked);
    let mut completion = match tokio::task::spawn_blocking(answer).await {
        Ok(Ok(Answer::Ready(completion))) => completion,
        Ok(Ok(Answer::Awaited(slot))) => match slot.ask(&prompt).await {
            Ok(text) => Completion { text, ..Completion::default() },
            Err(why) => {
                return error(
                    StatusCode::GONE,
                    "inbox",
                    &format!("cannot write the prompt: {why}"),
                );
            }
        },
        Ok(Err((code, why))) => return error(StatusCode::GONE, code, &why),
        Err(why) => return error(StatusCode::INTERNAL_SERVER_ERROR, "crashed", &why.to_string()),
    };
    let completion_tokens = estimated_tokens(completion.text.len() + completion.reasoning_bytes);
    completion.usage.get_or_insert(Counted { prompt_tokens, completion_tokens, cost: None });
    fault.into_iter().for_each(|fault| fault.alter(&mut completion));
    if request["stream"] == true {
        return events(chunks(&completion, request["stream_options"]["include_usage"] == true));
    }
    let message = json!({"role": "assistant", "content": completion.text});
    let choice =
        json!({"index": 0, "message": message, "finish_reason": finish_reason(&completion)});
    Json(envelope("chat.completion", json!([choice]), completion.usage)).into_response()
}

fn chunks(completion: &Completion, has_usage: bool) -> String {
    let event =
        |choices, usage| format!("data: {}\n\n", envelope("chat.completion.chunk", choices, usage));
    let delta = |delta: Value, end: Option<&str>| {
        event(json!([{"index": 0, "delta": delta, "finish_reason": end}]), None)
    };
    let mut body =
        ": the mock is thinking\n\n".to_owned() + &delta(json!({"role": "assistant"}), None);
    for part in completion.text.chars().collect::<Vec<_>>().chunks(CHUNK_CHARS) {
        body += &delta(json!({"content": String::from_iter(part)}), None);
    }
    body += &delta(json!({}), Some(finish_reason(completion)));
    if has_usage {
        body += &event(json!([]), completion.usage);
    }
    body + "data: [DONE]\n\n"
}

fn finish_reason(completion: &Completion) -> &str {
    completion.finish_reason.as_deref().unwrap_or("stop")
}

fn envelope(object: &str, choices: Value, usage: Option<Counted>) -> Value {
    let usage = usage.map(|Counted { prompt_tokens, completion_tokens, cost }| {
        let total_tokens = prompt_tokens.saturating_add(completion_tokens);
        json!({"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens, "total_tokens": total_tokens, "cost": cost})
    });
    json!({"id": MODEL, "object": object, "created": 0, "model": MODEL, "choices": choices, "usage": usage})
}
