//! Annotates a kernel's lines with what the tools see in them, for the report.

mod notes;
mod ptx;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use warpsmith_bench::WarpRequest;
use warpsmith_session::{AnnotatedKernel, AnnotatedLine, Note, WarpAccess};
use warpsmith_workload::{KernelName, Recording, Sample};

use crate::candidate::CompiledCandidate;
use crate::context::Context;
use crate::project::Project;
use crate::shared_kernel::SharedKernel;
use crate::static_facts::{StaticFacts, first_launch};
use notes::notes_by_line;
use ptx::{place_accesses, ptx_by_line};

/// A recorded launch with its memory, and its symbol.
type Sampled<'a> = (&'a str, (&'a Recording, &'a Sample));

/// One version of the program, built and run.
pub struct Annotator<'a> {
    project: &'a Project,
    recordings: &'a [Recording],
    extracted: Option<StaticFacts>,
}

impl<'a> Annotator<'a> {
    pub fn new(context: &Context<'_>, project: &'a Project, recordings: &'a [Recording]) -> Self {
        Self { project, recordings, extracted: project.static_facts(context).ok() }
    }

    /// This version of the kernel whose original has the symbol `original`.
    pub fn annotate(
        &self,
        original: &str,
        shared: Option<&SharedKernel>,
    ) -> Option<AnnotatedKernel> {
        let name = KernelName::of(original).qualified;
        let name = shared.map_or(name.clone(), |shared| shared.renamed(&name));
        let own = self.samples().filter(|(symbol, _)| KernelName::of(symbol).qualified == name);
        self.annotate_sample(own.min_by_key(|(symbol, _)| *symbol != original)?)
    }

    /// The kernels with these plain names.
    pub fn annotate_named(&self, names: &[String]) -> Vec<AnnotatedKernel> {
        let sample = |name: &String| self.samples().find(|it| KernelName::of(it.0).plain == *name);
        names.iter().filter_map(|name| self.annotate_sample(sample(name)?)).collect()
    }

    /// The kernels that the steps of `compiled` launch, whatever the patch calls them.
    pub fn annotate_plan(&self, compiled: &CompiledCandidate) -> Vec<AnnotatedKernel> {
        let mut names = Vec::new();
        for checked in compiled.own_kernels() {
            let mut built = self.project.build.module.kernels().iter();
            let own = built.rfind(|it| it.fingerprint == checked.fingerprint);
            names.extend(
                own.map(|it| KernelName::of(&it.symbol).plain).filter(|it| !names.contains(it)),
            );
        }
        self.annotate_named(&names)
    }

    fn samples(&self) -> impl Iterator<Item = Sampled<'a>> {
        let samples =
            self.recordings.iter().flat_map(|it| it.samples.iter().map(move |sample| (it, sample)));
        samples.map(|(it, sample)| (&*it.launches[sample.launch].symbol, (it, sample)))
    }

    fn annotate_sample(&self, (symbol, launch): Sampled<'a>) -> Option<AnnotatedKernel> {
        let (source, build) = (self.project.source_of(symbol).ok()?, &self.project.build);
        let requests = build.warp_requests(launch, &self.project.parameter_names_of(symbol));
        let mut ptx = ptx_by_line(&build.ptx, symbol);
        let warp = place_accesses(requests.iter().filter_map(warp_access).collect(), &ptx);
        let mut notes = self.notes(symbol, &source.file, &warp);
        let annotated = |line: u32| AnnotatedLine {
            notes: notes.remove(&line).unwrap_or_default(),
            ptx: ptx.remove(&line).unwrap_or_default(),
        };
        Some(AnnotatedKernel {
            lines: (source.first_line..).take(source.text.lines().count()).map(annotated).collect(),
            name: source.name,
            file: source.file.file_name()?.display().to_string(),
            first_line: source.first_line,
            code: source.text,
            warp,
        })
    }

    fn notes(&self, symbol: &str, file: &Path, warp: &[WarpAccess]) -> BTreeMap<u32, Vec<Note>> {
        let Some(extracted) = &self.extracted else { return BTreeMap::new() };
        let extracted = extracted.of_kernel(symbol);
        match extracted.facts(symbol, first_launch(symbol, self.recordings).as_ref()) {
            Some(facts) => notes_by_line(facts, &extracted.optimization_record(), file, warp),
            None => BTreeMap::new(),
        }
    }
}

fn warp_access(request: &WarpRequest) -> Option<WarpAccess> {
    WarpAccess::deserialize(serde_json::to_value(request).ok()?).ok()
}
