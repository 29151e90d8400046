//! Names a long index that a vector's test of alignment, its load and its store would each repeat.
//!
//! ```text
//! if ((size_t)&x[first / n * pitch + first % n] % 16 == 0)     const auto x_offset = first / n * pitch + first % n;
//!     xs = *(const float4*)&x[first / n * pitch + first % n];  if ((size_t)&x[x_offset] % 16 == 0) xs = *(const float4*)&x[x_offset];
//! ```

use crate::builtin::ir::{Body, Expr, INT, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::study::Study;

/// Of all its mentions in the test together.
const LONGEST_UNNAMED: usize = 32;

pub(super) fn name_long_ones(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    let branches = kernel.body.all().into_iter().filter(|it| it.line == 0);
    for id in Vec::from_iter(branches.map(|it| it.id)) {
        let Ok(mut stmt) = kernel.statement(id) else { continue };
        let Kind::If { test, then, .. } = &mut stmt.kind else { continue };
        let written = study.footprint(then).written;
        // Threads that fail the bounds checks now work it out too.
        let is_harmless = |index: &Expr| {
            study.is_repeatable(index)
                && study.footprint_of(index).accesses.is_empty()
                && !index.vars().any(|it| written.contains(it))
        };
        let mut declarations = Vec::new();
        while let Some((array, index)) = long_index(test).filter(|(_, it)| is_harmless(it)) {
            let is_shared = test.nodes().into_iter().filter(|it| **it == index).count() > 1;
            let wish =
                if is_shared { "offset".to_owned() } else { format!("{}_offset", array.name) };
            let is_int = index.nodes().iter().all(|it| it.ty.kind == INT.kind)
                && index.vars().all(|it| it.base_type() == "int");
            let name =
                kernel.local(&wish, if is_int { "const int" } else { "const auto" }, &index.ty);
            let mut named = |node: &Expr| (*node == index).then(|| Expr::from(&name));
            test.replace(&mut named);
            then.replace(&mut named);
            declarations.push(Stmt::declare(&name, index));
        }
        if !declarations.is_empty() {
            declarations.push(stmt);
            let _ = kernel.splice(id, declarations);
        }
    }
}

/// The first in `test` whose element's address is taken, with its array.
fn long_index(test: &Expr) -> Option<(Var, Expr)> {
    test.nodes().into_iter().find_map(|node| {
        let (Op::AddressOf, [element]) = node.parts() else { return None };
        let (Op::Index, [array, index]) = element.parts() else { return None };
        let is_open = !index.nodes().iter().any(|it| matches!(it.op, Op::Opaque(_)));
        let is_long = !index.args.is_empty()
            && index.to_string().len() * test.nodes().into_iter().filter(|it| *it == index).count()
                > LONGEST_UNNAMED;
        (is_long && is_open && !node.is_sealed() && !element.is_sealed()).then_some(())?;
        Some((array.as_var()?.clone(), index.clone()))
    })
}
