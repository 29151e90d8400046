//! Gives each turn of a thread's parallel loop a thread of its own.
//!
//! ```text
//! if (i < m)                              j = index;
//!     for (j = 0; j < n; j++) …           if (i < m && j < n) …
//! ```

use warpsmith_extractor::syntax::{Type, TypeKind};

use super::axes::{Axis, Threads};
use super::domain::Domain;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Kind, Op, Space, Stmt, UNSIGNED, Var};
use crate::builtin::study::{Access, Counted, Study, TurnPair};

/// The counter's values as an axis: the counter is `start` plus the index.
struct Range {
    start: Expr,
    extent: Expr,
    tests: Vec<Expr>,
}

impl Threads {
    /// Makes the counter of the threads' one outermost loop their last index. Gives that loop.
    pub(crate) fn add_loop_axis(&mut self) -> Attempt<Counted> {
        require!(self.axes.len() < 3, "the grid has no axis to spare");
        let study = Study::of(&self.kernel);
        let domain = Domain::of(&study, self);
        let holds_loop = |stmt: &Stmt| stmt.alone().all().iter().any(|it| it.is_loop());
        let Some(at) = domain.steps.iter().position(holds_loop) else {
            decline!("the threads have no loop")
        };
        let (before, stmt, after) =
            (&domain.steps[..at], &domain.steps[at], &domain.steps[at + 1..]);
        require!(!after.iter().any(holds_loop), "the threads run several loops in turn");
        let line = stmt.line;
        let Some(counted) = study.counted(stmt).filter(|it| it.step.op == Op::Int(1)) else {
            decline!("line {line} is no loop that counts up by one")
        };
        let (inside, whole) = (study.footprint(&counted.body), study.footprint(&domain.steps));
        if let Some(var) = inside.carried().next() {
            decline!("the loop on line {line} carries {} from turn to turn", var.name);
        }
        require!(!inside.jumps() && !whole.jumps(), "the loop on line {line} can end early");
        require!(!whole.has(Effects::OUTPUT), "the threads print");
        let mut assumptions = study.independent_turns(&counted)?;
        let range = self.range(&study, &domain, &counted)?;
        let (repeated, once) =
            other_steps(&study, &domain, &counted, [before, after], &mut assumptions)?;

        let mut outer = domain
            .names
            .iter()
            .chain(before)
            .filter_map(Stmt::declared)
            .chain(&self.kernel.setting.parameters);
        require!(
            outer.all(|it| it.name != counted.counter.name),
            "two variables are called {}",
            counted.counter.name
        );
        let is_wide = counted.counter.ty.bytes() == Some(8);
        let ty = if is_wide { Type::from_name("unsigned long") } else { UNSIGNED.clone() };
        let index = Var::new("index", "", &ty, Space::Register);
        let mut counter = Stmt::declare(&counted.counter, range.start + &index);
        counter.above = stmt.comments();

        let mut turn = counted.body.clone();
        if !turn.iter().filter_map(Stmt::declared).all(|it| self.kernel.has_unique_name(it)) {
            turn = vec![Stmt::new(Kind::Block(turn))];
        }
        if !once.is_empty() {
            let is_first = Expr::from(&counted.counter).binary("==", counted.first.clone());
            let note = format!("// Done once, and not for each {}.", counted.counter.name);
            turn.push(Stmt::when(is_first, once).under(&note));
        }
        let guarded = domain
            .guarded(&[domain.tests.clone(), range.tests].concat(), [repeated, turn].concat());
        self.kernel.body = [domain.names.clone(), vec![counter], guarded].concat();
        self.kernel.assume_all(assumptions.into_iter().chain(study.no_overlap()));
        let count = study.recorded(&range.extent).unwrap_or(1).max(1);
        let may_be_empty =
            !self.axes.iter().any(|it| it.extent == range.extent && !it.may_be_empty);
        self.axes.push(Axis {
            index,
            extent: range.extent,
            count,
            added_guard: None,
            may_be_empty,
        });
        Ok(counted)
    }

    /// Either the host knows both ends, or one is another index, as in a symmetric matrix.
    fn range(&self, study: &Study, domain: &Domain, counted: &Counted) -> Attempt<Range> {
        let Counted { counter, first, bound, test, line, .. } = counted;
        require!(
            domain.knows(study, first) && domain.knows(study, bound),
            "the ends of the loop on line {line} are read from memory"
        );
        let on_host = |end: &Expr| {
            // The guard that keeps a divisor from being zero does not go along.
            let may_trap = |node: &&Expr| {
                node.op == Op::Binary("/")
                    && study.polynomial(&node.args[1]).as_constant().is_none()
            };
            let value = study.resolve(end, &|var| var.space == Space::Register)?;
            (study.is_known_to_host(&value) && !value.nodes().iter().any(may_trap)).then_some(value)
        };
        let beyond_index = |end: &Expr, axis: &Axis| {
            study.polynomial(end).plus(&study.polynomial(&(&axis.index).into()), -1).as_constant()
        };
        let tests = vec![test.clone()];
        match (on_host(first), on_host(bound)) {
            (Some(least), Some(end)) => {
                // An unsigned difference would wrap around where the loop has no turn.
                let length = end.clone() - least;
                let is_signed = matches!(length.ty.kind, TypeKind::Integer { is_signed: true, .. });
                Ok(Range {
                    start: first.clone(),
                    extent: if is_signed { length } else { end },
                    tests,
                })
            }
            (None, Some(extent))
                if self.axes.iter().any(|it| beyond_index(first, it) >= Some(0)) =>
            {
                let has_begun = Expr::from(counter).binary(">=", first.clone());
                Ok(Range { start: 0.into(), extent, tests: vec![test.clone(), has_begun] })
            }
            (Some(_), None)
                if first.is_zero()
                    && let Some(axis) = self
                        .axes
                        .iter()
                        .find(|it| beyond_index(bound, it).is_some_and(|it| it <= 1)) =>
            {
                Ok(Range { start: 0.into(), extent: axis.extent.clone(), tests })
            }
            _ => decline!("the ends of the loop on line {line} differ between threads"),
        }
    }
}

/// Of the steps before and after the loop: those that every turn repeats, and those that store and are done once.
fn other_steps(
    study: &Study,
    domain: &Domain,
    counted: &Counted,
    [before, after]: [&[Stmt]; 2],
    assumptions: &mut Vec<String>,
) -> Attempt<(Vec<Stmt>, Vec<Stmt>)> {
    let stores = |stmt: &Stmt| study.footprint(stmt.alone()).stores().next().is_some();
    let repeated = Vec::from_iter(before.iter().filter(|it| !stores(it)).cloned());
    let once = Vec::from_iter(before.iter().chain(after).filter(|it| stores(it)).cloned());
    let (reads, single) = (study.footprint(&repeated), study.footprint(&once));
    let around = [&reads.accesses[..], &single.accesses].concat();
    let line = counted.line;
    let is_fixed =
        |place: &Expr| place.args.iter().all(|it| domain.resolved(study, it, None).is_some());
    let inside = study.footprint(&counted.body);
    let is_unknown = |it: &Access<'_>| study.is_stored(&it.root) && !it.place.is_some_and(is_fixed);
    require!(
        !around.iter().any(is_unknown),
        "the code around the loop on line {line} may use what it stores"
    );
    let apart = study.keeps_apart(counted, [&around, &inside.accesses], TurnPair::Any);
    assumptions.extend(apart.map_err(|array| {
        format!("the loop on line {line} and the code around it both use {array}")
    })?);

    let is_set_apart = single.written.is_empty()
        && single.declared.is_empty()
        && !single.has(Effects::ATOMIC)
        && once
            .nodes()
            .iter()
            .filter_map(|it| it.as_var())
            .all(|var| domain.knows(study, &var.into()))
        && !reads
            .accesses
            .iter()
            .any(|read| single.stores().any(|it| it.root.may_overlap(&read.root)))
        && always_runs(study, domain, counted);
    require!(
        once.is_empty() || is_set_apart,
        "a store beside the loop on line {line} cannot be given to its first turn"
    );
    Ok((repeated, once))
}

/// Whether the guard, or the loop's own constants, make sure that it has a first turn.
fn always_runs(study: &Study, domain: &Domain, counted: &Counted) -> bool {
    let gap = |low: &Expr, high: &Expr| study.polynomial(high).plus(&study.polynomial(low), -1);
    let trips = gap(&counted.first, &counted.bound);
    let implies = |test: &Expr| match test.parts() {
        (Op::Binary("<"), [low, high]) => {
            trips.clone().plus(&gap(low, high), -1).as_constant() >= Some(0)
        }
        _ => false,
    };
    trips.as_constant() > Some(0) || domain.tests.iter().any(implies)
}
