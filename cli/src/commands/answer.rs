//! Lays out a session's answer for the terminal.

use console::{measure_text_width, style};
use warpsmith_report::{Answer, KernelTable, Limit, PatchChoice};
use warpsmith_session::{REPORT, Spending, Summary};

use super::{describe_speedup, quoted};
use crate::terminal::{list, plain};

const LABEL_COLUMNS: usize = 9;

pub(super) struct AnswerText<'a> {
    summary: &'a Summary,
    answer: Answer,
    is_verbose: bool,
}

impl<'a> AnswerText<'a> {
    pub(super) fn new(summary: &'a Summary, is_verbose: bool) -> Self {
        Self { summary, answer: Answer::of(summary), is_verbose }
    }

    /// What was found.
    pub(super) fn result(&self) -> String {
        let Self { summary, answer, .. } = self;
        let subject = style(plain(&answer.subject)).bold();
        let mut text = match &summary.speedup {
            Some(speedup) => {
                format!("{subject} is {}: {}", style("improved").green(), describe_speedup(speedup))
            }
            None => {
                let why = answer.why_unchanged.as_deref().unwrap_or_default();
                format!("{subject} is unchanged: {}\n", plain(why))
            }
        };
        for sentence in answer.scope.iter().chain(&answer.pick) {
            text += &format!("  {}\n", plain(sentence));
        }
        text.extend(answer.limit.as_ref().map(limit));
        text.extend(answer.kernels.as_ref().map(kernel_table));
        text += &list("Assumes", &summary.assumptions);
        text += &list("Checked", &summary.coverage);
        text += &list("To tidy after applying", &answer.left_behind);
        if self.is_verbose {
            text += &list("Rewrites that do not apply", &summary.declined);
        }
        text + &patch_table(&answer.patches)
    }

    /// Where things are, and what to do next.
    pub(super) fn directions(&self, is_review: bool) -> String {
        let Self { summary, answer, .. } = self;
        let review = format!("warpsmith review {}", quoted(&summary.session));
        let mut text = labelled("Stopped", &answer.stopped);
        text.extend(spending(&summary.spent).map(|it| labelled("Spent", &it)));
        if let Some(hidden) = self.hidden(is_review) {
            text += &labelled("More", &format!("`{review} -v` lists {hidden}"));
        }
        text += &labelled("Report", &summary.session.join(REPORT).display().to_string());
        text.extend(answer.patch.as_ref().map(|it| labelled("Patch", it)));
        let first = match &answer.patch {
            Some(_) if !is_review => review,
            _ => format!("{}:", answer.next.advice),
        };
        text + &labelled("Next", &first) + &labelled("", &answer.next.command)
    }

    /// What only `-v` shows.
    fn hidden(&self, is_review: bool) -> Option<String> {
        if self.is_verbose {
            return None;
        }
        let Summary { candidates, declined, patch, .. } = self.summary;
        let unchecked = candidates.iter().filter(|it| it.is_passed_over()).count();
        let mut parts = Vec::new();
        if is_review && patch.is_none() && !candidates.is_empty() {
            parts.push("the candidates".to_owned());
        } else if unchecked > 0 {
            parts.push(format!(
                "the candidates that promised too little to be checked ({unchecked})"
            ));
        }
        if !declined.is_empty() {
            parts.push(format!("the rewrites that do not apply ({})", declined.len()));
        }
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}

fn limit(limit: &Limit) -> String {
    let mut text = String::new();
    text.extend(limit.nearness.as_ref().map(|it| format!("  It runs {it}.\n")));
    text += &format!("  It is limited by {}.\n", limit.cause);
    if !limit.remedy.is_empty() {
        text += &format!("  {}\n", limit.remedy);
    }
    plain(&text)
}

fn kernel_table(kernels: &KernelTable) -> String {
    let mut rows = vec![["kernel", kernels.share_heading, "result"].map(str::to_owned)];
    for row in &kernels.rows {
        let is_timed = row.candidate.is_some() && !row.timed.is_empty();
        let timed = if is_timed { format!(", for {}", row.timed) } else { String::new() };
        rows.push([row.name.clone(), row.share.clone(), format!("{}{timed}", row.result)]);
    }
    table(&rows)
}

fn patch_table(patches: &[PatchChoice]) -> String {
    if patches.is_empty() {
        return String::new();
    }
    let row = |it: &PatchChoice| {
        let mark = if it.command.is_none() { '*' } else { ' ' };
        [
            format!("{mark} {}", it.label),
            format!("#{}", it.candidate),
            it.size.clone(),
            it.gain.clone(),
        ]
    };
    let mut commands: Vec<&String> = patches.iter().filter_map(|it| it.command.as_ref()).collect();
    commands.sort();
    commands.dedup();
    let commands = commands.iter().map(|command| plain(&format!("  To change: {command}\n")));
    let rows = Vec::from_iter(patches.iter().map(row));
    format!("Patches (* is chosen):\n{}{}", table(&rows), String::from_iter(commands))
}

fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let mut text = String::new();
    for row in rows {
        let padded = |(column, cell): (usize, &String)| format!("  {cell:0$}", width(column));
        text += String::from_iter(row.iter().enumerate().map(padded)).trim_end();
        text.push('\n');
    }
    plain(&text)
}

fn labelled(label: &str, text: &str) -> String {
    let label = if label.is_empty() { String::new() } else { format!("{label}:") };
    format!("{label:LABEL_COLUMNS$}{}\n", plain(text))
}

fn spending(spent: &Spending) -> Option<String> {
    let about = if spent.tokens_estimated { "about " } else { "" };
    let cost = spent.cost.map(|cost| format!(", at a cost of {cost:.4}")).unwrap_or_default();
    (spent.replies > 0)
        .then(|| format!("{about}{} tokens on {} replies{cost}", spent.tokens(), spent.replies))
}
