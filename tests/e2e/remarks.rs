//! `cc`, `import` and `serve`.

use std::fs;

use reqwest::blocking::Client;
use serde_json::Value;
use warpsmith_workload::Toolchain;

use crate::browser::{Browser, ENTER, HOSTILE};
use crate::support::{Folder, Mock};

const LOOPS: &str = "void elsewhere(float*); // NOTE
float sum(float* a, int n) {
    float total = 0;
    for (int i = 0; i < n; i++) total += a[i];
    elsewhere(a);
    return total;
}
";

fn client() -> Client {
    Client::builder().no_proxy().timeout(None).build().unwrap()
}

fn get(server: &Mock, route: &str) -> Value {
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

fn project() -> Folder {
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
fn the_site_can_be_clicked_through_and_keeps_to_the_project() {
    let (folder, file) = (project(), format!("{HOSTILE}.cpp"));
    folder.write(&file, LOOPS.replace("NOTE", HOSTILE));
    folder.run(&format!("cc --store old clang++-22 -O2 -ffast-math -c \"{file}\" -o out.o"));
    folder.run(&format!("cc clang++-22 -O2 -c \"{file}\" -o out.o"));
    folder.write("reply", HOSTILE);
    let model = Mock::serve(&folder.path("reply"));
    let server =
        Mock::of(folder.command(&format!("serve --baseline old --endpoint {}", model.url)));

    let browser = Browser::open(&server.url);
    browser.shows("//main", &["NoDefinition", "-flto", "sum(float*, int)", &file]);
    browser.click("//nav/a[.='Remarks']");
    browser.press("//input[@name='q']", &format!("REORDER{ENTER}"));
    browser.shows("//main[h1='1 remarks']", &["another order"]);
    browser.click("//td/a");
    browser.shows(
        "//div[@class='code']",
        &[&format!("// {HOSTILE}"), "elsewhere(float*) will not be inlined"],
    );
    browser.press("//button[.='Explain']", ENTER);
    browser.shows("//pre", &[HOSTILE]);
    browser.click("//nav/a[.='Compare']");
    browser.shows("//tr[contains(., 'Vectorized')]", &["1 → 0"]);

    folder.json("init row_sums.cuh", 0);
    let mut running = folder
        .command("optimize row_sums.cuh --max-candidates 1 --max-variants 0 --out live")
        .spawn()
        .unwrap();
    while !folder.path("live/journal.jsonl").exists() {
        assert!(running.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    browser.click("//nav/a[.='Sessions']");
    browser.click("//a[.='live']");
    assert!(running.wait().unwrap().success());
    browser.click("//a[.='Open the report']");
    browser.shows("//*[@id='source']/..", &["row_sums", "passed loop-unroll"]);

    let exported = folder.json("serve --export site", 0);
    browser.go(&format!("file://{}", folder.path(exported["index"].as_str().unwrap()).display()));
    browser.click("//td/a");
    browser.shows("//div[@class='code']", &["loop not vectorized"]);

    let status =
        |request: reqwest::blocking::RequestBuilder| request.send().unwrap().status().as_u16();
    assert_eq!(status(client().get(&server.url).header("Host", "other.example")), 403);
    assert_eq!(
        status(
            client()
                .post(format!("{}explain?id=0", server.url))
                .header("Origin", "http://other.example")
        ),
        403
    );
    assert_eq!(status(client().get(format!("{}explain?id=0", server.url))), 405);
    let outside = Folder::new();
    folder
        .write("lead.cpp", format!("#line 1 \"{}\"\n{LOOPS}", outside.path("gather.cu").display()));
    folder.run("cc clang++-22 -O2 -c lead.cpp");
    for file in ["reply", "../reply", &outside.path("gather.cu").to_string_lossy()] {
        assert_eq!(status(client().get(format!("{}api/source?file={file}", server.url))), 404);
    }
}
