//! What a program's host code would launch if its integers were others.

use warpsmith_emulator::Launch;

use crate::Call;

pub trait Host: Sync {
    /// `args` take the place of the first arguments of `recorded`.
    fn follow(&self, recorded: &Call, args: &[Vec<u8>]) -> Followed;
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
