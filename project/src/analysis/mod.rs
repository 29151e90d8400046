//! All that is known about each kernel of a file, for `analyze`.

mod device_facts;
mod subject;

use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;
use warpsmith_bench::{Counter, Estimate, Export, Reason, Roofline, explained_kernel_costs};
use warpsmith_error::Error;
use warpsmith_extractor::facts::{Hint, KernelFacts, ThreadAddresses};
use warpsmith_workload::{KernelName, Resources};

use crate::context::{Context, plain_names};
use crate::static_facts::{StaticFacts, first_launch, launch_values};
pub use subject::{Effort, Subject};

const MOST_LAUNCH_PAIRS: usize = 64;

#[derive(Debug, Clone, Serialize)]
pub struct Analysis {
    /// What estimates and the roofline are for.
    pub gpu: String,
    /// Why there are no static facts.
    pub static_facts_error: Option<String>,
    /// The first error in code that was left out, so that the other kernels could be read.
    pub host_code_error: Option<String>,
    pub kernels: Vec<AnalyzedKernel>,
}

#[derive(Debug, Clone, Serialize)]
pub struct AnalyzedKernel {
    #[serde(flatten)]
    pub facts: KernelFacts,
    /// From ptxas.
    pub resources: Option<Resources>,
    /// The emulator's facts about the costliest launch, its occupancy among them.
    pub estimate: Option<Estimate>,
    pub roofline: Option<Roofline>,
    /// From Nsight Compute.
    pub profile: Vec<Counter>,
    pub thread_addresses: Option<ThreadAddresses>,
}

/// One thread whose addresses to list.
#[derive(Debug, Clone, Copy)]
pub struct ThreadQuery {
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub most_accesses: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Llvm,
    Mlir,
    Ptx,
    Sass,
}

impl Subject {
    /// With no `profile`, one is collected if there are a GPU and `ncu`.
    pub fn analyze(
        &self,
        context: &Context<'_>,
        profile: Option<&Export>,
        query: Option<ThreadQuery>,
    ) -> Result<Analysis, Error> {
        if let Err(why) = &self.extracted {
            context.progress.note(&format!("only the emulator's facts follow: {why}"));
        }
        let is_unread =
            |symbol: &&String| self.extracted.is_ok() && self.in_extractor(symbol).is_err();
        let unread = plain_names(self.symbols.iter().filter(is_unread).map(String::as_str));
        if !unread.is_empty() {
            context.progress.note(&format!(
                "clang cannot read these, which have only the emulator's facts: {unread}"
            ));
        }
        let gpu = &context.target.model;
        let launched = self.build.as_ref().zip(self.recordings.first());
        let costs = launched.map(|(build, recording)| {
            explained_kernel_costs(build, &context.compiler, recording, gpu, context.budget)
        });
        let (costs, failures) = costs.transpose()?.unwrap_or_default();
        let fusions = self.fusion_hints();
        let mut kernels = Vec::new();
        let all_facts: Vec<_> = self.symbols.par_iter().map(|symbol| self.facts(symbol)).collect();
        for (symbol, mut facts) in self.symbols.iter().zip(all_facts) {
            facts.hints.extend(
                fusions
                    .iter()
                    .filter(|(consumer, _)| consumer == symbol)
                    .map(|(_, hint)| hint.clone()),
            );
            let cost = costs.iter().find(|cost| cost.symbol == *symbol);
            let estimate = cost.and_then(|cost| cost.estimate.clone());
            if estimate.is_none() && launched.is_some_and(|(_, run)| !run.launches.is_empty()) {
                let why = failures
                    .get(symbol)
                    .map_or("the run does not launch it".to_owned(), Reason::to_string);
                let name = KernelName::of(symbol).qualified;
                context.progress.note(&format!("{name} has no estimate: {why}"));
            }
            let collected = cost
                .filter(|_| profile.is_none())
                .and_then(|cost| self.collect_profile(context, cost.sample));
            let dynamic_intensity =
                estimate.as_ref().map(|e| e.counters.flops as f64 / e.dram_bytes.max(1) as f64);
            kernels.push(AnalyzedKernel {
                resources: self
                    .build
                    .as_ref()
                    .and_then(|build| build.resources(&context.compiler, symbol).ok()),
                roofline: facts
                    .summary
                    .peak_arithmetic_intensity
                    .or(dynamic_intensity)
                    .map(|intensity| gpu.roofline(intensity)),
                profile: profile
                    .or(collected.as_ref())
                    .map(|export| export.counters(symbol, estimate.as_ref()))
                    .unwrap_or_default(),
                thread_addresses: query
                    .map(|query| self.thread_addresses(symbol, query))
                    .transpose()?
                    .flatten(),
                facts,
                estimate,
            });
        }
        if query.is_some() && kernels.iter().all(|kernel| kernel.thread_addresses.is_none()) {
            return Err(Error::Usage(
                "a thread's addresses need a launch, from the file's `main` or a spec".into(),
            ));
        }
        if profile.is_some() && kernels.iter().all(|kernel| kernel.profile.is_empty()) {
            context.progress.note("the profile holds no known counter of these kernels");
        }
        kernels.sort_by(|a, b| (&a.facts.file, a.facts.line).cmp(&(&b.facts.file, b.facts.line)));
        Ok(Analysis {
            gpu: gpu.id.clone(),
            static_facts_error: self.extracted.as_ref().err().cloned(),
            host_code_error: self.host_code_error.clone(),
            kernels,
        })
    }

    /// Each kernel's code in one form.
    pub fn emit(&self, context: &Context<'_>, form: Form) -> Result<Vec<String>, Error> {
        let text = |symbol: &String| {
            let missing = |why: &str| {
                Error::Usage(format!(
                    "{} cannot be shown in this form: {why}",
                    KernelName::of(symbol).plain
                ))
            };
            let build = || self.build.as_ref().ok_or_else(|| missing("nvcc did not run"));
            match form {
                Form::Ptx => {
                    entry_text(&build()?.ptx, symbol).ok_or_else(|| missing("it is not in the PTX"))
                }
                Form::Sass => Ok(context.compiler.sass(&build()?.ptx, symbol)?),
                Form::Llvm | Form::Mlir => {
                    let (program, own) = self
                        .in_extractor(symbol)
                        .map(|(e, own)| (&e.program, own))
                        .map_err(missing)?;
                    let text = if form == Form::Llvm {
                        program.llvm_text(&own)
                    } else {
                        program.mlir_text(&own)
                    };
                    text.ok_or_else(|| missing("its control flow has no structure"))
                }
            }
        };
        self.symbols.iter().map(text).collect()
    }

    fn in_extractor(&self, symbol: &str) -> Result<(&StaticFacts, String), &str> {
        let extracted = self.extracted.as_ref().map_err(String::as_str)?.of_kernel(symbol);
        Ok((extracted, extracted.own_symbol(symbol).ok_or("clang does not emit it")?))
    }

    /// Only the name and place, for a kernel that the extractor lacks.
    fn facts(&self, symbol: &str) -> KernelFacts {
        let extracted = self.extracted.as_ref().ok().map(|all| all.of_kernel(symbol));
        extracted
            .and_then(|extracted| {
                extracted.facts(symbol, first_launch(symbol, &self.recordings).as_ref())
            })
            .unwrap_or_else(|| {
                let location = self
                    .build
                    .as_ref()
                    .and_then(|build| build.module.kernel(symbol)?.location.clone());
                let (file, line) =
                    location.map(|location| (location.file, location.line)).unwrap_or_default();
                KernelFacts {
                    name: KernelName::of(symbol).plain,
                    symbol: symbol.to_owned(),
                    file,
                    line,
                    ..KernelFacts::default()
                }
            })
    }

    /// For each pair of kernels that are launched one after the other: the second's symbol, and a hint.
    fn fusion_hints(&self) -> Vec<(String, Hint)> {
        let Some(recording) = self.recordings.first() else { return Vec::new() };
        let mut seen = HashSet::new();
        let pairs = recording
            .launches
            .windows(2)
            .filter(|pair| seen.insert((&pair[0].symbol, &pair[1].symbol)));
        let hint = |pair: &[warpsmith_workload::LaunchRecord]| {
            let ((extracted, producer), (other, consumer)) = (
                self.in_extractor(&pair[0].symbol).ok()?,
                self.in_extractor(&pair[1].symbol).ok()?,
            );
            if !std::ptr::eq(extracted, other) {
                return None;
            }
            let [first, second] = [0, 1].map(|at| launch_values(recording, &pair[at]));
            Some((
                pair[1].symbol.to_string(),
                extracted.program.fusion_hint((&producer, &first), (&consumer, &second))?,
            ))
        };
        pairs.take(MOST_LAUNCH_PAIRS).filter_map(hint).collect()
    }

    fn thread_addresses(
        &self,
        symbol: &str,
        ThreadQuery { block, thread, most_accesses }: ThreadQuery,
    ) -> Result<Option<ThreadAddresses>, Error> {
        let Some(launch) = first_launch(symbol, &self.recordings) else { return Ok(None) };
        let (extracted, own) = self.in_extractor(symbol).map_err(|why| {
            Error::Usage(format!("a thread's addresses need static facts: {why}"))
        })?;
        let name = KernelName::of(symbol).plain;
        let outside = || {
            Error::Usage(format!(
                "{name} has no thread {thread:?} in block {block:?}: it has {:?} blocks of {:?}",
                launch.grid, launch.block
            ))
        };
        extracted
            .program
            .thread_addresses(&own, &launch, block, thread, most_accesses)
            .map(Some)
            .ok_or_else(outside)
    }

    fn collect_profile(&self, context: &Context<'_>, sample: usize) -> Option<Export> {
        let (worker, _) = context.target.gpu.as_ref().filter(|(_, device)| !device.is_stand_in)?;
        let (ncu, recording) =
            (context.compiler.toolchain.find_tool("ncu")?, self.recordings.first()?);
        context.progress.stage("reading hardware counters with ncu");
        let collected = Export::collect(
            Path::new(&ncu),
            worker,
            self.build.as_ref()?,
            (recording, &recording.samples[sample]),
        );
        collected
            .inspect_err(|why| context.progress.note(&format!("ncu gave no counters: {why}")))
            .ok()
    }
}

/// One kernel of NVIDIA's PTX, which ends at the first brace that closes all those opened.
pub(crate) fn entry_text(ptx: &str, symbol: &str) -> Option<String> {
    let name = ptx.find(&format!(".entry {symbol}("))?;
    let start = ptx[..name].rfind('\n').map_or(0, |at| at + 1);
    let mut depth = 0;
    let (end, _) = ptx[start..].char_indices().find(|&(_, c)| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == '}' && depth == 0
    })?;
    Some(format!("{}\n", &ptx[start..=start + end]))
}
