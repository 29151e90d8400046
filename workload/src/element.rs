//! The type of a buffer's elements.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

/// Random values repeat after this many, since copying is much faster than drawing. It is a prime, so that
/// no row or tile of a usual size lines up with it.
const MOST_DRAWN: usize = 1_000_003;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
}

impl Element {
    /// The scalar behind a C++ type, through one pointer, and how many of them the type holds:
    /// `const float4*` gives `(F32, 4)`. `None` for structs and pointers to pointers.
    pub fn of_type(text: &str) -> Option<(Self, usize)> {
        if text.matches('*').count() > 1 {
            return None;
        }
        let text = text.replace("std::", "");
        let qualifiers =
            ["", "const", "volatile", "restrict", "__restrict", "__restrict__", "signed"];
        let words = text.split([' ', '*', '\t']).filter(|word| !qualifiers.contains(word));
        let name = words.collect::<Vec<_>>().join(" ");
        Self::of_scalar(&name).map(|element| (element, 1)).or_else(|| {
            if name == "dim3" {
                return Some((Self::U32, 3));
            }
            let lanes = name.chars().last()?.to_digit(5).filter(|&lanes| lanes > 0)?;
            Some((Self::of_scalar(&name[..name.len() - 1])?, lanes as usize))
        })
    }

    fn of_scalar(name: &str) -> Option<Self> {
        Some(match name {
            "half" | "__half" | "c10::Half" => Self::F16,
            "nv_bfloat16" | "__nv_bfloat16" | "c10::BFloat16" => Self::Bf16,
            "float" => Self::F32,
            "double" => Self::F64,
            "char" | "int8_t" => Self::I8,
            "unsigned char" | "uchar" | "uint8_t" | "bool" => Self::U8,
            "short" | "int16_t" => Self::I16,
            "unsigned short" | "ushort" | "uint16_t" => Self::U16,
            "int" | "int32_t" => Self::I32,
            "unsigned" | "unsigned int" | "uint" | "uint32_t" => Self::U32,
            "long" | "long long" | "longlong" | "int64_t" | "ptrdiff_t" => Self::I64,
            "unsigned long" | "unsigned long long" | "ulong" | "ulonglong" | "uint64_t"
            | "size_t" => Self::U64,
            _ => return None,
        })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        self.epsilon() > 0.0
    }

    /// The gap between 1 and the next value; zero for integers.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::F16 => f16::EPSILON.into(),
            Self::Bf16 => bf16::EPSILON.into(),
            Self::F32 => f32::EPSILON.into(),
            Self::F64 => f64::EPSILON,
            _ => 0.0,
        }
    }

    /// The value of one element, whose bytes are the start of `bytes`.
    #[inline(always)]
    pub fn read(self, bytes: &[u8]) -> f64 {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            bytes.first_chunk().copied().unwrap_or([0; N])
        }
        match self {
            Self::F16 => f16::from_le_bytes(first(bytes)).into(),
            Self::Bf16 => bf16::from_le_bytes(first(bytes)).into(),
            Self::F32 => f32::from_le_bytes(first(bytes)).into(),
            Self::F64 => f64::from_le_bytes(first(bytes)),
            Self::I8 => i8::from_le_bytes(first(bytes)).into(),
            Self::U8 => u8::from_le_bytes(first(bytes)).into(),
            Self::I16 => i16::from_le_bytes(first(bytes)).into(),
            Self::U16 => u16::from_le_bytes(first(bytes)).into(),
            Self::I32 => i32::from_le_bytes(first(bytes)).into(),
            Self::U32 => u32::from_le_bytes(first(bytes)).into(),
            Self::I64 => i64::from_le_bytes(first(bytes)) as f64,
            Self::U64 => u64::from_le_bytes(first(bytes)) as f64,
        }
    }

    /// Fills `bytes`, one element long, with `value`; integers take its floor.
    #[inline]
    pub fn write(self, value: f64, bytes: &mut [u8]) {
        match self {
            Self::F16 => bytes.copy_from_slice(&f16::from_f64(value).to_le_bytes()),
            Self::Bf16 => bytes.copy_from_slice(&bf16::from_f64(value).to_le_bytes()),
            Self::F32 => bytes.copy_from_slice(&(value as f32).to_le_bytes()),
            Self::F64 => bytes.copy_from_slice(&value.to_le_bytes()),
            Self::U64 => bytes.copy_from_slice(&(value as u64).to_le_bytes()),
            _ => bytes.copy_from_slice(&(value.floor() as i64).to_le_bytes()[..self.bytes()]),
        }
    }

    /// Fills `bytes` with uniform values from `low` up to, but not including, `high`.
    pub fn fill_uniform(self, bytes: &mut [u8], low: f64, high: f64, seed: u64) {
        use rand::{RngExt, SeedableRng};
        let mut random = rand::rngs::SmallRng::seed_from_u64(seed);
        let mut draw = || low + (high - low) * random.random::<f64>();
        let period = bytes.len().min(MOST_DRAWN * self.bytes());
        let (drawn, rest) = bytes.split_at_mut(period);
        match self {
            // Most data is of this kind, and a loop of its own spares a match for each element.
            Self::F32 => drawn.as_chunks_mut().0.fill_with(|| (draw() as f32).to_le_bytes()),
            _ => drawn.chunks_exact_mut(self.bytes()).for_each(|it| self.write(draw(), it)),
        }
        for copy in rest.chunks_mut(period.max(1)) {
            copy.copy_from_slice(&drawn[..copy.len()]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_fill_reaches_the_end_and_repeats_at_no_round_distance() {
        let mut bytes = vec![0; 2 * MOST_DRAWN + 5];
        Element::U8.fill_uniform(&mut bytes, 1.0, 127.0, 1);
        assert!(!bytes.contains(&0));
        for distance in (0..=20).map(|power| 1 << power).chain([1_000_000]) {
            assert_ne!(bytes[..64], bytes[distance..][..64]);
        }
    }

    #[test]
    fn reads_types_as_written_and_as_demangled() {
        assert_eq!(Element::of_type("const float* __restrict__"), Some((Element::F32, 1)));
        assert_eq!(Element::of_type("uchar4 const*"), Some((Element::U8, 4)));
        assert_eq!(Element::of_type("__nv_bfloat162*"), Some((Element::Bf16, 2)));
        assert_eq!(Element::of_type("unsigned long"), Some((Element::U64, 1)));
        assert_eq!(Element::of_type("float**"), None);
        assert_eq!(Element::of_type("Particle*"), None);
    }

    #[test]
    fn uniform_integers_stay_in_range_and_reach_both_ends() {
        let mut bytes = vec![0; 4000];
        Element::I32.fill_uniform(&mut bytes, -2.0, 3.0, 1);
        let values: std::collections::BTreeSet<i64> =
            bytes.chunks(4).map(|b| Element::I32.read(b) as i64).collect();
        assert_eq!(Vec::from_iter(values), [-2, -1, 0, 1, 2]);
    }
}
