//! Whole kernels give the right results.

mod support;

use std::sync::LazyLock;

use support::Run;
use warpsmith_emulator::{End, Module, Options, Region, Rounding, Schedule};

static MODULE: LazyLock<Module> = LazyLock::new(|| support::compile("kernels/execution.cu"));

#[test]
fn matrix_products_match_the_host() {
    let module = support::compile("kernels/matmul.cu");
    let n = 45;
    let (a, b) = (|i: usize| (i % 7) as f32, |i: usize| (i % 5) as f32 - 2.0);
    let cell = |i: usize| (0..n).map(|k| a(i / n * n + k) * b(k * n + i % n)).sum::<f32>();
    for kernel in ["naive", "tiled"] {
        let run =
            Run::new(&module, kernel, 1, 1).floats((0..n * n).map(a)).floats((0..n * n).map(b));
        let mut run = run.zeros(n * n).integer(n as i32);
        (run.launch.grid, run.launch.block) = ([2, 2, 1], [32, 32, 1]);
        run.clean();
        assert_eq!(run.floats_in(2), (0..n * n).map(cell).collect::<Vec<_>>(), "{kernel}");
    }
}

#[test]
fn a_tensor_core_product_matches_the_host() {
    let (a, b) = (|i: usize| (i % 7) as f32, |i: usize| (i % 5) as f32 - 2.0);
    let mut run = Run::new(&MODULE, "tensor_product", 1, 32)
        .floats((0..256).map(a))
        .floats((0..256).map(b))
        .zeros(256);
    assert_eq!(run.clean().counters.flops, 2 * 16 * 16 * 16);
    let cell = |i: usize| (0..16).map(|k| a(i / 16 * 16 + k) * b(k * 16 + i % 16)).sum::<f32>();
    assert_eq!(run.floats_in(2), (0..256).map(cell).collect::<Vec<_>>());
}

#[test]
fn the_math_library_matches_the_host() {
    let inputs = || (0..160).map(|i| 0.125 + f64::from(i % 32) * 0.75);
    let functions: [fn(f64) -> f64; 5] =
        [f64::exp, f64::ln, |x| (x * 1048576.0).sin(), |x| x.powf(1.5), f64::atan];
    let mut single = Run::new(&MODULE, "float_library", 1, 32).floats(inputs().map(|x| x as f32));
    let halves = |x: f64| [x.to_bits() as u32, (x.to_bits() >> 32) as u32];
    let mut double = Run::new(&MODULE, "double_library", 1, 32).words(inputs().flat_map(halves));
    single.clean();
    double.clean();
    let doubles = double.buffers[0].as_chunks().0.iter().copied().map(f64::from_le_bytes);
    for (i, ((x, single), double)) in inputs().zip(single.floats_in(0)).zip(doubles).enumerate() {
        let exact = functions[i / 32](x);
        assert!(
            (f64::from(single) / exact - 1.0).abs() < 1e-6,
            "function {} of {x}: {single}",
            i / 32
        );
        assert!((double / exact - 1.0).abs() < 1e-15, "function {} of {x}: {double}", i / 32);
    }
}

#[test]
fn old_warp_synchronous_code_gives_its_usual_result() {
    let mut run = Run::new(&MODULE, "warp_synchronous_sum", 1, 32).words(0..32).zeros(1);
    assert_eq!(run.go().end, End::Completed);
    assert_eq!(run.words_in(1), [(0..32).flat_map(|t| 0..t).filter(|i| i % 3 != 0).sum::<u32>()]);
}

#[test]
fn schedules_order_blocks_warps_and_lanes() {
    let first_word = |kernel, blocks, schedule| {
        let mut run = Run::new(&MODULE, kernel, blocks, 128).zeros(32);
        run.options.schedule = schedule;
        run.go();
        run.words_in(0)[0]
    };
    assert_eq!(first_word("last_writer", 3, Schedule::Forward), 383);
    assert_eq!(first_word("last_writer", 3, Schedule::Backward), 0);
    assert_eq!(first_word("duplicated_work", 1, Schedule::Forward), 4);
    assert_eq!(first_word("duplicated_work", 1, Schedule::Lockstep), 1);
}

#[test]
fn only_the_chosen_blocks_run() {
    let mut run = Run::new(&MODULE, "mark_block", 5, 1).zeros(5);
    run.options.blocks = Some(vec![[4, 0, 0], [1, 0, 0]]);
    run.clean();
    assert_eq!(run.words_in(0), [0, 1, 0, 0, 1]);
}

#[test]
fn disturbed_rounding_moves_results_by_one_ulp() {
    let steps = |rounding| {
        let mut run = Run::new(&MODULE, "triple", 1, 32).floats((0..32).map(|i| -(i as f32)));
        run.options.rounding = rounding;
        run.clean();
        let step = |(i, bits): (usize, u32)| bits.wrapping_sub((-3.0 * i as f32).to_bits()) as i32;
        run.words_in(0).into_iter().enumerate().map(step).collect::<Vec<_>>()
    };
    assert_eq!(steps(Rounding::Exact), [0; 32]);
    assert_eq!(steps(Rounding::Inflated), [&[0][..], &[1; 31]].concat());
    let jitter = steps(Rounding::Jittered);
    assert!(
        jitter[1..].iter().all(|step| step.abs() == 1)
            && jitter.contains(&1)
            && jitter.contains(&-1)
    );
}

#[test]
fn disturbed_rounding_reaches_atomic_sums() {
    let mut run = Run::new(&MODULE, "accumulate", 1, 32).zeros(1);
    run.options.rounding = Rounding::Inflated;
    run.clean();
    assert!((32.00001..32.001).contains(&run.floats_in(0)[0]));
}

#[test]
fn printf_writes_in_block_order() {
    let line = |n| format!("{n}| 3.14|ab  |00a|1.234500e+03|0.25|1099511627776|z%\n");
    assert_eq!(Run::new(&MODULE, "greet", 2, 2).integer(0).clean().printed, line(0) + &line(-1));
}

#[test]
fn an_unsupported_instruction_matters_only_when_reached() {
    Run::new(&MODULE, "cluster_barrier", 1, 1).integer(0).clean();
    let outcome = Run::new(&MODULE, "cluster_barrier", 1, 1).integer(1).go();
    let End::Unsupported { what, location } = outcome.end else { panic!("{:?}", outcome.end) };
    assert!(what.contains("cluster") && location.unwrap().file.ends_with("execution.cu"), "{what}");
}

#[test]
fn a_kernel_with_textures_does_not_start_outside_its_program() {
    let end = Run::new(&MODULE, "sample_texture", 1, 1).zeros(1).integer(0).go().end;
    assert!(matches!(&end, End::Unsupported { what, .. } if what.contains("textures")), "{end:?}");
}

#[test]
fn unoptimized_groups_work_with_and_without_reserved_shared_memory() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels/groups.cu");
    let module = Module::parse(&support::ptx_of(file.as_ref(), &["-Xcicc", "-O0"])).unwrap();
    for is_wide in [0, 1] {
        let mut run = Run::new(&module, "ranks", 1, 128).zeros(128).integer(is_wide);
        run.clean();
        assert_eq!(run.words_in(0), Vec::from_iter(0..128));
    }
}

#[test]
fn a_variable_lives_in_its_region_or_else_for_one_launch() {
    let mut run = Run::new(&MODULE, "bump", 1, 1).zeros(1);
    for _ in 0..2 {
        run.clean();
        assert_eq!(run.words_in(0), [6]);
    }
    // Bytes that are not aligned in the host's memory, and a ragged end.
    let mut storage = [0, 41, 0, 0, 0, 9];
    let mut regions = [
        Region { address: 0x7000_0000_0000, bytes: &mut [0; 4], name: "a".into(), symbol: None },
        Region {
            address: 0x1000,
            bytes: &mut storage[1..],
            name: "counter".into(),
            symbol: Some("counter".into()),
        },
    ];
    let kernel = MODULE.kernel("bump").unwrap();
    assert_eq!(kernel.variables, ["counter_address", "counter"]);
    warpsmith_emulator::run(&MODULE, kernel, &run.launch, &mut regions, &Options::default());
    assert_eq!(storage, [0, 42, 0, 0, 0, 9]);
}
