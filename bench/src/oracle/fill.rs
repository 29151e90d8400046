//! Gives a planned launch its buffers and its floats.

use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use warpsmith_emulator::Source;
use warpsmith_workload::{Buffer, Element};

use super::Seed;
use super::arrays::{Array, spare_address};
use super::integers::Integers;
use super::recipe::{Change, Number, Recipe, Shape};
use super::sized::SizedCall;
use super::sizes::Place;
use super::values::restore_other_fields;
use crate::case::{Call, Inputs};

/// One element in this many is planted, and the first few.
const PLANTING_GAP: u32 = 8;
/// More values than this are not sorted, which would take longer than the launch.
const MOST_SORTED: usize = 1 << 20;
/// Arithmetic on a GPU sets every bit of a NaN but its sign.
const GPU_NAN: f64 = f64::from_bits(u64::MAX >> 1);

impl Seed {
    /// The bytes before the buffer's pointer.
    pub(super) fn lead(&self, buffer: usize, recipe: &Recipe) -> usize {
        let array = &self.arrays[buffer];
        let shift =
            if recipe.changes.contains(&Change::Misalign(buffer)) { array.unit() } else { 0 };
        array.lead.map_or(0, |lead| lead + shift)
    }

    /// `lengths` are each buffer's bytes from its pointer on. `None` if a promise cannot be kept.
    pub(super) fn filled(
        &self,
        recipe: &Recipe,
        sized: &SizedCall,
        lengths: &[usize],
    ) -> Option<(Call, Inputs)> {
        let (mut call, mut inputs) = (sized.call.clone(), self.inputs.clone());
        for (at, buffer) in inputs.buffers.iter_mut().enumerate() {
            let bytes = self.contents(at, recipe, sized, lengths[at]);
            // A wild index must fault, and not land in the next buffer.
            let may_be_overrun = self.arrays[at].is_indexed_table() && recipe.has_other_indices();
            if bytes.len() > buffer.bytes.len() || may_be_overrun {
                buffer.address = spare_address(&self.inputs, at);
            }
            buffer.bytes = Arc::new(bytes);
        }
        self.echo(recipe, &mut inputs);
        self.sort_rows(recipe, &mut inputs);
        for (at, pointer) in self.pointers.iter().enumerate() {
            let Buffer { address, .. } = inputs.buffers[pointer.buffer];
            if pointer.is_null != recipe.changes.contains(&Change::Pointer(at)) {
                pointer.write(&mut call, 0);
            } else if self.arrays[pointer.buffer].lead.is_some() {
                pointer.write(&mut call, address + self.lead(pointer.buffer, recipe) as u64);
            }
        }
        let recorded = self.float_values(&self.call);
        let mut floats = recipe.values.scalars(&recorded);
        for (at, _) in self.floats.iter().enumerate().filter(|(_, it)| it.may_be_identity) {
            floats[at] = recorded[at];
        }
        for change in &recipe.changes {
            match *change {
                Change::RecordedScalars => floats.clone_from(&recorded),
                Change::Float { scalar, value } => floats[scalar] = value.get(),
                _ => {}
            }
        }
        self.keep_promises(&sized.sizes, &mut floats, &mut inputs, recipe)?;
        for (scalar, value) in self.floats.iter().zip(floats) {
            scalar.element.write(
                value,
                &mut call.launch.args[scalar.position][scalar.offset..][..scalar.element.bytes()],
            );
        }
        Some((call, inputs))
    }

    fn echo(&self, recipe: &Recipe, inputs: &mut Inputs) {
        for (place, change) in recipe.changes.iter().enumerate() {
            let (buffer, source, shift, flipped_bits) = match *change {
                Change::Echo { buffer, source, shift } => (buffer, source, shift, 0),
                Change::Complement { buffer, source } => (buffer, source, 0, u8::MAX),
                _ => continue,
            };
            let from = inputs.buffers[source].bytes.clone();
            let from = from[self.lead(source, recipe)..].iter().cycle();
            let bytes = Arc::make_mut(&mut inputs.buffers[buffer].bytes);
            let own = &mut bytes[self.lead(buffer, recipe)..];
            own.iter_mut()
                .zip(from.skip(shift * self.arrays[source].unit()))
                .for_each(|(to, from)| *to = from ^ flipped_bits);
            // A near miss of the copy has to be made after it.
            for later in &recipe.changes[place..] {
                if let Change::Layout { buffer: changed, layout } = *later
                    && changed == buffer
                    && let Some(element) = self.arrays[buffer].contents.element
                {
                    layout.apply(element, own, recipe.draw.into());
                }
            }
        }
    }

    pub(crate) fn float_values(&self, call: &Call) -> Vec<f64> {
        self.floats
            .iter()
            .map(|it| it.element.read(&call.launch.args[it.position][it.offset..]))
            .collect()
    }

    /// The recorded bytes, repeated or cut to a new length.
    pub(super) fn repeated(&self, buffer: usize, lead: usize, length: usize) -> Vec<u8> {
        let array = &self.arrays[buffer];
        let (before, from_pointer) =
            self.inputs.buffers[buffer].bytes.split_at(array.lead.unwrap_or(0));
        let mut bytes = [&vec![0; lead - before.len()], before].concat();
        while bytes.len() < lead + length && !from_pointer.is_empty() {
            let period = if array.length == 0 { from_pointer.len() } else { array.length };
            bytes.extend_from_slice(&from_pointer[..period.min(lead + length - bytes.len())]);
        }
        bytes.resize(lead + length, 0);
        bytes
    }

    fn contents(&self, at: usize, recipe: &Recipe, sized: &SizedCall, length: usize) -> Vec<u8> {
        let (array, lead) = (&self.arrays[at], self.lead(at, recipe));
        let (mut bytes, seed) = (
            self.repeated(at, lead, length),
            (u64::from(recipe.draw) << 32) + 32 * at as u64 + recipe.values as u64,
        );
        let is_frozen = array.is_fixed_table && !recipe.changes.contains(&Change::Table(at));
        match (array.contents.element, &array.integers) {
            _ if is_frozen => {}
            _ if !array.columns.is_empty() && !array.contents.is_only_written() => {
                for column in array.columns.iter().filter(|column| column.element.is_float()) {
                    column.fill_floats(&mut bytes[lead..], recipe.values_of(at), seed);
                }
                for change in &recipe.changes {
                    if let Change::Field { buffer, column, shape } = *change
                        && buffer == at
                    {
                        array.columns[column].reshape(&mut bytes[lead..], shape, seed);
                    }
                }
            }
            (Some(element), _) if element.is_float() => {
                let recorded = (array.contents.is_mixed && !array.contents.is_only_written())
                    .then(|| bytes.clone());
                recipe.values_of(at).fill(element, &mut bytes, seed);
                if let Some(recorded) = recorded {
                    restore_other_fields(element, &mut bytes, &recorded, &self.inputs);
                }
            }
            // Poison, which shows what a candidate leaves unwritten.
            _ if array.contents.is_only_written() => {
                Element::U8.fill_uniform(&mut bytes, 1.0, 127.0, seed)
            }
            (_, Some(integers)) => {
                let is_counter = array.is_counter();
                let is_kept = recipe.keeps_integers || is_counter || array.holds_offsets();
                let shape = recipe.shape_of(at).or((!is_kept).then_some(Shape::Random));
                let is_other = if array.holds_offsets() {
                    length != array.length
                } else {
                    self.is_resized(&sized.sizes)
                };
                if shape.is_some() || is_other && !is_counter {
                    let most = if array.is_placeholder {
                        1
                    } else {
                        self.largest_index(at, integers, &sized.sizes)
                    };
                    integers.fill(&mut bytes[lead..], shape, most, seed);
                }
            }
            _ => {}
        }
        if let Some(element) = array.contents.element.filter(|_| !array.contents.is_mixed) {
            for change in &recipe.changes {
                match *change {
                    Change::Plant { buffer, value } if buffer == at => {
                        plant(element, &mut bytes[lead..], value, seed)
                    }
                    Change::Peak { buffer, value } if buffer == at => {
                        let peak = bytes[lead..].chunks_exact_mut(element.bytes()).nth(1);
                        peak.into_iter().for_each(|peak| element.write(value.get(), peak));
                    }
                    Change::Keys { buffer, count } if buffer == at => {
                        draw_keys(element, &mut bytes[lead..], count, seed)
                    }
                    Change::Between { buffer, ends: [low, high] } if buffer == at => {
                        element.fill_uniform(&mut bytes, low.get(), high.get(), seed)
                    }
                    Change::Layout { buffer, layout } if buffer == at => {
                        layout.apply(element, &mut bytes[lead..], seed)
                    }
                    Change::SharedLayout(layout)
                        if element.is_float()
                            && !is_frozen
                            && !array.contents.is_only_written() =>
                    {
                        layout.apply(element, &mut bytes[lead..], recipe.draw.into())
                    }
                    Change::Beyond { buffer, value } if buffer == at => element.fill_uniform(
                        &mut bytes,
                        1.05 * value.get(),
                        1.5 * value.get(),
                        seed,
                    ),
                    _ => {}
                }
            }
            if array.keeps_order() && !recipe.changes.contains(&Change::Unsorted(at)) {
                make_ascend(element, &mut bytes[lead..]);
            }
        }
        for (size, &value) in self.sizes.iter().zip(&sized.sizes) {
            if let Place::Memory { buffer, offset } = size.place
                && buffer == at
            {
                Element::I32.write(value as f64, &mut bytes[offset..offset + 4]);
            }
        }
        bytes
    }

    /// Indices and lengths stay below every size that they were below, and within the tables that they were within.
    fn largest_index(&self, buffer: usize, integers: &Integers, values: &[i64]) -> i64 {
        let is_own =
            |source: &Source| matches!(*source, Source::Memory { region, .. } if region == buffer);
        let is_compared = self.coverage.comparisons.iter().any(|it| it.sources.iter().any(is_own));
        let is_index = self.arrays.iter().any(|array| array.reach.is_indexed_by_data);
        if !(is_index || is_compared) || integers.low < -(1 << 10) {
            return i64::MAX;
        }
        let is_bound = |&at: &usize| {
            let size = &self.sizes[at];
            size.recorded >= integers.high.max(2)
                && size.recorded != values[at]
                && !size.role.is_flag()
                && (size.role != super::sizes::Role::Follows || !size.is_geometry())
        };
        let table_end = |table: &Array| {
            let length = *table.lengths(&self.sizes, values).last()?;
            let was_within = (table.length / table.unit()) as i64 > integers.high.max(1);
            (was_within && length < table.length).then(|| (length / table.unit()) as i64 - 1)
        };
        let tables = self.arrays.iter().filter(|it| it.is_indexed_table()).filter_map(table_end);
        let bounds = (0..self.sizes.len()).filter(is_bound);
        bounds
            .map(|at| values[at] - i64::from(self.sizes[at].recorded > integers.high))
            .chain(tables)
            .min()
            .unwrap_or(i64::MAX)
            .max(0)
    }
}

fn draw_keys(element: Element, bytes: &mut [u8], count: u64, seed: u64) {
    let mut random = SmallRng::seed_from_u64(seed);
    for bytes in bytes.chunks_exact_mut(element.bytes()) {
        let key = random.random_range(0..count);
        if element.is_float() {
            // -1 and 1, with 0 between them if the count is odd.
            let value = key as f64 - (count / 2) as f64;
            element.write(value + f64::from(count.is_multiple_of(2) && value >= 0.0), bytes);
            continue;
        }
        let key = if bytes.len() == 8 { key / 2 + ((key % 2) << 40) } else { key };
        bytes.copy_from_slice(&key.to_le_bytes()[..bytes.len()]);
    }
}

fn plant(element: Element, bytes: &mut [u8], value: Number, seed: u64) {
    let (mut random, exact) = (SmallRng::seed_from_u64(seed), value.get());
    let step = if value.is_special() { 0.0 } else { element.epsilon() };
    // Its negative too, since it may have been compared with an absolute value.
    let mirrored = if step > 0.0 { -exact } else { exact };
    let near = [exact, exact * (1.0 + step), exact * (1.0 - step), mirrored];
    for (position, bytes) in bytes.chunks_exact_mut(element.bytes()).enumerate() {
        let is_among_first = position == 0 || position == 3 || position == 1 && value.is_special();
        if is_among_first || random.random_ratio(1, PLANTING_GAP) {
            let planted = match position % 2 {
                _ if step > 0.0 => near[random.random_range(0..near.len())],
                1 if exact.is_nan() => GPU_NAN,
                _ => exact,
            };
            element.write(planted, bytes);
        }
    }
}

/// Sorts the values. A long buffer gets an even sample of them, with the gaps between those filled evenly.
fn make_ascend(element: Element, bytes: &mut [u8]) {
    let gap = (bytes.len() / element.bytes()).div_ceil(MOST_SORTED).max(1);
    let sample = bytes.chunks_exact(element.bytes()).step_by(gap);
    let mut sample = Vec::from_iter(sample.map(|it| (element.read(it), it.to_vec())));
    sample.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    for (at, bytes) in bytes.chunks_exact_mut(element.bytes()).enumerate() {
        let (low, exact) = &sample[at / gap];
        let rise = sample.get(at / gap + 1).map_or(0.0, |(high, _)| high - low);
        if at % gap == 0 || rise == 0.0 || !rise.is_finite() {
            bytes.copy_from_slice(exact);
        } else {
            element.write(low + rise * (at % gap) as f64 / gap as f64, bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_buffer_ascends_through_its_range_without_long_runs() {
        let mut bytes = vec![0; 4 * (2 * MOST_SORTED + 5)];
        Element::F32.fill_uniform(&mut bytes, -1.0, 1.0, 1);
        make_ascend(Element::F32, &mut bytes);
        let values = Vec::from_iter(bytes.chunks_exact(4).map(|it| Element::F32.read(it)));
        assert!(values.is_sorted() && values[0] < -0.99 && values[values.len() - 1] > 0.99);
        assert!(values.chunk_by(|a, b| a == b).count() > values.len() / 2);
    }
}
