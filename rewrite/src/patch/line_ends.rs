//! Keeps the spaces at the ends of lines that a patch does not otherwise change.

use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::Files;

#[doc(hidden)]
pub fn keep_trailing_spaces(before: &Files, after: &mut Files) {
    for (path, new) in after.iter_mut() {
        if let Some(old) = before.get(path).filter(|old| **old != *new) {
            *new = with_old_line_ends(old, new);
        }
    }
}

fn with_old_line_ends(old: &[u8], new: &[u8]) -> Vec<u8> {
    let [old, mut new] =
        [old, new].map(|text| Vec::from_iter(text.split_inclusive(|&it| it == b'\n')));
    let [bare_old, bare_new] = [&old, &new].map(|lines| {
        Vec::from_iter(lines.iter().map(|&it| (it.trim_ascii_end(), it.ends_with(b"\n"))))
    });
    for op in capture_diff_slices(Algorithm::Patience, &bare_old, &bare_new) {
        if let DiffOp::Equal { old_index, new_index, len } = op {
            new[new_index..][..len].copy_from_slice(&old[old_index..][..len]);
        }
    }
    new.concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_that_differ_in_nothing_else_get_their_ends_back() {
        assert_eq!(with_old_line_ends(b"a; \nb; \nc;", b"a;\nB;\nc;\nd;"), b"a; \nB;\nc;\nd;");
    }
}
