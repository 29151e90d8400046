//! Writes a short loop over a vector's elements as one statement for each of its fields.
//!
//! ```text
//! Run<float, ITEMS> xs = *(const Run<float, ITEMS>*)&x[i];    const float4 xs = *reinterpret_cast<const float4*>(&x[i]);
//! for (item …) sum += xs.items[item];                         sum += xs.x; sum += xs.y; sum += xs.z; sum += xs.w;
//! ```

use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, Op, RunType, Stmt, Var};
use crate::builtin::study::Study;

const FIELDS: [&str; 4] = ["x", "y", "z", "w"];
/// A longer statement reads better once, in its loop.
const LONGEST_REPEATED: usize = 90;

/// All runs or none. False if it changes nothing.
pub(super) fn use_cudas(kernel: &mut Kernel) -> bool {
    let study = Study::of(kernel);
    let vectors = kernel.runs.iter().map(|run| Some((run.clone(), vector_for(&study, run)?)));
    let Some(vectors) = vectors.collect::<Option<Vec<_>>>() else { return false };
    let mut next = kernel.clone();
    next.edit_lists(|list| {
        let unrolled = |stmt: Stmt| written_out(&study, &stmt).unwrap_or_else(|| vec![stmt]);
        *list = std::mem::take(list).into_iter().flat_map(unrolled).collect();
    });
    next.body.replace(&mut as_field);
    let is_left = |node: &&Expr| {
        node.ty.name.starts_with("Run[")
            || node.ty.is_array() && node.args.first().is_some_and(is_run)
    };
    if next.body.nodes().iter().any(is_left) {
        return false;
    }
    for (run, (name, bytes)) in vectors {
        retype(&mut next, &run, &name, bytes);
    }
    *kernel = next;
    true
}

/// CUDA's type whose fields are the run's elements, and its bytes.
fn vector_for(study: &Study, run: &RunType) -> Option<(String, i64)> {
    let [length @ (2 | 4)] = study.tuned_values(&run.length)?[..] else { return None };
    let (field, bytes) = match &*run.element {
        "float" => ("float", 4),
        "double" if length == 2 => ("double", 8),
        "int" | "int32_t" => ("int", 4),
        "unsigned" | "unsigned int" | "uint32_t" => ("uint", 4),
        _ => return None,
    };
    Some((format!("{field}{length}"), bytes * length))
}

fn is_run(node: &Expr) -> bool {
    node.as_var().is_some_and(|var| var.ty.name == "Run")
}

/// A copy of its one statement for each element, if `stmt` is a new loop over a run.
fn written_out(study: &Study, stmt: &Stmt) -> Option<Vec<Stmt>> {
    let counted = study.counted(stmt).filter(|it| it.line == 0 && it.first.is_zero())?;
    let (last, declarations) = counted.body.split_last()?;
    let Kind::Eval(expr) = &last.kind else { return None };
    let declared: Vec<&Var> = declarations.iter().map(Stmt::declared).collect::<Option<_>>()?;
    let is_index = |var: &&Var| var.ty.is_index() && study.definition(var).is_some();
    let expr = study.resolve(expr, &|var| declared.contains(&var))?;
    let [count @ ..=4] = study.tuned_values(&counted.bound)?[..] else { return None };
    let is_plain = declared.iter().all(is_index)
        && counted.step.op == Op::Int(1)
        && expr.nodes().into_iter().any(is_run)
        && expr.to_string().replace(&format!(".items[{}]", counted.counter.name), ".x").len()
            <= LONGEST_REPEATED;
    is_plain.then_some(())?;
    let copy =
        |item: i64| Stmt::eval(expr.clone().with(&counted.counter, &item.into()).simplified());
    let mut copies = Vec::from_iter((0..count).map(copy));
    copies.first_mut()?.above = stmt.comments();
    Some(copies)
}

fn as_field(node: &Expr) -> Option<Expr> {
    let (Op::Index, [items, Expr { op: Op::Int(item), .. }]) = node.parts() else { return None };
    let run = items.args.first().filter(|it| is_run(it))?;
    let field = FIELDS.get(usize::try_from(*item).ok()?)?;
    Some(Expr::new(Op::Member((*field).to_owned()), vec![run.clone()], &node.ty))
}

fn retype(kernel: &mut Kernel, run: &RunType, vector: &str, bytes: i64) {
    kernel.body.replace(&mut |node| match node.parts() {
        (Op::Cast(ty), [address]) if ty.contains(&run.spelled) => {
            let cast = format!("reinterpret_cast<{}>", ty.replace(&run.spelled, vector));
            Some(Expr::call(&cast, Effects::empty(), vec![address.clone()], &node.ty))
        }
        _ => (*node == run.alignment()).then(|| bytes.into()),
    });
    let assignments = kernel.body.nodes().into_iter().filter(|it| it.op == Op::Assign(None));
    let stored = Vec::from_iter(assignments.filter_map(|it| it.args[1].as_var().cloned()));
    kernel.edit_lists(|list| {
        for stmt in list {
            if let Kind::Declare(var, _) = &mut stmt.kind
                && var.specifiers == run.spelled
            {
                let constness = if stored.contains(var) { "" } else { "const " };
                *var = var.changed(|it| it.specifiers = format!("{constness}{vector}"));
            }
        }
    });
}
