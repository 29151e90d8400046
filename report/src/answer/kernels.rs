//! The table of several kernels: each one's share of the time, and its result.

use serde::Serialize;
use warpsmith_bench::Source;
use warpsmith_session::{Attempt, KernelResult, Outcome, Summary};

use super::unchanged::{percent, roofline_percent};
use super::{microseconds, one_line, timed};

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct KernelTable {
    /// It says where the times come from.
    pub share_heading: &'static str,
    pub rows: Vec<KernelRow>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct KernelRow {
    /// Kernels that one candidate replaces together share a row.
    pub name: String,
    /// Of the original's kernel time.
    pub share: String,
    pub result: String,
    /// The launches that the times are for.
    pub timed: String,
    pub candidate: Option<usize>,
}

impl KernelTable {
    pub(super) fn of(summary: &Summary) -> Self {
        let is_replaced = |it: &&KernelResult| it.outcome == Outcome::Improved && it.best.is_none();
        let mut kernels: Vec<_> = summary.kernels.iter().filter(|it| !is_replaced(it)).collect();
        let time = |kernel: &KernelResult| kernel.original_us.unwrap_or(0.0);
        kernels.sort_by(|a, b| time(b).total_cmp(&time(a)));
        let total_us: f64 = kernels.iter().map(|it| time(it)).sum();

        let row = |kernel: &&KernelResult| {
            let winner = kernel.best.and_then(|number| summary.candidate(number));
            let fused = winner.map(Attempt::fused_kernels).filter(|names| !names.is_empty());
            KernelRow {
                name: fused.map_or_else(|| kernel.name.clone(), |names| names.join(" + ")),
                share: kernel.original_us.map_or("unknown".to_owned(), |us| percent(us / total_us)),
                result: result(kernel),
                timed: timed(summary, kernel).unwrap_or_default().to_owned(),
                candidate: kernel.best,
            }
        };
        let is_measured = |kernel: &&KernelResult| {
            let alone = summary.evidence.of_kernel(&kernel.name).and_then(|it| it.time_source);
            kernel.speedup.as_ref().map(|it| it.source).or(alone) == Some(Source::Measured)
        };
        let mut with_times = kernels.iter().filter(|it| it.original_us.is_some());
        let is_all_measured = total_us > 0.0 && with_times.all(is_measured);
        Self {
            share_heading: if is_all_measured { "measured share" } else { "estimated share" },
            rows: kernels.iter().map(row).collect(),
        }
    }
}

fn result(kernel: &KernelResult) -> String {
    if let Some(speedup) = &kernel.speedup {
        let [before, after] =
            [speedup.original_us, speedup.candidate_us].map(|us| microseconds(us, speedup.source));
        return format!("{speedup}: {before} to {after}");
    }
    let Some(estimate) = &kernel.estimate else {
        return format!("unchanged: {}", one_line(&kernel.stop_reason));
    };
    let share =
        roofline_percent(estimate).map(|it| format!("at {it} of its roofline (estimated), "));
    format!("unchanged: {}limited by {}", share.unwrap_or_default(), estimate.bottleneck)
}
