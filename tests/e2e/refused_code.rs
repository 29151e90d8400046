//! Files that nvcc accepts and clang does not.

use serde_json::{Value, json};

use crate::support::Folder;

fn access_kinds(kernel: &Value) -> Vec<&Value> {
    kernel["accesses"].as_array().unwrap().iter().map(|access| &access["kind"]).collect()
}

#[test]
fn errors_in_host_code_and_in_another_kernel_cost_a_kernel_no_facts() {
    let ran = Folder::new().run("analyze --json refused.cu");
    let analysis = ran.json(0);
    let [rows, hinted, other] = [0, 1, 2].map(|at| &analysis["kernels"][at]);
    assert!(analysis["host_code_error"].as_str().unwrap().contains("only/for/nvcc.h"));
    assert_eq!(rows["loops"][0]["trip_count"], 64);
    assert_eq!(json!(access_kinds(hinted)), json!(["load", "store", "atomic"]));
    assert!(access_kinds(other).is_empty());
    assert!(ran.stderr.contains("only the emulator's facts: other"), "{ran:?}");
}

#[test]
fn nor_its_rewrites() {
    let line = "optimize refused.cu --kernel rows --max-variants 0 --max-candidates 1";
    assert_eq!(Folder::new().json(line, 0)["outcome"], "improved");
}
