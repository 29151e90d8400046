//! Copies of a buffer. A large one is kept in a file in memory and mapped copy-on-write, so that a sample
//! of blocks costs only the pages that it touches.

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use memmap2::{MmapMut, MmapOptions};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use rustix::param::page_size;

/// From this size on, an allocation is a mapping of its own, which is unmapped when it is freed.
const SMALLEST_SHARED_BYTES: usize = 64 << 20;

/// Part of a buffer, with its offset.
pub(crate) type Piece<'a> = (usize, &'a [u8]);

static ZEROS: [u8; 1 << 16] = [0; _];

/// A file in memory for each large buffer that is still in use.
static IMAGES: Mutex<Vec<(Weak<Vec<u8>>, File)>> = Mutex::new(Vec::new());

/// For one launch to write in.
#[doc(hidden)]
#[non_exhaustive]
pub enum WorkingCopy {
    Copied(Vec<u8>),
    Mapped(MmapMut),
}

impl WorkingCopy {
    pub const SMALLEST_MAPPED_BYTES: usize = 16 << 20;

    pub fn of(bytes: &Arc<Vec<u8>>) -> io::Result<Self> {
        if bytes.len() < Self::SMALLEST_MAPPED_BYTES {
            return Ok(Self::Copied(bytes.to_vec()));
        }
        let mut images = images();
        let known = images.iter().position(|(owner, _)| owner.as_ptr() == Arc::as_ptr(bytes));
        if known.is_none() {
            let pieces = without_zeros(&[(0, bytes)]);
            let (image, is_shared) = (blank_image(bytes)?, is_worth_sharing(bytes.len(), &pieces));
            // Part by part, so that the buffer never takes memory twice.
            for part in pieces.chunks(SMALLEST_SHARED_BYTES / ZEROS.len()) {
                let end = write_pieces(&image, lead(bytes), part)?;
                if is_shared {
                    // SAFETY: the image has the same contents up to there.
                    unsafe { share_pages(bytes.as_ptr().cast_mut(), end, &image)? };
                }
            }
            images.push((Arc::downgrade(bytes), image));
        }
        let (_, file) = &images[known.unwrap_or(images.len() - 1)];
        // SAFETY: the file has no name, and is never written again.
        unsafe { MmapOptions::new().offset(lead(bytes)).map_copy(file) }.map(Self::Mapped)
    }

    pub fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Mapped(bytes) => bytes.to_vec(),
        }
    }
}

/// `length` bytes that are zero but for `pieces`. A large buffer goes straight to its image, and so is copied once.
pub(crate) fn snapshot(length: usize, pieces: &[Piece<'_>]) -> io::Result<Arc<Vec<u8>>> {
    let (mut bytes, pieces) = (vec![0; length], without_zeros(pieces));
    if !is_worth_sharing(length, &pieces) {
        for (offset, piece) in pieces {
            bytes[offset..][..piece.len()].copy_from_slice(piece);
        }
        return Ok(Arc::new(bytes));
    }
    let (image, lead, page) = (blank_image(&bytes)?, lead(&bytes), page_size());
    write_pieces(&image, lead, &pieces)?;
    // SAFETY: nothing else refers to `bytes`.
    unsafe { share_pages(bytes.as_mut_ptr(), length, &image)? };
    // The first page and the last may hold other things too, and were not replaced.
    image.read_exact_at(&mut bytes[..page], lead)?;
    image.read_exact_at(&mut bytes[length - page..], lead + (length - page) as u64)?;
    let bytes = Arc::new(bytes);
    images().push((Arc::downgrade(&bytes), image));
    Ok(bytes)
}

/// An image outlives its buffer until the next is asked for, or until this is called.
pub(crate) fn free_unused_images() {
    drop(images());
}

fn images() -> MutexGuard<'static, Vec<(Weak<Vec<u8>>, File)>> {
    let mut images = IMAGES.lock().unwrap_or_else(PoisonError::into_inner);
    images.retain(|(owner, _)| owner.strong_count() > 0);
    images
}

fn without_zeros<'a>(pieces: &[Piece<'a>]) -> Vec<Piece<'a>> {
    let cut = |&(offset, piece): &Piece<'a>| {
        (offset..).step_by(ZEROS.len()).zip(piece.chunks(ZEROS.len()))
    };
    pieces.iter().flat_map(cut).filter(|(_, piece)| *piece != ZEROS).collect()
}

/// A buffer of mostly zeros takes no memory as it is, but would once it was read through a file.
fn is_worth_sharing(length: usize, pieces: &[Piece<'_>]) -> bool {
    let written: usize = pieces.iter().map(|(_, piece)| piece.len()).sum();
    length >= SMALLEST_SHARED_BYTES && written > length / 2
}

/// Where `bytes` start in their image, in which each has the same place within its page.
fn lead(bytes: &[u8]) -> u64 {
    (bytes.as_ptr().addr() % page_size()) as u64
}

fn blank_image(bytes: &[u8]) -> io::Result<File> {
    let file = File::from(memfd_create("warpsmith-input", MemfdFlags::CLOEXEC)?);
    file.set_len(lead(bytes) + bytes.len() as u64)?;
    Ok(file)
}

/// Gives the offset at which the last piece ends.
fn write_pieces(image: &File, lead: u64, pieces: &[Piece<'_>]) -> io::Result<usize> {
    let mut end = 0;
    for &(offset, piece) in pieces {
        image.write_all_at(piece, lead + offset as u64)?;
        end = offset + piece.len();
    }
    Ok(end)
}

/// Puts the pages of `image` in the place of the whole pages of a buffer, so that the two take memory only once.
///
/// # Safety
/// The buffer must be `length` bytes from `start`, and nobody may see its contents change.
unsafe fn share_pages(start: *mut u8, length: usize, image: &File) -> io::Result<()> {
    let page = page_size();
    let skipped = start.align_offset(page);
    // SAFETY: these whole pages lie within the buffer.
    unsafe {
        mmap(
            start.add(skipped).cast(),
            (length - skipped) / page * page,
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE | MapFlags::FIXED,
            image,
            (start.addr() % page).next_multiple_of(page) as u64,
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

    #[test]
    fn a_snapshot_has_its_pieces_and_zeros_between() {
        for length in [100_001, SMALLEST_SHARED_BYTES + 5] {
            let mut expected = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
            expected[9000..80_000].fill(0);
            let pieces = [(0, &expected[..9000]), (80_000, &expected[80_000..])];
            let bytes = snapshot(length, &pieces).unwrap();
            assert!(*bytes == expected);
            assert!(WorkingCopy::of(&bytes).unwrap().into_vec() == expected);
        }
    }
}
