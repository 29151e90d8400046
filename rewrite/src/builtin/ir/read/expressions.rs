//! Reads expressions, and works out which of their parts have text of their own.

use warpsmith_extractor::syntax::{Expression, ExpressionKind, Span, text::identifiers};

use super::Lowering;
use crate::builtin::ir::expr::Spelling;
use crate::builtin::ir::{Effects, Expr, Kind, Op, Space, Stmt, Var};

impl Lowering<'_> {
    /// `__syncthreads()`, or with cooperative groups `block.sync()` or `sync(block)`.
    pub(super) fn is_barrier(&self, node: &Expression) -> bool {
        let is_block =
            |name: &str| self.scope.iter().any(|it| it.name == name && it.is_thread_block());
        match Vec::from_iter(identifiers(self.tree.text(node.span)))[..] {
            [block, "sync"] | [.., "sync", block] if is_block(block) => true,
            _ => matches!(&node.kind, ExpressionKind::Call { name, .. } if name == "__syncthreads"),
        }
    }

    pub(super) fn expr(&self, node: &Expression) -> Expr {
        let text = self.tree.text(node.span);
        let op = match &node.kind {
            ExpressionKind::Integer { value, .. } => Op::Int(*value),
            ExpressionKind::Literal { is_zero } => {
                Op::Literal { text: text.into(), is_zero: *is_zero }
            }
            ExpressionKind::Variable(id) => Op::Var(self.variables[id.0].clone()),
            ExpressionKind::Builtin(builtin, axis) => Op::Builtin(*builtin, *axis),
            ExpressionKind::Unary(operator) => Op::Unary(operator),
            ExpressionKind::Binary(operator) => Op::Binary(operator),
            ExpressionKind::Assign(operator) => Op::Assign(*operator),
            ExpressionKind::Increment(by) => {
                Op::Increment { by: *by, is_postfix: !text.starts_with(['+', '-']) }
            }
            ExpressionKind::Conditional => Op::Conditional,
            ExpressionKind::Index => Op::Index,
            ExpressionKind::Dereference => Op::Deref,
            ExpressionKind::AddressOf => Op::AddressOf,
            ExpressionKind::Member(field) => Op::Member(field.clone()),
            ExpressionKind::Cast => Op::Cast(node.ty.name.clone()),
            ExpressionKind::Call { name, is_pure: true } => {
                Op::Call(name.clone(), Effects::empty())
            }
            ExpressionKind::Call { name, .. } => {
                Op::Call(name.clone(), self.reader.callees.effects(name).unwrap_or(Effects::all()))
            }
            ExpressionKind::Unknown(_) => {
                return Expr { ty: node.ty.clone(), ..self.words().opaque(text) };
            }
        };
        let args: Vec<Expr> = node.operands.iter().map(|it| self.expr(it)).collect();
        if let Some(index) = self.index_formula(node, &args) {
            let spelling = Spelling::Sealed { words: self.words().split(text), is_enclosed: true };
            return Expr { spelling, ..index.cast(&node.ty.name, &node.ty) };
        }
        let is_enclosed = node.parenthesized == Some(node.span);
        let sealed = || Spelling::Sealed { words: self.words().split(text), is_enclosed };
        let spelling = match self.texts_between(node) {
            // `sizeof(x)` names a variable that is no operand.
            Some(_) if matches!(op, Op::Literal { .. }) && text.starts_with("sizeof") => sealed(),
            Some(texts) => Spelling::Written(texts.into()),
            None if node.is_exact => sealed(),
            None => Spelling::Generated,
        };
        let ty = match &op {
            Op::Var(var) if var.ty.is_array() => var.ty.clone(),
            _ => node.ty.clone(),
        };
        Expr { op, args, ty, spelling }
    }

    /// What a call such as `flat(x, y, width)` computes, if the function only adds and multiplies integers.
    /// It is then read like a macro: printed as the call, and studied as the formula.
    fn index_formula(&self, call: &Expression, args: &[Expr]) -> Option<Expr> {
        let ExpressionKind::Call { name, is_pure: true } = &call.kind else { return None };
        let is_plain = |node: &&Expr| {
            !matches!(node.op, Op::Assign(_) | Op::Increment { .. } | Op::Call(..) | Op::Opaque(_))
        };
        let may_be_one = call.is_exact
            && call.ty.is_index()
            && !name.starts_with("__")
            && !["min", "max", "abs"].contains(&name.as_str())
            && args.iter().all(|arg| arg.ty.is_integer() && arg.nodes().iter().all(is_plain));
        let helper = may_be_one.then(|| self.reader.helper(name))??;
        let [Stmt { kind: Kind::Return(Some(formula)), .. }] = &helper.body[..] else {
            return None;
        };
        let is_term = |node: &&Expr| match &node.op {
            Op::Var(var) => helper.parameters.contains(var) || var.space == Space::Constant,
            op => matches!(op, Op::Int(_) | Op::Cast(_) | Op::Binary("+" | "-" | "*")),
        };
        let is_used =
            |parameter: &Var| parameter.ty.is_index() && formula.vars().any(|it| it == parameter);
        let is_formula = formula.nodes().iter().all(is_term)
            && helper.parameters.len() == args.len()
            && helper.parameters.iter().all(is_used);
        let passed = |formula: Expr, (parameter, arg): (&Var, &Expr)| {
            formula.with(parameter, &arg.clone().cast(&parameter.ty.name, &parameter.ty))
        };
        is_formula.then(|| helper.parameters.iter().zip(args).fold(formula.clone(), passed))
    }

    /// `None` if a macro writes some of the operands.
    fn texts_between(&self, node: &Expression) -> Option<Vec<String>> {
        if is_implied(node) {
            return Some(vec![String::new(); 2]);
        }
        let (mut texts, mut done) = (Vec::new(), node.span.start);
        for operand in &node.operands {
            let spelled = if is_implied(operand) { &operand.operands[0] } else { operand };
            if !spelled.is_exact || operand.span.start < done || operand.span.end > node.span.end {
                return None;
            }
            texts.push(self.tree.text(Span { start: done, end: operand.span.start }).to_owned());
            done = operand.span.end;
        }
        texts.push(self.tree.text(Span { start: done, end: node.span.end }).to_owned());
        let first = identifiers(&texts[0]).next().filter(|word| texts[0].starts_with(word));
        let is_macro = first.is_some_and(|word| self.reader.preprocessed.macros.contains_key(word));
        (node.is_exact && (node.operands.is_empty() || !is_macro)).then_some(texts)
    }
}

/// The dereference in `->`, or passing by reference.
fn is_implied(node: &Expression) -> bool {
    node.ty.name.is_empty() && matches!(&node.operands[..], [only] if only.span == node.span)
}
