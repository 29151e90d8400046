//! A guard that compares two indices, and so keeps one side of a diagonal.

use warpsmith_extractor::syntax::{ExpressionKind as Kind, VariableId};

use super::{Analysis, Condition, Polynomial};

/// The threads with `larger >= smaller + gap`.
#[derive(Clone, Copy)]
pub(crate) struct Triangle<'a> {
    pub condition: Condition<'a>,
    pub smaller: VariableId,
    pub larger: VariableId,
    pub gap: i64,
}

impl<'a> Triangle<'a> {
    /// The first of `conditions` that compares the two indices.
    pub(crate) fn find(
        analysis: &Analysis<'a>,
        conditions: &[Condition<'a>],
        [a, b]: [VariableId; 2],
    ) -> Option<Self> {
        let read = |it| Self::read(analysis, it, a, b).or_else(|| Self::read(analysis, it, b, a));
        conditions.iter().copied().find_map(read)
    }

    pub(crate) fn is(&self, condition: &Condition<'a>) -> bool {
        std::ptr::eq(self.condition.test, condition.test)
    }

    fn read(
        analysis: &Analysis<'a>,
        condition: Condition<'a>,
        smaller: VariableId,
        larger: VariableId,
    ) -> Option<Self> {
        let (low, operator, high) = match condition.as_comparison()? {
            (left, operator @ ("<" | "<="), right) => (left, operator, right),
            (left, operator @ (">" | ">="), right) => (right, operator, left),
            _ => return None,
        };
        let beyond = |value, index| {
            analysis.polynomial(value, &[index]).distance_from(&Polynomial::variable(index))
        };
        let gap = beyond(low, smaller)?
            .checked_sub(beyond(high, larger)?)?
            .checked_add((operator.len() == 1).into())?;
        // An unsigned difference could wrap around.
        let nodes = analysis.expand(condition.test, &[smaller, larger]);
        let subtracts = nodes.iter().any(|node| node.kind == Kind::Binary("-"));
        (gap >= 0 && !subtracts).then_some(Self { condition, smaller, larger, gap })
    }
}
