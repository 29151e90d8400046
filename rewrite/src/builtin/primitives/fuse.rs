//! Joins consecutive launches in which each thread only needs what the same thread of an earlier one stored.

use std::collections::BTreeMap;

use super::axes::Threads;
use super::tidy::inline_scopes;
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Expr, Inherited, Kernel, Kind, Space, Stmt, Var};
use crate::builtin::study::{Study, listed};
use crate::source::scoped::Stem;

/// `same_arguments` are the pairs of parameters, counted through all the kernels, that get one argument.
pub(crate) fn fuse(parts: &[Threads], same_arguments: &[[usize; 2]]) -> Attempt<Threads> {
    for Threads { kernel, axes } in parts {
        let name = &kernel.setting.name;
        require!(!kernel.setting.is_template, "{name} is a template");
        require!(axes.len() == 1, "the threads of {name} have several indices");
        require!(!kernel.needs_old_launch(), "{name} depends on the size of its launch");
    }
    let (parameters, heirs) = joined_parameters(parts, same_arguments)?;
    let inherited = |node: &Expr| heirs.get(node.as_var()?).map(Expr::from);
    let mut axis = parts[0].axes[0].clone();
    axis.extent.replace(&mut |node| inherited(node));

    let mut body = Vec::new();
    for Threads { kernel, axes } in parts {
        let (name, mut extent, mut own) =
            (&kernel.setting.name, axes[0].extent.clone(), kernel.body.clone());
        extent.replace(&mut |node| inherited(node));
        require!(extent == axis.extent, "{name} covers another range than the kernel before it");
        let study = Study::of(kernel);
        require!(
            !kernel.setting.parameters.iter().any(|it| study.is_changed(it)),
            "{name} changes a parameter"
        );
        let is_hidden =
            |local: &Var| kernel.setting.parameters.iter().any(|it| heirs[it].name == local.name);
        require!(
            !own.all().into_iter().filter_map(Stmt::declared).any(is_hidden),
            "a variable of {name} would hide a parameter"
        );
        require!(
            keeps_its_names(kernel, &heirs),
            "a name in {name} would come to mean something else"
        );
        own.replace(&mut |node| inherited(node));
        own.substitute(&axes[0].index, &Expr::from(&axis.index));
        body.push(Stmt::new(Kind::Block(own)).under(&format!("// {name}")));
    }
    let kernels: Vec<&Kernel> = parts.iter().map(|it| &it.kernel).collect();
    let mut kernel = Kernel::fused(&kernels, parameters, body);
    require_own_elements(&kernel, &axis.index)?;
    if let Some(body) = under_one_guard(&kernel) {
        kernel.body = body;
        inline_scopes(&mut kernel);
    }
    let mut fused = Threads { kernel, axes: vec![axis] };
    let names: Vec<&str> = kernels.iter().map(|it| it.setting.name.as_str()).collect();
    fused.kernel.record(Move::Fuse, format!("fuse {}", listed(&names)));
    if let Some(assumption) = Study::of(&fused.kernel).no_overlap() {
        fused.kernel.assume(assumption);
    }
    Ok(fused)
}

/// The body with one index and one bounds check, if all its parts start with the same two.
fn under_one_guard(kernel: &Kernel) -> Option<Vec<Stmt>> {
    let study = Study::of(kernel);
    let first = *kernel.body[0].bodies().first()?;
    let (mut shared, mut guarded) = (first.clone(), Vec::new());
    let [Stmt { kind: Kind::Declare(index, Some(value)), .. }, guard] = &first[..] else {
        return None;
    };
    for part in &kernel.body {
        let [own, own_guard] = &part.bodies().first()?[..] else { return None };
        let mut own_guard = own_guard.clone();
        let var = own.declared().filter(|it| it.ty.kind == index.ty.kind)?;
        std::slice::from_mut(&mut own_guard).substitute(var, &index.into());
        let is_same =
            study.stable_definition(var) == Some(value) && own_guard.exprs() == guard.exprs();
        let Kind::If { test, then, otherwise } = own_guard.kind else { return None };
        let hides =
            then.all().iter().filter_map(|it| it.declared()).any(|it| it.name == index.name);
        (is_same && otherwise.is_empty() && study.is_repeatable(&test) && !hides).then_some(())?;
        let mut part = part.clone();
        part.kind = Kind::Block(then);
        guarded.push(part);
    }
    *shared[1].bodies_mut()[0] = guarded;
    Some(shared)
}

/// A macro may name a parameter that gets another name, and a new parameter may hide a global.
fn keeps_its_names(kernel: &Kernel, heirs: &BTreeMap<Var, Var>) -> bool {
    let is_renamed = |var: &Var| heirs.get(var).is_some_and(|heir| heir.name != var.name);
    let is_hidden = |var: &Var| {
        matches!(var.space, Space::Global | Space::Constant)
            && heirs.values().any(|it| it.name == var.name)
    };
    let sealed = kernel.body.all().into_iter().filter(|it| matches!(it.kind, Kind::Sealed { .. }));
    let nodes = kernel.body.nodes();
    let mut in_macros = sealed
        .flat_map(|it| it.alone().nodes())
        .chain(nodes.iter().copied().filter(|it| it.is_sealed()));
    !in_macros.any(|it| it.vars().any(is_renamed))
        && !nodes.iter().filter_map(|it| it.as_var()).any(is_hidden)
}

/// Also gives the new parameter for each old one.
fn joined_parameters(
    parts: &[Threads],
    same_arguments: &[[usize; 2]],
) -> Attempt<(Vec<Inherited>, BTreeMap<Var, Var>)> {
    let own = |(part, it): (usize, &Threads)| {
        Vec::from_iter(
            it.kernel
                .setting
                .parameters
                .iter()
                .cloned()
                .enumerate()
                .map(|(position, var)| Inherited { var, part, position }),
        )
    };
    let all: Vec<Inherited> = parts.iter().enumerate().flat_map(own).collect();
    let (mut joined, mut heirs) = (Vec::<Inherited>::new(), BTreeMap::new());
    for (at, first @ Inherited { var, part, .. }) in all.iter().enumerate() {
        if heirs.contains_key(var) {
            continue;
        }
        let twins =
            same_arguments.iter().filter(|pair| pair[0] == at).filter_map(|pair| all.get(pair[1]));
        let twins: Vec<&Inherited> = [first].into_iter().chain(twins).collect();
        // Only a pointer that is not `const` can be passed to all of them.
        let written = twins.iter().find(|it| !it.var.has_specifier("const")).unwrap_or(&first);
        let twins = Vec::from_iter(twins.iter().map(|it| &it.var));
        let is_alike = |it: &&Var| {
            !it.specifiers.is_empty()
                && it.base_type() == var.base_type()
                && it.is_pointer() == var.is_pointer()
        };
        require!(twins.iter().all(is_alike), "the kernels take {} as different types", var.name);
        let is_taken = joined.iter().any(|it| it.var.name == var.name);
        let heir = written.var.changed(|it| {
            it.name = if is_taken {
                format!("{}_{}", var.name, Stem::of(&parts[*part].kernel.setting.name).snake_case())
            } else {
                var.name.clone()
            };
            it.prefix = format!("{} ", "*".repeat(it.prefix.matches('*').count()));
            it.ty.name = it.ty.name.replace("__restrict", "");
        });
        require!(
            joined.iter().all(|it| it.var.name != heir.name),
            "too many parameters are called {}",
            var.name
        );
        heirs.extend(twins.into_iter().map(|it| (it.clone(), heir.clone())));
        joined.push(Inherited { var: heir, part: written.part, position: written.position });
    }
    Ok((joined, heirs))
}

/// Declines unless every array that two of the parts use, and one changes, is used only at the thread's index.
fn require_own_elements(kernel: &Kernel, index: &Var) -> Attempt<()> {
    let study = Study::of(kernel);
    let parts: Vec<_> = kernel.body.iter().map(|it| study.footprint(it.alone())).collect();
    let own = Some(vec![study.polynomial(&index.into())]);
    for (at, part) in parts.iter().enumerate() {
        let others = parts
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != at)
            .flat_map(|it| &it.1.accesses);
        for store in part.stores() {
            for other in others.clone().filter(|it| it.root.may_overlap(&store.root)) {
                let is_own = [store, other]
                    .iter()
                    .all(|it| it.place.and_then(|place| study.subscripts(place)) == own);
                require!(
                    is_own,
                    "a thread uses elements of {} that other threads store",
                    store.root.name()
                );
            }
        }
    }
    let pointers: Vec<_> =
        kernel.setting.parameters.iter().filter_map(|it| study.recorded_pointer(it)).collect();
    let are_apart =
        (0..pointers.len()).all(|at| pointers[..at].iter().all(|it| it.0 != pointers[at].0));
    require!(are_apart, "two different arguments lead into one allocation");
    Ok(())
}
