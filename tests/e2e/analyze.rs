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

#[test]
fn the_summary_places_a_kernel_on_the_roofline() {
    let kernel = &Folder::new().json("analyze elementwise.cu --run 4096", 0)["kernels"][0];
    assert!(kernel["resources"]["registers"].as_u64().unwrap() > 4);
    assert_eq!(kernel["estimate"]["occupancy"], json!({"blocks_per_sm": 8, "share": 1.0}));
    // Two operations for two loads and a store.
    assert_eq!(
        fields(&kernel["roofline"], &["flop_per_byte", "bound"]),
        json!([2.0 / 12.0, "memory"])
    );
}

#[test]
fn lists_one_threads_addresses() {
    let folder = Folder::new();
    let kernel =
        &folder.json("analyze transpose.cu --run '40 100' --thread 3,2 --block 1", 0)["kernels"][0];
    let touches = kernel["thread_addresses"]["touches"].as_array().unwrap();
    let offsets: Vec<&Value> = touches.iter().map(|touch| &touch["offset_bytes"]).collect();
    assert_eq!(offsets, [4 * (2 * 100 + 35), 4 * (35 * 40 + 2)]);
    assert!(
        folder
            .run("analyze transpose.cu --run 40 --thread 32")
            .stderr
            .contains("has no thread [32, 0, 0]")
    );
}

#[test]
fn a_launch_that_reads_what_the_last_one_wrote_gets_a_hint_to_fuse() {
    let folder = Folder::new();
    let second = "(2.5f, x, y, out, n);\n    saxpy<<<(n + 255) / 256, 256>>>(2.5f, out, y, x, n);";
    folder.edit("elementwise.cu", "twice.cu", &[("(2.5f, x, y, out, n);", second)]);
    let has_hint = |file: &str| {
        folder.json(&format!("analyze {file} --run 4096"), 0)["kernels"][0]["hints"]
            .to_string()
            .contains("\"fuse\"")
    };
    assert_eq!([has_hint("twice.cu"), has_hint("elementwise.cu")], [true, false]);
}

#[test]
fn a_table_has_a_row_for_each_kernel_and_survives_a_bad_file() {
    let ran =
        Folder::new().run("analyze --csv --static matmul.cu absent.cu shrinking.cu row_sums.cuh");
    assert!(ran.status == 2 && ran.stderr.contains("absent.cu"), "{ran:?}");
    let rows: Vec<Vec<&str>> = ran.stdout.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(
        rows.iter().map(|row| row[1]).collect::<Vec<_>>(),
        ["kernel", "matmul", "tidy", "eliminate", "row_sums"]
    );
    assert!(rows.iter().all(|row| row.len() == 55));
}

#[test]
fn emitted_ir_can_be_read_back_and_other_forms_are_printed() {
    let folder = Folder::new();
    folder.write("k.ll", folder.run("analyze matvec.cu --emit llvm").stdout);
    assert_eq!(folder.json("analyze k.ll", 0)["kernels"][0]["loops"][0]["upper"], "cols");
    for (form, mark) in [("mlir", "affine.for"), ("sass", "FFMA"), ("prompt", "row*cols + col")] {
        let ran = folder.run(&format!("analyze matvec.cu --run 64 --emit {form}"));
        assert!(ran.stdout.contains(mark), "{ran:?}");
    }
}

#[test]
fn libnvvm_compiles_nvvm_ir() {
    let folder = Folder::new();
    assert!(folder.run("analyze scale.ll --emit ptx").stdout.contains(".entry scale("));
    let kernel = &folder.json("analyze scale.ll", 0)["kernels"][0];
    assert!(
        kernel["accesses"][0]["lane_stride"] == 2 && kernel["resources"]["registers"].is_u64(),
        "{kernel:#}"
    );
}

#[test]
fn a_file_that_clang_refuses_gets_the_emulators_facts() {
    let folder = Folder::new();
    folder.edit(
        "elementwise.cu",
        "k.cu",
        &[("// out = a * x + y", "#ifdef __clang__\n#line only for nvcc\n#endif")],
    );
    let analysis = folder.json("analyze k.cu --run 1024", 0);
    assert!(analysis["static_facts_error"].as_str().unwrap().contains("only for nvcc"));
    assert_eq!(analysis["kernels"][0]["estimate"]["counters"]["global_load_sectors"], 256);
    assert_eq!(folder.json("optimize k.cu --run 1024", 0)["outcome"], "unchanged");
}

#[test]
fn kernels_are_read_though_the_host_code_needs_what_is_not_installed() {
    let folder = Folder::new();
    let source = "#include <absent/blas.h>
        texture<uchar4, 1, cudaReadModeNormalizedFloat> colours;
        template <int N> __global__ void k(float* a) {
            for (int i = 0; i < N; i++) a[i] = tex1Dfetch(colours, i).w;
        }
        int main() { blas_t handle; blas_open(&handle); k<7><<<1, 1>>>(0); }";
    folder.write("k.cu", source);
    let analysis = folder.json("analyze k.cu", 0);
    assert!(analysis["host_code_error"].as_str().unwrap().contains("absent/blas.h"));
    assert_eq!(fields(&analysis["kernels"][0]["loops"][0], &["line", "trip_count"]), json!([4, 7]));

    folder.write("k.cu", format!("#ifndef __NVCC__\n#include <only/gcc.h>\n#endif\n{source}"));
    let analysis = folder.json("analyze --static k.cu", 0);
    assert!(analysis["host_code_error"].as_str().unwrap().contains("only/gcc.h"));

    let hidden =
        "#define DEVICE __device__\nDEVICE void f() { oops(); }\n__global__ void k() { f(); }";
    for source in [hidden, "#include \"own.h\"\n__global__ void k() {}", "oops here;"] {
        folder.write("bad.cu", source);
        assert_eq!(folder.run("analyze --static bad.cu").status, 2, "{source}");
    }
}

#[test]
fn a_librarys_kernels_are_shown_only_by_name() {
    let folder = Folder::new();
    folder.write("k.cu", "namespace cub { __global__ void theirs() {} }\n__global__ void own() {}");
    for (option, name) in [("", "own"), ("--kernel theirs", "theirs")] {
        let kernels = &folder.json(&format!("analyze --static k.cu {option}"), 0)["kernels"];
        assert_eq!((&kernels[0]["name"], &kernels[1]), (&json!(name), &Value::Null));
    }
}
