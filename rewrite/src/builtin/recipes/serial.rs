//! Recipes for loops whose turns have to stay in order.

use super::block_shapes::launch;
use super::independent::independent_threads;
use super::loops::fit_any_block;
use super::{Context, MULTIPROCESSORS, plain_loops};
use crate::Move;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Kernel, Stmt};
use crate::builtin::primitives::axes::Binding;
use crate::builtin::primitives::counters::count_turns_taken;
use crate::builtin::primitives::serial::{Serial, stage_rows};
use crate::builtin::study::{Study, listed};

/// A shorter loop would not fill one group of turns.
const LEAST_TRIPS: i64 = 32;
const MOST_LOOPS: usize = 3;
/// The registers that hold loaded elements, all streams together.
const REGISTERS: i64 = 48;

fn with_counted_loops(kernel: Kernel) -> Kernel {
    let mut kernel = plain_loops(kernel);
    count_turns_taken(&mut kernel);
    kernel
}

/// The long loops whose turns wait for each other, or else the reason that the last is none.
fn serial_loops(kernel: &Kernel) -> Attempt<Vec<Serial>> {
    let study = Study::of(kernel);
    let serial = |stmt: &Stmt| {
        let serial = Serial::of(kernel, &study, stmt.id)?;
        let (counted, line) = (&serial.counted, stmt.line);
        let trips = study.trips(counted, &study.typical());
        require!(trips.is_none_or(|it| it >= LEAST_TRIPS), "the loop on line {line} is too short");
        let is_free =
            study.independent_turns(counted).is_ok() && study.folded(counted, &[]).is_ok();
        require!(!is_free, "the turns of the loop on line {line} do not wait for each other");
        Ok(serial)
    };
    let (mut found, mut obstacle) = (Vec::new(), "the threads have no loop".to_owned());
    for stmt in kernel.body.all().into_iter().filter(|it| it.is_loop()) {
        match serial(stmt) {
            Ok(serial) => found.push(serial),
            Err(why) => obstacle = why,
        }
    }
    require!(
        (1..=MOST_LOOPS).contains(&found.len()),
        "{}",
        if found.is_empty() { &obstacle } else { "too many loops are serial" }
    );
    Ok(found)
}

pub(super) fn read_ahead(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let kernel = with_counted_loops(kernel);
    serial_loops(&kernel)?;
    // Few threads reach more multiprocessors in small blocks.
    let few =
        independent_threads(&kernel, context).ok().filter(|it| it.count() < MULTIPROCESSORS * 1024);
    let is_scarce = few.is_some();
    let mut kernel = match few {
        Some(mut threads) if threads.axes.len() == 1 => {
            let size = threads.kernel.constant("BLOCK_THREADS", 32, &[], "threads per block");
            threads.bind(&[Binding { axis: 0, threads: Some((0, size)), items: None }])?.0
        }
        Some(threads) => launch(threads, None)?.0,
        None => kernel,
    };
    let loops = serial_loops(&kernel)?;
    let words = loops.iter().map(Serial::words).max().unwrap_or(0).max(1);
    let length = 1 << (REGISTERS / words).clamp(4, if is_scarce { 32 } else { 8 }).ilog2();
    let count = kernel.constant(
        "AHEAD",
        length,
        &[length / 2, length, 2 * length],
        "loop iterations whose loads are issued together",
    );
    let (mut lines, mut obstacle) = (Vec::new(), String::new());
    for serial in loops {
        let line = serial.counted.line.to_string();
        match serial.read_ahead(&mut kernel, &count) {
            Ok(()) => lines.push(line),
            Err(why) => obstacle = why,
        }
    }
    require!(!lines.is_empty(), "{obstacle}");
    if !is_scarce {
        fit_any_block(&mut kernel);
    }
    kernel
        .record(Move::Scalar, format!("read ahead of the serial loop on line {}", listed(&lines)));
    Ok(kernel)
}

pub(super) fn staged_rows(kernel: Kernel, context: &Context<'_>) -> Attempt<Kernel> {
    let mut threads = independent_threads(&with_counted_loops(kernel), context)?;
    let side =
        threads.kernel.constant("TILE", 32, &[], "threads per block, and loop iterations per tile");
    let mut outcome = Err(String::new());
    for Serial { counted, .. } in serial_loops(&threads.kernel)? {
        outcome = outcome.or_else(|_| {
            let mut kernel = stage_rows(threads.clone(), &counted.counter, &side)?;
            context.bound_launch(&mut kernel, None);
            kernel.record(
                Move::Tile,
                format!("stage the rows of the loop on line {} in shared memory", counted.line),
            );
            Ok(kernel)
        });
    }
    outcome
}
