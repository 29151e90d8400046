//! Tiles a loop whose operands are shared along the rows and columns of the output.
//!
//! Each output still sees the same values in the same order. What has to be shown is that every element fetched
//! is one that the original reads, that nothing writes it, and that all threads reach the barriers together.

mod fetch;
mod operands;
mod ranges;
mod registers;
mod shared;

pub(crate) use operands::Operand;
pub(crate) use registers::Sizes;

use super::axes::Threads;
use super::domain::Domain;
use super::like_counter;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, INT, Kernel, Op, Stmt, Var};
use crate::builtin::study::{Counted, Study};
use ranges::Ranges;

/// A shorter loop does not pay for the barriers.
const LEAST_TRIPS: i64 = 4;

pub(crate) struct Tiling {
    /// Its axes are the output's columns and rows.
    pub threads: Threads,
    study: Study,
    domain: Domain,
    ranges: Ranges,
    /// The loop's place among the domain's steps.
    position: usize,
    pub counted: Counted,
    pub operands: Vec<Operand>,
}

impl Tiling {
    /// For the first of the threads' loops that can be tiled.
    pub(crate) fn of(threads: &Threads) -> Attempt<Self> {
        require!(
            threads.axes.len() > 1,
            "the threads have one index, so they form no rows and columns"
        );
        let study = Study::of(&threads.kernel);
        let domain = Domain::of(&study, threads);
        require!(
            !study.footprint(&domain.steps).returns,
            "a thread can return from within a loop or a nested branch"
        );
        let mut outcome = Err("no loop runs in every thread".to_owned());
        for stmt in domain.steps.iter().filter(|it| it.is_loop()) {
            outcome = outcome.or_else(|_| Self::of_loop(threads, &study, &domain, stmt));
        }
        outcome
    }

    fn of_loop(threads: &Threads, study: &Study, domain: &Domain, stmt: &Stmt) -> Attempt<Self> {
        let line = stmt.line;
        let Some(counted) = study.counted(stmt).filter(|it| it.step.op == Op::Int(1)) else {
            decline!("the loop on line {line} does not count up by one")
        };
        let inside = study.footprint(&counted.body);
        require!(
            !counted.body.all().iter().any(|it| it.is_loop()),
            "the loop on line {line} holds another loop"
        );
        require!(!inside.jumps(), "the loop on line {line} has jumps in it");
        require!(
            inside.stores().next().is_none() && !inside.has(Effects::OUTPUT),
            "the loop on line {line} stores more than its running results"
        );
        let trips = study.trips(&counted, &threads.typical());
        require!(trips.is_none_or(|it| it >= LEAST_TRIPS), "the loop on line {line} is too short");
        let Some(axes) = choose_axes(threads, study, domain, &counted) else {
            decline!(
                "the loop on line {line} does not read one unchanging array by row and another by column"
            )
        };
        let is_blocks = |end: &Expr| {
            domain.knows(study, end)
                && !axes.iter().any(|&axis| study.depends_on(end, &threads.axes[axis].index))
        };
        require!(
            is_blocks(&counted.first) && is_blocks(&counted.bound),
            "the ends of the loop on line {line} differ between threads"
        );

        let mut threads = threads.clone();
        threads.keep_for_tiles(&axes)?;
        let study = Study::of(&threads.kernel);
        let domain = Domain::of(&study, &threads);
        let position = domain.steps.iter().position(|it| it.id == stmt.id);
        let found = position.and_then(|at| Some((at, study.counted(&domain.steps[at])?)));
        let Some((position, mut counted)) = found else {
            decline!("the loop on line {line} was lost")
        };
        counted.body = operands::with_macros_written_out(&study, &counted.body);
        let operands = operands::find(&threads, &study, &domain, &counted, [0, 1]);
        let ranges = Ranges::of(&study, &domain, &threads)?;
        Ok(Self { threads, study, domain, ranges, position, counted, operands })
    }

    pub(crate) fn trips(&self) -> Option<i64> {
        self.study.trips(&self.counted, &self.threads.typical())
    }

    /// In the recorded launch, if each takes this many columns and rows.
    pub(crate) fn block_count(&self, per_block: [i64; 2]) -> i64 {
        let along = |axis: usize| (self.threads.axes[axis].count - 1) / per_block[axis] + 1;
        along(0).saturating_mul(along(1)).saturating_mul(self.study.grid()[2])
    }

    /// The author's name for the columns or the rows.
    pub(crate) fn index_name(&self, axis: usize) -> String {
        let alias = self.domain.alias(&self.study, self.index(axis));
        alias.map_or(["column", "row"][axis], |it| &it.name).to_owned()
    }

    fn index(&self, axis: usize) -> &Var {
        &self.threads.axes[axis].index
    }

    /// A name for something of an operand's.
    fn name_for(&self, operand: &Operand, suffix: &str) -> String {
        let array = &operand.element.array;
        match self.operands.iter().filter(|it| it.element.array == *array).count() {
            1 => format!("{array}_{suffix}"),
            _ => format!("{array}_{}_{suffix}", self.index_name(operand.axis)),
        }
    }

    /// The loop's body, with what `element` gives for each operand's position in the place of its value.
    fn body_with(&self, element: impl Fn(usize) -> Expr) -> Vec<Stmt> {
        let mut body = self.counted.body.clone();
        body.replace(&mut |node| {
            self.operands.iter().position(|it| it.value == *node).map(&element)
        });
        body
    }

    /// Whether an output that is out of range can go through the loop too, without a load that it must not make.
    pub(crate) fn is_harmless(&self) -> bool {
        let body = self.body_with(|_| 0.into());
        let certain = operands::always_evaluated_in(&body);
        let before = self.steps_around()[0].iter().filter_map(Stmt::declared);
        let own = Vec::from_iter(before.chain([self.index(0), self.index(1)]));
        let is_blocks_own = |place: &Expr| {
            certain.iter().any(|it| std::ptr::eq(*it, place))
                && self.domain.resolved(&self.study, place, Some(&self.counted.counter)).is_some()
                && !own.iter().any(|var| self.study.depends_on(place, var))
        };
        let rest = self.study.footprint(&body);
        // Such an output's variables are zero, and could lead outside an array of its own.
        let is_local_element = |node: &&Expr| {
            node.op == Op::Index
                && node.args[0].ty.is_array()
                && self.study.polynomial(&node.args[1]).as_constant().is_none()
                && self.study.footprint_of(node).accesses.is_empty()
        };
        rest.accesses.iter().all(|it| it.place.is_some_and(is_blocks_own))
            && !body.nodes().iter().any(is_local_element)
    }

    /// The steps before the loop, and those after it.
    fn steps_around(&self) -> [&[Stmt]; 2] {
        [&self.domain.steps[..self.position], &self.domain.steps[self.position + 1..]]
    }

    /// The tests that the original reads `operand`.
    fn is_read(&self, operand: &Operand) -> Vec<Expr> {
        [&self.ranges.is_read[operand.axis][..], std::slice::from_ref(&self.counted.test)].concat()
    }

    /// `code` for these values of some indices and of the counter.
    fn at(&self, given: &[(usize, Expr)], counter: Expr, mut code: Vec<Stmt>) -> Vec<Stmt> {
        if code.mentions(&self.counted.counter) {
            code.insert(0, Stmt::declare(&self.counted.counter, counter));
        }
        let given =
            Vec::from_iter(given.iter().map(|(axis, value)| (self.index(*axis), value.clone())));
        self.domain.at(&self.study, &given, code)
    }

    /// The variables for the counter's value at the start of a tile, and for the place within it.
    fn tile_counters(&self, kernel: &mut Kernel) -> [Var; 2] {
        let counter = &self.counted.counter;
        let within =
            if counter.name.len() == 1 { counter.name.repeat(2) } else { "step".to_owned() };
        [
            like_counter(kernel, counter, &format!("{}0", counter.name)),
            kernel.local(&within, "int", &INT),
        ]
    }

    /// The loop over tiles of `depth` turns.
    fn tile_loop(&self, start: &Var, depth: &Expr, body: Vec<Stmt>) -> Stmt {
        let range = [self.counted.first.clone(), self.counted.bound.clone(), depth.clone()];
        let mut stmt = Stmt::counted(start, range, body);
        stmt.above = self.domain.steps[self.position].comments();
        stmt.apart()
    }

    /// The loop over one tile's turns, unrolled by `unrolled`. A last tile is cut short, unless its zeros change nothing.
    fn turn_loop(
        &self,
        kernel: &mut Kernel,
        [start, within]: &[Var; 2],
        [depth, unrolled]: [&Expr; 2],
        body: Vec<Stmt>,
    ) -> Vec<Stmt> {
        let each = |count: Expr| Stmt::counted(within, [0.into(), count, 1.into()], body);
        let pragma = format!("#pragma unroll {unrolled}");
        if operands::ignores_zeros(&self.study, &self.counted, &self.operands) {
            return vec![each(depth.clone()).under(if depth == unrolled {
                "#pragma unroll"
            } else {
                &pragma
            })];
        }
        let left = self.counted.bound.clone() - start;
        let count = match left.ty == *INT {
            true => Expr::call("min", Effects::empty(), vec![depth.clone(), left], &INT),
            false => left.clone().binary("<", depth.clone()).choose(left, depth.clone()),
        };
        let steps = kernel.local("steps", "const int", &INT);
        vec![Stmt::declare(&steps, count), each((&steps).into()).under(&pragma)]
    }
}

/// The two axes with operands of their own, the one that walks the output first.
fn choose_axes(
    threads: &Threads,
    study: &Study,
    domain: &Domain,
    counted: &Counted,
) -> Option<[usize; 2]> {
    let counted = Counted {
        body: operands::with_macros_written_out(study, &counted.body),
        ..counted.clone()
    };
    let (whole, typical, count) =
        (study.footprint(&domain.steps), threads.typical(), threads.axes.len());
    let has_operands = |pair: &[usize; 2]| {
        let operands = operands::find(threads, study, domain, &counted, *pair);
        (0..2).all(|axis| operands.iter().any(|it| it.axis == axis))
    };
    let scattered_stores = |[x, _]: &[usize; 2]| {
        let walks = |place| study.is_contiguous(place, &typical, &threads.axes[*x].index);
        whole.stores().filter(|it| !it.place.is_some_and(walks)).count()
    };
    let pairs = (0..count).flat_map(|x| (0..count).map(move |y| [x, y])).filter(|[x, y]| x != y);
    pairs.filter(has_operands).min_by_key(scattered_stores)
}
