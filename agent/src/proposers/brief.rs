//! Puts a kernel, its launches and its counters into words.

use warpsmith_bench::{Estimate, Speedup};
use warpsmith_extractor::ArgValue;
use warpsmith_project::{Original, Selection, first_launch};
use warpsmith_prompts::{Request, Version};
use warpsmith_remarks::{Remarks, Store};
use warpsmith_rewrite::{Move, definitions_used_by};
use warpsmith_workload::{Element, KernelName, Recording};

const MAX_DEFINITION_BYTES: usize = 12_000;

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
        launches: launches(selection, recordings),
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
fn launches(selection: &Selection, recordings: &[Recording]) -> Vec<String> {
    let describe = |symbol: &String| {
        let (launch, name) = (first_launch(symbol, recordings)?, KernelName::of(symbol));
        let count =
            recordings.first()?.launches.iter().filter(|record| *record.symbol == **symbol).count();
        let argument = |(position, (parameter, value)): (
            usize,
            (&warpsmith_rewrite::Parameter, &ArgValue),
        )| {
            let element = Element::of_type(
                name.parameter_types.get(position).unwrap_or(&parameter.type_text),
            );
            match (value, element) {
                (ArgValue::Pointer { offset_bytes: 0, buffer_bytes, .. }, _) => {
                    format!("{} = a buffer of {buffer_bytes} bytes", parameter.name)
                }
                (ArgValue::Pointer { offset_bytes, buffer_bytes, .. }, _) => format!(
                    "{} = byte {offset_bytes} of a buffer of {buffer_bytes}",
                    parameter.name
                ),
                (ArgValue::Bytes(bytes), Some((Element::F32, 1))) => {
                    format!("{} = {}", parameter.name, Element::F32.read(bytes) as f32)
                }
                (ArgValue::Bytes(bytes), Some((element, 1))) => {
                    format!("{} = {}", parameter.name, element.read(bytes))
                }
                (ArgValue::Bytes(_), _) => parameter.name.clone(),
            }
        };
        let args: Vec<String> = selection
            .source
            .parameters
            .iter()
            .zip(&launch.args)
            .enumerate()
            .map(argument)
            .collect();
        let times = if count > 1 { format!("{count} times, first ") } else { String::new() };
        Some(format!(
            "`{}` is launched {times}with grid {:?}, block {:?}, {}.",
            name.qualified,
            launch.grid,
            launch.block,
            args.join(", ")
        ))
    };
    selection.symbols.iter().filter_map(describe).collect()
}

pub(super) fn performance(speedup: Option<&Speedup>, estimate: Option<&Estimate>) -> String {
    let speedup = speedup.map(|speedup| format!("Speedup {speedup}."));
    speedup.into_iter().chain(estimate.map(Estimate::to_string)).collect::<Vec<_>>().join(" ")
}
