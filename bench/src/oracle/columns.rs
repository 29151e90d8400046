//! A buffer of plain structs, taken field by field.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use warpsmith_workload::Element;

use super::recipe::FieldShape;
use super::values::Values;
use crate::oracle::host::StructLayout;

/// One scalar field of every struct in a buffer.
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) element: Element,
    is_bool: bool,
    offset: usize,
    stride: usize,
}

impl Column {
    /// None unless the whole layout is known.
    pub(super) fn all_of(layout: &StructLayout) -> Vec<Self> {
        let mut columns = Vec::new();
        for field in layout.fields.iter().filter(|field| !field.type_text.contains('*')) {
            let Some(((element, lanes), stride)) =
                Element::of_type(&field.type_text).zip(layout.bytes)
            else {
                continue;
            };
            let offsets = (0..lanes).map(|lane| field.offset + lane * element.bytes());
            columns.extend(offsets.map(|offset| Self {
                name: field.name.clone(),
                element,
                is_bool: field.type_text == "bool",
                offset,
                stride,
            }));
        }
        columns
    }

    fn cells<'b>(&self, bytes: &'b mut [u8]) -> impl Iterator<Item = &'b mut [u8]> {
        bytes
            .chunks_exact_mut(self.stride)
            .map(|entry| &mut entry[self.offset..][..self.element.bytes()])
    }

    pub(super) fn fill_floats(&self, bytes: &mut [u8], values: Values, seed: u64) {
        let mut packed: Vec<u8> = self.cells(bytes).flat_map(|cell| cell.to_vec()).collect();
        values.fill(self.element, &mut packed, seed + 1000 * self.offset as u64);
        self.cells(bytes)
            .zip(packed.chunks(self.element.bytes()))
            .for_each(|(cell, value)| cell.copy_from_slice(value));
    }

    pub(super) fn reshape(&self, bytes: &mut [u8], shape: FieldShape, seed: u64) {
        let mut random = SmallRng::seed_from_u64(seed);
        let high = self
            .cells(bytes)
            .map(|cell| self.element.read(cell) as i64)
            .max()
            .unwrap_or(0)
            .clamp(0, 1 << 30);
        for cell in self.cells(bytes) {
            let old = self.element.read(cell) as i64;
            let new = match shape {
                FieldShape::Lower => (old - random.random_range(0..4)).max(old.min(0)),
                FieldShape::Wider if self.is_bool => random.random_range(0..=1),
                FieldShape::Wider => random.random_range(0..=4 * high + 3),
                FieldShape::Equal => high,
            };
            self.element.write(new as f64, cell);
        }
    }
}
