//! Types in the author's words, so that they follow templates, macros and typedefs.

use warpsmith_extractor::syntax::{
    Declarator, Expression, ExpressionKind as Kind, Kernel, Type, TypeKind, VariableId, text,
};

use crate::builtin::Attempt;

const QUALIFIERS: [&str; 6] =
    ["const", "constexpr", "register", "__restrict__", "__restrict", "static"];

/// A type that a register or a tile can hold.
#[derive(Clone, PartialEq)]
pub(crate) struct ValueType {
    pub text: String,
    pub zero: String,
    /// In a template, enough for any instantiation with a number.
    pub max_bytes: i64,
    pub bytes: i64,
}

impl ValueType {
    /// The type of a variable, or of an element of an array.
    pub(crate) fn of(kernel: &Kernel, value: &Expression) -> Attempt<Self> {
        Self::new(kernel, &value.ty, written(kernel, value, 0))
    }

    pub(crate) fn of_variable(kernel: &Kernel, id: VariableId) -> Attempt<Self> {
        Self::new(kernel, &kernel[id].ty, specifiers(kernel, id, 0))
    }

    fn new(kernel: &Kernel, ty: &Type, written: Option<String>) -> Attempt<Self> {
        let Some(bytes) = ty.bytes().map(i64::from) else {
            decline!("values of type {} are not handled", ty.name);
        };
        let Some(text) = written.or_else(|| (!kernel.is_template).then(|| ty.name.clone())) else {
            decline!("the template has no name for the type {}", ty.name);
        };
        let may_vary = kernel.is_template && text != ty.name;
        let is_class = may_vary || !ty.is_number();
        let zero =
            if is_class && !text.contains(' ') { format!("{text}()") } else { "0".to_owned() };
        Ok(Self { text, zero, bytes, max_bytes: if may_vary { bytes.max(8) } else { bytes } })
    }
}

/// The type of an index or a counter, without `const`.
pub(crate) fn index_type(kernel: &Kernel, id: VariableId) -> String {
    specifiers(kernel, id, 0).unwrap_or_else(|| kernel[id].ty.name.clone())
}

/// What comes before the name when the variable is declared on its own.
pub(super) fn declaration_prefix(kernel: &Kernel, id: VariableId) -> Attempt<String> {
    let Some(Declarator { specifiers, prefix, .. }) = kernel[id].declarator else {
        decline!("a macro declares {}", kernel[id].name);
    };
    require!(!kernel.text(prefix).contains('('), "{} points to an array", kernel[id].name);
    let space = if specifiers.end == prefix.start { "" } else { " " };
    Ok(format!("{}{space}{}", kernel.text(specifiers), kernel.text(prefix)))
}

/// The type that is left of `value` after following `depth` pointers or subscripts.
fn written(kernel: &Kernel, value: &Expression, depth: usize) -> Option<String> {
    match value.parts() {
        (Kind::Variable(id), _) => specifiers(kernel, *id, depth),
        (Kind::Index | Kind::Dereference, [base, ..]) => written(kernel, base, depth + 1),
        (Kind::AddressOf, [place]) => written(kernel, place, depth.checked_sub(1)?),
        (Kind::Binary("+" | "-"), operands) if depth > 0 => {
            written(kernel, operands.iter().find(|it| it.ty.kind == TypeKind::Pointer)?, depth)
        }
        _ => None,
    }
}

fn specifiers(kernel: &Kernel, id: VariableId, depth: usize) -> Option<String> {
    let declarator = kernel[id].declarator?;
    let mut levels = kernel.text(declarator.prefix).matches('*').count();
    let mut rest = kernel.source.get(declarator.name.end..)?;
    while let Some(inside) = rest.trim_start_matches([')', ' ']).strip_prefix('[') {
        rest = inside.split_once(']')?.1;
        levels += 1;
    }
    let specifiers = kernel.text(declarator.specifiers);
    let is_deduced = text::identifiers(specifiers).any(|word| word == "auto");
    let words: Vec<_> =
        specifiers.split_whitespace().filter(|word| !QUALIFIERS.contains(word)).collect();
    (levels == depth && !is_deduced).then(|| words.join(" "))
}
