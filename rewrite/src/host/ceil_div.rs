//! Writes a grid's size with the project's own macro or function for a division that rounds up.

use warpsmith_syntax::tokens::{self, Kind, Token, closing, depth_change, one_line, split_list};

use super::places::Place;
use super::program::{File, Program};
use super::site::INTEGER_WORDS;
use crate::source::branches::keyword;
use crate::source::items::{declared_names, function_name, items};

const WIDE_TYPES: [&str; 6] = ["size_t", "int64_t", "uint64_t", "long", "std", "::"];
const SPECIFIERS: [&str; 7] =
    ["static", "inline", "constexpr", "const", "__host__", "__device__", "__forceinline__"];

/// What a definition computes without converting to a narrower type.
enum Takes {
    AnyIntegers,
    OnlyInts,
    /// Only what the author passes it already.
    OwnSizes,
}

/// `size` as a call, if it is `(a + b - 1) / b` and the launch at `place` sees a name for that.
pub(super) fn with_own_ceil_div(
    size: &str,
    program: &Program<'_>,
    place: &Place<'_, '_>,
    is_int: impl Fn(&str) -> bool,
) -> Option<String> {
    let tokens = tokens::code(size.as_bytes());
    let (count, divisor) = operands(&tokens)?;
    let are_ints = count.iter().chain(divisor).all(|token| match token.kind {
        Kind::Word => is_int(token.text),
        Kind::Number => token.text.parse::<i32>().is_ok(),
        _ => token.is_any(&["+", "-", "*", "/", "(", ")"]),
    });
    let function = place.sites[0].function;
    let is_given_count = |name: &str| {
        let call = [name, "("].into_iter().chain(count.iter().map(|it| it.text)).chain([","]);
        function
            .windows(count.len() + 3)
            .any(|it| it.iter().map(|token| token.text).eq(call.clone()))
    };
    let fits = |item: &&[Token<'_>]| match takes(item) {
        None => false,
        Some(Takes::AnyIntegers) => true,
        Some(Takes::OnlyInts) if are_ints => true,
        Some(_) => !is_template(item) && declared_names(item).into_iter().any(is_given_count),
    };
    let is_unambiguous = |name: &&str| {
        let is_call = |pair: &[Token<'_>]| !pair[0].is(name) || pair[1].is("(");
        let is_undefined = |it: &Token<'_>| keyword(it) == "undef" && it.text.contains(name);
        program.definitions.macros(name).len() + program.definitions.functions(name).len() == 1
            && function.windows(2).all(is_call)
            && !program.files.iter().any(|file| file.tokens.iter().any(is_undefined))
    };
    let visible = visible_items(program, place.file, place.function_start(), &mut Vec::new());
    let name = visible.into_iter().filter(fits).flat_map(declared_names).find(is_unambiguous)?;
    Some(format!("{name}({}, {})", one_line(count), one_line(divisor)))
}

/// `a` and `b` of `(a + b - 1) / b`.
fn operands<'t, 'a>(size: &'t [Token<'a>]) -> Option<(&'t [Token<'a>], &'t [Token<'a>])> {
    let size = unwrapped(size);
    let close = closing(size, 0).filter(|_| size[0].is("("))?;
    let ([sum @ .., minus, one], [slash, written @ ..]) = (&size[1..close], &size[close + 1..])
    else {
        return None;
    };
    let divisor = unwrapped(written);
    let is_whole = divisor.len() == 1 || divisor.len() < written.len();
    let plus = *outermost(sum).iter().rfind(|&&at| sum[at].is("+"))?;
    let (count, addend) = (&sum[..plus], unwrapped(&sum[plus + 1..]));
    // Nothing in the sum may bind less tightly than its `+`.
    let is_sum = outermost(sum).into_iter().all(|at| {
        sum[at].kind != Kind::Punctuation || sum[at].is_any(&["+", "-", "*", "/", "%", ".", "::"])
    });
    let is_same = addend.iter().map(|it| it.text).eq(divisor.iter().map(|it| it.text));
    (minus.is("-") && one.is("1") && slash.is("/") && is_whole && is_sum && is_same && plus > 0)
        .then(|| (unwrapped(count), divisor))
}

/// The positions that are in no brackets.
fn outermost(tokens: &[Token<'_>]) -> Vec<usize> {
    let mut depth = 0;
    let is_outside = |at: &usize| {
        depth += depth_change(&tokens[*at]);
        depth == 0 && depth_change(&tokens[*at]) == 0
    };
    (0..tokens.len()).filter(is_outside).collect()
}

fn unwrapped<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    match tokens {
        [open, inner @ .., _] if open.is("(") && closing(tokens, 0) == Some(tokens.len() - 1) => {
            unwrapped(inner)
        }
        _ => tokens,
    }
}

/// `None` unless `item` defines a macro or a host function of `a` and `b` as `(a + b - 1) / b`.
fn takes(item: &[Token<'_>]) -> Option<Takes> {
    let computes = |body: &[Token<'_>], a: &Token<'_>, b: &Token<'_>| matches!(operands(body), Some(([count], [divisor])) if count.is(a.text) && divisor.is(b.text));
    if let [define, name, open, a, _, b, close, body @ ..] = &item[0].directive_parts()[..] {
        let is_enclosed = |at: usize| {
            at > 0 && body[at - 1].is("(") && body[at + 1..].first().is_some_and(|it| it.is(")"))
        };
        let is_safe = (0..body.len()).all(|at| !body[at].is_word() || is_enclosed(at));
        let has_parameters = define.is("define") && open.start == name.end && close.is(")");
        return (has_parameters && is_safe && computes(body, a, b)).then_some(Takes::AnyIntegers);
    }
    let name = function_name(item)?;
    let open = item.iter().position(|it| it.is(name))? + 1;
    let close = closing(item, open)?;
    let [[a_type @ .., a], [b_type @ .., b]] = split_list(item.get(open + 1..close)?, true)[..]
    else {
        return None;
    };
    let [_, keyword, body @ .., _, _] = &item[close + 1..] else { return None };
    let has = |word: &str| item.iter().any(|it| it.is(word));
    if !keyword.is("return") || has("__device__") && !has("__host__") {
        return None;
    }
    // This form differs at 0, as the old grid did.
    if body.iter().map(|it| it.text).eq(["(", a.text, "-", "1", ")", "/", b.text, "+", "1"]) {
        return Some(Takes::OwnSizes);
    }
    computes(body, a, b).then_some(())?;
    let header = item[..open].iter().rposition(|it| it.is(">")).map_or(0, |at| at + 1);
    let is_deduced = |word: &Token<'_>| {
        let is_named_in = |kind: &[Token<'_>]| kind.iter().any(|it| it.is(word.text));
        is_named_in(&item[..header]) && (is_named_in(a_type) || is_named_in(b_type))
    };
    let mut types = Vec::from_iter(item[header..open - 1].iter().chain(a_type).chain(b_type));
    types.retain(|it| !it.is_any(&SPECIFIERS));
    if types.iter().all(|it| it.is_any(&WIDE_TYPES)) {
        return Some(Takes::AnyIntegers);
    }
    let keeps_ints = |it: &&Token<'_>| it.is_any(&["int", "unsigned", "auto"]) || is_deduced(it);
    if types.iter().all(keeps_ints) {
        return Some(Takes::OnlyInts);
    }
    types.iter().all(|it| it.is_any(&INTEGER_WORDS)).then_some(Takes::OwnSizes)
}

/// Such a function may need two arguments of one type.
fn is_template(item: &[Token<'_>]) -> bool {
    item[0].is("template")
}

/// The items above `end` in `file` and in what it includes there, outside namespaces and `#if`.
fn visible_items<'t, 'a>(
    program: &'t Program<'a>,
    file: &'t File<'a>,
    end: usize,
    seen: &mut Vec<&'t File<'a>>,
) -> Vec<&'t [Token<'a>]> {
    seen.push(file);
    let all = items(&file.tokens);
    // For each open `#if` or brace, whether it only guards against a second definition.
    let (mut found, mut open) = (Vec::new(), Vec::new());
    for (at, &item) in all.iter().enumerate().take_while(|(_, it)| it[0].start < end) {
        match keyword(&item[0]) {
            "if" | "ifdef" => open.push(false),
            "ifndef" => {
                let defined = all.get(at + 1).map(|next| declared_names(next)).unwrap_or_default();
                open.push(item[0].directive_parts().iter().any(|it| it.is_any(&defined)));
            }
            "else" | "elif" => open.last_mut().into_iter().for_each(|it| *it = false),
            "endif" => drop(open.pop()),
            _ if item[0].is("}") => drop(open.pop()),
            _ if item[item.len() - 1].is("{") => open.push(false),
            _ if open.contains(&false) => {}
            "include" => {
                let written = item[0].text.split(['"', '<', '>']).nth(1).unwrap_or_default();
                let written = written.trim_start_matches(['.', '/']);
                let is_new = |it: &&File<'_>| !seen.iter().any(|old| old.path == it.path);
                let named = program.files.iter().filter(|it| it.path.ends_with(written));
                if let [header] = Vec::from_iter(named.filter(is_new))[..] {
                    found.extend(visible_items(program, header, usize::MAX, seen));
                }
            }
            _ => found.push(item),
        }
    }
    found
}
