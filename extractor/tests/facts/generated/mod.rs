//! Holds the facts of seeded, random kernels to what happens when every thread is run.
//!
//! `WARPSMITH_SEEDS=1000..3000` tries other kernels.

mod nest;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use warpsmith_extractor::LaunchValues;
use warpsmith_extractor::facts::*;

use crate::{Source, launch, llvm_tool};
use nest::{Event, GLOBAL_ARRAYS, Nest, SHARED_ARRAY, Trace};

struct Case {
    nest: Nest,
    text: String,
    launch: LaunchValues,
    trace: Trace,
    facts: KernelFacts,
    seen: BTreeSet<Seen>,
}

static SUITE: LazyLock<(Source, Vec<Case>)> = LazyLock::new(|| {
    let seeds = std::env::var("WARPSMITH_SEEDS").unwrap_or_else(|_| "0..60".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut lines = Vec::new();
    let generate = |seed| {
        let start = lines.len();
        let nest = Nest::generate(seed, &mut lines);
        (nest, (start..lines.len()).map(|it| format!("{} {}\n", it + 1, lines[it])).collect())
    };
    let nests: Vec<(Nest, String)> =
        (first.parse().unwrap()..end.parse().unwrap()).map(generate).collect();
    let source = Source::new(&lines.join("\n"));
    let case = |(nest, text): (Nest, String)| {
        let (launch, trace) = (launch(nest.grid, nest.block, 3, &[nest.n]), nest.run());
        let text = format!("{text}grid {:?}, block {:?}, n {}", nest.grid, nest.block, nest.n);
        Case {
            facts: source.launched(&nest.name, &launch),
            seen: dependences_in(&trace),
            nest,
            text,
            launch,
            trace,
        }
    };
    let cases = nests.into_iter().map(case).collect();
    (source, cases)
});

/// A dependence between two executed accesses.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Seen {
    lines: (u32, u32),
    distance: Vec<i64>,
    between_threads: bool,
    races: bool,
}

fn dependences_in(trace: &Trace) -> BTreeSet<Seen> {
    let mut by_address: BTreeMap<_, Vec<(usize, &Event)>> = BTreeMap::new();
    for (time, event) in trace.events.iter().enumerate() {
        let owner = (event.array == SHARED_ARRAY).then_some(event.block);
        by_address.entry((event.array, owner, event.index)).or_default().push((time, event));
    }
    let pairs = by_address
        .values()
        .flat_map(|events| events.iter().flat_map(move |a| events.iter().map(move |b| (a, b))));
    let dependence = |(&(early, a), &(late, b)): (&(usize, &Event), &(usize, &Event))| {
        let between_threads = (a.block, a.thread) != (b.block, b.thread);
        let races = between_threads && (a.block != b.block || a.phase == b.phase);
        let may_precede = races || if between_threads { a.phase < b.phase } else { early < late };
        let common = a.loops.iter().zip(&b.loops).take_while(|(a, b)| a.0 == b.0);
        let distance = common.map(|(a, b)| b.1 - a.1).collect();
        (may_precede && (a.writes || b.writes)).then_some(Seen {
            lines: (a.line, b.line),
            distance,
            between_threads,
            races,
        })
    };
    pairs.filter_map(dependence).collect()
}

fn covers(dependence: &Dependence, seen: &Seen) -> bool {
    let allows = |((exact, direction), &distance): ((&Option<i64>, &Direction), &i64)| {
        exact.is_none_or(|exact| exact == distance)
            && match direction {
                Direction::Zero => distance == 0,
                Direction::Positive => distance > 0,
                Direction::Negative => distance < 0,
                Direction::NonNegative => distance >= 0,
                Direction::NonPositive => distance <= 0,
                Direction::Any => true,
            }
    };
    (dependence.from_line, dependence.to_line) == seen.lines
        && dependence.between_threads == seen.between_threads
        && !(seen.races && dependence.ordered_by == Order::Barrier)
        && dependence.distance.iter().zip(&dependence.direction).zip(&seen.distance).all(allows)
}

/// A `do` loop whose body always leaves is no loop to the compiler, which shifts the distances.
fn keeps_its_loops(case: &Case) -> bool {
    case.trace.trips.keys().all(|&line| case.facts.loops.iter().any(|it| it.line == line))
}

fn assert_covered(case: &Case, facts: &KernelFacts) {
    for seen in &case.seen {
        let found = facts.dependences.iter().any(|dependence| covers(dependence, seen));
        assert!(found, "missing {seen:?} in\n{}\n{:#?}", case.text, facts.dependences);
    }
    let races = case.seen.iter().any(|seen| seen.races);
    assert!(!races || facts.thread_safety != ThreadSafety::Safe, "a race in\n{}", case.text);
}

#[test]
fn no_dependence_is_missing_with_a_launch() {
    assert!(SUITE.1.iter().all(keeps_its_loops));
    SUITE.1.iter().for_each(|case| assert_covered(case, &case.facts));
    assert!(SUITE.1.iter().map(|case| case.seen.len()).sum::<usize>() > SUITE.1.len());
}

#[test]
fn no_dependence_is_missing_without_a_launch() {
    for case in &SUITE.1 {
        assert_covered(case, &SUITE.0.symbolic(&case.nest.name));
    }
}

#[test]
fn a_certain_dependence_happens() {
    let mut certain = 0;
    for case in &SUITE.1 {
        for dependence in
            case.facts.dependences.iter().filter(|it| it.certain && it.ordered_by != Order::Unknown)
        {
            let happens = case.seen.iter().any(|seen| {
                covers(dependence, seen) && (seen.races || dependence.ordered_by != Order::Nothing)
            });
            assert!(happens, "{dependence:#?} never happens in\n{}", case.text);
            certain += 1;
        }
    }
    assert!(certain > 2 * SUITE.1.len(), "only {certain} dependences are certain");
}

#[test]
fn a_loop_that_carries_nothing_has_independent_iterations() {
    for case in &SUITE.1 {
        for (position, about) in
            case.facts.loops.iter().enumerate().filter(|it| it.1.carries == Carries::None)
        {
            let inside = |line| {
                case.facts.accesses.iter().any(|it| it.line == line && it.loops.contains(&position))
            };
            let level = about.depth as usize - 1;
            let carried = case
                .seen
                .iter()
                .filter(|it| !it.between_threads && inside(it.lines.0) && inside(it.lines.1));
            let mut carried =
                carried.filter(|it| it.distance.iter().position(|&it| it != 0) == Some(level));
            assert_eq!(carried.next(), None, "line {} of\n{}", about.line, case.text);
        }
    }
}

#[test]
fn trip_counts_are_the_real_ones() {
    let mut exact = 0;
    for case in &SUITE.1 {
        for about in &case.facts.loops {
            for &trips in case.trace.trips.get(&about.line).into_iter().flatten() {
                let agrees = about.trip_count.is_none_or(|it| it == trips)
                    && about.trip_count_max.is_none_or(|it| it >= trips);
                assert!(agrees, "{trips} trips, but {about:#?} in\n{}", case.text);
            }
            exact += usize::from(about.trip_count.is_some());
        }
    }
    assert!(exact > SUITE.1.len() / 4);
}

#[test]
fn trip_counts_agree_with_scalar_evolution() {
    let mut compared = 0;
    for case in SUITE.1.iter().filter(|case| !case.facts.loops.is_empty()).take(30) {
        let symbolic = SUITE.0.symbolic(&case.nest.name);
        let ir = SUITE.0.program.llvm_text(&symbolic.symbol).unwrap();
        let printed =
            llvm_tool("opt-22", &["-disable-output", "-passes=print<scalar-evolution>"], &ir);
        let mut ours: Vec<u64> = symbolic.loops.iter().filter_map(|it| it.trip_count).collect();
        // LLVM names loops by block, so each of its counts must use up one of ours.
        for line in
            printed.lines().filter(|line| !line.contains("max") && !line.contains("multiple exits"))
        {
            let Some((header, count)) = line.split_once(": backedge-taken count is i32 ") else {
                continue;
            };
            let trips =
                count.trim().parse::<u64>().unwrap() + u64::from(header.contains("do.body"));
            let position = ours.iter().position(|&it| it == trips);
            ours.remove(
                position.unwrap_or_else(|| {
                    panic!("{line}, but {:#?} in\n{}", symbolic.loops, case.text)
                }),
            );
            compared += 1;
        }
    }
    assert!(compared >= 5, "only {compared} loops were compared");
}

#[test]
fn a_threads_addresses_are_the_real_ones() {
    let mut exact = 0;
    for case in &SUITE.1 {
        let (block, thread) =
            ([case.nest.grid[0] - 1, 0], case.nest.block.map(|extent| extent / 2));
        let listed = SUITE
            .0
            .program
            .thread_addresses(
                &case.facts.symbol,
                &case.launch,
                [block[0], 0, 0],
                [thread[0], thread[1], 0],
                10_000,
            )
            .unwrap();
        let in_trace = |touch: &&Touch| {
            let array = case.facts.accesses[touch.access].array.as_str();
            GLOBAL_ARRAYS.contains(&array) || array == SHARED_ARRAY
        };
        let touches: Vec<_> = listed.touches.iter().filter(in_trace).collect();
        if touches.iter().all(|touch| touch.certain && touch.offset_bytes.is_some()) {
            let ours: Vec<_> = touches
                .iter()
                .map(|it| (case.facts.accesses[it.access].line, it.offset_bytes.unwrap() / 4))
                .collect();
            let events = case
                .trace
                .events
                .iter()
                .filter(|event| (event.block, event.thread) == (block, thread));
            assert_eq!(
                ours,
                events.map(|event| (event.line, event.index)).collect::<Vec<_>>(),
                "{}",
                case.text
            );
            exact += 1;
        }
    }
    assert!(2 * exact > SUITE.1.len());
}

#[test]
fn strides_are_the_real_ones() {
    for case in &SUITE.1 {
        for access in case.facts.accesses.iter().filter(|access| access.array != "table") {
            let events: Vec<_> =
                case.trace.events.iter().filter(|event| event.line == access.line).collect();
            let place = |event: &Event| -> Vec<i64> {
                let indices = [event.thread[0], event.thread[1], event.block[0]].map(i64::from);
                indices.into_iter().chain(event.loops.iter().map(|it| it.1)).collect()
            };
            let index_at: BTreeMap<_, _> =
                events.iter().map(|event| (place(event), event.index)).collect();
            let strides =
                [&access.thread_strides[..2], &access.block_strides[..1], &access.loop_strides]
                    .concat();
            for (here, index) in &index_at {
                for (dimension, stride) in strides.iter().enumerate() {
                    let mut next = here.clone();
                    next[dimension] += 1;
                    let real = index_at.get(&next).map(|next| next - index);
                    assert!(
                        stride.zip(real).is_none_or(|(a, b)| a == b),
                        "{access:#?} in\n{}",
                        case.text
                    );
                }
            }
        }
    }
}

#[test]
fn the_mlir_verifies() {
    let modules: Vec<_> =
        SUITE.1.iter().map(|case| SUITE.0.program.mlir_text(&case.facts.symbol).unwrap()).collect();
    let printed = llvm_tool("mlir-opt-22", &["--split-input-file"], &modules.join("// -----\n"));
    assert_eq!(printed.matches("func.func @nest").count(), SUITE.1.len());
}
