//! Streams a trace's accesses as CSV, in the format of `docs/trace.md`.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;

use warpsmith_emulator::{TracedAccess, TracedKind, TracedSpace, shared_array_name};
use warpsmith_workload::KernelName;

const FORMAT: u32 = 1;
const COLUMNS: &str = "format launch kernel block_x block_y block_z warp phase file line column \
                       space array start kind bytes sectors mask";
const LANES: usize = 32;

/// What is left empty lets everything pass.
pub struct AccessFilter {
    pub kernel: Option<String>,
    pub blocks: Vec<[u32; 3]>,
    pub lines: Vec<RangeInclusive<u32>>,
}

pub struct AccessLog {
    writer: csv::Writer<File>,
    filter: AccessFilter,
    most_mib: u32,
    /// How many are written, until the first error.
    rows: csv::Result<u64>,
    /// The symbols of shared arrays, with their names in the source.
    shared_names: Vec<(String, String)>,
}

impl AccessLog {
    pub fn new(file: File, filter: AccessFilter, most_mib: u32) -> Self {
        let mut builder = csv::WriterBuilder::new();
        let mut writer = builder.has_headers(false).buffer_capacity(1 << 16).from_writer(file);
        let lanes = (0..LANES).map(|lane| format!("lane{lane}"));
        let rows = writer.write_record(COLUMNS.split(' ').map(String::from).chain(lanes));
        Self { writer, filter, most_mib, rows: rows.map(|()| 0), shared_names: Vec::new() }
    }

    /// Gives the number of rows.
    pub fn finish(mut self) -> io::Result<u64> {
        self.writer.flush()?;
        Ok(self.rows?)
    }

    pub(crate) fn wants(&self, symbol: &str) -> bool {
        let is_named = |wanted: &String| KernelName::of(symbol).matches(wanted);
        self.rows.is_ok() && self.filter.kernel.as_ref().is_none_or(is_named)
    }

    pub(crate) fn write(&mut self, launch: usize, kernel: &str, access: &TracedAccess) {
        let AccessFilter { blocks, lines, .. } = &self.filter;
        let (file, line) = access.location.map(|at| (&*at.file, at.line)).unzip();
        let is_wanted = (blocks.is_empty() || blocks.contains(&access.block))
            && (lines.is_empty() || lines.iter().any(|range| range.contains(&line.unwrap_or(0))));
        let (true, &Ok(rows)) = (is_wanted, &self.rows) else { return };
        let position =
            access.positions.iter().find(|at| (Some(at.file), Some(at.line)) == (file, line));
        let (space, array) = match access.space {
            TracedSpace::Global => ("global", access.array),
            TracedSpace::Constant => ("constant", access.array),
            TracedSpace::Local => ("local", access.array),
            TracedSpace::Shared => ("shared", name_of(&mut self.shared_names, access.array)),
        };
        let kind = match access.kind {
            TracedKind::Load => "load",
            TracedKind::Store => "store",
            TracedKind::Atomic => "atomic",
        };
        let (mut mask, mut addresses) = (0u32, [None; LANES]);
        for (lane, address) in access.lanes() {
            mask |= 1 << lane;
            addresses[lane as usize] = Some(address);
        }
        let sectors = (access.space == TracedSpace::Global).then_some(access.sectors);
        let row = (
            (FORMAT, launch, kernel, access.block, access.warp, access.phase),
            (file, line, position.map(|at| at.column)),
            (space, array, access.start, kind, access.bytes, sectors, mask, addresses),
        );
        self.rows = self.writer.serialize(row).map(|()| rows + 1);
        let is_too_large = || {
            self.writer
                .get_ref()
                .metadata()
                .is_ok_and(|it| it.len() > u64::from(self.most_mib) << 20)
        };
        if rows.is_multiple_of(1024) && is_too_large() {
            let why = format!(
                "it passes {} MiB; `--block` and `--line` narrow it, and `--max-disk-mib` raises the limit",
                self.most_mib
            );
            self.rows = Err(io::Error::other(why).into());
        }
    }
}

fn name_of<'a>(known: &'a mut Vec<(String, String)>, symbol: &str) -> &'a str {
    let index = known.iter().position(|(other, _)| other == symbol).unwrap_or_else(|| {
        known.push((symbol.to_owned(), shared_array_name(symbol)));
        known.len() - 1
    });
    &known[index].1
}
