//! Splits PTX into tokens.

use crate::ParseError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name, number, directive or opcode, dots included.
    Word(&'a str),
    /// A string without its quotes.
    Text(&'a str),
    Mark(char),
    End,
}

pub(super) struct Tokens<'a> {
    rest: &'a str,
    next: Token<'a>,
    /// The line of `next`.
    line: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut tokens = Self { rest: text, next: Token::End, line: 1 };
        tokens.advance();
        tokens
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.next
    }

    pub(super) fn advance(&mut self) -> Token<'a> {
        let following = self.scan();
        std::mem::replace(&mut self.next, following)
    }

    pub(super) fn eat(&mut self, mark: char) -> bool {
        let found = self.next == Token::Mark(mark);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, mark: char) -> Result<(), ParseError> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    pub(super) fn word(&mut self) -> Result<&'a str, ParseError> {
        let Token::Word(word) = self.next else { return Err(self.expected("a name")) };
        self.advance();
        Ok(word)
    }

    pub(super) fn integer(&mut self) -> Result<u64, ParseError> {
        let value = match self.next {
            Token::Word(word) => parse_integer(word),
            _ => None,
        };
        let value = value.ok_or_else(|| self.expected("an integer"))?;
        self.advance();
        Ok(value)
    }

    pub(super) fn skip_past(&mut self, mark: char) -> Result<(), ParseError> {
        while self.next != Token::Mark(mark) && self.next != Token::End {
            self.advance();
        }
        self.expect(mark)
    }

    pub(super) fn skip_line(&mut self) {
        let line = self.line;
        while self.line == line && self.next != Token::End {
            self.advance();
        }
    }

    pub(super) fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError { line: self.line, message: message.into() }
    }

    pub(super) fn expected(&self, what: &str) -> ParseError {
        let found = match self.next {
            Token::Word(word) => format!("`{word}`"),
            Token::Text(_) => "a string".to_owned(),
            Token::Mark(mark) => format!("`{mark}`"),
            Token::End => "the end of the file".to_owned(),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    fn scan(&mut self) -> Token<'a> {
        self.skip_blanks();
        let Some(first) = self.rest.chars().next() else { return Token::End };
        if first == '"'
            && let Some(length) = self.rest[1..].find('"')
        {
            return Token::Text(&self.take(length + 2)[1..=length]);
        }
        match word_length(self.rest.as_bytes()) {
            0 => {
                self.take(first.len_utf8());
                Token::Mark(first)
            }
            length => Token::Word(self.take(length)),
        }
    }

    fn skip_blanks(&mut self) {
        loop {
            let length = if self.rest.starts_with("//") {
                self.rest.find('\n').unwrap_or(self.rest.len())
            } else if self.rest.starts_with("/*") {
                self.rest[2..].find("*/").map_or(self.rest.len(), |end| end + 4)
            } else {
                self.rest.len() - self.rest.trim_ascii_start().len()
            };
            if length == 0 {
                return;
            }
            self.line += self.take(length).bytes().filter(|&byte| byte == b'\n').count();
        }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}

fn word_length(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        length += match text[length..] {
            [b':', b':', ..] if length > 0 => 2,
            // Directives may touch, as in `.reg.b32`.
            [b'.', ..] if length > 0 && text[0] == b'.' => return length,
            [b'%', ..] if length > 0 => return length,
            [b'e' | b'E', b'+' | b'-', ..] if is_decimal(&text[..length]) => 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte) => 1,
            _ => return length,
        };
    }
}

fn is_decimal(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.')
}

pub(super) fn parse_integer(word: &str) -> Option<u64> {
    let word = word.strip_suffix('U').unwrap_or(word);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', _, ..] => (&word[1..], 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}
