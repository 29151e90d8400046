//! `mcp`, as a client speaks to it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::Folder;

struct Client {
    server: Child,
    output: Lines<BufReader<ChildStdout>>,
    progress: Vec<Value>,
}

impl Client {
    fn start(folder: &Folder) -> Self {
        let mut server =
            folder.command("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, output, progress: Vec::new() };
        let about = json!({"name": "test", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        );
        client
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.server.stdin.as_ref().unwrap(), "{request}").unwrap();
        loop {
            let mut message: Value =
                serde_json::from_str(&self.output.next().unwrap().unwrap()).unwrap();
            if message["method"] != "notifications/progress" {
                return message["result"].take();
            }
            self.progress.push(message["params"].take());
        }
    }

    /// On a slow machine a call may hand back a job that is still running.
    fn call(&mut self, name: &str, arguments: Value) -> Value {
        let params = json!({"name": name, "arguments": arguments, "_meta": {"progressToken": "t"}});
        let answer = self.ask("tools/call", params)["structuredContent"].take();
        if answer["status"] == "running" {
            self.call("wait", json!({"job": answer["job"]}))
        } else {
            answer
        }
    }
}

#[test]
fn it_lists_its_tools_and_runs_one() {
    let folder = Folder::new();
    let mut client = Client::start(&folder);
    assert_eq!(client.ask("tools/list", json!({}))["tools"].as_array().unwrap().len(), 8);
    let traced = client.call("trace", json!({"file": "gather.cu", "defines": ["A=1"]}));
    assert_eq!(traced["launches"][0]["kernel"], "gather", "{traced:#}");
    let refused =
        client.ask("tools/call", json!({"name": "trace", "arguments": {"file": "--help"}}));
    assert_eq!(refused["isError"], true);
    assert!(client.server.wait().unwrap().success());
}

#[test]
fn an_agent_proposes_kernels_against_one_build_and_hears_of_progress() {
    let folder = Folder::new();
    let mut client = Client::start(&folder);
    let asked = client.call("get_prompt", json!({"file": "grow.cu"}));
    let (job, prompt) = (&asked["job"], asked["prompt"].as_str().unwrap());
    let recipe =
        prompt.lines().find_map(|line| line.strip_prefix("`recipe: ")?.split('`').next()).unwrap();

    let wrong = "__global__ void grow(real* out, const real* in, int n) { out[blockIdx.x] = 2; }";
    let rejected = client.call("submit", json!({"job": job, "reply": wrong}));
    assert_eq!(rejected["candidate"]["verdict"], "fail", "{rejected:#}");
    let passed = client.call("submit", json!({"job": job, "reply": format!("recipe: {recipe}")}));
    assert_eq!(passed["candidate"]["verdict"], "pass", "{passed:#}");
    let done = client.call("finish", json!({"job": job}));
    assert!(done["outcome"] == "improved" && done["diff"].to_string().contains("+++"), "{done:#}");

    assert!(client.progress.iter().any(|it| it["message"].to_string().contains("grow")));
    assert!(client.call("wait", json!({"job": job}))["error"].to_string().contains("has ended"));
    assert!(client.server.wait().unwrap().success());
}
