//! Turns a kernel that was tiled by hand, and has lost its shared memory, back into its plain loop.

use super::tidy::remove_dead;
use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::study::{Counted, Study};

/// A thread whose results are not stored need not work them out.
///
/// ```text
/// for (k …) sum += row < m ? a[…] : 0;       if (row < m) {
/// if (row < m) c[…] = sum;                       for (k …) sum += row < m ? a[…] : 0;
///                                                c[…] = sum;
///                                            }
/// ```
pub(crate) fn widen_last_guard(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    let Some((Stmt { kind: Kind::If { test, then, otherwise }, .. }, before)) =
        kernel.body.split_last()
    else {
        return;
    };
    let work = study.footprint(before);
    let is_known_from = |at: &usize| {
        let declared = study.footprint(&before[*at..]).declared;
        test.vars().all(|var| !declared.contains(var) && !study.is_changed(var))
    };
    let start = (0..before.len()).find(is_known_from);
    let is_hidden = |var: &Var| work.declared.iter().any(|it| it.name == var.name);
    if let Some(start) = start
        && otherwise.is_empty()
        && study.is_repeatable(test)
        && work.stores().next().is_none()
        && !work.has(Effects::OUTPUT)
        && !then.iter().filter_map(Stmt::declared).any(is_hidden)
    {
        let guarded = Stmt::when(test.clone(), [&before[start..], then].concat());
        kernel.body = [&before[..start], guarded.alone()].concat();
    }
}

/// Takes out of each `test ? value : other` the tests that an `if` or a loop around it has made.
pub(crate) fn drop_known_tests(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    drop_within(&study, &mut kernel.body, &[]);
}

fn drop_within(study: &Study, list: &mut [Stmt], known: &[Expr]) {
    for stmt in list {
        for expr in stmt.exprs_mut() {
            expr.replace(&mut |node| without_tests(study, node, known));
        }
        let own = match &stmt.kind {
            Kind::If { test, .. } => Some(test.clone()),
            _ => study.counted(stmt).map(|it| it.test),
        };
        let written =
            stmt.bodies().first().map(|it| study.footprint(it).written).unwrap_or_default();
        let holds =
            |it: &&Expr| study.is_repeatable(it) && !it.vars().any(|var| written.contains(var));
        let own = own.iter().flat_map(|it| it.chain("&&")).filter(holds);
        let inside: Vec<Expr> = known.iter().chain(own).cloned().collect();
        for (position, body) in stmt.bodies_mut().into_iter().enumerate() {
            drop_within(study, body, if position == 0 { &inside } else { known });
        }
    }
}

fn without_tests(study: &Study, node: &Expr, known: &[Expr]) -> Option<Expr> {
    let (Op::Conditional, [test, yes, no]) = node.parts() else { return None };
    let all = test.chain("&&");
    let is_open = |it: &&Expr| !known.iter().any(|known| is_same_test(study, known, it));
    let open: Vec<Expr> = all.iter().copied().filter(is_open).cloned().collect();
    (open.len() < all.len() && yes.ty.kind == node.ty.kind).then_some(())?;
    let mut yes = yes.clone();
    yes.replace(&mut |node| without_tests(study, node, known));
    Some(match open.into_iter().reduce(|all, next| all.binary("&&", next)) {
        Some(test) => test.choose(yes, no.clone()),
        None => yes,
    })
}

fn is_same_test(study: &Study, a: &Expr, b: &Expr) -> bool {
    let is_same =
        |(a, b): (&Expr, &Expr)| a.ty.is_integer() && study.polynomial(a) == study.polynomial(b);
    a.op == Op::Binary("<") && b.op == a.op && a.args.iter().zip(&b.args).all(is_same)
}

/// ```text
/// for (t = 0; t < (n + 15) / 16; t++)                        for (k = 0; k < n; k++) sum += x[k];
///     for (k = 0; k < 16; k++)
///         sum += t * 16 + k < n ? x[t * 16 + k] : 0;
/// ```
pub(crate) fn collapse_tile_loops(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for stmt in list {
            if let Some(whole) = study.counted(stmt).and_then(|tiles| collapsed(&study, &tiles)) {
                stmt.kind = whole.kind;
                stmt.above.retain(|line| !line.trim_start().starts_with('#'));
            }
        }
    });
    remove_dead(kernel);
}

fn collapsed(study: &Study, tiles: &Counted) -> Option<Stmt> {
    let statements: Vec<&Stmt> = tiles.body.iter().filter(|it| !it.is_inert()).collect();
    let (last, definitions) = statements.split_last()?;
    let within = study.counted(last)?;
    let mut body = within.body.clone();
    for var in definitions.iter().rev().map(|it| it.declared()) {
        body.substitute(var?, study.definition(var?)?);
    }
    let constant = |it: &Expr| study.polynomial(it).as_constant();
    let (length, step) = (constant(&within.bound)?, constant(&tiles.step)?);
    let is_plain = [&tiles.first, &within.first].map(constant) == [Some(0); 2]
        && constant(&within.step) == Some(1)
        && (step == 1 || step == length)
        && !study.footprint(&body).jumps();
    let counters = [&tiles.counter, &within.counter].map(Expr::from);
    let mut expressions = body.all().into_iter().flat_map(Stmt::exprs);
    (is_plain && expressions.all(|it| uses_only_the_sum(study, it, &counters, length / step)))
        .then_some(())?;

    body.substitute(&tiles.counter, &0.into());
    for stmt in &mut body {
        stmt.exprs_mut().into_iter().for_each(|it| *it = it.clone().simplified());
    }
    body.replace(&mut |node| match node.parts() {
        (Op::Cast(_), [own]) if *own == counters[1] && own.ty.kind == node.ty.kind => {
            Some(own.clone())
        }
        _ => None,
    });
    let count = if step == 1 {
        tiles.bound.clone()
    } else {
        tiles.bound.clone().divide_up(within.bound.clone())
    };
    let padded = count.clone() * within.bound.clone();
    let end = match end_of_terms(study, &body, &counters[1]) {
        Some(end) if is_count_of_tiles(study, &count, &end, length) => end,
        Some(end) if end.ty.kind == padded.ty.kind => {
            Expr::call("min", Effects::empty(), vec![end.clone(), padded], &end.ty)
        }
        _ => padded,
    };
    let is_hidden = end.vars().any(|var| var.name == within.counter.name);
    (!is_hidden).then(|| Stmt::counted(&within.counter, [0.into(), end, 1.into()], body))
}

/// Whether `expr` depends on the two counters only as on `tile * scale + within`.
fn uses_only_the_sum(study: &Study, expr: &Expr, counters: &[Expr; 2], scale: i64) -> bool {
    let is_arithmetic = matches!(expr.op, Op::Binary("+" | "-" | "*") | Op::Var(_) | Op::Cast(_));
    if !(is_arithmetic && expr.ty.is_integer()) {
        return expr.args.iter().all(|it| uses_only_the_sum(study, it, counters, scale));
    }
    let sum = study.polynomial(expr);
    match counters.each_ref().map(|it| study.slope(&sum, it)) {
        [Some(by_tile), Some(within)] => by_tile.plus(&within, -scale).as_constant() == Some(0),
        _ => {
            expr.as_var().is_none()
                && expr.args.iter().all(|it| uses_only_the_sum(study, it, counters, scale))
        }
    }
}

/// The `n` from which on `body` only adds zeros, since each of its factors is `counter < n ? … : 0`.
fn end_of_terms(study: &Study, body: &[Stmt], counter: &Expr) -> Option<Expr> {
    let end_of_factor = |factor: &Expr| {
        let (Op::Conditional, [test, _, other]) = factor.parts() else { return None };
        let end = test.chain("&&").into_iter().find_map(|it| match it.parts() {
            (Op::Binary("<"), [own, end]) if study.unwrapped(own) == counter => Some(end),
            _ => None,
        });
        end.filter(|_| other.is_zero()).cloned()
    };
    let mut ends = Vec::new();
    for stmt in body {
        let Kind::Eval(sum) = &stmt.kind else { return None };
        let (Op::Assign(Some("+" | "-")), [total, term]) = sum.parts() else { return None };
        total.as_var()?;
        ends.extend(term.chain("*").into_iter().map(end_of_factor));
    }
    let end = ends.pop()??;
    let is_fixed = end.vars().all(|var| !study.is_changed(var)) && study.is_repeatable(&end);
    (is_fixed && ends.iter().all(|it| it.as_ref() == Some(&end))).then_some(end)
}

/// Whether `count` is `end / length`, rounded up.
fn is_count_of_tiles(study: &Study, count: &Expr, end: &Expr, length: i64) -> bool {
    let (Op::Binary("/"), [dividend, divisor]) = study.unwrapped(count).parts() else {
        return false;
    };
    let excess = study.polynomial(dividend).plus(&study.polynomial(end), -1);
    excess.as_constant() == Some(length - 1)
        && study.polynomial(divisor).as_constant() == Some(length)
}
