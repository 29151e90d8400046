//! Progress on standard error, and the answer on standard output. A closed pipe is no error.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use warpsmith_bench::Verdict;
use warpsmith_project::Progress;
use warpsmith_session::Attempt;

const JSON_FORMAT: u32 = 1;
const SPINNER: &str = "{spinner} {elapsed:>3} {wide_msg}";
const BAR: &str = "{spinner} {elapsed:>3} {wide_msg} [{bar:20}] about {eta} left";
const MAX_REASON_CHARS: usize = 300;

pub(crate) struct Terminal {
    pub(crate) is_json: bool,
    pub(crate) is_verbose: bool,
    spinner: ProgressBar,
    /// A program is run many times, with the same to say of each run.
    notes_shown: Mutex<HashSet<String>>,
}

impl Terminal {
    pub(crate) fn new(is_json: bool, is_verbose: bool) -> Self {
        let spinner = if is_verbose { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        spinner.set_style(styled(SPINNER));
        Self { is_json, is_verbose, spinner, notes_shown: Mutex::default() }
    }

    /// Prints `document` with `--json`, and otherwise `text`.
    pub(crate) fn answer(&self, document: &impl Serialize, text: impl FnOnce() -> String) {
        #[derive(Serialize)]
        struct Versioned<T> {
            format: u32,
            #[serde(flatten)]
            document: T,
        }
        self.stop_spinner();
        let output = match self
            .is_json
            .then(|| serde_json::to_string_pretty(&Versioned { format: JSON_FORMAT, document }))
        {
            Some(Ok(json)) => json + "\n",
            Some(Err(error)) => {
                return self.error("error", &format!("the answer cannot be JSON: {error}"));
            }
            None => text(),
        };
        let _ = io::stdout().write_all(output.as_bytes()).and_then(|()| io::stdout().flush());
    }

    pub(crate) fn error(&self, label: &str, message: &str) {
        self.stop_spinner();
        self.line(&format!("{}: {}", style(label).red().bold().for_stderr(), plain(message)));
    }

    /// For when another program is about to share the terminal.
    pub(crate) fn stop_spinner(&self) {
        self.spinner.finish_and_clear();
    }

    fn line(&self, text: &str) {
        let _ = self.spinner.suspend(|| writeln!(io::stderr(), "{text}"));
    }
}

impl Progress for Terminal {
    fn stage(&self, what: &str) {
        let what = plain(what.trim_end());
        if self.spinner.is_hidden() {
            self.line(&what);
        } else if !self.spinner.is_finished() {
            self.spinner.enable_steady_tick(Duration::from_millis(120));
            self.spinner.set_style(styled(SPINNER));
            self.spinner.unset_length();
            self.spinner.set_position(0);
            self.spinner.reset_eta();
            self.spinner.set_message(what);
        }
    }

    fn advance(&self, done: u64, total: u64) {
        if self.spinner.length().is_none() {
            self.spinner.set_style(styled(BAR));
        }
        self.spinner.set_length(total);
        self.spinner.set_position(done);
    }

    fn note(&self, text: &str) {
        if self.notes_shown.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned()) {
            self.line(&format!("{}: {}", style("note").cyan().for_stderr(), plain(text)));
        }
    }

    fn attempt(&self, attempt: &Attempt) {
        if self.is_verbose || !attempt.is_passed_over() {
            self.line(&attempt_line(attempt, true));
        }
    }
}

fn styled(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template);
    style.unwrap_or_else(|_| ProgressStyle::default_spinner()).progress_chars("=> ")
}

pub(crate) fn attempt_line(attempt: &Attempt, is_for_stderr: bool) -> String {
    let judgement = &attempt.judgement;
    let mut detail = match (&judgement.reason, &judgement.speedup) {
        (Some(reason), _) if attempt.is_passed_over() => reason.message.clone(),
        (Some(reason), _) => reason
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(MAX_REASON_CHARS)
            .collect(),
        (None, Some(speedup)) if attempt.is_best_so_far => {
            format!("{speedup}, the best so far")
        }
        (None, Some(speedup)) => {
            let standing = match (speedup.beats(1.0), speedup.is_sure()) {
                (false, _) => "no gain",
                (true, false) => "too unsure a gain",
                (true, true) => "not the best",
            };
            let depth = if attempt.fully_checked { "" } else { ", so checked only in brief" };
            format!("{speedup}, {standing}{depth}")
        }
        (None, None) => String::new(),
    };
    let fused = attempt.fused_kernels();
    if judgement.speedup.is_some() && !fused.is_empty() {
        detail += &format!(" (over {})", fused.join(" + "));
    }
    if !attempt.tuned.is_empty() {
        let constants: Vec<String> =
            attempt.tuned.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        detail += &format!(" (tuned: {})", constants.join(", "));
    }
    let verdict = match attempt.is_passed_over() {
        true => style("skipped").dim(),
        false => verdict_word(judgement.verdict),
    };
    let verdict = if is_for_stderr { verdict.for_stderr() } else { verdict };
    format!(
        "#{} {verdict}  {}: {}",
        attempt.number,
        plain(attempt.title.trim_end_matches('.')),
        plain(&detail)
    )
}

pub(crate) fn verdict_word(verdict: Verdict) -> console::StyledObject<&'static str> {
    match verdict {
        Verdict::Pass => style("pass").green(),
        Verdict::Fail => style("fail").red(),
        Verdict::Inconclusive => style("inconclusive").yellow(),
    }
}

/// Text from a file, a program or a model, without the characters that a terminal would obey.
pub(crate) fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "")
}

/// A heading and its items, or nothing if there are none.
pub(crate) fn list(heading: &str, items: &[String]) -> String {
    let lines: String = items.iter().map(|item| format!("  - {}\n", plain(item))).collect();
    if items.is_empty() { lines } else { format!("{heading}:\n{lines}") }
}
