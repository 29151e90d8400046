//! Reads statements, with their comments and their text.

use std::rc::Rc;

use warpsmith_extractor::syntax::{Expression, Span, Statement, StatementKind, VariableId};
use warpsmith_syntax::tokens::{self};

use super::Lowering;
use super::layout::{head_length, indentation};
use crate::builtin::ir::print::{head_shape, shape};
use crate::builtin::ir::stmt::Written;
use crate::builtin::ir::{Kind, Space, Stmt};

impl Lowering<'_> {
    /// The statements of a block, or a lone one whose comments start at `from`.
    pub(super) fn branch(&mut self, statement: &Statement, from: usize) -> Vec<Stmt> {
        let (span, in_scope) = (statement.span, self.scope.len());
        self.depth += 1;
        let list = match &statement.kind {
            StatementKind::Block(inner) if self.is_braced(statement) => {
                let inner: Vec<&Statement> = inner.iter().collect();
                self.list(&inner, Span { start: span.start + 1, end: span.end - 1 })
            }
            _ => self.list(&[statement], Span { start: from.min(span.start), end: span.end }),
        };
        self.depth -= 1;
        self.scope.truncate(in_scope);
        list
    }

    fn is_braced(&self, statement: &Statement) -> bool {
        statement.is_exact && self.tree.text(statement.span).starts_with('{')
    }

    fn list(&mut self, statements: &[&Statement], within: Span) -> Vec<Stmt> {
        let (mut list, mut done) = (Vec::<Stmt>::new(), within.start);
        for (span, members) in self.items(statements, within) {
            let above = self.notes(Span { start: done, end: span.start }, list.last_mut());
            let mut parts = match members[..] {
                [only] if only.is_exact && !self.is_cut(only, span) => self.statement(only, span),
                _ => vec![self.sealed(&members, span)],
            };
            self.remember(&mut parts, span);
            if let Some(first) = parts.first_mut() {
                first.above = above;
            }
            list.extend(parts);
            done = span.end;
        }
        let above = self.notes(Span { start: done, end: within.end }, list.last_mut());
        if above.iter().any(|line| !line.is_empty()) {
            let last = Stmt::new(Kind::Sealed { words: Vec::new(), inner: Vec::new() });
            list.push(Stmt { above, ..last });
        }
        list
    }

    /// Stretches of text that do not overlap, each with its statements. One macro or `#if` may hold several.
    fn items<'s>(
        &self,
        statements: &[&'s Statement],
        within: Span,
    ) -> Vec<(Span, Vec<&'s Statement>)> {
        let mut spans: Vec<(Span, Vec<&Statement>)> =
            statements.iter().map(|&it| (self.without_pragmas(it.span), vec![it])).collect();
        let own = self.conditionals.iter().filter(|it| within.contains(**it));
        spans.extend(own.map(|&span| (span, Vec::new())));
        spans.sort_by_key(|(span, _)| span.start);
        let mut items: Vec<(Span, Vec<&Statement>)> = Vec::new();
        for (span, members) in spans {
            match items.last_mut().filter(|(last, _)| last.overlaps(span)) {
                Some((last, earlier)) => {
                    last.end = last.end.max(span.end);
                    earlier.extend(members);
                }
                None => items.push((span, members)),
            }
        }
        items
    }

    /// Whether an `#if` in `span` lies in none of the statement's blocks.
    fn is_cut(&self, statement: &Statement, span: Span) -> bool {
        let blocks: Vec<&Statement> =
            statement.statements().into_iter().filter(|it| self.is_braced(it)).collect();
        let mut own = self.conditionals.iter().filter(|it| span.contains(**it));
        own.any(|&conditional| !blocks.iter().any(|block| block.span.contains(conditional)))
    }

    fn without_pragmas(&self, span: Span) -> Span {
        let text = self.tree.text(span);
        if !text.starts_with('#') {
            return span;
        }
        let code = tokens::code(text.as_bytes());
        let first = code.iter().find(|token| token.kind != tokens::Kind::Directive);
        Span { start: span.start + first.map_or(0, |token| token.start), ..span }
    }

    /// The whole lines of `gap`. What stands on its first line belongs to the statement before.
    fn notes(&self, gap: Span, before: Option<&mut Stmt>) -> Vec<String> {
        let mut lines: Vec<&str> = self.tree.text(gap).split('\n').collect();
        let opens_comment = lines[0].matches("/*").count() > lines[0].matches("*/").count();
        if lines[0].trim().is_empty() {
            lines.remove(0);
        } else if let Some(before) = before.filter(|_| !opens_comment) {
            lines.remove(0).clone_into(&mut before.beside);
        }
        if lines.last().is_some_and(|last| last.trim().is_empty()) {
            lines.pop();
        }
        lines.into_iter().map(str::to_owned).collect()
    }

    fn remember(&self, parts: &mut [Stmt], span: Span) {
        let (text, count) = (self.tree.text(span), parts.len());
        for (position, stmt) in parts.iter_mut().enumerate() {
            let has_head = matches!(
                stmt.kind,
                Kind::If { .. } | Kind::For { .. } | Kind::While { tests_last: false, .. }
            );
            stmt.line = self.tree.line_of(span.start);
            stmt.written = Some(Rc::new(Written {
                text: text.to_owned(),
                shape: shape(stmt),
                head: text[..if has_head { head_length(text) } else { 0 }].to_owned(),
                head_shape: head_shape(stmt),
                indentation: indentation(&self.tree.source, span.start).to_owned(),
                depth: self.depth,
                part: (position, count),
            }));
        }
    }

    fn sealed(&mut self, members: &[&Statement], span: Span) -> Stmt {
        let text = self.tree.text(span);
        let mut inner: Vec<Stmt> = members.iter().flat_map(|it| self.unspelled(it)).collect();
        let is_unknown = |it: &Statement| matches!(it.kind, StatementKind::Unknown(_));
        if members.iter().flat_map(|it| it.statements()).any(is_unknown)
            || self.conditionals.iter().any(|it| span.contains(*it))
        {
            inner.extend(self.words().statements(text));
        }
        Stmt::new(Kind::Sealed { words: self.words().split(text), inner })
    }

    /// What a statement does, with no regard to its text.
    fn unspelled(&mut self, statement: &Statement) -> Vec<Stmt> {
        let mut kinds = self.kinds(statement, |this, branch, _| this.unspelled(branch));
        if let StatementKind::Block(inner) = &statement.kind {
            kinds = vec![Kind::Block(inner.iter().flat_map(|it| self.unspelled(it)).collect())];
        }
        kinds.into_iter().map(Stmt::new).collect()
    }

    fn statement(&mut self, statement: &Statement, span: Span) -> Vec<Stmt> {
        let is_plain = |(id, _): &(VariableId, _)| !self.variables[id.0].specifiers.is_empty();
        let kinds = match &statement.kind {
            StatementKind::Block(_) if self.is_braced(statement) => {
                vec![Kind::Block(self.branch(statement, span.start))]
            }
            StatementKind::Declaration(declared) if !declared.iter().all(is_plain) => Vec::new(),
            _ => self.kinds(statement, Self::branch),
        };
        if kinds.is_empty() {
            return vec![self.sealed(&[statement], span)];
        }
        kinds.into_iter().map(Stmt::new).collect()
    }

    /// Nothing for a block, or for what is not understood.
    fn kinds(
        &mut self,
        statement: &Statement,
        branch: fn(&mut Self, &Statement, usize) -> Vec<Stmt>,
    ) -> Vec<Kind> {
        let span = self.without_pragmas(statement.span);
        let after_head = span.start + head_length(self.tree.text(span));
        vec![match &statement.kind {
            StatementKind::Declaration(declared) => {
                let mut kinds = Vec::new();
                for (id, value) in declared {
                    let var = self.variables[id.0].clone();
                    // A default constructor's range is the variable's name.
                    let is_written = |it: &&Expression| {
                        self.tree.text(it.span) != var.name && var.space != Space::Shared
                    };
                    let value = value.as_ref().filter(is_written).map(|it| self.expr(it));
                    self.scope.push(var.clone());
                    kinds.push(Kind::Declare(var, value));
                }
                return kinds;
            }
            StatementKind::Expression(expression) if self.is_barrier(expression) => Kind::Barrier,
            StatementKind::Expression(expression) => Kind::Eval(self.expr(expression)),
            StatementKind::If { condition, then, otherwise } => Kind::If {
                test: self.expr(condition),
                then: branch(self, then, after_head),
                otherwise: match otherwise {
                    Some(otherwise) => branch(self, otherwise, otherwise.span.start),
                    None => Vec::new(),
                },
            },
            StatementKind::For(parts) => {
                let in_scope = self.scope.len();
                let kind = Kind::For {
                    start: parts.start.iter().flat_map(|it| self.unspelled(it)).collect(),
                    test: parts.condition.as_ref().map(|it| self.expr(it)),
                    step: parts.step.as_ref().map(|it| self.expr(it)),
                    body: branch(self, &parts.body, after_head),
                };
                self.scope.truncate(in_scope);
                kind
            }
            StatementKind::While { condition, body } => {
                let tests_last = condition.span.start > body.span.start;
                Kind::While {
                    test: self.expr(condition),
                    body: branch(self, body, after_head),
                    tests_last,
                }
            }
            StatementKind::Return => {
                Kind::Return(self.definition.returned.get(&span.start).map(|it| self.expr(it)))
            }
            StatementKind::Break => Kind::Break,
            StatementKind::Continue => Kind::Continue,
            StatementKind::Block(_) | StatementKind::Unknown(_) => return Vec::new(),
        }]
    }
}
