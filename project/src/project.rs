//! A user's file, compiled, with the launches that its `main` or its spec makes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use warpsmith_bench::{BudgetedExecutor, Build};
use warpsmith_emulator::Region;
use warpsmith_error::Error;
use warpsmith_rewrite::{Files, KernelSource, Refusal};
use warpsmith_session::digest;
use warpsmith_workload::{
    self as workload, Capture, Executor, KernelName, Program, Recording, Sources, Spec, stable_name,
};

use crate::context::Context;
use crate::device_only::DeviceOnly;
use crate::precondition::Assumed;
use crate::spec_sources::{Instantiations, complete_geometry};

pub struct Project {
    pub build: Build,
    pub spec: Option<Spec>,
    pub(crate) instantiations: Instantiations,
    /// If the kernel is compiled without the rest of its file.
    pub(crate) device_only: Option<DeviceOnly>,
    /// What `--assume` and the spec promise of the kernels' inputs.
    pub(crate) assumed: Vec<Assumed>,
    /// By the symbols of a kernel, whether NVRTC compiles it as nvcc does.
    pub(crate) nvrtc_agrees: Mutex<HashMap<Vec<String>, bool>>,
    program: Option<Program>,
}

impl Project {
    /// A spec beside the file is used even if the file has a `main`; failing that, `default_spec` is.
    pub fn open(
        context: &Context<'_>,
        file: &Path,
        default_spec: Option<&Spec>,
    ) -> Result<Self, Error> {
        let spec_path = Spec::path_for(file);
        if let Some(spec) =
            if spec_path.exists() { Some(Spec::read(&spec_path)?) } else { default_spec.cloned() }
        {
            if let Some(kernel) = &spec.unlaunched_kernel {
                context.progress.note(&format!(
                    "{kernel} is not launched, since each [[launch]] in {} names another kernel; give it a [[launch]] too",
                    spec.path.display()
                ));
            }
            return Self::with_spec(context, file, spec);
        }
        context.progress.stage(&format!("compiling {}", file.display()));
        let (sources, absent) = context.compiler.load_present(file)?;
        let cannot_link = |cause: String| Error::CannotLink { file: file.to_owned(), cause };
        if let Some(name) = absent.first() {
            let advice = advice_on_headers(context, &absent);
            return Err(cannot_link(format!("{name}: No such file; {advice}")));
        }
        Self::build(context, sources, None, None).map_err(|error| match error {
            Error::Workload(workload::Error::NoMain) => Error::NeedsSpec(file.to_owned()),
            Error::Workload(
                cause @ (workload::Error::Unsupported(_)
                | workload::Error::Undefined(_)
                | workload::Error::Clash(_)),
            ) => cannot_link(cause.to_string()),
            other => other,
        })
    }

    pub(crate) fn with_spec(context: &Context<'_>, file: &Path, spec: Spec) -> Result<Self, Error> {
        Self::whole_or_device_only(context, file, |sources, device_only| {
            let names = spec.launches().iter().map(|it| Spec::plain_name(&it.kernel).to_owned());
            let device_only = device_only.map(|device_only| device_only.of(names.collect()));
            Self::build(context, sources.clone(), Some(spec.clone()), device_only)
        })
    }

    /// Only the device code, for a file that need not run.
    pub(crate) fn open_without_launches(context: &Context<'_>, file: &Path) -> Result<Self, Error> {
        let compile = |sources: &Sources, device_only: Option<DeviceOnly>| {
            let ptx = context.compiler.ptx(&compilable(context, device_only.as_ref(), sources))?;
            Ok(Self {
                build: Build::new(sources.clone(), ptx)?,
                spec: None,
                instantiations: Instantiations::default(),
                device_only,
                assumed: Vec::new(),
                nvrtc_agrees: Mutex::default(),
                program: None,
            })
        };
        Self::whole_or_device_only(context, file, |sources, device_only| {
            let Some(device_only) = device_only else { return compile(sources, None) };
            let names: Vec<String> =
                KernelSource::all(&sources.files).into_iter().map(|it| it.name).collect();
            compile(sources, Some(device_only.of(names.clone()))).or_else(|error| {
                let (able, unable): (Vec<_>, Vec<_>) = names.into_par_iter().partition(|name| {
                    compile(sources, Some(device_only.of(vec![name.clone()]))).is_ok()
                });
                if able.is_empty() {
                    return Err(error);
                }
                context.progress.note(&format!(
                    "these kernels need what is missing, and are left out: {}",
                    unable.join(", ")
                ));
                compile(sources, Some(device_only.of(able)))
            })
        })
    }

    fn whole_or_device_only(
        context: &Context<'_>,
        file: &Path,
        build: impl Fn(&Sources, Option<&DeviceOnly>) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        context.progress.stage(&format!("compiling {}", file.display()));
        let (sources, absent) = context.compiler.load_present(file)?;
        let device_only = match DeviceOnly::for_absent(absent) {
            Some(device_only) => device_only,
            None => match build(&sources, None) {
                Err(Error::Workload(error)) => DeviceOnly::for_nvcc_error(&error).ok_or(error)?,
                other => return other,
            },
        };
        let cause = device_only.cause();
        let advice =
            if device_only.lacks_headers() { "; `-I DIR` adds a folder of headers" } else { "" };
        context.progress.note(&format!("compiling the device code alone, since {cause}{advice}"));
        build(&sources, Some(&device_only)).map_err(|error| match error {
            Error::Workload(workload::Error::Compile(why)) if device_only.lacks_headers() => {
                Error::NeedsHeaders { cause: cause.to_owned(), why }
            }
            other => other,
        })
    }

    /// `sources` as the compilers get them.
    pub(crate) fn compilable(&self, context: &Context<'_>, sources: &Sources) -> Sources {
        compilable(context, self.device_only.as_ref(), sources)
    }

    /// The files that the compilers do not get as they are on the disk.
    pub(crate) fn edited(&self, context: &Context<'_>) -> Files {
        let mut edited = self.compilable(context, &self.build.sources).files;
        edited.retain(|path, bytes| !fs::read(path).is_ok_and(|saved| saved == *bytes));
        edited
    }

    pub(crate) fn build(
        context: &Context<'_>,
        sources: Sources,
        spec: Option<Spec>,
        device_only: Option<DeviceOnly>,
    ) -> Result<Self, Error> {
        let compiler = &context.compiler;
        let Some(mut spec) = spec else {
            let program = compiler.program(&sources)?;
            let build = Build::new(sources, program.ptx.clone())?;
            return Ok(Self {
                build,
                spec: None,
                instantiations: Instantiations::default(),
                device_only,
                assumed: Vec::new(),
                nvrtc_agrees: Mutex::default(),
                program: Some(program),
            });
        };
        complete_geometry(&mut spec, &sources);
        let instantiations = Instantiations::of(context, &sources, &spec);
        let compilable = compilable(context, device_only.as_ref(), &sources);
        let ptx = compiler.ptx(&instantiations.appended_to(compilable))?;
        Ok(Self {
            build: Build::new(sources, ptx)?,
            assumed: Vec::new(),
            spec: Some(spec),
            instantiations,
            device_only,
            nvrtc_agrees: Mutex::default(),
            program: None,
        })
    }

    /// The same project, from other sources or with another spec.
    pub(crate) fn rebuilt(
        &self,
        context: &Context<'_>,
        sources: Sources,
        spec: Option<Spec>,
    ) -> Result<Self, Error> {
        Ok(Self {
            assumed: self.assumed.clone(),
            ..Self::build(context, sources, spec, self.device_only.clone())?
        })
    }

    /// Runs the program once for each command line, executing launches while the budget lasts.
    pub fn record(&self, context: &Context<'_>) -> Result<Vec<Recording>, Error> {
        self.check_kernel_name(context)?;
        self.record_any_kernel(context)
    }

    /// The same, whether or not the program has the kernel that `--kernel` names.
    pub(crate) fn record_any_kernel(&self, context: &Context<'_>) -> Result<Vec<Recording>, Error> {
        if self.spec.is_some() && context.runs.iter().any(|args| !args.is_empty()) {
            context
                .progress
                .note("`--run` has no effect, because the spec stands in for the program");
        }
        if let Some(spec) = &self.spec {
            return spec.at_each_size().map(|spec| self.record_spec(context, &spec)).collect();
        }
        context
            .runs
            .iter()
            .map(|args| self.run(context, args, &mut BudgetedExecutor::new(context.budget)))
            .collect()
    }

    /// With a spec, nothing is executed: its launches are only recorded.
    pub fn run(
        &self,
        context: &Context<'_>,
        args: &[String],
        executor: &mut dyn Executor,
    ) -> Result<Recording, Error> {
        self.run_until(context, args, executor, None)
    }

    pub(crate) fn run_until(
        &self,
        context: &Context<'_>,
        args: &[String],
        executor: &mut dyn Executor,
        awaited: Option<workload::Awaited>,
    ) -> Result<Recording, Error> {
        if let Some(program) = &self.program {
            context.progress.stage(&format!("running the program {}", args.join(" ")));
            let (device, output) = (context.target.model.device(), context.program_output);
            let capture = Capture { args, device, output, time_limit: context.program_time_limit };
            let recording = capture.run_until(program, &self.build.module, executor, awaited);
            if let Some(summary) = program.library_calls().summary() {
                context.progress.note(&summary);
            }
            return Ok(recording?);
        }
        self.spec.as_ref().map_or(Ok(Recording::default()), |spec| self.record_spec(context, spec))
    }

    /// Those of the program's latest run.
    #[doc(hidden)]
    pub fn library_calls(&self) -> workload::LibraryCalls {
        self.program.as_ref().map(Program::library_calls).unwrap_or_default()
    }

    /// Hands every launch to `executor`, a spec's too, and gives the program's exit status.
    pub fn execute(
        &self,
        context: &Context<'_>,
        args: &[String],
        executor: &mut dyn Executor,
    ) -> Result<Option<i32>, Error> {
        let Recording { launches, samples, exit, .. } = self.run(context, args, executor)?;
        for sample in samples.into_iter().filter(|_| self.spec.is_some()) {
            let record = &launches[sample.launch];
            let mut buffers = sample.buffers;
            let symbol_of = |name: &String| {
                let mut symbols = self.build.module.variables().iter().map(|it| &it.symbol);
                symbols.find(|symbol| stable_name(symbol) == *name).cloned()
            };
            let mut memory: Vec<Region<'_>> = buffers
                .iter_mut()
                .map(|buffer| Region {
                    address: buffer.address,
                    bytes: Arc::make_mut(&mut buffer.bytes).as_mut_slice(),
                    name: buffer.variable.clone().unwrap_or_default(),
                    symbol: buffer.variable.as_ref().and_then(symbol_of),
                })
                .collect();
            if let Some(kernel) = self.build.module.kernel(&record.symbol) {
                executor.execute(
                    &self.build.module,
                    kernel,
                    &record.launch,
                    &mut memory,
                    &Arc::default(),
                );
            }
        }
        Ok(exit)
    }

    /// By kernel symbol.
    pub fn parameter_names(&self) -> HashMap<String, Vec<String>> {
        self.build
            .module
            .kernels()
            .iter()
            .map(|kernel| (kernel.symbol.clone(), self.parameter_names_of(&kernel.symbol)))
            .collect()
    }

    pub(crate) fn parameter_names_of(&self, symbol: &str) -> Vec<String> {
        let parameters = self.source_of(symbol).map(|source| source.parameters).unwrap_or_default();
        parameters.into_iter().map(|parameter| parameter.name).collect()
    }

    /// Fails if `--ignore` or `--unordered` names what no kernel has.
    #[doc(hidden)]
    pub fn check_buffer_names(&self, context: &Context<'_>) -> Result<(), Error> {
        let variables =
            self.build.module.variables().iter().map(|variable| stable_name(&variable.symbol));
        let known: HashSet<String> =
            self.parameter_names().into_values().flatten().chain(variables).collect();
        match context.rules.names().find(|name| !known.contains(*name)) {
            Some(name) => Err(Error::Usage(format!(
                "no kernel has a parameter, and the file no device variable, called {name}"
            ))),
            None => Ok(()),
        }
    }

    pub fn check_kernel_name(&self, context: &Context<'_>) -> Result<(), Error> {
        context.require_kernel(self.symbols())
    }

    /// The SHA-256 of each file that the program is made of.
    #[doc(hidden)]
    pub fn digests(&self, context: &Context<'_>) -> BTreeMap<PathBuf, String> {
        let sources =
            self.build.sources.files.iter().map(|(path, bytes)| (path.clone(), digest(bytes)));
        let spec = self.spec.iter().filter_map(|spec| {
            Some((std::path::absolute(&spec.path).ok()?, digest(spec.text.as_bytes())))
        });
        let linked = context
            .compiler
            .flags
            .linked
            .iter()
            .filter_map(|path| Some((path.clone(), digest(&fs::read(path).ok()?))));
        sources.chain(spec).chain(linked).collect()
    }

    pub fn source_of(&self, symbol: &str) -> Result<KernelSource, Refusal> {
        let location = self.build.module.kernel(symbol).and_then(|kernel| kernel.location.as_ref());
        let place = location.map(|location| (PathBuf::from(&location.file), location.line));
        KernelSource::find(
            &self.build.sources.files,
            &KernelName::of(symbol).plain,
            place.as_ref().map(|(file, line)| (&**file, *line)),
        )
    }

    fn symbols(&self) -> impl Iterator<Item = &str> + Clone {
        self.build.module.kernels().iter().map(|kernel| &*kernel.symbol)
    }
}

fn compilable(
    context: &Context<'_>,
    device_only: Option<&DeviceOnly>,
    sources: &Sources,
) -> Sources {
    device_only.map_or_else(|| sources.clone(), |device_only| device_only.applied(context, sources))
}

fn advice_on_headers(context: &Context<'_>, absent: &[String]) -> &'static str {
    let libraries = ["cublas", "curand", "cusparse", "cufft", "cusolver", "nvtx", "nvToolsExt"];
    let is_of_a_library = |name: &String| libraries.iter().any(|it| name.starts_with(it));
    if absent.iter().any(is_of_a_library) && context.compiler.toolchain.library_headers().is_none()
    {
        "`warpsmith doctor --fix` installs the headers of NVIDIA's libraries"
    } else {
        "`-I DIR` says where it is"
    }
}
