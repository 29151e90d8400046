//! A kernel of independent threads, taken apart so that one thread can do a piece of another's work.
//!
//! ```text
//! int row = index_y, col = index_x;       names
//! if (row < m && col < n) {               tests
//!     float sum = 0;                      steps
//!     …
//! ```

use super::axes::Threads;
use crate::builtin::ir::{BOOL, Body, Expr, Kernel, Kind, Op, Space, Stmt, Var};
use crate::builtin::study::Study;

#[derive(Clone, Default)]
pub(super) struct Domain {
    /// Types, constants, and values that any thread can work out for any index, in range or not.
    pub(super) names: Vec<Stmt>,
    /// What an index must pass, in terms of those.
    pub(super) tests: Vec<Expr>,
    /// The comments above the tests.
    notes: Vec<String>,
    pub(super) steps: Vec<Stmt>,
}

impl Domain {
    pub(super) fn of(study: &Study, threads: &Threads) -> Self {
        let mut domain = Self::default();
        domain.read(study, &threads.kernel, &threads.kernel.body);
        for axis in &threads.axes {
            let is_index = |it: &Expr| study.unwrapped(it).as_var() == Some(&axis.index);
            domain.tests.retain(|it| {
                !(it.op == Op::Binary(">=") && is_index(&it.args[0]) && it.args[1].is_zero())
            });
            let alias = domain.alias(study, &axis.index).map(Expr::from);
            if let Some((guard, alias)) = axis.added_guard.as_ref().zip(alias)
                && let Some(test) = domain.tests.iter_mut().find(|it| *it == guard)
            {
                test.args[0] = alias;
            }
        }
        domain
    }

    fn read(&mut self, study: &Study, kernel: &Kernel, list: &[Stmt]) {
        let last = list.iter().rposition(|it| !it.is_inert());
        for (at, stmt) in list.iter().enumerate() {
            let is_name = match &stmt.kind {
                Kind::Declare(var, _) if var.space == Space::Constant => true,
                Kind::Declare(var, _) => {
                    study.stable_definition(var).is_some_and(|it| self.knows(study, it))
                }
                _ => stmt.is_inert(),
            };
            if is_name {
                self.names.push(stmt.clone());
            } else if let Some((tests, inner)) =
                self.opened(study, kernel, stmt).filter(|_| Some(at) == last)
            {
                self.tests.extend(tests);
                self.notes.extend(stmt.comments().into_iter().filter(|it| !it.trim().is_empty()));
                self.read(study, kernel, &inner);
            } else {
                self.steps.push(stmt.clone());
            }
        }
    }

    /// The tests of a guard that may go before all steps so far, and the code under those.
    fn opened(
        &self,
        study: &Study,
        kernel: &Kernel,
        stmt: &Stmt,
    ) -> Option<(Vec<Expr>, Vec<Stmt>)> {
        let (tests, inner) = match &stmt.kind {
            Kind::Block(inner) => (Vec::new(), inner),
            Kind::If { test, then, otherwise } if otherwise.is_empty() => {
                (conjuncts(study, test), then)
            }
            Kind::If { test, then, otherwise } if then.is_empty() => {
                (conjuncts(study, &test.clone().negated()), otherwise)
            }
            _ => return None,
        };
        let earlier = study.footprint(&self.steps);
        let is_idle =
            earlier.stores().next().is_none() && earlier.effects.is_empty() && !earlier.jumps();
        let outer = self.names.iter().chain(&self.steps).filter_map(Stmt::declared);
        let outer = Vec::from_iter(outer.chain(&kernel.setting.parameters).map(|it| &it.name));
        let hides = inner.iter().filter_map(Stmt::declared).any(|it| outer.contains(&&it.name));
        let (known, rest): (Vec<_>, Vec<_>) =
            tests.into_iter().partition(|it| is_idle && self.knows(study, it));
        if rest.is_empty() {
            return (!hides).then(|| (known, inner.clone()));
        }
        let is_split = !known.is_empty()
            && rest.iter().all(|it| study.footprint_of(it).stores().next().is_none());
        is_split.then(|| (known, vec![Stmt::when(Expr::all_of(rest), inner.clone())]))
    }

    /// Whether `expr` follows from the names alone, with no load.
    pub(super) fn knows(&self, study: &Study, expr: &Expr) -> bool {
        study.is_repeatable(expr)
            && study.footprint_of(expr).accesses.is_empty()
            && !expr.vars().any(|var| study.is_changed(var) || self.is_declared_by_step(var))
    }

    fn is_declared_by_step(&self, var: &Var) -> bool {
        self.steps.all().iter().any(|it| it.declared() == Some(var))
    }

    /// `expr` in terms of the names and `counter`, if it has that value all through the steps.
    pub(super) fn resolved(
        &self,
        study: &Study,
        expr: &Expr,
        counter: Option<&Var>,
    ) -> Option<Expr> {
        let value =
            study.resolve(expr, &|var| Some(var) != counter && self.is_declared_by_step(var))?;
        let is_stable = value.vars().all(|var| Some(var) == counter || !study.is_changed(var));
        is_stable.then_some(value)
    }

    /// The author's variable for an index.
    pub(super) fn alias(&self, study: &Study, index: &Var) -> Option<&Var> {
        let is_alias = |var: &&Var| study.unwrapped(&Expr::from(*var)).as_var() == Some(index);
        self.names.iter().filter_map(Stmt::declared).find(is_alias)
    }

    /// The names that depend on none of `indices`.
    pub(super) fn common_names(&self, study: &Study, indices: &[&Var]) -> Vec<Stmt> {
        self.names.iter().filter(|it| !is_of(study, it, indices)).cloned().collect()
    }

    /// A copy of `code` for other values of some indices, after the names that it then needs anew.
    pub(super) fn at(
        &self,
        study: &Study,
        given: &[(&Var, Expr)],
        mut code: Vec<Stmt>,
    ) -> Vec<Stmt> {
        let indices = Vec::from_iter(given.iter().map(|(index, _)| *index));
        for name in self.names.iter().rev().filter(|it| is_of(study, it, &indices)) {
            if name.declared().is_some_and(|var| code.mentions(var)) {
                let mut name = name.clone();
                name.above.clear();
                code.insert(0, name);
            }
        }
        // The new values may be of another type than the old.
        let mut code = code.duplicate_as(&mut |var| {
            if var.ty.is_index() && (var.has_specifier("auto") || var.specifiers.is_empty()) {
                (var.specifiers, var.prefix) = (var.ty.name.clone(), " ".to_owned());
            }
        });
        given.iter().for_each(|(index, value)| code.substitute(index, value));
        code
    }

    /// `steps` under `tests`, with the comments that the author's guard had.
    pub(super) fn guarded(&self, tests: &[Expr], steps: Vec<Stmt>) -> Vec<Stmt> {
        if tests.is_empty() || steps.is_empty() {
            return steps;
        }
        let mut guard = Stmt::when(Expr::all_of(tests.to_vec()), steps);
        guard.above.clone_from(&self.notes);
        vec![guard]
    }

    /// The declaration of a variable that says whether the thread passes `tests`.
    pub(super) fn in_range(&self, kernel: &mut Kernel, tests: &[Expr]) -> (Expr, Stmt) {
        let flag = kernel.local("in_range", "const bool", &BOOL);
        let mut declaration = Stmt::declare(&flag, Expr::all_of(tests.to_vec()));
        declaration.above.clone_from(&self.notes);
        ((&flag).into(), declaration)
    }
}

fn is_of(study: &Study, name: &Stmt, indices: &[&Var]) -> bool {
    name.exprs().iter().any(|value| indices.iter().any(|index| study.depends_on(value, index)))
}

/// The parts of `a && b`, also behind the name of a `bool`.
fn conjuncts(study: &Study, test: &Expr) -> Vec<Expr> {
    let parts = |part: &Expr| match part
        .as_var()
        .filter(|it| it.ty == *BOOL)
        .and_then(|it| study.stable_definition(it))
    {
        Some(value) => conjuncts(study, value),
        None => vec![part.clone()],
    };
    test.chain("&&").into_iter().flat_map(parts).collect()
}
