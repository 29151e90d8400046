//! Lowers statements.

use serde_json::Value;

use super::declarations::Lowering;
use super::dump::{Extent, Node};
use super::{Expression, ForLoop, Span, Statement, StatementKind, Storage, text};

impl Lowering<'_> {
    pub(super) fn statement(&mut self, node: &Value) -> Statement {
        let extent = Extent::of(&self.source, node);
        let mut span = extent.span();
        if node.kind() == "AttributedStmt" {
            let inner = self.statement(node.children().last().unwrap_or(&Value::Null));
            let is_exact = inner.is_exact && !extent.first.is_from_macro;
            return Statement { span: Span { start: span.start, ..inner.span }, is_exact, ..inner };
        }
        let mut statement = Statement { kind: self.kind(node, span), span, is_exact: true };
        let is_compound = ["CompoundStmt", "IfStmt", "ForStmt", "WhileStmt"].contains(&node.kind());
        if is_compound {
            span.end = statement.children().iter().fold(span.end, |end, it| end.max(it.span.end));
            statement.is_exact = !extent.first.is_from_macro;
        } else if ["DeclStmt", "NullStmt"].contains(&node.kind()) {
            statement.is_exact = !extent.last.is_from_macro;
        } else {
            let end = text::after(&self.source.text, span.end, ";");
            span.end = end.unwrap_or(span.end);
            statement.is_exact = end.is_some();
        }
        statement.span = span;
        statement
    }

    fn kind(&mut self, node: &Value, span: Span) -> StatementKind {
        let has_extras = ["hasInit", "hasVar", "isConstexpr"].iter().any(|flag| node[flag] == true);
        match node.kind() {
            "CompoundStmt" => self.block(node),
            "NullStmt" => StatementKind::Block(Vec::new()),
            "DeclStmt" if node.children().iter().all(|child| child.kind() == "VarDecl") => {
                self.declaration(node, span)
            }
            "IfStmt" if !has_extras => StatementKind::If {
                condition: self.whole_expression(node.child(0), span),
                then: Box::new(self.statement(node.child(1))),
                otherwise: node.children().get(2).map(|child| Box::new(self.statement(child))),
            },
            "ForStmt" if node.child(1).kind().is_empty() => {
                let present =
                    |position| Some(node.child(position)).filter(|it| !it.kind().is_empty());
                StatementKind::For(Box::new(ForLoop {
                    start: present(0).map(|start| self.statement(start)),
                    condition: present(2).map(|condition| self.whole_expression(condition, span)),
                    step: present(3).map(|step| self.whole_expression(step, span)),
                    body: self.statement(node.child(4)),
                }))
            }
            kind @ ("WhileStmt" | "DoStmt") if !has_extras => {
                let body_position = usize::from(kind == "WhileStmt");
                StatementKind::While {
                    body: Box::new(self.statement(node.child(body_position))),
                    condition: self.whole_expression(node.child(1 - body_position), span),
                }
            }
            "ReturnStmt" => {
                if let Some(value) = node.children().first() {
                    let value = self.whole_expression(value, span);
                    self.returned.insert(span.start, value);
                }
                StatementKind::Return
            }
            "BreakStmt" => StatementKind::Break,
            "ContinueStmt" => StatementKind::Continue,
            _ if node.get("valueCategory").is_some() => {
                StatementKind::Expression(self.expression(node, true))
            }
            kind => StatementKind::Unknown(kind.to_owned()),
        }
    }

    fn block(&mut self, node: &Value) -> StatementKind {
        let mut statements: Vec<Statement> = Vec::new();
        for child in node.children() {
            let mut next = self.statement(child);
            // One macro holds several statements.
            if let Some(last) = statements.last_mut().filter(|last| last.span.overlaps(next.span)) {
                for statement in [last, &mut next] {
                    statement.is_exact = false;
                    if let StatementKind::Expression(expression) = &mut statement.kind {
                        expression.is_exact = false;
                    }
                }
            }
            statements.push(next);
        }
        StatementKind::Block(statements)
    }

    fn declaration(&mut self, node: &Value, span: Span) -> StatementKind {
        let mut declared = Vec::new();
        let mut previous = None;
        for variable in node.children() {
            let is_local = matches!(variable.string("storageClass"), "" | "register")
                && variable.child_of_kind("CUDASharedAttr").is_none();
            let storage = if is_local { Storage::Local } else { Storage::Memory };
            let id = self.declare(variable, storage, previous);
            previous = Some((id, Extent::of(&self.source, variable).span().end));
            let value = variable.child(0);
            let is_default = value.kind() == "CXXConstructExpr"
                && value.children().is_empty()
                && value.ty().bytes().is_some();
            let has_value = variable.get("init").is_some() && !is_default;
            declared.push((id, has_value.then(|| self.whole_expression(value, span))));
        }
        StatementKind::Declaration(declared)
    }

    /// A condition, step or initializer of the statement at `statement`.
    fn whole_expression(&mut self, node: &Value, statement: Span) -> Expression {
        let span = Extent::of(&self.source, node).span();
        self.expression(node, span.start > statement.start)
    }
}
