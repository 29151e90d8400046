//! Drives nvcc and ptxas, always on a private copy of the sources.

mod cache;
mod defines;
mod includes;
mod libraries;
mod link;
mod nvrtc;
mod objects;
mod program;
mod units;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::flags::LINKABLE;
use crate::process::{child_command, run_tool};
use crate::sources::{mirrored, refuse_shell_characters, without_dots};
use crate::{Diagnostics, Error, Flags, Sources, Toolchain};
use cache::{Cache, Entry, Key};
pub use program::Program;
use units::Mode;

const LEAST_PATIENCE: Duration = Duration::from_secs(30);
const MOST_KEPT_BYTES: usize = 64 << 20;
const COMPAT_HEADER: &str = include_str!("../../runtime/compat.h");
const EXTENSION_HEADER: &str = include_str!("../../runtime/extension.h");
const ABSENT: &str = "absent/a/b/c/d";
const MOST_ABSENT_HEADERS: usize = 64;

#[derive(Debug)]
pub struct Compiler {
    pub toolchain: Toolchain,
    /// The compute capability, such as 90.
    pub arch: u32,
    pub flags: Flags,
    /// Whether the device code of one `.cu` file was found to need another's.
    is_relocatable: AtomicBool,
    headers: TempDir,
    has_nvrtc_driver: OnceLock<bool>,
    cache: Cache,
    /// PTX by a hash of its sources, since tuning and evaluations ask for the same again.
    compiled: Mutex<HashMap<u64, String>>,
    /// The longest that the user's own code has taken to compile.
    longest: Mutex<Option<Duration>>,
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
        let paths = [&mut flags.include_dirs, &mut flags.linked, &mut flags.forced_includes];
        for path in paths.into_iter().flatten().chain(&mut flags.working_folder) {
            *path =
                path.canonicalize().map_err(|cause| Error::Read { path: path.clone(), cause })?;
            refuse_shell_characters(path)?;
        }
        if let Some(file) = flags.linked.iter().find(|it| {
            !LINKABLE.iter().any(|known| it.extension().is_some_and(|own| own == *known))
        }) {
            return Err(Error::Input(format!(
                "{} cannot be linked; give files that end in .{}",
                file.display(),
                LINKABLE.join(", .")
            )));
        }
        let arch = toolchain.nearest_arch(arch);
        let headers = tempfile::Builder::new().prefix("warpsmith-").tempdir()?;
        defines::write_headers(headers.path(), &flags.defines)?;
        fs::write(headers.path().join("compat.h"), COMPAT_HEADER)?;
        fs::write(headers.path().join("extension.h"), EXTENSION_HEADER)?;
        fs::write(
            headers.path().join("pytorch.h"),
            "#define WARPSMITH_PYTORCH\n#include \"extension.h\"\n",
        )?;
        Ok(Self {
            toolchain,
            arch,
            flags,
            is_relocatable: AtomicBool::new(false),
            headers,
            has_nvrtc_driver: OnceLock::new(),
            cache: Cache::of_user(),
            compiled: Mutex::default(),
            longest: Mutex::default(),
        })
    }

    /// The headers that are read before each `.cu` file.
    pub fn read_first(&self) -> impl Iterator<Item = &PathBuf> {
        self.flags.forced_includes.iter()
    }

    /// The header that lets older code build, for other compilers to read first too.
    pub fn compat_header(&self) -> PathBuf {
        self.headers.path().join("compat.h")
    }

    /// What an isolated kernel includes in place of the headers that are absent.
    pub fn stand_in_header(&self, is_pytorch: bool) -> PathBuf {
        self.headers.path().join(if is_pytorch { "pytorch.h" } else { "extension.h" })
    }

    /// Reads `file`, the program's other `.cu` files, and every project header that they include.
    pub fn load(&self, file: &Path) -> Result<Sources, Error> {
        self.load_in(self.build_folder()?.path(), file)
    }

    /// The same, with the names of the headers that were not found.
    pub fn load_present(&self, file: &Path) -> Result<(Sources, Vec<String>), Error> {
        let (folder, mut absent) = (self.build_folder()?, Vec::new());
        loop {
            let error = match self.load_in(folder.path(), file) {
                Ok(sources) => return Ok((sources, absent)),
                Err(error) => error,
            };
            let is_new =
                |name: &String| !absent.contains(name) && absent.len() < MOST_ABSENT_HEADERS;
            let Some(name) = error.absent_header().filter(is_new) else { return Err(error) };
            // Deep enough that a name with `..` stays inside the folder.
            let empty = without_dots(&folder.path().join(ABSENT).join(&name));
            if !empty.starts_with(folder.path().join("absent")) {
                return Err(error);
            }
            fs::create_dir_all(folder.path().join(ABSENT))?;
            fs::create_dir_all(empty.with_file_name(""))?;
            fs::write(empty, "")?;
            absent.push(name);
        }
    }

    fn load_in(&self, folder: &Path, file: &Path) -> Result<Sources, Error> {
        let most_mib = self.flags.limits.source_mib;
        let mut sources = Sources::of_main(file, most_mib)?;
        let toolkit = without_dots(self.toolchain.root());
        for unit in self.unit_files(&sources.main) {
            sources.add(&unit, most_mib)?;
            let mut nvcc = self.nvcc(folder, Path::new("/"));
            run_tool(
                nvcc.args(["-I", ABSENT, "-MM", "-MT", "x", "-MF", "includes"]).arg(&unit),
                self.time_limit(),
            )?;
            for path in included_files(folder)? {
                if !without_dots(&path).starts_with(&toolkit) {
                    sources.add(&path, most_mib)?;
                }
            }
        }
        self.write_shields(self.headers.path(), &sources)?;
        Ok(sources)
    }

    fn time_limit(&self) -> Duration {
        Duration::from_secs(self.flags.limits.compile_seconds.into())
    }

    /// Compiles the device code.
    pub fn ptx(&self, sources: &Sources) -> Result<String, Error> {
        self.own_ptx(sources, self.time_limit())
    }

    /// Compiles device code that may be written never to finish compiling.
    pub fn proposed_ptx(&self, sources: &Sources) -> Result<String, Error> {
        self.edited_ptx(sources, self.patience())
    }

    fn patience(&self) -> Duration {
        let longest = *self.longest.lock().unwrap_or_else(PoisonError::into_inner);
        longest.map_or(self.time_limit(), |longest| {
            (10 * longest).max(LEAST_PATIENCE).min(self.time_limit())
        })
    }

    /// Compiles one unit.
    fn ptx_within(&self, unit: &Sources, mode: Mode, limit: Duration) -> Result<String, Error> {
        let key = ptx_key(unit, mode);
        if let Some(ptx) = self.compiled.lock().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(ptx.clone());
        }
        let folder = self.build_folder()?;
        let action = [&["-ptx", "-o", "out.ptx"], mode.flags()].concat();
        self.compile(folder.path(), unit, (&action, &["out.ptx"]), limit)?;
        let ptx = read_output(folder.path(), "out.ptx")?;
        self.keep_ptx(unit, mode, &ptx);
        Ok(ptx)
    }

    fn keep_ptx(&self, unit: &Sources, mode: Mode, ptx: &str) {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if compiled.values().map(String::len).sum::<usize>() > MOST_KEPT_BYTES {
            compiled.clear();
        }
        compiled.insert(ptx_key(unit, mode), ptx.to_owned());
    }

    /// The replacement text of each object-like macro that is defined at the end of the file.
    #[doc(hidden)]
    pub fn macros(&self, sources: &Sources) -> Result<BTreeMap<String, String>, Error> {
        let folder = self.build_folder()?;
        self.compile(
            folder.path(),
            sources,
            (&["-E", "-Xcompiler", "-dM", "-o", "defined"], &[]),
            self.time_limit(),
        )?;
        let text = read_output(folder.path(), "defined")?;
        let definitions = text.lines().filter_map(|l| l.strip_prefix("#define ")?.split_once(' '));
        Ok(definitions.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// One kernel's machine code, with the source line of each run of instructions.
    pub fn sass(&self, ptx: &str, symbol: &str) -> Result<String, Error> {
        let missing = || {
            Error::Input("nvdisasm is not installed; `warpsmith doctor` shows how to get it".into())
        };
        let mut nvdisasm = child_command(self.toolchain.find_tool("nvdisasm").ok_or_else(missing)?);
        let (folder, _) = self.assemble(ptx, &["-lineinfo", "-e", symbol])?;
        run_tool(
            nvdisasm.current_dir(&folder).args(["--print-code", "--print-line-info", "out.cubin"]),
            self.time_limit(),
        )
    }

    /// The machine code of all kernels, as the user's build makes it.
    #[doc(hidden)]
    pub fn cubin(&self, ptx: &str) -> Result<Vec<u8>, Error> {
        let (folder, _) = self.assemble(ptx, &[])?;
        Ok(fs::read(folder.path().join("out.cubin"))?)
    }

    /// Leaves `out.cubin` in a new folder, and gives what ptxas reports.
    fn assemble(&self, ptx: &str, options: &[&str]) -> Result<(TempDir, String), Error> {
        let folder = self.build_folder()?;
        fs::write(folder.path().join("in.ptx"), ptx)?;
        let report = run_tool(self.ptxas(options).current_dir(folder.path()), self.patience())?;
        Ok((folder, report))
    }

    fn ptxas(&self, options: &[&str]) -> Command {
        let mut ptxas = child_command(self.toolchain.tool("ptxas"));
        ptxas.arg(format!("-arch=sm_{}", self.arch)).args(self.flags.ptxas_flags()).args(options);
        ptxas.args(["in.ptx", "-o", "out.cubin"]);
        ptxas
    }

    /// Assembles one kernel, which also finds errors that only ptxas sees.
    pub fn resources(&self, ptx: &str, symbol: &str) -> Result<Resources, Error> {
        let options = ["-v", "-e", symbol];
        let key = Key::of(&self.ptxas(&options), self.headers.path(), [ptx.as_bytes()]);
        let report = self.cache.text(&key, || Ok(self.assemble(ptx, &options)?.1))?;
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
        for header in ["library_macros.h", "macros.h", "compat.h"] {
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
        nvcc.args(["-Xcompiler", "-imacros,library_macros.h", "-I", defines::SHIELDS]);
        nvcc.args(["-include", "compat.h", "-include", "macros.h"]);
        for dir in &self.flags.include_dirs {
            nvcc.arg("-I").arg(mirrored(root, dir));
        }
        nvcc.args(self.toolchain.library_include_flags());
        for file in &self.flags.forced_includes {
            nvcc.arg("-include").arg(mirrored(root, file));
        }
        nvcc.args(&self.flags.nvcc_flags);
        nvcc
    }

    /// Returns the compiler's warnings. The result is cached if `outputs` names the files that it writes.
    fn compile(
        &self,
        folder: &Path,
        sources: &Sources,
        (action, outputs): (&[&str], &[&str]),
        limit: Duration,
    ) -> Result<String, Error> {
        let root = mirror_root(folder);
        sources.write_under(&root)?;
        for dir in &self.flags.include_dirs {
            fs::create_dir_all(mirrored(&root, dir))?;
        }
        self.write_shields(folder, sources)?;
        let mut nvcc = self.nvcc(folder, &root);
        nvcc.args(action).arg(mirrored(&root, &sources.main));
        let key = Key::of(&nvcc, folder, self.texts_of(sources).chain([COMPAT_HEADER.as_bytes()]));
        if let Some(entry) = self.cache.get(&key) {
            for (name, bytes) in outputs.iter().zip(&entry.outputs) {
                fs::write(folder.join(name), bytes)?;
            }
            self.note_duration(entry.took, limit);
            return Ok(entry.printed);
        }
        if !outputs.is_empty() {
            nvcc.args(["-MD", "-MT", "x", "-MF", "includes"]);
        }
        let began = Instant::now();
        let warnings = run_tool(&mut nvcc, limit).map_err(|e| match e {
            Error::Compile(text) => Error::Compile(Diagnostics(with_user_paths(folder, &text.0))),
            other => other,
        })?;
        self.note_duration(began.elapsed(), limit);
        if !outputs.is_empty() {
            let read = |name: &&str| match name.ends_with(".ptx") {
                true => read_output(folder, name).map(String::into_bytes),
                false => Ok(fs::read(folder.join(name))?),
            };
            let outputs = outputs.iter().map(read).collect::<Result<_, Error>>()?;
            let mut headers = included_files(folder)?;
            headers.retain(|path| !path.starts_with(folder));
            let entry = Entry::new(warnings.clone(), began.elapsed(), &headers, outputs);
            entry.inspect(|entry| self.cache.put(&key, entry));
        }
        Ok(warnings)
    }

    /// What a compile of `sources` reads that is not on its command line.
    fn texts_of<'a>(&'a self, sources: &'a Sources) -> impl Iterator<Item = &'a [u8]> {
        let files = sources.files.iter();
        let texts = files.flat_map(|(path, text)| [path.as_os_str().as_encoded_bytes(), text]);
        texts.chain(self.flags.defines.iter().map(String::as_bytes))
    }

    /// Only the user's own code gets the whole time limit.
    fn note_duration(&self, took: Duration, limit: Duration) {
        if limit == self.time_limit() {
            let mut longest = self.longest.lock().unwrap_or_else(PoisonError::into_inner);
            *longest = longest.max(Some(took));
        }
    }
}

/// The absolute paths in the rule for make that nvcc wrote to `includes`.
fn included_files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let rule = fs::read(folder.join("includes"))?;
    let rule = String::from_utf8_lossy(&rule);
    let path = |line: &str| PathBuf::from(line.trim_end_matches('\\').trim().replace("\\ ", " "));
    Ok(rule.lines().skip(1).map(path).filter(|path| path.is_absolute()).collect())
}

fn ptx_key(unit: &Sources, mode: Mode) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((&unit.main, &unit.files, mode))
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
