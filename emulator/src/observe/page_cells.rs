//! The race checker's cells for one page of global memory.
//!
//! A cell remembers one write, so stores to different bytes of it would hide each other. A page starts
//! with a cell for each word, and gets finer ones at its first narrower store.

use super::conflicts::{BYTES, Cell, Conflict, Record};

pub(super) const PAGE_WORDS: usize = 512;

pub(super) struct PageCells {
    /// 1, 2 or 4.
    per_word: usize,
    cells: Vec<Cell>,
}

impl PageCells {
    pub(super) fn new() -> Self {
        Self { per_word: 1, cells: vec![Cell::default(); PAGE_WORDS] }
    }

    /// Makes the cells no wider than a store of this many `bytes`.
    #[inline(always)]
    pub(super) fn fit(&mut self, bytes: u32) {
        if (bytes as usize) * self.per_word < 4 {
            self.split(4 / bytes as usize);
        }
    }

    #[cold]
    fn split(&mut self, per_word: usize) {
        let part = |at: usize| {
            let Cell { write, read } = self.cells[at * self.per_word / per_word];
            let [write, read] = [write, read].map(|it| within(it, at % per_word, per_word));
            Cell { write: write.unwrap_or_default(), read: read.unwrap_or_default() }
        };
        self.cells = (0..PAGE_WORDS * per_word).map(part).collect();
        self.per_word = per_word;
    }

    /// Calls `check` for each cell of the page's `word` that `access` reaches, and gives the first conflict.
    #[inline(always)]
    pub(super) fn visit(
        &mut self,
        word: usize,
        access: Record,
        check: impl Fn(&mut Cell, Record) -> Option<Conflict>,
    ) -> Option<Conflict> {
        let per_word = self.per_word;
        if per_word == 1 {
            return check(&mut self.cells[word], access);
        }
        let mut first = None;
        for (part, cell) in self.cells[word * per_word..][..per_word].iter_mut().enumerate() {
            if let Some(own) = within(access, part, per_word) {
                first = first.or(check(cell, own));
            }
        }
        first
    }
}

/// What `record` does to one of the `parts` of its word, if anything.
#[inline(always)]
fn within(record: Record, part: usize, parts: usize) -> Option<Record> {
    let width = 4 / parts;
    let bytes = record.get(BYTES) & ((1 << width) - 1) << (part * width);
    (bytes != 0).then(|| record.with(BYTES, bytes))
}
