//! Joins two neighbouring loops over one range.
//!
//! ```text
//! for (k = 0; k < n; k++) s += x[k];              for (k = 0; k < n; k++) {
//! for (k = 0; k < n; k++) q += x[k] * x[k];           s += x[k];
//!                                                     q += x[k] * x[k];
//!                                                 }
//! ```
//!
//! A turn of the second then comes before the later turns of the first, and must share nothing with them that either changes.

use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Kernel, Kind, Stmt};
use crate::builtin::study::{Counted, Root, Study, TurnPair};

/// Two loops with nothing but declarations between them.
pub(crate) struct Neighbours {
    pub loops: [Counted; 2],
    /// From the first to the second.
    statements: Vec<Stmt>,
}

impl Neighbours {
    /// At the start of `list`.
    pub(crate) fn at(study: &Study, list: &[Stmt]) -> Option<Self> {
        let first = study.counted(list.first()?)?;
        let end =
            1 + list[1..].iter().take_while(|it| matches!(it.kind, Kind::Declare(..))).count();
        let second = study.counted(list.get(end)?)?;
        let range = |it: &Counted| [&it.first, &it.bound, &it.step].map(|it| study.polynomial(it));
        let is_alike = range(&first) == range(&second) && first.counter.ty == second.counter.ty;
        is_alike.then(|| Self { loops: [first, second], statements: list[..=end].to_vec() })
    }

    pub(crate) fn fuse(&self, kernel: &mut Kernel) -> Attempt<()> {
        let [first_stmt, between @ .., second_stmt] = &self.statements[..] else {
            decline!("there is no second loop")
        };
        let ([first, second], line) = (&self.loops, second_stmt.line);
        self.require_own_variables(&Study::of(kernel), between)?;

        let mut later = second.body.clone();
        later.substitute(&second.counter, &(&first.counter).into());
        if let Some(start) = later.first_mut() {
            start
                .above
                .splice(..0, second_stmt.comments().into_iter().filter(|it| !it.trim().is_empty()));
        }
        let own_scope = |body: Vec<Stmt>| match body
            .iter()
            .filter_map(Stmt::declared)
            .all(|it| kernel.has_unique_name(it))
        {
            true => body,
            false => vec![Stmt::new(Kind::Block(body))],
        };
        let (earlier, mut fused) = (own_scope(first.body.clone()), first_stmt.clone());
        *fused.bodies_mut()[0] = [earlier.clone(), own_scope(later)].concat();

        let mut next = kernel.clone();
        for stmt in between.iter().chain([second_stmt]) {
            next.splice(stmt.id, Vec::new())?;
        }
        next.splice(fused.id, [between, fused.alone()].concat())?;
        let study = Study::of(&next);
        let Some(counted) = study.counted(&fused) else {
            decline!("the loop on line {line} changes the range")
        };
        let (earlier, later) = counted.body.split_at(earlier.len());
        let [earlier, later] = [earlier, later].map(|it| study.footprint(it).accesses);
        let assumptions = study
            .keeps_apart(&counted, [&later, &earlier], TurnPair::FirstIsEarlier)
            .map_err(|array| {
                format!("the loop on line {line} needs all of the one before done in {array}")
            })?;
        next.assume_all(assumptions.into_iter().chain(study.no_overlap()));
        *kernel = next;
        Ok(())
    }

    fn require_own_variables(&self, study: &Study, between: &[Stmt]) -> Attempt<()> {
        let [first, second] = &self.loops;
        let line = second.line;
        let binding =
            Effects::BARRIER | Effects::WARP | Effects::ORDERED | Effects::OUTPUT | Effects::ATOMIC;
        for (one, other) in [(first, second), (second, first)] {
            let inside = study.footprint(&one.body);
            require!(!inside.jumps(), "the loop on line {} has jumps in it", one.line);
            require!(
                !inside.has(binding),
                "the order of the loops on line {line} shows outside the thread"
            );
            let names =
                Vec::from_iter(other.body.nodes().into_iter().filter(|it| it.as_var().is_some()));
            let reached =
                Vec::from_iter(names.iter().flat_map(|it| &study.object(it) | &study.pointee(it)));
            if let Some(var) =
                inside.carried().find(|&var| reached.contains(&Root::Object(var.clone())))
            {
                decline!("the loop on line {line} and the one before both use {}", var.name);
            }
        }
        let earlier = study.footprint(&self.statements[..1]);
        let mut values = between.iter().flat_map(Stmt::exprs).chain([&first.first]);
        require!(
            values.all(|it| study.is_invariant(it, &earlier)),
            "a value before line {line} needs the first loop's results"
        );
        let names = |list: &[Stmt]| {
            let vars = list.nodes().into_iter().filter_map(|it| it.as_var());
            Vec::from_iter(vars.filter(|it| **it != second.counter).map(|it| it.name.clone()))
        };
        let in_first = names(&self.statements[..1]);
        let hides = between.iter().filter_map(Stmt::declared).any(|it| in_first.contains(&it.name))
            || names(&second.body).contains(&first.counter.name);
        require!(!hides, "two variables near line {line} have one name");
        Ok(())
    }
}
