//! The formula of each instruction.

use super::{Cause, Cond, Kind, Model, Operation, Poly, Variation, arithmetic};
use crate::ir::{BlockId, Builtin, Cast, Effect, Op, Predicate, Type, ValueId};
use crate::memory::{Root, Slot};

impl Model<'_> {
    pub(super) fn compute(&self, id: ValueId, at: BlockId) -> Poly {
        let value = &self.kernel[id];
        let operands: Vec<Poly> = value.operands.iter().map(|&it| self.formula(it, at)).collect();
        let variation: Variation = operands.iter().map(Poly::variation).collect();
        let anything = Variation::everything(self.flow.nest(at).len());
        let formula = match value.op {
            Op::Load(_) => return self.load(id, &operands[0], anything),
            Op::Atomic { .. } => {
                return self.opaque(id, self.read_from(value.operands[0]), anything);
            }
            Op::Barrier => return self.opaque(id, Cause::Call(id), anything),
            Op::Call { effect, .. } if effect != Effect::Pure => {
                return self.opaque(id, Cause::Call(id), anything);
            }
            _ => self.integer_formula(id, at, &operands),
        };
        let cause = match formula {
            Some(formula) if !formula.is_unwieldy() => return formula,
            Some(_) => Cause::Complexity,
            None if matches!(value.ty, Type::Float(_)) => Cause::Float,
            None => Cause::Call(id),
        };
        let inherited = operands.iter().find_map(|operand| operand.find(&Kind::cause));
        self.opaque(id, inherited.unwrap_or(cause), variation)
    }

    /// Constants, parameters and globals.
    pub(super) fn outside_blocks(&self, id: ValueId) -> Poly {
        match self.kernel[id].op {
            Op::Param(param) => self.argument(id, Slot { param, offset: 0 }),
            // A program that is right never lets an undefined value decide anything.
            Op::Global(_) | Op::Undefined | Op::Float(_) => 0.into(),
            _ => self.compute(id, 0),
        }
    }

    pub(super) fn opaque(&self, value: ValueId, cause: Cause, variation: Variation) -> Poly {
        Kind::Opaque { value, cause, variation, bits: self.bits(value).unwrap_or(64) }.into()
    }

    /// Of an integer or a pointer that formulas can follow.
    pub(super) fn bits(&self, id: ValueId) -> Option<u32> {
        match self.kernel[id].ty {
            Type::Int(bits @ ..=64) => Some(bits),
            Type::Pointer => Some(64),
            _ => None,
        }
    }

    fn integer_formula(&self, id: ValueId, at: BlockId, operands: &[Poly]) -> Option<Poly> {
        let (value, bits) = (&self.kernel[id], self.bits(id)?);
        let operand = |index: usize| operands[index].clone();
        let source_bits = || self.bits(value.operands[0]);
        Some(match &value.op {
            Op::Int(constant) => (*constant).into(),
            Op::Alloca { .. } => 0.into(),
            Op::Builtin(builtin) => self.builtin(*builtin),
            Op::Binary(operator) => arithmetic::binary(*operator, operand(0), operand(1), bits),
            Op::Compare(predicate) => self.compare(id, at, *predicate, operands)?.flag(),
            Op::Cast(cast) => match (cast, source_bits()?) {
                (Cast::Truncate, _) if bits < 32 || operand(0).as_constant().is_some() => {
                    arithmetic::wrap(operand(0), bits)
                }
                (Cast::Extend { signed: true }, 1) => -operand(0),
                (Cast::Extend { signed: false }, from) => arithmetic::zero_extend(operand(0), from),
                (Cast::Convert(_), _) => return None,
                _ => operand(0),
            },
            Op::Select => arithmetic::select(Cond::non_zero(operand(0)), operand(1), operand(2)),
            Op::Offset { scales, bytes } => {
                let terms = scales.iter().zip(&operands[1..]);
                terms.fold(operand(0) + *bytes, |sum, (&scale, index)| sum + index.clone() * scale)
            }
            Op::Call { name, .. } if is_absolute_value(name) && !operands.is_empty() => {
                arithmetic::apply(Operation::Max, operand(0), -operand(0))
            }
            _ => return None,
        })
    }

    fn compare(
        &self,
        id: ValueId,
        at: BlockId,
        predicate: Predicate,
        operands: &[Poly],
    ) -> Option<Cond> {
        let sides = &self.kernel[id].operands;
        if self.kernel[sides[0]].ty == Type::Pointer {
            // Distances from different roots say nothing about each other.
            let roots = self.memory.roots(sides[0]);
            if roots.len() > 1
                || roots.contains(&Root::Unknown)
                || roots != self.memory.roots(sides[1])
            {
                return None;
            }
            let signed = match predicate {
                Predicate::Less { .. } => Predicate::Less { signed: true },
                Predicate::LessOrEqual { .. } => Predicate::LessOrEqual { signed: true },
                equality => equality,
            };
            return Some(arithmetic::compare(
                signed,
                &operands[0],
                &operands[1],
                64,
                Variation::default(),
            ));
        }
        let exited = self.flow.innermost(at).filter(|&it| {
            let mut exits = self.flow.loops[it].exits.iter();
            exits.any(|&(from, _)| self.kernel.blocks[from].exit.operand() == Some(id))
        });
        let first_iteration = exited.map(|it| self.level(it).variation()).unwrap_or_default();
        let bits = self.bits(sides[0])?;
        Some(arithmetic::compare(predicate, &operands[0], &operands[1], bits, first_iteration))
    }

    fn builtin(&self, builtin: Builtin) -> Poly {
        let extent =
            |axis| self.extents().map_or(Kind::Extent { axis }.into(), |it| it[axis].into());
        let index = |axis| Poly::from(self.index(axis));
        match builtin {
            Builtin::ThreadIdx(axis) => index(axis),
            Builtin::BlockIdx(axis) => index(axis + 3),
            Builtin::BlockDim(axis) => extent(axis),
            Builtin::GridDim(axis) => extent(axis + 3),
            Builtin::Lane => {
                let rank = (index(2) * extent(1) + index(1)) * extent(0) + index(0);
                arithmetic::apply(Operation::Modulo, rank, 32.into())
            }
        }
    }

    fn argument(&self, id: ValueId, slot: Slot) -> Poly {
        match (self.kernel[id].ty, self.bits(id)) {
            (Type::Pointer, _) => 0.into(),
            (_, Some(bits)) => {
                let known = self.memory.argument_bits(slot, bits);
                known.map_or_else(|| Kind::Argument { slot, bits }.into(), Poly::from)
            }
            (_, None) => self.opaque(id, Cause::Float, Variation::default()),
        }
    }

    fn load(&self, id: ValueId, offset: &Poly, anything: Variation) -> Poly {
        if let Some(&slot) = self.memory.argument_loads.get(&id) {
            return self.argument(id, slot);
        }
        let pointer = self.kernel[id].operands[0];
        let roots = self.memory.roots(pointer);
        let steady = roots.len() == 1 && roots.iter().all(|&root| self.memory.is_read_only(root));
        match (self.read_from(pointer), self.bits(id)) {
            (Cause::Memory(root), Some(bits)) if steady && offset.size() < 100 => {
                Kind::Loaded { root, offset: offset.clone(), bits }.into()
            }
            (cause, _) => {
                self.opaque(id, cause, if steady { offset.variation() } else { anything })
            }
        }
    }

    fn read_from(&self, pointer: ValueId) -> Cause {
        Cause::Memory(self.memory.roots(pointer).first().copied().unwrap_or(Root::Unknown))
    }
}

fn is_absolute_value(function: &str) -> bool {
    matches!(function, "__nv_abs" | "__nv_llabs") || function.starts_with("llvm.abs.")
}
