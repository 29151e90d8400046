//! Finds things in source text, and replaces them.

pub(crate) mod edit;
pub(crate) mod items;
pub(crate) mod kernel;
pub(crate) mod words;
