//! Projects as people have them: several files, a build's flags, absent libraries, awkward launches.

use std::fs;
use std::process::Command;

use serde_json::json;
use warpsmith_workload::Toolchain;

use crate::support::{Folder, Mock, repository};

const QUICK: &str = "--max-variants 0 --max-candidates 1 --out out";

#[test]
fn a_program_of_several_files_takes_its_flags_from_the_database_and_builds_once_patched() {
    let folder = Folder::new();
    folder.copy_from("tests/kernels/project");
    fs::create_dir(folder.path("data")).unwrap();
    folder.write("data/size.txt", "512");
    let entry = |file: &str| {
        let command = format!(
            "nvcc -DFACTOR=2 -std=c++20 --use_fast_math -rdc=true -c {file} -o CMakeFiles/app.dir/{file}.o"
        );
        json!({"directory": ".", "file": file, "command": command})
    };
    folder.write(
        "compile_commands.json",
        json!(["scale.cu", "driver.cu", "size.cpp"].map(entry)).to_string(),
    );
    assert_eq!(
        folder.json(&format!("optimize scale.cu --cwd data {QUICK}"), 0)["outcome"],
        "improved"
    );
    assert!(folder.json("apply out", 0)["files"].to_string().contains("driver.cu"));
    let nvcc = Toolchain::find().unwrap().tool("nvcc");
    folder.tool(
        &nvcc.to_string_lossy(),
        &["-DFACTOR=2", "-std=c++20", "-dc", "scale.cu", "driver.cu"],
    );

    folder.passes_its_own_check("driver.cu --cwd data -- -DFACTOR=2 -std=c++20 scale.cu size.cpp");
    let ptx = |flags: &str| folder.run(&format!("analyze gather.cu --emit ptx -- {flags}")).stdout;
    folder.edit("gather.cu", "gather.cu", &[("table[index[i]]", "1 / table[index[i]]")]);
    assert!(ptx("--use_fast_math").contains(".approx") && ptx("-O3").contains("rcp.rn"));
}

#[test]
fn an_extensions_kernels_are_compiled_alone_and_their_drafts_run() {
    let folder = Folder::new();
    let analyzed = folder.json("analyze extension.cu", 0);
    assert_eq!(analyzed["kernels"].as_array().unwrap().len(), 4);
    assert!(
        folder.json("optimize extension.cu", 2)["error"].to_string().contains("warpsmith init")
    );
    for (kernel, words) in [
        ("shift", "align = 8"),
        ("ragged", "in = { len = \"9 * rows\" }"),
        ("through_accessors", "shape = [512, 512]"),
        ("row_sums", "len = \"rows * columns\""),
    ] {
        let _ = fs::remove_file(folder.path("extension.warpsmith.toml"));
        assert_eq!(folder.json(&format!("init extension.cu --kernel {kernel}"), 0)["runs"], true);
        let spec = folder.read("extension.warpsmith.toml");
        assert!(spec.contains(words), "{spec}");
    }
    assert!(
        folder
            .read("extension.warpsmith.toml")
            .contains("grid = [\"(rows + 128 - 1) / 128\"]\nblock = [128]")
    );

    let spec = "kernel = 'ops::row_sums<float>'\nsizes = [{ rows = 77, columns = 33 }]
        [args]\nrows = 256\ncolumns = 1024\nin.len = 'rows * columns'\nout.len = 'rows'";
    folder.write("extension.warpsmith.toml", spec);
    let optimized = folder.json(&format!("optimize extension.cu {QUICK}"), 0);
    assert!(
        optimized["assumptions"].to_string().contains("torch/extension.h")
            && optimized["coverage"].to_string().contains("run 2")
    );
    folder.apply(&optimized);
    let patched = folder.read("extension.cu");
    assert!(
        patched.contains("#include <torch/extension.h>")
            && patched.contains("AT_DISPATCH_FLOATING_TYPES")
    );
    folder.json("trace extension.cu", 0);
}

#[test]
fn a_launch_that_cannot_be_edited_keeps_its_geometry_and_says_why() {
    let folder = Folder::new();
    let optimized = folder.json("optimize awkward.cu --all --max-variants 0 --out out", 0);
    let kernels = optimized["kernels"].as_array().unwrap();
    assert!(
        kernels.len() == 2 && kernels.iter().all(|it| it["outcome"] == "improved"),
        "{optimized:#}"
    );
    assert!(optimized["candidates"].to_string().contains("cannot be edited safely"));
    folder.edit("awkward.cu", "before.cu", &[]);
    folder.apply(&optimized);
    folder.json("check before.cu awkward.cu", 0);
}

#[test]
fn a_models_code_follows_the_files_tabs_and_a_link_stays_a_link() {
    let folder = Folder::new();
    folder.write(
        "réal file.cu",
        folder
            .read("gather.cu")
            .replace("    ", "\t")
            .replace("table[index[i]]", "table[index[i]] + 0 * (float)sin((double)index[i])"),
    );
    fs::remove_file(folder.path("gather.cu")).unwrap();
    std::os::unix::fs::symlink("réal file.cu", folder.path("gather.cu")).unwrap();
    folder.edit("gather.warpsmith.toml", "gather.warpsmith.toml", &[("100_000", "1_000_000")]);
    let code = "__global__ void gather(const float* table, const int* index, float* out, int n) {\n  int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < n)\n    out[i] = table[index[i]];\n}";
    let mock = Mock::with_code(&folder, &[code]);
    folder.json(
        &format!("optimize gather.cu --no-builtin --gpu t4 {QUICK} --endpoint {}", mock.url),
        0,
    );
    folder.json("apply out", 0);
    assert!(
        folder.path("gather.cu").is_symlink()
            && folder.read("gather.cu").contains("\n\tif (i < n)\n\t\tout[i]")
    );
}

#[test]
fn each_limit_names_its_flag() {
    let folder = Folder::new();
    folder
        .write("noisy.cu", "#include <cstdio>\nint main() { for (;;) std::printf(\"%999d\", 0); }");
    folder.edit("gather.warpsmith.toml", "large.warpsmith.toml", &[("100_000", "1_000_000_000")]);
    folder.edit("gather.cu", "large.cu", &[]);
    for (line, flag) in [
        ("trace gather.cu", "--max-source-mib 0"),
        ("trace gather.cu", "--compile-seconds 0"),
        ("trace large.cu", "--max-memory-gib 1"),
        ("trace gather.cu --out log.csv", "--max-disk-mib 1"),
        ("optimize noisy.cu", "--max-disk-mib 1"),
    ] {
        let error = folder.json(&format!("{line} {flag}"), 2)["error"].to_string();
        assert!(error.contains(flag.split(' ').next().unwrap()), "{error}");
    }
}

#[test]
fn an_interrupt_leaves_no_process_and_no_temporary_file() {
    let folder = Folder::new();
    fs::create_dir(folder.path("tmp")).unwrap();
    let program = "#include <cstdlib>\nint main() { return std::system(\"echo $$ >new; mv new pid; exec sleep 600\"); }";
    folder.write("waits.cu", program);
    let mut running =
        folder.command("trace waits.cu").env("TMPDIR", folder.path("tmp")).spawn().unwrap();
    while !folder.path("pid").exists() {
        assert!(running.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", running.id())]).status().unwrap();
    assert_eq!(running.wait().unwrap().code(), Some(130));
    let is_alive = || {
        fs::read(format!("/proc/{}/cmdline", folder.read("pid").trim()))
            .is_ok_and(|it| !it.is_empty())
    };
    assert!((0..500).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        !is_alive()
    }));
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}

#[test]
fn the_recipe_for_pull_requests_fails_a_changed_result() {
    let folder = Folder::new();
    folder.tool("sh", &["-c", "git init -q && git add gather.* && git -c user.name=a -c user.email=a@example.com commit -qm a"]);
    let recipe = || {
        let mut command = Command::new(repository("examples/ci/check-kernels"));
        command
            .arg("HEAD")
            .env("WARPSMITH", env!("CARGO_BIN_EXE_warpsmith"))
            .env("CUDA_VISIBLE_DEVICES", "");
        command.current_dir(folder.path("")).output().unwrap().status.code()
    };
    folder.edit("gather.cu", "gather.cu", &[("table[index[i]]", "*(table + index[i])")]);
    assert_eq!(recipe(), Some(0));
    folder.edit("gather.cu", "gather.cu", &[("i < n", "i < n - 1")]);
    assert_eq!(recipe(), Some(1));
    assert!(
        folder.run("completions bash").stdout.contains("--max-candidates")
            && folder.run("manual").stdout.contains(".TH warpsmith")
    );
}
