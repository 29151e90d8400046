//! Finds things in source text, and replaces them.

pub(crate) mod branches;
pub(crate) mod edit;
pub(crate) mod items;
pub(crate) mod kernel;
pub(crate) mod reusable;
pub(crate) mod scoped;
pub(crate) mod words;
