//! Makes plain arithmetic of a reply's launch lines, and of its macros where they stand outside a function.

use std::collections::HashSet;
use std::ops::Range;

use warpsmith_syntax::tokens::{
    self, Kind, Token, closing, depth_change, one_line, span, split_list,
};

use super::Program;
use super::formulas::{Formula, Formulas, LONGEST_EXPRESSION, operand, replaced, written_out};
use crate::Parameter;
use crate::candidate::constant_macros;
use crate::source::edit::{Edit, edited};
use crate::source::items::{declared_names, function_name, items};

const KEYS: [&str; 9] =
    ["grid", "block", "shared", "zero", "arg", "when", "launch", "scratch", "tune"];
const UNITS: [&str; 3] = ["threads", "blocks", "bytes"];

pub(super) struct LaunchComment {
    pub(super) key: String,
    /// What follows the colon.
    value: Range<usize>,
}

pub(super) fn launch_comments(code: &str) -> Vec<LaunchComment> {
    let (mut comments, mut depth) = (Vec::new(), 0);
    for token in tokens::with_comments(code.as_bytes()) {
        depth += depth_change(&token);
        if depth == 0
            && let Some((key, value)) =
                token.text.strip_prefix("//").and_then(|it| it.split_once(':'))
            && KEYS.contains(&&*key.trim().to_lowercase())
        {
            let value = token.end - value.len()..token.end;
            comments.push(LaunchComment { key: key.trim().to_lowercase(), value });
        }
    }
    comments
}

pub(super) fn as_arithmetic(code: &str, program: &Program<'_>) -> String {
    let tokens = tokens::code(code.as_bytes());
    let (items, comments) = (items(&tokens), launch_comments(code));
    let constants = constant_macros(&tokens, program.files);
    let mut own: Formulas = items.iter().filter_map(|item| Formula::of_item(item)).collect();
    own.retain(|name, _| !constants.contains(&**name));
    let mut formulas = called_formulas(program);
    formulas.extend(own.clone());
    let hoistable = kernel_constants(&items, program, &mut formulas);

    let block = comments.iter().find(|it| it.key == "block").map(|it| &code[it.value.clone()]);
    let block = block.filter(|sizes| sizes.len() <= LONGEST_EXPRESSION);
    let (mut edits, mut used) = (Vec::new(), HashSet::new());
    for LaunchComment { key, value } in &comments {
        let old = &code[value.clone()];
        let new = match &**key {
            _ if old.len() > LONGEST_EXPRESSION => continue,
            "tune" => old.replace(';', "\n// tune:").trim_end_matches("\n// tune:").to_owned(),
            _ => {
                with_common_types(&plain(old, block.filter(|_| key != "block"), &formulas), program)
            }
        };
        if key != "tune" {
            used.extend(tokens::words(&tokens::code(new.as_bytes())).map(str::to_owned));
        }
        if one_line(&tokens::code(old.as_bytes())) != new.trim() && old != new {
            edits.push(Edit { range: value.clone(), text: format!(" {}", new.trim()) });
        }
    }
    for (name, kernel_start, statement) in hoistable {
        if used.remove(name) {
            edits.push(Edit::insert(kernel_start, format!("{} ", &code[statement.clone()])));
            edits.push(Edit::erase(code, statement));
        }
    }
    let macros = items.iter().filter(|item| item[0].kind == Kind::Directive);
    let macros: HashSet<&str> = macros.flat_map(|item| declared_names(item)).collect();
    for item in items.iter().filter(|item| item[0].kind != Kind::Directive) {
        let is_for_host =
            !item.iter().any(|it| it.is_any(&["__device__", "__global__", "constexpr"]));
        if is_for_host && function_name(item).is_some_and(|name| own.contains_key(name)) {
            // It served the launch, which now has it written out.
            edits.push(Edit::erase(code, span(item)));
        } else {
            edits.extend(macros_written_out(item, &macros, &own));
        }
    }
    edited(code, edits)
}

/// The program's own `CEIL_DIV` and its like.
fn called_formulas(program: &Program<'_>) -> Formulas {
    let of_file = |source: &Vec<u8>| {
        Vec::from_iter(items(&tokens::code(source)).into_iter().filter_map(Formula::of_item))
    };
    let all = program.active.files.values().flat_map(of_file);
    all.filter(|(name, it)| it.parameters.is_some() && !["min", "max"].contains(&&**name)).collect()
}

/// The constants inside a kernel, which launch lines cannot see. Those that are computed join the
/// `formulas`. For each plain number: its name, where its kernel starts, and its statement.
fn kernel_constants<'a>(
    items: &[&[Token<'a>]],
    program: &Program<'_>,
    formulas: &mut Formulas,
) -> Vec<(&'a str, usize, Range<usize>)> {
    let outer: HashSet<&str> = items.iter().flat_map(|item| declared_names(item)).collect();
    let mut numbers = Vec::new();
    for kernel in items.iter().filter(|item| item.iter().any(|token| token.is("__global__"))) {
        for start in (1..kernel.len()).filter(|&at| kernel[at - 1].is_any(&[";", "{", "}"])) {
            let rest = &kernel[start..];
            let Some(end) = rest.iter().position(|token| token.is(";")) else { continue };
            let words = rest.iter().take_while(|token| token.is_word()).count();
            if words < 3
                || !rest[..words].iter().any(|token| token.is_any(&["const", "constexpr"]))
                || !rest[words].is("=")
                || split_list(&rest[..end], false).len() > 1
            {
                continue;
            }
            let (name, value) = (rest[words - 1].text, &rest[words + 1..end]);
            let is_visible = outer.contains(name)
                || program.active.macros.contains_key(name)
                || program.kernel.parameters.iter().any(|it| it.name == name);
            let is_per_thread = value.iter().any(|it| it.is_any(&["threadIdx", "blockIdx", "["]));
            if is_visible || is_per_thread {
                continue;
            }
            if value.iter().any(Token::is_word) {
                formulas.entry(name.to_owned()).or_insert(Formula::of_value(value));
            } else {
                numbers.push((name, kernel[0].start, span(&rest[..=end])));
            }
        }
    }
    numbers
}

/// One line's value. `block` is that of the `// block:` line.
fn plain(value: &str, block: Option<&str>, formulas: &Formulas) -> String {
    let mut tokens = tokens::code(value.as_bytes());
    if let [.., before, unit] = &tokens[..]
        && unit.is_any(&UNITS)
        && (before.kind == Kind::Number || before.is(")"))
    {
        tokens.pop();
    }
    let text = written_out(&one_line(&tokens), formulas);
    replaced(&tokens::code(text.as_bytes()), |rest| match rest {
        [std, _, name, ..] if std.is("std") && name.is_any(&["min", "max", "ceil"]) => {
            Some((name.text.to_owned(), 3))
        }
        [cast, ..] if cast.is("static_cast") => {
            let close = rest.iter().position(|token| token.is(">"))?;
            Some((format!("({})", one_line(rest.get(2..close)?)), close + 1))
        }
        [name, dot, axis, ..] if name.is("blockDim") && dot.is(".") => {
            let Some(block) = block else { return Some(("old_block".to_owned(), 1)) };
            let block = plain(block, None, formulas);
            let sizes = crate::candidate::sizes(&tokens::code(block.as_bytes())).ok()?;
            Some((sizes.get("xyz".find(axis.text)?).map_or("1".into(), |it| operand(it)), 3))
        }
        _ => None,
    })
}

/// CUDA has no `min` or `max` of an `int` and a 64-bit number.
fn with_common_types(expression: &str, program: &Program<'_>) -> String {
    let is_wide_type = |word: &str| ["size_t", "long", "int64"].iter().any(|it| word.contains(it));
    let is_wide = |token: &Token<'_>| {
        let is_parameter = |it: &Parameter| token.is(&it.name) && is_wide_type(&it.type_text);
        token.is("sizeof")
            || is_wide_type(token.text)
            || program.kernel.parameters.iter().any(is_parameter)
    };
    replaced(&tokens::code(expression.as_bytes()), |rest| {
        let close =
            closing(rest, 1).filter(|_| rest[0].is_any(&["min", "max"]) && rest[1].is("("))?;
        let arguments = split_list(&rest[2..close], false);
        let widened = |argument: &&[Token<'_>]| {
            format!("(long long){}", operand(&with_common_types(&one_line(argument), program)))
        };
        let list = || Vec::from_iter(arguments.iter().map(widened)).join(", ");
        rest[..close]
            .iter()
            .any(is_wide)
            .then(|| (format!("{}({})", rest[0].text, list()), close + 1))
    })
}

/// Edits for the reply's `macros` in a declaration, or in the head of a function.
fn macros_written_out(item: &[Token<'_>], macros: &HashSet<&str>, own: &Formulas) -> Vec<Edit> {
    let is_function = function_name(item).is_some();
    let head = item.split(|token| is_function && token.is("{")).next().unwrap_or_default();
    let (mut edits, mut at) = (Vec::new(), 0);
    while let Some(token) = head.get(at) {
        if let Some(formula) = own.get(token.text).filter(|_| macros.contains(token.text)) {
            let is_called = formula.parameters.is_some();
            let last = closing(head, at + 1).filter(|_| is_called).unwrap_or(at);
            let text = written_out(&one_line(&head[at..=last]), own);
            edits.push(Edit { range: span(&head[at..=last]), text });
            at = last;
        }
        at += 1;
    }
    edits
}
