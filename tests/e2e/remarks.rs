//! `cc`, `import` and `serve`.

use std::fs;
use std::sync::LazyLock;

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;
use warpsmith_workload::Toolchain;

use crate::support::{Folder, Mock};

pub(crate) const LOOPS: &str = "void elsewhere(float*); // NOTE
float sum(float* a, int n) {
    float total = 0;
    for (int i = 0; i < n; i++) total += a[i];
    elsewhere(a);
    return total;
}
";

pub(crate) const HEAVY: &str = "__device__ __noinline__ void heavy(float* a) {
    float v[64];
    for (int i = 0; i < 64; i++) v[i] = a[i * 32];
    __syncthreads();
    for (int i = 0; i < 64; i++) a[i] = v[63 - i] * v[i];
}
__global__ void near(float* a) { heavy(a); }
__global__ void plain(float* a) { *a = 1; }
";

pub(crate) fn client() -> Client {
    // Building one reads the system's certificates, which is slow.
    static CLIENT: LazyLock<Client> =
        LazyLock::new(|| Client::builder().no_proxy().timeout(None).build().unwrap());
    CLIENT.clone()
}

pub(crate) fn get(server: &Mock, route: &str) -> Value {
    client().get(format!("{}api/{route}", server.url)).send().unwrap().json().unwrap()
}

/// Runs `command` plainly and through `cc`, which must make no difference to `out.o` or to what is printed.
#[track_caller]
fn builds_alike(folder: &Folder, command: &str) {
    let words = shlex::split(command).unwrap();
    let plain = std::process::Command::new(&words[0])
        .args(&words[1..])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    let (object, files) =
        (fs::read(folder.path("out.o")).ok(), fs::read_dir(folder.path("")).unwrap().count());
    let wrapped = folder.command(&format!("cc {command}")).output().unwrap();
    assert_eq!(wrapped, plain);
    assert!(
        object == fs::read(folder.path("out.o")).ok()
            && files == fs::read_dir(folder.path("")).unwrap().count()
    );
}

pub(crate) fn project() -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path(".warpsmith")).unwrap();
    folder
}

#[test]
fn cc_changes_nothing_and_keeps_every_remark_of_host_and_device() {
    let folder = project();
    folder.write("sum.cpp", LOOPS);
    folder.write("bad.cpp", "int x = ;");
    folder.write("k.cu", "static __attribute__((global)) void k(int* a) {\n for (int i = 0; i < 4; i++) a[i] += *a; }\n__attribute__((used)) auto kept = k;");
    folder.write("omp.c", "void f(int* a) {\n#pragma omp target teams distribute parallel for map(a[:99])\nfor (int i = 0; i < 99; i++) a[i]++; }");
    let [nvcc, ptxas] = ["nvcc", "ptxas"].map(|name| Toolchain::find().unwrap().tool(name));
    let commands = [
        "clang++-22 -O2 -g -Wall -c sum.cpp -o out.o",
        "clang++-22 -O2 -S -nocudainc -nocudalib --cuda-device-only --cuda-feature=+ptx80 --offload-arch=sm_80 k.cu -o out.o",
        &format!(
            "clang-22 -O2 -c -fopenmp --offload-arch=sm_80 -nogpulib --cuda-feature=+ptx80 --ptxas-path={} omp.c -o out.o",
            ptxas.display()
        ),
    ];
    for flags in ["-O0", "-O2", "-O2 -flto=thin", "-O2 -emit-llvm"] {
        builds_alike(&folder, &format!("clang++-22 {flags} -c sum.cpp -o out.o"));
        let entry = folder.read(".warpsmith/remarks/files/sum.cpp.json");
        let entry: Value = serde_json::from_str(&entry).unwrap();
        assert!(
            entry["remarks"].as_array().unwrap().iter().any(|it| it["line"].as_u64() > Some(0))
        );
    }
    for command in
        commands.iter().chain(&["clang++-22 -c bad.cpp", "clang++-22 --version", commands[0]])
    {
        builds_alike(&folder, command);
    }
    let server = Mock::of(folder.command("serve"));
    for file in ["k.cu", "omp.c"] {
        assert!(
            get(&server, &format!("remarks?target=sm_80&file={file}"))["total"].as_u64() > Some(0)
        );
    }
    let mut expected = 0;
    for (number, command) in commands.iter().enumerate() {
        builds_alike(&folder, &format!("{command} -fsave-optimization-record -o own{number}.o"));
    }
    for file in fs::read_dir(folder.path("")).unwrap().map(|it| it.unwrap().path()) {
        expected += if file.extension().is_some_and(|it| it == "yaml") {
            fs::read_to_string(file).unwrap().matches("--- !").count()
        } else {
            0
        };
    }
    assert!(expected > 20 && get(&server, "overview")["remarks"] == expected);

    folder.write("spill.cu", "__global__ void spill(float* a) {\n float v[64];\n for (int i = 0; i < 64; i++) v[i] = a[i * 32];\n __syncthreads();\n for (int i = 0; i < 64; i++) a[i] = v[63 - i] * v[i];\n}");
    builds_alike(
        &folder,
        &format!(
            "{} -arch=sm_90 -maxrregcount=32 --objdir-as-tempdir -frandom-seed=1 -c spill.cu -o out.o",
            nvcc.display()
        ),
    );
    let kernel = &get(&server, "kernels")["kernels"][0];
    assert!(
        kernel["registers"] == 32
            && kernel["spill_store_bytes"].as_u64() > Some(0)
            && kernel["occupancy"] == 1.0,
        "{kernel}"
    );

    folder.write(
        "run.log",
        "omptarget device 0 info: Entering OpenMP kernel at omp.c:2:1 with 1 arguments:",
    );
    folder.write("run.csv", "\u{feff}text\r\nID,Kernel Name,Metric Name,Metric Unit,Metric Value\r\n0,spill(float *),Duration,us,\"1,250\"");
    assert_eq!(folder.json("import run.log run.csv", 0)["remarks"], 2);
    assert_eq!(get(&server, "remarks?kind=runtime&file=omp.c")["total"], 1);
    folder.write(
        "spill.warpsmith.toml",
        "kernel = 'spill'\ngrid = [1]\nblock = [1]\nargs.a.len = 2048",
    );
    let prompt = folder.json("optimize spill.cu --no-builtin --dry-run", 0)["user"].to_string();
    assert!(prompt.contains("bytes spilled") && prompt.contains("duration_us 1250"), "{prompt}");
}

#[test]
fn the_server_answers_only_its_own_pages_and_keeps_to_the_project() {
    let (folder, outside) = (project(), Folder::new());
    let foreign = outside.path("gather.cu").display().to_string();
    folder.write("lead.cpp", format!("#line 1 \"{foreign}\"\n{LOOPS}"));
    folder.run("cc clang++-22 -O2 -c lead.cpp");
    let server = Mock::of(folder.command("serve"));
    let status = |request: RequestBuilder| request.send().unwrap().status().as_u16();
    let explain = format!("{}explain?id=0", server.url);
    assert_eq!(status(client().get(&server.url).header("Host", "other.example")), 403);
    assert_eq!(status(client().post(&explain).header("Origin", "http://other.example")), 403);
    assert_eq!(status(client().get(&explain)), 405);
    for file in ["gather.cu", "../gather.cu", &foreign] {
        assert_eq!(status(client().get(format!("{}api/source?file={file}", server.url))), 404);
    }
    for query in ["page=-1", "scope=mine"] {
        assert_eq!(status(client().get(format!("{}remarks?{query}", server.url))), 400);
    }
}

#[test]
fn a_build_in_another_folder_names_the_projects_files() {
    let folder = project();
    fs::create_dir(folder.path("build")).unwrap();
    folder.write("sum.h", LOOPS);
    folder.write("sum.cpp", "#include \"sum.h\"");
    let root = folder.path("").canonicalize().unwrap().display().to_string();
    for prefix in [None, Some("."), Some("/src")] {
        let mut command = folder.command(&format!("cc clang++-22 -O2 -c {root}/sum.cpp"));
        command.args(prefix.map(|new| format!("-ffile-prefix-map={root}={new}")));
        assert!(command.current_dir(folder.path("build")).status().unwrap().success());
        let entry = folder.read(".warpsmith/remarks/files/sum.cpp.json");
        assert!(entry.contains(r#""file":"sum.h""#), "{prefix:?}: {entry}");
    }
}

#[test]
fn a_baseline_must_be_another_builds_store() {
    let folder = project();
    folder.write("sum.cpp", LOOPS);
    folder.run("cc clang++-22 -O2 -c sum.cpp");
    fs::create_dir(folder.path("empty")).unwrap();
    let refusals = [
        ("--baseline empty", "holds no store"),
        ("--baseline sum.cpp", "holds no store"),
        ("--baseline absent", "cannot use absent"),
        ("--baseline .warpsmith", "this build's own store"),
        ("--store empty", "holds no store"),
    ];
    for (options, words) in refusals {
        let error = &folder.json(&format!("serve {options} --export site"), 2)["error"];
        assert!(error.as_str().unwrap().contains(words), "{error}");
    }
}

#[test]
fn a_kernel_has_the_spills_of_the_functions_that_it_calls() {
    let folder = project();
    folder.write("heavy.cu", HEAVY);
    folder.write(
        "other.cu",
        "__device__ void heavy(float*);\n__global__ void far(float* a) { heavy(a); }",
    );
    let nvcc = Toolchain::find().unwrap().tool("nvcc");
    let server = Mock::of(folder.command("serve"));
    let spills = |symbol: &str| {
        let kernels = get(&server, "kernels")["kernels"].take();
        let kernel = kernels.as_array().unwrap().iter().find(|it| it["symbol"] == symbol).unwrap();
        assert!(kernel["occupancy"].is_number(), "{kernel}");
        kernel["spill_store_bytes"].as_u64().unwrap()
    };
    let compile = |flags: &str| {
        folder.run(&format!("cc {} -arch=sm_87 -maxrregcount=32 -cubin {flags}", nvcc.display()))
    };
    for flags in ["", "-rdc=true"] {
        let report = compile(&format!("{flags} -Xptxas -v heavy.cu")).stderr;
        let (_, figures) = report.split_once("properties for _Z5heavyPf").unwrap();
        let own = spills("_Z4nearPf");
        assert!(own > 0 && figures.contains(&format!(" {own} bytes spill stores")), "{report}");
        assert_eq!(spills("_Z5plainPf"), 0);
    }
    compile("-rdc=true other.cu");
    assert_eq!(spills("_Z3farPf"), spills("_Z4nearPf"));
}
