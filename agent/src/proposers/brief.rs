//! Puts a kernel, its launches and its counters into words.

use std::collections::BTreeMap;

use warpsmith_bench::{Estimate, Speedup, StructLayout};
use warpsmith_extractor::ArgValue;
use warpsmith_project::{Original, Selection, first_launch};
use warpsmith_prompts::{Request, ShownLaunch, ShownValue, Version};
use warpsmith_remarks::{Remarks, Store};
use warpsmith_rewrite::{
    ActiveCode, Files, KernelSource, Move, definitions_used_by, struct_fields,
};
use warpsmith_workload::{Element, KernelName, LaunchRecord, Recording};

pub(super) const MAX_DEFINITION_BYTES: usize = 12_000;

/// What every request about a kernel starts with.
pub(super) fn opening(
    original: Original<'_>,
    selection: &Selection,
    active: &ActiveCode,
    only: &[Move],
) -> Request {
    let (Original { context, recordings, .. }, source) = (original, &selection.source);
    let gpu = &context.target.model;
    Request {
        kernel_name: source.name.clone(),
        gpu: format!("NVIDIA {} (sm_{}, {} SMs)", gpu.id.to_uppercase(), gpu.arch, gpu.sms),
        definitions: definitions_used_by(&active.files, source, MAX_DEFINITION_BYTES),
        original: Version {
            code: source.text.clone(),
            performance: performance(None, selection.estimate.as_ref()),
        },
        first_line: source.first_line,
        launches: launches(source, &selection.symbols, recordings, &active.files),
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

/// How each instantiation is first launched, and how its later launches differ.
pub(super) fn launches(
    source: &KernelSource,
    symbols: &[String],
    recordings: &[Recording],
    files: &Files,
) -> Vec<String> {
    let describe = |symbol: &String| {
        let (launch, name) = (first_launch(symbol, recordings)?, KernelName::of(symbol));
        let is_own = |record: &&LaunchRecord| *record.symbol == **symbol;
        let records: Vec<&LaunchRecord> =
            recordings.first()?.launches.iter().filter(is_own).collect();
        let parameters: Vec<(&str, &str)> = (source.parameters.iter().enumerate())
            .map(|(at, it)| (&*it.name, &**name.parameter_types.get(at).unwrap_or(&it.type_text)))
            .collect();
        let arg = |(&(name, kind), value): (&(&str, &str), _)| {
            (name.to_owned(), shown_value(value, kind))
        };
        let args = parameters.iter().zip(&launch.args).map(arg).collect();
        let shown = ShownLaunch { grid: launch.grid, block: launch.block, args };
        let mut lines = vec![shown.sentence(&name.qualified, records.len())];
        let shared_bytes = records.first().map_or(0, |first| first.launch.dynamic_shared_bytes);
        lines.extend(
            (shared_bytes > 0)
                .then(|| format!("It gets {shared_bytes} bytes of dynamic shared memory.")),
        );
        lines.extend(
            parameters.iter().zip(&launch.args).filter_map(|(it, value)| fields(files, *it, value)),
        );
        lines.extend(overlaps(&parameters, &launch.args));
        lines.extend(spread(&parameters, &records));
        Some(lines)
    };
    symbols.iter().filter_map(describe).flatten().collect()
}

/// The numbers in a struct that is passed by value.
fn fields(files: &Files, (name, type_text): (&str, &str), value: &ArgValue) -> Option<String> {
    let ArgValue::Bytes(bytes) = value else { return None };
    let declared = struct_fields(files, type_text.rsplit("::").next()?)?;
    let numbers = StructLayout::of(declared).numbers_in(bytes);
    (!numbers.is_empty()).then(|| format!("In `{name}`, {}.", numbers.join(", ")))
}

/// A sentence for each buffer that several pointers share.
fn overlaps(parameters: &[(&str, &str)], args: &[ArgValue]) -> Vec<String> {
    let mut names_by_buffer: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for ((name, _), arg) in parameters.iter().zip(args) {
        if let ArgValue::Pointer { buffer, .. } = arg {
            names_by_buffer.entry(*buffer).or_default().push(format!("`{name}`"));
        }
    }
    let shared = names_by_buffer.into_values().filter(|names| names.len() > 1);
    shared.map(|names| format!("{} point into one buffer.", names.join(" and "))).collect()
}

/// The least and the most of each size that is not the same in all `records`.
fn spread(parameters: &[(&str, &str)], records: &[&LaunchRecord]) -> Option<String> {
    let mut ranges = Vec::new();
    let mut add = |name: &str, value: &dyn Fn(&LaunchRecord) -> f64| {
        let values = || records.iter().map(|record| value(record));
        let (least, most) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        ranges.extend((least < most).then(|| format!("{name} from {least} to {most}")));
    };
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        add(&format!("grid.{name}"), &|record| record.launch.grid[axis].into());
        add(&format!("block.{name}"), &|record| record.launch.block[axis].into());
    }
    add("dynamic shared bytes", &|record| record.launch.dynamic_shared_bytes.into());
    for (position, (name, type_text)) in parameters.iter().enumerate() {
        if let Some((element, 1)) = Element::of_type(type_text).filter(|_| !type_text.contains('*'))
        {
            add(name, &|record| {
                record.launch.args.get(position).map_or(0.0, |it| element.read(it))
            });
        }
    }
    (!ranges.is_empty()).then(|| format!("Over those launches: {}.", ranges.join(", ")))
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
