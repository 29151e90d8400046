//! Keeps a spec in step with a kernel whose launch changes.

use toml_edit::{Array, DocumentMut, Value};
use warpsmith_bench::Call;
use warpsmith_workload::{Element, Spec};

use crate::rerun::Judged;

/// The text of `spec` with the launch that the candidate makes in place of `original`. A size stays an
/// expression where the spec's own arithmetic gives the same number.
pub fn updated_spec(
    spec: &Spec,
    Judged { compiled, shared, .. }: &Judged<'_>,
    original: &Call,
) -> Option<String> {
    let (declared, launch) = (
        &compiled.candidate.launch,
        compiled.planned(std::slice::from_ref(original)).ok()?.steps.pop()?.call.launch,
    );
    let mut document: DocumentMut = spec.text.parse().ok()?;
    if let Some(shared) = shared {
        document["kernel"] = toml_edit::value(shared.renamed(&spec.kernel));
    }
    let constants = compiled.candidate.constants();
    let size = |expression: &String, value: i64| -> Value {
        let old_names = spec.geometry_names().into_iter();
        let plain = old_names
            .fold(with_constants_written_out(expression, &constants), |text, (name, old)| {
                text.replace(&name, &format!("({old})"))
            });
        let has_names = plain.contains(|c: char| c.is_ascii_alphabetic());
        if has_names && spec.evaluate(&plain) == Some(value) { plain.into() } else { value.into() }
    };
    for (key, expressions, values) in
        [("grid", &declared.grid, launch.grid), ("block", &declared.block, launch.block)]
    {
        if !expressions.is_empty() {
            let sizes: Array = expressions
                .iter()
                .zip(values)
                .map(|(expression, value)| size(expression, value.into()))
                .collect();
            document[key] = toml_edit::value(sizes);
        }
    }
    if let Some(bytes) = &declared.shared {
        document["shared"] = toml_edit::value(size(bytes, launch.dynamic_shared_bytes.into()));
    }
    for (arg, bytes) in declared.args.iter().zip(&launch.args[original.launch.args.len()..]) {
        let element = if bytes.len() == 8 { Element::I64 } else { Element::I32 };
        document["args"][&arg.name] =
            toml_edit::value(size(&arg.value, element.read(bytes) as i64));
    }
    let edited = document.to_string();
    Some(if spec.text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

/// A constant may use those before it, so the last is replaced first.
fn with_constants_written_out(expression: &str, constants: &[(String, String)]) -> String {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    constants.iter().rev().fold(expression.to_owned(), |text, (name, value)| {
        let value =
            if value.chars().all(is_in_word) { value.clone() } else { format!("({value})") };
        let replace = |piece: &str| match piece.trim_end_matches(|c| !is_in_word(c)) {
            word if word == name => format!("{value}{}", &piece[word.len()..]),
            _ => piece.to_owned(),
        };
        text.split_inclusive(|c| !is_in_word(c)).map(replace).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_written_out() {
        let constants =
            [("T".to_owned(), "16".to_owned()), ("WIDE".to_owned(), "4 * T".to_owned())];
        assert_eq!(
            with_constants_written_out("(nT + WIDE - 1)/T", &constants),
            "(nT + (4 * 16) - 1)/16"
        );
    }
}
