//! What a launch reached, and what it did with its inputs. A search for more inputs steers by it.

use crate::Location;

/// How closely a launch is watched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// Only the ways that branches and selects went. It costs little.
    Branches,
    /// All of [`Coverage`].
    Values,
}

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Coverage {
    /// For each step of the kernel, a union of the constants below.
    pub steps: Vec<u8>,
    pub comparisons: Vec<Comparison>,
    /// The parameters, their fields, and the words of memory that every thread reads alike.
    pub scalars: Vec<Scalar>,
    /// By region.
    pub regions: Vec<RegionReach>,
}

impl Coverage {
    pub const RAN: u8 = 1;
    /// Its guard, or the condition of a select.
    pub const HELD: u8 = 2;
    pub const FAILED: u8 = 4;
    /// How the operands of a comparison, a minimum or a maximum stood.
    pub const LESS: u8 = 8;
    pub const EQUAL: u8 = 16;
    pub const GREATER: u8 = 32;
    pub const NOT_FINITE: u8 = 64;
}

/// Where an operand was copied or converted from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Source {
    #[default]
    Computed,
    Literal,
    Parameter {
        position: usize,
        offset: usize,
        bytes: usize,
    },
    /// The offset is known if the load always reads the same place.
    Memory {
        region: usize,
        offset: Option<usize>,
    },
}

/// A comparison, a minimum or a maximum that ran.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Comparison {
    pub step: usize,
    pub location: Option<Location>,
    pub is_float: bool,
    /// Whether it only asks if a value is NaN.
    pub tests_for_nan: bool,
    pub is_equality: bool,
    /// A minimum or a maximum.
    pub is_extreme: bool,
    /// Whether an operand comes from something that was loaded.
    pub is_of_data: bool,
    pub sources: [Source; 2],
    /// The least and the greatest value of each operand.
    pub ranges: [[f64; 2]; 2],
}

/// What the instructions that ran took one input for.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Scalar {
    pub source: Source,
    pub is_float: bool,
    /// Whether it and the word after it were used as one value of 64 bits.
    pub is_wide: bool,
    /// False if it is only compared with literals, as a flag is.
    pub is_computed_with: bool,
    /// False if it only starts or pads a sum, as an identity does.
    pub is_more_than_added: bool,
    /// The bits that were tested alone.
    pub tested_bits: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegionReach {
    /// The offset just past the last byte that was touched.
    pub end: usize,
    pub widest_access_bytes: u32,
    /// Whether loaded data went into an address.
    pub is_indexed_by_data: bool,
    /// The largest 32-bit value that was widened into an address.
    pub largest_narrow_index: u32,
}

/// The place in the source that a step was compiled from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Statement {
    pub location: Location,
    pub column: u32,
}
