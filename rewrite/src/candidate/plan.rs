//! What a candidate launches in place of the original's launches. A reply with no `// launch:` line
//! is a plan of one launch.

use warpsmith_syntax::tokens::{self, Token};

use super::inputs::{Inputs, OWN_PREFIX};
use super::plan_lines::{LaunchLine, PlanLines, Scratch, operand};
use super::replaced::Replaced;
use super::{AppendedArg, DeclaredLaunch};
use crate::{Files, KernelSource, Parameter, Refusal, refuse};

const MOST_PARAMETERS: usize = 128;

/// Every string is a checked expression over the inputs, the values and the scratch.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The kernels whose consecutive launches go, in order.
    pub replaced: Vec<KernelSource>,
    /// Where this is false, they are launched as before.
    pub when: Option<String>,
    pub scratch: Vec<Scratch>,
    pub steps: Vec<Step>,
    /// Whether the one step's kernel takes the original's name, place and arguments.
    pub is_in_place: bool,
    /// Whether the host code asks for more shared memory than a block gets by default.
    pub raises_shared_limit: bool,
    /// The replaced kernels that nothing needs any more.
    pub(crate) removed: Vec<KernelSource>,
    /// Their parameters, laid end to end.
    pub(crate) inputs: Vec<Parameter>,
    /// The kernel whose template parameters and namespace the expressions can use.
    pub generic: KernelSource,
    /// Named integers, from `// arg:`.
    pub(crate) values: Vec<AppendedArg>,
    /// Inputs to clear first, each with a count of elements.
    pub(crate) zeroed: Vec<(String, String)>,
}

/// One launch. Where its geometry says nothing, that of the first replaced launch holds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Step {
    pub kernel: KernelSource,
    /// False for a kernel that the program has already.
    pub is_new: bool,
    pub template_args: Vec<String>,
    pub grid: Vec<String>,
    pub block: Vec<String>,
    pub shared: Option<String>,
    pub(crate) args: Vec<String>,
}

impl Plan {
    /// `kernels` are those that the reply defines.
    pub(super) fn new(
        files: &Files,
        replaced: &Replaced,
        kernels: Vec<KernelSource>,
        launch: &DeclaredLaunch,
        lines: &PlanLines,
    ) -> Result<Self, Refusal> {
        let conditions = match &lines.conditions[..] {
            [only] => vec![only.clone()],
            all => all.iter().map(|condition| operand(condition)).collect(),
        };
        let mut plan = Self {
            replaced: replaced.kernels.clone(),
            when: (!conditions.is_empty()).then(|| conditions.join(" && ")),
            scratch: lines.scratch.clone(),
            steps: Vec::new(),
            is_in_place: lines.launches.is_empty()
                && conditions.is_empty()
                && !replaced.sites.some_are_indirect,
            raises_shared_limit: false,
            removed: replaced.removed.clone(),
            inputs: Vec::new(),
            generic: replaced.original.clone(),
            values: launch.args.clone(),
            zeroed: launch.zeroed.clone(),
        };
        if lines.launches.is_empty() {
            plan.add_only_launch(the_kernel(kernels, &replaced.original, launch)?, launch);
        } else {
            for line in &lines.launches {
                plan.steps.push(step(files, &kernels, line)?);
            }
            let is_launched = |name: &String| plan.steps.iter().any(|it| it.kernel.name == *name);
            if let Some(idle) = kernels.iter().find(|kernel| !is_launched(&kernel.name)) {
                refuse!("no `// launch:` line launches the kernel {}", idle.name);
            }
            plan.resolve_names(Inputs::of(&replaced.kernels, &replaced.sites.same_arguments))?;
        }
        let is_pointer = |name: &String| {
            plan.inputs.iter().any(|it| it.name == *name && it.type_text.contains('*'))
        };
        if let Some((name, _)) = plan.zeroed.iter().find(|(name, _)| !is_pointer(name)) {
            refuse!("`// zero:` names `{name}`, which is not a pointer parameter");
        }
        Ok(plan)
    }

    /// Whether the host code stays as it is.
    pub fn is_unchanged(&self) -> bool {
        let keeps = |it: &Step| it.grid.is_empty() && it.block.is_empty() && it.shared.is_none();
        self.is_in_place
            && self.values.is_empty()
            && self.zeroed.is_empty()
            && self.steps.iter().all(keeps)
    }

    /// For each argument of `step`, the position of the input that it merely repeats.
    pub fn repeats(&self, step: &Step) -> Vec<Option<usize>> {
        step.args.iter().map(|arg| self.input_named(arg)).collect()
    }

    /// For each argument of `step`, whether it depends on where some scratch is.
    pub fn scratch_arguments(&self, step: &Step) -> Vec<bool> {
        let uses =
            |arg: &String| self.scratch.iter().any(|it| tokens::mentions(arg.as_bytes(), &it.name));
        step.args.iter().map(uses).collect()
    }

    pub(crate) fn input_named(&self, name: &str) -> Option<usize> {
        self.inputs.iter().position(|input| input.name == name)
    }

    pub(crate) fn expressions(&self) -> impl Iterator<Item = &String> {
        let steps = self.steps.iter().flat_map(|step| {
            let sizes = step.grid.iter().chain(&step.block).chain(&step.shared);
            sizes.chain(&step.args).chain(&step.template_args)
        });
        steps
            .chain(&self.when)
            .chain(self.scratch.iter().flat_map(|it| [&it.type_text, &it.count]))
            .chain(self.values.iter().map(|it| &it.value))
            .chain(self.zeroed.iter().map(|(_, count)| count))
    }

    /// The expressions of such a reply use the names that the new kernel gives to the parameters.
    fn add_only_launch(&mut self, kernel: KernelSource, launch: &DeclaredLaunch) {
        let old = &self.generic.parameters;
        let input = |(position, (old, new)): (usize, (&Parameter, &Parameter))| {
            let typed = if self.is_in_place { new } else { old };
            match &*new.name {
                "" => typed.named(&format!("{OWN_PREFIX}argument{position}")),
                name => typed.named(name),
            }
        };
        self.inputs = old.iter().zip(&kernel.parameters).enumerate().map(input).collect();
        let mut template_args = Vec::new();
        if self.is_in_place {
            let namespaces = self.generic.namespaces.clone();
            self.generic = KernelSource { namespaces, ..kernel.clone() };
        } else {
            template_args.extend(self.generic.template_parameters.iter().map(|it| it.name.clone()));
        }
        let own = self.inputs.iter().map(|input| input.name.clone());
        self.steps.push(Step {
            kernel,
            is_new: true,
            template_args,
            grid: launch.grid.clone(),
            block: launch.block.clone(),
            shared: launch.shared.clone(),
            args: own.chain(launch.args.iter().map(|arg| arg.name.clone())).collect(),
        });
    }

    fn resolve_names(&mut self, inputs: Inputs<'_>) -> Result<(), Refusal> {
        let buffers: Vec<String> = self.scratch.iter().map(|it| it.name.clone()).collect();
        for (position, name) in buffers.iter().enumerate() {
            let parameters = self.replaced.iter().flat_map(|kernel| &kernel.parameters);
            let mut taken = parameters.map(|it| &it.name).chain(&buffers[..position]);
            if taken.any(|other| other == name) {
                refuse!("a parameter or another buffer is called `{name}` too; rename the scratch");
            }
        }
        let (mut sizes, mut args) = (Vec::new(), Vec::new());
        for step in &mut self.steps {
            sizes.extend(step.grid.iter_mut().chain(&mut step.block).chain(&mut step.shared));
            args.extend(&mut step.args);
        }
        sizes.extend(self.when.iter_mut().chain(self.scratch.iter_mut().map(|it| &mut it.count)));
        sizes.extend(self.zeroed.iter_mut().flat_map(|(pointer, count)| [pointer, count]));
        for size in &sizes {
            if let Some(name) = buffers.iter().find(|it| tokens::mentions(size.as_bytes(), it)) {
                refuse!(
                    "the scratch `{name}` can only be an argument; for zeros, put `= 0` after it"
                );
            }
        }
        for expression in sizes.into_iter().chain(args) {
            *expression = inputs.resolve(expression)?;
        }
        self.inputs = inputs.parameters;
        Ok(())
    }

    /// The host converts and copies arguments, and so could run the members of a reply's own type.
    pub(super) fn refuse_own_types_by_value(&self, helpers: &[&String]) -> Result<(), Refusal> {
        for step in &self.steps {
            let by_value = step.kernel.parameters.iter().filter(|it| !it.is_pointer());
            let header = [&step.kernel.template_header].into_iter().filter(|_| step.is_new);
            for text in by_value.map(|it| &it.declaration).chain(header).chain(&step.template_args)
            {
                let is_own = |token: &&Token<'_>| helpers.iter().any(|name| token.is(name));
                if let Some(own) = tokens::code(text.as_bytes()).iter().find(is_own) {
                    refuse!(
                        "{} can take the new type `{}` only through a pointer",
                        step.kernel.name,
                        own.text
                    );
                }
            }
        }
        Ok(())
    }
}

fn step(files: &Files, kernels: &[KernelSource], line: &LaunchLine) -> Result<Step, Refusal> {
    let mut own = kernels.iter().filter(|kernel| kernel.name == line.kernel);
    let (kernel, is_new) = match (own.next(), own.next()) {
        (Some(kernel), None) => (kernel.clone(), true),
        (Some(_), Some(_)) => refuse!("the code must define the kernel {} only once", line.kernel),
        _ if KernelSource::all(files).iter().all(|kernel| kernel.name != line.kernel) => {
            refuse!(
                "`// launch:` names {}, which is no kernel of the code or the program",
                line.kernel
            )
        }
        _ => (KernelSource::find(files, &line.kernel, None)?, false),
    };
    // A default argument would be evaluated on the host.
    if line.args.len() != kernel.parameters.len() || line.args.len() > MOST_PARAMETERS {
        refuse!(
            "{} has {} parameters, and its launch gives {} arguments; give one for each, at most {MOST_PARAMETERS}",
            kernel.name,
            kernel.parameters.len(),
            line.args.len()
        );
    }
    let unless_old =
        |sizes: &[String], old: &str| if sizes == [old] { Vec::new() } else { sizes.to_vec() };
    Ok(Step {
        kernel,
        is_new,
        template_args: line.template_args.clone(),
        grid: unless_old(&line.grid, "old_grid"),
        block: unless_old(&line.block, "old_block"),
        shared: Some(line.shared.clone().unwrap_or_else(|| "0".into())),
        args: line.args.clone(),
    })
}

/// The one kernel of a reply that keeps the original's signature.
fn the_kernel(
    mut kernels: Vec<KernelSource>,
    original: &KernelSource,
    launch: &DeclaredLaunch,
) -> Result<KernelSource, Refusal> {
    let (Some(kernel), None) = (kernels.pop(), kernels.pop()) else {
        refuse!("the code must define the kernel {} exactly once", original.name);
    };
    let appended = kernel.parameters.iter().skip(original.parameters.len()).map(|p| &p.name);
    if kernel.parameters.len() < original.parameters.len()
        || !appended.eq(launch.args.iter().map(|arg| &arg.name))
    {
        refuse!(
            "keep the kernel's {} parameters; after them comes one for each `// arg:` line, and no other",
            original.parameters.len()
        );
    }
    if kernel.template_parameters.len() != original.template_parameters.len() {
        refuse!(
            "keep the kernel's template parameters as they are; use `constexpr int` constants for new sizes"
        );
    }
    Ok(kernel)
}
