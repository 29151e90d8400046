//! What one run of a program, or one spec, launches.

use std::sync::Arc;

use warpsmith_emulator::Launch;

#[derive(Debug, Clone, Default)]
pub struct Recording {
    /// Every launch, in order.
    pub launches: Vec<LaunchRecord>,
    /// For each kernel and launch site, a launch for each distinct behaviour, in launch order.
    pub samples: Vec<Sample>,
    /// The program's exit status; `None` for a spec.
    pub exit: Option<i32>,
    /// How many launches and library calls were logged but not executed.
    pub skipped: usize,
    /// How many launches had a grid or block that CUDA refuses. They are not in `launches`.
    pub refused: usize,
}

#[derive(Debug, Clone)]
pub struct LaunchRecord {
    pub symbol: Arc<str>,
    pub launch: Launch,
    /// Equal for launches from one place in the program.
    pub site: u64,
    /// The calls of `cudaMemset` since the launch before.
    pub fills: Vec<Fill>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Fill {
    pub address: u64,
    pub bytes: u64,
    pub value: u8,
}

/// The memory that a launch could reach, as it was just before.
#[derive(Debug, Clone)]
pub struct Sample {
    /// The position in [`Recording::launches`].
    pub launch: usize,
    /// In address order.
    pub buffers: Vec<Buffer>,
    /// Whether the contents differ from a real run's, because an earlier launch or library call was skipped.
    pub synthetic: bool,
}

#[derive(Debug, Clone)]
pub struct Buffer {
    pub address: u64,
    pub bytes: Arc<Vec<u8>>,
    /// For a `__device__` or `__constant__` variable, its [`stable_name`](crate::stable_name).
    pub variable: Option<String>,
}

impl Recording {
    /// Whether this run failed and `original` did not. A skipped launch excuses any exit status.
    pub fn fails_unlike(&self, original: &Self) -> bool {
        self.skipped + original.skipped == 0 && original.exit == Some(0) && self.exit != Some(0)
    }
}

impl LaunchRecord {
    /// `site`, alike in every run: a program loads at another address, but keeps its place within a page.
    #[doc(hidden)]
    pub fn stable_site(&self) -> u64 {
        self.site % 4096
    }
}

impl Buffer {
    /// Whether `address` is inside the buffer or just past its end.
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) <= self.bytes.len() as u64
    }
}
