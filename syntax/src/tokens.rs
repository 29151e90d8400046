//! Splits CUDA source into tokens, without expanding macros.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    Word,
    Number,
    Literal,
    Punctuation,
    /// A whole preprocessor line, with its continuations.
    Directive,
    Comment,
}

#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Token<'a> {
    pub kind: Kind,
    /// Up to the first byte that is not UTF-8.
    pub text: &'a str,
    pub start: usize,
    pub end: usize,
}

/// `<` and `>` stay single, because they also bracket templates and launches.
const OPERATORS: [&str; 13] =
    ["<<=", ">>=", "::", "->", "++", "--", "==", "!=", "<=", ">=", "&&", "||", "##"];

/// These join two lines, so a `#` after one starts no directive.
const SPLICES: [&[u8]; 2] = [b"\\\n", b"\\\r\n"];

/// The tokens of `source`, without its comments.
pub fn code(source: &[u8]) -> Vec<Token<'_>> {
    with_comments(source).into_iter().filter(|token| token.kind != Kind::Comment).collect()
}

pub fn with_comments(source: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut at = text_start(source);
    let mut at_line_start = true;
    while let Some(&byte) = source.get(at) {
        if byte.is_ascii_whitespace() {
            at_line_start |= byte == b'\n';
            at += 1;
            continue;
        }
        let rest = &source[at..];
        if let Some(splice) = SPLICES.iter().find(|splice| rest.starts_with(splice)) {
            at += splice.len();
            continue;
        }
        let (kind, length) = if byte == b'#' && at_line_start {
            (Kind::Directive, directive_length(rest))
        } else {
            next_token(rest)
        };
        let text = rest[..length].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        tokens.push(Token { kind, text, start: at, end: at + length });
        at_line_start &= kind == Kind::Comment;
        at += length;
    }
    tokens
}

/// The kind and length of the token that `rest` starts with. A blank or a `#` counts as punctuation.
pub fn next_token(rest: &[u8]) -> (Kind, usize) {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    let after = |needle: &[u8], from: usize| {
        let found = rest[from..].windows(needle.len()).position(|window| window == needle);
        found.map_or(rest.len(), |at| from + at + needle.len())
    };
    match rest {
        [b'/', b'/', ..] => (Kind::Comment, line_length(rest)),
        [b'/', b'*', ..] => (Kind::Comment, after(b"*/", 2)),
        [b'R', b'"', ..] => {
            let body = after(b"(", 2);
            let closing = [b")", &rest[2..body.max(3) - 1], b"\""].concat();
            (Kind::Literal, after(&closing, body))
        }
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            while rest.get(at).is_some_and(|byte| byte != quote && *byte != b'\n') {
                at += if rest[at] == b'\\' { 2 } else { 1 };
            }
            (Kind::Literal, (at + usize::from(rest.get(at) == Some(quote))).min(rest.len()))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let continues = |at: &usize| match rest[*at] {
                b'+' | b'-' => b"eEpP".contains(&rest[at - 1]),
                b'\'' => rest.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
                byte => is_word(byte) || byte == b'.',
            };
            (Kind::Number, 1 + (1..rest.len()).take_while(continues).count())
        }
        [byte, ..] if is_word(*byte) => {
            (Kind::Word, rest.iter().take_while(|&&byte| is_word(byte)).count())
        }
        _ => {
            let operator = OPERATORS.iter().find(|operator| rest.starts_with(operator.as_bytes()));
            (Kind::Punctuation, operator.map_or(1, |operator| operator.len()))
        }
    }
}

/// Up to the end of the line, or of the last line that backslashes join to it.
fn line_length(rest: &[u8]) -> usize {
    let ends = (0..rest.len()).filter(|&at| rest[at] == b'\n');
    let mut lines = ends.map(|at| rest[..at].strip_suffix(b"\r").unwrap_or(&rest[..at]));
    lines.find(|line| !line.ends_with(b"\\")).map_or(rest.len(), <[u8]>::len)
}

fn directive_length(rest: &[u8]) -> usize {
    let (mut at, mut end) = (1, line_length(rest));
    while at < end {
        at += next_token(&rest[at..]).1;
        if at > end {
            // A block comment carries the directive on to the line where it closes.
            end = at + line_length(&rest[at..]);
        }
    }
    end
}

impl<'a> Token<'a> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.contains(&self.text)
    }

    pub fn is_word(&self) -> bool {
        self.kind == Kind::Word
    }

    /// The tokens after a directive's `#`; none for any other token.
    pub fn directive_parts(&self) -> Vec<Token<'a>> {
        let inner = if self.kind == Kind::Directive { &self.text[1..] } else { "" };
        code(inner.as_bytes()).into_iter().filter(|token| !token.is("\\")).collect()
    }
}

/// The position of the bracket that closes the one at `open`.
pub fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&at| {
        depth += depth_change(&tokens[at]);
        depth <= 0
    })
}

pub fn depth_change(token: &Token<'_>) -> i32 {
    i32::from(token.is_any(&["(", "[", "{"])) - i32::from(token.is_any(&[")", "]", "}"]))
}

/// Splits at commas outside brackets; in a list of declarations, `<` and `>` are brackets too.
pub fn split_list<'t, 'a>(tokens: &'t [Token<'a>], declarations: bool) -> Vec<&'t [Token<'a>]> {
    if tokens.is_empty() {
        return Vec::new();
    }
    let mut depth = 0;
    let is_separator = |token: &Token<'_>| {
        depth += depth_change(token);
        if declarations {
            depth += i32::from(token.is("<")) - i32::from(token.is(">"));
        }
        depth == 0 && token.is(",")
    };
    tokens.split(is_separator).collect()
}

pub fn span(tokens: &[Token<'_>]) -> Range<usize> {
    tokens.first().map_or(0, |first| first.start)..tokens.last().map_or(0, |last| last.end)
}

/// The tokens on one line, with a space wherever the source has a gap.
pub fn one_line(tokens: &[Token<'_>]) -> String {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        if at > 0 && tokens[at - 1].end != token.start {
            text.push(' ');
        }
        text += token.text;
    }
    text
}

/// Every word of `tokens`, those inside directives too.
pub fn words<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let all =
        tokens.iter().flat_map(|token| std::iter::once(*token).chain(token.directive_parts()));
    all.filter(Token::is_word).map(|token| token.text)
}

/// Whether the code of `source` has this word.
pub fn mentions(source: &[u8], word: &str) -> bool {
    words(&code(source)).any(|own| own == word)
}

/// The offset after any byte-order mark.
pub fn text_start(source: &[u8]) -> usize {
    if source.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 }
}

pub fn line_start(source: &[u8], offset: usize) -> usize {
    source[..offset]
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(text_start(&source[..offset]), |at| at + 1)
}

pub fn line_number(source: &[u8], offset: usize) -> u32 {
    1 + source[..offset].iter().filter(|&&byte| byte == b'\n').count() as u32
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn comments_strings_and_directives_hide_what_is_in_them() {
        let source = b"a /* { */ \"}\\\"\" // x \\\n y\n #define B /* \n */ { \\\r\n }\nR\"z()\")z\" 1'000 1e-3f<<=";
        let texts: Vec<&str> = code(source).iter().map(|token| token.text).collect();
        assert_eq!(
            texts,
            [
                "a",
                "\"}\\\"\"",
                "#define B /* \n */ { \\\r\n }",
                "R\"z()\")z\"",
                "1'000",
                "1e-3f",
                "<<="
            ]
        );
    }

    fn is_blank(gap: &[u8]) -> bool {
        let text = String::from_utf8_lossy(gap);
        text.replace("\\\r\n", "").replace("\\\n", "").trim_ascii().is_empty()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn tokens_cover_all_but_white_space_and_line_splices(source in prop::collection::vec(prop::sample::select(b"R\"'/*\\#\n\r (a1.e-\xE9".as_slice()), 0..30)) {
            let mut at = 0;
            for token in with_comments(&source) {
                prop_assert!(is_blank(&source[at..token.start]) && token.end > token.start);
                at = token.end;
            }
            prop_assert!(is_blank(&source[at..]));
        }
    }
}
