//! Code as numbered, coloured lines, and text whose line numbers lead to them.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Serialize;

use crate::highlight::{Piece, highlight};

const TAB_COLUMNS: usize = 4;

#[derive(Clone, Serialize)]
pub(crate) struct Line<'a> {
    pub(crate) number: u32,
    #[serde(skip)]
    pub(crate) text: &'a str,
    /// In columns. A line that wraps goes on to the right of it.
    indent: usize,
    pieces: Vec<Piece<'a>>,
}

/// A listing in the page. Its rows have the ids `id-N`.
pub(crate) struct Target {
    pub(crate) id: String,
    pub(crate) lines: Range<u32>,
}

/// Some text, and the id that it leads to.
pub(crate) type Span = (String, Option<String>);

pub(crate) fn numbered(code: &str, first_line: u32) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for (number, (text, pieces)) in (first_line..).zip(code.lines().zip(highlight(code))) {
        let blanks = text.chars().take_while(|c| c.is_whitespace());
        let indent = blanks.map(|c| if c == '\t' { TAB_COLUMNS } else { 1 }).sum();
        lines.push(Line { number, text, indent, pieces });
    }
    lines
}

impl Target {
    pub(crate) fn new(id: String, code: &str, first_line: u32) -> Self {
        Self { id, lines: first_line..first_line + code.lines().count() as u32 }
    }

    pub(crate) fn row(&self, line: u32) -> Option<String> {
        self.lines.contains(&line).then(|| format!("{}-{line}", self.id))
    }

    /// Splits `text` at the numbers in "line 7", "line 7 -> 9" or "lines 7, 8 and 9". One that is
    /// followed by "of" is in another file.
    pub(crate) fn link(&self, text: &str) -> Vec<Span> {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"\blines? \d+(?:(?:, | and | -> )\d+)*", r"\d+"]
                .map(|pattern| Regex::new(pattern).expect("it is tested"))
        });
        let [mention, number] = &*PATTERNS;
        let (mut spans, mut copied) = (Vec::new(), 0);
        for mention in mention.find_iter(text) {
            for number in number.find_iter(mention.as_str()) {
                let (start, end) =
                    (mention.start() + number.start(), mention.start() + number.end());
                let row = number.as_str().parse().ok().and_then(|line| self.row(line));
                if row.is_some()
                    && !text[end..].starts_with(" of ")
                    && !text[end..].starts_with(" more")
                {
                    spans.push((text[copied..start].to_owned(), None));
                    spans.push((number.as_str().to_owned(), row));
                    copied = end;
                }
            }
        }
        spans.push((text[copied..].to_owned(), None));
        spans
    }
}

pub(crate) fn unlinked(text: &str) -> Vec<Span> {
    vec![(text.to_owned(), None)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_listings_own_lines_become_links_and_no_text_is_lost() {
        let target = Target::new("k".into(), "a\nb\nc", 7);
        let text = "8 threads race at line 7, on lines 8, 30 and 9, and at line 8 of other.h";
        let spans = target.link(text);
        assert_eq!(String::from_iter(spans.iter().map(|it| &*it.0)), text);
        assert_eq!(Vec::from_iter(spans.into_iter().filter_map(|it| it.1)), ["k-7", "k-8", "k-9"]);
    }
}
