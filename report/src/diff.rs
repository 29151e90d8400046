//! The differences between two listings, in blocks that can stand side by side or one above the other.

use std::ops::Range;

use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag, TextDiff};

use crate::listing::Line;

const CONTEXT_LINES: usize = 3;

/// Lines that both sides keep, or that the right has in place of the left's.
#[derive(Serialize)]
pub(crate) struct Block<'a> {
    is_changed: bool,
    old: Vec<Line<'a>>,
    new: Vec<Line<'a>>,
}

/// The blocks of each hunk.
pub(crate) fn hunks<'a>(old: &[Line<'a>], new: &[Line<'a>]) -> Vec<Vec<Block<'a>>> {
    let [old_texts, new_texts] = [old, new].map(|it| Vec::from_iter(it.iter().map(|it| it.text)));
    let diff =
        TextDiff::configure().algorithm(Algorithm::Patience).diff_slices(&old_texts, &new_texts);
    let part = |lines: &[Line<'a>], range: Range<usize>| lines[range].to_vec();
    let block = |op: &DiffOp| Block {
        is_changed: op.tag() != DiffTag::Equal,
        old: part(old, op.old_range()),
        new: part(new, op.new_range()),
    };
    diff.grouped_ops(CONTEXT_LINES).iter().map(|hunk| hunk.iter().map(block).collect()).collect()
}
