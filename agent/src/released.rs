//! What version 0.1 exported from this crate, and is now defined in another.

pub use warpsmith_endpoint::{Answers, Connection, Endpoint, Fault, MockServer, Price};
pub use warpsmith_error::{EndpointError, Error};
pub use warpsmith_project::{
    Analysis, AnalyzedKernel, Checked, Comparison, Context, Draft, Effort as Scope, Form, Progress,
    Project, Selection, Subject, ThreadQuery,
};
pub use warpsmith_prompts::Templates;
pub use warpsmith_rewrite::Move;
pub use warpsmith_session::{
    Attempt, Author as Proposer, Changes, Evidence, KernelResult, Lineage, Outcome, Settings,
    Spending, StoredSession, Summary, choice, choose, picked_session, stored_options, write_whole,
};
