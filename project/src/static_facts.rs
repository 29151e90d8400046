//! The extractor's view of a file. Without it, because clang refuses the file or this build has no
//! LLVM, the loop goes on with the emulator's facts alone.

use std::path::Path;

use warpsmith_emulator::{Kernel, Launch};
#[cfg(feature = "llvm")]
use warpsmith_extractor::Program;
use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::{ArgValue, LaunchValues, Request};
use warpsmith_rewrite::{Files, KernelSource, Move};
use warpsmith_workload::{Compiler, LaunchRecord, Recording, split_unit, stable_name};

use crate::context::Context;
#[cfg(not(feature = "llvm"))]
use crate::no_llvm::Program;

/// The built-in rewrites of one kernel.
#[derive(Default)]
pub struct Rewrites {
    /// Those that apply, the boldest first.
    pub found: Vec<Rewrite>,
    /// Why the others do not.
    pub declined: Vec<String>,
}

#[derive(Clone)]
pub struct Rewrite {
    /// The name by which a model asks for it.
    pub recipe: String,
    pub title: String,
    pub code: String,
    pub assumptions: Vec<String>,
    /// Those that build on it.
    pub follow_ups: Vec<Rewrite>,
}

/// The program that launches a kernel.
#[derive(Clone, Copy)]
pub struct HostCode<'a> {
    pub files: &'a Files,
    pub kernel: &'a KernelSource,
    pub symbol: &'a str,
    pub recordings: &'a [Recording],
    pub takes_plans: bool,
}

pub struct StaticFacts {
    request: Request,
    pub(crate) program: Program,
    /// Holds the file that instantiates templates.
    _wrapper: Option<tempfile::NamedTempFile>,
    /// Which of the program's `.cu` files these are of.
    unit: usize,
    /// The kernels here whose unmarked symbols mean an earlier unit's, by their stable names.
    namesakes: Vec<String>,
    other_units: Vec<StaticFacts>,
}

pub(crate) struct Failure {
    /// For the user.
    pub(crate) message: String,
    /// All that clang said, if it refused the file.
    pub(crate) diagnostics: String,
}

impl Failure {
    fn of(error: impl ToString) -> Self {
        Self { message: error.to_string(), diagnostics: String::new() }
    }

    #[cfg(feature = "llvm")]
    fn of_compiling(error: warpsmith_extractor::Error) -> Self {
        let message = error.to_string();
        match error {
            warpsmith_extractor::Error::Refused(diagnostics) => Self { message, diagnostics },
            _ => Self::of(message),
        }
    }

    #[cfg(not(feature = "llvm"))]
    fn of_compiling(error: &str) -> Self {
        Self::of(error)
    }
}

/// The place and the message, if this line of clang's is an error.
pub(crate) fn split_error(line: &str) -> Option<(&str, &str)> {
    line.split_once(": error: ").or_else(|| line.split_once(": fatal error: "))
}

/// As `file:line: message`.
pub(crate) fn first_error(diagnostics: &str) -> Option<String> {
    let (place, message) = diagnostics.lines().find_map(split_error)?;
    let (file_and_line, _column) = place.rsplit_once(':')?;
    Some(format!("{file_and_line}: {message}"))
}

// With no LLVM, no value can be made.
#[cfg_attr(not(feature = "llvm"), allow(unreachable_code))]
impl StaticFacts {
    /// `instantiation` is text to read after the file, and `edited` stands in for files on the disk.
    pub(crate) fn extract(
        context: &Context<'_>,
        file: &Path,
        instantiation: &str,
        edited: Files,
    ) -> Result<Self, String> {
        Self::compile(context, file, instantiation, edited).map_err(|failure| failure.message)
    }

    pub(crate) fn compile(
        context: &Context<'_>,
        file: &Path,
        instantiation: &str,
        edited: Files,
    ) -> Result<Self, Failure> {
        let mut request = Request { edited, ..request(&context.compiler, file) };
        let mut wrapper = None;
        if !instantiation.is_empty() {
            let including = tempfile::NamedTempFile::with_suffix(".cu").map_err(Failure::of)?;
            let text = format!("#include \"{}\"\n{instantiation}\n", file.display());
            std::fs::write(&including, text).map_err(Failure::of)?;
            request.file = including.path().to_owned();
            wrapper = Some(including);
        }
        let program = Program::compile(&request).map_err(Failure::of_compiling)?;
        Ok(Self { _wrapper: wrapper, ..Self::new(request, program) })
    }

    pub fn of_file(compiler: &Compiler, file: &Path) -> Result<Self, String> {
        let request = request(compiler, file);
        let program = Program::compile(&request).map_err(|error| error.to_string())?;
        Ok(Self::new(request, program))
    }

    pub(crate) fn of_ir(file: &Path) -> Result<Self, String> {
        let program = Program::from_ir(file).map_err(|error| error.to_string())?;
        Ok(Self::new(Request::default(), program))
    }

    fn new(request: Request, program: Program) -> Self {
        Self {
            request,
            program,
            _wrapper: None,
            unit: 0,
            namesakes: Vec::new(),
            other_units: Vec::new(),
        }
    }

    /// `parts` are those of single units, each with its number. `kernels` are the whole program's.
    pub(crate) fn joined(parts: Vec<(usize, Self)>, kernels: &[Kernel]) -> Option<Self> {
        let mut parts = parts.into_iter().map(|(unit, facts)| {
            let symbols = kernels.iter().map(|kernel| split_unit(&kernel.symbol));
            let marked = symbols.filter(|(_, own)| *own == Some(unit));
            let namesakes = marked.map(|(symbol, _)| stable_name(symbol)).collect();
            Self { unit, namesakes, ..facts }
        });
        let first = parts.next()?;
        Some(Self { other_units: parts.collect(), ..first })
    }

    /// Those of the unit that defines the kernel.
    pub fn of_kernel(&self, symbol: &str) -> &Self {
        let mut units = [self].into_iter().chain(&self.other_units);
        units.find(|unit| unit.own_symbol(symbol).is_some()).unwrap_or(self)
    }

    pub fn facts(&self, symbol: &str, launch: Option<&LaunchValues>) -> Option<KernelFacts> {
        self.program.analyze(&self.own_symbol(symbol)?, launch)
    }

    pub fn kernel_symbols(&self) -> Vec<String> {
        self.program.kernel_symbols()
    }

    /// Empty if clang fails.
    pub(crate) fn optimization_record(&self) -> String {
        self.program.optimization_record(self.request.arch).unwrap_or_default()
    }

    /// clang and nvcc mangle static and anonymous kernels differently.
    pub(crate) fn own_symbol(&self, symbol: &str) -> Option<String> {
        let (symbol, unit) = split_unit(symbol);
        let is_anothers = match unit {
            Some(unit) => unit != self.unit,
            None => self.namesakes.contains(&stable_name(symbol)),
        };
        if is_anothers {
            return None;
        }
        let (all, name) = (self.program.kernel_symbols(), stable_name(symbol));
        all.iter()
            .find(|own| *own == symbol)
            .or_else(|| all.iter().find(|own| stable_name(own) == name))
            .cloned()
    }

    #[cfg(feature = "llvm")]
    pub fn rewrites(
        &self,
        facts: &KernelFacts,
        launch: &LaunchValues,
        only: &[Move],
        host_code: Option<HostCode<'_>>,
    ) -> Rewrites {
        use warpsmith_rewrite::builtin::{Host, Neighbour, Proposal, Subject, propose_in};
        let subject = Subject { request: &self.request, facts, launch, only };
        let neighbour = |(name, symbol, launch): (String, String, LaunchValues)| {
            Some(Neighbour { name, symbol: self.own_symbol(&symbol)?, launch })
        };
        let around = host_code.map(|it| launches_around(it.symbol, it.recordings));
        let [before, after] = around
            .unwrap_or_default()
            .map(|side| Vec::from_iter(side.into_iter().map_while(neighbour)));
        let host = host_code.map(|HostCode { files, kernel, takes_plans, .. }| Host {
            files,
            kernel,
            takes_plans,
            before: &before,
            after: &after,
        });
        let found = propose_in(&subject, &self.program, host);
        let rewritten = found.proposals.into_iter().rev().map(|named| {
            let rewrite = |Proposal { title, code, assumptions, .. }, follow_ups| Rewrite {
                recipe: named.recipe.clone(),
                title,
                code,
                assumptions,
                follow_ups,
            };
            let recipe = format!("{}+specialize", named.recipe);
            let specialized = |it| Rewrite { recipe: recipe.clone(), ..rewrite(it, Vec::new()) };
            let follow_ups = named.follow_ups.into_iter().map(specialized);
            rewrite(named.proposal, follow_ups.collect())
        });
        Rewrites { found: rewritten.collect(), declined: found.declined }
    }

    #[cfg(not(feature = "llvm"))]
    pub fn rewrites(
        &self,
        _: &KernelFacts,
        _: &LaunchValues,
        _: &[Move],
        _: Option<HostCode<'_>>,
    ) -> Rewrites {
        match self.program {}
    }
}

fn request(compiler: &Compiler, file: &Path) -> Request {
    Request {
        file: file.to_owned(),
        cuda_root: compiler.toolchain.header_root(),
        arch: compiler.arch,
        include_dirs: [
            vec![compiler.shield_folder()],
            compiler.flags.include_dirs.clone(),
            compiler.toolchain.library_include_dirs(),
        ]
        .concat(),
        defines: compiler.flags.defines.clone(),
        standard: compiler.flags.standard().unwrap_or_default(),
        forced_includes: [compiler.compat_header()]
            .into_iter()
            .chain(compiler.read_first().cloned())
            .collect(),
        edited: Default::default(),
        cache_dir: dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("warpsmith"),
    }
}

/// The geometry and arguments of a kernel's first launch.
pub fn first_launch(symbol: &str, recordings: &[Recording]) -> Option<LaunchValues> {
    let name = stable_name(symbol);
    recordings.iter().find_map(|recording| {
        let mut records = recording.samples.iter().map(|sample| &recording.launches[sample.launch]);
        Some(launch_values(recording, records.find(|record| stable_name(&record.symbol) == name)?))
    })
}

/// The middle one of the large launches that were kept, since the first of a loop is often a special case.
pub fn typical_launch(symbol: &str, recordings: &[Recording]) -> Option<LaunchValues> {
    typical_record(symbol, recordings).map(|(recording, record)| launch_values(recording, record))
}

pub(crate) fn typical_record<'a>(
    symbol: &str,
    recordings: &'a [Recording],
) -> Option<(&'a Recording, &'a LaunchRecord)> {
    recordings.iter().find_map(|recording| {
        let records = recording.samples.iter().map(|sample| &recording.launches[sample.launch]);
        let mut own: Vec<_> = records.filter(|record| *record.symbol == *symbol).collect();
        let blocks =
            |record: &LaunchRecord| record.launch.grid.map(u64::from).iter().product::<u64>();
        let most = own.iter().map(|record| blocks(record)).max()?;
        own.retain(|record| blocks(record) >= most / 4);
        Some((recording, *own.get(own.len().saturating_sub(1) / 2)?))
    })
}

/// The name, symbol and values of the few launches before a kernel's last one and after it, the nearest first.
#[cfg(feature = "llvm")]
fn launches_around(
    symbol: &str,
    recordings: &[Recording],
) -> [Vec<(String, String, LaunchValues)>; 2] {
    const MOST_ON_EACH_SIDE: usize = 3;
    let Some(recording) = recordings.first() else { return Default::default() };
    let run = &recording.launches;
    let Some(own) = run.iter().rposition(|it| *it.symbol == *symbol) else {
        return Default::default();
    };
    let described = |record: &LaunchRecord| {
        let name = warpsmith_workload::KernelName::of(&record.symbol).plain;
        (name, record.symbol.to_string(), launch_values(recording, record))
    };
    let is_other = |record: &&LaunchRecord| *record.symbol != *symbol;
    [
        run[..own]
            .iter()
            .rev()
            .take(MOST_ON_EACH_SIDE)
            .take_while(is_other)
            .map(described)
            .collect(),
        run[own + 1..].iter().take(MOST_ON_EACH_SIDE).map(described).collect(),
    ]
}

/// Buffers are numbered alike for all launches of `recording`.
pub(crate) fn launch_values(recording: &Recording, record: &LaunchRecord) -> LaunchValues {
    values_of(recording, record, &record.launch)
}

/// Those of `launch`, which takes the place of `record`.
pub(crate) fn values_of(
    recording: &Recording,
    record: &LaunchRecord,
    launch: &Launch,
) -> LaunchValues {
    // An address can be used again after a free, so the launch's own sample comes first.
    let (own, others): (Vec<_>, Vec<_>) = recording
        .samples
        .iter()
        .partition(|sample| std::ptr::eq(&recording.launches[sample.launch], record));
    let value = |arg: &Vec<u8>| {
        let pointer = arg[..].try_into().map_or(0, u64::from_le_bytes);
        match own
            .iter()
            .chain(&others)
            .flat_map(|sample| &sample.buffers)
            .find(|buffer| buffer.holds(pointer))
        {
            Some(held) => ArgValue::Pointer {
                buffer: held.address as usize,
                offset_bytes: pointer - held.address,
                buffer_bytes: held.bytes.len() as u64,
            },
            None => ArgValue::Bytes(arg.clone()),
        }
    };
    LaunchValues {
        grid: launch.grid,
        block: launch.block,
        args: launch.args.iter().map(value).collect(),
    }
}
