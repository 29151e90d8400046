//! The parts of large buffers in which a sample of the original's blocks writes. Nothing else can be
//! compared, so runs give back only these, one after another, and cost no pass over whole buffers.

use std::collections::BTreeSet;
use std::sync::Arc;

use warpsmith_emulator::BlockRecord;
use warpsmith_workload::{Buffer, WorkingCopy};

use super::Inputs;
use crate::compare::{Excerpt, STRETCH_BYTES};

const SECTOR_BYTES: u32 = 32;

#[derive(Debug)]
pub(crate) struct Window {
    /// For each buffer; `None` for a small one, which is given whole.
    pub(crate) excerpts: Vec<Option<Excerpt>>,
    /// What it shows before the launch.
    pub(super) before: Vec<Arc<Vec<u8>>>,
}

impl Inputs {
    pub(crate) fn has_large_buffer(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.bytes.len() >= WorkingCopy::SMALLEST_MAPPED_BYTES)
    }

    /// The same inputs, of whose large buffers a run shows only where these blocks wrote.
    pub(crate) fn seen_where_written(&self, records: &[BlockRecord]) -> Self {
        let mut window = Window { excerpts: Vec::new(), before: Vec::new() };
        for (at, Buffer { address, bytes, .. }) in self.buffers.iter().enumerate() {
            let sectors = records.iter().filter_map(|record| record.written.get(at)).flatten();
            // A sector is numbered by the low word of its address.
            let offsets = |&sector: &u32| {
                let first = (sector * SECTOR_BYTES).wrapping_sub(*address as u32);
                (first as usize..bytes.len()).step_by(1 << 32)
            };
            let stretches = sectors.flat_map(offsets).map(|offset| offset / STRETCH_BYTES);
            let excerpt = (bytes.len() >= WorkingCopy::SMALLEST_MAPPED_BYTES).then(|| Excerpt {
                stretches: BTreeSet::from_iter(stretches).into_iter().collect(),
                whole_bytes: bytes.len(),
            });
            window.before.push(excerpt.as_ref().map_or(bytes.clone(), |it| Arc::new(it.of(bytes))));
            window.excerpts.push(excerpt);
        }
        Self { window: Some(Arc::new(window)), ..self.clone() }
    }
}
