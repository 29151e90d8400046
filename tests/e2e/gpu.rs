//! The cudarc code, driven through the stand-in driver library.

use crate::support::Folder;

#[test]
fn the_worker_passes_or_fails_each_test_kernel_as_expected() {
    let folder = Folder::with_stand_in_driver();
    let source = folder.read("worker.cu");
    folder.write("candidate.cu", format!("#define CANDIDATE\n{source}"));
    let mut jobs = Vec::new();
    for case in source.split("// expect: ").skip(1) {
        let (kind, kernel) =
            case.split('(').next().unwrap().split_once("\n__global__ void ").unwrap();
        let expect = if kind == "pass" { String::new() } else { format!("--expect {kind}") };
        folder.json(&format!("gpu-check pack --out {kernel} worker.cu candidate.cu --kernel {kernel} --budget 1 --backend emulator {expect}"), 0);
        jobs.push(kernel);
    }
    let results = folder.json(&format!("gpu-check run {}", jobs.join(" ")), 0);
    assert_eq!(results["jobs"].as_array().unwrap().len(), 11);
}

#[test]
fn the_stand_ins_timings_are_never_shown_as_measured() {
    let folder = Folder::with_stand_in_driver();
    let optimized = folder.json("optimize stencil.cu --run 512 --backend gpu --max-variants 2", 0);
    assert!(
        optimized["coverage"].to_string().contains("guard bands, on warpsmith stand-in driver"),
        "{optimized:#}"
    );
    assert_eq!(optimized["speedup"]["source"], "estimated");
    for file in ["journal.jsonl", "report.html"] {
        assert!(
            !folder
                .read(&format!("warpsmith-out/diffuse/{file}"))
                .replace(".measured", "")
                .contains("measured")
        );
    }
}

#[test]
fn confirm_judges_a_sessions_leaders_again_on_the_gpu() {
    let folder = Folder::with_stand_in_driver();
    folder.json(
        "optimize matvec.cu --run '200 700' --backend emulator --max-variants 0 --out out",
        0,
    );
    let confirmed = folder.json("confirm out --max-variants 2", 0);
    assert!(
        confirmed["coverage"].to_string().contains("on warpsmith stand-in driver"),
        "{confirmed:#}"
    );
    assert!(folder.path("out/previous/best.patch").exists());
    folder.apply(&confirmed);

    let without_gpu = Folder::new();
    let journal = folder.path("out").display().to_string();
    assert!(
        without_gpu.json(&format!("confirm {journal}"), 2)["error"].to_string().contains("no GPU")
    );
}
