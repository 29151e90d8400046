//! What a kernel's types and instructions say about its arguments and buffers.

use warpsmith_emulator::{Param, RegionUse};
use warpsmith_workload::{Buffer, Element};

use crate::case::{Call, Inputs, pointer};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Contents {
    pub(crate) element: Option<Element>,
    /// Structs: only the words that look like an `element` are taken for one.
    pub(crate) is_mixed: bool,
    /// The bytes of what a parameter is declared to point to.
    pub(crate) declared_bytes: Option<usize>,
    /// Whether that is `bool`, which can hold only 0 and 1.
    pub(crate) is_bool: bool,
    pub(crate) is_read: bool,
    pub(crate) is_written: bool,
    pub(crate) has_atomics: bool,
}

/// How one kernel parameter is passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Passed {
    Pointer,
    Float(Element),
    Bool,
    Integer,
    /// An enum too.
    Struct,
}

impl Passed {
    pub(super) fn of_args(
        signature: &[(Param, Option<String>)],
        call: &Call,
        inputs: &Inputs,
    ) -> Vec<Self> {
        let classify = |(arg, (param, text)): (&Vec<u8>, &(Param, Option<String>))| {
            let text = text.as_deref();
            match (text, text.and_then(Element::of_type)) {
                _ if inputs.is_pointer(arg) || text.is_some_and(|it| it.ends_with('*')) => {
                    Self::Pointer
                }
                (_, Some((element, 1))) if element.is_float() => Self::Float(element),
                _ if param.is_float => {
                    Self::Float(if arg.len() == 8 { Element::F64 } else { Element::F32 })
                }
                (Some("bool"), _) => Self::Bool,
                (_, Some((_, 1))) => Self::Integer,
                (None, _) if arg.len() <= 8 => Self::Integer,
                _ => Self::Struct,
            }
        };
        call.launch.args.iter().zip(signature).map(classify).collect()
    }
}

impl Contents {
    pub(super) fn of_buffers(
        (call, types): (&Call, &[String]),
        inputs: &Inputs,
        uses: &[RegionUse],
        has_float_arithmetic: bool,
    ) -> Vec<Self> {
        let describe = |(buffer, &RegionUse { loaded, stored, atomic }): (&Buffer, &RegionUse)| {
            let mut pointers = call.launch.args.iter().zip(types);
            let type_text = pointers
                .find(|(arg, _)| pointer(arg).is_some_and(|p| buffer.holds(p)))
                .map(|(_, text)| text);
            let declared = type_text.and_then(|text| Element::of_type(text));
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
            Self {
                element: declared.map(|(element, _)| element).or(observed),
                is_mixed: declared.is_none() && observed.is_some() && (bits || (f32 && f64)),
                declared_bytes: declared.map(|(element, lanes)| element.bytes() * lanes),
                is_bool: type_text
                    .is_some_and(|text| text.split([' ', '*']).any(|it| it == "bool")),
                is_read: loaded.any(),
                is_written: stored.any(),
                has_atomics: atomic,
            }
        };
        inputs.buffers.iter().zip(uses).map(describe).collect()
    }

    /// The element, if the buffer holds nothing but floats.
    pub(crate) fn plain_floats(&self) -> Option<Element> {
        self.element.filter(|element| element.is_float() && !self.is_mixed)
    }

    pub(crate) fn is_only_written(&self) -> bool {
        self.is_written && !self.is_read
    }
}
