//! Static facts for a program of several `.cu` files, which clang reads one at a time, as nvcc does.

use std::path::Path;

use warpsmith_emulator::Kernel;
use warpsmith_rewrite::{Files, KernelSource, mentions};
use warpsmith_workload::{KernelName, Sources, is_from_a_library, split_unit};

use crate::context::Context;
use crate::kernels_alone::kernels_alone;
use crate::project::Project;
use crate::refused_code::{self, uses_of};
use crate::static_facts::StaticFacts;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    WholeFiles,
    /// Only the kernels that nvcc made, unless they cannot do without the rest.
    KernelsAlone,
}

impl Project {
    #[doc(hidden)]
    pub fn static_facts(&self, context: &Context<'_>) -> Result<StaticFacts, String> {
        let (facts, left_out) = self.facts_of_units(context, Reading::KernelsAlone)?;
        if let Some(why) = left_out {
            context
                .progress
                .note(&format!("static facts leave out the code that clang refuses: {why}"));
        }
        Ok(facts)
    }

    /// Those of each unit that defines a kernel, and the first error for which code was left out. It
    /// fails only if no unit has facts.
    pub(crate) fn facts_of_units(
        &self,
        context: &Context<'_>,
        reading: Reading,
    ) -> Result<(StaticFacts, Option<String>), String> {
        let mut units: Vec<_> =
            context.compiler.units(&self.build.sources).into_iter().enumerate().collect();
        let has_kernels = |unit: &Sources| !KernelSource::all(&unit.files).is_empty();
        if units.iter().any(|(_, unit)| has_kernels(unit)) {
            units.retain(|(_, unit)| has_kernels(unit));
        }

        let (mut parts, mut first_left_out, mut first_error) = (Vec::new(), None, None);
        for (number, unit) in &units {
            match self.facts_of_unit(context, *number, unit, reading) {
                Ok((facts, left_out)) => {
                    parts.push((*number, facts));
                    first_left_out = first_left_out.or(left_out);
                }
                Err(why) => first_error = first_error.or(Some(why)),
            }
        }
        match StaticFacts::joined(parts, self.build.module.kernels()) {
            Some(facts) => Ok((facts, first_error.or(first_left_out))),
            None => Err(first_error.unwrap_or_default()),
        }
    }

    fn facts_of_unit(
        &self,
        context: &Context<'_>,
        number: usize,
        unit: &Sources,
        reading: Reading,
    ) -> Result<(StaticFacts, Option<String>), String> {
        let (sources, edited) = (&self.build.sources, self.edited(context));
        let instantiation = self.instantiations.0.get(&unit.main).map_or("", String::as_str);
        if let Some(callees) = callees(context, sources, unit) {
            let appended = format!("{instantiation}{callees}");
            if let Ok(facts) = StaticFacts::extract(context, &unit.main, &appended, edited.clone())
            {
                return Ok((facts, None));
            }
        }
        let is_own = |kernel: &&Kernel| {
            let is_defined_here = |source: KernelSource| unit.files.contains_key(&source.file);
            split_unit(&kernel.symbol).1.is_none_or(|own| own == number)
                && self.source_of(&kernel.symbol).ok().is_none_or(is_defined_here)
        };
        let kernels: Vec<&Kernel> = self.build.module.kernels().iter().filter(is_own).collect();
        if reading == Reading::KernelsAlone
            && let Some(facts) = facts_of_kernels_alone(context, unit, &kernels, edited.clone())
        {
            return Ok((facts, None));
        }
        refused_code::extract(context, unit, &kernels, instantiation, edited)
    }
}

/// The facts of one kernel, which `file` defines in an edited copy of the project's sources.
pub(crate) fn facts_of_kernel(
    context: &Context<'_>,
    project: &Project,
    sources: &Sources,
    file: &Path,
    kernel: &Kernel,
) -> Option<StaticFacts> {
    let main = context.compiler.unit_reading(sources, file);
    let unit = Sources { main, files: project.compilable(context, sources).files };
    facts_of_kernels_alone(context, &unit, &[kernel], Files::new()).or_else(|| {
        let uses = uses_of(&[kernel]);
        let whole = unit.with_appended(&uses).files;
        Some(refused_code::extract(context, &unit, &[], "", whole).ok()?.0)
    })
}

fn facts_of_kernels_alone(
    context: &Context<'_>,
    unit: &Sources,
    kernels: &[&Kernel],
    edited: Files,
) -> Option<StaticFacts> {
    let own = || kernels.iter().filter(|kernel| !is_from_a_library(&kernel.symbol));
    let names = Vec::from_iter(own().map(|kernel| KernelName::of(&kernel.symbol).plain));
    let mut files = unit.files.clone();
    files.extend(edited);
    let mut files = kernels_alone(&files, &names);
    files.entry(unit.main.clone()).or_default().extend(uses_of(kernels).bytes());
    let facts = StaticFacts::extract(context, &unit.main, "", files).ok()?;
    own().all(|kernel| facts.own_symbol(split_unit(&kernel.symbol).0).is_some()).then_some(facts)
}

/// A function with no body in sight may do anything, and so stops every rewrite. This shows clang the
/// units that may define those that `unit` calls. Where their names clash, it does without.
fn callees(context: &Context<'_>, sources: &Sources, unit: &Sources) -> Option<String> {
    if !context.compiler.is_relocatable() {
        return None;
    }
    let mut others = context.compiler.units(sources);
    others.retain(|other| {
        let text = other.files.get(&other.main);
        other.main != unit.main && text.is_some_and(|text| mentions(text, "__device__"))
    });
    let include = |other: &Sources| format!("\n#include \"{}\"", other.main.display());
    (!others.is_empty()).then(|| others.iter().map(include).collect())
}
