//! A precise run knows the rounding error of each result, and jitter stands in for a lower precision.

mod support;

use std::sync::LazyLock;

use half::f16;
use support::Run;
use warpsmith_emulator::{End, Module, Rounding, RoundingErrors, run_precisely};

static MODULE: LazyLock<Module> = LazyLock::new(|| support::compile("kernels/precise.cu"));

/// Also demands that memory gets the results of an ordinary run.
fn errors_of(run: &mut Run) -> RoundingErrors {
    let mut ordinary = run.clone();
    ordinary.clean();
    let (outcome, errors) = run.with(run_precisely);
    assert_eq!(outcome.end, End::Completed);
    assert!(run.buffers == ordinary.buffers);
    errors
}

fn precise_floats(run: &mut Run, buffer: usize) -> Vec<f64> {
    let errors = errors_of(run);
    let stored = run.floats_in(buffer).into_iter().enumerate();
    stored.map(|(index, value)| f64::from(value) + errors.at(buffer, 4 * index)).collect()
}

fn doubles_in(run: &Run, buffer: usize) -> Vec<f64> {
    run.buffers[buffer].as_chunks().0.iter().copied().map(f64::from_le_bytes).collect()
}

#[track_caller]
fn assert_close(found: f64, wanted: f64, relative: f64) {
    assert!((found - wanted).abs() <= relative * wanted.abs(), "{found} is not {wanted}");
}

#[test]
fn atomic_sums_keep_what_they_lose() {
    let mut run = Run::new(&MODULE, "atomic_tenths", 1000, 1000).zeros(1);
    assert_close(precise_floats(&mut run, 0)[0], 1e6 * f64::from(0.1f32), 1e-9);
    assert!(run.floats_in(0)[0] > 100_900.0);

    let mut run = Run::new(&MODULE, "swapped_tenths", 20, 50).zeros(1);
    assert_close(precise_floats(&mut run, 0)[0], 1e3 * f64::from(0.1f32), 1e-12);

    let mut run = Run::new(&MODULE, "atomic_double_tenths", 64, 1024).zeros(2);
    let error = errors_of(&mut run).at(0, 0);
    assert_close(error, 65536.0 * 0.1 - doubles_in(&run, 0)[0], 1e-9);
}

#[test]
fn errors_pass_through_shuffles_and_every_memory() {
    let values = || (0..50_000).map(|i| 0.1 + (i % 97) as f32 / 7.0);
    let mut run = Run::new(&MODULE, "staged_sum", 1, 64).floats(values()).zeros(1).integer(50_000);
    assert_close(precise_floats(&mut run, 1)[0], values().map(f64::from).sum(), 1e-12);
}

#[test]
fn each_half_has_its_own_error() {
    let run = Run::new(&MODULE, "half_sums", 1, 1).floats([0.7, 0.9]).zeros(3).zeros(1).zeros(1);
    let mut run = run.integer(5000);
    let [low, high] = [0.7f32, 0.9].map(|step| 5000.0 * f64::from(step));
    assert_close(precise_floats(&mut run.clone(), 3)[0], low, 1e-9);
    let errors = errors_of(&mut run);
    for (buffer, wanted) in [(1, &[high, low, high, low, low, high][..]), (2, &[high, -low])] {
        for (index, &bytes) in run.buffers[buffer].as_chunks().0.iter().enumerate() {
            let stored = f16::from_le_bytes(bytes).to_f64();
            assert_eq!(stored.abs(), 2048.0);
            assert_close(stored + errors.at(buffer, 2 * index), wanted[index], 1e-9);
        }
    }
}

const FUNCTIONS: [fn(f64) -> f64; 14] = [
    f64::exp,
    f64::ln,
    f64::sin,
    f64::cos,
    f64::tanh,
    |x| x.powf(1.5),
    f64::sqrt,
    |x| x.sqrt().recip(),
    f64::recip,
    |x| x.max(3.0),
    |x| (3.0 - x).abs(),
    f64::ln_1p,
    |x| if x < 3.0 { x } else { 2.0 * x },
    f64::floor,
];

fn arguments() -> impl Iterator<Item = f32> {
    (0..32).map(|i| 0.137 + i as f32 * 0.613)
}

#[track_caller]
fn assert_functions_match(found: &[f64], epsilon: f64, argument: impl Fn(f32) -> f64) {
    for (number, (function, found)) in FUNCTIONS.iter().zip(found.chunks(32)).enumerate() {
        for (x, found) in arguments().map(&argument).zip(found) {
            let wanted = function(x);
            let is_close = (found - wanted).abs() <= 4.0 * epsilon * wanted.abs().max(0.25);
            assert!(is_close, "function {number} of {x} is {wanted}, not {found}");
        }
    }
}

#[test]
fn the_math_library_passes_on_the_error_of_its_argument() {
    for big in [0.0, 4096.0] {
        let run = Run::new(&MODULE, "float_functions", 1, 32).floats(arguments()).floats([big; 2]);
        let found = precise_floats(&mut run.zeros(14 * 32), 2);
        assert_functions_match(&found, f32::EPSILON.into(), f64::from);
    }
    let argument = |x: f32| f64::from(x) * 1.000_000_1;
    for big in [0.0, 1e7] {
        let run = Run::new(&MODULE, "double_functions", 1, 32).doubles(arguments().map(argument));
        let mut run = run.doubles([big; 2]).zeros(2 * 14 * 32);
        let errors = errors_of(&mut run);
        let stored = doubles_in(&run, 2).into_iter().enumerate();
        let found: Vec<_> = stored.map(|(index, value)| value + errors.at(2, 8 * index)).collect();
        assert_functions_match(&found, f64::EPSILON, argument);
    }
}

#[test]
fn exact_infinite_and_unwritten_elements_have_no_error() {
    let errors =
        errors_of(&mut Run::new(&MODULE, "overwritten", 1, 1).floats([1.0, 7.0, 0.1]).integer(5));
    assert_eq!([0, 4, 8, 4096].map(|offset| errors.at(0, offset)), [0.0; 4]);
    assert_eq!(errors.at(1, 0), 0.0);
}

fn with_rounding(mut run: Run<'_>, rounding: Rounding) -> Run<'_> {
    run.options.rounding = rounding;
    run.clean();
    run
}

#[test]
fn jitter_covers_double_literals_that_become_floats() {
    // Neighbours nearly cancel, so one ulp of a result is far less than one of an operand.
    let x: Vec<f32> =
        (0..33).map(|i| 1000.0 * 0.428_57f32.powi(i % 2) + i as f32 / 999.0).collect();
    let run = Run::new(&MODULE, "stencil", 1, 32).floats(x.clone()).zeros(32);
    let [exact, jittered] =
        [Rounding::Exact, Rounding::Jittered].map(|it| with_rounding(run.clone(), it).floats_in(1));
    let in_float: Vec<f32> = x.windows(2).map(|x| 0.3 * x[0] - 0.7 * x[1]).collect();
    let distance = |other: &[f32]| {
        exact.iter().zip(other).step_by(2).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
    };
    assert!(distance(&in_float) > 0.0 && distance(&in_float) <= 2.0 * distance(&jittered));
}

#[test]
fn jitter_does_not_cover_a_long_sum_that_becomes_float() {
    let values = || (0..200_000).map(|i| 0.1 + (i % 13) as f32 / 7.0);
    let run = Run::new(&MODULE, "double_sum", 1, 1).floats(values()).zeros(1).integer(200_000);
    let [exact, jittered] = [Rounding::Exact, Rounding::Jittered]
        .map(|it| with_rounding(run.clone(), it).floats_in(1)[0]);
    assert!((values().sum::<f32>() - exact).abs() > 100.0 * (jittered - exact).abs());
}

#[test]
fn jitter_spares_a_widening_where_doubles_are_stored() {
    for kernel in ["widen_to_double", "widen_to_bits"] {
        let run = Run::new(&MODULE, kernel, 1, 32).floats(arguments()).zeros(64);
        let stored = doubles_in(&with_rounding(run, Rounding::Jittered), 1);
        assert_eq!(stored, Vec::from_iter(arguments().map(f64::from)), "{kernel}");
    }
}
