//! A buffer's copy for one launch to write in. A large one is mapped copy-on-write, so that a sample
//! of blocks costs only the pages that it touches.

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use memmap2::{MmapMut, MmapOptions};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::param::page_size;

pub(super) const SMALLEST_MAPPED_BYTES: usize = 16 << 20;
/// From this size on, an allocation is a mapping of its own, which is unmapped when it is freed.
const SMALLEST_SHARED_BYTES: usize = 64 << 20;

static ZEROS: [u8; 1 << 16] = [0; _];

/// A file in memory for each large buffer that is still in use.
static IMAGES: Mutex<Vec<(Weak<Vec<u8>>, File)>> = Mutex::new(Vec::new());

pub(crate) enum WorkingCopy {
    Copied(Vec<u8>),
    Mapped(MmapMut),
}

impl WorkingCopy {
    pub(crate) fn of(bytes: &Arc<Vec<u8>>) -> io::Result<Self> {
        if bytes.len() < SMALLEST_MAPPED_BYTES {
            return Ok(Self::Copied(bytes.to_vec()));
        }
        let mut images = IMAGES.lock().unwrap_or_else(PoisonError::into_inner);
        images.retain(|(owner, _)| owner.strong_count() > 0);
        let known = images.iter().position(|(owner, _)| owner.as_ptr() == Arc::as_ptr(bytes));
        // In the file, each byte has the same place within its page.
        let lead = bytes.as_ptr().addr() % page_size();
        if known.is_none() {
            let file = File::from(memfd_create("warpsmith-input", MemfdFlags::CLOEXEC)?);
            file.set_len((lead + bytes.len()) as u64)?;
            let mut written = 0;
            for (number, piece) in bytes.chunks(ZEROS.len()).enumerate().filter(|it| it.1 != ZEROS)
            {
                file.write_all_at(piece, (lead + number * ZEROS.len()) as u64)?;
                written += piece.len();
            }
            // A buffer of mostly zeros may take no memory as it is.
            if bytes.len() >= SMALLEST_SHARED_BYTES && written > bytes.len() / 2 {
                share_pages(bytes, &file)?;
            }
            images.push((Arc::downgrade(bytes), file));
        }
        let (_, file) = &images[known.unwrap_or(images.len() - 1)];
        // SAFETY: the file has no name, and is never written again.
        unsafe { MmapOptions::new().offset(lead as u64).map_copy(file) }.map(Self::Mapped)
    }

    pub(crate) fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Mapped(bytes) => bytes.to_vec(),
        }
    }
}

/// Puts the pages of `image` in the place of those of `bytes`, so that the two take memory only once.
fn share_pages(bytes: &[u8], image: &File) -> io::Result<()> {
    let (page, start) = (page_size(), bytes.as_ptr());
    let inner = &bytes[start.align_offset(page)..];
    let offset = (start.addr() % page).next_multiple_of(page) as u64;
    // SAFETY: these whole pages lie within `bytes`, and the private mapping has the same contents.
    unsafe {
        mmap(
            inner.as_ptr().cast_mut().cast(),
            inner.len() / page * page,
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE | MapFlags::FIXED,
            image,
            offset,
        )?;
    }
    Ok(())
}

impl Deref for WorkingCopy {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl DerefMut for WorkingCopy {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_to_a_large_copy_reaches_no_other() {
        let pattern = || Vec::from_iter((0..SMALLEST_SHARED_BYTES + 5).map(|at| (at % 251) as u8));
        let bytes = Arc::new(pattern());
        let mut first = WorkingCopy::of(&bytes).unwrap();
        first[5000] = 1;
        assert!(WorkingCopy::of(&bytes).unwrap().into_vec() == *bytes);
        assert!(*bytes == pattern());
        assert_eq!(first[4999..5001], [230, 1]);
    }
}
