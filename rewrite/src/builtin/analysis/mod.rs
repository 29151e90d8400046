//! What the legality tests need to know about a kernel. Nothing here writes code.
//!
//! Proofs come from the syntax tree, because they must hold at every size. The extractor's facts
//! hold at one launch: they say what is worth doing, and can veto.

mod cells;
mod frame;
mod grid_stride;
mod indices;
mod iterations;
mod loops;
mod memory;
mod nest;
mod order;
mod polynomial;
mod streaming;
mod triangle;
mod values;
mod variables;
mod while_loops;

use warpsmith_extractor::LaunchValues;
use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::syntax::{
    ExpressionKind, Kernel, Statement, StatementKind, Storage, TypeKind,
};

pub(super) use cells::{Cell, Start};
pub(super) use frame::{Condition, Frame};
pub(super) use indices::{Form, Index};
pub(super) use iterations::Reordered;
pub(super) use loops::{Combine, CountedLoop, Limit};
pub(super) use memory::{Access, Array};
pub(super) use nest::Nest;
pub(super) use order::always_evaluates;
pub(super) use polynomial::Polynomial;
pub(super) use triangle::Triangle;
pub(super) use values::is_zero;
use variables::Usage;
pub(super) use variables::assignment;
pub(super) use while_loops::read_while_as_for;

use super::Attempt;
use crate::program::HostGrids;

pub(super) struct Analysis<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) facts: &'a KernelFacts,
    pub(super) launch: &'a LaunchValues,
    pub(super) grids: &'a HostGrids,
    /// The indices that were the counters of loops, which the old launch knows nothing of.
    pub(super) parallelized: Vec<warpsmith_extractor::syntax::VariableId>,
    usage: Vec<Usage<'a>>,
}

impl<'a> Analysis<'a> {
    /// Declines a kernel that holds code whose effect on its variables cannot be seen.
    pub(super) fn new(
        kernel: &'a Kernel,
        facts: &'a KernelFacts,
        launch: &'a LaunchValues,
        grids: &'a HostGrids,
    ) -> Attempt<Self> {
        let statements = kernel.body.statements().into_iter().filter_map(|it| match &it.kind {
            StatementKind::Unknown(what) => Some((what, it.span)),
            _ => None,
        });
        let expressions = kernel.body.expressions().into_iter().filter_map(|it| match &it.kind {
            ExpressionKind::Unknown(what) => Some((what, it.span)),
            _ => None,
        });
        if let Some((what, span)) = statements.chain(expressions).next() {
            decline!(
                "line {} holds code that is not analyzed ({what})",
                kernel.line_of(span.start)
            );
        }
        for variable in &kernel.variables {
            require!(variable.ty.kind != TypeKind::Reference, "{} is a reference", variable.name);
        }
        let lines = kernel.text(kernel.span).lines();
        let mut directives = lines.filter_map(|line| line.trim_start().strip_prefix('#'));
        require!(
            directives.all(|directive| directive.trim_start().starts_with("pragma")),
            "preprocessor directives make the kernel differ between builds"
        );
        let mut analysis =
            Self { kernel, facts, launch, grids, parallelized: Vec::new(), usage: Vec::new() };
        analysis.survey_variables();
        Ok(analysis)
    }

    pub(super) fn line(&self, statement: &Statement) -> u32 {
        self.kernel.line_of(statement.span.start)
    }

    /// Declines barriers, atomics, shuffles, output and volatile memory.
    pub(super) fn require_no_side_effects(&self, statement: &Statement) -> Attempt<()> {
        for expression in statement.expressions() {
            let line = || self.kernel.line_of(expression.span.start);
            if let ExpressionKind::Call { name, is_pure: false } = &expression.kind {
                decline!("line {} calls {name}, which may have side effects", line());
            }
            require!(!expression.ty.is_volatile, "line {} uses volatile memory", line());
        }
        Ok(())
    }

    /// Whether the kernel declares `__shared__` or `static` variables, or names shared memory.
    pub(super) fn has_block_memory(&self) -> bool {
        use warpsmith_extractor::facts::Space;
        let declared = self.kernel.body.statements().into_iter().flat_map(declared_by);
        declared.into_iter().any(|id| self.kernel[id].storage == Storage::Memory)
            || self.facts.accesses.iter().any(|access| access.space == Space::Shared)
    }
}

/// The variables that `statement` itself declares.
pub(super) fn declared_by(statement: &Statement) -> Vec<warpsmith_extractor::syntax::VariableId> {
    match &statement.kind {
        StatementKind::Declaration(declared) => declared.iter().map(|(id, _)| *id).collect(),
        _ => Vec::new(),
    }
}

/// The statements of a block, or a lone statement.
pub(super) fn sequence(statement: &Statement) -> Vec<&Statement> {
    match &statement.kind {
        StatementKind::Block(statements) => statements.iter().collect(),
        _ => vec![statement],
    }
}

pub(super) fn is_loop(statement: &Statement) -> bool {
    matches!(statement.kind, StatementKind::For(_) | StatementKind::While { .. })
}

/// Whether control can leave `statement` other than through its end.
pub(super) fn may_jump_out(statement: &Statement) -> bool {
    match statement.kind {
        StatementKind::Return | StatementKind::Break | StatementKind::Continue => true,
        _ if is_loop(statement) => {
            statement.statements().iter().any(|it| matches!(it.kind, StatementKind::Return))
        }
        _ => statement.children().into_iter().any(may_jump_out),
    }
}

/// "a", "a and b", "a, b and c".
pub(super) fn list(names: &[String]) -> String {
    match names {
        [rest @ .., last] if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}
