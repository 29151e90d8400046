//! Takes the tests for an image's edges out of a window's loops, for the threads that are far from them.
//!
//! ```text
//! for (a = -R; a <= R; a++)                           if (y - R >= 0 && y + R < h)
//!     if (y + a >= 0 && y + a < h) sum += in[y + a];      for (a = -R; a <= R; a++) sum += in[y + a];
//! ```
//!
//! A clamp is such a test too, whether `min` and `max` or an `if` makes it.

use warpsmith_extractor::syntax::TypeKind;

use super::tidy::inline_scopes;
use crate::builtin::Attempt;
use crate::builtin::ir::{BOOL, Body, Expr, Kernel, Kind, NodeId, Op, Stmt, Var};
use crate::builtin::study::{Footprint, Point, Study};

const SAMPLED_WARPS: i64 = 32;
/// A warp at an edge runs both paths, so no test may fail in more of them.
const MOST_WARPS_AT_EDGE: usize = 5;
const MOST_CORNERS: usize = 4;

/// Gives the tests under which `id`, the loop over a thread's elements, still does what it did.
pub(super) fn assume_inside(kernel: &mut Kernel, id: NodeId) -> Attempt<Vec<Expr>> {
    let original = kernel.statement(id)?;
    // If no clamp ever acts, the indices keep their first values, and those decide whether one acts.
    let (mut unclamped, mut hopeful) = (vec![original.clone()], kernel.clone());
    let heads = original.alone().all().into_iter().flat_map(Stmt::fixed_parts);
    let counters = Vec::from_iter(heads.filter_map(Stmt::declared));
    unclamped.edit_inner_lists(&mut |list| list.retain(|it| !is_clamp(it, &counters)));
    hopeful.splice(id, unclamped)?;
    for assumed in [hopeful, kernel.clone()] {
        let study = Study::of(&assumed);
        let inside = study.footprint(assumed.body.find(id).map_or(&[], Stmt::alone));
        let (mut list, ranges, tests) = (vec![original.clone()], Vec::new(), Vec::new());
        let mut settler =
            Settler { study: &study, inside: &inside, ranges, tests, parts_elements: false };
        settler.list(&mut list);
        if settler.parts_elements && study.footprint(&list).written.is_subset(&inside.written) {
            kernel.splice(id, list)?;
            inline_scopes(kernel);
            return Ok(settler.tests);
        }
    }
    Ok(Vec::new())
}

/// An `if` that only changes indices. One that moves a loop's counter could take it past its ends.
fn is_clamp(stmt: &Stmt, counters: &[&Var]) -> bool {
    let is_index = |var: &Var| var.ty.is_index() && !counters.contains(&var);
    let is_part = |part: &&Stmt| match &part.kind {
        Kind::If { .. } | Kind::Block(_) => true,
        Kind::Eval(it) => {
            matches!(it.op, Op::Assign(_)) && it.args[0].as_var().is_some_and(is_index)
        }
        _ => false,
    };
    matches!(stmt.kind, Kind::If { .. }) && stmt.alone().all().iter().all(is_part)
}

/// A loop's counter with its first and last value, in terms of what is outside all the loops.
type Range = (Var, [Expr; 2]);

struct Settler<'a> {
    study: &'a Study,
    inside: &'a Footprint<'a>,
    /// Of the loops around the current statement, the one over the elements first.
    ranges: Vec<Range>,
    tests: Vec<Expr>,
    /// Whether a settled test differs between a thread's elements. They make the others together, at little cost.
    parts_elements: bool,
}

impl Settler<'_> {
    fn list(&mut self, list: &mut Vec<Stmt>) {
        for stmt in list.iter_mut() {
            let depth = self.ranges.len();
            match stmt.is_loop() {
                true => self.ranges.extend(self.range(stmt)),
                false => stmt.exprs_mut().into_iter().for_each(|it| self.settle(it)),
            }
            if let Kind::If { test, then, otherwise } = &mut stmt.kind
                && let Some(holds) = truth(test)
            {
                stmt.kind = Kind::Block(std::mem::take(if holds { then } else { otherwise }));
            }
            stmt.bodies_mut().into_iter().for_each(|body| self.list(body));
            self.ranges.truncate(depth);
        }
        list.retain(|it| !matches!(&it.kind, Kind::Block(inner) if inner.is_empty()));
    }

    fn range(&self, stmt: &Stmt) -> Option<Range> {
        let counted = self.study.counted(stmt)?;
        self.study.polynomial(&counted.step).as_constant().filter(|&step| step > 0)?;
        let last = match counted.test.parts() {
            (Op::Binary("<="), [_, last]) => last.clone(),
            _ => counted.bound - 1,
        };
        let ty = &counted.counter.ty;
        let end = |value: &Expr| {
            let value = self.resolved(value, &[])?;
            Some(if value.ty.kind == ty.kind { value } else { value.cast(&ty.name, ty) })
        };
        Some((counted.counter.clone(), [end(&counted.first)?, end(&last)?]))
    }

    /// `expr` in terms of the counters of `ranges`, and of what no turn changes.
    fn resolved(&self, expr: &Expr, ranges: &[Range]) -> Option<Expr> {
        let is_counter = |var: &Var| ranges.iter().any(|(own, _)| own == var);
        let is_hidden = |var: &Var| self.inside.declared.contains(var) && !is_counter(var);
        let expr = self.study.resolve(expr, &is_hidden)?;
        let is_fixed = expr.vars().all(|it| is_counter(it) || !self.inside.written.contains(it));
        let loads = !self.study.footprint_of(&expr).accesses.is_empty();
        (is_fixed && !loads && self.study.is_repeatable(&expr)).then_some(expr)
    }

    fn settle(&mut self, expr: &mut Expr) {
        if expr.is_sealed() {
            return;
        }
        expr.args.iter_mut().for_each(|it| self.settle(it));
        let settled = match expr.parts() {
            (Op::Binary("<" | "<=" | ">" | ">="), _) => self.outcome(expr).map(literal),
            (Op::Unary("!"), [inner]) => truth(inner).map(|it| literal(!it)),
            (Op::Binary(operator @ ("&&" | "||")), [a, b]) => match [a, b].map(truth) {
                [Some(own), _] if own == (*operator == "||") => Some(literal(own)),
                [_, Some(own)] if own == (*operator == "||") => {
                    self.study.is_repeatable(a).then(|| literal(own))
                }
                [Some(_), _] => Some(b.clone()).filter(|it| it.ty == *BOOL),
                [_, Some(_)] => Some(a.clone()).filter(|it| it.ty == *BOOL),
                _ => None,
            },
            (Op::Conditional, [test, yes, no]) => {
                truth(test).map(|it| if it { yes } else { no }.clone())
            }
            (Op::Call(name, _), [a, b]) if name == "min" || name == "max" => {
                let keeps_first =
                    a.clone().binary(if name == "min" { "<=" } else { ">=" }, b.clone());
                self.outcome(&keeps_first).map(|it| if it { a } else { b }.clone())
            }
            _ => None,
        };
        if let Some(value) = settled {
            let is_same_type = value.ty.kind == expr.ty.kind;
            *expr = if is_same_type { value } else { value.cast(&expr.ty.name, &expr.ty) };
        }
    }

    /// What the comparison gives in every turn of most threads. That is then taken for granted.
    fn outcome(&mut self, comparison: &Expr) -> Option<bool> {
        comparison.args.iter().all(|it| it.ty.is_index()).then_some(())?;
        let comparison = self.resolved(comparison, &self.ranges)?;
        let is_used = |(counter, _): &Range| comparison.vars().any(|var| var == counter);
        let (elements, window) = self.ranges.split_first()?;
        window.iter().any(is_used).then_some(())?;
        let parts_elements = is_used(elements);
        [(true, comparison.clone()), (false, comparison.negated())].into_iter().find_map(
            |(outcome, test)| {
                let tests = self.at_corners(&test).filter(|it| self.usually_hold(it))?;
                for test in tests {
                    self.tests.extend((!self.tests.contains(&test)).then_some(test));
                }
                self.parts_elements |= parts_elements;
                Some(outcome)
            },
        )
    }

    /// Tests of the loops' ends, which hold only if `test` does in all turns.
    fn at_corners(&self, test: &Expr) -> Option<Vec<Expr>> {
        let (Op::Binary(operator), [left, right]) = test.parts() else { return None };
        let sides = [left, right].map(|it| self.study.polynomial(it));
        let is_unsigned =
            |it: &Expr| matches!(it.ty.kind, TypeKind::Integer { is_signed: false, .. });
        let may_wrap = test.args.iter().any(is_unsigned);
        let mut tests = vec![test.clone()];
        for (counter, [first, last]) in &self.ranges {
            if !test.vars().any(|var| var == counter) {
                continue;
            }
            let [left, right] = sides.each_ref().map(|it| self.study.slope(it, &counter.into()));
            let ends = match left?.plus(&right?, -1).as_constant().filter(|_| !may_wrap) {
                Some(slope) if (slope > 0) == operator.starts_with('<') => vec![last],
                Some(_) => vec![first],
                None => vec![first, last],
            };
            let at_ends =
                |test: &Expr| Vec::from_iter(ends.iter().map(|it| test.clone().with(counter, it)));
            tests = tests.iter().flat_map(at_ends).collect();
        }
        (tests.len() <= MOST_CORNERS).then(|| tests.into_iter().map(tidied).collect())
    }

    fn usually_hold(&self, tests: &[Expr]) -> bool {
        let (grid, block) = (self.study.grid(), self.study.block());
        let is_at_edge = |&warp: &i64| {
            // Steps of an irrational share spread the warps evenly, whatever the sizes are.
            let spread = |sizes: [i64; 3], shares: [f64; 3]| -> [i64; 3] {
                let at =
                    |axis: usize| (shares[axis] * (warp + 1) as f64).fract() * sizes[axis] as f64;
                [0, 1, 2].map(|axis| at(axis) as i64)
            };
            let [x, y, z] = spread(block, [0.414, 0.732, 0.236]);
            [x / 32 * 32, (x | 31).min(block[0] - 1)].into_iter().any(|x| {
                let block = spread(grid, [0.618_034, 0.754_878, 0.569_840]);
                let lane = Point { thread: [x, y, z], block, ..Point::default() };
                tests.iter().any(|test| self.study.value(test, &lane).is_none_or(|it| it == 0))
            })
        };
        (0..SAMPLED_WARPS).filter(is_at_edge).count() <= MOST_WARPS_AT_EDGE
    }
}

fn literal(holds: bool) -> Expr {
    Expr::literal(&holds.to_string(), &BOOL)
}

fn truth(expr: &Expr) -> Option<bool> {
    [false, true].into_iter().find(|&it| *expr == literal(it))
}

/// With `y - R` for `y + -R`.
fn tidied(test: Expr) -> Expr {
    fn without_sign(term: &Expr) -> Option<Expr> {
        match term.parts() {
            _ if term.is_sealed() => None,
            (Op::Unary("-"), [inner]) => Some(inner.clone()),
            (Op::Binary("/"), [top, by]) if term.ty.name == "int" => {
                Some(without_sign(top)? / by.clone())
            }
            _ => None,
        }
    }
    let mut test = test.simplified();
    test.replace(&mut |node| match node.parts() {
        (Op::Binary("+"), [start, term]) if term.ty.name == "int" => {
            Some(start.clone() - without_sign(term)?)
        }
        _ => None,
    });
    test
}
