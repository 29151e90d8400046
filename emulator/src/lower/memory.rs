//! Lowers loads, stores, atomics, fences and address conversions.

use super::builder::Builder;
use crate::address::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::opcode::Opcode;
use crate::program::{Action, AtomicOp, MemoryOp, MemoryScope, Op, Preset, Row, Strength, Unit};
use crate::syntax::Operand;
use crate::types::{Space, Type};

/// In bytes.
const WIDEST_STEP: u32 = 16;

impl Builder<'_, '_> {
    pub(super) fn load_or_store(
        &mut self,
        opcode: &mut Opcode,
        operands: &[Operand],
    ) -> Option<Unit> {
        let (action, data, address) = match (opcode.name, operands) {
            ("st", [address, data, ..]) => (Action::Store, data, address),
            (_, [data, address, ..]) => (Action::Load, data, address),
            _ => return None,
        };
        let (space, ty) = (opcode.take_space(), opcode.take_type().filter(|&ty| ty != Type::Pred)?);
        let count = match opcode.take_any(&["v2", "v4", "v8"]) {
            None => 1,
            Some("v2") => 2,
            Some("v4") => 4,
            Some(_) => 8,
        };
        let elements = match data {
            Operand::Vector(elements) => elements,
            _ => std::slice::from_ref(data),
        };
        let bytes = ty.bytes() * count;
        if elements.len() != count as usize
            || bytes > WIDEST_STEP * if space == Space::Global { 2 } else { 1 }
        {
            return None;
        }
        if let (Space::Param, Operand::Address(inner)) = (space, address)
            && let [Operand::Name(name, offset)] = &inner[..]
            && self.declaration(name).is_some_and(|declared| declared.space == Space::Param)
        {
            return self.param_access(action, name, *offset, ty, elements);
        }
        let (mut op, base) = self.memory_op(action, space, ty, bytes.min(WIDEST_STEP), address)?;
        op.is_read_only = opcode.take("nc") || opcode.name == "ldu";
        if opcode.take_any(&["volatile", "cv"]).is_some() {
            op.strength = Strength::Volatile;
        }
        self.memory_order(opcode, &mut op);
        if bytes <= WIDEST_STEP {
            self.transfer(op, elements, base)?;
        } else {
            // One request of the GPU, in two steps. A load may overwrite its own address.
            let own = self.temporary(2);
            self.copy(&own, &base);
            self.require_aligned(&op, &own, bytes)?;
            let (low, high) = elements.split_at(elements.len() / 2);
            self.transfer(MemoryOp { merged: Some((0, bytes)), ..op }, low, own.clone())?;
            let offset = op.offset.wrapping_add(WIDEST_STEP.into());
            self.transfer(MemoryOp { merged: None, offset, ..op }, high, own)?;
        }
        Some(if space == Space::Param { Unit::Folded } else { Unit::Other })
    }

    fn transfer(&mut self, op: MemoryOp, elements: &[Operand], mut uses: Vec<Row>) -> Option<()> {
        if op.action == Action::Load {
            return self.load_into(op, elements, &uses);
        }
        uses.extend(self.pack(elements, op.ty)?);
        self.emit(Op::Memory(op), &[], &uses);
        Some(())
    }

    fn require_aligned(&mut self, op: &MemoryOp, base: &[Row], bytes: u32) -> Option<()> {
        let offset = self.literal(op.offset as u32);
        let start = self.computed("add.u32", &[base[0], offset])?;
        self.emit(Op::RequireAligned(bytes), &[], &start);
        Some(())
    }

    fn load_into(&mut self, op: MemoryOp, elements: &[Operand], uses: &[Row]) -> Option<()> {
        let defs: Option<Vec<_>> =
            elements.iter().map(|element| self.destination(element, op.ty)).collect();
        let (defs, words) = (defs?.concat(), op.bytes.div_ceil(4) as usize);
        // A narrow load leaves its bytes zero-extended in one word.
        if defs.len() == words && (op.ty.bits() >= 32 || elements.len() == 1 && !op.ty.is_signed())
        {
            self.emit(Op::Memory(op), &defs, uses);
            return Some(());
        }
        let loaded = self.temporary(words);
        self.emit(Op::Memory(op), &loaded, uses);
        self.unpack(elements, op.ty, &loaded)
    }

    /// Parameters live in rows, so that this is no memory access.
    fn param_access(
        &mut self,
        action: Action,
        name: &str,
        offset: i64,
        ty: Type,
        elements: &[Operand],
    ) -> Option<Unit> {
        let kernel_param = self.kernel_param(name);
        for (index, element) in elements.iter().enumerate() {
            let within = usize::from(u16::try_from(offset).ok()?) + index * ty.bytes() as usize;
            let byte = within + kernel_param.map_or(0, |(base, _)| base);
            if !byte.is_multiple_of(ty.bytes().min(4) as usize) {
                return None;
            }
            let (range, start) = (byte / 4..byte / 4 + ty.words(), byte as u32 % 4 * 8);
            let words: &[Row] = &match kernel_param {
                Some((_, size)) if action == Action::Store || within as u64 >= size => return None,
                Some(_) => range.map(|word| self.linker.preset(Preset::Param(4 * word))).collect(),
                None => self.register(name)?.get(range)?.to_vec(),
            };
            if action == Action::Load {
                let defs = self.destination(element, ty)?;
                self.extract(&defs, ty, words, start)?;
            } else if ty.bits() < 32 {
                let uses =
                    [self.word(element)?, words[0], self.literal(start), self.literal(ty.bits())];
                self.compute("bfi.b32", words, &uses)?;
            } else {
                let value = self.source(element, ty)?;
                self.copy(words, &value);
            }
        }
        Some(Unit::Folded)
    }

    pub(super) fn atomic(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Unit> {
        let (space, ty) =
            (opcode.take_space(), opcode.take_scalar_type().filter(|ty| ty.bits() >= 16)?);
        let operation = opcode.take_with(atomic_op)?;
        if ty.is_float() && !matches!(operation, AtomicOp::Add | AtomicOp::Exchange) {
            return None;
        }
        opcode.take("noftz");
        let (destination, operands) =
            operands.split_at_checked(usize::from(opcode.name == "atom"))?;
        let (mut op, mut uses) =
            self.memory_op(Action::Atomic(operation), space, ty, ty.bytes(), operands.first()?)?;
        op.strength = Strength::Atomic;
        self.memory_order(opcode, &mut op);
        if let Some(vector) = opcode.take_any(&["v2", "v4"]) {
            let count = if vector == "v2" { 2 } else { 4 };
            return self.vector_atomic(op, &uses, count, destination.first(), operands.get(1)?);
        }
        for operand in operands.get(1..if operation == AtomicOp::CompareAndSwap { 3 } else { 2 })? {
            uses.extend(self.source(operand, ty)?);
        }
        let defs = match destination {
            [destination] => {
                self.destination(destination, ty).filter(|rows| rows.len() == ty.words())?
            }
            _ => Vec::new(),
        };
        self.emit(Op::Memory(op), &defs, &uses);
        Some(Unit::Other)
    }

    /// Only each element is atomic, so this is one atomic after another.
    fn vector_atomic(
        &mut self,
        op: MemoryOp,
        base: &[Row],
        count: usize,
        results: Option<&Operand>,
        values: &Operand,
    ) -> Option<Unit> {
        let Operand::Vector(values) = values else { return None };
        if op.bytes != 4 || op.action != Action::Atomic(AtomicOp::Add) || values.len() != count {
            return None;
        }
        self.require_aligned(&op, base, 4 * count as u32)?;
        let (values, old) = (self.pack(values, op.ty)?, self.temporary(count));
        for (index, (&value, &old)) in values.iter().zip(&old).enumerate() {
            // The GPU sends all of them in one request.
            let merged = (index == 0).then_some((0, 4 * count as u32));
            let op = MemoryOp { offset: op.offset.wrapping_add(4 * index as i64), merged, ..op };
            self.emit(Op::Memory(op), &[old], &[base[0], base[1], value]);
        }
        match results {
            Some(Operand::Vector(results)) => self.unpack(results, op.ty, &old)?,
            Some(_) => return None,
            None => {}
        }
        Some(Unit::Other)
    }

    /// A plain access of `address`, and the two rows of its base.
    pub(super) fn memory_op(
        &mut self,
        action: Action,
        mut space: Space,
        ty: Type,
        bytes: u32,
        address: &Operand,
    ) -> Option<(MemoryOp, Vec<Row>)> {
        let Operand::Address(inner) = address else { return None };
        let (mut base, offset) = match inner[..] {
            [Operand::Integer(address)] => (vec![self.literal(0)], address),
            [Operand::Name(ref name, offset)] => match self.symbol(name) {
                Some((own_space, rows)) => {
                    space = if space == Space::Generic { own_space } else { space };
                    (rows.to_vec(), offset)
                }
                None => (self.named(name)?, offset),
            },
            _ => return None,
        };
        let is_constant = matches!(space, Space::Const | Space::Param);
        if space == Space::Register || is_constant && action != Action::Load {
            return None;
        }
        base.resize(2, self.literal(0));
        Some((MemoryOp::plain(action, space, ty, bytes, offset), base))
    }

    /// Takes the order, scope and cache hints. A release is a fence before the access.
    fn memory_order(&mut self, opcode: &mut Opcode, op: &mut MemoryOp) {
        opcode.drop_cache_hints();
        op.scope = opcode.take_with(scope).unwrap_or(MemoryScope::Device);
        let order = opcode.take_any(&["relaxed", "acquire", "release", "acq_rel"]);
        if order.is_some() {
            op.strength = Strength::Atomic;
        }
        if matches!(order, Some("release" | "acq_rel")) {
            self.emit(Op::Fence(Some(op.scope)), &[], &[]);
        }
    }

    pub(super) fn fence(&mut self, opcode: &mut Opcode) -> Option<Unit> {
        let scope = opcode.take_with(scope)?;
        let order = opcode.take_any(&["sc", "acq_rel", "acquire", "release"]);
        self.emit(Op::Fence((order != Some("acquire")).then_some(scope)), &[], &[]);
        Some(Unit::Other)
    }

    pub(super) fn convert_address(
        &mut self,
        opcode: &mut Opcode,
        operands: &[Operand],
    ) -> Option<Unit> {
        let [destination, address] = operands else { return None };
        let space = opcode.take_space();
        let window = match space {
            Space::Shared => Some(SHARED_WINDOW),
            Space::Local => Some(LOCAL_WINDOW),
            Space::Global | Space::Const | Space::Param => None,
            Space::Register | Space::Generic => return None,
        };
        let mut address = self.source(address, Type::U64)?;
        if opcode.name == "isspacep" {
            let defs = self.destination(destination, Type::Pred)?;
            let (shared, one) = (self.literal(SHARED_WINDOW), self.literal(1));
            match (space, window.map(|window| self.literal(window))) {
                (_, Some(window)) => {
                    self.compute("setp.eq.u32", &defs[..1], &[address[1], window])?
                }
                (Space::Global, _) => {
                    let distance = self.computed("sub.u32", &[address[1], shared])?[0];
                    self.compute("setp.gt.u32", &defs[..1], &[distance, one])?;
                }
                _ => return None,
            }
            return Some(Unit::Other);
        }
        let leaves_generic = opcode.take("to");
        if let Some(window) = window {
            address[1] = self.literal(if leaves_generic { 0 } else { window });
        }
        let defs =
            self.destination(destination, opcode.take_type().filter(|&ty| ty == Type::U64)?)?;
        self.copy(&defs, &address);
        Some(Unit::Folded)
    }
}

fn scope(name: &str) -> Option<MemoryScope> {
    match name {
        // Without cluster launches, a cluster is one block.
        "cta" | "cluster" => Some(MemoryScope::Block),
        "gpu" | "sys" | "gl" => Some(MemoryScope::Device),
        _ => None,
    }
}

pub(super) fn atomic_op(name: &str) -> Option<AtomicOp> {
    Some(match name {
        "add" => AtomicOp::Add,
        "min" => AtomicOp::Min,
        "max" => AtomicOp::Max,
        "inc" => AtomicOp::Increment,
        "dec" => AtomicOp::Decrement,
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "exch" => AtomicOp::Exchange,
        "cas" => AtomicOp::CompareAndSwap,
        _ => return None,
    })
}
