//! What a project with a spec records in place of a run of its `main`.

use warpsmith_emulator::Kernel;
use warpsmith_error::Error;
use warpsmith_workload::{self as workload, KernelName, Parameter, Recording, Spec};

use crate::context::{Context, unknown_kernel};
use crate::project::Project;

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
