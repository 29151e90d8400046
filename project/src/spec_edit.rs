//! Keeps a spec in step with kernels whose launches change.

use std::cell::LazyCell;

use toml_edit::{Array, DocumentMut, Item, Value};
use warpsmith_bench::Call;
use warpsmith_rewrite::template_arguments;
use warpsmith_syntax::tokens::{self, Kind};
use warpsmith_workload::{Element, KernelName, Spec};

use crate::original::Original;
use crate::rerun::Judged;

type Macros<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The text of the project's spec, with the launches that the candidates make in place of its own.
/// A size stays an expression where a spec can say it.
pub fn updated_spec(original: Original<'_>, judged: &[Judged<'_>]) -> Option<String> {
    let Original { context, project, recordings } = original;
    let spec = project.spec.as_ref()?;
    let macros = LazyCell::new(|| {
        let sources = project.compilable(context, &project.build.sources);
        context.compiler.macros(&sources).unwrap_or_default()
    });
    let mut document: DocumentMut = spec.text.parse().ok()?;
    let has_several = document.contains_key("launch");
    let launches = spec.launches().iter().zip(&recordings.first()?.launches);
    for (position, (launch, record)) in launches.enumerate() {
        let is_for_it =
            |it: &&Judged<'_>| it.selection.symbols.iter().any(|own| **own == *record.symbol);
        let Some(judged) = judged.iter().find(is_for_it) else { continue };
        let table = match has_several {
            true => document.get_mut("launch")?.get_mut(position)?,
            false => document.as_item_mut(),
        };
        let mut definitions = definitions(launch, judged, &record.symbol);
        definitions.insert(0, ("sm_count".to_owned(), context.target.model.sms.to_string()));
        let sizes = Sizes { launch, definitions, macros: &|name| macros.get(name).cloned() };
        update_launch(table, sizes, judged, &Call::from(record))?;
    }
    let edited = document.to_string();
    Some(if spec.text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

/// Turns the expressions of a candidate's launch into a spec's.
struct Sizes<'a> {
    launch: &'a Spec,
    /// The names that a spec lacks. Each may use those before it.
    definitions: Vec<(String, String)>,
    macros: Macros<'a>,
}

impl Sizes<'_> {
    /// `value` is what the expression came to in C++.
    fn of(&self, expression: &str, value: i64) -> Value {
        let plain = written_out(expression, &self.definitions);
        let has_names = tokens::code(plain.as_bytes()).iter().any(tokens::Token::is_word);
        if has_names && self.launch.evaluate_with(&plain, self.macros) == Some(value) {
            plain.into()
        } else {
            value.into()
        }
    }
}

/// The old geometry, the kernel's template parameters, and the candidate's macros, constants and new parameters.
fn definitions(launch: &Spec, judged: &Judged<'_>, symbol: &str) -> Vec<(String, String)> {
    let parameters = judged.selection.source.template_parameters().iter().map(|it| it.name.clone());
    let arguments = template_arguments(&KernelName::of(symbol).qualified);
    let mut definitions = launch.geometry_names();
    definitions.extend(parameters.zip(arguments));
    definitions.extend(judged.compiled.candidate.macros());
    definitions.extend(judged.compiled.candidate.constants());
    let appended = judged.compiled.candidate.launch.args.iter();
    definitions.extend(appended.map(|arg| (arg.name.clone(), arg.value.clone())));
    definitions
}

fn update_launch(
    table: &mut Item,
    mut sizes: Sizes<'_>,
    Judged { compiled, shared, .. }: &Judged<'_>,
    original: &Call,
) -> Option<()> {
    let declared = &compiled.candidate.launch;
    let launch = compiled.planned(std::slice::from_ref(original)).ok()?.steps.pop()?.call.launch;
    if let Some(shared) = shared {
        table["kernel"] = toml_edit::value(shared.renamed(&sizes.launch.kernel));
    }
    for (arg, bytes) in declared.args.iter().zip(&launch.args[original.launch.args.len()..]) {
        let element = if bytes.len() == 8 { Element::I64 } else { Element::I32 };
        let value = sizes.of(&arg.value, element.read(bytes) as i64);
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        sizes.definitions.push((arg.name.clone(), text));
        table["args"][&arg.name] = toml_edit::value(value);
    }
    for (key, expressions, values) in
        [("grid", &declared.grid, launch.grid), ("block", &declared.block, launch.block)]
    {
        if !expressions.is_empty() {
            let axes = expressions.iter().zip(values).map(|(it, value)| sizes.of(it, value.into()));
            table[key] = toml_edit::value(axes.collect::<Array>());
        }
    }
    if let Some(bytes) = &declared.shared {
        table["shared"] = toml_edit::value(sizes.of(bytes, launch.dynamic_shared_bytes.into()));
    }
    Some(())
}

/// A definition may use those before it, so the last is replaced first.
fn written_out(expression: &str, definitions: &[(String, String)]) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    definitions.iter().rev().fold(expression.to_owned(), |text, (name, value)| {
        let parts = tokens::code(value.as_bytes());
        let is_bare = parts.iter().all(|it| it.is_word() || it.kind == Kind::Number);
        let value = if is_bare { value.clone() } else { format!("({value})") };
        let replace = |piece: &str| match piece.trim_end_matches(|c| !is_in_name(c)) {
            word if word == name => format!("{value}{}", &piece[word.len()..]),
            _ => piece.to_owned(),
        };
        text.split_inclusive(|c| !is_in_name(c)).map(replace).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_are_written_out() {
        let definitions = [("old_grid.x", "n / 2"), ("T", "16"), ("WIDE", "4 * T")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(
            written_out("(nT + WIDE - old_grid.x)/T", &definitions),
            "(nT + (4 * 16) - (n / 2))/16"
        );
    }
}
