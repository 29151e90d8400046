//! Divides once for all turns of an unrolled loop, where they take neighbouring values of a flat index.
//! Their remainders are then neighbours too, and so are the elements that those lead to.
//!
//! ```text
//! for (item …) {                          if (first % n + (ITEMS - 1) < n) for (item …) {
//!     row = (first + item) / n;               row = first / n;
//!     col = (first + item) % n;               col = first % n + item;
//! ```

use warpsmith_extractor::syntax::TypeKind;

use super::jam::items_loop;
use super::stage::always_evaluated;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Expr, Kernel, NodeId, Op};
use crate::builtin::study::{Counted, Study};

const MAX_DIVISIONS: usize = 8;

/// Gives the tests under which the loop still does what it did.
pub(super) fn share_divisions(kernel: &mut Kernel, id: NodeId) -> Attempt<Vec<Expr>> {
    let mut tests: Vec<Expr> = Vec::new();
    for _ in 0..MAX_DIVISIONS {
        let study = Study::of(kernel);
        let counted = items_loop(&study, kernel, id)?;
        let mut divisions = certain_divisions(&study, &counted).into_iter();
        let Some((division, [first, divisor])) =
            divisions.find_map(|it| Some((it.clone(), first_and_divisor(&study, &counted, it)?)))
        else {
            break;
        };
        let remainder = first.clone() % divisor.clone();
        let is_signed = matches!(first.ty.kind, TypeKind::Integer { is_signed: true, .. });
        let last = remainder.clone() + (counted.bound.clone() - 1);
        let needed = is_signed.then(|| first.clone().binary(">=", 0)).into_iter();
        for test in needed.chain([last.binary("<", divisor.clone())]) {
            if !tests.contains(&test) {
                tests.push(test);
            }
        }
        let quotient = first / divisor;
        let mut stmt = kernel.statement(id)?;
        stmt.bodies_mut()[0].replace(&mut |node| match node.op {
            _ if node.args != division.args || node.is_sealed() => None,
            Op::Binary("/") => Some(quotient.clone()),
            Op::Binary("%") => Some(remainder.clone() + &counted.counter),
            _ => None,
        });
        kernel.splice(id, vec![stmt])?;
    }
    Ok(tests)
}

/// Those that every turn makes, so that the tests divide by nothing that the kernel would not.
fn certain_divisions<'a>(study: &Study, counted: &'a Counted) -> Vec<&'a Expr> {
    let mut found = Vec::new();
    let reached = counted.body.iter().take_while(|it| !study.footprint(it.alone()).jumps());
    for stmt in reached.filter(|it| !it.is_loop()) {
        stmt.exprs().into_iter().for_each(|expr| always_evaluated(expr, &mut found));
    }
    let sealed: Vec<&Expr> =
        found.iter().filter(|it| it.is_sealed()).flat_map(|it| it.nodes()).collect();
    let is_open = |node: &Expr| !sealed.iter().any(|it| std::ptr::eq(*it, node));
    found.retain(|it| matches!(it.op, Op::Binary("/" | "%")) && it.ty.is_index() && is_open(it));
    found
}

/// The first turn's dividend and the divisor, in terms of what is outside the loop. `None` unless the
/// turns count up by one, and the recorded launch keeps them all within one row.
fn first_and_divisor(study: &Study, counted: &Counted, division: &Expr) -> Option<[Expr; 2]> {
    let (inside, counter) = (study.footprint(&counted.body), &counted.counter);
    let outside = |part: &Expr| study.resolve(part, &|var| inside.declared.contains(var));
    let (dividend, divisor) = (outside(&division.args[0])?, outside(&division.args[1])?);
    let slope = study.slope(&study.polynomial(&dividend), &counter.into())?.as_constant()?;
    let first = dividend.with(counter, &0.into()).simplified();
    let count = study.recorded(&counted.bound)?;
    let is_round = |part: &Expr| study.power_of_two_in(&study.polynomial(part)) % count == 0;
    let is_fixed = |part: &Expr| study.is_invariant(part, &inside) && study.is_repeatable(part);
    let is_shared = slope == 1 && !divisor.vars().any(|var| var == counter);
    (is_shared && [&first, &divisor].into_iter().all(|it| is_round(it) && is_fixed(it)))
        .then_some([first, divisor])
}
