//! Replacements in text: by position in a file, and by content in a kernel.

use std::ops::Range;

use crate::{Refusal, refuse};

/// New text for a range of bytes. The text has `\n` line ends, whatever the file has.
#[derive(Debug, Clone)]
pub(crate) struct Edit {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

impl Edit {
    pub(crate) fn insert(at: usize, text: String) -> Self {
        Self { range: at..at, text }
    }

    /// Later lines keep their numbers.
    pub(crate) fn erase(code: &str, range: Range<usize>) -> Self {
        Self { text: "\n".repeat(code[range.clone()].matches('\n').count()), range }
    }
}

/// `code` stays as it is if two of the edits overlap.
pub(crate) fn edited(code: &str, edits: Vec<Edit>) -> String {
    apply(code.as_bytes(), edits)
        .map_or_else(|_| code.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Edits at one position apply in the order given.
pub(crate) fn apply(source: &[u8], mut edits: Vec<Edit>) -> Result<Vec<u8>, Refusal> {
    let count = |needle: &[u8]| source.windows(needle.len()).filter(|w| *w == needle).count();
    let line_end: &[u8] = if 2 * count(b"\r\n") > count(b"\n") { b"\r\n" } else { b"\n" };
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut result, mut copied) = (Vec::with_capacity(source.len()), 0);
    for edit in edits {
        if edit.range.start < copied {
            refuse!("one launch of the kernel is inside another, or inside the kernel itself");
        }
        result.extend_from_slice(&source[copied..edit.range.start]);
        // A proposer saw bytes that are not UTF-8 as U+FFFD; a line that it kept gets them back.
        let old_lines =
            source[edit.range.clone()].split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let restored = |line: &str| {
            let body = line.trim();
            let old = body
                .contains('\u{FFFD}')
                .then(|| old_lines.clone().find(|old| String::from_utf8_lossy(old) == body));
            match old.flatten() {
                Some(old) => {
                    [&line.as_bytes()[..line.len() - line.trim_start().len()], old].concat()
                }
                None => line.as_bytes().to_vec(),
            }
        };
        result.extend(edit.text.split('\n').map(restored).collect::<Vec<_>>().join(line_end));
        copied = edit.range.end;
    }
    result.extend_from_slice(&source[copied..]);
    Ok(result)
}

/// Applies every (old, new) pair or none. Each old text must match one run of whole lines, apart
/// from white space at their ends.
pub fn replace_unique(text: &str, replacements: &[(String, String)]) -> Result<String, Refusal> {
    let mut lines: Vec<&str> = text.lines().collect();
    for (old, new) in replacements {
        let old: Vec<&str> = old.lines().map(str::trim).collect();
        let Some(first) = old.iter().find(|line| !line.is_empty()) else {
            refuse!("an edit has no old lines to show where it goes");
        };
        let matches = |run: &[&str]| run.iter().map(|line| line.trim()).eq(old.iter().copied());
        let places: Vec<usize> = lines
            .windows(old.len())
            .enumerate()
            .filter(|(_, run)| matches(run))
            .map(|(at, _)| at)
            .collect();
        match places[..] {
            [at] => drop(lines.splice(at..at + old.len(), new.lines())),
            [] => refuse!("the edit that starts at `{first}` matches no lines of the kernel"),
            _ => refuse!(
                "the edit that starts at `{first}` matches {} places; give more lines",
                places.len()
            ),
        }
    }
    Ok(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_lines_follow_the_file_and_latin_1_survives() {
        let source = b"a\r\n// caf\xE9\r\nz";
        let edit = Edit { range: 3..10, text: "b\n  // caf\u{FFFD}".into() };
        assert_eq!(apply(source, vec![edit]).unwrap(), b"a\r\nb\r\n  // caf\xE9\r\nz");
    }

    #[test]
    fn a_replacement_needs_exactly_one_match() {
        let pair = |old: &str| [(old.to_owned(), "new".to_owned())];
        assert_eq!(replace_unique("a\n  b\na", &pair("a\nb")).unwrap(), "new\na");
        assert!(replace_unique("a\nb\na", &pair("a")).unwrap_err().0.contains("2 places"));
        assert!(replace_unique("a", &pair("c")).unwrap_err().0.contains("no lines"));
    }
}
