//! `warpsmith doctor`

use std::path::{Path, PathBuf};

use anyhow::Result;
use console::style;
use serde::Serialize;
use serde_json::json;
use warpsmith_workload::{Toolchain, child_command};

use super::{quoted, worker};
use crate::Status;
use crate::terminal::Terminal;

const WHEELS: &str = include_str!("../../../scripts/cuda-wheels.txt");

#[derive(Serialize)]
struct Tool {
    name: &'static str,
    purpose: &'static str,
    path: Option<PathBuf>,
    version: Option<String>,
    /// The command that installs it, if it is missing.
    fix: Option<String>,
}

pub(crate) fn run(terminal: &Terminal) -> Result<Status> {
    let toolchain = Toolchain::find();
    let wheels: Vec<String> = WHEELS
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| format!("'{line}'"))
        .collect();
    let folder = quoted(&Toolchain::wheel_dir().unwrap_or_default());
    let install_cuda = match &toolchain {
        Err(warpsmith_workload::NoToolchain::BadOverride(_)) => "unset WARPSMITH_CUDA".to_owned(),
        _ => format!(
            "python3 -m pip install --no-deps --upgrade --target {folder} {}",
            wheels.join(" ")
        ),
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
    let gpu = worker()?.device();

    let document =
        json!({"tools": tools, "llvm": cfg!(feature = "llvm"), "gpu": gpu.as_ref().ok()});
    terminal.answer(&document, || {
        let mut text: String = tools.iter().map(describe).collect();
        if !cfg!(feature = "llvm") {
            text += "-        LLVM      not in this build, so there are no static facts or built-in rewrites\n";
        }
        text + &match &gpu {
            Ok(device) if device.is_stand_in => format!("-        GPU       \"{}\" is no GPU; speedups will be estimated\n", device.name),
            Ok(device) => format!("{}       GPU       {} (sm_{}, {} SMs); speedups will be measured\n", style("ok").green(), device.name, device.arch, device.sms),
            Err(why) => format!("-        GPU       {why}; speedups will be estimated\n"),
        }
    });
    Ok(if tools.iter().all(|tool| tool.fix.is_none()) { Status::Done } else { Status::BadInput })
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
