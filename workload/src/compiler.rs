//! Drives nvcc and ptxas, always on a private copy of the sources.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::process::{TOOL_TIME_LIMIT, child_command, run_tool, run_tool_within};
use crate::sources::{mirrored, refuse_shell_characters, without_dots};
use crate::{Diagnostics, Error, Sources, Toolchain};

const LEAST_PATIENCE: Duration = Duration::from_secs(30);
const MOST_KEPT_BYTES: usize = 64 << 20;
const COMPAT_HEADER: &str = include_str!("../runtime/compat.h");
/// The first includes the rest.
const STAND_IN_RUNTIME: [(&str, &str); 7] = [
    ("stand_in_runtime.c", include_str!("../runtime/stand_in_runtime.c")),
    ("device.c", include_str!("../runtime/device.c")),
    ("streams.c", include_str!("../runtime/streams.c")),
    ("kernels.c", include_str!("../runtime/kernels.c")),
    ("memory.c", include_str!("../runtime/memory.c")),
    ("textures.c", include_str!("../runtime/textures.c")),
    ("graphs.c", include_str!("../runtime/graphs.c")),
];

/// The user's compiler flags, which apply to the original and every candidate alike.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub include_dirs: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
}

#[derive(Debug)]
pub struct Compiler {
    pub toolchain: Toolchain,
    /// The compute capability, such as 90.
    pub arch: u32,
    pub flags: Flags,
    /// Host sources, objects and archives that complete a program.
    linked: Vec<PathBuf>,
    headers: TempDir,
    /// PTX by a hash of its sources, since tuning and evaluations ask for the same again.
    compiled: Mutex<HashMap<u64, String>>,
    /// The longest that the user's own code has taken to compile.
    longest: Mutex<Option<Duration>>,
}

/// A program linked against the stand-in runtime.
#[derive(Debug)]
pub struct Program {
    pub ptx: String,
    pub(crate) executable: PathBuf,
    /// What the program would be called beside its source; some look for their data from there.
    pub(crate) own_name: PathBuf,
    _folder: TempDir,
}

/// What ptxas gives one kernel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    pub spill_bytes: u32,
    pub shared_bytes: u32,
}

impl Compiler {
    pub fn new(toolchain: Toolchain, arch: u32, mut flags: Flags) -> Result<Self, Error> {
        for dir in &mut flags.include_dirs {
            *dir = dir.canonicalize().map_err(|cause| Error::Read { path: dir.clone(), cause })?;
            refuse_shell_characters(dir)?;
        }
        // Macros travel in a file, because nvcc splits -D at commas and hands it to a shell.
        let mut macros = String::new();
        for define in &flags.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            macros += &format!("#define {name} {}\n", value.lines().next().unwrap_or_default());
        }
        let headers = tempfile::Builder::new().prefix("warpsmith-").tempdir()?;
        fs::write(headers.path().join("macros.h"), macros)?;
        fs::write(headers.path().join("compat.h"), COMPAT_HEADER)?;
        Ok(Self {
            toolchain,
            arch,
            flags,
            linked: Vec::new(),
            headers,
            compiled: Mutex::default(),
            longest: Mutex::default(),
        })
    }

    /// Adds files with no device code to every program that is built.
    pub fn linking(mut self, files: &[PathBuf]) -> Result<Self, Error> {
        for file in files {
            let path =
                file.canonicalize().map_err(|cause| Error::Read { path: file.clone(), cause })?;
            refuse_shell_characters(&path)?;
            let extension = path.extension().unwrap_or_default();
            if !["c", "cc", "cpp", "cxx", "o", "a"].iter().any(|known| extension == *known) {
                return Err(Error::Input(format!(
                    "`--link` takes .c, .cc, .cpp, .cxx, .o and .a files, not {}; all device code must be in the main file or included by it",
                    file.display()
                )));
            }
            self.linked.push(path);
        }
        Ok(self)
    }

    pub fn linked(&self) -> &[PathBuf] {
        &self.linked
    }

    /// The header that lets older code build, for other compilers to read first too.
    pub fn compat_header(&self) -> PathBuf {
        self.headers.path().join("compat.h")
    }

    /// Reads `file` and every project header that it includes.
    pub fn load(&self, file: &Path) -> Result<Sources, Error> {
        let mut sources = Sources::of_main(file)?;
        let folder = self.build_folder()?;
        let mut nvcc = self.nvcc(folder.path(), Path::new("/"));
        run_tool(nvcc.args(["-MM", "-MT", "x", "-MF", "includes"]).arg(&sources.main))?;
        let rule = fs::read(folder.path().join("includes"))?;
        let toolkit = without_dots(self.toolchain.root());
        for line in String::from_utf8_lossy(&rule).lines().skip(1) {
            let path = PathBuf::from(line.trim_end_matches('\\').trim().replace("\\ ", " "));
            if path.is_absolute() && !without_dots(&path).starts_with(&toolkit) {
                sources.add(&path)?;
            }
        }
        Ok(sources)
    }

    /// Compiles the device code.
    pub fn ptx(&self, sources: &Sources) -> Result<String, Error> {
        self.ptx_within(sources, TOOL_TIME_LIMIT)
    }

    /// Compiles device code that may be written never to finish compiling.
    pub fn proposed_ptx(&self, sources: &Sources) -> Result<String, Error> {
        self.ptx_within(sources, self.patience())
    }

    fn patience(&self) -> Duration {
        let longest = *self.longest.lock().unwrap_or_else(PoisonError::into_inner);
        longest.map_or(TOOL_TIME_LIMIT, |longest| {
            (10 * longest).clamp(LEAST_PATIENCE, TOOL_TIME_LIMIT)
        })
    }

    fn ptx_within(&self, sources: &Sources, limit: Duration) -> Result<String, Error> {
        let compiled = || self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let key =
            BuildHasherDefault::<DefaultHasher>::new().hash_one((&sources.main, &sources.files));
        if let Some(ptx) = compiled().get(&key) {
            return Ok(ptx.clone());
        }
        let folder = self.build_folder()?;
        self.compile(folder.path(), sources, &["-ptx", "-o", "out.ptx"], limit)?;
        let ptx = read_output(folder.path(), "out.ptx")?;
        let mut compiled = compiled();
        if compiled.values().map(String::len).sum::<usize>() > MOST_KEPT_BYTES {
            compiled.clear();
        }
        compiled.insert(key, ptx.clone());
        Ok(ptx)
    }

    /// The replacement text of each object-like macro that is defined at the end of the file.
    pub(crate) fn macros(&self, sources: &Sources) -> Result<BTreeMap<String, String>, Error> {
        let folder = self.build_folder()?;
        self.compile(
            folder.path(),
            sources,
            &["-E", "-Xcompiler", "-dM", "-o", "defined"],
            TOOL_TIME_LIMIT,
        )?;
        let text = read_output(folder.path(), "defined")?;
        let definitions = text.lines().filter_map(|l| l.strip_prefix("#define ")?.split_once(' '));
        Ok(definitions.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// Builds the whole program against the stand-in runtime.
    pub fn program(&self, sources: &Sources) -> Result<Program, Error> {
        let folder = self.build_folder()?;
        let at = folder.path();
        compile_host_code(|level| {
            self.compile(at, sources, &["-c", level, "--keep", "-o", "main.o"], TOOL_TIME_LIMIT)
        })?;
        for (name, text) in STAND_IN_RUNTIME {
            fs::write(at.join(name), text)?;
        }
        let objects = self.host_objects(at)?;
        let mut link = child_command(self.toolchain.tool("nvcc"));
        link.current_dir(at).args(["-cudart", "none", "--cudadevrt", "none", "--no-device-link"]);
        link.args(["-w", "main.o"]).args(objects);
        link.args([STAND_IN_RUNTIME[0].0, "-lpthread", "-o", "program"]);
        run_tool(&mut link).map_err(explain_link_error)?;
        let ptx_name =
            Path::new(sources.main.file_name().unwrap_or_default()).with_extension("ptx");
        Ok(Program {
            ptx: read_output(at, ptx_name)?,
            executable: at.join("program"),
            own_name: sources.main.with_extension(""),
            _folder: folder,
        })
    }

    /// Compiles the linked sources into `folder`.
    fn host_objects(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut objects = self.linked.clone();
        for (number, file) in objects.iter_mut().enumerate() {
            if file.extension().is_some_and(|extension| extension == "o" || extension == "a") {
                continue;
            }
            let source = std::mem::replace(file, format!("linked{number}.o").into());
            compile_host_code(|level| {
                let mut nvcc = child_command(self.toolchain.tool("nvcc"));
                nvcc.current_dir(folder)
                    .env("TMPDIR", folder)
                    .args(["-Xcompiler", "-imacros,macros.h"]);
                for dir in &self.flags.include_dirs {
                    nvcc.arg("-I").arg(dir);
                }
                run_tool(nvcc.args(["-c", level, "-o"]).arg(&*file).arg(&source))
            })?;
        }
        Ok(objects)
    }

    /// One kernel's machine code, with the source line of each run of instructions.
    pub fn sass(&self, ptx: &str, symbol: &str) -> Result<String, Error> {
        let missing = || {
            Error::Input("nvdisasm is not installed; `warpsmith doctor` shows how to get it".into())
        };
        let mut nvdisasm = child_command(self.toolchain.find_tool("nvdisasm").ok_or_else(missing)?);
        let (folder, _) = self.assemble(ptx, symbol)?;
        run_tool(nvdisasm.current_dir(&folder).args([
            "--print-code",
            "--print-line-info",
            "out.cubin",
        ]))
    }

    /// Leaves `out.cubin` in a new folder, and gives what ptxas reports.
    fn assemble(&self, ptx: &str, symbol: &str) -> Result<(TempDir, String), Error> {
        let folder = self.build_folder()?;
        fs::write(folder.path().join("in.ptx"), ptx)?;
        let mut ptxas = child_command(self.toolchain.tool("ptxas"));
        ptxas.current_dir(folder.path()).arg(format!("-arch=sm_{}", self.arch));
        let report = run_tool_within(
            ptxas.args(["-v", "-lineinfo", "-e", symbol, "in.ptx", "-o", "out.cubin"]),
            self.patience(),
        )?;
        Ok((folder, report))
    }

    /// Assembles one kernel, which also finds errors that only ptxas sees.
    pub fn resources(&self, ptx: &str, symbol: &str) -> Result<Resources, Error> {
        let (_, report) = self.assemble(ptx, symbol)?;
        let number_before = |unit: &str| {
            let before = report.split_once(unit)?.0;
            before.rsplit(' ').next()?.parse().ok()
        };
        Ok(Resources {
            registers: number_before(" registers").unwrap_or(0),
            spill_bytes: number_before(" bytes spill stores").unwrap_or(0),
            shared_bytes: number_before(" bytes smem").unwrap_or(0),
        })
    }

    fn build_folder(&self) -> Result<TempDir, Error> {
        let folder = tempfile::Builder::new().prefix("warpsmith-").tempdir()?;
        for header in ["macros.h", "compat.h"] {
            fs::copy(self.headers.path().join(header), folder.path().join(header))?;
        }
        Ok(folder)
    }

    /// nvcc with the user's flags, reading sources from under `root`.
    fn nvcc(&self, folder: &Path, root: &Path) -> Command {
        let mut nvcc = child_command(self.toolchain.tool("nvcc"));
        nvcc.current_dir(folder).env("TMPDIR", folder);
        nvcc.arg(format!("-gencode=arch=compute_{0},code=compute_{0}", self.arch));
        nvcc.args(["-x", "cu", "-lineinfo", "-Wno-deprecated-gpu-targets"]);
        nvcc.args(["-Xcompiler", "-imacros,macros.h", "-include", "compat.h"]);
        for dir in &self.flags.include_dirs {
            nvcc.arg("-I").arg(mirrored(root, dir));
        }
        nvcc
    }

    /// Returns the compiler's warnings.
    fn compile(
        &self,
        folder: &Path,
        sources: &Sources,
        action: &[&str],
        limit: Duration,
    ) -> Result<String, Error> {
        let root = mirror_root(folder);
        sources.write_under(&root)?;
        for dir in &self.flags.include_dirs {
            fs::create_dir_all(mirrored(&root, dir))?;
        }
        let mut nvcc = self.nvcc(folder, &root);
        let began = Instant::now();
        let warnings =
            run_tool_within(nvcc.args(action).arg(mirrored(&root, &sources.main)), limit);
        if limit == TOOL_TIME_LIMIT && warnings.is_ok() {
            let mut longest = self.longest.lock().unwrap_or_else(PoisonError::into_inner);
            *longest = longest.max(Some(began.elapsed()));
        }
        warnings.map_err(|e| match e {
            Error::Compile(text) => Error::Compile(Diagnostics(with_user_paths(folder, &text.0))),
            other => other,
        })
    }
}

/// g++ optimizes a function with no `return` into a crash, and old programs have them.
fn compile_host_code(compile: impl Fn(&str) -> Result<String, Error>) -> Result<(), Error> {
    if compile("-O2")?.contains("return statement") {
        compile("-O0")?;
    }
    Ok(())
}

fn mirror_root(folder: &Path) -> PathBuf {
    folder.join("tree")
}

fn with_user_paths(folder: &Path, text: &str) -> String {
    text.replace(&*mirror_root(folder).to_string_lossy(), "")
}

fn read_output(folder: &Path, name: impl AsRef<Path>) -> Result<String, Error> {
    Ok(with_user_paths(folder, &String::from_utf8_lossy(&fs::read(folder.join(name))?)))
}

fn explain_link_error(error: Error) -> Error {
    let Error::Compile(diagnostics) = &error else { return error };
    let references = diagnostics.0.split("undefined reference to `").skip(1);
    let mut missing: Vec<&str> = references.filter_map(|rest| rest.split('\'').next()).collect();
    missing.sort_unstable();
    missing.dedup();
    let list = |names: &[&str]| names[..names.len().min(5)].join(", ");
    let is_cuda = |name: &&str| ["cu", "__cuda", "nv", "npp"].iter().any(|p| name.starts_with(p));
    let (cuda, own): (Vec<&str>, Vec<&str>) = missing.iter().partition(|name| is_cuda(name));
    if own.contains(&"main") {
        Error::NoMain
    } else if !own.is_empty() {
        Error::Undefined(list(&own))
    } else if !cuda.is_empty() {
        Error::Unsupported(list(&cuda))
    } else {
        error
    }
}
