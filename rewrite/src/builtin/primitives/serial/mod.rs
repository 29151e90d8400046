//! Speeds up a loop whose turns have to stay in order, such as a running sum or a sweep.
//!
//! The loop goes in groups of turns, whose loads are made together. What a turn takes from the one before
//! stays in a register.

mod rows;
mod streams;

pub(crate) use rows::stage_rows;

use super::like_counter;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Expr, INT, Kernel, NodeId, Stmt, Var};
use crate::builtin::study::{Counted, Study};
use streams::Stream;

pub(crate) struct Serial {
    stmt: Stmt,
    pub counted: Counted,
    streams: Vec<Stream>,
    assumptions: Vec<String>,
}

/// The variables of a loop that goes in groups.
struct Groups {
    /// The counter's value at the start of a group, and the place within it.
    start: Var,
    turn: Var,
    /// For each stream, the element of the turn before, if the loop uses it.
    last: Vec<Option<Var>>,
}

impl Serial {
    pub(crate) fn of(kernel: &Kernel, study: &Study, id: NodeId) -> Attempt<Self> {
        let stmt = kernel.statement(id)?;
        let Some(counted) = study.counted(&stmt) else {
            decline!("the loop on line {} does not count up", stmt.line)
        };
        let (streams, mut assumptions) = streams::find(kernel, study, &counted)?;
        assumptions.extend(study.no_overlap());
        Ok(Self { stmt, counted, streams, assumptions })
    }

    /// The registers that one turn's elements take.
    pub(crate) fn words(&self) -> i64 {
        self.streams
            .iter()
            .filter(|it| it.gains_by_reading_ahead())
            .map(|it| (it.element.bytes + 3) / 4)
            .sum()
    }

    /// Each thread loads the elements of `count` turns into its own registers.
    ///
    /// ```text
    /// for (j = 1; j < n; j++)         for (j0 = 1; j0 < n; j0 += count) {
    ///     a[j] += a[j - 1];               for (turn …) ahead[turn] = a[j0 + turn];
    ///                                     for (turn …) { ahead[turn] += last; a[j0 + turn] = last = ahead[turn]; }
    ///                                 }
    /// ```
    pub(crate) fn read_ahead(mut self, kernel: &mut Kernel, count: &Expr) -> Attempt<()> {
        self.streams.retain(Stream::gains_by_reading_ahead);
        require!(
            !self.streams.is_empty(),
            "the loop on line {} loads nothing that could be loaded sooner",
            self.counted.line
        );
        let groups = self.groups(kernel);
        let buffer = |stream: &Stream| {
            stream.element.array(
                kernel,
                &format!("{}_ahead", stream.element.array),
                "",
                std::slice::from_ref(count),
            )
        };
        let buffers: Vec<Var> = self.streams.iter().map(buffer).collect();
        let elements = Vec::from_iter(buffers.iter().map(|it| Expr::from(it).at(&groups.turn)));

        let mut group = Vec::from_iter(buffers.iter().map(|it| Stmt::declare(it, None)));
        let loads = self.loads(&elements, std::slice::from_ref(&self.counted.test));
        if !loads.is_empty() {
            group.extend(self.each_turn(&groups, count, loads));
        }
        group.extend(self.turns(&groups, count, &elements, self.stores(&elements)));
        let code =
            [self.first_loads(&groups), vec![self.group_loop(&groups, count, group)]].concat();
        kernel.assume_all(self.assumptions);
        kernel.splice(self.stmt.id, code)
    }

    fn groups(&self, kernel: &mut Kernel) -> Groups {
        let counter = &self.counted.counter;
        let start = like_counter(kernel, counter, &format!("first_{}", counter.name));
        let last = |stream: &Stream| {
            let element = &stream.element;
            (!stream.previous.is_empty())
                .then(|| element.array(kernel, &format!("{}_prev", element.array), "", &[]))
        };
        Groups {
            last: self.streams.iter().map(last).collect(),
            turn: kernel.local("step", "int", &INT),
            start,
        }
    }

    /// Declares the registers for the turn before, with what the first turn takes from memory.
    fn first_loads(&self, groups: &Groups) -> Vec<Stmt> {
        let Counted { counter, first, test, .. } = &self.counted;
        let at_first = |value: &Expr| value.clone().with(counter, first).simplified();
        let load = |(stream, last): (&Stream, &Option<Var>)| {
            let value = stream
                .element
                .or_zero(&[at_first(test)], at_first(stream.previous_place.as_ref()?));
            Some(Stmt::declare(last.as_ref()?, value))
        };
        self.streams.iter().zip(&groups.last).filter_map(load).collect()
    }

    /// Fills `elements`, with zeros where `tests` fail.
    fn loads(&self, elements: &[Expr], tests: &[Expr]) -> Vec<Stmt> {
        let loaded = self.streams.iter().zip(elements).filter(|(stream, _)| stream.is_loaded);
        let load = |(stream, element): (&Stream, &Expr)| {
            element.clone().assign(None, stream.element.or_zero(tests, stream.place.clone()))
        };
        loaded.map(load).map(Stmt::eval).collect()
    }

    fn stores(&self, elements: &[Expr]) -> Vec<Stmt> {
        let stored = self.streams.iter().zip(elements).filter(|(stream, _)| stream.is_stored);
        stored
            .map(|(stream, element)| Stmt::eval(stream.place.clone().assign(None, element.clone())))
            .collect()
    }

    /// The counter's declaration for the place `turn` in a group.
    fn counter_at(&self, groups: &Groups, turn: Expr) -> Stmt {
        Stmt::declare(
            &self.counted.counter,
            Expr::from(&groups.start) + turn * self.counted.step.clone(),
        )
    }

    fn each_turn(&self, groups: &Groups, count: &Expr, code: Vec<Stmt>) -> Vec<Stmt> {
        let body = [vec![self.counter_at(groups, (&groups.turn).into())], code].concat();
        Stmt::unrolled(&groups.turn, count, body).alone().duplicate()
    }

    /// A group's turns, on `elements` in the place of the streams. Each ends with `stores`.
    fn turns(
        &self,
        groups: &Groups,
        count: &Expr,
        elements: &[Expr],
        stores: Vec<Stmt>,
    ) -> Vec<Stmt> {
        let (mut body, mut updates) = (self.counted.body.clone(), Vec::new());
        for ((stream, element), last) in self.streams.iter().zip(elements).zip(&groups.last) {
            body.replace(&mut |node| match last {
                Some(last) if stream.previous.contains(node) => Some(last.into()),
                _ => stream.spellings.contains(node).then(|| element.clone()),
            });
            updates.extend(
                last.iter().map(|it| Stmt::eval(Expr::from(it).assign(None, element.clone()))),
            );
        }
        let turn = Stmt::when(self.counted.test.clone(), [body, stores, updates].concat());
        self.each_turn(groups, count, vec![turn])
    }

    fn group_loop(&self, groups: &Groups, count: &Expr, body: Vec<Stmt>) -> Stmt {
        let Counted { first, bound, step, .. } = &self.counted;
        let mut stmt = Stmt::counted(
            &groups.start,
            [first.clone(), bound.clone(), step.clone() * count.clone()],
            body,
        );
        stmt.above = self.stmt.comments();
        stmt
    }
}
