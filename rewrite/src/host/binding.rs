//! Translates a plan's expressions into the names of one place in the host code.

use std::collections::{BTreeMap, HashSet};

use warpsmith_syntax::tokens::{self, Kind, Token, closing, one_line, split_list};

use super::ceil_div::with_own_ceil_div;
use super::places::Place;
use super::program::Program;
use super::site::{INTEGER_WORDS, Site};
use crate::candidate::{OWN_PREFIX, Plan};
use crate::{Parameter, Refusal, refuse};

const OLD_SIZES: [&str; 2] = ["old_grid", "old_block"];
/// A plan counts on 32 bits, where an overload could tell.
const NARROW_WORDS: [&str; 4] = ["int", "unsigned", "int32_t", "uint32_t"];

pub(super) struct Binder<'s, 't, 'a> {
    pub(super) program: &'s Program<'a>,
    pub(super) place: &'s Place<'t, 'a>,
    pub(super) plan: &'s Plan,
    /// Names that a new variable must avoid.
    taken: &'s mut HashSet<String>,
    /// The host code written so far.
    pub(super) statements: Vec<String>,
    /// What each name of the plan stands for here.
    pub(super) bound: BTreeMap<String, String>,
    /// The plan's constants of type `int`.
    pub(super) new_ints: Vec<&'s str>,
    /// Arguments that now come from a variable, so that they are still evaluated once.
    pub(super) hoisted_args: BTreeMap<usize, String>,
    /// That of the first launch, likewise with variables where it needs them.
    pub(super) configuration: Vec<String>,
}

impl<'s, 't, 'a> Binder<'s, 't, 'a> {
    pub(super) fn new(
        program: &'s Program<'a>,
        place: &'s Place<'t, 'a>,
        plan: &'s Plan,
        taken: &'s mut HashSet<String>,
    ) -> Self {
        Self {
            program,
            place,
            plan,
            taken,
            statements: Vec::new(),
            bound: BTreeMap::new(),
            new_ints: Vec::new(),
            hoisted_args: BTreeMap::new(),
            configuration: place.sites[0].configuration.iter().map(|it| one_line(it)).collect(),
        }
    }

    pub(super) fn stream(&self) -> String {
        self.configuration.get(3).map_or("0".into(), String::clone)
    }

    /// Gives a variable to each part of the launch that cannot be repeated. A side effect happens
    /// whether or not the plan uses its value.
    pub(super) fn evaluate_once(&mut self) -> Result<(), Refusal> {
        (0..self.configuration.len()).for_each(|position| self.hoist_configuration(position));
        for (position, input) in self.plan.inputs.iter().enumerate() {
            let Some(arg) = self.written(position).filter(|arg| !self.can_repeat(arg)) else {
                continue;
            };
            let uses = |word: &str| {
                word == input.name
                    || self.program.definitions.words_behind(word).contains(&*input.name)
            };
            let mut expressions =
                self.plan.expressions().chain(self.plan.zeroed.iter().map(|it| &it.0));
            let is_used =
                expressions.any(|it| tokens::words(&tokens::code(it.as_bytes())).any(uses));
            if is_used || !self.program.definitions.is_pure(arg) {
                self.name(&input.name, false)?;
            }
        }
        Ok(())
    }

    /// The variables for the plan's `// arg:` lines.
    pub(super) fn declare_values(&mut self) -> Result<Vec<String>, Refusal> {
        let mut names = Vec::new();
        for arg in &self.plan.values {
            let value = match self.old_number(0).filter(|_| arg.value == "old_grid.x") {
                Some(blocks) => blocks,
                None => self.translate(&arg.value)?,
            };
            let name = self.declare(&arg.type_text, &arg.name, &value);
            self.bound.insert(arg.name.clone(), name.clone());
            names.push(name);
        }
        Ok(names)
    }

    pub(super) fn clear_buffers(&mut self) -> Result<(), Refusal> {
        for (pointer, count) in &self.plan.zeroed {
            self.hoist_configuration(3);
            let stream = self.configuration.get(3).map_or(String::new(), |it| format!(", {it}"));
            let (pointer, count) = (self.translate(pointer)?, self.factor(count)?);
            self.statements.push(format!(
                "cudaMemsetAsync({pointer}, 0, sizeof(*{pointer}) * {count}{stream});"
            ));
        }
        Ok(())
    }

    /// An argument for `parameter`. An input that goes on to a parameter of its own type needs no
    /// conversion first.
    pub(super) fn pass(&mut self, arg: &str, parameter: &Parameter) -> Result<String, Refusal> {
        let position = self.plan.input_named(arg).filter(|&at| {
            self.plan.inputs[at].has_type_of(parameter) && !self.hoisted_args.contains_key(&at)
        });
        match position.and_then(|at| self.written(at)) {
            Some(written) => Ok(one_line(written)),
            None => self.translate(arg),
        }
    }

    /// `expression`, translated to stand after a `*`.
    pub(super) fn factor(&mut self, expression: &str) -> Result<String, Refusal> {
        let text = self.translate(expression)?;
        let is_plain = text.chars().all(|c| c.is_alphanumeric() || c == '_')
            && self.program.definitions.is_operand(&tokens::code(text.as_bytes()));
        Ok(if is_plain { text } else { format!("({text})") })
    }

    pub(super) fn translate_all(&mut self, expressions: &[String]) -> Result<Vec<String>, Refusal> {
        let size = |expression: &String| {
            let size = self.translate(&self.with_named_extents(expression))?;
            let is_int = |name: &str| self.is_int(name);
            Ok(with_own_ceil_div(&size, self.program, self.place, is_int).unwrap_or(size))
        };
        let mut sizes: Vec<String> = expressions.iter().map(size).collect::<Result<_, _>>()?;
        while sizes.len() > 1 && sizes.pop_if(|it| it == "1").is_some() {}
        Ok(sizes)
    }

    /// An extent of the old grid that has a variable already is not multiplied out again.
    fn with_named_extents(&self, expression: &str) -> String {
        let is_extent = |value: &str| {
            value.contains("old_grid.") && value.contains(" * ") && !value.contains(['+', '-', '/'])
        };
        let named = self.plan.values.iter().filter(|it| is_extent(&it.value));
        named.fold(expression.to_owned(), |text, it| {
            text.replace(&format!("({} + ", it.value), &format!("({} + ", it.name))
        })
    }

    fn is_int(&self, name: &str) -> bool {
        let types = self.generic_site().declared_types(name);
        self.new_ints.contains(&name) || !types.is_empty() && types.iter().all(|it| it == "int")
    }

    /// The last ones are left to be deduced, if every old launch left its own.
    pub(super) fn translate_template_arguments(
        &mut self,
        args: &[String],
    ) -> Result<Vec<String>, Refusal> {
        let is_deduced = |arg: &String| {
            self.template_position(arg)
                .is_some_and(|at| self.place.sites.iter().all(|it| it.template_args.len() <= at))
        };
        let spelled = args.iter().rposition(|arg| !is_deduced(arg)).map_or(0, |last| last + 1);
        args[..spelled].iter().map(|arg| self.translate_type(arg)).collect()
    }

    pub(super) fn translate_type(&mut self, kind: &str) -> Result<String, Refusal> {
        let Some(position) = self.template_position(kind) else { return self.translate(kind) };
        let measured = self.template_argument(kind, position, true)?;
        let is_deduced = measured.starts_with('*');
        Ok(if is_deduced { format!("std::decay_t<decltype({measured})>") } else { measured })
    }

    pub(super) fn translate(&mut self, expression: &str) -> Result<String, Refusal> {
        let tokens = tokens::code(expression.as_bytes());
        let (mut text, mut copied) = (String::new(), 0);
        for (at, token) in tokens.iter().enumerate() {
            let is_member = at > 0 && tokens[at - 1].is_any(&[".", "::"]);
            if !token.is_word() || is_member {
                continue;
            }
            text += &expression[copied..token.start];
            if let Some(size) = self.written_size(&tokens, at) {
                (text, copied) = (text + &size, tokens[at + 2].end);
            } else {
                let is_measured = at > 1 && tokens[at - 2].is("sizeof");
                (text, copied) = (text + &self.name(token.text, is_measured)?, token.end);
            }
        }
        Ok(text + &expression[copied..])
    }

    /// The old grid or block as it is written, if that is plainly one number and no `dim3`.
    fn old_number(&self, position: usize) -> Option<String> {
        let written = self.place.sites[0].configuration[position];
        let is_number = self.is_made_of(written, &INTEGER_WORDS);
        (is_number && self.configuration[position] == one_line(written)).then(|| one_line(written))
    }

    /// Whether `expression` is arithmetic on whole numbers, whose types have only the words in `types`.
    fn is_made_of(&self, expression: &[Token<'a>], types: &[&str]) -> bool {
        let (site, definitions) = (&self.place.sites[0], &self.program.definitions);
        let is_known = |token: &Token<'_>| {
            let declared = site.declared_types(token.text);
            match definitions.macros(token.text) {
                _ if !token.is_word() => {
                    !token.is_any(&["{", "."])
                        && (token.kind != Kind::Number || !token.text.contains('.'))
                }
                [] if declared.is_empty() => {
                    types.iter().any(|it| self.program.has_constant(it, token.text))
                }
                [] => {
                    declared.iter().flat_map(|it| it.split(' ')).all(|word| types.contains(&word))
                }
                macros => macros.iter().all(|it| it.head == 0),
            }
        };
        definitions.reached(expression).into_iter().flatten().all(is_known)
    }

    /// What `old_grid.x` and the like at `at` are, if the launch spells that size so that it needs no new variable.
    fn written_size(&self, tokens: &[Token<'_>], at: usize) -> Option<String> {
        let position = OLD_SIZES.iter().position(|old| tokens[at].is(old))?;
        let axis = ["x", "y", "z"]
            .iter()
            .position(|axis| tokens.get(at + 2).is_some_and(|it| it.is(axis)))?;
        let written = self.place.sites[0].configuration[position];
        (self.configuration[position] == one_line(written)).then_some(())?;
        let sizes = match written {
            [ty, open, list @ .., _]
                if ty.is("dim3")
                    && closing(written, 1) == Some(written.len() - 1)
                    && !open.is("[") =>
            {
                split_list(list, false)
            }
            _ => vec![written],
        };
        let blocks = self.plan.values.iter().find(|it| position == 0 && it.value == "old_grid.x");
        if let Some(name) =
            blocks.and_then(|it| self.bound.get(&it.name)).filter(|_| self.old_number(0).is_some())
        {
            return Some(if axis == 0 { name.clone() } else { "1".to_owned() });
        }
        let is_plain =
            self.can_repeat(written) && sizes.iter().all(|it| self.is_made_of(it, &NARROW_WORDS));
        let cast = if self.needs_unsigned(tokens, at) { "(unsigned)" } else { "" };
        is_plain.then(|| match sizes.get(axis) {
            None => "1".to_owned(),
            Some(size) if self.program.definitions.is_operand(size) => {
                format!("{cast}{}", one_line(size))
            }
            Some(size) => format!("{cast}({})", one_line(size)),
        })
    }

    /// Whether the old size at `at` is a factor of a product that could overflow an `int`. A block's size
    /// times a constant cannot, nor can a product that is itself a grid's size.
    fn needs_unsigned(&self, tokens: &[Token<'_>], at: usize) -> bool {
        let before =
            |distance: usize| tokens.get(at.wrapping_sub(distance)).map_or("", |it| it.text);
        // A cast, or that of the old size before it, decides the product's type.
        if before(2) == "size_t"
            || before(1) == "*" && OLD_SIZES.contains(&before(4)) && before(2) == "x"
        {
            return false;
        }
        let sides = [(at.wrapping_sub(1), at.wrapping_sub(2)), (at + 3, at + 4)];
        let factors =
            sides.into_iter().filter(|(sign, _)| tokens.get(*sign).is_some_and(|it| it.is("*")));
        let factors = Vec::from_iter(factors.filter_map(|(_, other)| tokens.get(other)));
        let is_constant = |it: &&Token<'_>| self.new_ints.contains(&it.text);
        let is_whole_size = at == 0
            && tokens.get(4..).is_some_and(|rest| {
                rest.len() == 1 || closing(rest, 0) == Some(rest.len().saturating_sub(1))
            });
        match tokens[at].is("old_block") {
            true => !factors.iter().all(is_constant),
            false => !factors.is_empty() && !is_whole_size,
        }
    }

    /// Declares a constant before the launch, and returns its name.
    fn declare(&mut self, kind: &str, wanted: &str, value: &str) -> String {
        let name = self.fresh(wanted);
        self.statements.push(format!("const {kind} {name} = {value};"));
        name
    }

    pub(super) fn fresh(&mut self, wanted: &str) -> String {
        let wanted = wanted.strip_prefix(OWN_PREFIX).unwrap_or(wanted);
        let numbered = (2..).map(|number| format!("{wanted}{number}"));
        let mut choices = [wanted.to_owned(), format!("{}_{wanted}", self.plan.generic.name)]
            .into_iter()
            .chain(numbered);
        choices.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    fn name(&mut self, name: &str, is_measured: bool) -> Result<String, Refusal> {
        if let Some(bound) = self.bound.get(name) {
            return Ok(bound.clone());
        }
        let bound = if let Some(position) = self.plan.input_named(name) {
            self.argument(position)?
        } else if let Some(position) = self.template_position(name) {
            return self.template_argument(name, position, is_measured);
        } else if let Some(position) = OLD_SIZES.iter().position(|old| *old == name) {
            self.old_size(name, position)
        } else if name == "sm_count" {
            let (device, count) = (self.fresh("device"), self.fresh("sm_count"));
            self.statements.push(format!("int {device} = 0, {count} = 1;"));
            self.statements.push(format!("cudaGetDevice(&{device});"));
            self.statements.push(format!(
                "cudaDeviceGetAttribute(&{count}, cudaDevAttrMultiProcessorCount, {device});"
            ));
            count
        } else if !self.generic_site().declared_types(name).is_empty()
            && self.program.definitions.macros(name).is_empty()
            && self.program.file_scope_names().any(|own| own == name)
        {
            // The probe sees the file's constant, and not the local variable that hides it here.
            format!("::{}{name}", self.plan.generic.namespaces)
        } else {
            self.macro_over_parameters(name)?
        };
        self.bound.insert(name.to_owned(), bound.clone());
        Ok(bound)
    }

    /// A plan's first launch may change the memory that an argument was read from.
    fn can_repeat(&self, written: &[Token<'a>]) -> bool {
        let site = &self.place.sites[0];
        self.program.definitions.is_pure(written)
            && !site.has_macro_parameter(written)
            && (self.plan.is_in_place || !self.program.reads_memory(site.function, written))
    }

    fn hoist_configuration(&mut self, position: usize) {
        let Some(&written) = self.place.sites[0].configuration.get(position) else { return };
        if !self.can_repeat(written) && self.configuration[position] == one_line(written) {
            let (kind, wanted) = [
                ("dim3", "old_grid"),
                ("dim3", "old_block"),
                ("size_t", "old_shared"),
                ("cudaStream_t", "stream"),
            ][position];
            self.configuration[position] = self.declare(kind, wanted, &one_line(written));
        }
    }

    /// The argument that the old launches give for an input.
    fn written(&self, position: usize) -> Option<&'t [Token<'a>]> {
        self.place.sites.iter().flat_map(|site| &site.args).nth(position).copied()
    }

    fn template_position(&self, name: &str) -> Option<usize> {
        self.plan.generic.template_parameters.iter().position(|it| it.name == name)
    }

    fn generic_site(&self) -> &'s Site<'t, 'a> {
        let sites = &self.place.sites;
        sites.iter().find(|site| site.kernel == self.plan.generic.name).unwrap_or(&sites[0])
    }

    fn argument(&mut self, position: usize) -> Result<String, Refusal> {
        let parameter = &self.plan.inputs[position];
        let Some(arg) = self.written(position) else {
            refuse!(
                "a launch leaves `{}` to its default, so launch comments cannot use it",
                parameter.name
            );
        };
        let (text, kind) = (one_line(arg), self.conversion(position, arg));
        let can_repeat = self.can_repeat(arg);
        if can_repeat && kind.is_none() {
            return Ok(if self.program.definitions.is_operand(arg) {
                text
            } else {
                format!("({text})")
            });
        }
        let name = match kind {
            Some(kind) if parameter.is_pointer() => {
                let constness =
                    if parameter.type_text.starts_with("const") { "const " } else { "" };
                self.declare("auto", &parameter.name, &format!("({constness}{kind})({text})"))
            }
            kind => self.declare(kind.as_deref().unwrap_or("auto"), &parameter.name, &text),
        };
        if !can_repeat {
            self.hoisted_args.insert(position, name.clone());
        }
        Ok(name)
    }

    /// The type that `arg` must take to compute as the input at `position` does, unless it plainly has it.
    fn conversion(&self, position: usize, arg: &[Token<'_>]) -> Option<String> {
        if self.plan.is_in_place {
            return None;
        }
        let parameter = &self.plan.inputs[position];
        let site =
            self.place.sites.iter().flat_map(|it| it.args.iter().map(move |_| it)).nth(position)?;
        let kind = parameter.bare_type();
        let is_plain = match arg {
            [only] if parameter.is_pointer() => !only.is_any(&["0", "NULL", "nullptr"]),
            _ if parameter.is_pointer() => true,
            [only] if only.text.parse::<i32>().is_ok() => kind == "int",
            [only] => {
                let types = self.generic_site().declared_types(only.text);
                let is_global = types.is_empty() && self.program.has_constant(&kind, only.text);
                is_global || !types.is_empty() && types.iter().all(|own| *own == kind)
            }
            _ => false,
        };
        let is_array = parameter.declaration.contains('[');
        if is_array || is_plain && !kind.starts_with("void") {
            return None;
        }
        // A type that is deduced from the argument is the argument's.
        let spelled = |token: &Token<'_>| match self.template_position(token.text) {
            Some(at) => site.template_args.get(at).map(|it| one_line(it)),
            None => Some(token.text.to_owned()),
        };
        let words: Option<Vec<String>> =
            tokens::code(kind.as_bytes()).iter().map(spelled).collect();
        Some(words?.join(" ").replace(" *", "*").replace(" :: ", "::"))
    }

    fn template_argument(
        &mut self,
        name: &str,
        position: usize,
        is_measured: bool,
    ) -> Result<String, Refusal> {
        if let Some(&arg) = self.generic_site().template_args.get(position) {
            let is_bare = is_measured || self.program.definitions.is_operand(arg);
            return Ok(if is_bare { one_line(arg) } else { format!("({})", one_line(arg)) });
        }
        let points_to_it = |text: &str| {
            text.replace("const", "").replace("__restrict__", "").replace(' ', "")
                == format!("{name}*")
        };
        match self.plan.inputs.iter().find(|parameter| points_to_it(&parameter.type_text)) {
            Some(parameter) if is_measured => {
                Ok(format!("*{}", self.name(&parameter.name, false)?))
            }
            _ => refuse!(
                "a launch does not spell out the template argument `{name}`, so launch comments cannot use it"
            ),
        }
    }

    fn old_size(&mut self, name: &str, position: usize) -> String {
        let (site, text) = (&self.place.sites[0], self.configuration[position].clone());
        if text != one_line(site.configuration[position]) {
            return text;
        }
        let types = site.declared_types(&text);
        if !types.is_empty() && types.iter().all(|it| it == "dim3") {
            return text;
        }
        self.declare("dim3", name, &text)
    }

    /// A macro may expand to the kernel's parameters, whose names mean something else, or nothing,
    /// where it is launched.
    fn macro_over_parameters(&mut self, name: &str) -> Result<String, Refusal> {
        let words = self.program.definitions.words_behind(name);
        let used: Vec<_> = self.plan.inputs.iter().filter(|p| words.contains(&*p.name)).collect();
        let values =
            used.iter().map(|p| self.name(&p.name, false)).collect::<Result<Vec<_>, _>>()?;
        if used.iter().map(|parameter| &parameter.name).eq(&values) {
            return Ok(name.to_owned());
        }
        let declarations: Vec<String> = used.iter().map(|p| format!("auto {}", p.name)).collect();
        Ok(format!("[]({}) {{ return {name}; }}({})", declarations.join(", "), values.join(", ")))
    }
}
