//! Finds comments and brackets around the source ranges that clang gives.

use warpsmith_syntax::tokens::{Kind, next_token};

use super::Span;

/// The words of `text` that could be names, those in comments and strings included.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}

/// The comments that start within `span`.
pub fn comments(source: &str, span: Span) -> Vec<Span> {
    let mut found = Vec::new();
    let mut at = span.start;
    while at < span.end.min(source.len()) {
        match comment_end(source, at) {
            Some(end) => {
                found.push(Span { start: at, end });
                at = end;
            }
            None => at = token_end(source, at),
        }
    }
    found
}

/// The first offset from `at` on that is neither white space nor a comment.
pub(super) fn skip_blank(source: &str, mut at: usize) -> usize {
    loop {
        if let Some(end) = comment_end(source, at) {
            at = end;
        } else if source.as_bytes().get(at).is_some_and(u8::is_ascii_whitespace) {
            at += 1;
        } else {
            return at;
        }
    }
}

/// The offset after `symbol`, if that is the next token from `at` on.
pub(super) fn after(source: &str, at: usize, symbol: &str) -> Option<usize> {
    let start = skip_blank(source, at);
    source.get(start..)?.starts_with(symbol).then_some(start + symbol.len())
}

/// The offset after the bracket that closes the one at `open`.
pub(super) fn after_closing(source: &str, open: usize) -> Option<usize> {
    let mut depth = 0;
    let mut at = open;
    loop {
        match source.as_bytes().get(at)? {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth <= 1 => return Some(at + 1),
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        at = skip_blank(source, token_end(source, at));
    }
}

fn comment_end(source: &str, at: usize) -> Option<usize> {
    let (kind, length) = next_token(source.as_bytes().get(at..)?);
    (kind == Kind::Comment).then_some(at + length)
}

fn token_end(source: &str, at: usize) -> usize {
    at + next_token(&source.as_bytes()[at..]).1
}

/// A file as UTF-8 without carriage returns, with the way there from clang's byte offsets.
pub(super) struct Source {
    pub(super) text: String,
    offsets: Vec<usize>,
}

impl Source {
    /// Bytes that are not UTF-8 are read as Latin-1.
    pub(super) fn decode(bytes: &[u8]) -> Self {
        let mut text = String::with_capacity(bytes.len());
        let mut offsets = Vec::with_capacity(bytes.len() + 1);
        for chunk in bytes.utf8_chunks() {
            let valid = chunk.valid().chars().map(|c| (c, c.len_utf8()));
            let invalid = chunk.invalid().iter().map(|&byte| (char::from(byte), 1));
            for (character, width) in valid.chain(invalid) {
                offsets.extend(std::iter::repeat_n(text.len(), width));
                if character != '\r' {
                    text.push(character);
                }
            }
        }
        offsets.push(text.len());
        Self { text, offsets }
    }

    pub(super) fn span(&self, file_offset: usize, bytes: usize) -> Option<Span> {
        let (start, end) = (self.offsets.get(file_offset)?, self.offsets.get(file_offset + bytes)?);
        Some(Span { start: *start, end: *end })
    }

    pub(super) fn slice(&self, span: Span) -> &str {
        self.text.get(span.start..span.end).unwrap_or_default()
    }
}
