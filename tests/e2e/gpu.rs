//! The cudarc code, driven through the stand-in driver library.

use std::fs::File;

use crate::report::assert_shows_stand_in_data_relabelled_as_measured;
use crate::support::{Folder, Ran};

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
    assert_shows_stand_in_data_relabelled_as_measured(&folder, "warpsmith-out/diffuse");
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

/// Checks a stencil against itself, with the stand-in in a `role`.
fn check_as(role: &str, options: &str) -> (Folder, Ran) {
    let folder = Folder::with_stand_in_driver().playing(role);
    let ran = folder.run(&format!("--json check stencil.cu stencil.cu --run 256 {options}"));
    (folder, ran)
}

fn has_used_the_card(ran: &Ran) -> bool {
    ran.json(0)["kernels"][0]["coverage"].to_string().contains("stand-in")
}

#[test]
fn a_cuda_12_driver_gets_code_that_it_reads_and_the_builds_register_limit() {
    let (folder, ran) = check_as("driver=12020,log=asked", "-- -maxrregcount=40");
    assert!(has_used_the_card(&ran), "{ran:?}");
    assert!(folder.read("asked").starts_with("machine code\nat most 40 registers\n"));
    assert_eq!(folder.json("doctor", 0)["driver"], "12.2");
}

#[test]
fn a_driver_that_refuses_the_original_gives_estimates_and_its_log() {
    let (_, ran) = check_as("lacks_loads=1", "");
    assert!(!has_used_the_card(&ran) && ran.stderr.contains("fatal: not supported"), "{ran:?}");
    assert!(ran.json(0)["speedup"]["warnings"].to_string().contains("refuses the code"));
    assert!(
        check_as("lacks_loads=1", "--backend gpu").1.json(3).to_string().contains("fatal: not")
    );
}

#[test]
fn a_card_that_nvcc_has_dropped_gives_estimates_for_it_and_says_why() {
    let (folder, ran) = check_as("name=Tesla V100,arch=70,sms=80,driver=12020", "");
    assert_eq!(ran.json(0)["speedup"]["gpu"], "v100");
    assert!(!has_used_the_card(&ran) && ran.stderr.contains("CUDA 12 toolkit"), "{ran:?}");
    assert!(folder.run("doctor").stdout.contains("speedups will be estimated"));
}

#[test]
fn a_card_newer_than_nvcc_runs_older_code_under_its_own_limits() {
    let (_, ran) = check_as("name=Next,arch=150,threads=1536,shared_kib=100", "");
    assert!(has_used_the_card(&ran), "{ran:?}");
    let checked = ran.json(0);
    assert_eq!(checked["speedup"]["gpu"], "Next stand-in");
    assert_eq!(checked["kernels"][0]["estimate"]["occupancy"]["blocks_per_sm"], 6);
}

#[test]
fn a_small_card_holds_each_buffer_once_and_a_smaller_one_gives_estimates() {
    // The two grids take 512 KiB, and the flush of L2 takes 128.
    assert!(has_used_the_card(&check_as("memory_kib=800", "").1));
    let (_, ran) = check_as("memory_kib=400", "");
    assert!(!has_used_the_card(&ran) && ran.stderr.contains("MiB free"), "{ran:?}");
}

#[test]
fn a_worker_waits_only_for_those_on_its_own_card() {
    let folder = Folder::with_stand_in_driver().playing("cards=2");
    assert_eq!(folder.json("doctor", 0)["cards"], 2);
    let first = File::create(folder.path("warpsmith-gpu-0.lock")).unwrap();
    first.lock().unwrap();
    folder.json("gpu-check pack --out job stencil.cu stencil.cu --run 40 --backend emulator", 0);
    let mut on_second = folder.command("gpu-check run job");
    on_second.env("CUDA_VISIBLE_DEVICES", "1").env("TMPDIR", folder.path(""));
    assert!(on_second.output().unwrap().status.success());
    assert!(folder.path("warpsmith-gpu-1.lock").exists());
}

#[test]
fn static_and_dynamic_shared_memory_may_pass_48_kib_together() {
    let folder = Folder::with_stand_in_driver();
    folder.write(
        "both.cu",
        "__global__ void both(int* out) {
            __shared__ int fixed[10000];
            extern __shared__ int more[];
            fixed[threadIdx.x] = 1, more[threadIdx.x] = 2;
            __syncthreads();
            out[threadIdx.x] = fixed[31 - threadIdx.x] + more[31 - threadIdx.x];
        }
        int main() {
            int* out;
            cudaMalloc(&out, 128);
            cudaFuncSetAttribute(both, cudaFuncAttributeMaxDynamicSharedMemorySize, 16000);
            both<<<1, 32, 16000>>>(out);
        }",
    );
    assert!(has_used_the_card(&folder.run("--json check both.cu both.cu --backend gpu")));
}

#[test]
fn calibrate_runs_its_benchmarks_and_writes_nothing_for_a_stand_in() {
    let folder = Folder::with_stand_in_driver();
    assert!(folder.json("calibrate", 2)["error"].to_string().contains("the benchmarks ran"));
    assert!(!folder.path("my-card.toml").exists());
}
