//! Device memory.
//!
//! Guest code may race, so all of it is held as `AtomicU32` and accessed at that one size. Relaxed
//! loads and stores of words cost what plain ones do.

use std::sync::atomic::AtomicU32;

use crate::program::{Preset, Program};
use crate::{Culprit, Kernel, Launch, Module, Options, Region, WrittenWords, address};

const PAGE_BYTES: usize = 4096;
const _: () = assert!(cfg!(target_endian = "little"), "words are read as the device has them");

pub(super) type Words = [AtomicU32];

pub(crate) struct GlobalMemory<'a> {
    /// The caller's regions, in order, and then the emulator's own.
    pub(crate) buffers: Vec<Buffer<'a>>,
    pub(super) region_count: usize,
    /// Sorted by address.
    spans: Vec<Span>,
    /// For each variable of the module, if the kernel names it.
    pub(super) variable_addresses: Vec<u64>,
    pub(super) params: Vec<u8>,
}

pub(crate) struct Buffer<'a> {
    pub(crate) name: String,
    pub(crate) address: u64,
    /// The bytes of the first word that come before the buffer.
    pub(crate) lead: u64,
    /// `None` if all of it counts as written.
    pub(crate) written: Option<&'a WrittenWords>,
    storage: Storage<'a>,
}

enum Storage<'a> {
    Borrowed(&'a Words),
    /// For bytes that are not whole aligned words. They are copied back when this is dropped.
    Copied(Vec<AtomicU32>, &'a mut [u8]),
}

/// Addresses at which a buffer can be reached.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Span {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) buffer: usize,
}

impl<'a> GlobalMemory<'a> {
    pub(super) fn new(
        module: &Module,
        kernel: &Kernel,
        program: &Program,
        launch: &Launch,
        regions: &'a mut [Region<'_>],
        options: &'a Options,
    ) -> Self {
        let mut params = Vec::new();
        for (argument, &offset) in launch.args.iter().zip(&program.param_offsets) {
            params.resize(offset, 0);
            params.extend(argument);
        }
        params.resize(params.len().next_multiple_of(4), 0);
        let homes: Vec<_> = (module.declarations().iter())
            .map(|variable| {
                regions.iter().position(|region| region.symbol.as_ref() == Some(&variable.name))
            })
            .collect();
        let mut memory = Self {
            buffers: Vec::new(),
            region_count: regions.len(),
            spans: Vec::new(),
            variable_addresses: vec![0; homes.len()],
            params: params.clone(),
        };
        for Region { address, bytes, name, .. } in regions {
            memory.add(*address, bytes.len(), name, Storage::borrow(bytes, *address % 4));
        }
        if let Some(environment) = &options.environment {
            for buffer in memory.buffers.iter_mut().filter(|buffer| buffer.lead == 0) {
                let written = environment.partly_written.get(&buffer.address).map(|map| &**map);
                let fits =
                    |map: &&WrittenWords| map.bits.len() == buffer.words().len().div_ceil(32);
                buffer.written = written.filter(fits);
            }
        }
        for (index, (variable, home)) in module.declarations().iter().zip(homes).enumerate() {
            let fixed = address::of_variable(index);
            if let Some(span) = home.map(|region| memory.spans[region]) {
                // Initializers point at the fixed address, so that must lead here too.
                memory.spans.push(Span {
                    start: fixed,
                    end: fixed + (span.end - span.start),
                    ..span
                });
                memory.variable_addresses[index] = span.start;
            } else if kernel.variables.contains(&variable.name) {
                let size = variable.size as usize;
                let storage = Storage::Copied(words_of(&variable.initializer, 0, size), &mut []);
                memory.add(fixed, size, &variable.name, storage);
                memory.variable_addresses[index] = fixed;
            }
        }
        let storage = Storage::Copied(words_of(&params, 0, params.len()), &mut []);
        memory.add(address::PARAMS, params.len(), "the kernel's parameters", storage);
        if program.needs.is_some() {
            let storage = Storage::Copied(words_of(&[], 0, 8), &mut []);
            memory.add(address::GRID_WORKSPACE, 8, "the grid's barrier", storage);
        }
        memory.spans.sort_unstable_by_key(|span| (span.start, span.end));
        memory
    }

    fn add(&mut self, start: u64, size: usize, name: &str, storage: Storage<'a>) {
        self.spans.push(Span {
            start,
            end: start.saturating_add(size as u64),
            buffer: self.buffers.len(),
        });
        self.buffers.push(Buffer {
            name: name.to_owned(),
            address: start,
            lead: start % 4,
            written: None,
            storage,
        });
    }

    pub(super) fn span_at(&self, address: u64) -> Option<Span> {
        let after = self.spans.partition_point(|span| span.start <= address);
        self.spans[..after].last().copied().filter(|span| address < span.end)
    }

    /// The buffer into which a parameter or variable points.
    pub(crate) fn buffer_behind(&self, pointer: Preset) -> Option<usize> {
        let address = match pointer {
            Preset::Param(offset) => u64::from_le_bytes(*self.params.get(offset..)?.first_chunk()?),
            Preset::Variable { index, .. } => self.variable_addresses[index],
            _ => return None,
        };
        Some(self.span_at(address)?.buffer)
    }

    pub(super) fn nearest_span(&self, address: u64) -> Option<Span> {
        let distance =
            |span: &Span| span.start.saturating_sub(address).max(address.saturating_sub(span.end));
        self.spans
            .iter()
            .copied()
            .min_by_key(distance)
            .filter(|span| distance(span) < 1 << 35 && address >= 4096)
    }
}

impl Buffer<'_> {
    /// As in "byte 8 of `x`", for an offset into its words.
    pub(crate) fn describe_byte(&self, offset: usize) -> (String, Culprit) {
        let offset = offset as i64 - self.lead as i64;
        let place = Culprit {
            array: Some(self.name.clone()),
            offset: Some(offset),
            address: Some(self.address as i64 + offset),
            ..Culprit::default()
        };
        (format!("byte {offset} of `{}`", self.name), place)
    }

    #[inline]
    pub(crate) fn words(&self) -> &Words {
        match &self.storage {
            Storage::Borrowed(words) => words,
            Storage::Copied(words, _) => words,
        }
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        if let Storage::Copied(words, home) = &mut self.storage {
            // SAFETY: nothing else reaches the words now, and any bits are valid bytes.
            let all = unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), 4 * words.len()) };
            let changed: &[u8] = &all[self.lead as usize..];
            // A page that is not written stays shared with the other copies of the buffer.
            for (old, new) in home.chunks_mut(PAGE_BYTES).zip(changed.chunks(PAGE_BYTES)) {
                if *old != new[..old.len()] {
                    old.copy_from_slice(&new[..old.len()]);
                }
            }
        }
    }
}

impl<'a> Storage<'a> {
    fn borrow(bytes: &'a mut [u8], lead: u64) -> Self {
        let start = bytes.as_mut_ptr().cast::<AtomicU32>();
        if lead == 0 && start.is_aligned() && bytes.len().is_multiple_of(4) {
            // SAFETY: the bytes are whole aligned words, any bits are a valid `AtomicU32`, and the
            // exclusive borrow is given up for `'a`, so that nothing reaches them another way.
            Self::Borrowed(unsafe { std::slice::from_raw_parts(start, bytes.len() / 4) })
        } else {
            Self::Copied(words_of(bytes, lead as usize, bytes.len()), bytes)
        }
    }
}

/// `size` bytes that start with `bytes`, after `lead` zeros.
fn words_of(bytes: &[u8], lead: usize, size: usize) -> Vec<AtomicU32> {
    let mut words = vec![0_u32; (lead + size).div_ceil(4)];
    // SAFETY: any bytes make valid words.
    let all: &mut [u8] =
        unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), 4 * words.len()) };
    all[lead..][..bytes.len()].copy_from_slice(bytes);
    words.into_iter().map(AtomicU32::new).collect()
}
