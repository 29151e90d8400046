//! Compiles a candidate's kernel without the rest of its program, which is enough to rank it.

use std::sync::PoisonError;

use warpsmith_bench::Build;
use warpsmith_workload::{self as workload, KernelName, Sources};

use super::symbols::counterpart;
use crate::kernels_alone::{kernels_alone, trim_line_ends};
use crate::original::Original;
use crate::selection::Selection;

/// `kernels` are the qualified names of those that must be in the PTX.
pub(super) fn ptx_for_ranking(
    original: Original<'_>,
    selection: &Selection,
    sources: &Sources,
    kernels: &[String],
) -> Result<String, workload::Error> {
    let compiler = &original.context.compiler;
    let unit = compiler.unit_reading(sources, &selection.source.file);
    let alone = alone(original, selection, sources);
    if nvrtc_agrees(original, selection)
        && let Some(ptx) = compiler.nvrtc_ptx(&alone, &unit, kernels)
    {
        return Ok(ptx);
    }
    compiler.proposed_ptx(&alone.with_appended_to(&unit, &keeping(kernels)))
}

/// Host code that makes nvcc compile these kernels.
pub(super) fn keeping(kernels: &[String]) -> String {
    let keep = |(number, name)| format!(" void* warpsmith_keep_{number} = (void*){name};");
    kernels.iter().enumerate().map(keep).collect()
}

fn alone(original: Original<'_>, selection: &Selection, sources: &Sources) -> Sources {
    let Sources { main, files } = original.project.compilable(original.context, sources);
    let mut files = kernels_alone(&files, std::slice::from_ref(&selection.source.name));
    trim_line_ends(&mut files);
    Sources { main, files }
}

/// Whether NVRTC makes the very instructions of the original kernel that nvcc does.
fn nvrtc_agrees(original: Original<'_>, selection: &Selection) -> bool {
    let (compiler, build) = (&original.context.compiler, &original.project.build);
    let compare = || {
        let unit = compiler.unit_reading(&build.sources, &selection.source.file);
        let names = Vec::from_iter(selection.symbols.iter().map(|it| KernelName::of(it).qualified));
        let alone = alone(original, selection, &build.sources);
        let ptx = compiler.nvrtc_ptx(&alone, &unit, &names)?;
        let other = Build::new(alone, ptx).ok()?;
        let is_same = |symbol: &String| {
            let twin = other.module.kernel(&counterpart(&other, symbol, 0).ok()?)?;
            Some(twin.fingerprint == build.module.kernel(symbol)?.fingerprint)
        };
        Some(selection.symbols.iter().all(|symbol| is_same(symbol) == Some(true)))
    };
    let mut known = original.project.nvrtc_agrees.lock().unwrap_or_else(PoisonError::into_inner);
    *known.entry(selection.symbols.clone()).or_insert_with(|| {
        let agrees = compare();
        tracing::debug!(?agrees, "compared NVRTC with nvcc");
        agrees == Some(true)
    })
}
