//! What clang's tree leaves out: `#if` blocks, indentation, and the text around the body.

use std::collections::BTreeMap;

use warpsmith_extractor::syntax::{self, Span};
use warpsmith_syntax::tokens::{self, closing};

use crate::builtin::Attempt;
use crate::builtin::ir::Var;
use crate::builtin::ir::kernel::Text;

pub(super) fn conditionals(tree: &syntax::Kernel) -> Attempt<Vec<Span>> {
    let base = tree.body.span.start;
    let (mut found, mut depth, mut start, mut has_code) = (Vec::new(), 0, 0, false);
    for token in tokens::code(tree.text(tree.body.span).as_bytes()) {
        match token.directive_parts().first().map(|word| word.text) {
            None => has_code = true,
            Some("if" | "ifdef" | "ifndef") => {
                if depth == 0 {
                    (start, has_code) = (token.start, false);
                }
                depth += 1;
            }
            Some("endif") => {
                depth -= 1;
                if depth == 0 && has_code {
                    found.push(Span { start: base + start, end: base + token.end });
                }
            }
            Some("else" | "elif" | "pragma") => {}
            Some(other) => decline!("line {} holds a `#{other}`", tree.line_of(base + token.start)),
        }
    }
    Ok(found)
}

/// Of `for (…)`, `if (…)`, `while (…)` or `do`.
pub(super) fn head_length(statement: &str) -> usize {
    let code = tokens::code(statement.as_bytes());
    let has_parenthesis = code.get(1).is_some_and(|token| token.is("("));
    let last = if has_parenthesis { closing(&code, 1) } else { Some(0) };
    last.and_then(|last| code.get(last)).map_or(0, |token| token.end)
}

/// The white space that starts the line that holds `offset`.
pub(super) fn indentation(source: &str, offset: usize) -> &str {
    let line = &source[tokens::line_start(source.as_bytes(), offset)..offset];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub(super) fn text_around(tree: &syntax::Kernel, parameters: &[Var]) -> Text {
    let (list, outer) = (tree.parameter_list, indentation(&tree.source, tree.span.start));
    let offset = |(position, var): (usize, &Var)| {
        let name = tree.variables[position].declarator?.name;
        Some((var.clone(), name.start.checked_sub(list.start).filter(|_| list.contains(name))?))
    };
    let children = tree.body.children();
    let mut inner = children.iter().map(|it| indentation(&tree.source, it.span.start));
    let unit = inner.find_map(|inner| inner.strip_prefix(outer).filter(|unit| !unit.is_empty()));
    let mut blocks = tree.body.statements().into_iter().skip(1);
    let brace =
        blocks.find(|it| tree.text(it.span).starts_with('{')).unwrap_or(&tree.body).span.start;
    Text {
        head: tree.text(Span { start: tree.span.start, end: list.start }).to_owned(),
        launch_bounds: tree.launch_bounds.map(|span| tree.text(span).to_owned()),
        parameters: tree.text(list).to_owned(),
        name_offsets: BTreeMap::from_iter(parameters.iter().enumerate().filter_map(offset)),
        opening: tree.text(Span { start: list.end, end: tree.body.span.start + 1 }).to_owned(),
        indentation: outer.to_owned(),
        unit: unit.unwrap_or("    ").to_owned(),
        has_flush_pragmas: tree.text(tree.body.span).contains("\n#pragma"),
        has_braces_on_own_line: tree.source[..brace].trim_end_matches([' ', '\t']).ends_with('\n'),
    }
}
