//! What a caller hands to the extractor.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// A file, and how its author compiles it.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub file: PathBuf,
    /// The toolkit folder that holds `bin`, `include` and `nvvm`.
    pub cuda_root: PathBuf,
    /// The compute capability, such as 90.
    pub arch: u32,
    /// The C++ standard, such as 20; 17 at least.
    pub standard: u32,
    pub include_dirs: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Headers read before the file.
    pub forced_includes: Vec<PathBuf>,
    /// Text to read in place of what these files hold.
    pub edited: BTreeMap<PathBuf, Vec<u8>>,
    /// Where precompiled headers may be kept. Several processes can share it.
    pub cache_dir: PathBuf,
}

#[cfg(feature = "llvm")]
impl Request {
    pub(crate) fn read(&self, file: &std::path::Path) -> std::io::Result<Vec<u8>> {
        self.edited.get(file).map_or_else(|| std::fs::read(file), |text| Ok(text.clone()))
    }
}

/// One recorded launch, which turns symbolic facts into numbers.
#[derive(Debug, Clone, PartialEq)]
pub struct LaunchValues {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// One for each kernel parameter.
    pub args: Vec<ArgValue>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ArgValue {
    /// The little-endian bytes of a scalar, or of a struct passed by value.
    Bytes(Vec<u8>),
    /// Pointers with the same `buffer` point into one allocation, whose start is 256-byte aligned.
    Pointer { buffer: usize, offset_bytes: u64, buffer_bytes: u64 },
}
