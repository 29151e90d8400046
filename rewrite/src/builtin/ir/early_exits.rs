//! Prints guards as early exits, so that the code under them keeps its indentation, and the diff stays small.

use super::{Kernel, Kind, Op, Stmt};

impl Kernel {
    pub(super) fn with_early_exits(&self) -> Self {
        let mut kernel = self.clone();
        kernel.edit_lists(|list| {
            for stmt in
                list.iter_mut().filter(|it| it.is_loop() && (it.line == 0 || it.has_changed()))
            {
                let counters = Vec::from_iter(stmt.fixed_parts().iter().filter_map(declared_name));
                for body in stmt.bodies_mut() {
                    exit_early(body, (Kind::Continue, "continue"), &counters);
                }
            }
        });
        let appended = self.appended.iter().map(|(var, _)| var);
        let parameters = self.setting.parameters.iter().chain(appended).map(|it| it.name.clone());
        exit_early(&mut kernel.body, (Kind::Return(None), "return"), &Vec::from_iter(parameters));
        kernel
    }
}

/// `exit` is the jump to where the end of `list` leads, and its word. `outer` names share the list's scope.
fn exit_early(list: &mut Vec<Stmt>, (exit, word): (Kind, &str), outer: &[String]) {
    loop {
        let taken = [outer, &Vec::from_iter(list.iter().filter_map(declared_name))].concat();
        let Some(Stmt { kind: Kind::If { test, then, otherwise }, written, .. }) = list.last_mut()
        else {
            return;
        };
        let is_authors_own = written.as_ref().is_some_and(|it| !it.text.contains(word));
        let is_long = then.len() > 1 || then.iter().any(|it| !it.bodies().is_empty());
        let clashes = then.iter().filter_map(declared_name).any(|name| taken.contains(&name));
        let is_hard_to_negate = written.is_none() && test.op == Op::Binary("||");
        if is_authors_own || is_hard_to_negate || !otherwise.is_empty() || !is_long || clashes {
            return;
        }
        *test = test.clone().negated();
        let rest = std::mem::replace(then, vec![Stmt::new(exit.clone())]);
        list.extend(rest);
    }
}

fn declared_name(stmt: &Stmt) -> Option<String> {
    Some(stmt.declared()?.name.clone())
}
