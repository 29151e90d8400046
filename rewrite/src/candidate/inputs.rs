//! The parameters of the replaced kernels, and the names by which a plan's expressions reach them.

use warpsmith_syntax::tokens;

use crate::{KernelSource, Parameter, Refusal, refuse};

/// Starts the name of an input that has no plain name of its own.
pub(crate) const OWN_PREFIX: &str = "warpsmith_";

pub(super) struct Inputs<'a> {
    replaced: &'a [KernelSource],
    /// Laid end to end, each under a name that no other has.
    pub(super) parameters: Vec<Parameter>,
}

impl<'a> Inputs<'a> {
    /// Parameters with one name share it if they have one type and the `same_arguments`.
    pub(super) fn of(replaced: &'a [KernelSource], same_arguments: &[[usize; 2]]) -> Self {
        let all: Vec<_> = owned_parameters(replaced).collect();
        let keeps_name = |position: usize| {
            let (own, namesakes) = (all[position].1, 0..all.len());
            let namesakes: Vec<usize> =
                namesakes.filter(|&at| all[at].1.name == own.name).collect();
            let are_same = namesakes.windows(2).all(|pair| {
                same_arguments.contains(&[pair[0], pair[1]])
                    && all[pair[0]].1.has_type_of(all[pair[1]].1)
            });
            // A pointer that one kernel writes through stays writable.
            let chosen = namesakes.iter().min_by_key(|&&at| all[at].1.type_text.contains("const"));
            !own.name.is_empty() && are_same && chosen == Some(&position)
        };
        let named = |(position, &(kernel, own)): (usize, &(&str, &Parameter))| match &*own.name {
            _ if keeps_name(position) => own.clone(),
            "" => own.named(&format!("{OWN_PREFIX}argument{position}")),
            name => own.named(&format!("{OWN_PREFIX}{kernel}_{name}")),
        };
        Self { replaced, parameters: all.iter().enumerate().map(named).collect() }
    }

    /// `expression`, with an input's own name for each `kernel.parameter`.
    pub(super) fn resolve(&self, expression: &str) -> Result<String, Refusal> {
        let tokens = tokens::code(expression.as_bytes());
        let (mut text, mut copied) = (String::new(), 0);
        for (at, token) in tokens.iter().enumerate() {
            let is_member = at > 0 && tokens[at - 1].is_any(&[".", "::"]);
            if !token.is_word() || is_member || token.start < copied {
                continue;
            }
            let is_input = self.parameters.iter().any(|input| token.is(&input.name));
            let mut all = owned_parameters(self.replaced);
            if let [dot, field, ..] = &tokens[at + 1..]
                && dot.is(".")
                && self.replaced.iter().any(|kernel| token.is(&kernel.name))
            {
                match all.position(|(kernel, own)| token.is(kernel) && field.is(&own.name)) {
                    Some(position) => {
                        text = text
                            + &expression[copied..token.start]
                            + &self.parameters[position].name;
                        copied = field.end;
                    }
                    None if is_input => {}
                    None => refuse!("{} has no parameter `{}`", token.text, field.text),
                }
            } else if !is_input && let Some((kernel, _)) = all.find(|it| token.is(&it.1.name)) {
                refuse!(
                    "the replaced kernels get different values or types for `{0}`; say whose you mean, as in `{kernel}.{0}`",
                    token.text
                );
            }
        }
        Ok(text + &expression[copied..])
    }
}

fn owned_parameters(kernels: &[KernelSource]) -> impl Iterator<Item = (&str, &Parameter)> {
    kernels.iter().flat_map(|kernel| kernel.parameters.iter().map(|own| (&*kernel.name, own)))
}
