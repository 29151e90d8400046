//! Spells the guards that steps have added as their author would, such as with the author's own index variable.
//!
//! ```text
//! if (blockIdx.x * THREADS + threadIdx.x < i_count) {     int i = blockIdx.x * THREADS + threadIdx.x;
//!     int i = blockIdx.x * THREADS + threadIdx.x;         if (i < i_count) {
//! ```

use warpsmith_extractor::syntax::TypeKind;

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op, Stmt};
use crate::builtin::study::Study;

/// ```text
/// if (found) { if (threadIdx.x == 0) … }        if (found && threadIdx.x == 0) …
/// ```
pub(super) fn join_with_authors(kernel: &mut Kernel) {
    kernel.edit_lists(|list| {
        for stmt in list.iter_mut().filter(|it| it.line > 0) {
            if let Kind::If { test, then, otherwise } = &mut stmt.kind
                && let [Stmt { kind: Kind::If { test: own, then: work, otherwise: none }, line: 0, above, .. }] = &then.clone()[..]
                && otherwise.is_empty()
                && none.is_empty()
                && above.is_empty()
                && !test.is_sealed()
                && matches!(own.parts(), (Op::Binary("=="), [thread, _]) if matches!(thread.op, Op::Builtin(..)))
            {
                (*test, *then) = (test.clone().binary("&&", own.clone()), work.clone());
            }
        }
    });
}

/// `first >= 0` always holds once `first` is unsigned, and nvcc warns of it.
pub(super) fn drop_tests_of_sign(kernel: &mut Kernel) {
    let always_holds = |part: &Expr| {
        matches!(part.parts(), (Op::Binary(">="), [own, zero]) if zero.is_zero()
            && own.as_var().is_some_and(|it| matches!(it.ty.kind, TypeKind::Integer { is_signed: false, .. })))
    };
    kernel.edit_lists(|list| {
        for stmt in list.iter_mut().filter(|it| it.line == 0) {
            if let Kind::If { test, .. } = &mut stmt.kind
                && test.chain("&&").into_iter().any(always_holds)
            {
                *test = Expr::all_of(
                    test.chain("&&").into_iter().filter(|it| !always_holds(it)).cloned(),
                );
            }
        }
    });
}

/// `0 < n` becomes `n > 0`.
pub(super) fn put_numbers_last(kernel: &mut Kernel) {
    let written = kernel.body.all().into_iter().filter(|it| it.line > 0).flat_map(Stmt::exprs);
    let authors = Vec::from_iter(written.flat_map(Expr::nodes).cloned());
    kernel.body.replace(&mut |node| {
        let (Op::Binary(operator @ ("<" | ">=")), [number @ Expr { op: Op::Int(_), .. }, bound]) =
            node.parts()
        else {
            return None;
        };
        let is_literal = number.to_string().parse::<i64>().is_ok();
        (is_literal && !authors.contains(node)).then(|| {
            bound.clone().binary(if *operator == "<" { ">" } else { "<=" }, number.clone())
        })
    });
}

pub(super) fn test_named_indices(kernel: &mut Kernel) {
    let (study, old) = (Study::of(kernel), kernel.clone());
    kernel.edit_lists(|list| {
        let Some(Stmt { kind: Kind::If { test, then, otherwise }, line: 0, .. }) = list.last_mut()
        else {
            return;
        };
        let Some(index) = test.args.first().filter(|_| test.op == Op::Binary("<")).cloned() else {
            return;
        };
        // Threads past the end may work out an index, but not load or divide.
        let is_harmless = |stmt: &&Stmt| {
            let is_sum = |it: &&Expr| {
                it.args.is_empty() || matches!(it.op, Op::Binary("+" | "*") | Op::Cast(_))
            };
            stmt.declared().is_some_and(|var| {
                var.ty.is_index() && !study.is_changed(var) && old.has_unique_name(var)
            }) && stmt.alone().nodes().iter().all(is_sum)
        };
        let leading = then.iter().take_while(is_harmless).count();
        let named = then[..leading].iter().find_map(|stmt| match &stmt.kind {
            Kind::Declare(var, Some(value))
                if *value == index && var.ty.bytes() >= index.ty.bytes() =>
            {
                Some(Expr::from(var))
            }
            _ => None,
        });
        let Some(named) = named.filter(|_| otherwise.is_empty()) else { return };
        *test = named.binary("<", test.args[1].clone());
        let declarations = Vec::from_iter(then.drain(..leading));
        if let [Stmt { kind: Kind::If { test: inner, then: rest, otherwise }, line: 0, .. }] =
            &then.clone()[..]
            && otherwise.is_empty()
        {
            (*test, *then) = (test.clone().binary("&&", inner.clone()), rest.clone());
        }
        list.splice(list.len() - 1..list.len() - 1, declarations);
    });
}
