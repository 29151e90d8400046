//! Sorts a guard's tests by what they limit. A block may fetch a row's operands only if some column of the
//! original does, so the tests must leave a rectangle or a triangle.

use warpsmith_extractor::syntax::TypeKind;

use crate::builtin::Attempt;
use crate::builtin::ir::{Expr, Kind, Op, Stmt, Var};
use crate::builtin::primitives::axes::Threads;
use crate::builtin::primitives::domain::Domain;
use crate::builtin::study::{Polynomial, Study};

pub(super) struct Ranges {
    /// The tests that differ between the outputs of a block, in the author's order.
    pub(super) of_output: Vec<Expr>,
    /// For the columns and the rows: the tests that some output has that index.
    pub(super) is_read: [Vec<Expr>; 2],
    /// A block that fails one of these has nothing to do.
    of_block: Vec<Expr>,
    triangle: Option<Triangle>,
}

/// The outputs whose index along the axis `larger` is at least `gap` more than the other.
#[derive(Clone, Copy)]
struct Triangle {
    larger: usize,
    gap: i64,
}

impl Ranges {
    pub(super) fn of(study: &Study, domain: &Domain, threads: &Threads) -> Attempt<Self> {
        let indices = [&threads.axes[0].index, &threads.axes[1].index];
        let (mut of_output, mut of_block, mut triangle) = (Vec::new(), Vec::new(), None);
        let mut limits = [Vec::new(), Vec::new()];
        for test in &domain.tests {
            let axes = Vec::from_iter((0..2).filter(|&axis| study.depends_on(test, indices[axis])));
            match axes[..] {
                [] => {
                    of_block.push(test.clone());
                    continue;
                }
                [axis] if is_upper_limit(study, test, indices[axis]) => {
                    limits[axis].push(test.clone())
                }
                [_, _]
                    if triangle.is_none()
                        && let Some(found) = Triangle::of(study, test, indices) =>
                {
                    triangle = Some(found);
                }
                _ => decline!("the guard is more than an upper limit on each index"),
            }
            of_output.push(test.clone());
        }

        let name =
            |axis: usize| Expr::from(domain.alias(study, indices[axis]).unwrap_or(indices[axis]));
        let limits_at = |axis: usize, value: &Expr| {
            let mut tests = limits[axis].clone();
            tests.iter_mut().for_each(|it| *it = with_index(study, it, indices[axis], value));
            tests
        };
        let mut is_read = limits.clone();
        for (axis, own) in threads.axes.iter().enumerate() {
            let least = triangle.filter(|it| it.larger == axis).map_or(0, |it| it.gap);
            // Unless the grid is empty then, the first index need not pass.
            let is_sure = |test: &Expr| {
                let bound = study.polynomial(&test.args[1]);
                let is_extent = bound == study.polynomial(&own.extent)
                    || own
                        .added_guard
                        .as_ref()
                        .is_some_and(|it| study.polynomial(&it.args[1]) == bound);
                let is_of_index = study.unwrapped(&test.args[0]).as_var() == Some(&own.index);
                is_extent && is_of_index && least == 0 && !own.may_be_empty
            };
            let at_least = limits[axis].iter().zip(limits_at(axis, &least.into()));
            of_block.extend(at_least.filter(|(test, _)| !is_sure(test)).map(|(_, first)| first));
        }
        if let Some(Triangle { larger, gap }) = triangle {
            is_read[larger].extend((gap > 0).then(|| name(larger).binary(">=", gap)));
            let partner = limits_at(larger, &(name(1 - larger) + gap));
            let own = Vec::from_iter(limits[1 - larger].iter().map(|it| room(study, it)));
            is_read[1 - larger]
                .extend(partner.into_iter().filter(|it| !own.contains(&room(study, it))));
        }
        of_block.dedup_by(|next, last| {
            room(study, next).is_some_and(|it| Some(it) == room(study, last))
        });
        Ok(Self { of_output, is_read, of_block, triangle })
    }

    /// Ends a block with no output in range. Its indices begin at `starts`, and there are `spans` of them.
    pub(super) fn block_exit(&self, starts: &[Expr; 2], spans: [&Expr; 2]) -> Option<Stmt> {
        let past_diagonal = self.triangle.map(|Triangle { larger, gap }| {
            (starts[larger].clone() + spans[larger].clone())
                .binary("<=", starts[1 - larger].clone() + gap)
        });
        let failures = self.of_block.iter().map(|it| it.clone().negated()).chain(past_diagonal);
        let test = failures.reduce(|any, next| any.binary("||", next))?;
        let exit = Stmt::when(test, vec![Stmt::new(Kind::Return(None))]);
        Some(match self.triangle {
            Some(_) => exit.under("// A block on the far side of the diagonal has nothing to do."),
            None => exit,
        })
    }
}

/// `test` for another value of `index`. That takes the place of the author's name for the index too.
pub(super) fn with_index(study: &Study, test: &Expr, index: &Var, value: &Expr) -> Expr {
    let is_index = |var: &Var| study.unwrapped(&var.into()).as_var() == Some(index);
    let is_derived = |var: &Var| !is_index(var) && study.depends_on(&var.into(), index);
    let mut moved = study.resolve(test, &is_derived).unwrap_or_else(|| test.clone());
    moved.replace(&mut |node| node.as_var().is_some_and(is_index).then(|| value.clone()));
    moved.simplified()
}

/// What is at least zero exactly where the comparison `test` holds, if no unsigned side can wrap around.
fn room(study: &Study, test: &Expr) -> Option<Polynomial> {
    let (Op::Binary(operator @ ("<" | "<=" | ">" | ">=")), [left, right]) = test.parts() else {
        return None;
    };
    let (low, high) = if operator.starts_with('<') { (left, right) } else { (right, left) };
    let may_wrap = |node: &&Expr| {
        node.op == Op::Binary("-")
            && matches!(node.ty.kind, TypeKind::Integer { is_signed: false, .. })
    };
    (low.ty.is_integer() && high.ty.is_integer() && !study.sources(low).iter().any(may_wrap))
        .then_some(())?;
    let strictness = Polynomial::constant((operator.len() == 1).into());
    Some(study.polynomial(high).plus(&study.polynomial(low), -1).plus(&strictness, -1))
}

fn is_upper_limit(study: &Study, test: &Expr, index: &Var) -> bool {
    let slope = room(study, test).and_then(|room| study.slope(&room, &index.into()));
    slope.and_then(|it| it.as_constant()).is_some_and(|it| it < 0)
}

impl Triangle {
    fn of(study: &Study, test: &Expr, indices: [&Var; 2]) -> Option<Self> {
        let (room, indices) = (room(study, test)?, indices.map(|it| study.polynomial(&it.into())));
        let subtracts = study.sources(test).iter().any(|it| it.op == Op::Binary("-"));
        (0..2).find_map(|larger| {
            let rest = room.clone().plus(&indices[larger], -1).plus(&indices[1 - larger], 1);
            let gap = -rest.as_constant()?;
            (gap >= 0 && !subtracts).then_some(Self { larger, gap })
        })
    }
}
