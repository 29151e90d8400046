//! Keeps host code out of a proposal. Whatever is not known to be device code is refused.

use std::collections::HashSet;

use warpsmith_syntax::tokens::{self, Kind, Token, depth_change, one_line};

use super::launch::expression;
use crate::source::items::{declared_names, function_name};
use crate::{Refusal, refuse};

const MAX_NESTING: i32 = 256;
/// Those of the toolkit that no folder below covers, and the standard ones that device code can use.
const HEADERS: [&str; 37] = [
    "cuda.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "cuda_fp16.h",
    "cuda_bf16.h",
    "cuda_pipeline.h",
    "cuda_pipeline_primitives.h",
    "device_launch_parameters.h",
    "device_functions.h",
    "vector_types.h",
    "vector_functions.h",
    "math_constants.h",
    "mma.h",
    "cooperative_groups.h",
    "cstdint",
    "stdint.h",
    "cstddef",
    "stddef.h",
    "cfloat",
    "float.h",
    "climits",
    "limits.h",
    "limits",
    "cmath",
    "math.h",
    "cassert",
    "assert.h",
    "cstdio",
    "stdio.h",
    "cstdlib",
    "stdlib.h",
    "cstring",
    "string.h",
    "type_traits",
    "utility",
    "algorithm",
    "tuple",
];
/// Each with the extension of its headers.
const HEADER_FOLDERS: [(&str, &str); 3] =
    [("cuda/", ""), ("cub/", ".cuh"), ("cooperative_groups/", ".h")];
const NAMESPACES: [&str; 6] = ["cooperative_groups", "nvcuda", "wmma", "cub", "cuda", "std"];
const NUMBER_TYPES: [&str; 16] = [
    "static", "const", "signed", "unsigned", "char", "short", "int", "long", "size_t", "float",
    "double", "uint8_t", "int32_t", "uint32_t", "int64_t", "uint64_t",
];

/// What a file-scope item of a proposal is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Include,
    Constant,
    Macro,
    Helper,
    Kernel,
}

/// Refuses text that the compiler would split into other tokens than we do.
pub(super) fn spelling(code: &str, tokens: &[Token<'_>]) -> Result<(), Refusal> {
    if code.chars().any(|c| c.is_ascii_control() && !"\n\t".contains(c)) || code.contains("??/") {
        refuse!("the code holds a control character or a trigraph");
    }
    let depths = tokens.iter().scan(0, |depth, token| {
        *depth += depth_change(token);
        Some(*depth)
    });
    // The compiler takes it for a letter.
    if tokens
        .iter()
        .flat_map(|it| it.directive_parts().into_iter().chain([*it]))
        .any(|it| it.is("$"))
    {
        refuse!("`$` is not allowed in a proposal");
    }
    if depths.max() > Some(MAX_NESTING) {
        refuse!("brackets are nested more than {MAX_NESTING} deep");
    }
    let is_in_macro = |at: usize| {
        let token = tokens.get(tokens.partition_point(|token| token.end <= at));
        token.is_some_and(|token| token.kind == Kind::Directive && token.start <= at)
    };
    let is_between_tokens = |at: usize| {
        let next = tokens.partition_point(|token| token.end <= at);
        let (Some(before), Some(after)) = (tokens[..next].last(), tokens.get(next)) else {
            return false;
        };
        after.start > at && code[before.end..after.start].chars().all(|c| " \t\n\\".contains(c))
    };
    for (at, _) in code
        .match_indices('\\')
        .filter(|(at, _)| code[at + 1..].trim_start_matches([' ', '\t']).starts_with('\n'))
    {
        if !(is_in_macro(at) || is_between_tokens(at))
            || !code[..at].ends_with([' ', '\t', ';', '{', '}', ')', ','])
            || !code[at + 1..].starts_with('\n')
        {
            refuse!("a backslash may end a line only inside a macro or a statement, after a space");
        }
    }
    Ok(())
}

pub(crate) fn is_toolkit_header(name: &str) -> bool {
    let is_in = |(folder, extension): &(&str, &str)| {
        let path = name.strip_prefix(folder).and_then(|rest| rest.strip_suffix(extension));
        path.is_some_and(|it| it.chars().all(|c| c.is_ascii_alphanumeric() || "_/".contains(c)))
    };
    HEADERS.contains(&name) || HEADER_FOLDERS.iter().any(is_in)
}

/// Whether the item is a function that only the device can call.
pub(crate) fn is_device_function(item: &[Token<'_>]) -> bool {
    let head = item.split(|token| token.is("{")).next().unwrap_or_default();
    let has = |word: &str| head.iter().any(|token| token.is(word));
    function_name(item).is_some() && has("__device__") && !(has("__host__") && has("constexpr"))
}

/// The `{` or `;` that ends a function's head, unless that declares something else too. In
/// `int *__device__ f(), x{g()};` the variable is the host's.
fn end_of_lone_head<'a>(declaration: &[Token<'a>]) -> Option<&'a str> {
    let (mut at, mut angles, mut is_past_name) = (0, 0, false);
    loop {
        let token = declaration.get(at)?;
        match token.text {
            "{" | ";" => return Some(token.text),
            "," if angles <= 0 => return None,
            "<" if !is_past_name => angles += 1,
            ">" if !is_past_name => angles -= 1,
            "operator" => is_past_name = true,
            _ => {}
        }
        at = tokens::closing(declaration, at)? + 1;
    }
}

pub(super) fn macro_names<'a>(sources: impl Iterator<Item = &'a [u8]>) -> HashSet<&'a str> {
    let directives = sources.flat_map(tokens::code).filter(|it| it.kind == Kind::Directive);
    directives.flat_map(|directive| declared_names(&[directive])).collect()
}

/// `only_kernel` is the name that a kernel must have, unless the reply is a whole plan.
pub(super) fn role(
    item: &[Token<'_>],
    only_kernel: Option<&str>,
    macros: &HashSet<&str>,
) -> Result<Role, Refusal> {
    if item[0].kind == Kind::Directive {
        return directive_role(&item[0]);
    }
    if item[0].is_any(&["namespace", "extern"]) && item[item.len() - 1].is("{") {
        refuse!("leave out the `{}` block; the code goes where the kernel is now", item[0].text);
    }
    contents(item, Some(macros))?;
    let head = &item[..item.iter().position(|t| t.is_any(&["{", ";"])).unwrap_or(item.len())];
    let summary: String = one_line(head).chars().take(60).collect();
    let enders: &[&str] = if item[0].is("template") { &["("] } else { &["(", "="] };
    let before_parameters = head.split(|t| t.is_any(enders)).next().unwrap_or_default();
    let has = |word: &str| head.iter().any(|token| token.is(word));
    let has_body = item[item.len() - 1].is("}");
    let after_template = if item[0].is("template") {
        let mut depth = 0;
        let ends_header = |token: &Token<'_>| {
            depth += i32::from(token.is("<")) - i32::from(token.is(">"));
            depth == 0 && token.is(">")
        };
        head.iter().position(ends_header).map_or(0, |end| (end + 1).min(item.len() - 1))
    } else {
        0
    };
    match (item[after_template].text, function_name(item)) {
        ("static_assert", _) => Ok(Role::Helper),
        (_, Some(_)) if end_of_lone_head(item).is_none() => {
            refuse!("`{summary}` must declare one function, and nothing else")
        }
        (_, Some(name)) if has("__global__") => match only_kernel {
            Some(own) if name != own || !has_body => refuse!(
                "give one kernel, {own}, with its body, or `// launch:` lines for others; `{summary}` is not it"
            ),
            None if !has_body || name == "operator" => {
                refuse!("`{summary}` is no kernel with a body")
            }
            _ => Ok(Role::Kernel),
        },
        // Headers call names that the program never spells, so the host may see only arithmetic.
        (_, Some(name)) if has("constexpr") && (has("__host__") || !has("__device__")) => {
            if name == "operator" || !is_arithmetic(item) {
                refuse!(
                    "`{summary}` could run on the host, and is more than arithmetic; mark it `__device__` alone"
                );
            }
            Ok(Role::Helper)
        }
        (_, Some(name))
            if (has_body || !has("__host__"))
                && before_parameters.iter().any(|t| t.is("__device__"))
                && !(has("__host__") && name == "operator") =>
        {
            Ok(Role::Helper)
        }
        (_, Some(_)) => refuse!(
            "`{summary}` is host code, and no plain launch can be read from it; give only the kernel, constants and `__device__` functions, and declare the launch in comment lines"
        ),
        ("typedef", _) => Ok(Role::Helper),
        ("using" | "namespace", _) if item.get(after_template + 2).is_some_and(|t| t.is("=")) => {
            Ok(Role::Helper)
        }
        ("using", _) if is_import(item) => Ok(Role::Helper),
        ("struct" | "class" | "union" | "enum", _) if is_plain_type(item) => Ok(Role::Helper),
        ("extern", _) if is_dynamic_shared(item) => Ok(Role::Helper),
        _ if is_device_table(item) => Ok(Role::Helper),
        _ if before_parameters.iter().any(|t| t.is("constexpr")) => Ok(Role::Constant),
        _ if is_plain_constant(item) => Ok(Role::Constant),
        _ => refuse!(
            "`{summary}` cannot be added at file scope; give only the kernel, `constexpr` constants, types and `__device__` functions"
        ),
    }
}

/// A function that makes no call and reaches no memory.
fn is_arithmetic(item: &[Token<'_>]) -> bool {
    let own_name = function_name(item);
    let is_operand_end =
        |it: &Token<'_>| it.is(")") || it.kind == Kind::Number || it.is_word() && !it.is("return");
    item.windows(2).all(|pair| match pair[1].text {
        "(" => {
            let may_open = ["if", "for", "while", "return", "sizeof", "min", "max"];
            pair[0].is_any(&may_open)
                || Some(pair[0].text) == own_name
                || !pair[0].is_word() && !pair[0].is_any(&[")", ">"])
        }
        "*" | "&" => is_operand_end(&pair[0]),
        "[" | "->" | "asm" | "__asm__" | "__asm" | "new" | "delete" | "throw" => false,
        _ => true,
    })
}

/// A type with no variable after it and nothing inside that the host would initialize.
fn is_plain_type(item: &[Token<'_>]) -> bool {
    let ends_at_brace = matches!(item, [.., brace, end] if brace.is("}") && end.is(";"));
    let open = item.iter().position(|token| token.is("{")).unwrap_or(0);
    let names_before_body = item[..open].iter().rev().take_while(|t| t.is_word()).count();
    ends_at_brace
        && names_before_body <= 2
        && !item[..open].iter().any(|t| t.is("="))
        && !item.iter().any(|token| token.is("friend"))
        && (0..item.len()).all(|at| !item[at].is("static") || holds_no_state(&item[at..]))
}

/// Whether what follows a `static` is a constant expression, or a device function with its body.
fn holds_no_state(declaration: &[Token<'_>]) -> bool {
    let is_constant = declaration.get(1).is_some_and(|next| next.is("constexpr"));
    is_constant || is_device_function(declaration) && end_of_lone_head(declaration) == Some("{")
}

/// `extern __shared__ float pool[];`
fn is_dynamic_shared(item: &[Token<'_>]) -> bool {
    matches!(item, [_, mark, .., open, close, _] if mark.is("__shared__") && open.is("[") && close.is("]"))
        && !item.iter().any(|token| token.is_any(&[",", "{", "="]))
}

/// `using namespace cub;` or `using std::size_t;`.
fn is_import(item: &[Token<'_>]) -> bool {
    let mut path = item[1..]
        .iter()
        .take_while(|token| !token.is(";"))
        .skip_while(|token| token.is("namespace"));
    path.next().is_some_and(|first| first.is_any(&NAMESPACES) || first.is("cg"))
        && path.all(|token| token.is_word() || token.is("::"))
}

/// Numbers in device memory that nothing can change.
fn is_device_table(item: &[Token<'_>]) -> bool {
    let Some(equals) = item.iter().position(|token| token.is("=")) else { return false };
    let kind = item[..equals].split(|token| token.is("[")).next().unwrap_or_default();
    let kind = &kind[..kind.len().saturating_sub(1)];
    let has = |word: &str| kind.iter().any(|token| token.is(word));
    (has("__constant__") || has("__device__") && has("const"))
        && kind
            .iter()
            .all(|it| it.is_any(&NUMBER_TYPES) || it.is_any(&["__constant__", "__device__"]))
        && tokens::split_list(item, false).len() == 1
        && !item.windows(2).any(|pair| pair[0].is_word() && pair[1].is("("))
}

fn is_plain_constant(item: &[Token<'_>]) -> bool {
    let Some(equals) = item.iter().position(|token| token.is("=")) else { return false };
    let kind = &item[..equals.saturating_sub(1)];
    let value = item.get(equals + 1..item.len() - 1).unwrap_or_default();
    kind.iter().any(|t| t.is("const"))
        && kind.iter().all(|t| t.is_any(&NUMBER_TYPES))
        && expression(value).is_ok()
}

fn directive_role(directive: &Token<'_>) -> Result<Role, Refusal> {
    let parts = directive.directive_parts();
    match &parts[..] {
        [include, open, name @ .., close]
            if include.is("include")
                && open.is("<")
                && close.is(">")
                && is_toolkit_header(&one_line(name)) =>
        {
            Ok(Role::Include)
        }
        [define, _, body @ ..] if define.is("define") => contents(body, None).map(|()| Role::Macro),
        _ => refuse!(
            "`{}` is not allowed here; at file scope, only `#define` and `#include` of the toolkit's headers are",
            directive.text
        ),
    }
}

/// Checks that nothing in an item can reach outside it. With no `macros`, it is the body of one, where
/// any word may stand for another.
fn contents(tokens: &[Token<'_>], macros: Option<&HashSet<&str>>) -> Result<(), Refusal> {
    let is_in_macro = macros.is_none();
    let may_be_macro = |word: &str| {
        macros.is_some_and(|it| it.contains(word))
            || word.starts_with('_')
            || !word.contains(char::is_lowercase)
    };
    let mut open: Vec<&str> = Vec::new();
    // For each of those, whether it may hold a macro's arguments.
    let mut are_arguments: Vec<bool> = Vec::new();
    // The bracket depth at each open `#if`. Every branch must close what it opens.
    let mut conditionals: Vec<usize> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let follows =
            |text: &str| at > 0 && tokens[at - 1].is(text) && tokens[at - 1].end == token.start;
        let next = tokens.get(at + 1).map_or("", |next| next.text);
        let is_digraph = (token.is_any(&["%", ":"]) && follows("<"))
            || (token.is_any(&[">", ":"]) && follows("%"))
            || (token.is(">") && follows(":"));
        let is_raw_string = token.kind == Kind::Literal
            && (token.text.starts_with('R')
                || (at > 0 && tokens[at - 1].is_word() && tokens[at - 1].end == token.start));
        let unrolls = matches!(&tokens[at..], [_, open, text, close, ..] if open.is("(") && close.is(")")
            && text.text.trim_end_matches(|c: char| c.is_ascii_digit() || "\" ".contains(c)) == "\"unroll");
        if is_digraph
            || is_raw_string
            || token.is("_Pragma") && !unrolls
            || token.is_any(&["__pragma", "#", "##", "\\", "__attribute", "__has_include"])
        {
            refuse!("`{}` is not allowed in a proposal", token.text);
        }
        if token.is("__attribute__")
            && !tokens
                .get(at + 3)
                .is_some_and(|t| t.is("aligned") && tokens.get(at + 7).is_some_and(|t| t.is(")")))
            || (token.is("[") && next == "[")
        {
            refuse!(
                "attributes are not allowed in a proposal; use `__align__` and `__forceinline__`"
            );
        }
        if token.is("static")
            && !open.is_empty()
            && !["const", "__shared__"].contains(&next)
            && !holds_no_state(&tokens[at..])
        {
            refuse!(
                "a static variable keeps state between launches, which breaks under concurrent streams"
            );
        }
        // A macro splits its arguments at such a comma, and so could drop one bracket of a pair.
        if token.is(",") && open.last() != Some(&"(") && are_arguments.contains(&true) {
            refuse!(
                "a list in braces cannot stand inside what may be a macro's arguments; name it first"
            );
        }
        if token.kind == Kind::Directive {
            inner_directive(token, open.len(), &mut conditionals)?;
        }
        match depth_change(token) {
            1 => {
                let before = tokens[..at].iter().rfind(|it| it.kind != Kind::Directive);
                let is_call = |it: &Token<'_>| it.is(")") || it.is_word() && may_be_macro(it.text);
                open.push(token.text);
                are_arguments.push(token.is("(") && (is_in_macro || before.is_some_and(is_call)));
            }
            -1 if conditionals.last() != Some(&open.len())
                && open
                    .pop()
                    .is_some_and(|o| "() [] {}".contains(&format!("{o}{}", token.text))) =>
            {
                are_arguments.truncate(open.len())
            }
            -1 => refuse!("the brackets do not match at a `{}`", token.text),
            _ => {}
        }
    }
    match open.last() {
        Some(bracket) => refuse!("a `{bracket}` is never closed"),
        None => Ok(()),
    }
}

fn inner_directive(
    token: &Token<'_>,
    depth: usize,
    conditionals: &mut Vec<usize>,
) -> Result<(), Refusal> {
    let parts = token.directive_parts();
    let word = |at: usize| parts.get(at).map_or("", |part| part.text);
    match word(0) {
        "pragma" if ["unroll", "nounroll"].contains(&word(1)) => {}
        "if" | "ifdef" | "ifndef" if depth > 0 => conditionals.push(depth),
        "else" | "elif" if conditionals.last() == Some(&depth) => {}
        "endif" if conditionals.pop() == Some(depth) => {}
        _ => refuse!(
            "`{}` is not allowed inside a function; `#pragma unroll`, and an `#if` around whole statements, are",
            token.text
        ),
    }
    Ok(())
}
