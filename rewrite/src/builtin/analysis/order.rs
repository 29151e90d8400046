//! What a thread is sure to do, and what it may have done before.

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Statement, StatementKind, Storage,
};

use super::{Analysis, Frame, is_loop};

impl<'a> Analysis<'a> {
    /// The stores that a thread may make in `steps` before it comes to `place`.
    pub(crate) fn stores_before(
        &self,
        steps: &[&'a Statement],
        place: &Expression,
    ) -> Vec<&'a Expression> {
        let holds = |step: &Statement| step.expressions().iter().any(|it| std::ptr::eq(*it, place));
        let mut accesses = Vec::new();
        let mut within = Vec::new();
        for &step in steps {
            if !holds(step) {
                accesses.extend(self.accesses(step));
                continue;
            }
            if is_loop(step) {
                accesses.extend(self.accesses(step));
                break;
            }
            for expression in step.own_expressions() {
                // An assignment that is the whole statement stores last.
                let last = matches!(
                    (&step.kind, &expression.kind),
                    (StatementKind::Expression(_), Kind::Assign(_) | Kind::Increment(_))
                )
                .then(|| &expression.operands[0]);
                let own = self.accesses_in(expression).into_iter();
                accesses.extend(own.filter(|it| !last.is_some_and(|l| std::ptr::eq(l, it.place))));
            }
            let mut children = step.children();
            if matches!(step.kind, StatementKind::If { .. }) {
                children.retain(|branch| holds(branch));
            }
            within = self.stores_before(&children, place);
            break;
        }
        accesses.iter().filter(|it| it.is_write).map(|it| it.place).chain(within).collect()
    }

    /// Whether the access is the target of a plain `=`, which does not read it.
    pub(crate) fn is_only_written(&self, place: &Expression) -> bool {
        self.kernel
            .body
            .expressions()
            .iter()
            .any(|node| node.kind == Kind::Assign(None) && std::ptr::eq(&node.operands[0], place))
    }

    /// Whether `value` can be evaluated at the top of a new body, with the definitions it needs.
    pub(crate) fn is_movable(&self, frame: &Frame<'a>, value: &'a Expression) -> bool {
        let kernel = self.kernel;
        let is_unique =
            |id| kernel.variables.iter().filter(|other| other.name == kernel[id].name).count() == 1;
        let mut named = self.expand(value, &[]).into_iter().filter_map(Expression::as_variable);
        value.is_exact
            && self.is_computable(value, &[])
            && named.all(|id| {
                kernel[id].storage != Storage::Local
                    || frame.defines(self, id)
                    || (is_unique(id) && self.meaning(id).is_some_and(|it| it.is_exact))
            })
    }
}

/// Whether every way through `statement` evaluates one of `wanted`. Nothing may jump out of it.
pub(crate) fn always_evaluates(statement: &Statement, wanted: &[&Expression]) -> bool {
    let in_own = statement.own_expressions().into_iter().any(|it| evaluates(it, wanted));
    let mut in_children = statement.children().into_iter().map(|it| always_evaluates(it, wanted));
    match &statement.kind {
        _ if is_loop(statement) => false,
        StatementKind::If { otherwise, .. } => {
            in_own || (otherwise.is_some() && in_children.all(|always| always))
        }
        _ => in_own || in_children.any(|always| always),
    }
}

fn evaluates(node: &Expression, wanted: &[&Expression]) -> bool {
    let inner = |operand| evaluates(operand, wanted);
    wanted.iter().any(|it| std::ptr::eq(*it, node))
        || match node.parts() {
            (Kind::Conditional, [test, a, b]) => inner(test) || (inner(a) && inner(b)),
            (Kind::Binary("&&" | "||"), [first, _]) => inner(first),
            (_, operands) => operands.iter().any(inner),
        }
}
