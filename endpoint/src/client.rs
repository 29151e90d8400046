//! Asks an OpenAI-compatible endpoint, with only the fields that every server takes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::{Map, Value, json};
use tokio::runtime::Runtime;
use warpsmith_error::{EndpointError, Error};
use warpsmith_prompts::Prompt;
use warpsmith_session::Completion;

use crate::wire::{self, Broken, Remedy};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// A reasoning model may be silent for minutes.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MOST_RETRIES: usize = 3;
/// A stream wraps each token in a few hundred bytes.
const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// How to reach a model.
#[derive(Clone)]
pub struct Connection {
    pub url: String,
    /// `None` if the server has exactly one.
    pub model: Option<String>,
    pub key: Option<String>,
    /// More fields for each request, such as `temperature`.
    pub fields: Map<String, Value>,
    pub reply_limit: Duration,
}

#[derive(Clone)]
pub struct Endpoint {
    base: Url,
    model: String,
    connection: Connection,
    refuses_streams: Arc<AtomicBool>,
    client: Client,
    runtime: Arc<Runtime>,
}

struct Response {
    status: StatusCode,
    headers: HeaderMap,
    body: String,
}

struct Failure {
    error: EndpointError,
    remedy: Remedy,
    pause: Option<Duration>,
}

impl Endpoint {
    /// Fails at once if nothing answers.
    pub fn connect(mut connection: Connection) -> Result<Self, EndpointError> {
        let base = Url::parse(&connection.url).ok();
        let base = base.filter(|base| ["http", "https"].contains(&base.scheme()));
        let base = base.ok_or_else(|| EndpointError::BadUrl(connection.url.clone()))?;
        let unreachable = |error: &dyn std::error::Error| unreachable(&base, error);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| unreachable(&error))?;
        let builder = Client::builder()
            .connect_timeout(CONNECT_LIMIT)
            .read_timeout(LONGEST_SILENCE)
            .redirect(reqwest::redirect::Policy::none());
        // Minutes pass between requests, and nothing tends an idle connection meanwhile.
        let client =
            builder.pool_max_idle_per_host(0).build().map_err(|error| unreachable(&error))?;
        connection.key =
            connection.key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let model = connection.model.clone().unwrap_or_default();
        let (runtime, refuses_streams) = (Arc::new(runtime), Arc::default());
        let mut endpoint = Self { base, model, connection, refuses_streams, client, runtime };

        // Any answer will do as a sign of life: not every server lists its models.
        let request = endpoint.client.get(endpoint.url_of("models")).timeout(CONNECT_LIMIT);
        let listing = endpoint.runtime.block_on(endpoint.send(request))?;
        if endpoint.connection.model.is_none() {
            if listing.status == StatusCode::UNAUTHORIZED {
                return Err(EndpointError::Key(wire::error_message(&listing.body)));
            }
            let listing: Value = serde_json::from_str(&listing.body).unwrap_or_default();
            match listing["data"].as_array().map_or(&[][..], Vec::as_slice) {
                [only] => {
                    endpoint.model =
                        only["id"].as_str().ok_or(EndpointError::NoModel(0))?.to_owned()
                }
                all => return Err(EndpointError::NoModel(all.len())),
            }
        }
        Ok(endpoint)
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    /// The model's words on a compiler's remark.
    pub fn explain(
        &self,
        remark: &warpsmith_remarks::Shown,
        excerpt: &str,
    ) -> Result<String, Error> {
        Ok(self.complete(&Prompt::to_explain(remark, excerpt)?)?.text)
    }

    #[doc(hidden)]
    pub fn complete(&self, prompt: &Prompt) -> Result<Completion, EndpointError> {
        let backoff =
            ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(MOST_RETRIES);
        let asking = (|| self.ask_either_way(prompt))
            .retry(backoff)
            .when(|failure| failure.remedy == Remedy::TryAgain)
            .adjust(|failure, own| own.map(|own| failure.pause.unwrap_or(own).min(LONGEST_PAUSE)))
            .notify(|failure, pause| {
                tracing::info!("{}; trying again in {pause:?}", failure.error)
            });
        self.runtime.block_on(asking).map_err(|failure| failure.error)
    }

    /// For a stream, until the server has refused one.
    async fn ask_either_way(&self, prompt: &Prompt) -> Result<Completion, Failure> {
        if !self.refuses_streams.load(Relaxed) {
            match self.ask(prompt, true).await {
                Err(Failure { remedy: Remedy::AskWhole, .. }) => {
                    self.refuses_streams.store(true, Relaxed)
                }
                answer => return answer,
            }
        }
        self.ask(prompt, false).await
    }

    async fn ask(&self, prompt: &Prompt, streams: bool) -> Result<Completion, Failure> {
        let messages = json!([{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]);
        let mut body = json!({"model": self.model, "messages": messages});
        if streams && self.connection.fields.get("stream") != Some(&false.into()) {
            (body["stream"], body["stream_options"]) =
                (true.into(), json!({"include_usage": true}));
        }
        for (name, value) in &self.connection.fields {
            body[name] = value.clone();
        }
        let request = self.client.post(self.url_of("chat/completions")).json(&body);
        let Response { status, headers, body } = self
            .send(request.timeout(self.connection.reply_limit))
            .await
            .map_err(|error| Failure { error, remedy: Remedy::TryAgain, pause: None })?;
        let read = if !status.is_success() {
            Err(Broken { status: Some(status.as_u16()), body })
        } else if is_stream(&headers) {
            wire::streamed(&body).await
        } else {
            wire::whole(&body)
        };
        match read {
            Ok(completion) if completion.text.len() > MAX_TEXT_BYTES => Err(Failure {
                error: too_long(MAX_TEXT_BYTES),
                remedy: Remedy::GiveUp,
                pause: None,
            }),
            // A stream may have split the key.
            Ok(completion) => {
                Ok(Completion { text: self.without_key(completion.text), ..completion })
            }
            Err(Broken { status, body }) => {
                let (remedy, message) = (wire::remedy(status, &body), wire::error_message(&body));
                let error = match (remedy, status.and_then(|code| StatusCode::from_u16(code).ok()))
                {
                    (Remedy::MendKey, _) => EndpointError::Key(message),
                    (Remedy::Shorten, _) => EndpointError::Overflow(message),
                    (_, Some(status)) => EndpointError::Status { status, message },
                    (_, None) => EndpointError::Malformed(message),
                };
                Err(Failure { error, remedy, pause: requested_pause(&headers) })
            }
        }
    }

    fn url_of(&self, route: &str) -> Url {
        let mut url = self.base.clone();
        let path = self.base.path().trim_end_matches('/');
        url.set_path(&format!(
            "{}/{route}",
            path.strip_suffix("/chat/completions").unwrap_or(path)
        ));
        url
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Response, EndpointError> {
        if let Some(key) = &self.connection.key {
            // Azure's deployment routes take a key in a header of their own.
            let is_azure = self.base.path().contains("/openai/deployments/")
                || self.base.query_pairs().any(|(name, _)| name == "api-version");
            request =
                if is_azure { request.header("api-key", key) } else { request.bearer_auth(key) };
        }
        let failed = |error: reqwest::Error| {
            if error.is_timeout() && !error.is_connect() {
                EndpointError::Stalled
            } else {
                unreachable(&self.base, &error.without_url())
            }
        };
        let mut response = request.send().await.map_err(failed)?;
        let mut bytes = Vec::new();
        while !bytes.trim_ascii_end().ends_with(b"\ndata: [DONE]")
            && let Some(chunk) = response.chunk().await.map_err(failed)?
        {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_BODY_BYTES {
                return Err(too_long(MAX_BODY_BYTES));
            }
        }
        let body = self.without_key(String::from_utf8_lossy(&bytes).into_owned());
        Ok(Response { status: response.status(), headers: response.headers().clone(), body })
    }

    /// Servers echo a refused key. A short one is a placeholder, which may also be a word of the code.
    fn without_key(&self, text: String) -> String {
        let secret = self.connection.key.iter().filter(|key| key.len() >= 12);
        secret.fold(text, |text, key| text.replace(key, "[key]"))
    }
}

fn is_stream(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

fn too_long(limit_bytes: usize) -> EndpointError {
    EndpointError::Malformed(format!("it is over the limit of {} MiB", limit_bytes >> 20))
}

fn requested_pause(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    Duration::try_from_secs_f64(
        number("retry-after-ms").map(|ms| ms / 1e3).or_else(|| number("retry-after"))?,
    )
    .ok()
}

/// Names the innermost cause, and leaves out any credentials in the URL.
fn unreachable(base: &Url, error: &dyn std::error::Error) -> EndpointError {
    let mut innermost = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    EndpointError::Unreachable {
        url: format!("{}{}", base.origin().ascii_serialization(), base.path()),
        cause: innermost.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    const KEY: &str = "sk-0123456789abcdef";
    const REPLY: &str = r#"{"choices": [{"message": {"content": "hi"}, "finish_reason": "stop"}]}"#;

    /// Answers the listing and then each (status, body) in turn. Gives the result and the last request.
    fn exchange(answers: &[(u16, &str)]) -> (Result<Completion, EndpointError>, String) {
        exchange_at("v1/", answers)
    }

    fn exchange_at(
        path: &str,
        answers: &[(u16, &str)],
    ) -> (Result<Completion, EndpointError>, String) {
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
                    write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nretry-after-ms: 1\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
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
            (
                endpoint.complete(&Prompt { system: "s".into(), user: "u".into() }),
                server.join().unwrap(),
            )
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
        assert_eq!(
            result.unwrap_err().to_string(),
            "the endpoint answered 429 Too Many Requests: pay"
        );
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
}
