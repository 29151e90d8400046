//! A session's result in words. The terminal, `review` and the report only lay these out.

mod kernels;
mod next;
mod patches;
mod unchanged;

use std::path::Path;

use serde::Serialize;
use warpsmith_bench::{L2, Source, Speedup, two_digits};
use warpsmith_session::{Attempt, KernelResult, Summary};

pub use kernels::KernelTable;
pub use next::NextStep;
pub use patches::PatchChoice;
pub use unchanged::Limit;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// The kernel, or all of them together.
    pub subject: String,
    /// Sentences on the launches that the speedup holds for.
    pub scope: Vec<String>,
    /// That the user chose this patch, and the search another.
    pub pick: Option<String>,
    /// Why there is no patch.
    pub why_unchanged: Option<String>,
    /// Of a single kernel that is unchanged.
    pub limit: Option<Limit>,
    /// If there are several.
    pub kernels: Option<KernelTable>,
    /// Empty unless there is a smaller patch than the fastest.
    pub patches: Vec<PatchChoice>,
    /// What the patch makes dead or false, and does not remove.
    pub left_behind: Vec<String>,
    pub stopped: String,
    /// Whether an endpoint's error or an interruption ended the search.
    pub is_cut_short: bool,
    /// Where the patch is, and what it applies from.
    pub patch: Option<String>,
    pub next: NextStep,
}

impl Answer {
    pub fn of(summary: &Summary) -> Self {
        let single = if let [only] = &summary.kernels[..] { Some(only) } else { None };
        let is_unchanged = summary.speedup.is_none();
        Self {
            subject: single.map_or("Total kernel time", |_| &summary.kernel).to_owned(),
            scope: summary.kernels.iter().flat_map(|it| scope(summary, it)).collect(),
            pick: pick(summary),
            why_unchanged: is_unchanged.then(|| unchanged::why(summary)),
            limit: single.filter(|_| is_unchanged).and_then(|it| Limit::of(summary, it)),
            kernels: single.is_none().then(|| KernelTable::of(summary)),
            patches: patches::choices(summary),
            left_behind: summary.evidence.left_behind.clone(),
            stopped: one_line(&stop_reason(summary)),
            is_cut_short: cut_short(summary).is_some(),
            patch: patch_place(summary),
            next: NextStep::after(summary),
        }
    }
}

/// The times before and after, and where they come from.
pub fn describe_times(speedup: &Speedup) -> String {
    let [before, after] =
        [speedup.original_us, speedup.candidate_us].map(|us| microseconds(us, speedup.source));
    let cache = match speedup.l2 {
        Some(L2::Warm) => "with L2 warm, as in the program's loop",
        Some(L2::Mixed) => "with L2 warm for loops of launches and flushed for the rest",
        _ => "with L2 flushed",
    };
    let method = match (speedup.source, speedup.interval) {
        (Source::Estimated, _) => " by the cost model; nothing was timed on a GPU".to_owned(),
        (Source::Measured, None) => format!(", {cache}"),
        (Source::Measured, Some([low, high])) => {
            format!(", {cache}; 95% interval {low:.2}× to {high:.2}×")
        }
    };
    format!("{before} to {after}{method}")
}

fn microseconds(us: f64, source: Source) -> String {
    match source {
        Source::Measured => format!("{us:.1} µs"),
        Source::Estimated => format!("{} µs", two_digits(us)),
    }
}

/// With several kernels, their table has the timed launches.
fn scope(summary: &Summary, kernel: &KernelResult) -> Vec<String> {
    let Some(winner) = kernel.best.and_then(|it| summary.candidate(it)) else { return Vec::new() };
    let mut sentences = Vec::new();
    if let (Some(timed), [_]) = (timed(summary, kernel), &summary.kernels[..]) {
        sentences.push(format!("That is for {timed}. At other sizes the gain will differ."));
    }
    let conditions = launch_comments(winner).into_iter().filter(|(key, _)| key == "when");
    sentences.extend(conditions.map(|(_, condition)| {
        format!(
            "The new code for {} runs only when {condition}, and the old otherwise.",
            kernel.name
        )
    }));
    sentences
}

fn timed<'a>(summary: &'a Summary, kernel: &KernelResult) -> Option<&'a str> {
    summary.evidence.of_kernel(&kernel.name)?.timed.as_deref()
}

/// The comments in which a candidate declares how it is launched, each as its key and its value.
pub(crate) fn launch_comments(candidate: &Attempt) -> Vec<(String, &str)> {
    const KEYS: [&str; 9] =
        ["replaces", "when", "scratch", "zero", "launch", "grid", "block", "shared", "arg"];
    let comments = candidate.code.lines().filter_map(|it| it.strip_prefix("//")?.split_once(':'));
    let declared = comments.map(|(key, value)| (key.trim().to_owned(), value.trim()));
    declared.filter(|(key, _)| KEYS.contains(&key.as_str())).collect()
}

fn pick(summary: &Summary) -> Option<String> {
    let pick = summary.evidence.pick.as_ref()?;
    let others = |own: &[usize], besides: &[usize]| {
        let numbers = own.iter().filter(|it| !besides.contains(it));
        Vec::from_iter(numbers.map(|number| format!("candidate {number}"))).join(" and ")
    };
    let chosen = summary.winners();
    let (picked, passed) = (others(&chosen, &pick.winners), others(&pick.winners, &chosen));
    let searched = if passed.is_empty() { "the original" } else { &passed };
    Some(format!("You picked {picked} in place of the search's choice, {searched}."))
}

fn cut_short(summary: &Summary) -> Option<&KernelResult> {
    let is_cut = |name: &str| summary.evidence.of_kernel(name).is_some_and(|it| it.is_cut_short);
    summary.kernels.iter().find(|kernel| is_cut(&kernel.name))
}

fn stop_reason(summary: &Summary) -> String {
    cut_short(summary).map_or(&summary.stop_reason, |kernel| &kernel.stop_reason).clone()
}

fn patch_place(summary: &Summary) -> Option<String> {
    let patch = summary.patch.as_ref()?.display();
    Some(match &summary.patch_root {
        Some(root) => format!("{patch}, which applies from {}", root.display()),
        None => patch.to_string(),
    })
}

/// A server's error may run over many lines.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// `path` as a shell would need it.
pub fn quoted(path: &Path) -> String {
    quoted_word(&path.to_string_lossy())
}

fn quoted_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), String::from)
}
