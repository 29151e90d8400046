//! Reads the fields of a plain struct from its declaration.

use warpsmith_syntax::tokens::{self, Kind, Token, one_line};

use crate::Files;
use crate::source::items::{declared_names, function_name, items};

/// A longer array is data of its own, and no list of fields.
const LONGEST_ARRAY: usize = 32;

#[doc(hidden)]
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeclaredStruct {
    /// The type and name of each. An array has one for each element, such as `pos[2]`.
    pub fields: Vec<(String, String)>,
    /// What `alignas` or `__align__` asks for, or else 1. `None` if the struct may be packed.
    pub alignment: Option<usize>,
}

/// The type and name of each field of the struct `name`, if it is plain data that `files` define.
pub fn struct_fields(files: &Files, name: &str) -> Option<Vec<(String, String)>> {
    let fields = declared_struct(files, name)?.fields;
    fields.iter().all(|(_, name)| !name.contains('[')).then_some(fields)
}

#[doc(hidden)]
pub fn declared_struct(files: &Files, name: &str) -> Option<DeclaredStruct> {
    let lexed: Vec<Vec<Token<'_>>> = files.values().map(|source| tokens::code(source)).collect();
    let item = definition(&lexed, name)?;
    let open = item.iter().position(|token| token.is("{"))?;
    let close = tokens::closing(item, open)?;
    if item[..open].iter().any(|it| it.is(":")) {
        return None;
    }
    let is_packing = |token: &Token<'_>| {
        token.kind == Kind::Directive && token.directive_parts().iter().any(|it| it.is("pack"))
    };
    let around_body = [&item[..open], &item[close + 1..]].concat();
    Some(DeclaredStruct {
        fields: fields(item.get(open + 1..close)?)?,
        alignment: alignment(&around_body).filter(|_| !lexed.iter().flatten().any(is_packing)),
    })
}

/// The item that gives the struct `name` its body.
pub(crate) fn definition<'t, 'a>(
    lexed: &'t [Vec<Token<'a>>],
    name: &str,
) -> Option<&'t [Token<'a>]> {
    let is_it = |item: &&[Token<'_>]| {
        item[0].is_any(&["struct", "typedef"])
            && declared_names(item).contains(&name)
            && item.iter().any(|it| it.is("{"))
            && !item.get(1).is_some_and(|it| it.is("enum"))
    };
    lexed.iter().flat_map(|tokens| items(tokens)).find(is_it)
}

fn fields(body: &[Token<'_>]) -> Option<Vec<(String, String)>> {
    let mut members = items(body);
    // A member function takes no room, unless it is virtual.
    members.retain(|it| !is_inline_function(it) || it.iter().any(|word| word.is("virtual")));
    let body = &members.concat();
    let is_special =
        |it: &Token<'_>| it.is_any(&["(", "{", ":", "=", "static"]) || it.kind == Kind::Directive;
    if body.is_empty() || body.iter().any(is_special) {
        return None;
    }
    let mut fields = Vec::new();
    for statement in body.split(|token| token.is(";")).filter(|it| !it.is_empty()) {
        let first = statement.split(|token| token.is_any(&[",", "["])).next()?.split_last()?.1;
        let base = one_line(first.split(|token| token.is("*")).next()?);
        for declarator in statement.split(|token| token.is(",")) {
            let stars = "*".repeat(declarator.iter().filter(|it| it.is("*")).count());
            let names = element_names(declarator)?;
            fields.extend(names.into_iter().map(|name| (format!("{base}{stars}"), name)));
        }
    }
    Some(fields)
}

fn element_names(declarator: &[Token<'_>]) -> Option<Vec<String>> {
    let Some(bracket) = declarator.iter().position(|it| it.is("[")) else {
        return Some(vec![declarator.last()?.text.to_owned()]);
    };
    let [name, _, length, _] = declarator.get(bracket.checked_sub(1)?..)? else { return None };
    let length = length.text.parse().ok().filter(|&it: &usize| it <= LONGEST_ARRAY)?;
    Some((0..length).map(|at| format!("{}[{at}]", name.text)).collect())
}

/// From the words around a struct's body. Any other attribute may pack it.
fn alignment(words: &[Token<'_>]) -> Option<usize> {
    let mut parentheses = words.iter().enumerate().filter(|(_, it)| it.is_any(&["(", "["]));
    let Some((at, _)) = parentheses.next() else { return Some(1) };
    let [attribute, _, bytes, end, ..] = words.get(at.checked_sub(1)?..)? else { return None };
    let is_plain = attribute.is_any(&["alignas", "__align__"]) && end.is(")");
    let bytes = bytes.text.parse().ok().filter(|it: &usize| it.is_power_of_two());
    bytes.filter(|_| is_plain && parentheses.next().is_none())
}

fn is_inline_function(member: &[Token<'_>]) -> bool {
    function_name(member).is_some() && member[member.len() - 1].is("}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(text: &str) -> Files {
        Files::from([("k.cu".into(), text.into())])
    }

    #[test]
    fn reads_the_fields_of_plain_structs_only() {
        let files = files(
            "typedef struct { const float *a, b; int2 c; int f() { return 1; } } P; struct Q { int f(); };",
        );
        let fields = [("const float*", "a"), ("const float", "b"), ("int2", "c")]
            .map(|(ty, name)| (ty.into(), name.into()));
        assert_eq!(
            (struct_fields(&files, "P"), struct_fields(&files, "Q")),
            (Some(fields.into()), None)
        );
    }

    #[test]
    fn reads_short_arrays_and_an_alignment() {
        let found = declared_struct(&files("struct __align__(16) P { float x[2], m; };"), "P");
        let fields = ["x[0]", "x[1]", "m"].map(|name| ("float".into(), name.into())).into();
        assert_eq!(found, Some(DeclaredStruct { fields, alignment: Some(16) }));
    }

    #[test]
    fn a_packed_struct_has_no_known_alignment() {
        for text in [
            "#pragma pack(1)\nstruct P { char c; int i; };",
            "struct __attribute__((packed)) P { char c; int i; };",
        ] {
            assert_eq!(declared_struct(&files(text), "P").and_then(|it| it.alignment), None);
        }
    }
}
