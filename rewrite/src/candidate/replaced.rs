//! The kernels whose launches a reply takes over, and which of them the program still needs.

use warpsmith_syntax::tokens;

use super::plan_lines::PlanLines;
use crate::host::LaunchSites;
use crate::source::words::words;
use crate::{DeclaredLaunch, Files, KernelSource, Mentions, Refusal, refuse};

pub(super) struct Replaced {
    /// The kernel whose file, namespace and template parameters the new code shares.
    pub(super) original: KernelSource,
    /// In the order of their launches.
    pub(super) kernels: Vec<KernelSource>,
    pub(super) removed: Vec<KernelSource>,
    pub(super) sites: LaunchSites,
}

impl Replaced {
    /// The reply gives new bodies to the kernels `defined`, and those in `kept` must stay.
    pub(super) fn of(
        files: &Files,
        original: &KernelSource,
        (launch, lines): (&DeclaredLaunch, &PlanLines),
        defined: &[String],
        kept: &[String],
    ) -> Result<Self, Refusal> {
        refuse_mixed_lines(launch, lines)?;
        if lines.launches.is_empty() && lines.conditions.is_empty() {
            let kernels = vec![original.clone()];
            // Launches that cannot be edited matter only once the patch has to edit them.
            let sites = (!launch.is_unchanged()).then(|| LaunchSites::of(files, &kernels).ok());
            let (removed, sites) = (kernels.clone(), sites.flatten().unwrap_or_default());
            // A pointer may be launched anywhere, so what it points to has to stay as it is.
            if !sites.some_are_indirect {
                return Ok(Self { original: original.clone(), kernels, removed, sites });
            }
        }
        let kernels = named_kernels(files, original, &lines.replaces)?;
        let original = leading(files, &kernels)?;
        let sites = LaunchSites::of(files, &kernels)?;
        if sites.count == 0 {
            refuse!(
                "a plan needs a launch of {} to edit, and these files have none; give one kernel, with no `// launch:` or `// when:`",
                original.name
            );
        }
        let stays = |kernel: &KernelSource| {
            let is_launched = lines.launches.iter().any(|line| line.kernel == kernel.name);
            !lines.conditions.is_empty()
                || is_launched && !defined.contains(&kernel.name)
                || kept.contains(&kernel.name)
                || sites.used_elsewhere.contains(&kernel.name)
                || is_in_header(files, kernel)
        };
        let removed = kernels.iter().filter(|kernel| !stays(kernel)).cloned().collect();
        Ok(Self { original: original.clone(), kernels, removed, sites })
    }

    /// A free name for the reply's kernel `name`, if a kernel that stays has that one.
    pub(super) fn other_name(&self, name: &str, files: &Files, code: &str) -> Option<String> {
        let has = |kernels: &[KernelSource]| kernels.iter().any(|kernel| kernel.name == name);
        if !has(&self.kernels) || has(&self.removed) {
            return None;
        }
        let is_camel_case = !name.contains('_') && name.contains(char::is_uppercase);
        let first = name.to_owned()
            + match (self.kernels.len() > 1, is_camel_case) {
                (true, true) => "Fused",
                (true, false) => "_fused",
                (false, true) => "Fast",
                (false, false) => "_fast",
            };
        let (taken, numbered) = (words(files), (2..).map(|number| format!("{first}{number}")));
        let is_free =
            |it: &String| !taken.contains(&**it) && !tokens::mentions(code.as_bytes(), it);
        [first.clone()].into_iter().chain(numbered).find(is_free)
    }
}

fn refuse_mixed_lines(launch: &DeclaredLaunch, lines: &PlanLines) -> Result<(), Refusal> {
    if lines.launches.is_empty() && !(lines.scratch.is_empty() && lines.replaces.is_empty()) {
        refuse!("`// scratch:` and `// replaces:` need `// launch:` lines, which say what runs");
    }
    let geometry = DeclaredLaunch { zeroed: Vec::new(), ..launch.clone() };
    if !lines.launches.is_empty() && !geometry.is_unchanged() {
        refuse!(
            "a `// launch:` line holds its own sizes and arguments; leave out `// grid:`, `// block:`, `// shared:` and `// arg:`"
        );
    }
    Ok(())
}

fn named_kernels(
    files: &Files,
    original: &KernelSource,
    names: &[String],
) -> Result<Vec<KernelSource>, Refusal> {
    let names = if names.is_empty() { std::slice::from_ref(&original.name) } else { names };
    if !names.contains(&original.name) {
        refuse!("`// replaces:` must name {} too", original.name);
    }
    let mut kernels: Vec<KernelSource> = Vec::new();
    for name in names {
        if kernels.iter().any(|kernel| kernel.name == *name) {
            refuse!("`// replaces:` can name {name} only once");
        }
        if KernelSource::all(files).iter().all(|kernel| kernel.name != *name) {
            refuse!("`// replaces:` names {name}, which is no kernel of the program");
        }
        kernels.push(KernelSource::find(files, name, None)?);
    }
    Ok(kernels)
}

/// It is the same whichever of `kernels` the reply was asked for.
fn leading<'k>(files: &Files, kernels: &'k [KernelSource]) -> Result<&'k KernelSource, Refusal> {
    let is_generic = |kernel: &KernelSource| {
        kernel.template_parameters.iter().any(|own| {
            kernel.parameters.iter().any(|it| tokens::mentions(it.type_text.as_bytes(), &own.name))
        })
    };
    let rank = |it: &&KernelSource| {
        (!is_generic(it), it.template_header.is_empty(), is_in_header(files, it))
    };
    let leader = kernels.iter().min_by_key(rank).unwrap_or(&kernels[0]);
    match kernels.iter().find(|it| is_generic(it) && it.template_header != leader.template_header) {
        Some(other) => refuse!(
            "the parameter types of {} and {} depend on different template parameters, so the two cannot be fused",
            leader.name,
            other.name
        ),
        None => Ok(leader),
    }
}

/// Other programs may include such a file too.
fn is_in_header(files: &Files, kernel: &KernelSource) -> bool {
    let includes = files.values().flat_map(|source| Mentions::of(source, &kernel.name).includes);
    includes.into_iter().any(|name| kernel.file.ends_with(name))
}
