//! Runs clang on the device side of a CUDA file.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs};

use serde_json::json;
use tempfile::TempDir;

use crate::{Error, Request};

const OVERLAY: &str = "overlay.json";
const PRELUDE: &[u8] = include_bytes!("prelude.cuh");

/// Looks at `WARPSMITH_CLANG`, then for `clang++-22` on `PATH`, then in Debian's LLVM folder.
pub fn find_clang() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os("WARPSMITH_CLANG") {
        return which::which(chosen).ok();
    }
    which::which("clang++-22").or_else(|_| which::which("/usr/lib/llvm-22/bin/clang++")).ok()
}

/// A clang command that lacks only the edits, the action flags and the file.
fn device_command(request: &Request) -> Result<Command, Error> {
    let mut command = toolkit_command(request)?;
    if let Some(header) = precompiled_header(request)? {
        // The precompiled header stands in for the wrapper that `-nocudainc` leaves out.
        command.arg("-nocudainc").arg("-include-pch").arg(header);
    }
    for dir in &request.include_dirs {
        command.arg("-I").arg(dir);
    }
    command.args(request.defines.iter().map(|define| format!("-D{define}")));
    for header in &request.forced_includes {
        command.arg("-include").arg(header);
    }
    Ok(command)
}

/// The request's edits, and those that make clang read the main file and the toolkit as nvcc does.
fn edits(request: &Request) -> Result<BTreeMap<PathBuf, Vec<u8>>, Error> {
    let mut edits = request.edited.clone();
    let on_disk = fs::read(&request.file).map_err(Error::io(&request.file))?;
    let original = edits.get(&request.file).unwrap_or(&on_disk);
    let joined = with_joined_chevrons(original);
    if joined != *original {
        edits.insert(request.file.clone(), joined);
    }
    edits.extend(without_raw_assignments(&request.cuda_root));
    Ok(edits)
}

/// clang finds `pair = {}` ambiguous for a `half2`, which can also be assigned from its raw form. With
/// that operator renamed, a raw value is assigned through the constructor.
fn without_raw_assignments(cuda_root: &Path) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    ["cuda_fp16.h", "cuda_fp16.hpp", "cuda_bf16.h", "cuda_bf16.hpp"].into_iter().filter_map(
        |name| {
            let path = cuda_root.join("include").join(name);
            let mut text = fs::read_to_string(&path).ok()?;
            for raw in ["__half2_raw", "__nv_bfloat162_raw"] {
                text = text
                    .replace(&format!("operator=(const {raw}"), &format!("assign_raw(const {raw}"));
            }
            Some((path, text.into_bytes()))
        },
    )
}

/// nvcc accepts `kernel << <grid, block >> >`, as some editors write it, and clang does not. Only
/// those spaces move, so that all other text keeps its place.
fn with_joined_chevrons(original: &[u8]) -> Vec<u8> {
    let (mut text, mut in_launch) = (original.to_vec(), false);
    for (at, window) in original.windows(4).enumerate() {
        let joined = match window {
            b"<< <" if !original[..at].trim_ascii_end().ends_with(b"operator") => b"<<< ",
            b">> >" if in_launch => b" >>>",
            _ => continue,
        };
        in_launch = window == b"<< <";
        text[at..at + 4].copy_from_slice(joined);
    }
    text
}

/// Runs [`device_command`] with `action` on the request's file, and returns its standard output.
pub(crate) fn run(request: &Request, action: &[&str]) -> Result<Vec<u8>, Error> {
    let overlay = overlay(edits(request)?).map_err(Error::io(&env::temp_dir()))?;
    let attempt = || {
        let mut command = device_command(request)?;
        if let Some(folder) = &overlay {
            command.arg("-ivfsoverlay").arg(folder.path().join(OVERLAY));
        }
        output_of(command.args(action).arg("--").arg(&request.file))
    };
    match attempt() {
        // A system header changed after the precompiled header was built.
        Err(Error::Refused(why)) if why.contains(".pch") => {
            let stale = precompiled_header_path(request)?;
            fs::remove_file(&stale).map_err(Error::io(&stale))?;
            attempt()
        }
        result => result,
    }
}

pub(crate) fn optimization_record(bitcode: &[u8], arch: u32) -> Result<String, Error> {
    let folder = TempDir::new().map_err(Error::io(&env::temp_dir()))?;
    fs::write(folder.path().join("in.bc"), bitcode).map_err(Error::io(folder.path()))?;
    let mut command = Command::new(find_clang().ok_or(Error::ClangMissing)?);
    command.current_dir(&folder).args([
        "--target=nvptx64-nvidia-cuda",
        "--cuda-feature=+ptx88",
        &format!("-march=sm_{arch}"),
    ]);
    output_of(command.args([
        "-O3",
        "-c",
        "-emit-llvm",
        "-foptimization-record-file=record",
        "in.bc",
        "-o",
        "out.bc",
    ]))?;
    fs::read_to_string(folder.path().join("record")).map_err(Error::io(folder.path()))
}

/// A folder with the edited texts, and the map that shows them to clang under their own names.
fn overlay(edits: BTreeMap<PathBuf, Vec<u8>>) -> io::Result<Option<TempDir>> {
    if edits.is_empty() {
        return Ok(None);
    }
    let (folder, mut roots) = (TempDir::new()?, Vec::new());
    for (file, text) in edits {
        let (name, copy) =
            (std::path::absolute(file)?, folder.path().join(roots.len().to_string()));
        fs::write(&copy, text)?;
        let [name, copy] = [&name, &copy].map(|path| path.to_string_lossy());
        roots.push(json!({"type": "file", "name": name, "external-contents": copy}));
    }
    let map = json!({"version": 0, "use-external-names": false, "roots": roots});
    fs::write(folder.path().join(OVERLAY), map.to_string())?;
    Ok(Some(folder))
}

fn output_of(command: &mut Command) -> Result<Vec<u8>, Error> {
    tracing::debug!(?command, "running clang");
    let program = PathBuf::from(command.get_program());
    let output = command.stdin(Stdio::null()).output().map_err(Error::io(&program))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let diagnostics = String::from_utf8_lossy(&output.stderr).into_owned();
    Err(Error::Refused(if diagnostics.is_empty() {
        output.status.to_string()
    } else {
        diagnostics
    }))
}

/// The flags that the precompiled header and its users must share.
fn toolkit_command(request: &Request) -> Result<Command, Error> {
    let mut command = Command::new(find_clang().ok_or(Error::ClangMissing)?);
    command.args([
        "-x",
        "cuda",
        "--cuda-device-only",
        &format!("-std=gnu++{}", request.standard.max(17)),
    ]);
    // Unlike `-w`, this also silences the warnings that clang makes errors and nvcc does not.
    command.args(["-Wno-everything", "-fno-color-diagnostics", "-ferror-limit=0"]);
    command.arg(format!("--cuda-gpu-arch=sm_{}", request.arch));
    command.arg(format!("--cuda-path={}", request.cuda_root.display()));
    // Math functions stay calls, so that their insides are not taken for the user's loops.
    // Without the library, clang has to be told the toolkit's generation.
    command.args(["-nocudalib", "-Xclang", "-target-sdk-version=12.9"]);
    command.args(["-Xclang", "-target-feature", "-Xclang", "+ptx88"]);
    // IR that may be optimized, but has not been.
    command.args(["-O1", "-Xclang", "-disable-llvm-passes"]);
    command.arg("-isystem").arg(request.cuda_root.join("include/cccl"));
    command.arg("-isystem").arg(request.cuda_root.join("include"));
    // clang's CUDA wrapper includes a cuRAND header that a minimal toolkit lacks.
    let stand_in = cached_file(&request.cache_dir, "curand_mtgp32_kernel.h", b"")?;
    command.arg("-idirafter").args(stand_in.parent());
    if let Some(dir) = host_compiler_headers() {
        command.arg("-idirafter").arg(dir);
    }
    command.arg("-include").arg(cached_file(&request.cache_dir, "prelude.cuh", PRELUDE)?);
    Ok(command)
}

/// nvcc finds the headers that come with g++, such as `omp.h`.
fn host_compiler_headers() -> Option<&'static Path> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let ask = || {
        let output = Command::new("g++").arg("-print-file-name=include").output().ok()?;
        let folder = PathBuf::from(String::from_utf8(output.stdout).ok()?.trim_end());
        folder.is_absolute().then_some(folder)
    };
    FOLDER.get_or_init(ask).as_deref()
}

/// Written once and never replaced, since precompiled headers check their inputs' time stamps.
fn cached_file(cache_dir: &Path, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
    let mut hasher = DefaultHasher::new();
    (name, contents).hash(&mut hasher);
    let dir = cache_dir.join(format!("clang-{:016x}", hasher.finish()));
    let path = std::path::absolute(dir.join(name)).map_err(Error::io(&dir))?;
    let write = || {
        fs::create_dir_all(&dir)?;
        let mut draft = tempfile::NamedTempFile::new_in(&dir)?;
        draft.write_all(contents)?;
        draft.persist_noclobber(&path).map(drop).map_err(|failure| failure.error)
    };
    // Another process may win the race to write it.
    match if path.is_file() { Ok(()) } else { write() } {
        Err(error) if !path.is_file() => Err(Error::io(&path)(error)),
        _ => Ok(path),
    }
}

/// The CUDA wrapper headers take three quarters of a small file's compile time.
fn precompiled_header(request: &Request) -> Result<Option<PathBuf>, Error> {
    let path = precompiled_header_path(request)?;
    if path.is_file() {
        return Ok(Some(path));
    }
    let mut command = toolkit_command(request)?;
    let draft = tempfile::NamedTempFile::new_in(&request.cache_dir)
        .map_err(Error::io(&request.cache_dir))?
        .into_temp_path();
    command.args(defines_read_by_headers(request).map(|define| format!("-D{define}")));
    command.args(["-S", "-Xclang", "-emit-pch", "-o"]).arg(&draft);
    command.arg(cached_file(&request.cache_dir, "empty.cu", b"")?);
    if let Err(error) = output_of(&mut command) {
        tracing::debug!(%error, "going on without a precompiled header");
        return Ok(None);
    }
    draft.persist(&path).map_err(|failure| Error::io(&path)(failure.error))?;
    Ok(Some(path))
}

fn precompiled_header_path(request: &Request) -> Result<PathBuf, Error> {
    let command = toolkit_command(request)?;
    let mut hasher = DefaultHasher::new();
    command.get_args().for_each(|arg| arg.hash(&mut hasher));
    defines_read_by_headers(request).for_each(|define| define.hash(&mut hasher));
    let toolkit_header = request.cuda_root.join("include/cuda.h");
    for file in [command.get_program().as_ref(), toolkit_header.as_path()] {
        fs::metadata(file).and_then(|metadata| metadata.modified()).ok().hash(&mut hasher);
    }
    Ok(request.cache_dir.join(format!("cuda-{:016x}.pch", hasher.finish())))
}

/// A user's own `-DTILE=16` must not cost a new precompiled header.
fn defines_read_by_headers(request: &Request) -> impl Iterator<Item = &String> {
    let prefixes = ["_", "CUDA", "NDEBUG"];
    request.defines.iter().filter(move |define| prefixes.iter().any(|p| define.starts_with(p)))
}
