//! Wrong kernels get the right fault on the right line, and right kernels get none.

mod support;

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Instant;

use support::Run;
use warpsmith_emulator::{End, FaultKind, Module, Schedule};

const SOURCE: &str = include_str!("kernels/faults.cu");
static MODULE: LazyLock<Module> = LazyLock::new(|| support::compile("kernels/faults.cu"));

fn launch(kernel: &str) -> Run<'_> {
    let mut run = Run::new(&MODULE, kernel, 4, 64).words(0..512).zeros(512);
    run.options.instruction_limit = Some(1 << 22);
    run
}

/// The faults that the comments in a kernel's body ask for.
fn expected(kernel: &str) -> BTreeSet<(u32, String)> {
    let body =
        SOURCE.lines().zip(1..).skip_while(|(line, _)| *line != format!("KERNEL({kernel}) {{"));
    let body = body.take_while(|(line, _)| *line != "}");
    body.filter_map(|(line, number)| Some((number, line.split_once("  // ")?.1.to_owned())))
        .collect()
}

#[test]
fn each_line_gets_the_fault_in_its_comment() {
    let mut wrong = Vec::new();
    for kernel in MODULE.kernels() {
        let outcome = launch(&kernel.symbol).go();
        let found: BTreeSet<_> = (outcome.faults.iter())
            .map(|fault| (fault.location.as_ref().unwrap().line, format!("{:?}", fault.kind)))
            .collect();
        if found != expected(&kernel.symbol)
            || !matches!(outcome.end, End::Completed | End::Faulted)
        {
            wrong.push((&kernel.symbol, outcome.end, outcome.faults));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_schedule_tells_right_from_wrong() {
    for schedule in [Schedule::Backward, Schedule::Lockstep] {
        for kernel in MODULE.kernels() {
            let mut run = launch(&kernel.symbol);
            run.options.schedule = schedule;
            let faults = run.go().faults;
            assert_eq!(
                faults.is_empty(),
                expected(&kernel.symbol).is_empty(),
                "{} {schedule:?} {faults:?}",
                kernel.symbol
            );
        }
    }
}

#[test]
fn messages_name_the_thread_the_array_and_the_offset() {
    let message = |kernel| launch(kernel).go().faults.remove(0).message;
    assert_eq!(
        message("past_the_end"),
        "thread (63, 0, 0) of block (3, 0, 0) reads 4 bytes at byte 2048 of `a`, which has 2048 bytes"
    );
    let race = message("read_without_a_barrier");
    assert!(
        race.contains("thread (32, 0, 0) of block (0, 0, 0) reads byte 0 of shared `tile`"),
        "{race}"
    );
    assert!(race.contains("which thread (0, 0, 0) writes on line"), "{race}");
    let read_line = SOURCE.lines().position(|line| line.contains("b[I] = a[I % 64];")).unwrap() + 1;
    let race = message("overwrite_what_another_block_read");
    assert!(race.contains(&format!("which another block reads on line {read_line},")), "{race}");
    assert!(
        message("failed_assertion")
            .ends_with("(6, 0, 0) of block (1, 0, 0) fails the assertion `I != 70`")
    );
}

#[test]
fn blocks_that_race_give_the_same_faults_and_results_every_time() {
    let outcome = || {
        let mut run = launch("sum_without_atomics");
        (run.go().faults, run.words_in(1))
    };
    let first = outcome();
    assert_eq!(first.1[0], 1 + 65 + 129 + 193);
    assert!((0..50).all(|_| outcome() == first));
}

#[test]
fn illegal_launches_are_faults() {
    let changes: [fn(&mut Run); 6] = [
        |run| run.launch.grid = [0, 1, 1],
        |run| run.launch.grid = [1, 65_536, 1],
        |run| run.launch.block = [33, 32, 1],
        |run| run.launch.dynamic_shared_bytes = u32::MAX,
        |run| run.launch.args[1].truncate(4),
        |run| run.options.blocks = Some(vec![[4, 0, 0]]),
    ];
    for change in changes {
        let mut run = launch("lanes_with_syncwarp");
        change(&mut run);
        assert_eq!(run.fault_kinds(), [FaultKind::Launch]);
    }
}

#[test]
fn a_deadline_blames_nobody() {
    let mut run = launch("endless_loop");
    run.options.deadline = Some(Instant::now());
    let outcome = run.go();
    assert_eq!((outcome.end, outcome.faults), (End::OutOfTime, Vec::new()));
}
