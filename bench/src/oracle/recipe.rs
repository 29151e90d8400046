//! How to make one case from a recorded launch.

use super::Seed;
use super::layout::Layout;
use super::sizes::Role;
use super::values::Values;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    /// One for each of the seed's sizes. Those that follow from others are worked out later.
    pub(crate) sizes: Vec<i64>,
    pub(crate) values: Values,
    /// Whether integer buffers repeat their recorded values, for a kernel that runs on no others.
    pub(crate) keeps_integers: bool,
    pub(crate) changes: Vec<Change>,
    /// Which of the random data.
    pub(crate) draw: u8,
}

/// Buffers, floats and pointers go by their positions in the seed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Change {
    Float {
        scalar: usize,
        value: Number,
    },
    RecordedScalars,
    /// A null pointer gets a buffer, or another becomes null.
    Pointer(usize),
    /// One buffer's floats are of another kind than the rest.
    Floats {
        buffer: usize,
        values: Values,
    },
    /// One buffer's floats are spread evenly between these two.
    Between {
        buffer: usize,
        ends: [Number; 2],
    },
    Integers {
        buffer: usize,
        shape: Shape,
    },
    /// It moves or repeats whatever values the buffer has by then.
    Layout {
        buffer: usize,
        layout: Layout,
    },
    /// Every buffer of floats is laid out alike, as are the coordinates of points that coincide.
    SharedLayout(Layout),
    /// An integer field of each struct in a buffer.
    Field {
        buffer: usize,
        column: usize,
        shape: FieldShape,
    },
    /// Its values are drawn from this many whole numbers. Wide integers differ in one half or the other.
    Keys {
        buffer: usize,
        count: u64,
    },
    /// It repeats the integers of `source`, from `shift` elements on.
    Echo {
        buffer: usize,
        source: usize,
        shift: usize,
    },
    /// It holds the integers of `source` with every bit flipped, so that a carry runs through their sum.
    Complement {
        buffer: usize,
        source: usize,
    },
    /// A buffer that ascends in the recording does not.
    Unsorted(usize),
    /// Its rows ascend in the recording, and now hold some values twice.
    Repeats(usize),
    /// Some elements get this value. A finite float comes with its neighbours.
    Plant {
        buffer: usize,
        value: Number,
    },
    /// One element gets this value.
    Peak {
        buffer: usize,
        value: Number,
    },
    /// All elements lie a little beyond this value, or are zero.
    Beyond {
        buffer: usize,
        value: Number,
    },
    /// It starts one element later.
    Misalign(usize),
    /// A table that nothing writes gets other contents.
    Table(usize),
    /// It is cut no shorter than to this byte.
    Room {
        buffer: usize,
        end: usize,
    },
    RecordedGrid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Random,
    AllEqual,
    /// Runs of equal values up to this long; for offsets, rows this long among empty ones.
    Runs(usize),
    /// From 0 to this value; for offsets, every row this long.
    UpTo(i64),
    /// For offsets: many rows this long, among those that were recorded.
    Hubs(usize),
    /// About `keys` multiples of a power of two, up to `most`. They collide wherever only low bits are kept.
    Strided {
        keys: i64,
        most: i64,
    },
    /// For offsets: every row this long, or one off.
    About(i64),
    /// For offsets: rows of one length, but for one that has taken entries from the next.
    NearlyEven,
    /// Each index leads to the element before it, in chains of this length.
    Chains(usize),
    AnyValue,
    /// The least and the greatest that the type holds, among ordinary values.
    Extremes,
    /// Only the greatest that the type holds, which also fills every field packed into it.
    Greatest,
    /// Only this value and the few below it, so that sums grow as fast as they can.
    Near(i64),
    /// -1, 0 and 1, so that sums cancel.
    Signs,
    /// Three values at random, so that equal ones lie near each other but not in runs; for offsets, three rows that are not empty.
    Few,
    /// Two values in turn, so that neighbouring words are equal and their parts are not.
    Alternating,
    /// The recorded values, with some neighbours exchanged.
    Swapped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FieldShape {
    /// Each a little below what it was.
    Lower,
    /// From 0 to well above the largest.
    Wider,
    Equal,
}

/// A float that can be a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Number(u64);

impl Number {
    pub(crate) fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    /// With so many significant digits.
    pub(crate) fn rounded(value: f64, digits: usize) -> Self {
        Self::new(format!("{value:.0$e}", digits - 1).parse().unwrap_or(value))
    }

    pub(crate) fn get(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// An infinity, a NaN, or -0.
    pub(crate) fn is_special(self) -> bool {
        !self.get().is_finite() || self == Self::new(-0.0)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.get() {
            value if value.fract() == 0.0 && value.abs() < 1e10 => write!(f, "{value}"),
            value => write!(f, "{:?}", value as f32),
        }
    }
}

/// The power of two of which `most` holds at least `keys` multiples.
pub(super) fn stride(keys: i64, most: i64) -> i64 {
    1 << (most / keys).max(1).ilog2()
}

impl Recipe {
    pub(crate) fn with(&self, change: Change) -> Self {
        let mut recipe = self.clone();
        if !recipe.changes.contains(&change) {
            recipe.changes.push(change);
        }
        recipe
    }

    pub(super) fn values_of(&self, wanted: usize) -> Values {
        let own = self.changes.iter().rev().find_map(|change| match *change {
            Change::Floats { buffer, values } if buffer == wanted => Some(values),
            _ => None,
        });
        own.unwrap_or(self.values)
    }

    /// The kinds of floats that any buffer has.
    pub(crate) fn all_values(&self) -> impl Iterator<Item = Values> {
        let own = self.changes.iter().filter_map(|change| match *change {
            Change::Floats { values, .. } => Some(values),
            _ => None,
        });
        own.chain([self.values])
    }

    pub(super) fn least_end_of(&self, wanted: usize) -> usize {
        let ends = self.changes.iter().filter_map(|change| match *change {
            Change::Room { buffer, end } if buffer == wanted => Some(end),
            _ => None,
        });
        ends.max().unwrap_or(0)
    }

    pub(super) fn shape_of(&self, wanted: usize) -> Option<Shape> {
        self.changes.iter().rev().find_map(|change| match *change {
            Change::Integers { buffer, shape } if buffer == wanted => Some(shape),
            _ => None,
        })
    }

    /// Whether its integers may lie beyond the recorded ones.
    pub(super) fn has_other_indices(&self) -> bool {
        self.changes.iter().any(|change| {
            matches!(
                change,
                Change::Plant { .. }
                    | Change::Peak { .. }
                    | Change::Echo { .. }
                    | Change::Complement { .. }
                    | Change::Integers {
                        shape: Shape::UpTo(_)
                            | Shape::Strided { .. }
                            | Shape::Chains(_)
                            | Shape::Near(_)
                            | Shape::AnyValue
                            | Shape::Extremes
                            | Shape::Greatest
                            | Shape::Signs,
                        ..
                    }
            )
        })
    }

    /// The buffer that holds a special value, and that value.
    pub(crate) fn special_value(&self) -> Option<(usize, f64)> {
        self.changes.iter().find_map(|change| match *change {
            Change::Plant { buffer, value } | Change::Peak { buffer, value }
                if value.is_special() =>
            {
                Some((buffer, value.get()))
            }
            _ => None,
        })
    }

    pub(crate) fn label(&self, seed: &Seed) -> String {
        let changed = seed.sizes.iter().zip(&self.sizes);
        let changed =
            changed.filter(|(size, value)| size.role != Role::Follows && size.recorded != **value);
        let mut parts: Vec<String> =
            changed.map(|(size, value)| format!("{} = {value}", size.name)).collect();
        if self.values != Values::Signed || (parts.is_empty() && self.changes.is_empty()) {
            parts.push(self.values.label().to_owned());
        }
        parts.extend(self.changes.iter().map(|change| change.label(seed)));
        parts.join(", ")
    }
}

impl Change {
    /// Whether it fills a buffer of floats with a few whole numbers, 0 among them.
    pub(crate) fn is_few_floats(&self, seed: &Seed) -> bool {
        matches!(*self, Self::Keys { buffer, .. } if seed.arrays[buffer].contents.plain_floats().is_some())
    }

    pub(crate) fn label(self, seed: &Seed) -> String {
        let name = |buffer: usize| &seed.inputs.names[buffer];
        match self {
            Self::Float { scalar, value } => format!("{} = {value}", seed.floats[scalar].name),
            Self::RecordedScalars => "the recorded float arguments".to_owned(),
            Self::Pointer(at) if seed.pointers[at].is_null => {
                format!("a buffer for {}", seed.pointers[at].name)
            }
            Self::Pointer(at) => format!("a null {}", seed.pointers[at].name),
            Self::Floats { buffer, values } => format!("{} in {}", values.label(), name(buffer)),
            Self::Between { buffer, ends: [low, high] } => {
                format!("values from {low} to {high} in {}", name(buffer))
            }
            Self::Layout { buffer, layout } => format!("{} in {}", layout.label(), name(buffer)),
            Self::SharedLayout(layout) => {
                format!("{} at the same places in all floats", layout.label())
            }
            Self::Integers { buffer, shape } => match shape {
                Shape::Random => format!("fresh integers in {}", name(buffer)),
                Shape::AllEqual => format!("all of {} equal", name(buffer)),
                Shape::Runs(length) if seed.arrays[buffer].holds_offsets() => {
                    format!("empty rows and rows of {length} in {}", name(buffer))
                }
                Shape::Runs(length) => {
                    format!("runs of up to {length} equal values in {}", name(buffer))
                }
                Shape::UpTo(length) if seed.arrays[buffer].holds_offsets() => {
                    format!("only rows of {length} in {}", name(buffer))
                }
                Shape::Hubs(length) => format!("some rows of {length} in {}", name(buffer)),
                Shape::Strided { keys, most } => {
                    format!("multiples of {} in {}", stride(keys, most), name(buffer))
                }
                Shape::About(length) => format!("rows of about {length} in {}", name(buffer)),
                Shape::NearlyEven => format!("all but two rows equal in {}", name(buffer)),
                Shape::Chains(length) => format!("chains of {length} in {}", name(buffer)),
                Shape::UpTo(most) => format!("0 to {most} in {}", name(buffer)),
                Shape::Swapped => format!("some neighbours exchanged in {}", name(buffer)),
                Shape::Alternating => format!("two values in turn in {}", name(buffer)),
                Shape::Few if seed.arrays[buffer].holds_offsets() => {
                    format!("nearly all rows empty in {}", name(buffer))
                }
                Shape::Few => format!("only three values in {}", name(buffer)),
                Shape::Signs => format!("-1, 0 and 1 in {}", name(buffer)),
                Shape::Extremes => format!("the least and greatest integers in {}", name(buffer)),
                Shape::Greatest => format!("only the greatest integer in {}", name(buffer)),
                Shape::Near(top) => format!("only values near {top} in {}", name(buffer)),
                Shape::AnyValue => format!("integers of any size in {}", name(buffer)),
            },
            Self::Field { buffer, column, .. } => format!(
                "other values of {} in {}",
                seed.arrays[buffer].columns[column].name,
                name(buffer)
            ),
            Self::Keys { buffer, count } if self.is_few_floats(seed) => {
                format!("{count} small whole numbers in {}", name(buffer))
            }
            Self::Keys { buffer, count } => format!("{count} keys in {}", name(buffer)),
            Self::Repeats(buffer) => format!("repeats within the rows of {}", name(buffer)),
            Self::Echo { buffer, source, shift: 0 } => {
                format!("a copy of {} in {}", name(source), name(buffer))
            }
            Self::Echo { buffer, source, shift } => {
                format!("a copy of {} shifted by {shift} in {}", name(source), name(buffer))
            }
            Self::Complement { buffer, source } => {
                format!("the complement of {} in {}", name(source), name(buffer))
            }
            Self::Unsorted(buffer) => format!("{} in no order", name(buffer)),
            Self::Plant { buffer, value } => format!("{value} in {}", name(buffer)),
            Self::Peak { buffer, value } => format!("a single {value} in {}", name(buffer)),
            Self::Beyond { buffer, value } if value.get() == 0.0 => {
                format!("only zeros in {}", name(buffer))
            }
            Self::Beyond { buffer, value } => format!("all of {} beyond {value}", name(buffer)),
            Self::Misalign(buffer) => format!("{} one element further on", name(buffer)),
            Self::Table(buffer) => format!("other contents in {}", name(buffer)),
            Self::Room { buffer, .. } => format!("room to read ahead in {}", name(buffer)),
            Self::RecordedGrid => "in the same grids".to_owned(),
        }
    }
}
