//! Compiles kernels that need no standard library with NVRTC, which takes an eighth of nvcc's time.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use super::cache::Key;
use super::includes::included_names;
use super::units::{Mode, joined};
use super::{Compiler, defines, mirror_root, read_output};
use crate::process::{child_command, run_tool};
use crate::sources::mirrored;
use crate::{Error, Sources};

const DRIVER: &str = include_str!("../../runtime/nvrtc_driver.c");
const PRELUDE: &str = include_str!("../../runtime/nvrtc_prelude.h");
/// The folder of headers that stand for those which NVRTC lacks.
const STAND_INS: &str = "stand-ins";
/// The toolkit has these, but they add only what the host calls, or what NVRTC has built in.
const BUILT_IN_HEADERS: [&str; 4] =
    ["cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h"];
/// The flags of nvcc that change device code, and that NVRTC has too.
const NVRTC_FLAGS: [&str; 9] = [
    "U",
    "std",
    "ftz",
    "prec-div",
    "prec-sqrt",
    "fmad",
    "maxrregcount",
    "use_fast_math",
    "restrict",
];

impl Compiler {
    /// The program's PTX, with NVRTC for the unit `main`, of which it compiles these `kernels`. `None` if
    /// NVRTC is not installed, refuses, or meets shared memory. It sees other headers than nvcc, so its code may differ.
    #[doc(hidden)]
    pub fn nvrtc_ptx(&self, sources: &Sources, main: &Path, kernels: &[String]) -> Option<String> {
        let (library, units) = (self.toolchain.nvrtc()?, self.units(sources));
        let mode = Some(self.mode(&units)).filter(|&mode| mode != Mode::Relocatable)?;
        let compile = |unit: &Sources| match unit.main == main {
            true => self.run_nvrtc(&library, unit, kernels).and_then(without_shared_memory),
            false => self.ptx_within(unit, mode, self.patience()),
        };
        let compiled: Result<Vec<String>, Error> = units.iter().map(compile).collect();
        Some(joined(&compiled.inspect_err(|error| tracing::debug!(%error, "no NVRTC")).ok()?))
    }

    fn run_nvrtc(
        &self,
        library: &Path,
        unit: &Sources,
        kernels: &[String],
    ) -> Result<String, Error> {
        let folder = self.build_folder()?;
        let (at, root) = (folder.path(), mirror_root(folder.path()));
        let mut options = vec![format!("-arch=compute_{}", self.arch)];
        options.extend(["-lineinfo", "-default-device", "-w"].map(String::from));
        options
            .extend(self.flags.nvcc_flags.iter().filter(|flag| is_known_to_nvrtc(flag)).cloned());
        let include = self.toolchain.header_root().join("include");
        let own_folders = self.flags.include_dirs.iter().map(|dir| mirrored(&root, dir));
        let folders = own_folders.chain([STAND_INS, defines::SHIELDS, "."].map(PathBuf::from));
        let folders = folders.chain([include.join("cccl"), include]);
        options.extend(folders.map(|dir| format!("-I{}", dir.display())));
        let forced = self.flags.forced_includes.iter().map(|file| mirrored(&root, file));
        let first = ["prelude.h", "macros.h"].map(PathBuf::from).into_iter().chain(forced);
        options.extend(first.map(|file| format!("-include={}", file.display())));

        let mut named = Command::new(library);
        let within_folder = |option: &String| option.replace(&*at.to_string_lossy(), "");
        named.args(kernels).args(options.iter().map(within_folder)).arg(&unit.main);
        let key = Key::of(&named, at, self.texts_of(unit).chain([PRELUDE.as_bytes()]));
        self.cache.text(&key, || {
            unit.write_under(&root)?;
            self.write_shields(at, unit)?;
            self.write_stand_ins(&at.join(STAND_INS), unit)?;
            fs::write(at.join("prelude.h"), PRELUDE)?;
            let mut driver = child_command(self.nvrtc_driver(library)?);
            // The library loads its built-in functions from beside itself.
            driver.current_dir(at).env("LD_LIBRARY_PATH", library.with_file_name(""));
            driver.arg("out.ptx").arg(mirrored(&root, &unit.main)).args(kernels).args(&options);
            run_tool(&mut driver, self.patience())?;
            read_output(at, "out.ptx")
        })
    }

    /// Writes a header for each that `unit` names, unless it has it or needs the toolkit's.
    fn write_stand_ins(&self, folder: &Path, unit: &Sources) -> Result<(), Error> {
        let include = self.toolchain.header_root().join("include");
        for name in unit.files.values().flat_map(|text| included_names(text)).flatten() {
            let is_plain =
                Path::new(&name).components().all(|it| matches!(it, Component::Normal(_)));
            let is_present = unit.files.keys().any(|own| own.ends_with(&name))
                || [include.join(&name), include.join("cccl").join(&name)]
                    .iter()
                    .any(|it| it.is_file());
            if is_plain && (!is_present || BUILT_IN_HEADERS.contains(&&*name)) {
                let text = match &*name {
                    "limits" | "type_traits" => format!(
                        "#include <cuda/std/{name}>\nnamespace std {{ using namespace cuda::std; }}\n"
                    ),
                    _ => String::new(),
                };
                fs::create_dir_all(folder.join(&name).with_file_name(""))?;
                fs::write(folder.join(&name), text)?;
            }
        }
        Ok(())
    }

    /// It is built when it is first needed.
    fn nvrtc_driver(&self, library: &Path) -> Result<PathBuf, Error> {
        let (folder, driver) = (self.headers.path(), self.headers.path().join("nvrtc_driver"));
        let build = || {
            fs::write(folder.join("nvrtc_driver.c"), DRIVER).ok()?;
            let mut gcc = child_command("gcc");
            gcc.current_dir(folder).args(["-D_GNU_SOURCE", "nvrtc_driver.c", "-o"]).arg(&driver);
            gcc.arg(library).arg("-I").arg(self.toolchain.header_root().join("include"));
            run_tool(&mut gcc, self.time_limit()).ok()
        };
        match self.has_nvrtc_driver.get_or_init(|| build().is_some()) {
            true => Ok(driver),
            false => Err(Error::Input("gcc cannot link with NVRTC".into())),
        }
    }
}

/// NVRTC gives shared memory 64-bit addresses, where nvcc's have 32, so its instructions would count differently.
fn without_shared_memory(ptx: String) -> Result<String, Error> {
    match ptx.contains(".shared") {
        true => Err(Error::Input("the kernel has shared memory".into())),
        false => Ok(ptx),
    }
}

fn is_known_to_nvrtc(flag: &str) -> bool {
    NVRTC_FLAGS.contains(&flag.trim_start_matches('-').split('=').next().unwrap_or_default())
}
