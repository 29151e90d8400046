//! `warpsmith mcp`. Each call runs this binary with `--json`, so a tool answers as its command does.

use std::process::Stdio;

use anyhow::{Context as _, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value, json};

use super::own_binary;
use crate::Status;

/// A name, its JSON type (`array` is of strings), its flag, and what it means. With no flag, it is required.
type Argument = (&'static str, &'static str, &'static str, &'static str);

const FILE: Argument = ("file", "string", "", "The path of a .cu file");
const TOLERANCE: Argument =
    ("tolerance", "number", "--tolerance", "A relative error to allow in floats");
const ASSUME: Argument =
    ("assume", "array", "--assume", "Preconditions that limit the checked inputs, such as m <= n");
const SHARED: [Argument; 5] = [
    ("kernel", "string", "--kernel", "Work on this kernel only"),
    (
        "run",
        "array",
        "--run",
        "Command lines for the program; the first is timed, and all are checked",
    ),
    ("include_dirs", "array", "-I", "Folders for the include path"),
    ("defines", "array", "-D", "Macros, as NAME or NAME=VALUE"),
    ("gpu", "string", "--gpu", "The GPU to estimate for, such as h100 or a100"),
];
const TOOLS: [(&str, &str, &[Argument]); 4] = [
    (
        "analyze",
        "Gives each CUDA kernel's loops, memory accesses, dependences and hints. It builds and runs the file's main.",
        &[FILE],
    ),
    (
        "trace",
        "Runs a CUDA program on an emulator, and gives its races, overruns and memory counters by line.",
        &[FILE],
    ),
    (
        "check",
        "Says whether a new version of a CUDA file gives the same results, and its speedup, marked measured or estimated. It runs both files' main.",
        &[
            ("original", "string", "", "The path of the old file"),
            ("candidate", "string", "", "The path of the new file"),
            TOLERANCE,
            ASSUME,
        ],
    ),
    (
        "optimize",
        "Searches for a faster kernel, and gives a checked patch with its assumptions. It changes no source file, and takes about a minute.",
        &[
            FILE,
            TOLERANCE,
            ASSUME,
            ("out", "string", "--out", "The session folder"),
            ("max_candidates", "integer", "--max-candidates", "How many proposals to judge"),
            ("max_seconds", "integer", "--max-seconds", "Start no new work after this long"),
        ],
    ),
];

struct Server {
    key: Option<String>,
}

pub(crate) fn run(key: Option<&str>) -> Result<Status> {
    let server = Server { key: key.map(str::to_owned) };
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
        let tools = TOOLS.map(|(name, description, own)| Tool::new(name, description, schema(own)));
        Ok(ListToolsResult::with_all_items(tools.into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|(name, ..)| *name == request.name);
        let (name, _, own) =
            tool.ok_or_else(|| ErrorData::invalid_params("there is no such tool", None))?;
        let answer = context
            .ct
            .run_until_cancelled(self.call(name, own, request.arguments.unwrap_or_default()))
            .await;
        let document = answer
            .context("cancelled")
            .flatten()
            .unwrap_or_else(|error| json!({"error": format!("{error:#}")}));
        let is_error = document["error"].is_string();
        Ok(CallToolResponse::Complete(if is_error {
            CallToolResult::structured_error(document)
        } else {
            CallToolResult::structured(document)
        }))
    }
}

impl Server {
    async fn call(
        &self,
        name: &str,
        own: &[Argument],
        arguments: Map<String, Value>,
    ) -> Result<Value> {
        let mut command = tokio::process::Command::new(own_binary()?);
        command.args([name, "--json"]).args(command_line(own, arguments)?);
        command.envs(
            self.key.iter().filter(|_| name == "optimize").map(|key| ("OPENAI_API_KEY", key)),
        );
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
        let mut document: Value = serde_json::from_slice(&output.stdout)
            .with_context(|| format!("it ended with {}", output.status))?;
        if let Some(patch) = document["patch"].as_str() {
            document["diff"] = String::from_utf8_lossy(&std::fs::read(patch)?).into();
        }
        // The session folder has their code, and an agent's window is small.
        for candidate in
            document.get_mut("candidates").and_then(Value::as_array_mut).into_iter().flatten()
        {
            candidate.as_object_mut().into_iter().for_each(|it| {
                it.retain(|key, _| !["code", "estimate", "coverage"].contains(&&**key))
            });
        }
        Ok(document)
    }
}

fn schema(own: &[Argument]) -> Map<String, Value> {
    let property = |&(name, kind, _, description): &Argument| {
        let mut property = json!({"type": kind, "description": description});
        if kind == "array" {
            property["items"] = json!({"type": "string"});
        }
        (name.to_owned(), property)
    };
    let properties: Map<_, _> = own.iter().chain(&SHARED).map(property).collect();
    let required: Vec<_> = own.iter().filter(|it| it.2.is_empty()).map(|it| it.0).collect();
    rmcp::model::object(
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false}),
    )
}

/// Values are joined to their flags, and files follow `--`, so that none is taken for a flag.
fn command_line(own: &[Argument], mut arguments: Map<String, Value>) -> Result<Vec<String>> {
    let (mut flags, mut files) = (Vec::new(), Vec::new());
    for &(name, _, flag, _) in own.iter().chain(&SHARED) {
        let values = match arguments.remove(name) {
            Some(Value::Array(values)) => values,
            None | Some(Value::Null) => Vec::new(),
            Some(value) => vec![value],
        };
        let mut texts =
            values.iter().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        if flag.is_empty() {
            let file = texts.next().with_context(|| format!("`{name}` is missing"))?;
            files.push(if file.starts_with('-') { format!("./{file}") } else { file });
        } else {
            flags.extend(texts.map(|text| format!("{flag}={text}")));
        }
    }
    anyhow::ensure!(
        arguments.is_empty(),
        "there is no argument {:?}",
        Vec::from_iter(arguments.keys())
    );
    Ok([flags, files].concat())
}
