//! Writes a helper's statements in the place of its call, so that other steps can reach its loops and atomics.
//!
//! ```text
//! y[i] = dot(a + i * n, x, n);        const float* row = a + i * n;
//!                                     float sum = 0;
//!                                     for (int k = 0; k < n; k++) sum += row[k] * x[k];
//!                                     y[i] = sum;
//! ```

use super::stage::always_evaluated;
use super::tidy::nest_returns;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Effects, Expr, Helper, Kernel, Kind, Op, Reader, Space, Stmt, Var};
use crate::builtin::study::Study;

/// Beyond these, a patch would copy more code than anyone reviews.
const MAX_CALLS: usize = 4;
const MAX_STATEMENTS: usize = 60;

/// Inlines the helpers that hide a loop, an atomic or the thread's position. Gives their names.
pub(crate) fn inline(kernel: &mut Kernel, reader: &Reader<'_>) -> Attempt<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    for _ in 0..MAX_CALLS {
        let mut statements = kernel.body.all().into_iter();
        let Some((name, next)) = statements.find_map(|stmt| inline_in(kernel, reader, stmt)) else {
            break;
        };
        *kernel = next;
        if !names.contains(&name) {
            names.push(name);
        }
    }
    require!(!names.is_empty(), "no helper that can be copied has a loop or an atomic");
    Ok(names)
}

fn inline_in(kernel: &Kernel, reader: &Reader<'_>, stmt: &Stmt) -> Option<(String, Kernel)> {
    let (Kind::Eval(whole) | Kind::Declare(_, Some(whole))) = &stmt.kind else { return None };
    let mut evaluated = Vec::new();
    always_evaluated(whole, &mut evaluated);
    evaluated.into_iter().find_map(|call| {
        let Op::Call(name, effects) = &call.op else { return None };
        let binding = Effects::BARRIER | Effects::WARP | Effects::SHARED | Effects::ORDERED;
        let may_hide = effects.intersects(Effects::ATOMIC | Effects::POSITION | Effects::PARTIAL);
        let is_toolkits = name.starts_with("atomic") || name.starts_with("__");
        (may_hide && !effects.intersects(binding) && !is_toolkits).then_some(())?;
        let helper = reader.helper(name).filter(|it| it.can_be_copied)?;
        let is_hiding = effects.intersects(Effects::ATOMIC | Effects::POSITION)
            || helper.body.all().iter().any(|it| it.is_loop());
        let is_plain = helper.parameters.len() == call.args.len()
            && helper.body.all().len() <= MAX_STATEMENTS
            && !whole.nodes().iter().any(|it| it.is_sealed() && it.nodes().contains(&call));
        (is_hiding && is_plain && may_go_first(kernel, whole, call)).then_some(())?;
        let mut next = kernel.clone();
        replace_call(&mut next, stmt, call, &helper)?;
        Some((name.clone(), next))
    })
}

/// Whether `call` can run before the rest of the expression `whole`.
fn may_go_first(kernel: &Kernel, whole: &Expr, call: &Expr) -> bool {
    let value = if matches!(whole.op, Op::Assign(_)) { &whole.args[1] } else { whole };
    let own = Study::of(kernel).footprint_of(value);
    std::ptr::eq(value, call) || own.written.is_empty() && own.stores().next().is_none()
}

fn replace_call(kernel: &mut Kernel, stmt: &Stmt, call: &Expr, helper: &Helper) -> Option<()> {
    let kernels_names: Vec<String> = kernel.declared_names();
    let is_outer = |var: &&Var| !matches!(var.space, Space::Register | Space::Parameter);
    let mut outer = helper.body.nodes().into_iter().filter_map(Expr::as_var).filter(is_outer);
    outer.all(|var| !kernels_names.contains(&var.name)).then_some(())?;

    let study = Study::of(kernel);
    let written = study.footprint(&helper.body).written;
    let changed_by_call = study.footprint_of(call).written;
    let mut body = helper.body.duplicate_as(&mut |var| var.name = kernel.local_name(&var.name));
    let mut start = Vec::new();
    for (parameter, arg) in helper.parameters.iter().zip(&call.args) {
        let value = if parameter.is_reference() {
            let place = if arg.op == Op::AddressOf { &arg.args[0] } else { arg };
            let is_same_type =
                parameter.ty.name.contains(place.ty.name.trim_start_matches("const "));
            (place.as_var().is_some() && is_same_type).then(|| place.clone())?
        } else if !written.contains(parameter)
            && arg.ty.kind == parameter.ty.kind
            && (arg.ty.is_number() || parameter.is_pointer())
            && arg.as_var().is_some_and(|var| !changed_by_call.contains(var) && is_threads_own(var))
        {
            arg.clone()
        } else {
            (!parameter.specifiers.is_empty() && parameter.suffix.is_empty()).then_some(())?;
            let name = kernel.local_name(&parameter.name);
            let own = parameter.changed(|it| {
                (it.name, it.space) = (name, Space::Register);
                it.prefix = it.prefix.replace("__restrict__ ", "");
            });
            start.push(Stmt::declare(&own, arg.clone()));
            Expr::from(&own)
        };
        body.substitute(parameter, &value);
    }
    let result = take_result(kernel, &mut body, call)?;
    let mut rest = stmt.clone();
    let is_only_the_call = matches!(&stmt.kind, Kind::Eval(whole) if whole == call);
    if let Some(result) = &result {
        std::slice::from_mut(&mut rest).replace(&mut |node| (node == call).then(|| result.clone()));
    }
    let mut code = [start, body].concat();
    code.first_mut()?.above.splice(..0, std::mem::take(&mut rest.above));
    code.extend((!is_only_the_call).then_some(rest));
    kernel.splice(stmt.id, code).ok()
}

fn is_threads_own(var: &Var) -> bool {
    !matches!(var.space, Space::Shared | Space::Global)
}

/// Removes the returns from `body`, and gives what stands for their value, if they have one. `None` if one
/// is in a loop.
fn take_result(kernel: &mut Kernel, body: &mut Vec<Stmt>, call: &Expr) -> Option<Option<Expr>> {
    let values = |body: &[Stmt]| {
        let returns = body.all().into_iter().filter(|it| matches!(it.kind, Kind::Return(Some(_))));
        Vec::from_iter(returns.flat_map(Stmt::exprs).cloned())
    };
    let ends_with_return = body.last().is_some_and(|it| matches!(it.kind, Kind::Return(_)));
    let result = match &values(body)[..] {
        [] => None,
        [only] if ends_with_return && only.as_var().is_some() && only.ty.name == call.ty.name => {
            body.pop();
            Some(only.clone())
        }
        _ => {
            (call.ty.is_number() && !kernel.setting.has_type_parameters()).then_some(())?;
            let result = kernel.local("result", &call.ty.name, &call.ty);
            let mut assign = |list: &mut Vec<Stmt>| {
                if let Some(Stmt { kind: Kind::Return(value @ Some(_)), .. }) = list.last_mut() {
                    let set =
                        value.take().map(|it| Stmt::eval(Expr::from(&result).assign(None, it)));
                    list.splice(list.len() - 1..list.len() - 1, set);
                }
            };
            body.edit_inner_lists(&mut assign);
            assign(body);
            body.insert(0, Stmt::declare(&result, None));
            Some(Expr::from(&result))
        }
    };
    nest_returns(body);
    (!body.all().iter().any(|it| matches!(it.kind, Kind::Return(_)))).then_some(result)
}
