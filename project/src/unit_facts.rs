//! Static facts for a program of several `.cu` files, which clang reads one at a time, as nvcc does.

use std::path::{Path, PathBuf};

use warpsmith_rewrite::{KernelSource, mentions};
use warpsmith_workload::{Sources, Spec};

use crate::context::Context;
use crate::project::Project;
use crate::static_facts::StaticFacts;

impl Project {
    /// `extract` gets each unit that defines a kernel, and the text to read after it. The first error
    /// stands only if no unit has facts.
    pub(crate) fn facts_of_units(
        &self,
        context: &Context<'_>,
        mut extract: impl FnMut(&Sources, &str) -> Result<StaticFacts, String>,
    ) -> Result<StaticFacts, String> {
        let sources = &self.build.sources;
        let instantiating = instantiating_unit(context, sources, self.spec.as_ref());
        let mut units: Vec<_> = context.compiler.units(sources).into_iter().enumerate().collect();
        let has_kernels = |unit: &Sources| !KernelSource::all(&unit.files).is_empty();
        if units.iter().any(|(_, unit)| has_kernels(unit)) {
            units.retain(|(_, unit)| has_kernels(unit));
        }

        let (mut parts, mut first_error) = (Vec::new(), None);
        for (number, unit) in &units {
            let instantiation = if unit.main == instantiating { &self.instantiation } else { "" };
            let with_callees = callees(context, sources, unit)
                .and_then(|callees| extract(unit, &format!("{instantiation}{callees}")).ok());
            match with_callees.map_or_else(|| extract(unit, instantiation), Ok) {
                Ok(facts) => parts.push((*number, facts)),
                Err(why) => first_error = first_error.or(Some(why)),
            }
        }
        let Some(facts) = StaticFacts::joined(parts) else {
            return Err(first_error.unwrap_or_default());
        };
        if let Some(why) = first_error {
            context
                .progress
                .note(&format!("one of the program's files has no static facts: {why}"));
        }
        Ok(facts)
    }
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

/// The unit after which a spec's kernel can be named.
pub(crate) fn instantiating_unit(
    context: &Context<'_>,
    sources: &Sources,
    spec: Option<&Spec>,
) -> PathBuf {
    let find =
        |spec: &Spec| KernelSource::find(&sources.files, Spec::plain_name(&spec.kernel), None).ok();
    let kernel = spec.and_then(find);
    let file: &Path = kernel.as_ref().map_or(&sources.main, |kernel| &kernel.file);
    context.compiler.unit_reading(sources, file)
}
