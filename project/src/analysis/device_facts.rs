//! Static facts for a file that clang refuses only for its host code.

use std::fs;
use std::path::Path;

use warpsmith_rewrite::{Files, KernelSource, launched_template_arguments, mentions};
use warpsmith_workload::{Element, Sources};

use crate::context::Context;
use crate::device_only::DeviceOnly;
use crate::static_facts::StaticFacts;

/// clang names one missing header at a time.
const MOST_TRIES: usize = 8;
const TEXTURE_REFERENCES: &str = include_str!("texture_references.cuh");

/// The facts, and the first error of `refusal`, which leaving out the host code avoided.
pub(super) fn without_host_code(
    context: &Context<'_>,
    file: &Path,
    instantiation: &str,
    refusal: &str,
) -> Option<(StaticFacts, String)> {
    let (sources, absent) = context.compiler.load_present(file).ok()?;
    if absent.iter().any(|header| is_own_header(&sources, header)) {
        return None;
    }
    let kernels = KernelSource::all(&sources.files);
    let names = kernels.iter().map(|kernel| kernel.name.clone()).collect();
    let mut device_only = DeviceOnly::for_clang_errors(refusal, absent)?.of(names);
    let mut launched = launched_instantiations(&sources, &kernels);
    for _ in 0..MOST_TRIES {
        let edited = edited_files(context, &device_only, &sources)?;
        let appended = format!("{instantiation}{launched}");
        let errors = match StaticFacts::extract(context, file, &appended, edited) {
            Ok(facts) => return Some((facts, device_only.cause().to_owned())),
            Err(errors) => errors,
        };
        tracing::debug!(errors, "the device code alone does not compile");
        match missing_header(&errors) {
            // nvcc may find a header of the system's that clang does not.
            Some(header) if device_only.do_without(header) => {}
            // A launch may leave some of its template's arguments to be deduced.
            _ if !launched.is_empty() => launched.clear(),
            _ => break,
        }
    }
    None
}

fn edited_files(
    context: &Context<'_>,
    device_only: &DeviceOnly,
    sources: &Sources,
) -> Option<Files> {
    let mut edited = device_only.applied(context, sources).files;
    if edited.values().any(|text| mentions(text, "texture")) {
        let preamble = context.compiler.compat_header();
        let text = [&fs::read(&preamble).ok()?, TEXTURE_REFERENCES.as_bytes()].concat();
        edited.insert(preamble, text);
    }
    Some(edited)
}

fn missing_header(errors: &str) -> Option<&str> {
    let (before, _) = errors.split_once("' file not found")?;
    before.rsplit('\'').next()
}

/// `-I` should have found a header in quotes, so it is not done without.
fn is_own_header(sources: &Sources, header: &str) -> bool {
    let quoted = format!("\"{header}\"");
    sources.files.values().any(|text| String::from_utf8_lossy(text).contains(&quoted))
}

/// Code that instantiates templates as the launches that are left out did.
fn launched_instantiations(sources: &Sources, kernels: &[KernelSource]) -> String {
    let is_plain =
        |argument: &String| argument.parse::<i64>().is_ok() || Element::of_type(argument).is_some();
    let mut lines = Vec::new();
    for kernel in kernels {
        let guessed = kernel.guessed_name();
        let Some((name, _)) = guessed.split_once('<') else { continue };
        for arguments in launched_template_arguments(&sources.files, kernel) {
            if arguments.iter().all(is_plain) {
                let (number, arguments) = (lines.len(), arguments.join(", "));
                lines.push(format!(
                    "\nvoid* warpsmith_launched_{number} = (void*){name}<{arguments}>;"
                ));
            }
        }
    }
    lines.concat()
}
