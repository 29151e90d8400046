//! Annotates a kernel's lines with what the tools see in them, for the report.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use warpsmith_bench::WarpRequest;
use warpsmith_extractor::facts::Space;
use warpsmith_remarks::{Kind, Shown, read_record};
use warpsmith_session::{AnnotatedKernel, AnnotatedLine, Note, WarpAccess};
use warpsmith_workload::{KernelName, Recording, Sample};

use crate::analysis::entry_text;
use crate::candidate::CompiledCandidate;
use crate::context::Context;
use crate::project::Project;
use crate::shared_kernel::SharedKernel;
use crate::static_facts::{StaticFacts, first_launch};

const MOST_NOTES_A_LINE: usize = 8;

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

        let mut lines = vec![AnnotatedLine::default(); source.text.lines().count()];
        let position = |line: u32| line.checked_sub(source.first_line).map(|it| it as usize);
        for (line, note) in self.notes(symbol, &source.file) {
            if let Some(AnnotatedLine { notes, .. }) =
                position(line).and_then(|at| lines.get_mut(at))
            {
                notes.extend(
                    (notes.len() < MOST_NOTES_A_LINE && !notes.contains(&note)).then_some(note),
                );
            }
        }
        for (line, ptx) in
            ptx_by_line(&build.ptx, symbol, &source.file, source.first_line..=source.last_line)
        {
            position(line)
                .and_then(|at| lines.get_mut(at))
                .into_iter()
                .for_each(|it| it.ptx.clone_from(&ptx));
        }
        Some(AnnotatedKernel {
            name: source.name,
            file: source.file.file_name()?.display().to_string(),
            first_line: source.first_line,
            code: source.text,
            lines,
            warp: build
                .warp_requests(launch, &self.project.parameter_names_of(symbol))
                .iter()
                .filter_map(warp_access)
                .collect(),
        })
    }

    fn notes(&self, symbol: &str, file: &Path) -> Vec<(u32, Note)> {
        let Some(extracted) = &self.extracted else { return Vec::new() };
        let extracted = extracted.of_kernel(symbol);
        let Some(mut facts) =
            extracted.facts(symbol, first_launch(symbol, self.recordings).as_ref())
        else {
            return Vec::new();
        };
        facts.accesses.retain(|it| it.space != Space::Local);
        facts.dependences.retain(|it| it.certain);
        let plain = |(line, texts): (u32, Vec<String>)| {
            texts.into_iter().map(move |text| (line, Note { label: "".to_owned(), text }))
        };
        let hints = facts
            .hints
            .iter()
            .map(|it| (it.line, Note { label: "hint".to_owned(), text: it.why.clone() }));
        let remarks =
            read_record(&extracted.optimization_record(), "device").into_iter().filter(|it| {
                let is_here = Path::new(&it.file).file_name() == file.file_name()
                    && it.function == facts.symbol;
                // The math library is not linked, and every helper is inlined.
                is_here && it.is_notable() && it.pass != "inline" && it.kind != Kind::Analysis
            });
        let remarks = remarks.map(|it| {
            let label = if it.kind == Kind::Passed { "passed" } else { "missed" };
            (
                it.line,
                Note {
                    label: label.to_owned(),
                    text: format!("{}: {}", it.pass, Shown::new(0, &it).remark.message),
                },
            )
        });
        facts.notes_by_line().into_iter().flat_map(plain).chain(hints).chain(remarks).collect()
    }
}

fn warp_access(request: &WarpRequest) -> Option<WarpAccess> {
    WarpAccess::deserialize(serde_json::to_value(request).ok()?).ok()
}

/// The instructions of each of the kernel's `lines`. Inlined code counts at the line that calls it.
fn ptx_by_line(
    ptx: &str,
    symbol: &str,
    file: &Path,
    lines: std::ops::RangeInclusive<u32>,
) -> BTreeMap<u32, String> {
    let number = ptx.lines().find_map(|line| {
        let (number, name) = line.trim().strip_prefix(".file")?.trim().split_once(' ')?;
        Path::new(name.split('"').nth(1)?)
            .file_name()
            .filter(|name| Some(*name) == file.file_name())
            .map(|_| number)
    });
    let (mut by_line, mut current) = (BTreeMap::<u32, String>::new(), None);
    for text in entry_text(ptx, symbol).unwrap_or_default().lines().map(str::trim) {
        if let Some(place) =
            text.strip_prefix(".loc").filter(|it| it.starts_with(char::is_whitespace))
        {
            let mut words = place.rsplit("inlined_at").next().unwrap_or(place).split_whitespace();
            let is_own = number.is_none() || words.clone().next() == number;
            current = words
                .nth(1)
                .and_then(|it| it.parse().ok())
                .filter(|line| is_own && lines.contains(line))
                .or(current);
        } else if let Some(line) =
            current.filter(|_| text.len() > 1 && !text.starts_with(['/', '.']))
        {
            by_line.entry(line).or_default().extend([&text.replace('\t', " "), "\n"]);
        }
    }
    by_line
}
