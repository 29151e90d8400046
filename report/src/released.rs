//! What version 0.1 exported from this crate, and is now done another way.

use minijinja::{Error, ErrorKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use warpsmith_session::{Evidence, Summary};

use crate::session::render_session;

/// `summary` has the fields of `optimize --json`, and `evidence` those of [`Evidence`].
pub fn render(summary: &impl Serialize, evidence: &impl Serialize) -> Result<String, Error> {
    let mut summary: Summary = typed(summary)?;
    summary.evidence = typed::<Option<Evidence>>(evidence)?.unwrap_or_default();
    render_session(&summary)
}

fn typed<T: DeserializeOwned>(value: &impl Serialize) -> Result<T, Error> {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .map_err(|error| Error::new(ErrorKind::BadSerialization, error.to_string()))
}
