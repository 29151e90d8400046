//! The ways in which a command can fail. A wrong candidate is none of them: that is a verdict.

use std::io;
use std::path::PathBuf;

use http::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user can mend it.
    #[error("{0}")]
    Usage(String),
    /// Nothing can be said either way about this kernel.
    #[error("{}", .0.message)]
    Inconclusive(warpsmith_bench::Reason),
    #[error("{file} has no `main` to run; `--link FILE` adds the file that has, or `warpsmith init {file}` drafts a spec that says how to launch its kernel", file = .0.display())]
    NeedsSpec(PathBuf),
    #[error("{cause}; `warpsmith init {file}` drafts a spec, which launches the kernel without the rest", file = file.display())]
    CannotLink { file: PathBuf, cause: String },
    #[error(
        "{cause}, and the kernel does not compile alone; `-I DIR` adds a folder of headers:\n{why}"
    )]
    NeedsHeaders { cause: String, why: warpsmith_workload::Diagnostics },
    #[error("interrupted before there was a result")]
    Interrupted,
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Workload(#[from] warpsmith_workload::Error),
    #[error(transparent)]
    Bench(#[from] warpsmith_bench::Error),
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    #[error(transparent)]
    Prompt(#[from] warpsmith_prompts::RenderError),
}

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("`{0}` is not an http or https URL; an endpoint looks like http://localhost:8080/v1")]
    BadUrl(String),
    #[error("cannot reach the endpoint {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("the endpoint gave no whole reply in time; `--reply-seconds` sets the limit")]
    Stalled,
    #[error("the endpoint refused the key ({0}); set OPENAI_API_KEY")]
    Key(String),
    #[error("even the shortest prompt is too long for the model: {0}")]
    Overflow(String),
    #[error("the endpoint answered {status}: {message}")]
    Status { status: StatusCode, message: String },
    #[error("the endpoint's answer is not a chat completion: {0}")]
    Malformed(String),
    #[error("name a model with --model; the endpoint lists {0}")]
    NoModel(usize),
}
