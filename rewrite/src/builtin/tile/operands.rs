//! The values in a loop that a whole row or column of threads has in common.

use warpsmith_extractor::syntax::{Expression, ExpressionKind as Kind, StatementKind, VariableId};

use crate::builtin::analysis::{Analysis, CountedLoop, Frame, sequence};
use crate::builtin::emit::ValueType;

/// A function of the counter and of one index, which the loop evaluates in every iteration.
pub(super) struct Operand<'a> {
    /// A load, perhaps with the arithmetic around it that is the same for the whole row or column.
    pub value: &'a Expression,
    pub load: &'a Expression,
    pub occurrences: Vec<&'a Expression>,
    /// 0 if it depends on the index that runs along `x`, 1 for `y`.
    pub axis: usize,
    /// Whether successive iterations read successive elements.
    pub follows_counter: bool,
    pub ty: ValueType,
}

pub(super) struct Search<'s, 'a> {
    pub analysis: &'s Analysis<'a>,
    pub frame: &'s Frame<'a>,
    pub counted: CountedLoop<'a>,
    pub indices: [VariableId; 2],
}

impl<'a> Search<'_, 'a> {
    pub(super) fn operands(&self) -> Vec<Operand<'a>> {
        let (grown, bare) = (self.collect(true), self.collect(false));
        // Growing must not cost a second tile of one array, or leave a use of it in global memory.
        let uses =
            |operands: &[Operand]| operands.iter().map(|it| it.occurrences.len()).sum::<usize>();
        if grown.len() == bare.len() && uses(&grown) == uses(&bare) { grown } else { bare }
    }

    fn collect(&self, may_grow: bool) -> Vec<Operand<'a>> {
        let analysis = self.analysis;
        let steps = sequence(self.counted.body);
        let always = steps.iter().filter(|step| !matches!(step.kind, StatementKind::Block(_)));
        let mut found: Vec<Operand<'a>> = Vec::new();
        for expression in always.flat_map(|step| step.own_expressions()) {
            self.visit(expression, may_grow, &mut found);
        }
        let nodes = self.counted.body.expressions();
        let is_located = |node: &Expression| {
            let is_holder =
                |it: &&&Expression| matches!(it.kind, Kind::AddressOf | Kind::Member(_));
            nodes
                .iter()
                .filter(is_holder)
                .any(|it| it.operands.iter().any(|own| std::ptr::eq(own, node)))
        };
        for operand in &mut found {
            let key = analysis.key(operand.value);
            let is_same = |node: &&Expression| {
                node.kind == operand.value.kind
                    && node.is_exact
                    && analysis.key(node) == key
                    && !is_located(node)
            };
            operand.occurrences = nodes.iter().copied().filter(is_same).collect();
        }
        found
    }

    fn visit(&self, node: &'a Expression, may_grow: bool, found: &mut Vec<Operand<'a>>) {
        if let Some(operand) = self.operand(node, may_grow) {
            let key = self.analysis.key(node);
            if found.iter().all(|known| self.analysis.key(known.value) != key) {
                found.push(operand);
            }
            return;
        }
        let always_evaluated = match node.kind {
            Kind::Conditional | Kind::Binary("&&" | "||") => &node.operands[..1],
            Kind::AddressOf | Kind::Member(_) => &[],
            _ => &node.operands[..],
        };
        always_evaluated.iter().for_each(|operand| self.visit(operand, may_grow, found));
    }

    fn operand(&self, value: &'a Expression, may_grow: bool) -> Option<Operand<'a>> {
        let Self { analysis, frame, .. } = self;
        let counter = self.counted.counter;
        let axes = |node| {
            let used = frame.indices_in(analysis, node);
            (0..2).filter(|&axis| used.contains(&self.indices[axis])).collect::<Vec<_>>()
        };
        let [axis] = axes(value)[..] else { return None };
        if !value.is_exact
            || !analysis.is_computable(value, &[counter])
            || !analysis.reads_only_inputs(value)
        {
            return None;
        }
        let leaves = if may_grow { arithmetic_leaves(value) } else { vec![value] };
        let is_load = |node: &Expression| {
            analysis
                .accesses_in(node)
                .first()
                .is_some_and(|access| std::ptr::eq(access.place, node))
        };
        let mut loads = leaves
            .iter()
            .filter(|it| is_load(it) && analysis.depends_on(it, counter) && !axes(it).is_empty());
        let (Some(&load), None) = (loads.next(), loads.next()) else { return None };
        let ty = ValueType::of(analysis.kernel, load).ok()?;
        // Only if all are of one type is the result of that type in every build.
        let has_type =
            |leaf: &&Expression| ValueType::of(analysis.kernel, leaf).is_ok_and(|own| own == ty);
        let is_literal =
            |leaf: &&Expression| matches!(leaf.kind, Kind::Literal { .. } | Kind::Integer { .. });
        if !load.is_exact
            || value.ty.name != load.ty.name
            || !leaves.iter().all(has_type)
            || leaves.iter().any(is_literal)
        {
            return None;
        }
        let follows_counter = frame.is_contiguous(analysis, load, counter)
            && !frame.is_contiguous(analysis, load, self.indices[axis]);
        Some(Operand { value, load, occurrences: Vec::new(), axis, follows_counter, ty })
    }
}

fn arithmetic_leaves(node: &Expression) -> Vec<&Expression> {
    match node.kind {
        Kind::Binary("+" | "-" | "*" | "/") => {
            node.operands.iter().flat_map(arithmetic_leaves).collect()
        }
        _ => vec![node],
    }
}
