//! Turns a page's JSON into HTML, with a link only where there is a page to open.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use warpsmith_remarks::Remarks;

use crate::templates::environment;

const STYLE: &str = include_str!("../../assets/site.css");
const SCRIPT: &str = include_str!("../../assets/site.js");

pub(super) type Query = BTreeMap<String, Value>;

pub(super) struct Renderer {
    templates: Environment<'static>,
    address: fn(&str, &Query) -> Option<String>,
    absent: Vec<&'static str>,
}

impl Renderer {
    /// `address` gives that of a page. Nothing links to the pages in `absent`.
    pub(super) fn new(
        address: fn(&str, &Query) -> Option<String>,
        absent: Vec<&'static str>,
    ) -> Result<Self, minijinja::Error> {
        let mut templates = environment()?;
        let trusted = |text: &str| minijinja::Value::from_safe_string(text.to_owned());
        templates.add_global("site_style", trusted(STYLE));
        templates.add_global("site_script", trusted(SCRIPT));
        templates.add_global("site_script_hash", BASE64_STANDARD.encode(Sha256::digest(SCRIPT)));
        Ok(Self { templates, address, absent })
    }

    /// `remarks` knows which sources can be shown.
    pub(super) fn render(
        &self,
        page: &str,
        data: &Value,
        remarks: Arc<Remarks>,
    ) -> Result<String, minijinja::Error> {
        let (mut templates, address, absent) =
            (self.templates.clone(), self.address, self.absent.clone());
        templates.add_function("link", move |page: &str, query: minijinja::Value| {
            let query = Query::deserialize(query).ok()?;
            let exists = match page {
                "source" => remarks.has_source(query.get("file")?.as_str()?),
                _ => !absent.contains(&page),
            };
            address(page, &query).filter(|_| exists)
        });
        let template = templates.get_template(&format!("site/{page}.html"))?;
        template.render(context! { page, data => Serde(data) })
    }
}
