//! The site over HTTP, for this machine's browser alone.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};
use warpsmith_remarks::Remarks;

use super::pages::{Query, Renderer};
use super::{Explainer, Site, SiteError, Subject, explanation, sessions};

const FORMAT: u32 = 1;

pub struct Server {
    listener: TcpListener,
    pages: Pages,
}

struct Pages {
    site: Site,
    renderer: Renderer,
    explainer: Option<Explainer>,
}

impl Server {
    /// Listens on loopback only. Port 0 takes any free one.
    pub fn bind(site: Site, port: u16, explainer: Option<Explainer>) -> Result<Self, SiteError> {
        let mut absent = site.absent_pages();
        if explainer.is_none() {
            absent.push("explain");
        }
        let renderer = Renderer::new(address, absent)?;
        Ok(Self {
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?,
            pages: Pages { site, renderer, explainer },
        })
    }

    pub fn url(&self) -> io::Result<String> {
        Ok(format!("http://{}/", self.listener.local_addr()?))
    }

    /// Serves until the process ends.
    pub fn serve(self) -> io::Result<()> {
        let pages = Arc::new(self.pages);
        let answer = move |method: Method, uri: Uri, headers: HeaderMap| {
            let pages = pages.clone();
            async move {
                let answered =
                    tokio::task::spawn_blocking(move || pages.answer(&method, &uri, &headers))
                        .await;
                let headers = [(X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
                (headers, answered.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR))
            }
        };
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            axum::serve(
                tokio::net::TcpListener::from_std(self.listener)?,
                Router::new().fallback(answer),
            )
            .await
        })
    }
}

impl Pages {
    fn answer(&self, method: &Method, uri: &Uri, headers: &HeaderMap) -> Response {
        if !is_local(headers) {
            return (StatusCode::FORBIDDEN, "this server answers only its own pages, on localhost")
                .into_response();
        }
        let (path, query) = (uri.path().trim_start_matches('/'), uri.query().unwrap_or_default());
        let (page, is_api) = path.strip_prefix("api/").map_or((path, false), |page| (page, true));
        let page = if page.is_empty() { "overview" } else { page };
        let remarks = self.site.remarks();
        let data = match (page, &self.explainer) {
            _ if (page == "explain") != (method == Method::POST) => {
                return StatusCode::METHOD_NOT_ALLOWED.into_response();
            }
            ("explain", Some(explain)) => explanation(&remarks, query, explain),
            ("explain", None) => {
                Err(SiteError::Missing("no endpoint is set; start with `--endpoint URL`"))
            }
            ("report", _) if !is_api => match self.report(query) {
                // A report may come from anyone, so it gets an origin of its own.
                Ok(page) => {
                    return ([(CONTENT_SECURITY_POLICY, "sandbox allow-scripts")], Html(page))
                        .into_response();
                }
                Err(error) => Err(error),
            },
            _ => self.site.data(page, query, &remarks),
        };
        data.and_then(|data| self.show(page, data, &remarks, is_api)).unwrap_or_else(|error| {
            let status = match error {
                SiteError::Missing(_) => StatusCode::NOT_FOUND,
                SiteError::Query(_) => StatusCode::BAD_REQUEST,
                SiteError::Model(_) => StatusCode::BAD_GATEWAY,
                _ => StatusCode::INTERNAL_SERVER_ERROR,
            };
            (
                status,
                self.show("error", json!({"error": error.to_string()}), &remarks, is_api)
                    .map_err(|it| it.to_string()),
            )
                .into_response()
        })
    }

    fn report(&self, query: &str) -> Result<Vec<u8>, SiteError> {
        let Subject { name, .. } = serde_urlencoded::from_str(query)?;
        sessions::named(&self.site.folder, &name)?.report()
    }

    fn show(
        &self,
        page: &str,
        mut data: Value,
        remarks: &Arc<Remarks>,
        is_api: bool,
    ) -> Result<Response, SiteError> {
        if is_api {
            data["format"] = FORMAT.into();
            return Ok(Json(data).into_response());
        }
        let html = Html(self.renderer.render(page, &data, remarks.clone())?);
        Ok(([(CONTENT_SECURITY_POLICY, "frame-ancestors 'none'")], html).into_response())
    }
}

fn address(page: &str, query: &Query) -> Option<String> {
    let given: Vec<_> = query.iter().filter(|(_, value)| *value != "").collect();
    let query = serde_urlencoded::to_string(given).ok()?;
    Some(format!("/{page}?{query}").trim_end_matches('?').to_owned())
}

/// Another site can point its own name at 127.0.0.1, or post a form here. Any port passes, for `ssh -L`.
fn is_local(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |it| it.0);
    ["localhost", "127.0.0.1", "[::1]"].contains(&name)
        && headers.get(ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"))
}
