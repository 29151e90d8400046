//! Builds as people have them, and runs that meet another or are ended.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::Folder;

#[test]
fn a_makefile_is_offered_and_its_files_keep_their_private_names() {
    let folder = Folder::new();
    folder.copy_from("tests/kernels/units");
    assert!(folder.json("trace first.cu", 2)["error"].to_string().contains("`-p Makefile`"));

    let line = "optimize first.cu -p Makefile --max-variants 0 --max-candidates 1 --out out";
    let optimized = folder.json(line, 0);
    let patch = folder.read("out/best.patch");
    assert!(patch.contains("second.cu") && !patch.contains("first.cu"), "{patch}");
    folder.apply(&optimized);
    folder.passes_its_own_check("first.cu -p Makefile -D SIZE=8");
}

#[test]
fn a_macro_of_the_users_does_not_reach_the_toolkits_headers() {
    let folder = Folder::new();
    let source = "#include <cuda/std/array>\n__global__ void k(T* x) { x[N] = 1; }";
    folder.write("k.cu", source);
    let ran = folder.run("analyze k.cu --emit ptx -D N=64 -D T=short");
    assert!(ran.stdout.contains("+128]"), "{ran:?}");
}

/// A session in `out` whose kernel is being emulated, and will be for minutes.
fn start_spinning(folder: &Folder) -> Child {
    let program = "#include <cstdio>\n__global__ void k(volatile int* x) { while (*x == 0) {} }
        int main() { int* x; cudaMallocManaged(&x, 4); fclose(fopen(\"began\", \"w\")); k<<<1, 1>>>(x); }";
    folder.write("spins.cu", program);
    let _ = fs::remove_file(folder.path("began"));
    let mut command = folder.command("optimize spins.cu --budget 100000 --out out");
    let mut running =
        command.env("TMPDIR", folder.path("tmp")).stderr(Stdio::null()).spawn().unwrap();
    while !folder.path("began").exists() {
        assert!(running.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    running
}

#[test]
fn a_session_holds_its_folder_and_its_files_only_while_it_lives() {
    let folder = Folder::new();
    fs::create_dir(folder.path("tmp")).unwrap();
    let temporary_folders = || fs::read_dir(folder.path("tmp")).unwrap().count();

    let mut killed = start_spinning(&folder);
    let refusals = ["optimize matmul.cu --out out", "resume out"]
        .map(|line| folder.command(line).env("TMPDIR", folder.path("tmp")).output().unwrap());
    killed.kill().unwrap();
    killed.wait().unwrap();
    for refusal in refusals {
        assert!(String::from_utf8_lossy(&refusal.stderr).contains("another session is running"));
    }
    assert_eq!(temporary_folders(), 1);

    let mut ended = start_spinning(&folder);
    let asked = Instant::now();
    Command::new("sh").args(["-c", &format!("kill -TERM {}", ended.id())]).status().unwrap();
    assert_eq!(ended.wait().unwrap().code(), Some(143));
    assert!(asked.elapsed() < Duration::from_secs(10));
    assert_eq!(temporary_folders(), 0);
}
