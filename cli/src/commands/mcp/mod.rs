//! `warpsmith mcp`. Each job runs this binary with `--json`, so a tool answers as its command does.

mod job;
mod tools;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value, json};

use crate::Status;
use job::Job;

/// The TypeScript client gives a call 60 s, whatever progress it hears.
const LONGEST_CALL: Duration = Duration::from_secs(50);
/// This leaves time to check the best candidate in full, and to build the patched program.
const SEARCH_SECONDS: u32 = 30;
const POLL: Duration = Duration::from_millis(100);
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Server {
    key: Option<String>,
    /// Those that no call is waiting for.
    jobs: Mutex<HashMap<u64, Job>>,
    jobs_started: AtomicU64,
}

pub(crate) fn run(key: Option<&str>) -> Result<Status> {
    let server = Server { key: key.map(str::to_owned), ..Server::default() };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(Status::Done)
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("warpsmith", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if tools::all().iter().all(|tool| tool.name != request.name) {
            return Err(ErrorData::invalid_params("there is no such tool", None));
        }
        let answer =
            self.call(&request.name, request.arguments.unwrap_or_default(), &context).await;
        let document = answer.unwrap_or_else(|error| json!({"error": format!("{error:#}")}));
        Ok(CallToolResponse::Complete(match document["error"].is_string() {
            true => CallToolResult::structured_error(document),
            false => CallToolResult::structured(document),
        }))
    }
}

impl Server {
    async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        context: &RequestContext<RoleServer>,
    ) -> Result<Value> {
        let is_on_a_job = ["submit", "finish", "wait"].contains(&tool);
        let waits_to_the_end =
            ["analyze", "trace", "check"].contains(&tool) || arguments.contains_key("max_seconds");
        let (number, mut job) = match is_on_a_job {
            true => self.take_job(tool, &arguments)?,
            false => (self.jobs_started.fetch_add(1, Relaxed) + 1, self.start(tool, arguments)?),
        };
        let (began, mut last_told) = (Instant::now(), (Instant::now(), String::new()));
        let mut state = loop {
            if let Some(result) = job.result()? {
                return Ok(result);
            } else if let Some(question) = job.question()? {
                break question;
            }
            anyhow::ensure!(is_on_a_job || !context.ct.is_cancelled(), "cancelled");
            let progress = job.progress();
            if context.ct.is_cancelled() || !waits_to_the_end && began.elapsed() > LONGEST_CALL {
                break json!({"status": "running", "progress": progress, "next": "call `wait` with this job"});
            }
            let is_news = progress != last_told.1 || last_told.0.elapsed() > LONGEST_SILENCE;
            if let Some(token) = context.meta.get_progress_token().filter(|_| is_news) {
                let told = ProgressNotificationParam::new(token, began.elapsed().as_secs_f64());
                let _ = context.peer.notify_progress(told.with_message(&progress)).await;
                last_told = (Instant::now(), progress);
            }
            tokio::time::sleep(POLL).await;
        };
        self.jobs().insert(number, job);
        state["job"] = number.into();
        Ok(state)
    }

    fn start(&self, tool: &str, mut arguments: Map<String, Value>) -> Result<Job> {
        match tool {
            "optimize" => {
                arguments.entry("max_seconds").or_insert(SEARCH_SECONDS.into());
                Job::start(tool, &tools::command_line(tool, arguments)?, self.key.as_deref())
            }
            "get_prompt" => {
                let file = arguments.get("file").and_then(Value::as_str).unwrap_or_default();
                let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
                let default = format!("warpsmith-out/{stem}");
                let session = arguments.entry("out").or_insert(default.into());
                let session = session.as_str().context("`out` must be a string")?.into();
                Job::start_proposing(tools::command_line(tool, arguments)?, session)
            }
            _ => Job::start(tool, &tools::command_line(tool, arguments)?, None),
        }
    }

    /// The job that the call names, with what the call tells it.
    fn take_job(&self, tool: &str, arguments: &Map<String, Value>) -> Result<(u64, Job)> {
        let number = arguments.get("job").and_then(Value::as_u64).context("`job` is missing")?;
        let mut jobs = self.jobs();
        let absent = || format!("job {number} has ended, or another call is waiting for it");
        let job = jobs.get_mut(&number).with_context(absent)?;
        if tool == "submit" {
            job.submit(
                arguments.get("reply").and_then(Value::as_str).context("`reply` is missing")?,
            )?;
        }
        job.is_to_finish |= tool == "finish";
        Ok((number, jobs.remove(&number).with_context(absent)?))
    }

    fn jobs(&self) -> MutexGuard<'_, HashMap<u64, Job>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
