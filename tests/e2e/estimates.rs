//! The cost model's mechanisms, and what it says of its own error.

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
    assert!(walking > 30.0 * jumping, "{walking} and {jumping}");
}
