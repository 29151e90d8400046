//! Sums up what each function does, from its instructions and those of all that it calls.

use std::collections::{HashMap, HashSet};

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::llvm_sys::LLVMOpcode;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionValue};

use super::calls;
use super::node::Node;
use crate::effects::{Callees, Effects};
use crate::ir::{Builtin, Effect, Op, Type, Width};

const SHARED_SPACE: u32 = 3;
const CONSTANT_SPACE: u32 = 4;
const THROUGH_ARGUMENTS: Effects = Effects::READS_ARGUMENTS.union(Effects::WRITES_ARGUMENTS);

/// A function with no body here may use any memory. It is taken not to depend on which thread runs it,
/// which the check of each rewrite puts to the test.
const IN_ANOTHER_UNIT: Effects = THROUGH_ARGUMENTS
    .union(Effects::READS_ELSEWHERE)
    .union(Effects::WRITES_ELSEWHERE)
    .union(Effects::ATOMIC)
    .union(Effects::PARTIAL);

/// `module` is in SSA form, with nothing inlined.
pub(super) fn callees<'c>(
    module: &Module<'c>,
    kernels: impl Iterator<Item = FunctionValue<'c>>,
) -> Callees {
    let mut summaries = Summaries { module, known: HashMap::new() };
    for kernel in kernels {
        summaries.of_body(kernel);
    }
    let mut callees = Callees::default();
    for (symbol, effects) in summaries.known {
        let callee = callees.0.entry(plain_name(&symbol)).or_default();
        callee.effects |= effects;
        callee.symbols.push(symbol);
    }
    callees
}

struct Summaries<'m, 'c> {
    module: &'m Module<'c>,
    known: HashMap<String, Effects>,
}

impl<'c> Summaries<'_, 'c> {
    fn of_body(&mut self, function: FunctionValue<'c>) -> Effects {
        let (mut effects, mut passed) = (Effects::empty(), HashSet::new());
        for block in function.get_basic_block_iter() {
            passed.insert(block.as_mut_ptr().addr());
            for instruction in block.get_instructions() {
                effects |= self.of_instruction(function, instruction);
                let next = Node::of(instruction).successors().unwrap_or_default();
                if next.iter().any(|block| passed.contains(&block.0.addr())) {
                    effects |= Effects::PARTIAL;
                }
            }
        }
        effects
    }

    fn of_instruction(
        &mut self,
        function: FunctionValue<'c>,
        instruction: InstructionValue<'c>,
    ) -> Effects {
        let mut operands = Node::of(instruction).operands();
        let (own, pointers) = match Node::of(instruction).opcode() {
            Some(LLVMOpcode::LLVMLoad) => (Effects::READS_ARGUMENTS, &operands[..1]),
            Some(LLVMOpcode::LLVMStore) => (Effects::WRITES_ARGUMENTS, &operands[1..]),
            Some(LLVMOpcode::LLVMAtomicRMW | LLVMOpcode::LLVMAtomicCmpXchg) => {
                (Effects::ATOMIC | THROUGH_ARGUMENTS, &operands[..1])
            }
            Some(LLVMOpcode::LLVMFence) => return Effects::ORDERED,
            Some(LLVMOpcode::LLVMRet) => {
                let behind =
                    |&it| through(function, it, Effects::READS_ARGUMENTS, &mut HashSet::new());
                return operands.iter().map(behind).collect::<Effects>() & Effects::SHARED;
            }
            Some(LLVMOpcode::LLVMCall) => {
                let Some(callee) = operands.pop() else { return Effects::all() };
                operands.retain(|it| it.ty().scalar() == Some(Type::Pointer));
                (self.of_call(callee, !operands.is_empty()), &operands[..])
            }
            _ => return Effects::empty(),
        };
        let mut effects = own - THROUGH_ARGUMENTS;
        for &pointer in pointers {
            effects |= through(function, pointer, own & THROUGH_ARGUMENTS, &mut HashSet::new());
        }
        if instruction.get_volatile().unwrap_or(false) {
            effects |= Effects::ORDERED;
        }
        effects
    }

    fn of_call(&mut self, callee: Node<'c>, takes_pointers: bool) -> Effects {
        // Only the kind of an operation matters here.
        let width = Width { bytes: 4, align: 4 };
        if let Some(text) = callee.assembly() {
            return of_operation(&calls::assembly(&text, false, 0, width), &text);
        }
        let Some(symbol) = callee.function_name() else { return Effects::all() };
        if let Some(&known) = self.known.get(&symbol) {
            return known;
        }
        let defined = self.module.get_function(&symbol).filter(|it| it.count_basic_blocks() > 0);
        // A function that calls itself may do anything.
        self.known.insert(symbol.clone(), Effects::all());
        let effects = match (defined, calls::function(&symbol, takes_pointers, width)) {
            (Some(function), _) => self.of_body(function),
            (None, Some(Op::Call { effect: Effect::Anything, .. }))
                if !symbol.starts_with("llvm.") =>
            {
                IN_ANOTHER_UNIT
            }
            (None, Some(operation)) => of_operation(&operation, &symbol),
            (None, None) => Effects::empty(),
        };
        self.known.insert(symbol, effects);
        effects
    }
}

fn of_operation(operation: &Op, name: &str) -> Effects {
    let is_output = ["printf", "assert", "trap"].iter().any(|word| name.contains(word));
    match operation {
        Op::Builtin(Builtin::ThreadIdx(_)) => Effects::THREAD_IDX,
        Op::Builtin(Builtin::BlockIdx(_)) => Effects::BLOCK_IDX,
        Op::Builtin(Builtin::BlockDim(_)) => Effects::BLOCK_DIM,
        Op::Builtin(Builtin::GridDim(_)) => Effects::GRID_DIM,
        Op::Builtin(Builtin::Lane) => Effects::WARP,
        Op::Barrier => Effects::BARRIER,
        Op::Load(_) => Effects::READS_ARGUMENTS,
        Op::Store(_) | Op::Copy => THROUGH_ARGUMENTS,
        Op::Atomic { .. } => Effects::ATOMIC | THROUGH_ARGUMENTS,
        Op::Call { effect, .. } => match effect {
            Effect::Pure => Effects::empty(),
            Effect::Unpredictable if is_output => Effects::OUTPUT,
            Effect::Unpredictable if name.contains("tex.") => Effects::PARTIAL,
            Effect::Unpredictable if name.contains("lane") || name.contains("activemask") => {
                Effects::WARP
            }
            Effect::Unpredictable => Effects::ORDERED,
            Effect::Warp if name.contains("bar") && !name.contains("warp") => Effects::all(),
            Effect::Warp => Effects::WARP,
            Effect::ReadsArguments => Effects::WARP | Effects::READS_ARGUMENTS,
            Effect::WritesArguments if name.contains("nvvm") => Effects::all(),
            Effect::WritesArguments => THROUGH_ARGUMENTS,
            Effect::Anything => Effects::all() - Effects::POSITION - Effects::BARRIER,
        },
        _ => Effects::empty(),
    }
}

/// What `access` through `pointer` means to a caller of `function`.
fn through<'c>(
    function: FunctionValue<'c>,
    pointer: Node<'c>,
    access: Effects,
    seen: &mut HashSet<Node<'c>>,
) -> Effects {
    if access.is_empty() || !seen.insert(pointer) || pointer.allocated_type().is_some() {
        return Effects::empty();
    }
    if let Some(position) = function.get_param_iter().position(|it| Node::of(it) == pointer) {
        // A struct that is passed by value, such as a `__half`, comes as a pointer to the function's own copy.
        let by_value = Attribute::get_named_enum_kind_id("byval");
        let is_copy = function.get_enum_attribute(AttributeLoc::Param(position as u32), by_value);
        return if is_copy.is_some() { Effects::empty() } else { access };
    }
    let operands = pointer.operands();
    let sources = match pointer.opcode() {
        Some(LLVMOpcode::LLVMGetElementPtr | LLVMOpcode::LLVMAddrSpaceCast) => &operands[..1],
        Some(LLVMOpcode::LLVMSelect) => &operands[1..],
        Some(LLVMOpcode::LLVMPHI) => &operands[..],
        _ => return elsewhere(pointer, access),
    };
    sources.iter().map(|&source| through(function, source, access, seen)).collect()
}

fn elsewhere(pointer: Node<'_>, access: Effects) -> Effects {
    let is_literal = ["__const.", ".str"].iter().any(|start| pointer.name().starts_with(start));
    match pointer.global_address_space() {
        Some(SHARED_SPACE) => Effects::SHARED,
        Some(CONSTANT_SPACE) => Effects::PARTIAL,
        Some(_) if is_literal => Effects::PARTIAL,
        _ if access.contains(Effects::WRITES_ARGUMENTS) => {
            Effects::READS_ELSEWHERE | Effects::WRITES_ELSEWHERE
        }
        _ => Effects::READS_ELSEWHERE,
    }
}

/// `sum` for `ns::Tree<float>::sum<2>(int)`.
fn plain_name(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = cpp_demangle::Symbol::new(symbol).ok();
    let Some(whole) = parsed.and_then(|it| it.demangle_with_options(&options).ok()) else {
        return symbol.to_owned();
    };
    let (mut depth, mut outside) = (0, String::new());
    for character in whole.chars() {
        if depth == 0 && outside.rsplit(':').next() == Some("operator") && character != ':' {
            return "operator".to_owned();
        }
        depth += i32::from(character == '<');
        if depth == 0 {
            outside.push(character);
        }
        depth -= i32::from(character == '>');
    }
    outside.rsplit(':').next().unwrap_or_default().to_owned()
}
