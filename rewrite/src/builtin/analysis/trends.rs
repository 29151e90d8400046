//! How a condition changes as an index grows.

use warpsmith_extractor::syntax::{Expression, TypeKind, VariableId};

use super::{Analysis, Condition, is_zero};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trend {
    Indifferent,
    /// It holds up to some value.
    Ends,
    /// It holds from some value on.
    Begins,
    Irregular,
}

impl<'a> Analysis<'a> {
    pub(crate) fn trend(&self, condition: Condition<'a>, index: VariableId) -> Trend {
        if !self.depends_on(condition.test, index) {
            return Trend::Indifferent;
        }
        let Some((left, operator, right)) = condition.as_comparison() else {
            return Trend::Irregular;
        };
        if operator == "!=" && self.is_alias(left, index) && is_zero(right) {
            return Trend::Begins;
        }
        // Unsigned arithmetic wraps around, and so can turn back.
        let is_steady = |side: &'a Expression| {
            let is_unsigned = |node: &&Expression| {
                matches!(node.ty.kind, TypeKind::Integer { is_signed: false, .. })
            };
            self.is_alias(side, index)
                || !self.depends_on(side, index)
                || ![left, right]
                    .iter()
                    .flat_map(|it| self.expand(it, &[index]))
                    .any(|it| is_unsigned(&it))
        };
        let [a, b] = [left, right].map(|side| self.polynomial(side, &[index]));
        let stride = a.plus(-1, &b).stride(index).filter(|_| is_steady(left) && is_steady(right));
        match (operator, stride.map(i64::signum)) {
            ("<" | "<=", Some(1)) | (">" | ">=", Some(-1)) => Trend::Ends,
            (">" | ">=", Some(1)) | ("<" | "<=", Some(-1)) => Trend::Begins,
            _ => Trend::Irregular,
        }
    }

    /// The names for `index` in `value`, if replacing them gives `value` at another index.
    pub(crate) fn mentions_of(
        &self,
        value: &'a Expression,
        index: VariableId,
    ) -> Option<Vec<&'a Expression>> {
        let mut mentions = value.nodes();
        mentions.retain(|node| node.as_variable().is_some() && self.depends_on(node, index));
        mentions.iter().all(|it| it.is_exact && self.is_alias(it, index)).then_some(mentions)
    }
}
