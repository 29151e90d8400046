//! Fresh values for a recorded launch, so that a kernel cannot be right only for the sample's data.

use std::sync::Arc;

use warpsmith_emulator::{Kernel, RegionUse};
use warpsmith_workload::{Buffer, Element, KernelName};

use crate::case::{Call, Inputs, pointer};

/// What the kernel's types and instructions say about one buffer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Contents {
    pub(super) element: Option<Element>,
    /// Structs: only the words that look like an `element` are taken for one.
    pub(super) is_mixed: bool,
    is_read: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Values {
    Signed,
    /// For kernels that take roots and logarithms.
    Positive,
    /// Past clamps, and past where `exp` or a narrow sum overflows.
    Large,
    Negative,
    /// A few whole numbers, after a long run of zeros.
    Tied,
    /// Far from zero and close together, where a careless formula cancels.
    Offset,
    /// A few far above the rest, which a maximum over only some of the values misses.
    Spiked,
}

/// How one kernel parameter is passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Passed {
    Pointer,
    Float,
    Integer,
    Struct,
}

impl Passed {
    pub(super) fn of_args(kernel: &Kernel, call: &Call, inputs: &Inputs) -> Vec<Self> {
        let types = KernelName::of(&call.symbol).parameter_types;
        let classify =
            |(at, (arg, param)): (usize, (&Vec<u8>, &warpsmith_emulator::Param))| match types
                .get(at)
            {
                _ if inputs.is_pointer(arg) => Self::Pointer,
                Some(text) if text.ends_with('*') => Self::Pointer,
                _ if param.is_float => Self::Float,
                Some(text)
                    if Element::of_type(text)
                        .is_none_or(|(element, lanes)| lanes > 1 || element.is_float()) =>
                {
                    Self::Struct
                }
                _ if arg.len() > 8 => Self::Struct,
                _ => Self::Integer,
            };
        call.launch.args.iter().zip(&kernel.params).enumerate().map(classify).collect()
    }
}

impl Contents {
    pub(super) fn of_buffers(
        call: &Call,
        inputs: &Inputs,
        uses: &[RegionUse],
        has_float_arithmetic: bool,
    ) -> Vec<Self> {
        let types = KernelName::of(&call.symbol).parameter_types;
        let describe = |(buffer, &RegionUse { loaded, stored, .. }): (&Buffer, &RegionUse)| {
            let mut pointers = call.launch.args.iter().zip(&types);
            let type_text = pointers
                .find(|(arg, _)| pointer(arg).is_some_and(|p| buffer.holds(p)))
                .map(|(_, text)| text);
            let declared =
                type_text.and_then(|text| Element::of_type(text)).map(|(element, _)| element);
            let (f32, f64, bits) =
                (loaded.f32 || stored.f32, loaded.f64 || stored.f64, loaded.bits || stored.bits);
            // nvcc moves whole structs as untyped words.
            let may_hide_floats = bits
                && has_float_arithmetic
                && type_text.is_some_and(|text| text.matches('*').count() == 1);
            let observed = if f64 && !f32 {
                Some(Element::F64)
            } else {
                (f32 || may_hide_floats).then_some(Element::F32)
            };
            let is_mixed = declared.is_none() && observed.is_some() && (bits || (f32 && f64));
            Self { element: declared.or(observed), is_mixed, is_read: loaded.any() }
        };
        inputs.buffers.iter().zip(uses).map(describe).collect()
    }
}

impl Values {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Signed => "fresh values",
            Self::Positive => "positive values",
            Self::Large => "large values",
            Self::Negative => "negative values",
            Self::Tied => "ties and zeros",
            Self::Offset => "values near 100",
            Self::Spiked => "a few outliers",
        }
    }

    fn fill_floats(self, element: Element, bytes: &mut [u8], seed: u64) {
        let (low, high) = match self {
            Self::Signed | Self::Spiked => (-1.0, 1.0),
            Self::Positive => (0.25, 1.75),
            Self::Large => (-120.0, 120.0),
            Self::Negative => (-2.0, -0.25),
            Self::Tied => (-1.0, 3.0),
            Self::Offset => (99.0, 101.0),
        };
        element.fill_uniform(bytes, low, high, seed);
        if self == Self::Spiked {
            for value in bytes.chunks_exact_mut(element.bytes()) {
                // One value in a hundred, from 100 to 10,000.
                let rank = (element.read(value) - 0.98) / 0.02;
                if rank > 0.0 {
                    element.write(100.0 + 9900.0 * rank, value);
                }
            }
        } else if self == Self::Tied {
            let zeros = bytes.len() / element.bytes() / 4;
            for (position, value) in bytes.chunks_exact_mut(element.bytes()).enumerate() {
                element
                    .write(if position < zeros { 0.0 } else { element.read(value).floor() }, value);
            }
        }
    }

    /// Neither 0 nor 1, which hide a missing term or factor.
    fn scalar(self, position: usize) -> f64 {
        let fraction = 0.3 + 0.17 * (position % 4) as f64;
        if self == Self::Signed { -fraction } else { 1.0 + fraction }
    }
}

/// New floats everywhere, in arguments and structs too, and poison in what the original only writes.
/// `boldly` also changes what may be an index: integers, and a struct argument's zeros.
pub(super) fn refresh(
    kernel: &Kernel,
    (old_call, old): (&Call, &Inputs),
    contents: &[Contents],
    values: Values,
    boldly: bool,
) -> (Call, Inputs) {
    let (mut call, mut inputs) = (old_call.clone(), old.clone());
    for (position, (buffer, contents)) in inputs.buffers.iter_mut().zip(contents).enumerate() {
        let (mut bytes, seed) = (buffer.bytes.to_vec(), 1000 + 8 * position as u64 + values as u64);
        match contents.element {
            Some(element) if element.is_float() => {
                values.fill_floats(element, &mut bytes, seed);
                if contents.is_mixed && contents.is_read {
                    restore_other_fields(element, &mut bytes, &buffer.bytes, old, false);
                }
            }
            _ if !contents.is_read => Element::U8.fill_uniform(&mut bytes, 1.0, 127.0, seed),
            Some(element) if boldly => refresh_integers(element, &mut bytes, values, seed),
            _ => continue,
        }
        buffer.bytes = Arc::new(bytes);
    }
    let mut position = 0;
    for (arg, passed) in call.launch.args.iter_mut().zip(Passed::of_args(kernel, old_call, old)) {
        let element =
            if passed == Passed::Float && arg.len() == 8 { Element::F64 } else { Element::F32 };
        if matches!(passed, Passed::Float | Passed::Struct) {
            let recorded = arg.clone();
            for word in arg.chunks_exact_mut(element.bytes()) {
                element.write(values.scalar(position), word);
                position += 1;
            }
            if passed == Passed::Struct {
                restore_other_fields(element, arg, &recorded, old, boldly);
            }
        }
    }
    (call, inputs)
}

/// Puts back each word that was a pointer, or too small or large a float to be meant as one.
fn restore_other_fields(
    element: Element,
    bytes: &mut [u8],
    recorded: &[u8],
    inputs: &Inputs,
    zero_is_float: bool,
) {
    for (new_pair, old_pair) in bytes.chunks_mut(8).zip(recorded.chunks(8)) {
        let is_pointer = inputs.is_pointer(old_pair);
        for (new, old) in new_pair.chunks_mut(element.bytes()).zip(old_pair.chunks(element.bytes()))
        {
            let size = element.read(old).abs();
            if is_pointer || !((1e-9..1e9).contains(&size) || (zero_is_float && size == 0.0)) {
                new.copy_from_slice(old);
            }
        }
    }
}

/// Within the range that the buffer had, except for large values. Offsets that ascend are kept, and
/// 0, 1, 2... is reversed, which leaves it a permutation.
fn refresh_integers(element: Element, bytes: &mut [u8], values: Values, seed: u64) {
    let size = element.bytes();
    let all = || bytes.chunks_exact(size).map(|value| element.read(value));
    let (low, high) = all().fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
    let is_counting = all().enumerate().all(|(position, value)| value == position as f64);
    let is_flags = element == Element::U8 && high <= 1.0;
    let (low, high) = match values {
        _ if is_flags => (0.0, 2.0),
        _ if low < high && !is_counting && all().is_sorted() => return,
        Values::Large => {
            let half_range = 2_f64.powi(8 * size.min(5) as i32 - 1);
            if matches!(element, Element::I8 | Element::I16 | Element::I32 | Element::I64) {
                (-half_range, half_range)
            } else {
                (0.0, 2.0 * half_range)
            }
        }
        _ if is_counting && low < high => {
            return bytes
                .chunks_exact_mut(size)
                .rev()
                .enumerate()
                .for_each(|(position, value)| element.write(position as f64, value));
        }
        _ if low == high && low.abs() < 100.0 => (low.min(0.0), low.max(0.0) + 4.0),
        _ if low < high && high < 1e12 => (low, high + 1.0),
        _ => return,
    };
    element.fill_uniform(bytes, low, high, seed);
}
