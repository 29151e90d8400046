//! Lowers what feeds and runs tensor cores: `cp.async`, `ldmatrix`, `mma` and `wmma`.

use super::builder::Builder;
use crate::fragment::{Fragment, Role};
use crate::opcode::Opcode;
use crate::program::{Action, Collective, Cost, MatrixOp, MemoryOp, Op, Preset, Row, Unit};
use crate::syntax::Operand;
use crate::types::{Space, Type};

impl Builder<'_, '_> {
    pub(super) fn async_copy(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Unit> {
        opcode.take_any(&["async"])?;
        match (opcode.take_any(&["commit_group", "wait_group", "wait_all"]), operands) {
            (Some("commit_group"), []) => self.emit(Op::CommitCopies, &[], &[]),
            (Some("wait_group"), &[Operand::Integer(keep)]) => {
                self.emit(Op::WaitForCopies(keep as u32), &[], &[])
            }
            (Some("wait_all"), []) => {
                self.emit(Op::CommitCopies, &[], &[]);
                self.emit(Op::WaitForCopies(0), &[], &[]);
            }
            (None, [to, from, Operand::Integer(bytes @ (4 | 8 | 16)), rest @ ..]) => {
                let has_policy = opcode.take("L2::cache_hint");
                opcode.drop_cache_hints();
                if (opcode.take_space(), opcode.take_space()) != (Space::Shared, Space::Global) {
                    return None;
                }
                let bytes = *bytes as u32;
                let size = rest.get(..rest.len().checked_sub(has_policy.into())?)?.first();
                let data = self.load_for_copy(from, bytes, size)?;
                let (store, mut uses) =
                    self.memory_op(Action::Store, Space::Shared, Type::U32, bytes, to)?;
                uses.extend(data);
                self.emit(Op::Memory(MemoryOp { is_async: true, ..store }), &[], &uses);
            }
            _ => return None,
        }
        Some(Unit::Other)
    }

    /// `size` is the bytes to read, or a predicate that says to read none.
    fn load_for_copy(
        &mut self,
        from: &Operand,
        bytes: u32,
        size: Option<&Operand>,
    ) -> Option<Vec<Row>> {
        let data = self.temporary(bytes as usize / 4);
        let (load, address) =
            self.memory_op(Action::Load, Space::Global, Type::U32, bytes, from)?;
        let Some(size) = size.filter(|size| **size != Operand::Integer(bytes.into())) else {
            self.emit(Op::Memory(load), &data, &address);
            return Some(data);
        };
        let is_predicate = match size {
            Operand::Name(name, _) | Operand::Not(name) => self.declaration(name)?.ty == Type::Pred,
            _ => false,
        };
        let (mut size, whole, zero) = (self.word(size)?, self.literal(bytes), self.literal(0));
        if is_predicate {
            size = self.computed("selp.u32", &[zero, whole, size])?[0];
        }
        let offset = self.wide_literal(load.offset as u64);
        let start = self.computed("add.s64", &[address[0], address[1], offset[0], offset[1]])?;
        let is_whole = self.computed("setp.ge.u32", &[size, whole])?[0];
        let prefix = self.computed("selp.u32", &[zero, size, is_whole])?[0];
        self.emit(Op::LoadPrefix, &data, &[start[0], start[1], prefix]);
        self.emit_where(is_whole, Op::Memory(load), &data, &address)?;
        Some(data)
    }

    pub(super) fn matrix(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Cost> {
        opcode.take_any(&["sync"])?;
        opcode.take("aligned");
        let shape = opcode.take_with(parse_shape);
        self.synchronize_warp();
        let flops = match (opcode.name, opcode.take_any(&["load", "store", "mma"])) {
            ("ldmatrix", None) => self.load_matrices(opcode, operands).map(|()| 0),
            ("mma", None) | ("wmma", Some("mma")) => self.product(opcode, shape?, operands),
            ("wmma", Some("load")) => {
                self.move_fragment(opcode, Action::Load, shape?, operands).map(|()| 0)
            }
            ("wmma", Some("store")) => {
                self.move_fragment(opcode, Action::Store, shape?, operands).map(|()| 0)
            }
            _ => None,
        };
        Some(Cost { unit: Unit::Other, flops: flops.filter(|_| opcode.is_spent())? })
    }

    fn synchronize_warp(&mut self) {
        let everyone = self.literal(u32::MAX);
        self.emit(Op::Collective(Collective::Sync), &[], &[everyone]);
    }

    fn load_matrices(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let [results, address] = operands else { return None };
        opcode.take_any(&["m8n8"])?;
        opcode.take_any(&["b16"])?;
        let count: u32 = opcode.take_any(&["x1", "x2", "x4"])?[1..].parse().ok()?;
        let defs = self.registers_of(results).filter(|rows| rows.len() == count as usize)?;
        let (load, address) =
            self.memory_op(Action::Load, opcode.take_space(), Type::U32, 16, address)?;
        let (loaded, zeros) = (self.temporary(4), [self.literal(0); 4]);
        let uses = [self.linker.preset(Preset::Lane), self.literal(8 * count)];
        let has_row = self.computed("setp.lt.u32", &uses)?[0];
        self.copy(&loaded, &zeros);
        self.emit_where(has_row, Op::Memory(load), &loaded, &address)?;
        self.synchronize_warp();
        self.emit(
            Op::Matrix(MatrixOp::Distribute { transposes: opcode.take("trans") }),
            &defs,
            &loaded,
        );
        Some(())
    }

    /// Returns the flops of each lane.
    fn product(
        &mut self,
        opcode: &mut Opcode,
        shape: [usize; 3],
        operands: &[Operand],
    ) -> Option<u16> {
        let [results, sources @ ..] = operands else { return None };
        // For `wmma` the layouts only repeat how the fragments were loaded.
        let layouts = [opcode.take_any(&["row", "col"])?, opcode.take_any(&["row", "col"])?];
        if opcode.name == "mma" && layouts != ["row", "col"] || sources.len() != 3 {
            return None;
        }
        opcode.take("rn");
        let [d, a, b, c] = match std::iter::from_fn(|| opcode.take_type()).collect::<Vec<_>>()[..] {
            [d, c] => [d, Type::F16, Type::F16, c],
            [d, a, b, c] => [d, a, b, c],
            _ => return None,
        };
        let fragments = [
            Fragment::new(Role::Left, shape, a)?,
            Fragment::new(Role::Right, shape, b)?,
            Fragment::new(Role::Accumulator, shape, c)?,
            Fragment::new(Role::Accumulator, shape, d)?,
        ];
        let mut uses = Vec::new();
        for (source, fragment) in sources.iter().zip(fragments) {
            let Operand::Vector(parts) = source else { return None };
            let register = if fragment.element.bits() < 32 { Type::U32 } else { fragment.element };
            uses.extend(self.pack(parts, register)?.get(..fragment.words())?);
        }
        let defs = self.registers_of(results).filter(|rows| rows.len() == fragments[3].words())?;
        self.emit(Op::Matrix(MatrixOp::Multiply(Box::new(fragments))), &defs, &uses);
        Some(if d.is_float() { (2 * shape.iter().product::<usize>() / 32) as u16 } else { 0 })
    }

    /// `wmma.load` and `wmma.store`, as the ordinary accesses that each lane makes.
    fn move_fragment(
        &mut self,
        opcode: &mut Opcode,
        action: Action,
        shape: [usize; 3],
        operands: &[Operand],
    ) -> Option<()> {
        let (registers, address, stride) = match (action, operands) {
            (Action::Load, [registers, address, rest @ ..])
            | (_, [address, registers, rest @ ..]) => (registers, address, rest.first()),
            _ => return None,
        };
        let role = match opcode.take_any(&["a", "b", "c", "d"])? {
            "a" => Role::Left,
            "b" => Role::Right,
            _ => Role::Accumulator,
        };
        let is_row_major = opcode.take_any(&["row", "col"])? == "row";
        let (space, ty) = (opcode.take_space(), opcode.take_scalar_type()?);
        let fragment = Fragment::new(role, shape, ty)?;
        let registers =
            self.registers_of(registers).filter(|rows| rows.len() >= fragment.words())?;
        let stride = match stride {
            Some(stride) => self.word(stride)?,
            None => {
                self.literal(if is_row_major { fragment.columns } else { fragment.rows } as u32)
            }
        };
        // Where a lane's run lies along memory, it moves in one piece.
        let runs_along_memory = is_row_major != (role == Role::Right);
        let step = if runs_along_memory { fragment.run() } else { 1 };
        let bytes = ty.bytes() * step as u32;
        let (op, base) = self.memory_op(
            action,
            space,
            if ty == Type::Tf32 { Type::F32 } else { ty },
            bytes,
            address,
        )?;
        self.require_fragment_alignment(op, &base, stride, ty)?;

        let [lane, two, three, run, size] =
            [None, Some(2), Some(3), Some(fragment.run() as u32), Some(ty.bytes())].map(|value| {
                match value {
                    Some(value) => self.literal(value),
                    None => self.linker.preset(Preset::Lane),
                }
            });
        let (across, quad) = (
            self.computed("shr.u32", &[lane, two])?[0],
            self.computed("and.b32", &[lane, three])?[0],
        );
        let along = self.computed("mul.lo.u32", &[quad, run])?[0];
        let (major, minor) = if runs_along_memory { (across, along) } else { (along, across) };
        let own = self.computed("mad.lo.u32", &[major, stride, minor])?[0];
        for element in (0..fragment.elements()).step_by(step) {
            let (row, column) = fragment.position(0, element);
            let (major, minor) = if is_row_major { (row, column) } else { (column, row) };
            let major = self.literal(major as u32);
            let index = self.computed("mad.lo.u32", &[major, stride, own])?[0];
            let address = self.computed("mad.wide.u32", &[index, size, base[0], base[1]])?;
            let offset = op.offset.wrapping_add(minor as i64 * i64::from(ty.bytes()));
            let bit = element * ty.bits() as usize;
            let words = &registers[bit / 32..][..bytes.div_ceil(4) as usize];
            self.move_piece(MemoryOp { offset, ..op }, &address, words, bit as u32 % 32)?;
        }
        if action == Action::Load {
            // Fragments of halves hold their elements more than once.
            for copy in registers.chunks(fragment.words()).skip(1) {
                self.copy(copy, &registers);
            }
        }
        self.synchronize_warp();
        Some(())
    }

    /// A fragment's address and stride must be multiples of 16 bytes, whatever its lanes access.
    fn require_fragment_alignment(
        &mut self,
        op: MemoryOp,
        base: &[Row],
        stride: Row,
        ty: Type,
    ) -> Option<()> {
        let (size, offset) = (self.literal(ty.bytes()), self.literal(op.offset as u32));
        let uses = [
            self.computed("add.u32", &[base[0], offset])?[0],
            self.computed("mul.lo.u32", &[stride, size])?[0],
        ];
        self.emit(Op::RequireAligned(16), &[], &uses);
        Some(())
    }

    /// Moves what starts at bit `start` of `words`.
    fn move_piece(
        &mut self,
        op: MemoryOp,
        address: &[Row],
        words: &[Row],
        start: u32,
    ) -> Option<()> {
        let field = [self.literal(start), self.literal(8 * op.bytes)];
        match (op.action, start) {
            (Action::Load, 0) => self.emit(Op::Memory(op), words, address),
            (Action::Load, _) => {
                let piece = self.temporary(1);
                self.emit(Op::Memory(op), &piece, address);
                self.compute("bfi.b32", words, &[piece[0], words[0], field[0], field[1]])?;
            }
            (_, 0) => self.emit(Op::Memory(op), &[], &[address, words].concat()),
            _ => {
                let piece = self.computed("shr.u32", &[words[0], field[0]])?;
                self.emit(Op::Memory(op), &[], &[address, &piece].concat());
            }
        }
        Some(())
    }

    fn registers_of(&mut self, operand: &Operand) -> Option<Vec<Row>> {
        let Operand::Vector(parts) = operand else { return None };
        Some(
            parts
                .iter()
                .map(|part| self.destination(part, Type::U32))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        )
    }
}

/// As in `m16n8k16`.
fn parse_shape(modifier: &str) -> Option<[usize; 3]> {
    let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}
