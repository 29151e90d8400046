//! Lines of code as an assumption quotes them.

use warpsmith_emulator::Location;

use super::listed;
use crate::case::Build;

const MOST_QUOTED: usize = 3;
const LONGEST_QUOTE: usize = 80;

/// The line without its indentation, its comment and its opening brace.
pub(super) fn code_at(build: &Build, at: &Location) -> String {
    let line = build.sources.line(&at.file, at.line).unwrap_or_default();
    line.split("//").next().unwrap_or_default().trim().trim_end_matches([' ', '{']).to_owned()
}

/// Whether the original's files hold this code too.
pub(super) fn is_originals(original: &Build, code: &str) -> bool {
    original.sources.files.values().any(|text| String::from_utf8_lossy(text).contains(code))
}

/// The first few distinct lines, and how many more there are.
pub(super) fn quoted(lines: impl IntoIterator<Item = String>) -> Option<String> {
    let mut quotes: Vec<String> = Vec::new();
    for code in lines {
        let quote = match code.char_indices().nth(LONGEST_QUOTE) {
            Some((end, _)) => format!("`{}…`", &code[..end]),
            None => format!("`{code}`"),
        };
        if !quotes.contains(&quote) {
            quotes.push(quote);
        }
    }
    if quotes.len() > MOST_QUOTED {
        let more = quotes.split_off(MOST_QUOTED).len();
        quotes.push(format!("{more} more"));
    }
    (!quotes.is_empty()).then(|| listed(&quotes))
}
