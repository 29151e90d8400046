//! Prints single instructions in MLIR's `arith`, `affine` and `llvm` dialects.

use super::affine::builtin;
use super::{Printer, symbol_name, type_name};
use crate::ir::{Binary, BlockId, Builtin, Cast, Op, Predicate, Type, ValueId};
use crate::memory::Root;

impl Printer<'_> {
    pub(super) fn instruction(&mut self, id: ValueId, at: BlockId) {
        let (kernel, value) = (self.model.kernel, &self.model.kernel[id]);
        if !self.live.contains(&id) || self.is_made_at_each_use(id) || self.names.contains_key(&id)
        {
            return;
        }
        let result = match value.op {
            Op::Phi(_) => {
                let cell = self.cell_of(id);
                self.read_cell(&cell, value.ty)
            }
            _ => self.compute(id, at),
        };
        let flow = &self.model.flow;
        let leaves = |block: &BlockId| {
            flow.innermost(at)
                .is_some_and(|it| flow.is_reachable(*block) && !flow.contains(it, *block))
        };
        let users = flow.users[id.0].iter().filter_map(|&user| kernel[user].block);
        let branches = (0..kernel.blocks.len())
            .filter(|&block| kernel.blocks[block].exit.operand() == Some(id));
        if !value.is_phi() && users.chain(branches).any(|block| leaves(&block)) {
            let cell = self.cell_of(id);
            self.write_cell(&cell, value.ty, &result);
        }
        self.names.insert(id, result);
    }

    /// A value that block `at` can use.
    pub(super) fn operand(&mut self, id: ValueId, at: BlockId) -> String {
        let (flow, value) = (&self.model.flow, &self.model.kernel[id]);
        let is_argument = self.model.memory.argument_loads.contains_key(&id);
        let after_its_loop = value
            .block
            .and_then(|home| flow.innermost(home))
            .is_some_and(|it| !flow.contains(it, at));
        match self.names.get(&id) {
            _ if self.is_made_at_each_use(id) => self.compute(id, at),
            _ if after_its_loop && !is_argument => {
                let cell = self.cell_of(id);
                self.read_cell(&cell, value.ty)
            }
            Some(name) => name.clone(),
            None => self.compute(id, at),
        }
    }

    pub(super) fn emit(&mut self, operation: String) -> String {
        let name = format!("%{}", self.lines.len());
        self.lines.push(format!("{name} = {operation}"));
        name
    }

    pub(super) fn cell_of(&self, id: ValueId) -> String {
        let name = self.model.kernel[id].variable.as_ref().map(|variable| variable.name.as_str());
        let is_plain = |name: &&str| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !name.starts_with(|c: char| c.is_ascii_digit())
        };
        format!("%{}.var{}", name.filter(is_plain).unwrap_or("value"), id.0)
    }

    pub(super) fn read_cell(&mut self, cell: &str, ty: Type) -> String {
        let ty = self.declare_cell(cell, ty);
        self.emit(format!("affine.load {cell}[] : {ty}"))
    }

    pub(super) fn write_cell(&mut self, cell: &str, ty: Type, value: &str) {
        let ty = self.declare_cell(cell, ty);
        self.lines.push(format!("affine.store {value}, {cell}[] : {ty}"));
    }

    fn declare_cell(&mut self, cell: &str, ty: Type) -> String {
        let ty = format!("memref<{}>", type_name(ty));
        self.cells.insert(format!("{cell} = memref.alloca() : {ty}"));
        ty
    }

    /// The address of an array.
    fn is_made_at_each_use(&self, id: ValueId) -> bool {
        self.model.kernel[id].ty == Type::Pointer && self.model.memory.root(id) != Root::Unknown
    }

    fn compute(&mut self, id: ValueId, at: BlockId) -> String {
        let (kernel, value) = (self.model.kernel, &self.model.kernel[id]);
        if self.is_made_at_each_use(id) {
            let array = self.array(self.model.memory.root(id), Type::Int(8));
            let extract = format!(
                "memref.extract_aligned_pointer_as_index {} : {} -> index",
                array.name, array.ty
            );
            let address = self.emit(extract);
            return self.emit(format!("arith.index_cast {address} : index to i64"));
        }
        let element = self.elements.get(&id).cloned();
        let inputs = &value.operands[usize::from(element.is_some())..];
        let names: Vec<String> = inputs.iter().map(|&input| self.operand(input, at)).collect();
        let types: Vec<String> = inputs.iter().map(|&input| type_name(kernel[input].ty)).collect();
        let (ty, list) = (type_name(value.ty), names.join(", "));
        let scalar = inputs.iter().chain([&id]).all(|&it| !matches!(kernel[it].ty, Type::Other(_)));
        let operation = match (&value.op, element) {
            (Op::Load(_), Some(element)) => format!("affine.load {element}"),
            (Op::Store(_), Some(element)) => format!("affine.store {list}, {element}"),
            (Op::Load(_), None) => {
                format!("llvm.load {} : !llvm.ptr -> {ty}", self.pointer(&names[0]))
            }
            (Op::Store(_), None) => format!(
                "llvm.store {}, {} : {}, !llvm.ptr",
                names[1],
                self.pointer(&names[0]),
                types[1]
            ),
            (Op::Int(constant), _) if value.ty == Type::Int(1) => {
                format!("arith.constant {}", *constant != 0)
            }
            (Op::Int(constant), _) => format!("arith.constant {constant} : {ty}"),
            (Op::Literal(digits), _) if matches!(value.ty, Type::Int(_)) => {
                format!("arith.constant {digits} : {ty}")
            }
            (Op::Float(constant), _) if scalar => return self.float(*constant, &ty),
            (Op::Undefined, _) if value.ty == Type::Pointer => "arith.constant 0 : i64".to_owned(),
            (Op::Undefined, _) => format!("ub.poison : {ty}"),
            (Op::Builtin(which), _) if *which != Builtin::Lane => {
                format!("arith.index_cast {} : index to {ty}", builtin(*which))
            }
            (Op::Binary(operator), _) if scalar => {
                format!("arith.{} {list} : {ty}", arithmetic(*operator, value.ty))
            }
            (Op::Compare(predicate), _) if scalar => {
                format!("arith.cmpi {}, {list} : {}", comparison(*predicate), types[0])
            }
            (Op::FloatCompare(predicate), _) if scalar => {
                format!("arith.cmpf {predicate}, {list} : {}", types[0])
            }
            (Op::Select, _) if scalar => format!("arith.select {list} : {ty}"),
            (Op::Cast(_), _) if types[0] == ty => return list,
            (Op::Cast(cast), _) if scalar && let Some(word) = conversion(*cast) => {
                format!("arith.{word} {list} : {} to {ty}", types[0])
            }
            (Op::Offset { scales, bytes }, _) if scalar => {
                return self.offset(&names, &types, scales, *bytes);
            }
            (Op::Barrier, _) if value.ty == Type::Void => "gpu.barrier".to_owned(),
            (op, _) => {
                let symbol =
                    symbol_name(&format!("{}:{}:{ty}", external_name(op), types.join(",")));
                self.declarations
                    .insert(format!("func.func private @{symbol}({}) -> {ty}", types.join(", ")));
                format!("func.call @{symbol}({list}) : ({}) -> {ty}", types.join(", "))
            }
        };
        if value.ty == Type::Void {
            self.lines.push(operation);
            return String::new();
        }
        self.emit(operation)
    }

    fn pointer(&mut self, address: &str) -> String {
        self.emit(format!("llvm.inttoptr {address} : i64 to !llvm.ptr"))
    }

    fn float(&mut self, constant: f64, ty: &str) -> String {
        if constant.is_finite() {
            let digits = format!("{constant:e}");
            let digits = if digits.contains('.') { digits } else { digits.replace('e', ".0e") };
            return self.emit(format!("arith.constant {digits} : {ty}"));
        }
        let wide = self.emit(format!("arith.constant 0x{:X} : f64", constant.to_bits()));
        if ty == "f64" { wide } else { self.emit(format!("arith.truncf {wide} : f64 to {ty}")) }
    }

    fn offset(
        &mut self,
        names: &[String],
        types: &[String],
        scales: &[i128],
        bytes: i128,
    ) -> String {
        let mut address = names[0].clone();
        for ((index, ty), scale) in names[1..].iter().zip(&types[1..]).zip(scales) {
            let index = if ty == "i64" {
                index.clone()
            } else {
                self.emit(format!("arith.extsi {index} : {ty} to i64"))
            };
            let scale = self.emit(format!("arith.constant {scale} : i64"));
            let step = self.emit(format!("arith.muli {index}, {scale} : i64"));
            address = self.emit(format!("arith.addi {address}, {step} : i64"));
        }
        if bytes != 0 {
            let step = self.emit(format!("arith.constant {} : i64", bytes as i64));
            address = self.emit(format!("arith.addi {address}, {step} : i64"));
        }
        address
    }
}

fn arithmetic(operator: Binary, ty: Type) -> String {
    let (stem, signed) = match operator {
        Binary::Add => ("add", None),
        Binary::Sub => ("sub", None),
        Binary::Mul => ("mul", None),
        Binary::Shl => ("shl", None),
        Binary::And => ("and", None),
        Binary::Or => ("or", None),
        Binary::Xor => ("xor", None),
        Binary::Div { signed } => ("div", Some(signed)),
        Binary::Rem { signed } => ("rem", Some(signed)),
        Binary::Shr { signed } => ("shr", Some(signed)),
        Binary::Min { signed } => ("min", Some(signed)),
        Binary::Max { signed } => ("max", Some(signed)),
    };
    match (ty, signed) {
        (Type::Float(_), _) if stem.starts_with("min") || stem == "max" => format!("{stem}numf"),
        (Type::Float(_), _) => format!("{stem}f"),
        (_, None) => format!("{stem}i"),
        (_, Some(signed)) => format!("{stem}{}i", if signed { 's' } else { 'u' }),
    }
}

fn comparison(predicate: Predicate) -> &'static str {
    match predicate {
        Predicate::Equal => "eq",
        Predicate::NotEqual => "ne",
        Predicate::Less { signed } => ["ult", "slt"][usize::from(signed)],
        Predicate::LessOrEqual { signed } => ["ule", "sle"][usize::from(signed)],
    }
}

fn conversion(cast: Cast) -> Option<&'static str> {
    match cast {
        Cast::Truncate | Cast::Convert("ptrtoint") => Some("trunci"),
        Cast::Extend { signed: true } => Some("extsi"),
        Cast::Extend { signed: false } | Cast::Convert("inttoptr") => Some("extui"),
        Cast::Convert(word) => Some(word),
        Cast::Same => None,
    }
}

/// For what has no operation of its own in the dialects used, and is printed as a call.
fn external_name(op: &Op) -> String {
    match op {
        Op::Call { name, .. } | Op::Literal(name) => name.clone(),
        Op::Atomic { combines: Some(operator), .. } => {
            format!("atomic_{}", arithmetic(*operator, Type::Void).trim_end_matches('i'))
        }
        Op::Binary(operator) => {
            format!("vector_{}", arithmetic(*operator, Type::Void).trim_end_matches('i'))
        }
        Op::Builtin(which) => which.name(),
        other => format!("{other:?}")
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .collect::<String>()
            .to_lowercase(),
    }
}
