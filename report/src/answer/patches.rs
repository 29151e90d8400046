//! The fastest patch and the smallest, side by side.

use serde::Serialize;
use warpsmith_session::{Offer, Summary, Trade};

use super::quoted;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PatchChoice {
    /// "fastest" or "smallest", with its kernel if there are several.
    pub label: String,
    pub candidate: usize,
    pub size: String,
    pub gain: String,
    /// `None` for the one that `apply` would write.
    pub command: Option<String>,
}

pub(super) fn choices(summary: &Summary) -> Vec<PatchChoice> {
    let mut choices = Vec::new();
    for trade in Trade::all(summary) {
        let kept = format!("; it saves {:.0}% as much time", (100.0 * trade.share_saved()).floor());
        choices.push(choice(summary, "fastest", trade.fastest, ""));
        choices.push(choice(summary, "smallest", trade.smallest, &kept));
    }
    choices
}

fn choice(summary: &Summary, kind: &str, offer: Offer<'_>, remark: &str) -> PatchChoice {
    let Offer { candidate, speedup, new_lines } = offer;
    let is_single = summary.kernels.len() == 1;
    let fused = candidate.fused_kernels().join(" + ");
    let over = if fused.is_empty() { fused } else { format!(", over {fused}") };
    let command = format!("warpsmith review {} --pick {kind}", quoted(&summary.session));
    PatchChoice {
        label: if is_single { kind.to_owned() } else { format!("{}, {kind}", candidate.kernel) },
        candidate: candidate.number,
        size: format!("{new_lines} new {}", if new_lines == 1 { "line" } else { "lines" }),
        gain: format!("{speedup}{over}{remark}"),
        command: (!summary.winners().contains(&candidate.number)).then_some(command),
    }
}
