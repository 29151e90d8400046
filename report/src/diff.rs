//! Two texts, side by side.

use std::ops::Range;

use serde::Serialize;
use similar::{Algorithm, DiffTag, TextDiff};

use crate::highlight::{Piece, highlight};

const CONTEXT_LINES: usize = 3;

#[derive(Serialize)]
pub(crate) struct Row<'a> {
    is_changed: bool,
    /// The line's number and text on the left, and on the right.
    sides: [Option<(usize, Vec<Piece<'a>>)>; 2],
}

/// The rows of each hunk.
pub(crate) fn side_by_side<'a>(old: &'a str, new: &'a str) -> Vec<Vec<Row<'a>>> {
    let [left, right] = [old, new].map(highlight);
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::configure().algorithm(Algorithm::Patience).diff_slices(&old, &new);
    let side = |lines: &[Vec<Piece<'a>>], range: &Range<usize>, at: usize| {
        range.clone().nth(at).and_then(|index| Some((index + 1, lines.get(index)?.clone())))
    };
    let rows = |(tag, old, new): (DiffTag, Range<usize>, Range<usize>)| {
        let row = |at| Row {
            is_changed: tag != DiffTag::Equal,
            sides: [side(&left, &old, at), side(&right, &new, at)],
        };
        Vec::from_iter((0..old.len().max(new.len())).map(row))
    };
    let hunks = diff.grouped_ops(CONTEXT_LINES);
    hunks.iter().map(|hunk| hunk.iter().flat_map(|it| rows(it.as_tag_tuple())).collect()).collect()
}
