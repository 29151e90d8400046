//! A proposal put into a copy of the user's files and compiled, with the launches that it plans.

mod diagnostics;
mod own_lines;
mod probe;
mod ranking;
mod symbols;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use warpsmith_bench::{
    Build, Call, CandidateBuild, LaunchPlan, Origin, Reason, ReasonKind, Variation,
};
use warpsmith_emulator::Kernel;
use warpsmith_error::Error;
use warpsmith_rewrite::{Candidate, Refusal, Spliced, splice};
use warpsmith_workload::{self as workload, KernelName, Sources, stable_name};

use crate::chains::groups;
use crate::original::Original;
use crate::precision::new_fast_intrinsic;
use crate::project::Project;
use crate::selection::{Selection, distinct_sites};
use crate::shared_kernel::SharedKernel;
use diagnostics::compile_error;
use own_lines::in_own_lines;
use probe::Probe;
use ranking::{keeping, ptx_for_ranking};
use symbols::{Instance, probe_name};

pub struct CompiledCandidate {
    pub candidate: Candidate,
    pub(crate) edited_launches: Vec<String>,
    build: Build,
    extent: Extent,
    /// By the symbol of the replaced kernel whose template parameters the plan uses.
    instances: BTreeMap<String, Instance>,
    sm_count: u32,
    /// Those of its code and of its launch comments.
    words: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Program,
    Kernel,
}

impl CompiledCandidate {
    /// The inner error is the proposal's fault.
    pub fn compile(
        original: Original<'_>,
        selection: &Selection,
        code: &str,
    ) -> Result<Result<Self, Reason>, Error> {
        Self::compile_as(original, selection, code, Extent::Program)
    }

    /// The same, but sooner. The result may lack the rest of the program, which a full check needs.
    pub fn compile_for_ranking(
        original: Original<'_>,
        selection: &Selection,
        code: &str,
    ) -> Result<Result<Self, Reason>, Error> {
        match Self::compile_as(original, selection, code, Extent::Kernel)? {
            Ok(compiled) => Ok(Ok(compiled)),
            Err(_) => Self::compile(original, selection, code),
        }
    }

    fn compile_as(
        original: Original<'_>,
        selection: &Selection,
        code: &str,
        extent: Extent,
    ) -> Result<Result<Self, Reason>, Error> {
        let Original { context, project, .. } = original;
        let (candidate, spliced) = match read(original, selection, code) {
            Ok(both) => both,
            Err(reason) => return Ok(Err(reason)),
        };
        let plan = &candidate.plan;
        let symbols = match plan.replaced.len() {
            1 => selection.symbols.clone(),
            _ => {
                let all = project.build.module.kernels().iter().map(|kernel| kernel.symbol.clone());
                all.filter(|symbol| KernelName::of(symbol).plain == plan.generic.name).collect()
            }
        };
        let names = || symbols.iter().map(|symbol| KernelName::of(symbol));
        let probed = names().filter(|_| spliced.probe_line.is_some());
        let mut needed = Vec::from_iter(probed.map(|name| probe_name(&name)));
        let sources = Sources {
            main: project.build.sources.main.clone(),
            files: spliced.probed_files.clone(),
        };
        // Only host code says which instantiations of a plan's own kernels are needed.
        let extent = if plan.is_in_place { extent } else { Extent::Program };
        let ptx = if extent == Extent::Kernel {
            needed.extend(names().map(|name| name.qualified));
            ptx_for_ranking(original, selection, &sources, &needed)
        } else {
            let unit = context.compiler.unit_reading(&sources, &selection.source.file);
            let whole = project.instantiations.appended_to(project.compilable(context, &sources));
            context.compiler.proposed_ptx(&whole.with_appended_to(&unit, &keeping(&needed)))
        };
        let ptx = match ptx {
            Err(workload::Error::Compile(diagnostics)) => {
                let reason = compile_error(&diagnostics, &sources, &spliced);
                return Ok(Err(in_own_lines(reason, code, &sources, &selection.source.file)));
            }
            other => other?,
        };
        let build = Build::new(sources, ptx)?;
        let instances = symbols.into_iter().map(|symbol| {
            let instance = Instance::find(&build, plan, &symbol, candidate.launch.args.len())?;
            Ok((symbol, instance))
        });
        Ok(instances.collect::<Result<_, Reason>>().and_then(|instances| {
            let compiled = Self {
                candidate,
                edited_launches: spliced.edited_launches,
                build,
                extent,
                instances,
                sm_count: context.target.model.sms,
                words: code
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .map(str::to_owned)
                    .collect(),
            };
            compiled.refuse_side_effects(&project.build).map(|()| compiled)
        }))
    }

    /// Why no candidate can have another grid or block, if none can.
    pub fn obstacle_to_launch(original: Original<'_>, selection: &Selection) -> Option<String> {
        let code = format!("// block: 32\n{}", selection.source.text);
        let reason = read(original, selection, &code).err()?;
        reason.message.contains("keep the old launch").then_some(reason.message)
    }

    /// `reason`, by the lines of `code`, which this was compiled from.
    pub fn in_own_lines(&self, reason: Reason, code: &str) -> Reason {
        in_own_lines(reason, code, &self.build.sources, &self.candidate.plan.replaced[0].file)
    }

    pub fn is_only_for_ranking(&self) -> bool {
        self.extent == Extent::Kernel
    }

    /// The kernels whose consecutive launches it replaces.
    pub fn replaced(&self) -> Vec<String> {
        self.candidate.plan.replaced.iter().map(|kernel| kernel.name.clone()).collect()
    }

    /// Whether a patch can hold only one of the two: they replace one kernel, or one launches a
    /// kernel that the other replaces.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let takes_from = |own: &Self, other: &Self| {
            let plan = &other.candidate.plan;
            let launched = plan.steps.iter().filter(|step| !step.is_new).map(|step| &step.kernel);
            plan.replaced.iter().chain(launched).any(|it| own.replaced().contains(&it.name))
        };
        takes_from(self, other) || takes_from(other, self)
    }

    /// The kernels that its steps launch, in their order, in every instantiation.
    pub(crate) fn own_kernels(&self) -> impl Iterator<Item = &Kernel> {
        let symbols = self.instances.values().flat_map(|it| it.kernels.iter().flatten());
        symbols.filter_map(|symbol| self.build.module.kernel(symbol))
    }

    #[doc(hidden)]
    pub fn has_same_instructions(&self, other: &Self) -> bool {
        let code = |kernel: &Kernel| kernel.fingerprint;
        self.own_kernels().map(code).eq(other.own_kernels().map(code))
    }

    /// Equal for candidates with the same PTX, plan and constants to tune.
    pub fn fingerprint(&self) -> u64 {
        let (mut hasher, plan) = (DefaultHasher::new(), &self.candidate.plan);
        let probes =
            self.instances.values().filter_map(|it| self.build.module.kernel(it.probe.as_ref()?));
        for kernel in self.own_kernels().chain(probes) {
            (kernel.fingerprint, kernel.max_threads_per_block, kernel.static_shared_bytes)
                .hash(&mut hasher);
        }
        (self.replaced(), plan.raises_shared_limit).hash(&mut hasher);
        plan.scratch.iter().for_each(|scratch| scratch.is_zeroed.hash(&mut hasher));
        self.candidate.tunables.iter().for_each(|tunable| tunable.values.hash(&mut hasher));
        hasher.finish()
    }

    /// What must hold for the patch to be right, beside what its check assumes. `declared` are the proposer's.
    pub fn assumptions(
        &self,
        project: &Project,
        selection: &Selection,
        declared: &[String],
        shared: Option<&SharedKernel>,
    ) -> Vec<String> {
        let (source, mut all) = (&selection.source, Vec::new());
        if let Some(shared) = shared {
            all.push(shared.assumption());
        } else if self.candidate.plan.is_in_place && !self.candidate.plan.is_unchanged() {
            if self.edited_launches.is_empty() {
                all.push(format!("you change every launch of {} to the one in the comment above it; these files hold none to edit", source.name));
            } else if project.spec.is_some() || source.file != project.build.sources.main {
                all.push(format!("no other file launches {}", source.name));
            }
        }
        all.extend(project.device_only.iter().map(|device_only| device_only.assumption()));
        // The check says itself which pointers must not overlap.
        all.extend(
            declared.iter().filter(|assumption| !assumption.contains("not overlap")).cloned(),
        );
        all
    }

    /// What this candidate launches in place of `replaced`.
    pub(crate) fn planned(&self, replaced: &[Call]) -> Result<LaunchPlan, Reason> {
        let plan = &self.candidate.plan;
        let instance = replaced.iter().find_map(|call| self.instances.get(&call.symbol));
        let Some(instance) = instance.filter(|_| replaced.len() == plan.replaced.len()) else {
            return Err(Reason::new(ReasonKind::Launch, "an instantiation is missing"));
        };
        Probe { build: &self.build, plan, instance, sm_count: self.sm_count, replaced }
            .launch_plan()
    }

    /// A candidate may change no other kernel, and may keep no state of its own.
    fn refuse_side_effects(&self, original: &Build) -> Result<(), Reason> {
        let refused = |why: String| Err(Reason::new(ReasonKind::Compile, why));
        let new = self.candidate.plan.steps.iter().filter(|step| step.is_new);
        let own_names: BTreeSet<&String> = new.map(|step| &step.kernel.name).collect();
        // nvcc may number a kernel's registers otherwise when only its neighbour changes.
        let is_in_doubt = self.candidate.can_affect_other_code(&original.sources.files);
        let kernels = original.module.kernels().iter().filter(|_| is_in_doubt);
        for kernel in kernels.filter(|it| !own_names.contains(&KernelName::of(&it.symbol).plain)) {
            let after = self.build.module.kernel(&kernel.symbol);
            if after.is_some_and(|after| after.fingerprint != kernel.fingerprint) {
                return refused(format!(
                    "the change also alters the kernel {}",
                    KernelName::of(&kernel.symbol).plain
                ));
            }
        }
        let is_old = |symbol: &str| {
            original
                .module
                .variables()
                .iter()
                .any(|v| stable_name(&v.symbol) == stable_name(symbol))
        };
        let used: Vec<&String> = self.own_kernels().flat_map(|k| &k.variables).collect();
        let mut variables = self
            .build
            .module
            .variables()
            .iter()
            .filter(|variable| used.contains(&&variable.symbol));
        match variables.find(|v| !v.is_constant && v.initializer.is_empty() && !is_old(&v.symbol)) {
            Some(variable) => refused(format!(
                "the new device variable {} would break under concurrent streams",
                stable_name(&variable.symbol)
            )),
            None => Ok(()),
        }
    }
}

impl CandidateBuild for CompiledCandidate {
    fn build(&self) -> &Build {
        &self.build
    }

    fn is_tidied_later(&self) -> bool {
        true
    }

    fn call(&self, origin: Origin, original: &Call) -> Result<Option<Call>, Reason> {
        let plan = self.plan(origin, std::slice::from_ref(original), &Variation::default())?;
        let only = plan.filter(|it| it.steps.len() == 1 && self.candidate.plan.scratch.is_empty());
        Ok(only.map(|mut it| it.steps.remove(0).call))
    }

    fn plan(
        &self,
        _: Origin,
        replaced: &[Call],
        variation: &Variation,
    ) -> Result<Option<LaunchPlan>, Reason> {
        // It was compiled with the constants as they are.
        let constants =
            variation.other_sizes.iter().filter(|size| size.is_constant && size.old != size.new);
        if constants.filter_map(|size| size.name.as_ref()).any(|name| self.words.contains(name)) {
            return Ok(None);
        }
        self.planned(replaced).map(Some)
    }

    fn must_fit_default_shared(&self) -> bool {
        !self.candidate.plan.raises_shared_limit
    }
}

/// The proposal and the files with it, unless it is refused before it is compiled.
fn read(
    Original { context, project, recordings }: Original<'_>,
    selection: &Selection,
    code: &str,
) -> Result<(Candidate, Spliced), Reason> {
    let refused = |Refusal(why)| Reason::new(ReasonKind::Compile, why);
    let sources = &project.build.sources;
    let candidate = Candidate::read(code, &sources.files, &selection.source).map_err(refused)?;
    if !candidate.plan.is_in_place && !project.takes_plans() {
        let why = "this kernel is launched from a spec, which holds no plans; give one kernel, with no `// launch:` or `// when:`";
        return Err(Reason::new(ReasonKind::Compile, why));
    }
    let spliced = splice(&sources.files, &selection.source, &candidate).map_err(refused)?;
    if let Some(reason) = new_fast_intrinsic(context, sources, &spliced.files) {
        let patched = Sources { main: sources.main.clone(), files: spliced.files };
        let reason = in_own_lines(reason, code, &patched, &selection.source.file);
        return Err(Reason { kind: ReasonKind::Compile, ..reason });
    }
    let written = spliced.edited_launches.iter().collect::<HashSet<_>>().len();
    let run = match &candidate.plan.replaced[..] {
        [_] => selection.sites_run,
        fused => {
            let names: Vec<String> = fused.iter().map(|it| it.name.clone()).collect();
            distinct_sites(recordings.iter().flat_map(|run| groups(run, &names)).map(|it| &it[0]))
        }
    };
    if written > run {
        let why = format!(
            "the kernel is launched in {written} ways, and only {run} ran; keep the old launch, or reach the others with `--run`"
        );
        return Err(Reason::new(ReasonKind::Unsupported, why));
    }
    Ok((candidate, spliced))
}
