//! Refuses the launches that the driver would.

use crate::program::Program;
use crate::{Kernel, Launch, Options};

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u32 = 1024;
const MAX_STATIC_SHARED_BYTES: u32 = 48 << 10;
/// Hopper's, which is the largest.
const MAX_SHARED_BYTES: u32 = 227 << 10;
const MAX_LOCAL_BYTES: u32 = 512 << 10;
const MAX_PARAM_BYTES: usize = 32_764;

pub(super) fn check(
    program: &Program,
    kernel: &Kernel,
    launch: &Launch,
    options: &Options,
) -> Result<(), String> {
    let Launch { grid, block, .. } = *launch;
    for (what, size, limit) in [("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)] {
        if (0..3).any(|axis| size[axis] == 0 || size[axis] > limit[axis]) {
            return Err(format!(
                "the {what} is {size:?}, but must be between [1, 1, 1] and {limit:?}"
            ));
        }
    }
    let threads: u32 = block.iter().product();
    let max_threads = kernel.max_threads_per_block.unwrap_or(MAX_THREADS).min(MAX_THREADS);
    if threads > max_threads {
        return Err(format!(
            "the block {block:?} has {threads} threads, but the kernel allows {max_threads}"
        ));
    }
    if let Some(required) = program.required_block.filter(|&required| required != block) {
        return Err(format!("the block is {block:?}, but the kernel requires {required:?}"));
    }
    let static_bytes = program.shared.static_bytes;
    for (what, bytes, limit) in [
        ("static shared memory", static_bytes, MAX_STATIC_SHARED_BYTES),
        (
            "shared memory",
            static_bytes.saturating_add(launch.dynamic_shared_bytes),
            MAX_SHARED_BYTES,
        ),
        ("local memory for each thread", program.stack_bytes, MAX_LOCAL_BYTES),
    ] {
        if bytes > limit {
            return Err(format!(
                "the launch needs {bytes} bytes of {what}, but the limit is {limit}"
            ));
        }
    }
    if let Some(environment) = &options.environment {
        let (bytes, blocks) =
            (launch.dynamic_shared_bytes, grid.map(u64::from).iter().product::<u64>());
        if let Some(limit) = environment.max_dynamic_shared_bytes.filter(|&limit| bytes > limit) {
            return Err(format!(
                "the launch asks for {bytes} bytes of dynamic shared memory, but the kernel may have {limit}; `cudaFuncSetAttribute` raises that"
            ));
        }
        if let Some(limit) = environment.max_cooperative_blocks.filter(|&limit| blocks > limit) {
            return Err(format!(
                "the cooperative launch has {blocks} blocks, but the device holds {limit} at once"
            ));
        }
    }
    let given: Vec<_> = launch.args.iter().map(Vec::len).collect();
    let expected: Vec<_> = kernel.params.iter().map(|param| param.size).collect();
    if given != expected || given.len() != program.param_offsets.len() {
        return Err(format!(
            "the kernel takes arguments of {expected:?} bytes, but was given {given:?}"
        ));
    }
    if given
        .iter()
        .zip(&program.param_offsets)
        .any(|(size, offset)| offset + size > MAX_PARAM_BYTES)
    {
        return Err(format!("the arguments take more than {MAX_PARAM_BYTES} bytes"));
    }
    match options.blocks.iter().flatten().find(|index| (0..3).any(|axis| index[axis] >= grid[axis]))
    {
        Some(index) => Err(format!("block {index:?} is outside the grid {grid:?}")),
        None => Ok(()),
    }
}
