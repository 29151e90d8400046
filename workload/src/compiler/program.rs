//! Builds a whole program against the stand-in runtime.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::TempDir;

use super::Compiler;
use super::units::is_cuda;
use crate::process::{child_command, run_tool};
use crate::{Error, Flags, LibraryCalls, Sources};

/// The first includes the rest.
const STAND_IN_RUNTIME: [(&str, &str); 8] = [
    ("stand_in_runtime.c", include_str!("../../runtime/stand_in_runtime.c")),
    ("device.c", include_str!("../../runtime/device.c")),
    ("streams.c", include_str!("../../runtime/streams.c")),
    ("kernels.c", include_str!("../../runtime/kernels.c")),
    ("memory.c", include_str!("../../runtime/memory.c")),
    ("textures.c", include_str!("../../runtime/textures.c")),
    ("graphs.c", include_str!("../../runtime/graphs.c")),
    ("libraries.c", include_str!("../../runtime/libraries.c")),
];

#[derive(Debug)]
pub struct Program {
    pub ptx: String,
    pub(crate) executable: PathBuf,
    /// What the program would be called beside its source; some look for their data from there.
    pub(crate) own_name: PathBuf,
    pub(crate) flags: Flags,
    /// Of its latest run.
    pub(crate) library_calls: Mutex<LibraryCalls>,
    _folder: TempDir,
}

impl Compiler {
    pub fn program(&self, sources: &Sources) -> Result<Program, Error> {
        let folder = self.build_folder()?;
        let at = folder.path();
        let (units, ptx) = self.unit_objects(at, sources)?;
        for (name, text) in STAND_IN_RUNTIME {
            fs::write(at.join(name), text)?;
        }
        let objects = self.host_objects(at)?;
        let mut link = child_command(self.toolchain.tool("nvcc"));
        link.current_dir(at).args(["-cudart", "none", "--cudadevrt", "none", "--no-device-link"]);
        link.arg("-w").args(units).args(objects).args(&self.flags.nvcc_flags);
        link.args([STAND_IN_RUNTIME[0].0, "-lpthread", "-ldl", "-o", "program"]);
        self.link_with_stand_ins(at, &mut link).map_err(explain_link_error)?;
        Ok(Program {
            ptx,
            executable: at.join("program"),
            own_name: sources.main.with_extension(""),
            flags: self.flags.clone(),
            library_calls: Mutex::default(),
            _folder: folder,
        })
    }

    /// Fails if a `.cu` file of a program of several does not compile, host code included.
    pub fn compile_apart(&self, sources: &Sources) -> Result<(), Error> {
        if self.unit_files(&sources.main).len() > 1 {
            self.unit_objects(self.build_folder()?.path(), sources)?;
        }
        Ok(())
    }

    /// Compiles the linked C and C++ files into `folder`.
    fn host_objects(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut objects = self.flags.linked.clone();
        objects.retain(|file| !is_cuda(file));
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
                nvcc.args(self.toolchain.library_include_flags());
                run_tool(
                    nvcc.args(&self.flags.nvcc_flags)
                        .args(["-c", level, "-o"])
                        .arg(&*file)
                        .arg(&source),
                    self.time_limit(),
                )
            })?;
        }
        Ok(objects)
    }
}

/// g++ optimizes a function with no `return` into a crash, and old programs have them.
pub(super) fn compile_host_code(
    compile: impl Fn(&str) -> Result<String, Error>,
) -> Result<(), Error> {
    if compile("-O2")?.contains("return statement") {
        compile("-O0")?;
    }
    Ok(())
}

fn explain_link_error(error: Error) -> Error {
    let Error::Compile(diagnostics) = &error else { return error };
    if let Some(library) =
        diagnostics.0.split("cannot find -l").nth(1).and_then(|rest| rest.split([':', '\n']).next())
    {
        return Error::Unsupported(format!("the library {library}"));
    }
    if let Some(rest) = diagnostics.0.split("multiple definition of `").nth(1) {
        return Error::Clash(rest.split('\'').next().unwrap_or(rest).to_owned());
    }
    let missing = diagnostics.undefined_symbols();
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
