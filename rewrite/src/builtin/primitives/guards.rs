//! Takes the guards out of an unrolled loop, for the usual case that all its turns pass them.
//!
//! ```text
//! for (item …) if (first + item < n) …        if (first + ITEMS - 1 < n) for (item …) …
//! ```

use super::jam::{Turns, items_loop};
use crate::builtin::Attempt;
use crate::builtin::ir::{BOOL, Body, Effects, Expr, Kernel, Kind, NodeId, Op, Space, Stmt, Var};
use crate::builtin::study::{Counted, Footprint, Source, Study, Variance};

/// The loop is right where all `tests` hold, once `before` has run.
#[derive(Default)]
pub(super) struct FastPath {
    pub(super) before: Vec<Stmt>,
    pub(super) tests: Vec<Expr>,
}

pub(super) fn assume_all_pass(kernel: &mut Kernel, id: NodeId, turns: Turns) -> Attempt<FastPath> {
    let study = Study::of(kernel);
    let counted = items_loop(&study, kernel, id)?;
    let inside = study.footprint(&counted.body);
    let by_thread =
        inside.has(Effects::BARRIER).then(|| Variance::of(&study, &kernel.body, Source::Threads));
    let mut peeler = Peeler {
        study: &study,
        counted: &counted,
        inside: &inside,
        by_turn: Variance::of(&study, &counted.body, turns.source(&counted.counter)),
        by_thread,
        tests: Vec::new(),
    };
    let body = peeler.list(counted.body.clone());
    let tests = std::mem::take(&mut peeler.tests);
    let at_ends: Option<Vec<Vec<Expr>>> = tests.iter().map(|test| peeler.at_ends(test)).collect();
    let mut stmt = kernel.statement(id)?;
    *stmt.bodies_mut()[0] = body;
    kernel.splice(id, vec![stmt])?;
    if let Some(tests) = at_ends {
        return Ok(FastPath { before: Vec::new(), tests: tests.concat() });
    }
    let flag = kernel.local("all_pass", "bool", &BOOL);
    let all = tests.into_iter().fold(Expr::from(&flag), |all, test| all.binary("&&", test));
    let each = Stmt::unrolled(
        &counted.counter,
        &counted.bound,
        vec![Stmt::eval(Expr::from(&flag).assign(None, all))],
    );
    let before =
        [vec![Stmt::declare(&flag, Expr::literal("true", &BOOL))], each.alone().duplicate()]
            .concat();
    Ok(FastPath { before, tests: vec![(&flag).into()] })
}

struct Peeler<'a> {
    study: &'a Study,
    counted: &'a Counted,
    inside: &'a Footprint<'a>,
    by_turn: Variance<'a>,
    /// With a barrier in the loop, all threads must take one path.
    by_thread: Option<Variance<'a>>,
    /// Over the counter and what is declared outside the loop.
    tests: Vec<Expr>,
}

impl Peeler<'_> {
    fn list(&mut self, list: Vec<Stmt>) -> Vec<Stmt> {
        let mut peeled = Vec::new();
        for (at, stmt) in list.iter().enumerate() {
            if self.study.footprint(&list[..at]).jumps() {
                peeled.push(stmt.clone());
                continue;
            }
            if let Kind::If { test, then, .. } = &stmt.kind
                && self.is_worth_it(then)
                && self.take(test)
            {
                let mut inner = self.list(then.clone());
                if let Some(first) = inner.first_mut() {
                    first.above.splice(..0, stmt.above.clone());
                }
                let names: Vec<&str> =
                    inner.iter().filter_map(Stmt::declared).map(|it| &*it.name).collect();
                let clashes = |var: &Var| names.contains(&&*var.name);
                let is_hiding = list.iter().filter_map(Stmt::declared).any(clashes)
                    || list[at + 1..].nodes().iter().filter_map(|it| it.as_var()).any(clashes);
                if is_hiding {
                    peeled.push(Stmt::new(Kind::Block(inner)))
                } else {
                    peeled.extend(inner)
                }
                continue;
            }
            let mut stmt = stmt.clone();
            if self.by_thread.is_none() && matches!(stmt.kind, Kind::Declare(..) | Kind::Eval(_)) {
                stmt.exprs_mut()
                    .into_iter()
                    .for_each(|expr| expr.replace(&mut |node| self.chosen(node)));
            }
            peeled.push(stmt);
        }
        peeled
    }

    /// `a[i]` for `i < n ? a[i] : 0`.
    fn chosen(&mut self, node: &Expr) -> Option<Expr> {
        let (Op::Conditional, [test, yes, _]) = node.parts() else { return None };
        let loads = |expr: &Expr| {
            self.study.footprint_of(expr).accesses.iter().any(|it| it.root.shared().is_none())
        };
        let is_plain = !node.is_sealed() && yes.ty == node.ty && loads(yes) && !loads(test);
        (is_plain && self.take(test)).then(|| yes.clone())
    }

    fn is_worth_it(&self, guarded: &[Stmt]) -> bool {
        let own = self.study.footprint(guarded);
        if self.by_thread.is_some() {
            // What lies between barriers has its turn later, in a loop of its own.
            return own.has(Effects::BARRIER);
        }
        own.accesses.iter().any(|it| it.root.shared().is_none())
            || guarded.all().iter().any(|it| it.is_loop())
    }

    /// Takes `test` for granted, if it can be decided before the loop and usually holds.
    fn take(&mut self, test: &Expr) -> bool {
        let Some(test) = self.study.resolve(test, &|var| self.inside.declared.contains(var)) else {
            return false;
        };
        let (point, counter) = (self.study.typical(), &self.counted.counter);
        let last = self.study.recorded(&self.counted.bound).unwrap_or(1) - 1;
        let usually_holds = |part: &&Expr| {
            let values =
                [0, last].map(|turn| self.study.value(part, &point.clone().with(counter, turn)));
            let is_bound =
                matches!(part.op, Op::Binary("<" | "<=")) && self.at_ends(part).is_some();
            values.iter().all(|value| value.map_or(is_bound, |value| value != 0))
        };
        let is_taken = self.by_turn.varies(&test)
            && self.study.is_repeatable(&test)
            && !test.vars().any(|var| self.inside.written.contains(var))
            && !self.by_thread.as_ref().is_some_and(|it| it.varies(&test))
            && test.chain("&&").iter().all(usually_holds);
        for part in test.chain("&&").into_iter().filter(|_| is_taken) {
            if !self.tests.contains(part) {
                self.tests.push(part.clone());
            }
        }
        is_taken
    }

    /// Tests of the first or last turn, which hold only if `test` does in all.
    fn at_ends(&self, test: &Expr) -> Option<Vec<Expr>> {
        let counter = &self.counted.counter;
        let [first, last] = [Expr::int(0), self.counted.bound.clone() - 1]
            .map(|it| test.clone().with(counter, &it).simplified());
        if !test.vars().any(|var| var == counter) {
            return Some(vec![test.clone()]);
        }
        let (Op::Binary(operator @ ("<" | "<=" | ">" | ">=")), [left, right]) = test.parts() else {
            return None;
        };
        let difference = self.study.polynomial(left).plus(&self.study.polynomial(right), -1);
        let slope = self.study.slope(&difference, &counter.into())?;
        let is_positive = |atom: &Expr| {
            matches!(atom.op, Op::Builtin(..))
                || atom.as_var().is_some_and(|it| it.space == Space::Tunable)
        };
        let grows = slope.0.values().all(|&factor| factor > 0) && slope.atoms().all(is_positive);
        // An unsigned index that starts below zero wraps around, and fails only in the first turns.
        let may_wrap =
            difference.plus(&self.study.polynomial(right), 1).0.values().any(|&factor| factor < 0);
        Some(match (grows && !may_wrap, operator.starts_with('<')) {
            (true, true) => vec![last],
            (true, false) => vec![first],
            (false, _) => vec![first, last],
        })
    }
}
