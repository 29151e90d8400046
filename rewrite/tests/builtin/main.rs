//! Each proposal for the kernels in `kernels/` must compile, and match the original on the
//! emulator.
#![cfg(feature = "llvm")]

mod case;
mod declined;
mod machine;

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use warpsmith_extractor::{LaunchValues, Program, Request};
use warpsmith_rewrite::builtin::{Proposals, Subject, propose};
use warpsmith_workload::Toolchain;

use case::{Case, fields};
use machine::Machine;

/// The launch that the rewrites get to see.
const RECORDED: [i32; 3] = [96, 80, 40];
/// Odd, non-square and tiny sizes, and a loop that does not run.
const CHECKED: [[i32; 3]; 5] = [[131, 67, 35], [33, 130, 16], [1, 1, 1], [5, 3, 0], [2, 40, 70]];

macro_rules! kernels {
    ($($name:ident),* $(,)?) => {
        $(#[test] fn $name() { check(stringify!($name)); })*
    };
}

kernels! {
    batched, convolve, covariance, distances, flat_bias, folded, gram, interior, many_matvecs,
    masked, matvec, min_plus, rank_2k, row_range, sgemm, sparse, transpose, unguarded, while_loop,
}

fn check(name: &str) {
    let case = Case::read(name);
    let original = Machine::compile(&case, &[]);
    let launch = original.set_up(0, &RECORDED).launch_values();
    let Proposals { proposals, declined } = proposals_for(&case.path, name, &launch);
    let mut codes: Vec<String> = proposals.iter().map(|proposal| proposal.code.clone()).collect();
    let report = format!("{}\n{}", codes.join("\n"), declined.join("\n"));
    println!("{report}");

    let verbs: Vec<_> = proposals.iter().filter_map(|it| it.title.split(' ').next()).collect();
    assert_eq!(verbs, case.list("proposes"));
    for part in fields(&case.source, "contains").chain(fields(&case.source, "declines")) {
        assert!(report.contains(part), "`{part}` is missing");
    }

    if !case.field("tuned").is_empty() {
        codes.extend(
            codes
                .clone()
                .iter()
                .filter(|code| code.contains("// tune:"))
                .map(|it| with_last_choices(it)),
        );
    }
    let machine = Machine::compile(&case, &codes);
    let compare = |sizes: [i32; 3]| {
        let expected = machine.run(0, &sizes).unwrap();
        for version in 1..=codes.len() {
            let found = machine
                .run(version, &sizes)
                .unwrap_or_else(|why| panic!("version {version} at {sizes:?}: {why}"));
            assert!(found == expected, "version {version} differs at {sizes:?}");
        }
    };
    CHECKED.into_iter().for_each(compare);
    let config =
        Config { cases: 6, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let sizes = (1..70, 1..70, 0..50).prop_map(<[i32; 3]>::from);
    runner
        .run(&sizes, |sizes| {
            compare(sizes);
            Ok(())
        })
        .unwrap();
}

fn proposals_for(file: &Path, name: &str, launch: &LaunchValues) -> Proposals {
    let request = Request {
        file: file.to_owned(),
        cuda_root: Toolchain::find().unwrap().root().to_owned(),
        arch: 90,
        cache_dir: Path::new(env!("CARGO_TARGET_TMPDIR")).join("builtin"),
        ..Request::default()
    };
    let program = Program::compile(&request).unwrap();
    let facts = program.analyze(&program.kernel_symbols()[0], Some(launch)).unwrap();
    assert_eq!(facts.name, name);
    propose(&Subject { request: &request, facts: &facts, launch, only: &[] })
}

/// Sets every tuned constant to the last value on its `// tune:` line.
fn with_last_choices(code: &str) -> String {
    fields(code, "tune").fold(code.to_owned(), |code, line| {
        let (name, last) = (line.split(' ').next().unwrap(), line.rsplit(' ').next().unwrap());
        code.replace(
            &format!("constexpr int {name} = "),
            &format!("constexpr int {name} = {last} + 0 * "),
        )
    })
}
