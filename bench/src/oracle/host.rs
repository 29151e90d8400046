//! What is known of a program beyond its recording: above all, what its host code would launch if
//! its integers were others.

use std::sync::Arc;

use warpsmith_emulator::Launch;
use warpsmith_workload::{Element, Fill};

use crate::Call;
use crate::case::LARGEST_SCALAR_BYTES;

pub trait Host: Sync {
    /// `args` take the place of the first arguments of `recorded`.
    fn follow(&self, recorded: &Call, args: &[Vec<u8>]) -> Followed;

    /// The first `given` arguments will change. `other_sizes` are those in structs and in memory.
    #[doc(hidden)]
    fn site(&self, _recorded: &Call, _given: usize, _other_sizes: &[i64]) -> Option<Box<dyn Site>> {
        None
    }

    #[doc(hidden)]
    fn promises(&self) -> Vec<Arc<dyn Promise>> {
        Vec::new()
    }

    /// The infinities and NaNs that the host code stores in arrays, whether or not it did in this run.
    #[doc(hidden)]
    fn stored_special_values(&self) -> Vec<f64> {
        Vec::new()
    }

    #[doc(hidden)]
    fn layout(&self, _struct_name: &str) -> StructLayout {
        StructLayout::default()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Followed {
    Launch(Launch),
    /// The grid rounds down, and leaves work undone at these sizes.
    RoundedDown(Launch),
    /// A condition around the launch goes the other way.
    Elsewhere,
    Unknown,
}

/// The first fields of a plain struct, as far as their types are known.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct StructLayout {
    pub(crate) fields: Vec<Field>,
    /// `None` unless all of them are.
    pub(crate) bytes: Option<usize>,
    alignment: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) type_text: String,
    pub(crate) offset: usize,
}

impl StructLayout {
    /// From each field's type and name, laid out as C does.
    pub fn of(declared: Vec<(String, String)>) -> Self {
        Self::nesting(declared, |_| Self::default())
    }

    /// `inner` gives the layout of a field that is itself a struct. Its fields are named like `tag.flags`.
    pub fn nesting(declared: Vec<(String, String)>, inner: impl Fn(&str) -> Self) -> Self {
        let (mut fields, mut end, mut alignment) = (Vec::new(), 0_usize, 1);
        for (type_text, name) in declared {
            let member = Self::of_numbers(&type_text).unwrap_or_else(|| inner(&type_text));
            let Some(bytes) = member.bytes else { return Self { fields, bytes: None, alignment } };
            let start = end.next_multiple_of(member.alignment);
            (end, alignment) = (start + bytes, alignment.max(member.alignment));
            fields.extend(member.fields.into_iter().map(|field| Field {
                name: format!("{name}.{}", field.name).trim_end_matches('.').to_owned(),
                offset: start + field.offset,
                ..field
            }));
        }
        Self { bytes: (end > 0).then(|| end.next_multiple_of(alignment)), fields, alignment }
    }

    /// A number, a vector of them or a pointer, as one field with no name.
    fn of_numbers(type_text: &str) -> Option<Self> {
        let (element, lanes) =
            if type_text.contains('*') { (Element::U64, 1) } else { Element::of_type(type_text)? };
        Some(Self {
            fields: vec![Field { name: String::new(), type_text: type_text.to_owned(), offset: 0 }],
            bytes: Some(element.bytes() * lanes),
            alignment: element.bytes() * if lanes == 3 { 1 } else { lanes },
        })
    }

    /// Padded to a multiple of `alignment` bytes.
    pub fn aligned(self, alignment: usize) -> Self {
        Self {
            bytes: self.bytes.map(|bytes| bytes.next_multiple_of(alignment)),
            alignment: self.alignment.max(alignment),
            ..self
        }
    }

    /// Each number in `value`, as `name = 4`. None if the struct has another size than this layout.
    pub fn numbers_in(&self, value: &[u8]) -> Vec<String> {
        let number = |Field { name, type_text, offset }: &Field| {
            let (element, 1) = Element::of_type(type_text).filter(|_| !type_text.contains('*'))?
            else {
                return None;
            };
            let number = element.read(&value[*offset..][..element.bytes()]);
            let is_single = element == Element::F32;
            Some(if is_single {
                format!("{name} = {}", number as f32)
            } else {
                format!("{name} = {number}")
            })
        };
        self.fields.iter().filter(|_| self.bytes == Some(value.len())).filter_map(number).collect()
    }
}

/// The place in the host code that made one recorded launch.
#[doc(hidden)]
pub trait Site: Send + Sync {
    fn facts(&self) -> SiteFacts;

    /// It corrects those of `args` that the host computes from the rest.
    fn follow(&self, args: &mut [Vec<u8>], others: &[OtherSize]) -> Followed;
}

/// Arguments are given by position.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SiteFacts {
    pub variables: Vec<HostVariable>,
    pub computed_arguments: Vec<usize>,
    /// Tied to others in a way that cannot be followed.
    pub coupled_arguments: Vec<usize>,
    /// The program's input may decide them.
    pub input_arguments: Vec<usize>,
    /// They repeat a constant that the kernel is compiled with, so that buffers keep their lengths.
    pub constant_arguments: Vec<usize>,
    /// Whether a constant that the kernel is compiled with goes into the grid, or the block.
    pub has_fixed_grid: bool,
    pub has_fixed_block: bool,
}

/// It sizes the launch, and the kernel does not get it.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct HostVariable {
    pub name: String,
    pub value: i64,
    pub is_input: bool,
    pub is_in_block: bool,
    /// A macro or a constant, which a candidate could be compiled with.
    pub is_constant: bool,
}

/// A size that is no argument: a host variable, or with no name an integer in a struct or in memory.
#[doc(hidden)]
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct OtherSize {
    pub name: Option<String>,
    /// Of a size with no name: what its struct or the device calls it.
    pub field: String,
    pub is_constant: bool,
    pub old: i64,
    pub new: i64,
}

/// How a made-up launch differs from the recorded one, beyond its arguments.
#[doc(hidden)]
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Variation {
    pub other_sizes: Vec<OtherSize>,
    /// By pointer argument: its new address, and the bytes that it led to and now leads to.
    pub(crate) lengths: Vec<(u64, [usize; 2])>,
}

impl Variation {
    /// What the host would clear at `address` now, if it cleared a whole buffer or a single number.
    pub(crate) fn moved_fill(&self, fill: Fill, address: u64) -> Option<Fill> {
        let lengths = self.lengths.iter().find(|(at, _)| *at == address);
        let bytes = match lengths.map(|(_, lengths)| lengths.map(|length| length as u64)) {
            Some([old, new]) if old == fill.bytes => new,
            Some([old, new]) if old != new && fill.bytes > LARGEST_SCALAR_BYTES as u64 => {
                return None;
            }
            _ => fill.bytes,
        };
        Some(Fill { address, bytes, ..fill })
    }
}

/// What the user promises of a kernel's inputs.
#[doc(hidden)]
pub trait Promise: Send + Sync {
    fn text(&self) -> &str;

    /// The parameters, fields, variables and buffers that it is about.
    fn names(&self) -> &[String];

    fn demand(&self) -> Demand;

    /// For [`Demand::Condition`], with a value for each name. A buffer's is one of its elements.
    fn holds(&self, values: &[f64]) -> bool;
}

#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Demand {
    Condition,
    Sorted,
    Distinct,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(fields: &[(&str, &str)]) -> Vec<(String, String)> {
        fields.iter().map(|&(type_text, name)| (type_text.into(), name.into())).collect()
    }

    #[test]
    fn an_inner_struct_keeps_its_alignment_and_its_padding() {
        let inner = |_: &str| StructLayout::of(declared(&[("double", "mass"), ("char", "kind")]));
        let outer = declared(&[("int", "id"), ("Body", "body"), ("char", "flag")]);
        let layout = StructLayout::nesting(outer, inner);
        let places = Vec::from_iter(layout.fields.iter().map(|it| (it.name.as_str(), it.offset)));
        assert_eq!(places, [("id", 0), ("body.mass", 8), ("body.kind", 16), ("flag", 24)]);
        assert_eq!(layout.bytes, Some(32));
    }
}
