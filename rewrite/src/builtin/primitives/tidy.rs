//! Puts code in the forms that the other steps read, and removes what they leave unused.

use std::collections::BTreeSet;

use crate::builtin::ir::{Body, Effects, Expr, Kernel, Kind, Op, Space, Stmt, Var, is_warp_tile};
use crate::builtin::study::Study;

/// ```text
/// int i;                        for (int i = 0; i < n; i++) …
/// for (i = 0; i < n; i++) …
/// ```
pub(crate) fn localize(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for at in (0..list.len()).rev() {
            let Kind::Declare(var, value) = &list[at].kind else { continue };
            let is_unset =
                value.as_ref().is_none_or(|it| it.args.is_empty() && it.as_var().is_none());
            let is_scalar =
                var.space == Space::Register && (var.ty.is_number() || var.is_pointer());
            let (var, mut rest) = (var.clone(), list[at + 1..].to_vec());
            if is_unset
                && is_scalar
                && study.is_changed(&var)
                && !is_addressed(&rest, &var)
                && declare_where_set(&mut rest, &var)
            {
                if let Some(next) = rest.first_mut() {
                    next.above.splice(..0, std::mem::take(&mut list[at].above));
                    next.above.dedup_by(|one, other| one.is_empty() && other.is_empty());
                    if at == 0 && next.above.first().is_some_and(String::is_empty) {
                        next.above.remove(0);
                    }
                }
                list.splice(at.., rest);
            }
        }
    });
}

/// A parameter that the kernel changes gets a local copy, so that a thread can run the body again.
pub(crate) fn copy_changed_parameters(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    for parameter in kernel.setting.parameters.clone().iter().filter(|it| study.is_changed(it)) {
        let name = kernel.local_name(&format!("own_{}", parameter.name));
        let copy = parameter.changed(|it| {
            (it.name, it.space, it.value) = (name, Space::Register, None);
            if it.specifiers.is_empty() || !it.suffix.is_empty() {
                (it.specifiers, it.prefix, it.suffix) = ("auto".into(), " ".into(), String::new());
            }
        });
        let only_move = only_move(&study, kernel, parameter);
        kernel.body.substitute(parameter, &Expr::from(&copy));
        match only_move {
            Some((mut stmt, value)) => {
                stmt.kind = Kind::Declare(copy, Some(value));
                let _ = kernel.splice(stmt.id, vec![stmt]);
            }
            None => kernel.body.insert(0, Stmt::declare(&copy, Expr::from(parameter))),
        }
    }
}

/// The statement `pointer += offset;` and the new value, if it runs once and before every other use.
fn only_move(study: &Study, kernel: &Kernel, pointer: &Var) -> Option<(Stmt, Expr)> {
    let all = kernel.body.all();
    let stmt =
        all.iter().find(|it| it.exprs().iter().any(|it| it.vars().any(|it| it == pointer)))?;
    let Kind::Eval(expr) = &stmt.kind else { return None };
    let (Op::Assign(Some("+")), [target, offset]) = expr.parts() else { return None };
    let (_, after) = kernel.around(stmt.id)?;
    let mentions =
        |list: &[Stmt]| list.nodes().iter().filter(|it| it.as_var() == Some(pointer)).count();
    let is_only = target.as_var() == Some(pointer)
        && pointer.is_pointer()
        && !expr.is_sealed()
        && mentions(after) + 1 == mentions(&kernel.body)
        && !all.iter().any(|it| it.is_loop() && it.alone().find(stmt.id).is_some())
        && !study.footprint(after).written.contains(pointer);
    is_only.then(|| (Stmt::clone(stmt), target.clone() + offset.clone()))
}

/// ```text
/// float sum = 0; …; sum = 0; …        float sum = 0; …; float sum2 = 0; …
/// ```
///
/// For what loops carry, so that each sum can be followed on its own.
pub(crate) fn split_reused_variables(kernel: &mut Kernel) {
    let (study, old) = (Study::of(kernel), kernel.clone());
    let loops = old.body.all().into_iter().filter(|it| it.is_loop());
    let carried: BTreeSet<Var> = loops
        .flat_map(|it| Vec::from_iter(study.footprint(it.alone()).carried().cloned()))
        .collect();
    for var in carried.iter().filter(|it| it.space == Space::Register && it.ty.is_number()) {
        let Some(declared) = old.body.iter().position(|it| it.declared() == Some(var)) else {
            continue;
        };
        if is_addressed(&old.body, var) {
            continue;
        }
        let mut current = var.clone();
        for at in declared + 1..kernel.body.len() {
            if let Some(value) = fresh_value(&kernel.body[at], &current) {
                let name = kernel.local_name(&var.name);
                let next = var.changed(|it| it.name = name);
                kernel.body[at].kind = Kind::Declare(next.clone(), Some(value));
                kernel.body[at..].substitute(&current, &Expr::from(&next));
                current = next;
            }
        }
    }
}

/// ```text
/// x = i % w; i /= w; y = i % h;       x = i % w; int i2 = i / w; y = i2 % h;
/// ```
///
/// For what starts from the thread's position, in the kernel's own statements and those under its guards.
pub(super) fn name_each_index_value(kernel: &mut Kernel) {
    let mut positions = BTreeSet::new();
    for stmt in kernel.body.all() {
        let is_position = |node: &&Expr| match &node.op {
            Op::Var(var) => positions.contains(var),
            op => matches!(op, Op::Builtin(..)),
        };
        if let Kind::Declare(var, Some(value)) = &stmt.kind
            && value.nodes().iter().any(is_position)
        {
            positions.insert(var.clone());
        }
    }
    let mut body = std::mem::take(&mut kernel.body);
    let (whole, mut list) = (body.clone(), &mut body);
    loop {
        for at in 0..list.len() {
            let Kind::Eval(expr) = &list[at].kind else { continue };
            let (Op::Assign(operator), [target, value]) = expr.parts() else { continue };
            let Some(var) = target.as_var().filter(|it| {
                positions.contains(it) && it.ty.is_index() && !is_addressed(&whole, it)
            }) else {
                continue;
            };
            let value =
                operator.map_or(value.clone(), |it| target.clone().binary(it, value.clone()));
            let name = kernel.local_name(var.name.trim_end_matches(|it: char| it.is_ascii_digit()));
            let var = var.clone();
            let next = var.changed(|it| it.name = name);
            list[at].kind = Kind::Declare(next.clone(), Some(value));
            list[at + 1..].substitute(&var, &Expr::from(&next));
            positions.insert(next);
        }
        match list.last_mut().map(|it| &mut it.kind) {
            Some(Kind::If { then, .. }) => list = then,
            _ => break,
        }
    }
    kernel.body = body;
}

/// What `stmt` sets `var` to, if that does not depend on its old value.
fn fresh_value(stmt: &Stmt, var: &Var) -> Option<Expr> {
    let Kind::Eval(expr) = &stmt.kind else { return None };
    match expr.parts() {
        (Op::Assign(None), [own, value]) if own.as_var() == Some(var) && !expr.is_sealed() => {
            Some(value.clone()).filter(|value| !value.vars().any(|it| it == var))
        }
        _ => None,
    }
}

pub(super) fn is_addressed(list: &[Stmt], var: &Var) -> bool {
    list.nodes().iter().any(|node| node.op == Op::AddressOf && node.args[0].as_var() == Some(var))
}

/// False if some use may see a value from before `list`, which is then left half done.
fn declare_where_set(list: &mut [Stmt], var: &Var) -> bool {
    for at in 0..list.len() {
        if !list[at].alone().mentions(var) {
            continue;
        }
        let own = var.changed(|_| {});
        if let Some(value) = fresh_value(&list[at], var) {
            // Later loops may each start afresh, and then need a counter of their own.
            list[at].kind = Kind::Declare(own.clone(), Some(value));
            list[at..].substitute(var, &Expr::from(&own));
            return true;
        }
        if let Kind::For { start, .. } = &mut list[at].kind
            && let [only] = &mut start[..]
            && let Some(value) = fresh_value(only, var)
        {
            only.kind = Kind::Declare(own.clone(), Some(value));
            list[at..=at].substitute(var, &Expr::from(&own));
            continue;
        }
        let stmt = &mut list[at];
        let in_head = stmt.fixed_parts().mentions(var)
            || stmt.exprs().into_iter().any(|it| it.vars().any(|own| own == var));
        if in_head || !stmt.bodies_mut().into_iter().all(|body| declare_where_set(body, var)) {
            return false;
        }
    }
    true
}

/// ```text
/// int i = first;                       for (int i = first; i < n; i += step) { … }
/// while (i < n) { …; i += step; }
/// ```
pub(crate) fn count_while_loops(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        for at in (0..list.len()).rev() {
            let Kind::While { test, body, tests_last: false } = &list[at].kind else { continue };
            let Some((Stmt { kind: Kind::Eval(step), .. }, rest)) = body.split_last() else {
                continue;
            };
            let is_step = matches!(step.op, Op::Assign(_) | Op::Increment { .. });
            let Some(counter) = step.args.first().and_then(Expr::as_var).filter(|_| is_step) else {
                continue;
            };
            let Some(first) = list.iter().position(|it| it.declared() == Some(counter)) else {
                continue;
            };
            let is_movable = |value: &Expr| {
                study.is_repeatable(value) && !value.vars().any(|it| study.is_changed(it))
            };
            let inside = study.footprint(rest);
            if study.initial(counter).is_some_and(is_movable)
                && !inside.continues
                && !step.vars().any(|it| inside.declared.contains(it))
                && !list[first..at].mentions(counter)
                && !list[at + 1..].mentions(counter)
            {
                let (start, body) = (vec![list[first].clone()], rest.to_vec());
                list[at].kind =
                    Kind::For { start, test: Some(test.clone()), step: Some(step.clone()), body };
                list[first].kind = Kind::Sealed { words: Vec::new(), inner: Vec::new() };
            }
        }
    });
}

/// ```text
/// if (i >= n) return;        if (i < n) { … }
/// …
/// ```
///
/// The same for `continue`. A loop that no later step changes is still printed as its author wrote it.
pub(crate) fn nest_jumps(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    let is_whole = |stmt: &&Stmt| !stmt.has_changed() && !study.footprint(stmt.alone()).continues;
    let whole = BTreeSet::from_iter(kernel.body.all().into_iter().filter(is_whole).map(|it| it.id));
    kernel.edit_lists(|list| {
        for stmt in list {
            if stmt.is_loop() {
                stmt.bodies_mut()
                    .into_iter()
                    .for_each(|body| nest(body, |kind| matches!(kind, Kind::Continue)));
            }
            if whole.contains(&stmt.id) && !stmt.bodies().is_empty() {
                stmt.keep_text();
            }
        }
    });
    nest_returns(&mut kernel.body);
}

pub(super) fn nest_returns(body: &mut Vec<Stmt>) {
    nest(body, |kind| matches!(kind, Kind::Return(None)));
}

/// `is_exit` tells the jump that goes where the end of `list` leads.
fn nest(list: &mut Vec<Stmt>, is_exit: fn(&Kind) -> bool) {
    let exits = |list: &[Stmt]| list.last().is_some_and(|last| is_exit(&last.kind));
    if exits(list) {
        list.pop();
    }
    let is_guard = |stmt: &Stmt| matches!(&stmt.kind, Kind::If { then, otherwise, .. } if exits(then) && otherwise.is_empty());
    if let Some(at) = list.iter().position(is_guard) {
        let rest = list.split_off(at + 1);
        if let Kind::If { test, then, otherwise } = &mut list[at].kind {
            then.pop();
            match then.is_empty() {
                true => (*test, *then) = (test.clone().negated(), rest),
                false => *otherwise = rest,
            }
        }
    }
    if let Some(last) = list.iter_mut().rfind(|it| !it.is_inert()).filter(|it| !it.is_loop()) {
        last.bodies_mut().into_iter().for_each(|body| nest(body, is_exit));
        if let Kind::If { test, then, otherwise } = &mut last.kind
            && then.is_empty()
            && !otherwise.is_empty()
        {
            (*test, *then) = (test.clone().negated(), std::mem::take(otherwise));
        }
    }
}

/// Makes one `if` of neighbours that steps have added, and that have the same test of variables which neither changes.
pub(crate) fn join_branches(kernel: &mut Kernel) {
    let study = Study::of(kernel);
    kernel.edit_lists(|list| {
        list.dedup_by(|next, last| {
            let written = study.footprint(last.alone()).written;
            let are_new = next.line == 0 && last.line == 0;
            let (
                Kind::If { test, then, otherwise },
                Kind::If { test: same, then: more, otherwise: others },
            ) = (&mut last.kind, &mut next.kind)
            else {
                return false;
            };
            let declares = then.iter().chain(&*otherwise).any(|it| it.declared().is_some());
            let is_joined = are_new
                && test == same
                && !declares
                && study.is_repeatable(test)
                && !test.vars().any(|it| written.contains(it));
            if is_joined {
                more.iter_mut()
                    .take(1)
                    .for_each(|it| drop(it.above.splice(..0, std::mem::take(&mut next.above))));
                then.append(more);
                otherwise.append(others);
            }
            is_joined
        });
    });
}

/// Takes the tests that `always_holds` out of the guards.
pub(super) fn drop_tests(kernel: &mut Kernel, always_holds: &dyn Fn(&Expr) -> bool) {
    kernel.edit_lists(|list| {
        let Some(Stmt { kind: Kind::If { test, then, otherwise }, .. }) = list.last_mut() else {
            return;
        };
        let parts = test.chain("&&");
        if !otherwise.is_empty() || !parts.iter().any(|it| always_holds(it)) {
            return;
        }
        let kept = parts.into_iter().filter(|it| !always_holds(it)).cloned();
        match kept.reduce(|all, next| all.binary("&&", next)) {
            Some(rest) => *test = rest,
            None => {
                let inner = std::mem::take(then);
                let names =
                    Vec::from_iter(inner.iter().filter_map(Stmt::declared).map(|it| &it.name));
                list.pop();
                match list.iter().filter_map(Stmt::declared).any(|it| names.contains(&&it.name)) {
                    true => list.push(Stmt::new(Kind::Block(inner))),
                    false => list.extend(inner),
                }
            }
        }
    });
}

/// Takes away the braces that only make a scope, where no name needs them.
pub(super) fn inline_scopes(kernel: &mut Kernel) {
    let old = kernel.clone();
    let is_unique = |var: &Var| old.has_unique_name(var);
    kernel.edit_lists(|list| {
        let opened = |stmt: Stmt| match stmt.kind {
            Kind::Block(mut inner) if inner.iter().filter_map(Stmt::declared).all(is_unique) => {
                inner
                    .iter_mut()
                    .take(1)
                    .for_each(|first| drop(first.above.splice(..0, stmt.above.clone())));
                inner
            }
            _ => vec![stmt],
        };
        *list = std::mem::take(list).into_iter().flat_map(opened).collect();
    });
}

/// Drops unused variables, and loops and branches that do nothing.
pub(crate) fn remove_dead(kernel: &mut Kernel) {
    let mut size = usize::MAX;
    while std::mem::replace(&mut size, kernel.body.all().len()) != kernel.body.all().len() {
        let study = Study::of(kernel);
        let mut named: BTreeSet<Var> =
            kernel.body.nodes().into_iter().filter_map(|it| it.as_var().cloned()).collect();
        // A barrier may be spelled `block.sync()`.
        let all = kernel.body.all();
        if all.iter().any(|it| matches!(it.kind, Kind::Barrier)) {
            named.extend(
                all.iter()
                    .filter_map(|it| it.declared())
                    .filter(|it| it.is_thread_block())
                    .cloned(),
            );
        }
        kernel.edit_lists(|list| {
            list.retain(|stmt| !is_dead(&study, stmt, &|var| named.contains(var)))
        });
    }
}

fn is_dead(study: &Study, stmt: &Stmt, is_named: &dyn Fn(&Var) -> bool) -> bool {
    let does_nothing = || {
        let own = study.footprint(stmt.alone());
        let harmless = Effects::POSITION | Effects::PARTIAL | Effects::READS_ARGUMENTS;
        harmless.contains(own.effects)
            && own.carried().next().is_none()
            && own.stores().next().is_none()
    };
    match &stmt.kind {
        Kind::Declare(var, value) => {
            // A constant may be named where no expression shows it, as in an array's length.
            let is_computed = |node: &&Expr| match &node.op {
                Op::Var(var) => var.space == Space::Parameter || study.is_changed(var),
                op => matches!(op, Op::Builtin(..)),
            };
            let may_be_constant = (var.has_specifier("const") || var.has_specifier("constexpr"))
                && value.as_ref().is_some_and(|it| !study.sources(it).iter().any(is_computed));
            !is_named(var) && !may_be_constant && (does_nothing() || is_warp_tile(&var.ty))
        }
        Kind::If { .. } | Kind::For { .. } | Kind::Block(_) => {
            stmt.bodies().into_iter().flatten().all(Stmt::is_inert) && does_nothing()
        }
        _ => false,
    }
}
