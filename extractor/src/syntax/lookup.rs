//! The values of the constants that a kernel uses but does not define.

use std::collections::HashMap;

use serde_json::Value;
use warpsmith_syntax::Operation;

use super::dump::{self, Node};
use crate::Request;

/// Each look-up runs clang.
const MAX_LOOKUPS: usize = 12;
const PROBE: &str = "warpsmith_probe";

pub(super) struct Lookup<'a> {
    request: &'a Request,
    declarations: HashMap<String, Vec<Value>>,
    /// The names being looked up, which ends recursion.
    open: Vec<String>,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        Self { request, declarations: HashMap::new(), open: Vec::new() }
    }

    /// The value of an integer constant, if all constants of that name agree on one.
    pub(super) fn constant(&mut self, name: &str) -> Option<i64> {
        self.visit(name, |this, declarations| {
            let constants = declarations.iter().filter(|declaration| match declaration.kind() {
                "VarDecl" => declaration["type"].string("qualType").starts_with("const "),
                kind => kind == "EnumConstantDecl",
            });
            let mut values = constants.map(|constant| this.evaluate(constant.child(0)));
            let first = values.next()??;
            values.all(|value| value == Some(first)).then_some(first)
        })
    }

    fn visit<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&mut Self, &[Value]) -> Option<T>,
    ) -> Option<T> {
        if name.is_empty() || name == PROBE || self.open.iter().any(|open| open == name) {
            return None;
        }
        if !self.declarations.contains_key(name) && self.declarations.len() < MAX_LOOKUPS {
            // clang filters by substring, and a short name would match half the standard library.
            let rename = format!("-D{name}={PROBE}");
            let mut found = dump::declarations(self.request, PROBE, &[&rename]).unwrap_or_default();
            found.retain(|declaration| declaration.string("name") == PROBE);
            self.declarations.insert(name.to_owned(), found);
        }
        let declarations = self.declarations.get(name)?.clone();
        self.open.push(name.to_owned());
        let result = read(self, &declarations);
        self.open.pop();
        result
    }

    fn evaluate(&mut self, node: &Value) -> Option<i64> {
        match node.kind() {
            "IntegerLiteral" | "ConstantExpr" => node.string("value").parse().ok(),
            "ImplicitCastExpr" | "ParenExpr" | "InitListExpr" => self.evaluate(node.child(0)),
            "DeclRefExpr" => self.constant(node["referencedDecl"].string("name")),
            "BinaryOperator" => {
                let (left, right) = (self.evaluate(node.child(0))?, self.evaluate(node.child(1))?);
                Operation::binary(node.string("opcode"))?.of_integers(left, right)
            }
            _ => None,
        }
    }
}
