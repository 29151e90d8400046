//! Compares expressions by meaning, and evaluates them at the recorded launch.

use warpsmith_extractor::syntax::{
    Builtin, Expression, ExpressionKind as Kind, Storage, TypeKind, VariableId,
};
use warpsmith_extractor::{ArgValue, facts};
use warpsmith_syntax::Operation;

use super::{Analysis, Form, Index};

/// Stands in for an unknown size when only the shape of an index matters.
const TYPICAL_SIZE: i64 = 1009;

/// Values for some variables.
pub(super) type Point = [(VariableId, i64)];

impl<'a> Analysis<'a> {
    /// One step towards what `expression` means: through a name, or a cast between index types.
    pub(super) fn unwrap_once(&self, expression: &'a Expression) -> Option<&'a Expression> {
        let (inner, keeps_pointers) = match expression.parts() {
            (Kind::Variable(id), _) => (self.meaning(*id)?, true),
            (Kind::Cast, [inner]) => (inner, false),
            _ => return None,
        };
        let (outer, from) = (&expression.ty, &inner.ty);
        let keeps_value = outer.name == from.name
            || (outer.is_index() && from.is_index())
            || (keeps_pointers && outer.kind == TypeKind::Pointer);
        keeps_value.then_some(inner)
    }

    pub(crate) fn unwrap(&self, expression: &'a Expression) -> &'a Expression {
        self.unwrap_once(expression).map_or(expression, |inner| self.unwrap(inner))
    }

    /// The operands of a chain of integer `+` or `*`. Pointer arithmetic counts as a sum.
    pub(super) fn chain(&self, expression: &'a Expression, operator: &str) -> Vec<&'a Expression> {
        let expression = self.unwrap(expression);
        let is_associative = expression.ty.is_index() || expression.ty.kind == TypeKind::Pointer;
        let operands = match expression.parts() {
            (Kind::Binary(found), operands) if *found == operator && is_associative => operands,
            (Kind::AddressOf, [element]) if element.kind == Kind::Index && operator == "+" => {
                &element.operands
            }
            _ => return vec![expression],
        };
        operands.iter().flat_map(|operand| self.chain(operand, operator)).collect()
    }

    /// Expressions with the same key are equal in every build, given equal variables and memory.
    pub(crate) fn key(&self, expression: &'a Expression) -> String {
        let expression = self.unwrap(expression);
        let sorted = |terms: Vec<&'a Expression>| {
            let mut keys: Vec<String> = terms.into_iter().map(|term| self.key(term)).collect();
            keys.sort();
            keys.join(",")
        };
        for operator in ["+", "*"] {
            let terms = self.chain(expression, operator);
            if terms.len() > 1 {
                return format!("{operator}({})", sorted(terms));
            }
        }
        match expression.parts() {
            (Kind::Index | Kind::Dereference, operands) => {
                format!(
                    "[{}]",
                    sorted(operands.iter().flat_map(|it| self.chain(it, "+")).collect())
                )
            }
            (Kind::Literal { .. }, _) if expression.is_exact => {
                format!("'{}'", self.kernel.text(expression.span))
            }
            (Kind::Literal { .. }, _) => format!("{expression:p}"),
            (kind, operands) => {
                let keys: Vec<String> = operands.iter().map(|operand| self.key(operand)).collect();
                format!("{kind:?}{}({})", expression.ty.name, keys.join(","))
            }
        }
    }

    /// The value at the recorded launch of an integer that all threads share.
    pub(crate) fn recorded_value(&self, expression: &'a Expression) -> Option<i64> {
        self.is_uniform(expression).then(|| self.evaluate(expression, &[], None)).flatten()
    }

    /// What the extractor found for an access.
    pub(crate) fn access_facts(&self, place: &'a Expression) -> Option<&'a facts::Access> {
        let (line, array) =
            (self.kernel.line_of(place.span.start), self.array_name(&self.array(place).ok()?));
        let column = self.kernel.source[..place.span.start].rsplit('\n').next()?.len() as u32 + 1;
        let on_line = self.facts.accesses.iter().filter(|it| it.line == line && it.array == array);
        on_line.min_by_key(|access| access.column.abs_diff(column))
    }

    /// What the extractor found for the step of `place` along a loop's counter or a thread's index.
    pub(super) fn extracted_stride(
        &self,
        place: &'a Expression,
        variable: VariableId,
        index: Option<&Index<'a>>,
    ) -> Option<i64> {
        let access = self.access_facts(place)?;
        if let Some(index) = index {
            return access.thread_strides[index.axis]
                .filter(|_| matches!(index.form, Form::Global { .. } | Form::Thread));
        }
        let counts = |at: &usize| {
            self.facts
                .loops
                .get(*at)
                .is_some_and(|it| it.var.as_ref() == Some(&self.kernel[variable].name))
        };
        *access.loop_strides.get(access.loops.iter().rposition(counts)?)?
    }

    /// Roughly which element `place` is, counting from its array's start.
    pub(super) fn element(&self, place: &'a Expression, at: &Point) -> Option<i64> {
        let value = |expression| self.evaluate(expression, at, Some(TYPICAL_SIZE));
        match place.parts() {
            (Kind::Index, [base, subscript]) => {
                let row = match place.ty.kind {
                    TypeKind::Array { length } => length?,
                    _ => 1,
                };
                let start = match base.kind {
                    // A table of row pointers.
                    Kind::Index if !base.ty.is_array() => {
                        self.element(base, at)?.checked_mul(TYPICAL_SIZE)?
                    }
                    Kind::Index => self.element(base, at)?,
                    _ => value(base)?,
                };
                start.checked_add(value(subscript)?.checked_mul(row)?)
            }
            (Kind::Dereference, [pointer]) => value(pointer),
            (Kind::Member(_), [base]) => self.element(base, at),
            _ => None,
        }
    }

    fn evaluate(
        &self,
        expression: &'a Expression,
        at: &Point,
        unknown: Option<i64>,
    ) -> Option<i64> {
        let value = |operand| self.evaluate(operand, at, unknown);
        match expression.parts() {
            (Kind::Integer { value, .. }, _) => Some(*value),
            (Kind::Variable(id), _) => match at.iter().find(|(given, _)| given == id) {
                Some((_, given)) => Some(*given),
                None => {
                    let offset = self.usage(*id).adjustment.map(|adjustment| adjustment.value);
                    let meaning = self
                        .meaning(*id)
                        .or(offset.filter(|it| !self.is_mentioned_in(*id, it.span)));
                    meaning.map_or_else(|| self.argument(*id).or(unknown), value)
                }
            },
            (Kind::Builtin(Builtin::BlockDim, axis), _) => Some(self.launch.block[*axis].into()),
            (Kind::Cast | Kind::Unary("+"), [inner]) => value(inner),
            (Kind::Unary("-"), [inner]) => value(inner)?.checked_neg(),
            (Kind::AddressOf, [place]) => self.element(place, at),
            (Kind::Binary(operator), [left, right]) => {
                Operation::binary(operator)?.of_integers(value(left)?, value(right)?)
            }
            _ => unknown,
        }
    }

    fn argument(&self, id: VariableId) -> Option<i64> {
        let variable = &self.kernel[id];
        match (variable.storage, variable.ty.kind, self.launch.args.get(id.0)) {
            (Storage::Constant(value), ..) => value,
            (
                Storage::Parameter,
                TypeKind::Integer { is_signed, .. },
                Some(ArgValue::Bytes(bytes)),
            ) => {
                let is_negative = is_signed && *bytes.last()? >= 0x80;
                let mut wide = [if is_negative { 0xff } else { 0 }; 8];
                wide.get_mut(..bytes.len())?.copy_from_slice(bytes);
                Some(i64::from_le_bytes(wide))
            }
            _ => None,
        }
    }
}

/// A zero that is written out, and so is zero in every build.
pub(crate) fn is_zero(expression: &Expression) -> bool {
    match expression.parts() {
        (Kind::Integer { value: 0, macro_site: None } | Kind::Literal { is_zero: true }, _) => true,
        (Kind::Cast, [inner]) => is_zero(inner),
        _ => false,
    }
}
