//! Answers a prompt with a built-in rewrite of its kernel, knowing no more than a model would.

use std::collections::HashMap;
use std::fs;

use warpsmith_extractor::{ArgValue, LaunchValues};
use warpsmith_project::StaticFacts;
use warpsmith_prompts::{Shown, ShownLaunch, ShownValue};
use warpsmith_workload::{Compiler, Element, KernelName};

pub(super) struct Rewriter {
    compiler: Compiler,
    /// The replies for each kernel, the next one first.
    known: HashMap<Shown, Vec<String>>,
}

impl Rewriter {
    pub(super) fn new(compiler: Compiler) -> Self {
        Self { compiler, known: HashMap::new() }
    }

    /// Each request for a kernel gets its next rewrite.
    pub(super) fn reply(&mut self, prompt: &str) -> String {
        let Some(shown) = Shown::read(prompt) else {
            return "The prompt shows no kernel with a launch.".into();
        };
        let replies = self.known.entry(shown).or_insert_with_key(|shown| {
            rewrites(&self.compiler, shown).unwrap_or_else(|why| vec![why])
        });
        let reply = replies[0].clone();
        replies.rotate_left(1);
        reply
    }
}

/// At least one reply.
fn rewrites(compiler: &Compiler, shown: &Shown) -> Result<Vec<String>, String> {
    let file = tempfile::NamedTempFile::with_suffix(".cu").map_err(|error| error.to_string())?;
    let headers = "#include <cfloat>\n#include <cstdint>\n#include <cuda_fp16.h>\n";
    let name = shown.name.split_once('<').map_or(&*shown.name, |(plain, _)| plain);
    let plain = &shown.name[name.rfind("::").map_or(0, |at| at + 2)..];
    let text =
        format!("{headers}{}\n{}\nvoid* keep = (void*){plain};\n", shown.definitions, shown.kernel);
    fs::write(&file, text).map_err(|error| error.to_string())?;
    let extracted = StaticFacts::of_file(compiler, file.path())?;
    let symbol = extracted.kernel_symbols().pop().ok_or("The code has no kernel.")?;
    let launch = launch_values(shown, &symbol).ok_or("The launch cannot be read.")?;
    let facts = extracted.facts(&symbol, Some(&launch)).ok_or("The kernel has no facts.")?;
    let proposals = extracted.rewrites(&facts, &launch, &[], None).found;
    let replies = proposals.iter().map(|it| format!("{}\n\n```cuda\n{}\n```\n", it.title, it.code));
    let replies: Vec<String> = replies.collect();
    if replies.is_empty() { Err("No built-in rewrite applies.".into()) } else { Ok(replies) }
}

/// Each pointer is taken to have a buffer of its own.
fn launch_values(shown: &Shown, symbol: &str) -> Option<LaunchValues> {
    let ShownLaunch { grid, block, args: shown_args } = shown.first_launch()?;
    let number = |value: f64, type_text: &str| {
        let (element, _) = Element::of_type(type_text)?;
        let mut bytes = vec![0; element.bytes()];
        element.write(value, &mut bytes);
        Some(ArgValue::Bytes(bytes))
    };
    let mut args = Vec::new();
    for ((_, value), type_text) in
        shown_args.into_iter().zip(KernelName::of(symbol).parameter_types)
    {
        args.push(match value {
            ShownValue::Pointer { offset_bytes, buffer_bytes } => {
                ArgValue::Pointer { buffer: args.len(), offset_bytes, buffer_bytes }
            }
            ShownValue::Float(value) => number(value.into(), &type_text)?,
            ShownValue::Number(value) => number(value, &type_text)?,
            ShownValue::Opaque => return None,
        });
    }
    Some(LaunchValues { grid, block, args })
}
