//! The cost model's mechanisms, and what it says of its own error.

use serde_json::Value;

use crate::support::Folder;

#[test]
fn each_mechanism_sets_two_kernels_apart_or_leaves_them_close() {
    let traced = Folder::new().json("trace mechanisms.cu", 0);
    let launch = |name: &str| {
        traced["launches"].as_array().unwrap().iter().find(|it| it["kernel"] == name).unwrap()
    };
    let us = |name| launch(name)["estimated_us"].as_f64().unwrap();
    for (first, second, expected) in [
        ("count_floats", "count_ints", 8.0..64.0),
        ("add_scalars", "add_vectors", 0.98..2.0),
        ("block_sum_floats", "block_sum_ints", 3.0..200.0),
        ("copy_fields", "copy_vectors", 1.0..2.0),
        ("store_columns", "store_rows", 3.0..10.0),
        ("table_by_lane", "table_by_block", 4.0..32.0),
        ("scale_local", "scale_plain", 1.0..3.0),
    ] {
        let ratio = us(first) / us(second);
        assert!(expected.contains(&ratio), "{first} takes {ratio} times as long as {second}");
    }
    assert!(launch("table_by_lane")["bottleneck"].as_str().unwrap().starts_with("constant memory"));
}

#[test]
fn a_loop_that_other_blocks_shorten_takes_logarithmic_time() {
    let folder = Folder::new();
    let [walking, jumping] = [0, 1].map(|jump| {
        let analyzed = folder.json(&format!("analyze pointer_jumping.cu -D JUMP={jump}"), 0);
        analyzed["kernels"][0]["estimate"]["estimated_us"].as_f64().unwrap()
    });
    assert!(walking > 10.0 * jumping, "{walking} and {jumping}");
}

#[test]
fn one_short_block_does_not_make_the_others_count_as_short() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "__global__ void mix(unsigned* x, int n, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned v = x[i];
    #pragma unroll 1
    for (int r = 0; r < (blockIdx.x % 4 ? rounds : rounds * 3 / 5); r++) v = v * v + r;
    x[i] = v;
}",
    );
    folder.write(
        "k.warpsmith.toml",
        "kernel = 'mix'\ngrid = [1001]\nblock = [32]
[args]\nn = 32032\nrounds = 5000\nx = { len = 'n' }",
    );
    let instructions = |counters: &Value| counters["warp_instructions"].as_f64().unwrap();
    let sampled =
        instructions(&folder.json("analyze k.cu", 0)["kernels"][0]["estimate"]["counters"]);
    let whole = instructions(&folder.json("trace k.cu", 0)["launches"][0]["counters"]);
    assert!((0.95..1.05).contains(&(sampled / whole)), "{sampled} and {whole}");
}

#[test]
fn a_gain_within_the_models_error_is_named_and_can_be_picked_but_is_not_offered() {
    let folder = Folder::new();
    folder.write(
        "k.cu",
        "__global__ void twice(const float* a, float* b, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < n && y < n) b[x * n + y] = 2 * a[x * n + y];
}",
    );
    folder.write(
        "k.warpsmith.toml",
        "kernel = 'twice'\ngrid = ['(n + 31) / 32', '(n + 7) / 8']\nblock = [32, 8]
[args]\nn = 256\na = { len = 'n * n' }\nb = { len = 'n * n' }",
    );
    let ran =
        folder.run("--json optimize k.cu --max-candidates 1 --max-variants 0 --gpu l4 --out out");
    assert_eq!(ran.json(0)["outcome"], "unchanged", "{ran:?}");
    assert!(ran.stderr.contains("candidate 1 is not offered: about 1."), "{ran:?}");
    let speedup = &folder.json("review out --pick 1", 0)["speedup"];
    assert!(speedup["likely"][0].as_f64() < Some(1.02) && speedup["value"].as_f64() > Some(1.05));
    assert!(speedup["warnings"].to_string().contains("not been tested on a card of l4's"));
}
