//! Makes a proposal of a model's reply.

use warpsmith_bench::{Reason, ReasonKind};
use warpsmith_prompts::{Change, Reply, mentioned_recipe, named_recipes};
use warpsmith_rewrite::{Move, replace_unique, respell};
use warpsmith_session::{Author, Completion};

use super::prompter::{Prompter, Question};
use crate::recipes::Recipes;
use crate::trial::Proposal;

pub(super) fn proposal(
    completion: &Completion,
    question: Question,
    prompter: &Prompter<'_>,
    recipes: &Recipes<'_>,
) -> Proposal {
    let mut named = named_recipes(&completion.text);
    let read = match written(completion, &question.base, prompter) {
        // The code may be right without them.
        Ok(own) => Ok(recipes.apply(own.clone(), &named).unwrap_or(own)),
        Err(why) => {
            let legal = recipes.on(Some(&*question.version.code).filter(|code| !code.is_empty()));
            let legal: Vec<&str> = legal.iter().map(|it| &*it.recipe).collect();
            // A reply that set out to give code does not mean a recipe by a word in passing.
            if named.is_empty() && !completion.text.contains("__global__") {
                named.extend(mentioned_recipe(&completion.text, &legal).map(str::to_owned));
            }
            if named.is_empty() { Err(why) } else { recipes.apply(question.version, &named) }
        }
    };
    let (proposal, refusal) = match read {
        Ok(proposal) => {
            let refusal =
                Move::refuse_others(prompter.only, &proposal.code, &prompter.selection.source);
            (proposal, refusal.err().map(|why| why.0))
        }
        Err(why) => {
            (Proposal::new(Author::Model, "unusable reply".to_owned(), String::new()), Some(why))
        }
    };
    Proposal {
        lineage: question.lineage,
        refusal: refusal.map(|why| Reason::new(ReasonKind::Compile, why)),
        ..proposal
    }
}

/// The code in the reply. A diff is against `current`.
fn written(
    completion: &Completion,
    current: &str,
    prompter: &Prompter<'_>,
) -> Result<Proposal, String> {
    if completion.finish_reason.as_deref() == Some("length") {
        return Err("the reply was cut off at the length limit; be briefer".to_owned());
    }
    let Reply { summary, change } = Reply::read(&completion.text).map_err(|why| why.to_string())?;
    let code = match change {
        Change::Whole(code) => code,
        Change::Edits(edits) => replace_unique(current, &edits).map_err(|why| why.0)?,
    };
    let files = &prompter.original.project.build.sources.files;
    let respelled = respell(&code, files, &prompter.active, &prompter.selection.source);
    Ok(Proposal {
        is_reply: true,
        renamed: respelled.renamed,
        ..Proposal::new(Author::Model, summary, respelled.code)
    })
}
