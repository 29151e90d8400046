//! Each kernel's lines, before and after, with their notes, accesses and PTX.

use serde_json::{Value, json};
use warpsmith_bench::{Bottleneck, Estimate};
use warpsmith_session::{AnnotatedKernel, Evidence, KernelEvidence, Note, WarpAccess};

use crate::figures::access_picture;
use crate::listing::{Line, Span, Target, numbered, unlinked};

/// For each version, its kernels.
pub(super) fn versions(position: usize, kernel: &KernelEvidence) -> Vec<Vec<Value>> {
    let mut versions = Vec::new();
    for (side, version) in kernel.versions.iter().enumerate() {
        // Beside "little is left to gain", a hint would mislead.
        let limit = version.estimate.as_ref().and_then(Estimate::limited_by);
        let has_hints = !matches!(limit, Some(Bottleneck::Dram | Bottleneck::Launch));
        let shown = |(at, own)| listing(own, &target([position, side, at], own), has_hints);
        versions.push(version.kernels.iter().enumerate().map(shown).collect());
    }
    versions
}

/// Of all the kernels that the winner replaces, numbered as in their files.
pub(super) fn original_lines(kernel: &KernelEvidence) -> Vec<Line<'_>> {
    kernel.originals().iter().flat_map(|it| numbered(&it.code, it.first_line)).collect()
}

/// An assumption about the lines of one version leads to them. With several kernels in the patch,
/// the lines have moved since it was found.
pub(super) fn link_assumption(evidence: &Evidence, text: &str) -> Vec<Span> {
    let linked = || {
        let side = ["the original's code", "the candidate's code"]
            .iter()
            .position(|it| text.starts_with(it))?;
        let [kernel] = &evidence.kernels[..] else { return None };
        let [only] = &kernel.versions.get(side)?.kernels[..] else { return None };
        Some(target([0, side, 0], only).link(text))
    };
    linked().unwrap_or_else(|| unlinked(text))
}

fn target([position, side, at]: [usize; 3], kernel: &AnnotatedKernel) -> Target {
    Target::new(format!("source-{position}-{side}-{at}"), &kernel.code, kernel.first_line)
}

/// Source and Memory show the same accesses.
fn listing(kernel: &AnnotatedKernel, target: &Target, has_hints: bool) -> Value {
    let access = |(index, access): (usize, &WarpAccess)| {
        json!({
            "id": format!("{}-access-{index}", target.id),
            "row": target.row(access.line),
            "line": access.line,
            "kind": access.kind,
            "array": access.array,
            "bytes": access.bytes,
            "cost": describe_cost(access),
            "is_wasteful": access.is_wasteful(),
            "picture": access_picture(access),
        })
    };
    let note = |note: &Note| json!({"label": note.label, "spans": target.link(&note.text)});
    let lines = numbered(&kernel.code, kernel.first_line);
    let rows = lines.iter().zip(&kernel.lines).map(|(line, annotated)| {
        let notes = annotated.notes.iter().filter(|it| has_hints || it.label != "hint");
        json!({
            "id": target.row(line.number),
            "line": line,
            "notes": Vec::from_iter(notes.map(note)),
            "ptx": annotated.ptx,
        })
    });
    json!({
        "name": kernel.name,
        "file": kernel.file,
        "rows": Vec::from_iter(rows),
        "accesses": Vec::from_iter(kernel.warp.iter().enumerate().map(access)),
    })
}

fn describe_cost(access: &WarpAccess) -> String {
    let WarpAccess { cost, ideal_cost, bytes, .. } = *access;
    let cost = match (access.space == "shared", access.is_wasteful()) {
        (true, true) => format!("bank conflicts: {cost} wavefronts where {ideal_cost} would do"),
        (true, false) => "no bank conflict".to_owned(),
        (false, true) => format!("{cost} sectors where {ideal_cost} would do"),
        (false, false) => format!("{cost} {}", if cost == 1 { "sector" } else { "sectors" }),
    };
    format!("{}, {bytes} bytes a lane, {cost}", access.space)
}
