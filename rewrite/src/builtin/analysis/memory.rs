//! The loads and stores of a piece of code, and the arrays that they go to.

use std::collections::BTreeSet;

use warpsmith_extractor::ArgValue;
use warpsmith_extractor::syntax::{
    Expression, ExpressionKind as Kind, Statement, StatementKind, Storage, TypeKind, VariableId,
};

use super::{Analysis, list};
use crate::builtin::Attempt;

#[derive(Clone)]
pub(crate) struct Access<'a> {
    pub place: &'a Expression,
    pub is_write: bool,
    /// Whether a run of the code that was searched can skip it.
    pub is_conditional: bool,
}

/// What a pointer points into. Distinct arrays are assumed not to overlap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Array {
    pub variable: VariableId,
    /// The way from the variable to the array: `.data` for a field, `[]` for a table of rows.
    path: String,
}

impl<'a> Analysis<'a> {
    pub(crate) fn accesses(&self, statement: &'a Statement) -> Vec<Access<'a>> {
        let conditional = |accesses: Vec<Access<'a>>| {
            accesses.into_iter().map(|access| Access { is_conditional: true, ..access })
        };
        let own =
            statement.own_expressions().into_iter().flat_map(|it| self.accesses_in(it)).collect();
        let within = statement.children().into_iter().flat_map(|it| self.accesses(it)).collect();
        let (mut own, within): (Vec<_>, Vec<_>) = (own, within);
        match statement.kind {
            StatementKind::If { .. } => own.extend(conditional(within)),
            StatementKind::Block(_) if !super::may_jump_out(statement) => own.extend(within),
            StatementKind::Declaration(_) | StatementKind::Expression(_) => {}
            _ => own = conditional(own).chain(conditional(within)).collect(),
        }
        own
    }

    pub(crate) fn accesses_in<'e>(&self, expression: &'e Expression) -> Vec<Access<'e>> {
        let mut found = Vec::new();
        self.collect(expression, Use::Read, false, &mut found);
        found
    }

    fn collect<'e>(
        &self,
        node: &'e Expression,
        how: Use,
        is_conditional: bool,
        found: &mut Vec<Access<'e>>,
    ) {
        let is_memory = match node.kind {
            Kind::Variable(id) => self.kernel[id].storage == Storage::Memory,
            _ => is_place(node) || self.is_field_of_global(node),
        };
        if is_memory && how != Use::Address && !node.ty.is_array() {
            found.push(Access { place: node, is_write: how == Use::Write, is_conditional });
        }
        for (position, operand) in node.operands.iter().enumerate() {
            let how = match node.kind {
                Kind::Assign(_) | Kind::Increment(_) if position == 0 => Use::Write,
                Kind::AddressOf | Kind::Member(_) => Use::Address,
                _ => Use::Read,
            };
            let can_skip = matches!(node.kind, Kind::Conditional | Kind::Binary("&&" | "||"));
            self.collect(operand, how, is_conditional || (can_skip && position > 0), found);
        }
    }

    fn is_field_of_global(&self, node: &Expression) -> bool {
        match node.parts() {
            (Kind::Member(_), [base]) => {
                base.as_variable().is_some_and(|id| self.kernel[id].storage == Storage::Memory)
                    || self.is_field_of_global(base)
            }
            _ => false,
        }
    }

    /// The array that `place` lies in.
    pub(crate) fn array(&self, place: &'a Expression) -> Attempt<Array> {
        self.array_holding(place, &mut Vec::new()).ok_or_else(|| {
            format!(
                "the array accessed on line {} is not known",
                self.kernel.line_of(place.span.start)
            )
        })
    }

    fn array_holding(&self, place: &'a Expression, open: &mut Vec<VariableId>) -> Option<Array> {
        match place.parts() {
            (Kind::Index | Kind::Dereference, [pointer, ..]) => self.pointee(pointer, open),
            (Kind::Member(_), [base]) => self.array_holding(base, open),
            (Kind::Variable(id), _) => Some(Array { variable: *id, path: String::new() }),
            _ => None,
        }
    }

    /// `open` holds the pointers being traced, since `p = p + 1` leads back to `p`.
    fn pointee(&self, pointer: &'a Expression, open: &mut Vec<VariableId>) -> Option<Array> {
        if pointer.ty.is_array() {
            return self.array_holding(pointer, open);
        }
        match pointer.parts() {
            (Kind::Variable(id), _) => self.target_of_variable(*id, open),
            (Kind::AddressOf, [place]) => self.array_holding(place, open),
            (Kind::Binary("+" | "-") | Kind::Cast | Kind::Increment(_), operands) => {
                self.pointee(operands.iter().find(|operand| is_pointer(operand))?, open)
            }
            (Kind::Member(_) | Kind::Index | Kind::Dereference, _) => {
                let mut holder = self.array_holding(pointer, open)?;
                let (usage, storage) =
                    (self.usage(holder.variable), self.kernel[holder.variable].storage);
                holder.path += &match &pointer.kind {
                    Kind::Member(_) => field_path(pointer),
                    _ => "[]".to_owned(),
                };
                (storage != Storage::Local && usage.writes.is_empty()).then_some(holder)
            }
            _ => None,
        }
    }

    fn target_of_variable(&self, id: VariableId, open: &mut Vec<VariableId>) -> Option<Array> {
        let own = Array { variable: id, path: String::new() };
        if open.contains(&id) {
            return Some(own);
        }
        open.push(id);
        let assigned = self.usage(id).values.iter().filter(|value| is_pointer(value));
        let targets: Option<BTreeSet<Array>> = assigned.map(|it| self.pointee(it, open)).collect();
        open.pop();
        let mut targets = targets.filter(|_| !self.usage(id).escapes)?;
        match self.kernel[id].storage {
            Storage::Local => targets.remove(&own),
            _ => targets.insert(own),
        };
        targets.pop_first().filter(|_| targets.is_empty())
    }

    pub(crate) fn array_name(&self, array: &Array) -> String {
        format!("{}{}", self.kernel[array.variable].name, array.path.replace("[]", ""))
    }

    /// A word for the array that holds `place`, from which to build names.
    pub(crate) fn stem(&self, place: &'a Expression) -> Attempt<String> {
        let array = self.array(place)?;
        let accesses = self.accesses(&self.kernel.body);
        let mut others = accesses.iter().filter_map(|access| self.array(access.place).ok());
        let has_siblings = others.any(|other| other.variable == array.variable && other != array);
        let name = self.array_name(&array);
        let word = if has_siblings { name.rsplit('.').next() } else { name.split('.').next() };
        Ok(word.unwrap_or_default().to_owned())
    }

    pub(crate) fn written_arrays(&self) -> Attempt<BTreeSet<Array>> {
        let accesses = self.accesses(&self.kernel.body);
        accesses.iter().filter(|access| access.is_write).map(|it| self.array(it.place)).collect()
    }

    /// Whether all that `expression` loads is left alone by the kernel.
    pub(crate) fn reads_only_inputs(&self, expression: &'a Expression) -> bool {
        self.accesses_in(expression).iter().all(|access| self.is_input(access.place))
    }

    pub(crate) fn is_input(&self, place: &'a Expression) -> bool {
        let (Ok(array), Ok(written)) = (self.array(place), self.written_arrays()) else {
            return false;
        };
        !written.contains(&array)
    }

    /// The assumption that what is written overlaps nothing else, unless the launch disproves it.
    pub(crate) fn assume_no_overlap(&self) -> Attempt<Option<String>> {
        let accesses = self.accesses(&self.kernel.body);
        let arrays = accesses.iter().map(|access| self.array(access.place));
        let mut arrays = arrays.collect::<Attempt<BTreeSet<Array>>>()?;
        arrays.retain(|array| self.kernel[array.variable].storage != Storage::Local);
        let written = self.written_arrays()?;
        let buffer = |array: &Array| match self.launch.args.get(array.variable.0) {
            Some(ArgValue::Pointer { buffer, .. })
                if array.path.is_empty()
                    && self.kernel[array.variable].storage == Storage::Parameter =>
            {
                Some(*buffer)
            }
            _ => None,
        };
        for output in written.iter().filter(|output| buffer(output).is_some()) {
            if let Some(other) =
                arrays.iter().find(|it| *it != output && buffer(it) == buffer(output))
            {
                let (output, other) = (self.array_name(output), self.array_name(other));
                decline!("{output} and {other} point into one allocation, and {output} is written");
            }
        }
        let names = |is_written: bool| {
            let chosen = arrays.iter().filter(|array| written.contains(array) == is_written);
            let mut names: Vec<String> = chosen.map(|array| self.array_name(array)).collect();
            names.dedup();
            names
        };
        let (outputs, mut inputs) = (names(true), names(false));
        inputs.retain(|input| !outputs.contains(input));
        Ok(match (&outputs[..], &inputs[..]) {
            ([], _) | ([_], []) => None,
            (_, []) => Some(format!("{} do not overlap", list(&outputs))),
            ([output], _) => Some(format!("{output} does not overlap {}", inputs.join(" or "))),
            _ => Some(format!(
                "{} do not overlap each other or {}",
                list(&outputs),
                inputs.join(" or ")
            )),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Write,
    Address,
}

/// Whether an lvalue is reached through a pointer or a subscript.
pub(super) fn is_place(node: &Expression) -> bool {
    match node.parts() {
        (Kind::Index | Kind::Dereference, _) => true,
        (Kind::Member(_), [base]) => is_place(base),
        _ => false,
    }
}

fn is_pointer(node: &Expression) -> bool {
    node.ty.kind == TypeKind::Pointer || node.ty.is_array()
}

fn field_path(node: &Expression) -> String {
    match node.parts() {
        (Kind::Member(field), [base]) => format!("{}.{field}", field_path(base)),
        _ => String::new(),
    }
}
