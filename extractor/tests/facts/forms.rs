//! What goes in and comes out: IR files, bad input, and the facts as text and numbers.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use proptest::prelude::*;
use warpsmith_extractor::facts::KernelFacts;
use warpsmith_extractor::{ArgValue, Error, LaunchValues, Program, Request};

use crate::accesses::{SOURCE, matmul_launch};
use crate::{Source, llvm_tool, request};

fn from_ir(bytes: &[u8]) -> Result<Program, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), bytes).unwrap();
    Program::from_ir(file.path())
}

#[test]
fn kernels_come_in_source_order() {
    fn shareable(_: &(impl Send + Sync)) {}
    shareable(&SOURCE.program);
    let symbols = SOURCE.program.kernel_symbols();
    assert_eq!(symbols[..2], ["_Z6matmulPKfS0_Pfi", "_Z15transpose_tiledPfS_i"]);
    assert_eq!(SOURCE.program.analyze("absent", None), None);
}

#[test]
fn defines_and_includes_reach_clang() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name, text| {
        fs::write(dir.path().join(name), text).unwrap();
        dir.path().join(name)
    };
    write("fill.h", "__device__ void fill(REAL* p) { for (int k = 0; k < COUNT; k++) p[k] = 0; }");
    let request = Request {
        include_dirs: vec![dir.path().to_owned()],
        defines: vec!["COUNT=7".to_owned()],
        forced_includes: vec![write("real.h", "typedef double REAL;")],
        ..request(&write("k.cu", "#include <fill.h>\n__global__ void k(REAL* a) {\n  fill(a);\n}"))
    };
    let facts = Program::compile(&request).unwrap().analyze("_Z1kPd", None).unwrap();
    assert_eq!((facts.loops[0].line, facts.loops[0].trip_count), (3, Some(7)));
    assert_eq!((facts.accesses[0].line, facts.accesses[0].element_bytes), (3, 8));
}

#[test]
fn code_that_only_nvcc_accepts_as_written_compiles() {
    let source = Source::new(
        "__global__ void k(int* a) { *a = 0; }\nint main() { k << <1, 1 >> >(0); return max(time(0), 1); }",
    );
    assert_eq!(source.symbolic("k").accesses[0].column, 32);
}

#[test]
fn a_programs_own_min_and_max_are_left_alone() {
    let source = Source::new(
        "#include <algorithm>
         using namespace std;
         __host__ __device__ int clamp_to(int i, int n) { return min(max(i, 0), n - 1); }
         __global__ void k(int* a, int n) { a[clamp_to(threadIdx.x, n)] = 0; }
         int main() { return min(1, 2) + max(3u, 4); }",
    );
    assert_eq!(source.symbolic("k").accesses[0].text(), "a[min(max(threadIdx.x, 0), n - 1)]");
}

#[test]
fn bad_input_is_an_error_that_names_its_cause() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("k.cu");
    let message = || Program::compile(&request(&file)).unwrap_err().to_string();
    assert!(message().contains("k.cu: No such file"));
    fs::write(&file, "__global__ void k() { nonsense; }").unwrap();
    assert!(message().contains("k.cu:1:23: error: use of undeclared identifier 'nonsense'"));
    for bytes in [
        &b"define garbage"[..],
        b"BC\xc0\xde\x01",
        b"define void @f() {\n%a = add i32 %a, 1\nret void\n}",
    ] {
        assert!(matches!(from_ir(bytes), Err(Error::BadIr(_))));
    }
}

#[test]
fn the_printed_ir_reads_back_as_text_and_as_bitcode() {
    let symbol = SOURCE.symbol("matmul");
    let text = SOURCE.program.llvm_text(&symbol).unwrap();
    assert_eq!(text.matches("\ndefine ").count(), 1);
    let bitcode = tempfile::NamedTempFile::new().unwrap();
    llvm_tool("opt-22", &["-o", bitcode.path().to_str().unwrap()], &text);

    let numbers = |facts: KernelFacts| {
        (
            facts.name,
            facts.loops[0].trip_count,
            facts.accesses[0].sectors_per_request,
            facts.summary,
        )
    };
    for program in [from_ir(text.as_bytes()), Program::from_ir(bitcode.path())] {
        let facts = program.unwrap().analyze(&symbol, Some(&matmul_launch())).unwrap();
        assert_eq!(numbers(facts), numbers(SOURCE.launched("matmul", &matmul_launch())));
    }
}

#[test]
fn nvvm_ir_with_typed_pointers_and_annotations_is_read() {
    let facts = from_ir(include_bytes!("kernels/fill.ll")).unwrap().analyze("fill", None).unwrap();
    assert_eq!((facts.loops[0].trip_count, facts.accesses[0].lane_stride), (Some(16), Some(16)));
    assert_eq!(facts.accesses[0].text(), "out[threadIdx.x*16 + k]");
}

#[test]
fn mlir_is_affine_where_the_kernel_is_and_verifies() {
    let text = |name| SOURCE.program.mlir_text(&SOURCE.symbol(name));
    let matmul = text("matmul").unwrap();
    assert!(
        matmul.contains("affine.for %k = 0 to %n.index") && matmul.contains("affine.load %A["),
        "{matmul}"
    );
    assert!(!matmul.contains("llvm.") && !matmul.contains("scf.while"));
    assert!(text("gather").unwrap().contains("llvm.load"));
    assert_eq!(text("jumps_in"), None);

    let all: Vec<_> = SOURCE
        .program
        .kernel_symbols()
        .iter()
        .filter_map(|it| SOURCE.program.mlir_text(it))
        .collect();
    llvm_tool("mlir-opt-22", &["--split-input-file"], &all.join("// -----\n"));
}

#[test]
fn the_prompt_is_short_and_leads_with_the_largest_saving() {
    let facts = SOURCE.launched("matmul", &matmul_launch());
    let prompt = facts.prompt_text();
    assert!(
        prompt.contains(&format!("Hints:\n- interchange (line {})", facts.hints[0].line)),
        "{prompt}"
    );
    assert!(
        prompt.contains("global load A[row*n + k]: lane stride 256, 32 sectors/request (ideal 4)")
    );

    let mut large = facts.clone();
    large.accesses = (0..500)
        .map(|line| warpsmith_extractor::facts::Access { line, ..facts.accesses[0].clone() })
        .collect();
    assert!(large.prompt_text().len() < 2500 && large.prompt_text().contains(" more\n"));
}

#[test]
fn the_annotated_source_has_facts_under_their_lines() {
    let facts = SOURCE.launched("matmul", &matmul_launch());
    let expected = "8 |         for (int k = 0; k < n; k++)\n  |         ^ loop k from 0 to n: 256 trips, reduction into C\n";
    assert!(facts.annotate(&SOURCE.text).contains(expected), "{}", facts.annotate(&SOURCE.text));
    assert!(facts.annotate("").contains("loop k from 0 to n"));
}

#[test]
fn the_feature_vector_has_named_columns() {
    let names = KernelFacts::feature_names();
    assert_eq!(names.iter().collect::<HashSet<_>>().len(), names.len());
    let column = |facts: &KernelFacts, name| {
        facts.feature_vector()[names.iter().position(|&it| it == name).unwrap()]
    };
    let launched = SOURCE.launched("matmul", &matmul_launch());
    assert_eq!(
        ["threads", "global_loads", "sectors_per_request_mean"].map(|it| column(&launched, it)),
        [65536.0, 3.0, 24.25]
    );
    assert!(column(&SOURCE.symbolic("matmul"), "flops").is_nan());
}

/// `UPDATE_SCHEMA=1` rewrites the file.
#[test]
fn the_published_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/features.schema.json");
    let schema = warpsmith_extractor::json_schema();
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, format!("{schema:#}\n")).unwrap();
    }
    let published: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert!(published == schema, "run this test with UPDATE_SCHEMA=1");
}

fn any_launch() -> impl Strategy<Value = LaunchValues> {
    let extents = || prop::array::uniform3(prop_oneof![0..40u32, Just(u32::MAX), any::<u32>()]);
    let argument = prop_oneof![
        prop::collection::vec(any::<u8>(), 0..20).prop_map(ArgValue::Bytes),
        (0..2usize, any::<u64>(), any::<u64>()).prop_map(|(buffer, offset_bytes, buffer_bytes)| {
            ArgValue::Pointer { buffer, offset_bytes, buffer_bytes }
        }),
    ];
    (extents(), extents(), prop::collection::vec(argument, 0..5))
        .prop_map(|(grid, block, args)| LaunchValues { grid, block, args })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_launch_that_makes_no_sense_changes_no_listing(kernel: prop::sample::Index, launch in any_launch()) {
        let symbols = SOURCE.program.kernel_symbols();
        let symbol = kernel.get(&symbols);
        let facts = SOURCE.program.analyze(symbol, Some(&launch)).unwrap();
        let texts = |facts: &KernelFacts| facts.accesses.iter().map(|access| access.text()).collect::<Vec<_>>();
        prop_assert_eq!(texts(&facts), texts(&SOURCE.program.analyze(symbol, None).unwrap()));
        prop_assert!(facts.annotate(&SOURCE.text).contains(&facts.name) && !facts.prompt_text().is_empty());
    }
}
