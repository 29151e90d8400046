//! Replies that are plans: several launches, scratch, fusion and fast paths.

use serde_json::Value;

use crate::report::open_report;
use crate::support::{Folder, Mock, repository, verdicts};

fn optimize(folder: &Folder, mock: &Mock, arguments: &str) -> Value {
    let common = "--no-builtin --parallel 1 --out out --endpoint";
    folder.json(&format!("optimize {arguments} {common} {}", mock.url), 0)
}

fn replies(name: &str) -> Mock {
    Mock::serve(&repository("examples/replies").join(name))
}

/// The code of an example's reply.
fn code_of(reply: &str) -> String {
    let text = std::fs::read_to_string(repository("examples/replies").join(reply)).unwrap();
    text.split("```").nth(1).unwrap().trim_start_matches("cuda").to_owned()
}

/// The kernels that the program launches, in order, in a run that passes its own check.
#[track_caller]
fn launched(folder: &Folder, arguments: &str) -> String {
    let trace = folder.passes_its_own_check(arguments);
    let launches = trace["launches"].as_array().unwrap().iter();
    launches.map(|it| it["kernel"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_says(value: &Value, words: &str) {
    assert!(value.to_string().contains(words), "{value:#}");
}

#[test]
fn a_reduction_gets_two_passes_once_its_scratch_is_whole_and_written() {
    let folder = Folder::new();
    let mock = replies("norm-two-passes");
    let optimized = optimize(&folder, &mock, "norm.cu --run 200000");
    assert_eq!(verdicts(&optimized), ["uninitialized", "out_of_bounds", "pass"], "{optimized:#}");
    assert!(folder.read("out/journal.jsonl").contains(r#""constants":[["BLOCKS",64]]"#));
    assert_says(&optimized["speedup"]["warnings"], "scratch memory is not counted");
    let browser = open_report(&folder, "out");
    browser
        .shows("//table[contains(@class, 'plan')]", &["partial[BLOCKS]", "squares<<<", "root<<<"]);
    browser.shows(
        "//main",
        &["Before: length", "After: length_squares", "After: length_root", "costliest alone"],
    );

    let patch = folder.read("out/best.patch");
    folder.json("resume out", 0);
    assert_eq!(folder.read("out/best.patch"), patch);
    folder.apply(&optimized);
    assert_eq!(launched(&folder, "norm.cu --run 777"), "length_squares length_root");
}

#[test]
fn a_last_block_needs_its_fence_and_a_cleared_counter() {
    let folder = Folder::new();
    let optimized = optimize(&folder, &replies("norm-last-block"), "norm.cu --run 200000");
    assert_eq!(verdicts(&optimized), ["race", "uninitialized", "pass"], "{optimized:#}");
    folder.apply(&optimized);
    assert_eq!(launched(&folder, "norm.cu --run 777"), "length");
}

#[test]
fn three_launches_of_a_time_loop_fuse_and_drop_only_what_nothing_reads() {
    let folder = Folder::new();
    let optimized =
        optimize(&folder, &replies("time_steps"), "time_steps.cu --run 5000 --kernel clip");
    assert_eq!(verdicts(&optimized), ["race", "mismatch", "pass"], "{optimized:#}");
    assert_eq!(optimized["kernel"], "mix + clip + weigh");
    assert_says(&optimized["assumptions"], "nothing reads mixed");
    assert!(folder.read("out/report.html").contains("Before: weigh"));
    assert!(folder.run("review out --list").stdout.contains("(over mix + clip + weigh)"));
    folder.apply(&optimized);
    assert_eq!(
        launched(&folder, "time_steps.cu --run 333"),
        ["mix_clip_weigh spread"; 3].join(" ")
    );
}

#[test]
fn a_fast_path_must_end_where_its_kernel_does() {
    let folder = Folder::new();
    let optimized =
        optimize(&folder, &replies("short_rows"), "short_rows.cu --run '2048 96' --budget 30");
    assert_eq!(verdicts(&optimized), ["mismatch", "pass"], "{optimized:#}");
    assert_says(&optimized["candidates"][0]["reason"], "cols = 129");
    folder.apply(&optimized);
    assert_eq!(launched(&folder, "short_rows.cu --run '9 128'"), "row_sums_fast");
    assert_eq!(launched(&folder, "short_rows.cu --run '9 129'"), "row_sums");
}

#[test]
fn a_prompt_shows_the_launches_that_could_be_fused_or_what_stands_between() {
    let folder = Folder::new();
    let between = "cudaMemset(weighed, 0, 4);\n        weigh<<<";
    folder.edit("time_steps.cu", "time_steps.cu", &[("weigh<<<", between)]);
    let prompt =
        folder.json("optimize time_steps.cu --run 500 --kernel clip --no-builtin --dry-run", 0);
    assert_says(&prompt["system"], "// replaces:");
    for words in [
        "in it: mix, clip.",
        "__global__ void mix(",
        "`mix.mixed` gets the same argument as `clip.mixed`",
        "`cudaMemset(weighed, 0, 4);` at time_steps.cu:45 stands between",
    ] {
        assert_says(&prompt["user"], words);
    }
    let from_spec = folder.json("optimize gather.cu --no-builtin --dry-run", 0);
    assert!(!from_spec["system"].to_string().contains("// launch:"));
}

#[test]
fn of_all_kernels_each_launch_goes_to_the_winner_that_saves_most() {
    let folder = Folder::new();
    let pair = "// replaces: mix, clip
// launch: mix_clip<<<old_grid, old_block>>>(field, source, clipped, limit, n)
__global__ void mix_clip(const float* field, const float* source, float* clipped, float limit, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) clipped[i] = fminf(fmaxf(0.75f * field[i] + 0.25f * source[i], -limit), limit);
}";
    let mock = Mock::with_code(&folder, &[pair, &code_of("time_steps/3-right.md")]);
    let optimized =
        optimize(&folder, &mock, "time_steps.cu --run 100000 --all --max-candidates 1 --budget 30");
    assert_eq!(verdicts(&optimized), ["pass", "pass"], "{optimized:#}");
    let kernels = optimized["kernels"].as_array().unwrap();
    let of = |name: &str| kernels.iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(of("weigh")["best"], 2);
    for name in ["mix", "clip"] {
        assert_eq!(of(name)["stop_reason"], "candidate 2 replaces it too", "{optimized:#}");
    }
    let [fused, spread] = ["weigh", "spread"].map(|name| of(name)["original_us"].as_f64().unwrap());
    assert!((optimized["speedup"]["original_us"].as_f64().unwrap() - fused - spread).abs() < 1e-6);

    folder.json("review out --pick 1", 0);
    folder.json("apply out", 0);
    assert_eq!(
        launched(&folder, "time_steps.cu --run 333"),
        ["mix_clip weigh spread"; 3].join(" ")
    );
}

#[test]
fn templates_in_a_namespace_fuse_on_a_stream_with_much_shared_memory() {
    let folder = Folder::new();
    let code = "// replaces: twice, shift
// when: shape.count == n && aligned(in, 4)
// launch: both<T, SIDE><<<(n + SIDE - 1) / SIDE, SIDE, 60000>>>(in, out, by, shape)
constexpr int SIDE = 128;
template <typename T, int THREADS>
__global__ void both(const T* in, T* out, T by, Shape shape) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < shape.count) out[i] = in[i] + in[i] + by;
}";
    let deduced = Mock::with_code(&folder, &[&code.replace(", 60000", "")]);
    assert_eq!(verdicts(&optimize(&folder, &deduced, "planned.cu --budget 3")), ["pass"]);

    let folder = Folder::new();
    folder.edit("planned.cu", "planned.cu", &[("twice<<<", "twice<T><<<")]);
    let optimized = optimize(&folder, &Mock::with_code(&folder, &[code]), "planned.cu --budget 3");
    assert_eq!(verdicts(&optimized), ["pass"], "{optimized:#}");
    folder.apply(&optimized);
    assert!(
        folder
            .read("planned.cu")
            .contains("cudaFuncSetAttribute(ops::shift_both<T, ops::SHIFT_SIDE>")
    );
    assert_eq!(launched(&folder, "planned.cu").matches("both").count(), 2);
}

#[test]
fn confirm_runs_a_stored_plan_on_the_gpu() {
    let folder = Folder::with_stand_in_driver();
    let mock = Mock::with_code(&folder, &[&code_of("norm-two-passes/3-right.md")]);
    optimize(&folder, &mock, "norm.cu --run 200000 --backend emulator --max-variants 0");
    let confirmed = folder.json("confirm out --max-variants 0", 0);
    assert_eq!(verdicts(&confirmed), ["pass"], "{confirmed:#}");
    assert_says(&confirmed["coverage"], "on warpsmith stand-in driver");
}
