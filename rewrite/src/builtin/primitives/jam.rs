//! Makes the turns of an unrolled loop overlap: they share control flow and what they have in common, and
//! all load before any stores.

use super::{guards, interior, interleave, quotients, stage};
use crate::builtin::Attempt;
use crate::builtin::ir::{BOOL, Body, Effects, Expr, Kernel, Kind, NodeId, Op, Space, Stmt, Var};
use crate::builtin::study::{Counted, Source, Study};

/// Each level copies its code for the threads at an edge.
const MAX_LEVELS: usize = 3;

/// What the turns of the loop stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turns {
    Threads,
    Blocks,
    /// Turns of one thread's loop, which must stay in order.
    Serial,
}

impl Turns {
    pub(super) fn source(self, counter: &Var) -> Source {
        match self {
            Self::Blocks => Source::BlockLoop(counter.clone()),
            Self::Threads | Self::Serial => Source::ThreadLoop(counter.clone()),
        }
    }
}

/// What came of it.
#[derive(Default)]
pub(crate) struct Jammed {
    pub vectors: usize,
    pub early_loads: usize,
    /// Loops and divisions that the turns now go through together.
    pub shared_work: usize,
}

pub(crate) struct Jam {
    pub turns: Turns,
    pub uses_vectors: bool,
}

impl Jam {
    /// `id` is a loop from zero to a constant.
    pub(crate) fn apply(&self, kernel: &mut Kernel, id: NodeId) -> Attempt<Jammed> {
        let mut jammed = Jammed::default();
        let mut stmt = kernel.statement(id)?;
        let mut names = Vec::new();
        stmt.bodies_mut().into_iter().for_each(|body| take_compile_time_names(body, &mut names));
        names.extend(take_common_indices(&Study::of(kernel), &mut stmt));
        kernel.splice(id, [names, vec![stmt]].concat())?;
        self.level(kernel, id, MAX_LEVELS, &mut jammed)?;
        Ok(jammed)
    }

    fn level(
        &self,
        kernel: &mut Kernel,
        id: NodeId,
        levels: usize,
        jammed: &mut Jammed,
    ) -> Attempt<()> {
        let original = kernel.statement(id)?;
        let has_barrier = Study::of(kernel).footprint(original.alone()).has(Effects::BARRIER);
        let wrapper = Stmt::when(Expr::literal("true", &BOOL), vec![original.clone()]);
        let wrapper_id = wrapper.id;
        kernel.splice(id, vec![wrapper])?;

        let mut fast = guards::assume_all_pass(kernel, id, self.turns)?;
        if !has_barrier {
            let shared = quotients::share_divisions(kernel, id)?;
            jammed.shared_work += shared.len();
            fast.tests.extend(shared);
            if levels == MAX_LEVELS && self.turns != Turns::Serial {
                fast.tests.extend(interior::assume_inside(kernel, id)?);
            }
            fast.tests.extend(stage::stage(kernel, id, self, jammed)?);
        }
        if self.turns != Turns::Serial {
            let pieces = interleave::interleave(kernel, id, self.turns)?;
            jammed.shared_work += pieces.shared_loops;
            let unfinished =
                pieces.loops.into_iter().filter(|it| levels > 1 && (has_barrier || it.is_nested));
            for piece in unfinished.filter(|it| !it.has_barrier) {
                self.level(kernel, piece.id, levels - 1, jammed)?;
            }
        }

        let Kind::If { then, .. } = kernel.statement(wrapper_id)?.kind else {
            decline!("the loop was lost")
        };
        let Some(test) = fast.tests.into_iter().reduce(|all, next| all.binary("&&", next)) else {
            return kernel.splice(wrapper_id, then);
        };
        let mut one_by_one = original.alone().duplicate();
        one_by_one[0].above = vec![KEEP_ROLLED.to_owned()];
        if has_barrier {
            one_by_one[0].bodies_mut()[0].push(Stmt::new(Kind::Barrier));
        }
        let (study, named) = (Study::of(kernel), original.alone().nodes());
        let inside = study.footprint(original.alone());
        let is_outer_array = |var: &Var| {
            var.ty.is_array() && var.space == Space::Register && !inside.declared.contains(var)
        };
        if named.into_iter().filter_map(Expr::as_var).any(is_outer_array) {
            // An array that a counter indexes stays in registers only if the loop is unrolled.
            one_by_one[0].above.clone_from(&original.above);
        }
        fast.before.push(Stmt::new(Kind::If { test, then, otherwise: one_by_one }));
        kernel.splice(wrapper_id, fast.before)
    }
}

/// Types and constants go before the loop, where its tests and loads will name them too.
fn take_compile_time_names(list: &mut Vec<Stmt>, taken: &mut Vec<Stmt>) {
    let is_name = |stmt: &mut Stmt| match &stmt.kind {
        Kind::Sealed { words, inner } => inner.is_empty() && !words.is_empty(),
        Kind::Declare(var, Some(value)) => {
            (var.has_specifier("constexpr") || var.has_specifier("const"))
                && matches!(value.op, Op::Int(_))
                || var.has_specifier("constexpr")
                    && value.vars().all(|it| it.space == Space::Constant)
        }
        _ => false,
    };
    taken.extend(list.extract_if(.., is_name));
    if let Some(Stmt { kind: Kind::If { then, .. }, .. }) = list.last_mut() {
        take_compile_time_names(then, taken);
    }
}

/// So do the indices that all turns have in common, such as the column of several rows.
fn take_common_indices(study: &Study, stmt: &mut Stmt) -> Vec<Stmt> {
    let mut inner: Vec<Var> =
        stmt.fixed_parts().iter().filter_map(Stmt::declared).cloned().collect();
    let Some(body) = stmt.bodies_mut().pop() else { return Vec::new() };
    let leading = body.iter().take_while(|it| it.declared().is_some()).count();
    let is_common = |stmt: &mut Stmt| {
        let Some(var) = stmt.declared() else { return false };
        let value = study.stable_definition(var).filter(|_| var.ty.is_index());
        let is_common = value.is_some_and(|it| !it.vars().any(|used| inner.contains(used)));
        inner.extend((!is_common).then(|| var.clone()));
        is_common
    };
    body.extract_if(..leading, is_common).collect()
}

/// Marks the copy of a loop that runs only at an edge.
pub(crate) const KEEP_ROLLED: &str = "#pragma unroll 1";

pub(super) fn items_loop(study: &Study, kernel: &Kernel, id: NodeId) -> Attempt<Counted> {
    study
        .counted(&kernel.statement(id)?)
        .ok_or_else(|| "the loop over items does not count up".to_owned())
}
