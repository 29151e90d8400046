//! Where each thread walks its own row, the block copies a piece of all its rows through shared memory, with its
//! lanes along the row.
//!
//! ```text
//! for (j = 0; j < n; j++)             for (j0 = 0; j0 < n; j0 += TILE) {
//!     … a[row * n + j] …                  for (line …) tile[line][threadIdx.x] = a[(row0 + line) * n + j0 + threadIdx.x];
//!                                         for (turn …) … tile[threadIdx.x][turn] …
//!                                     }
//! ```

use super::Serial;
use crate::builtin::Attempt;
use crate::builtin::ir::{Body, Builtin, Expr, INT, Kernel, Kind, Op, Stmt, Var};
use crate::builtin::primitives::SHARED_BYTES;
use crate::builtin::primitives::axes::Threads;
use crate::builtin::primitives::domain::Domain;
use crate::builtin::primitives::lift::Lift;
use crate::builtin::study::Study;

/// For the loop with this `counter`. A block is a line of `side` threads along the first axis.
pub(crate) fn stage_rows(mut threads: Threads, counter: &Var, side: &Expr) -> Attempt<Kernel> {
    threads.keep_for_tiles(&[0])?;
    let study = Study::of(&threads.kernel);
    let domain = Domain::of(&study, &threads);
    let is_loop = |stmt: &Stmt| stmt.fixed_parts().iter().any(|it| it.declared() == Some(counter));
    let Some(position) = domain.steps.iter().position(is_loop) else {
        decline!("not every thread runs the loop")
    };
    let serial = rows_of(
        &threads,
        &study,
        &domain,
        &domain.steps[position],
        study.recorded(side).unwrap_or(1),
    )?;

    let first_row = threads.bind_tile(0, side)?;
    let Threads { mut kernel, axes } = threads;
    let (index, lane) = (&axes[0].index, Expr::builtin(Builtin::ThreadIdx, 0));
    let (in_range, flag) = domain.in_range(&mut kernel, &domain.tests);
    let (groups, line) = (serial.groups(&mut kernel), kernel.local("line", "int", &INT));
    let lengths = [side.clone(), side.clone() + 1];
    let tiles: Vec<Var> = (serial.streams.iter())
        .map(|it| {
            it.element.array(
                &mut kernel,
                &format!("{}_tile", it.element.array),
                "__shared__",
                &lengths,
            )
        })
        .collect();
    let elements = |row: &Expr, column: &Expr| {
        Vec::from_iter(tiles.iter().map(|it| Expr::from(it).at(row.clone()).at(column.clone())))
    };

    let exists = [&domain.tests[..], std::slice::from_ref(&serial.counted.test)].concat();
    let each_line = |code: Vec<Stmt>| {
        let code = [vec![serial.counter_at(&groups, lane.clone())], code].concat();
        let body = domain.at(&study, &[(index, first_row.clone() + &line)], code);
        [Stmt::unrolled(&line, side, body), Stmt::new(Kind::Barrier)].duplicate()
    };
    let copied = elements(&(&line).into(), &lane);
    let (loads, stores) = (serial.loads(&copied, &exists), serial.stores(&copied));
    let turns = serial.turns(&groups, side, &elements(&lane, &(&groups.turn).into()), Vec::new());
    let mut group = if loads.is_empty() { loads } else { each_line(loads) };
    group.extend([Stmt::when(in_range.clone(), turns), Stmt::new(Kind::Barrier)]);
    if !stores.is_empty() {
        group.extend(each_line(vec![Stmt::when(Expr::all_of(exists.clone()), stores)]));
    }

    let (before, after) = (&domain.steps[..position], &domain.steps[position + 1..]);
    // Other threads load this one's row, or store to it.
    let uses_output = study.footprint(before).accesses.iter().any(|it| study.is_stored(&it.root))
        || !serial.first_loads(&groups).is_empty();
    let wait = Vec::from_iter(uses_output.then(|| Stmt::new(Kind::Barrier)));
    let grouped = serial.group_loop(&groups, side, group);
    let steps = [before, &serial.first_loads(&groups), &wait, grouped.alone(), after].concat();
    let lift = Lift {
        kernel: &kernel,
        study: &study,
        in_range: &in_range,
        is_for_all: &|_| true,
        is_common: &|_| false,
    };
    let mut declarations = Vec::from_iter(tiles.iter().map(|tile| Stmt::declare(tile, None)));
    declarations[0] = declarations[0]
        .clone()
        .under("// The extra column puts the elements of each column in different banks.")
        .apart();
    let mut body = [domain.names.clone(), vec![flag], declarations, lift.list(&steps)?].concat();
    body.substitute(index, &(first_row + lane));

    let passed_through = study
        .footprint(&domain.steps)
        .stores()
        .filter_map(|it| it.root.parameter().cloned())
        .collect::<Vec<_>>();
    kernel.unrestricted.extend(passed_through);
    kernel.block = [side.clone(), 1.into(), 1.into()];
    kernel.assume_all(serial.assumptions);
    Ok(kernel.with_body(body))
}

/// The loop with only those streams that walk a row of each thread's own.
fn rows_of(
    threads: &Threads,
    study: &Study,
    domain: &Domain,
    stmt: &Stmt,
    side: i64,
) -> Attempt<Serial> {
    let mut serial = Serial::of(&threads.kernel, study, stmt.id)?;
    let (index, typical, line) = (&threads.axes[0].index, threads.typical(), stmt.line);
    let counted = serial.counted.clone();
    let is_common = |end: &Expr| domain.knows(study, end) && !study.depends_on(end, index);
    require!(
        is_common(&counted.first) && is_common(&counted.bound) && counted.step.op == Op::Int(1),
        "the turns of the loop on line {line} differ between threads"
    );
    serial.streams.retain(|stream| {
        let place = &stream.place;
        study.depends_on(place, index)
            && study.is_contiguous(place, &typical, &counted.counter)
            && !study.is_contiguous(place, &typical, index)
            && place.vars().all(|var| *var == counted.counter || domain.knows(study, &var.into()))
    });
    require!(
        !serial.streams.is_empty(),
        "the loop on line {line} walks no row of its thread's own"
    );
    require!(
        serial.streams.iter().all(|it| !it.is_read_back),
        "the loop on line {line} reads back what it stored several turns before"
    );
    let bytes: i64 = serial.streams.iter().map(|it| it.element.most_bytes).sum();
    require!(bytes * side * (side + 1) <= SHARED_BYTES, "the tiles would not fit in shared memory");
    Ok(serial)
}
