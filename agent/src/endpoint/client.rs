//! Asks an OpenAI-compatible endpoint. It sends only `model` and `messages`, which every server takes.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use warpsmith_prompts::Prompt;

use super::wire::{self, Completion};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const REPLY_LIMIT: Duration = Duration::from_secs(900);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const TRIES: u32 = 4;
const MAX_BODY_BYTES: usize = 8 << 20;

pub struct Endpoint {
    base: Url,
    model: String,
    key: Option<String>,
    client: Client,
    runtime: Runtime,
}

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("`{0}` is not an http or https URL; an endpoint looks like http://localhost:8080/v1")]
    BadUrl(String),
    #[error("cannot reach the endpoint {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("the endpoint refused the key ({0}); set OPENAI_API_KEY")]
    Key(String),
    #[error("the endpoint answered {status}: {message}")]
    Status { status: StatusCode, message: String },
    #[error("the endpoint's answer is not a chat completion: {0}")]
    Malformed(String),
    #[error("name a model with --model; the endpoint lists {0}")]
    NoModel(usize),
}

struct Response {
    status: StatusCode,
    headers: HeaderMap,
    body: String,
}

impl Endpoint {
    /// Fails at once if nothing answers at `url`. With no `model`, the server must have exactly one.
    pub fn connect(
        url: &str,
        model: Option<&str>,
        key: Option<String>,
    ) -> Result<Self, EndpointError> {
        let base = Url::parse(url).ok().filter(|base| ["http", "https"].contains(&base.scheme()));
        let base = base.ok_or_else(|| EndpointError::BadUrl(url.to_owned()))?;
        let unreachable = |error: &dyn std::error::Error| unreachable(&base, error);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| unreachable(&error))?;
        let builder = Client::builder()
            .connect_timeout(CONNECT_LIMIT)
            .redirect(reqwest::redirect::Policy::none());
        // Minutes pass between requests, and nothing tends an idle connection meanwhile.
        let client =
            builder.pool_max_idle_per_host(0).build().map_err(|error| unreachable(&error))?;
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let mut endpoint =
            Self { base, model: model.unwrap_or_default().to_owned(), key, client, runtime };

        // Any answer will do as a sign of life: not every server lists its models.
        let listing =
            endpoint.send(endpoint.client.get(endpoint.url_of("models")).timeout(CONNECT_LIMIT))?;
        if model.is_none() {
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

    pub(crate) fn complete(&self, prompt: &Prompt) -> Result<Completion, EndpointError> {
        let messages = json!([{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]);
        let body = json!({"model": self.model, "messages": messages});
        let mut tries = 0;
        loop {
            tries += 1;
            let sent = self.send(
                self.client.post(self.url_of("chat/completions")).json(&body).timeout(REPLY_LIMIT),
            );
            if tries == TRIES || !sent.as_ref().map_or(true, is_passing_failure) {
                return read(sent?);
            }
            let asked = sent.ok().and_then(|response| requested_pause(&response.headers));
            let pause = asked.unwrap_or(Duration::from_millis(250 << tries)).min(LONGEST_PAUSE);
            tracing::info!("the endpoint failed; trying again in {pause:?}");
            std::thread::sleep(pause);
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

    fn send(&self, request: RequestBuilder) -> Result<Response, EndpointError> {
        let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        let failed = |error: reqwest::Error| unreachable(&self.base, &error.without_url());
        self.runtime.block_on(async {
            let mut response = request.send().await.map_err(failed)?;
            let mut bytes = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                bytes.extend_from_slice(&chunk);
                if bytes.len() > MAX_BODY_BYTES {
                    return Err(EndpointError::Malformed(format!(
                        "it is over the limit of {} MiB",
                        MAX_BODY_BYTES >> 20
                    )));
                }
            }
            // Servers echo a refused key. A short one is a placeholder, which may also be a word of the code.
            let secret = self.key.iter().filter(|key| key.len() >= 12);
            let body = secret.fold(String::from_utf8_lossy(&bytes).into_owned(), |body, key| {
                body.replace(key, "[key]")
            });
            Ok(Response { status: response.status(), headers: response.headers().clone(), body })
        })
    }
}

fn read(Response { status, body, .. }: Response) -> Result<Completion, EndpointError> {
    let message = || wire::error_message(&body);
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(EndpointError::Key(message())),
        _ if !status.is_success() => Err(EndpointError::Status { status, message: message() }),
        _ => serde_json::from_str(&body)
            .ok()
            .and_then(|json| wire::completion(&json))
            .ok_or_else(|| EndpointError::Malformed(message())),
    }
}

fn is_passing_failure(response: &Response) -> bool {
    let is_busy =
        [408, 409, 429].contains(&response.status.as_u16()) || response.status.is_server_error();
    is_busy && !response.body.contains("insufficient_quota")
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
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1/", listener.local_addr().unwrap());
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
            let endpoint = Endpoint::connect(&url, None, Some(KEY.into())).unwrap();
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
            json!({"model": "only", "messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}]})
        );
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
