//! Lowers branches, calls, barriers and the instructions that lanes execute together.

use super::builder::Builder;
use super::memory::atomic_op;
use super::reach::Symbol;
use crate::opcode::Opcode;
use crate::program::{
    Action, Barrier, BarrierKind, Collective, Op, PhaseStep, Preset, Row, Shuffle, Unit,
};
use crate::syntax::{Declaration, Operand, Statement};
use crate::types::Type;

impl Builder<'_, '_> {
    pub(super) fn branch(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Unit> {
        opcode.take("uni");
        match (opcode.name, operands) {
            ("bra", [Operand::Name(label, 0)]) => self.emit(Op::Jump(self.label(label)?), &[], &[]),
            ("brx", [index, Operand::Name(list, 0)]) if opcode.take("idx") => {
                let Statement::BranchTargets(_, labels) =
                    &self.function.statements[self.label(list)?]
                else {
                    return None;
                };
                let targets =
                    labels.iter().map(|label| self.label(label)).collect::<Option<_>>()?;
                let index = self.word(index)?;
                self.emit(Op::JumpTable(targets), &[], &[index]);
            }
            ("ret", []) => self.leave()?,
            ("exit", []) => self.emit(Op::Exit, &[], &[]),
            ("trap" | "brkpt", []) => self.emit(Op::Trap, &[], &[]),
            _ => return None,
        }
        Some(Unit::Other)
    }

    pub(super) fn receive_arguments(&mut self) -> Option<()> {
        if !self.function.is_kernel {
            let params = self.rows_of(&self.function.params)?;
            let transfer = self.transfer_rows(params.len());
            self.copy(&params, &transfer);
        }
        Some(())
    }

    pub(super) fn leave(&mut self) -> Option<()> {
        if self.function.is_kernel {
            self.emit(Op::Exit, &[], &[]);
        } else {
            let results = self.rows_of(&self.function.results)?;
            let transfer = self.transfer_rows(results.len());
            self.copy(&transfer, &results);
            self.emit(Op::Return, &[], &[]);
        }
        Some(())
    }

    fn rows_of(&mut self, declarations: &[Declaration]) -> Option<Vec<Row>> {
        let rows: Option<Vec<_>> =
            declarations.iter().map(|declared| self.register(&declared.name)).collect();
        Some(rows?.concat())
    }

    fn transfer_rows(&mut self, count: usize) -> Vec<Row> {
        (0..count).map(|word| self.linker.preset(Preset::Transfer(word))).collect()
    }

    pub(super) fn call(&mut self, opcode: &mut Opcode, mut operands: &[Operand]) -> Option<Unit> {
        opcode.take("uni");
        let results = self.take_list(&mut operands)?;
        let Operand::Name(callee, 0) = operands.split_off_first()? else { return None };
        let arguments = self.take_list(&mut operands)?;
        let is_defined = matches!(self.linker.reach.symbols.get(callee), Some(Symbol::Function(_)));
        if is_defined || self.declaration(callee).is_some() {
            let target = self.named(callee).filter(|rows| rows.len() == 2)?;
            let transfer = self.transfer_rows(arguments.len().max(results.len()));
            self.copy(&transfer, &arguments);
            self.emit(
                Op::Call { frame_bytes: self.frame_bytes, caller: self.position },
                &[],
                &target,
            );
            self.copy(&results, &transfer);
        } else {
            match callee.as_str() {
                "vprintf" => self.emit(Op::Printf, &results, arguments.get(..4)?),
                "malloc" | "free" => {
                    self.need("device `malloc`");
                    let op = if callee == "free" { Op::Free } else { Op::Allocate };
                    self.emit(op, &results, arguments.get(..2)?);
                }
                "__assertfail" => self.emit(Op::AssertFailed, &[], arguments.get(..2)?),
                _ => self.emit(
                    Op::Unsupported(format!("the external function `{callee}`")),
                    &[],
                    &[],
                ),
            }
        }
        Some(Unit::Other)
    }

    /// The rows of a leading `(a, b)`, if there is one.
    fn take_list(&mut self, operands: &mut &[Operand]) -> Option<Vec<Row>> {
        let mut rows = Vec::new();
        if let [Operand::List(items), rest @ ..] = *operands {
            *operands = rest;
            for item in items {
                let Operand::Name(name, 0) = item else { return None };
                rows.extend(self.register(name)?);
            }
        }
        Some(rows)
    }

    pub(super) fn barrier(
        &mut self,
        opcode: &mut Opcode,
        mut operands: &[Operand],
    ) -> Option<Unit> {
        if opcode.take("warp") && opcode.take("sync") {
            let members = self.word(operands.first()?)?;
            self.emit(Op::Collective(Collective::Sync), &[], &[members]);
            return Some(Unit::Other);
        }
        opcode.take("cta");
        let is_aligned = opcode.take("aligned") || opcode.name == "bar";
        let kind = match opcode.take_any(&["sync", "arrive", "red"])? {
            "sync" => BarrierKind::Sync,
            "arrive" => BarrierKind::Arrive,
            _ => match opcode.take_any(&["popc", "and", "or"])? {
                "popc" => BarrierKind::Count,
                "and" => BarrierKind::All,
                _ => BarrierKind::Any,
            },
        };
        let (mut defs, mut uses) = (Vec::new(), [self.literal(0); 3]);
        if !matches!(kind, BarrierKind::Sync | BarrierKind::Arrive) {
            defs.push(self.destination(operands.split_off_first()?, opcode.take_type()?)?[0]);
            uses[2] = self.source(operands.split_off_last()?, Type::Pred)?[0];
        }
        for (row, operand) in uses[..2].iter_mut().zip(operands) {
            *row = self.word(operand)?;
        }
        self.emit(Op::Barrier(Barrier { kind, is_aligned }), &defs, &uses);
        Some(Unit::Barrier)
    }

    pub(super) fn phased_barrier(
        &mut self,
        opcode: &mut Opcode,
        mut operands: &[Operand],
    ) -> Option<Unit> {
        let steps = ["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait"];
        let step = match opcode.take_any(&steps)? {
            "init" => PhaseStep::Init,
            "inval" => PhaseStep::Invalidate,
            "arrive" if opcode.take("async") && opcode.take("mbarrier") => {
                PhaseStep::ArriveAfterCopies
            }
            "arrive" => PhaseStep::Arrive,
            "arrive_drop" => PhaseStep::ArriveAndDrop,
            _ => PhaseStep::Test,
        };
        // A token is its phase's number, so it is tested as a parity is.
        for implied in ["b64", "parity", "noComplete", "release", "acquire", "cta", "cluster"] {
            opcode.take(implied);
        }
        let defs = match step {
            PhaseStep::Arrive | PhaseStep::ArriveAndDrop => {
                self.destination(operands.split_off_first()?, Type::U64)?
            }
            PhaseStep::Test => self.destination(operands.split_off_first()?, Type::Pred)?,
            _ => Vec::new(),
        };
        let (op, base) =
            self.memory_op(Action::Store, opcode.take_space(), Type::U64, 8, operands.first()?)?;
        let offset = self.wide_literal(op.offset as u64);
        let mut uses = self.computed("add.s64", &[&base[..], &offset].concat())?;
        uses.push(match operands.get(1) {
            Some(operand) => self.word(operand)?,
            None => {
                self.literal((step != PhaseStep::ArriveAfterCopies || opcode.take("noinc")).into())
            }
        });
        self.emit(Op::PhasedBarrier(step, op.space), &defs, &uses);
        Some(Unit::Other)
    }

    pub(super) fn collective(
        &mut self,
        opcode: &mut Opcode,
        mut operands: &[Operand],
    ) -> Option<Unit> {
        let ty = opcode.take_scalar_type()?;
        let defs = match operands.split_off_first()? {
            Operand::Pair(results) => &results[..],
            result => std::slice::from_ref(result),
        };
        let defs: Vec<_> = defs
            .iter()
            .map(|def| Some(self.destination(def, Type::U32)?[0]))
            .collect::<Option<_>>()?;
        if opcode.name == "activemask" {
            self.emit(Op::ActiveMask, &defs, &[]);
            return Some(Unit::Other);
        }
        opcode.take_any(&["sync"])?;
        let collective = match opcode.name {
            "redux" => {
                Collective::Reduce(opcode.take_with(atomic_op).filter(|_| !ty.is_float())?, ty)
            }
            name => opcode.take_with(|mode| match (name, mode) {
                ("shfl", "up") => Some(Collective::Shuffle(Shuffle::Up)),
                ("shfl", "down") => Some(Collective::Shuffle(Shuffle::Down)),
                ("shfl", "bfly") => Some(Collective::Shuffle(Shuffle::Butterfly)),
                ("shfl", "idx") => Some(Collective::Shuffle(Shuffle::Index)),
                ("vote", "all") => Some(Collective::All),
                ("vote", "any") => Some(Collective::Any),
                ("vote", "uni") => Some(Collective::Uniform),
                ("vote", "ballot") => Some(Collective::Ballot),
                ("match", "any") => Some(Collective::MatchAny),
                ("match", "all") => Some(Collective::MatchAll),
                _ => None,
            })?,
        };
        let mut uses = vec![self.word(operands.split_off_last()?)?];
        for operand in operands {
            uses.extend(self.source(operand, ty)?);
        }
        uses.resize(4, self.literal(0));
        self.emit(Op::Collective(collective), &defs, &uses);
        Some(if opcode.name == "shfl" { Unit::Shuffle } else { Unit::Other })
    }
}
