//! `warpsmith review` and `warpsmith apply`

use std::fs;

use anyhow::{Context as _, Result, ensure};
use console::style;
use serde_json::json;
use warpsmith_session::{Changes, Chosen, Outcome, PATCH, Summary};

use super::answer::AnswerText;
use super::markdown::markdown;
use super::pick::{numbered, pick};
use super::quoted;
use crate::Status;
use crate::args::{Apply, Review};
use crate::terminal::{Terminal, attempt_line, list, plain};

pub(crate) fn run(args: &Review, terminal: &Terminal) -> Result<Status> {
    if let Some(wanted) = args.pick
        && let Some(why) = pick(&args.dir, wanted, terminal)?
    {
        terminal.error("not picked", &why);
        terminal.answer(&json!({"error": why}), String::new);
        return Ok(Status::Failed);
    }
    let chosen = Chosen::read(&args.dir)?;
    let (patch, summary) = (patch(&chosen)?, chosen.seen_from(&args.dir));
    if let Some(number) = args.show {
        let attempt = numbered(&summary, number)?;
        terminal.answer(attempt, || {
            format!("{}\n\n{}\n", attempt_line(attempt, false), plain(&attempt.code))
        });
        return Ok(Status::Done);
    }
    let (mut document, markdown) = (json!(chosen.summary), markdown(&summary, &patch));
    (document["diff"], document["markdown"]) = (json!(patch), json!(markdown));
    terminal.answer(&document, || {
        if args.markdown {
            return markdown;
        }
        if args.list {
            return candidate_list(&summary, true);
        }
        let text = AnswerText::new(&summary, terminal.is_verbose);
        let is_brief = patch.is_empty() && !terminal.is_verbose;
        let candidates =
            if is_brief { String::new() } else { candidate_list(&summary, terminal.is_verbose) };
        let parts = [text.result(), coloured(&patch), candidates, text.directions(true)];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
    });
    Ok(Status::Done)
}

pub(crate) fn apply(args: &Apply, terminal: &Terminal) -> Result<Status> {
    let chosen = Chosen::read(&args.dir)?;
    ensure!(
        chosen.summary.outcome == Outcome::Improved,
        "the session found nothing faster, so it has no patch"
    );
    let changes = Changes::read(&chosen.folder)?;
    let written = if args.undo { changes.undo()? } else { changes.apply()? };
    terminal.answer(&json!({"applied": !args.undo, "files": written}), || {
        let verb = if args.undo { "Restored" } else { "Patched" };
        let files: String =
            written.iter().map(|path| plain(&format!("{verb} {}\n", path.display()))).collect();
        match (written.is_empty(), args.undo) {
            (true, true) => "The patch is not applied, so nothing was written.\n".to_owned(),
            (true, false) => "The patch is applied already.\n".to_owned(),
            (false, true) => files,
            (false, false) => {
                let assumed = list("Assumes", &chosen.summary.assumptions);
                format!("{files}{assumed}Undo: warpsmith apply --undo {}\n", quoted(&args.dir))
            }
        }
    });
    Ok(Status::Done)
}

fn patch(chosen: &Chosen) -> Result<String> {
    if chosen.summary.patch.is_none() {
        return Ok(String::new());
    }
    let path = chosen.folder.join(PATCH);
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(plain(&String::from_utf8_lossy(&bytes)))
}

fn candidate_list(summary: &Summary, lists_unchecked: bool) -> String {
    let (winners, mut text) = (summary.winners(), String::new());
    for attempt in summary.candidates.iter().filter(|it| lists_unchecked || !it.is_passed_over()) {
        let mark = if winners.contains(&attempt.number) { "*" } else { " " };
        let kernel = match summary.kernels.len() {
            1 => String::new(),
            _ => format!(" [{}]", plain(&attempt.kernel)),
        };
        text += &format!("{mark} {}{kernel}\n", attempt_line(attempt, false));
    }
    text
}

fn coloured(patch: &str) -> String {
    let line = |text: &str| match text.as_bytes() {
        [b'-', b'-', b'-', b' ', b'a', b'/', ..] | [b'+', b'+', b'+', b' ', b'b', b'/', ..] => {
            format!("{}\n", style(text).bold())
        }
        [b'@', ..] => format!("{}\n", style(text).cyan()),
        [b'+', ..] => format!("{}\n", style(text).green()),
        [b'-', ..] => format!("{}\n", style(text).red()),
        _ => format!("{text}\n"),
    };
    patch.lines().map(line).collect()
}
