//! clang's JSON dump of the AST, and where its nodes lie in the source.

use serde_json::Value;

use super::aliases::resolve_elements;
use super::text::{self, Source};
use super::{Span, SyntaxError, Type};
use crate::{Request, clang};

/// The declarations whose qualified name contains `filter`.
pub(super) fn declarations(
    request: &Request,
    filter: &str,
    flags: &[&str],
) -> Result<Vec<Value>, SyntaxError> {
    let filter = format!("-ast-dump-filter={filter}");
    let action = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", &filter];
    let output = clang::run(request, &[&action, flags].concat())?;
    let output = String::from_utf8_lossy(&output);
    let parsed = serde_json::Deserializer::from_str(&output).into_iter();
    let mut declarations: Vec<Value> = parsed.collect::<Result<_, _>>()?;
    declarations.iter_mut().for_each(resolve_elements);
    Ok(declarations)
}

/// The fields that nodes of every kind share. One that is missing reads as empty.
pub(super) trait Node {
    fn string(&self, field: &str) -> &str;
    fn children(&self) -> &[Value];
    fn ty(&self) -> Type;

    fn kind(&self) -> &str {
        self.string("kind")
    }

    fn child(&self, position: usize) -> &Value {
        self.children().get(position).unwrap_or(&Value::Null)
    }

    fn child_of_kind(&self, kind: &str) -> Option<&Value> {
        self.children().iter().find(|child| child.kind() == kind)
    }
}

impl Node for Value {
    fn string(&self, field: &str) -> &str {
        self[field].as_str().unwrap_or_default()
    }

    fn children(&self) -> &[Value] {
        self["inner"].as_array().map_or(&[], Vec::as_slice)
    }

    fn ty(&self) -> Type {
        let resolved = self["type"]["desugaredQualType"].as_str();
        Type::from_name(resolved.unwrap_or(self["type"].string("qualType")))
    }
}

/// Where one token is.
#[derive(Clone, Copy, Default)]
pub(super) struct Token {
    /// The token itself, or the whole invocation of the outermost macro that produced it.
    pub(super) span: Span,
    pub(super) is_from_macro: bool,
    /// The token, if it is written among the arguments of that invocation.
    pub(super) in_arguments: Option<Span>,
}

impl Token {
    pub(super) fn at(source: &Source, location: &Value) -> Self {
        let span_of = |location: &Value| {
            source
                .span(location["offset"].as_u64()? as usize, location["tokLen"].as_u64()? as usize)
        };
        let Some(expansion) = location.get("expansionLoc") else {
            return Self { span: span_of(location).unwrap_or_default(), ..Self::default() };
        };
        let mut span = span_of(expansion).unwrap_or_default();
        if let Some(inside) = text::after(&source.text, span.end, "(") {
            span.end = text::after_closing(&source.text, inside - 1).unwrap_or(span.end);
        }
        let spelling = &location["spellingLoc"];
        // clang names a file only where it changes, so a spelling elsewhere makes one of the two
        // locations name theirs.
        let same_file = expansion.get("file").is_none();
        let in_arguments = span_of(spelling).filter(|&token| same_file && span.contains(token));
        Self { span, is_from_macro: true, in_arguments }
    }
}

/// The first and last token of a node.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) first: Token,
    pub(super) last: Token,
}

impl Extent {
    pub(super) fn of(source: &Source, node: &Value) -> Self {
        let range = &node["range"];
        Self { first: Token::at(source, &range["begin"]), last: Token::at(source, &range["end"]) }
    }

    pub(super) fn span(self) -> Span {
        Span { start: self.first.span.start, end: self.last.span.end }
    }

    pub(super) fn touches_macro(self) -> bool {
        self.first.is_from_macro || self.last.is_from_macro
    }
}
