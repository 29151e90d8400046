//! Translates a declared launch's expressions into the names of one launch site.

use std::collections::{BTreeMap, HashSet};

use warpsmith_syntax::tokens::{self, Token, one_line};

use super::purity::Definitions;
use super::site::Site;
use crate::{KernelSource, Refusal, refuse};

pub(super) struct Binder<'s, 't, 'a> {
    pub(super) site: &'s Site<'t, 'a>,
    pub(super) kernel: &'s KernelSource,
    pub(super) definitions: &'s Definitions<'a>,
    /// Names that a new variable must avoid.
    pub(super) taken: &'s mut HashSet<String>,
    /// Statements that must run before the launch.
    pub(super) prelude: Vec<String>,
    /// What each name of the declaration stands for here.
    pub(super) bound: BTreeMap<String, String>,
    /// Arguments that now come from a variable, so that they are still evaluated once.
    pub(super) hoisted_args: BTreeMap<usize, String>,
}

impl Binder<'_, '_, '_> {
    pub(super) fn translate(&mut self, expression: &str) -> Result<String, Refusal> {
        let tokens = tokens::code(expression.as_bytes());
        let (mut text, mut copied) = (String::new(), 0);
        for (at, token) in tokens.iter().enumerate() {
            let is_member = at > 0 && tokens[at - 1].is_any(&[".", "::"]);
            if token.is_word() && !is_member {
                let is_measured = at > 1 && tokens[at - 2].is("sizeof");
                text = text
                    + &expression[copied..token.start]
                    + &self.name(token.text, is_measured)?;
                copied = token.end;
            }
        }
        Ok(text + &expression[copied..])
    }

    /// Declares a constant before the launch, and returns its name.
    pub(super) fn declare(&mut self, kind: &str, wanted: &str, value: &str) -> String {
        let name = self.fresh(wanted);
        self.prelude.push(format!("const {kind} {name} = {value};"));
        name
    }

    pub(super) fn fresh(&mut self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted}{number}"));
        let mut choices = [wanted.to_owned(), format!("{}_{wanted}", self.kernel.name)]
            .into_iter()
            .chain(numbered);
        choices.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    fn name(&mut self, name: &str, is_measured: bool) -> Result<String, Refusal> {
        if let Some(bound) = self.bound.get(name) {
            return Ok(bound.clone());
        }
        let bound = if let Some(position) =
            self.kernel.parameters.iter().position(|p| p.name == name)
        {
            self.argument(position)?
        } else if let Some(position) =
            self.kernel.template_parameters.iter().position(|p| p.name == name)
        {
            return self.template_argument(name, position, is_measured);
        } else if let Some(position) = ["old_grid", "old_block"].iter().position(|old| *old == name)
        {
            self.old_size(name, self.site.configuration[position])
        } else if name == "sm_count" {
            let (device, count) = (self.fresh("device"), self.fresh("sm_count"));
            self.prelude.push(format!("int {device} = 0, {count} = 1;"));
            self.prelude.push(format!("cudaGetDevice(&{device});"));
            self.prelude.push(format!(
                "cudaDeviceGetAttribute(&{count}, cudaDevAttrMultiProcessorCount, {device});"
            ));
            count
        } else {
            self.macro_over_parameters(name)?
        };
        self.bound.insert(name.to_owned(), bound.clone());
        Ok(bound)
    }

    fn argument(&mut self, position: usize) -> Result<String, Refusal> {
        let parameter = &self.kernel.parameters[position];
        let Some(&arg) = self.site.args.get(position) else {
            refuse!(
                "a launch leaves `{}` to its default, so launch comments cannot use it",
                parameter.name
            );
        };
        let text = one_line(arg);
        if self.definitions.is_pure(arg) {
            return Ok(if self.definitions.is_operand(arg) { text } else { format!("({text})") });
        }
        let name = self.declare("auto", &parameter.name, &text);
        self.hoisted_args.insert(position, name.clone());
        Ok(name)
    }

    fn template_argument(
        &mut self,
        name: &str,
        position: usize,
        is_measured: bool,
    ) -> Result<String, Refusal> {
        if let Some(&arg) = self.site.template_args.get(position) {
            let is_bare = is_measured || self.definitions.is_operand(arg);
            return Ok(if is_bare { one_line(arg) } else { format!("({})", one_line(arg)) });
        }
        let points_to_it = |text: &str| {
            text.replace("const", "").replace("__restrict__", "").replace(' ', "")
                == format!("{name}*")
        };
        match self.kernel.parameters.iter().find(|parameter| points_to_it(&parameter.type_text)) {
            Some(parameter) if is_measured => {
                Ok(format!("*{}", self.name(&parameter.name, false)?))
            }
            _ => refuse!(
                "a launch does not spell out the template argument `{name}`, so launch comments cannot use it"
            ),
        }
    }

    fn old_size(&mut self, name: &str, written: &[Token<'_>]) -> String {
        let text = one_line(written);
        let locals = self.site.locals();
        let declaration = locals.iter().find(|local| local.name == text);
        if declaration
            .is_some_and(|local| local.statement.iter().take(2).any(|token| token.is("dim3")))
        {
            return text;
        }
        self.declare("dim3", name, &text)
    }

    /// A macro may expand to the kernel's parameters, whose names mean something else, or nothing,
    /// where it is launched.
    fn macro_over_parameters(&mut self, name: &str) -> Result<String, Refusal> {
        let words = self.definitions.words_behind(name);
        let kernel = self.kernel;
        let used: Vec<_> = kernel.parameters.iter().filter(|p| words.contains(&*p.name)).collect();
        let values =
            used.iter().map(|p| self.name(&p.name, false)).collect::<Result<Vec<_>, _>>()?;
        if used.iter().map(|parameter| &parameter.name).eq(&values) {
            return Ok(name.to_owned());
        }
        let declarations: Vec<String> = used.iter().map(|p| format!("auto {}", p.name)).collect();
        Ok(format!("[]({}) {{ return {name}; }}({})", declarations.join(", "), values.join(", ")))
    }
}
