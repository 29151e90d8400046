//! The error that travels beside a float.

use crate::alu::rounding::Format;
use crate::types::Type;

/// The term of each 16 bits of a value, lowest first. A float's term goes with its highest 16 bits.
pub(super) type Slots = [Option<Term>; 4];

/// A term remembers the value that it was made for, since integer instructions may change that.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::machine) struct Term {
    error: f64,
    /// All of the value, or the high word of a double.
    leading_bits: u32,
    pub(super) format: Format,
}

/// The precise value is `value + error`.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Precise {
    pub(super) value: f64,
    pub(super) error: f64,
}

/// The bits of a register or of memory, with their terms.
#[derive(Clone, Copy, Default)]
pub(super) struct Tracked {
    pub(super) bits: u64,
    pub(super) slots: Slots,
}

/// One float within a value.
#[derive(Clone, Copy)]
pub(super) struct Element {
    format: Format,
    first_slot: usize,
}

impl Term {
    pub(super) fn widen_bf16(&mut self) {
        if self.format == Format::Bf16 {
            (self.format, self.leading_bits) = (Format::F32, self.leading_bits << 16);
        }
    }

    /// The error of the float that `bits` are now. The math library scales by changing an exponent with
    /// integer instructions, and the error scales along. Any other change leaves it unknown.
    pub(super) fn error_of(self, format: Format, bits: u64) -> f64 {
        let leading_bits = leading_bits(format, bits);
        if (format, leading_bits) == (self.format, self.leading_bits) {
            return self.error;
        }
        let before = leading_value(self.format, self.leading_bits);
        let scale = leading_value(format, leading_bits) / before;
        let is_power_of_two = scale.is_normal() && scale.to_bits() << 12 == 0;
        // A polynomial follows the scaling, and a large error would leave the range that it fits.
        let is_small = self.error.abs() < before.abs() / 16.0;
        if scale.abs() == 1.0 || is_power_of_two && is_small { self.error * scale } else { 0.0 }
    }
}

fn leading_bits(format: Format, bits: u64) -> u32 {
    match bytes_of(format) {
        2 => bits as u32 & 0xffff,
        4 => bits as u32,
        _ => (bits >> 32) as u32,
    }
}

fn leading_value(format: Format, leading_bits: u32) -> f64 {
    format.decode(u64::from(leading_bits) << if format == Format::F64 { 32 } else { 0 })
}

pub(super) fn bytes_of(format: Format) -> usize {
    match format {
        Format::F16 | Format::Bf16 => 2,
        Format::Tf32 | Format::F32 => 4,
        Format::F64 => 8,
    }
}

impl Element {
    /// Those of a type: none for an integer, two for packed halves.
    pub(super) fn all(ty: Type) -> impl Iterator<Item = Self> {
        Format::of(ty).into_iter().flat_map(|(format, is_packed)| {
            (0..=usize::from(is_packed)).map(move |first_slot| Self { format, first_slot })
        })
    }

    pub(super) fn value(self, bits: u64) -> f64 {
        self.format.decode(self.own_bits(bits))
    }

    pub(super) fn read(self, from: &Tracked) -> Precise {
        let error_of = |term: Term| term.error_of(self.format, self.own_bits(from.bits));
        Precise {
            value: self.value(from.bits),
            error: from.slots[self.slot()].map_or(0.0, error_of),
        }
    }

    pub(super) fn set_error(self, of: &mut Tracked, error: f64) {
        let leading_bits = leading_bits(self.format, self.own_bits(of.bits));
        let term = Term { error, leading_bits, format: self.format };
        of.slots[self.slot()] = (error != 0.0 && error.is_finite()).then_some(term);
    }

    fn own_bits(self, bits: u64) -> u64 {
        bits >> (16 * self.first_slot)
    }

    fn slot(self) -> usize {
        self.first_slot + bytes_of(self.format) / 2 - 1
    }
}
