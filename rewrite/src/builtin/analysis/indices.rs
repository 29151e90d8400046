//! The variables that say which piece of the work a thread does.

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::{
    Builtin, Expression, ExpressionKind as Kind, Storage, TypeKind, VariableId,
};

use super::loops::Limit;
use super::{Analysis, Condition};
use crate::builtin::Attempt;
use crate::program::HostGrids;

#[derive(Clone, Copy)]
pub(crate) struct Index<'a> {
    pub variable: VariableId,
    /// 0 for `x`.
    pub axis: usize,
    pub form: Form<'a>,
    /// What the kernel's guard holds it below.
    pub limit: Option<Limit<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    /// `blockIdx.x * blockDim.x + threadIdx.x`, perhaps with a constant in place of `blockDim.x`.
    Global { width: Option<&'a Expression> },
    /// `threadIdx.x`
    Thread,
    /// `blockIdx.x`
    Block,
    /// `blockIdx.y * width + threadIdx.x / width`, in a square block that is launched as a line.
    /// The other index has `%` in place of `/`.
    Folded { width: &'a Expression, is_quotient: bool },
    /// The quotient or remainder of a global index.
    Part,
}

impl Index<'_> {
    /// Whether the index takes in `threadIdx` or `blockIdx` along `axis`.
    pub(super) fn uses(&self, builtin: Builtin, axis: usize) -> bool {
        match (self.form, builtin) {
            (Form::Thread, Builtin::BlockIdx) | (Form::Block, Builtin::ThreadIdx) => false,
            (Form::Folded { .. }, Builtin::ThreadIdx) => axis == 0,
            _ => axis == self.axis,
        }
    }
}

impl<'a> Analysis<'a> {
    /// The indices behind `uses`, and whether those also read `blockIdx.z` directly.
    pub(super) fn indices(&self, mut uses: Vec<&'a Expression>) -> Attempt<(Vec<Index<'a>>, bool)> {
        let mut sources = uses.iter().flat_map(|node| self.expand(node, &[]));
        require!(
            !sources.any(|node| matches!(node.kind, Kind::Builtin(Builtin::GridDim, _))),
            "the kernel depends on the size of its grid, as a grid-stride loop does"
        );
        let mut indices: Vec<Index<'a>> = Vec::new();
        let mut reads_block_z = false;
        let mut seen = BTreeSet::new();
        while let Some(node) = uses.pop() {
            match node.kind {
                Kind::Builtin(Builtin::BlockIdx, 2) => reads_block_z = true,
                Kind::Builtin(builtin, axis) => decline!(
                    "line {} uses {}.{} other than to find the thread's element",
                    self.kernel.line_of(node.span.start),
                    builtin.name(),
                    ["x", "y", "z"][axis]
                ),
                Kind::Variable(id) if seen.insert(id) => match self.as_index(id) {
                    Some(index) => indices.push(index),
                    None => uses.extend(self.meaning(id).into_iter().flat_map(Expression::nodes)),
                },
                _ => {}
            }
        }
        indices.sort_by_key(|index| index.variable);
        let folds = |wanted: bool| -> Vec<String> {
            let width = |index: &Index<'a>| match index.form {
                Form::Folded { width, is_quotient } if is_quotient == wanted => {
                    Some(self.key(width))
                }
                _ => None,
            };
            indices.iter().filter_map(width).collect()
        };
        require!(folds(true) == folds(false), "the kernel uses only a part of threadIdx.x");
        for builtin in [Builtin::ThreadIdx, Builtin::BlockIdx] {
            for axis in 0..3 {
                let users = indices.iter().filter(|index| index.uses(builtin, axis)).count();
                let ways = match (builtin, axis) {
                    (Builtin::ThreadIdx, 0) => users - folds(false).len(),
                    (Builtin::BlockIdx, 2) => users + usize::from(reads_block_z),
                    _ => users,
                };
                require!(ways <= 1, "the kernel uses {} in more than one way", builtin.name());
            }
        }
        Ok((indices, reads_block_z))
    }

    /// The builtins that a test such as `tid == 0` holds at zero, if that is all that it does.
    pub(super) fn pins(&self, condition: Condition<'a>) -> Option<Vec<(Builtin, usize)>> {
        let number = |value: &Expression| match value.kind {
            Kind::Integer { value, macro_site: None } => Some(value),
            _ => None,
        };
        let position = match condition.as_comparison() {
            Some((left, "==", right)) if number(left) == Some(0) => right,
            Some((left, "==" | "<=", right)) if number(right) == Some(0) => left,
            Some((left, "<", right)) if number(right) == Some(1) => left,
            None if !condition.holds => condition.test,
            _ => return None,
        };
        let (form, axis) = self.as_position(position)?;
        match form {
            Form::Thread => Some(vec![(Builtin::ThreadIdx, axis)]),
            Form::Block => Some(vec![(Builtin::BlockIdx, axis)]),
            Form::Global { .. } => {
                Some(vec![(Builtin::ThreadIdx, axis), (Builtin::BlockIdx, axis)])
            }
            Form::Folded { .. } | Form::Part => None,
        }
    }

    pub(super) fn as_index(&self, variable: VariableId) -> Option<Index<'a>> {
        let value = self.meaning(variable).filter(|value| value.as_variable().is_none())?;
        let (form, axis) = self.as_position(value)?;
        self.kernel[variable].ty.is_index().then_some(Index { variable, axis, form, limit: None })
    }

    pub(super) fn as_position(&self, value: &'a Expression) -> Option<(Form<'a>, usize)> {
        match self.chain(value, "+")[..] {
            [only] => match only.kind {
                Kind::Builtin(Builtin::ThreadIdx, axis) => Some((Form::Thread, axis)),
                Kind::Builtin(Builtin::BlockIdx, axis) => Some((Form::Block, axis)),
                _ => None,
            },
            [a, b] => self.as_global(a, b).or_else(|| self.as_global(b, a)),
            _ => None,
        }
    }

    fn as_global(
        &self,
        start: &'a Expression,
        thread: &'a Expression,
    ) -> Option<(Form<'a>, usize)> {
        let [a, b] = self.chain(start, "*")[..] else { return None };
        let (axis, width) =
            [(a, b), (b, a)].into_iter().find_map(|(block, width)| match block.kind {
                Kind::Builtin(Builtin::BlockIdx, axis) => Some((axis, width)),
                _ => None,
            })?;
        let threads = self.launch.block.map(i64::from);
        let form = match thread.parts() {
            (Kind::Builtin(Builtin::ThreadIdx, own), _) if *own == axis => {
                if width.kind == Kind::Builtin(Builtin::BlockDim, axis) {
                    return Some((Form::Global { width: None }, axis));
                }
                (self.recorded_value(width)? == threads[axis])
                    .then_some(Form::Global { width: Some(width) })?
            }
            (Kind::Binary(operator @ ("/" | "%")), [lane, divisor]) => {
                let is_square = self.unwrap(lane).kind == Kind::Builtin(Builtin::ThreadIdx, 0)
                    && self.key(divisor) == self.key(width)
                    && self.recorded_value(width)?.checked_pow(2)? == threads[0];
                is_square.then_some(Form::Folded { width, is_quotient: *operator == "/" })?
            }
            _ => return None,
        };
        Some((form, axis))
    }

    /// Whether `expression` is `variable`, perhaps under another name or type.
    pub(super) fn is_alias(&self, expression: &'a Expression, variable: VariableId) -> bool {
        expression.as_variable() == Some(variable)
            || self.unwrap_once(expression).is_some_and(|inner| self.is_alias(inner, variable))
    }

    /// How many values of the index the recorded launch has threads for.
    pub(crate) fn launched_count(&self, index: &Index<'a>) -> i64 {
        let blocks = i64::from(self.launch.grid[index.axis]);
        let threads = i64::from(self.launch.block[index.axis]);
        match index.form {
            Form::Global { .. } | Form::Part => blocks.saturating_mul(threads),
            Form::Folded { .. } => blocks * i64::from(self.launch.block[0].isqrt()),
            Form::Thread => threads,
            Form::Block => blocks,
        }
    }

    /// How many values of the index do work in the recorded launch.
    pub(crate) fn active_count(&self, index: &Index<'a>) -> i64 {
        let guarded = index.limit.and_then(|limit| self.recorded_count(limit));
        guarded.unwrap_or(i64::MAX).min(self.launched_count(index)).max(0)
    }

    /// Whether the guard, and not the grid, is what ends the index: in the recorded launch, and as far
    /// as the host code shows, at other sizes too.
    pub(crate) fn is_covered(&self, index: &Index<'a>) -> bool {
        let count = |limit| self.recorded_count(limit).unwrap_or(0);
        index.limit.is_some_and(|limit| {
            count(limit) <= self.launched_count(index) && self.grid_grows_with(index, limit.bound)
        })
    }

    fn grid_grows_with(&self, index: &Index<'a>, bound: &'a Expression) -> bool {
        let variables =
            |value| self.expand(value, &[]).into_iter().filter_map(Expression::as_variable);
        let mut sizes: Vec<VariableId> = variables(bound).collect();
        // In `i < n - radius`, a grid that follows `n` is enough.
        for node in self.expand(bound, &[]) {
            if let (Kind::Binary("-" | "/" | ">>"), [_, right]) = node.parts() {
                sizes.retain(|size| variables(right).all(|lessening| lessening != *size));
            }
        }
        sizes.retain(|&id| {
            self.kernel[id].storage == Storage::Parameter
                && self.kernel[id].ty.kind != TypeKind::Pointer
        });
        let is_constant = sizes.is_empty() && self.recorded_value(bound).is_some();
        let parts: &[usize] = match index.form {
            Form::Thread => &[HostGrids::BLOCK],
            Form::Block | Form::Folded { .. } => &[HostGrids::GRID],
            Form::Global { .. } | Form::Part => &[HostGrids::GRID, HostGrids::BLOCK],
        };
        let positions: Vec<usize> = sizes.iter().map(|id| id.0).collect();
        is_constant
            || self.parallelized.contains(&index.variable)
            || self.grids.grow_with(parts, index.axis, &positions)
    }
}
