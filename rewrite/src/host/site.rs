//! The parts of one `kernel<<<grid, block>>>(arguments)`, and the declarations that feed it.

use std::ops::Range;

use warpsmith_syntax::tokens::{
    self, Kind, Token, closing, depth_change, one_line, span, split_list,
};

use super::purity::Definitions;
use crate::source::items::items;

pub(crate) const INTEGER_WORDS: [&str; 9] =
    ["int", "unsigned", "long", "size_t", "uint", "int32_t", "uint32_t", "int64_t", "uint64_t"];

/// Whether `word` is one of those that declare a launch's size. `static` is not: such a variable keeps its first value.
pub(crate) fn is_size_type(word: &str) -> bool {
    INTEGER_WORDS.contains(&word) || ["const", "constexpr", "dim3", "auto"].contains(&word)
}

pub(crate) struct Site<'t, 'a> {
    /// The function around the launch, or a macro's definition from `define` on.
    pub(crate) function: &'t [Token<'a>],
    /// Where in `function` the launch is, from its namespace to its closing parenthesis.
    pub(crate) extent: Range<usize>,
    pub(super) kernel: &'a str,
    pub(crate) template_args: Vec<&'t [Token<'a>]>,
    /// Grid, block, and perhaps shared bytes and stream.
    pub(crate) configuration: Vec<&'t [Token<'a>]>,
    pub(crate) args: Vec<&'t [Token<'a>]>,
}

/// A statement that declares one local variable, or gives a `dim3` new sizes.
pub(super) struct Local<'t, 'a> {
    pub(super) name: &'a str,
    pub(super) statement: &'t [Token<'a>],
    pub(super) initializer: &'t [Token<'a>],
}

impl Local<'_, '_> {
    pub(super) fn is_assignment(&self) -> bool {
        self.statement[0].is(self.name)
    }

    /// Its statement for `name` and these sizes, as a `dim3` unless it is a number and can stay one.
    pub(super) fn redeclared(&self, name: &str, sizes: &str, is_one_size: bool) -> String {
        if self.is_assignment() {
            return format!("{name} = dim3({sizes});");
        }
        let kind = self.statement.split(|it| it.is(self.name)).next().unwrap_or_default();
        if is_one_size && !kind.iter().any(|it| it.is_any(&["dim3", "auto", "constexpr"])) {
            return format!("{} {name} = {sizes};", one_line(kind));
        }
        let constness =
            if self.statement[0].is_any(&["const", "constexpr"]) { "const " } else { "" };
        format!("{constness}dim3 {name}({sizes});")
    }
}

impl<'t, 'a> Site<'t, 'a> {
    /// The launch whose kernel is named at byte `offset`, if a launch is there.
    pub(crate) fn at(tokens: &'t [Token<'a>], offset: usize) -> Option<Self> {
        let function = items(tokens).into_iter().find(|item| span(item).contains(&offset))?;
        Self::within(function, function.iter().position(|token| token.start == offset)?)
    }

    /// The launch whose kernel is named by `function[name]`.
    pub(crate) fn within(function: &'t [Token<'a>], name: usize) -> Option<Self> {
        let is_run = |at: usize, text: &str| {
            function.get(at..at + 3).is_some_and(|run| run.iter().all(|t| t.is(text)))
        };
        let in_statement = |at: &usize| !function[*at].is_any(&[";", "{", "}"]);
        let open =
            (name + 1..function.len()).take_while(in_statement).find(|&at| is_run(at, "<"))?;
        let template_args = match &function[name + 1..open] {
            [] => Vec::new(),
            [less, list @ .., more] if less.is("<") && more.is(">") => split_list(list, true),
            _ => return None,
        };
        let is_end = |at: usize| is_run(at, ">") && function.get(at + 3).is_some_and(|t| t.is("("));
        let close = (open + 3..function.len()).find(|&at| is_end(at))?;
        let last = closing(function, close + 3)?;
        let mut first = name;
        while first >= 2 && function[first - 1].is("::") {
            first -= if function[first - 2].is_word() && !function[first - 2].is("else") {
                2
            } else {
                1
            };
        }
        let configuration = split_list(&function[open + 3..close], false);
        let args = split_list(&function[close + 4..last], false);
        let is_whole = (2..=4).contains(&configuration.len())
            && configuration.iter().chain(&args).all(|part| !part.is_empty());
        is_whole.then_some(Self {
            function,
            extent: first..last + 1,
            kernel: function[name].text,
            template_args,
            configuration,
            args,
        })
    }

    pub(super) fn tokens(&self) -> &'t [Token<'a>] {
        &self.function[self.extent.clone()]
    }

    /// The kernel, with its namespaces and template arguments as written.
    pub(super) fn callee(&self) -> String {
        let length =
            self.tokens().iter().take_while(|it| it.start < self.configuration[0][0].start);
        one_line(&self.tokens()[..length.count() - 3])
    }

    /// As written, or `0`.
    pub(super) fn stream(&self) -> String {
        let stream = self.configuration.get(3).map(|stream| one_line(stream));
        stream.filter(|it| !["NULL", "nullptr"].contains(&&**it)).unwrap_or_else(|| "0".into())
    }

    /// Whether the launch is a statement by itself, and not part of a larger expression.
    pub(super) fn is_statement(&self) -> bool {
        let before = &self.function[self.extent.start.saturating_sub(1)];
        let starts = before.is_any(&[";", "{", "}", ")", "else", "do", ":"])
            || before.kind == Kind::Directive;
        starts && self.function.get(self.extent.end).is_some_and(|token| token.is(";"))
    }

    pub(super) fn is_in_macro(&self) -> bool {
        self.function[0].is("define")
    }

    /// Whether `tokens` name a parameter of the macro around the launch, and so may be any expression.
    pub(super) fn has_macro_parameter(&self, tokens: &[Token<'_>]) -> bool {
        let parameters = match self.function {
            [_, name, open, rest @ ..] if self.is_in_macro() && open.start == name.end => {
                rest.split(|it| it.is(")")).next().unwrap_or_default()
            }
            _ => &[],
        };
        tokens.iter().any(|it| it.is_word() && parameters.iter().any(|own| own.is(it.text)))
    }

    /// Whether declarations can go before the launch with no braces around them.
    pub(super) fn is_in_block(&self) -> bool {
        let has_jumps = self.function.iter().any(|token| token.is_any(&["goto", "case"]));
        let depth: i32 = self.function[..self.extent.start].iter().map(depth_change).sum();
        !has_jumps && depth > 0 && self.is_unconditional()
    }

    /// Whether no `if`, loop or label stands directly before the launch.
    pub(crate) fn is_unconditional(&self) -> bool {
        let before =
            self.function[..self.extent.start].iter().rfind(|token| token.kind != Kind::Directive);
        before.is_some_and(|token| token.is_any(&[";", "{", "}"]))
    }

    /// The simple local declarations that are in scope at the launch, nearest first.
    pub(super) fn locals(&self) -> Vec<Local<'t, 'a>> {
        let (mut locals, mut depth, mut outermost) = (Vec::new(), 0, 0);
        for at in (0..self.extent.start).rev() {
            let token = &self.function[at];
            if depth == outermost
                && (token.is_any(&[";", "{", "}"]) || token.kind == Kind::Directive)
            {
                let rest = &self.function[at + 1..self.extent.start];
                let name = rest.iter().take_while(|token| is_size_type(token.text)).count();
                if let Some(end) = rest.iter().position(|token| token.is(";"))
                    && name < end
                    && rest[name].is_word()
                    && (name > 0 || self.sets_sizes_at(at + 1))
                    && split_list(&rest[..end], false).len() == 1
                {
                    let value = name + 1 + usize::from(rest[name + 1].is("="));
                    locals.push(Local {
                        name: rest[name].text,
                        statement: &rest[..=end],
                        initializer: &rest[value..end],
                    });
                }
            }
            depth -= depth_change(token);
            outermost = outermost.min(depth);
        }
        locals
    }

    /// Whether a statement of the function's outermost block starts at `at`, and assigns to a whole `dim3`.
    fn sets_sizes_at(&self, at: usize) -> bool {
        self.function.get(at + 1).is_some_and(|it| it.is("="))
            && self.function[at - 1].is_any(&[";", "{", "}"])
            && self.function[..at].iter().map(depth_change).sum::<i32>() == 1
            && self.declared_types(self.function[at].text) == ["dim3"]
    }

    /// The tokens that may see the value that `local` gets.
    fn reach_of(&self, local: &Local<'t, 'a>) -> &'t [Token<'a>] {
        if !local.is_assignment() {
            return self.function;
        }
        let start = self.function.partition_point(|it| it.start < span(local.statement).end);
        let sets_anew = |&at: &usize| {
            let mut value = self.function[at + 1..].iter().take_while(|it| !it.is(";"));
            self.function[at].is(local.name)
                && self.sets_sizes_at(at)
                && !value.any(|it| it.is(local.name))
        };
        &self.function
            [start..(start..self.function.len()).find(sets_anew).unwrap_or(self.function.len())]
    }

    /// The type in each declaration of `name` in the function, without `const`.
    pub(super) fn declared_types(&self, name: &str) -> Vec<String> {
        let mut types = Vec::new();
        for at in (1..self.function.len()).filter(|&at| self.function[at].is(name)) {
            let mut before = &self.function[..at];
            if before[at - 1].is(",") {
                // In `int a = 1, name`, the type stands before the first name.
                let start = before.iter().rposition(|it| it.is_any(&[";", "{", "}"]));
                let statement = &before[start.map_or(0, |start| start + 1)..];
                if statement.iter().map(depth_change).sum::<i32>() > 0 {
                    continue;
                }
                let words = statement.iter().take_while(|token| token.is_word()).count();
                if words < 2 {
                    continue;
                }
                before = &statement[..words - 1];
            } else if !before[at - 1].is_word() || before[at - 1].is_any(&["return", "else"]) {
                continue;
            }
            let own = before.rsplit(|token| !token.is_word()).next().unwrap_or_default();
            let own = own.iter().filter(|token| !token.is_any(&["const", "constexpr", "static"]));
            types.push(own.map(|token| token.text).collect::<Vec<_>>().join(" "));
        }
        types
    }

    /// Whether `expression` has the value where `local` is declared that it has at the launch. A change
    /// through a reference is not seen here, and the run of the patched program then shows another grid.
    pub(super) fn means_the_same_at(
        &self,
        local: &Local<'t, 'a>,
        expression: &str,
        definitions: &Definitions<'a>,
    ) -> bool {
        self.means_the_same_from(
            local.statement[local.statement.len() - 1].start,
            expression,
            definitions,
        )
    }

    /// The same from the token at byte `start` on.
    pub(super) fn means_the_same_from(
        &self,
        start: usize,
        expression: &str,
        definitions: &Definitions<'a>,
    ) -> bool {
        let (before, after) =
            self.function.split_at(self.function.partition_point(|it| it.start < start));
        let may_change = |word: &str| {
            (1..after.len()).filter(|&at| after[at].is(word)).any(|at| {
                let end =
                    if after.get(at + 1).is_some_and(|it| it.is(".")) { at + 3 } else { at + 1 };
                let is_assigned = matches!(after.get(end..), Some([sign, next, ..])
                    if sign.is_any(&["=", "<<=", ">>=", "++", "--"])
                        || sign.is_any(&["+", "-", "*", "/", "%", "&", "|", "^"]) && next.is("="));
                let before = &after[at - 1];
                let is_declared = before.is_word() && !before.is_any(&["return", "else"]);
                // `>` ends the `>>` that reads from a stream.
                is_assigned || is_declared || before.is_any(&["++", "--", "&", ">"])
            })
        };
        let is_local = |word: &str| {
            definitions.macros(word).is_empty() && self.function.iter().any(|it| it.is(word))
        };
        let code = tokens::code(expression.as_bytes());
        let is_own_size = |at: usize| at > 0 && self.declared_types(code[at - 1].text) == ["dim3"];
        let reads_memory = (0..code.len())
            .any(|at| code[at].is_any(&["[", "->"]) || code[at].is(".") && !is_own_size(at));
        let names =
            (0..code.len()).filter(|&at| code[at].is_word() && (at == 0 || !code[at - 1].is(".")));
        !reads_memory
            && names.map(|at| code[at].text).filter(|it| !is_size_type(it)).all(|word| {
                let is_in_scope = !is_local(word) || before.iter().any(|it| it.is(word));
                let hides_variables = definitions.words_behind(word).into_iter().any(may_change);
                is_in_scope && !may_change(word) && !hides_variables
            })
    }

    /// The locals that nothing uses once `dropped` parts of the launch are gone, and `new_code` is there.
    pub(super) fn dead_locals(
        &self,
        dropped: &[&[Token<'a>]],
        new_code: &str,
        definitions: &Definitions<'a>,
    ) -> Vec<Local<'t, 'a>> {
        let mut gone: Vec<Range<usize>> = dropped.iter().map(|part| span(part)).collect();
        let mut kept: Vec<&str> = tokens::words(&tokens::code(new_code.as_bytes())).collect();
        kept.extend(kept.clone().into_iter().flat_map(|word| definitions.words_behind(word)));
        let mut dead = Vec::new();
        for local in self.locals() {
            let own = span(local.statement);
            let mentions = |token: &&Token<'a>| {
                token.is(local.name)
                    || token.directive_parts().iter().any(|t| t.is(local.name))
                    || definitions.words_behind(token.text).contains(local.name)
            };
            let uses: Vec<&Token<'a>> = self
                .reach_of(&local)
                .iter()
                .filter(mentions)
                .filter(|t| !own.contains(&t.start))
                .collect();
            let are_gone =
                uses.iter().all(|token| gone.iter().any(|range| range.contains(&token.start)));
            if !uses.is_empty()
                && are_gone
                && !kept.contains(&local.name)
                && definitions.is_pure(local.initializer)
            {
                gone.push(own);
                dead.push(local);
            }
        }
        dead
    }
}
