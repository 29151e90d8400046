//! The race checker's record of global memory, which all blocks share. It is made a page at a time, and
//! only for buffers that the kernel may write.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::handoffs::Flag;
use super::page_cells::{PAGE_WORDS, PageCells};
use crate::machine::GlobalMemory;
use crate::program::Program;

pub(crate) struct GlobalShadow<'a> {
    memory: &'a GlobalMemory<'a>,
    /// For each buffer. A table exists once the buffer is known to be written.
    tables: Vec<OnceLock<Box<PageTable>>>,
    /// What each flag hands to the blocks that read it.
    flags: Mutex<FxHashMap<Flag, Clock>>,
    /// With blocks on several cores, a race between them makes results and messages a matter of chance.
    /// So such a run is given up, its writes are undone, and it is repeated on one core.
    is_tentative: bool,
    is_undoable: bool,
    is_given_up: AtomicBool,
}

type PageTable = [OnceLock<Box<Page>>];

struct Page {
    cells: Mutex<PageCells>,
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
            flags: Mutex::default(),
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
        let blank = || Page { cells: Mutex::new(PageCells::new()), original: OnceLock::new() };
        self.table(buffer)[page].get_or_init(|| Box::new(blank()))
    }

    #[inline]
    pub(super) fn tracks(&self, buffer: usize) -> bool {
        self.tables[buffer].get().is_some()
    }

    pub(super) fn cells(&self, buffer: usize, page: usize) -> MutexGuard<'_, PageCells> {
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

    pub(super) fn release(&self, flag: Flag, visible: &Clock) {
        let mut flags = self.flags.lock().unwrap_or_else(PoisonError::into_inner);
        let left = flags.entry(flag).or_default();
        *left = left.join(visible);
    }

    pub(super) fn acquire(&self, flag: Flag) -> Clock {
        let flags = self.flags.lock().unwrap_or_else(PoisonError::into_inner);
        flags.get(&flag).cloned().unwrap_or_default()
    }
}
