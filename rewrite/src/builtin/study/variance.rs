//! Which values differ between the threads of a block, or between the turns of a parallel loop.

use std::collections::BTreeSet;

use super::{Root, Study};
use crate::builtin::ir::{Builtin, Effects, Expr, Group, Kind, Op, Space, Stmt, Var};

/// What makes the difference.
#[derive(Clone)]
pub(crate) enum Source {
    Threads,
    /// A loop whose turns are threads of one block.
    ThreadLoop(Var),
    /// A loop whose turns are blocks, each with its own shared memory.
    BlockLoop(Var),
}

pub(crate) struct Variance<'s> {
    study: &'s Study,
    source: Source,
    varying: BTreeSet<Var>,
}

impl<'s> Variance<'s> {
    pub(crate) fn of(study: &'s Study, body: &[Stmt], source: Source) -> Self {
        let mut variance = Self { study, source, varying: BTreeSet::new() };
        if let Source::ThreadLoop(counter) | Source::BlockLoop(counter) = &variance.source {
            variance.varying.insert(counter.clone());
        }
        let mut known = usize::MAX;
        while std::mem::replace(&mut known, variance.varying.len()) != variance.varying.len() {
            variance.spread(body);
        }
        variance
    }

    pub(crate) fn has(&self, var: &Var) -> bool {
        self.varying.contains(var)
    }

    pub(crate) fn varies(&self, expr: &Expr) -> bool {
        let is_by_thread = matches!(self.source, Source::Threads);
        let footprint = self.study.footprint_of(expr);
        let mut differing = Effects::ATOMIC | Effects::WARP | Effects::BARRIER | Effects::ORDERED;
        differing |= Effects::OUTPUT | Effects::SHARED;
        differing.set(Effects::THREAD_IDX, is_by_thread);
        let is_source = |node: &&Expr| match &node.op {
            Op::Var(var) => self.has(var),
            op => is_by_thread && matches!(op, Op::Builtin(Builtin::ThreadIdx, _)),
        };
        let is_blocks_own = |root: &Root| root.shared().is_some() && self.owns_shared();
        // Two that read one address of global memory read one value, or else the kernel races.
        let reads_own_results = |root: &Root| root.shared().is_some_and(|array| self.has(array));
        footprint.has(differing)
            || expr.nodes().iter().any(is_source)
            || footprint.stores().any(|access| !is_blocks_own(&access.root))
            || footprint.accesses.iter().any(|access| reads_own_results(&access.root))
            || footprint.written.iter().any(|var| self.has(var))
    }

    /// Whether all take one path through the statement itself, whatever is inside it. A simple statement
    /// then does the same in all.
    pub(crate) fn is_common(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            Kind::Reduce { group, .. } => *group == Group::Block && !self.owns_shared(),
            Kind::Sealed { inner, .. } => self.is_all_common(inner),
            _ => {
                let differs = stmt.declared().is_some_and(|var| self.has(var))
                    || stmt.exprs().into_iter().any(|expr| self.varies(expr))
                    || stmt.is_loop() && stmt.bodies().iter().any(|it| self.may_part(it));
                !differs && self.is_all_common(stmt.fixed_parts())
            }
        }
    }

    pub(crate) fn is_all_common(&self, list: &[Stmt]) -> bool {
        list.iter()
            .all(|it| self.is_common(it) && it.bodies().iter().all(|body| self.is_all_common(body)))
    }

    /// Whether some may jump out of `list` and others not.
    pub(crate) fn may_part(&self, list: &[Stmt]) -> bool {
        list.iter().any(|stmt| {
            self.study.footprint(stmt.alone()).jumps()
                && (!self.is_common(stmt) || stmt.bodies().iter().any(|body| self.may_part(body)))
        })
    }

    fn owns_shared(&self) -> bool {
        matches!(self.source, Source::BlockLoop(_))
    }

    fn spread(&mut self, list: &[Stmt]) {
        let mut has_parted = false;
        for stmt in list {
            if !has_parted && self.is_common(stmt) {
                stmt.bodies().into_iter().for_each(|body| self.spread(body));
            } else {
                let footprint = self.study.footprint(stmt.alone());
                let shared = footprint.stores().filter_map(|access| access.root.shared());
                let mut changed: Vec<Var> =
                    shared.filter(|_| self.owns_shared()).cloned().collect();
                changed.extend(footprint.written.iter().cloned());
                // Inside, those who get there may still agree.
                let own = stmt.fixed_parts().iter().chain([stmt]).filter_map(Stmt::declared);
                changed.extend(own.filter(|var| var.space == Space::Register).cloned());
                self.varying.extend(changed);
                stmt.bodies().into_iter().for_each(|body| self.spread(body));
            }
            let footprint = self.study.footprint(stmt.alone());
            has_parted |= (footprint.breaks || footprint.continues) && self.may_part(stmt.alone());
        }
    }
}
