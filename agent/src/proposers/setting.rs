//! Puts into words what holds for a kernel whatever is proposed: the card, the build, and the check.

use warpsmith_project::{CompiledCandidate, Original, Selection};
use warpsmith_rewrite::{ActiveCode, mentions};

use crate::judge::Judge;

/// `shown` is the code that the prompt has.
pub(super) fn card_and_build(
    Original { context, .. }: Original<'_>,
    selection: &Selection,
    active: &ActiveCode,
    shown: &str,
) -> Vec<String> {
    let (gpu, flags) = (&context.target.model, &context.compiler.flags);
    let mut lines = vec![format!(
        "An SM holds {} threads, {} blocks, 65536 registers and {} KiB of shared memory, and has {} FP32 and {} FP64 lanes. L2 has {} MiB, and DRAM gives {} GB/s.",
        gpu.threads_per_sm,
        gpu.blocks_per_sm,
        gpu.shared_kib_per_sm,
        gpu.fp32_lanes,
        gpu.fp64_lanes,
        gpu.l2_mib,
        gpu.dram_gb_per_s
    )];
    // Other macros of the command line may hold anything, and are no business of this kernel's.
    let is_used =
        |define: &&String| mentions(shown.as_bytes(), define.split('=').next().unwrap_or(define));
    let defines = flags.defines.iter().filter(is_used).map(|define| format!("-D{define}"));
    let given: Vec<String> = flags.meaningful().cloned().chain(defines).collect();
    lines.push(match &given[..] {
        [] => "It is compiled by nvcc with its default flags, as C++17.".to_owned(),
        _ => format!("It is compiled by nvcc with `{}`.", given.join(" ")),
    });
    if flags.has_fast_math() {
        lines.push("That is fast math, so intrinsics such as `__expf` are allowed.".to_owned());
    }
    let inactive = active.inactive_lines(&selection.source);
    if !inactive.is_empty() {
        let ranges =
            Vec::from_iter(inactive.iter().map(|it| format!("{} to {}", it.start(), it.end())));
        lines.push(format!(
            "This build leaves out lines {} of the file, under an `#if`. Keep them working if you can.",
            ranges.join(" and ")
        ));
    }
    lines
}

pub(super) fn checks(judge: &Judge<'_>) -> Vec<String> {
    let (original @ Original { context, project, .. }, selection) =
        (judge.original, judge.selection);
    let (source, rules) = (&selection.source, &context.rules);
    let names = |are_pointers: bool| {
        let own = source.parameters.iter().filter(|it| it.type_text.contains('*') == are_pointers);
        let own = own.filter(|it| !it.name.is_empty() && !rules.ignored.contains(&it.name));
        Vec::from_iter(own.map(|it| format!("`{}`", it.name))).join(", ")
    };
    let floats = match rules.tolerance {
        Some(tolerance) => format!("within {tolerance}"),
        None => "about as close to the exact result as the original's are".to_owned(),
    };
    let mut lines = vec![format!(
        "All memory that the kernel reaches is compared afterwards{}, even values that nothing reads. Integers must be equal, and floats {floats}.",
        Some(names(true))
            .filter(|it| !it.is_empty())
            .map(|it| format!(" ({it})"))
            .unwrap_or_default()
    )];
    lines.push(match names(false) {
        none if none.is_empty() => "The buffers get fresh values, of either sign, and some near overflow.".to_owned(),
        scalars => format!(
            "Other values are tried for {scalars}, any size down to 1, wherever the original runs without a fault. The buffers get fresh values, of either sign, and some near overflow."
        ),
    });
    lines.push("The file's size constants may get other values, so use them by name.".to_owned());
    let is_float = |text: &str| ["float", "double"].iter().any(|it| text.contains(it));
    if source.parameters.iter().all(|it| it.type_text.contains('*') || is_float(&it.type_text)) {
        lines.push("No argument gives a size. Unless a constant or the grid does, another grid, another block or wider accesses cannot be judged.".to_owned());
    }
    if !source.template_header.is_empty() {
        lines.push(
            "Every instantiation that the file launches is checked, also those not listed here."
                .to_owned(),
        );
    }
    let assumed = project.stated_assumptions().chain(rules.assumptions());
    let assumed = assumed.chain(judge.lockstep_assumption());
    lines.extend(assumed.map(|assumption| format!("It is assumed that {assumption}.")));
    lines.extend(
        CompiledCandidate::obstacle_to_launch(original, selection)
            .map(|why| format!("The grid and block cannot change: {why}.")),
    );
    lines
}
