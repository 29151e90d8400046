//! Lowers one function: names become rows, and each instruction one or more steps.
//!
//! Throughout, `None` means that the instruction is malformed or not implemented.

use std::collections::HashMap;

use super::reach::{RESERVED_SHARED, Symbol};
use super::{Linker, pack};
use crate::address;
use crate::opcode::Opcode;
use crate::operation::Operation;
use crate::program::{Cost, Guard, Instr, Op, Preset, Row, Unit};
use crate::syntax::{Declaration, Function, Instruction, Operand, Statement};
use crate::types::{Space, Type};

const MAX_PARAM_BYTES: u64 = 1 << 15;

pub(super) struct Builder<'a, 'u> {
    pub(super) linker: &'a mut Linker<'u>,
    pub(super) function: &'u Function,
    /// The function's number in the program.
    pub(super) position: usize,
    pub(super) frame_bytes: u32,
    declarations: HashMap<&'u str, &'u Declaration>,
    local_offsets: HashMap<&'u str, usize>,
    registers: HashMap<String, Vec<Row>>,
    next_row: u32,
    /// Each label's place among the statements.
    labels: HashMap<&'u str, usize>,
    code: Vec<Instr>,
    guard: Option<Guard>,
    location: Option<u32>,
}

impl<'a, 'u> Builder<'a, 'u> {
    /// The function's code, and the bytes of its frame.
    pub(super) fn build(
        linker: &'a mut Linker<'u>,
        function: &'u Function,
        position: usize,
    ) -> (Vec<Instr>, u32) {
        let locals = function.declarations.iter().filter(|declared| declared.space == Space::Local);
        let (offsets, frame_bytes) = pack(locals.clone());
        let declared =
            function.params.iter().chain(&function.results).chain(&function.declarations);
        let labels =
            function.statements.iter().enumerate().filter_map(
                |(index, statement)| match statement {
                    Statement::Label(name) | Statement::BranchTargets(name, _) => {
                        Some((name.as_str(), index))
                    }
                    Statement::Instruction(_) => None,
                },
            );
        let mut builder = Self {
            location: linker.location(function.frame),
            linker,
            function,
            position,
            frame_bytes: frame_bytes.next_multiple_of(16).try_into().unwrap_or(u32::MAX),
            declarations: declared.map(|declared| (declared.name.as_str(), declared)).collect(),
            local_offsets: locals.map(|declared| declared.name.as_str()).zip(offsets).collect(),
            registers: HashMap::new(),
            next_row: 0,
            labels: labels.collect(),
            code: Vec::new(),
            guard: None,
        };
        builder.body();
        (builder.code, builder.frame_bytes)
    }

    fn body(&mut self) {
        if self.receive_arguments().is_none() {
            self.emit(
                Op::Unsupported(format!("the parameters of `{}`", self.function.name)),
                &[],
                &[],
            );
        }
        let mut starts = Vec::new();
        for statement in &self.function.statements {
            starts.push(self.code.len());
            if let Statement::Instruction(instruction) = statement {
                self.instruction(instruction);
            }
        }
        self.guard = None;
        if self.leave().is_none() {
            self.emit(Op::Trap, &[], &[]);
        }
        for &start in self.function.rolled_loops.iter().filter_map(|&at| starts.get(at)) {
            self.code[start].stays_rolled = true;
        }
        self.code
            .iter_mut()
            .flat_map(Instr::targets_mut)
            .for_each(|target| *target = starts[*target]);
    }

    fn instruction(&mut self, instruction: &Instruction) {
        self.location = self.linker.location(instruction.frame);
        let first = self.code.len();
        let cost = self.try_instruction(instruction).unwrap_or_else(|| {
            self.code.truncate(first);
            self.emit(Op::Unsupported(self.describe_unsupported(instruction)), &[], &[]);
            Cost::of(Unit::Other)
        });
        if self.code.len() == first {
            self.copy(&[], &[]);
        }
        self.code[first..].iter_mut().for_each(|step| step.frame = instruction.frame);
        // Analyses look for the cost of a memory instruction on its access; otherwise any step will do.
        let steps = &mut self.code[first..];
        let main = steps.iter().position(|step| matches!(step.op, Op::Memory(_))).unwrap_or(0);
        steps[main].cost = cost;
    }

    fn describe_unsupported(&self, instruction: &Instruction) -> String {
        let mut unknown = None;
        for operand in &instruction.operands {
            operand.visit_names(&mut |name| {
                if name.starts_with('%')
                    && self.declaration(name).is_none()
                    && special_register(name).is_none()
                {
                    unknown = Some(name);
                }
            });
        }
        match unknown {
            Some(name) => format!("the special register `{name}`"),
            None => format!("the instruction `{}`", instruction.opcode),
        }
    }

    fn try_instruction(&mut self, instruction: &Instruction) -> Option<Cost> {
        self.guard = None;
        self.guard = match &instruction.guard {
            None => None,
            Some(Operand::Name(name, 0)) => Some(Guard::new(self.register(name)?[0], false)),
            Some(Operand::Not(name)) => Some(Guard::new(self.register(name)?[0], true)),
            Some(_) => return None,
        };
        let opcode = &mut Opcode::new(&instruction.opcode);
        let operands = &instruction.operands[..];
        let unit = match opcode.name {
            "ld" | "ldu" | "st" => self.load_or_store(opcode, operands),
            "atom" | "red" => self.atomic(opcode, operands),
            "cvta" | "isspacep" => self.convert_address(opcode, operands),
            "mov" => self.mov(opcode, operands),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" => self.branch(opcode, operands),
            "call" => self.call(opcode, operands),
            "bar" | "barrier" => self.barrier(opcode, operands),
            "membar" | "fence" => self.fence(opcode),
            "shfl" | "vote" | "match" | "redux" | "activemask" => self.collective(opcode, operands),
            "mbarrier" => self.phased_barrier(opcode, operands),
            "cp" if opcode.text.starts_with("cp.async.mbarrier.") => {
                self.phased_barrier(opcode, operands)
            }
            "tex" => self.texture(opcode, operands),
            "suld" | "sust" => self.surface(opcode, operands),
            "cp" => self.async_copy(opcode, operands),
            "ldmatrix" | "mma" | "wmma" => return self.matrix(opcode, operands),
            "createpolicy" => {
                let (policy, none) =
                    (self.destination(operands.first()?, Type::U64)?, self.wide_literal(0));
                self.copy(&policy, &none);
                return Some(Cost::of(Unit::Other));
            }
            // Hints, and waits for earlier launches, which have always ended.
            "nanosleep" | "prefetch" | "prefetchu" | "applypriority" | "pmevent"
            | "griddepcontrol" => {
                return Some(Cost::of(Unit::Other));
            }
            _ => return self.arithmetic(opcode, operands),
        };
        unit.filter(|_| opcode.is_spent()).map(Cost::of)
    }

    pub(super) fn emit(&mut self, op: Op, defs: &[Row], uses: &[Row]) {
        self.code.push(Instr { guard: self.guard, ..Instr::added(op, defs, uses, self.location) });
    }

    pub(super) fn describe_last(&mut self, operation: Operation) {
        if let Some(step) = self.code.last_mut() {
            step.operation = Some(operation);
        }
    }

    /// Notes that the kernel cannot run without an environment.
    pub(super) fn need(&mut self, what: &'static str) {
        self.linker.needs.get_or_insert((what, self.location));
    }

    /// Emits a step for just the lanes in which `predicate` holds.
    pub(super) fn emit_where(
        &mut self,
        mut predicate: Row,
        op: Op,
        defs: &[Row],
        uses: &[Row],
    ) -> Option<()> {
        let outer = self.guard.take();
        if let Some(Guard { row, negated, .. }) = outer {
            let holds = if negated { self.computed("not.pred", &[row])?[0] } else { row };
            predicate = self.computed("and.pred", &[predicate, holds])?[0];
        }
        self.guard = Some(Guard::new(predicate, false));
        self.emit(op, defs, uses);
        self.guard = outer;
        Some(())
    }

    pub(super) fn copy(&mut self, to: &[Row], from: &[Row]) {
        let rows = to.len().min(from.len());
        self.emit(Op::Move, &to[..rows], &from[..rows]);
    }

    pub(super) fn temporary(&mut self, rows: usize) -> Vec<Row> {
        let first = self.next_row;
        self.next_row += rows as u32;
        (first..self.next_row).map(Row).collect()
    }

    pub(super) fn literal(&mut self, value: u32) -> Row {
        self.linker.preset(Preset::Literal(value))
    }

    pub(super) fn wide_literal(&mut self, value: u64) -> [Row; 2] {
        [self.literal(value as u32), self.literal((value >> 32) as u32)]
    }

    pub(super) fn label(&self, name: &str) -> Option<usize> {
        self.labels.get(name).copied()
    }

    /// The rows of a register, or of a parameter of a function or a call.
    pub(super) fn register(&mut self, name: &str) -> Option<Vec<Row>> {
        if !self.registers.contains_key(name) {
            let declared = self.declaration(name)?;
            let lives_in_rows = matches!(declared.space, Space::Register | Space::Param);
            if !lives_in_rows
                || declared.size > MAX_PARAM_BYTES
                || self.kernel_param(name).is_some()
            {
                return None;
            }
            let rows = self.temporary(declared.size.div_ceil(4).max(1) as usize);
            self.registers.insert(name.to_owned(), rows);
        }
        self.registers.get(name).cloned()
    }

    pub(super) fn declaration(&self, name: &str) -> Option<&'u Declaration> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        let in_range = |digits| {
            let (prefix, index) = name.split_at(name.len() - digits);
            let declared = self.declarations.get(prefix)?;
            (index.parse::<u64>().ok()? < declared.register_count?).then_some(declared)
        };
        let exact =
            self.declarations.get(name).filter(|declared| declared.register_count.is_none());
        exact.or_else(|| (1..=digits).find_map(in_range)).copied()
    }

    /// The offset and size of one of the kernel's own parameters.
    pub(super) fn kernel_param(&self, name: &str) -> Option<(usize, u64)> {
        let params = if self.function.is_kernel { &self.function.params[..] } else { &[] };
        let index = params.iter().position(|param| param.name == name)?;
        Some((self.linker.param_offsets[index], params[index].size))
    }

    /// The rows of a destination, which may be wider than `ty`.
    pub(super) fn destination(&mut self, operand: &Operand, ty: Type) -> Option<Vec<Row>> {
        match operand {
            Operand::Name(name, 0) if name == "_" => Some(self.temporary(ty.words())),
            Operand::Name(name, 0) => self.register(name).filter(|rows| rows.len() >= ty.words()),
            _ => None,
        }
    }

    /// Exactly the rows of a value of type `ty`.
    pub(super) fn source(&mut self, operand: &Operand, ty: Type) -> Option<Vec<Row>> {
        let rows = match operand {
            Operand::Not(name) => {
                let predicate = self.register(name)?;
                self.computed("not.pred", &predicate[..1])?
            }
            Operand::Name(name, 0) => self.named(name)?,
            Operand::Name(name, addend) => {
                let base = self.named(name)?;
                let uses = [[base[0], *base.last()?], self.wide_literal(*addend as u64)];
                self.computed("add.s64", uses.as_flattened())?
            }
            _ => self.wide_literal(operand.literal(ty)?).to_vec(),
        };
        Some(rows.get(..ty.words())?.to_vec())
    }

    pub(super) fn word(&mut self, operand: &Operand) -> Option<Row> {
        Some(self.source(operand, Type::U32)?[0])
    }

    /// The value of a register or special register, or the address of a symbol.
    pub(super) fn named(&mut self, name: &str) -> Option<Vec<Row>> {
        if self.declaration(name).is_some_and(|declared| declared.space == Space::Register) {
            return self.register(name);
        }
        match special_register(name) {
            Some(Special::ReservedShared) => Some(self.symbol(RESERVED_SHARED)?.1.to_vec()),
            Some(Special::Preset(preset)) => {
                if matches!(preset, Preset::GridWorkspace { .. }) {
                    self.need("a cooperative launch's grid group");
                }
                Some(vec![self.linker.preset(preset), self.literal(0)])
            }
            Some(Special::Clock) => {
                let rows = self.temporary(2);
                self.emit(Op::Clock, &rows, &[]);
                Some(rows)
            }
            None => Some(self.symbol(name)?.1.to_vec()),
        }
    }

    /// A symbol's space, and its address there.
    pub(super) fn symbol(&mut self, name: &str) -> Option<(Space, [Row; 2])> {
        if let Some(&offset) = self.local_offsets.get(name) {
            let uses = [self.linker.preset(Preset::StackPointer), self.literal(offset as u32)];
            return Some((Space::Local, [self.computed("add.u32", &uses)?[0], self.literal(0)]));
        }
        if let Some((offset, _)) = self.kernel_param(name) {
            return Some((Space::Param, self.wide_literal(address::PARAMS + offset as u64)));
        }
        let arrays = &self.linker.shared.arrays;
        if let Some(index) = arrays.iter().position(|array| array.symbol == name) {
            return Some((
                Space::Shared,
                self.wide_literal(address::of_shared(index, arrays[index].offset).into()),
            ));
        }
        match *self.linker.reach.symbols.get(name)? {
            Symbol::Function(index) => {
                Some((Space::Global, self.wide_literal(address::of_function(index))))
            }
            Symbol::Variable(index) => {
                let variable = &self.linker.unit.variables[index];
                let rows =
                    [false, true].map(|high| self.linker.preset(Preset::Variable { index, high }));
                (!variable.is_extern).then_some((variable.space, rows))
            }
        }
    }
}

pub(super) enum Special {
    Preset(Preset),
    Clock,
    ReservedShared,
}

pub(super) fn special_register(name: &str) -> Option<Special> {
    let (name, axis) = match name.split_once('.') {
        Some((name, axis)) => {
            (name, Some(["x", "y", "z"].iter().position(|known| *known == axis)?))
        }
        None => (name, None),
    };
    Some(Special::Preset(match name {
        "%tid" => Preset::Thread(axis?),
        "%ntid" => Preset::BlockSize(axis?),
        "%ctaid" => Preset::Block(axis?),
        "%nctaid" => Preset::GridSize(axis?),
        "%laneid" => Preset::Lane,
        "%warpid" => Preset::Warp,
        "%lanemask_lt" => Preset::LaneMask([true, false, false]),
        "%lanemask_le" => Preset::LaneMask([true, true, false]),
        "%lanemask_eq" => Preset::LaneMask([false, true, false]),
        "%lanemask_ge" => Preset::LaneMask([false, true, true]),
        "%lanemask_gt" => Preset::LaneMask([false, false, true]),
        "%dynamic_smem_size" => Preset::DynamicSharedBytes,
        "%envreg1" => Preset::GridWorkspace { high: true },
        "%envreg2" => Preset::GridWorkspace { high: false },
        RESERVED_SHARED => return Some(Special::ReservedShared),
        "%nwarpid" => Preset::Literal(64),
        "WARP_SZ" => Preset::Literal(32),
        "%clock" | "%clock64" | "%globaltimer" => return Some(Special::Clock),
        _ => return None,
    }))
}
