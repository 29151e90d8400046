//! Replacements in the kernel's text.

use std::cmp::Reverse;

use warpsmith_extractor::syntax::{Kernel, Span};

#[derive(Default)]
pub(crate) struct Edits(Vec<(Span, String)>);

impl Edits {
    pub(crate) fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    /// Insertions at one offset keep their order.
    pub(crate) fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.replace(Span { start: offset, end: offset }, text);
    }

    /// The text of `span` once edited. An edit within another is dropped.
    pub(super) fn apply(mut self, kernel: &Kernel, span: Span) -> String {
        self.0.sort_by_key(|(at, _)| (at.start, at.end > at.start, Reverse(at.end)));
        let mut text = String::new();
        let mut done = span.start;
        for (at, replacement) in self.0 {
            if at.start >= done && at.end <= span.end {
                text += kernel.text(Span { start: done, end: at.start });
                text += &replacement;
                done = at.end;
            }
        }
        text + kernel.text(Span { start: done, end: span.end })
    }
}
