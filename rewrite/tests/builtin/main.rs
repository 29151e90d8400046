//! Each proposal for the kernels in `kernels/` must compile, and match the original on the
//! emulator.
#![cfg(feature = "llvm")]

mod case;
mod declined;
mod generated;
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
    nests, parallel_loops, serial, stencils, streams, teams, reductions, library, cooperative,
    helpers, flat_indices, staged, quotients, carried, regrouped, windows, scans, tables, groups,
    own_bins,
}

#[test]
fn catches() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/builtin/kernels/catches.cu");
    let versions = check_cases(&Case::read_all(&file), generated::all_codes);
    assert!(versions >= 20, "{versions}");
}

fn check(file: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/builtin/kernels");
    check_cases(&Case::read_all(&folder.join(file).with_extension("cu")), expected_codes);
}

/// `versions_of` picks the proposals to run. Gives how many there were.
fn check_cases(cases: &[Case], versions_of: fn(&Case, Proposals) -> Vec<String>) -> usize {
    let mut versions: Vec<_> = cases.iter().map(|case| (case, Vec::new())).collect();
    let originals = machine::compile(&versions);
    let request = request_for(&cases[0].path);
    let program = Program::compile(&request).unwrap();
    for (case, codes) in &mut versions {
        let machine = Machine { case, module: &originals };
        let recorded = case.sizes("recorded").pop().unwrap_or(RECORDED.to_vec());
        let launch = &machine.set_up(0, &recorded).launch_values();
        let mangled = format!("{}{}", case.name().len(), case.name());
        let symbols = program.kernel_symbols();
        let symbol = symbols.iter().find(|symbol| symbol.contains(&mangled)).unwrap();
        let facts = &program.analyze(symbol, Some(launch)).unwrap();
        let only: Vec<_> = case.list("only").iter().map(|it| it.parse().unwrap()).collect();
        *codes =
            versions_of(case, propose(&Subject { request: &request, facts, launch, only: &only }));
    }
    let module = machine::compile(&versions);
    for (case, codes) in versions.iter().filter(|(_, codes)| !codes.is_empty()) {
        compare(&Machine { case, module: &module }, codes.len());
    }
    versions.iter().map(|(_, codes)| codes.len()).sum()
}

/// Checks the proposals against the case's comments, and returns the versions to run.
fn expected_codes(case: &Case, Proposals { proposals, declined }: Proposals) -> Vec<String> {
    let mut codes: Vec<String> = proposals.iter().map(|proposal| proposal.code.clone()).collect();
    let (name, report) = (case.name(), format!("{}\n{}", codes.join("\n"), declined.join("\n")));
    println!("{name}:\n{report}");

    for part in fields(&case.source, "snapshot") {
        let proposal = proposals.iter().find(|it| it.title.contains(part)).expect(part);
        compare_with_snapshot(&format!("{name}-{}", part.replace(' ', "-")), &proposal.code);
    }
    let verbs: Vec<_> = proposals
        .iter()
        .filter_map(|it| it.title.rsplit(", then ").next()?.split([' ', ':']).next())
        .collect();
    assert_eq!(verbs, case.list("proposes"), "{name}");
    for part in fields(&case.source, "contains").chain(fields(&case.source, "declines")) {
        assert!(report.contains(part), "{name}: `{part}` is missing");
    }
    for part in fields(&case.source, "lacks") {
        assert!(!codes.concat().contains(part), "{name}: `{part}` is there");
    }
    if !case.field("tuned").is_empty() {
        let tunable = codes.iter().filter(|code| code.contains("// tune:"));
        codes.extend(tunable.map(|it| with_last_choices(it)).collect::<Vec<_>>());
    }
    codes
}

/// `UPDATE_SNAPSHOTS=1` rewrites the files.
fn compare_with_snapshot(name: &str, code: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/builtin/snapshots");
    let path = folder.join(name).with_extension("cu");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, code).unwrap();
    }
    assert_eq!(code, std::fs::read_to_string(path).unwrap(), "{name}");
}

fn compare(machine: &Machine<'_>, versions: usize) {
    let name = machine.case.name();
    let tolerance: f64 = machine.case.field("tolerance").parse().unwrap_or(0.0);
    let compare_at = |sizes: &[i32]| {
        let expected = machine.run(0, sizes).unwrap();
        for version in 1..=versions {
            let found = machine
                .run(version, sizes)
                .unwrap_or_else(|why| panic!("{name} {version} at {sizes:?}: {why}"));
            let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs().max(1.0);
            let agrees =
                found == expected || found.concat().iter().zip(&expected.concat()).all(is_close);
            assert!(agrees, "{name} {version} differs at {sizes:?}");
        }
    };
    CHECKED.iter().for_each(|sizes| compare_at(sizes));
    machine.case.sizes("checked").iter().for_each(|sizes| compare_at(sizes));
    let config =
        Config { cases: 6, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let sizes = (1..70, 1..70, 0..50).prop_map(<[i32; 3]>::from);
    runner
        .run(&sizes, |sizes| {
            compare_at(&sizes);
            Ok(())
        })
        .unwrap();
}

fn request_for(file: &Path) -> Request {
    Request {
        file: file.to_owned(),
        cuda_root: Toolchain::find().unwrap().header_root(),
        arch: 90,
        cache_dir: Path::new(env!("CARGO_TARGET_TMPDIR")).join("builtin"),
        ..Request::default()
    }
}

fn proposals_for(file: &Path, name: &str, launch: &LaunchValues) -> Proposals {
    let request = request_for(file);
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
