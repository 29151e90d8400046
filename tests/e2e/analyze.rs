use serde_json::{Value, json};

use crate::support::Folder;

fn fields(object: &Value, names: &[&str]) -> Value {
    names.iter().map(|name| object[name].clone()).collect()
}

#[test]
fn gives_the_loop_accesses_and_hints_of_a_matmul_at_its_recorded_size() {
    let kernel = &Folder::new().json("analyze matmul.cu --run '64 96 80'", 0)["kernels"][0];
    let names =
        ["line", "depth", "var", "lower", "upper", "step", "trip_count", "affine", "carries"];
    assert_eq!(
        fields(&kernel["loops"][0], &names),
        json!([10, 1, "i", "0", "k", "1", 80, true, "reduction"])
    );
    let access = |array: &str| {
        let found = kernel["accesses"]
            .as_array()
            .unwrap()
            .iter()
            .find(|access| access["array"] == array)
            .unwrap();
        fields(found, &["line", "kind", "space", "index", "lane_stride", "sectors_per_request"])
    };
    assert_eq!(access("A"), json!([11, "load", "global", "row*k + i", 80, 32]));
    assert_eq!(access("B"), json!([11, "load", "global", "i*n + col", 0, 1]));
    let hints: Vec<&Value> =
        kernel["hints"].as_array().unwrap().iter().map(|hint| &hint["kind"]).collect();
    assert!(hints.contains(&&json!("interchange")) && hints.contains(&&json!("tile")), "{hints:?}");
}

#[test]
fn answers_symbolically_for_a_kernel_that_nothing_launches() {
    let folder = Folder::new();
    folder.write("k.cu", "__global__ void k(float* a, int n) {\n for (int i = 0; i < n; i++) a[i * 32 + threadIdx.x] = 0;\n}");
    let kernel = &folder.json("analyze k.cu", 0)["kernels"][0];
    assert_eq!(fields(&kernel["loops"][0], &["upper", "trip_count"]), json!(["n", null]));
    assert_eq!(kernel["accesses"][0]["lane_stride"], 1);
    for (form, mark) in [("llvm", "store float"), ("ptx", "st.global")] {
        assert!(folder.run(&format!("analyze k.cu --emit {form}")).stdout.contains(mark));
    }
}
