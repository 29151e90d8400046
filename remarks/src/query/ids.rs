//! Numbers for remarks that do not change when other remarks come and go.

use std::collections::HashMap;

use crate::Entry;

/// Set in every id, which tells ids from positions. With no higher bit, JavaScript reads them exactly.
const MARK: u64 = 1 << 52;

/// For each remark, a hash of all that it says and of the source that gave it.
pub(super) fn ids_of(entry: &Entry) -> Vec<usize> {
    let of_source = hash(0xcbf2_9ce4_8422_2325, entry.source.as_bytes());
    let mut seen = HashMap::new();
    let ids = entry.remarks.iter().map(|it| {
        let numbers = [it.kind as u32, it.line, it.column].map(u32::to_le_bytes);
        let texts = [&it.pass, &it.name, &it.file, &it.function, &it.target, &it.message];
        let of_numbers = hash(of_source, numbers.as_flattened());
        let of_remark = texts.iter().fold(of_numbers, |state, text| hash(state, text.as_bytes()));
        let repeats: &mut u32 = seen.entry(of_remark).or_default();
        *repeats += 1;
        (MARK | (hash(of_remark, &repeats.to_le_bytes()) % MARK)) as usize
    });
    ids.collect()
}

pub(super) fn is_position(id: usize) -> bool {
    (id as u64) < MARK
}

/// FNV-1a, because the standard library's hash may differ from one release to the next.
fn hash(state: u64, field: &[u8]) -> u64 {
    let ended = field.iter().chain(&[0xff]);
    ended.fold(state, |state, &byte| (state ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
