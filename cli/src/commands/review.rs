//! `warpsmith review` and `warpsmith apply`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use console::style;
use serde_json::json;
use warpsmith_bench::{GpuModel, Source, Verdict};
use warpsmith_session::{
    Attempt, Changes, Outcome, PATCH, StoredSession, Summary, choice, choose, picked_session,
};

use super::confirm::judge_again;
use super::optimize::result;
use super::{describe_speedup, quoted};
use crate::Status;
use crate::args::{Apply, Backend, Review, Shared};
use crate::terminal::{Terminal, attempt_line, plain};

/// A session, and the result in it that `apply` would write.
struct Chosen {
    whole: Summary,
    picked: Option<usize>,
    folder: PathBuf,
    summary: Summary,
}

impl Chosen {
    fn read(session: &Path) -> Result<Self> {
        let (whole, picked) = (Summary::read(session)?, choice(session)?);
        let folder = picked.map_or(session.to_owned(), |number| picked_session(session, number));
        Ok(Self { summary: Summary::read(&folder)?, whole, picked, folder })
    }

    fn patch(&self) -> Result<String> {
        let path = self.summary.patch.as_ref().map(|_| self.folder.join(PATCH));
        let read = |path: PathBuf| {
            fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        Ok(plain(&String::from_utf8_lossy(&path.map(read).transpose()?.unwrap_or_default())))
    }

    fn changes(&self) -> Result<Changes> {
        ensure!(
            self.summary.outcome == Outcome::Improved,
            "the session found nothing faster, so it has no patch"
        );
        Ok(Changes::read(&self.folder)?)
    }

    fn is_chosen(&self, number: usize) -> bool {
        let kernel_of =
            |number: usize| self.whole.candidates.get(number.wrapping_sub(1)).map(|it| &it.kernel);
        match self.picked {
            Some(picked) if kernel_of(picked) == kernel_of(number) => picked == number,
            _ => self.whole.kernels.iter().any(|kernel| kernel.best == Some(number)),
        }
    }
}

pub(crate) fn run(args: &Review, terminal: &Terminal) -> Result<Status> {
    if let Some(number) = args.pick
        && let Some(why) = pick(&args.dir, number, terminal)?
    {
        terminal.error("not picked", &why);
        terminal.answer(&json!({"error": why}), String::new);
        return Ok(Status::Failed);
    }
    let chosen = Chosen::read(&args.dir)?;
    let (patch, candidates) = (chosen.patch()?, &chosen.whole.candidates);
    if let Some(number) = args.show {
        let attempt = candidates
            .iter()
            .find(|it| it.number == number)
            .with_context(|| no_such(number, &chosen))?;
        terminal.answer(attempt, || {
            format!("{}\n\n{}\n", attempt_line(attempt, false), plain(&attempt.code))
        });
        return Ok(Status::Done);
    }
    let mut document = json!(chosen.summary);
    (document["candidates"], document["best"]) =
        (json!(candidates), json!(chosen.picked.or(chosen.whole.best)));
    (document["diff"], document["markdown"]) =
        (json!(patch), json!(markdown(&chosen.summary, &patch)));
    terminal.answer(&document, || {
        let mark = |number| if chosen.is_chosen(number) { "*" } else { " " };
        let list: String = candidates
            .iter()
            .map(|it| format!("{} {}\n", mark(it.number), attempt_line(it, false)))
            .collect();
        let next = format!("\nNext: warpsmith apply {}\n", quoted(&args.dir));
        match (args.markdown, args.list) {
            (true, _) => markdown(&chosen.summary, &patch),
            (_, true) => list,
            _ => format!(
                "{}{}\n{list}{}",
                result(&chosen.summary),
                coloured(&patch),
                if patch.is_empty() { "" } else { &next }
            ),
        }
    });
    Ok(Status::Done)
}

pub(crate) fn apply(args: &Apply, terminal: &Terminal) -> Result<Status> {
    let chosen = Chosen::read(&args.dir)?;
    let changes = chosen.changes()?;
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
                let assumed = crate::terminal::list("Assumes", &chosen.summary.assumptions);
                format!("{files}{assumed}Undo: warpsmith apply --undo {}\n", quoted(&args.dir))
            }
        }
    });
    Ok(Status::Done)
}

/// Only the winner was checked in full and rebuilt, so another goes through the same first.
/// Gives why it cannot be picked.
fn pick(session: &Path, number: usize, terminal: &Terminal) -> Result<Option<String>> {
    let chosen = Chosen::read(session)?;
    let attempt = chosen
        .whole
        .candidates
        .iter()
        .find(|it| it.number == number)
        .with_context(|| no_such(number, &chosen))?;
    if !chosen.is_chosen(number) && chosen.changes().is_ok_and(|changes| changes.is_applied()) {
        bail!(
            "another candidate is applied; run `warpsmith apply --undo {}` first",
            quoted(session)
        );
    }
    // The other kernels' winners stay, unless they replace a launch that this one does.
    let replaced = |it: &Attempt| [vec![it.kernel.clone()], it.fused_kernels()].concat();
    let winners: Vec<usize> = chosen
        .whole
        .candidates
        .iter()
        .filter(|it| chosen.whole.kernels.iter().any(|kernel| kernel.best == Some(it.number)))
        .filter(|it| !replaced(it).iter().any(|name| replaced(attempt).contains(name)))
        .map(|it| it.number)
        .collect();
    if chosen.whole.kernels.iter().any(|it| it.best == Some(number)) {
        return Ok(choose(session, None).map(|()| None)?);
    }
    let (Verdict::Pass, Some(speedup)) = (attempt.judgement.verdict, &attempt.judgement.speedup)
    else {
        return Ok(Some(format!("candidate {number} did not pass")));
    };
    let shared = Shared {
        backend: if speedup.source == Source::Measured { Backend::Auto } else { Backend::Emulator },
        gpu: Some(speedup.gpu.clone())
            .filter(|gpu| speedup.source == Source::Estimated && GpuModel::named(gpu).is_ok()),
        ..Shared::default()
    };
    let stored = StoredSession::read(session)?.keeping(&[&winners[..], &[number]].concat());
    let again = judge_again(&stored, &shared, (&picked_session(session, number), 0), terminal)?;
    if again.kernels.iter().any(|it| it.name == attempt.kernel && it.best.is_some()) {
        return Ok(choose(session, Some(number)).map(|()| None)?);
    }
    let reason = again
        .candidates
        .iter()
        .find(|it| it.kernel == attempt.kernel)
        .and_then(|it| it.judgement.reason.as_ref());
    Ok(Some(format!(
        "candidate {number} {}",
        reason.map_or("is no faster than the original".to_owned(), |it| format!("fails: {it}"))
    )))
}

fn no_such(number: usize, chosen: &Chosen) -> String {
    format!("there is no candidate {number}; the session has {}", chosen.whole.candidates.len())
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

fn markdown(summary: &Summary, patch: &str) -> String {
    let kernel = escaped(&summary.kernel);
    let Some(speedup) = &summary.speedup else { return format!("## {kernel} is unchanged\n") };
    let section = |heading: &str, items: &[String]| {
        let lines: String = items.iter().map(|item| format!("- {}\n", escaped(item))).collect();
        if items.is_empty() { lines } else { format!("**{heading}**\n\n{lines}\n") }
    };
    let winners = summary
        .candidates
        .iter()
        .filter(|it| summary.kernels.iter().any(|kernel| kernel.best == Some(it.number)));
    let changes: Vec<String> = winners.map(|it| format!("{}: {}", it.kernel, it.title)).collect();
    let described = describe_speedup(speedup);
    let (headline, method) = described.split_once('\n').unwrap_or_default();
    let longest = patch.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "## {kernel}: {headline}\n\nKernel time goes from {}.\n\n{}{}{}{fence}diff\n{patch}{fence}\n",
        escaped(method.trim()),
        section("Changed", &changes),
        section("Checked", &summary.coverage),
        section("Assumed", &summary.assumptions),
    )
}

/// One line that holds no markup, mention or link.
fn escaped(text: &str) -> String {
    let character = |c: char| match c {
        '\n' => " ".to_owned(),
        '@' => "@\u{200b}".to_owned(),
        _ if "\\`*_[]<>&#|~$".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    plain(text).chars().map(character).collect::<String>().replace("://", "\u{200b}://")
}
