//! The race checker's record of global memory, which all blocks share. It is made a page at a time, and
//! only for buffers that the kernel may write.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::conflicts::{BLOCK, Cell};
use crate::machine::GlobalMemory;
use crate::program::Program;

pub(super) const PAGE_WORDS: usize = 512;

pub(crate) struct GlobalShadow<'a> {
    memory: &'a GlobalMemory<'a>,
    /// For each buffer. A table exists once the buffer is known to be written.
    tables: Vec<OnceLock<Box<PageTable>>>,
    /// By the low bits of a block's ordinal, the time of its last device-wide fence.
    fences: OnceLock<Box<[AtomicU32]>>,
    /// With blocks on several cores, a race between them makes results and messages a matter of chance.
    /// So such a run is given up, its writes are undone, and it is repeated on one core.
    is_tentative: bool,
    is_undoable: bool,
    is_given_up: AtomicBool,
}

type PageTable = [OnceLock<Box<Page>>];

struct Page {
    cells: Mutex<[Cell; PAGE_WORDS]>,
    /// The words as they were before the first write of an undoable run, and then their marks.
    original: OnceLock<Box<[u32]>>,
}

impl<'a> GlobalShadow<'a> {
    pub(crate) fn new(
        memory: &'a GlobalMemory<'a>,
        program: &Program,
        is_tentative: bool,
        is_undoable: bool,
    ) -> Self {
        let tables = memory.buffers.iter().map(|_| OnceLock::new()).collect();
        let shadow = Self {
            memory,
            tables,
            fences: OnceLock::new(),
            is_tentative,
            is_undoable: is_undoable || is_tentative,
            is_given_up: AtomicBool::new(false),
        };
        let written: Vec<_> = match &program.written_through {
            Some(pointers) => {
                pointers.iter().filter_map(|&pointer| memory.buffer_behind(pointer)).collect()
            }
            None => (0..memory.buffers.len()).collect(),
        };
        for buffer in written {
            shadow.table(buffer);
        }
        shadow
    }

    fn table(&self, buffer: usize) -> &PageTable {
        let pages = self.memory.buffers[buffer].words().len().div_ceil(PAGE_WORDS);
        self.tables[buffer].get_or_init(|| (0..pages).map(|_| OnceLock::new()).collect())
    }

    fn page(&self, buffer: usize, page: usize) -> &Page {
        let blank =
            || Page { cells: Mutex::new([Cell::default(); PAGE_WORDS]), original: OnceLock::new() };
        self.table(buffer)[page].get_or_init(|| Box::new(blank()))
    }

    #[inline]
    pub(super) fn tracks(&self, buffer: usize) -> bool {
        self.tables[buffer].get().is_some()
    }

    pub(super) fn cells(&self, buffer: usize, page: usize) -> MutexGuard<'_, [Cell; PAGE_WORDS]> {
        self.page(buffer, page).cells.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Must come before each write to the page.
    pub(super) fn preserve(&self, buffer: usize, page: usize) {
        if self.is_undoable {
            self.page(buffer, page).original.get_or_init(|| {
                let [words, marks] = self.contents(buffer, page);
                words.iter().chain(marks).map(|word| word.load(Relaxed)).collect()
            });
        }
    }

    /// A page's words, and the marks that say which of them are written.
    fn contents(&self, buffer: usize, page: usize) -> [&[AtomicU32]; 2] {
        let buffer = &self.memory.buffers[buffer];
        let marks = buffer.written.map_or(&[][..], |written| &written.bits);
        [(buffer.words(), PAGE_WORDS), (marks, PAGE_WORDS / 32)]
            .map(|(all, each)| all.chunks(each).nth(page).unwrap_or_default())
    }

    pub(super) fn note_race_between_blocks(&self) {
        if self.is_tentative {
            self.is_given_up.store(true, Relaxed);
        }
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.is_given_up.load(Relaxed)
    }

    pub(crate) fn undo_writes(&self) {
        for (buffer, table) in self.tables.iter().enumerate() {
            for (number, page) in table.get().into_iter().flatten().enumerate() {
                let Some(original) = page.get().and_then(|page| page.original.get()) else {
                    continue;
                };
                let words = self.contents(buffer, number).into_iter().flatten();
                words.zip(original).for_each(|(word, &value)| word.store(value, Relaxed));
            }
        }
    }

    pub(super) fn note_fence(&self, block: u32, time: u32) {
        let fences =
            self.fences.get_or_init(|| (0..=BLOCK.max()).map(|_| AtomicU32::new(0)).collect());
        fences[block as usize].store(time, Relaxed);
    }

    /// The time of the block's last fence, or zero. `None` if no block has executed one.
    pub(super) fn last_fence(&self, block: u32) -> Option<u32> {
        Some(self.fences.get()?[block as usize].load(Relaxed))
    }
}
