//! The extractor's view of a file. Without it, because clang refuses the file or this build has no
//! LLVM, the loop goes on with the emulator's facts alone.

use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::{ArgValue, LaunchValues};
use warpsmith_workload::{Recording, Sources, stable_name};

use crate::Context;

/// A rewritten kernel, in the form of a model's fenced block.
pub(crate) struct Rewritten {
    pub(crate) title: String,
    pub(crate) code: String,
    pub(crate) assumptions: Vec<String>,
}

#[cfg(feature = "llvm")]
pub struct StaticFacts {
    request: warpsmith_extractor::Request,
    pub program: warpsmith_extractor::Program,
    /// Holds the file that instantiates a spec's template.
    _wrapper: Option<tempfile::NamedTempFile>,
}

#[cfg(feature = "llvm")]
impl StaticFacts {
    /// `instantiation` is text to read after the file.
    pub(crate) fn extract(
        context: &Context<'_>,
        sources: &Sources,
        instantiation: &str,
    ) -> Result<Self, String> {
        context.progress.stage("extracting loop and memory features");
        let compiler = &context.compiler;
        let mut request = warpsmith_extractor::Request {
            file: sources.main.clone(),
            cuda_root: compiler.toolchain.root().to_owned(),
            arch: compiler.arch,
            include_dirs: compiler.flags.include_dirs.clone(),
            defines: compiler.flags.defines.clone(),
            forced_includes: vec![compiler.compat_header()],
            cache_dir: dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("warpsmith"),
        };
        let mut wrapper = None;
        if !instantiation.is_empty() {
            let file =
                tempfile::NamedTempFile::with_suffix(".cu").map_err(|error| error.to_string())?;
            let text = format!("#include \"{}\"\n{instantiation}\n", sources.main.display());
            std::fs::write(&file, text).map_err(|error| error.to_string())?;
            request.file = file.path().to_owned();
            wrapper = Some(file);
        }
        let program =
            warpsmith_extractor::Program::compile(&request).map_err(|error| error.to_string())?;
        Ok(Self { request, program, _wrapper: wrapper })
    }

    pub fn symbols(&self) -> Vec<String> {
        self.program.kernel_symbols()
    }

    /// The facts of a kernel at its first launch, or symbolic ones if it has none.
    pub fn facts(&self, symbol: &str, recordings: &[Recording]) -> Option<KernelFacts> {
        self.program
            .analyze(&self.own_symbol(symbol)?, Self::launch_values(symbol, recordings).as_ref())
    }

    pub fn llvm_text(&self, symbol: &str) -> Option<String> {
        self.program.llvm_text(&self.own_symbol(symbol)?)
    }

    /// The built-in rewrites that apply, simplest first, and why the others do not.
    pub(crate) fn rewrites(
        &self,
        facts: &KernelFacts,
        launch: &LaunchValues,
    ) -> (Vec<Rewritten>, Vec<String>) {
        use warpsmith_rewrite::builtin::{Subject, propose};
        let found = propose(&Subject { request: &self.request, facts, launch });
        let rewritten = found.proposals.into_iter().map(|p| Rewritten {
            title: p.title,
            code: p.code,
            assumptions: p.assumptions,
        });
        (rewritten.collect(), found.declined)
    }

    /// clang and nvcc mangle static and anonymous kernels differently.
    fn own_symbol(&self, symbol: &str) -> Option<String> {
        self.symbols()
            .into_iter()
            .find(|own| own == symbol || stable_name(own) == stable_name(symbol))
    }
}

#[cfg(not(feature = "llvm"))]
pub enum StaticFacts {}

#[cfg(not(feature = "llvm"))]
impl StaticFacts {
    pub(crate) fn extract(_: &Context<'_>, _: &Sources, _: &str) -> Result<Self, String> {
        Err("this build of warpsmith has no LLVM".into())
    }

    pub fn symbols(&self) -> Vec<String> {
        match *self {}
    }

    pub fn facts(&self, _: &str, _: &[Recording]) -> Option<KernelFacts> {
        match *self {}
    }

    pub fn llvm_text(&self, _: &str) -> Option<String> {
        match *self {}
    }

    pub(crate) fn rewrites(
        &self,
        _: &KernelFacts,
        _: &LaunchValues,
    ) -> (Vec<Rewritten>, Vec<String>) {
        match *self {}
    }
}

impl StaticFacts {
    /// The geometry and arguments of a kernel's first launch.
    pub fn launch_values(symbol: &str, recordings: &[Recording]) -> Option<LaunchValues> {
        let name = stable_name(symbol);
        let mut samples = recordings.iter().flat_map(|recording| {
            recording.samples.iter().map(|s| (s, &recording.launches[s.launch]))
        });
        let (sample, record) = samples.find(|(_, record)| stable_name(&record.symbol) == name)?;
        let value = |arg: &Vec<u8>| {
            let pointer = arg[..].try_into().map(u64::from_le_bytes).unwrap_or(0);
            match sample.buffers.iter().enumerate().find(|(_, buffer)| buffer.holds(pointer)) {
                Some((buffer, held)) => ArgValue::Pointer {
                    buffer,
                    offset_bytes: pointer - held.address,
                    buffer_bytes: held.bytes.len() as u64,
                },
                None => ArgValue::Bytes(arg.clone()),
            }
        };
        Some(LaunchValues {
            grid: record.launch.grid,
            block: record.launch.block,
            args: record.launch.args.iter().map(value).collect(),
        })
    }
}
