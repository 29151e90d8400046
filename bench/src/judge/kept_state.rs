//! Finds a candidate that keeps results from one launch to the next, in variables of its own.

use std::sync::Arc;

use warpsmith_emulator::Options;
use warpsmith_workload::{Buffer, stable_name};

use crate::Reason;
use crate::case::{Build, Inputs};
use crate::oracle::{Case, Original};
use crate::plan::LaunchPlan;

/// Above the program's memory, and every buffer that a case moves.
const FIRST_ADDRESS: u64 = 0x7e00_0000_0000;
const SPACING: u64 = 1 << 32;

/// Runs the cases one after another, each with the variables as the one before left them.
pub(crate) fn check(
    original: &Original<'_>,
    build: &Build,
    pairs: &[(&Case, LaunchPlan)],
) -> Result<(), Reason> {
    let limit = original.limit.saturating_mul(8);
    let mut kept: Vec<Buffer> = Vec::new();
    for (case, plan) in pairs.iter().filter(|(case, _)| case.reference.is_whole) {
        let kernels: Result<Vec<_>, _> =
            plan.calls().map(|call| build.kernel(&call.symbol)).collect();
        let named: Vec<&String> =
            kernels?.into_iter().flat_map(|kernel| &kernel.variables).collect();
        for variable in build.module.variables().iter().filter(|it| !it.is_constant) {
            let name = Some(stable_name(&variable.symbol));
            let is_new = case.inputs.buffers.iter().chain(&kept).all(|it| it.variable != name);
            if is_new && named.contains(&&variable.symbol) {
                let mut bytes = variable.initializer.clone();
                bytes.resize(variable.size, 0);
                let address = FIRST_ADDRESS + SPACING * kept.len() as u64;
                kept.push(Buffer { address, bytes: Arc::new(bytes), variable: name });
            }
        }
        if kept.is_empty() {
            continue;
        }
        let names = kept.iter().filter_map(|buffer| buffer.variable.clone());
        let inputs = Inputs {
            buffers: [&case.inputs.buffers[..], &kept].concat(),
            names: case.inputs.names.iter().cloned().chain(names).collect(),
            window: None,
        };
        let options = Options { instruction_limit: Some(limit), ..Options::default() };
        let mut run = build.run(plan, &inputs, &options)?;
        case.reference.excuse_dropped_stores(&mut run);
        let mut outputs = run.outputs;
        let left = outputs.split_off(case.inputs.buffers.len());
        let has_changed = !kept.iter().all(|buffer| is_as_compiled(build, buffer));
        if has_changed && let Some(mismatch) = case.compare(original, &outputs) {
            let label =
                format!("{}, with its own variables as an earlier launch left them", case.label);
            return Err(mismatch.reason.in_case(&label));
        }
        kept.iter_mut().zip(left).for_each(|(buffer, bytes)| buffer.bytes = bytes);
    }
    Ok(())
}

pub(crate) fn is_as_compiled(build: &Build, buffer: &Buffer) -> bool {
    let symbol = build.symbol_of(buffer);
    let variable = build.module.variables().iter().find(|it| Some(&it.symbol) == symbol.as_ref());
    variable.is_some_and(|variable| {
        let compiled = variable.initializer.iter().chain(std::iter::repeat(&0));
        buffer.bytes.iter().zip(compiled).all(|(a, b)| a == b)
    })
}
