//! Small changes that leave the kernel's statements as they are.

pub(super) mod block;
pub(super) mod restrict;
pub(super) mod unroll;
