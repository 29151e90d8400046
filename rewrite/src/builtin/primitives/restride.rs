//! Writes a loop over a block's pieces of a row as a loop over each thread's own elements.
//!
//! ```text
//! for (k = 0; k < pieces; k++) {             for (j = threadIdx.x; j < min(n, pieces * WIDTH); j += WIDTH)
//!     j = k * WIDTH + threadIdx.x;               sum += x[j];
//!     if (j < n) sum += x[j];
//! }
//! ```

use std::collections::BTreeSet;

use crate::builtin::ir::{Body, Builtin, Effects, Expr, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::study::{Counted, Polynomial, Source, Study, Variance};

/// The block must be a line.
pub(super) fn count_own_elements(kernel: &mut Kernel) {
    let loops = kernel.body.all().into_iter().filter(|it| it.is_loop());
    for id in Vec::from_iter(loops.map(|it| it.id)) {
        let (study, mut next) = (Study::of(kernel), kernel.clone());
        let Ok(mut stmt) = kernel.statement(id) else { continue };
        if let Some(kind) = study.counted(&stmt).and_then(|it| restrided(&mut next, &study, it)) {
            stmt.kind = kind;
            if next.splice(id, vec![stmt]).is_ok() {
                *kernel = next;
            }
        }
    }
}

fn thread() -> Expr {
    Expr::builtin(Builtin::ThreadIdx, 0)
}

fn restrided(kernel: &mut Kernel, study: &Study, counted: Counted) -> Option<Kind> {
    let (counter, inside) = (Expr::from(&counted.counter), study.footprint(&counted.body));
    let hidden = Effects::BARRIER | Effects::WARP | Effects::POSITION;
    (counted.first.is_zero() && !inside.jumps() && !inside.has(hidden)).then_some(())?;
    let (test, body) = without_guard(study, &counted.body)?;
    let (Op::Binary("<"), [element, end]) = test.parts() else { return None };

    // Each element is `scale * counter + threadIdx.x`.
    let position = study.polynomial(element);
    let scale = study.slope(&position, &counter)?;
    let expected = scale.times(&study.polynomial(&counter)).plus(&study.polynomial(&thread()), 1);
    let stride = scale.times(&study.polynomial(&counted.step));
    let widths = [Expr::builtin(Builtin::BlockDim, 0), Expr::int(study.block()[0])];
    let width = widths.into_iter().find(|it| study.polynomial(it) == stride)?;
    if width.op != Op::Builtin(Builtin::BlockDim, 0) {
        kernel.fix_block();
    }
    let variance = Variance::of(study, &kernel.body, Source::Threads);
    let end = study.resolve(end, &|var| inside.declared.contains(var))?;
    let is_common = |it: &Expr| {
        !variance.varies(it)
            && study.is_invariant(it, &inside)
            && !study.depends_on(it, &counted.counter)
    };
    (position == expected && is_common(&end) && is_common(&counted.bound)).then_some(())?;
    let limit = match scale.as_constant() {
        Some(1) => {
            (study.polynomial(&counted.bound) == study.polynomial(&end)).then_some(end.clone())?
        }
        Some(_) if counted.step.op == Op::Int(1) && end.ty.kind == counted.bound.ty.kind => {
            let covered = counted.bound.clone() * kernel.recorded_block_size(0);
            Expr::call("min", Effects::empty(), vec![end.clone(), covered], &end.ty)
        }
        _ => return None,
    };

    let mut body = with_positions_spelled_out(study, body, &inside.declared)?;
    let mut uses = body.all().into_iter().filter(|it| {
        it.declared().is_none_or(|var| study.stable_definition(var).is_none() || !var.ty.is_index())
    });
    let sees_only_element =
        |stmt: &Stmt| stmt.exprs().iter().all(|it| follows_element(study, it, &counter, &scale));
    uses.all(sees_only_element).then_some(())?;

    let named = element.as_var().filter(|it| inside.declared.contains(it));
    let name = named.map_or_else(|| kernel.local_name("element"), |it| it.name.clone());
    let own = counted.counter.changed(|it| it.name = name);
    let is_wide_enough = |it: &Expr| it.ty.bytes() <= own.ty.bytes();
    (is_wide_enough(&end) && is_wide_enough(element)).then_some(())?;
    body.retain(|it| named.is_none() || it.declared() != named);
    let is_thread = |node: &Expr| match node.parts() {
        (Op::Cast(_), [inner]) => node.ty.kind == own.ty.kind && *inner == thread(),
        _ => *node == thread(),
    };
    body.replace(&mut |node| match node {
        _ if *node == counter => Some(0.into()),
        _ => (is_thread(node) || named.is_some() && node == element).then(|| Expr::from(&own)),
    });
    simplify(&mut body);
    Some(Stmt::counted(&own, [thread(), limit, width], body).kind)
}

/// The test that all of the work is under, and the work. A term of 0 counts as none.
fn without_guard(study: &Study, body: &[Stmt]) -> Option<(Expr, Vec<Stmt>)> {
    let (last, indices) = body.split_last()?;
    let is_index = |it: &Stmt| {
        it.declared().is_some_and(|var| var.ty.is_index() && study.stable_definition(var).is_some())
    };
    indices.iter().all(is_index).then_some(())?;
    match &last.kind {
        Kind::If { test, then, otherwise } if otherwise.is_empty() => {
            let hides = then
                .iter()
                .filter_map(Stmt::declared)
                .any(|var| indices.iter().filter_map(Stmt::declared).any(|it| it.name == var.name));
            (!hides).then(|| (test.clone(), [indices, then].concat()))
        }
        Kind::Eval(sum) if sum.op == Op::Assign(Some("+")) && !sum.is_sealed() => {
            let (Op::Conditional, [test, term, zero]) = sum.args[1].parts() else { return None };
            let mut added = last.clone();
            added.kind = Kind::Eval(sum.args[0].clone().assign(Some("+"), term.clone()));
            let is_plain = zero.is_zero()
                && sum.args[0].as_var().is_some()
                && term.ty.kind == sum.args[1].ty.kind;
            is_plain.then(|| (test.clone(), [indices, &[added]].concat()))
        }
        _ => None,
    }
}

/// With the definition in the place of each outer variable that comes from `threadIdx.x`.
fn with_positions_spelled_out(
    study: &Study,
    mut body: Vec<Stmt>,
    inner: &BTreeSet<Var>,
) -> Option<Vec<Stmt>> {
    let is_position =
        |var: &Var| !inner.contains(var) && study.sources(&var.into()).contains(&&thread());
    let mut is_stuck = false;
    body.replace(&mut |node| {
        node.as_var().filter(|it| is_position(it))?;
        let spelled = study.resolve(node, &is_position);
        is_stuck |= spelled.is_none();
        spelled
    });
    let is_sealed =
        body.all().iter().any(|it| matches!(it.kind, Kind::Sealed { .. }) && !it.is_inert());
    (!is_stuck && !is_sealed).then_some(body)
}

/// Whether `expr` knows the counter and the thread only by their sum, `scale * counter + threadIdx.x`.
fn follows_element(study: &Study, expr: &Expr, counter: &Expr, scale: &Polynomial) -> bool {
    let follows = |part: &Expr| follows_element(study, part, counter, scale);
    if !expr.ty.is_integer() {
        return expr.args.iter().all(follows);
    }
    let sum = study.polynomial(expr);
    let slope_along = |name: &Expr| {
        let mut slope = Polynomial::default();
        for (product, &factor) in &sum.0 {
            let (own, rest): (Vec<_>, Vec<_>) =
                product.iter().cloned().partition(|it| it.expr == *name);
            (own.len() <= 1).then_some(())?;
            slope = slope.plus(&Polynomial([(rest, factor)].into()), own.len() as i64);
        }
        Some(slope)
    };
    let slopes = slope_along(counter).zip(slope_along(&thread()));
    slopes.is_some_and(|(by_counter, by_thread)| by_counter == by_thread.times(scale))
        && sum.atoms().all(|atom| atom.args.iter().all(follows))
}

fn simplify(list: &mut [Stmt]) {
    for stmt in list {
        stmt.exprs_mut().into_iter().for_each(|expr| *expr = expr.clone().simplified());
        stmt.bodies_mut().into_iter().for_each(|body| simplify(body));
    }
}
