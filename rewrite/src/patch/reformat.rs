//! Takes a formatter's replacements on the lines that a patch changed, and no others.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use similar::{Algorithm, DiffTag, capture_diff_slices};
use warpsmith_syntax::tokens::{self, line_number, line_start};

use crate::source::edit::{self, Edit};

/// The lines of a patched file that are the patch's own.
#[non_exhaustive]
pub struct ChangedLines<'a> {
    source: &'a [u8],
    /// From 1.
    numbers: BTreeSet<u32>,
}

impl<'a> ChangedLines<'a> {
    pub fn of(old: &[u8], new: &'a [u8]) -> Self {
        let [old_lines, new_lines] =
            [old, new].map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
        let mut numbers = BTreeSet::new();
        for change in capture_diff_slices(Algorithm::Patience, &old_lines, &new_lines) {
            if change.tag() != DiffTag::Equal {
                numbers.extend(change.new_range().map(|at| at as u32 + 1));
            }
        }
        // A new block's closing brace may look like an old line, by chance.
        let mut open_lines = Vec::new();
        let (mut line, mut counted) = (1, 0);
        for token in tokens::code(new).iter().filter(|it| it.is_any(&["{", "}"])) {
            line += new[counted..token.start].iter().filter(|&&byte| byte == b'\n').count() as u32;
            counted = token.start;
            if token.is("{") {
                open_lines.push(line);
            } else if open_lines.pop().is_some_and(|open| numbers.contains(&open))
                && new_lines[line as usize - 1].trim_ascii() == b"}"
            {
                numbers.insert(line);
            }
        }
        Self { source: new, numbers }
    }

    pub fn runs(&self) -> Vec<RangeInclusive<u32>> {
        let numbers = Vec::from_iter(self.numbers.iter().copied());
        numbers.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..=run[run.len() - 1]).collect()
    }

    /// The file with those of the `replacements` that leave other lines alone. It keeps its line ends.
    pub fn with_replacements(&self, replacements: Vec<(Range<usize>, String)>) -> Vec<u8> {
        let edits =
            replacements.into_iter().filter_map(|(range, text)| self.own_part(range, &text));
        edit::apply(self.source, edits.collect()).unwrap_or_else(|_| self.source.to_vec())
    }

    fn own_part(&self, range: Range<usize>, text: &str) -> Option<Edit> {
        self.source.get(range.clone())?;
        let [first, last] = [range.start, range.end].map(|at| line_number(self.source, at));
        if (first..=last).all(|line| self.numbers.contains(&line)) {
            return Some(Edit { range, text: text.replace('\r', "") });
        }
        // A line's indentation is replaced together with the end of the line before it.
        let (_, indentation) = text.rsplit_once('\n')?;
        let range = line_start(self.source, range.end)..range.end;
        self.numbers.contains(&last).then(|| Edit { range, text: indentation.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_lines_keep_their_blanks_and_the_file_its_line_ends() {
        let (old, new) = (b"a( 1);  \r\nz( 3);\r\n", b"a( 1);  \r\nb( 2); c;\r\nz( 3);\r\n");
        let changed = ChangedLines::of(old, new);
        assert_eq!(changed.runs(), [2..=2]);
        let replacements =
            [(2..3, ""), (6..10, "\n  "), (12..13, ""), (16..17, "\n  "), (19..21, "\n  ")];
        assert_eq!(
            changed.with_replacements(replacements.map(|(at, text)| (at, text.to_owned())).into()),
            b"a( 1);  \r\n  b(2);\r\n  c;\r\nz( 3);\r\n"
        );
    }
}
