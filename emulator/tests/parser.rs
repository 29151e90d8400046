//! The parser reads what PTX allows, and no text makes it or the interpreter panic.

mod support;

use std::path::Path;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use support::Run;
use warpsmith_emulator::{Location, Module, Param};

static REAL_PTX: LazyLock<String> = LazyLock::new(|| {
    support::ptx_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels/faults.cu"), &[])
});

fn kernel_with(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 out) {{\n\
         .reg .b32 %r<4>; .reg .b64 %rd<2>; .reg .pred %p;\n\
         ld.param.u64 %rd0, [out];\n{body}\nst.global.u32 [%rd0], %r0;\n}}\n"
    )
}

fn result_of(body: &str) -> u32 {
    let module = Module::parse(&kernel_with(body)).unwrap();
    let mut run = Run::new(&module, "k", 1, 1).zeros(1);
    run.clean();
    run.words_in(0)[0]
}

#[test]
fn a_kernel_is_described() {
    let module = Module::parse(
        ".version 8.0\n.const .align 4 .f32 table[3] = {1.0, 0f40000000};\n\
         .entry k(.param .u64 .ptr .global .align 16 p, .param .f32 x, .param .align 8 .b8 s[24]) .maxntid 64, 2 {\n\
         .reg .b64 %a; .shared .align 4 .b8 one[6]; .shared .align 16 .b8 two[32];\n\
         .loc 1 7 0\nmov.u64 %a, table; ret; }\n.file 1 \"k.cu\"",
    )
    .unwrap();
    let kernel = module.kernel("k").unwrap();
    let param = |size, is_float| Param { size, is_float };
    assert_eq!(kernel.params, [param(8, false), param(4, true), param(24, false)]);
    assert_eq!((kernel.static_shared_bytes, kernel.max_threads_per_block), (48, Some(128)));
    assert_eq!(kernel.location, Some(Location { file: "k.cu".into(), line: 7 }));
    let table = &module.variables()[0];
    assert_eq!(
        (&kernel.variables[..], table.size, table.is_constant),
        (&["table".to_owned()][..], 12, true)
    );
    assert_eq!(table.initializer, [1f32.to_le_bytes(), 2f32.to_le_bytes()].concat());
}

#[test]
fn inner_scopes_hide_registers_and_labels() {
    let scope =
        "{ .reg .b32 %r1; mov.u32 %r1, 5; bra SKIP; mov.u32 %r1, 9; SKIP: add.u32 %r0, %r0, %r1; }";
    assert_eq!(
        result_of(&format!(
            "mov.u32 %r0, 0; mov.u32 %r1, 100; {scope} {scope} add.u32 %r0, %r0, %r1;"
        )),
        110
    );
}

#[test]
fn a_jump_table_and_division_by_zero_give_values() {
    assert_eq!(
        result_of("T: .branchtargets A, B; mov.u32 %r0, 1; brx.idx %r0, T; A: mov.u32 %r0, 7; B:"),
        1
    );
    assert_eq!(result_of("div.u32 %r0, 7, 0;"), u32::MAX);
}

#[test]
fn a_register_that_was_never_written_is_not_a_number() {
    assert!(f32::from_bits(result_of("")).is_nan());
}

#[test]
fn fingerprints_ignore_the_order_only_of_independent_arithmetic() {
    let can_swap = |first: &str, second: &str| {
        let [one, other] = [[first, second], [second, first]].map(|[a, b]| {
            let body = format!("mov.u32 %r0, %tid.x; bar.sync 0; {a}; {b}; bar.sync %r1, %r2;");
            Module::parse(&kernel_with(&body)).unwrap().kernels()[0].fingerprint
        });
        one == other
    };
    assert!(can_swap("add.u32 %r1, %r0, 1", "add.u32 %r2, %r0, 2"));
    assert!(!can_swap("add.u32 %r1, %r0, 1", "shl.b32 %r2, %r1, 2"));
    assert!(!can_swap("add.u32 %r1, %r0, 1", "shl.b32 %r1, %r0, 2"));
    assert!(!can_swap("add.cc.u32 %r1, %r0, 1", "add.cc.u32 %r2, %r0, 2"));
    assert!(!can_swap("ld.shared.u32 %r1, [%r0]", "st.shared.u32 [%r0], %r2"));
}

#[test]
fn fingerprints_ignore_lines_and_names_but_not_code() {
    let fingerprint =
        |body: &str| Module::parse(&kernel_with(body)).unwrap().kernels()[0].fingerprint;
    let original = fingerprint("L1: add.u32 %r0, %tid.x, 1; @%p bra L1;");
    assert_eq!(original, fingerprint(".loc 1 9 0\nL7: add.u32 %r0, %tid.x, 1; @%p bra L7;"));
    assert_ne!(original, fingerprint("L1: add.u32 %r0, %tid.y, 1; @%p bra L1;"));
    assert_ne!(original, fingerprint("L1: add.u32 %r0, %tid.x, 2; @%p bra L1;"));
    assert_ne!(original, fingerprint("L1: add.u32 %r0, %tid.x, 1; @!%p bra L1;"));
}

#[test]
fn an_error_names_its_line() {
    assert_eq!(Module::parse(&kernel_with("add.u32 %r0 %r1;")).unwrap_err().line, 7);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn literals_mean_the_same_in_every_base(value: u32) {
        for literal in [format!("{value}"), format!("{value:#x}U"), format!("0{value:o}"), format!("{}", value as i32)] {
            prop_assert_eq!(result_of(&format!("mov.b32 %r0, {literal};")), value);
        }
    }

    #[test]
    fn an_error_in_any_text_has_a_line_in_it(text in "[ -~\né]{0,80}") {
        let ptx = kernel_with(&text);
        if let Err(error) = Module::parse(&ptx) {
            prop_assert!((1..=ptx.lines().count() + 1).contains(&error.line));
        }
    }

    /// Words of real PTX are replaced by others of their kind, so that most mutants parse and run.
    #[test]
    fn mutants_of_real_code_end_within_the_limit(swaps: [(Index, Index); 24]) {
        let code = REAL_PTX.split(".section").next().unwrap();
        let mut words: Vec<_> = code.split_inclusive(char::is_whitespace).collect();
        let shape = |word: &str| (word.starts_with(['%', '[']), word.starts_with('.'), word.trim_end().ends_with([',', ';']));
        for (to, from) in swaps {
            let (to, from) = (to.index(words.len()), *from.get(&words));
            let is_code = |word: &str| word.contains(['%', '.']) && !word.starts_with('.');
            if is_code(words[to]) && is_code(from) && shape(words[to]) == shape(from) {
                words[to] = from;
            }
        }
        let Ok(module) = Module::parse(&words.concat()) else { return Ok(()) };
        for kernel in module.kernels() {
            let mut run = Run::new(&module, &kernel.symbol, 1, 40).words(0..512).zeros(512);
            run.options.instruction_limit = Some(1000);
            prop_assert!(run.go().warp_instructions < 100_000);
        }
    }
}
