//! The pages over a store of remarks and a folder of sessions. Each is a JSON value and a template.

mod export;
mod server;
mod sessions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Deserialize;
use serde_json::{Value, json};
use warpsmith_remarks::{Filter, Kernel, Remarks, Shown, Store};

use crate::templates::environment;
pub use server::Server;

const EXCERPT_LINES: usize = 20;

/// Asks a model about a remark and the numbered lines around it.
pub type Explainer = Box<dyn Fn(&Shown, &str) -> Result<String, String> + Send + Sync>;

type Query = BTreeMap<String, Value>;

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
        let site = Self { store, folder, occupancy, baseline, loaded: Mutex::default() };
        site.remarks().map(|_| site)
    }

    /// The store as it is now.
    fn remarks(&self) -> Result<Arc<Remarks>, SiteError> {
        let (stamp, mut loaded) =
            (self.store.stamp(), self.loaded.lock().unwrap_or_else(PoisonError::into_inner));
        match &*loaded {
            Some((known, remarks)) if *known == stamp => Ok(remarks.clone()),
            _ => Ok(loaded.insert((stamp, Remarks::load(self.store.clone())?.into())).1.clone()),
        }
    }

    fn data(&self, page: &str, query: &str) -> Result<Value, SiteError> {
        let subject: Subject = serde_urlencoded::from_str(query)?;
        Ok(match page {
            "overview" => self.remarks()?.overview(),
            "remarks" => self.remarks()?.search(&serde_urlencoded::from_str::<Filter>(query)?),
            "source" => source(&*self.remarks()?, &subject.file)?,
            "kernels" => self.remarks()?.kernels(self.occupancy),
            "compare" => {
                let missing =
                    SiteError::Missing("there is no baseline; start with `--baseline STORE`");
                self.remarks()?.compare(self.baseline.as_ref().ok_or(missing)?)
            }
            "sessions" => {
                json!({"sessions": Vec::from_iter(sessions::find(&self.folder).map(|it| it.read()))})
            }
            "session" => sessions::named(&self.folder, &subject.name)?.read(),
            _ => return Err(SiteError::Missing("there is no such page")),
        })
    }

    fn explanation(&self, query: &str, explain: &Explainer) -> Result<Value, SiteError> {
        let (remarks, Subject { id, .. }) = (self.remarks()?, serde_urlencoded::from_str(query)?);
        let shown = remarks.remark(id).ok_or(SiteError::Missing("there is no such remark"))?;
        let text = remarks.source(&shown.remark.file).unwrap_or_default();
        let near = (1usize..)
            .zip(text.lines())
            .filter(|(number, _)| number.abs_diff(shown.remark.line as usize) <= EXCERPT_LINES);
        let excerpt: String = near.map(|(number, line)| format!("{number}: {line}\n")).collect();
        Ok(
            json!({"explanation": explain(&shown, &excerpt).map_err(SiteError::Model)?, "remark": shown}),
        )
    }

    /// `link` gives the address of a page, if it has one.
    fn templates(
        &self,
        link: impl Fn(&str, &Query) -> Option<String> + Send + Sync + 'static,
    ) -> Result<Environment<'static>, SiteError> {
        let (mut templates, has_baseline) = (environment()?, self.baseline.is_some());
        templates.add_function("link", move |page: &str, query: minijinja::Value| {
            let query = Query::deserialize(query).ok()?;
            let file = query.get("file").and_then(Value::as_str).filter(|_| page == "source");
            let is_foreign = file.is_some_and(|file| file.is_empty() || file.starts_with('/'));
            link(page, &query).filter(|_| !is_foreign && (has_baseline || page != "compare"))
        });
        Ok(templates)
    }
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

fn render(templates: &Environment<'_>, page: &str, data: &Value) -> Result<String, SiteError> {
    Ok(templates
        .get_template(&format!("site/{page}.html"))?
        .render(context! { page, data => Serde(data) })?)
}
