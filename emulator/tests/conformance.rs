//! The kernels that are compared with a GPU run on the emulator to completion, without a fault, and give
//! the same result under both schedules.

mod support;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rayon::prelude::*;
use support::Run;
use warpsmith_emulator::Schedule;

const THREADS: usize = 8 * 128;
const EDGES: [u32; 8] =
    [0, 1, u32::MAX, 1 << 31, 0x7f80_0000, 0x7fc0_0000, 0x3f80_0000, 0x7ff0_0000];

#[test]
fn every_kernel_runs_clean_under_both_schedules() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut word =
        || EDGES.get(random.next_u32() as usize % 32).copied().unwrap_or_else(|| random.next_u32());
    let inputs: Vec<_> = (0..8 * THREADS).map(|_| word()).collect();
    let folder =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance")).unwrap();
    let names: Vec<_> =
        folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.par_iter().filter(|name| name.ends_with(".cu")).for_each(|name| {
        let module = support::compile(&format!("conformance/{name}"));
        assert!(!module.kernels().is_empty(), "{name}");
        for kernel in module.kernels() {
            let mut forward = Run::new(&module, &kernel.symbol, 8, 128)
                .words(inputs.clone())
                .zeros(128 * THREADS);
            let mut backward = forward.clone();
            backward.options.schedule = Schedule::Backward;
            forward.clean();
            backward.clean();
            assert!(
                forward.buffers == backward.buffers,
                "{} depends on the schedule",
                kernel.symbol
            );
            assert!(
                forward.words_in(1).iter().any(|&word| word != 0),
                "{} stores nothing",
                kernel.symbol
            );
        }
    });
}
