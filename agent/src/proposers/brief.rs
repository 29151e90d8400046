//! Puts a kernel, its launches and its counters into words.

use warpsmith_bench::{Estimate, Speedup};
use warpsmith_extractor::ArgValue;
use warpsmith_project::{Original, Selection, first_launch};
use warpsmith_prompts::{Request, ShownLaunch, ShownValue, Version};
use warpsmith_remarks::{Remarks, Store};
use warpsmith_rewrite::{KernelSource, Move, definitions_used_by};
use warpsmith_workload::{Element, KernelName, Recording};

pub(super) const MAX_DEFINITION_BYTES: usize = 12_000;

/// What every request about a kernel starts with.
pub(super) fn opening(original: Original<'_>, selection: &Selection, only: &[Move]) -> Request {
    let (Original { context, project, recordings }, source) = (original, &selection.source);
    let gpu = &context.target.model;
    Request {
        kernel_name: source.name.clone(),
        gpu: format!("NVIDIA {} (sm_{}, {} SMs)", gpu.id.to_uppercase(), gpu.arch, gpu.sms),
        definitions: definitions_used_by(
            &project.build.sources.files,
            source,
            MAX_DEFINITION_BYTES,
        ),
        original: Version {
            code: source.text.clone(),
            performance: performance(None, selection.estimate.as_ref()),
        },
        first_line: source.first_line,
        launches: launches(source, &selection.symbols, recordings),
        allowed_moves: only.iter().map(Move::to_string).collect(),
        tolerance: context.rules.tolerance,
        ..Request::default()
    }
}

/// What `warpsmith cc` and `warpsmith import` stored about the kernel.
pub(super) fn remarks(
    original: Original<'_>,
    Selection { source, symbols, .. }: &Selection,
) -> Vec<String> {
    let store = Store::open(&source.file.with_file_name("")).ok().filter(Store::exists);
    let note =
        |error: &_| original.context.progress.note(&format!("going on without remarks: {error}"));
    let remarks = store.and_then(|store| Remarks::load(store).inspect_err(note).ok());
    let lines = source.first_line..=source.last_line;
    remarks
        .map(|it| it.about_kernel(&source.name, symbols, &source.file, lines))
        .unwrap_or_default()
}

/// How each instantiation is first launched.
pub(super) fn launches(
    source: &KernelSource,
    symbols: &[String],
    recordings: &[Recording],
) -> Vec<String> {
    let describe = |symbol: &String| {
        let (launch, name) = (first_launch(symbol, recordings)?, KernelName::of(symbol));
        let count =
            recordings.first()?.launches.iter().filter(|record| *record.symbol == **symbol).count();
        let mut args = Vec::new();
        for (position, (parameter, value)) in source.parameters.iter().zip(&launch.args).enumerate()
        {
            let type_text = name.parameter_types.get(position).unwrap_or(&parameter.type_text);
            args.push((parameter.name.clone(), shown_value(value, type_text)));
        }
        let shown = ShownLaunch { grid: launch.grid, block: launch.block, args };
        Some(shown.sentence(&name.qualified, count))
    };
    symbols.iter().filter_map(describe).collect()
}

fn shown_value(value: &ArgValue, type_text: &str) -> ShownValue {
    match (value, Element::of_type(type_text)) {
        (&ArgValue::Pointer { offset_bytes, buffer_bytes, .. }, _) => {
            ShownValue::Pointer { offset_bytes, buffer_bytes }
        }
        (ArgValue::Bytes(bytes), Some((Element::F32, 1))) => {
            ShownValue::Float(Element::F32.read(bytes) as f32)
        }
        (ArgValue::Bytes(bytes), Some((element, 1))) => ShownValue::Number(element.read(bytes)),
        (ArgValue::Bytes(_), _) => ShownValue::Opaque,
    }
}

pub(super) fn performance(speedup: Option<&Speedup>, estimate: Option<&Estimate>) -> String {
    let speedup = speedup.map(|speedup| format!("Speedup {speedup}."));
    speedup.into_iter().chain(estimate.map(Estimate::to_string)).collect::<Vec<_>>().join(" ")
}
