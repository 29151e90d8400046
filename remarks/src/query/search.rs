//! The list of remarks, filtered and in pages.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Remarks, Shown};
use crate::demangle::Demangler;
use crate::{Entry, Kind, Remark};

const PAGE: usize = 100;

/// What is left empty lets everything pass.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words, all of which the message, function, file, pass or name must hold.
    pub q: String,
    /// One, or several with commas between them.
    pub kind: String,
    pub pass: String,
    pub name: String,
    pub file: String,
    pub function: String,
    pub target: String,
    /// From 0. One past the end gives the last.
    pub page: usize,
}

/// The part of the build that a search covers.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Within {
    scope: Scope,
    /// The source whose compile gave the remark, which may itself lie in a header.
    entry: String,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scope {
    #[default]
    #[serde(rename = "")]
    All,
    Project,
    Outside,
}

impl Remarks {
    pub fn search(&self, filter: &Filter) -> Value {
        self.search_within(filter, &Within::default())
    }

    #[doc(hidden)]
    pub fn search_within(&self, filter: &Filter, within: &Within) -> Value {
        let mut found = self.matching(filter, within);
        found.sort_by_key(|(_, it)| (!it.is_own(), it.kind));
        let pages = found.len().div_ceil(PAGE);
        let page = filter.page.min(pages.saturating_sub(1));
        let shown = found.chunks(PAGE).nth(page).unwrap_or_default();

        let mut applied = json!(Filter { page, ..filter.clone() });
        applied["scope"] = json!(within.scope);
        applied["entry"] = json!(within.entry);
        let distinct = |field: fn(&Remark) -> &String| BTreeSet::from_iter(self.all().map(field));
        json!({
            "filter": applied,
            "total": found.len(),
            "pages": pages,
            "remarks": Vec::from_iter(shown.iter().map(|&(id, it)| Shown::new(id, it))),
            "passes": distinct(|it| &it.pass),
            "targets": distinct(|it| &it.target),
        })
    }

    /// Each with its id.
    fn matching(&self, filter: &Filter, within: &Within) -> Vec<(usize, &Remark)> {
        // A long name is shown cut short, and may be pasted so.
        let words: Vec<String> = filter
            .q
            .split([' ', ':', '…'])
            .filter(|it| !it.is_empty())
            .map(str::to_lowercase)
            .collect();
        let kind = |name: &str| serde_json::from_value(json!(name)).ok();
        let kinds: Vec<Kind> = filter.kind.split(',').filter_map(kind).collect();
        let holds_words = |position: usize| {
            words.iter().all(|word| self.searched_texts()[position].contains(word))
        };
        let all = self.entries().flat_map(|entry| entry.remarks.iter().map(move |it| (entry, it)));
        all.enumerate()
            .filter(|(_, (entry, it))| within.holds(entry, it) && filter.names(it))
            .filter(|(_, (_, it))| filter.kind.is_empty() || kinds.contains(&it.kind))
            .filter(|&(position, _)| holds_words(position))
            .map(|(position, (_, it))| (self.ids()[position], it))
            .collect()
    }

    /// Each remark's words in lower case, with symbols both as stored and as shown.
    fn searched_texts(&self) -> &[String] {
        let of_entry = |entry: &Entry| -> Vec<String> {
            let mut demangler = Demangler::default();
            let texts = entry.remarks.iter().map(|it| {
                let shown = [demangler.spell(&it.message), demangler.spell(&it.function)];
                let fields = [&shown[0], &shown[1], &it.message, &it.function, &it.file];
                let fields = fields.into_iter().chain([&it.pass, &it.name]);
                fields.flat_map(|it| [it, " "]).collect::<String>().to_lowercase()
            });
            texts.collect()
        };
        self.searched_texts
            .get_or_init(|| self.units.par_iter().flat_map_iter(|it| of_entry(&it.entry)).collect())
    }
}

impl Filter {
    /// Whether the remark has each field that must match exactly.
    fn names(&self, remark: &Remark) -> bool {
        let exact = [
            (&self.pass, &remark.pass),
            (&self.name, &remark.name),
            (&self.file, &remark.file),
            (&self.function, &remark.function),
            (&self.target, &remark.target),
        ];
        exact.iter().all(|(wanted, own)| wanted.is_empty() || wanted == own)
    }
}

impl Within {
    fn holds(&self, entry: &Entry, remark: &Remark) -> bool {
        let is_in_scope = match self.scope {
            Scope::All => true,
            Scope::Project => remark.is_own(),
            Scope::Outside => !remark.is_own(),
        };
        is_in_scope && (self.entry.is_empty() || self.entry == entry.source)
    }
}
