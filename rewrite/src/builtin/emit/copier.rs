//! Copies the author's code into a new place, with some names and values replaced.
//!
//! A copier notes which variables the copies mention, so that exactly those get declared.

use std::collections::{BTreeMap, BTreeSet};

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Span, Statement, StatementKind, VariableId,
};
use warpsmith_syntax::Operation;

use super::code::outdented;
use super::types::{declaration_prefix, index_type};
use super::{Code, Draft, Edits};
use crate::builtin::Attempt;
use crate::builtin::analysis::{Condition, CountedLoop, Frame, Limit, declared_by};

#[derive(Clone)]
pub(crate) struct Copier<'a> {
    draft: &'a Draft<'a>,
    frame: Option<&'a Frame<'a>>,
    /// Variables that are not declared where the author did, but wherever a copy needs them.
    floating: BTreeSet<VariableId>,
    /// Those of them whose definitions go with them.
    defined: BTreeSet<VariableId>,
    names: BTreeMap<VariableId, String>,
    replacements: Vec<(&'a Expression, String)>,
    mentioned: BTreeSet<VariableId>,
}

impl<'a> Copier<'a> {
    /// For editing in place, where all declarations stay.
    pub(crate) fn in_place(draft: &'a Draft<'a>) -> Self {
        let (floating, defined, mentioned, names) = Default::default();
        Self { draft, frame: None, floating, defined, names, replacements: Vec::new(), mentioned }
    }

    /// For a new body, where the frame's definitions and bare declarations float.
    pub(crate) fn of_frame(draft: &'a Draft<'a>, frame: &'a Frame<'a>) -> Self {
        let analysis = draft.analysis;
        let mut floating: BTreeSet<_> =
            frame.steps.iter().flat_map(|step| declared_by(step)).collect();
        floating.retain(|&id| {
            let usage = analysis.usage(id);
            let has_dead_initializer = usage.is_defined_later() || analysis.is_only_a_counter(id);
            usage.initializer.is_none()
                || frame.defines(analysis, id)
                || (has_dead_initializer && usage.can_drop_initializer())
        });
        floating.extend(
            analysis.kernel.variable_ids().filter(|&id| analysis.usage(id).adjustment.is_some()),
        );
        let defined = floating.iter().copied().filter(|&id| frame.defines(analysis, id)).collect();
        Self { frame: Some(frame), floating, defined, ..Self::in_place(draft) }
    }

    /// A copier for an inner scope. What it does not declare, [`Self::absorb`] brings back.
    pub(crate) fn child(&self) -> Self {
        Self { mentioned: BTreeSet::new(), ..self.clone() }
    }

    pub(crate) fn absorb(&mut self, child: Self) {
        self.mentioned.extend(child.mentioned);
    }

    /// Lets a variable float together with its definition.
    pub(crate) fn float(&mut self, id: VariableId) {
        self.floating.insert(id);
        self.defined.insert(id);
    }

    /// Leaves the declaration of a variable to the caller.
    pub(crate) fn pin(&mut self, id: VariableId) {
        self.floating.remove(&id);
    }

    /// Drops the mentions so far of a variable that the caller declares around them.
    pub(crate) fn forget(&mut self, id: VariableId) {
        self.mentioned.remove(&id);
    }

    pub(crate) fn rename(&mut self, id: VariableId, name: String) {
        self.names.insert(id, name);
    }

    /// A later replacement of the same node wins.
    pub(crate) fn replace(&mut self, occurrences: &[&'a Expression], text: &str) {
        self.replacements.extend(occurrences.iter().map(|&node| (node, text.to_owned())));
    }

    pub(crate) fn variable(&mut self, id: VariableId) -> String {
        self.mentioned.insert(id);
        self.names.get(&id).unwrap_or(&self.draft.analysis.kernel[id].name).clone()
    }

    pub(crate) fn expression(&mut self, expression: &'a Expression) -> Attempt<String> {
        match (self.replacement(expression), expression.as_variable()) {
            (Some(text), _) => Ok(text),
            (None, Some(id)) if !expression.is_exact => Ok(self.variable(id)),
            _ => self.unreplaced(expression),
        }
    }

    /// The text of `expression` even if it has a replacement.
    pub(crate) fn unreplaced(&mut self, expression: &'a Expression) -> Attempt<String> {
        self.require_exact(expression)?;
        let mut edits = Edits::default();
        for operand in &expression.operands {
            self.edit(operand, &mut edits)?;
        }
        Ok(edits.apply(self.draft.analysis.kernel, expression.span))
    }

    /// `expression`, in parentheses if it needs them next to `operator`.
    pub(crate) fn operand(
        &mut self,
        expression: &'a Expression,
        operator: &str,
    ) -> Attempt<String> {
        // A comma has none, which orders before all others.
        let level = |operator| Operation::binary(operator).and_then(Operation::precedence);
        let binds_loosely = match expression.kind {
            Kind::Binary(own) => level(own) <= level(operator),
            Kind::Conditional | Kind::Assign(_) => operator != ",",
            _ => false,
        };
        let text = self.expression(expression)?;
        let has_own = expression.parenthesized == Some(expression.span);
        Ok(if binds_loosely && !has_own { format!("({text})") } else { text })
    }

    /// A pointer to `place`.
    pub(crate) fn address(&mut self, place: &'a Expression) -> Attempt<String> {
        let text = self.unreplaced(place)?;
        let (function, _) = text.split_once('(').unwrap_or_default();
        match place.parts() {
            (Kind::Dereference, [pointer])
                if text.starts_with('*') || function.trim() == "__ldg" =>
            {
                self.operand(pointer, "*")
            }
            (Kind::Index, _) => Ok(format!("&{text}")),
            _ => decline!("the address of {text} cannot be written"),
        }
    }

    /// `value < bound`
    pub(crate) fn within(&mut self, value: &str, limit: Limit<'a>) -> Attempt<String> {
        let operator = if limit.is_inclusive { "<=" } else { "<" };
        Ok(format!("{value} {operator} {}", self.operand(limit.bound, operator)?))
    }

    /// `value >= bound`
    pub(crate) fn beyond(&mut self, value: &str, limit: Limit<'a>) -> Attempt<String> {
        let operator = if limit.is_inclusive { ">" } else { ">=" };
        Ok(format!("{value} {operator} {}", self.operand(limit.bound, operator)?))
    }

    /// The test that a loop runs at least once, or with `runs` false, that it does not.
    pub(crate) fn loop_runs(&mut self, counted: &CountedLoop<'a>, runs: bool) -> Attempt<String> {
        let operator = match (runs, counted.limit.is_inclusive) {
            (true, false) => ">",
            (true, true) => ">=",
            (false, false) => "<=",
            (false, true) => "<",
        };
        let bound = self.operand(counted.limit.bound, operator)?;
        Ok(format!("{bound} {operator} {}", self.operand(counted.lower, operator)?))
    }

    /// A condition, ready to be joined with `&&` or `||`.
    pub(crate) fn condition(&mut self, condition: Condition<'a>) -> Attempt<String> {
        let is_made_up = !condition.test.is_exact;
        if let Some((left, operator, right)) =
            condition.as_comparison().filter(|_| !condition.holds || is_made_up)
        {
            return Ok(format!(
                "{} {operator} {}",
                self.operand(left, "<")?,
                self.operand(right, "<")?
            ));
        }
        if condition.holds {
            return self.operand(condition.test, "&&");
        }
        Ok(format!("!{}", self.operand(condition.test, "*")?))
    }

    /// The edits that this copier makes within `statement`.
    pub(crate) fn edits(&mut self, statement: &'a Statement) -> Attempt<Edits> {
        let mut edits = Edits::default();
        for expression in statement.statements().into_iter().flat_map(Statement::own_expressions) {
            self.edit(expression, &mut edits)?;
        }
        Ok(edits)
    }

    pub(crate) fn statements(&mut self, statements: &[&'a Statement]) -> Attempt<Code> {
        let mut code = Code::default();
        for statement in statements {
            code.append(self.statement(statement)?);
        }
        Ok(code)
    }

    /// A statement with its comments, less what it says about floating variables.
    pub(crate) fn statement(&mut self, statement: &'a Statement) -> Attempt<Code> {
        let analysis = self.draft.analysis;
        require!(
            statement.is_exact,
            "a macro writes the statement on line {}",
            analysis.line(statement)
        );
        if self
            .floating
            .iter()
            .any(|&id| self.setter(id).is_some_and(|it| std::ptr::eq(it, statement)))
            && !matches!(statement.kind, StatementKind::Declaration(_))
        {
            return Ok(Code::default());
        }
        if let StatementKind::Declaration(declared) = &statement.kind
            && declared.iter().any(|(id, _)| self.floating.contains(id))
        {
            let mut code = Code::default();
            for (id, value) in declared {
                code.append(self.declarator(statement, *id, value.as_ref())?);
            }
            return Ok(code);
        }
        require!(
            statement.statements().iter().all(|part| statement.span.contains(part.span)),
            "the loop on line {} is apart from its counter's declaration",
            analysis.line(statement)
        );
        let text = self.edits(statement)?.apply(analysis.kernel, statement.span);
        Ok(self.commented(statement, &text))
    }

    /// A loop or an `if` with its comments, and with `inside` in the place of its `body`.
    pub(crate) fn with_inside(
        &mut self,
        statement: &'a Statement,
        body: &Statement,
        inside: Code,
    ) -> Attempt<Code> {
        let (analysis, comments) = (self.draft.analysis, &self.draft.comments);
        let (kernel, start) = (analysis.kernel, statement.span.start);
        let mut parts = statement.children();
        parts.retain(|part| part.span != body.span);
        let mut closers = kernel
            .text(Span { start, end: body.span.start })
            .rmatch_indices(')')
            .map(|(at, _)| start + at + 1);
        let is_whole =
            statement.is_exact && parts.iter().all(|it| statement.span.contains(it.span));
        let Some(end) = closers.find(|&end| !comments.ends_at(end)).filter(|_| is_whole) else {
            decline!("the statement on line {} cannot be taken apart", analysis.line(statement));
        };
        let mut edits = Edits::default();
        for expression in parts.into_iter().chain([statement]).flat_map(Statement::own_expressions)
        {
            self.edit(expression, &mut edits)?;
        }
        let head = edits.apply(kernel, Span { start, end });
        let (above, last) = head.rsplit_once('\n').unwrap_or(("", &head));
        let mut code = comments.above(statement.span);
        code.append(outdented(&kernel.source, start, above)).block(last.trim_start(), inside);
        Ok(code)
    }

    /// One variable of a declaration as a statement of its own, unless it floats.
    pub(super) fn declarator(
        &mut self,
        statement: &Statement,
        id: VariableId,
        value: Option<&'a Expression>,
    ) -> Attempt<Code> {
        if self.floating.contains(&id) {
            return Ok(Code::default());
        }
        let text = self.declaration(id, value)?;
        Ok(self.commented(statement, &text))
    }

    /// `text` in the place of `statement`, with that one's comments.
    pub(crate) fn commented(&self, statement: &Statement, text: &str) -> Code {
        let (comments, source) = (&self.draft.comments, &self.draft.analysis.kernel.source);
        let mut code = comments.above(statement.span);
        let text = format!("{text}{}", comments.beside(statement.span));
        code.append(outdented(source, statement.span.start, &text));
        code
    }

    /// Declares what has been mentioned of `given`, with those values, and of the floating
    /// variables that `belongs_here` accepts.
    pub(crate) fn declare(
        &mut self,
        given: &[(VariableId, String)],
        belongs_here: impl Fn(VariableId) -> bool,
    ) -> Attempt<Code> {
        let analysis = self.draft.analysis;
        // An index's old definition is wrong in the new launch, so only `given` can declare it.
        let is_index =
            |id| self.frame.is_some_and(|it| it.indices.iter().any(|index| index.variable == id));
        let reserved: BTreeSet<_> = analysis
            .kernel
            .variable_ids()
            .filter(|&id| is_index(id))
            .chain(given.iter().map(|(id, _)| *id))
            .collect();
        let flat = self.frame.and_then(|frame| frame.flat);
        let mut done = BTreeSet::new();
        let mut backwards = Vec::new();
        // A definition mentions only earlier ones, so working backwards finds them all.
        while let Some(id) = (self.mentioned.difference(&done).copied())
            .filter(|&id| {
                self.floating.contains(&id) && !reserved.contains(&id) && belongs_here(id)
            })
            .max_by_key(|&id| (self.setter(id).map(|statement| statement.span), id))
        {
            done.insert(id);
            let text = match flat.filter(|flat| flat.variable == id) {
                Some(flat) => {
                    let (row, column) = (self.variable(flat.row), self.variable(flat.column));
                    let kernel = analysis.kernel;
                    let is_wider = kernel[id].ty.bytes() > kernel[flat.row].ty.bytes();
                    let cast = if is_wider {
                        format!("({})", index_type(kernel, id))
                    } else {
                        String::new()
                    };
                    let value =
                        format!("{cast}{row} * {} + {column}", self.operand(flat.width, "*")?);
                    self.constant(id, &value)
                }
                None => match analysis.usage(id).adjustment {
                    Some(it) => self.edits(it.statement)?.apply(analysis.kernel, it.statement.span),
                    None => self.declaration(id, self.setter(id).and(analysis.meaning(id)))?,
                },
            };
            backwards.push((id, text));
        }
        let wanted: Vec<_> = given.iter().filter(|(id, _)| self.mentioned.contains(id)).collect();
        let first: Vec<_> =
            wanted.iter().map(|(id, value)| (*id, self.constant(*id, value))).collect();
        let mut code = Code::default();
        for (id, text) in first.into_iter().chain(backwards.into_iter().rev()) {
            self.mentioned.remove(&id);
            match self.setter(id) {
                Some(statement) => code.append(self.commented(statement, &text)),
                None => code.line(text),
            };
        }
        Ok(code)
    }

    /// The statement that gives a floating variable the value that it floats with.
    fn setter(&self, id: VariableId) -> Option<&'a Statement> {
        let usage = self.draft.analysis.usage(id);
        let definition = usage.definition.filter(|_| self.defined.contains(&id));
        definition.or(usage.adjustment).map(|it| it.statement)
    }

    fn constant(&mut self, id: VariableId, value: &str) -> String {
        format!(
            "const {} {} = {value};",
            index_type(self.draft.analysis.kernel, id),
            self.variable(id)
        )
    }

    fn declaration(&mut self, id: VariableId, value: Option<&'a Expression>) -> Attempt<String> {
        let prefix = declaration_prefix(self.draft.analysis.kernel, id)?;
        let name = self.variable(id);
        Ok(match value {
            Some(value) => format!("{prefix}{name} = {};", self.operand(value, ",")?),
            None => format!("{prefix}{name};"),
        })
    }

    fn replacement(&mut self, node: &Expression) -> Option<String> {
        if let Some((_, text)) = self.replacements.iter().rfind(|(it, _)| std::ptr::eq(*it, node)) {
            return Some(text.clone());
        }
        let id = node.as_variable()?;
        self.mentioned.insert(id);
        self.names.get(&id).cloned()
    }

    fn edit(&mut self, node: &'a Expression, edits: &mut Edits) -> Attempt<()> {
        match self.replacement(node) {
            Some(text) => {
                self.require_exact(node)?;
                // A replacement never needs the parentheses that an operation did.
                let parentheses =
                    node.parenthesized.filter(|_| matches!(node.kind, Kind::Binary(_)));
                edits.replace(parentheses.unwrap_or(node.span), text);
                Ok(())
            }
            None => node.operands.iter().try_for_each(|operand| self.edit(operand, edits)),
        }
    }

    fn require_exact(&self, node: &Expression) -> Attempt<()> {
        let kernel = self.draft.analysis.kernel;
        require!(
            node.is_exact,
            "the code to change on line {} is inside a macro",
            kernel.line_of(node.span.start)
        );
        Ok(())
    }
}
