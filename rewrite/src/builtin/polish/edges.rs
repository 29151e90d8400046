//! Makes a fast path and the loop for its edge easier to read.

use crate::builtin::ir::{Body, Effects, Expr, INT, Kernel, Kind, Op, Stmt};
use crate::builtin::primitives::jam::KEEP_ROLLED;
use crate::builtin::study::Study;

/// The fast path and the edge's loop, if `stmt` chooses between them.
fn paths(stmt: &mut Stmt) -> Option<(&Expr, &mut Vec<Stmt>, &mut Stmt)> {
    let Kind::If { test, then, otherwise } = &mut stmt.kind else { return None };
    let [edge] = &mut otherwise[..] else { return None };
    edge.above.iter().any(|line| line == KEEP_ROLLED).then_some((test, then, edge))
}

pub(super) fn explain(kernel: &mut Kernel) {
    let alignments = Vec::from_iter(kernel.runs.iter().map(|run| run.alignment()));
    kernel.edit_lists(|list| {
        for (test, fast, edge) in list.iter_mut().filter_map(paths) {
            let [whole, single] = match test.nodes().iter().any(|it| alignments.contains(it)) {
                true => [
                    "// In range and aligned: use vector accesses.",
                    "// Tail or unaligned: one element at a time.",
                ],
                false => [
                    "// Interior: the whole group is in range, with no further tests.",
                    "// Boundary: one at a time.",
                ],
            };
            if let Some(first) = fast.first_mut() {
                first.above.insert(0, whole.to_owned());
            }
            edge.above.insert(0, single.to_owned());
        }
    });
}

/// ```text
/// for (int item = 0; item < ITEMS; item++) {      for (int i = first; i < n && i - first < ITEMS; i++) …
///     int i = first + item;
///     if (i < n) …
/// }
/// ```
pub(super) fn count_with_index(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for (_, _, edge) in list.iter_mut().filter_map(paths) {
            if let Some(kind) = counted_with_index(&study, edge) {
                edge.kind = kind;
                // Only a long body is worth a pragma that keeps it from being copied.
                if !edge.bodies()[0].all().iter().any(|it| it.is_loop()) {
                    edge.above.retain(|line| line != KEEP_ROLLED);
                }
            }
        }
    });
}

fn counted_with_index(study: &Study, edge: &Stmt) -> Option<Kind> {
    let counted =
        study.counted(edge).filter(|it| it.first.is_zero() && it.step.op == Op::Int(1))?;
    let [Stmt { kind: Kind::Declare(index, Some(value)), .. }, guard] = &counted.body[..] else {
        return None;
    };
    let Kind::If { test, then, otherwise } = &guard.kind else { return None };
    let (Op::Binary("+"), [first, item]) = value.parts() else { return None };
    let (own, inside) = (Expr::from(index), study.footprint(&counted.body));
    let is_bound = |part: &&Expr| {
        matches!(part.parts(), (Op::Binary("<"), [left, bound]) if *left == own
            && !bound.vars().any(|it| it == index)
            && bound.nodes().iter().all(|it| it.op != Op::Binary("/") && it.op != Op::Binary("%"))
            && study.is_invariant(bound, &inside)
            && study.footprint_of(bound).accesses.is_empty())
    };
    let mut others = test.chain("&&");
    let bound = others.remove(others.iter().position(is_bound)?);
    let is_plain = otherwise.is_empty()
        && item.as_var() == Some(&counted.counter)
        && first
            .as_var()
            .is_some_and(|it| it.ty.kind == index.ty.kind && !inside.written.contains(it))
        && !guard.alone().mentions(&counted.counter)
        && !study.is_changed(index)
        && !test.is_sealed()
        && study.is_repeatable(test)
        && !inside.has(Effects::BARRIER)
        && then.iter().filter_map(Stmt::declared).all(|it| it.name != index.name);
    is_plain.then_some(())?;

    let body = match others.is_empty() {
        true => then.clone(),
        false => vec![Stmt::when(Expr::all_of(others.into_iter().cloned()), then.clone())],
    };
    // Unlike `first + ITEMS`, the difference cannot overflow.
    let is_in_group = (own.clone() - first.clone()).binary("<", counted.bound);
    Some(Kind::For {
        start: vec![Stmt::declare(&index.changed(|it| it.drop_const()), first.clone())],
        test: Some(bound.clone().binary("&&", is_in_group)),
        step: Some(Expr::new(Op::Increment { by: 1, is_postfix: true }, vec![own], &INT)),
        body,
    })
}
