//! `warpsmith doctor`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use console::style;
use serde::Serialize;
use serde_json::json;
use warpsmith_bench::{Backend, Target};
use warpsmith_workload::{NoToolchain, Toolchain, child_command};

use super::{quoted, worker};
use crate::Status;
use crate::terminal::Terminal;
use warpsmith_project::Progress;

const WHEELS: &str = include_str!("../../../scripts/cuda-wheels.txt");
const FETCH_LIBRARY_HEADERS: &str = include_str!("../../../scripts/library-headers.py");

#[derive(Serialize)]
struct Tool {
    name: &'static str,
    purpose: &'static str,
    path: Option<PathBuf>,
    version: Option<String>,
    /// The command that installs it, if it is missing.
    fix: Option<String>,
}

pub(crate) fn run(fixes: bool, terminal: &Terminal) -> Result<Status> {
    if fixes && matches!(Toolchain::find(), Err(NoToolchain::NotFound)) {
        install_cuda(terminal)?;
    }
    let toolchain = Toolchain::find();
    let library_headers = || toolchain.as_ref().ok().and_then(Toolchain::library_headers);
    if fixes && toolchain.is_ok() && library_headers().is_none() {
        install_library_headers(terminal)?;
    }
    let library_headers = library_headers();
    let install_cuda = match &toolchain {
        Ok(toolchain) => format!(
            "install it from NVIDIA's CUDA toolkit into {}",
            quoted(&toolchain.root().join("bin"))
        ),
        Err(NoToolchain::BadOverride(_)) => "unset WARPSMITH_CUDA".to_owned(),
        Err(NoToolchain::NotFound) => "warpsmith doctor --fix".to_owned(),
    };
    let in_toolkit = |name| toolchain.as_ref().ok().map(|toolchain| toolchain.tool(name));
    let tools = [
        probe("nvcc", "compiles kernels", in_toolkit("nvcc"), &install_cuda),
        probe("ptxas", "counts registers", in_toolkit("ptxas"), &install_cuda),
        probe(
            "nvdisasm",
            "shows machine code",
            toolchain.as_ref().ok().and_then(|toolchain| toolchain.find_tool("nvdisasm")),
            &install_cuda,
        ),
        probe("g++", "compiles host code", Some("g++".into()), "sudo apt-get install g++"),
        #[cfg(feature = "llvm")]
        probe(
            "clang",
            "gives static facts and built-in rewrites",
            warpsmith_extractor::find_clang(),
            "sudo apt-get install clang-22",
        ),
    ];
    let worker = worker()?;
    let gpu = Target::choose(Backend::Gpu, None, worker.clone()).and_then(|_| worker.device());
    let driver = gpu.as_ref().ok().and_then(|_| worker.driver().ok());
    let cards = driver.as_ref().map_or(0, |(_, cards)| *cards);
    let driver = driver.map(|(version, _)| version);

    let document = json!({"tools": tools, "library_headers": library_headers, "llvm": cfg!(feature = "llvm"), "gpu": gpu.as_ref().ok(), "driver": driver, "cards": cards});
    terminal.answer(&document, || {
        let mut text: String = tools.iter().map(describe).collect();
        text += &match &library_headers {
            Some(folder) => format!("{}       libraries headers of cuBLAS and the others ({})\n", style("ok").green(), folder.display()),
            None => "-        libraries no headers of cuBLAS and the others; `warpsmith doctor --fix` installs them\n".to_owned(),
        };
        if !cfg!(feature = "llvm") {
            text += "-        LLVM      not in this build, so there are no static facts or built-in rewrites\n";
        }
        if let Some(version) = &driver {
            text += &format!("{}       driver    for CUDA {version}\n", style("ok").green());
        }
        if cards > 1 {
            text += &format!("-        cards     {cards}, of which the first is used; CUDA_VISIBLE_DEVICES picks another\n");
        }
        text + &match &gpu {
            Ok(device) if device.is_stand_in => format!("-        GPU       \"{}\" is no GPU; speedups will be estimated\n", device.name),
            Ok(device) => format!("{}       GPU       {} (sm_{}, {} SMs); speedups will be measured\n", style("ok").green(), device.name, device.arch, device.sms),
            Err(why) => format!("-        GPU       {why}; speedups will be estimated\n"),
        }
    });
    Ok(if tools.iter().all(|tool| tool.fix.is_none()) { Status::Done } else { Status::BadInput })
}

/// The folder gets its name only when whole, so that an interrupted download is not taken for a toolkit.
fn install_cuda(terminal: &Terminal) -> Result<()> {
    let folder = Toolchain::wheel_dir()
        .context("there is no home folder to install into; set XDG_DATA_HOME")?;
    terminal.note(&format!(
        "installing NVIDIA's CUDA compiler (500 MB, under NVIDIA's licence) into {}",
        folder.display()
    ));
    let draft = folder.with_extension("partial");
    let mut pip = child_command("python3");
    pip.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--no-deps",
        "--upgrade",
        "--target",
    ]);
    pip.arg(&draft)
        .args(WHEELS.lines().filter(|line| !line.starts_with('#')))
        .stdout(std::io::stderr());
    let advice = "pip could not install it; it needs python3 with pip, and a way to PyPI";
    ensure!(pip.status().is_ok_and(|status| status.success()), advice);
    let _ = fs::remove_dir_all(&folder);
    fs::rename(&draft, &folder).with_context(|| format!("cannot write {}", folder.display()))
}

fn install_library_headers(terminal: &Terminal) -> Result<()> {
    let folder = Toolchain::library_header_dir()
        .context("there is no home folder to install into; set XDG_DATA_HOME")?;
    terminal.note(&format!(
        "installing the headers of cuBLAS and NVIDIA's other libraries (4 MB, under NVIDIA's licence) into {}",
        folder.display()
    ));
    let mut python = child_command("python3");
    // `-c` looks for modules in the current folder first, which may be anyone's.
    python
        .current_dir("/")
        .args(["-c", FETCH_LIBRARY_HEADERS])
        .arg(&folder)
        .stdout(std::io::stderr());
    let advice =
        "the headers could not be installed; that needs python3 with pip, and a way to PyPI";
    ensure!(python.status().is_ok_and(|status| status.success()), advice);
    Ok(())
}

fn probe(name: &'static str, purpose: &'static str, path: Option<PathBuf>, fix: &str) -> Tool {
    let version = path.as_deref().and_then(version_of);
    let fix = version.is_none().then(|| fix.to_owned());
    Tool { name, purpose, path: path.filter(|_| version.is_some()), version, fix }
}

fn version_of(program: &Path) -> Option<String> {
    let output = child_command(program)
        .arg("--version")
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().find(|line| line.contains("release")).or(text.lines().next()).map(str::to_owned)
}

fn describe(tool: &Tool) -> String {
    match (&tool.path, &tool.version, &tool.fix) {
        (Some(path), Some(version), _) => format!(
            "{}       {:<9} {version} ({})\n",
            style("ok").green(),
            tool.name,
            path.display()
        ),
        (.., fix) => format!(
            "{}  {:<9} {}; to mend it:\n                   {}\n",
            style("missing").red(),
            tool.name,
            tool.purpose,
            fix.as_deref().unwrap_or_default()
        ),
    }
}
