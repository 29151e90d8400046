//! Finds the assignment whose value a variable has at some point, where it is set anew for each launch.

use warpsmith_syntax::tokens::Token;

/// The place of `x` in the `x = …;` that surely ran last before the token `before`. `declared` is where the
/// function declares `x`.
pub(super) fn last_assignment(
    function: &[Token<'_>],
    declared: usize,
    before: usize,
) -> Option<usize> {
    let is_write =
        |&at: &usize| function[at].is(function[declared].text) && may_change(function, at);
    let writes = Vec::from_iter((declared + 1..function.len()).filter(is_write));
    let at = *writes.iter().rfind(|&&at| at < before)?;
    let between = function.get(at..before)?;
    let depths = between.iter().scan(0, |depth, token| {
        *depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        Some(*depth)
    });
    let has = |words: &[&str]| between.iter().any(|token| token.is_any(words));
    let may_come_round = has(&["for", "while", "do"]) && writes.last() != Some(&at);
    let is_sure = function[at - 1].is_any(&[";", "{", "}"])
        && function[at + 1].is("=")
        && depths.min() >= Some(0)
        && !has(&["case", "default"])
        && !may_come_round
        && !writes.iter().any(|&at| function[at - 1].is("&"))
        && !function.iter().any(|token| token.is("goto"));
    is_sure.then_some(at)
}

/// Whether the variable at `at`, or a field of it, is assigned to, stepped, read into or has its address taken.
fn may_change(function: &[Token<'_>], at: usize) -> bool {
    let has_field = function.get(at + 1).is_some_and(|token| token.is("."));
    let is_set = match function.get(at + if has_field { 3 } else { 1 }..).unwrap_or_default() {
        [first, ..] if first.is_any(&["=", "++", "--", "<<=", ">>="]) => true,
        [operator, equals, ..] => equals.is("=") && operator.end == equals.start,
        _ => false,
    };
    let is_read_into = function[at - 1].is(">") && function[at - 2].is(">");
    is_set || is_read_into || function[at - 1].is_any(&["&", "++", "--"])
}

#[cfg(test)]
mod tests {
    use warpsmith_syntax::tokens;

    use super::*;

    #[test]
    fn only_an_assignment_that_every_way_to_the_launch_passes_last_counts() {
        for (code, expected) in [
            ("n = 1; n = 2; LAUNCH; n = 3;", Some("2")),
            ("n = 1; if (a) { LAUNCH; } n = 3;", Some("1")),
            ("for (;;) { n = 1; LAUNCH; n = 2; }", Some("1")),
            ("n = 1; for (;;) { LAUNCH; n = 2; }", None),
            ("n = 1; if (a) n = 2; LAUNCH;", None),
            ("n = 1; if (a) { n = 2; } LAUNCH;", None),
            ("n = 1; n += 2; LAUNCH;", None),
            ("p = &n; n = 1; LAUNCH;", None),
        ] {
            let source = format!("int n; {code}");
            let tokens = tokens::code(source.as_bytes());
            let launch = tokens.iter().position(|it| it.is("LAUNCH")).unwrap();
            assert_eq!(
                last_assignment(&tokens, 1, launch).map(|at| tokens[at + 2].text),
                expected,
                "{code}"
            );
        }
    }
}
