//! Finds the kernels of a plan, and its probe, among those that the candidate compiles to.

use warpsmith_bench::{Build, Reason, ReasonKind};
use warpsmith_rewrite::{PROBE_NAME, Plan, template_arguments};
use warpsmith_workload::{KernelName, split_unit};

/// The candidate's symbols for one instantiation of the original.
pub(super) struct Instance {
    pub(super) probe: Option<String>,
    /// For each step, the instantiations of its kernel that it may launch.
    pub(super) kernels: Vec<Vec<String>>,
    /// The original's.
    template_arguments: Vec<String>,
}

impl Instance {
    pub(super) fn find(
        build: &Build,
        plan: &Plan,
        symbol: &str,
        appended: usize,
    ) -> Result<Self, Reason> {
        let original = &KernelName::of(symbol);
        let symbols = || build.module.kernels().iter().map(|kernel| &kernel.symbol);
        let named =
            |name: &str| nearest(symbols().filter(|it| KernelName::of(it).plain == name), symbol);
        let kernels = if plan.is_in_place {
            vec![vec![counterpart(build, symbol, appended)?]]
        } else {
            plan.steps.iter().map(|step| named(&step.kernel.name)).collect()
        };
        Ok(Self {
            probe: symbols()
                .find(|it| KernelName::of(it).qualified == probe_name(original))
                .cloned(),
            kernels,
            template_arguments: template_arguments(&original.qualified),
        })
    }

    /// `values` are the probe's, one for each template parameter of the step's kernel. A type goes
    /// by its name, and the run of the patched program shows whether that was right.
    pub(super) fn kernel_of(
        &self,
        plan: &Plan,
        position: usize,
        values: &[i64],
    ) -> Result<&String, Reason> {
        let step = &plan.steps[position];
        let mut symbols: Vec<&String> = self.kernels[position].iter().collect();
        for (at, (parameter, value)) in
            step.kernel.template_parameters().iter().zip(values).enumerate()
        {
            let wanted = if parameter.is_type() {
                let written = step.template_args.get(at).unwrap_or(&parameter.name);
                let mut own =
                    plan.generic.template_parameters().iter().zip(&self.template_arguments);
                own.find(|(own, _)| own.name == *written).map_or(written, |it| it.1).clone()
            } else {
                value.to_string()
            };
            let has_it = |symbol: &&String| {
                let arguments = template_arguments(&KernelName::of(symbol).qualified);
                arguments.get(at).is_some_and(|own| match &**own {
                    "true" | "false" => (own == "true") == (wanted == "1"),
                    own if parameter.is_type() => own == wanted,
                    own => own.trim_end_matches(['u', 'l']) == wanted,
                })
            };
            if symbols.iter().any(has_it) {
                symbols.retain(has_it);
            }
        }
        match symbols[..] {
            [only] => Ok(only),
            _ => Err(Reason::new(
                ReasonKind::Launch,
                format!(
                    "it is unclear which instantiation of {} is launched; spell out its template arguments",
                    step.kernel.name
                ),
            )),
        }
    }
}

pub(super) fn probe_name(kernel: &KernelName) -> String {
    let (path, arguments) =
        kernel.qualified.split_at(kernel.qualified.find('<').unwrap_or(kernel.qualified.len()));
    format!("{}{PROBE_NAME}{arguments}", path.strip_suffix(&kernel.plain).unwrap_or_default())
}

/// The kernel of `build` with the original's name and parameter types, but for `const`.
pub(super) fn counterpart(build: &Build, symbol: &str, appended: usize) -> Result<String, Reason> {
    let original = KernelName::of(symbol);
    let bare = |text: &String| text.replace("const", "").replace("restrict", "").replace(' ', "");
    let is_alike = |name: KernelName| {
        let own = name.parameter_types.len().saturating_sub(appended);
        name.qualified == original.qualified
            && name.parameter_types[..own]
                .iter()
                .map(bare)
                .eq(original.parameter_types.iter().map(bare))
    };
    let symbols = build.module.kernels().iter().map(|kernel| &kernel.symbol);
    let found = nearest(symbols.filter(|it| is_alike(KernelName::of(it))), symbol);
    let changed = || {
        Reason::new(
            ReasonKind::Compile,
            format!(
                "keep the parameter types of {}: {}",
                original.plain,
                original.parameter_types.join(", ")
            ),
        )
    };
    found.into_iter().next().ok_or_else(changed)
}

/// Where several units have a kernel of one name, those of the original's unit.
fn nearest<'a>(namesakes: impl Iterator<Item = &'a String>, original: &str) -> Vec<String> {
    let (own, others): (Vec<_>, Vec<_>) =
        namesakes.cloned().partition(|it| split_unit(it).1 == split_unit(original).1);
    if own.is_empty() { others } else { own }
}
