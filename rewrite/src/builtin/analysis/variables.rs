//! Where each variable is written, and which ones merely name an expression.

use std::collections::BTreeSet;

use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Span, Statement, StatementKind, Storage, TypeKind,
    VariableId,
};

use super::Analysis;
use super::memory::is_place;

/// Keeps the expansion of definitions that build on each other from growing exponentially.
const MAX_EXPANDED_NODES: usize = 400;

#[derive(Default, Clone)]
pub(crate) struct Usage<'a> {
    /// Every read and write, but not the declaration.
    pub mentions: Vec<Span>,
    /// Not counting the initializer.
    pub writes: Vec<Span>,
    pub initializer: Option<&'a Expression>,
    /// Everything assigned or added to it.
    pub values: Vec<&'a Expression>,
    /// Its address is taken, so anything may write it.
    pub escapes: bool,
    pub definition: Option<Definition<'a>>,
    /// `p += offset`, where that is a pointer parameter's only write and precedes all its uses.
    pub adjustment: Option<Definition<'a>>,
    /// Nonzero if the definition can be evaluated again at any use, with the same result.
    expanded_nodes: usize,
}

impl Usage<'_> {
    pub(crate) fn can_drop_initializer(&self) -> bool {
        self.initializer.is_none_or(|value| !value.nodes().into_iter().any(has_effect))
    }

    /// Whether an assignment, and not the declaration, gives the variable its only value.
    pub(crate) fn is_defined_later(&self) -> bool {
        self.definition.is_some() && !self.writes.is_empty()
    }
}

/// The one place that gives a variable its value, ahead of all its uses.
#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub value: &'a Expression,
    pub statement: &'a Statement,
}

impl<'a> Analysis<'a> {
    pub(crate) fn usage(&self, id: VariableId) -> &Usage<'a> {
        &self.usage[id.0]
    }

    /// The expression that a variable merely names.
    pub(crate) fn meaning(&self, id: VariableId) -> Option<&'a Expression> {
        let usage = self.usage(id);
        usage.definition.filter(|_| usage.expanded_nodes > 0).map(|definition| definition.value)
    }

    pub(crate) fn is_written_in(&self, id: VariableId, region: Span) -> bool {
        let usage = self.usage(id);
        usage.escapes || usage.writes.iter().any(|write| write.overlaps(region))
    }

    pub(crate) fn is_mentioned_in(&self, id: VariableId, region: Span) -> bool {
        self.usage(id).mentions.iter().any(|mention| mention.overlaps(region))
    }

    /// The nodes of `expression`, and of what its variables mean, without looking into `opaque`.
    pub(crate) fn expand(
        &self,
        expression: &'a Expression,
        opaque: &[VariableId],
    ) -> Vec<&'a Expression> {
        let mut seen: BTreeSet<VariableId> = opaque.iter().copied().collect();
        let mut nodes = expression.nodes();
        let mut next = 0;
        while let Some(node) = nodes.get(next) {
            if let Some(id) = node.as_variable().filter(|&id| seen.insert(id)) {
                let offset = self.usage(id).adjustment.map(|adjustment| adjustment.value);
                nodes.extend(self.meaning(id).or(offset).into_iter().flat_map(Expression::nodes));
            }
            next += 1;
        }
        nodes
    }

    pub(crate) fn depends_on(&self, expression: &'a Expression, id: VariableId) -> bool {
        self.expand(expression, &[id]).iter().any(|node| node.as_variable() == Some(id))
    }

    /// Whether the value follows from arguments, the thread's position, memory and `given` alone.
    pub(crate) fn is_computable(&self, expression: &'a Expression, given: &[VariableId]) -> bool {
        self.expand(expression, given).into_iter().all(|node| match node.kind {
            Kind::Variable(id) if !given.contains(&id) => {
                let usage = self.usage(id);
                match self.kernel[id].storage {
                    Storage::Local => self.meaning(id).is_some(),
                    Storage::Parameter if usage.adjustment.is_some() => true,
                    Storage::Parameter => usage.writes.is_empty() && !usage.escapes,
                    Storage::Constant(_) | Storage::Memory => true,
                }
            }
            _ => !has_effect(node),
        })
    }

    /// Computable without reading memory, so any thread may evaluate it anywhere.
    pub(crate) fn is_fixed(&self, expression: &'a Expression, given: &[VariableId]) -> bool {
        let reads_memory = |node: &Expression| !self.accesses_in(node).is_empty();
        let mut offsets = self.expand(expression, given).into_iter().filter_map(|node| {
            self.usage(node.as_variable()?).adjustment.map(|adjustment| adjustment.value)
        });
        self.is_computable(expression, given)
            && !reads_memory(expression)
            && !offsets.any(reads_memory)
    }

    /// Fixed, and the same in every thread of the grid.
    pub(crate) fn is_uniform(&self, expression: &'a Expression) -> bool {
        let is_builtin = |node: &&Expression| matches!(node.kind, Kind::Builtin(..));
        self.is_fixed(expression, &[]) && !self.expand(expression, &[]).iter().any(is_builtin)
    }

    /// Whether the variable is only used within `for` loops that start by setting it.
    pub(crate) fn is_only_a_counter(&self, id: VariableId) -> bool {
        let sets_it = |statement: &&Statement| {
            let StatementKind::For(parts) = &statement.kind else { return false };
            let start = parts.start.as_ref().and_then(assignment);
            start.is_some_and(|(target, value)| {
                target == id && !self.is_mentioned_in(id, value.span)
            })
        };
        let loops: Vec<_> = self.kernel.body.statements().into_iter().filter(sets_it).collect();
        self.usage(id).mentions.iter().all(|&at| loops.iter().any(|it| it.span.contains(at)))
    }

    pub(super) fn survey_variables(&mut self) {
        let kernel = self.kernel;
        self.usage = vec![Usage::default(); kernel.variables.len()];
        for node in kernel.body.expressions() {
            let target = node.operands.first().and_then(owner);
            match (&node.kind, target) {
                (Kind::Variable(id), _) => self.usage[id.0].mentions.push(node.span),
                (Kind::Assign(_) | Kind::Increment(_), Some(id)) => {
                    self.usage[id.0].writes.push(node.span);
                    self.usage[id.0].values.extend(node.operands.get(1));
                }
                (Kind::AddressOf, Some(id)) => self.usage[id.0].escapes = true,
                _ => {}
            }
        }
        for statement in kernel.body.statements() {
            if let StatementKind::Declaration(declared) = &statement.kind {
                for (id, value) in declared {
                    self.usage[id.0].initializer = value.as_ref();
                    self.usage[id.0].values.extend(value);
                }
            }
        }
        self.find_definitions(&kernel.body, false);
    }

    fn find_definitions(&mut self, parent: &'a Statement, is_repeated: bool) {
        for statement in parent.children() {
            if matches!(parent.kind, StatementKind::Block(_)) {
                self.define(statement, parent.span.end, is_repeated);
            }
            self.find_definitions(statement, is_repeated || super::is_loop(statement));
        }
    }

    fn define(&mut self, statement: &'a Statement, block_end: usize, is_repeated: bool) {
        let rest = Span { start: statement.span.end, end: block_end };
        if let StatementKind::Declaration(declared) = &statement.kind {
            for (id, value) in declared {
                if let Some(value) = value.as_ref().filter(|_| self.usage(*id).writes.is_empty()) {
                    let scope = Span { start: value.span.start, ..rest };
                    self.record(*id, Definition { value, statement }, scope);
                }
            }
        }
        let StatementKind::Expression(expression) = &statement.kind else { return };
        let (Kind::Assign(operator), [target, value]) = expression.parts() else { return };
        let Some(id) = target.as_variable() else { return };
        let is_next_use = |&at: &Span| at == target.span || rest.contains(at);
        let (usage, variable) = (self.usage(id), &self.kernel[id]);
        if usage.writes.len() != 1 || usage.escapes || !statement.is_exact {
            return;
        }
        if variable.storage == Storage::Parameter {
            let offset = match (operator, value.parts()) {
                (Some("+"), _) => value,
                (None, (Kind::Binary("+"), [base, offset])) if base.as_variable() == Some(id) => {
                    offset
                }
                _ => return,
            };
            let is_first =
                usage.mentions.iter().all(|at| is_next_use(at) || statement.span.contains(*at));
            if variable.ty.kind == TypeKind::Pointer && is_first && !is_repeated {
                self.usage[id.0].adjustment = Some(Definition { value: offset, statement });
            }
        } else if operator.is_none()
            && usage.can_drop_initializer()
            && usage.mentions.iter().all(is_next_use)
        {
            self.record(id, Definition { value, statement }, rest);
        }
    }

    /// `scope` runs from the definition to the last place that can use it.
    fn record(&mut self, id: VariableId, definition: Definition<'a>, scope: Span) {
        let variable = &self.kernel[id];
        if variable.storage != Storage::Local || variable.ty.is_array() || self.usage(id).escapes {
            return;
        }
        let nodes = definition.value.nodes();
        let inputs = || nodes.iter().filter_map(|node| node.as_variable());
        let size = nodes.len() + inputs().map(|it| self.usage(it).expanded_nodes).sum::<usize>();
        let is_repeatable = !nodes.iter().any(|node| has_effect(node))
            && self.accesses_in(definition.value).is_empty()
            && inputs().all(|input| input != id && !self.is_written_in(input, scope))
            && size <= MAX_EXPANDED_NODES;
        self.usage[id.0].definition = Some(definition);
        self.usage[id.0].expanded_nodes = if is_repeatable { size } else { 0 };
    }
}

/// The variable and the value of `x = value;` or `T x = value;`.
pub(crate) fn assignment(statement: &Statement) -> Option<(VariableId, &Expression)> {
    match &statement.kind {
        StatementKind::Declaration(declared) => match &declared[..] {
            [(id, Some(value))] => Some((*id, value)),
            _ => None,
        },
        StatementKind::Expression(expression) => match expression.parts() {
            (Kind::Assign(None), [target, value]) => Some((target.as_variable()?, value)),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn has_effect(node: &Expression) -> bool {
    matches!(node.kind, Kind::Assign(_) | Kind::Increment(_) | Kind::Call { is_pure: false, .. })
}

/// The variable that an lvalue is, or is a field of.
fn owner(lvalue: &Expression) -> Option<VariableId> {
    match lvalue.parts() {
        (Kind::Member(_), [base]) if !is_place(base) => owner(base),
        _ => lvalue.as_variable(),
    }
}
