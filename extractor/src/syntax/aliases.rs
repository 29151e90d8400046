//! clang resolves a typedef only where it is the whole type, and so prints `uint32_t *` and `real[8]`.
//! This resolves those too, by what the dump says of the same names elsewhere.

use std::collections::HashMap;

use serde_json::Value;

use super::Type;
use super::dump::Node;

const RESOLVED: &str = "desugaredQualType";

/// `None` for a name that stands for several types, as in two instantiations of a template.
type Aliases = HashMap<String, Option<String>>;

pub(super) fn resolve_elements(declaration: &mut Value) {
    let mut aliases = Aliases::new();
    each_type(declaration, &mut |ty| note_alias(ty, &mut aliases));
    each_type(declaration, &mut |ty| {
        let printed = ty[RESOLVED].as_str().unwrap_or(ty.string("qualType"));
        if let Some(resolved) = with_plain_element(printed, &aliases) {
            ty[RESOLVED] = resolved.into();
        }
    });
}

fn each_type(node: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    for (field, value) in node.as_object_mut().into_iter().flatten() {
        match value {
            Value::Object(_) if field == "type" => visit(value),
            Value::Array(nodes) => nodes.iter_mut().for_each(|it| each_type(it, visit)),
            Value::Object(_) if field == "referencedDecl" => each_type(value, visit),
            _ => {}
        }
    }
}

fn note_alias(ty: &Value, aliases: &mut Aliases) {
    let Some(meant) = ty[RESOLVED].as_str().map(Type::from_name) else { return };
    let alias = Type::from_name(ty.string("qualType")).name;
    let meant = meant.bytes().map(|_| meant.name);
    let known = aliases.entry(alias).or_insert(meant.clone());
    if *known != meant {
        *known = None;
    }
}

fn with_plain_element(printed: &str, aliases: &Aliases) -> Option<String> {
    let (element, declarator) = printed.split_at(printed.find(['*', '[', '(', '&'])?);
    let alias = Type::from_name(element.trim_end()).name;
    let meant = aliases.get(&alias)?.as_ref()?;
    let (qualifiers, after) = element.rsplit_once(&alias)?;
    Some(format!("{qualifiers}{meant}{after}{declarator}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_element_is_resolved_unless_its_name_has_two_meanings() {
        let alias = |name, meant| json!({"type": {"qualType": name, RESOLVED: meant}});
        let plain = |name| json!({"type": {"qualType": name}});
        let mut dump = json!({"inner": [
            plain("const uint8_t *__restrict"), plain("uint8_t[4][8]"), plain("real *"),
            alias("const uint8_t", "const unsigned char"), alias("real", "float"), alias("real", "double"),
        ]});
        resolve_elements(&mut dump);
        assert_eq!(
            [0, 1, 2].map(|at| dump.child(at).ty().name),
            ["const unsigned char *__restrict", "unsigned char[4][8]", "real *"]
        );
    }
}
