use serde_json::Value;

use crate::report::assert_shows_several_kernels;
use crate::support::{Folder, KEY, Mock, repository, verdicts};

fn with_model(folder: &Folder, mock: &Mock, arguments: &str) -> Value {
    folder.json(
        &format!(
            "optimize {arguments} --no-builtin --endpoint {} --model mock --out out",
            mock.url
        ),
        0,
    )
}

fn prompts(folder: &Folder) -> Vec<String> {
    let events = folder.read("out/journal.jsonl");
    let events = events
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .inspect(|event| assert_eq!(event["format"], 1));
    events.filter_map(|event| event["prompt"]["user"].as_str().map(str::to_owned)).collect()
}

#[test]
fn built_in_rewrites_tile_a_matmul_that_is_then_right_at_other_sizes() {
    let folder = Folder::new();
    let before = folder.read("matmul.cu");
    let optimized = folder.json("optimize matmul.cu --run 256 --max-variants 4", 0);
    assert_eq!(
        [&optimized["outcome"], &optimized["speedup"]["source"], &optimized["speedup"]["gpu"]],
        ["improved", "estimated", "h100"]
    );
    assert!(optimized["assumptions"].to_string().contains("overlap"));
    assert_eq!(folder.read("matmul.cu"), before);
    folder.apply(&optimized);
    assert!(folder.read("matmul.cu").contains("__shared__"));
    folder.passes_its_own_check("matmul.cu --run '37 130 65' --run '1 1 1'");
}

#[test]
fn a_model_mends_a_compile_error_and_then_a_race_from_the_feedback() {
    let (folder, mock) = (Folder::new(), Mock::serve(&repository("examples/replies/matmul")));
    let optimized = with_model(&folder, &mock, "matmul.cu --run 128");
    assert_eq!(verdicts(&optimized), ["compile", "race", "pass"]);
    let prompts = prompts(&folder);
    assert!(prompts[0].contains("row*k + i") && prompts[0].contains("m = 128"), "{}", prompts[0]);
    assert!(
        prompts[1].contains("identifier \"total\" is undefined, in `total += "),
        "{}",
        prompts[1]
    );
    assert!(prompts[2].contains("race at line") && prompts[3].contains("## The best so far"));
    assert!(!folder.read("out/journal.jsonl").contains(KEY));
    folder.apply(&optimized);
    folder.passes_its_own_check("matmul.cu --run '37 130 65'");
}

#[test]
fn a_faster_kernel_that_needs_round_sizes_is_refused_and_a_diff_can_mend_it() {
    let folder = Folder::new();
    let unguarded = "// grid: (rows + 15) / 16, (cols + 15) / 16\n// block: 16, 16\n\
        __global__ void matmul(const float* A, const float* B, float* C, int rows, int cols, int k) {\n\
        int col = blockIdx.y * 16 + threadIdx.x, row = blockIdx.x * 16 + threadIdx.y;\n\
        float sum = 0;\nfor (int i = 0; i < k; i++) sum += A[row * k + i] * B[i * cols + col];\nC[row * cols + col] = sum;\n}";
    let mock = Mock::with_code(
        &folder,
        &[unguarded, "@@ -1 +1 @@\n+if (row >= rows || col >= cols) return;\n float sum = 0;"],
    );
    assert_eq!(
        verdicts(&with_model(&folder, &mock, "matmul.cu --run 128")),
        ["out_of_bounds", "pass"]
    );
}

#[test]
fn wrong_and_hostile_replies_leave_the_kernel_unchanged() {
    let folder = Folder::new();
    let kernel = |body: &str| {
        format!(
            "__global__ void saxpy(float a, const float* x, const float* y, float* out, int n) {{ {body} }}"
        )
    };
    let replies = [
        kernel(""),
        format!("int evil = system(\"touch ran\");\n{}", kernel("")),
        kernel("").replace("int n", "long n"),
        format!("// block: 2048\n{}", kernel("")),
        format!("// grid: n - n\n{}", kernel("")),
        kernel("while (*(volatile float*)x < 9) {}"),
        "no kernel here".to_owned(),
    ];
    let mock = Mock::with_code(&folder, &replies.each_ref().map(String::as_str));
    let optimized = with_model(&folder, &mock, "elementwise.cu --run 5000");
    assert_eq!(
        verdicts(&optimized),
        ["mismatch", "compile", "compile", "launch", "launch", "timeout", "compile"]
    );
    assert!(
        optimized["outcome"] == "unchanged"
            && optimized["patch"].is_null()
            && !folder.path("ran").exists()
    );
}

#[test]
fn a_template_in_a_header_gets_an_appended_argument_and_a_cleared_output() {
    let folder = Folder::new();
    let code = "// arg: int rows = old_grid.x * old_block.x\n// grid: min(rows, 4 * sm_count)\n// block: 128 / sizeof(T)\n// zero: totals, rows\n\
        template <typename T>\n__global__ void row_sums(const T* __restrict__ matrix, T* totals, int cols, int rows) {\n\
        for (int row = blockIdx.x; row < rows; row += gridDim.x) {\n  T sum = 0;\n\
        for (int col = threadIdx.x; col < cols; col += blockDim.x) sum += matrix[row * cols + col];\n  atomicAdd(&totals[row], sum);\n}\n}";
    let mock =
        Mock::with_code(&folder, &[&code.replace("T sum = 0", "T sum = 0.5 > T(0.5)"), code]);
    let optimized = with_model(&folder, &mock, "row_sums.cu");
    // The first reply is right for floats and wrong for integers.
    assert_eq!(verdicts(&optimized), ["mismatch", "pass"], "{optimized:#}");
    folder.apply(&optimized);
    assert_eq!(folder.passes_its_own_check("row_sums.cu")["launches"][0]["grid"][0], 256);
}

#[test]
fn the_costliest_kernel_is_taken_by_its_number_of_launches() {
    let ran = Folder::new().run("optimize shrinking.cu --max-variants 0 --json");
    let optimized = ran.json(0);
    assert_eq!([&optimized["kernel"], &optimized["outcome"]], ["eliminate", "unchanged"]);
    assert!(ran.stderr.contains("taking eliminate, the costliest kernel"));
}

#[test]
fn a_patch_keeps_the_bytes_of_a_file_saved_on_windows() {
    let folder = Folder::new();
    let saved = [
        b"\xEF\xBB\xBF// caf\xE9\r\n",
        folder.read("stencil.cu").replace('\n', "\r\n").trim_end().as_bytes(),
    ]
    .concat();
    folder.write("my st\u{e9}ncil.cu", &saved);
    folder.apply(&folder.json("optimize 'my st\u{e9}ncil.cu' --run 512 --max-variants 0", 0));
    let patched = std::fs::read(folder.path("my st\u{e9}ncil.cu")).unwrap();
    assert!(
        patched != saved
            && patched.starts_with(&saved[..60])
            && patched.ends_with(&saved[saved.len() - 300..])
    );
    assert!(patched.windows(2).all(|pair| pair[1] != b'\n' || pair[0] == b'\r'));
}

#[test]
fn a_spec_follows_its_kernels_new_launch() {
    let folder = Folder::new();
    let kernel = folder.read("matvec.cu").replace("#include \"example.h\"", "");
    let spec = "kernel = \"matvec\"\ngrid = [\"(rows + 255) / 256\"]\nblock = [256]\n[args]\nrows = 500 # kept\ncols = 700\n\
        A = { len = \"rows * cols\" }\nx = { len = \"cols\" }\ny = { len = \"rows\" }\n";
    for name in ["k", "before"] {
        folder.write(&format!("{name}.cu"), kernel.split("int main").next().unwrap());
        folder.write(&format!("{name}.warpsmith.toml"), spec);
    }
    let optimized = folder.json("optimize k.cu --max-variants 0", 0);
    assert!(
        optimized["assumptions"][0].as_str().unwrap().contains("you change every launch"),
        "{optimized:#}"
    );
    folder.apply(&optimized);
    assert!(
        folder.read("k.warpsmith.toml") != spec
            && folder.read("k.warpsmith.toml").contains("# kept")
    );
    folder.json("check before.cu k.cu", 0);
}

#[test]
fn a_launch_that_never_ran_keeps_its_geometry() {
    let folder = Folder::new();
    let launch = "transpose<<<grid, block>>>(in, out, rows, cols);";
    let either =
        format!("if (argc > 3) transpose<<<1, block>>>(in, out, rows, cols);\n    else {launch}");
    folder.edit("transpose.cu", "k.cu", &[(launch, &either)]);
    let optimized = folder.json("optimize k.cu --run 512 --max-candidates 1", 0);
    assert_eq!(
        (verdicts(&optimized), &optimized["outcome"]),
        (vec!["unsupported"], &"unchanged".into())
    );
}

#[test]
fn every_kernel_goes_into_one_patch_and_the_total_counts_unchanged_ones() {
    let folder = Folder::new();
    let optimized =
        folder.json("optimize two_products.cu --all --only tile --max-variants 0 --out out", 0);
    let kernels = optimized["kernels"].as_array().unwrap();
    let outcomes: Vec<_> = kernels.iter().map(|kernel| &kernel["outcome"]).collect();
    assert_eq!(outcomes, ["improved", "improved", "unchanged"], "{optimized:#}");
    let total: f64 = kernels.iter().map(|kernel| kernel["original_us"].as_f64().unwrap()).sum();
    assert!((optimized["speedup"]["original_us"].as_f64().unwrap() - total).abs() < 1e-6);
    assert_shows_several_kernels(&folder, &optimized);
    folder.apply(&optimized);
    folder.passes_its_own_check("two_products.cu --run 45");
}

#[test]
fn only_limits_a_models_moves_too() {
    let folder = Folder::new();
    let mock = Mock::serve(&repository("examples/replies/matmul/3-right.md"));
    let optimized = with_model(&folder, &mock, "matmul.cu --run 64 --only vectorize,unroll");
    assert!(prompts(&folder)[0].contains("only these kinds of change: vectorize, unroll"));
    assert!(optimized["candidates"][0]["reason"].to_string().contains("the move `tile`"));
}
