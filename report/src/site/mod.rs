//! The pages over a store of remarks and a folder of sessions. Each is a JSON value and a template.

mod export;
mod pages;
mod server;
mod sessions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};
use warpsmith_remarks::{Filter, Kernel, Remarks, Shown, Store, Within};

pub use server::Server;

const EXCERPT_LINES: usize = 20;

/// Asks a model about a remark and the numbered lines around it.
pub type Explainer = Box<dyn Fn(&Shown, &str) -> Result<String, String> + Send + Sync>;

pub struct Site {
    store: Store,
    /// Sessions are looked for in and below it.
    folder: PathBuf,
    occupancy: fn(&Kernel) -> Option<f64>,
    baseline: Option<Remarks>,
    /// With the store's stamp at the time.
    loaded: Mutex<Option<(u64, Arc<Remarks>)>>,
}

#[derive(Debug, thiserror::Error)]
pub enum SiteError {
    #[error("{0}")]
    Missing(&'static str),
    #[error("the query is not valid: {0}")]
    Query(#[from] serde_urlencoded::de::Error),
    #[error("{0}")]
    Model(String),
    #[error(transparent)]
    Store(#[from] warpsmith_remarks::Error),
    #[error(transparent)]
    Template(#[from] minijinja::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// What pages other than the list of remarks are asked with.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    file: String,
    name: String,
    id: usize,
}

impl Site {
    pub fn new(
        store: Store,
        folder: PathBuf,
        baseline: Option<Store>,
        occupancy: fn(&Kernel) -> Option<f64>,
    ) -> Result<Self, SiteError> {
        let baseline = baseline.map(Remarks::load).transpose()?;
        Ok(Self { store, folder, occupancy, baseline, loaded: Mutex::default() })
    }

    /// The store as it is now.
    fn remarks(&self) -> Arc<Remarks> {
        let stamp = self.store.stamp();
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        match &*loaded {
            Some((known, remarks)) if *known == stamp && !remarks.have_sources_changed() => {
                remarks.clone()
            }
            _ => loaded.insert((stamp, Remarks::load_current(self.store.clone()).into())).1.clone(),
        }
    }

    fn data(&self, page: &str, query: &str, remarks: &Remarks) -> Result<Value, SiteError> {
        let subject: Subject = serde_urlencoded::from_str(query)?;
        Ok(match page {
            "overview" => remarks.overview(),
            "remarks" => {
                let filter: Filter = serde_urlencoded::from_str(query)?;
                let within: Within = serde_urlencoded::from_str(query)?;
                remarks.search_within(&filter, &within)
            }
            "source" => source(remarks, &subject.file)?,
            "kernels" => remarks.kernels(self.occupancy),
            "compare" => {
                let missing =
                    SiteError::Missing("there is no baseline; start with `--baseline STORE`");
                remarks.compare(self.baseline.as_ref().ok_or(missing)?)
            }
            "sessions" => {
                json!({"sessions": Vec::from_iter(sessions::find(&self.folder).map(|it| it.read()))})
            }
            "session" => sessions::named(&self.folder, &subject.name)?.read(),
            _ => return Err(SiteError::Missing("there is no such page")),
        })
    }

    /// The pages that it lacks, whether it is served or exported.
    fn absent_pages(&self) -> Vec<&'static str> {
        if self.baseline.is_some() { Vec::new() } else { vec!["compare"] }
    }
}

fn explanation(remarks: &Remarks, query: &str, explain: &Explainer) -> Result<Value, SiteError> {
    let Subject { id, .. } = serde_urlencoded::from_str(query)?;
    let gone = SiteError::Missing("the latest build has no such remark; load the page again");
    let shown = remarks.remark(id).ok_or(gone)?;
    let text = remarks.source(&shown.remark.file).unwrap_or_default();
    let near = (1usize..)
        .zip(text.lines())
        .filter(|(number, _)| number.abs_diff(shown.remark.line as usize) <= EXCERPT_LINES);
    let excerpt: String = near.map(|(number, line)| format!("{number}: {line}\n")).collect();
    let explanation = explain(&shown, &excerpt).map_err(SiteError::Model)?;
    Ok(json!({"explanation": explanation, "remark": shown}))
}

fn source(remarks: &Remarks, file: &str) -> Result<Value, SiteError> {
    let text = remarks
        .source(file)
        .ok_or(SiteError::Missing("that is not one of the project's compiled sources"))?;
    let mut lines: BTreeMap<u32, Vec<Shown>> = BTreeMap::new();
    remarks
        .in_file(file)
        .into_iter()
        .for_each(|it| lines.entry(it.remark.line.max(1)).or_default().push(it));
    Ok(json!({"file": file, "text": text, "is_stale": remarks.is_stale(file), "lines": lines}))
}
