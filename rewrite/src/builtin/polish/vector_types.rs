//! Moves neighbouring elements as one of CUDA's own vectors, where one has their size.
//!
//! ```text
//! Run<float, ITEMS> xs = *(const Run<float, ITEMS>*)&x[i];      alignas(16) float xs[ITEMS];
//!                                                               *(float4*)xs = *(const float4*)&x[i];
//! ```

use warpsmith_extractor::syntax::Type;

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Op, RunType, Stmt, Var, cudas_vector};
use crate::builtin::study::Study;

struct Vector {
    run: RunType,
    /// Such as `float4`.
    name: &'static str,
    bytes: i64,
}

/// Whether CUDA has a type for each run of elements, at the constants' present values.
pub(crate) fn all_fit(kernel: &Kernel) -> bool {
    kernel.runs.iter().all(|run| Vector::of(kernel, run).is_some())
}

/// All runs or none, since one is enough to need the helper.
pub(super) fn use_cudas(kernel: &mut Kernel) {
    let is_fixed = |run: &RunType| {
        run.length.vars().all(|var| kernel.values_of(var).is_some_and(|it| it.len() == 1))
    };
    let vectors = kernel.runs.iter().map(|run| Vector::of(kernel, run).filter(|_| is_fixed(run)));
    let Some(vectors) = vectors.collect::<Option<Vec<Vector>>>() else { return };
    let mut declared = kernel.body.all().into_iter().filter_map(Stmt::declared);
    // An array of runs has no such plain form.
    if declared.any(|it| it.ty.name.starts_with("Run[")) {
        return;
    }
    for vector in &vectors {
        vector.replace_run(kernel);
    }
    kernel.edit_lists(|list| {
        for stmt in list.iter_mut().filter(|it| it.line == 0) {
            if let Kind::If { test, .. } = &mut stmt.kind {
                join_alignment_tests(test);
            }
        }
        join_declarations(list, &vectors);
    });
}

impl Vector {
    fn of(kernel: &Kernel, run: &RunType) -> Option<Self> {
        let (name, bytes) = cudas_vector(&run.element, Study::of(kernel).recorded(&run.length)?)?;
        Some(Self { run: run.clone(), name, bytes })
    }

    fn specifiers(&self) -> String {
        format!("alignas({}) {}", self.bytes, self.run.element)
    }

    fn replace_run(&self, kernel: &mut Kernel) {
        let spelled = &self.run.spelled;
        let is_own = |node: &Expr| node.as_var().is_some_and(|it| it.specifiers == *spelled);
        let whole = |array: &Expr| {
            let pointer = array.clone().cast(&format!("{}*", self.name), &Type::from_name("Run *"));
            Expr::new(Op::Deref, vec![pointer], &array.ty)
        };
        kernel.body.replace(&mut |node| match node.parts() {
            (Op::Member(_), [run]) if is_own(run) => Some(run.clone()),
            (Op::Var(_), _) if is_own(node) => Some(whole(node)),
            (Op::Literal { text, .. }, _) if *text == format!("alignof({spelled})") => {
                Some(self.bytes.into())
            }
            _ => None,
        });
        kernel.body.replace(&mut |node| match node.parts() {
            (Op::Cast(ty), [address]) if ty.contains(spelled) => {
                Some(address.clone().cast(&ty.replace(spelled, self.name), &node.ty))
            }
            _ => None,
        });
        kernel.edit_lists(|list| {
            for at in (0..list.len()).rev() {
                let Kind::Declare(run, value) = &list[at].kind else { continue };
                if run.specifiers == *spelled {
                    let load = value.clone().map(|it| whole(&run.into()).assign(None, it));
                    let array = run.changed(|it| it.specifiers = self.specifiers());
                    list[at].kind = Kind::Declare(array.array_of(&self.run.length), None);
                    list.splice(at + 1..at + 1, load.map(Stmt::eval));
                }
            }
        });
    }
}

/// `(size_t)a % 16 == 0 && (size_t)b % 16 == 0` becomes `((size_t)a | (size_t)b) % 16 == 0`.
fn join_alignment_tests(test: &mut Expr) {
    let aligned = |part: &Expr| {
        let (Op::Binary("=="), [misses, zero]) = part.parts() else { return None };
        let (Op::Binary("%"), [address, bytes]) = misses.parts() else { return None };
        let is_address = address.op == Op::Cast("size_t".into())
            && address.args[0].ty.name.ends_with('*')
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
        *test =
            joined.into_iter().reduce(|all, next| all.binary("&&", next)).unwrap_or(test.clone());
    }
}

/// Declares a list's arrays of one type in one statement, where the first was.
fn join_declarations(list: &mut Vec<Stmt>, vectors: &[Vector]) {
    for specifiers in vectors.iter().map(Vector::specifiers) {
        let is_own = |stmt: &Stmt| stmt.declared().is_some_and(|it| it.specifiers == specifiers);
        let Some(first) = list.iter().position(is_own) else { continue };
        let own: Vec<Stmt> = list.extract_if(.., |it| is_own(it)).collect();
        let declarator = |it: &Var| format!("{}{}", it.name, it.suffix);
        let names = Vec::from_iter(own.iter().filter_map(Stmt::declared).map(declarator));
        list.insert(first, Stmt::verbatim(format!("{specifiers} {};", names.join(", ")), own));
    }
}
