//! How tensor-core instructions spread a matrix over the lanes of a warp.
//!
//! PTX fixes this for `mma`. For `wmma` it is unspecified, and the same tiles are laid side by side.

use crate::types::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// M × K
    Left,
    /// K × N
    Right,
    /// M × N
    Accumulator,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fragment {
    pub(crate) role: Role,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) element: Type,
}

impl Fragment {
    /// `None` if the shape is not made of whole tiles.
    pub(crate) fn new(role: Role, [m, n, k]: [usize; 3], element: Type) -> Option<Self> {
        let (rows, columns) = match role {
            Role::Left => (m, k),
            Role::Right => (k, n),
            Role::Accumulator => (m, n),
        };
        let fragment = Self { role, rows, columns, element };
        let is_tiled =
            [(m, 8), (n, 8), (k, if role == Role::Accumulator { 4 } else { 4 * fragment.run() })]
                .iter()
                .all(|&(size, tile)| (1..=32).contains(&size) && size.is_multiple_of(tile));
        let least_bits = if role == Role::Accumulator { 16 } else { 8 };
        let is_single = !matches!(element, Type::F16x2 | Type::Bf16x2)
            && (least_bits..=64).contains(&element.bits());
        (is_tiled && is_single).then_some(fragment)
    }

    /// How many elements a lane holds.
    pub(crate) fn elements(self) -> usize {
        self.rows * self.columns / 32
    }

    pub(crate) fn words(self) -> usize {
        self.elements() * self.element.bits() as usize / 32
    }

    /// How many neighbouring elements a lane holds of each tile.
    pub(crate) fn run(self) -> usize {
        if self.role == Role::Accumulator { 2 } else { (32 / self.element.bits() as usize).max(1) }
    }

    /// The row and column of one of a lane's elements.
    pub(crate) fn position(self, lane: usize, element: usize) -> (usize, usize) {
        let (run, tile) = (self.run(), element / self.run());
        let (across, along) = (lane / 4, lane % 4 * run + element % run);
        if self.role == Role::Right {
            let tiles = self.rows / (4 * run);
            (tile % tiles * 4 * run + along, tile / tiles * 8 + across)
        } else {
            let tiles = self.rows / 8;
            (tile % tiles * 8 + across, tile / tiles * 4 * run + along)
        }
    }
}
