//! How far a launch's results are from those of a run in much higher precision.

use rustc_hash::FxHashMap;

/// What [`run_precisely`](crate::run_precisely) found.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RoundingErrors {
    /// By region, at the offset where each element starts.
    pub(crate) regions: Vec<HalfWords<f64>>,
}

impl RoundingErrors {
    /// What to add to the float element that starts at this byte to get the precise result. It is
    /// zero if the error is unknown, or if the launch did not write the element.
    pub fn at(&self, region: usize, byte_offset: usize) -> f64 {
        self.regions.get(region).map_or(0.0, |errors| errors.get(byte_offset))
    }
}

const PAGE_BYTES: usize = 1024;

/// A value for each 16 bits of some memory. Pages that hold only the default take no room.
#[derive(Debug, Clone, Default)]
pub(crate) struct HalfWords<T> {
    pages: FxHashMap<usize, Box<[T]>>,
}

impl<T: Copy + Default + PartialEq> HalfWords<T> {
    pub(crate) fn get(&self, offset: usize) -> T {
        let page = self.pages.get(&(offset / PAGE_BYTES));
        page.map_or(T::default(), |page| page[offset % PAGE_BYTES / 2])
    }

    pub(crate) fn set(&mut self, offset: usize, value: T) {
        let number = offset / PAGE_BYTES;
        if value != T::default() || self.pages.contains_key(&number) {
            let blank = || vec![T::default(); PAGE_BYTES / 2].into();
            self.pages.entry(number).or_insert_with(blank)[offset % PAGE_BYTES / 2] = value;
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    pub(crate) fn clear(&mut self) {
        self.pages.clear();
    }

    /// Each offset of each page that exists, with its value.
    pub(crate) fn into_entries(self) -> impl Iterator<Item = (usize, T)> {
        let pages = self.pages.into_iter();
        pages.flat_map(|(number, page)| (number * PAGE_BYTES..).step_by(2).zip(page))
    }
}
