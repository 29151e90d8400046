//! What the file's host code gives a kernel, in the terms of a draft.

use warpsmith_rewrite::{Allocation, KernelSource, TypicalLaunch};
use warpsmith_workload::{Element, Sources};

use super::guesses::{Arg, Guess, Value};
use crate::context::Context;

/// A smaller argument is a setting or a count of channels, which a draft never needs to shrink.
const LEAST_SIZE: i64 = 65;

/// `names` holds those of the integer parameters.
fn typical_launch(
    context: &Context<'_>,
    sources: &Sources,
    kernel: &KernelSource,
    names: &[Option<&str>],
) -> Option<TypicalLaunch> {
    let given = context.compiler.flags.defines.iter().rev().filter_map(|it| it.split_once('='));
    let defines: String = given.map(|(name, value)| format!("#define {name} {value}\n")).collect();
    let files = sources.files.values().map(Vec::as_slice);
    let texts: Vec<&[u8]> = [defines.as_bytes()].into_iter().chain(files).collect();
    TypicalLaunch::of(&texts, &kernel.name, names)
}

/// The kernel with the template arguments of its launch, if all are numbers and built-in types.
pub(super) fn launched_name(
    context: &Context<'_>,
    sources: &Sources,
    kernel: &KernelSource,
) -> Option<String> {
    let parameters = kernel.parameters.iter();
    let names: Vec<_> =
        parameters.map(|it| (!it.type_text.contains('*')).then_some(&*it.name)).collect();
    let arguments = typical_launch(context, sources, kernel, &names)?.template_args;
    let is_plain = |it: &String| {
        it.parse::<i64>().is_ok() || it.parse::<bool>().is_ok() || Element::of_type(it).is_some()
    };
    let is_whole = arguments.len() == kernel.template_parameters().len();
    let guessed = kernel.guessed_name();
    let (path, _) =
        guessed.split_once('<').filter(|_| is_whole && arguments.iter().all(is_plain))?;
    Some(format!("{path}<{}>", arguments.join(", ")))
}

/// Puts what the host code says in place of guesses.
pub(super) fn adopt(
    guess: &mut Guess,
    context: &Context<'_>,
    sources: &Sources,
    kernel: &KernelSource,
) {
    let names: Vec<_> =
        guess.args.iter().map(|arg| arg.is_integer().then_some(&*arg.name)).collect();
    let Some(launch) = typical_launch(context, sources, kernel, &names) else { return };
    adopt_arguments(&mut guess.args, &launch);
    guess.site = launch.spelled.geometry;
    guess.uses_dynamic_shared |= guess.site[6].is_none() && guess.site[3].is_some();
    guess.notes = launch.guesses;
}

fn adopt_arguments(args: &mut [Arg], launch: &TypicalLaunch) {
    for (position, arg) in args.iter_mut().enumerate().filter(|(_, arg)| !arg.is_struct) {
        let passed = if arg.is_integer() {
            launch.spelled.args[position].as_deref().map(integer)
        } else {
            let is_float = !arg.slots[0].is_pointer && arg.slots[0].element.is_some();
            let number = launch.numbers[position].filter(|it| is_float && it.is_finite());
            number.map(|number| Value::Fixed(format!("{number:?}")))
        };
        if let Some(value) = passed {
            (arg.slots[0].value, arg.slots[0].is_from_host) = (value, true);
        }
    }
    let size = |(arg, number): (&Arg, &Option<f64>)| {
        let size = number.filter(|&it| arg.is_integer() && it >= LEAST_SIZE as f64)?;
        Some((arg.name.clone(), size as u64)).filter(|_| !arg.name.is_empty())
    };
    let sizes: Vec<(String, u64)> = args.iter().zip(&launch.numbers).filter_map(size).collect();
    for (arg, allocation) in args.iter_mut().zip(&launch.allocations).filter(|it| !it.0.is_struct) {
        let slot = &mut arg.slots[0];
        let length = match (allocation, &slot.value) {
            (Some(Allocation::Bytes(bytes)), Value::Length(_)) => {
                quotient(bytes, slot.element_bytes, &sizes)
            }
            (Some(Allocation::Elements(count)), Value::Length(_)) if slot.element.is_some() => {
                quotient(count, 1, &sizes)
            }
            _ => continue,
        };
        (slot.value, slot.is_from_host) = (Value::Allocated(length), true);
    }
}

fn integer(text: &str) -> Value {
    match text.parse() {
        Ok(number) if number >= LEAST_SIZE => Value::Passed(number),
        Ok(_) => Value::Fixed(text.to_owned()),
        Err(_) => Value::Fixed(format!("{text:?}")),
    }
}

/// `size / divisor`, tidied. `main` often multiplies out again what it passes as one of `sizes`, and
/// the length should follow that argument.
fn quotient(size: &str, divisor: u64, sizes: &[(String, u64)]) -> String {
    let untidied = || if divisor == 1 { size.to_owned() } else { format!("({size}) / {divisor}") };
    let (mut number, mut names) = (1u64, Vec::new());
    for factor in size.split(" * ") {
        match factor.parse::<u64>() {
            Ok(value) => number = number.saturating_mul(value),
            Err(_) if factor.chars().all(|c| c.is_alphanumeric() || c == '_') => names.push(factor),
            Err(_) => return untidied(),
        }
    }
    if !number.is_multiple_of(divisor) {
        return untidied();
    }
    let number = number / divisor;
    let passed = sizes.iter().find(|(_, value)| *value == number).map(|(name, _)| name.clone());
    let first = passed.or_else(|| (number != 1 || names.is_empty()).then(|| number.to_string()));
    first.as_deref().into_iter().chain(names).collect::<Vec<_>>().join(" * ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_loses_the_size_of_its_element_and_follows_an_argument() {
        let length = |bytes| quotient(bytes, 4, &[("rows".to_owned(), 8192)]);
        assert_eq!(length("8192 * C * 4"), "rows * C");
        assert_eq!(length("4"), "1");
        assert_eq!(length("(n + 1) * 4"), "((n + 1) * 4) / 4");
    }
}
