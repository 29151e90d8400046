//! Puts the compiler's errors about a candidate into words for its author.

use warpsmith_bench::{Reason, ReasonKind};
use warpsmith_rewrite::{PROBE_NAME, Spliced};
use warpsmith_workload::{Diagnostics, Sources};

const MOST_ERRORS_SHOWN: usize = 5;

/// Quotes only from our own copy of the program: the compiler would quote any file that it was led to.
pub(super) fn compile_error(
    diagnostics: &Diagnostics,
    sources: &Sources,
    spliced: &Spliced,
) -> Reason {
    let mut reason = Reason::new(ReasonKind::Compile, "");
    let mut messages: Vec<String> = Vec::new();
    for (place, message) in diagnostics.errors() {
        let own = place.and_then(|(file, line)| Some((file, line, sources.line(file, line)?)));
        let text = match own {
            Some((_, line, quoted))
                if Some(line) == spliced.probe_line && quoted.contains(PROBE_NAME) =>
            {
                format!("{message}, in a launch comment")
            }
            Some((file, line, quoted)) => {
                let place =
                    if reason.line.is_some() { format!("line {line}: ") } else { String::new() };
                (reason.file, reason.line) =
                    (reason.file.or(Some(file.to_owned())), reason.line.or(Some(line)));
                format!("{place}{message}, in `{quoted}`")
            }
            None => message.to_owned(),
        };
        if !messages.contains(&text) && messages.len() < MOST_ERRORS_SHOWN {
            messages.push(text);
        }
    }
    let message = if messages.is_empty() {
        "the compiler failed with no message".to_owned()
    } else {
        messages.join("\n")
    };
    Reason { message, ..reason }
}
