//! Lowers expressions, and works out which of them have text of their own.

use serde_json::Value;

use super::declarations::Lowering;
use super::dump::{Extent, Node};
use super::{Builtin, Expression, ExpressionKind as Kind, Span, TypeKind, text};
use crate::Effects;

const BINARY: [&str; 19] = [
    "+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=", "&&",
    "||", ",",
];
const UNARY: [&str; 4] = ["-", "+", "!", "~"];

const NUMERIC_LIMITS: [&str; 5] = ["min", "max", "lowest", "infinity", "epsilon"];

impl Lowering<'_> {
    /// `stands_alone` says that no code around `node` comes from a macro that `node` starts or ends
    /// in.
    pub(super) fn expression(&mut self, node: &Value, stands_alone: bool) -> Expression {
        let extent = Extent::of(&self.source, node);
        let span = extent.span();
        if let Some(inner) = implicit_operand(node) {
            let is_same_text = Extent::of(&self.source, inner).span() == span;
            return self.expression(inner, stands_alone || !is_same_text);
        }
        if node.kind() == "ParenExpr" {
            let is_written = !extent.touches_macro();
            let mut inner = self.expression(node.child(0), stands_alone || is_written);
            if stands_alone || is_written {
                inner.parenthesized = Some(span);
            }
            return inner;
        }

        let (kind, operands) = self.classify(node);
        let mut operands = self.operands(&kind, &operands, span);
        if node["isArrow"] == true {
            operands = operands.into_iter().map(|it| implied(Kind::Dereference, it)).collect();
        }
        let is_exact = stands_alone || !extent.touches_macro();
        let mut expression =
            Expression { kind, operands, ty: node.ty(), span, parenthesized: None, is_exact };
        if !is_exact && let Some(span) = self.within_argument(&expression, extent) {
            expression.span = span;
            expression.is_exact = true;
        }
        expression
    }

    fn operands(&mut self, kind: &Kind, nodes: &[&Value], parent: Span) -> Vec<Expression> {
        let spans: Vec<Span> =
            nodes.iter().map(|node| Extent::of(&self.source, node).span()).collect();
        // `HALF x`, where the macro holds the operator, leaves nothing between the operands.
        let has_operator = match (kind, &spans[..]) {
            (Kind::Binary(_) | Kind::Assign(_) | Kind::Index, [left, right]) => {
                text::skip_blank(&self.source.text, left.end) < right.start
            }
            _ => true,
        };
        let may_write = match kind {
            Kind::Call { name, is_pure: false } => {
                self.callees.effects(name).is_none_or(|it| it.contains(Effects::WRITES_ARGUMENTS))
            }
            _ => false,
        };
        let lower = |(position, node): (usize, &&Value)| {
            let span = spans[position];
            let shares_text = spans.iter().filter(|other| other.overlaps(span)).count() > 1;
            let operand = self.expression(node, has_operator && span != parent && !shares_text);
            let is_const = node["type"].string("qualType").starts_with("const ");
            let by_reference = may_write && node["valueCategory"] == "lvalue" && !is_const;
            if by_reference { implied(Kind::AddressOf, operand) } else { operand }
        };
        nodes.iter().enumerate().map(lower).collect()
    }

    /// The text of a name or an element that is written whole in one argument of a macro.
    fn within_argument(&self, expression: &Expression, extent: Extent) -> Option<Span> {
        let (first, last) = (extent.first.in_arguments?, extent.last.in_arguments?);
        let span = Span { start: first.start, end: last.end };
        let source = &self.source.text;
        let is_whole = match expression.parts() {
            (Kind::Variable(id), _) => self.source.slice(span) == self.name_of(*id),
            (Kind::Builtin(builtin, _), _) => {
                self.source.slice(span).len() == builtin.name().len() + ".x".len()
            }
            (Kind::Index, [base, _]) => {
                let inside = text::after(source, base.span.end, "[")?;
                base.is_exact && text::after_closing(source, inside - 1)? == span.end
            }
            (Kind::Member(_), [base]) => {
                base.is_exact && text::after(source, base.span.end, ".")? == last.start
            }
            _ => false,
        };
        is_whole.then_some(span)
    }

    fn classify<'v>(&mut self, node: &'v Value) -> (Kind, Vec<&'v Value>) {
        let children: Vec<&Value> = node.children().iter().collect();
        let unknown = || (Kind::Unknown(node.kind().to_owned()), Vec::new());
        let leaf = |kind| (kind, Vec::new());
        let is_value = node.ty().bytes().is_some();
        match node.kind() {
            "IntegerLiteral" => {
                let macro_site = node["range"]["begin"]["spellingLoc"]["offset"].as_u64();
                let is_argument = Extent::of(&self.source, node).first.in_arguments.is_some();
                let macro_site = macro_site.filter(|_| !is_argument).map(|site| site as usize);
                leaf(match node.string("value").parse() {
                    Ok(value) => Kind::Integer { value, macro_site },
                    Err(_) => Kind::Literal { is_zero: false },
                })
            }
            "FloatingLiteral" => {
                let is_written = !Extent::of(&self.source, node).touches_macro();
                leaf(Kind::Literal { is_zero: is_written && node["value"] == "0" })
            }
            "CXXBoolLiteralExpr"
            | "CharacterLiteral"
            | "StringLiteral"
            | "CXXNullPtrLiteralExpr"
            | "GNUNullExpr"
            | "ConstantExpr"
            | "UnaryExprOrTypeTraitExpr" => leaf(Kind::Literal { is_zero: false }),
            "CXXScalarValueInitExpr" | "InitListExpr" | "CXXTemporaryObjectExpr"
                if is_value && children.is_empty() =>
            {
                leaf(Kind::Literal { is_zero: true })
            }
            "InitListExpr" | "CXXTemporaryObjectExpr" if is_value => {
                (Kind::Call { name: node.ty().name, is_pure: true }, children)
            }
            "InitListExpr" => {
                // A list that is shorter than its array comes after a filler, under another key.
                let filled = node["array_filler"].as_array().into_iter().flatten().skip(1);
                let name = node.ty().name;
                (Kind::Call { name, is_pure: true }, filled.chain(children).collect())
            }
            "ImplicitValueInitExpr" => leaf(Kind::Literal { is_zero: true }),
            "DeclRefExpr" => match node["referencedDecl"].kind() {
                "VarDecl" | "ParmVarDecl" | "EnumConstantDecl" => {
                    leaf(Kind::Variable(self.resolve(node)))
                }
                _ => unknown(),
            },
            "SubstNonTypeTemplateParmExpr" => {
                leaf(Kind::Variable(self.template_argument(node.child(0), node.child(1))))
            }
            "PseudoObjectExpr" => builtin(node).map_or_else(unknown, leaf),
            "UnaryOperator" | "BinaryOperator" | "CompoundAssignOperator" => {
                let kind = operator(node.string("opcode"), children.len());
                kind.map_or_else(unknown, |kind| (kind, children))
            }
            "ConditionalOperator" => (Kind::Conditional, children),
            "ArraySubscriptExpr" if !node.child(0).ty().is_integer() => (Kind::Index, children),
            "MemberExpr" => (Kind::Member(node.string("name").to_owned()), children),
            "CStyleCastExpr"
            | "CXXStaticCastExpr"
            | "CXXFunctionalCastExpr"
            | "CXXReinterpretCastExpr"
            | "CXXConstCastExpr"
                if node["valueCategory"] == "prvalue" =>
            {
                (Kind::Cast, children)
            }
            "CallExpr" | "CXXOperatorCallExpr" => self.call(node).unwrap_or_else(unknown),
            "CXXMemberCallExpr" if node.child(0).kind() == "MemberExpr" => {
                let method = node.child(0);
                let operands = [method.child(0)].into_iter().chain(&node.children()[1..]);
                self.named_call(method.string("name"), operands)
            }
            "CXXConstructExpr" | "CXXTemporaryObjectExpr" => {
                let ty = node.ty().name;
                let class = ty.split('<').next().and_then(|it| it.rsplit("::").next());
                let class = class.unwrap_or_default();
                // The compiler writes no code for a constructor that has nothing to do.
                if children.is_empty() && self.callees.effects(class).is_none() {
                    return leaf(Kind::Literal { is_zero: false });
                }
                self.named_call(class, children)
            }
            _ => unknown(),
        }
    }

    fn call<'v>(&mut self, node: &'v Value) -> Option<(Kind, Vec<&'v Value>)> {
        let (callee, arguments) = node.children().split_first()?;
        let function = &callee.child(0)["referencedDecl"];
        let name = function.string("name");
        if node.kind() == "CXXOperatorCallExpr" {
            // The toolkit's value types behave like numbers, and structs are copied like them.
            let on_values = arguments.iter().all(|argument| argument.ty().bytes().is_some());
            let is_copy = name == "operator=" && arguments[0].ty() == arguments.last()?.ty();
            let symbol = name.strip_prefix("operator").filter(|_| on_values || is_copy);
            if let Some(kind) = symbol.and_then(|symbol| operator(symbol, arguments.len())) {
                return Some((kind, arguments.iter().collect()));
            }
        } else if function.kind() == "CXXMethodDecl"
            && arguments.is_empty()
            && NUMERIC_LIMITS.contains(&name)
        {
            return Some((Kind::Literal { is_zero: false }, Vec::new()));
        } else if name == "__ldg" {
            return Some((Kind::Dereference, arguments.iter().collect()));
        }
        let is_named = ["FunctionDecl", "CXXMethodDecl"].contains(&function.kind());
        is_named.then(|| self.named_call(name, arguments))
    }

    fn named_call<'v>(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = &'v Value>,
    ) -> (Kind, Vec<&'v Value>) {
        let written = arguments.into_iter().filter(|it| it.kind() != "CXXDefaultArgExpr");
        let is_pure = self.callees.effects(name).is_some_and(|effects| effects.is_empty());
        (Kind::Call { name: name.to_owned(), is_pure }, written.collect())
    }
}

/// What is inside a node that the compiler put in.
fn implicit_operand(node: &Value) -> Option<&Value> {
    let is_toolkit = |node: &Value| matches!(node.ty().kind, TypeKind::Toolkit { .. });
    match (node.kind(), node.children()) {
        // The call of a `consteval` function leaves only its value.
        ("ConstantExpr", [inner]) if inner.kind() == "CallExpr" => None,
        (
            "ImplicitCastExpr"
            | "ExprWithCleanups"
            | "MaterializeTemporaryExpr"
            | "CXXBindTemporaryExpr"
            | "ConstantExpr",
            [inner],
        ) => Some(inner),
        ("InitListExpr", [inner]) if node.ty().is_number() => Some(inner),
        ("CXXConstructExpr", [inner]) if is_toolkit(node) || inner.ty() == node.ty() => Some(inner),
        ("CXXMemberCallExpr", [method]) if method.string("name").starts_with("operator ") => {
            Some(method.child(0)).filter(|object| is_toolkit(object))
        }
        _ => None,
    }
}

/// An operation on `operand` that has no text of its own.
fn implied(kind: Kind, operand: Expression) -> Expression {
    let ty = super::Type { name: String::new(), kind: TypeKind::Other, ..operand.ty };
    let span = operand.span;
    Expression { kind, operands: vec![operand], ty, span, parenthesized: None, is_exact: false }
}

fn operator(symbol: &str, operands: usize) -> Option<Kind> {
    let known =
        |table: &[&'static str], symbol: &str| table.iter().copied().find(|it| *it == symbol);
    match (symbol, operands) {
        ("++", 1) => Some(Kind::Increment(1)),
        ("--", 1) => Some(Kind::Increment(-1)),
        ("*", 1) => Some(Kind::Dereference),
        ("&", 1) => Some(Kind::AddressOf),
        (_, 1) => known(&UNARY, symbol).map(Kind::Unary),
        ("=", 2) => Some(Kind::Assign(None)),
        (_, 2) => known(&BINARY, symbol)
            .map(Kind::Binary)
            .or_else(|| Some(Kind::Assign(Some(known(&BINARY, symbol.strip_suffix('=')?)?)))),
        _ => None,
    }
}

/// clang reads `threadIdx.x` through a property, whose getter is `__fetch_builtin_x`.
fn builtin(node: &Value) -> Option<Kind> {
    let getter = node.children().last()?.child(0).child(0);
    let axis = getter.string("name").strip_prefix("__fetch_builtin_")?;
    let object = getter.child(0).ty().name;
    let builtin = Builtin::ALL.into_iter().find(|builtin| object.contains(builtin.name()))?;
    Some(Kind::Builtin(builtin, "xyz".find(axis)?))
}
