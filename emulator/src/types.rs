//! PTX's fundamental types and state spaces.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Pred,
    /// Untyped or unsigned, with its width in bits.
    Unsigned(u32),
    Signed(u32),
    F16,
    F16x2,
    Bf16,
    Bf16x2,
    Tf32,
    F32,
    F64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Register,
    Param,
    Global,
    Const,
    Shared,
    Local,
    Generic,
}

impl Type {
    pub(crate) const U32: Self = Self::Unsigned(32);
    pub(crate) const U64: Self = Self::Unsigned(64);

    pub(crate) fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Pred,
            "b8" | "u8" => Self::Unsigned(8),
            "b16" | "u16" => Self::Unsigned(16),
            "b32" | "u32" => Self::U32,
            "b64" | "u64" => Self::U64,
            "b128" => Self::Unsigned(128),
            "s8" => Self::Signed(8),
            "s16" => Self::Signed(16),
            "s32" => Self::Signed(32),
            "s64" => Self::Signed(64),
            "f16" => Self::F16,
            "f16x2" => Self::F16x2,
            "bf16" => Self::Bf16,
            "bf16x2" => Self::Bf16x2,
            "tf32" => Self::Tf32,
            "f32" => Self::F32,
            "f64" => Self::F64,
            _ => return None,
        })
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::F16 | Self::Bf16 => 16,
            Self::F16x2 | Self::Bf16x2 | Self::Tf32 | Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub(crate) fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// How many 32-bit register rows a value takes.
    pub(crate) fn words(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    pub(crate) fn is_float(self) -> bool {
        !matches!(self, Self::Pred | Self::Unsigned(_) | Self::Signed(_))
    }

    /// Drops the bits that are not the type's, and extends the sign of a signed one.
    #[inline]
    pub(crate) fn extend(self, value: u64) -> u64 {
        let spare = 64u32.saturating_sub(self.bits());
        if self.is_signed() {
            ((value << spare) as i64 >> spare) as u64
        } else {
            value << spare >> spare
        }
    }

    /// The mathematical value of an integer that [`Type::extend`] has widened.
    #[inline]
    pub(crate) fn integer(self, extended: u64) -> i128 {
        if self.is_signed() { i128::from(extended as i64) } else { i128::from(extended) }
    }

    /// The nearest value that this integer type, of at most 64 bits, can hold.
    pub(crate) fn saturate(self, value: i128) -> u64 {
        let magnitude = 1i128 << (self.bits() - u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -magnitude } else { 0 }, magnitude - 1) as u64
    }
}

impl Space {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "param" | "param::entry" | "param::func" => Self::Param,
            "global" => Self::Global,
            "const" => Self::Const,
            // Without cluster launches, a cluster is one block.
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            _ => return None,
        })
    }
}
