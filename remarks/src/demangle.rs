//! Spells out C++ symbols.

use std::collections::HashMap;

use cpp_demangle::{DemangleOptions, Symbol};

/// Remembers each symbol, since a build names the same ones thousands of times.
#[derive(Default)]
pub(crate) struct Demangler<'a> {
    known: HashMap<&'a str, String>,
}

impl<'a> Demangler<'a> {
    /// `text` with each symbol in it spelled out.
    pub(crate) fn spell(&mut self, text: &'a str) -> String {
        let is_boundary = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let mut spelled = String::new();
        for piece in text.split_inclusive(is_boundary) {
            let word = piece.trim_end_matches(is_boundary);
            match symbol_in(word) {
                Some(symbol) => {
                    let name = self.known.entry(symbol).or_insert_with(|| {
                        spell_symbol(symbol, DemangleOptions::new()).unwrap_or(word.to_owned())
                    });
                    spelled.extend([name.as_str(), &piece[word.len()..]]);
                }
                None => spelled.push_str(piece),
            }
        }
        spelled
    }
}

pub(crate) fn demangled(text: &str) -> String {
    Demangler::default().spell(text)
}

/// A function's name, which stays the same when its parameters change.
pub(crate) fn without_parameters(function: &str) -> String {
    let options = DemangleOptions::new().no_params().no_return_type();
    let name = symbol_in(function).and_then(|symbol| spell_symbol(symbol, options));
    name.unwrap_or(function.to_owned())
}

/// With `-rdc=true`, nvcc puts a hash of the file before the symbol of a `static` function.
fn symbol_in(word: &str) -> Option<&str> {
    if word.starts_with("__nv_static_") {
        return word.find("__Z").map(|at| &word[at + 1..]);
    }
    word.starts_with("_Z").then_some(word)
}

fn spell_symbol(symbol: &str, options: DemangleOptions) -> Option<String> {
    Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_symbols_are_spelled_out() {
        assert_eq!(demangled("'_Z1fv' é_Z1gi.1 a_Z1fv _Z9x"), "'f()' ég(int).1 a_Z1fv _Z9x");
        assert_eq!(demangled("__nv_static_25__1f0c_4_k_cu_9a__Z1kPf"), "k(float*)");
        assert_eq!(without_parameters("_Z5scaleILi4EEvPf"), "scale<4>");
    }
}
