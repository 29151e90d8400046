//! The kinds of change that a rewrite is made of, by the names that `--only` takes.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use warpsmith_syntax::tokens;

use crate::{KernelSource, Refusal, refuse};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Move {
    /// Shares data in tiles of shared memory or registers.
    Tile,
    /// Exchanges thread axes and loops.
    Interchange,
    /// Loads and stores several elements with one instruction.
    Vectorize,
    /// Gives each thread several elements.
    Coarsen,
    Unroll,
    /// Joins neighbouring loops or launches.
    Fuse,
    /// Keeps an array element in a register.
    Scalar,
    /// Changes the block's shape, or declares it with `__launch_bounds__`.
    Block,
    /// Marks pointers `__restrict__`.
    Restrict,
}

impl Move {
    pub const ALL: [Self; 9] = [
        Self::Tile,
        Self::Interchange,
        Self::Vectorize,
        Self::Coarsen,
        Self::Unroll,
        Self::Fuse,
        Self::Scalar,
        Self::Block,
        Self::Restrict,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tile => "tile",
            Self::Interchange => "interchange",
            Self::Vectorize => "vectorize",
            Self::Coarsen => "coarsen",
            Self::Unroll => "unroll",
            Self::Fuse => "fuse",
            Self::Scalar => "scalar",
            Self::Block => "block",
            Self::Restrict => "restrict",
        }
    }

    /// An empty list allows every move.
    pub fn is_allowed_by(self, only: &[Self]) -> bool {
        only.is_empty() || only.contains(&self)
    }

    /// Refuses `code` if it has a word, new to the kernel, that only other moves need.
    pub fn refuse_others(
        only: &[Self],
        code: &str,
        original: &KernelSource,
    ) -> Result<(), Refusal> {
        if !Self::Fuse.is_allowed_by(only) && !super::fused_kernels(code).is_empty() {
            refuse!("`// replaces:` belongs to the move `fuse`, which is not allowed");
        }
        let [old, new] = [&original.text, code].map(|text| tokens::code(text.as_bytes()));
        let known: HashSet<&str> = tokens::words(&old).collect();
        for word in tokens::words(&new).filter(|word| !known.contains(word)) {
            let moves = Self::needing(word);
            if !moves.is_empty() && !moves.iter().any(|it| it.is_allowed_by(only)) {
                let names: Vec<&str> = only.iter().map(|it| it.name()).collect();
                refuse!(
                    "`{word}` belongs to the move `{}`, and only these are allowed: {}",
                    moves[0],
                    names.join(", ")
                );
            }
        }
        Ok(())
    }

    fn needing(word: &str) -> &'static [Self] {
        const SCALARS: [&str; 7] = ["float", "double", "half", "int", "char", "short", "longlong"];
        let scalar = word.strip_suffix(['2', '4']).map(|stem| stem.trim_start_matches(['_', 'u']));
        match word {
            "__shared__" => &[Self::Tile, Self::Interchange],
            "unroll" => &[Self::Unroll, Self::Tile, Self::Coarsen, Self::Vectorize],
            "__restrict__" => &[Self::Restrict],
            "__launch_bounds__" => &[Self::Block],
            _ if word.starts_with("__shfl") => &[Self::Interchange],
            _ if scalar.is_some_and(|scalar| SCALARS.contains(&scalar)) => &[Self::Vectorize],
            _ => &[],
        }
    }
}

impl fmt::Display for Move {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Move {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        Self::ALL.into_iter().find(|it| it.name() == name.trim()).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Refusal(format!("`{name}` is not a move; the moves are {names}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IntoDeserializer;
    use serde::de::value::Error;

    use super::*;

    #[test]
    fn a_move_has_one_name_in_text_and_in_data() {
        for it in Move::ALL {
            assert_eq!(it.to_string().parse(), Ok(it));
            let read: Result<Move, Error> = Move::deserialize(it.name().into_deserializer());
            assert_eq!(read, Ok(it));
        }
    }

    #[test]
    fn an_unknown_name_is_answered_with_the_known_ones() {
        assert!("tiles".parse::<Move>().unwrap_err().0.contains("tile, interchange"));
    }
}
