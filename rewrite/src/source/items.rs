//! The file-scope items of a source, and those that a kernel needs.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use warpsmith_syntax::tokens::{self, Kind, Token, closing, span};

use crate::source::kernel::is_attribute;
use crate::{Files, KernelSource};

/// Splits tokens into directives, declarations and function definitions. What is inside a namespace
/// or `extern "C"` block counts too, and the block's own opening and closing are items.
pub(crate) fn items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut items = Vec::new();
    let (mut first, mut at) = (0, 0);
    while at < tokens.len() {
        let (token, head) = (&tokens[at], &tokens[first..at]);
        let opens_scope = token.is("{")
            && (head.iter().any(|t| t.is("namespace"))
                || head.last().is_some_and(|t| t.is("\"C\"")));
        let is_body = token.is("{") && function_name(head).is_some();
        if !opens_scope {
            at = closing(tokens, at).unwrap_or(tokens.len() - 1);
        }
        at += 1;
        if opens_scope
            || is_body
            || token.is_any(&[";", "}"])
            || token.kind == Kind::Directive
            || at == tokens.len()
        {
            items.push(&tokens[first..at]);
            first = at;
        }
    }
    items
}

/// The name in a function's declaration.
pub(crate) fn function_name<'a>(item: &[Token<'a>]) -> Option<&'a str> {
    let (mut at, mut angles) = (0, 0);
    while let Some(token) = item.get(at) {
        match token.text {
            "operator" => return Some("operator"),
            "<" => angles += 1,
            ">" => angles -= 1,
            "=" | "{" | ";" if angles == 0 => return None,
            "(" if angles == 0 && at > 0 && !is_attribute(item, at) => {
                return Some(item[at - 1].text);
            }
            _ => {}
        }
        at = closing(item, at)? + 1;
    }
    None
}

/// Where a candidate's `code` defines the function `name`, with its comment but no launch line, which a blank
/// line sets apart.
pub(crate) fn function_with_comment(code: &str, name: &str) -> Option<Range<usize>> {
    let all = tokens::code(code.as_bytes());
    let definition = span(items(&all).into_iter().find(|it| function_name(it) == Some(name))?);
    let previous = all.iter().rfind(|it| it.end <= definition.start).map_or(0, |it| it.end);
    let above = &code[previous..definition.start];
    let gap = above.rfind("\n\n").or((previous == 0 && above.starts_with('\n')).then_some(0));
    Some(gap.map_or(definition.start, |at| previous + at)..definition.end)
}

/// The names that an item introduces.
pub(crate) fn declared_names<'a>(item: &[Token<'a>]) -> Vec<&'a str> {
    if let [define, name, ..] = item[0].directive_parts()[..] {
        return if define.is("define") { vec![name.text] } else { Vec::new() };
    }
    if let Some(name) = function_name(item) {
        return vec![name];
    }
    // A template's parameters are its own.
    let keyword =
        item.iter().take_while(|it| !it.is("{")).position(|it| it.is_any(&["struct", "union"]));
    let first = keyword.filter(|_| item[0].is("template")).unwrap_or(0);
    let (mut names, mut at, mut in_value) = (Vec::new(), first, false);
    while let [token, next, ..] = &item[at..] {
        in_value = token.is("=") || (in_value && !token.is(","));
        let is_name = token.is_word() && !token.is_any(&["struct", "class", "union", "enum"]);
        if !in_value && is_name && next.is_any(&["=", ";", ",", "[", "{", ":"]) {
            names.push(token.text);
        }
        at = closing(item, at).unwrap_or(item.len() - 1) + 1;
    }
    names
}

/// `words`, and the macros among `items` that stand for one of them, as `DEVICE` may for `__device__`.
pub(crate) fn with_their_macros<'a>(words: &[&'a str], items: &[&[Token<'a>]]) -> Vec<&'a str> {
    let mut words = words.to_vec();
    for item in items.iter().filter(|item| item[0].kind == Kind::Directive) {
        if item[0].directive_parts().iter().any(|token| token.is_any(&words)) {
            words.extend(declared_names(item));
        }
    }
    words
}

/// The macros, constants, types and device functions that `kernel` uses, in source order, within
/// `max_bytes`. The nearest come first when not all fit.
pub fn definitions_used_by(files: &Files, kernel: &KernelSource, max_bytes: usize) -> String {
    let lexed: Vec<(&[u8], Vec<Token<'_>>)> =
        files.values().map(|source| (&source[..], tokens::code(source))).collect();
    let every_item = Vec::from_iter(lexed.iter().flat_map(|(_, tokens)| items(tokens)));
    let marks = with_their_macros(&["__device__", "constexpr"], &every_item);
    let mut all = Vec::new();
    for (source, tokens) in &lexed {
        let is_for_device = |item: &&[Token<'_>]| {
            function_name(item).is_none() || item.iter().any(|t| t.is_any(&marks))
        };
        all.extend(items(tokens).into_iter().filter(is_for_device).map(|item| (*source, item)));
    }
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, (_, item)) in all.iter().enumerate() {
        declared_names(item)
            .into_iter()
            .for_each(|name| by_name.entry(name).or_default().push(position));
    }
    by_name.retain(|name, _| {
        *name != kernel.name && kernel.parameters.iter().all(|p| p.name != *name)
    });

    let kernel_tokens = tokens::code(kernel.text.as_bytes());
    let mut pending: std::collections::VecDeque<&str> = tokens::words(&kernel_tokens).collect();
    let (mut used, mut bytes) = (BTreeSet::new(), 0);
    while let Some(name) = pending.pop_front() {
        for position in by_name.remove(name).unwrap_or_default() {
            let item = all[position].1;
            if bytes + span(item).len() <= max_bytes && used.insert(position) {
                bytes += span(item).len();
                pending.extend(tokens::words(item));
            }
        }
    }
    let mut texts: Vec<String> = Vec::new();
    for (source, item) in used.into_iter().map(|position| all[position]) {
        let text = String::from_utf8_lossy(&source[span(item)]);
        // An inactive branch leaves lines of spaces.
        let lines = text.lines().filter(|line| line.is_empty() || !line.trim().is_empty());
        let text = Vec::from_iter(lines).join("\n");
        if !texts.contains(&text) {
            texts.push(text);
        }
    }
    texts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macro_can_mark_a_device_function() {
        let source = "#define DEVICE inline __device__\nDEVICE int one() { return 1; }\n__global__ void k() { one(); }";
        let files = Files::from([("/k.cu".into(), source.into())]);
        let kernel = KernelSource::find(&files, "k", None).unwrap();
        assert_eq!(definitions_used_by(&files, &kernel, 1000), source.rsplit_once('\n').unwrap().0);
    }

    #[test]
    fn gives_what_the_kernel_reaches_and_no_host_code() {
        let source = "#define N 8\n#define UNUSED 1\nnamespace a {\ntypedef float real;\nstruct P { real x; };\n\
                      __device__ real twice(P p) { return 2 * p.x; }\nvoid secret() { N; }\n\
                      __global__ void k(P* p) { p[N].x = twice(*p); int secret; }\n}";
        let files = Files::from([("/k.cu".into(), source.into())]);
        let kernel = KernelSource::find(&files, "k", None).unwrap();
        assert_eq!(
            definitions_used_by(&files, &kernel, 1000),
            "#define N 8\ntypedef float real;\nstruct P { real x; };\n__device__ real twice(P p) { return 2 * p.x; }"
        );
    }
}
