//! What a project with a spec compiles and records in place of a run of its `main`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use warpsmith_emulator::Kernel;
use warpsmith_error::Error;
use warpsmith_rewrite::{KernelSource, LaunchFormulas};
use warpsmith_workload::{self as workload, KernelName, Parameter, Recording, Sources, Spec};

use crate::context::{Context, unknown_kernel};
use crate::project::Project;

/// For each unit, text to read after it that makes the compiler emit kernels that nothing uses.
#[derive(Clone, Default)]
pub(crate) struct Instantiations(pub(crate) BTreeMap<PathBuf, String>);

impl Instantiations {
    pub(crate) fn of(context: &Context<'_>, sources: &Sources, spec: &Spec) -> Self {
        let mut all = Self::default();
        for (number, Spec { kernel, .. }) in spec.launches().iter().enumerate() {
            let source = KernelSource::find(&sources.files, Spec::plain_name(kernel), None).ok();
            // The compiler drops a template, and a static kernel, that nothing uses.
            if kernel.contains('<')
                || source.as_ref().is_some_and(|it| it.guessed_name() == *kernel)
            {
                let file = source.as_ref().map_or(&sources.main, |it| &it.file);
                let text = all.0.entry(context.compiler.unit_reading(sources, file)).or_default();
                *text += &format!("void* warpsmith_spec_{number} = (void*){kernel}; ");
            }
        }
        all
    }

    pub(crate) fn appended_to(&self, sources: Sources) -> Sources {
        self.0.iter().fold(sources, |sources, (unit, text)| sources.with_appended_to(unit, text))
    }
}

/// A launch with no grid or block gets those of the file's own.
pub(crate) fn complete_geometry(spec: &mut Spec, sources: &Sources) {
    for launch in spec.launches_mut() {
        let name = Spec::plain_name(&launch.kernel).to_owned();
        launch.complete_geometry(|| site_geometry(sources, &name));
    }
}

fn site_geometry(sources: &Sources, kernel: &str) -> Option<[String; 7]> {
    let source = KernelSource::find(&sources.files, kernel, None).ok()?;
    let names: Vec<_> = source
        .parameters
        .iter()
        .map(|it| (!it.type_text.contains('*')).then_some(&*it.name))
        .collect();
    let texts: Vec<&[u8]> = sources.files.values().map(Vec::as_slice).collect();
    let geometry = LaunchFormulas::of(&texts, texts.len(), kernel).spelled(&names).geometry;
    geometry.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl Project {
    /// `launch` is one of a spec's.
    pub(crate) fn kernel_of(&self, launch: &Spec) -> Result<&Kernel, Error> {
        let (name, kernels) = (&launch.kernel, self.build.module.kernels());
        let named = kernels.iter().filter(|kernel| KernelName::of(&kernel.symbol).matches(name));
        let message = match named.collect::<Vec<_>>()[..] {
            [kernel] => return Ok(kernel),
            [] => format!(
                "{}; give a template its arguments, as in \"k<float>\"",
                unknown_kernel(name, kernels.iter().map(|kernel| &*kernel.symbol))
            ),
            _ => format!("more than one kernel is called {name}"),
        };
        Err(workload::Error::Spec { path: launch.path.clone(), message }.into())
    }

    /// The spec's launches of the kernel with this symbol.
    pub(crate) fn launches_of<'a>(&'a self, symbol: &'a str) -> impl Iterator<Item = &'a Spec> {
        let launches = self.spec.iter().flat_map(Spec::launches);
        launches.filter(move |it| self.kernel_of(it).is_ok_and(|kernel| kernel.symbol == symbol))
    }

    pub(crate) fn record_spec(
        &self,
        context: &Context<'_>,
        spec: &Spec,
    ) -> Result<Recording, Error> {
        let sources = self.compilable(context, &self.build.sources);
        let mut recording = Recording::default();
        for (position, launch) in spec.launches().iter().enumerate() {
            let kernel = self.kernel_of(launch)?;
            let invalid = |message: String| {
                let message = match spec.launches() {
                    [_] => message,
                    _ => format!("launch {}: {message}", position + 1),
                };
                workload::Error::Spec { path: spec.path.clone(), message }
            };
            let source = self.source_of(&kernel.symbol).map_err(|refusal| invalid(refusal.0))?;
            let parameters: Vec<Parameter> = source
                .parameters
                .into_iter()
                .map(|p| Parameter { name: p.name, type_text: p.type_text })
                .collect();
            let variables = self.build.module.variables();
            launch
                .add_launch(
                    &context.compiler,
                    &sources,
                    variables,
                    kernel,
                    &parameters,
                    &mut recording,
                )
                .map_err(invalid)?;
        }
        Ok(recording)
    }
}
