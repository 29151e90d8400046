//! Moves a loop inside the loops that it holds.
//!
//! ```text
//! for (j = 0; j < n; j++)             for (i = 0; i < m; i++)
//!     for (i = 0; i < m; i++) …           for (j = 0; j < n; j++) …
//! ```
//!
//! Two turns that use one element must stay in order. They do, unless the later one by the loop that moves is the
//! earlier one by the others.

use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Kernel, Stmt};
use crate::builtin::study::{Counted, Study, TurnPair};

/// Loops of which each only declares values and then runs the next.
pub(crate) struct Nest {
    /// The outermost first.
    pub loops: Vec<(Stmt, Counted)>,
    between: Vec<Stmt>,
}

impl Nest {
    pub(crate) fn at(study: &Study, stmt: &Stmt) -> Option<Self> {
        let mut innermost = study.counted(stmt)?;
        let mut nest = Self { loops: vec![(stmt.clone(), innermost.clone())], between: Vec::new() };
        let is_value =
            |it: &Stmt| it.declared().is_some_and(|var| study.stable_definition(var).is_some());
        while let Some((last, before)) = innermost.body.split_last()
            && before.iter().all(is_value)
            && let Some(inner) = study.counted(last)
        {
            nest.between.extend_from_slice(before);
            nest.loops.push((last.clone(), inner.clone()));
            innermost = inner;
        }
        (nest.loops.len() > 1).then_some(nest)
    }

    pub(crate) fn innermost(&self) -> &Counted {
        &self.loops[self.loops.len() - 1].1
    }

    /// Makes the outermost loop the innermost.
    pub(crate) fn sink_outermost(&self, kernel: &mut Kernel) -> Attempt<()> {
        let study = Study::of(kernel);
        let assumptions = self.require_legal(&study)?;
        let [(sunk, _), risen @ ..] = &self.loops[..] else { decline!("there is no loop") };
        let mut code = [&self.between[..], &self.innermost().body].concat();
        for stmt in [sunk].into_iter().chain(risen.iter().rev().map(|(stmt, _)| stmt)) {
            let mut stmt = stmt.clone();
            *stmt.bodies_mut()[0] = code;
            if stmt.id == sunk.id {
                stmt.above.retain(|line| line.trim_start().starts_with('#'));
            }
            code = vec![stmt];
        }
        code[0].above.splice(..0, sunk.comments());
        kernel.splice(sunk.id, code)?;
        kernel.assume_all(assumptions.into_iter().chain(study.no_overlap()));
        Ok(())
    }

    /// Gives the assumptions.
    fn require_legal(&self, study: &Study) -> Attempt<Vec<String>> {
        let (stmt, outer) = &self.loops[0];
        let (whole, line) = (study.footprint(stmt.alone()), outer.line);
        let binding =
            Effects::BARRIER | Effects::WARP | Effects::ORDERED | Effects::OUTPUT | Effects::ATOMIC;
        require!(
            !whole.has(binding),
            "the order of the loops on line {line} shows outside the thread"
        );
        let inside = study.footprint(&self.innermost().body);
        require!(!inside.returns && !inside.breaks, "the loops on line {line} can end early");
        for (_, counted) in &self.loops {
            let is_fixed = [&counted.first, &counted.bound, &counted.step].into_iter().all(|it| {
                study.is_invariant(it, &whole)
                    && study.footprint_of(it).accesses.is_empty()
                    && !it.vars().any(|var| whole.declared.contains(var))
            });
            require!(
                is_fixed,
                "the ends of the loop on line {} are loaded, or change within the nest",
                counted.line
            );
        }
        // Heads and declarations move between scopes, where a name must keep its meaning.
        let mut vars = Vec::from_iter(
            stmt.alone().nodes().into_iter().filter_map(|it| it.as_var()).chain(&whole.declared),
        );
        vars.sort_by_key(|var| (&var.name, *var));
        vars.dedup();
        if let Some(pair) = vars.windows(2).find(|pair| pair[0].name == pair[1].name) {
            decline!("two variables are called {}", pair[0].name);
        }
        study.folded(outer, &[])?;
        let accesses = study.footprint(&outer.body).accesses;
        study
            .keeps_apart(outer, [&accesses, &accesses], TurnPair::Crossed(self.loops.len() - 1))
            .map_err(|array| {
                format!("the loops on line {line} would use an element of {array} out of order")
            })
    }
}
