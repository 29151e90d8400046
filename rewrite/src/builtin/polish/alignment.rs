//! Shortens the tests of alignment that guard a fast path.

use warpsmith_extractor::syntax::TypeKind;

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op};
use crate::builtin::study::Study;

/// `(size_t)&x[first]` becomes `(size_t)x` where `first` is a multiple of the vector's length.
pub(super) fn test_pointers_alone(kernel: &mut Kernel) {
    let (study, runs) = (Study::of(kernel), kernel.runs.clone());
    kernel.body.replace(&mut |node| {
        let (Op::Binary("%"), [address, alignment]) = node.parts() else { return None };
        let run = runs.iter().find(|it| *alignment == it.alignment())?;
        let (Op::AddressOf, [element]) = address.args.first()?.parts() else { return None };
        let (Op::Index, [pointer, index]) = element.parts() else { return None };
        let mut terms = study.polynomial(index).0.into_keys();
        let is_multiple = terms.all(|product| product.iter().any(|it| it.expr == run.length));
        (is_multiple && pointer.as_var()?.is_pointer())
            .then(|| pointer.clone().cast("size_t", &address.ty) % alignment.clone())
    });
}

/// `(size_t)a % 16 == 0 && (size_t)b % 16 == 0` becomes `((size_t)a | (size_t)b) % 16 == 0`.
pub(super) fn join_tests(kernel: &mut Kernel) {
    kernel.edit_lists(|list| {
        for stmt in list.iter_mut().filter(|it| it.line == 0) {
            if let Kind::If { test, .. } = &mut stmt.kind {
                join_within(test);
            }
        }
    });
}

fn join_within(test: &mut Expr) {
    let aligned = |part: &Expr| {
        let (Op::Binary("=="), [misses, zero]) = part.parts() else { return None };
        let (Op::Binary("%"), [address, bytes]) = misses.parts() else { return None };
        let is_address = address.op == Op::Cast("size_t".into())
            && address.args[0].ty.kind == TypeKind::Pointer
            && !part.is_sealed();
        let is_test = zero.is_zero() && matches!(bytes.op, Op::Int(4 | 8 | 16));
        (is_address && is_test).then(|| (address.clone(), bytes.clone()))
    };
    let parts = test.chain("&&");
    let is_alike =
        |a: &&Expr, b: &&Expr| aligned(a).zip(aligned(b)).is_some_and(|(a, b)| a.1 == b.1);
    let join = |run: &[&Expr]| {
        let tests = run.iter().filter_map(|it| aligned(it));
        match tests.reduce(|(all, bytes), (next, _)| (all.binary("|", next), bytes)) {
            Some((addresses, bytes)) => (addresses % bytes).binary("==", 0),
            None => run[0].clone(),
        }
    };
    let joined: Vec<Expr> = parts.chunk_by(is_alike).map(join).collect();
    if joined.len() < parts.len() {
        *test = Expr::all_of(joined);
    }
}
