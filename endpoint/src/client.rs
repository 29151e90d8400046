//! Asks an OpenAI-compatible endpoint, with only the fields that every server takes.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::{Map, Value};
use tokio::runtime::Runtime;
use warpsmith_error::{EndpointError, Error};
use warpsmith_prompts::{Prompt, without_reasoning};
use warpsmith_session::Completion;

use crate::dialect::Dialect;
use crate::patience::{Patience, requested_pause};
use crate::price::spending;
use crate::responses_api;
use crate::wire::{self, Broken, Remedy};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// Someone is looking at a page meanwhile.
const EXPLAIN_LIMIT: Duration = Duration::from_secs(60);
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
    dialect: Arc<Mutex<Dialect>>,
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
            .redirect(reqwest::redirect::Policy::none());
        // A proxy would get the code and the key, and cannot reach this machine's servers anyway.
        let builder = if is_loopback(&base) { builder.no_proxy() } else { builder };
        // Minutes pass between requests, and nothing tends an idle connection meanwhile.
        let client =
            builder.pool_max_idle_per_host(0).build().map_err(|error| unreachable(&error))?;
        connection.key =
            connection.key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let model = connection.model.clone().unwrap_or_default();
        let (runtime, dialect) =
            (Arc::new(runtime), Arc::new(Dialect::of_path(base.path()).into()));
        let mut endpoint = Self { base, model, connection, dialect, client, runtime };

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
        let prompt = Prompt::to_explain(remark, excerpt)?;
        let limit = self.connection.reply_limit.min(EXPLAIN_LIMIT);
        let completion = self.runtime.block_on(self.ask(&prompt, limit)).map_err(|it| it.error)?;
        let (text, is_cut) = (without_reasoning(&completion.text).trim(), is_cut(&completion));
        if text.is_empty() {
            return Err(EndpointError::Malformed(
                "the model gave no answer, only its reasoning".into(),
            )
            .into());
        }
        Ok(format!(
            "{text}{}",
            if is_cut { "\n\n[The answer was cut off at the length limit.]" } else { "" }
        ))
    }

    #[doc(hidden)]
    pub fn complete(&self, prompt: &Prompt) -> Result<Completion, EndpointError> {
        let mut patience = Patience::default();
        loop {
            let Failure { error, remedy, pause } =
                match self.runtime.block_on(self.ask(prompt, self.connection.reply_limit)) {
                    Ok(completion) => return Ok(completion),
                    Err(failure) => failure,
                };
            let is_rate_limit = matches!(
                error,
                EndpointError::Status { status: StatusCode::TOO_MANY_REQUESTS, .. }
            );
            let pause = patience.pause(is_rate_limit, pause).filter(|_| remedy == Remedy::TryAgain);
            let Some(pause) = pause else { return Err(error) };
            if pause.as_secs() > 5 {
                tracing::warn!("{error}; trying again in {pause:.0?}");
            } else {
                tracing::info!("{error}; trying again in {pause:?}");
            }
            std::thread::sleep(pause);
        }
    }

    fn dialect(&self) -> MutexGuard<'_, Dialect> {
        self.dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks again at once where a refusal shows a better way to.
    async fn ask(&self, prompt: &Prompt, limit: Duration) -> Result<Completion, Failure> {
        let (mut dialect, fields) = (*self.dialect(), &self.connection.fields);
        loop {
            let body = dialect.body(&self.model, prompt, fields);
            let request = self.client.post(self.url_of(dialect.route())).json(&body).timeout(limit);
            let response = (self.send(request).await).map_err(|error| Failure {
                error,
                remedy: Remedy::TryAgain,
                pause: None,
            })?;
            if let Some(other) = dialect.after_refusal(response.status.as_u16(), &response.body) {
                (dialect, *self.dialect()) = (other, other);
                continue;
            }
            let completion = self.read(response, dialect).await?;
            if is_cut(&completion) {
                let tokens = spending(prompt, &completion, None).completion_tokens;
                *self.dialect() = dialect.with_room_beyond(tokens, fields);
            }
            return Ok(completion);
        }
    }

    async fn read(&self, response: Response, dialect: Dialect) -> Result<Completion, Failure> {
        let Response { status, headers, body } = response;
        let read = match (dialect.uses_responses, is_stream(&headers)) {
            _ if !status.is_success() => Err(Broken { status: Some(status.as_u16()), body }),
            (true, true) => responses_api::streamed(&body).await,
            (true, false) => responses_api::whole(&body),
            (false, true) => wire::streamed(&body).await,
            (false, false) => wire::whole(&body),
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
                Err(Failure { error, remedy, pause: requested_pause(&headers, &body) })
            }
        }
    }

    fn url_of(&self, route: &str) -> Url {
        let mut url = self.base.clone();
        let path = self.base.path().trim_end_matches('/');
        let root =
            ["/chat/completions", "/responses"].iter().find_map(|own| path.strip_suffix(own));
        url.set_path(&format!("{}/{route}", root.unwrap_or(path)));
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

fn is_cut(completion: &Completion) -> bool {
    completion.finish_reason.as_deref() == Some("length")
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.map_or(host == "localhost", |it| it.to_canonical().is_loopback() || it.is_unspecified())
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
