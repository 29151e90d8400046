//! Keeps the author's comments with the statements that they describe.

use std::cell::RefCell;
use std::collections::BTreeSet;

use warpsmith_extractor::syntax::{Kernel, Span, text};

use super::Code;
use super::code::{line_up_to, outdented};

/// Hands out each comment once, however often its statement is printed.
pub(crate) struct Comments<'a> {
    source: &'a str,
    all: Vec<Span>,
    printed: RefCell<BTreeSet<Span>>,
}

impl<'a> Comments<'a> {
    pub(super) fn of(kernel: &'a Kernel) -> Self {
        let all = text::comments(&kernel.source, kernel.body.span);
        Self { source: &kernel.source, all, printed: RefCell::default() }
    }

    /// The comments on the lines just before `code`.
    pub(crate) fn above(&self, code: Span) -> Code {
        let mut lines = Code::default();
        for comment in self.run_above(code).into_iter().rev() {
            lines.append(outdented(self.source, comment.start, self.take(comment)));
        }
        lines
    }

    /// The comment that follows `code` on its last line, with space before it.
    pub(crate) fn beside(&self, code: Span) -> String {
        match self.next_on_line(code).map(|comment| self.take(comment)) {
            None | Some("") => String::new(),
            Some(comment) => format!("  {comment}"),
        }
    }

    /// Where `code` starts, counting the comments that have lines of their own above it.
    pub(crate) fn start_of_those_above(&self, code: Span) -> usize {
        let has_own_line =
            |comment: &Span| line_up_to(self.source, comment.start).trim().is_empty();
        self.run_above(code).into_iter().take_while(has_own_line).last().unwrap_or(code).start
    }

    /// Where `code` ends, counting the comment beside it.
    pub(crate) fn end_of_line(&self, code: Span) -> usize {
        self.next_on_line(code).unwrap_or(code).end
    }

    /// Whether the character before `offset` belongs to a comment.
    pub(crate) fn ends_at(&self, offset: usize) -> bool {
        self.all.iter().any(|comment| comment.start < offset && offset <= comment.end)
    }

    /// Nearest first.
    fn run_above(&self, code: Span) -> Vec<Span> {
        let mut run = Vec::new();
        let mut next = code.start;
        for &comment in self.all.iter().rev().filter(|comment| comment.end <= code.start) {
            // A comment after `{` is about what follows, and one after a statement is not.
            let before = line_up_to(self.source, comment.start).trim();
            if !self.source[comment.end..next].trim().is_empty() || before.ends_with([';', '}']) {
                break;
            }
            run.push(comment);
            next = comment.start;
        }
        run
    }

    fn next_on_line(&self, code: Span) -> Option<Span> {
        let next = *self.all.iter().find(|comment| comment.start >= code.end)?;
        self.source[code.end..next.start].trim_matches([' ', '\t']).is_empty().then_some(next)
    }

    fn take(&self, comment: Span) -> &'a str {
        let is_new = self.printed.borrow_mut().insert(comment);
        if is_new { &self.source[comment.start..comment.end] } else { "" }
    }
}
