//! `[constants]`: what `__constant__` and `__device__` variables hold when a kernel starts.

use std::sync::Arc;

use warpsmith_emulator::{Kernel, Variable};
use warpsmith_syntax::tokens;

use super::expression::Names;
use super::instantiate::{Memory, number, table};
use super::{BufferSpec, Number, Spec};
use crate::{Element, Sources, stable_name};

/// Apart from those of arguments, so that no two buffers hold the same values.
const FIRST_SEED: usize = 10_000;

impl Spec {
    /// The scalar of which a device variable is made, if its declaration spells that out.
    #[doc(hidden)]
    pub fn declared_element(sources: &Sources, name: &str) -> Option<Element> {
        let name = name.rsplit("::").next()?;
        let spaces = ["__constant__", "__device__", "__managed__"];
        sources.files.values().find_map(|source| {
            let tokens = tokens::code(source);
            let mut statements = tokens.split(|token| token.is_any(&[";", "{", "}", "("]));
            statements.find_map(|statement| {
                let before = &statement[..statement.iter().position(|token| token.is(name))?];
                before.iter().find(|token| token.is_any(&spaces))?;
                let is_in_type = |token: &&tokens::Token<'_>| {
                    (token.is_word() || token.is("*"))
                        && !token.is_any(&spaces)
                        && !token.is("static")
                };
                // In `float a[2], b[2]`, the type ends before the first name.
                let first_end = before.iter().position(|token| token.is_any(&["[", ",", "="]));
                let head = &before[..first_end.map_or(before.len(), |end| end.saturating_sub(1))];
                let words: Vec<&str> = head.iter().filter(is_in_type).map(|it| it.text).collect();
                let scalar = Element::of_type(&words.join(" ")).filter(|_| !words.contains(&"*"));
                scalar.map(|(element, _)| element)
            })
        })
    }

    /// Adds to `memory` those that `kernel` uses.
    pub(super) fn add_constants(
        &self,
        sources: &Sources,
        variables: &[Variable],
        kernel: &Kernel,
        names: Names<'_>,
        memory: &mut Memory,
    ) -> Result<(), String> {
        for (position, (name, value)) in self.constants.iter().enumerate() {
            let is_named = |variable: &&Variable| {
                let own = stable_name(&variable.symbol);
                own == *name || own.ends_with(&format!("::{name}"))
            };
            let mut named = variables.iter().filter(is_named).peekable();
            if named.peek().is_none() {
                return Err(format!(
                    "constants.{name}: the kernels use no device variable of that name"
                ));
            }
            for variable in named.filter(|it| kernel.variables.contains(&it.symbol)) {
                let element = Self::declared_element(sources, name);
                self.add_constant(variable, element, value, names, (memory, FIRST_SEED + position))
                    .map_err(|message| format!("constants.{name}: {message}"))?;
            }
        }
        Ok(())
    }

    fn add_constant(
        &self,
        variable: &Variable,
        declared: Option<Element>,
        value: &toml::Value,
        names: Names<'_>,
        (memory, seed): (&mut Memory, usize),
    ) -> Result<(), String> {
        let unknown = || {
            "its type cannot be read from the source; give { type = \"f32\", values = [...] } or the like, or a list of a struct's fields".to_owned()
        };
        match value {
            toml::Value::Array(fields) if fields.iter().any(toml::Value::is_table) => {
                let bytes = self.fields(fields, variable.size, names, memory)?;
                memory.add(bytes);
            }
            _ => {
                let mut spec = match value {
                    toml::Value::Table(_) => table(value)?,
                    toml::Value::Array(values) => listing(values)?,
                    only => listing(std::slice::from_ref(only))?,
                };
                let element = spec.element.or(declared).ok_or_else(unknown)?;
                spec.element = Some(element);
                if spec.len.is_none() && spec.file.is_none() && spec.values.is_none() {
                    spec.len = Some(Number::Integer((variable.size / element.bytes()) as i64));
                }
                self.buffer(&spec, "", names, (memory, seed))?;
            }
        }
        let Some(buffer) = memory.buffers.last_mut() else { return Ok(()) };
        if buffer.bytes.len() > variable.size {
            let given = buffer.bytes.len();
            return Err(format!("{given} bytes are given, and it holds {}", variable.size));
        }
        Arc::make_mut(&mut buffer.bytes).resize(variable.size, 0);
        buffer.variable = Some(stable_name(&variable.symbol));
        Ok(())
    }
}

fn listing(values: &[toml::Value]) -> Result<BufferSpec, String> {
    let values = values.iter().map(number).collect::<Result<_, _>>()?;
    Ok(BufferSpec { values: Some(values), ..BufferSpec::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_variables_type_from_its_declaration() {
        let text = "void f(int b);\nstatic __constant__ unsigned short a[2], b[2];
            __device__ float4 c = {}; __constant__ float* p; __constant__ Params q;";
        let sources = Sources { main: "k".into(), files: [("k".into(), text.into())].into() };
        let read = ["b", "c", "p", "q"].map(|name| Spec::declared_element(&sources, name));
        assert_eq!(read, [Some(Element::U16), Some(Element::F32), None, None]);
    }
}
