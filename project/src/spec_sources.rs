//! What a spec adds to the sources before they are compiled, and what it takes from them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use warpsmith_rewrite::{KernelSource, LaunchFormulas};
use warpsmith_workload::{Sources, Spec};

use crate::context::Context;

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
