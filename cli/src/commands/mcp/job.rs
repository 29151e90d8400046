//! A command that runs on while the client's calls come and go.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use warpsmith_endpoint::Inbox;
use warpsmith_prompts::DONE;
use warpsmith_session::{Event, readable_entries, write_whole};

use crate::commands::own_binary;

/// For a search whose proposer is the client: it thinks as long as it likes, and says when it is done.
const AS_PROPOSER: [&str; 6] = [
    "--no-builtin",
    "--model=agent",
    "--parallel=1",
    "--max-candidates=200",
    "--patience=200",
    "--reply-seconds=86400",
];

pub(super) struct Job {
    command: Running,
    /// Holds the command's output, and any inbox.
    folder: TempDir,
    /// The server of that inbox, and the session.
    proposing: Option<(Running, PathBuf)>,
    pub(super) is_to_finish: bool,
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Job {
    pub(super) fn start(name: &str, arguments: &[String], key: Option<&str>) -> Result<Self> {
        Self::start_in(tempfile::tempdir()?, name, arguments, key)
    }

    /// Runs `optimize` against an inbox that the client answers.
    pub(super) fn start_proposing(mut arguments: Vec<String>, session: PathBuf) -> Result<Self> {
        let (folder, mut server) = (tempfile::tempdir()?, Command::new(own_binary()?));
        server.args(["mock-llm", "--inbox"]).arg(folder.path());
        let mut server = Running(server.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?);
        let url = server.0.stdout.take().and_then(|output| BufReader::new(output).lines().next());
        arguments.push(format!("--endpoint={}", url.context("the inbox did not start")??));
        arguments.extend(AS_PROPOSER.map(str::to_owned));
        let job = Self::start_in(folder, "optimize", &arguments, None)?;
        Ok(Self { proposing: Some((server, session)), ..job })
    }

    fn start_in(
        folder: TempDir,
        name: &str,
        arguments: &[String],
        key: Option<&str>,
    ) -> Result<Self> {
        let mut command = Command::new(own_binary()?);
        command.args([name, "--json"]).args(arguments).envs(key.map(|key| ("OPENAI_API_KEY", key)));
        command.stdout(File::create(folder.path().join("answer"))?);
        command.stderr(File::create(folder.path().join("progress"))?);
        let command = Running(command.stdin(Stdio::null()).spawn()?);
        Ok(Self { command, folder, proposing: None, is_to_finish: false })
    }

    /// The last line that the command wrote about its work.
    pub(super) fn progress(&self) -> String {
        let bytes = fs::read(self.folder.path().join("progress")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().next_back().unwrap_or("starting").to_owned()
    }

    pub(super) fn submit(&self, reply: &str) -> Result<()> {
        ensure!(!reply.trim().is_empty(), "the reply is empty");
        let (_, file) = Inbox::unanswered(self.folder.path())
            .context("the job is not asking for a kernel now; call `wait` first")?;
        let is_bare_code = reply.contains("__global__") && !reply.contains("```");
        let reply = if is_bare_code {
            format!("Submitted.\n```cuda\n{reply}\n```")
        } else {
            reply.to_owned()
        };
        Ok(write_whole(&file, reply.as_bytes())?)
    }

    /// The command's JSON once it has ended.
    pub(super) fn result(&mut self) -> Result<Option<Value>> {
        let Some(status) = self.command.0.try_wait()? else { return Ok(None) };
        let mut document: Value =
            serde_json::from_slice(&fs::read(self.folder.path().join("answer"))?)
                .with_context(|| format!("it ended with {status}"))?;
        if let Some(patch) = document["patch"].as_str() {
            document["diff"] = String::from_utf8_lossy(&fs::read(patch)?).into();
        }
        let candidates = document.get_mut("candidates").and_then(Value::as_array_mut);
        candidates.into_iter().flatten().for_each(shorten);
        if self.proposing.is_some() {
            (document["status"], document["candidate"]) = ("done".into(), self.last_candidate());
        }
        Ok(Some(document))
    }

    /// What the client is to answer, if the search waits for that.
    pub(super) fn question(&self) -> Result<Option<Value>> {
        let Some((prompt, _)) = Inbox::unanswered(self.folder.path()) else { return Ok(None) };
        if self.is_to_finish {
            return self.submit(DONE).map(|()| None);
        }
        Ok(Some(json!({"status": "asking", "candidate": self.last_candidate(), "prompt": prompt})))
    }

    fn last_candidate(&self) -> Value {
        let entries = self.proposing.iter().flat_map(|(_, session)| readable_entries(session));
        let mut candidates = entries.filter_map(|entry| match entry.event {
            Event::Candidate(attempt) => Some(json!(attempt)),
            _ => None,
        });
        let mut last = candidates.next_back().unwrap_or_default();
        shorten(&mut last);
        last
    }
}

/// The session folder has the rest, and an agent's window is small.
fn shorten(candidate: &mut Value) {
    if let Some(fields) = candidate.as_object_mut() {
        fields.retain(|name, _| !["code", "estimate", "coverage"].contains(&&**name));
    }
}
