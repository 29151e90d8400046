//! Finds NVIDIA's compiler.

use std::env;
use std::path::{Path, PathBuf};

use crate::child_command;

/// The architectures that every toolkit from CUDA 11.8 to 13 compiles for.
const KNOWN_TO_ALL: [u32; 5] = [75, 80, 86, 89, 90];
/// One of each library.
const LIBRARY_HEADERS: [&str; 6] =
    ["cublas_v2.h", "curand.h", "cusparse.h", "cufft.h", "cusolverDn.h", "nvtx3/nvToolsExt.h"];

/// A CUDA toolkit: the system's own, or the one that `scripts/setup` unpacks from NVIDIA's wheels.
#[derive(Debug, Clone)]
pub struct Toolchain {
    root: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum NoToolchain {
    #[error("no CUDA compiler (nvcc) was found; `warpsmith doctor --fix` installs one")]
    NotFound,
    #[error("WARPSMITH_CUDA is {0}, which holds no bin/nvcc")]
    BadOverride(PathBuf),
}

impl Toolchain {
    /// Looks in `WARPSMITH_CUDA`, `CUDA_HOME`, `CUDA_PATH`, `PATH`, `/usr/local/cuda` and
    /// [`Toolchain::wheel_dir`], in that order.
    pub fn find() -> Result<Self, NoToolchain> {
        let at = |root: PathBuf| root.join("bin/nvcc").is_file().then_some(Self { root });
        if let Some(root) = env::var_os("WARPSMITH_CUDA").map(PathBuf::from) {
            return at(root.clone()).ok_or(NoToolchain::BadOverride(root));
        }
        let on_path = which::which("nvcc")
            .ok()
            .and_then(|nvcc| Some(nvcc.canonicalize().ok()?.parent()?.parent()?.to_owned()));
        [
            env::var_os("CUDA_HOME").map(PathBuf::from),
            env::var_os("CUDA_PATH").map(PathBuf::from),
            on_path,
            Some("/usr/local/cuda".into()),
            Self::wheel_dir().map(|dir| dir.join("nvidia/cu13")),
        ]
        .into_iter()
        .flatten()
        .find_map(at)
        .ok_or(NoToolchain::NotFound)
    }

    /// Where NVIDIA's wheels are unpacked when the system has no toolkit.
    pub fn wheel_dir() -> Option<PathBuf> {
        Some(dirs::data_dir()?.join("warpsmith/cuda"))
    }

    /// The folder that holds `bin` and `nvvm`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that holds CUDA's `include`, which conda keeps apart from the programs.
    pub fn header_root(&self) -> PathBuf {
        let apart = self.root.join("targets/x86_64-linux");
        if self.root.join("include/cuda.h").exists() || !apart.exists() {
            self.root.clone()
        } else {
            apart
        }
    }

    /// Where the headers of cuBLAS and the other libraries are unpacked for a toolkit that lacks them.
    #[doc(hidden)]
    pub fn library_header_dir() -> Option<PathBuf> {
        Some(dirs::data_dir()?.join("warpsmith/library-headers"))
    }

    /// The folder that has them all, the toolkit's own first.
    #[doc(hidden)]
    pub fn library_headers(&self) -> Option<PathBuf> {
        let has_all = |dir: &PathBuf| LIBRARY_HEADERS.iter().all(|name| dir.join(name).is_file());
        [self.header_root().join("include")]
            .into_iter()
            .chain(Self::library_header_dir())
            .find(has_all)
    }

    /// The folders to search after the toolkit's own.
    #[doc(hidden)]
    pub fn library_include_dirs(&self) -> Vec<PathBuf> {
        let Some(headers) = self.library_headers() else { return Vec::new() };
        let own = self.header_root().join("include");
        // CUDA 13 has `nvToolsExt.h` only in a folder.
        let nvtx = (!own.join("nvToolsExt.h").exists()).then(|| headers.join("nvtx3"));
        [headers].into_iter().filter(|dir| *dir != own).chain(nvtx).collect()
    }

    pub(crate) fn library_include_flags(&self) -> Vec<PathBuf> {
        self.library_include_dirs().into_iter().flat_map(|dir| ["-isystem".into(), dir]).collect()
    }

    /// The architecture to compile for in place of `arch`: the newest that is not newer, since a card also
    /// runs older PTX, or else the oldest that this nvcc knows.
    #[doc(hidden)]
    pub fn nearest_arch(&self, arch: u32) -> u32 {
        if KNOWN_TO_ALL.contains(&arch) {
            return arch;
        }
        let listing = child_command(self.tool("nvcc")).arg("--list-gpu-arch").output();
        let listing =
            listing.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default();
        let known =
            || listing.lines().filter_map(|line| line.strip_prefix("compute_")?.parse().ok());
        known().filter(|&known: &u32| known <= arch).max().or(known().min()).unwrap_or(arch)
    }

    /// The toolkit's NVRTC library, if it has one.
    #[doc(hidden)]
    pub fn nvrtc(&self) -> Option<PathBuf> {
        let folders = [self.root.join("lib64"), self.header_root().join("lib")];
        let names = ["libnvrtc.so.13", "libnvrtc.so.12"];
        let mut paths = folders.iter().flat_map(|folder| names.map(|name| folder.join(name)));
        paths.find(|path| path.is_file())
    }

    /// A program that not every toolkit has, from this one or else from `PATH`.
    pub fn find_tool(&self, name: &str) -> Option<PathBuf> {
        Some(self.tool(name)).filter(|path| path.is_file()).or_else(|| which::which(name).ok())
    }

    /// The path of one of the toolkit's programs, such as `nvcc` or `ptxas`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_found_in_a_conda_environment_and_in_a_toolkit() {
        let folder = tempfile::tempdir().unwrap();
        let toolchain = Toolchain { root: folder.path().to_owned() };
        for root in [folder.path().join("targets/x86_64-linux"), folder.path().to_owned()] {
            std::fs::create_dir_all(root.join("include")).unwrap();
            std::fs::write(root.join("include/cuda.h"), "").unwrap();
            assert_eq!(toolchain.header_root(), root);
        }
    }
}
