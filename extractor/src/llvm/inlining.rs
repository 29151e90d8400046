//! Copies helpers into the kernels that call them.

use std::collections::HashMap;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::{Linkage, Module};
use inkwell::targets::TargetMachine;
use inkwell::values::{CallSiteValue, FunctionValue};

use super::{is_kernel, run};
use crate::Error;

/// In unoptimized instructions, with all that it calls. Layers of helpers multiply each other's
/// copies, as in a cipher's rounds, until inlining takes minutes.
const LARGEST_HELPER: u64 = 100_000;

/// Drops every function but the kernels that `wanted` picks, and what they cannot inline.
pub(super) fn inline_into_kernels<'c>(
    module: &Module<'c>,
    machine: &TargetMachine,
    wanted: impl Fn(FunctionValue<'c>) -> bool,
) -> Result<(), Error> {
    let kind = Attribute::get_named_enum_kind_id;
    let always_inline = module.get_context().create_enum_attribute(kind("alwaysinline"), 0);
    let mut sizes = HashMap::new();
    for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
        function.remove_enum_attribute(AttributeLoc::Function, kind("optnone"));
        if is_kernel(&function) && wanted(function) {
            function.set_linkage(Linkage::External);
        } else if inlined_size(function, &mut sizes) > LARGEST_HELPER {
            // This makes it a declaration, which is taken to do anything.
            function.set_linkage(Linkage::AvailableExternally);
        } else {
            function.remove_enum_attribute(AttributeLoc::Function, kind("noinline"));
            function.add_attribute(AttributeLoc::Function, always_inline);
            function.set_linkage(Linkage::Internal);
        }
    }
    run(module, machine, "elim-avail-extern,globaldce,always-inline,globaldce,function(mem2reg)")
}

fn inlined_size<'c>(
    function: FunctionValue<'c>,
    known: &mut HashMap<FunctionValue<'c>, u64>,
) -> u64 {
    if let Some(&size) = known.get(&function) {
        return size;
    }
    // A recursive call is not inlined.
    known.insert(function, 0);
    let mut size: u64 = 0;
    for instruction in function.get_basic_block_iter().flat_map(|block| block.get_instructions()) {
        let call = CallSiteValue::try_from(instruction).ok();
        let callee = call.and_then(CallSiteValue::get_called_fn_value);
        size = size.saturating_add(callee.map_or(1, |it| inlined_size(it, known).max(1)));
    }
    known.insert(function, size);
    size
}
