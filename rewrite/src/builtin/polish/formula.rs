//! Writes once what a fast path and its edge both compute.
//!
//! ```text
//! if (…) for (item …) ys[item] = a * xs[item] + b;      const auto scale_element = [&](float x_i) { return a * x_i + b; };
//! else   for (item …) y[i] = a * x[i] + b;              if (…) for (item …) ys[item] = scale_element(xs[item]);
//!                                                       else   for (item …) y[i] = scale_element(x[i]);
//! ```
//!
//! It applies only if both copies are the same text once their elements are parameters.

use crate::builtin::ir::{BOOL, Body, Effects, Expr, Kernel, Kind, NodeId, Op, Space, Stmt, Var};
use crate::builtin::primitives::jam::KEEP_ROLLED;
use crate::builtin::primitives::spelled_type;
use crate::builtin::primitives::stage::{always_evaluated, holds};
use crate::builtin::study::{Mode, Study};
use crate::source::scoped::Stem;

/// A shorter formula reads better twice.
const LEAST_OPERATIONS: usize = 2;
const LONGEST_LINE: usize = 92;

/// One copy of the formula: the statements at the end of a list.
#[derive(Clone, Copy)]
struct Formula<'a> {
    /// The branch that holds it.
    branch: &'a [Stmt],
    code: &'a [Stmt],
}

struct Parameter {
    var: Var,
    /// What the fast path and the edge pass.
    args: [Expr; 2],
}

/// Gives the names of the lambdas.
pub(super) fn write_once(kernel: &mut Kernel) -> Vec<String> {
    let has_edge = |stmt: &&Stmt| {
        matches!(&stmt.kind, Kind::If { otherwise, .. }
            if matches!(&otherwise[..], [only] if only.above == [KEEP_ROLLED]))
    };
    let ids: Vec<NodeId> = kernel.body.all().into_iter().filter(has_edge).map(|it| it.id).collect();
    let mut names = Vec::new();
    for id in ids {
        if let Some((next, name)) = with_lambda(kernel, id) {
            *kernel = next;
            names.push(name);
        }
    }
    names
}

/// Puts a loop or an `if` that only calls one of the `lambdas` on one line, which then stays as it is.
pub(super) fn call_without_braces(kernel: &mut Kernel, lambdas: &[String]) {
    let is_lambda = |node: &&Expr| matches!(&node.op, Op::Call(name, _) if lambdas.contains(name));
    let is_call =
        |stmt: &Stmt| matches!(&stmt.kind, Kind::Eval(expr) if expr.nodes().iter().any(is_lambda));
    kernel.edit_lists(|list| {
        for stmt in list {
            let inner = Vec::from_iter(stmt.bodies().into_iter().flatten());
            let [call] = inner[..] else { continue };
            let line = format!("{} {}", stmt.head(), call.head());
            if is_call(call)
                && stmt.bodies()[0].len() == 1
                && line.len() <= LONGEST_LINE
                && !line.contains('\n')
            {
                stmt.kind = Stmt::verbatim(line, vec![stmt.clone()]).kind;
            }
        }
    });
}

fn with_lambda(kernel: &Kernel, id: NodeId) -> Option<(Kernel, String)> {
    let Kind::If { then, otherwise, .. } = &kernel.body.find(id)?.kind else { return None };
    let mut edge = otherwise[0].bodies()[0];
    loop {
        for fast in then.iter().filter(|it| it.is_loop()).flat_map(Stmt::bodies) {
            for length in (1..=fast.len().min(edge.len())).rev() {
                let copies = [(then, fast), (otherwise, edge)]
                    .map(|(branch, list)| Formula { branch, code: &list[list.len() - length..] });
                if let Some(next) = shared(kernel, id, copies) {
                    return Some(next);
                }
            }
        }
        let Kind::If { then: guarded, .. } = &edge.last()?.kind else { return None };
        edge = guarded;
    }
}

/// The kernel with a lambda before the statement `id`, and a call in the place of each copy; and the lambda's name.
fn shared(kernel: &Kernel, id: NodeId, copies: [Formula<'_>; 2]) -> Option<(Kernel, String)> {
    let study = Study::of(kernel);
    let inside = study.footprint(copies[1].code);
    let is_movable = !inside.jumps()
        && !inside.has(Effects::BARRIER | Effects::WARP)
        && inside.declared.iter().all(|it| it.space == Space::Register)
        && copies.iter().all(|it| !it.branch.all().iter().any(|stmt| stmt.is_inert()));
    is_movable.then_some(())?;

    let mut next = kernel.clone();
    let mut parameters = elements(&mut next, &study, copies)?;
    // With no element in it, the copy is only a store or a last step, and no formula.
    (!parameters.is_empty()).then_some(())?;
    let mut bodies = [0, 1].map(|side| {
        let mut body = copies[side].code.to_vec();
        body.replace(&mut |node| {
            parameters.iter().find(|it| it.args[side] == *node).map(|it| Expr::from(&it.var))
        });
        body
    });
    // The fast path also has the comment of the guard that it lost.
    bodies[0][0].above = bodies[1][0].above.clone();
    // A run from further out may yet get another type, which the lambda's text could not follow.
    let has_run = bodies[1].nodes().iter().any(|it| it.ty.name == "Run");
    let text = kernel.printed(&bodies[1]);
    let is_operation =
        |it: &&&Expr| matches!(it.op, Op::Binary(_) | Op::Call(..) | Op::Conditional);
    let operations = bodies[1].nodes().iter().filter(is_operation).count();
    (text == kernel.printed(&bodies[0]) && operations >= LEAST_OPERATIONS && !has_run)
        .then_some(())?;
    parameters.sort_by_key(|it| it.var.prefix.contains('&'));
    parameters.splice(..0, variables(&study, copies, &bodies)?);

    let [_, mut body] = bodies;
    let result = returned(&study, &mut parameters, &mut body);
    let text = kernel.printed(&body);

    let stem = Stem::of(&kernel.setting.name).snake_case();
    let name = next
        .local_name(&format!("{stem}_{}", if stem.contains("element") { "op" } else { "element" }));
    let list = Vec::from_iter(parameters.iter().map(|it| it.var.declaration())).join(", ");
    let head = format!("const auto {name} = [&]({list}) {{");
    let lambda = match text.lines().count() == 1 && !text.contains("//") {
        true if head.len() + text.len() <= LONGEST_LINE => format!("{head} {} }};", text.trim()),
        _ => format!("{head}\n{text}}};"),
    };
    for (side, copy) in copies.iter().enumerate() {
        let args = parameters.iter().map(|it| it.args[side].clone()).collect();
        let mut call = Expr::call(&name, Effects::empty(), args, &BOOL);
        if let Some(places) = &result {
            call = places[side].clone().assign(None, call);
        }
        next.splice(copy.code[0].id, vec![Stmt::eval(call)]).ok()?;
        copy.code[1..].iter().try_for_each(|stmt| next.splice(stmt.id, Vec::new())).ok()?;
    }
    let branches = next.statement(id).ok()?;
    next.splice(id, vec![Stmt::verbatim(lambda, body), branches]).ok()?;
    Some((next, name))
}

/// Makes `body` return its one result, if it ends by storing that. Gives where each path puts it.
fn returned(
    study: &Study,
    parameters: &mut Vec<Parameter>,
    body: &mut [Stmt],
) -> Option<[Expr; 2]> {
    let stored = (0..parameters.len()).filter(|&at| parameters[at].var.prefix.contains('&'));
    let [at] = Vec::from_iter(stored)[..] else { return None };
    let (var, (last, earlier)) = (parameters[at].var.clone(), body.split_last_mut()?);
    let Kind::Eval(store) = &last.kind else { return None };
    let (Op::Assign(None), [place, value]) = store.parts() else { return None };
    let is_only_store = place.as_var() == Some(&var)
        && value.ty.is_number()
        && !store.is_sealed()
        && !study.footprint(earlier).written.contains(&var)
        && study.footprint_of(value).written.is_empty();
    is_only_store.then_some(())?;
    last.kind = Kind::Return(Some(value.clone()));
    let places = parameters[at].args.clone();
    if body.mentions(&var) {
        parameters[at].var = var.changed(|it| it.prefix = " ".to_owned());
    } else {
        parameters.remove(at);
    }
    Some(places)
}

/// A parameter for each element that the fast path holds in registers, and the edge in memory.
fn elements(
    kernel: &mut Kernel,
    study: &Study,
    copies: [Formula<'_>; 2],
) -> Option<Vec<Parameter>> {
    let [fast, edge] = copies;
    let staged: Vec<&Var> = fast.branch.iter().filter_map(Stmt::declared).collect();
    let [fast_exprs, edge_exprs] =
        copies.map(|it| Vec::from_iter(it.code.all().into_iter().flat_map(Stmt::exprs)));
    let mut pairs = Vec::new();
    for (own, other) in fast_exprs.into_iter().zip(edge_exprs) {
        pair_up(own, other, &staged, &mut pairs);
    }
    let inside = study.footprint(edge.code);
    let mut certain = Vec::new();
    for expr in edge.code.iter().filter(|it| !it.is_loop()).flat_map(Stmt::exprs) {
        always_evaluated(expr, &mut certain);
    }
    let mut parameters = Vec::new();
    for [element, place] in pairs {
        let mut stores = inside.accesses.iter().filter(|it| it.mode != Mode::Read);
        let is_stored = stores.any(|it| it.place.is_some_and(|own| holds(own, place)));
        let (ty, root) = (spelled_type(kernel, place), study.object(place).pop_first()?);
        // The call finds the place, and reads it, before the formula starts.
        let is_known_before = study.has_fixed_address(place, &inside)
            && !place.vars().any(|it| inside.declared.contains(it))
            && (is_stored || certain.contains(&place) && !study.is_stored(&root));
        let is_spelled = !ty.contains("decltype") && !ty.is_empty();
        (is_known_before && is_spelled && root.parameter().is_some()).then_some(())?;
        let var = kernel.local(&format!("{}_i", root.name()), &ty, &place.ty);
        let var = var.changed(|it| it.prefix = if is_stored { "& " } else { " " }.to_owned());
        parameters.push(Parameter { var, args: [element.clone(), place.clone()] });
    }
    Some(parameters)
}

fn pair_up<'a>(fast: &'a Expr, edge: &'a Expr, staged: &[&Var], pairs: &mut Vec<[&'a Expr; 2]>) {
    let is_element = fast.op == Op::Index && {
        let array = &fast.args[0];
        let whole = if matches!(array.op, Op::Member(_)) { &array.args[0] } else { array };
        whole.as_var().is_some_and(|var| staged.contains(&var))
    };
    if !is_element {
        fast.args
            .iter()
            .zip(&edge.args)
            .for_each(|(own, other)| pair_up(own, other, staged, pairs));
    } else if !pairs.contains(&[fast, edge]) {
        pairs.push([fast, edge]);
    }
}

/// A parameter for each variable that the branches declare outside the formula.
fn variables(
    study: &Study,
    copies: [Formula<'_>; 2],
    bodies: &[Vec<Stmt>; 2],
) -> Option<Vec<Parameter>> {
    let [fast, edge] = [0, 1].map(|side| {
        let own = study.footprint(copies[side].code).declared;
        let declared = copies[side].branch.all().into_iter().filter_map(Stmt::declared);
        Vec::from_iter(declared.filter(|it| !own.contains(it) && bodies[side].mentions(it)))
    });
    let parameter = |(own, other): (&&Var, &&Var)| {
        let is_scalar = (own.ty.is_number() || own.is_pointer()) && !own.specifiers.is_empty();
        let is_plain = !["auto", "constexpr", "static"].iter().any(|it| own.has_specifier(it));
        let is_same = own.declaration() == other.declaration();
        let is_written = study.footprint(copies[0].code).written.contains(own);
        let args = [Expr::from(*own), Expr::from(*other)];
        (is_scalar && is_plain && is_same && !is_written)
            .then(|| Parameter { var: own.changed(|it| it.drop_const()), args })
    };
    (fast.len() == edge.len()).then_some(())?;
    fast.iter().zip(&edge).map(parameter).collect()
}
