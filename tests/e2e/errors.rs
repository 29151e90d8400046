use std::net::TcpListener;

use crate::support::Folder;

#[track_caller]
fn assert_refused(folder: &Folder, line: &str, cause: &str) {
    let ran = folder.run(&format!("{line} --json"));
    assert!(
        ran.json(2)["error"].as_str().unwrap().contains(cause) && ran.stderr.contains(cause),
        "{ran:?}"
    );
}

#[test]
fn bad_input_is_named() {
    let folder = Folder::new();
    assert_refused(&folder, "optimize absent.cu", "cannot read absent.cu");
    assert_refused(
        &folder,
        "optimize matmul.cu --kernel gemm",
        "no kernel called gemm; the file has matmul",
    );
    assert_refused(&folder, "optimize matmul.cu --gpu h9000", "unknown GPU `h9000`");
    assert_refused(&folder, "optimize matmul.cu --backend gpu", "no GPU can be used");
    assert_refused(&folder, "optimize matmul.cu --no-builtin", "need an endpoint");
    folder.write("wide.cu", "i\0n\0t\0");
    assert_refused(&folder, "optimize wide.cu", "UTF-16");
    folder.write("$(id).cu", "");
    assert_refused(&folder, "optimize '$(id).cu'", "cannot take a path with '$'");
}

#[test]
fn a_program_that_does_not_build_or_run_is_explained() {
    let folder = Folder::new();
    for (source, cause) in [
        ("\n__global__ void k() { oops; }", "k.cu(2): error: identifier \"oops\" is undefined"),
        ("#include \"absent.h\"", "absent.h: No such file"),
        ("__global__ void k() {}", "`warpsmith init k.cu`"),
        ("int main() { *(volatile int*)0 = 1; }", "crashed (segmentation fault)"),
        ("int main() {}", "without launching a kernel"),
        ("#include <cstdio>\nint main() { std::puts(\"usage: k N\"); return 1; }", "usage: k N"),
        ("int main() { for (volatile int i = 0; i < 1;) {} }", "still running after 1 s"),
        ("int main() { cudaIpcCloseMemHandle(0); }", "uses cudaIpcCloseMemHandle"),
    ] {
        folder.write("k.cu", source);
        let limit = if cause.contains("still running") { "--program-seconds 1" } else { "" };
        assert_refused(&folder, &format!("optimize k.cu {limit}"), cause);
    }
}

#[test]
fn a_bad_spec_names_its_key() {
    let folder = Folder::new();
    folder.write("good.toml", folder.read("gather.warpsmith.toml"));
    for (old, new, cause) in [
        ("(n + 255)", "(m + 255)", "`m` is neither"),
        ("out = ", "output = ", "no parameter `output`"),
        ("100_000", "5_000_000_000", "out of range"),
        ("format = 1", "format = 2", "it has format 2"),
    ] {
        folder.edit("good.toml", "gather.warpsmith.toml", &[(old, new)]);
        assert_refused(&folder, "trace gather.cu", cause);
    }
}

#[test]
fn an_unreachable_endpoint_stops_the_run_at_once() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let line = format!("optimize matmul.cu --endpoint http://{closed}/v1 --model m");
    assert_refused(&Folder::new(), &line, &format!("cannot reach the endpoint http://{closed}/v1"));
}

#[test]
fn an_original_with_no_defined_result_is_inconclusive() {
    let folder = Folder::new();
    folder.edit("elementwise.cu", "racy.cu", &[("out[i] = a", "out[0] = a")]);
    assert!(
        folder.json("optimize racy.cu --run 1000", 3)["error"]
            .as_str()
            .unwrap()
            .contains("order of its threads")
    );
}

#[test]
fn doctor_finds_every_tool_that_the_tests_use() {
    let doctor = Folder::new().json("doctor", 0);
    assert!(
        doctor["tools"].as_array().unwrap().iter().all(|tool| tool["version"].is_string())
            && doctor["gpu"].is_null()
    );
}
