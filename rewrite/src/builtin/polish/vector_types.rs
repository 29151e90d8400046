//! Moves neighbouring elements as CUDA's own vectors, where they fill one or several.
//!
//! ```text
//! Run<float, ITEMS> xs = *(const Run<float, ITEMS>*)&x[i];      alignas(16) float xs[ITEMS];
//!                                                               *(float4*)xs = *(const float4*)&x[i];
//! ```

use warpsmith_extractor::syntax::Type;

use crate::builtin::ir::{
    Body, Expr, INT, Kernel, Kind, Op, RunType, Space, Stmt, Var, cudas_vector,
};
use crate::builtin::study::Study;

const LONGEST_LINE: usize = 110;

struct Vector {
    run: RunType,
    /// Such as `float4`.
    name: &'static str,
    bytes: i64,
    /// How many elements it holds, if a run is several such vectors.
    part_length: Option<i64>,
}

/// Whether CUDA has a type for each run of elements, at the constants' present values.
pub(crate) fn all_fit(kernel: &Kernel) -> bool {
    let study = Study::of(kernel);
    let fits = |run: &RunType| cudas_vector(&run.element, study.recorded(&run.length)?);
    kernel.runs.iter().all(|run| fits(run).is_some())
}

/// All runs or none, since one is enough to need the helper.
pub(super) fn use_cudas(kernel: &mut Kernel) {
    let vectors = kernel.runs.iter().map(|run| Vector::of(kernel, run));
    let Some(vectors) = vectors.collect::<Option<Vec<Vector>>>() else { return };
    let mut declared = kernel.body.all().into_iter().filter_map(Stmt::declared);
    // An array of runs has no such plain form.
    if declared.any(|it| it.ty.name.starts_with("Run[")) {
        return;
    }
    let mut next = kernel.clone();
    if !vectors.iter().all(|vector| vector.replace_run(&mut next)) {
        return;
    }
    *kernel = next;
    kernel.edit_lists(|list| join_declarations(list, &vectors));
}

impl Vector {
    /// One that serves at every length that the tuner may choose.
    fn of(kernel: &Kernel, run: &RunType) -> Option<Self> {
        let lengths = Study::of(kernel).tuned_values(&run.length)?;
        if let [only] = lengths[..]
            && let Some((name, bytes)) = cudas_vector(&run.element, only)
        {
            return Some(Self { run: run.clone(), name, bytes, part_length: None });
        }
        let widest =
            |length| Some((length, cudas_vector(&run.element, length).filter(|it| it.1 == 16)?));
        let (part_length, (name, bytes)) = [2, 4, 8, 16].into_iter().find_map(widest)?;
        let vector = Self { run: run.clone(), name, bytes, part_length: Some(part_length) };
        lengths.iter().all(|it| it % part_length == 0).then_some(vector)
    }

    fn specifiers(&self) -> String {
        format!("alignas({}) {}", self.bytes, self.run.element)
    }

    /// False if the run is used in a way that the vectors cannot be.
    fn replace_run(&self, kernel: &mut Kernel) -> bool {
        let spelled = &self.run.spelled;
        let is_own = |node: &Expr| node.as_var().is_some_and(|it| it.specifiers == *spelled);
        let whole = |array: &Expr| {
            let pointer = array.clone().cast(&format!("{}*", self.name), &Type::from_name("Run *"));
            Expr::new(Op::Deref, vec![pointer], &array.ty)
        };
        kernel.body.replace(&mut |node| match node.parts() {
            (Op::Member(_), [run]) if is_own(run) => Some(run.clone()),
            (Op::Var(_), _) if is_own(node) => Some(whole(node)),
            _ if *node == self.run.alignment() => Some(self.bytes.into()),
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
        let Some(length) = self.part_length else { return true };
        let is_whole = |it: &Expr| pointer_of(it).is_some_and(|it| is_own(&it.args[0]));
        let part = kernel.helper_local("part");
        let part = Var::new(&part, "int", &INT, Space::Register);
        let mut hides = false;
        kernel.edit_lists(|list| {
            for stmt in list {
                let Kind::Eval(copy) = &stmt.kind else { continue };
                if let (Op::Assign(None), [to, from]) = copy.parts()
                    && (is_whole(to) || is_whole(from))
                    && let Some((to, from)) = pointer_of(to).zip(pointer_of(from))
                {
                    hides |= copy.vars().any(|it| it.name == part.name);
                    let copy =
                        Stmt::eval(to.clone().at(&part).assign(None, from.clone().at(&part)));
                    let each =
                        Stmt::unrolled(&part, &(self.run.length.clone() / length), vec![copy]);
                    let line = format!("{} {}", each.head(), each.bodies()[0][0].head());
                    stmt.above.extend(each.above.clone());
                    stmt.kind = if line.len() <= LONGEST_LINE {
                        Stmt::verbatim(line, vec![each]).kind
                    } else {
                        each.kind
                    };
                }
            }
        });
        !hides && !kernel.body.nodes().into_iter().any(is_whole)
    }
}

/// `(float4*)p` for `*(float4*)p`.
fn pointer_of(place: &Expr) -> Option<&Expr> {
    place.args.first().filter(|it| place.op == Op::Deref && matches!(it.op, Op::Cast(_)))
}

/// Declares a list's arrays of one type in one statement, where the first was.
fn join_declarations(list: &mut Vec<Stmt>, vectors: &[Vector]) {
    for specifiers in vectors.iter().map(Vector::specifiers) {
        let is_own = |stmt: &Stmt| stmt.declared().is_some_and(|it| it.specifiers == specifiers);
        let Some(first) = list.iter().position(is_own) else { continue };
        let own: Vec<Stmt> = list.extract_if(.., |it| is_own(it)).collect();
        let declarator = |it: &Var| format!("{}{}", it.name, it.suffix);
        let names = Vec::from_iter(own.iter().filter_map(Stmt::declared).map(declarator));
        let above = own.iter().flat_map(|it| it.above.clone()).collect();
        let mut joined = Stmt::verbatim(format!("{specifiers} {};", names.join(", ")), own);
        joined.above = above;
        list.insert(first, joined);
    }
}
