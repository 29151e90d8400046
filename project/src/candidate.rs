//! A proposal put into a copy of the user's files and compiled, with the launch that it declares.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use warpsmith_bench::{Build, Call, Contender, Origin, Reason, ReasonKind, Variation};
use warpsmith_emulator::{End, Launch, Options, Region};
use warpsmith_error::Error;
use warpsmith_rewrite::{Candidate, PROBE_NAME, ProbeLayout, Refusal, Spliced, splice};
use warpsmith_workload::{self as workload, Diagnostics, Fill, KernelName, Sources, stable_name};

use crate::context::Context;
use crate::precision::new_fast_intrinsic;
use crate::project::Project;
use crate::selection::Selection;
use crate::shared_kernel::SharedKernel;

const MOST_ERRORS_SHOWN: usize = 5;
/// Outside the range of recorded buffers.
const PROBE_OUTPUT_ADDRESS: u64 = 0x1000_0000;

pub struct CompiledCandidate {
    pub candidate: Candidate,
    pub(crate) edited_launches: Vec<String>,
    build: Build,
    /// For each of the original's symbols, the candidate's and its probe's.
    symbols: HashMap<String, (String, Option<String>)>,
    sm_count: u32,
    /// Those of its code and of its launch comments.
    words: HashSet<String>,
}

impl CompiledCandidate {
    /// The inner error is the proposal's fault.
    pub fn compile(
        context: &Context<'_>,
        project: &Project,
        selection: &Selection,
        code: &str,
    ) -> Result<Result<Self, Reason>, Error> {
        let original = &project.build.sources;
        let read = Candidate::read(code, &original.files, &selection.source);
        let (spliced, candidate) = match read.and_then(|candidate| {
            Ok((splice(&original.files, &selection.source, &candidate)?, candidate))
        }) {
            Ok(both) => both,
            Err(Refusal(why)) => return Ok(Err(Reason::new(ReasonKind::Compile, why))),
        };
        if let Some(reason) = new_fast_intrinsic(context, original, &spliced.files) {
            return Ok(Err(Reason { kind: ReasonKind::Compile, ..reason }));
        }
        let written: HashSet<&String> = spliced.edited_launches.iter().collect();
        if written.len() > selection.sites_run {
            let why = format!(
                "the kernel is launched in {} ways, and only {} ran; keep the old launch, or reach the others with `--run`",
                written.len(),
                selection.sites_run
            );
            return Ok(Err(Reason::new(ReasonKind::Unsupported, why)));
        }
        let names: Vec<KernelName> =
            selection.symbols.iter().map(|symbol| KernelName::of(symbol)).collect();
        let mut appended = project.instantiation.clone();
        for (number, name) in names.iter().enumerate().filter(|_| spliced.probe_line.is_some()) {
            appended += &format!(" void* warpsmith_keep_{number} = (void*){};", probe_name(name));
        }
        let sources = Sources { main: original.main.clone(), files: spliced.probed_files.clone() };
        let ptx = match context
            .compiler
            .proposed_ptx(&project.compilable(context, &sources).with_appended(&appended))
        {
            Err(workload::Error::Compile(diagnostics)) => {
                return Ok(Err(compile_error(&diagnostics, &sources, &spliced)));
            }
            other => other?,
        };
        let build = Build::new(sources, ptx)?;
        let symbols = selection.symbols.iter().zip(&names).map(|(symbol, name)| {
            let own = counterpart(&build, name, candidate.launch.args.len())?;
            let probe = build
                .module
                .kernels()
                .iter()
                .find(|k| KernelName::of(&k.symbol).qualified == probe_name(name));
            Ok((symbol.clone(), (own, probe.map(|probe| probe.symbol.clone()))))
        });
        Ok(symbols.collect::<Result<HashMap<_, _>, Reason>>().and_then(|symbols| {
            let compiled = Self {
                candidate,
                edited_launches: spliced.edited_launches,
                build,
                symbols,
                sm_count: context.target.model.sms,
                words: code
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .map(str::to_owned)
                    .collect(),
            };
            compiled.refuse_side_effects(&project.build).map(|()| compiled)
        }))
    }

    /// The candidate's symbols, one for each instantiation.
    pub(crate) fn own_symbols(&self) -> impl Iterator<Item = &String> {
        self.symbols.values().map(|(own, _)| own)
    }

    /// Equal for candidates with the same PTX, launch and constants to tune.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let symbols =
            self.symbols.values().flat_map(|(own, probe)| std::iter::once(own).chain(probe));
        let kernels = symbols.filter_map(|symbol| self.build.module.kernel(symbol));
        let prints =
            kernels.map(|it| (it.fingerprint, it.max_threads_per_block, it.static_shared_bytes));
        BTreeSet::from_iter(prints).hash(&mut hasher);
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
        } else if !self.candidate.launch.is_unchanged() {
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

    /// What this candidate launches in place of `original`.
    pub(crate) fn declared_call(&self, original: &Call) -> Result<Call, Reason> {
        let failed = |why: &str| Reason::new(ReasonKind::Launch, why);
        let (symbol, probe) = self
            .symbols
            .get(&original.symbol)
            .ok_or_else(|| failed("an instantiation is missing"))?;
        let (declared, mut launch) = (&self.candidate.launch, original.launch.clone());
        if declared.is_unchanged() {
            return Ok(Call { symbol: symbol.clone(), launch, fills: Vec::new() });
        }
        let layout = ProbeLayout::of(declared);
        let words =
            probe.as_ref().and_then(|probe| self.run_probe(probe, &original.launch, layout));
        let words = words.ok_or_else(|| failed("the launch comments cannot be evaluated"))?;
        let size = |word: usize| {
            u32::try_from(words[word]).map_err(|_| {
                failed(&format!("a launch comment gives {}, which is out of range", words[word]))
            })
        };
        for (first, declared, sizes) in [
            (ProbeLayout::GRID, &declared.grid, &mut launch.grid),
            (ProbeLayout::BLOCK, &declared.block, &mut launch.block),
        ] {
            if !declared.is_empty() {
                *sizes = [size(first)?, size(first + 1)?, size(first + 2)?];
            }
        }
        if declared.shared.is_some() {
            launch.dynamic_shared_bytes = size(ProbeLayout::SHARED)?;
        }
        let appended = self
            .build
            .module
            .kernel(symbol)
            .into_iter()
            .flat_map(|kernel| &kernel.params)
            .skip(launch.args.len());
        for (position, param) in appended.enumerate().take(layout.appended_args) {
            launch
                .args
                .push(words[layout.arg(position)].to_le_bytes()[..param.size.min(8)].to_vec());
        }
        let fill = |position| Fill {
            address: words[layout.zero(position)] as u64,
            bytes: words[layout.zero(position) + 1] as u64,
            value: 0,
        };
        Ok(Call { symbol: symbol.clone(), launch, fills: (0..layout.zeroed).map(fill).collect() })
    }

    fn run_probe(&self, probe: &str, original: &Launch, layout: ProbeLayout) -> Option<Vec<i64>> {
        let dim3 = |sizes: [u32; 3]| sizes.map(u32::to_le_bytes).concat();
        let mut args = vec![
            PROBE_OUTPUT_ADDRESS.to_le_bytes().to_vec(),
            dim3(original.grid),
            dim3(original.block),
            self.sm_count.to_le_bytes().to_vec(),
        ];
        args.extend(original.args.iter().cloned());
        let launch = Launch { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, args };
        let mut bytes = vec![0; 8 * layout.words()];
        let output = Region {
            address: PROBE_OUTPUT_ADDRESS,
            bytes: &mut bytes,
            name: "the launch".into(),
            symbol: None,
        };
        let options = Options { instruction_limit: Some(100_000), ..Options::default() };
        let module = &self.build.module;
        let outcome = warpsmith_emulator::run(
            module,
            module.kernel(probe)?,
            &launch,
            &mut [output],
            &options,
        );
        (outcome.end == End::Completed)
            .then(|| bytes.as_chunks().0.iter().map(|word| i64::from_le_bytes(*word)).collect())
    }

    /// A candidate may change no other kernel, and may keep no state of its own.
    fn refuse_side_effects(&self, original: &Build) -> Result<(), Reason> {
        let refused = |why: String| Err(Reason::new(ReasonKind::Compile, why));
        let own_name = self.symbols.keys().next().map(|symbol| KernelName::of(symbol).plain);
        for kernel in original
            .module
            .kernels()
            .iter()
            .filter(|k| Some(KernelName::of(&k.symbol).plain) != own_name)
        {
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
        let used: Vec<&String> = self
            .own_symbols()
            .filter_map(|own| self.build.module.kernel(own))
            .flat_map(|k| &k.variables)
            .collect();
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

impl Contender for CompiledCandidate {
    fn build(&self) -> &Build {
        &self.build
    }

    fn call(&self, _: Origin, original: &Call) -> Result<Option<Call>, Reason> {
        self.declared_call(original).map(Some)
    }

    fn call_varied(
        &self,
        origin: Origin,
        original: &Call,
        variation: &Variation,
    ) -> Result<Option<Call>, Reason> {
        // It was compiled with the constants as they are.
        let constants =
            variation.other_sizes.iter().filter(|size| size.is_constant && size.old != size.new);
        if constants.filter_map(|size| size.name.as_ref()).any(|name| self.words.contains(name)) {
            return Ok(None);
        }
        self.call(origin, original)
    }
}

fn probe_name(kernel: &KernelName) -> String {
    let (path, arguments) =
        kernel.qualified.split_at(kernel.qualified.find('<').unwrap_or(kernel.qualified.len()));
    format!("{}{PROBE_NAME}{arguments}", path.strip_suffix(&kernel.plain).unwrap_or_default())
}

/// The kernel of `build` with the original's name and parameter types, but for `const`.
fn counterpart(build: &Build, original: &KernelName, appended: usize) -> Result<String, Reason> {
    let bare = |text: &String| text.replace("const", "").replace("restrict", "").replace(' ', "");
    let is_alike = |name: KernelName| {
        let own = name.parameter_types.len().saturating_sub(appended);
        name.qualified == original.qualified
            && name.parameter_types[..own]
                .iter()
                .map(bare)
                .eq(original.parameter_types.iter().map(bare))
    };
    let found =
        build.module.kernels().iter().find(|kernel| is_alike(KernelName::of(&kernel.symbol)));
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
    found.map(|kernel| kernel.symbol.clone()).ok_or_else(changed)
}

/// Quotes only from our own copy of the program: the compiler would quote any file that it was led to.
fn compile_error(diagnostics: &Diagnostics, sources: &Sources, spliced: &Spliced) -> Reason {
    let mut reason = Reason::new(ReasonKind::Compile, "");
    let mut messages: Vec<String> = Vec::new();
    for (place, message) in diagnostics.errors() {
        let own = place.and_then(|(file, line)| Some((file, line, sources.line(file, line)?)));
        let text = match own {
            Some((_, line, quoted))
                if Some(line) == spliced.probe_line && quoted.contains(PROBE_NAME) =>
            {
                format!("{message}, in a launch comment")
            }
            Some((file, line, quoted)) => {
                (reason.file, reason.line) =
                    (reason.file.or(Some(file.to_owned())), reason.line.or(Some(line)));
                format!("{message}, in `{quoted}`")
            }
            None => message.to_owned(),
        };
        if !messages.contains(&text) && messages.len() < MOST_ERRORS_SHOWN {
            messages.push(text);
        }
    }
    let message = if messages.is_empty() {
        "the compiler failed with no message".to_owned()
    } else {
        messages.join("\n")
    };
    Reason { message, ..reason }
}
