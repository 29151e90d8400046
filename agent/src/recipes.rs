//! The built-in rewrites of any version of one kernel, each found once.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use warpsmith_project::{Original, Rewrite, Selection};
use warpsmith_rewrite::Move;

use crate::trial::Proposal;

pub(crate) struct Recipes<'a> {
    original: Original<'a>,
    selection: &'a Selection,
    only: &'a [Move],
    /// `None` turns all recipes off.
    of_original: Option<Vec<Rewrite>>,
    /// Or else only where a model names them.
    pub(crate) are_tried_unasked: bool,
    /// By their code.
    of_candidates: Mutex<HashMap<String, Vec<Rewrite>>>,
}

impl<'a> Recipes<'a> {
    pub(crate) fn new(
        original: Original<'a>,
        selection: &'a Selection,
        only: &'a [Move],
        of_original: Option<Vec<Rewrite>>,
        are_tried_unasked: bool,
    ) -> Self {
        Self {
            original,
            selection,
            only,
            of_original,
            are_tried_unasked,
            of_candidates: Mutex::default(),
        }
    }

    /// Those that are legal on the code `base`, or with none on the original.
    pub(crate) fn on(&self, base: Option<&str>) -> Vec<Rewrite> {
        let (Some(_), Some(code)) = (&self.of_original, base) else {
            return self.of_original.clone().unwrap_or_default();
        };
        let mut known = self.of_candidates.lock().unwrap_or_else(PoisonError::into_inner);
        let find = || self.original.rewrites_of(self.selection, code, self.only);
        known.entry(code.to_owned()).or_insert_with(find).clone()
    }

    /// `base` after each of `names` in turn. With no code, it stands for the original. The error is for
    /// the model that named them.
    pub(crate) fn apply(&self, mut base: Proposal, names: &[String]) -> Result<Proposal, String> {
        for name in names {
            let legal = self.on(Some(&*base.code).filter(|code| !code.is_empty()));
            let Some(rewrite) = named(&legal, name) else {
                let others = Vec::from_iter(legal.iter().map(|it| &*it.recipe)).join(", ");
                let others =
                    if others.is_empty() { "none is" } else { &format!("these are: {others}") };
                return Err(format!("the recipe `{name}` is not legal at that point; {others}"));
            };
            base = base.then(rewrite);
        }
        Ok(base)
    }
}

/// `spread-reduction` also stands for the recipes that share a loop along a row.
fn named<'r>(legal: &'r [Rewrite], name: &str) -> Option<&'r Rewrite> {
    let meanings = ["spread-reduction", "share-loop-in-block", "share-loop"];
    let mut names = meanings.into_iter().map(|it| name.replace(meanings[0], it));
    names.find_map(|name| legal.iter().find(|it| it.recipe == name))
}

pub(crate) fn is_coarsening(rewrite: &Rewrite) -> bool {
    rewrite.recipe.rsplit('+').next().is_some_and(|last| last.starts_with("coarsen"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spread_reduction_names_the_widest_team_that_is_legal() {
        let rewrite = |recipe: &str| Rewrite {
            recipe: recipe.to_owned(),
            title: String::new(),
            code: String::new(),
            assumptions: Vec::new(),
            follow_ups: Vec::new(),
        };
        let legal = ["share-loop", "share-loop-in-block", "inline+share-loop"].map(rewrite);
        let found = |name| named(&legal, name).map(|it| &*it.recipe);
        assert_eq!(found("spread-reduction"), Some("share-loop-in-block"));
        assert_eq!(found("inline+spread-reduction"), Some("inline+share-loop"));
        assert_eq!(found("share-loop"), Some("share-loop"));
        assert_eq!(found("transpose"), None);
    }
}
