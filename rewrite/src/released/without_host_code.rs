//! Takes out single pieces of host code. [`isolate`](crate::isolate) takes out all of it.

use warpsmith_syntax::tokens::{self, Kind, Token, closing, span};

use crate::source::items::{function_name, items};

/// Stands where a statement was. It is a host function, so device code that lost one does not compile.
pub const PRUNED_MARK: &str = "warpsmith_left_out";

const DEVICE_WORDS: [&str; 5] =
    ["__global__", "__device__", "__constant__", "__shared__", "__managed__"];

/// `source` without the `#include`, the declaration or the function's statement at each line and
/// column. All else keeps its line. `None` if one of them is device code.
pub fn without_host_code(source: &[u8], places: &[(u32, u32)]) -> Option<Vec<u8>> {
    let tokens = tokens::code(source);
    let items = items(&tokens);
    let mut cuts = Vec::new();
    for &(line, column) in places {
        let earlier = source.split_inclusive(|&byte| byte == b'\n').take(line.max(1) as usize - 1);
        let offset = earlier.map(<[u8]>::len).sum::<usize>() + column.max(1) as usize - 1;
        let item = *items.iter().find(|item| span(item).contains(&offset))?;
        let statement = statements(item).into_iter().find(|it| span(it).contains(&offset));
        let is_marked = statement.is_some_and(|it| it[0].is(PRUNED_MARK));
        if is_marked || item.iter().any(|token| token.is_any(&DEVICE_WORDS)) {
            return None;
        }
        cuts.push((statement.unwrap_or(item), statement.is_some()));
    }
    cuts.sort_by_key(|(cut, _)| std::cmp::Reverse(cut[0].start));
    cuts.dedup_by_key(|(cut, _)| cut[0].start);

    let mut text = source.to_vec();
    for (cut, _) in &cuts {
        let is_include =
            |it: &Token| it.directive_parts().first().is_some_and(|it| it.is("include"));
        for token in cut.iter().filter(|it| it.kind != Kind::Directive || is_include(it)) {
            let bytes = text[token.start..token.end].iter_mut();
            bytes.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
    }
    for (cut, _) in cuts.iter().filter(|(_, is_statement)| *is_statement) {
        text.splice(cut[0].start..cut[0].start, format!("{PRUNED_MARK}();").into_bytes());
    }
    (text != source).then_some(text)
}

/// The outermost statements of a function's body; none for any other item.
fn statements<'t, 'a>(item: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let open = item.iter().position(|token| token.is("{"));
    let Some(open) = open.filter(|_| function_name(item).is_some()) else { return Vec::new() };
    let body = item.get(open + 1..item.len() - 1).unwrap_or_default();
    let (mut statements, mut first, mut at) = (Vec::new(), 0, 0);
    while at < body.len() {
        if at == first && body[at].kind == Kind::Directive {
            (first, at) = (at + 1, at + 1);
            continue;
        }
        at = closing(body, at).unwrap_or(body.len() - 1) + 1;
        let goes_on = body.get(at).is_some_and(|next| {
            next.is_any(&["else", "catch", ";", ","]) || next.is("while") && body[first].is("do")
        });
        if body[at - 1].is_any(&[";", "}"]) && !goes_on || at == body.len() {
            statements.push(&body[first..at]);
            first = at;
        }
    }
    statements
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Cuts at each `oops`, and gives the words of each line.
    fn pruned(source: &str) -> Option<Vec<String>> {
        let places: Vec<_> = (1..)
            .zip(source.lines())
            .filter_map(|(line, text)| Some((line, text.find("oops")? as u32 + 1)))
            .collect();
        let text = String::from_utf8(without_host_code(source.as_bytes(), &places)?).unwrap();
        let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        Some(text.lines().map(words).collect())
    }

    #[test]
    fn takes_out_whole_statements_and_keeps_lines_and_launches() {
        let source = "#include <oops.h>\nstatic oops handle;\nvoid run() { if (a) { b(); }\n\
                      else oops();\nk<4><<<1, 1>>>(); }\nvoid f(oops x) { g(); }";
        let mark = format!("void run() {{ {PRUNED_MARK}();");
        assert_eq!(pruned(source).unwrap(), ["", "", &mark, "", "k<4><<<1, 1>>>(); }", ""]);
    }

    #[test]
    fn leaves_device_code_alone() {
        assert_eq!(pruned("__global__ void k() { oops(); }"), None);
        assert_eq!(pruned("struct S { oops a; __device__ int f(); };"), None);
        let lost_before = format!("DEVICE void f() {{ {PRUNED_MARK}(); }}");
        assert_eq!(without_host_code(lost_before.as_bytes(), &[(1, 19)]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn any_text_keeps_its_lines(
            source in "(f\\(\\)|[{}();\n ]|else|do|#include|#if|\"){0,30}",
            places in prop::collection::vec((0..4u32, 0..20u32), 1..3),
        ) {
            if let Some(text) = without_host_code(source.as_bytes(), &places) {
                let lines = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
                prop_assert_eq!(lines(&text), lines(source.as_bytes()));
            }
        }
    }
}
