//! The ways in which real endpoints fail.

use std::io;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use futures_util::stream;
use serde::Deserialize;
use warpsmith_session::Completion;

use super::responses::{error, events};

const HALF_A_REPLY: &str = "data: {\"choices\": [{\"delta\": {\"content\": \"Half a\"}}]}\n\n";

/// `docs/models.md` describes each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    None,
    RateLimit,
    ServerError,
    Gateway,
    NotJson,
    Disconnect,
    CutStream,
    StreamError,
    Stall,
    NoStreams,
    Overflow,
    Redirect,
    Quota,
    BadKey,
    OnlyReasoning,
    Truncated,
    InlineReasoning,
}

impl Fault {
    /// What is sent in the place of a reply.
    pub(super) fn response(self) -> Option<Response> {
        let too_many = StatusCode::TOO_MANY_REQUESTS;
        Some(match self {
            Self::None | Self::Truncated | Self::InlineReasoning => return None,
            Self::RateLimit => {
                ([("retry-after-ms", "50")], error(too_many, "rate_limit_exceeded", "slow down"))
                    .into_response()
            }
            Self::ServerError => error(StatusCode::INTERNAL_SERVER_ERROR, "server_error", "oops"),
            Self::Gateway => {
                (StatusCode::BAD_GATEWAY, Html("<h1>Bad Gateway</h1>")).into_response()
            }
            Self::NotJson => Html("<h1>Sign in to this network</h1>").into_response(),
            Self::Disconnect => {
                let parts =
                    [Ok(HALF_A_REPLY), Err(io::Error::from(io::ErrorKind::ConnectionReset))];
                events(Body::from_stream(stream::iter(parts)))
            }
            Self::CutStream => events(HALF_A_REPLY),
            Self::StreamError => events(format!(
                "{HALF_A_REPLY}data: {{\"error\": {{\"code\": 502, \"message\": \"the provider failed\"}}}}\n\n"
            )),
            Self::Stall => events(Body::from_stream(stream::unfold((), |()| async {
                tokio::time::sleep(Duration::from_millis(200)).await;
                Some((io::Result::Ok(": still here\n\n"), ()))
            }))),
            Self::NoStreams => {
                error(StatusCode::BAD_REQUEST, "unsupported_value", "this model cannot stream")
            }
            Self::Overflow => {
                error(StatusCode::BAD_REQUEST, "context_length_exceeded", "too many tokens")
            }
            Self::Redirect => Redirect::temporary("/elsewhere").into_response(),
            Self::Quota => error(too_many, "insufficient_quota", "the quota is spent"),
            Self::BadKey => error(StatusCode::UNAUTHORIZED, "invalid_api_key", "no such key"),
            Self::OnlyReasoning => events(
                "data: {\"choices\": [{\"delta\": {\"content\": null, \"reasoning_content\": \"Hmm.\"}, \"finish_reason\": \"stop\"}]}\n\n",
            ),
        })
    }

    pub(super) fn alter(self, completion: &mut Completion) {
        match self {
            Self::Truncated => completion.finish_reason = Some("length".into()),
            Self::InlineReasoning => {
                completion
                    .text
                    .insert_str(0, "A draft:\n```\n__global__ void draft() {}\n```\n</think>\n");
            }
            _ => {}
        }
    }
}
