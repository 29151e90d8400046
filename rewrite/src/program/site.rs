//! One launch site at a time, as arithmetic over the kernel's parameters.

use crate::host::Site;
use crate::source::edit::{self, Edit};
use crate::{Files, KernelSource, LaunchFormulas, SpelledLaunch};

/// Takes the kernel's name at the one launch that is to be read.
const MARK: &str = "warpsmith_site";

/// Reads `site`, which is in the `file`th of `files`, once `edits` are made to that file.
pub(super) fn spelled(
    files: &Files,
    kernel: &KernelSource,
    (file, site): (usize, &Site<'_, '_>),
    mut edits: Vec<Edit>,
) -> SpelledLaunch {
    let name = site.function[site.extent.clone()].iter().find(|token| token.is(&kernel.name));
    edits.extend(name.map(|name| Edit { range: name.start..name.end, text: MARK.to_owned() }));
    let mut sources: Vec<&[u8]> = files.values().map(Vec::as_slice).collect();
    let marked = edit::apply(sources.remove(file), edits).unwrap_or_default();
    sources.push(&marked);
    let parameters = kernel.parameters.iter().take(site.args.len());
    let names: Vec<_> =
        parameters.map(|it| (!it.type_text.contains('*')).then_some(&*it.name)).collect();
    LaunchFormulas::of(&sources, 1, MARK).spelled(&names)
}
