//! An opcode whose modifiers are taken one by one. One left over makes the instruction unsupported,
//! so that no modifier is ever silently ignored.

use crate::types::{Space, Type};

#[derive(Debug, Clone)]
pub(crate) struct Opcode<'a> {
    pub(crate) text: &'a str,
    pub(crate) name: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Self { text, name: parts.next().unwrap_or_default(), modifiers: parts.collect() }
    }

    /// Takes the first modifier that `parse` accepts.
    pub(crate) fn take_with<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, parsed) = self
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(index, modifier)| Some((index, parse(modifier)?)))?;
        self.modifiers.remove(index);
        Some(parsed)
    }

    pub(crate) fn take_any(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.take_with(|modifier| choices.contains(&modifier).then_some(modifier))
    }

    pub(crate) fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    pub(crate) fn take_type(&mut self) -> Option<Type> {
        self.take_with(Type::parse)
    }

    /// A type of at most 64 bits.
    pub(crate) fn take_scalar_type(&mut self) -> Option<Type> {
        self.take_type().filter(|ty| ty.bits() <= 64)
    }

    pub(crate) fn take_space(&mut self) -> Space {
        self.take_with(Space::parse).unwrap_or(Space::Generic)
    }

    /// Drops hints that change caching and nothing else.
    pub(crate) fn drop_cache_hints(&mut self) {
        self.modifiers.retain(|modifier| {
            let is_operator = ["ca", "cg", "cs", "lu", "wb", "wt", "weak"].contains(modifier);
            !is_operator && !modifier.starts_with("L1::") && !modifier.starts_with("L2::")
        });
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.modifiers.is_empty()
    }
}
