//! Copies one LLVM function into the owned form of [`crate::ir`].

use std::collections::{HashMap, HashSet};
use std::path::Path;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::llvm_sys::LLVMOpcode::*;
use inkwell::llvm_sys::{LLVMAtomicRMWBinOp, LLVMIntPredicate, LLVMOpcode};
use inkwell::module::Module;
use inkwell::targets::TargetData;
use inkwell::values::FunctionValue;

use super::calls;
use super::debug::{Binding, DebugInfo};
use super::node::Node;
use crate::facts::Space;
use crate::ir::*;

/// In the order of LLVM's `FCmpInst::Predicate`.
const FLOAT_PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult",
    "ule", "une", "true",
];

pub(super) fn kernel<'m>(
    module: &Module<'m>,
    function: FunctionValue<'m>,
    layout: &TargetData,
    toolkit: Option<&'m Path>,
) -> Kernel {
    let debug = DebugInfo::new(module.get_context(), Node::of(function), toolkit);
    let symbol = Node::of(function).name();
    let (name, line) = debug.kernel_name_and_line().unwrap_or_else(|| (last_name(&symbol), 0));
    let file = debug.kernel_file().display().to_string();
    let kernel = Kernel { name, symbol, file, line, ..Kernel::default() };
    let mut lowering =
        Lowering { kernel, debug, layout, ids: HashMap::new(), blocks: HashMap::new() };

    lowering.declare_params(function);
    let blocks: Vec<Vec<Node>> = (function.get_basic_block_iter())
        .map(|block| block.get_instructions().map(Node::of).collect())
        .collect();
    // Phis name values and blocks that come later, so number everything first.
    for (block, nodes) in blocks.iter().enumerate() {
        lowering
            .blocks
            .extend(nodes.last().and_then(|end| end.parent_block()).map(|it| (it, block)));
        for &node in nodes {
            lowering.declare(node, Op::Undefined, Some(block));
        }
    }
    for nodes in &blocks {
        lowering.block(nodes);
    }
    let bindings: Vec<_> =
        blocks.iter().flatten().flat_map(|&it| lowering.debug.bindings(it)).collect();
    lowering.name_values(&bindings);
    lowering.kernel
}

struct Lowering<'m, 'a> {
    kernel: Kernel,
    debug: DebugInfo<'m>,
    layout: &'a TargetData,
    ids: HashMap<Node<'m>, ValueId>,
    blocks: HashMap<Node<'m>, BlockId>,
}

impl<'m> Lowering<'m, '_> {
    fn declare_params(&mut self, function: FunctionValue<'m>) {
        for (index, node) in function.get_param_iter().map(Node::of).enumerate() {
            let has = |name| {
                let kind = Attribute::get_named_enum_kind_id(name);
                function.get_enum_attribute(AttributeLoc::Param(index as u32), kind).is_some()
            };
            let name = Some(node.name()).filter(|name| !name.is_empty());
            self.declare(node, Op::Param(index), None);
            self.kernel.params.push(Param {
                name: name.unwrap_or_else(|| format!("arg{index}")),
                restrict: has("noalias"),
                fields: has("byval").then(Vec::new),
            });
        }
    }

    fn declare(&mut self, node: Node<'m>, op: Op, block: Option<BlockId>) -> ValueId {
        let id = ValueId(self.kernel.values.len());
        let ty = node.ty().scalar().unwrap_or_else(|| Type::Other(node.ty().bytes(self.layout)));
        let place = self.debug.place(node);
        // Without debug information, the IR's own names are the best there are.
        let name = Some(node.name())
            .filter(|name| self.kernel.line == 0 && block.is_some() && !name.is_empty());
        let variable = name.map(|name| Variable { name, assigned_once: false });
        self.kernel.values.push(Value { op, operands: vec![], ty, block, place, variable });
        self.ids.insert(node, id);
        id
    }

    fn block(&mut self, nodes: &[Node<'m>]) {
        let Some((&end, body)) = nodes.split_last() else { return };
        let values = body.iter().filter_map(|&node| self.define(node)).collect();
        let (exit, looping) = (self.exit(end), self.debug.loop_of(end));
        let label = end.parent_block().map(Node::name).unwrap_or_default();
        self.kernel.blocks.push(Block {
            values,
            exit,
            exit_place: self.debug.place(end),
            loop_place: looping.map(|(place, _)| place),
            starts_body: (!label.is_empty())
                .then(|| ["for.body", "while.body"].iter().any(|it| label.starts_with(it))),
            unroll_pragma: looping.is_some_and(|(_, unrolled)| unrolled),
        });
    }

    fn exit(&mut self, end: Node<'m>) -> Exit {
        let successors = end.successors().unwrap_or_default();
        let targets: Vec<BlockId> = successors.iter().map(|block| self.blocks[block]).collect();
        match (end.case_values(), targets.as_slice()) {
            (_, []) => Exit::Return,
            (_, &[target]) => Exit::Jump(target),
            (None, &[then, otherwise]) if end.opcode() == Some(LLVMBr) => {
                Exit::Branch { condition: self.id(end.operands()[0]), then, otherwise }
            }
            (cases, &[default, ref others @ ..]) => {
                let constants: Option<Vec<_>> =
                    cases.and_then(|cases| cases.iter().map(|case| case.integer()).collect());
                // Any other terminator is a choice made by an unknown value.
                let (value, constants) = match constants {
                    Some(constants) => (self.id(end.operands()[0]), constants),
                    None => (self.ids[&end], (0..others.len() as i128).collect()),
                };
                let cases = constants.into_iter().zip(others.iter().copied()).collect();
                Exit::Switch { value, cases, default }
            }
        }
    }

    /// Lowers constants and globals when they are first used.
    fn id(&mut self, node: Node<'m>) -> ValueId {
        if let Some(&id) = self.ids.get(&node) {
            return id;
        }
        let op = (node.integer().map(Op::Int))
            .or_else(|| node.float().map(Op::Float))
            .or_else(|| self.global(node))
            .or_else(|| {
                node.constant_opcode().is_none().then(|| node.literal().map(Op::Literal))?
            })
            .unwrap_or(Op::Undefined);
        let id = self.declare(node, op, None);
        if node.constant_opcode().is_some() {
            self.define(node);
        }
        id
    }

    fn global(&mut self, node: Node<'m>) -> Option<Op> {
        let space = match node.global_address_space()? {
            3 => Space::Shared,
            4 => Space::Constant,
            _ => Space::Global,
        };
        let name = self.debug.global_name(node).unwrap_or_else(|| last_name(&node.name()));
        self.kernel.globals.push(Global {
            name,
            space,
            bytes: node.global_type()?.bytes(self.layout),
        });
        Some(Op::Global(self.kernel.globals.len() - 1))
    }

    fn define(&mut self, node: Node<'m>) -> Option<ValueId> {
        let mut operands = node.operands();
        let op = self.op(node, &mut operands)?;
        let operands = operands.into_iter().map(|operand| self.id(operand)).collect();
        let id = self.ids[&node];
        (self.kernel.values[id.0].op, self.kernel.values[id.0].operands) = (op, operands);
        Some(id)
    }

    fn op(&mut self, node: Node<'m>, operands: &mut Vec<Node<'m>>) -> Option<Op> {
        let opcode = node.opcode()?;
        let other = |effect| {
            let name = format!("{opcode:?}").trim_start_matches("LLVM").to_lowercase();
            Op::Call { name, effect }
        };
        let width = |of: Node| Width { align: node.alignment(), ..self.natural_width(of) };
        Some(match opcode {
            LLVMLoad => Op::Load(width(node)),
            LLVMStore => {
                operands.reverse();
                Op::Store(width(operands[1]))
            }
            LLVMAtomicRMW | LLVMAtomicCmpXchg => Op::Atomic {
                width: self.natural_width(operands[1]),
                combines: node.atomic_operation().and_then(combining_operation),
            },
            LLVMAlloca => Op::Alloca { bytes: node.allocated_type()?.bytes(self.layout) },
            LLVMGetElementPtr => self.offset(node, operands).unwrap_or(other(Effect::Pure)),
            LLVMPHI => Op::Phi(node.incoming_blocks()?.iter().map(|it| self.blocks[it]).collect()),
            LLVMSelect => Op::Select,
            LLVMICmp => Op::Compare(predicate(node.int_predicate()?, operands)),
            LLVMFCmp => Op::FloatCompare(FLOAT_PREDICATES[node.float_predicate()? as usize]),
            LLVMBitCast if node.ty().scalar() == Some(Type::Pointer) => Op::Cast(Cast::Same),
            LLVMExtractValue if let Some(field) = inserted(operands[0], &node.field_path()?) => {
                *operands = vec![field];
                Op::Cast(Cast::Same)
            }
            LLVMCall => self.call(node, operands)?,
            LLVMFence | LLVMVAArg => other(Effect::Unpredictable),
            _ => plain_op(opcode).unwrap_or_else(|| other(Effect::Pure)),
        })
    }

    fn natural_width(&self, of: Node<'m>) -> Width {
        let bytes = u32::try_from(of.ty().stored_bytes(self.layout)).unwrap_or(u32::MAX).max(1);
        Width { bytes, align: 1 << bytes.trailing_zeros() }
    }

    fn offset(&self, node: Node<'m>, operands: &mut Vec<Node<'m>>) -> Option<Op> {
        let (mut scales, mut bytes, mut kept) = (Vec::new(), 0i128, vec![operands[0]]);
        let mut ty = node.indexed_type()?;
        for (position, &index) in operands[1..].iter().enumerate() {
            if position > 0 {
                let field =
                    index.integer().and_then(|it| ty.field(it.try_into().ok()?, self.layout));
                if let Some((field, offset)) = field {
                    (ty, bytes) = (field, bytes.checked_add(offset.into())?);
                    continue;
                }
                ty = ty.element()?;
            }
            let scale = i128::from(ty.bytes(self.layout));
            match index.integer() {
                Some(constant) => bytes = bytes.checked_add(constant.checked_mul(scale)?)?,
                None => {
                    scales.push(scale);
                    kept.push(index);
                }
            }
        }
        *operands = kept;
        Some(Op::Offset { scales, bytes })
    }

    fn call(&self, node: Node<'m>, operands: &mut Vec<Node<'m>>) -> Option<Op> {
        let callee = operands.pop()?;
        let is_pointer = |node: &Node| node.ty().scalar() == Some(Type::Pointer);
        let returns = node.ty().scalar() != Some(Type::Void);
        let width = self.natural_width(*operands.last().filter(|_| !returns).unwrap_or(&node));
        if let Some(text) = callee.assembly() {
            let pointer_first = operands.first().is_some_and(is_pointer);
            return Some(calls::assembly(&text, pointer_first, operands.len(), width));
        }
        let name = callee.function_name().unwrap_or_else(|| "a function pointer".to_owned());
        let op = calls::function(&name, operands.iter().any(is_pointer), width)?;
        // Hand-written IR may declare a known name with other parameters.
        let fits = match op {
            Op::Binary(_) => operands.len() == 2,
            Op::Copy => operands.len() >= 3,
            Op::Load(_) | Op::Atomic { .. } => !operands.is_empty(),
            _ => true,
        };
        Some(if fits { op } else { Op::Call { name, effect: Effect::Anything } })
    }

    fn name_values(&mut self, bindings: &[Binding<'m>]) {
        let mut values_held: HashMap<_, HashSet<Node>> = HashMap::new();
        for binding in bindings.iter().filter(|binding| !binding.value.is_undefined()) {
            values_held.entry((binding.variable, binding.call)).or_default().insert(binding.value);
        }
        for &Binding { value: node, variable, call } in bindings {
            let Some(&id) = self.ids.get(&node) else { continue };
            let value = &mut self.kernel.values[id.0];
            if let Op::Param(index) = value.op
                && let Some(fields) = self.kernel.params[index].fields.as_mut()
                && fields.is_empty()
            {
                *fields = self.debug.fields(variable);
            }
            if value.block.is_none() || call.is_some_and(|it| !DebugInfo::computed_in(node, it)) {
                continue;
            }
            let assigned_once = values_held.get(&(variable, call)).is_some_and(|it| it.len() == 1);
            let better = |old: &Variable| assigned_once && !old.assigned_once && !value.is_phi();
            if value.variable.as_ref().is_none_or(better) {
                // A range-based `for` has variables that the user never sees.
                let name = self.debug.first_string(variable).filter(|name| {
                    !["__begin", "__end", "__range"].iter().any(|it| name.starts_with(it))
                });
                value.variable = name.map(|name| Variable { name, assigned_once });
            }
        }
    }
}

/// The value that was put at `path` in a struct, as when a function returns a `dim3`.
fn inserted<'m>(mut whole: Node<'m>, path: &[u32]) -> Option<Node<'m>> {
    if path.is_empty() {
        return Some(whole);
    }
    loop {
        let (own, operands) = (whole.field_path()?, whole.operands());
        match (&operands[..], path.strip_prefix(&own[..])) {
            (&[outer], _) => return inserted(outer, &[&own, path].concat()),
            (&[_, field], Some(rest)) => return inserted(field, rest),
            (&[earlier, _], None) if !own.starts_with(path) => whole = earlier,
            _ => return None,
        }
    }
}

fn plain_op(opcode: LLVMOpcode) -> Option<Op> {
    let convert = |name| Op::Cast(Cast::Convert(name));
    Some(match opcode {
        LLVMAdd | LLVMFAdd => Op::Binary(Binary::Add),
        LLVMSub | LLVMFSub => Op::Binary(Binary::Sub),
        LLVMMul | LLVMFMul => Op::Binary(Binary::Mul),
        LLVMSDiv | LLVMUDiv | LLVMFDiv => Op::Binary(Binary::Div { signed: opcode != LLVMUDiv }),
        LLVMSRem | LLVMURem | LLVMFRem => Op::Binary(Binary::Rem { signed: opcode != LLVMURem }),
        LLVMShl => Op::Binary(Binary::Shl),
        LLVMAShr | LLVMLShr => Op::Binary(Binary::Shr { signed: opcode == LLVMAShr }),
        LLVMAnd => Op::Binary(Binary::And),
        LLVMOr => Op::Binary(Binary::Or),
        LLVMXor => Op::Binary(Binary::Xor),
        LLVMTrunc => Op::Cast(Cast::Truncate),
        LLVMSExt | LLVMZExt => Op::Cast(Cast::Extend { signed: opcode == LLVMSExt }),
        LLVMAddrSpaceCast | LLVMFreeze => Op::Cast(Cast::Same),
        LLVMFPToSI => convert("fptosi"),
        LLVMFPToUI => convert("fptoui"),
        LLVMSIToFP => convert("sitofp"),
        LLVMUIToFP => convert("uitofp"),
        LLVMFPExt => convert("extf"),
        LLVMFPTrunc => convert("truncf"),
        LLVMBitCast => convert("bitcast"),
        LLVMPtrToInt => convert("ptrtoint"),
        LLVMIntToPtr => convert("inttoptr"),
        _ => return None,
    })
}

/// Turns "greater" into "less" by swapping the operands.
fn predicate(predicate: LLVMIntPredicate, operands: &mut [Node]) -> Predicate {
    use LLVMIntPredicate::*;
    if matches!(predicate, LLVMIntSGT | LLVMIntSGE | LLVMIntUGT | LLVMIntUGE) {
        operands.reverse();
    }
    let signed = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE);
    match predicate {
        LLVMIntEQ => Predicate::Equal,
        LLVMIntNE => Predicate::NotEqual,
        LLVMIntSLT | LLVMIntULT | LLVMIntSGT | LLVMIntUGT => Predicate::Less { signed },
        LLVMIntSLE | LLVMIntULE | LLVMIntSGE | LLVMIntUGE => Predicate::LessOrEqual { signed },
    }
}

fn combining_operation(operation: LLVMAtomicRMWBinOp) -> Option<Binary> {
    use LLVMAtomicRMWBinOp::*;
    Some(match operation {
        LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => Binary::Add,
        LLVMAtomicRMWBinOpFAdd | LLVMAtomicRMWBinOpFSub => Binary::Add,
        LLVMAtomicRMWBinOpAnd => Binary::And,
        LLVMAtomicRMWBinOpOr => Binary::Or,
        LLVMAtomicRMWBinOpXor => Binary::Xor,
        LLVMAtomicRMWBinOpMin | LLVMAtomicRMWBinOpFMin => Binary::Min { signed: true },
        LLVMAtomicRMWBinOpMax | LLVMAtomicRMWBinOpFMax => Binary::Max { signed: true },
        LLVMAtomicRMWBinOpUMin => Binary::Min { signed: false },
        LLVMAtomicRMWBinOpUMax => Binary::Max { signed: false },
        _ => return None,
    })
}

/// The unqualified name behind a symbol that has no debug information.
fn last_name(symbol: &str) -> String {
    // A plain name can read as a mangled type: `s` is `short`.
    if !symbol.starts_with("_Z") {
        return symbol.to_owned();
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let demangled = cpp_demangle::Symbol::new(symbol)
        .ok()
        .and_then(|it| it.demangle_with_options(&options).ok());
    let mut depth = 0;
    let outside_arguments = |&c: &char| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && c != '>'
    };
    let path: String =
        demangled.as_deref().unwrap_or(symbol).chars().filter(outside_arguments).collect();
    path.rsplit("::").next().unwrap_or(symbol).to_owned()
}
