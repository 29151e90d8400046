//! Drops the number from a new name, where no variable of the plain name is in its way.
//!
//! ```text
//! for (int item …) …          for (int item …) …
//! for (int item2 …) …         for (int item …) …
//! ```

use crate::builtin::ir::{Body, Expr, Kernel, Kind, Stmt, Var};

pub(super) fn drop_numbers(kernel: &mut Kernel) {
    let declared = kernel.body.all().into_iter().filter_map(Stmt::declared);
    for var in Vec::from_iter(declared.cloned()) {
        let plain = var.name.trim_end_matches(|it: char| it.is_ascii_digit());
        let is_ours = kernel.is_new_name(&var.name) && kernel.is_new_name(plain);
        if plain == var.name || !is_ours || meets(&kernel.body, &var, plain) {
            continue;
        }
        let renamed = var.changed(|it| it.name = plain.to_owned());
        kernel.body.substitute(&var, &Expr::from(&renamed));
        kernel.edit_lists(|list| list.iter_mut().for_each(|it| redeclare(it, &var, &renamed)));
    }
}

fn redeclare(stmt: &mut Stmt, old: &Var, new: &Var) {
    match &mut stmt.kind {
        Kind::Declare(var, _) if var == old => *var = new.clone(),
        Kind::For { start, .. } => start.iter_mut().for_each(|it| redeclare(it, old, new)),
        _ => {}
    }
}

/// Whether `var` or one called `name` is declared where the other can be seen. Text that cannot be edited counts as that too.
fn meets(list: &[Stmt], var: &Var, name: &str) -> bool {
    let holds = |scope: &[Stmt], is_wanted: &dyn Fn(&Var) -> bool| {
        scope.all().into_iter().filter_map(Stmt::declared).any(is_wanted)
    };
    let covers_other = |stmt: &Stmt, scope: &[Stmt]| match stmt.declared() {
        Some(own) if own == var => {
            holds(scope, &|it| it.name == name) || scope.all().iter().any(|it| it.is_fixed_text())
        }
        Some(own) => own.name == name && holds(scope, &|it| it == var),
        None => false,
    };
    list.iter().enumerate().any(|(at, stmt)| {
        covers_other(stmt, &list[at + 1..])
            || stmt.fixed_parts().iter().any(|it| covers_other(it, stmt.alone()))
            || stmt.is_fixed_text() && holds(stmt.alone(), &|it| it == var)
            || stmt.bodies().iter().any(|body| meets(body, var, name))
    })
}
