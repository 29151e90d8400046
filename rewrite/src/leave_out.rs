//! Blanks the code around a compiler's error, so that the rest of the file can be read.

use warpsmith_syntax::tokens::{self, Kind, Token, closing, span};

use crate::source::items::{function_name, items};

/// `source` without the code at each of `offsets`. All other text keeps its place.
///
/// A function keeps its declaration, so its callers see a call that may do anything. Any other
/// declaration goes whole, so its users get errors of their own and not another meaning.
#[doc(hidden)]
pub fn leave_out(source: &[u8], offsets: &[usize]) -> Vec<u8> {
    let (tokens, mut text) = (tokens::code(source), source.to_vec());
    let items = items(&tokens);
    for &offset in offsets {
        let Some(item) = items.iter().find(|item| span(item).contains(&offset)) else { continue };
        let is_here = |token: &&Token<'_>| (token.start..token.end).contains(&offset);
        if let Some(directive) = item.iter().find(is_here).filter(|it| is_dispensable(it)) {
            blank(&mut text, directive);
            continue;
        }
        let body = body_around(item, offset);
        for token in body.unwrap_or(item) {
            if token.kind != Kind::Directive || is_dispensable(token) {
                blank(&mut text, token);
            }
        }
        if let Some([first, ..]) = body {
            text[first.start] = b';';
        }
    }
    text
}

/// `source` with `__NVCC__` changed to clang's own `__CUDA__` in the directives between its declarations.
/// Defining it would mislead the toolkit's headers, and a kernel's own text may be copied into a patch.
#[doc(hidden)]
pub fn with_nvcc_branches(source: &[u8]) -> Vec<u8> {
    let (tokens, mut text) = (tokens::code(source), source.to_vec());
    for item in items(&tokens) {
        let Some(directive) = item.last().filter(|it| it.kind == Kind::Directive) else { continue };
        for (at, name) in directive.text.match_indices("__NVCC__") {
            text[directive.start + at..][..name.len()].copy_from_slice(b"__CUDA__");
        }
    }
    text
}

fn is_dispensable(token: &Token<'_>) -> bool {
    token.directive_parts().first().is_some_and(|it| it.is_any(&["include", "pragma", "error"]))
}

fn blank(text: &mut [u8], token: &Token<'_>) {
    text[token.start..token.end].iter_mut().filter(|it| **it != b'\n').for_each(|it| *it = b' ');
}

/// The body of the function or member function that `offset` is in, with a constructor's initializers.
fn body_around<'t, 'a>(item: &'t [Token<'a>], offset: usize) -> Option<&'t [Token<'a>]> {
    let is_function = function_name(item).is_some();
    let mut at = 0;
    loop {
        let token = item.get(at)?;
        let starts_initializers = is_function && token.is(":") && at > 0 && item[at - 1].is(")");
        if token.is("{") || starts_initializers {
            break;
        }
        at = closing(item, at)? + 1;
    }
    if is_function {
        return Some(&item[at..]).filter(|body| span(body).contains(&offset));
    }
    let is_class = item[..at].iter().any(|token| token.is_any(&["struct", "class", "union"]));
    let members = item.get(at + 1..closing(item, at)?).filter(|_| is_class)?;
    body_around(items(members).into_iter().find(|it| span(it).contains(&offset))?, offset)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn without_bad(source: &str) -> String {
        let offsets: Vec<usize> = source.match_indices("bad").map(|(at, _)| at).collect();
        let text = String::from_utf8(leave_out(source.as_bytes(), &offsets)).unwrap();
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    #[test]
    fn a_function_loses_its_body_and_anything_else_goes_whole() {
        for (source, left) in [
            ("int f(int x) { if (x) { bad; bad; } } int g() { }", "int f(int x) ; int g() { }"),
            ("namespace n { bad x; int y; }", "namespace n { int y; }"),
            ("void f(bad x) { } int y;", "int y;"),
            ("struct S { public: S() : x(bad) { } int x; };", "struct S { public: S() ; int x; };"),
            ("struct S { bad x; int y; }; int z;", "int z;"),
            ("#include <bad.h>\nvoid f() {\n#pragma bad\nfor (;;); }", "void f() { for (;;); }"),
            ("void f() {\n#if A\nbad;\n#endif\n}", "void f() ; #if A #endif"),
        ] {
            assert_eq!(without_bad(source), left);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn any_text_keeps_its_length(source in "(k\\(\\)|[{}():;\n <]|namespace |struct P|#include <b.h>|#if|\"|\\\\){0,30}", offset in 0..80usize) {
            prop_assert_eq!(leave_out(source.as_bytes(), &[offset]).len(), source.len());
        }
    }
}
