//! The buffers of a recorded launch, and how long each must be at other sizes.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use warpsmith_emulator::{Comparison, Coverage, RegionReach, Source};
use warpsmith_workload::{Buffer, Element};

use super::columns::Column;
use super::contents::{Contents, Passed};
use super::formulas::{Formula, formulas_for, lengths_by};
use super::integers::{Integers, Order};
use super::seed::{Parameters, Pointer};
use super::sizes::Size;
use super::{Case, Original};
use crate::case::{Call, Inputs, pointer};
use crate::judge::kept_state::is_as_compiled;

/// A buffer that the original mostly used in the recording is at most this many times what it uses at other sizes.
const MOST_UNUSED_FACTOR: usize = 4;
/// How much of an allocation before a pointer is kept, for halos and sentinels.
const LONGEST_LEAD: usize = 64 << 10;
/// More than any buffer takes.
const MOVED_SPACING: u64 = 1 << 34;
const PLACEHOLDER_BYTES: usize = 256;
const MOST_IN_AN_ITEM: usize = 9;

pub(crate) struct Array {
    pub(crate) contents: Contents,
    /// The bytes before its pointer; `None` if no single pointer argument leads to it, so that its
    /// length is fixed.
    pub(crate) lead: Option<usize>,
    /// Its recorded bytes from the pointer on, up to the next pointer into the same allocation.
    pub(super) length: usize,
    pub(crate) reach: RegionReach,
    /// Each is a product of sizes that gives the recorded number of elements.
    pub(super) formulas: Vec<Formula>,
    /// Whether a constant that the kernel is compiled with sizes it.
    pub(super) has_fixed_length: bool,
    pub(crate) integers: Option<Integers>,
    /// For structs whose layout is known.
    pub(crate) columns: Vec<Column>,
    /// Whether it holds floats that ascend.
    pub(super) is_sorted: bool,
    /// If so, the original may count on its order, as a search does.
    pub(crate) is_compared_with_data: bool,
    /// The buffer of offsets, if each of the rows that it marks out here ascends.
    pub(crate) sorted_within: Option<usize>,
    /// A variable that holds what it was compiled with, and that nothing is seen to write.
    pub(crate) is_fixed_table: bool,
    /// Whether it stands for what a null pointer could lead to.
    pub(super) is_placeholder: bool,
    /// The infinities and NaN that it held, once somebody has asked.
    pub(super) special_values: OnceLock<Vec<f64>>,
}

/// A launch in which pointers into one allocation have a buffer each, so that each can grow.
pub(super) struct Layout {
    pub(super) call: Call,
    pub(super) inputs: Inputs,
    pub(super) pointers: Vec<Pointer>,
    /// For each buffer, as in [`Array`].
    extents: Vec<(Option<usize>, usize)>,
    free_address: u64,
}

impl Layout {
    pub(super) fn of(case: &Case, parameters: &Parameters, may_split: bool) -> Self {
        let mut layout = Self {
            call: case.call.clone(),
            inputs: Inputs { buffers: Vec::new(), names: Vec::new(), window: None },
            pointers: Vec::new(),
            extents: Vec::new(),
            free_address: spare_address(&case.inputs, 0),
        };
        let args = case.call.launch.args.iter().enumerate();
        let words = args.flat_map(|(position, arg)| {
            arg.chunks(8)
                .enumerate()
                .filter_map(move |(word, bytes)| Some((position, 8 * word, pointer(bytes)?)))
        });
        let words: Vec<(usize, usize, u64)> = words.collect();
        for (buffer, name) in case.inputs.buffers.iter().zip(&case.inputs.names) {
            let own = || words.iter().filter(|(.., address)| buffer.holds(*address));
            let starts: BTreeSet<usize> =
                own().map(|(.., address)| (address - buffer.address) as usize).collect();
            let is_whole = starts.len() == 1 && starts.first() <= Some(&LONGEST_LEAD);
            let is_split =
                may_split && !is_whole && !starts.is_empty() && buffer.variable.is_none();
            if !is_split {
                let lead =
                    starts.first().copied().filter(|_| is_whole && buffer.variable.is_none());
                layout.add(
                    buffer.clone(),
                    name.clone(),
                    (lead, buffer.bytes.len() - lead.unwrap_or(0)),
                );
            }
            for &start in &starts {
                let lead = start.min(LONGEST_LEAD + start % 256);
                let mut slots = own()
                    .filter(|(.., address)| *address == buffer.address + start as u64)
                    .peekable();
                let name = slots
                    .peek()
                    .map(|&&(position, offset, _)| parameters.name(position, offset, &case.call));
                if is_split {
                    let end =
                        starts.range(start + 1..).next().copied().unwrap_or(buffer.bytes.len());
                    layout.add_moved(
                        buffer.bytes[start - lead..].to_vec(),
                        name.unwrap_or_default(),
                        (Some(lead), end - start),
                    );
                } else if starts.len() == 1 && buffer.variable.is_none() {
                    layout.inputs.names.pop();
                    layout.inputs.names.extend(name);
                }
                for &(position, offset, _) in slots {
                    layout.add_pointer((position, offset), starts.len() > 1, parameters);
                    if is_split {
                        let address =
                            layout.inputs.buffers[layout.extents.len() - 1].address + lead as u64;
                        layout.call.launch.args[position][offset..][..8]
                            .copy_from_slice(&address.to_le_bytes());
                    }
                }
            }
        }
        for &(position, ..) in words
            .iter()
            .filter(|(at, _, address)| parameters.passed[*at] == Passed::Pointer && *address == 0)
        {
            layout.add_placeholder((position, 0), parameters);
        }
        layout
    }

    /// A struct's 64 bits of zeros that the kernel only tests are taken for a null pointer.
    pub(super) fn give_null_fields_buffers(
        &mut self,
        coverage: &Coverage,
        parameters: &Parameters,
    ) {
        for scalar in
            coverage.scalars.iter().filter(|it| it.is_wide && !it.is_float && !it.is_computed_with)
        {
            if let Source::Parameter { position, offset, .. } = scalar.source
                && parameters.passed[position] == Passed::Struct
                && self.call.launch.args[position].get(offset..offset + 8).and_then(pointer)
                    == Some(0)
            {
                self.add_placeholder((position, offset), parameters);
            }
        }
    }

    fn add(&mut self, buffer: Buffer, name: String, extent: (Option<usize>, usize)) {
        self.inputs.buffers.push(buffer);
        self.inputs.names.push(name);
        self.extents.push(extent);
    }

    fn add_moved(&mut self, bytes: Vec<u8>, name: String, extent: (Option<usize>, usize)) {
        self.add(
            Buffer { address: self.free_address, bytes: Arc::new(bytes), variable: None },
            name,
            extent,
        );
        self.free_address += MOVED_SPACING;
    }

    fn add_placeholder(&mut self, (position, offset): (usize, usize), parameters: &Parameters) {
        let name = parameters.name(position, offset, &self.call);
        self.add_moved(vec![0; PLACEHOLDER_BYTES], name, (Some(0), PLACEHOLDER_BYTES));
        self.add_pointer((position, offset), false, parameters);
    }

    /// To the latest buffer.
    fn add_pointer(
        &mut self,
        (position, offset): (usize, usize),
        shares_allocation: bool,
        parameters: &Parameters,
    ) {
        let (name, buffer) =
            (parameters.name(position, offset, &self.call), self.extents.len() - 1);
        let is_null = self.call.launch.args[position][offset..][..8] == [0; 8];
        self.pointers.push(Pointer { name, position, offset, buffer, is_null, shares_allocation });
    }

    /// The call with a buffer for each null pointer.
    pub(super) fn offered(&self) -> Call {
        let mut call = self.call.clone();
        for null in self.pointers.iter().filter(|it| it.is_null) {
            null.write(&mut call, self.inputs.buffers[null.buffer].address);
        }
        call
    }

    pub(super) fn arrays(
        &self,
        original: &Original<'_>,
        parameters: &Parameters,
        contents: &[Contents],
        coverage: &Coverage,
    ) -> Vec<Array> {
        let describe = |(at, buffer): (usize, &Buffer)| {
            let ((lead, length), mut contents) = (self.extents[at], contents[at]);
            let is_placeholder = self.pointers.iter().any(|it| it.is_null && it.buffer == at);
            let own = &buffer.bytes[lead.unwrap_or(0)..][..length];
            let pointer = self.pointers.iter().find(|it| it.buffer == at);
            let field = pointer.and_then(|it| parameters.field(it.position, it.offset));
            let layout = pointer
                .and_then(|it| parameters.pointee(it.position))
                .filter(|it| it.bytes.is_some_and(|bytes| length % bytes == 0));
            if let Some((element, lanes)) = field.and_then(|it| Element::of_type(&it.type_text)) {
                (contents.element, contents.declared_bytes, contents.is_mixed) =
                    (Some(element), Some(element.bytes() * lanes), false);
            } else if let Some(layout) = layout {
                (contents.declared_bytes, contents.is_mixed) = (layout.bytes, true);
            } else if contents.element.is_none()
                && pointer.is_none_or(|it| parameters.pointee(it.position).is_none())
            {
                let is_words =
                    coverage.regions.get(at).is_some_and(|reach| reach.widest_access_bytes == 4);
                let is_small = |word: &[u8]| (-1.0..1e8).contains(&Element::I32.read(word));
                let has_pointers = || own.chunks(8).any(|pair| self.inputs.is_pointer(pair));
                contents.element = (is_words && own.chunks(4).all(is_small) && !has_pointers())
                    .then_some(Element::I32);
            }
            if is_placeholder {
                contents.element.get_or_insert(Element::F32);
            }
            let integers =
                contents.element.filter(|it| !it.is_float() && !contents.is_only_written());
            Array {
                contents,
                lead,
                length,
                reach: coverage.regions.get(at).copied().unwrap_or_default(),
                formulas: Vec::new(),
                has_fixed_length: false,
                integers: integers.and_then(|element| Integers::of(element, own)),
                columns: layout.map(Column::all_of).unwrap_or_default(),
                is_sorted: contents.plain_floats().is_some_and(|element| ascend(element, own)),
                is_compared_with_data: coverage
                    .comparisons
                    .iter()
                    .any(|it| compares_with_data(it, at)),
                sorted_within: None,
                is_fixed_table: !contents.is_written
                    && is_as_compiled(original.build, buffer)
                    && !is_filled_by_host(original, buffer),
                is_placeholder,
                special_values: OnceLock::new(),
            }
        };
        self.inputs.buffers.iter().enumerate().map(describe).collect()
    }
}

fn ascend(element: Element, bytes: &[u8]) -> bool {
    let all = || bytes.chunks_exact(element.bytes()).map(|value| element.read(value));
    all().len() > 3 && all().next() < all().next_back() && all().is_sorted()
}

fn compares_with_data(comparison: &Comparison, buffer: usize) -> bool {
    (0..2).any(|side| {
        let [least, most] = comparison.ranges[1 - side];
        let is_own =
            matches!(comparison.sources[side], Source::Memory { region, .. } if region == buffer);
        is_own && least < most && !comparison.is_extreme
    })
}

/// Whether the host code hands the variable to `cudaMemcpyToSymbol` or its kin, or it is managed.
fn is_filled_by_host(original: &Original<'_>, buffer: &Buffer) -> bool {
    let name =
        buffer.variable.as_deref().and_then(|name| name.rsplit("::").next()).unwrap_or_default();
    original.build.sources.files.values().any(|source| {
        String::from_utf8_lossy(source).split(';').any(|statement| {
            ["ToSymbol", "SymbolAddress", "__managed__"].iter().any(|call| statement.contains(call))
                && statement
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == name)
        })
    })
}

/// An address for the buffer at `position` that is clear of all of `inputs`.
pub(super) fn spare_address(inputs: &Inputs, position: usize) -> u64 {
    let last = inputs.buffers.iter().map(|buffer| buffer.address).max().unwrap_or(0);
    last.next_multiple_of(MOVED_SPACING) + MOVED_SPACING * (position as u64 + 1)
}

impl Pointer {
    pub(super) fn write(&self, call: &mut Call, address: u64) {
        call.launch.args[self.position][self.offset..][..8].copy_from_slice(&address.to_le_bytes());
    }
}

impl Array {
    pub(crate) fn holds_offsets(&self) -> bool {
        self.integers.as_ref().is_some_and(|integers| integers.order == Order::Offsets)
    }

    /// Whether made-up contents ascend, as the recorded ones do.
    pub(crate) fn keeps_order(&self) -> bool {
        self.is_sorted && self.is_compared_with_data
            || self.integers.as_ref().is_some_and(|it| it.order == Order::Sorted)
    }

    /// Whether an argument points to it, and data says which of its elements are used.
    pub(super) fn is_indexed_table(&self) -> bool {
        self.lead.is_some() && self.reach.is_indexed_by_data
    }

    /// Whether it is a ticket or a cursor, which starts where the program starts it.
    pub(crate) fn is_counter(&self) -> bool {
        self.integers.is_some() && self.contents.has_atomics && self.length <= 16
    }

    /// The bytes of one element.
    pub(crate) fn unit(&self) -> usize {
        let observed =
            self.contents.element.filter(|_| !self.contents.is_mixed).map(|it| it.bytes());
        self.contents.declared_bytes.or(observed).unwrap_or(1)
    }

    /// Whether the recorded launch touched its last byte.
    fn is_used_to_its_end(&self) -> bool {
        self.reach.end == self.lead.unwrap_or(0) + self.length
    }

    pub(crate) fn has_factor(&self, size: usize) -> bool {
        self.formulas.iter().any(|formula| formula.factors.contains(&size))
    }

    pub(super) fn find_formulas(&mut self, sizes: &[Size]) {
        let is_of_elements = self.unit() > 1 || self.contents.declared_bytes.is_some();
        self.formulas = match self.lead.is_some() && !self.is_placeholder && is_of_elements {
            true => formulas_for(sizes, (self.length / self.unit()) as i64),
            false => Vec::new(),
        };
    }

    /// The bytes that each formula gives at other sizes, ascending.
    pub(super) fn lengths(&self, sizes: &[Size], values: &[i64]) -> Vec<usize> {
        lengths_by(&self.formulas, self.unit(), sizes, values)
    }

    /// For a buffer with no formula, what it would end at with a few elements for each item, such as a
    /// triangle's corners. The least that is not before `end`.
    pub(crate) fn end_of_whole_items(
        &self,
        sizes: &[Size],
        values: &[i64],
        end: usize,
    ) -> Option<usize> {
        let is_plain =
            self.formulas.is_empty() && self.is_used_to_its_end() && !self.reach.is_indexed_by_data;
        let lead = self.lead.filter(|_| is_plain)?;
        let counts =
            (2..=MOST_IN_AN_ITEM).filter(|count| self.length.is_multiple_of(count * self.unit()));
        let ends = counts.flat_map(|count| {
            let formulas = formulas_for(sizes, (self.length / self.unit() / count) as i64);
            let lengths = lengths_by(&formulas, count * self.unit(), sizes, values);
            lengths.into_iter().map(move |it| it.saturating_add(lead))
        });
        ends.filter(|it| *it >= end).min()
    }

    /// How many bytes it has from its pointer on, given that the original touched `used` of the `tried`.
    /// An overrun at the new sizes then still is one. `None` if the original overran it.
    pub(super) fn fitted_length(
        &self,
        lengths: &[usize],
        used: usize,
        tried: usize,
        is_indexed_by_data: bool,
    ) -> Option<usize> {
        let is_indirect = is_indexed_by_data || self.reach.is_indexed_by_data;
        match lengths.last() {
            _ if self.has_fixed_length => (used <= self.length).then_some(self.length),
            Some(_) if lengths.contains(&used) && !is_indirect => Some(used),
            Some(&longest) if used <= longest => {
                // With equal recorded sizes, `rows * rows` fitted as well as `rows * cols`, and may now be far longer.
                let was_mostly_used = !is_indirect && 2 * self.reach.end >= self.length;
                let near =
                    lengths.iter().rfind(|it| (used..=MOST_UNUSED_FACTOR * used).contains(it));
                Some(near.filter(|_| was_mostly_used).copied().unwrap_or(longest))
            }
            // It only happened to be as long as a size.
            Some(_) => {
                (used == self.length || is_indirect && used <= self.length).then_some(self.length)
            }
            None if used == 0 || is_indirect || self.reach.end == 0 && !self.is_placeholder => {
                Some(tried)
            }
            None if self.is_placeholder || self.is_used_to_its_end() => {
                Some(used.next_multiple_of(self.unit()))
            }
            None => {
                let recorded = self.reach.end.saturating_sub(self.lead.unwrap_or(0)).max(1);
                let scaled = (used as f64 * self.length as f64 / recorded as f64) as usize;
                let padded = used + self.length.saturating_sub(recorded);
                Some(scaled.max(padded).next_multiple_of(self.unit()).min(tried).max(used))
            }
        }
    }

    /// Whether the original stops short of its end at other sizes, though it did not in the recording.
    pub(super) fn is_left_short(&self, lengths: &[usize], used: usize) -> bool {
        let is_between = |&shortest: &usize| {
            used < shortest || (!lengths.contains(&used) && Some(&used) < lengths.last())
        };
        self.is_used_to_its_end()
            && !self.reach.is_indexed_by_data
            && used > 0
            && used != self.length
            && lengths.first().is_some_and(is_between)
    }
}
