//! Gives a variable its author's name back, where a step made a copy that the result does not need.
//!
//! ```text
//! float* own_x = x + row * n;        x += row * n;
//! int i2 = i / width;                i /= width;
//! ```

use crate::builtin::ir::{Body, Expr, Kernel, Kind, NodeId, Op, Space, Stmt, Var};

pub(super) fn merge_into_originals(kernel: &mut Kernel) {
    let declarations = kernel.body.all().into_iter().filter(|it| it.declared().is_some());
    for id in Vec::from_iter(declarations.map(|it| it.id)) {
        if let Some(next) = merged(kernel, id) {
            *kernel = next;
        }
    }
}

fn merged(kernel: &Kernel, declaration: NodeId) -> Option<Kernel> {
    let all = kernel.body.all();
    let copy =
        kernel.body.find(declaration)?.declared().filter(|it| kernel.is_new_name(&it.name))?;
    let first_use = all.iter().position(|it| names(it, copy)).unwrap_or(all.len());
    let (at, value, original) =
        all.iter().enumerate().take(first_use + 1).find_map(|(at, stmt)| {
            let value = value_given(stmt, copy)?;
            Some((at, value, value.vars().find(|it| is_copy_of(copy, it))?))
        })?;
    let repeats = |stmt: &&Stmt| {
        stmt.is_loop()
            && stmt.alone().find(all[at].id).is_some()
            && !stmt.alone().all().iter().any(|it| it.declared() == Some(original))
    };
    let is_addressed =
        |node: &&Expr| node.op == Op::AddressOf && node.args[0].as_var() == Some(original);
    let is_free = !all[at + 1..].iter().any(|it| names(it, original))
        && !all.iter().any(repeats)
        && !all.iter().any(|it| {
            it.is_fixed_text() && [copy, original].iter().any(|var| it.alone().mentions(var))
        })
        && !kernel.body.nodes().iter().any(is_addressed)
        && !value.vars().any(|it| it == copy)
        && kernel.has_unique_name(original)
        && kernel.fixed.iter().all(|(var, _)| var != original);
    is_free.then_some(())?;

    let (mut next, own) = (kernel.clone(), Expr::from(original));
    let update = match value.parts() {
        _ if *value == own => None,
        (Op::Binary(operator @ ("+" | "-" | "*" | "/" | "%")), [left, right])
            if *left == own && !value.is_sealed() =>
        {
            Some(own.clone().assign(Some(operator), right.clone()))
        }
        _ => Some(own.clone().assign(None, value.clone())),
    };
    let mut stmt = all[at].clone();
    // One with no text keeps the comments above it.
    stmt.kind = update.map_or(Kind::Sealed { words: Vec::new(), inner: Vec::new() }, Kind::Eval);
    if stmt.id != declaration {
        next.splice(declaration, Vec::new()).ok()?;
    }
    next.splice(
        stmt.id,
        Vec::from_iter(Some(stmt).filter(|it| !it.is_inert() || !it.above.is_empty())),
    )
    .ok()?;
    next.body.substitute(copy, &own);
    Some(next)
}

fn names(stmt: &Stmt, var: &Var) -> bool {
    stmt.exprs().iter().any(|it| it.vars().any(|own| own == var))
}

fn value_given<'a>(stmt: &'a Stmt, var: &Var) -> Option<&'a Expr> {
    match &stmt.kind {
        Kind::Declare(own, value) if own == var => value.as_ref(),
        Kind::Eval(Expr { op: Op::Assign(None), args, .. }) if args[0].as_var() == Some(var) => {
            args.get(1)
        }
        _ => None,
    }
}

/// Whether `copy` is named after `original`, which can take its values.
fn is_copy_of(copy: &Var, original: &Var) -> bool {
    let letters = |name: &str| name.replace('_', "").to_lowercase();
    let (own, old) = (letters(&copy.name), letters(&original.name));
    let is_numbered = own.strip_prefix(&old).is_some_and(|rest| rest.parse::<u32>().is_ok());
    let is_const = match original.prefix.rsplit_once('*') {
        Some((_, qualifiers)) => qualifiers.contains("const"),
        None => original.has_specifier("const") || original.has_specifier("constexpr"),
    };
    (is_numbered || own.strip_prefix("own") == Some(&old))
        && matches!(original.space, Space::Register | Space::Parameter)
        && (original.ty.is_number() || original.is_pointer())
        && copy.ty.kind == original.ty.kind
        && copy.base_type() == original.base_type()
        && copy.suffix.is_empty()
        && !is_const
}
