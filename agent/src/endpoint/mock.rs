//! A chat endpoint that answers from a script, for trying warpsmith with no model.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

const MODEL: &str = "mock";

type Script = Arc<Mutex<VecDeque<String>>>;

pub struct MockServer {
    listener: TcpListener,
    replies: Vec<String>,
}

impl MockServer {
    /// Listens on loopback only. Port 0 takes any free one.
    pub fn bind(port: u16, replies: Vec<String>) -> io::Result<Self> {
        Ok(Self { listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, replies })
    }

    /// What to give `--endpoint`.
    pub fn url(&self) -> io::Result<String> {
        Ok(format!("http://{}/v1", self.listener.local_addr()?))
    }

    /// Serves until the process ends.
    pub fn serve(self) -> io::Result<()> {
        let models = || async {
            Json(json!({"object": "list", "data": [{"id": MODEL, "object": "model"}]}))
        };
        let script: Script = Arc::new(Mutex::new(self.replies.into()));
        let routes = Router::new()
            .route("/v1/models", get(models))
            .route("/v1/chat/completions", post(complete))
            .with_state(script);
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
        })
    }
}

async fn complete(
    State(script): State<Script>,
    Json(request): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let error = |status, code: &str, message: &str| {
        (status, Json(json!({"error": {"code": code, "message": message}})))
    };
    if !request["messages"].is_array() || request["stream"] == true {
        return error(
            StatusCode::BAD_REQUEST,
            "invalid_request",
            "send `messages`, and do not ask for a stream",
        );
    }
    let Some(reply) = script.lock().ok().and_then(|mut replies| replies.pop_front()) else {
        return error(StatusCode::GONE, "script_ended", "the mock's script has no more replies");
    };
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"});
    (
        StatusCode::OK,
        Json(
            json!({"id": MODEL, "object": "chat.completion", "created": 0, "model": MODEL, "choices": [choice]}),
        ),
    )
}
