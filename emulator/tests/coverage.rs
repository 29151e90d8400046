//! What a launch says that it reached, and what it took its inputs for.

mod support;

use std::sync::LazyLock;

use support::Run;
use warpsmith_emulator::{Coverage, Detail, End, Module, Scalar, Source, cover};

static MODULE: LazyLock<Module> = LazyLock::new(|| support::compile("kernels/coverage.cu"));

fn coverage_of(mut run: Run, detail: Detail) -> Coverage {
    let (outcome, coverage) = run.with(|module, kernel, launch, regions, options| {
        cover(module, kernel, launch, regions, options, detail)
    });
    assert_eq!(outcome.end, End::Completed);
    coverage
}

fn guarded(n: i32) -> Run<'static> {
    Run::new(&MODULE, "guarded", 1, 32).floats((0..32).map(|i| i as f32)).zeros(32).integer(n)
}

#[track_caller]
fn parameter(coverage: &Coverage, wanted: (usize, usize)) -> Scalar {
    let is_wanted = |scalar: &&Scalar| match scalar.source {
        Source::Parameter { position, offset, .. } => (position, offset) == wanted,
        _ => false,
    };
    *coverage.scalars.iter().find(is_wanted).unwrap_or_else(|| panic!("{:#?}", coverage.scalars))
}

#[test]
fn a_branch_shows_the_sides_that_it_took() {
    const BOTH: u8 = Coverage::HELD | Coverage::FAILED;
    for detail in [Detail::Branches, Detail::Values] {
        let sides =
            |n| coverage_of(guarded(n), detail).steps.iter().fold(0, |all, step| all | step & BOTH);
        assert_eq!(sides(20), BOTH);
        assert!(sides(0) != 0 && sides(32) != 0 && sides(0) ^ sides(32) == BOTH);
    }
    let steps_run = |n| {
        let steps = coverage_of(guarded(n), Detail::Values).steps;
        steps.iter().filter(|&step| step & Coverage::RAN != 0).count()
    };
    assert!(steps_run(0) < steps_run(1));
}

#[test]
fn comparisons_give_their_sources_and_ranges() {
    let coverage = coverage_of(guarded(20), Detail::Values);
    let [bound, maximum] = &coverage.comparisons[..] else { panic!("{coverage:#?}") };
    let size = Source::Parameter { position: 2, offset: 0, bytes: 4 };
    assert_eq!((bound.is_float, bound.sources), (false, [Source::Computed, size]));
    assert_eq!(bound.ranges, [[0.0, 31.0], [20.0, 20.0]]);
    let data = Source::Memory { region: 0, offset: None };
    assert_eq!((maximum.is_float, maximum.sources), (true, [data, Source::Literal]));
    assert_eq!(maximum.ranges, [[0.0, 19.0], [2.5, 2.5]]);
    assert_eq!(coverage.steps[maximum.step], Coverage::RAN | Coverage::LESS | Coverage::GREATER);
}

#[test]
fn flags_differ_from_sizes() {
    let run = Run::new(&MODULE, "flag_and_size", 1, 32).zeros(128).integer(3).integer(5).integer(0);
    let coverage = coverage_of(run, Detail::Values);
    let [mode, size, bits] = [1, 2, 3].map(|position| parameter(&coverage, (position, 0)));
    assert!(!mode.is_computed_with && size.is_computed_with && !bits.is_computed_with);
    assert_eq!([mode.tested_bits, size.tested_bits, bits.tested_bits], [0, 0, 4]);
}

#[test]
fn the_fields_of_a_struct_are_told_apart() {
    let mut run = Run::new(&MODULE, "with_struct", 1, 32).zeros(64);
    run.launch.args.push([32, 0x100, 1.5f32.to_bits()].map(u32::to_le_bytes).concat());
    let coverage = coverage_of(run, Detail::Values);
    let [count, flag, scale] = [0, 5, 8].map(|offset| parameter(&coverage, (1, offset)));
    assert_eq!(flag.source, Source::Parameter { position: 1, offset: 5, bytes: 1 });
    assert!(count.is_computed_with && !count.is_float && !flag.is_computed_with && scale.is_float);
}

#[test]
fn a_constant_that_all_threads_read_is_a_scalar() {
    let mut run = Run::new(&MODULE, "with_constant", 1, 32).zeros(32).words([0, 7]);
    run.launch.args.truncate(1);
    let (_, coverage) = run.with(|module, kernel, launch, regions, options| {
        regions[1].symbol = Some("limits".into());
        cover(module, kernel, launch, regions, options, Detail::Values)
    });
    let limit = Source::Memory { region: 1, offset: Some(4) };
    assert!(coverage.scalars.iter().any(|it| it.source == limit && it.is_computed_with));
    assert_eq!(coverage.comparisons[0].sources[1], limit);
    assert_eq!(coverage.regions[0].end, 7 * 4);
}

#[test]
fn regions_say_how_they_were_reached() {
    let run = Run::new(&MODULE, "gather", 1, 32).words((0..32).map(|i| i % 10)).zeros(64).zeros(64);
    let regions = coverage_of(run, Detail::Values).regions;
    let reach = regions.iter().map(|it| (it.end, it.widest_access_bytes, it.is_indexed_by_data));
    assert_eq!(Vec::from_iter(reach), [(128, 4, false), (160, 16, true), (128, 4, false)]);
}

#[test]
fn an_index_of_32_bits_differs_from_one_of_64() {
    let largest = |kernel| {
        let run = Run::new(&MODULE, kernel, 1, 32).zeros(3200).integer(100);
        coverage_of(run, Detail::Values).regions[0].largest_narrow_index
    };
    assert_eq!(largest("narrow_index"), 3100);
    assert!(largest("wide_index") <= 100);
}

#[test]
fn a_scalar_that_is_widened_is_not_wide() {
    let mut run = Run::new(&MODULE, "widened", 1, 32).zeros(256).integer(2).integer(0);
    run.launch.args.extend([1i64.to_le_bytes().to_vec(), 1f64.to_le_bytes().to_vec()]);
    let coverage = coverage_of(run, Detail::Values);
    let widths = [1, 2, 3, 4].map(|position| parameter(&coverage, (position, 0)).is_wide);
    assert_eq!(widths, [false, false, true, true]);
}
