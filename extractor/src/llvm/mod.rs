//! All that touches LLVM: reads a module, inlines it, promotes it to SSA and lowers its kernels.

mod calls;
mod debug;
mod inlining;
mod lower;
mod node;
mod summaries;

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::llvm_sys::LLVMOpcode;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    CodeModel, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};
use inkwell::values::{BasicValue, CallSiteValue, FunctionValue, InstructionValue};

use crate::Error;
use crate::effects::Callees;
use crate::ir::Kernel;
use inlining::inline_into_kernels;
use node::Node;

const PTX_KERNEL_CONVENTION: u32 = 71;
const LARGEST_STRUCT_BYTES: u32 = 256;

/// `ir` is bitcode or text. Loops and variables in `toolkit`'s headers are not the user's.
pub(crate) fn kernels(ir: &[u8], toolkit: Option<&Path>) -> Result<Vec<Kernel>, Error> {
    let context = Context::create();
    let module = parse(&context, ir)?;
    let machine = machine()?;
    inline_into_kernels(&module, &machine, |_| true)?;
    for kernel in module.get_functions().filter(is_kernel) {
        keep_struct_copies_whole(&context, kernel);
    }
    run(&module, &machine, "sroa<preserve-cfg>")?;
    let layout = machine.get_target_data();
    let kernels = module.get_functions().filter(is_kernel);
    Ok(kernels.map(|kernel| lower::kernel(&module, kernel, &layout, toolkit)).collect())
}

/// What the kernel `symbol` calls, or with no such kernel what any does.
pub(crate) fn callees(ir: &[u8], symbol: &str) -> Result<Callees, Error> {
    let context = Context::create();
    let module = parse(&context, ir)?;
    module.strip_debug_info();
    for function in module.get_functions() {
        let optnone = Attribute::get_named_enum_kind_id("optnone");
        function.remove_enum_attribute(AttributeLoc::Function, optnone);
    }
    run(&module, &machine()?, "function(sroa<preserve-cfg>)")?;
    let named = module.get_function(symbol);
    let kernels = module.get_functions().filter(is_kernel);
    Ok(summaries::callees(&module, kernels.filter(|&it| named.is_none_or(|own| own == it))))
}

/// A module that holds just one kernel, without debug information.
pub(crate) fn kernel_text(ir: &[u8], symbol: &str) -> Result<String, Error> {
    let context = Context::create();
    let module = parse(&context, ir)?;
    let machine = machine()?;
    module.strip_debug_info();
    inline_into_kernels(&module, &machine, |kernel| Node::of(kernel).name() == symbol)?;
    run(&module, &machine, "function(sroa<preserve-cfg>),globaldce,strip-dead-prototypes")?;
    Ok(module.print_to_string().to_string_lossy().into_owned())
}

fn parse<'c>(context: &'c Context, ir: &[u8]) -> Result<Module<'c>, Error> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(ir, "input");
    let module = context.create_module_from_ir(buffer).map_err(bad_ir)?;
    module.verify().map_err(bad_ir)?;
    Ok(module)
}

fn machine() -> Result<TargetMachine, Error> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| Target::initialize_nvptx(&InitializationConfig::default()));
    let triple = TargetTriple::create("nvptx64-nvidia-cuda");
    let (level, relocation) = (OptimizationLevel::None, RelocMode::Default);
    (Target::from_triple(&triple).map_err(bad_ir)?)
        .create_target_machine(&triple, "sm_75", "", level, relocation, CodeModel::Default)
        .ok_or_else(|| Error::BadIr("this LLVM has no NVPTX target".to_owned()))
}

fn run(module: &Module, machine: &TargetMachine, passes: &str) -> Result<(), Error> {
    module.run_passes(passes, machine, PassBuilderOptions::create()).map_err(bad_ir)
}

fn bad_ir(message: inkwell::support::LLVMString) -> Error {
    Error::BadIr(message.to_string_lossy().lines().take(4).collect::<Vec<_>>().join("\n"))
}

fn is_kernel(function: &FunctionValue) -> bool {
    function.get_call_conventions() == PTX_KERNEL_CONVENTION && function.count_basic_blocks() > 0
}

/// SROA would cut `float4 v = p[i]` into a load for each field. A volatile load stays in one piece.
fn keep_struct_copies_whole(context: &Context, kernel: FunctionValue) {
    let instructions = kernel.get_basic_block_iter().flat_map(|block| block.get_instructions());
    for instruction in instructions.collect::<Vec<_>>() {
        if replace_copy(context, kernel, instruction).is_some() {
            instruction.erase_from_basic_block();
        }
    }
}

fn replace_copy(context: &Context, kernel: FunctionValue, copy: InstructionValue) -> Option<()> {
    let call = CallSiteValue::try_from(copy).ok()?;
    let &[to, from, length, _, callee] = Node::of(copy).operands().as_slice() else { return None };
    callee.function_name().filter(|name| name.starts_with("llvm.memcpy."))?;
    let bytes = u32::try_from(length.integer()?).ok().filter(|&it| it <= LARGEST_STRUCT_BYTES)?;
    let whole = context.custom_width_int_type(NonZeroU32::new(bytes * 8)?).ok()?;
    if is_private(kernel, to) && is_private(kernel, from) {
        return None;
    }
    let pointer = |index| Some(copy.get_operand(index)?.value()?.into_pointer_value());
    let builder = context.create_builder();
    builder.position_before(&copy);
    let value = builder.build_load(whole, pointer(1)?, "").ok()?;
    let store = builder.build_store(pointer(0)?, value).ok()?;
    // Through `(float4*)&tile[i]` clang keeps the array's alignment, where nvcc takes the type's.
    let align = Attribute::get_named_enum_kind_id("align");
    let sides =
        (0..2).filter_map(|index| call.get_enum_attribute(AttributeLoc::Param(index), align));
    let align = sides.map(|align| align.get_enum_value() as u32).max().unwrap_or(1);
    for (access, address) in [(store, to), (value.as_instruction_value()?, from)] {
        access.set_alignment(align).ok()?;
        access.set_volatile(!is_private(kernel, address)).ok()?;
    }
    Some(())
}

/// Whether an address is a fixed place in a local variable, or in a struct passed by value.
fn is_private(kernel: FunctionValue, mut address: Node) -> bool {
    while address.opcode() == Some(LLVMOpcode::LLVMGetElementPtr) {
        let operands = address.operands();
        if operands[1..].iter().any(|index| index.integer().is_none()) {
            return false;
        }
        address = operands[0];
    }
    let by_value = Attribute::get_named_enum_kind_id("byval");
    address.allocated_type().is_some()
        || (0..).zip(kernel.get_param_iter()).any(|(index, param)| {
            Node::of(param).0 == address.0
                && kernel.get_enum_attribute(AttributeLoc::Param(index), by_value).is_some()
        })
}
