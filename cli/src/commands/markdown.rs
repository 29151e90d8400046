//! A session's answer as the description of a pull request.

use warpsmith_report::{Answer, describe_times};
use warpsmith_session::Summary;

use crate::terminal::plain;

pub(super) fn markdown(summary: &Summary, patch: &str) -> String {
    let (answer, kernel) = (Answer::of(summary), escaped(&summary.kernel));
    let Some(speedup) = &summary.speedup else {
        let why = escaped(&answer.why_unchanged.unwrap_or_default());
        return format!("## {kernel} is unchanged\n\nThere is no patch: {why}.\n");
    };
    let mut sentences = vec![format!("Kernel time goes from {}.", describe_times(speedup))];
    sentences.extend(answer.scope);
    sentences.extend(speedup.warnings.iter().map(|warning| format!("Warning: {warning}.")));

    let rows = answer.kernels.iter().flat_map(|table| {
        let heading = table.share_heading;
        table
            .rows
            .iter()
            .map(move |it| format!("{} ({heading} {}): {}", it.name, it.share, it.result))
    });
    let winners = summary.winners().into_iter().filter_map(|number| summary.candidate(number));
    let changes: Vec<String> = winners.map(|it| format!("{}: {}", it.kernel, it.title)).collect();
    let longest = patch.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "## {kernel}: {speedup}\n\n{}\n\n{}{}{}{}{fence}diff\n{patch}{fence}\n",
        escaped(&sentences.join(" ")),
        section("Kernels", &Vec::from_iter(rows)),
        section("Changed", &changes),
        section("Checked", &summary.coverage),
        section("Assumed", &summary.assumptions)
            + &section("To tidy", &summary.evidence.left_behind),
    )
}

fn section(heading: &str, items: &[String]) -> String {
    let lines: String = items.iter().map(|item| format!("- {}\n", escaped(item))).collect();
    if items.is_empty() { lines } else { format!("**{heading}**\n\n{lines}\n") }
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
