//! Feeds damaged copies of real inputs to each parser of ours. None may panic, hang or overflow the stack.
//! `WARPSMITH_SEEDS=0..100000` tries more.

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use warpsmith_emulator::Module;
use warpsmith_prompts::{Change, Reply};
use warpsmith_rewrite::{
    Candidate, Files, KernelSource, LaunchFormulas, isolate, replace_unique, splice,
};
use warpsmith_workload::{Compiler, Flags, Spec, Toolchain};

const PROGRAM: &str = include_str!("../../examples/matmul.cu");
const REPLY: &str = include_str!("../../examples/replies/matmul/3-right.md");
const SPEC: &str = include_str!("../../examples/gather.warpsmith.toml");
const EDITS: &str = "```diff\n--- a/k.cu\n+++ b/k.cu\n@@ -1,2 +1,2 @@\n if (row < m && col < n) {\n-C[row * n + col] = 0.0f;\n+C[row * n + col] = 0;\n```\n\
    <<<<<<< SEARCH\nif (row < m && col < n) {\n=======\nif (true) {\n>>>>>>> REPLACE\n";
const SPICE: [&str; 14] =
    ["(", ")", "{", "}", "<", "\"", "\\", "\n", "é", "-", "#", ",", "0", "99999999999999999999"];
const DEEP: usize = 20_000;

fn damaged(text: &str, seed: u64) -> String {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut pieces: Vec<String> =
        text.split_inclusive(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect();
    for _ in 0..random.random_range(1..4) {
        let (at, other) =
            (random.random_range(0..pieces.len()), random.random_range(0..pieces.len()));
        let spice = SPICE[random.random_range(0..SPICE.len())];
        pieces[at] = match random.random_range(0..40) {
            0 => spice.repeat(DEEP / spice.len()) + &pieces[at],
            1 => format!("{}n{}", "(".repeat(DEEP), ")".repeat(DEEP)),
            2..10 => String::new(),
            10..20 => pieces[other].clone(),
            20..30 => spice.to_owned(),
            _ => format!("{}{spice}", pieces[at]),
        };
    }
    pieces.concat()
}

/// `parse` says whether it accepted the text. It must accept the original, and refuse some copies.
fn survives(original: &str, parse: impl Fn(&str) -> bool + std::panic::RefUnwindSafe) {
    let seeds = std::env::var("WARPSMITH_SEEDS").unwrap_or("0..300".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let accepts = |seed| {
        catch_unwind(|| parse(&damaged(original, seed))).unwrap_or_else(|_| panic!("seed {seed}"))
    };
    let refused =
        (first.parse().unwrap()..end.parse().unwrap()).filter(|&seed| !accepts(seed)).count();
    assert!(parse(original) && refused > 0);
}

fn patches(program: &str, reply: &str) -> Option<()> {
    let files = Files::from([(PathBuf::from("k.cu"), program.into())]);
    let kernel = KernelSource::find(&files, "matmul", None).ok()?;
    let code = match Reply::read(reply).ok()?.change {
        Change::Whole(code) => code,
        Change::Edits(edits) => replace_unique(&kernel.text, &edits).ok()?,
    };
    splice(&files, &kernel, &Candidate::read(&code, &files, &kernel).ok()?).ok().map(drop)
}

#[test]
fn ptx() {
    let compiler = Compiler::new(Toolchain::find().unwrap(), 90, Flags::default()).unwrap();
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/reduction.cu");
    let ptx = compiler.ptx(&compiler.load(&file).unwrap()).unwrap();
    survives(&ptx, |text| {
        Module::parse(text)
            .is_ok_and(|module| module.kernels().iter().all(|it| !module.steps(it).is_empty()))
    });
}

#[test]
fn replies_and_their_launch_comments() {
    survives(REPLY, |reply| patches(PROGRAM, reply).is_some());
}

#[test]
fn diffs() {
    for edits in EDITS.split_inclusive("\n```\n") {
        survives(edits, |reply| patches(PROGRAM, reply).is_some());
    }
}

#[test]
fn programs_and_their_launch_sites() {
    survives(PROGRAM, |program| {
        LaunchFormulas::of(&[program.as_bytes()], 1, "matmul").spelled(&[
            None,
            None,
            None,
            Some("m"),
            Some("n"),
            Some("k"),
        ]);
        isolate(&Files::from([("k.cu".into(), program.into())]), &["matmul".into()], &[], "");
        patches(program, REPLY).is_some()
    });
}

#[test]
fn specs_and_their_expressions() {
    survives(SPEC, |text| {
        let evaluates = |spec: Spec| {
            spec.geometry_names().iter().all(|(_, size)| spec.evaluate(size).is_some())
        };
        Spec::parse(Path::new("k.toml"), text.to_owned()).is_ok_and(evaluates)
    });
}
