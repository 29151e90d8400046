//! Lowers `mov` and the instructions of [`crate::alu`].

use super::builder::Builder;
use crate::alu::{Scalar, with_carry};
use crate::opcode::Opcode;
use crate::operation::Operation;
use crate::program::{Algebra, Cost, Op, Preset, Row, Unit};
use crate::syntax::Operand;
use crate::types::Type;

impl Builder<'_, '_> {
    /// Emits the instruction `text` on rows.
    pub(super) fn compute(&mut self, text: &str, defs: &[Row], uses: &[Row]) -> Option<()> {
        let scalar = Scalar::decode(text)?;
        let algebra = algebra(text, scalar.result);
        self.emit_scalar(text, scalar, algebra, defs, uses);
        Some(())
    }

    fn emit_scalar(
        &mut self,
        text: &str,
        scalar: Scalar,
        algebra: Algebra,
        defs: &[Row],
        uses: &[Row],
    ) {
        let operation = Operation::of(text, scalar.sources[0], scalar.result, uses);
        self.emit(Op::Compute(scalar.compile(text, defs.len()), algebra), defs, uses);
        self.describe_last(operation);
    }

    /// Emits the instruction `text` with fresh rows for its result.
    pub(super) fn computed(&mut self, text: &str, uses: &[Row]) -> Option<Vec<Row>> {
        let defs = self.temporary(Scalar::decode(text)?.result.words());
        self.compute(text, &defs, uses)?;
        Some(defs)
    }

    pub(super) fn arithmetic(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Cost> {
        let (destination, sources) = operands.split_first()?;
        let writes_carry = opcode.take("cc");
        if writes_carry || matches!(opcode.name, "addc" | "subc" | "madc") {
            return self.extended_precision(opcode, destination, sources, writes_carry);
        }
        let scalar = Scalar::decode(opcode.text)?;
        let cost = cost(opcode, &scalar);
        let uses = self.sources(sources, &scalar.sources)?;
        if let Operand::Pair(results) = destination {
            self.predicate_pair(opcode, results, &uses)?;
        } else if scalar.result == Type::Pred
            && matches!(scalar.sources[0], Type::F16x2 | Type::Bf16x2)
        {
            return None;
        } else {
            let defs =
                self.destination(destination, scalar.result).filter(|rows| rows.len() <= 2)?;
            let is_exact = sources.iter().any(is_rounding_constant);
            let algebra =
                if is_exact { Algebra::Other } else { algebra(opcode.text, scalar.result) };
            self.emit_scalar(opcode.text, scalar, algebra, &defs, &uses);
        }
        Some(cost)
    }

    fn sources(&mut self, operands: &[Operand], types: &[Type]) -> Option<Vec<Row>> {
        if operands.len() != types.len() {
            return None;
        }
        let rows: Option<Vec<_>> =
            operands.iter().zip(types).map(|(each, &ty)| self.source(each, ty)).collect();
        Some(rows?.concat())
    }

    /// `setp p|q`: the test and its opposite, or for packed halves the test of each.
    fn predicate_pair(
        &mut self,
        opcode: &mut Opcode,
        results: &[Operand],
        uses: &[Row],
    ) -> Option<()> {
        let [first, second] = results else { return None };
        let logic = opcode.take_any(&["and", "or", "xor"]);
        let (compared, combined) = uses.split_at(uses.len() - usize::from(logic.is_some()));
        let test = logic
            .map_or(opcode.text.to_owned(), |logic| opcode.text.replace(&format!(".{logic}"), ""));
        let mut values = if opcode.name != "setp" {
            return None;
        } else if let Some(test) = test.strip_suffix("x2") {
            let sixteen = self.literal(16);
            let upper = [
                self.computed("shr.u32", &[compared[0], sixteen])?,
                self.computed("shr.u32", &[compared[1], sixteen])?,
            ];
            [self.computed(test, compared)?[0], self.computed(test, &upper.concat())?[0]]
        } else {
            let holds = self.computed(&test, compared)?;
            [holds[0], self.computed("not.pred", &holds)?[0]]
        };
        if let Some(logic) = logic {
            for value in &mut values {
                *value = self.computed(&format!("{logic}.pred"), &[*value, combined[0]])?[0];
            }
        }
        let defs =
            [self.destination(first, Type::Pred)?[0], self.destination(second, Type::Pred)?[0]];
        self.copy(&defs, &values);
        Some(())
    }

    fn extended_precision(
        &mut self,
        opcode: &mut Opcode,
        destination: &Operand,
        sources: &[Operand],
        writes_carry: bool,
    ) -> Option<Cost> {
        let reads_carry = match opcode.name {
            "add" | "sub" | "mad" => false,
            "addc" | "subc" | "madc" => true,
            _ => return None,
        };
        let [sum, carry_out] = with_carry(opcode).filter(|_| opcode.is_spent())?;
        let carry = self.linker.preset(Preset::Carry);
        let mut uses = self.sources(sources, sum.sources.split_last()?.1)?;
        uses.push(if reads_carry { carry } else { self.literal(0) });
        let defs = self.destination(destination, sum.result)?;
        let result = self.temporary(sum.result.words());
        self.emit(Op::Compute(sum.lane_by_lane(), Algebra::Other), &result, &uses);
        if writes_carry {
            self.emit(Op::Compute(carry_out.lane_by_lane(), Algebra::Other), &[carry], &uses);
        }
        self.copy(&defs, &result);
        Some(Cost::of(Unit::Other))
    }

    pub(super) fn mov(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Unit> {
        let ty = opcode.take_type()?;
        let part_type = |parts: &[Operand]| {
            let bits = ty.bits().checked_div(parts.len() as u32)?;
            (matches!(parts.len(), 1 | 2 | 4) && bits >= 8).then_some(Type::Unsigned(bits))
        };
        match operands {
            [Operand::Vector(parts), packed] => {
                let words = self.source(packed, ty)?;
                self.unpack(parts, part_type(parts)?, &words)?;
            }
            [destination, source] => {
                let words = match source {
                    Operand::Vector(parts) => self.pack(parts, part_type(parts)?)?,
                    _ => self.source(source, ty)?,
                };
                let defs = self.destination(destination, ty)?;
                self.copy(&defs, &words);
            }
            _ => return None,
        }
        Some(Unit::Folded)
    }

    /// The words that hold `parts` side by side.
    pub(super) fn pack(&mut self, parts: &[Operand], ty: Type) -> Option<Vec<Row>> {
        let rows = self.sources(parts, &vec![ty; parts.len()])?;
        let pack_word = |fields: &[Row]| {
            fields.iter().zip(0..).skip(1).try_fold(fields[0], |word, (&field, index)| {
                let uses = [field, word, self.literal(index * ty.bits()), self.literal(ty.bits())];
                Some(self.computed("bfi.b32", &uses)?[0])
            })
        };
        rows.chunks((32 / ty.bits()).max(1) as usize).map(pack_word).collect()
    }

    /// Spreads `words` over the registers `parts`, extending each value to its register's width.
    pub(super) fn unpack(&mut self, parts: &[Operand], ty: Type, words: &[Row]) -> Option<()> {
        for (part, index) in parts.iter().zip(0..) {
            let defs = self.destination(part, ty)?;
            let start = index * ty.bits();
            self.extract(&defs, ty, words.get(start as usize / 32..)?, start % 32)?;
        }
        Some(())
    }

    /// Puts in `defs` the value of type `ty` that starts at bit `start` of `words`.
    pub(super) fn extract(
        &mut self,
        defs: &[Row],
        ty: Type,
        words: &[Row],
        start: u32,
    ) -> Option<()> {
        let words = words.get(..ty.words())?;
        let sign = if ty.is_signed() { 's' } else { 'u' };
        if ty.bits() < 32 {
            let uses = [words[0], self.literal(start), self.literal(ty.bits())];
            self.compute(&format!("bfe.{sign}32"), &defs[..1], &uses)?;
        } else {
            self.copy(defs, words);
        }
        if let (&[low, high], 1) = (defs, words.len()) {
            let by = self.literal(32);
            self.compute(&format!("shr.{sign}32"), &[high], &[low, by])?;
        }
        Some(())
    }
}

fn algebra(text: &str, result: Type) -> Algebra {
    let opcode = &mut Opcode::new(text);
    let is_directed = opcode.take_any(&["rz", "rm", "rp", "sat"]).is_some();
    match opcode.name {
        "selp" => Algebra::Select,
        "cvt" if text == "cvt.rn.f32.f64" => Algebra::Rounded,
        "cvt" if text.ends_with(".f64.f32") => Algebra::Widening,
        "add" | "sub" | "mul" | "fma" | "mad" | "div" | "rcp" | "sqrt" | "rsqrt" | "sin"
        | "cos" | "lg2" | "ex2" | "tanh"
            if matches!(result, Type::F32 | Type::F64) && !is_directed =>
        {
            Algebra::Rounded
        }
        _ if result.is_float() || is_directed || text.contains(".hi") => Algebra::Other,
        "add" => Algebra::Add,
        "mul" => Algebra::Multiply,
        "mad" => Algebra::MultiplyAdd,
        "shl" => Algebra::ShiftLeft,
        "and" if result == Type::Pred => Algebra::Both,
        "or" if result == Type::Pred => Algebra::Either,
        "and" => Algebra::And,
        "or" => Algebra::Or,
        _ => Algebra::Other,
    }
}

/// The math library rounds to an integer by adding and removing 1.5 × 2^23 or 1.5 × 2^52. One ulp
/// there is a whole unit of an exponent or a quadrant, not a rounding error.
fn is_rounding_constant(operand: &Operand) -> bool {
    match *operand {
        Operand::F32(bits) => (bits & !(1 << 31)) >> 12 == 0x4b400,
        Operand::F64(bits) => (bits & !(1 << 63)) >> 32 == 0x4338_0000,
        _ => false,
    }
}

fn cost(opcode: &Opcode, scalar: &Scalar) -> Cost {
    let (name, ty) = (opcode.name, scalar.sources[0]);
    let is_approximate = opcode.text.contains(".approx") || opcode.text.contains(".full");
    let unit = match name {
        "div" | "rem" | "rcp" | "sqrt" if !is_approximate => Unit::Division(ty),
        "div" | "rem" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => {
            Unit::Special
        }
        "cvt" if ty.is_float() || scalar.result.is_float() => Unit::Special,
        "selp" | "slct" => Unit::Other,
        _ if ty == Type::F32 => Unit::Fp32,
        _ if ty == Type::F64 => Unit::Fp64,
        _ => Unit::Other,
    };
    let flops = match name {
        _ if !ty.is_float() => 0,
        "fma" | "mad" => 2,
        "add" | "sub" | "mul" | "div" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2"
        | "ex2" | "tanh" => 1,
        _ => 0,
    };
    Cost { unit, flops: if matches!(ty, Type::F16x2 | Type::Bf16x2) { flops * 2 } else { flops } }
}
