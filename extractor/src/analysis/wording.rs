//! Writes values the way the user would: with their variable names, in their order.

use std::fmt;

use crate::ir::{Binary, Builtin, Effect, Exit, Op, Predicate, Type, ValueId};
use crate::memory::Root;
use crate::symbolic::{Cause, Kind, Model, Poly, Progress, Variation, gcd};

const DEEPEST_EXPRESSION: u32 = 12;
const LONGEST_TEXT: usize = 160;
const UNNAMED: &str = "<?>";

/// A sum of named things, as written: nothing is multiplied out.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Sum {
    pub terms: Vec<Term>,
    pub constant: i128,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Term {
    pub factor: i128,
    /// Safe to put beside a `*`, apart from divisions, which only come first.
    pub text: String,
    pub value: ValueId,
}

impl Sum {
    pub(super) fn of(value: ValueId, text: String) -> Self {
        Sum { terms: vec![Term { factor: 1, text, value }], constant: 0 }
    }

    pub(super) fn constant(constant: i128) -> Self {
        Sum { terms: Vec::new(), constant }
    }

    pub(super) fn plus(mut self, other: Sum) -> Self {
        for term in other.terms {
            match self.terms.iter_mut().find(|own| own.text == term.text && term.text != UNNAMED) {
                Some(own) => own.factor = own.factor.saturating_add(term.factor),
                None => self.terms.push(term),
            }
        }
        self.terms.retain(|term| term.factor != 0);
        Sum { constant: self.constant.saturating_add(other.constant), ..self }
    }

    pub(super) fn times(mut self, factor: i128) -> Self {
        self.terms.iter_mut().for_each(|term| term.factor = term.factor.saturating_mul(factor));
        self.terms.retain(|term| term.factor != 0);
        Sum { constant: self.constant.saturating_mul(factor), ..self }
    }

    pub(super) fn divided(mut self, divisor: i128) -> Result<Self, Self> {
        if self.constant % divisor != 0 || self.terms.iter().any(|term| term.factor % divisor != 0)
        {
            return Err(self);
        }
        self.terms.iter_mut().for_each(|term| term.factor /= divisor);
        Ok(Sum { constant: self.constant / divisor, ..self })
    }

    /// `None` if some part has no name.
    pub(super) fn text(&self) -> Option<String> {
        Some(self.to_string()).filter(|text| !text.contains(UNNAMED))
    }

    /// For the left side of a `*`, a `/` or a `%`.
    pub(super) fn left_operand(&self) -> String {
        match self.terms.len() + usize::from(self.constant != 0) {
            0 | 1 => self.to_string(),
            _ => format!("({self})"),
        }
    }

    pub(super) fn right_operand(&self) -> String {
        let text = self.to_string();
        let mut depth = 0;
        let splits = text.chars().any(|c| {
            depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
            depth == 0 && "+-*/%".contains(c)
        });
        if splits { format!("({text})") } else { text }
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sign = |number: i128, first| match (number < 0, first) {
            (negative, true) => ["", "-"][usize::from(negative)],
            (negative, false) => [" + ", " - "][usize::from(negative)],
        };
        // `31 - i` reads better than `-i + 31`.
        let constant_first = self.constant > 0 && self.terms.first().is_none_or(|it| it.factor < 0);
        if constant_first {
            write!(out, "{}", self.constant)?;
        }
        for (position, Term { factor, text, .. }) in self.terms.iter().enumerate() {
            write!(out, "{}{text}", sign(*factor, position == 0 && !constant_first))?;
            if factor.unsigned_abs() != 1 {
                write!(out, "*{}", factor.unsigned_abs())?;
            }
        }
        if !constant_first && (self.constant != 0 || self.terms.is_empty()) {
            write!(
                out,
                "{}{}",
                sign(self.constant, self.terms.is_empty()),
                self.constant.unsigned_abs()
            )?;
        }
        Ok(())
    }
}

/// Names come from a model without a launch, so that they read the same with and without one.
#[derive(Clone, Copy)]
pub(super) struct Wording<'a>(pub &'a Model<'a>);

impl Wording<'_> {
    pub(super) fn sum(self, id: ValueId) -> Sum {
        self.sum_at(id, 0)
    }

    /// Like [`Wording::sum`], but never the value's own name.
    pub(super) fn definition(self, id: ValueId) -> Sum {
        self.spell_out(self.0.kernel.without_casts(id), 0)
    }

    /// A pointer's distance from its array's start, in bytes.
    pub(super) fn offset(self, pointer: ValueId) -> Sum {
        self.offset_at(pointer, 0)
    }

    pub(super) fn index(self, pointer: ValueId, element_bytes: u32) -> Option<String> {
        self.index_at(pointer, element_bytes, 0)
    }

    pub(super) fn array(self, pointer: ValueId) -> String {
        self.array_at(pointer, 0)
    }

    /// Completes "the address ...".
    pub(super) fn cause(self, cause: Cause) -> String {
        let line = |id: usize| self.0.flow.loops[id].place.line;
        match cause {
            Cause::Memory(root) => match self.0.memory.root_name(root) {
                Some(name) => format!("depends on data loaded from {name}"),
                None => "depends on data loaded from memory".to_owned(),
            },
            Cause::Float => "is computed in floating point".to_owned(),
            Cause::Call(id) => match &self.0.kernel[id].op {
                Op::Call { name, .. } => format!("depends on the result of {}", short_name(name)),
                _ => "depends on a value that has no integer formula".to_owned(),
            },
            Cause::Carried(id) => {
                format!("follows a variable that the loop at line {} changes irregularly", line(id))
            }
            Cause::LeftBy(id) => format!("depends on when the loop at line {} ends", line(id)),
            Cause::Branch => "depends on which branch ran".to_owned(),
            Cause::Complexity => "has a formula too large to follow".to_owned(),
        }
    }

    /// A formula made of arguments and launch sizes alone.
    pub(super) fn uniform(self, poly: &Poly) -> Option<String> {
        let name = |kind: &Kind| match *kind {
            Kind::Argument { slot, .. } => Some(self.0.memory.slot_name(slot)),
            Kind::Extent { axis: axis @ ..3 } => Some(Builtin::BlockDim(axis).name()),
            Kind::Extent { axis } => Some(Builtin::GridDim(axis - 3).name()),
            _ => None,
        };
        let mut sum = Sum::constant(poly.constant_term());
        for (monomial, factor) in poly.terms().filter(|term| !term.0.is_empty()) {
            let names: Option<Vec<_>> = monomial.iter().map(|atom| name(atom.kind())).collect();
            sum = sum.plus(Sum::of(ValueId(0), names?.join("*")).times(factor));
        }
        Some(sum.to_string())
    }

    pub(super) fn variation(self, id: ValueId) -> Variation {
        self.0.formula(id, self.0.kernel[id].block.unwrap_or(0)).variation()
    }

    fn sum_at(self, id: ValueId, depth: u32) -> Sum {
        let value = &self.0.kernel[id];
        match &value.variable {
            Some(variable)
                if variable.assigned_once || value.is_phi() || depth > DEEPEST_EXPRESSION / 2 =>
            {
                Sum::of(id, variable.name.clone())
            }
            _ if depth > DEEPEST_EXPRESSION => Sum::of(id, UNNAMED.to_owned()),
            _ => self.spell_out(id, depth + 1),
        }
    }

    fn spell_out(self, id: ValueId, depth: u32) -> Sum {
        let (kernel, value) = (self.0.kernel, &self.0.kernel[id]);
        let operand = |index: usize| self.sum_at(value.operands[index], depth);
        let list = || {
            (0..value.operands.len())
                .map(|it| operand(it).to_string())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let text = match (&value.op, value.ty) {
            (&Op::Int(constant), _) => return Sum::constant(constant),
            (Op::Float(constant), _) => constant.to_string(),
            (&Op::Param(index), _) => kernel.params[index].name.clone(),
            (Op::Builtin(builtin), _) => builtin.name(),
            (Op::Cast(_), _) if value.keeps_value() => {
                return self.sum_at(value.operands[0], depth.saturating_sub(1));
            }
            (Op::Cast(_), Type::Int(bits)) => format!("int{bits}({})", list()),
            (Op::Cast(_), _) => return operand(0),
            (Op::Binary(Binary::Add), _) => return operand(0).plus(operand(1)),
            (Op::Binary(Binary::Sub), _) => return operand(0).plus(operand(1).times(-1)),
            (Op::Binary(Binary::Mul), _) => {
                return self.product(
                    value.operands[0],
                    operand(0),
                    value.operands[1],
                    operand(1),
                    id,
                );
            }
            (Op::Binary(Binary::Min { .. }), _) => format!("min({})", list()),
            (Op::Binary(Binary::Max { .. }), _) => format!("max({})", list()),
            (Op::Binary(Binary::Div { .. }), _) => {
                format!("{}/{}", operand(0).left_operand(), operand(1).right_operand())
            }
            (Op::Binary(operator), _) => {
                format!(
                    "({} {} {})",
                    operand(0).left_operand(),
                    symbol(*operator),
                    operand(1).right_operand()
                )
            }
            (Op::Compare(predicate), _) => {
                format!("({} {} {})", operand(0), comparison(*predicate), operand(1))
            }
            (Op::Select, _) => format!("({} ? {} : {})", operand(0), operand(1), operand(2)),
            (Op::Load(_), _) if let Some(&slot) = self.0.memory.argument_loads.get(&id) => {
                self.0.memory.slot_name(slot)
            }
            (Op::Load(width), _) => {
                let index = self.index_at(value.operands[0], width.bytes, depth);
                format!(
                    "{}[{}]",
                    self.array_at(value.operands[0], depth),
                    index.as_deref().unwrap_or(UNNAMED)
                )
            }
            (Op::Call { name, effect: Effect::Pure }, _) => {
                format!("{}({})", short_name(name), list())
            }
            (Op::Phi(_), _)
                if value.variable.is_none()
                    && let Some(text) = self.choice(id, depth) =>
            {
                text
            }
            _ => UNNAMED.to_owned(),
        };
        let name =
            || value.variable.as_ref().map_or(UNNAMED.to_owned(), |variable| variable.name.clone());
        Sum::of(id, if text.contains(UNNAMED) || text.len() > LONGEST_TEXT { name() } else { text })
    }

    fn product(
        self,
        left_id: ValueId,
        left: Sum,
        right_id: ValueId,
        right: Sum,
        id: ValueId,
    ) -> Sum {
        match (left.terms.is_empty(), right.terms.is_empty()) {
            (true, _) => grouped(right_id, right).times(left.constant),
            (_, true) => grouped(left_id, left).times(right.constant),
            _ => Sum::of(id, format!("{}*{}", left.left_operand(), right.right_operand())),
        }
    }

    /// `c ? a : b`, which clang writes as two branches and a phi.
    fn choice(self, phi: ValueId, depth: u32) -> Option<String> {
        let (kernel, flow) = (self.0.kernel, &self.0.flow);
        let above = flow.immediate_dominator(kernel[phi].block?);
        let Exit::Branch { condition, then, otherwise } = kernel.blocks[above].exit else {
            return None;
        };
        let by = |side| {
            let mut ways = kernel[phi]
                .incoming()
                .filter(|way| flow.is_reachable(way.0) && flow.dominates(side, way.0));
            ways.next()
                .filter(|_| kernel[phi].operands.len() == 2)
                .map(|way| self.sum_at(way.1, depth))
        };
        Some(format!("({} ? {} : {})", self.sum_at(condition, depth), by(then)?, by(otherwise)?))
    }

    fn index_at(self, pointer: ValueId, element_bytes: u32, depth: u32) -> Option<String> {
        let mut sum = self.offset_at(pointer, depth);
        let mut divisor = i128::from(element_bytes.max(1));
        // A `float4` loaded from a `float` array has the index `i/4`.
        for factor in [divisor, 8, 4, 2] {
            if divisor % factor == 0 {
                sum =
                    sum.divided(factor).inspect(|_| divisor /= factor).unwrap_or_else(|same| same);
            }
        }
        sum.text().map(|text| {
            if divisor == 1 {
                without_outer_brackets(text)
            } else {
                format!("{}/{divisor}", sum.left_operand())
            }
        })
    }

    fn offset_at(self, pointer: ValueId, depth: u32) -> Sum {
        let (kernel, mut sum, mut id) = (self.0.kernel, Sum::default(), pointer);
        loop {
            match &kernel[id].op {
                Op::Offset { scales, bytes } => {
                    let mut step = Sum::constant(*bytes);
                    for (&scale, &index) in scales.iter().zip(&kernel[id].operands[1..]) {
                        let text = self.sum_at(index, depth + 1);
                        let is_row = id != pointer && scale > 16;
                        step = step
                            .plus(if is_row { grouped(index, text) } else { text }.times(scale));
                    }
                    sum = step.plus(sum);
                }
                Op::Cast(_) if kernel[id].keeps_value() => {}
                Op::Phi(_) | Op::Select => return self.moving_offset(id, depth).plus(sum),
                _ => return sum,
            }
            id = kernel[id].operands[0];
        }
    }

    /// A pointer that a loop advances, as in `p += n`, is its start plus its steps so far.
    fn moving_offset(self, phi: ValueId, depth: u32) -> Sum {
        let (kernel, flow) = (self.0.kernel, &self.0.flow);
        let steps_so_far = || {
            let id =
                flow.loop_headed_by(kernel[phi].block?).filter(|_| depth < DEEPEST_EXPRESSION)?;
            let (start, step) = (self.start(id, phi)?, self.step(id, phi)?);
            Some(self.offset_at(start, depth + 1).plus(self.steps_so_far(id, phi, step)?))
        };
        let never_moves = self.0.formula(phi, kernel[phi].block.unwrap_or(0)).as_constant();
        never_moves
            .map(Sum::constant)
            .or_else(steps_so_far)
            .unwrap_or_else(|| Sum::of(phi, UNNAMED.to_owned()))
    }

    /// `step` times the number of finished iterations, in terms of the loop's counter.
    fn steps_so_far(self, id: usize, pointer: ValueId, step: Sum) -> Option<Sum> {
        let kernel = self.0.kernel;
        let scale = step.terms.iter().fold(step.constant.abs(), |all, term| gcd(all, term.factor));
        let step = step.divided(scale.max(1)).ok()?;
        let counter = self.0.loops[id].variables.iter().find_map(|&(phi, _)| {
            let name = kernel[phi].variable.as_ref().filter(|_| kernel[phi].ty != Type::Pointer)?;
            let moved =
                Sum::of(phi, name.name.clone()).plus(self.sum(self.start(id, phi)?).times(-1));
            Some((moved, self.step(id, phi)?))
        });
        let (count, scale) = match counter {
            None => (Sum::of(pointer, "iteration".to_owned()), scale),
            Some((moved, own)) if own.to_string() == step.to_string() => {
                return Some(moved.times(scale));
            }
            Some((moved, own))
                if own.terms.is_empty() && scale.checked_rem(own.constant) == Some(0) =>
            {
                (moved, scale / own.constant)
            }
            Some((moved, own)) => (
                Sum::of(pointer, format!("{}/{}", moved.left_operand(), own.right_operand())),
                scale,
            ),
        };
        Some(self.product(pointer, count, pointer, step, pointer).times(scale))
    }

    /// What a loop's variable holds on entry.
    pub(super) fn start(self, id: usize, phi: ValueId) -> Option<ValueId> {
        self.sole_incoming(phi, |from| !self.0.flow.contains(id, from))
    }

    /// What a loop's variable holds when an iteration ends.
    pub(super) fn next(self, id: usize, phi: ValueId) -> Option<ValueId> {
        self.sole_incoming(phi, |from| self.0.flow.contains(id, from))
    }

    /// What each iteration adds to a linear variable; in bytes for a pointer.
    pub(super) fn step(self, id: usize, phi: ValueId) -> Option<Sum> {
        let (_, progress) = self.0.loops[id].variables.iter().find(|variable| variable.0 == phi)?;
        let Progress::Linear { step } = progress else { return None };
        if let Some(constant) = step.as_constant() {
            return Some(Sum::constant(constant));
        }
        let (kernel, mut at, mut sum) = (self.0.kernel, self.next(id, phi)?, Sum::default());
        while at != phi && kernel[at].ty == Type::Pointer {
            let Op::Offset { scales, bytes } = &kernel[at].op else { return None };
            let terms = scales.iter().zip(&kernel[at].operands[1..]);
            sum = terms.fold(sum.plus(Sum::constant(*bytes)), |sum, (&scale, &it)| {
                sum.plus(self.sum(it).times(scale))
            });
            at = kernel[at].operands[0];
        }
        if at != phi {
            sum = self.definition(at);
            let own = sum.terms.iter().position(|term| term.value == phi && term.factor == 1)?;
            sum.terms.remove(own);
        }
        Some(sum)
    }

    fn sole_incoming(self, phi: ValueId, by: impl Fn(usize) -> bool) -> Option<ValueId> {
        let ways = self.0.kernel[phi]
            .incoming()
            .filter(|way| self.0.flow.is_reachable(way.0) && by(way.0));
        let values: Vec<_> = ways.map(|way| way.1).collect();
        values.first().copied().filter(|first| values.iter().all(|value| value == first))
    }

    fn array_at(self, pointer: ValueId, depth: u32) -> String {
        let (kernel, roots) = (self.0.kernel, self.0.memory.roots(pointer));
        if !roots.contains(&Root::Unknown) {
            let names = roots
                .iter()
                .map(|&root| self.0.memory.root_name(root).unwrap_or("temporary".to_owned()));
            return names.collect::<Vec<_>>().join(" or ");
        }
        let mut base = pointer;
        while matches!(kernel[base].op, Op::Offset { .. }) || kernel[base].keeps_value() {
            base = kernel[base].operands[0];
        }
        self.sum_at(base, depth + 1).text().unwrap_or_else(|| "unknown".to_owned())
    }
}

fn without_outer_brackets(text: String) -> String {
    let mut depth = 0;
    let first_close = text.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    });
    match first_close {
        Some(end @ 1..) if end + 1 == text.len() => text[1..end].to_owned(),
        _ => text,
    }
}

/// Keeps `(i + 1)*512` from being multiplied out.
fn grouped(id: ValueId, sum: Sum) -> Sum {
    if sum.terms.len() + usize::from(sum.constant != 0) > 1 {
        Sum::of(id, format!("({sum})"))
    } else {
        sum
    }
}

fn short_name(function: &str) -> &str {
    let name =
        ["__nv_", "llvm.nvvm.", "llvm."].iter().find_map(|prefix| function.strip_prefix(prefix));
    name.and_then(|name| name.split('.').next()).unwrap_or(function)
}

fn symbol(operator: Binary) -> &'static str {
    match operator {
        Binary::Shl => "<<",
        Binary::Shr { .. } => ">>",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        _ => "%",
    }
}

fn comparison(predicate: Predicate) -> &'static str {
    match predicate {
        Predicate::Equal => "==",
        Predicate::NotEqual => "!=",
        Predicate::Less { .. } => "<",
        Predicate::LessOrEqual { .. } => "<=",
    }
}
