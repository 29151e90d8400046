//! A buffer's copy for one launch to write in. A large one is mapped copy-on-write, so that a sample
//! of blocks costs only the pages that it touches.

use std::fs::File;
use std::io::{self, Write};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use memmap2::{MmapMut, MmapOptions};
use rustix::fs::{MemfdFlags, memfd_create};

const SMALLEST_MAPPED_BYTES: usize = 16 << 20;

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
        if known.is_none() {
            let mut file = File::from(memfd_create("warpsmith-input", MemfdFlags::CLOEXEC)?);
            file.write_all(bytes)?;
            images.push((Arc::downgrade(bytes), file));
        }
        let (_, file) = &images[known.unwrap_or(images.len() - 1)];
        // SAFETY: the file has no name, and is never written again.
        unsafe { MmapOptions::new().map_copy(file) }.map(Self::Mapped)
    }

    pub(crate) fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Mapped(bytes) => bytes.to_vec(),
        }
    }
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
        let bytes = Arc::new(vec![7; SMALLEST_MAPPED_BYTES]);
        let mut first = WorkingCopy::of(&bytes).unwrap();
        first[5] = 1;
        assert!(WorkingCopy::of(&bytes).unwrap().into_vec() == *bytes);
        assert_eq!(first[4..6], [7, 1]);
    }
}
