//! Tells how far a check is, in warp instructions.

use std::cell::Cell;

pub(crate) struct Meter<'a> {
    hear: &'a dyn Fn(u64, u64),
    done: Cell<u64>,
    expected: u64,
}

impl<'a> Meter<'a> {
    pub(super) fn new(hear: &'a dyn Fn(u64, u64), expected: u64) -> Self {
        Self { hear, done: Cell::new(0), expected }
    }

    pub(crate) fn add(&self, instructions: u64) {
        let done = self.done.get().saturating_add(instructions);
        self.done.set(done);
        (self.hear)(done, self.expected.max(done + done / 10));
    }
}
